//! Event streams: a request's own, the GET stream, and the one stream of HTTP+SSE.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use seatrial_wire::{Direction, Frame, Id, Payload, frame::Purpose, message::Kind};
use tokio::{sync::oneshot, time::timeout};

use super::{
    Events, Http, Position,
    fetch::{Headers, Response},
};
use crate::{error::Failure, raw::Heard};

/// GET streams in a row that may end with nothing on them before we stop opening new ones.
const MAX_FRUITLESS_STREAMS: u32 = 3;
/// For a request's stream to end after the response, which lets its connection be used again.
const LINGER: Duration = Duration::from_secs(1);
/// For the GET stream to open before other requests go out. Some servers send no head until they have an event.
const LISTEN_HEAD_START: Duration = Duration::from_millis(200);

impl Http {
    fn events(&self, response: Response) -> Events {
        self.exchange.observe(&Frame::new(
            Direction::FromServer,
            Payload::default(),
            Some(response.head.clone()),
        ));
        Events::new(response)
    }

    async fn get_events(&self, purpose: Purpose, position: &Position) -> Result<Events, Failure> {
        let mut headers = self.session_headers();
        headers.extend(position.last_event_id.clone().map(|id| ("last-event-id".to_owned(), id)));
        let response =
            self.fetcher.fetch(&self.exchange, purpose, &self.url, headers, Payload::default()).await?;
        if response.head.is_success() && response.head.is_event_stream() {
            return Ok(self.events(response));
        }
        Err(Failure::Http(self.refusal(response).await))
    }

    /// An event that was cut off is shown to the taps, but no client would act on it.
    async fn pass_on(&self, frame: Frame) {
        match &frame.event {
            Some(event) if event.cut_off => self.exchange.observe(&frame),
            _ => self.exchange.receive(frame).await,
        }
    }

    /// Passes on every event, and says how the stream ended.
    async fn pass_on_all(&self, events: &mut Events, position: &mut Position) -> Failure {
        loop {
            match events.next(position).await {
                Ok(frame) => self.pass_on(frame).await,
                Err(end) => return end,
            }
        }
    }

    pub(super) async fn follow_response_stream(
        &self,
        response: Response,
        id: &Id,
        resumable: bool,
    ) -> Result<(), Failure> {
        let (mut events, mut position, mut garbled) = (self.events(response), Position::default(), false);
        while self.exchange.is_waiting_for(id) {
            match events.next(&mut position).await {
                // A server of the old transport that takes any method for a GET.
                Ok(frame) if frame.event.as_ref().is_some_and(|event| event.is_endpoint()) => {
                    self.exchange.observe(&frame);
                    return Err(Failure::Http(self.fetcher.refusal(events.response.head, Bytes::new())));
                }
                Ok(frame) => {
                    let cut_off = frame.event.as_ref().is_some_and(|event| event.cut_off);
                    let misaddressed = frame.payload.messages().any(|message| message.method().is_empty());
                    garbled |= !cut_off && (frame.payload.flaw.is_some() || misaddressed);
                    garbled |= frame
                        .event
                        .as_ref()
                        .is_some_and(|event| event.hides_message(&frame.payload).is_some());
                    self.pass_on(frame).await;
                }
                Err(_) if garbled => return Err(Failure::Unreadable),
                Err(_) if resumable && position.last_event_id.as_ref().is_some_and(|id| !id.is_empty()) => {
                    position.wait().await;
                    events =
                        self.get_events(Purpose::Resume(id.clone()), &position).await.map_err(not_resumed)?;
                }
                Err(end) => return Err(end),
            }
        }
        let _ = timeout(LINGER, self.pass_on_all(&mut events, &mut position)).await;
        Ok(())
    }

    /// Leaves the session's state alone, and answers nothing that the server asks.
    pub async fn fetch_raw(
        &self,
        purpose: Purpose,
        headers: Headers,
        body: Payload,
        awaited: usize,
    ) -> Result<Heard, Failure> {
        let response = self.fetcher.fetch(&self.exchange, purpose, &self.url, headers, body).await?;
        let head = response.head.clone();
        let mut heard = Heard { quote: format!("< {head}"), head: Some(head.clone()), responses: Vec::new() };
        let take = |frame: Frame, heard: &mut Heard| {
            self.exchange.observe(&frame);
            let responses = frame.payload.messages().filter(|message| message.kind() == Kind::Response);
            heard.responses.extend(responses.take(awaited.max(1)).map(|response| response.0.clone()));
            heard.quote = Frame { event: None, ..frame }.quote();
        };
        if !head.is_event_stream() {
            take(Frame::new(Direction::FromServer, response.body().await?, Some(head)), &mut heard);
            return Ok(heard);
        }
        let (mut events, mut position) = (self.events(response), Position::default());
        while heard.responses.len() < awaited {
            take(events.next(&mut position).await?, &mut heard);
        }
        Ok(heard)
    }

    /// Opens the GET stream of a handshake session, and keeps it open if the server offers one.
    pub async fn listen(self: &Arc<Self>) {
        let (opened, is_open) = oneshot::channel::<()>();
        let (http, mut opened) = (self.clone(), Some(opened));
        let listener = self.spawn(async move {
            let (mut position, mut fruitless) = (Position::default(), 0);
            while fruitless < MAX_FRUITLESS_STREAMS {
                let stream = http.get_events(Purpose::Listen, &position).await;
                drop(opened.take());
                fruitless += 1;
                match stream {
                    Ok(mut events) => {
                        while let Ok(frame) = events.next(&mut position).await {
                            fruitless = 0;
                            http.pass_on(frame).await;
                        }
                    }
                    Err(Failure::Http(_) | Failure::Denied(_)) => return,
                    Err(_) => {}
                }
                position.wait().await;
            }
        });
        if let Some(earlier) = self.session.lock().listener.replace(listener) {
            earlier.abort();
        }
        let _ = timeout(LISTEN_HEAD_START, is_open).await;
    }

    /// Switches to HTTP+SSE, if a GET gives an `endpoint` event.
    pub async fn open_old_stream(self: &Arc<Self>) -> Result<(), Failure> {
        let mut position = Position::default();
        let mut events = self.get_events(Purpose::Listen, &position).await?;
        let named = loop {
            let frame = events.next(&mut position).await?;
            self.exchange.observe(&frame);
            if frame.event.is_some_and(|event| event.is_endpoint()) {
                break String::from_utf8_lossy(&frame.payload.bytes).into_owned();
            }
        };
        let endpoint = events.response.endpoint(&named);
        let unusable = || {
            Failure::Broken(format!("its endpoint event names `{}`", seatrial_wire::text::clip(&named, 100)))
        };
        let _ = self.endpoint.set(endpoint.ok_or_else(unusable)?);
        let http = self.clone();
        self.spawn(async move { http.exchange.end(http.pass_on_all(&mut events, &mut position).await) });
        Ok(())
    }
}

/// Not left as an HTTP refusal, or a 404 would have a request that may have run sent again.
fn not_resumed(failure: Failure) -> Failure {
    match failure {
        Failure::Http(refusal) if !refusal.wants_credentials() => {
            Failure::Broken(format!("the event stream ended, and resuming it got HTTP {}", refusal.status()))
        }
        other => other,
    }
}
