//! The members of an object, and the items of a list.

use serde_json::Value;

use super::{
    Comparer,
    branch::Branch,
    change::{Change, Kind, Side, quoted},
};
use crate::spelling::are_alike;

/// Beyond this many pairs of a lost and a gained member, no rename is looked for.
const MAX_RENAME_PAIRS: usize = 400;

impl<'a> Comparer<'a> {
    pub(super) fn members(&mut self, old: &Branch<'a>, new: &Branch<'a>) -> Vec<Change> {
        let (was, is, were_due, are_due) = (old.names(), new.names(), old.required(), new.required());
        let (lost, gained): (Vec<_>, Vec<_>) =
            (was.difference(&is).copied().collect(), is.difference(&was).copied().collect());
        let [old_others, new_others] =
            [old, new].map(|branch| branch.all("additionalProperties").collect::<Vec<_>>());
        let [was_closed, is_closed] =
            [&old_others, &new_others].map(|others| others.contains(&&Value::Bool(false)));
        let was_map = !was_closed
            && old_others.iter().any(|others| others.as_object().is_some_and(|any| !any.is_empty()));
        let mut changes = Vec::new();
        for &name in was.union(&is) {
            let step = format!(".{name}");
            let kind = match (
                was.contains(name),
                is.contains(name),
                were_due.contains(name),
                are_due.contains(name),
            ) {
                (_, false, false, _) if self.side == Side::Inferred => {
                    let renamed = self.renamed((old, new), name, &lost, &gained);
                    renamed.map(|new| {
                        Kind::Unclassed(format!("is no longer seen; renamed to {}?", quoted(&new)))
                    })
                }
                (_, false, ..) => {
                    Some(Kind::Removed { renamed: self.renamed((old, new), name, &lost, &gained) })
                }
                (false, _, _, required) => Some(Kind::Added { required }),
                (_, _, false, true) => Some(Kind::Required),
                (_, _, true, false) => Some(Kind::Optional),
                _ => None,
            };
            changes.extend(kind.map(|kind| Change { path: step.clone(), kind }));
            if is.contains(name) && (was.contains(name) || was_map) {
                let within = self.node(&old.member(name), &new.member(name));
                let counts = |change: &&Change| was.contains(name) || change.kind.is_structural();
                changes.extend(within.iter().filter(counts).map(|change| change.under(&step)));
            }
        }
        // At the root that is a tool with no arguments, but further in it is an object of any form.
        if was.is_empty() && !gained.is_empty() && !was_closed && !was_map && self.depth > 1 {
            changes
                .push(Kind::PerhapsNarrowed("could have any members, and now describes some".into()).into());
        }
        match (was_closed, is_closed) {
            (true, true) => {}
            (true, false) => changes.push(Kind::Opened.into()),
            (false, true) => changes
                .push(Kind::Narrowed("can no longer have members that are not described".into()).into()),
            (false, false) => {
                changes.extend(self.node(&old_others, &new_others).iter().map(|change| change.under(".*")))
            }
        }
        changes
    }

    /// A gained member with a like name, or else the only one with the same schema.
    fn renamed(
        &mut self,
        (old, new): (&Branch<'a>, &Branch<'a>),
        name: &str,
        lost: &[&str],
        gained: &[&str],
    ) -> Option<String> {
        if lost.len() * gained.len() > MAX_RENAME_PAIRS {
            return None;
        }
        if let Some(alike) = gained.iter().find(|candidate| are_alike(name, candidate)) {
            return Some((*alike).to_owned());
        }
        let free = gained.iter().filter(|candidate| !lost.iter().any(|other| are_alike(other, candidate)));
        let mut same = Vec::new();
        for candidate in free {
            let changes = self.node(&old.member(name), &new.member(candidate));
            let is_reworded =
                changes.iter().any(|change| matches!(change.kind, Kind::Text { keyword: "description", .. }));
            if !changes.iter().any(|change| change.kind.is_structural()) && (!is_reworded || lost.len() == 1)
            {
                same.push(*candidate);
            }
        }
        (same.len() == 1).then(|| same[0].to_owned())
    }

    pub(super) fn items(&mut self, old: &Branch<'a>, new: &Branch<'a>) -> Vec<Change> {
        let leading = old.tuple_length().max(new.tuple_length());
        let mut changes = Vec::new();
        for at in 0..=leading {
            let step = if at < leading { format!("[{at}]") } else { "[]".into() };
            changes.extend(self.node(&old.item(at), &new.item(at)).iter().map(|change| change.under(&step)));
        }
        changes
    }
}
