//! The ways in which a request can go without a response.

use std::{fmt, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use seatrial_wire::{HttpHead, json::Limit, text};

use crate::{
    credentials::{Denial, LoginHint},
    reply::Reply,
};

#[derive(Clone, Debug)]
pub struct Error {
    pub failure: Failure,
    /// The message that was waiting for an answer.
    pub request: Option<Sent>,
}

#[derive(Clone, Debug)]
pub struct Sent {
    pub method: String,
    pub bytes: Bytes,
}

#[derive(Clone, Debug)]
pub enum Failure {
    NotStarted(StartFailure),
    /// The process ended, or closed its stdout.
    Gone,
    Timeout(Duration),
    /// The process runs, but nothing listens at its URL.
    NotListening {
        address: String,
        waited: Duration,
    },
    /// Something came that may have been the answer, but could not be read or matched to the request.
    Unreadable,
    OverLimit(Limit),
    /// No HTTP connection could be made.
    Unreachable {
        cause: NetworkCause,
        address: String,
        detail: String,
    },
    /// An HTTP connection or stream ended before the answer.
    Broken(String),
    /// An HTTP response that is not an answer to the request.
    Http(Refusal),
    /// No token could be had, or the server refuses even a new one.
    Denied(Arc<Denial>),
    /// The opening request got an error.
    Rejected(Box<Reply>),
    /// The server speaks only these revisions, which are not the wanted one or not ours.
    NotSpoken(Vec<String>),
    /// The server kept asking for input.
    TooManyRounds,
    /// The server needs something that we cannot give, or sent a result that cannot be followed up.
    Unfinished(String),
}

#[derive(Clone, Debug)]
pub enum StartFailure {
    ProgramNotFound(String),
    NotExecutable(PathBuf),
    /// The file is there, but the interpreter in its `#!` line is not.
    InterpreterNotFound(PathBuf),
    FolderNotFound(PathBuf),
    PortTaken(String),
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NetworkCause {
    Refused,
    UnknownHost,
    Certificate,
    Tls,
    Proxy,
    Other,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub head: Arc<HttpHead>,
    pub body: Bytes,
    pub login: LoginHint,
}

impl Sent {
    /// For a request whose bytes are no longer at hand.
    pub(crate) fn named(method: &str) -> Option<Self> {
        Some(Self { method: method.to_owned(), bytes: Bytes::new() })
    }
}

impl Refusal {
    pub fn status(&self) -> u16 {
        self.head.status.unwrap_or_default()
    }

    pub fn wants_credentials(&self) -> bool {
        self.head.wants_credentials()
    }

    pub fn is_unavailable(&self) -> bool {
        self.head.is_unavailable()
    }

    /// How long to wait before asking again, where the server invites that.
    pub fn retry_after(&self) -> Option<Duration> {
        let asked = self.head.header("retry-after").and_then(|seconds| seconds.trim().parse().ok());
        let seconds = if self.status() == 429 { asked.or(Some(1)) } else { asked };
        seconds.filter(|_| self.is_unavailable()).map(Duration::from_secs)
    }
}

impl Failure {
    pub fn is_about_credentials(&self) -> bool {
        matches!(self, Self::Denied(_)) || matches!(self, Self::Http(refusal) if refusal.wants_credentials())
    }
}

impl From<Denial> for Failure {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial.into())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { failure, request: None }
    }
}

impl Error {
    /// The pending method, or a word for it.
    pub fn method(&self) -> &str {
        self.request.as_ref().map_or("the request", |sent| &sent.method)
    }
}

impl fmt::Display for StartFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ProgramNotFound(program) => write!(f, "the program `{program}` was not found"),
            Self::NotExecutable(path) => write!(f, "`{}` is not an executable program", path.display()),
            Self::InterpreterNotFound(path) => {
                write!(f, "the interpreter named in the first line of `{}` was not found", path.display())
            }
            Self::FolderNotFound(path) => write!(f, "the working folder `{}` does not exist", path.display()),
            Self::PortTaken(address) => write!(f, "something else already listens on {address}"),
            Self::Other(why) => f.write_str(why),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.method();
        match &self.failure {
            Failure::NotStarted(why) => write!(f, "the server did not start: {why}"),
            Failure::Gone => write!(f, "the server ended without answering {method}"),
            Failure::Timeout(waited) => write!(f, "no answer to {method} within {}", text::duration(*waited)),
            Failure::NotListening { address, waited } => {
                write!(f, "the server did not listen on {address} within {}", text::duration(*waited))
            }
            Failure::Unreadable => write!(f, "the answer to {method} could not be read"),
            Failure::OverLimit(limit) => write!(f, "a message from the server {limit}"),
            Failure::Unreachable { address, detail, .. } => {
                write!(f, "could not connect to {address}: {detail}")
            }
            Failure::Broken(how) => write!(f, "no answer to {method}: {how}"),
            Failure::Http(refusal) => write!(f, "{method} got HTTP {}", refusal.status()),
            Failure::Denied(denial) => f.write_str(&denial.message),
            Failure::Rejected(reply) => {
                write!(
                    f,
                    "{method} got {}",
                    reply.message().describe_error().as_deref().unwrap_or("no usable result")
                )
            }
            Failure::NotSpoken(offered) => {
                write!(f, "the server offers {}", text::clip(&offered.join(", "), 200))
            }
            Failure::TooManyRounds => {
                write!(f, "{method} still asked for input after {} rounds", crate::MAX_INPUT_ROUNDS)
            }
            Failure::Unfinished(why) => write!(f, "{method} could not be completed: {why}"),
        }
    }
}

impl std::error::Error for Error {}
