//! From one server's recorded results to the shapes in its lock.

use std::collections::BTreeMap;

use seatrial_shape::{canonical, infer::Inference};
use seatrial_wire::{
    mask::{MASKED, Mask, is_cursor, sounds_secret},
    message::Object,
};
use serde_json::Value;

use super::{Contract, guard::Content, model::Results, recorded::Success};

const MAX_TOOLS: usize = 10_000;
const KEPT_CALLS: usize = 3;
const MAX_KEPT_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Samples(pub BTreeMap<String, Sampled>);

#[derive(Default)]
pub(super) struct Sampled {
    inference: Inference,
    pub with_json: usize,
    pub with_text: usize,
    /// The oldest first, each with how much of the shape its result showed.
    calls: Vec<(usize, Object)>,
}

impl Samples {
    /// With a mask, calls are kept too.
    pub fn add(&mut self, success: Success<'_>, keeping: Option<&Mask>) {
        if self.0.len() == MAX_TOOLS && !self.0.contains_key(success.tool) {
            return;
        }
        let sampled = self.0.entry(success.tool.to_owned()).or_default();
        match Content::of(success.result) {
            Content::Json(values) => {
                sampled.with_json += 1;
                values.iter().for_each(|value| sampled.inference.add(value));
                if let Some((arguments, mask)) = success.arguments.zip(keeping) {
                    sampled.keep(values.first().map_or(0, breadth), arguments, mask);
                }
            }
            Content::Other => sampled.with_text += 1,
            Content::Nothing => {}
        }
    }
}

impl Sampled {
    /// The calls that show most of the shape, and among those the latest, whose data is likeliest still to be there.
    fn keep(&mut self, breadth: usize, arguments: &Object, mask: &Mask) {
        let poorest =
            self.calls.iter().map(|(breadth, _)| *breadth).enumerate().min_by_key(|(_, breadth)| *breadth);
        let poorest = poorest.filter(|_| self.calls.len() == KEPT_CALLS);
        if poorest.is_some_and(|(_, least)| breadth < least) {
            return;
        }
        let whole = Value::from(arguments.clone());
        let text = whole.to_string();
        if text.len() > MAX_KEPT_BYTES
            || text.contains(MASKED)
            || mask.json(&whole).is_some()
            || names_secret(&whole)
        {
            return;
        }
        let Value::Object(arguments) = canonical::value(&whole) else { return };
        let same = self.calls.iter().position(|(_, known)| *known == arguments);
        same.or(poorest.map(|(at, _)| at)).map(|at| self.calls.remove(at));
        self.calls.push((breadth, arguments));
    }

    /// `None` where there is nothing to lock.
    pub fn into_results(self, tool: &str, contract: &Contract) -> Option<Results> {
        let mut calls: Vec<_> = self.calls.into_iter().map(|(_, arguments)| arguments).collect();
        calls.sort_by_cached_key(|arguments| Value::from(arguments.clone()).to_string());
        let schema =
            (!contract.describes_results_of(tool)).then(|| canonical::schema(&self.inference.into_schema()));
        (self.with_json > 0 && (schema.is_some() || !calls.is_empty())).then_some(Results {
            samples: self.with_json,
            text_samples: self.with_text,
            schema,
            calls,
        })
    }
}

/// The number of places in a value, counting a list as its first item.
fn breadth(value: &Value) -> usize {
    match value {
        Value::Null => 0,
        Value::Object(members) => 1 + members.values().map(breadth).sum::<usize>(),
        Value::Array(items) => 1 + items.first().map_or(0, breadth),
        _ => 1,
    }
}

/// More wary than the mask, since leaving a call out costs little.
fn names_secret(value: &Value) -> bool {
    let is_secret = |key: &str| sounds_secret(key) && !is_cursor(key) && !key.to_lowercase().ends_with("key");
    match value {
        Value::Object(members) => members.iter().any(|(key, member)| is_secret(key) || names_secret(member)),
        Value::Array(items) => items.iter().any(names_secret),
        _ => false,
    }
}
