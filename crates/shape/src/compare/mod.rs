//! How one schema differs from another. Nothing is called compatible unless that is proved.

mod annotations;
pub(crate) mod branch;
mod change;
mod choices;
pub(crate) mod form;
mod keywords;
mod limits;
mod members;
mod opaque;

use std::{collections::HashMap, rc::Rc};

use serde_json::Value;

pub(crate) use self::change::either;
pub use self::change::{Change, Impact, Kind, Side, quoted};
use self::form::{Budget, Document, Form};
use crate::types::Types;

const MAX_STEPS: usize = 400_000;
const MAX_DEPTH: usize = 64;
/// Of each impact.
const MAX_CHANGES: usize = 100;

/// A change in a definition that is used several times is given for each use, but not again within itself.
pub fn compare(old: &Value, new: &Value, side: Side) -> Vec<Change> {
    if old == new {
        return Vec::new();
    }
    let mut comparer = Comparer {
        side,
        old: Document::new(old),
        new: Document::new(new),
        budget: Budget(MAX_STEPS),
        known: HashMap::new(),
        finished: Vec::new(),
        depth: 0,
    };
    comparer.node(&[old], &[new]).to_vec()
}

/// Two sets of schemas, by their addresses.
type Pair = [Vec<*const Value>; 2];

enum Known {
    /// It is being compared further up. Taking it as unchanged is what ends a recursive schema.
    Pending {
        is_relied_on: bool,
    },
    Finished(Rc<[Change]>),
}

struct Comparer<'a> {
    side: Side,
    old: Document<'a>,
    new: Document<'a>,
    budget: Budget,
    known: HashMap<Pair, Known>,
    /// In order.
    finished: Vec<Pair>,
    depth: usize,
}

impl<'a> Comparer<'a> {
    /// Each side is the schemas that all hold of one value.
    fn node(&mut self, old: &[&'a Value], new: &[&'a Value]) -> Rc<[Change]> {
        let pair = [addresses(self.old, old), addresses(self.new, new)];
        match self.known.get_mut(&pair) {
            _ if old.is_empty() && new.is_empty() => return Rc::default(),
            Some(Known::Finished(changes)) => return changes.clone(),
            Some(Known::Pending { is_relied_on }) => {
                *is_relied_on = true;
                return Rc::default();
            }
            None => self.known.insert(pair.clone(), Known::Pending { is_relied_on: false }),
        };
        let before = self.finished.len();
        self.depth += 1;
        let changes = self.forms(old, new).unwrap_or_else(|| {
            let is_same =
                old == new && (self.have_same_definitions() || !old.iter().any(|schema| refers(schema)));
            Vec::from_iter((!is_same).then(|| Kind::Unclassed("is too intricate to compare".into()).into()))
        });
        self.depth -= 1;
        let changes = self.tidied(changes);
        let pending = self.known.insert(pair.clone(), Known::Finished(changes.clone()));
        if matches!(pending, Some(Known::Pending { is_relied_on: true })) && !changes.is_empty() {
            self.finished.drain(before..).for_each(|doubtful| drop(self.known.remove(&doubtful)));
        }
        self.finished.push(pair);
        changes
    }

    fn forms(&mut self, old: &[&'a Value], new: &[&'a Value]) -> Option<Vec<Change>> {
        self.budget.spend(1).filter(|()| self.depth < MAX_DEPTH)?;
        let (old, new) = (self.old.form(old, &mut self.budget)?, self.new.form(new, &mut self.budget)?);
        let (was, is) = (old.types(), new.types());
        let mut changes: Vec<Change> = match (old.is_anything(), new.is_anything()) {
            (true, true) => Vec::new(),
            (true, _) | (_, true) if self.side == Side::Inferred => Vec::new(),
            (false, true) => vec![Kind::Widened("can now be anything".into()).into()],
            (true, _) if is != Types::ANY => {
                vec![Kind::Narrowed(format!("could be anything, and now has to be {is}")).into()]
            }
            _ => {
                let mut changes = Vec::from_iter(compare_types(&old, &new).map(Change::from));
                for kind in Types::KINDS.into_iter().filter(|kind| was.meets(*kind) && is.meets(*kind)) {
                    changes.extend(self.choices(&old, &new, kind)?);
                }
                let has_changed = changes.iter().any(|change| change.kind.is_structural());
                changes.extend(self.overlaps(&old, &new, has_changed).map(Change::from));
                changes
            }
        };
        if self.side != Side::Inferred {
            changes.extend(annotations::compare(&old, &new).into_iter().map(Change::from));
        }
        Some(changes)
    }

    fn have_same_definitions(&self) -> bool {
        ["$defs", "definitions"].into_iter().all(|key| self.old.root[key] == self.new.root[key])
    }

    fn tidied(&mut self, changes: Vec<Change>) -> Rc<[Change]> {
        self.budget.spend(changes.len());
        let (mut kept, mut counts) = (Vec::new(), [0; 3]);
        for change in changes {
            let count = &mut counts[change.kind.impact(self.side) as usize];
            if *count < MAX_CHANGES && !kept.contains(&change) {
                *count += 1;
                kept.push(change);
            }
        }
        kept.into()
    }
}

/// A bare reference stands for its target, so that a recursive schema is known again at its first return.
pub(crate) fn addresses(document: Document<'_>, schemas: &[&Value]) -> Vec<*const Value> {
    let address = |schema: &&Value| {
        let reference =
            schema["$ref"].as_str().filter(|_| schema.as_object().is_some_and(|only| only.len() == 1));
        std::ptr::from_ref(reference.and_then(|reference| document.resolve(reference)).unwrap_or(*schema))
    };
    let mut addresses: Vec<_> = schemas.iter().map(address).collect();
    addresses.sort_unstable();
    addresses.dedup();
    addresses
}

fn refers(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => {
            members.iter().any(|(key, inner)| key == "$ref" || key.ends_with("Ref") || refers(inner))
        }
        Value::Array(items) => items.iter().any(refers),
        _ => false,
    }
}

fn compare_types(old: &Form<'_>, new: &Form<'_>) -> Option<Kind> {
    let (was, is) = (old.types(), new.types());
    // A schema with `properties` and no `type` was never meant to take a number.
    let is_implied = |form: &Form<'_>| form.types() == Types::ANY && !form.is_anything();
    match (was.without(is.kinds()), is.without(was.kinds())) {
        (Types::NONE, Types::NONE) => None,
        (_, Types::NONE) if is_implied(old) => Some(Kind::PerhapsNarrowed(format!("now has to be {is}"))),
        (Types::NONE, _) if is_implied(new) => {
            Some(Kind::PerhapsWidened(format!("no longer has to be {was}")))
        }
        (lost, Types::NONE) => Some(Kind::Narrowed(format!("can no longer be {lost}"))),
        (Types::NONE, gained) => Some(Kind::Widened(format!("can now also be {gained}"))),
        _ => Some(Kind::Retyped(format!("was {was}, and is now {is}"))),
    }
}
