//! Conditions whose effect is not worked out. They are either the same, or an unclassed change.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Comparer,
    branch::Branch,
    change::{Change, Kind},
    form::Form,
    keywords::{OPAQUE, OPAQUE_MAPS},
};
use crate::canonical;

/// What these allow depends on the keywords around them.
const ENTANGLED: [&str; 5] =
    ["patternProperties", "unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef"];

/// A keyword as 2020-12 calls it, the name under it if it is a map, and the value.
type Condition<'a> = (&'a str, &'a str, &'a Value);

fn conditions<'a>(branch: &Branch<'a>) -> Vec<Condition<'a>> {
    let mut all = Vec::new();
    for &(keyword, value) in &branch.opaque {
        match value.as_object().filter(|_| OPAQUE_MAPS.contains(&keyword)) {
            Some(named) => all.extend(named.iter().map(|(name, inner)| match keyword {
                "dependencies" if inner.is_array() => ("dependentRequired", name.as_str(), inner),
                "dependencies" => ("dependentSchemas", name.as_str(), inner),
                _ => (keyword, name.as_str(), inner),
            })),
            None => all.push((keyword, "", value)),
        }
    }
    all.sort_by_key(|(keyword, name, _)| (*keyword, *name));
    all
}

/// Even `additionalProperties: {}`, which allows anything, takes members away from `unevaluatedProperties`.
fn reach(branch: &Branch<'_>) -> (usize, bool, bool) {
    let leading = branch.tuple_length();
    (leading, !branch.item(leading).is_empty(), branch.all("additionalProperties").next().is_some())
}

impl<'a> Comparer<'a> {
    /// `has_changed` is whether the other keywords of the branch did.
    pub(super) fn opaque(&mut self, old: &Branch<'a>, new: &Branch<'a>, has_changed: bool) -> Vec<Change> {
        let (was, is, mut changes) = (conditions(old), conditions(new), Vec::new());
        let has_changed = has_changed || reach(old) != reach(new);
        for keyword in was.iter().chain(&is).map(|(keyword, ..)| *keyword).collect::<BTreeSet<_>>() {
            let [was, is] =
                [&was, &is].map(|all| all.iter().filter(|one| one.0 == keyword).collect::<Vec<_>>());
            let is_same =
                was.len() == is.len() && was.iter().zip(&is).all(|(old, new)| self.is_same(old, new));
            let said = match () {
                () if was.is_empty() => format!("now has `{keyword}`"),
                () if is.is_empty() => format!("no longer has `{keyword}`"),
                () if !is_same => format!("has another `{keyword}`"),
                () if has_changed && ENTANGLED.contains(&keyword) => {
                    format!("has changed around its `{keyword}`")
                }
                () => continue,
            };
            changes.push(Kind::Unclassed(said).into());
        }
        changes
    }

    fn is_same(&mut self, (keyword, was_for, old): &Condition<'a>, (_, is_for, new): &Condition<'a>) -> bool {
        let names = |list: &Value| {
            list.as_array().map(|all| all.iter().map(canonical::text).collect::<BTreeSet<_>>())
        };
        was_for == is_for
            && match *keyword {
                "dependentRequired" if old.is_array() => names(old) == names(new),
                "$ref" | "$dynamicRef" | "$recursiveRef" => old == new && self.have_same_definitions(),
                _ if OPAQUE.contains(keyword) || OPAQUE_MAPS.contains(keyword) => {
                    self.node(&[old], &[new]).is_empty()
                }
                _ => canonical::text(old) == canonical::text(new),
            }
    }

    /// Where a value can fit two choices of a `oneOf`, widening one of them narrows the whole.
    pub(super) fn overlaps(&mut self, old: &Form<'a>, new: &Form<'a>, has_changed: bool) -> Option<Kind> {
        if old.overlapping.is_empty() && new.overlapping.is_empty() {
            return None;
        }
        let mut are_same = |(was, is): (&&'a [Value], &&'a [Value])| {
            let mut left: Vec<_> = is.iter().collect();
            let has_twin = |choice: &'a Value| {
                let is_twin = |other: &&'a Value| {
                    !self.node(&[choice], &[other]).iter().any(|change| change.kind.is_structural())
                };
                left.iter().position(is_twin).map(|at| left.remove(at)).is_some()
            };
            was.len() == is.len() && was.iter().all(has_twin)
        };
        let is_same = !has_changed
            && old.branches.len() == new.branches.len()
            && old.overlapping.len() == new.overlapping.len()
            && old.overlapping.iter().zip(&new.overlapping).all(&mut are_same);
        let said = || "has changed in or around a `oneOf` whose choices may overlap".to_owned();
        match () {
            () if is_same => None,
            () if new.overlapping.is_empty() => Some(Kind::PerhapsWidened(said())),
            () if old.overlapping.is_empty() => Some(Kind::PerhapsNarrowed(said())),
            () => Some(Kind::Unclassed(said())),
        }
    }
}
