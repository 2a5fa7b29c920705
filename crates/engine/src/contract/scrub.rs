//! Taking out of a definition what is secret, or differs from one start of a server to the next.

use seatrial_client::Session;
use seatrial_shape::canonical;
use seatrial_wire::{
    ListKind,
    mask::{MASKED, Mask, is_secret_key},
    message::Object,
};
use serde_json::Value;

use crate::selection::Selected;

/// A password such as `postgres` must not garble the names and types that calls depend on.
const STRUCTURAL: [&str; 6] = ["name", "type", "required", "format", "$ref", "$schema"];

pub(super) struct Scrubber<'a> {
    mask: &'a Mask,
    /// What seatrial made up for this start, and the placeholder that it stands for.
    fillings: Vec<(String, String)>,
}

impl<'a> Scrubber<'a> {
    pub fn new(mask: &'a Mask, selected: &Selected, session: &Session) -> Self {
        let folders = session.tmp().into_iter().flat_map(|tmp| [crate::files::resolved(tmp), tmp.to_owned()]);
        let has_free_port =
            selected.target.url.as_ref().is_some_and(|url| url.uses(&seatrial_client::Part::Port));
        let port = session.url().filter(|_| has_free_port).and_then(|url| url::Url::parse(url).ok()?.port());
        let fillings = folders.map(|folder| (folder.to_string_lossy().into_owned(), "{{tmp}}".to_owned()));
        Self {
            mask,
            fillings: fillings.chain(port.map(|port| (format!(":{port}"), ":{{port}}".into()))).collect(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut text =
            self.fillings.iter().fold(text.to_owned(), |text, (filling, gap)| text.replace(filling, gap));
        if text.contains("://") {
            text = text.split_inclusive(char::is_whitespace).map(without_url_secrets).collect();
        }
        self.mask.text(&text).into_owned()
    }

    pub fn members(&self, members: &Object) -> Object {
        members.iter().map(|(key, member)| (key.clone(), self.member(key, member, false))).collect()
    }

    /// `is_secret` holds within the schema of an argument such as `password`.
    fn member(&self, key: &str, value: &Value, is_secret: bool) -> Value {
        match value {
            Value::String(_) if STRUCTURAL.contains(&key) => value.clone(),
            Value::String(text)
                if !text.is_empty() && (is_secret_key(key) || is_secret && key == "default") =>
            {
                MASKED.into()
            }
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.member(key, item, is_secret)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(inner, member)| (inner.clone(), self.member(inner, member, is_secret_key(key))))
                .collect(),
            other => canonical::value(other),
        }
    }

    /// `None` for an item that has no name to be called by.
    pub fn item(&self, kind: ListKind, item: &Value) -> Option<(String, Object)> {
        let (name, mut rest) = (item[kind.identity()].as_str()?, self.members(item.as_object()?));
        rest.remove(kind.identity());
        for schema in rest.iter_mut().filter(|(key, _)| key.ends_with("Schema")).map(|(_, schema)| schema) {
            *schema = canonical::schema(schema);
        }
        if let Some(arguments) = rest.get_mut("arguments").and_then(Value::as_array_mut) {
            arguments.sort_by_cached_key(|argument| argument["name"].to_string());
        }
        let is_resource = kind.capability() == "resources";
        if is_resource {
            // These follow the content, which is no part of the contract.
            rest.retain(|key, _| !matches!(key.as_str(), "size" | "_meta"));
            rest.get_mut("annotations")
                .and_then(Value::as_object_mut)
                .map(|hints| hints.remove("lastModified"));
            rest.get_mut("name").into_iter().for_each(|name| *name = self.member("", name, false));
        }
        rest.retain(|key, member| {
            !member.is_null()
                && (key.ends_with("Schema") || member.as_object().is_none_or(|inner| !inner.is_empty()))
        });
        Some((if is_resource { self.text(name) } else { name.to_owned() }, rest))
    }
}

/// A server may list `postgres://user:password@db/table` with a password that we were never given.
fn without_url_secrets(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.to_owned() };
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let user = authority.rsplit_once('@').and_then(|(both, host)| Some((both.split_once(':')?.0, host)));
    let rest = user.map_or(rest.to_owned(), |(user, host)| {
        format!("{user}:{MASKED}@{host}{}", &rest[authority.len()..])
    });
    let pair = |pair: &str| match pair.split_once('=') {
        Some((name, value))
            if seatrial_wire::mask::sounds_secret(name) && name != "key" && !value.starts_with('{') =>
        {
            format!(
                "{name}={MASKED}{}",
                &value[value.trim_end_matches(|c: char| c == '&' || c.is_whitespace()).len()..]
            )
        }
        _ => pair.to_owned(),
    };
    match rest.split_once('?') {
        Some((path, query)) => {
            format!("{scheme}://{path}?{}", query.split_inclusive('&').map(pair).collect::<String>())
        }
        None => format!("{scheme}://{rest}"),
    }
}
