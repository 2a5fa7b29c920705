//! HTTP on both sides: statuses, headers, sessions and events go through as they are.

use std::{
    io,
    sync::{Arc, Once, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use futures_util::stream;
use hyper::Method;
use seatrial_client::{Ending, Error, Events, Failure, Position, Remote, Response};
use seatrial_jobs::faults::{Effect, Strike};
use seatrial_wire::{
    Direction, Flaw, Frame, HttpHead, Id, Message, Payload, Transport,
    frame::Purpose,
    message::Kind,
    sse::{self, EventDecoder},
};
use tokio::time::{sleep, timeout};

use super::{
    listener::Request,
    reply::{self, Body, Reply},
    watches::{Seat, Watches},
};
use crate::{
    backend::{Backend, Headers, OldStream},
    channel::{excuse, sole, tampered, withhold},
    stage::Stage,
};

/// They belong to one connection. Without `accept-encoding`, what comes back can be read.
const NOT_FORWARDED: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// For the `endpoint` event of a server that may speak only HTTP+SSE.
const OLD_STREAM_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Passthrough {
    stage: Arc<Stage>,
    remote: Arc<Remote>,
    watches: Arc<Watches>,
    /// Whether the server speaks only HTTP+SSE, once that is known.
    is_old: OnceLock<bool>,
    login_advice: Once,
}

/// One request under way. Dropping it before its reply has gone out is the client hanging up.
struct Call {
    stage: Arc<Stage>,
    seat: Seat,
    struck: Option<(Id, Strike)>,
}

impl Drop for Call {
    fn drop(&mut self) {
        self.struck.iter().for_each(|(id, _)| self.stage.chaos.note_cancellation(self.seat.watch.client, id));
    }
}

impl Passthrough {
    pub fn new(stage: &Arc<Stage>, backend: &Backend) -> Option<Self> {
        let Backend::Remote(remote) = backend else { return None };
        let is_old = stage
            .server
            .target
            .transport
            .map_or_else(OnceLock::new, |chosen| (chosen == Transport::Sse).into());
        Some(Self {
            stage: stage.clone(),
            remote: remote.clone(),
            watches: Watches::new(stage),
            is_old,
            login_advice: Once::new(),
        })
    }

    /// `None` where the server turns out to speak only HTTP+SSE, which is for the other fronts to serve.
    pub async fn answer(&self, request: &Request) -> Option<Reply> {
        if self.is_old.get() == Some(&true) || request.is_bare_get() && self.finds_old(request).await {
            return None;
        }
        let mut call = Call { stage: self.stage.clone(), seat: self.watches.seat(request), struck: None };
        if let Some(effect) = call.meet_faults(&request.body) {
            let is_silent = matches!(&effect, Effect::Send(replies) if replies.is_empty());
            call.delay().await;
            call.struck.take_if(|_| !is_silent);
            return Some(reply::instead(effect, |_| 200).await);
        }
        let purpose = purpose_of(request);
        let (watch, body) = (&call.seat.watch, request.body.clone());
        let response = match self
            .remote
            .forward(watch, purpose.clone(), &self.url_for(request), headers_of(request), body)
            .await
        {
            Ok(response) => response,
            Err(Failure::Broken(_)) => return Some(reply::hang_up()),
            Err(failure) => {
                let error = excuse(purpose.awaited(), &Error::from(failure.clone()).to_string());
                self.stage.diagnose(failure, &watch.course(), &Ending::default());
                call.struck = None;
                return Some(Ok(reply::json(502, error)));
            }
        };
        let (head, opens) =
            (response.head.clone(), request.body.messages().any(|message| message.method() == "initialize"));
        if head.status == Some(401) && head.bearer_challenge().is_some() && request.credentials().is_empty() {
            let step = self.stage.server.target.auth.login.step("");
            let advice =
                format!("the server wants a token, and a host cannot log in through the proxy; {step}");
            self.login_advice.call_once(|| self.stage.say(&advice));
        }
        if head.is_success() && purpose.awaited().is_some() {
            let _ = self.is_old.set(false);
        } else if opens && matches!(head.status, Some(400 | 404 | 405)) && self.finds_old(request).await {
            return None;
        }
        match (request.header("mcp-session-id"), head.header("mcp-session-id")) {
            (Some(id), _) if purpose == Purpose::EndSession && head.is_success() => {
                self.watches.end_session(id)
            }
            (_, Some(id)) if opens => self.watches.begin_session(id, &call.seat),
            _ => {}
        }
        Some(call.relay(response).await)
    }

    async fn finds_old(&self, request: &Request) -> bool {
        if self.is_old.get().is_none() {
            let watch = self.stage.watch(false);
            let opened =
                timeout(OLD_STREAM_WAIT, OldStream::open(&self.remote, &watch, request.credentials())).await;
            opened.ok().flatten().iter().for_each(|_| _ = self.is_old.set(true));
        }
        self.is_old.get() == Some(&true)
    }

    fn url_for(&self, request: &Request) -> url::Url {
        let mut url = self.remote.url.clone();
        let query = [self.remote.url.query(), request.head.uri.query()]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        url
    }
}

fn purpose_of(request: &Request) -> Purpose {
    match request.head.method {
        Method::GET => Purpose::Listen,
        Method::DELETE => Purpose::EndSession,
        _ => request
            .body
            .messages()
            .find_map(|message| message.id_as(Kind::Request))
            .map_or(Purpose::OneWay, Purpose::Request),
    }
}

fn headers_of(request: &Request) -> Headers {
    let kept = request.head.headers.iter().filter(|(name, _)| !NOT_FORWARDED.contains(&name.as_str()));
    kept.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .collect()
}

fn with_head(head: &HttpHead, body: Body) -> Reply {
    let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    Ok(reply::respond(
        head.status.unwrap_or_default(),
        headers.filter(|(name, _)| !NOT_FORWARDED.contains(name)),
        body,
    ))
}

impl Call {
    /// Returns what the client gets, if the server is not to see the request.
    fn meet_faults(&mut self, body: &Payload) -> Option<Effect> {
        let (chaos, watch) = (Some(&self.stage.chaos).filter(|chaos| !chaos.is_idle())?, &self.seat.watch);
        body.messages()
            .filter_map(Message::cancelled)
            .for_each(|id| chaos.note_cancellation(watch.client, &id));
        let (id, request) = sole(body, Kind::Request)?;
        let (_, strike) = self.struck.insert((id, chaos.strike(watch.client, request)?));
        withhold(watch, strike, body)
    }

    async fn delay(&self) {
        if let Some((_, strike)) = self.struck.as_ref().filter(|(_, strike)| !strike.delay.is_zero()) {
            sleep(strike.delay).await;
        }
    }

    fn observe(&self, frame: &Frame) {
        self.seat.watch.frame(frame);
        frame
            .payload
            .messages()
            .filter(|_| !self.stage.chaos.is_idle())
            .for_each(|message| self.stage.chaos.note_response(message));
    }

    /// What goes out for this payload. It never resolves for a reply that is to be lost.
    async fn outgoing(&mut self, payload: Payload) -> Vec<Payload> {
        let is_struck = |(id, _): &&(Id, Strike)| {
            sole(&payload, Kind::Response).is_some_and(|(answered, _)| answered == *id)
        };
        let Some((_, strike)) = self.struck.as_ref().filter(is_struck) else { return vec![payload] };
        let replies = tampered(&self.stage, &self.seat.watch, strike, payload);
        self.delay().await;
        if replies.is_empty() {
            std::future::pending::<()>().await;
        }
        self.struck = None;
        replies
    }

    async fn relay(mut self, response: Response) -> Reply {
        let head = response.head.clone();
        if head.is_event_stream() {
            self.observe(&Frame::new(Direction::FromServer, Payload::default(), Some(head.clone())));
            let body = if self.struck.is_some() {
                self.event_by_event(response)
            } else {
                self.chunk_by_chunk(response)
            };
            return with_head(&head, body);
        }
        let Ok(body) = response.body().await else {
            self.struck = None;
            return reply::hang_up();
        };
        let frame = Frame::new(Direction::FromServer, body, Some(head.clone()));
        self.observe(&frame);
        if let Some(flaw @ Flaw::OverLimit(_)) = &frame.payload.flaw {
            return Ok(reply::json(502, excuse(head.purpose.awaited(), &format!("the reply {flaw}"))));
        }
        let mut replies = self.outgoing(frame.payload).await;
        self.struck = None;
        match replies.len() {
            1 => with_head(&head, reply::whole(replies.remove(0).bytes)),
            _ => reply::instead(Effect::Send(replies), |_| 200).await,
        }
    }

    fn chunk_by_chunk(self, response: Response) -> Body {
        let decoder = EventDecoder::new(response.max_bytes);
        reply::streamed(stream::unfold(
            (self, response, decoder),
            |(call, mut response, mut decoder)| async move {
                let (chunk, mut events) = (response.chunk().await, Vec::new());
                match &chunk {
                    Ok(Some(bytes)) => decoder.push(bytes, &mut events),
                    _ => decoder.finish(&mut events),
                }
                for sse::Event { fields, payload } in events {
                    call.observe(&Frame {
                        event: Some(fields),
                        ..Frame::new(Direction::FromServer, payload, Some(response.head.clone()))
                    });
                }
                let chunk: io::Result<Bytes> = chunk.or_else(|_| reply::hang_up()).transpose()?;
                Some((chunk, (call, response, decoder)))
            },
        ))
    }

    fn event_by_event(self, response: Response) -> Body {
        reply::streamed(stream::unfold((self, Events::new(response)), |(mut call, mut events)| async move {
            let Ok(frame) = events.next(&mut Position::default()).await else {
                call.struck.take();
                return None;
            };
            call.observe(&frame);
            let fields = frame.event.unwrap_or_default();
            let payloads = call.outgoing(frame.payload).await;
            let bytes: Bytes =
                payloads.iter().flat_map(|payload| sse::encode(&fields, &payload.bytes)).collect();
            Some((Ok(bytes), (call, events)))
        }))
    }
}
