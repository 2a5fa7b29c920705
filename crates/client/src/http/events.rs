//! Reading a response as events.

use std::{collections::VecDeque, time::Duration};

use seatrial_wire::{
    Direction, Frame,
    sse::{Event, EventDecoder},
};
use tokio::time::sleep;

use super::fetch::Response;
use crate::error::Failure;

/// Before reconnecting, unless the server names a time; never less than the second.
const DEFAULT_RETRY: Duration = Duration::from_millis(500);
const SHORTEST_RETRY: Duration = Duration::from_millis(10);

/// Where a stream got to.
#[derive(Default)]
pub struct Position {
    pub last_event_id: Option<String>,
    retry: Option<Duration>,
}

pub struct Events {
    pub response: Response,
    decoder: EventDecoder,
    ready: VecDeque<Event>,
    end: Option<Failure>,
}

impl Events {
    pub fn new(response: Response) -> Self {
        Self { decoder: EventDecoder::new(response.max_bytes), response, ready: VecDeque::new(), end: None }
    }

    /// The error says how the stream ended.
    pub async fn next(&mut self, position: &mut Position) -> Result<Frame, Failure> {
        loop {
            if let Some(Event { fields, payload }) = self.ready.pop_front() {
                if !fields.cut_off {
                    position.last_event_id = fields.id.clone().or(position.last_event_id.take());
                    position.retry = fields.retry_ms.map(Duration::from_millis).or(position.retry);
                }
                let head = Some(self.response.head.clone());
                return Ok(Frame { event: Some(fields), ..Frame::new(Direction::FromServer, payload, head) });
            }
            if let Some(end) = &self.end {
                return Err(end.clone());
            }
            let mut events = Vec::new();
            match self.response.chunk().await {
                Ok(Some(chunk)) => self.decoder.push(&chunk, &mut events),
                ended => {
                    self.decoder.finish(&mut events);
                    self.end = ended.err().or(Some(Failure::Broken("the event stream ended".into())));
                }
            }
            self.ready.extend(events);
        }
    }
}

impl Position {
    pub async fn wait(&self) {
        sleep(self.retry.unwrap_or(DEFAULT_RETRY).max(SHORTEST_RETRY)).await;
    }
}
