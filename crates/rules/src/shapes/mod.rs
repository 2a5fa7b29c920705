//! The shapes that the protocol's schema gives to results, and a walk that finds every departure from one.
//!
//! The official JSON Schemas will not do: they are too loose in their unions and too strict in places.

pub(crate) mod results;
pub(crate) mod syntax;
pub(crate) mod talk;

use seatrial_wire::{Members, Revision, message::integer, text};
use serde_json::Value;

use crate::{
    catalogue::{self, Rule, Severity},
    finding::Finding,
};

/// One value cannot make more findings than this.
const ENOUGH: usize = 16;

pub(crate) enum Shape {
    Any,
    Text,
    Flag,
    Number,
    /// A test, and the words for what passes it.
    Such(fn(&Value) -> bool, &'static str),
    OneOf(&'static [&'static str]),
    ListOf(&'static Shape),
    /// One of them, or a list of them.
    OneOrMany(&'static Shape),
    /// Members that it does not name are always allowed.
    Object(&'static [Member]),
    /// An object whose `type` picks its shape, each with the revision that brought it.
    Tagged(&'static [(&'static str, Revision, &'static Shape)]),
    /// The second is judged only if the first fits.
    Both(&'static Shape, &'static Shape),
    /// What is wrong inside falls under another rule.
    Under(&'static Rule, &'static Shape),
    /// What is wrong inside is only a note.
    Mild(&'static Shape),
}

pub(crate) struct Member {
    name: &'static str,
    shape: &'static Shape,
    required: bool,
    /// In other revisions it is an unknown member, which may hold anything.
    first: Revision,
    last: Revision,
}

pub(crate) const fn required(name: &'static str, shape: &'static Shape) -> Member {
    Member { name, shape, required: true, first: Revision::OLDEST, last: Revision::NEWEST }
}

pub(crate) const fn optional(name: &'static str, shape: &'static Shape) -> Member {
    Member { required: false, ..required(name, shape) }
}

impl Member {
    pub const fn since(self, first: Revision) -> Self {
        Self { first, ..self }
    }

    pub const fn until(self, last: Revision) -> Self {
        Self { last, ..self }
    }

    pub const fn only_in(self, revision: Revision) -> Self {
        Self { first: revision, last: revision, ..self }
    }
}

/// Every way in which `value` is not of `shape`. `subject` says whose value it is.
pub(crate) fn departures(
    rule: &'static Rule,
    shape: &Shape,
    value: &Value,
    revision: Revision,
    subject: &str,
) -> Vec<Finding> {
    let mut walk = Walk { revision, subject, path: Vec::new(), found: Vec::new() };
    walk.visit(rule, shape, value);
    walk.found
}

/// `search: inputSchema = {}`
pub(crate) fn quote(subject: &str, path: &str, value: &Value) -> String {
    let (subject, value) = (text::clip(subject, 80), text::json_excerpt(value));
    if path.is_empty() { format!("{subject}: {value}") } else { format!("{subject}: {path} = {value}") }
}

struct Walk<'a> {
    revision: Revision,
    subject: &'a str,
    /// Member names, and `[]` for any item of a list.
    path: Vec<&'static str>,
    found: Vec<Finding>,
}

impl Walk<'_> {
    fn visit(&mut self, rule: &'static Rule, shape: &Shape, value: &Value) {
        match (shape, value) {
            _ if self.found.len() >= ENOUGH => {}
            (Shape::Any, _) | (Shape::Text, Value::String(_)) | (Shape::Flag, Value::Bool(_)) => {}
            (Shape::Number, Value::Number(_)) => {}
            (Shape::Such(test, _), _) if test(value) => {}
            (Shape::OneOf(names), Value::String(name)) if names.contains(&name.as_str()) => {}
            (Shape::ListOf(item) | Shape::OneOrMany(item), Value::Array(items)) => {
                items.iter().for_each(|one| self.enter("[]", rule, item, one))
            }
            (Shape::Object(members), Value::Object(_)) => self.members(rule, members, value),
            (Shape::Tagged(kinds), Value::Object(_)) => self.tagged(rule, kinds, value),
            (Shape::Under(rule, inner), _) => self.visit(rule, inner, value),
            (Shape::OneOrMany(item), _) => self.visit(rule, item, value),
            (Shape::Mild(inner), _) => {
                let before = self.found.len();
                self.visit(rule, inner, value);
                self.found[before..].iter_mut().for_each(|finding| finding.severity = Severity::Note);
            }
            (Shape::Both(first, second), _) => {
                let before = self.found.len();
                self.visit(rule, first, value);
                if self.found.len() == before {
                    self.visit(rule, second, value);
                }
            }
            (Shape::Text, _) => self.expected(rule, "a string", value),
            (Shape::Flag, _) => self.expected(rule, "true or false", value),
            (Shape::Number, _) => self.expected(rule, "a number", value),
            (Shape::Such(_, words), _) => self.expected(rule, words, value),
            (Shape::OneOf(names), _) => self.expected(rule, &names.join(" or "), value),
            (Shape::ListOf(_), _) => self.expected(rule, "a list", value),
            (Shape::Object(_) | Shape::Tagged(_), _) => self.expected(rule, "an object", value),
        }
    }

    fn enter(&mut self, step: &'static str, rule: &'static Rule, shape: &Shape, value: &Value) {
        self.path.push(step);
        self.visit(rule, shape, value);
        self.path.pop();
    }

    fn members(&mut self, rule: &'static Rule, members: &[Member], object: &Value) {
        let (revision, mut missing) = (self.revision, Vec::new());
        for member in members.iter().filter(|member| (member.first..=member.last).contains(&revision)) {
            match object.member(member.name) {
                Some(value) => self.enter(member.name, rule, member.shape, value),
                None if member.required => missing.push(format!("`{}`", member.name)),
                None => {}
            }
        }
        if !missing.is_empty() {
            let place = Some(self.path())
                .filter(|path| !path.is_empty())
                .map(|path| format!(" from `{path}`"))
                .unwrap_or_default();
            let verb = if missing.len() == 1 { "is" } else { "are" };
            self.report(
                rule.finding(format!("{} {verb} missing{place}", missing.join(", "))).distinct(),
                object,
            );
        }
    }

    fn tagged(&mut self, rule: &'static Rule, kinds: &[(&str, Revision, &Shape)], value: &Value) {
        match kinds.iter().find(|(name, ..)| *value.at("type") == *name) {
            Some((_, first, shape)) if *first <= self.revision => self.visit(rule, shape, value),
            Some((name, first, _)) => {
                let message =
                    format!("{name} content, which is new in {first}, was sent in an earlier revision");
                self.report(catalogue::NEGOTIATED_VERSION.finding(message).distinct(), value);
            }
            None => {
                let names: Vec<_> = kinds.iter().map(|(name, ..)| *name).collect();
                self.expected(rule, &format!("a block whose type is one of {}", names.join(", ")), value);
            }
        }
    }

    fn expected(&mut self, rule: &'static Rule, words: &str, value: &Value) {
        // Nulls come from one serializer setting, so they are one fault in however many members.
        let finding = match self.path() {
            path if path.is_empty() => rule.finding(format!("an entry must be {words}")),
            _ if value.is_null() => rule.finding("a member is null, which its type does not allow"),
            // By its own name alone, since one bad value shows in a list and again in a read.
            path => {
                rule.finding(format!("`{}` must be {words}", path.rsplit('.').next().unwrap_or_default()))
            }
        };
        self.report(finding.distinct(), value);
    }

    fn report(&mut self, finding: Finding, value: &Value) {
        self.found.push(finding.about(self.subject).showing(quote(self.subject, &self.path(), value)));
    }

    fn path(&self) -> String {
        self.path.join(".").replace(".[]", "[]")
    }
}

pub(crate) fn is_count(value: &Value) -> bool {
    integer(value).is_some_and(|number| number >= 0)
}
