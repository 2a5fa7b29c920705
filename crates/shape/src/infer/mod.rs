//! A schema from samples, in bounded memory. It has types and required fields, and guesses nothing else.

mod amend;
mod fit;
mod keys;

use std::{collections::BTreeMap, mem};

use serde_json::{Map, Value, json};

pub use self::{
    amend::amend,
    fit::{Departure, Deviation, deviations},
};
use crate::types::Types;

const MAX_DEPTH: usize = 24;
/// An object with more fields than this that come and go, or in all, is a map.
const MAX_OPTIONAL_FIELDS: usize = 256;
const MAX_FIELDS: usize = 2000;
/// Beyond this many, no new field is learned, and beyond twice as many nothing at all.
const MAX_NODES: usize = 20_000;
/// So many fields of one form are a map, where there is only a single sample to go by.
const MANY_ALIKE: usize = 8;
/// It says nothing of the type, as an empty list says nothing of its items.
const ALWAYS_NULL: &str = "always null in the samples";

#[derive(Debug, Default)]
pub struct Inference {
    root: Node,
    nodes: usize,
}

/// All that was seen at one place.
#[derive(Debug, Default)]
struct Node {
    values: u64,
    objects: u64,
    types: Types,
    fields: BTreeMap<String, Node>,
    /// The values under keys that are data.
    entries: Option<Box<Node>>,
    /// Keys that are not among `fields` have gone to `entries`, whatever they look like.
    is_crowded: bool,
    items: Option<Box<Node>>,
    /// Something here was not looked into.
    is_unknown: bool,
}

impl Inference {
    pub fn add(&mut self, sample: &Value) {
        self.root.add(sample, &mut self.nodes, 0);
    }

    /// It accepts every sample.
    pub fn into_schema(self) -> Value {
        self.root.into_schema()
    }
}

impl Node {
    fn add(&mut self, value: &Value, nodes: &mut usize, depth: usize) {
        *nodes += usize::from(self.values == 0);
        self.values += 1;
        self.types = self.types | Types::of(value).kinds();
        self.is_unknown |= (value.is_object() || value.is_array())
            && (depth >= MAX_DEPTH || *nodes > 2 * MAX_NODES && self.values == 1);
        match value {
            _ if self.is_unknown => {}
            Value::Array(items) => {
                items.iter().for_each(|item| self.items.get_or_insert_default().add(item, nodes, depth + 1))
            }
            Value::Object(members) => self.add_object(members, nodes, depth),
            _ => {}
        }
    }

    fn add_object(&mut self, members: &Map<String, Value>, nodes: &mut usize, depth: usize) {
        self.objects += 1;
        for (key, member) in members {
            if let Some(field) = self.fields.get_mut(key) {
                field.add(member, nodes, depth + 1);
                continue;
            }
            let is_data = keys::is_data(key);
            self.is_crowded |= !is_data && (*nodes >= MAX_NODES || self.fields.len() >= MAX_FIELDS);
            match is_data || self.is_crowded {
                true => self.entries.get_or_insert_default().add(member, nodes, depth + 1),
                false => self.fields.entry(key.clone()).or_default().add(member, nodes, depth + 1),
            }
        }
        let is_optional = |field: &&Self| field.values < self.objects;
        if self.fields.len() > MAX_OPTIONAL_FIELDS
            && self.fields.values().filter(is_optional).count() > MAX_OPTIONAL_FIELDS
        {
            let before = self.size();
            self.is_crowded = true;
            self.fold_optional_fields();
            *nodes = (*nodes + self.size()).saturating_sub(before);
        }
    }

    fn size(&self) -> usize {
        1 + self
            .fields
            .values()
            .chain(self.entries.as_deref())
            .chain(self.items.as_deref())
            .map(Self::size)
            .sum::<usize>()
    }

    fn merge(&mut self, other: Self) {
        (self.values, self.objects, self.types) =
            (self.values + other.values, self.objects + other.objects, self.types | other.types);
        (self.is_crowded, self.is_unknown) =
            (self.is_crowded || other.is_crowded, self.is_unknown || other.is_unknown);
        other.fields.into_iter().for_each(|(key, field)| self.fields.entry(key).or_default().merge(field));
        other.entries.into_iter().for_each(|entries| self.entries.get_or_insert_default().merge(*entries));
        other.items.into_iter().for_each(|items| self.items.get_or_insert_default().merge(*items));
    }

    fn fold(&mut self, is_entry: impl Fn(&str, &Self) -> bool) {
        for (key, field) in mem::take(&mut self.fields) {
            match is_entry(&key, &field) {
                true => self.entries.get_or_insert_default().merge(field),
                false => drop(self.fields.insert(key, field)),
            }
        }
    }

    fn fold_optional_fields(&mut self) {
        let objects = self.objects;
        self.fold(|_, field| field.values < objects);
    }

    /// Whether the fields that `among` picks are the entries of a map.
    fn are_entries(&self, among: impl Fn(&str) -> bool) -> bool {
        let fields: Vec<_> = self.fields.iter().filter(|(key, _)| among(key)).collect();
        let known = fields
            .iter()
            .map(|(_, field)| *field)
            .chain(self.entries.as_deref())
            .filter(|one| one.types != Types::NULL);
        let Some(first) =
            known.clone().next().filter(|first| known.clone().all(|other| first.is_like(other)))
        else {
            return false;
        };
        let (count, are_records) = (fields.len(), first.objects > 0);
        let optional = fields.iter().filter(|(_, field)| field.values < self.objects).count();
        let come_and_go = optional * 2 >= count.max(1);
        let are_rare = fields.iter().all(|(_, field)| field.values * 2 <= self.objects);
        let may_be_ids = fields.iter().all(|(key, _)| keys::may_be_data(key));
        let are_numbered =
            may_be_ids && fields.windows(2).all(|two| keys::stem(two[0].0) == keys::stem(two[1].0));
        match (may_be_ids, are_records) {
            (true, _) if self.entries.is_some() => true,
            (true, true) => count > 1 || self.fields.len() == 1,
            (true, false) => {
                count > 1
                    && (are_rare
                        || count == self.fields.len()
                            && (come_and_go || are_numbered && (optional > 0 || self.objects == 1)))
            }
            (false, true) => {
                self.entries.is_some() && optional > 0
                    || count >= MANY_ALIKE && self.objects == 1
                    || count > 2 && come_and_go
                    || count > 1 && are_rare
            }
            (false, false) => count > 3 && are_rare,
        }
    }

    /// Of one type, and if they are objects, with mostly the same fields.
    fn is_like(&self, other: &Self) -> bool {
        let shared = self.fields.keys().filter(|key| other.fields.contains_key(*key)).count();
        let are_maps = [self, other].iter().all(|one| one.fields.keys().all(|key| keys::may_be_data(key)));
        self.types.without(Types::NULL) == other.types.without(Types::NULL)
            && (are_maps || shared * 2 > self.fields.len().max(other.fields.len()))
    }

    fn into_schema(mut self) -> Value {
        match self.types {
            Types::NONE => return json!({}),
            Types::NULL => return json!({"$comment": ALWAYS_NULL}),
            types if self.is_unknown => return json!({"type": types.keyword()}),
            _ if self.is_crowded => self.fold_optional_fields(),
            _ => {}
        }
        if self.are_entries(|_| true) {
            self.fold(|_, _| true);
        } else if self.are_entries(keys::may_be_data) {
            self.fold(|key, _| keys::may_be_data(key));
        }
        let required: Vec<_> = self
            .fields
            .iter()
            .filter(|(_, field)| field.values == self.objects)
            .map(|(key, _)| key.clone())
            .collect();
        let described: Map<_, _> =
            self.fields.into_iter().map(|(key, field)| (key, field.into_schema())).collect();
        let keywords = [
            ("type", Some(self.types.keyword())),
            ("properties", (!described.is_empty()).then(|| described.into())),
            ("required", (!required.is_empty()).then(|| required.into())),
            ("additionalProperties", self.entries.map(|entries| entries.into_schema())),
            ("items", self.items.map(|items| items.into_schema())),
        ];
        keywords.into_iter().filter_map(|(keyword, value)| Some((keyword, value?))).collect()
    }
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}
