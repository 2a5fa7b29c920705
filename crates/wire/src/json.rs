//! Parsing JSON from a stranger: bounded, and able to read past the commonest mistakes.

use std::fmt;

use serde::de::DeserializeSeed;
use serde_json::Value;

use crate::tree::Builder;

pub const DEFAULT_MAX_BYTES: usize = 64 << 20;
pub const MAX_VALUES: usize = 2_000_000;
pub const MAX_DEPTH: usize = 128;

/// The limit on one message that was passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Bytes(usize),
    Values,
    Depth,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(most) => write!(f, "is larger than {}", crate::text::size(*most)),
            Self::Values => write!(f, "holds more than {} million values", MAX_VALUES / 1_000_000),
            Self::Depth => write!(f, "is nested more than {MAX_DEPTH} deep"),
        }
    }
}

#[derive(Debug)]
pub enum Error {
    OverLimit(Limit),
    Syntax(serde_json::Error),
}

pub fn parse(bytes: &[u8]) -> Result<Value, Error> {
    if bytes.len() > MAX_DEPTH {
        measure(bytes).map_err(Error::OverLimit)?;
    }
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    // The depth is known by now, and the parser's own limit is one short of ours.
    parser.disable_recursion_limit();
    let value = Builder::new().deserialize(&mut parser).map_err(Error::Syntax)?;
    parser.end().map_err(Error::Syntax)?;
    Ok(value)
}

/// For text that has been read once before, perhaps only after repair. `null` if it cannot be read now.
pub fn parse_leniently(text: &str) -> Value {
    parse(text.as_bytes()).or_else(|_| parse(&repair(text.as_bytes()).text)).unwrap_or_default()
}

/// Counts without allocating, because a parsed value takes many times the room of its text.
fn measure(bytes: &[u8]) -> Result<(), Limit> {
    let (mut depth, mut values, mut at) = (0_usize, 1_usize, 0);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'"' => at = string_end(bytes, at).unwrap_or(bytes.len()),
            b'{' | b'[' => {
                depth += 1;
                values += usize::from(!matches!(bytes.get(at), Some(b'}' | b']')));
                if depth > MAX_DEPTH {
                    return Err(Limit::Depth);
                }
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
        if values > MAX_VALUES {
            return Err(Limit::Values);
        }
    }
    Ok(())
}

/// The offset after the quote that closes the string whose text starts at `at`.
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
        if bytes[at - 1] == b'"' {
            return Some(at);
        }
        at += 1;
    }
}

/// Finds where an object or array ends, in text that comes in pieces.
#[derive(Debug, Default)]
pub(crate) struct Brackets {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Brackets {
    /// The offset in `piece` after the bracket that closes the first one opened.
    pub(crate) fn find_end(&mut self, piece: &[u8]) -> Option<usize> {
        for (at, byte) in piece.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = self.in_string,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}

/// Text that [`parse`] refused, rewritten so that it may not.
pub(crate) struct Repair {
    pub text: Vec<u8>,
    /// `None` when the original was JSON after all: half a surrogate pair, or a number beyond `f64`.
    pub mistake: Option<&'static str>,
}

pub(crate) fn repair(bytes: &[u8]) -> Repair {
    let mut repair = Repair { text: Vec::with_capacity(bytes.len()), mistake: None };
    let (mut rest, mut in_string) = (bytes, false);
    while let Some(&first) = rest.first() {
        let taken = if first == b'"' {
            in_string = !in_string;
            repair.keep(&rest[..1])
        } else if in_string {
            repair.inside_string(rest)
        } else {
            repair.outside_string(rest)
        };
        rest = &rest[taken..];
    }
    repair
}

impl Repair {
    fn keep(&mut self, bytes: &[u8]) -> usize {
        self.text.extend_from_slice(bytes);
        bytes.len()
    }

    fn inside_string(&mut self, rest: &[u8]) -> usize {
        match (rest[0], escaped_unit(rest)) {
            (_, Some(0xD800..=0xDBFF)) if matches!(escaped_unit(&rest[6..]), Some(0xDC00..=0xDFFF)) => {
                self.keep(&rest[..12])
            }
            (_, Some(0xD800..=0xDFFF)) => self.keep(br"\ufffd"),
            (b'\\', _) => self.keep(&rest[..rest.len().min(2)]),
            (control @ 0..0x20, _) => {
                self.mistake.get_or_insert("a string holds a control character that is not escaped");
                self.keep(&[b'\\', b'u', b'0', b'0', b'0' + (control >> 4)]);
                self.keep(&[b"0123456789abcdef"[usize::from(control & 0xF)]])
            }
            _ => self.keep(&rest[..1]),
        }
    }

    fn outside_string(&mut self, rest: &[u8]) -> usize {
        if let Some(word) =
            ["NaN", "Infinity", "-Infinity"].iter().find(|word| rest.starts_with(word.as_bytes()))
        {
            self.mistake.get_or_insert("JSON has no NaN or Infinity");
            self.keep(b"0");
            return word.len();
        }
        if !rest[0].is_ascii_digit() {
            return self.keep(&rest[..1]);
        }
        let length = rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
        let overflows = String::from_utf8_lossy(&rest[..length]).parse().is_ok_and(f64::is_infinite);
        self.keep(if overflows { b"1.7976931348623157e308" } else { &rest[..length] });
        length
    }
}

/// The UTF-16 unit of a `\uXXXX` escape at the start of `bytes`.
fn escaped_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(br"\u")?.get(..4)?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Lays out JSON text, indented or on one line, without changing a key's place or a number's spelling.
pub fn reformat(json: &str, indented: bool) -> String {
    let bytes = json.as_bytes();
    let (mut out, mut depth, mut at) = (Vec::with_capacity(bytes.len()), 0_usize, 0);
    let break_line = |out: &mut Vec<u8>, depth: usize| {
        if indented {
            out.push(b'\n');
            out.resize(out.len() + depth * 2, b' ');
        }
    };
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        let just_opened = matches!(out.last(), Some(b'{' | b'['));
        match byte {
            _ if byte.is_ascii_whitespace() => continue,
            b'}' | b']' => {
                depth = depth.saturating_sub(1);
                if !just_opened {
                    break_line(&mut out, depth);
                }
            }
            _ if just_opened || out.last() == Some(&b',') => break_line(&mut out, depth),
            _ => {}
        }
        match byte {
            b'"' => at = string_end(bytes, at).unwrap_or(bytes.len()),
            b'{' | b'[' => depth += 1,
            _ => {}
        }
        out.extend_from_slice(&bytes[start..at]);
        if byte == b':' && indented {
            out.push(b' ');
        }
    }
    // Only ASCII outside strings was added or dropped.
    String::from_utf8(out).unwrap_or_default()
}
