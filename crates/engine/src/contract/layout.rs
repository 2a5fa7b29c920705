//! JSON as a lockfile has it: laid out for a diff, and with nothing in it that a reviewer cannot see.

use std::{borrow::Cow, fmt::Write};

use seatrial_wire::text::escape_line;
use serde_json::Value;

/// Every key is in order, and every item has a line of its own.
pub(super) fn write(value: &Value) -> String {
    let pretty = format!("{:#}", seatrial_shape::canonical::value(value));
    pretty.split('\n').flat_map(|line| [reveal(line), "\n".into()]).collect()
}

/// Writes as JSON escapes the characters that a model reads and a person does not.
pub(super) fn reveal(text: &str) -> Cow<'_, str> {
    let is_hidden = |c: char| matches!(c, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}'..='\u{2064}' | '\u{FE00}'..='\u{FE0D}' | '\u{E0000}'..='\u{E01EF}');
    let text = escape_line(text);
    if !text.contains(is_hidden) {
        return text;
    }
    let mut revealed = String::new();
    for c in text.chars() {
        let _ = match is_hidden(c) {
            true => c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(revealed, "\\u{unit:04x}")),
            false => revealed.write_char(c),
        };
    }
    revealed.into()
}
