//! The HTTP headers that copy parts of a stateless request's body.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::message::{Message, integer};

const MARK: &str = "x-mcp-header";
/// No HTTP server takes more headers than this, so later marks are not looked at.
const MAX_MARKS: usize = 256;
/// Each mark has a copy of its path, so one under a huge name is not kept.
const MAX_PATH_BYTES: usize = 1024;

/// A tool argument that is copied into an `Mcp-Param-*` header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MarkedArgument {
    pub header: String,
    pub path: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkFault {
    NotAToken,
    Repeated,
    WrongType,
    Unreachable,
}

/// The `x-mcp-header` marks of an `inputSchema`.
#[derive(Debug, Default)]
pub struct Marks {
    pub valid: Vec<MarkedArgument>,
    /// With the mark, as JSON.
    pub faults: Vec<(MarkFault, String)>,
}

impl Marks {
    pub fn of(input_schema: &Value) -> Self {
        let mut marks = Self::default();
        marks.visit(input_schema, Some(&mut Vec::new()));
        marks
    }

    /// `path` is `None` below any keyword other than `properties`.
    fn visit<'a>(&mut self, schema: &'a Value, mut path: Option<&mut Vec<&'a str>>) {
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let named = value.as_object().into_iter().flatten();
            match (keyword.as_str(), path.as_deref_mut()) {
                (MARK, path) => self.add(value, schema, path.map(|path| path.as_slice())),
                ("properties", Some(path)) => named.for_each(|(name, property)| {
                    path.push(name);
                    self.visit(property, Some(path));
                    path.pop();
                }),
                ("properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions", _) => {
                    named.for_each(|(_, inner)| self.visit(inner, None));
                }
                ("const" | "default" | "enum" | "examples", _) => {}
                _ => match value {
                    Value::Array(schemas) => schemas.iter().for_each(|inner| self.visit(inner, None)),
                    inner => self.visit(inner, None),
                },
            }
        }
    }

    fn add(&mut self, mark: &Value, property: &Value, path: Option<&[&str]>) {
        if self.valid.len() + self.faults.len() >= MAX_MARKS {
            return;
        }
        let name = mark.as_str().unwrap_or_default();
        let fault = match path {
            _ if !is_token(name) => MarkFault::NotAToken,
            None | Some([]) => MarkFault::Unreachable,
            _ if !is_primitive(&property["type"]) => MarkFault::WrongType,
            _ if self.valid.iter().any(|other| other.header.eq_ignore_ascii_case(name)) => {
                MarkFault::Repeated
            }
            Some(path) if path.iter().map(|key| key.len() + 1).sum::<usize>() > MAX_PATH_BYTES => return,
            Some(path) => {
                let path = path.iter().map(|&key| key.to_owned()).collect();
                return self.valid.push(MarkedArgument { header: name.to_owned(), path });
            }
        };
        self.faults.push((fault, mark.to_string()));
    }
}

fn is_primitive(declared: &Value) -> bool {
    match declared {
        Value::Array(types) => types.iter().all(|one| one == "null" || is_primitive(one)),
        // With no `type` of its own, as in an optional argument's `anyOf`, nothing is proven.
        Value::Null => true,
        one => matches!(one.as_str(), Some("string" | "integer" | "boolean")),
    }
}

pub fn is_token(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*` for one request.
pub fn mirrored(request: Message<'_>, marked: &[MarkedArgument]) -> Vec<(String, String)> {
    let (method, params) = (request.method(), request.params());
    let name = match method {
        "tools/call" | "prompts/get" => params["name"].as_str(),
        "resources/read" => params["uri"].as_str(),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params["taskId"].as_str(),
        _ => None,
    };
    let mut headers = vec![("mcp-method".to_owned(), encode(method))];
    headers.extend(name.map(|name| ("mcp-name".to_owned(), encode(name))));
    for argument in marked {
        let text = match argument.path.iter().fold(&params["arguments"], |value, key| &value[key]) {
            Value::Null | Value::Array(_) | Value::Object(_) => continue,
            Value::String(text) => encode(text),
            other => integer(other).map_or_else(|| other.to_string(), |whole| whole.to_string()),
        };
        headers.push((format!("mcp-param-{}", argument.header.to_ascii_lowercase()), text));
    }
    headers
}

/// Wraps a value that would not survive as a header.
pub fn encode(value: &str) -> String {
    let plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if plain { value.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(value)) }
}

/// `None` for a value that no client may send.
pub fn decode(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => value.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')).then(|| value.to_owned()),
    }
}
