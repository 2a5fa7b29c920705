//! Tokens for protected servers. The client only asks for them; getting them is somebody else's job.

use std::{fmt, path::PathBuf, sync::Arc};

use futures_util::future::BoxFuture;
use seatrial_wire::HttpHead;
use url::Url;

use crate::target::Target;

/// What the user has said about how to come by a token.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Auth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// PEM.
    pub private_key: Option<String>,
    pub refresh_token: Option<String>,
    pub token_command: Vec<String>,
    /// Where that command runs.
    pub folder: Option<PathBuf>,
    /// Just these are asked for. Without any, those that the server names.
    pub scopes: Vec<String>,
    /// The only authorization server that may be used.
    pub issuer: Option<String>,
    pub client_metadata_url: Option<String>,
    pub redirect_uri: Option<String>,
    /// A person is there to log in.
    pub may_log_in: bool,
    pub opens_no_browser: bool,
    /// No token is sent, not even a stored one.
    pub is_anonymous: bool,
    pub odd_tokens: Vec<(OddToken, String)>,
    pub login: LoginHint,
}

/// How the user would get new credentials.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum LoginHint {
    /// Its URL changes with each start.
    #[default]
    Flag,
    /// The shell words that name the server to `login`.
    Command(Arc<str>),
    /// The user gave an `Authorization` header, which no login replaces.
    Header,
}

impl LoginHint {
    /// What the user is to do, to follow "To log in, ". `options` is empty, or begins with a space.
    pub fn step(&self, options: &str) -> String {
        match self {
            Self::Command(words) => format!("run `seatrial login{options} {words}`"),
            Self::Flag => format!("add `--login{options}` to the command"),
            Self::Header => format!("put `--login{options}` in place of the Authorization header"),
        }
    }
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Auth").field("client_id", &self.client_id).finish_non_exhaustive()
    }
}

/// A real token that the server is to treat otherwise than the usual one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OddToken {
    Expired,
    OtherAudience,
    OtherUser,
    /// With no scope that is of any use.
    Narrow,
    /// With just these scopes.
    Scoped(String),
}

impl OddToken {
    /// Those that can be given under `auth`, with their keys there.
    pub const KEYS: [(&str, Self); 4] = [
        ("expired_token", Self::Expired),
        ("other_audience_token", Self::OtherAudience),
        ("other_user_token", Self::OtherUser),
        ("narrow_token", Self::Narrow),
    ];
}

/// What a request carries in place of the usual credentials. It is never renewed.
#[derive(Clone)]
pub enum Presented {
    Nothing,
    Bearer(String),
    InQuery(String),
}

/// Why there is no token that the server takes.
#[derive(Clone, Debug)]
pub struct Denial {
    pub message: String,
    /// The step that mends it.
    pub help: String,
    pub evidence: Vec<String>,
}

impl Denial {
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), evidence: Vec::new() }
    }

    pub fn showing(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }
}

/// What one request has been through.
#[derive(Debug, Default)]
pub struct Attempt {
    pub refusals: usize,
    pub has_renewed: bool,
    /// How many requests the server had let in at the last refusal.
    pub accepted_before: u64,
}

/// For one server's URL, and shared by all connections to it.
pub trait Credentials: Send + Sync {
    /// `None` while the server is not known to want one.
    fn token(&self) -> BoxFuture<'_, Result<Option<String>, Denial>>;

    fn accepted(&self);

    /// Whether to send a request again that got a 401 or a 403 with the token `used`.
    fn refused<'a>(
        &'a self,
        refusal: &'a HttpHead,
        used: Option<&'a str>,
        attempt: &'a mut Attempt,
    ) -> BoxFuture<'a, Result<bool, Denial>>;

    /// The error says why there is none.
    fn odd_token<'a>(&'a self, kind: &'a OddToken) -> BoxFuture<'a, Result<String, String>>;
}

pub trait Keyring: Send + Sync {
    /// `url` is the target's, with its gaps filled.
    fn credentials(&self, target: &Target, url: &Url) -> Arc<dyn Credentials>;

    /// Waits for whatever must not be cut short, such as a renewal that replaces a refresh token.
    fn settle(&self) -> BoxFuture<'_, ()>;
}
