//! JSON made from a fuzzer's bytes, since few mutations of JSON text are JSON.

use serde_json::{Value, json};

const TEXTS: [&str; 16] = [
    "",
    "a",
    "b",
    "ab",
    "É",
    "ß\u{0}",
    "string",
    "integer",
    "object",
    "^a+$",
    "(",
    "{{a}}",
    "\\{{",
    "#",
    "#/$defs/a",
    "#/properties/a",
];
const NUMBERS: [&str; 14] = [
    "0",
    "1",
    "2",
    "-1",
    "3",
    "4",
    "0.5",
    "1.0",
    "1.5",
    "-0.0",
    "1e308",
    "5e-324",
    "18446744073709551615",
    "-9223372036854775808",
];

/// Each byte makes one choice. When they run out, every choice is the first.
pub struct Picks<'a>(pub &'a [u8]);

impl Picks<'_> {
    pub fn below(&mut self, count: usize) -> usize {
        self.0.split_off_first().map_or(0, |byte| usize::from(*byte) % count)
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn several<T>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(4)).map(|_| make(self)).collect()
    }

    pub fn number(&mut self) -> Value {
        self.one_of(&NUMBERS).parse().unwrap()
    }

    pub fn value(&mut self, keys: &[&str], depth: usize) -> Value {
        match self.below(if depth == 0 { 4 } else { 8 }) {
            0 => Value::Null,
            1 => json!(self.below(2) == 1),
            2 => self.number(),
            3 => self.one_of(&TEXTS).into(),
            4 => self.several(|picks| picks.value(keys, depth - 1)).into(),
            _ => {
                self.several(|picks| (picks.one_of(keys), picks.value(keys, depth - 1))).into_iter().collect()
            }
        }
    }

    pub fn data(&mut self) -> Value {
        self.value(&["a", "b"], 3)
    }
}
