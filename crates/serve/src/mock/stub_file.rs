//! Reading a stub, with every mistake at its line.

use std::sync::atomic::AtomicUsize;

use seatrial_engine::{
    files::{Entry, Kind, Mistake, Node, Source},
    units,
};
use seatrial_shape::{
    matcher::{Matcher, Subject},
    spelling::suggestion,
    template::{Notes, Template},
    validate::{Unusable, Validator},
};
use seatrial_wire::ListKind;

use super::{
    call::{PROMPT, RESOURCE, TOOL},
    catalogue::Catalogue,
    stub::{Canned, Replies, Stub},
};

const TOP_KEYS: [&str; 6] = ["name", "version", "instructions", "tools", "resources", "prompts"];
const CONDITIONS: [&str; 3] = ["when", "times", "delay"];
const DESCRIPTIVE: [&str; 6] = ["name", "title", "description", "annotations", "icons", "_meta"];
const TEXTS: [&str; 4] = ["name", "title", "description", "mimeType"];
const VARIABLES: [&str; 2] = ["args", "count"];

struct Section {
    key: &'static str,
    method: &'static str,
    kind: ListKind,
    /// The keys that only its definitions have.
    defining: &'static [&'static str],
    forms: &'static [&'static str],
}

const SECTIONS: [Section; 3] = [
    Section {
        key: "tools",
        method: TOOL,
        kind: ListKind::Tools,
        defining: &["inputSchema", "outputSchema"],
        forms: &["text", "json", "content", "result", "error"],
    },
    Section {
        key: "resources",
        method: RESOURCE,
        kind: ListKind::Resources,
        defining: &["uri", "mimeType"],
        forms: &["text", "json", "blob", "result", "error"],
    },
    Section {
        key: "prompts",
        method: PROMPT,
        kind: ListKind::Prompts,
        defining: &["arguments"],
        forms: &["text", "messages", "result", "error"],
    },
];

/// Its definitions go into the catalogue, over those of earlier files.
pub(super) fn read(source: &Source, catalogue: &mut Catalogue) -> Result<Stub, Vec<Mistake>> {
    let root = source.parse()?;
    if root.entries().is_empty() {
        return Err(source
            .mistake(
                root.line,
                "this is no recording, lockfile or stub; a stub has `tools`, `resources` or `prompts`",
            )
            .into());
    }
    let mut reader = Reader { source, catalogue, notes: Notes::default(), stub: Stub::default() };
    reader.check_keys(&root, &[&TOP_KEYS]);
    for entry in root.entries() {
        match (entry.key.as_str(), SECTIONS.iter().find(|section| section.key == entry.key)) {
            (_, Some(section)) => reader.section(section, entry),
            ("instructions", _) => reader.catalogue.instructions = reader.text(entry),
            ("name" | "version", _) => {
                let text = reader.text(entry);
                reader.catalogue.info.insert(entry.key.clone(), text.into());
            }
            _ => {}
        }
    }
    let Reader { notes: Notes { mut mistakes, variables }, stub, .. } = reader;
    mistakes.extend(
        variables.iter().filter(|(_, variable)| !VARIABLES.contains(&variable.name.as_str())).map(
            |(line, variable)| {
                (
                    *line,
                    format!("unknown variable {variable}; a reply has {{{{args.NAME}}}} and {{{{count}}}}"),
                )
            },
        ),
    );
    mistakes.sort();
    if mistakes.is_empty() {
        Ok(stub)
    } else {
        Err(mistakes.into_iter().map(|(line, why)| source.mistake(line, why)).collect())
    }
}

struct Reader<'a> {
    source: &'a Source,
    catalogue: &'a mut Catalogue,
    notes: Notes,
    stub: Stub,
}

impl Reader<'_> {
    fn check_keys(&mut self, node: &Node, allowed: &[&[&str]]) -> bool {
        let (all, before) = (allowed.concat(), self.notes.mistakes.len());
        for Entry { key, line, .. } in node
            .entries()
            .iter()
            .filter(|entry| !all.contains(&entry.key.as_str()) && !entry.key.starts_with("x-"))
        {
            let near = Some(suggestion(key, all.iter().copied())).filter(|near| !near.is_empty());
            self.notes.mistake(
                *line,
                format!(
                    "unknown key `{key}`{}",
                    near.unwrap_or_else(|| format!("; the keys here are {}", all.join(", ")))
                ),
            );
        }
        self.notes.mistakes.len() == before
    }

    fn must_be(&mut self, entry: &Entry, wanted: &str) {
        self.notes.mistake(entry.line, format!("`{}` must be {wanted}", entry.key));
    }

    fn text(&mut self, entry: &Entry) -> Option<String> {
        if entry.value.text().is_none() {
            self.must_be(entry, "some text");
        }
        entry.value.text().map(str::to_owned)
    }

    /// A map by name, or a list as a server gives it.
    fn section(&mut self, section: &Section, entry: &Entry) {
        let identity = section.kind.identity();
        match &entry.value.kind {
            Kind::Map(items) => items.iter().for_each(|item| self.item(section, &item.key, &item.value)),
            Kind::List(items) => {
                items.iter().for_each(|item| match item.get(identity).and_then(Node::text) {
                    Some(name) => self.item(section, name, item),
                    None => self
                        .notes
                        .mistake(item.line, format!("this {} needs a `{identity}`", section.kind.noun())),
                })
            }
            Kind::Null => {}
            Kind::Scalar(..) => self.must_be(entry, &format!("a map by {identity}, or a list")),
        }
    }

    fn item(&mut self, section: &Section, name: &str, node: &Node) {
        if !matches!(node.kind, Kind::Map(_) | Kind::Null) {
            return self.notes.mistake(node.line, format!("`{name}` must be a map, such as {{text: …}}"));
        }
        let is_template = section.method == RESOURCE && name.contains('{');
        let kind = if is_template { ListKind::Templates } else { section.kind };
        let are_known = self
            .check_keys(node, &[&DESCRIPTIVE, section.defining, section.forms, &CONDITIONS, &["replies"]]);
        self.catalogue.entry(kind, name);
        let defines = |key: &str| {
            key != section.kind.identity() && (DESCRIPTIVE.contains(&key) || section.defining.contains(&key))
        };
        node.entries()
            .iter()
            .filter(|entry| defines(&entry.key))
            .for_each(|entry| self.define(kind, name, entry));
        let inline = node.entries().iter().find(|entry| {
            section.forms.contains(&entry.key.as_str()) || CONDITIONS.contains(&entry.key.as_str())
        });
        let canned = match (node.get("replies"), inline) {
            (Some(_), Some(inline)) => {
                return self.notes.mistake(
                    inline.line,
                    format!("with `replies`, `{}` goes inside one of them", inline.key),
                );
            }
            (Some(replies), None) => replies
                .one_or_more()
                .iter()
                .filter_map(|reply| {
                    self.check_keys(reply, &[section.forms, &CONDITIONS])
                        .then(|| self.reply(section, reply))?
                })
                .collect(),
            (None, inline) => {
                Vec::from_iter(inline.filter(|_| are_known).and_then(|_| self.reply(section, node)))
            }
        };
        let mime_type = self
            .catalogue
            .get(kind, name)
            .and_then(|definition| definition.get("mimeType")?.as_str())
            .map(str::to_owned);
        let replies = Replies { canned, mime_type, ..Replies::default() };
        if is_template {
            self.stub.templated.push((name.to_owned(), replies));
        } else if self.stub.named.insert((section.method.to_owned(), name.to_owned()), replies).is_some() {
            self.notes
                .mistake(node.line, format!("`{name}` is here twice; give it several `replies` instead"));
        }
    }

    fn define(&mut self, kind: ListKind, name: &str, entry: &Entry) {
        let (key, mut value) = (entry.key.as_str(), entry.value.to_value());
        match key {
            _ if TEXTS.contains(&key) => value = self.text(entry).into(),
            "arguments"
                if !value.as_array().is_some_and(|all| all.iter().all(|one| one["name"].is_string())) =>
            {
                self.must_be(entry, "a list such as [{name: topic, required: true}]");
            }
            "icons" if !value.is_array() => self.must_be(entry, "a list"),
            "arguments" | "icons" => {}
            _ if !value.is_object() => self.must_be(entry, "a map"),
            "inputSchema" | "outputSchema" => {
                value
                    .as_object_mut()
                    .filter(|_| key == "inputSchema")
                    .map(|schema| schema.entry("type").or_insert("object".into()));
                if let Err(Unusable::Invalid(why)) = Validator::new(&value) {
                    self.must_be(entry, &format!("a valid JSON Schema: {why}"));
                }
            }
            _ => {}
        }
        self.catalogue.entry(kind, name).definition.insert(key.to_owned(), value);
    }

    fn reply(&mut self, section: &Section, node: &Node) -> Option<Canned> {
        let entry = |key: &str| node.entries().iter().find(|entry| entry.key == key);
        let given: Vec<_> = section.forms.iter().filter_map(|form| Some((*form, entry(form)?))).collect();
        let [(form, body)] = given[..] else {
            self.notes.mistake(node.line, format!("a reply has exactly one of {}", section.forms.join(", ")));
            return None;
        };
        let (is_map, is_list) =
            (matches!(body.value.kind, Kind::Map(_)), matches!(body.value.kind, Kind::List(_)));
        let is_error = body.value.get("code").is_some_and(|code| code.to_value().is_i64())
            && body.value.get("message").is_some();
        match form {
            "content" | "messages" if !is_list => self.must_be(body, "a list"),
            "result" if !is_map => self.must_be(body, "a map"),
            "error" if !is_error && body.value.text().is_none() => {
                self.must_be(body, "a message, or a map with `code` and `message`")
            }
            "text" | "blob" if body.value.text().is_none() => {
                self.must_be(body, "some text, in quotes if it begins with {{; `json` takes a structure")
            }
            _ => {}
        }
        let when = entry("when").map(|when| Matcher::read(&when.value, Subject::Json, &mut self.notes));
        if let Some(when) = when.as_ref().filter(|when| when.has_snapshot()) {
            self.notes.mistake(when.line, "a stub has no snapshots");
        }
        let times = entry("times").and_then(|times| {
            let number = times.value.text().and_then(|text| text.parse().ok()).filter(|number| *number > 0);
            number.ok_or_else(|| self.must_be(times, "a whole number above zero")).ok()
        });
        let delay = entry("delay").and_then(|delay| {
            units::duration(delay.value.text().unwrap_or_default())
                .map_err(|_| self.must_be(delay, "a duration such as 500ms or 2s"))
                .ok()
        });
        let (place, body) = (self.source.place(node.line), Template::read(&body.value, &mut self.notes));
        Some(Canned { place, when, times, delay, form, body, uses: AtomicUsize::new(0) })
    }
}
