//! Frames, and those who watch them go by.

use std::{fmt, sync::Arc, time::Instant};

use serde::{Deserialize, Serialize};

use crate::{
    message::{Id, Message, code},
    payload::Payload,
    revision::Revision,
    sse, text,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Stdio,
    /// Streamable HTTP.
    Http,
    /// The old HTTP+SSE.
    Sse,
}

impl Transport {
    pub const ALL: [Self; 3] = [Self::Stdio, Self::Http, Self::Sse];

    /// As users write it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Sse => "sse",
        }
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stdio => "stdio",
            Self::Http => "Streamable HTTP",
            Self::Sse => "HTTP+SSE",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToServer,
    FromServer,
}

/// What an HTTP request was for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    Request(Id),
    /// A notification, or our response to the server's request.
    OneWay,
    /// A GET that picks up the broken stream of this request.
    Resume(Id),
    /// A GET for messages that belong to no request.
    Listen,
    EndSession,
}

impl Purpose {
    pub fn method(&self) -> &'static str {
        match self {
            Self::Request(_) | Self::OneWay => "POST",
            Self::Resume(_) | Self::Listen => "GET",
            Self::EndSession => "DELETE",
        }
    }

    /// The request whose response is due in the reply.
    pub fn awaited(&self) -> Option<&Id> {
        match self {
            Self::Request(id) | Self::Resume(id) => Some(id),
            _ => None,
        }
    }
}

/// The head of an HTTP request or response.
#[derive(Clone, Debug)]
pub struct HttpHead {
    /// The same for a request and its response.
    pub exchange: u64,
    pub purpose: Purpose,
    pub url: String,
    /// `None` in a request.
    pub status: Option<u16>,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
}

impl HttpHead {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn is_success(&self) -> bool {
        matches!(self.status, Some(200..300))
    }

    pub fn wants_credentials(&self) -> bool {
        matches!(self.status, Some(401 | 403 | 407))
    }

    /// The server, or a gateway before it, cannot serve anyone just now.
    pub fn is_unavailable(&self) -> bool {
        matches!(self.status, Some(429 | 502..=504))
    }

    /// Whether this response turns a request away before the server has looked at it, whatever its body says.
    /// Any other response with a message in its body answers the request.
    pub fn turns_away(&self, body: &Payload, in_session: bool) -> bool {
        // A 404 may also be the status that a server gives to an ordinary "not found" error.
        let answers = |response: Message<'_>| {
            let blames_session =
                response.describe_error().is_some_and(|error| error.to_lowercase().contains("session"));
            let is_addressed = response.id().as_ref() == self.purpose.awaited();
            response.error_code() == Some(code::METHOD_NOT_FOUND) || is_addressed && !blames_session
        };
        let ends_session = in_session && self.status == Some(404) && !body.messages().any(answers);
        ends_session || self.wants_credentials() || self.is_unavailable()
    }

    pub fn has_media_type(&self, wanted: &str) -> bool {
        let declared = self.header("content-type").and_then(|value| value.split(';').next());
        declared.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(wanted))
    }

    pub fn is_event_stream(&self) -> bool {
        self.has_media_type("text/event-stream")
    }
}

impl fmt::Display for HttpHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.status, self.header("content-type")) {
            (None, _) => write!(f, "{} {}", self.purpose.method(), self.url),
            (Some(status), None) => write!(f, "HTTP {status}"),
            (Some(status), Some(media_type)) => write!(f, "HTTP {status} ({media_type})"),
        }
    }
}

/// One line, body or event, valid or not. An event stream gives a frame for its head, then one for each event.
#[derive(Clone, Debug)]
pub struct Frame {
    pub at: Instant,
    pub direction: Direction,
    pub payload: Payload,
    pub http: Option<Arc<HttpHead>>,
    pub event: Option<sse::Fields>,
    /// Why a proxy or a mock made this frame up. The server never saw or sent it.
    pub fault: Option<&'static str>,
}

impl Frame {
    pub fn new(direction: Direction, payload: Payload, http: Option<Arc<HttpHead>>) -> Self {
        Self { at: Instant::now(), direction, payload, http, event: None, fault: None }
    }

    /// One line of evidence: `< HTTP 200 (application/json) {"jsonrpc":…`
    pub fn quote(&self) -> String {
        let arrow = if self.direction == Direction::ToServer { '>' } else { '<' };
        let body = match &self.payload {
            Payload { bytes, json: Some(json), flaw: None }
                if bytes.len() > text::EXCERPT_CHARS && json.is_object() =>
            {
                text::outline(json)
            }
            payload => text::excerpt(&payload.bytes),
        };
        match self.http.as_deref().filter(|head| head.status.is_some() && self.event.is_none()) {
            Some(head) => format!("{arrow} {head} {body}").trim_end().to_owned(),
            None => format!("{arrow} {body}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ConnectionInfo {
    /// Unique within a run.
    pub number: u64,
    pub server: String,
    /// The transport tried first.
    pub transport: Transport,
}

#[derive(Clone, Debug, Default)]
pub struct Closing {
    /// How the process ended, where there was one.
    pub exit: Option<String>,
    /// The connection only served to find out the server's era. Nothing on it is held against the server.
    pub dismissed: bool,
}

/// Watches every connection of a run.
pub trait Observer: Send + Sync {
    fn opened(&self, connection: &ConnectionInfo) -> Box<dyn Tap>;
}

/// Watches one connection. Its methods run on the I/O path, so they must not block.
pub trait Tap: Send {
    fn frame(&mut self, frame: &Frame);

    /// A line of the server's log.
    fn stderr(&mut self, _line: &[u8]) {}

    /// The opening exchange is over.
    fn settled(&mut self, _transport: Transport, _revision: Revision) {}

    fn closed(&mut self, _closing: &Closing) {}
}
