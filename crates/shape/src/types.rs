//! Sets of JSON types.

use std::{
    fmt,
    ops::{BitAnd, BitOr},
};

use serde_json::Value;

use crate::compare::either;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    pub const NUMBER: Self = Self(4 | 8);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ANY: Self = Self(127);
    /// The six of JSON itself, which knows no integers.
    pub const KINDS: [Self; 6] =
        [Self::OBJECT, Self::ARRAY, Self::STRING, Self::NUMBER, Self::BOOLEAN, Self::NULL];
    const NAMED: [(Self, &str, &str); 7] = [
        (Self::OBJECT, "object", "an object"),
        (Self::ARRAY, "array", "a list"),
        (Self::STRING, "string", "a string"),
        (Self::NUMBER, "number", "a number"),
        (Self::INTEGER, "integer", "an integer"),
        (Self::BOOLEAN, "boolean", "a boolean"),
        (Self::NULL, "null", "null"),
    ];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => {
                Self::INTEGER
            }
            Value::Number(_) => Self(8),
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// From the value of a `type` keyword. `None` if it is not one.
    pub fn named(keyword: &Value) -> Option<Self> {
        let names = keyword.as_array().map_or(std::slice::from_ref(keyword), Vec::as_slice);
        let one = |name: &Value| Self::NAMED.iter().find(|(_, known, _)| name == known).map(|named| named.0);
        names.iter().try_fold(Self::NONE, |all, name| Some(all | one(name)?))
    }

    /// As the value of a `type` keyword.
    pub fn keyword(self) -> Value {
        let mut names: Vec<_> = self.members().map(|(_, name, _)| Value::from(name)).collect();
        if names.len() == 1 { names.remove(0) } else { names.into() }
    }

    pub fn meets(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// With integers and fractions as one.
    pub fn kinds(self) -> Self {
        if self.meets(Self::NUMBER) { self | Self::NUMBER } else { self }
    }

    fn members(self) -> impl Iterator<Item = (Self, &'static str, &'static str)> {
        let is_whole = self & Self::NUMBER == Self::INTEGER;
        Self::NAMED.into_iter().filter(move |(types, ..)| {
            self.meets(*types) && (!types.meets(Self::NUMBER) || is_whole == (*types == Self::INTEGER))
        })
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// `a string or null`
impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::ANY => f.write_str("anything"),
            some => f.write_str(&either(&some.members().map(|(.., words)| words).collect::<Vec<_>>())),
        }
    }
}
