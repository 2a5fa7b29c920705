//! `expect` and `save`.

use seatrial_shape::{
    matcher::{Matcher, Subject},
    query::Query,
    spelling::suggestion,
    template::{Scope, is_name},
};

use super::{
    keys,
    reader::{BUILT_IN, Reader, entry, map, must_be, word},
};
use crate::{
    files::{Entry, Kind, Node, Quoting},
    suite::model::{Erring, Expectation, Field, Saving},
    units,
};

/// A bare number from here up was more likely meant as milliseconds.
const SUSPICIOUS_SECONDS: f64 = 100.0;

impl Reader<'_> {
    /// `kind` is the step's action.
    pub fn expectation(&mut self, step: &Node, key: &str, kind: &str, may_fail: bool) -> Expectation {
        let unstated = if may_fail { Erring::Either } else { Erring::Never };
        let Some(given) = entry(step, key) else {
            return Expectation { line: step.line, error: unstated, fields: Vec::new() };
        };
        let node = &given.value;
        match node.kind {
            Kind::Map(_) => drop(self.check_keys(node, &[&keys::outcome_fields()])),
            Kind::Null => self.mistake(given.line, format!("`{key}` is empty; indent what belongs to it")),
            _ => drop(self.keep::<()>(given, Err(must_be("a map, such as {text: hello}", node)))),
        }
        let mut fields = Vec::with_capacity(node.entries().len());
        for part in node.entries() {
            let Some(field) = Field::named(&part.key).filter(|field| *field != Field::Error) else {
                continue;
            };
            self.check_field(field, part.line, step, kind);
            fields.push((field, self.field_matcher(field, part)));
        }
        let error = match entry(node, "error") {
            Some(error) => self.erring(error, step, kind),
            None if fields.iter().any(implies_error) => Erring::Either,
            None => unstated,
        };
        Expectation { line: entry(node, "error").map_or(given.line, |error| error.line), error, fields }
    }

    fn erring(&mut self, error: &Entry, step: &Node, kind: &str) -> Erring {
        self.check_field(Field::Error, error.line, step, kind);
        match (&error.value.kind, error.value.flag()) {
            (Kind::Scalar(word, _), _) if word == "any" => Erring::Either,
            (Kind::Scalar(_, Quoting::Bare), Some(true)) => Erring::Must(None),
            (Kind::Scalar(_, Quoting::Bare), Some(false)) => Erring::Never,
            _ => match (self.field_matcher(Field::Error, error), error.value.entries()) {
                (matcher, [_]) if matcher.holds_of_nothing() && error.value.get("$exists").is_some() => {
                    Erring::Never
                }
                (matcher, _) => Erring::Must(Some(matcher.into())),
            },
        }
    }

    fn field_matcher(&mut self, field: Field, part: &Entry) -> Matcher {
        self.remark_on_comments(&part.value);
        match field {
            Field::Text | Field::Error | Field::Names | Field::Uris => {
                Matcher::read(&part.value, Subject::Text, &mut self.notes)
            }
            Field::Duration => {
                if !matches!(part.value.kind, Kind::Map(_)) {
                    self.keep::<()>(part, Err(must_be("a comparison, such as {$lt: 2s}", &part.value)));
                }
                let mut in_seconds = part.value.clone();
                self.convert_durations(&mut in_seconds);
                Matcher::read(&in_seconds, Subject::Json, &mut self.notes)
            }
            Field::Upstream => self.request_matcher(&part.value),
            _ => Matcher::read(&part.value, Subject::Json, &mut self.notes),
        }
    }

    /// For requests to a fake API, whose headers' names are in lower case.
    pub fn request_matcher(&mut self, node: &Node) -> Matcher {
        fn lower(node: &mut Node, in_headers: bool) {
            match &mut node.kind {
                Kind::List(items) => items.iter_mut().for_each(|item| lower(item, in_headers)),
                Kind::Map(entries) => {
                    for entry in entries
                        .iter_mut()
                        .filter(|entry| in_headers || entry.key != "json" && entry.key != "query")
                    {
                        if in_headers && !entry.key.starts_with('$') {
                            entry.key.make_ascii_lowercase();
                        }
                        lower(&mut entry.value, in_headers || entry.key == "headers");
                    }
                }
                _ => {}
            }
        }
        let mut lowered = node.clone();
        lower(&mut lowered, false);
        Matcher::read(&lowered, Subject::Json, &mut self.notes)
    }

    /// YAML cuts `Order #12` down to `Order`, which is easier to match.
    pub fn remark_on_comments(&mut self, node: &Node) {
        let Kind::Scalar(text, Quoting::Bare) = &node.kind else {
            return node.entries().iter().for_each(|entry| self.remark_on_comments(&entry.value));
        };
        let line = self.source.line(node.line);
        let after = line
            .split_once(" #")
            .filter(|(before, _)| before.ends_with(text.as_str()))
            .map(|(_, after)| after);
        if after.is_some_and(|after| !after.starts_with(' ')) {
            let remark = format!(
                "YAML takes what follows `{text}` for a comment; put the value in quotes to keep its #"
            );
            self.remarks.push(self.source.mistake(node.line, remark));
        }
    }

    fn convert_durations(&mut self, node: &mut Node) {
        match &mut node.kind {
            Kind::List(items) => items.iter_mut().for_each(|item| self.convert_durations(item)),
            Kind::Map(entries) => {
                entries.iter_mut().for_each(|entry| self.convert_durations(&mut entry.value))
            }
            Kind::Scalar(text, quoting) => {
                if text.parse().is_ok_and(|seconds: f64| seconds >= SUSPICIOUS_SECONDS) {
                    let remark = format!("a bare number is seconds; write {text}ms for milliseconds");
                    self.remarks.push(self.source.mistake(node.line, remark));
                }
                match units::duration(text) {
                    Ok(time) => (*text, *quoting) = (time.as_secs_f64().to_string(), Quoting::Bare),
                    Err(why)
                        if text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_err() =>
                    {
                        self.mistake(node.line, why);
                    }
                    Err(_) => {}
                }
            }
            Kind::Null => {}
        }
    }

    /// A field that a step never has would fail only at run time, or pass a negative check for ever.
    fn check_field(&mut self, field: Field, line: usize, step: &Node, kind: &str) {
        let why = match (field, kind) {
            _ if step.get("cancel_after").is_some() && !field.is_overheard() && field != Field::Duration => {
                "a cancelled step has no reply"
            }
            (Field::Names, "call" | "read" | "prompt") => "it is for `list` and `complete`",
            (Field::Uris, "call" | "prompt" | "complete") => "it is for `list` and `read`",
            (Field::Text, "list" | "complete") => "look at its `names` or `json`",
            (Field::Progress, "list") => "a list reports none",
            (Field::Upstream, _) if self.upstreams.is_empty() => "this file has no `upstream`",
            _ => return,
        };
        self.mistake(line, format!("this step has no `{}`: {why}", field.name()));
    }

    pub fn savings(&mut self, step: &Node, kind: &str) -> Vec<Saving> {
        let entries = self.field(step, "save", map).unwrap_or_default();
        let savings = entries.iter().map(|saved| {
            let (name, line, known) = (saved.key.clone(), saved.line, self.notes.mistakes.len());
            if !is_name(&name) || BUILT_IN.contains(&name.as_str()) {
                self.mistake(line, format!("`{name}` cannot be the name of a saved value"));
            }
            let path = self.keep(saved, word(&saved.value)).unwrap_or("$");
            let query = Query::read(path, line, &mut self.notes);
            match query
                .first_name()
                .filter(|_| self.notes.mistakes.len() == known)
                .map(|first| Field::named(&first).ok_or(first))
            {
                Some(Ok(field)) => self.check_field(field, line, step, kind),
                Some(Err(first)) => {
                    let near =
                        Some(suggestion(&first, keys::outcome_fields())).filter(|near| !near.is_empty());
                    let advice = near.unwrap_or_else(|| format!("; did you mean $.json{}?", &path[1..]));
                    self.mistake(line, format!("a step's outcome has no `{first}`{advice}"));
                }
                None => {}
            }
            Saving { name, line, query }
        });
        savings.collect()
    }
}

/// Whether the step has said, without `error`, that it may fail.
fn implies_error((field, matcher): &(Field, Matcher)) -> bool {
    match field {
        Field::Code => !matcher.holds_of_nothing(),
        Field::HttpStatus => (400..600).any(|status| matcher.holds_of(&status.into(), &Scope::default())),
        _ => false,
    }
}

pub(super) fn has_snapshot(expectation: &Expectation) -> bool {
    matches!(&expectation.error, Erring::Must(Some(message)) if message.has_snapshot())
        || expectation.fields.iter().any(|(_, matcher)| matcher.has_snapshot())
}
