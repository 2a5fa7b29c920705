//! Taking out of a definition what is secret, or differs from one start of a server to the next.

use std::path::PathBuf;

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
    /// Where the server runs, which is another path in each checkout.
    folders: Vec<String>,
}

impl<'a> Scrubber<'a> {
    pub fn new(mask: &'a Mask, selected: &Selected, session: &Session) -> Self {
        let folders = session.tmp().into_iter().flat_map(|tmp| [crate::files::resolved(tmp), tmp.to_owned()]);
        let has_free_port =
            selected.target.url.as_ref().is_some_and(|url| url.uses(&seatrial_client::Part::Port));
        let port = session.url().filter(|_| has_free_port).and_then(|url| url::Url::parse(url).ok()?.port());
        let fillings = folders.map(|folder| (folder.to_string_lossy().into_owned(), "{{tmp}}".to_owned()));
        let cwd = selected.target.launch.iter().flat_map(|launch| {
            let cwd = PathBuf::from(launch.cwd.as_ref().map_or_else(|| ".".into(), ToString::to_string));
            [Some(crate::files::resolved(&cwd)), std::path::absolute(cwd).ok()]
        });
        let cwd = cwd.flatten().filter(|cwd| cwd.parent().is_some());
        Self {
            mask,
            folders: cwd.map(|cwd| cwd.components().as_path().to_string_lossy().into_owned()).collect(),
            fillings: fillings.chain(port.map(|port| (format!(":{port}"), ":{{port}}".into()))).collect(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let text =
            self.fillings.iter().fold(text.to_owned(), |text, (filling, gap)| text.replace(filling, gap));
        self.mask
            .text(&self.folders.iter().fold(text, |text, folder| without_folder(&text, folder)))
            .into_owned()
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

/// Only as a whole path: `/app` is not in `/apple` or `example.com/app`.
fn without_folder(text: &str, folder: &str) -> String {
    let is_in_name = |c: char| c.is_alphanumeric() || "-_}".contains(c);
    let (mut scrubbed, mut taken) = (String::new(), 0);
    for (at, _) in text.match_indices(folder) {
        if !text[..at].ends_with(is_in_name) && !text[at + folder.len()..].starts_with(is_in_name) {
            scrubbed.extend([&text[taken..at], "{{cwd}}"]);
            taken = at + folder.len();
        }
    }
    scrubbed + &text[taken..]
}
