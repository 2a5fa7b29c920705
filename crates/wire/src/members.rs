//! Finding a member of a JSON object without hashing its name.
//!
//! Each message is asked for dozens of members, and hashing was a fifth of what a call cost.

use serde_json::Value;

/// Up to this many, comparing each name is the quicker way.
const FEW: usize = 8;

pub trait Members {
    /// As `get`.
    fn member(&self, name: &str) -> Option<&Value>;

    /// As indexing: `null` if there is none.
    #[inline]
    fn at(&self, name: &str) -> &Value {
        static NULL: Value = Value::Null;
        self.member(name).unwrap_or(&NULL)
    }
}

impl Members for Value {
    #[inline]
    fn member(&self, name: &str) -> Option<&Value> {
        match self {
            Value::Object(members) if members.len() > FEW => members.get(name),
            Value::Object(members) => members.iter().find(|(own, _)| *own == name).map(|(_, value)| value),
            _ => None,
        }
    }
}
