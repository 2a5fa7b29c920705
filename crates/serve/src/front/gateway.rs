//! Serving Streamable HTTP, in both eras, for a backend that has no HTTP of its own.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use hyper::{Method, header::HeaderValue};
use parking_lot::Mutex;
use seatrial_jobs::faults::Effect;
use seatrial_wire::{
    Flaw, Message, Payload, Revision, json,
    message::{Kind, code, meta},
    opening::Discovery,
};
use serde_json::Value;

use super::{
    listener::{Listen, Request},
    mirror,
    reply::{self, Reply, Response},
    sessions::{Sessions, TOO_MANY},
    switchboard::{Delivery, Line, Switchboard},
};
use crate::{backend::Backend, marks::KnownMarks, stage::Stage};

pub(super) struct Gateway {
    stage: Arc<Stage>,
    backend: Backend,
    sessions: Arc<Sessions>,
    /// For all stateless requests.
    shared: Mutex<Option<Arc<Switchboard>>>,
    marks: Arc<KnownMarks>,
}

impl Gateway {
    pub fn new(stage: &Arc<Stage>, backend: &Backend, options: &Listen) -> Self {
        let marks = KnownMarks::default();
        if let Backend::Mock(mock) = backend {
            marks.learn(&mock.all_tools());
        }
        let sessions = Sessions::new(stage, options.max_sessions, options.idle_timeout);
        Self {
            stage: stage.clone(),
            backend: backend.clone(),
            sessions,
            shared: Mutex::default(),
            marks: Arc::new(marks),
        }
    }

    pub async fn answer(&self, request: Request) -> Reply {
        let (version, session) = (request.header("mcp-protocol-version"), request.header("mcp-session-id"));
        let is_of_handshake =
            version.is_none_or(|name| Revision::named(name).is_some_and(|known| !known.is_stateless()));
        let message = Message(request.body.json.as_ref().unwrap_or(&Value::Null));
        let is_post = request.head.method == Method::POST;
        match session {
            _ if is_post && request.body.json.is_none() => Ok(unreadable(&request.body)),
            _ if request.body.messages().any(|one| one.kind() == Kind::Request && one.id().is_none()) => {
                Ok(reply::refusal(400, "An id is a string or an integer"))
            }
            _ if message.stateless_revision().is_some() => self.stateless(request).await,
            None if message.method() == "initialize" => self.begin_session(request).await,
            None if !is_post => Ok(reply::empty(405)),
            None if !is_of_handshake => self.stateless(request).await,
            None => Ok(reply::refusal(400, "The header Mcp-Session-Id is missing; begin with initialize")),
            Some(_) if !is_of_handshake => Ok(reply::refusal(400, "Unsupported MCP-Protocol-Version")),
            Some(id) => match self.sessions.get(id) {
                None => Ok(reply::refusal(404, "Session not found")),
                Some(board) if is_post => respond(board.send(request.body).await, |_| 200, 502).await,
                Some(board) if request.head.method == Method::GET => Ok(follow(board.listen(), None)),
                Some(board) => {
                    board.close();
                    Ok(reply::empty(200))
                }
            },
        }
    }

    async fn begin_session(&self, request: Request) -> Reply {
        let open =
            || Switchboard::new(&self.stage, self.backend.open(&self.stage, request.credentials()), None);
        let Some((id, board)) = self.sessions.begin(open) else { return Ok(reply::refusal(503, TOO_MANY)) };
        let mut is_refused = false;
        let status_of = |reply: &Payload| {
            is_refused = reply.messages().any(|response| response.error().is_some());
            200
        };
        let mut response = respond(board.send(request.body).await, status_of, 502).await?;
        match HeaderValue::from_str(&id) {
            Ok(id) if !is_refused && response.status().is_success() => {
                drop(response.headers_mut().insert("mcp-session-id", id))
            }
            _ => board.close(),
        }
        Ok(response)
    }

    async fn stateless(&self, request: Request) -> Reply {
        let message = Message(request.body.json.as_ref().unwrap_or(&Value::Null));
        let refuse = |status, code, why: &str| Ok(reply::error(status, &message.0["id"], code, why));
        let is_described = message.stateless_revision().is_some()
            && message.params()["_meta"][meta::CLIENT_CAPABILITIES].is_object();
        let is_discovery = message.method() == "server/discover";
        // A dual-era server would take some of these for the start of a handshake, and then fail everyone who shares it.
        match mirror::mismatch(&request, message, &self.marks.of(message)) {
            _ if message.0.is_array() => return Ok(reply::refusal(400, "This revision has no batches")),
            _ if message.kind() != Kind::Request => return Ok(reply::empty(202)),
            _ if !is_described => {
                return refuse(
                    400,
                    code::INVALID_PARAMS,
                    "_meta lacks protocolVersion or clientCapabilities",
                );
            }
            Some(why) => return refuse(400, code::HEADER_MISMATCH, &format!("Header mismatch: {why}")),
            None if message.method() == "initialize" => {
                return refuse(404, code::METHOD_NOT_FOUND, "Method not found");
            }
            None => {}
        }
        let board = {
            let mut shared = self.shared.lock();
            shared.take_if(|board| board.is_closed());
            let open = || {
                Switchboard::new(
                    &self.stage,
                    self.backend.open(&self.stage, Vec::new()),
                    Some(self.marks.clone()),
                )
            };
            shared.get_or_insert_with(open).clone()
        };
        let status_of = |reply: &Payload| {
            let response = Message(reply.json.as_ref().unwrap_or(&Value::Null));
            match response.error_code() {
                Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_REVISION) => 400,
                // As an HTTP server of the handshake era would answer, which has no use for this process.
                Some(_) if is_discovery && Discovery::of(response) == Discovery::NotUnderstood => {
                    board.idleness().iter().for_each(|_| board.close());
                    400
                }
                Some(code::METHOD_NOT_FOUND) => 404,
                _ => 200,
            }
        };
        // Some old servers exit on `server/discover`, and a 502 would keep the client from trying `initialize`.
        respond(board.send(request.body).await, status_of, if is_discovery { 400 } else { 502 }).await
    }
}

pub(super) fn unreadable(body: &Payload) -> Response {
    match &body.flaw {
        Some(flaw @ Flaw::OverLimit(_)) => reply::refusal(413, &format!("The message {flaw}")),
        _ if json::parse(&body.bytes).is_ok() => reply::refusal(400, "The body is not a JSON-RPC message"),
        _ => reply::error(400, &Value::Null, code::PARSE_ERROR, "Parse error"),
    }
}

/// Plain JSON if the reply is the first thing to come, and otherwise a stream.
async fn respond(line: Option<Line>, status_of: impl FnOnce(&Payload) -> u16, status_if_lost: u16) -> Reply {
    let Some(mut line) = line else { return Ok(reply::empty(202)) };
    match line.deliveries.recv().await {
        Some(Delivery::Reply(effect, answered)) if answered >= line.requests() => {
            reply::instead(effect, status_of).await
        }
        Some(Delivery::Lost(error)) => Ok(reply::json(status_if_lost, error)),
        first => Ok(follow(line, first)),
    }
}

/// The stream ends when no route leads to it any more.
fn follow(line: Line, first: Option<Delivery>) -> Response {
    let rest = stream::unfold(line, |mut line| async move { Some((line.deliveries.recv().await?, line)) });
    reply::events(stream::iter(first).chain(rest).map(|delivery| match delivery {
        Delivery::Beside(payload) | Delivery::Lost(payload) => reply::in_stream(Effect::Send(vec![payload])),
        Delivery::Reply(effect, _) => reply::in_stream(effect),
    }))
}
