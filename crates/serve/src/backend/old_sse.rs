//! The one stream of a server that speaks HTTP+SSE.

use seatrial_client::{Events, Position, Remote};
use seatrial_wire::{Direction, Frame, Payload, frame::Purpose};
use url::Url;

use super::Headers;
use crate::stage::Watched;

pub(crate) struct OldStream {
    pub events: Events,
    /// Where it takes its POSTs.
    pub endpoint: Url,
}

impl OldStream {
    /// `None` unless a GET gives a stream that begins with an `endpoint` event.
    pub async fn open(remote: &Remote, watch: &Watched, mut headers: Headers) -> Option<Self> {
        headers.push(("accept".into(), "text/event-stream".into()));
        let response =
            remote.forward(watch, Purpose::Listen, &remote.url, headers, Payload::default()).await.ok()?;
        watch.frame(&Frame::new(Direction::FromServer, Payload::default(), Some(response.head.clone())));
        let is_stream = response.head.is_success() && response.head.is_event_stream();
        let mut events = is_stream.then(|| Events::new(response))?;
        loop {
            let frame = events.next(&mut Position::default()).await.ok()?;
            watch.frame(&frame);
            if frame.event.is_some_and(|event| event.is_endpoint()) {
                let endpoint = events.response.endpoint(&String::from_utf8_lossy(&frame.payload.bytes))?;
                return Some(Self { events, endpoint });
            }
            frame.payload.json.is_none().then_some(())?;
        }
    }
}
