//! A request as the mock matches it: without its id, its `_meta`, or the arguments that are ignored.

use std::fmt;

use seatrial_shape::{canonical, matcher::same};
use seatrial_wire::{Message, mask::MASKED, message::Object, text};
use serde_json::Value;
use wildmatch::WildMatch;

pub(super) const TOOL: &str = "tools/call";
pub(super) const RESOURCE: &str = "resources/read";
pub(super) const PROMPT: &str = "prompts/get";
pub(super) const COMPLETION: &str = "completion/complete";

#[derive(Clone, Debug)]
pub(super) struct Call {
    pub method: String,
    /// The tool, prompt or URI. Empty for any other method.
    pub name: String,
    /// For any other method, all its params.
    pub arguments: Value,
}

impl Call {
    pub fn of(request: Message<'_>) -> Self {
        let (method, params) = (request.method(), request.params());
        let is_named = matches!(method, TOOL | RESOURCE | PROMPT);
        let given = if is_named { &params["arguments"] } else { params }.as_object().into_iter().flatten();
        let arguments: Object = given
            .filter(|(key, _)| is_named || *key != "_meta")
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let name = request.subject().filter(|_| is_named).unwrap_or_default();
        Self { method: method.to_owned(), name: name.to_owned(), arguments: arguments.into() }
    }

    pub fn subject(&self) -> (String, String) {
        (self.method.clone(), self.name.clone())
    }

    /// The same whatever the order of keys.
    pub fn key(&self) -> String {
        format!("{} {:?} {}", self.method, self.name, canonical::text(&self.arguments))
    }

    pub fn without(&self, ignored: &[IgnoredArgument]) -> Self {
        let mut call = self.clone();
        for one in ignored.iter().filter(|one| one.tool.as_ref().is_none_or(|glob| glob.matches(&self.name)))
        {
            remove(&mut call.arguments, &one.path);
        }
        call
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = text::clip(if self.name.is_empty() { &self.method } else { &self.name }, 200);
        match self.method.as_str() {
            RESOURCE => f.write_str(&name),
            _ => write!(f, "{name} {}", text::json_excerpt(&self.arguments)),
        }
    }
}

/// `[TOOL:]NAME[.NAME…]`, each part a glob.
#[derive(Clone, Debug)]
pub struct IgnoredArgument {
    tool: Option<WildMatch>,
    path: Vec<WildMatch>,
}

impl std::str::FromStr for IgnoredArgument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tool, path) = text.rsplit_once(':').map_or((None, text), |(tool, path)| (Some(tool), path));
        if path.split('.').chain(tool).any(str::is_empty) {
            return Err(
                "expected an argument's name, such as request_id, filter.since or search:limit".into()
            );
        }
        Ok(Self { tool: tool.map(WildMatch::new), path: path.split('.').map(WildMatch::new).collect() })
    }
}

/// A list stands for each of its items.
fn remove(value: &mut Value, path: &[WildMatch]) {
    match (value, path) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| remove(item, path)),
        (Value::Object(members), [last]) => members.retain(|key, _| !last.matches(key)),
        (Value::Object(members), [first, rest @ ..]) => {
            members
                .iter_mut()
                .filter(|(key, _)| first.matches(key))
                .for_each(|(_, member)| remove(member, rest));
        }
        _ => {}
    }
}

/// What was masked in the recording stands for anything.
pub(super) fn fits(recorded: &Value, given: &Value) -> bool {
    match (recorded, given) {
        (Value::String(recorded), Value::String(given)) => fits_text(recorded, given),
        (Value::Array(recorded), Value::Array(given)) => {
            recorded.len() == given.len()
                && recorded.iter().zip(given).all(|(recorded, given)| fits(recorded, given))
        }
        (Value::Object(recorded), Value::Object(given)) => {
            recorded.len() == given.len()
                && recorded
                    .iter()
                    .all(|(key, recorded)| given.get(key).is_some_and(|given| fits(recorded, given)))
        }
        _ => same(recorded, given),
    }
}

/// Within a longer text, a mask stands for one word, since `***` is also how Markdown is stressed.
pub(super) fn fits_text(recorded: &str, given: &str) -> bool {
    let fits_word = |(recorded, given): (&str, &str)| {
        let Some((start, rest)) = recorded.split_once(MASKED) else { return recorded == given };
        let (middle, end) = rest.rsplit_once(MASKED).unwrap_or(("", rest));
        let between = given.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        between
            .and_then(|text| {
                middle.split(MASKED).try_fold(text, |text, piece| Some(text.split_once(piece)?.1))
            })
            .is_some()
    };
    let (theirs, ours) = (recorded.split(' '), given.split(' '));
    recorded == MASKED || theirs.clone().count() == ours.clone().count() && theirs.zip(ours).all(fits_word)
}

/// The names of the arguments that differ.
pub(super) fn differences(recorded: &Value, given: &Value) -> Vec<String> {
    let mut names: Vec<_> =
        [recorded, given].into_iter().filter_map(Value::as_object).flat_map(Object::keys).cloned().collect();
    names.sort();
    names.dedup();
    names.retain(|name| {
        !recorded.get(name).zip(given.get(name)).is_some_and(|(recorded, given)| fits(recorded, given))
    });
    names
}
