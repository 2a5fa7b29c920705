//! A response from the server.

use bytes::Bytes;
use seatrial_wire::{Members, Message, payload::raw_member, text};
use serde_json::{Value, value::RawValue};

#[derive(Clone, Debug)]
pub struct Reply {
    pub(crate) json: Value,
    /// `None` when the message was repaired or came in a batch.
    pub(crate) bytes: Option<Bytes>,
    pub http_status: Option<u16>,
}

impl Reply {
    pub fn message(&self) -> Message<'_> {
        Message(&self.json)
    }

    /// `null` in an error response.
    pub fn result(&self) -> &Value {
        self.message().result()
    }

    pub fn error(&self) -> Option<&Value> {
        self.message().error()
    }

    /// Whether this is an error of either kind: JSON-RPC's, or a tool's.
    pub fn is_failure(&self) -> bool {
        self.error().is_some() || *self.result().at("isError") == true
    }

    /// The `result` or `error` member, with its keys and numbers as the server wrote them.
    pub fn exact_outcome(&self) -> Box<RawValue> {
        let key = if self.error().is_some() { "error" } else { "result" };
        match self.bytes.as_ref().and_then(|bytes| raw_member(bytes, key)) {
            Some(exact) => exact.to_owned(),
            None => serde_json::value::to_raw_value(&self.json[key]).unwrap_or_default(),
        }
    }

    pub fn into_json(self) -> Value {
        self.json
    }

    /// One line of evidence.
    pub fn quote(&self) -> String {
        match &self.bytes {
            Some(bytes) => format!("< {}", text::excerpt(bytes)),
            None => format!("< {}", text::json_excerpt(&self.json)),
        }
    }

    /// The response that a finished task holds in its own `result` or `error`.
    pub(crate) fn unwrap_task(mut self, key: &str) -> Self {
        let exact = raw_member(self.exact_outcome().get().as_bytes(), key)
            .map(|inner| format!(r#"{{"{key}":{inner}}}"#));
        let inner = self.json.get_mut("result").and_then(|task| task.get_mut(key)).map(Value::take);
        Self {
            json: Value::from_iter([(key, inner)]),
            bytes: exact.map(Bytes::from),
            http_status: self.http_status,
        }
    }
}
