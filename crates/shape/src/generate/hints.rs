//! What an argument is for, going by its name and format. Whatever could be an address leads nowhere.

use serde_json::Value;

use crate::spelling::words_of;

pub(super) const HOST: &str = "example.invalid";
pub(super) const WORD: &str = "seatrial";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hint {
    Url,
    /// With a harmless one.
    Address(&'static str),
    Path,
    /// A tool that is given a long one is meant to take long.
    Wait,
    Like(&'static str),
    None,
}

/// Each with the formats that have it, and the words that end such a name.
const HINTS: [(Hint, &[&str], &[&str]); 15] = [
    (
        Hint::Url,
        &["uri", "url", "iri", "uri-reference", "iri-reference", "uri-template"],
        &["url", "uri", "link", "href", "endpoint", "webhook", "website", "site", "proxy"],
    ),
    (
        Hint::Address(HOST),
        &["hostname", "idn-hostname"],
        &["host", "hostname", "domain", "server", "address", "addr"],
    ),
    (Hint::Address("192.0.2.1"), &["ipv4"], &["ip", "ipv4"]),
    (Hint::Address("2001:db8::1"), &["ipv6"], &["ipv6"]),
    (
        Hint::Address("ada@example.invalid"),
        &["email", "idn-email"],
        &["email", "mail", "recipient", "cc", "bcc"],
    ),
    (
        Hint::Path,
        &["path", "file-path", "directory-path"],
        &[
            "path",
            "file",
            "filename",
            "filepath",
            "dir",
            "directory",
            "folder",
            "source",
            "destination",
            "src",
            "dest",
            "cwd",
        ],
    ),
    (
        Hint::Wait,
        &[],
        &[
            "ms",
            "millis",
            "millisecond",
            "second",
            "sec",
            "minute",
            "duration",
            "delay",
            "sleep",
            "wait",
            "interval",
        ],
    ),
    (Hint::Like("2026-01-01T12:00:00Z"), &["date-time"], &["datetime", "timestamp", "since", "until"]),
    (Hint::Like("2026-01-01"), &["date"], &["date"]),
    (Hint::Like("12:00:00Z"), &["time"], &[]),
    (Hint::Like("12:00"), &[], &["time"]),
    (Hint::Like("UTC"), &[], &["timezone", "tz"]),
    (Hint::Like("P1D"), &["duration"], &[]),
    (Hint::Like("00000000-0000-4000-8000-000000000000"), &["uuid"], &["uuid"]),
    (Hint::Like("dGVh"), &["byte", "base64"], &["base64"]),
];

impl Hint {
    pub fn of(name: &str, format: &str) -> Self {
        let last = words_of(name).pop().unwrap_or_default();
        let by_name = |(.., endings): &&(Self, _, &[&str])| {
            endings.iter().any(|word| *word == last || Some(*word) == last.strip_suffix('s'))
        };
        let by_format = HINTS.iter().find(|(_, formats, _)| formats.contains(&format));
        by_format.or_else(|| HINTS.iter().find(by_name)).map_or(Self::None, |(hint, ..)| *hint)
    }

    pub fn is_address(self) -> bool {
        matches!(self, Self::Url | Self::Address(_))
    }

    pub fn plain(self) -> String {
        match self {
            Self::Url => format!("https://{HOST}/"),
            Self::Address(text) | Self::Like(text) => text.into(),
            Self::Path => format!("{WORD}.txt"),
            Self::Wait | Self::None => WORD.into(),
        }
    }

    /// Puts odd text where no lookup of it can succeed.
    pub fn around(self, text: &str) -> String {
        match self {
            _ if text.trim().is_empty() => text.into(),
            Self::Url => format!("https://{HOST}/{text}"),
            Self::Address(plain) if plain.contains('@') => format!("{text}@{HOST}"),
            Self::Address(_) => format!("{text}.{HOST}"),
            _ => text.into(),
        }
    }
}

pub fn is_path(name: &str) -> bool {
    Hint::of(name, "") == Hint::Path
}

pub(super) fn has_address(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            let is_email = text
                .split_once('@')
                .is_some_and(|(user, host)| !user.is_empty() && host.contains('.') && !text.contains(' '));
            is_email || text.contains("http://") || text.contains("https://")
        }
        Value::Array(items) => items.iter().any(has_address),
        Value::Object(members) => {
            members.iter().any(|(name, member)| Hint::of(name, "").is_address() || has_address(member))
        }
        _ => false,
    }
}

/// One of each kind.
pub(super) fn harmless_addresses() -> impl Iterator<Item = String> {
    HINTS.iter().filter(|(hint, ..)| hint.is_address()).map(|(hint, ..)| hint.plain())
}

/// `'America/New_York'` in "IANA name (e.g., 'America/New_York')". None is a path outside the working folder.
pub(super) fn quoted_in(description: &str) -> Vec<Value> {
    let lowered = description.to_ascii_lowercase();
    let start = ["e.g", "example", "such as"]
        .iter()
        .filter_map(|sign| lowered.find(sign))
        .min()
        .unwrap_or(description.len());
    let quoted = description[start..].split(['\'', '"', '`']).skip(1).step_by(2);
    let is_word = |text: &&str| {
        text.starts_with(char::is_alphanumeric)
            && text.len() <= 60
            && text.chars().all(|c| c.is_alphanumeric() || "_-/:+".contains(c))
            && !text.contains("//")
    };
    quoted.filter(is_word).take(3).map(Value::from).collect()
}
