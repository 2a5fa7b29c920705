//! Building a `Value` with no spare room in it.
//!
//! `Value`'s own way grows each map as it goes, which takes half as much memory again for a list of small
//! objects. It also gives one key, `$serde_json::private::RawValue`, a meaning that a server must not reach.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// Holds the members of the objects that are still open, until their number is known.
pub(crate) struct Builder(Vec<(String, Value)>);

impl Builder {
    pub fn new() -> Self {
        Self(Vec::with_capacity(8))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element_seed(&mut *self)? {
            items.reserve_exact(usize::from(items.is_empty()));
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Value, A::Error> {
        let first = self.0.len();
        while let Some(key) = object.next_key()? {
            let value = object.next_value_seed(&mut *self)?;
            self.0.push((key, value));
        }
        let mut members = Map::with_capacity(self.0.len() - first);
        for (key, value) in self.0.drain(first..) {
            members.insert(key, value);
        }
        Ok(Value::Object(members))
    }
}
