//! Taking out of a definition what is secret, or differs from one start of a server to the next.

use std::path::PathBuf;

use seatrial_client::Session;
use seatrial_shape::canonical;
use seatrial_wire::{
    ListKind,
    mask::{MASKED, Mask, is_secret_key},
    message::Object,
    text::count,
};
use serde_json::Value;

use crate::selection::Selected;

/// A password such as `postgres` must not garble the names and types that calls depend on.
const STRUCTURAL: [&str; 6] = ["name", "type", "required", "format", "$ref", "$schema"];

const EXAMPLES: [&str; 3] = ["default", "examples", "example"];

#[derive(Clone, Copy, Default)]
struct Within {
    /// The schema of an argument such as `password`.
    secret: bool,
    /// A value, in which no key is a keyword.
    data: bool,
    /// The map of an object's members, whose keys are names.
    properties: bool,
}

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
        let text = self.folders.iter().fold(text, |text, folder| without_folder(&text, folder));
        let masked = self.mask.text(&text);
        // Orders to the model must not be able to hide in what looks like a secret.
        match text.split_whitespace().count().saturating_sub(masked.split_whitespace().count()) {
            hidden @ 1.. if !self.mask.is_leaked_in(&text) => {
                format!("{masked} [{} masked]", count(hidden + 1, "word"))
            }
            _ => masked.into_owned(),
        }
    }

    pub fn members(&self, members: &Object) -> Object {
        members
            .iter()
            .map(|(key, member)| (key.clone(), self.member(key, member, Within::default())))
            .collect()
    }

    fn member(&self, key: &str, value: &Value, within: Within) -> Value {
        let is_hidden = is_secret_key(key) || within.secret && EXAMPLES.contains(&key);
        let inner = Within {
            secret: is_secret_key(key) || within.secret && key.ends_with("Of"),
            data: within.data
                || !within.properties
                    && (EXAMPLES.contains(&key) || matches!(key, "_meta" | "const" | "enum")),
            properties: key == "properties" && !within.properties,
        };
        match value {
            Value::String(_) if STRUCTURAL.contains(&key) && !within.data => value.clone(),
            Value::String(text) if !text.is_empty() && is_hidden => MASKED.into(),
            Value::String(text) => self.text(text).into(),
            Value::Array(items) => items.iter().map(|item| self.member(key, item, within)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(key, member)| {
                    (if inner.data { self.text(key) } else { key.clone() }, self.member(key, member, inner))
                })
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
            rest.get_mut("name")
                .into_iter()
                .for_each(|name| *name = self.member("", name, Within::default()));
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
