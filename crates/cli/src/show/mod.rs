//! What a server has sent, for a person to read. All of its text is escaped.

mod content;
mod listing;
mod saving;

use seatrial_shape::coerce::Slot;
use seatrial_wire::{json, text};
use serde_json::Value;

pub use self::{content::Contents, listing::listing, saving::Saver};

/// The same JSON, indented, and safe for a terminal.
pub fn exact(json: &str) -> String {
    text::escape_block(json::reformat(json, true)) + "\n"
}

/// `integer`, `asc|desc` or `string[]`.
pub fn type_of(slot: Slot<'_>) -> String {
    let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let choices: Vec<_> = slot.choices().into_iter().take(50).map(word).collect();
    let item = slot.keyword("items").and_then(|items| items["type"].as_str());
    let types = slot.types().into_iter().filter(|name| *name != "null").map(|name| match item {
        Some(item) if name == "array" => format!("{item}[]"),
        _ => name.to_owned(),
    });
    let words = if choices.is_empty() { types.collect() } else { choices };
    if words.is_empty() { "any".into() } else { words.join("|") }
}
