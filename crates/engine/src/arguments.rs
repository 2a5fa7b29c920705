//! Arguments for a tool or a prompt, from the command line.

use std::path::Path;

use seatrial_shape::{coerce::Slot, spelling};
use seatrial_wire::{message::Object, text::clip};
use serde_json::Value;

use crate::files::{Mistake, Source};

/// As given, before there is a schema to type them by.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// From `--args` and `key:=JSON`, which are sent as they are.
    exact: Object,
    typed: Vec<(String, String)>,
}

impl Arguments {
    /// `whole` is JSON, `@FILE` or `-` for stdin. The words are `key=value` or `key:=JSON`, and win over it.
    pub fn parse(whole: Option<&str>, words: &[String]) -> Result<Self, Mistake> {
        let mut arguments = Self::default();
        if let Some(whole) = whole {
            let Value::Object(exact) = json_from(whole)? else {
                return Err(Mistake::new("the arguments must be a JSON object"));
            };
            arguments.exact = exact;
        }
        for word in words {
            let pair = word.split_once('=').filter(|(key, _)| !key.is_empty() && !key.starts_with('{'));
            let (key, value) = pair.ok_or_else(|| {
                let advice = if word.starts_with('{') {
                    "pass a JSON object with --args"
                } else {
                    "write key=value or key:=JSON"
                };
                Mistake::new(format!("`{}` is not an argument: {advice}", clip(word, 60)))
            })?;
            match key.strip_suffix(':') {
                Some(key) => {
                    let not_json =
                        |error| Mistake::new(format!("what follows `{key}:=` is not JSON: {error}"));
                    exact_number(key, value)?;
                    arguments.exact.insert(key.to_owned(), serde_json::from_str(value).map_err(not_json)?);
                }
                None => arguments.typed.push((key.to_owned(), value.to_owned())),
            }
        }
        Ok(arguments)
    }

    /// With no schema, whatever reads as JSON is JSON and the rest is text.
    pub fn untyped(&self) -> Result<Value, Mistake> {
        self.convert(Slot::root(&Value::Null))
    }

    /// Every `key=value` as text.
    pub fn as_text(&self) -> Value {
        self.exact
            .clone()
            .into_iter()
            .chain(self.typed.iter().map(|(key, value)| (key.clone(), value.as_str().into())))
            .collect()
    }

    /// `owner` is what the schema belongs to, such as `` the tool `search` ``.
    pub fn typed_by(&self, schema: &Value, owner: &str) -> Result<Value, Mistake> {
        let slot = Slot::root(schema);
        let known: Vec<_> = slot.properties().into_iter().map(|(name, _)| name).collect();
        let others = &schema["additionalProperties"];
        let invites_others =
            others.is_object() || others == true || schema.get("patternProperties").is_some();
        for (key, _) in self.typed.iter().filter(|(key, _)| !invites_others && !known.contains(&key.as_str()))
        {
            let advice = match spelling::nearest(key, known.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if known.is_empty() && others != false => continue,
                None if known.is_empty() => "it takes none.".into(),
                None => format!("it takes {}.", clip(&known.join(", "), 300)),
            };
            return Err(Mistake::new(format!(
                "{owner} has no argument `{key}`; {advice} To send it anyway, write {key}:=JSON"
            )));
        }
        self.convert(slot)
    }

    fn convert(&self, object: Slot<'_>) -> Result<Value, Mistake> {
        let mut converted = Object::new();
        for (key, text) in &self.typed {
            let slot = object.property(key);
            let value = slot.coerce(text).ok_or_else(|| {
                let (wanted, text) = (slot.types().join(" or "), clip(text, 60));
                Mistake::new(format!(
                    "`{key}` is of type {wanted}, which `{text}` is not. To send it anyway, write {key}:=JSON"
                ))
            })?;
            if value.is_number() {
                exact_number(key, text)?;
            }
            match (converted.get_mut(key), value) {
                (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                (Some(_), _) => {
                    return Err(Mistake::new(format!("`{key}` is given twice, but is not a list")));
                }
                (None, value) => drop(converted.insert(key.clone(), value)),
            }
        }
        Ok(self.exact.clone().into_iter().chain(converted).collect())
    }
}

/// A longer integer would silently lose digits.
fn exact_number(key: &str, text: &str) -> Result<(), Mistake> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_integer && text.parse::<i64>().is_err() && text.parse::<u64>().is_err() {
        return Err(Mistake::new(format!(
            "`{key}` does not fit in 64 bits, so it cannot be sent as an exact number"
        )));
    }
    Ok(())
}

/// JSON text, `@FILE` or `-` for stdin.
pub fn json_from(given: &str) -> Result<Value, Mistake> {
    let source = match given.strip_prefix('@') {
        Some(path) => Source::read(Path::new(path))?,
        None if given == "-" => Source::from_stdin()?,
        None => {
            return serde_json::from_str(given)
                .map_err(|error| Mistake::new(format!("`{}` is not JSON: {error}", clip(given, 60))));
        }
    };
    source.json()
}
