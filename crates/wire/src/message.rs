//! JSON-RPC messages: a forgiving view of what arrived, and builders for what we send.

use std::fmt;

use serde_json::{Map, Value, json};

use crate::Members;

pub type Object = Map<String, Value>;

pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    /// Only in the handshake era.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_REVISION: i64 = -32022;
}

/// Keys of `_meta`, and of the `extensions` capability.
pub mod meta {
    pub const REVISION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    Integer(i64),
    Text(String),
}

impl Id {
    /// `None` for what cannot be an id. JSON has one number type, so `1.0` is 1.
    pub fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Some(Self::Text(text.clone())),
            other => integer(other).map(Self::Integer),
        }
    }

    pub fn to_value(&self) -> Value {
        match self {
            Self::Integer(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
        }
    }

    /// The same id in the other JSON type, as a careless server echoes it.
    pub fn retyped(&self) -> Option<Self> {
        match self {
            Self::Integer(number) => Some(Self::Text(number.to_string())),
            Self::Text(text) => text.parse().ok().map(Self::Integer),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_value().fmt(f)
    }
}

/// What a server may ask of a client, and the capability that allows it.
pub const QUESTIONS: [(&str, &str); 3] =
    [("sampling/createMessage", "sampling"), ("elicitation/create", "elicitation"), ("roots/list", "roots")];

/// A number with no fraction, however it is spelled.
pub fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_f64().filter(|number| number.fract() == 0.0).map(|whole| whole as i64))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Response,
}

/// A view of one message that never fails: what is absent reads as `null`.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a>(pub &'a Value);

impl<'a> Message<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        match self.0.member("method") {
            Some(Value::String(_)) if self.0.member("result").is_some() => Kind::Response,
            Some(Value::String(method)) if method.starts_with("notifications/") => Kind::Notification,
            Some(Value::String(_)) if self.0.member("id").is_some() => Kind::Request,
            Some(Value::String(_)) => Kind::Notification,
            _ => Kind::Response,
        }
    }

    #[inline]
    pub fn id(self) -> Option<Id> {
        Id::from_value(self.0.at("id"))
    }

    #[inline]
    pub fn method(self) -> &'a str {
        self.0.at("method").as_str().unwrap_or_default()
    }

    #[inline]
    pub fn params(self) -> &'a Value {
        self.0.at("params")
    }

    #[inline]
    pub fn result(self) -> &'a Value {
        self.0.at("result")
    }

    /// The tool, prompt or resource that a request names.
    #[inline]
    pub fn subject(self) -> Option<&'a str> {
        self.params().at("name").as_str().or_else(|| self.params().at("uri").as_str())
    }

    /// The revision that a request of the stateless era names, known or not.
    #[inline]
    pub fn stateless_revision(self) -> Option<&'a str> {
        self.params().at("_meta").at(meta::REVISION).as_str()
    }

    /// The request that a `notifications/cancelled` is about.
    pub fn cancelled(self) -> Option<Id> {
        Id::from_value(self.params().at("requestId")).filter(|_| self.method() == "notifications/cancelled")
    }

    /// The id of a message of this kind.
    pub fn id_as(self, kind: Kind) -> Option<Id> {
        self.id().filter(|_| self.kind() == kind)
    }

    /// `"error": null` beside a result is no error.
    #[inline]
    pub fn error(self) -> Option<&'a Value> {
        self.0.member("error").filter(|error| !error.is_null())
    }

    pub fn error_code(self) -> Option<i64> {
        integer(self.0.at("error").at("code"))
    }

    /// `error -32601: Method not found`
    pub fn describe_error(self) -> Option<String> {
        let error = self.error()?;
        let text = error.at("message").as_str().map_or_else(|| error.to_string(), str::to_owned);
        let words = crate::text::clip(&text, 1000).split_whitespace().collect::<Vec<_>>().join(" ");
        let text = crate::text::clip(&words, 150);
        Some(match self.error_code() {
            Some(code) => format!("error {code}: {text}"),
            None => format!("error: {text}"),
        })
    }
}

/// Whether `value` is meant as a message or a batch, however badly, rather than being a line of a JSON log.
pub fn resembles_message(value: &Value) -> bool {
    match value {
        Value::Object(_) if value.member("jsonrpc").is_some() => true,
        Value::Object(members) => {
            let has = |key: &str| members.contains_key(key);
            members.keys().all(|key| matches!(key.as_str(), "id" | "method" | "params" | "result" | "error"))
                && (has("method") || has("id") && (has("result") || has("error")))
        }
        Value::Array(items) => {
            !items.is_empty() && items.iter().all(|item| item.is_object() && resembles_message(item))
        }
        _ => false,
    }
}

/// A request, or with no `id` a notification. `null` params are left out.
pub fn request(id: Option<&Id>, method: &str, params: Value) -> Value {
    let mut message = Object::with_capacity(4);
    message.insert("jsonrpc".into(), "2.0".into());
    if let Some(id) = id {
        message.insert("id".into(), id.to_value());
    }
    message.insert("method".into(), method.into());
    if !params.is_null() {
        message.insert("params".into(), params);
    }
    message.into()
}

pub fn result_response(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub fn error_response(id: &Value, code: i64, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

/// Where a result of either era has it.
pub fn server_info(result: &Value) -> &Value {
    result.get("serverInfo").unwrap_or(&result["_meta"][meta::SERVER_INFO])
}

/// `name version`
pub fn implementation(server_info: &Value) -> Option<String> {
    let words = ["name", "version"].into_iter().filter_map(|key| server_info[key].as_str());
    let both = words.map(|word| crate::text::clip(word, 80)).collect::<Vec<_>>().join(" ");
    Some(both.trim().to_owned()).filter(|name| !name.is_empty())
}
