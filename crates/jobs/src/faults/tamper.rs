//! Spoiling a genuine reply. Each way returns `None` if the reply has nothing for it to spoil.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use seatrial_wire::{Payload, json};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::spec::{Fault, Reshaping};

/// Where results keep what a model reads.
const TEXTS: [&str; 3] = ["text", "description", "instructions"];
const MAX_GARBAGE: usize = 4096;
const MAX_FIELDS: usize = 1000;

pub(super) fn edited(reply: &Payload, edit: impl FnOnce(&mut Value) -> Option<()>) -> Option<Payload> {
    let mut message = reply.json.clone()?;
    edit(message.get_mut("result").filter(|result| result.is_object())?)?;
    Some(Payload::of(message))
}

pub(super) fn hide(result: &mut Value, globs: &[WildMatch]) -> Option<()> {
    let is_hidden =
        |tool: &Value| globs.iter().any(|glob| glob.matches(tool["name"].as_str().unwrap_or_default()));
    result.get_mut("tools")?.as_array_mut().map(|tools| tools.retain(|tool| !is_hidden(tool)))
}

/// A comma after the last member, as JSON that was built by hand has.
pub(super) fn malform(reply: &Payload) -> Payload {
    let bytes = reply.bytes.trim_ascii_end();
    Payload::read([bytes.strip_suffix(b"}").unwrap_or(bytes), b",}"].concat().into())
}

/// Types stay as they are, so that only a reader can tell.
pub(super) fn corrupt(result: &mut Value, seed: u64) -> Option<()> {
    fn spoil(value: &mut Value, is_data: bool, luck: &mut ChaCha8Rng) -> usize {
        match value {
            Value::Object(members) => {
                let is_spoilt = |key: &str| is_data || TEXTS.contains(&key) || key == "structuredContent";
                let inner = members.iter_mut().filter(|(key, _)| !key.ends_with("Schema") && *key != "_meta");
                return inner.map(|(key, member)| spoil(member, is_spoilt(key), luck)).sum();
            }
            Value::Array(items) => return items.iter_mut().map(|item| spoil(item, is_data, luck)).sum(),
            Value::String(text) if is_data => *text = garbage(text.len(), luck),
            Value::Number(_) if is_data => *value = luck.random_range(1_000..1_000_000).into(),
            Value::Bool(flag) if is_data => *flag = !*flag,
            _ => return 0,
        }
        1
    }
    let mut luck = ChaCha8Rng::seed_from_u64(seed);
    if spoil(result, false, &mut luck) == 0 {
        *result.get_mut("content")? = json!([{"type": "text", "text": garbage(0, &mut luck)}]);
    }
    Some(())
}

fn garbage(length: usize, luck: &mut ChaCha8Rng) -> String {
    let signs: Vec<_> = "qxzkvjw#%&@~^ÃÂ¤¶§þð\u{FFFD} ".chars().collect();
    (0..length.clamp(16, MAX_GARBAGE)).map(|_| signs[luck.random_range(0..signs.len())]).collect()
}

pub(super) fn pad(result: &mut Value, bytes: usize) -> Option<()> {
    let padding = Value::from("padding ".repeat(bytes.div_ceil(8)));
    match result.get_mut("content").and_then(Value::as_array_mut) {
        Some(blocks) => blocks.push(json!({"type": "text", "text": padding})),
        None => result["padding"] = padding,
    }
    Some(())
}

/// One field changes wherever it is: in `structuredContent`, and in each text that is JSON.
pub(super) fn reshape(result: &mut Value, fault: &Fault, seed: u64) -> Option<()> {
    let (mut luck, mut names) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    each_object(&mut result.clone(), &mut |members| {
        names.extend(members.keys().take(MAX_FIELDS.saturating_sub(names.len())).cloned())
    });
    names.retain(|name| fault.field.as_ref().is_none_or(|glob| glob.matches(name)));
    names.sort();
    names.dedup();
    let name = names.get(luck.random_range(0..names.len().max(1)))?;
    let how =
        fault.how.unwrap_or([Reshaping::Drop, Reshaping::Rename, Reshaping::Retype][luck.random_range(0..3)]);
    each_object(result, &mut |members| {
        let changed = std::mem::take(members).into_iter().filter_map(|(key, value)| match how {
            _ if key != *name => Some((key, value)),
            Reshaping::Drop => None,
            Reshaping::Rename => Some((format!("{key}_v2"), value)),
            Reshaping::Retype if value.is_string() => Some((key, json!([value]))),
            Reshaping::Retype => Some((key, value.to_string().into())),
        });
        *members = changed.collect();
    });
    Some(())
}

type Visitor<'a> = dyn FnMut(&mut seatrial_wire::message::Object) + 'a;

fn each_object(result: &mut Value, visit: &mut Visitor<'_>) {
    let blocks = result.as_object_mut().into_iter().flatten();
    for (key, member) in blocks {
        match key.as_str() {
            // The Python SDK's wrapper around a string of JSON is not the tool's data.
            "structuredContent" => {
                let is_alone = member.as_object().is_some_and(|only| only.len() == 1);
                if !(is_alone && member.get_mut("result").is_some_and(|text| within_text(text, visit))) {
                    within(member, visit);
                }
            }
            "content" | "contents" => {
                let texts =
                    member.as_array_mut().into_iter().flatten().filter_map(|block| block.get_mut("text"));
                for text in texts {
                    within_text(text, visit);
                }
            }
            _ => {}
        }
    }
}

/// Returns whether the text is JSON.
fn within_text(text: &mut Value, visit: &mut Visitor<'_>) -> bool {
    let parsed = text.as_str().and_then(|text| json::parse(text.as_bytes()).ok());
    let Some(mut inner) = parsed.filter(|inner| inner.is_object() || inner.is_array()) else { return false };
    within(&mut inner, visit);
    *text = inner.to_string().into();
    true
}

fn within(value: &mut Value, visit: &mut Visitor<'_>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| within(item, visit)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| within(member, visit));
            visit(members);
        }
        _ => {}
    }
}
