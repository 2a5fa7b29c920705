//! One way to be valid: keywords that all hold at once, whichever dialect spelled them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{
    form::{Document, Part},
    keywords::{Role, role},
};
use crate::{canonical, types::Types};

const MAX_REFERENCES: usize = 8;

/// By their canonical text.
pub(crate) type Values<'a> = BTreeMap<String, &'a Value>;

#[derive(Clone, Debug)]
pub(crate) struct Branch<'a> {
    pub types: Types,
    /// What `enum` and `const` leave.
    pub values: Option<Values<'a>>,
    pub opaque: Vec<(&'a str, &'a Value)>,
    /// Those with a constraint in them.
    parts: Vec<Part<'a>>,
}

/// Enough of a branch to tell that no value fits both it and another.
pub(crate) struct Outline<'a> {
    types: Types,
    values: Option<Values<'a>>,
    /// The members that have fixed values, and whether each is required.
    pub tags: BTreeMap<&'a str, (Values<'a>, bool)>,
}

impl<'a> Branch<'a> {
    pub const ANYTHING: Self =
        Self { types: Types::ANY, values: None, opaque: Vec::new(), parts: Vec::new() };

    pub fn add(&mut self, part: Part<'a>) {
        let mut constrains = false;
        for (keyword, value) in part {
            match role(keyword, value) {
                Role::Opaque => self.opaque.push((keyword, value)),
                Role::Constraint => constrains = true,
                _ => {}
            }
        }
        self.parts.extend(constrains.then_some(part));
        self.types = self.types & part.get("type").and_then(Types::named).unwrap_or(Types::ANY);
        for mut listed in fixed_values(part) {
            listed.retain(|text, _| self.values.as_ref().is_none_or(|known| known.contains_key(text)));
            self.values = Some(listed);
        }
        if let Some(values) = &mut self.values {
            values.retain(|_, value| self.types.meets(Types::of(value)));
            self.types = values.values().fold(Types::NONE, |all, value| all | Types::of(value));
        }
    }

    pub fn is_anything(&self) -> bool {
        self.parts.is_empty() && self.opaque.is_empty()
    }

    /// Each value that the keyword has.
    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        let given = self.parts.iter().filter_map(move |part| part.get(keyword));
        given.filter(move |value| role(keyword, value) == Role::Constraint)
    }

    pub fn parts(&self) -> &[Part<'a>] {
        &self.parts
    }

    pub fn required(&self) -> BTreeSet<&'a str> {
        self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect()
    }

    /// The members that it describes or requires.
    pub fn names(&self) -> BTreeSet<&'a str> {
        let described = self.all("properties").filter_map(Value::as_object).flat_map(Map::keys);
        described.map(String::as_str).chain(self.required()).collect()
    }

    pub fn member(&self, name: &str) -> Vec<&'a Value> {
        let of = |part: &Part<'a>| {
            let others =
                || part.get("additionalProperties").filter(|_| !part.contains_key("patternProperties"));
            part.get("properties").and_then(|described| described.get(name)).or_else(others)
        };
        self.parts.iter().filter_map(of).collect()
    }

    /// How many leading items have schemas of their own.
    pub fn tuple_length(&self) -> usize {
        self.parts.iter().map(|part| items_of(part).0.len()).max().unwrap_or_default()
    }

    pub fn item(&self, at: usize) -> Vec<&'a Value> {
        self.parts
            .iter()
            .map(|part| items_of(part))
            .filter_map(|(leading, rest)| leading.get(at).or(rest))
            .collect()
    }

    pub fn outline(&self, document: Document<'a>) -> Outline<'a> {
        let required = self.required();
        let literal = |schema: &'a Value| {
            let follow = |schema: &&'a Value| document.resolve(schema["$ref"].as_str()?);
            let last = std::iter::successors(Some(schema), follow).take(MAX_REFERENCES).last()?;
            fixed_values(last.as_object().filter(|last| !last.contains_key("$ref"))?).next()
        };
        let tag =
            |name| Some((name, (self.member(name).into_iter().find_map(literal)?, required.contains(name))));
        Outline {
            types: self.types,
            values: self.values.clone(),
            tags: self.names().into_iter().filter_map(tag).collect(),
        }
    }
}

impl Outline<'_> {
    /// Whether no value of these types fits both.
    pub fn excludes(&self, other: &Self, among: Types) -> bool {
        let are_apart =
            |one: &Values<'_>, other: &Values<'_>| one.keys().all(|text| !other.contains_key(text));
        let differs_by_tag = || {
            self.tags.iter().any(|(name, (ours, is_ours_due))| {
                other
                    .tags
                    .get(name)
                    .is_some_and(|(theirs, is_due)| (*is_ours_due || *is_due) && are_apart(ours, theirs))
            })
        };
        match (self.types & other.types & among, &self.values, &other.values) {
            (Types::NONE, ..) => true,
            (_, Some(ours), Some(theirs)) => are_apart(ours, theirs),
            (shared, ..) => shared == Types::OBJECT && differs_by_tag(),
        }
    }
}

fn fixed_values<'a>(part: Part<'a>) -> impl Iterator<Item = Values<'a>> {
    let lists = [
        part.get("const").map(std::slice::from_ref),
        part.get("enum").and_then(Value::as_array).map(Vec::as_slice),
    ];
    lists
        .into_iter()
        .flatten()
        .map(|values| values.iter().map(|value| (canonical::text(value), value)).collect())
}

/// The schemas of the leading items, and that of the rest.
fn items_of(part: Part<'_>) -> (&[Value], Option<&Value>) {
    match (part.get("prefixItems"), part.get("items")) {
        (_, Some(Value::Array(leading))) => (leading, part.get("additionalItems")),
        (Some(Value::Array(leading)), rest) => (leading, rest),
        (_, rest) => (&[], rest),
    }
}
