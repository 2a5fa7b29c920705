//! A fresh server hands out other ids than the one before it, so calls that are made again need the new ones.

use seatrial_shape::spelling::words_of;
use serde_json::Value;

use super::{pool::Crop, rig::Step};

/// Of the calls that lead up to one.
const MAX_SOURCES: usize = 8;

/// Each old value, with what stands for it now.
#[derive(Default)]
pub(super) struct Aliases(Vec<(Crop, Value)>);

impl Aliases {
    pub fn add(&mut self, old: &Crop, new: Value) {
        self.0.push((old.clone(), new));
    }

    /// `now` is the same call as `before`, made again.
    pub fn learn(&mut self, before: &Step, now: &Step) {
        for old in before.made.iter().filter(|old| !old.query.is_empty()) {
            if let Some(new) = now.made.iter().find(|new| new.query == old.query && new.value != old.value) {
                self.add(old, new.value.clone());
            }
        }
    }

    pub fn apply(&self, arguments: &Value) -> Value {
        self.apply_under("", arguments)
    }

    fn apply_under(&self, name: &str, value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.apply_under(name, item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (key.as_str(), self.apply_under(key, member))).collect()
            }
            leaf => {
                self.0.iter().find(|(old, _)| is_from(old, name, leaf)).map_or(leaf, |(_, new)| new).clone()
            }
        }
    }
}

/// A number may be the same by chance, so its name has to agree as well.
fn is_from(crop: &Crop, name: &str, leaf: &Value) -> bool {
    let last_word = |name: &str| words_of(name).pop().map(|word| word.trim_end_matches('s').to_owned());
    crop.value == *leaf && (leaf.is_string() || last_word(name) == last_word(&crop.name))
}

/// The values of a step's result that `arguments` send.
pub(super) fn sent_from<'a>(step: &'a Step, arguments: &Value) -> impl Iterator<Item = &'a Crop> {
    step.made.iter().filter(move |crop| {
        !crop.query.is_empty() && Aliases(vec![((*crop).clone(), Value::Null)]).apply(arguments) != *arguments
    })
}

/// The calls whose results `arguments` build on, in their order.
pub(super) fn sources_of(arguments: &Value, history: &[Step]) -> Vec<Step> {
    let (mut wanted, mut sources) = (vec![arguments.clone()], Vec::new());
    for step in history.iter().rev() {
        if sources.len() < MAX_SOURCES && wanted.iter().any(|sent| sent_from(step, sent).next().is_some()) {
            wanted.push(step.arguments.clone());
            sources.insert(0, step.clone());
        }
    }
    sources
}
