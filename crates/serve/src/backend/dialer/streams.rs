//! The server's event streams: a reply's, the session's own, and that of HTTP+SSE.

use std::sync::Arc;

use seatrial_client::{Events, Failure, Position, Response};
use seatrial_wire::{Direction, Flaw, Frame, Id, Payload, frame::Purpose, message::Kind};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::{Dialer, FAREWELL};
use crate::backend::OldStream;

const MAX_FRUITLESS_STREAMS: u32 = 3;

impl Dialer {
    pub(super) fn events(&self, response: Response) -> Events {
        self.watch.frame(&Frame::new(Direction::FromServer, Payload::default(), Some(response.head.clone())));
        Events::new(response)
    }

    async fn get_events(&self, purpose: Purpose, position: &Position) -> Result<Events, Failure> {
        let headers = position.last_event_id.iter().map(|id| ("last-event-id".to_owned(), id.clone()));
        let response = self.fetch(purpose, headers.collect(), Payload::default()).await?;
        let head = response.head.clone();
        if head.is_success() && head.is_event_stream() {
            return Ok(self.events(response));
        }
        Err(self.remote.refusal(head, self.body_of(response).await?.bytes))
    }

    /// Returns how many responses were in the event.
    async fn pass_event(
        &self,
        events: &mut Events,
        position: &mut Position,
        about: Option<&Id>,
    ) -> Result<usize, Failure> {
        let frame = events.next(position).await?;
        self.watch.frame(&frame);
        if let (Some(Flaw::OverLimit(limit)), Some(_)) = (&frame.payload.flaw, about) {
            return Err(Failure::OverLimit(*limit));
        }
        if frame.event.is_some_and(|event| event.cut_off) {
            return Ok(0);
        }
        let responses = frame.payload.messages().filter(|message| message.kind() == Kind::Response).count();
        self.hand_down(frame.payload, about).await;
        Ok(responses)
    }

    pub(super) async fn follow(
        &self,
        response: Response,
        id: &Id,
        mut due: usize,
        is_resumable: bool,
    ) -> Result<(), Failure> {
        let (mut events, mut position) = (self.events(response), Position::default());
        while due > 0 {
            match self.pass_event(&mut events, &mut position, Some(id)).await {
                Ok(responses) => due = due.saturating_sub(responses),
                Err(Failure::Broken(_))
                    if is_resumable && position.last_event_id.as_ref().is_some_and(|id| !id.is_empty()) =>
                {
                    position.wait().await;
                    events = self.get_events(Purpose::Resume(id.clone()), &position).await?;
                }
                Err(end) => return Err(end),
            }
        }
        self.stage.spawn(async move {
            let _ = timeout(FAREWELL, async { while events.next(&mut position).await.is_ok() {} }).await;
        });
        Ok(())
    }

    pub(super) async fn listen(self: Arc<Self>, opened: CancellationToken) {
        let (mut position, mut fruitless) = (Position::default(), 0);
        while fruitless < MAX_FRUITLESS_STREAMS {
            let (stream, began) = (self.get_events(Purpose::Listen, &position).await, Instant::now());
            opened.cancel();
            fruitless += 1;
            match stream {
                Ok(mut events) => {
                    while self.pass_event(&mut events, &mut position, None).await.is_ok() {
                        fruitless = 0;
                    }
                }
                Err(Failure::Http(_) | Failure::Denied(_)) => return,
                Err(_) => {}
            }
            // A gateway that closes idle streams is no reason to stop listening.
            if began.elapsed() > FAREWELL {
                fruitless = 0;
            }
            position.wait().await;
        }
    }

    pub(super) async fn open_old_stream(self: &Arc<Self>) -> bool {
        let opened = OldStream::open(&self.remote, &self.watch, self.credentials.clone()).await;
        let Some(OldStream { mut events, endpoint }) = opened else { return false };
        let dialer = self.clone();
        self.listeners.lock().spawn(async move {
            while dialer.pass_event(&mut events, &mut Position::default(), None).await.is_ok() {}
            dialer.stage.say("the server has ended its event stream");
            dialer.gone.cancel();
        });
        self.endpoint.set(endpoint).is_ok()
    }
}
