//! One spelling for values and schemas that mean the same.

use serde_json::{Map, Value};

/// Beyond this, JavaScript has no integers.
pub(crate) const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// The keywords under which a schema holds a map of schemas.
const SCHEMA_MAPS: [&str; 6] =
    ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
const DATA: [&str; 4] = ["const", "default", "examples", "enum"];

/// With its keys in order, and `1.0` as `1`.
pub fn value(given: &Value) -> Value {
    match given {
        Value::Object(members) => sorted(members, |_, member| value(member)),
        Value::Array(items) => items.iter().map(value).collect(),
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(whole) if whole.fract() == 0.0 && whole.abs() <= MAX_SAFE_INTEGER => (whole as i64).into(),
            _ => given.clone(),
        },
        _ => given.clone(),
    }
}

/// The same for equal values, and only for them.
pub fn text(given: &Value) -> String {
    value(given).to_string()
}

/// As [`value`], and with the lists that are sets in order too, since servers often make them from hash sets.
pub fn schema(given: &Value) -> Value {
    match given {
        Value::Array(items) => items.iter().map(schema).collect(),
        Value::Object(members) => sorted(members, |keyword, member| match member {
            Value::Array(items) if matches!(keyword, "required" | "enum" | "type") => {
                let mut items: Vec<_> = items.iter().map(value).collect();
                items.sort_by_cached_key(Value::to_string);
                items.sort_by(|a, b| a.as_f64().unwrap_or(0.0).total_cmp(&b.as_f64().unwrap_or(0.0)));
                items.into()
            }
            Value::Object(named) if SCHEMA_MAPS.contains(&keyword) => sorted(named, |_, inner| schema(inner)),
            _ if DATA.contains(&keyword) => value(member),
            _ => schema(member),
        }),
        _ => value(given),
    }
}

fn sorted(members: &Map<String, Value>, convert: impl Fn(&str, &Value) -> Value) -> Value {
    let mut entries: Vec<_> = members.iter().collect();
    entries.sort_by_key(|(key, _)| *key);
    entries.into_iter().map(|(key, member)| (key.clone(), convert(key, member))).collect()
}
