//! Bounds, steps, patterns and formats.

use std::{
    cell::RefCell,
    cmp::Ordering,
    collections::{BTreeSet, HashMap},
};

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::{
    branch::Branch,
    change::{Kind, quoted},
};
use crate::{canonical::MAX_SAFE_INTEGER, types::Types};

const MAX_COMPILED: usize = 32;
const MAX_REGEX_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
struct Bound {
    keyword: &'static str,
    value: f64,
    /// Greater is stricter: the limit, negated for an upper one, and whether it is exclusive.
    strictness: (f64, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum End {
    Lower,
    Upper,
}

impl End {
    fn sign(self) -> f64 {
        if self == Self::Lower { 1.0 } else { -1.0 }
    }
}

fn bound_keywords(kind: Types, end: End) -> &'static [&'static str] {
    match (kind, end) {
        (Types::NUMBER, End::Lower) => &["minimum", "exclusiveMinimum"],
        (Types::NUMBER, End::Upper) => &["maximum", "exclusiveMaximum"],
        (Types::STRING, End::Lower) => &["minLength"],
        (Types::STRING, End::Upper) => &["maxLength"],
        (Types::ARRAY, End::Lower) => &["minItems"],
        (Types::ARRAY, End::Upper) => &["maxItems"],
        (Types::OBJECT, End::Lower) => &["minProperties"],
        (Types::OBJECT, End::Upper) => &["maxProperties"],
        _ => &[],
    }
}

impl Branch<'_> {
    fn is_whole(&self) -> bool {
        self.types & Types::NUMBER == Types::INTEGER
    }

    fn bound(&self, kind: Types, end: End) -> Option<Bound> {
        let keywords = bound_keywords(kind, end);
        let given = self.parts().iter().flat_map(|part| {
            // Draft 4 has a flag beside the limit.
            let is_flagged = keywords.get(1).is_some_and(|flag| part.get(*flag) == Some(&Value::Bool(true)));
            keywords.iter().enumerate().filter_map(move |(at, &keyword)| {
                let (value, is_exclusive) = (part.get(keyword)?.as_f64()?, at == 1 || is_flagged);
                let strictness = match value * end.sign() {
                    limit if kind != Types::NUMBER || !self.is_whole() => (limit, is_exclusive),
                    limit if is_exclusive => (limit.floor() + 1.0, false),
                    limit => (limit.ceil(), false),
                };
                Some(Bound { keyword: keywords[usize::from(is_exclusive)], value, strictness })
            })
        });
        // Zod writes out the range of JavaScript's integers, which no caller can leave.
        let loosest = if kind != Types::NUMBER && end == End::Lower { 0.0 } else { -MAX_SAFE_INTEGER };
        given
            .filter(|bound| bound.strictness.0 > loosest)
            .max_by(|a, b| a.strictness.partial_cmp(&b.strictness).unwrap_or(Ordering::Equal))
    }

    /// The least and the greatest value or size, each with whether it is exclusive.
    pub(crate) fn range(&self, kind: Types) -> [Option<(f64, bool)>; 2] {
        [End::Lower, End::Upper].map(|end| {
            self.bound(kind, end).map(|Bound { strictness, .. }| (strictness.0 * end.sign(), strictness.1))
        })
    }

    pub(crate) fn steps(&self) -> Vec<f64> {
        let given = self.all("multipleOf").filter_map(Value::as_f64);
        given.filter(|step| !(self.is_whole() && *step == 1.0)).collect()
    }

    pub(crate) fn texts(&self, keyword: &'static str) -> BTreeSet<&str> {
        self.all(keyword).filter_map(Value::as_str).collect()
    }

    /// The integers that it allows, where they are at most `most`.
    pub(super) fn few_integers(&self, most: usize) -> Option<Vec<Value>> {
        let limit = |end: End| self.bound(Types::NUMBER, end).map(|bound| bound.strictness.0 * end.sign());
        let (least, greatest) = (limit(End::Lower)?, limit(End::Upper)?);
        (self.is_whole() && greatest - least < most as f64)
            .then(|| (least as i64..=greatest as i64).map(Value::from).collect())
    }

    /// For a value that is no list or object. `None` where that cannot be told.
    pub(super) fn admits(&self, value: &Value) -> Option<bool> {
        let kind = Types::of(value).kinds();
        let size =
            value.as_f64().or(value.as_str().map(|text| text.chars().count() as f64)).unwrap_or_default();
        let is_within = |end: End| {
            self.bound(kind, end).is_none_or(|bound| (size * end.sign(), false) >= bound.strictness)
        };
        let is_on_step = kind != Types::NUMBER || self.steps().into_iter().all(|step| divides(step, size));
        if !self.types.meets(Types::of(value))
            || !is_within(End::Lower)
            || !is_within(End::Upper)
            || !is_on_step
        {
            return Some(false);
        }
        for (pattern, text) in
            self.texts("pattern").into_iter().filter_map(|pattern| Some((pattern, value.as_str()?)))
        {
            // JavaScript's classes are ASCII, and ours are not.
            if !matches(pattern, text).filter(|_| text.is_ascii())? {
                return Some(false);
            }
        }
        let is_listed =
            self.values.as_ref().is_some_and(|values| values.contains_key(&crate::canonical::text(value)));
        match &self.values {
            Some(_) if !is_listed => Some(false),
            _ => (self.opaque.is_empty()
                && (is_listed || kind != Types::STRING || self.texts("format").is_empty()))
            .then_some(true),
        }
    }
}

/// `None` for a pattern that we cannot run. It is asked of each value of an `enum`, and compiling is the slow part.
fn matches(pattern: &str, text: &str) -> Option<bool> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() > MAX_COMPILED {
            compiled.clear();
        }
        let compile = || RegexBuilder::new(pattern).size_limit(MAX_REGEX_BYTES).build().ok();
        Some(compiled.entry(pattern.to_owned()).or_insert_with(compile).as_ref()?.is_match(text))
    })
}

fn divides(step: f64, number: f64) -> bool {
    let times = number / step;
    (times - times.round()).abs() <= times.abs() * f64::EPSILON * 4.0
}

pub(super) fn compare(old: &Branch<'_>, new: &Branch<'_>, kind: Types) -> Vec<Kind> {
    let mut changes: Vec<_> = [End::Lower, End::Upper]
        .into_iter()
        .filter_map(|end| compare_bounds(old.bound(kind, end), new.bound(kind, end)))
        .collect();
    match kind {
        Types::NUMBER => changes.extend(compare_numbers(old, new)),
        Types::STRING => changes.extend(compare_texts(old, new, "pattern", Kind::Narrowed, Kind::Widened)),
        Types::ARRAY => {
            let is_unique = |branch: &Branch<'_>| branch.all("uniqueItems").any(|flag| flag == true);
            changes.extend(match (is_unique(old), is_unique(new)) {
                (false, true) => Some(Kind::Narrowed("can no longer hold an item twice".into())),
                (true, false) => Some(Kind::Widened("can now hold an item twice".into())),
                _ => None,
            });
        }
        _ => {}
    }
    if matches!(kind, Types::STRING | Types::NUMBER) {
        // The specification lets a format be only a remark, but most servers enforce it.
        changes.extend(compare_texts(old, new, "format", Kind::PerhapsNarrowed, Kind::PerhapsWidened));
    }
    changes
}

fn compare_bounds(old: Option<Bound>, new: Option<Bound>) -> Option<Kind> {
    let show = |bound: Bound| format!("`{}: {}`", bound.keyword, bound.value);
    match (old, new) {
        (None, None) => None,
        (None, Some(new)) => Some(Kind::Narrowed(format!("now has {}", show(new)))),
        (Some(old), None) => Some(Kind::Widened(format!("no longer has {}", show(old)))),
        (Some(old), Some(new)) => {
            let said = format!("went from {} to {}", show(old), show(new));
            match new.strictness.partial_cmp(&old.strictness)? {
                Ordering::Greater => Some(Kind::Narrowed(said)),
                Ordering::Less => Some(Kind::Widened(said)),
                Ordering::Equal => None,
            }
        }
    }
}

fn compare_numbers(old: &Branch<'_>, new: &Branch<'_>) -> Vec<Kind> {
    let unimplied = |by: &Branch<'_>, of: &Branch<'_>| {
        let known: Vec<_> = by.steps().into_iter().chain(by.is_whole().then_some(1.0)).collect();
        of.steps().into_iter().find(|step| !known.iter().any(|known| divides(*step, *known)))
    };
    let fractions = match (old.is_whole(), new.is_whole()) {
        (true, false) => Some(Kind::Widened("was an integer, and can now be any number".into())),
        (false, true) => Some(Kind::Narrowed("was any number, and now has to be an integer".into())),
        _ => None,
    };
    let narrowed = unimplied(old, new).map(|step| Kind::Narrowed(format!("now has `multipleOf: {step}`")));
    let widened =
        unimplied(new, old).map(|step| Kind::Widened(format!("no longer has `multipleOf: {step}`")));
    [fractions, narrowed, widened].into_iter().flatten().collect()
}

fn compare_texts(
    old: &Branch<'_>,
    new: &Branch<'_>,
    keyword: &'static str,
    narrowed: fn(String) -> Kind,
    widened: fn(String) -> Kind,
) -> Option<Kind> {
    let (old, new) = (old.texts(keyword), new.texts(keyword));
    match (old.difference(&new).next().copied().map(quoted), new.difference(&old).next().copied().map(quoted))
    {
        (None, None) => None,
        (None, Some(new)) => Some(narrowed(format!("now has the {keyword} {new}"))),
        (Some(old), None) => Some(widened(format!("no longer has the {keyword} {old}"))),
        (Some(old), Some(new)) => Some(Kind::Unclassed(format!("went from the {keyword} {old} to {new}"))),
    }
}
