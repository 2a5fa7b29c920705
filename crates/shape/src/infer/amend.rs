//! Changing an inferred schema just enough for a few newer values, without forgetting what many older ones showed.

use serde_json::{Map, Value};

use super::{Inference, keys, required};
use crate::types::Types;

/// The result accepts all of `values`.
pub fn amend(schema: &Value, values: &[&Value]) -> Value {
    let is_new = |allowed: Types, actual: Types| actual != Types::NONE && !allowed.meets(actual);
    let actual = values.iter().fold(Types::NONE, |all, value| all | Types::of(value).kinds());
    let (Some(allowed), Some(mut amended)) = (Types::named(&schema["type"]), schema.as_object().cloned())
    else {
        return schema.clone();
    };
    if is_new(allowed, actual.without(Types::NULL)) {
        return inferred(values.iter().copied().chain(allowed.meets(Types::NULL).then_some(&Value::Null)));
    }
    amended.insert("type".into(), (allowed | actual).keyword());
    if let Some(items) = amended.get_mut("items") {
        *items =
            amend(items, &values.iter().filter_map(|value| value.as_array()).flatten().collect::<Vec<_>>());
    }
    let objects: Vec<_> = values.iter().filter_map(|value| value.as_object()).collect();
    if let Some(entries) = amended.get_mut("additionalProperties") {
        let unnamed =
            objects.iter().copied().flatten().filter(|(key, _)| schema["properties"].get(key).is_none());
        *entries = amend(entries, &unnamed.map(|(_, member)| member).collect::<Vec<_>>());
    }
    if let Some(described) = schema["properties"].as_object().filter(|_| !objects.is_empty()) {
        let (described, required) = amend_fields(schema, described, &objects);
        amended.extend([("properties".into(), described.into()), ("required".into(), required.into())]);
    }
    amended.into()
}

fn amend_fields(
    schema: &Value,
    described: &Map<String, Value>,
    objects: &[&Map<String, Value>],
) -> (Map<String, Value>, Vec<String>) {
    let under = |name: &str| objects.iter().filter_map(|members| members.get(name)).collect::<Vec<_>>();
    let is_gone = |name: &str| required(schema).any(|due| due == name) && under(name).is_empty();
    let kept = described.iter().filter(|(name, _)| !is_gone(name));
    let mut fields: Map<_, _> =
        kept.map(|(name, field)| (name.clone(), amend(field, &under(name)))).collect();
    // A field that comes as a required one goes is likely its new name. Any other needs more samples to be required.
    let replaces = fields.len() < described.len();
    let mut due: Vec<_> = required(schema).map(str::to_owned).collect();
    for name in objects.iter().copied().flat_map(Map::keys) {
        if !fields.contains_key(name) && !keys::is_data(name) && schema.get("additionalProperties").is_none()
        {
            fields.insert(name.clone(), inferred(under(name)));
            due.extend(replaces.then(|| name.clone()));
        }
    }
    due.retain(|name| under(name).len() == objects.len());
    (fields, due)
}

fn inferred<'a>(values: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut inference = Inference::default();
    values.into_iter().for_each(|value| inference.add(value));
    inference.into_schema()
}
