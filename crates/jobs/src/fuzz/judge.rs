//! What an answer says about the tool that gave it.

use seatrial_engine::{
    diagnosis::{hidden_fault, output_title},
    files::write::flow,
};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::{
    generate::{Case, Phase},
    spelling::words_of,
};
use seatrial_wire::{message::code, text};
use serde_json::Value;

/// What only an exception that nobody caught says, in Python, JavaScript, Go, Rust, Java and C#.
const TRACES: [&str; 34] = [
    "Traceback (most recent call last)",
    "TypeError",
    "KeyError",
    "IndexError",
    "AttributeError",
    "ZeroDivisionError",
    "UnicodeEncodeError",
    "UnicodeDecodeError",
    "RecursionError",
    "OverflowError",
    "ReferenceError",
    "RangeError",
    "'NoneType' object",
    "object has no attribute",
    "index out of range",
    "division by zero",
    "unsupported operand type",
    "arg is an empty sequence",
    "iterable argument is empty",
    "object is not subscriptable",
    "not supported between instances",
    "not enough values to unpack",
    "pop from empty",
    "codec can't encode",
    "Cannot read properties of",
    "is not a function",
    "is not iterable",
    "Maximum call stack size",
    "\n    at ",
    "\n\tat ",
    "nil pointer dereference",
    "panicked at",
    "NullPointerException",
    "Object reference not set",
];

/// A call that got an orderly answer of some kind.
#[derive(Debug, Default)]
pub(super) struct Answer {
    /// Of a success.
    pub result: Option<Value>,
    /// An error's message.
    pub said: String,
    pub code: Option<i64>,
    pub http_status: Option<u16>,
}

#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub finding: Finding,
    /// The same for the same fault, whatever the arguments.
    pub cause: String,
    pub sort: Sort,
    /// What a test has to expect, beyond an answer of either kind.
    pub expect: Option<String>,
    /// Its cause may be only the start of the real one.
    pub is_blurred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    Crash,
    Hang,
    /// It shows in what the server sent.
    Reply,
    /// It is a fault only for the very case that showed it.
    OfCase,
}

impl Fault {
    pub fn new(finding: Finding, sort: Sort, detail: &str) -> Self {
        Self {
            cause: format!("{} {detail}", finding.rule.id),
            finding,
            sort,
            expect: None,
            is_blurred: false,
        }
    }

    pub fn may_be(&self, other: &Self) -> bool {
        self.cause == other.cause || self.is_blurred && other.cause.starts_with(&self.cause)
    }

    pub fn without_text(self, sign: &str) -> Self {
        Self {
            expect: Some(format!("error: any, text: {{$not: {{$contains: {}}}}}", flow(&sign.into()))),
            ..self
        }
    }
}

/// By the answer alone.
pub(super) fn of_answer(tool: &Value, arguments: &Value, answer: &Answer) -> Option<Fault> {
    let (said, name) = (answer.said.as_str(), tool["name"].as_str().unwrap_or_default());
    if answer.result.is_some() {
        return None;
    }
    let is_own = |sign: &str| said.contains(sign) && !arguments.to_string().contains(sign);
    let fault = |finding: Finding, sign: &str| {
        Fault::new(finding.showing(format!("< {}", text::clip(said, 400))), Sort::Reply, sign)
    };
    if let Some((finding, sign)) = hidden_fault(output_title(tool), said).filter(|(_, sign)| is_own(sign)) {
        return Some(fault(finding, "").without_text(&sign));
    }
    let internal =
        |sign: &str| fault(rule::INTERNAL_ERROR.finding("it answers with an internal error"), sign);
    let bare = ["internal error", "internal server error"]
        .into_iter()
        .find(|words| said.to_lowercase().trim_start_matches("error: ").starts_with(words));
    // The Python SDK says nothing more of an exception, or of a `KeyError` only the key.
    let is_pythons = said.strip_prefix(&format!("Error executing tool {name}")).is_some_and(|rest| {
        let key = rest.strip_prefix(": '").and_then(|key| key.strip_suffix('\''));
        rest.is_empty() || key.is_some_and(|key| !key.contains('\''))
    });
    let expecting = |matcher: String| Fault {
        expect: Some(format!("error: any, text: {{$not: {matcher}}}")),
        ..internal("")
    };
    match TRACES.into_iter().find(|sign| is_own(sign)) {
        Some(sign) => Some(internal(sign).without_text(sign)),
        // What follows the words may differ each time, as a request's id does.
        None if let Some(words) = bare => Some(expecting(format!("{{$icontains: {words}}}"))),
        None if is_pythons => {
            Some(expecting(r#"{$matches: "^Error executing tool [^ ]+(: '[^']*')?$"}"#.into()))
        }
        None => (answer.http_status == Some(500) && answer.code.is_none_or(|code| code == code::INTERNAL))
            .then(|| internal("500")),
    }
}

/// By what the schema says of the case. `works` is whether the tool succeeds without the one bad argument.
pub(super) fn of_case(case: &Case, answer: &Answer, works: bool, names: usize) -> Option<Fault> {
    let (pointer, path) = case.focus.as_ref().filter(|_| case.is_valid == Some(false))?;
    let name = path.last()?;
    if answer.result.is_some() {
        let finding = rule::INVALID_ACCEPTED.finding("it accepts arguments that its schema rules out");
        return (case.phase == Phase::Edge)
            .then(|| Fault { expect: Some("error: true".into()), ..Fault::new(finding, Sort::OfCase, "") });
    }
    let letters = |text: &str| words_of(text).concat();
    let said = letters(&answer.said);
    let is_named = path.iter().any(|name| said.contains(letters(name).trim_end_matches('s')));
    let is_quoted = case
        .arguments
        .pointer(pointer)
        .is_some_and(|value| spellings(value).iter().any(|form| answer.said.contains(form)));
    let is_of_tool = answer.http_status.is_none_or(|status| status < 400) && !answer.said.is_empty()
        || answer.code.is_some();
    (works && names > 1 && is_of_tool && !is_named && !is_quoted).then(|| {
        let finding = rule::ERROR_NAMES_ARGUMENT.finding("its error does not say which argument is wrong");
        let fault =
            Fault::new(finding.showing(format!("< {}", text::clip(&answer.said, 400))), Sort::OfCase, "");
        Fault { expect: Some(format!("error: {{$icontains: {}}}", flow(&name.as_str().into()))), ..fault }
    })
}

/// How the value begins, in JSON and in Python.
fn spellings(value: &Value) -> Vec<String> {
    let json = match value {
        Value::String(text) if text.len() > 2 => text.chars().take(8).collect(),
        other => other.to_string().chars().take(8).collect::<String>(),
    };
    let python = [("\"", "'"), ("null", "None"), ("true", "True"), ("false", "False")]
        .iter()
        .fold(json.clone(), |text, (from, to)| text.replace(from, to));
    let spaced = python.replace(':', ": ").replace(',', ", ");
    vec![json, python, spaced]
}
