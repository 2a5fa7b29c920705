//! `-v`: the traffic as it happens.

use std::{sync::Arc, time::Instant};

use seatrial_report::style::{ACCENT, DIM, DOUBTFUL, GOOD, paint};
use seatrial_wire::{
    Closing, ConnectionInfo, Direction, Frame, Observer, Revision, Tap, Transport,
    mask::Mask,
    recording::{masked_message, masked_text},
    text,
};

use super::Console;

/// A recording has the rest.
const LONGEST_LINE: usize = 2000;

#[derive(Clone)]
pub struct Live {
    console: Console,
    mask: Arc<Mask>,
    started: Instant,
    connection: u64,
}

impl Live {
    pub fn new(console: &Console, mask: &Arc<Mask>) -> Self {
        Self { console: console.clone(), mask: mask.clone(), started: Instant::now(), connection: 0 }
    }

    fn show(&self, sign: String, masked: impl FnOnce() -> String) {
        self.console.chatter(|| {
            let stamp =
                paint(DIM, format!("{:7.3} #{}", self.started.elapsed().as_secs_f64(), self.connection));
            format!(
                "{stamp} {sign} {}",
                text::escape_line(text::clip(masked().trim_end(), LONGEST_LINE).as_ref())
            )
        });
    }

    fn describe(&self, frame: &Frame) -> String {
        let body = masked_message(&frame.payload, &self.mask)
            .unwrap_or_else(|| masked_text(&frame.payload, &self.mask));
        let flaw = frame.payload.flaw.as_ref().map(|flaw| format!("({flaw}) ")).unwrap_or_default();
        let around = match (&frame.event, &frame.http) {
            (Some(event), _) => {
                let name =
                    event.name.iter().filter(|name| *name != "message").map(|name| format!("event {name}: "));
                name.chain(event.id.iter().map(|id| format!("id {id}: "))).collect()
            }
            (None, Some(head)) => format!("{head} "),
            (None, None) => String::new(),
        };
        format!("{}{flaw}{body}", self.mask.text(&around))
    }
}

impl Observer for Live {
    fn opened(&self, connection: &ConnectionInfo) -> Box<dyn Tap> {
        let tap = Self { connection: connection.number, ..self.clone() };
        tap.show(paint(DIM, "*"), || format!("opening {} over {}", connection.server, connection.transport));
        Box::new(tap)
    }
}

impl Tap for Live {
    fn frame(&mut self, frame: &Frame) {
        let sign = if frame.direction == Direction::ToServer { paint(ACCENT, ">") } else { paint(GOOD, "<") };
        self.show(sign, || self.describe(frame));
    }

    fn stderr(&mut self, line: &[u8]) {
        self.show(paint(DOUBTFUL, "!"), || self.mask.text(&text::decode(line)).into_owned());
    }

    fn settled(&mut self, transport: Transport, revision: Revision) {
        self.show(paint(DIM, "*"), || format!("speaking {revision} over {transport}"));
    }

    fn closed(&mut self, closing: &Closing) {
        self.show(paint(DIM, "*"), || {
            closing.exit.as_ref().map_or("closed".into(), |exit| format!("ended with {exit}"))
        });
    }
}
