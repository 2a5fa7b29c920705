//! Passing a server's stderr on as ours.

use std::sync::Arc;

use seatrial_engine::diagnosis::without_colour;
use seatrial_wire::{ConnectionInfo, Frame, Observer, Tap, mask::Mask, text};

use super::Console;

#[derive(Clone)]
pub struct Echo {
    console: Console,
    mask: Arc<Mask>,
}

impl Echo {
    pub fn observer(console: &Console, mask: &Arc<Mask>) -> Arc<dyn Observer> {
        Arc::new(Self { console: console.clone(), mask: mask.clone() })
    }
}

impl Observer for Echo {
    fn opened(&self, _connection: &ConnectionInfo) -> Box<dyn Tap> {
        Box::new(self.clone())
    }
}

impl Tap for Echo {
    fn frame(&mut self, _frame: &Frame) {}

    fn stderr(&mut self, line: &[u8]) {
        self.console.chatter(|| text::escape_block(self.mask.text(&without_colour(&text::decode(line)))));
    }
}
