//! What reading any part of a suite needs: its mistakes so far, and the variables that exist at this point.

use std::time::Duration;

use seatrial_shape::{
    spelling::{suggestion, typo_of},
    template::{Notes, Template, Text, Variable},
};

use super::keys;
use crate::{
    files::{Entry, Kind, Mistake, Node, Source},
    suite::model::Usage,
    units,
};

pub(super) const BUILT_IN: [&str; 5] = ["tmp", "env", "upstream", "index", "item"];

pub(super) struct Reader<'a> {
    pub source: &'a Source,
    pub is_for_load: bool,
    pub notes: Notes,
    pub remarks: Vec<Mistake>,
    pub usage: Usage,
    /// The variables that exist here.
    pub known: Vec<String>,
    /// Those that earlier tests saved.
    pub out_of_reach: Vec<String>,
    /// The saved values that the current step uses.
    pub needs: Vec<String>,
    /// Of the whole file.
    pub upstreams: Vec<String>,
    /// Our own variables that have been used, with their lines.
    pub environment: Vec<(String, usize)>,
}

impl Reader<'_> {
    pub fn mistake(&mut self, line: usize, message: impl Into<String>) {
        self.notes.mistake(line, message);
    }

    /// Turns an error into a mistake at the entry's line.
    pub fn keep<T>(&mut self, entry: &Entry, read: Result<T, String>) -> Option<T> {
        read.map_err(|why| self.mistake(entry.line, format!("`{}`{why}", entry.key))).ok()
    }

    /// Returns whether all the keys are known. `x-` keys hold anchors.
    pub fn check_keys(&mut self, node: &Node, allowed: &[&[&str]]) -> bool {
        let all = || allowed.iter().flat_map(|keys| keys.iter().copied());
        let mut are_known = true;
        for Entry { key, line, .. } in node.entries() {
            if all().any(|known| known == key) || key.starts_with("x-") {
                continue;
            }
            let is_in = |keys: &[&str]| keys.contains(&key.as_str());
            let near = suggestion(key, all());
            let advice = match () {
                () if all().any(|known| known == "expect") && is_in(&keys::outcome_fields()) => {
                    "; it goes inside `expect`"
                }
                () if is_in(&keys::ACTIONS) || is_in(&keys::STEP) && !is_in(&keys::SHARED) => {
                    "; it belongs to a step"
                }
                () if is_in(&keys::FILE) => "; it belongs at the top of the file",
                () if is_in(&keys::SHARED) || is_in(&keys::TEST) => "; it belongs to a test",
                () => &near,
            };
            let is_about_steps = all().any(|known| known == "timeout")
                && !all().any(|known| ["tasks", "question"].contains(&known));
            match if is_about_steps { advice } else { &near } {
                _ if key == "tests" && all().any(|known| known == "tasks") => {
                    self.mistake(*line, "this is a suite, for `seatrial test`; `eval` takes `tasks`")
                }
                _ if key == "tasks" && all().any(|known| known == "tests") => {
                    self.mistake(*line, "`tasks` are for `seatrial eval`; a suite has `tests`")
                }
                "" => self.mistake(
                    *line,
                    format!(
                        "unknown key `{key}`; the keys here are {}",
                        all().collect::<Vec<_>>().join(", ")
                    ),
                ),
                advice => self.mistake(*line, format!("unknown key `{key}`{advice}")),
            }
            are_known = false;
        }
        are_known
    }

    /// Reads the value of `key`, if the map has it.
    pub fn field<'n, T>(
        &mut self,
        map: &'n Node,
        key: &str,
        read: impl FnOnce(&'n Node) -> Result<T, String>,
    ) -> Option<T> {
        let entry = entry(map, key)?;
        self.keep(entry, read(&entry.value))
    }

    pub fn text(&mut self, entry: &Entry) -> Text {
        let written = self.keep(entry, word(&entry.value)).unwrap_or_default();
        Text::read(written, entry.value.line, &mut self.notes)
    }

    pub fn template(&mut self, node: &Node) -> Template {
        Template::read(node, &mut self.notes)
    }

    /// Holds the variables that were used since the last call to those that exist now.
    pub fn check_variables(&mut self) {
        for (line, variable) in std::mem::take(&mut self.notes.variables) {
            if let Err(why) = self.use_variable(&variable, line) {
                self.mistake(line, why);
            }
        }
    }

    /// Reads something that is settled before any step runs, and so can use only `names`.
    pub fn before_the_start<T>(&mut self, names: &[&str], read: impl FnOnce(&mut Self) -> T) -> T {
        self.check_variables();
        let known = std::mem::replace(&mut self.known, names.iter().map(|name| (*name).to_owned()).collect());
        let read = read(self);
        self.check_variables();
        self.known = known;
        read
    }

    fn use_variable(&mut self, variable: &Variable, line: usize) -> Result<(), String> {
        let name = variable.name.as_str();
        match (name, variable.fields.as_slice()) {
            _ if !self.known.contains(&variable.name) => {
                let near = suggestion(name, self.known.iter().map(String::as_str));
                let advice = match name {
                    "item" => "; it exists in a step with `each`",
                    "index" => "; it exists in a step with `repeat` or `each`, and in a test with a `weight`",
                    "tmp" => "; the folder does not exist yet where this is used",
                    _ if self.out_of_reach.contains(&variable.name) => {
                        "; another test saves it, but tests do not share variables. Use `steps`, or the file's `setup`"
                    }
                    _ if near.is_empty() => {
                        "; no earlier step saves it. Write \\{{ for the braces themselves"
                    }
                    _ => &near,
                };
                return Err(format!("unknown variable {variable}{advice}"));
            }
            ("tmp", []) => self.usage.tmp = true,
            ("env", [name]) => self.environment.push((name.clone(), line)),
            ("upstream", [name]) if self.upstreams.contains(name) => {
                self.usage.upstreams.insert(name.clone());
            }
            ("upstream", [name]) => {
                let near = suggestion(name, self.upstreams.iter().map(String::as_str));
                return Err(format!("this file has no upstream `{name}`{near}"));
            }
            ("env" | "upstream", _) => return Err(format!("{variable} is written {{{{{name}.NAME}}}}")),
            ("tmp" | "index", [_, ..]) => return Err(format!("{{{{{name}}}}} has no fields")),
            _ if BUILT_IN.contains(&name) => {}
            _ => self.needs.push(name.to_owned()),
        }
        Ok(())
    }
}

pub(super) fn entry<'a>(map: &'a Node, key: &str) -> Option<&'a Entry> {
    map.entries().iter().find(|entry| entry.key == key)
}

/// The rest of a sentence that begins with the key.
pub(super) fn must_be(wanted: &str, node: &Node) -> String {
    let is = node.text().map_or_else(
        || node.describe().to_owned(),
        |text| format!("`{}`", seatrial_wire::text::clip(text, 60)),
    );
    format!(" must be {wanted}, but is {is}")
}

pub(super) fn word(node: &Node) -> Result<&str, String> {
    node.text().filter(|text| !text.is_empty()).ok_or_else(|| must_be("some text", node))
}

pub(super) fn words(node: &Node) -> Result<Vec<&str>, String> {
    node.one_or_more().iter().map(word).collect()
}

pub(super) fn choice(node: &Node, choices: &[&'static str]) -> Result<&'static str, String> {
    let near = || suggestion(node.text().unwrap_or_default(), choices.iter().copied());
    let chosen = choices.iter().copied().find(|choice| node.text() == Some(choice));
    chosen.ok_or_else(|| must_be(&format!("one of {}", choices.join(", ")), node) + &near())
}

pub(super) fn flag(node: &Node) -> Result<bool, String> {
    node.flag().ok_or_else(|| must_be("true or false", node))
}

pub(super) fn duration(node: &Node) -> Result<Duration, String> {
    units::duration(node.text().unwrap_or_default())
        .map_err(|_| must_be("a duration such as 500ms or 2s", node))
}

pub(super) fn count(node: &Node) -> Result<usize, String> {
    let number = node.text().and_then(|text| text.parse().ok());
    number.filter(|number| *number > 0).ok_or_else(|| must_be("a whole number above zero", node))
}

/// An empty value is an empty map.
pub(super) fn map(node: &Node) -> Result<&[Entry], String> {
    matches!(node.kind, Kind::Map(_) | Kind::Null)
        .then(|| node.entries())
        .ok_or_else(|| must_be("a map", node))
}

pub(super) fn list(node: &Node) -> Result<&[Node], String> {
    match &node.kind {
        Kind::List(items) => Ok(items),
        Kind::Null => Ok(&[]),
        _ => Err(must_be("a list, with `- ` before each item", node)),
    }
}

/// `true`, `false`, or the reason itself.
pub(super) fn reason(node: &Node, unstated: &str) -> Result<Option<String>, String> {
    match node.flag() {
        Some(holds) => Ok(holds.then(|| unstated.to_owned())),
        None if word(node).is_ok_and(|text| typo_of(text, ["true", "false"]).is_some()) => {
            Err(must_be("true, false or a reason", node))
        }
        None => word(node).map(|reason| Some(reason.trim().to_owned())),
    }
}
