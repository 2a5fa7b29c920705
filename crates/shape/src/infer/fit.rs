//! Holding a value to an inferred schema, and naming every place where it departs from it.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{keys, required};
use crate::{spelling::are_alike, types::Types};

/// Of those that break the schema, and of the others.
const MAX_DEVIATIONS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deviation {
    /// Such as `.users[].id`, with `.*` for the values of a map. Empty for the root.
    pub path: String,
    pub departure: Departure,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Departure {
    Missing {
        renamed: Option<String>,
    },
    /// In words, such as `a string or null`.
    Retyped {
        was: String,
        is: String,
    },
    /// A field that no sample had, which breaks nothing.
    Added {
        /// An optional field that is absent, and that this may be the new name of.
        instead_of: Option<String>,
    },
}

impl Departure {
    pub fn breaks(&self) -> bool {
        !matches!(self, Self::Added { .. })
    }
}

pub fn deviations(schema: &Value, value: &Value) -> Vec<Deviation> {
    let mut walk = Walk::default();
    walk.visit(schema, value);
    walk.found.into_iter().flatten().collect()
}

#[derive(Default)]
struct Walk {
    path: String,
    found: [BTreeSet<Deviation>; 2],
}

impl Walk {
    fn visit(&mut self, schema: &Value, value: &Value) {
        let (allowed, actual) =
            (Types::named(&schema["type"]).unwrap_or(Types::ANY), Types::of(value).kinds());
        match value {
            _ if !allowed.meets(actual) => {
                self.note("", Departure::Retyped { was: allowed.to_string(), is: actual.to_string() })
            }
            Value::Array(items) if schema["items"].is_object() => {
                items.iter().for_each(|item| self.enter("[]", &schema["items"], item))
            }
            Value::Object(members) => self.visit_object(schema, members),
            _ => {}
        }
    }

    fn visit_object(&mut self, schema: &Value, members: &Map<String, Value>) {
        let (described, entries, mut added) =
            (&schema["properties"], &schema["additionalProperties"], Vec::new());
        for (key, member) in members {
            match described.get(key) {
                Some(field) => self.enter(&format!(".{key}"), field, member),
                None if entries.is_object()
                    && (described.is_null() || keys::is_data(key) || keys::may_be_data(key)) =>
                {
                    self.enter(".*", entries, member);
                }
                None if described.is_object() && !entries.is_object() && !keys::is_data(key) => {
                    added.push((key, member))
                }
                None => {}
            }
        }
        added.truncate(MAX_DEVIATIONS);
        let missing: Vec<_> =
            required(schema).filter(|name| !members.contains_key(*name)).take(MAX_DEVIATIONS).collect();
        let fits = |name: &str, member: &Value| {
            Types::named(&described[name]["type"]).unwrap_or(Types::ANY).meets(Types::of(member))
        };
        let mut unclaimed = added.clone();
        for name in &missing {
            let fitting: Vec<_> = (0..unclaimed.len()).filter(|at| fits(name, unclaimed[*at].1)).collect();
            let only = fitting.first().copied().filter(|_| fitting.len() == 1 && missing.len() == 1);
            let at = unclaimed.iter().position(|(key, _)| are_alike(name, key)).or(only);
            let renamed = at.map(|at| unclaimed.remove(at).0.clone());
            self.note(&format!(".{name}"), Departure::Missing { renamed });
        }
        for (key, member) in &added {
            let absent = described.as_object().into_iter().flat_map(Map::keys).filter(|name| {
                !members.contains_key(*name) && !missing.contains(&name.as_str()) && fits(name, member)
            });
            let absent: Vec<_> = absent.filter(|_| unclaimed.iter().any(|(free, _)| free == key)).collect();
            let only = absent.first().filter(|_| absent.len() == 1 && unclaimed.len() == 1);
            let instead_of =
                absent.iter().find(|name| are_alike(name, key)).or(only).map(|name| (*name).clone());
            self.note(&format!(".{key}"), Departure::Added { instead_of });
        }
    }

    fn enter(&mut self, step: &str, schema: &Value, value: &Value) {
        let length = self.path.len();
        self.path.push_str(step);
        self.visit(schema, value);
        self.path.truncate(length);
    }

    fn note(&mut self, step: &str, departure: Departure) {
        let found = &mut self.found[usize::from(!departure.breaks())];
        if found.len() < MAX_DEVIATIONS {
            found.insert(Deviation { path: format!("{}{step}", self.path), departure });
        }
    }
}
