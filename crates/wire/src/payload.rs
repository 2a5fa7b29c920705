//! The bytes of one line, body or event, and the message that could be read from them.

use std::{collections::HashMap, fmt};

use bytes::Bytes;
use serde_json::{Value, value::RawValue};

use crate::{
    json::{self, Limit},
    message::{Id, Message, resembles_message},
};

/// What is wrong with a payload's bytes or framing. Some flaws leave a message that can still be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// Not a message, nor an attempt at one.
    Stray,
    /// A copy of a message that the client sent.
    Echo,
    /// A line with nothing on it.
    Blank,
    /// Meant as a message, but not JSON.
    Malformed(String),
    NotUtf8,
    /// Cut out of a line that also holds stray text. It may be a logged copy of a message.
    Salvaged,
    SpansLines,
    SharesLine,
    Unterminated,
    OverLimit(Limit),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stray => f.write_str("is not a message"),
            Self::Echo => f.write_str("is a copy of the client's own message"),
            Self::Blank => f.write_str("is a blank line"),
            Self::Malformed(why) => write!(f, "is not valid JSON ({why})"),
            Self::NotUtf8 => f.write_str("is not UTF-8"),
            Self::Salvaged => f.write_str("shares its line with other text"),
            Self::SpansLines => f.write_str("is spread over several lines"),
            Self::SharesLine => f.write_str("shares its line with another message"),
            Self::Unterminated => f.write_str("does not end with a newline"),
            Self::OverLimit(limit) => limit.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Payload {
    /// As they arrived. Of a payload over a limit, only the start.
    pub bytes: Bytes,
    /// A message, or a batch of them.
    pub json: Option<Value>,
    pub flaw: Option<Flaw>,
}

/// How much of a payload is kept, or searched, to tell what it was meant to be.
const HEAD: usize = 256;

impl Payload {
    pub fn of(message: Value) -> Self {
        let bytes = serde_json::to_vec(&message).unwrap_or_default().into();
        Self { bytes, json: Some(message), flaw: None }
    }

    /// Bytes that are not meant to be a message, such as an `endpoint` event's URL.
    pub fn opaque(bytes: Bytes) -> Self {
        Self { bytes, json: None, flaw: None }
    }

    pub fn over_limit(bytes: &[u8], limit: Limit) -> Self {
        Self::flawed(Bytes::copy_from_slice(head(bytes)), Flaw::OverLimit(limit))
    }

    pub(crate) fn flawed(bytes: Bytes, flaw: Flaw) -> Self {
        Self { bytes, json: None, flaw: Some(flaw) }
    }

    pub fn read(bytes: Bytes) -> Self {
        if bytes.trim_ascii().is_empty() {
            return Self::opaque(bytes);
        }
        if !starts_like_json(&bytes) {
            return Self::flawed(bytes, Flaw::Stray);
        }
        match json::parse(&bytes) {
            Ok(value) if resembles_message(&value) => Self { bytes, json: Some(value), flaw: None },
            Ok(_) => Self::flawed(bytes, Flaw::Stray),
            Err(json::Error::OverLimit(limit)) => Self::over_limit(&bytes, limit),
            Err(json::Error::Syntax(error)) => Self::repaired(bytes, &error),
        }
    }

    fn repaired(bytes: Bytes, error: &serde_json::Error) -> Self {
        let text = String::from_utf8_lossy(&bytes);
        let repair = json::repair(text.as_bytes());
        let flaw = match repair.mistake {
            _ if text.as_bytes() != bytes => Some(Flaw::NotUtf8),
            mistake => mistake.map(|why| Flaw::Malformed(why.into())),
        };
        match json::parse(&repair.text) {
            Ok(value) if resembles_message(&value) => Self { bytes, json: Some(value), flaw },
            Err(_) if mentions_jsonrpc(&bytes) => Self::flawed(bytes, Flaw::Malformed(error.to_string())),
            _ => Self::flawed(bytes, Flaw::Stray),
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        let all = match &self.json {
            Some(Value::Array(batch)) => batch.as_slice(),
            single => single.as_slice(),
        };
        all.iter().map(Message)
    }

    /// Replaces the value at `path`, if there is one, and leaves every other byte as it is.
    pub fn splice(&mut self, path: &[&str], spelled: &str) {
        let within = |json: &mut Value| {
            let slot = path.iter().try_fold(json, |value, key| value.get_mut(key));
            slot.map(|slot| *slot = json::parse_leniently(spelled))
        };
        if self.json.as_mut().and_then(within).is_none() {
            return;
        }
        self.bytes = match self.spelling_of(path) {
            Some(old) => {
                let start = old.as_ptr().addr() - self.bytes.as_ptr().addr();
                [&self.bytes[..start], spelled.as_bytes(), &self.bytes[start + old.len()..]].concat().into()
            }
            None => serde_json::to_vec(&self.json).unwrap_or_default().into(),
        };
    }

    /// The value at `path`, exactly as it is written.
    pub fn spelling_of(&self, path: &[&str]) -> Option<&str> {
        path.iter().try_fold(str::from_utf8(&self.bytes).ok()?, |text, key| {
            Some(raw_member(text.as_bytes(), key)?.get())
        })
    }

    /// Whether these bytes could not be read, yet look like an attempt at a message.
    pub fn is_failed_message(&self) -> bool {
        match self.flaw {
            Some(Flaw::Malformed(_)) => self.json.is_none(),
            // A NUL is what UTF-16 looks like from here.
            Some(Flaw::Stray) => mentions_jsonrpc(&self.bytes) || head(&self.bytes).contains(&0),
            _ => false,
        }
    }

    /// The integer id near the start of a response that could not be read.
    pub fn guess_response_id(&self) -> Option<Id> {
        let start = String::from_utf8_lossy(head(&self.bytes)).replace(['\0', ' ', '"', '\'', '\\'], "");
        if start.contains("method:") {
            return None;
        }
        let after = ["{id:", ",id:"].iter().find_map(|key| start.split_once(key))?.1;
        after.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Id::Integer)
    }
}

fn head(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(HEAD)]
}

fn mentions_jsonrpc(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"jsonrpc").is_some()
}

pub fn starts_like_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['))
}

/// One member of a JSON object, spelled exactly as it is in `object`.
pub fn raw_member<'a>(object: &'a [u8], key: &str) -> Option<&'a RawValue> {
    serde_json::from_slice::<HashMap<String, &RawValue>>(object).ok()?.remove(key)
}
