//! Whether a value fits a schema that somebody else wrote, at a bounded cost.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use jsonschema::{Draft, PatternOptions, error::ValidationErrorKind};
use serde_json::Value;

use crate::schema::{self, Dialect};

/// A schema's weight times a value's size, up to which validation is sure to be quick.
const SURELY_QUICK: usize = 10_000_000;
const PATTERN_WEIGHT: usize = 10_000;
const BACKTRACK_LIMIT: usize = 100_000;
const MAX_EXPANDED_DEPTH: usize = 200;
/// For work that may not be quick. It cannot be interrupted, so it is left behind on its thread.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_LEFT_BEHIND: usize = 2;

#[derive(Clone, Debug)]
pub struct Validator {
    compiled: Arc<jsonschema::Validator>,
    weight: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unusable {
    /// With the reason, which may also be a `$ref` that leads outside the schema.
    Invalid(String),
    TooCostly,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Violation {
    /// A JSON Pointer into the value.
    pub pointer: String,
    /// It calls the value "it", since the value may be huge or secret.
    pub message: String,
}

impl Validator {
    /// `format` is only an annotation, and no `$ref` is fetched.
    pub fn new(schema: &Value) -> Result<Self, Unusable> {
        let draft = match Dialect::declared(schema) {
            _ if schema::is_too_large(schema) => return Err(Unusable::TooCostly),
            Err(uri) => return Err(Unusable::Invalid(format!("its dialect {uri} is not known"))),
            Ok(Some(Dialect::Draft4)) => Draft::Draft4,
            Ok(Some(Dialect::Draft6)) => Draft::Draft6,
            Ok(Some(Dialect::Draft7)) => Draft::Draft7,
            Ok(Some(Dialect::Draft2019)) => Draft::Draft201909,
            Ok(Some(Dialect::Draft2020) | None) => Draft::Draft202012,
        };
        let compile = move |schema: &Value| {
            let patterns = PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT).size_limit(1 << 20);
            let options = jsonschema::options().offline().with_draft(draft).should_validate_formats(false);
            let options = options.with_pattern_options(patterns);
            options
                .build(schema)
                .or_else(|error| options.build(&with_plain_patterns(schema)).map_err(|_| error))
                .map_err(|error| Unusable::Invalid(error.to_string()))
        };
        let weight = weigh(schema, schema, &mut HashMap::new(), 0);
        let compiled = bounded(weight.saturating_mul(50), schema, compile)??;
        Ok(Self { compiled: Arc::new(compiled), weight })
    }

    fn cost_of(&self, value: &Value) -> usize {
        self.weight.saturating_mul(schema::count_values(value))
    }

    pub fn accepts(&self, value: &Value) -> Result<bool, Unusable> {
        let compiled = self.compiled.clone();
        bounded(self.cost_of(value), value, move |value| compiled.is_valid(value))
    }

    pub fn first_violation(&self, value: &Value) -> Result<Option<Violation>, Unusable> {
        // Asking why takes memory, which work that is left behind must not, so it waits for the plain answer.
        if self.accepts(value)? {
            return Ok(None);
        }
        let compiled = self.compiled.clone();
        bounded(self.cost_of(value), value, move |value| {
            let Err(error) = compiled.validate(value) else { return Ok(None) };
            match error.kind() {
                ValidationErrorKind::BacktrackLimitExceeded { .. } => Err(Unusable::TooCostly),
                _ => Ok(Some(Violation {
                    pointer: error.instance_path().to_string(),
                    message: error.masked_with("it").to_string(),
                })),
            }
        })?
    }
}

/// JavaScript takes the dash in `[\w-.]` as itself, where our engine sees a broken range.
pub(crate) fn with_plain_dashes(pattern: &str) -> String {
    let escape =
        |pattern: String, class: &str| pattern.replace(&format!("{class}-"), &format!("{class}\\x2D"));
    [r"\w", r"\d", r"\s"].into_iter().fold(pattern.to_owned(), escape)
}

fn with_plain_patterns(schema: &Value) -> Value {
    match schema {
        Value::Object(members) => Value::from_iter(members.iter().map(|(key, member)| match member {
            Value::String(pattern) if key == "pattern" => (key, with_plain_dashes(pattern).into()),
            _ => (key, with_plain_patterns(member)),
        })),
        Value::Array(items) => items.iter().map(with_plain_patterns).collect(),
        _ => schema.clone(),
    }
}

/// The number of values in a schema with its references written out. A recursive one has no end.
fn weigh<'a>(
    root: &'a Value,
    value: &'a Value,
    weighed: &mut HashMap<&'a str, usize>,
    depth: usize,
) -> usize {
    let members = match value {
        _ if depth > MAX_EXPANDED_DEPTH => return usize::MAX,
        Value::Object(members) => members,
        Value::Array(items) => {
            return items
                .iter()
                .map(|item| weigh(root, item, weighed, depth + 1))
                .fold(1, usize::saturating_add);
        }
        _ => return 1,
    };
    let weights = members.iter().map(|(key, member)| match (key.as_str(), member) {
        ("$ref", Value::String(reference)) => weighed.get(reference.as_str()).copied().unwrap_or_else(|| {
            weighed.insert(reference, usize::MAX);
            let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
            let weight = target.map_or(usize::MAX, |target| weigh(root, target, weighed, depth + 1));
            weighed.insert(reference, weight);
            weight
        }),
        (
            "$dynamicRef"
            | "$recursiveRef"
            | "unevaluatedProperties"
            | "unevaluatedItems"
            | "patternProperties",
            _,
        ) => usize::MAX,
        ("$id", Value::String(_)) if depth > 0 => usize::MAX,
        ("pattern", Value::String(_)) => PATTERN_WEIGHT,
        _ => weigh(root, member, weighed, depth + 1),
    });
    weights.fold(1, usize::saturating_add)
}

fn bounded<T: Send + 'static>(
    cost: usize,
    value: &Value,
    work: impl FnOnce(&Value) -> T + Send + 'static,
) -> Result<T, Unusable> {
    static LEFT_BEHIND: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());
    let left_behind = || LEFT_BEHIND.lock().unwrap_or_else(PoisonError::into_inner);
    if cost <= SURELY_QUICK {
        return Ok(work(value));
    }
    if left_behind().iter().filter(|worker| !worker.is_finished()).count() >= MAX_LEFT_BEHIND {
        return Err(Unusable::TooCostly);
    }
    let ((sender, outcome), value) = (mpsc::channel(), value.clone());
    // A long chain of references is followed by recursion. Only the pages that are touched cost memory.
    let worker = thread::Builder::new().stack_size(512 << 20).spawn(move || drop(sender.send(work(&value))));
    let worker = worker.map_err(|_| Unusable::TooCostly)?;
    outcome.recv_timeout(PATIENCE).map_err(|_| {
        left_behind().push(worker);
        Unusable::TooCostly
    })
}
