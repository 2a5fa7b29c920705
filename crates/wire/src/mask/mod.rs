//! Keeping secrets out of reports, recordings and live traffic.

mod forms;

use std::{
    borrow::Cow,
    sync::{Arc, RwLock},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

pub use self::forms::is_cursor;
use crate::{headers, text::ELLIPSIS};

pub const MASKED: &str = "***";

/// Masking shorter values wherever they occur would garble ordinary words.
const SHORTEST_SECRET: usize = 6;
const MAX_LEARNED: usize = 1000;
/// How much of a secret may show beside a cut.
const SHORTEST_FRAGMENT: usize = 4;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug, Default)]
pub struct Mask {
    /// Each in every spelling that it has on the wire, longest first.
    secrets: Vec<String>,
    /// Those that came to light after the run began.
    learned: Arc<RwLock<Vec<String>>>,
}

impl Mask {
    pub fn add(&mut self, secret: &str) {
        // Logs are shown line by line, and error messages with their white space collapsed.
        let collapsed = secret.split_whitespace().collect::<Vec<_>>().join(" ");
        let lines = secret.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        for form in [secret, &collapsed].into_iter().chain(lines).filter(|form| form.len() >= SHORTEST_SECRET)
        {
            self.secrets.extend(spellings(form));
        }
        self.secrets.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        self.secrets.dedup();
    }

    /// As [`Self::add`], for a mask that is in use.
    pub fn learn(&self, secret: &str) {
        let Ok(mut learned) = self.learned.write() else { return };
        for spelling in spellings(secret).into_iter().filter(|_| secret.len() >= SHORTEST_SECRET) {
            if !learned.contains(&spelling) {
                learned.push(spelling);
            }
        }
        // A secret is learned again whenever it is used, so the oldest are the ones that are not.
        let excess = learned.len().saturating_sub(MAX_LEARNED);
        learned.drain(..excess);
    }

    /// Learns what is secret in a variable, a header or a flag.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        self.add_url(value);
        // A connection string: `Server=db;Password=…`.
        let fields = value.split(';').filter_map(|field| field.split_once('='));
        fields
            .filter(|(name, _)| sounds_secret(name) || name.trim().eq_ignore_ascii_case("pwd"))
            .for_each(|(_, secret)| self.add(secret.trim()));
        let is_path = value.starts_with('/') && value[1..].contains('/') && !value.contains(['+', '=']);
        if sounds_secret(name) && !is_path && !value.contains("://") {
            self.add_credential(value);
        }
    }

    /// Learns a value that may have a scheme before it, as `Authorization` has.
    pub fn add_credential(&mut self, value: &str) {
        match value.split_once(' ') {
            Some((scheme, token))
                if ["bearer", "basic", "token"].contains(&scheme.to_lowercase().as_str()) =>
            {
                self.add(token.trim());
            }
            _ => self.add(value),
        }
    }

    /// Learns the password and the secret query values of a URL.
    pub fn add_url(&mut self, url: &str) {
        let Some((_, rest)) = url.split_once("://") else { return };
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        let user_info = authority.rsplit_once('@').map(|(user_info, _)| user_info);
        if let Some(user_info) = user_info {
            self.add(&BASE64_STANDARD.encode(decoded(user_info)));
            self.add(&format!("{user_info}@"));
        }
        let password = user_info.and_then(|both| both.split_once(':')).map(|(_, password)| password);
        let pairs = rest.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'));
        let values = pairs.filter_map(|pair| pair.split_once('=')).filter(|(name, _)| sounds_secret(name));
        for secret in password.into_iter().chain(values.map(|(_, value)| value)) {
            self.add(secret);
            self.add(&decoded(secret));
        }
    }

    /// Learns from `--token X`, `--token=X`, `TOKEN=X`, `Authorization: X` and URLs.
    pub fn add_command(&mut self, words: &[String]) {
        for (at, word) in words.iter().enumerate() {
            self.add_url(word);
            match (word.split_once(['=', ':']), words.get(at + 1)) {
                (Some((name, value)), _) if !name.contains([' ', '/']) => {
                    self.add_setting(name, value.trim())
                }
                (None, Some(value)) if word.starts_with('-') && !value.starts_with('-') => {
                    self.add_setting(word, value);
                }
                _ => {}
            }
        }
    }

    /// Learns the values under keys such as `password`, so that an echo of them is masked too.
    pub fn add_json(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            Value::Object(members) => members.iter().for_each(|(key, member)| match member {
                Value::String(secret) if is_secret_member(key, secret) => self.add(secret),
                other => self.add_json(other),
            }),
            _ => {}
        }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        let learned = self.learned.read();
        let all = || self.secrets.iter().chain(learned.iter().flat_map(|learned| learned.iter()));
        for secret in all() {
            if text.contains(secret.as_str()) {
                let replacement = if secret.ends_with('@') { "***@" } else { MASKED };
                text = text.replace(secret.as_str(), replacement).into();
            }
        }
        if text.contains(ELLIPSIS) {
            let pieces: Vec<_> = text.split(ELLIPSIS).map(|piece| without_fragment(piece, all())).collect();
            let joined = pieces.join(ELLIPSIS.encode_utf8(&mut [0; 4]));
            if joined != text {
                text = joined.into();
            }
        }
        forms::masked(text)
    }

    /// Hides only what [`Self::learn`] was told, for text that is otherwise shown as it came.
    pub fn without_learned(&self, text: String) -> String {
        let learned = self.learned.read();
        let secrets = learned.iter().flat_map(|learned| learned.iter());
        secrets.fold(
            text,
            |text, secret| if text.contains(secret) { text.replace(secret, MASKED) } else { text },
        )
    }

    /// Whether it has one of the user's own secrets in it, rather than only something of a secret's form.
    pub fn is_leaked_in(&self, text: &str) -> bool {
        let is_in = |secrets: &[String]| secrets.iter().any(|secret| text.contains(secret.as_str()));
        is_in(&self.secrets) || self.learned.read().is_ok_and(|learned| is_in(&learned))
    }

    /// A masked copy, or `None` when there is nothing to hide.
    pub fn json(&self, value: &Value) -> Option<Value> {
        self.finds_secret(value).then(|| self.masked_copy(value))
    }

    fn changes(&self, text: &str) -> bool {
        matches!(self.text(text), Cow::Owned(_))
    }

    fn finds_secret(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.changes(text),
            Value::Array(items) => items.iter().any(|item| self.finds_secret(item)),
            Value::Object(members) => members.iter().any(|(key, member)| {
                member.as_str().is_some_and(|text| is_secret_member(key, text))
                    || self.changes(key)
                    || self.finds_secret(member)
            }),
            _ => false,
        }
    }

    fn masked_copy(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.masked_copy(item)).collect(),
            Value::Object(members) => {
                let masked = members.iter().map(|(key, member)| {
                    let hidden = member.as_str().is_some_and(|text| is_secret_member(key, text));
                    (self.text(key), if hidden { MASKED.into() } else { self.masked_copy(member) })
                });
                masked.collect()
            }
            other => other.clone(),
        }
    }

    pub fn header<'a>(&self, name: &str, value: &'a str) -> Cow<'a, str> {
        if sounds_secret(name) { MASKED.into() } else { self.text(value) }
    }
}

/// Masks the start of a secret at the end of `piece`.
fn without_fragment<'a, 's>(piece: &'a str, secrets: impl Iterator<Item = &'s String>) -> Cow<'a, str> {
    let fragment = |secret: &String| {
        let mut lengths = (SHORTEST_FRAGMENT..secret.len().min(piece.len() + 1)).rev();
        lengths.find(|&length| secret.get(..length).is_some_and(|start| piece.ends_with(start)))
    };
    match secrets.filter_map(fragment).max() {
        Some(length) => format!("{}{MASKED}", &piece[..piece.len() - length]).into(),
        None => piece.into(),
    }
}

/// As it is, in JSON as three kinds of library write it, in a Python trace, in a URL and in a header.
fn spellings(secret: &str) -> [String; 7] {
    let quoted = Value::from(secret).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let ascii_only = in_json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    let in_url = utf8_percent_encode(secret, URL_ESCAPED).to_string();
    [
        secret.into(),
        in_json.into(),
        ascii_only.collect(),
        in_json.replace('/', "\\/"),
        secret.replace('\\', "\\\\"),
        in_url,
        headers::encode(secret),
    ]
}

/// Whether a variable, header, flag or query parameter of this name is likely to hold a secret.
pub fn sounds_secret(name: &str) -> bool {
    const ENDINGS: [&str; 12] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "credential",
        "credentials",
        "authorization",
        "cookie",
        "apikey",
        "accesskey",
        "signature",
    ];
    let name = name.to_ascii_lowercase();
    let words: Vec<_> =
        name.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty()).collect();
    let describes_one = matches!(
        words.last(),
        Some(&("file" | "path" | "dir" | "type" | "name" | "mode" | "url" | "header"))
    );
    !describes_one
        && (matches!(words[..], [_, .., "pwd"])
            || matches!(words.last(), Some(&("key" | "auth" | "pass" | "pat" | "sig")))
            || words.iter().any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending))))
}

/// A short `token` is a coin, a word or a symbol.
fn is_secret_member(key: &str, value: &str) -> bool {
    is_secret_key(key) && (value.len() >= SHORTEST_SECRET || !key.eq_ignore_ascii_case("token"))
}

/// Stricter than [`sounds_secret`], because messages are full of `progressToken`, `pageToken` and `key`.
pub fn is_secret_key(key: &str) -> bool {
    const ENDINGS: [&str; 13] = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "apikey",
        "privatekey",
        "secretkey",
        "accesskey",
        "accesstoken",
        "refreshtoken",
        "authtoken",
        "apitoken",
        "authorization",
    ];
    let letters = || key.bytes().rev().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
    key.eq_ignore_ascii_case("token")
        || ENDINGS.iter().any(|ending| letters().take(ending.len()).eq(ending.bytes().rev()))
}
