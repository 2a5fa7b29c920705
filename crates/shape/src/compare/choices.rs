//! The values of one JSON type: those that are listed, and which open branch stands for which.

use serde_json::Value;

use super::{
    Comparer,
    branch::{Branch, Outline, Values},
    change::{Change, Impact, Kind, Side, quoted, some_values},
    form::Form,
    limits,
};
use crate::{canonical, types::Types};

static WORDS: [Value; 3] = [Value::Null, Value::Bool(false), Value::Bool(true)];

/// What a form allows of one type.
struct Choices<'f, 'a> {
    listed: Values<'a>,
    open: Vec<&'f Branch<'a>>,
}

impl<'f, 'a> Choices<'f, 'a> {
    fn of(form: &'f Form<'a>, kind: Types) -> Self {
        let (mut listed, mut open) = (Values::new(), Vec::new());
        for branch in form.branches.iter().filter(|branch| branch.types.meets(kind)) {
            let candidates: Option<Vec<&Value>> = match (&branch.values, kind) {
                (_, Types::OBJECT | Types::ARRAY) => None,
                (Some(values), _) => Some(values.values().copied().collect()),
                (None, Types::NULL | Types::BOOLEAN) => Some(WORDS.iter().collect()),
                (None, _) => None,
            };
            let judged = candidates.and_then(|all| {
                let of_kind = all.into_iter().filter(|value| kind.meets(Types::of(value)));
                of_kind.map(|value| Some(branch.admits(value)?.then_some(value))).collect::<Option<Vec<_>>>()
            });
            match judged {
                Some(valid) => {
                    listed.extend(valid.into_iter().flatten().map(|value| (canonical::text(value), value)))
                }
                None => open.push(branch),
            }
        }
        Self { listed, open }
    }

    fn admits(&self, value: &Value) -> Option<bool> {
        if self.listed.contains_key(&canonical::text(value)) {
            return Some(true);
        }
        let verdicts: Vec<_> = self.open.iter().map(|branch| branch.admits(value)).collect();
        [Some(true), None].into_iter().find(|verdict| verdicts.contains(verdict)).unwrap_or(Some(false))
    }

    /// Says which of its listed values `other` lacks, surely or perhaps.
    fn lacking_in(
        &self,
        other: &Self,
        words: &str,
        sure: fn(String) -> Kind,
        unsure: fn(String) -> Kind,
    ) -> Vec<Kind> {
        let with = |verdict: Option<bool>| {
            let values: Vec<_> =
                self.listed.values().copied().filter(|value| other.admits(value) == verdict).collect();
            (!values.is_empty()).then(|| some_values(values))
        };
        let surely = with(Some(false)).map(|values| sure(format!("can {words} be {values}")));
        surely
            .into_iter()
            .chain(with(None).map(|values| unsure(format!("can perhaps {words} be {values}"))))
            .collect()
    }

    /// Whether its open branches allow more than `other` lists.
    fn exceeds(&self, other: &Self) -> Option<bool> {
        let is_covered = |branch: &&Branch<'_>| {
            let few = branch.few_integers(other.listed.len());
            few.is_some_and(|all| {
                all.iter().all(|one| other.admits(one) == Some(true) || branch.admits(one) == Some(false))
            })
        };
        let is_plain = self.open.iter().all(|branch| branch.opaque.is_empty() && branch.values.is_none());
        is_plain.then(|| !self.open.iter().all(is_covered))
    }
}

impl<'a> Comparer<'a> {
    pub(super) fn choices(&mut self, old: &Form<'a>, new: &Form<'a>, kind: Types) -> Option<Vec<Change>> {
        let (old, new) = (Choices::of(old, kind), Choices::of(new, kind));
        self.budget.spend(old.listed.len() * new.open.len() + new.listed.len() * old.open.len())?;
        let mut kinds = old.lacking_in(&new, "no longer", Kind::Narrowed, Kind::PerhapsNarrowed);
        kinds.extend(new.lacking_in(&old, "now", Kind::Widened, Kind::PerhapsWidened));
        let listed = |choices: &Choices<'_, '_>| some_values(choices.listed.values().copied());
        let mut changes = Vec::new();
        match (old.open.as_slice(), new.open.as_slice()) {
            ([], []) => {}
            (_, []) => kinds.extend(match old.exceeds(&new) {
                Some(more) => more.then(|| Kind::Narrowed(format!("is now limited to {}", listed(&new)))),
                None => Some(Kind::Unclassed("has other conditions".into())),
            }),
            ([], _) => kinds.extend(match new.exceeds(&old) {
                Some(more) => {
                    more.then(|| Kind::Widened(format!("is no longer limited to {}", listed(&old))))
                }
                None => Some(Kind::Unclassed("has other conditions".into())),
            }),
            ([old], [new]) => changes = self.branches(old, new, kind),
            (old, new) => changes = self.variants(old, new, kind)?,
        }
        changes.extend(kinds.into_iter().map(Change::from));
        Some(changes)
    }

    fn branches(&mut self, old: &Branch<'a>, new: &Branch<'a>, kind: Types) -> Vec<Change> {
        let mut changes: Vec<_> = limits::compare(old, new, kind).into_iter().map(Change::from).collect();
        changes.extend(compare_listed(old, new, kind).into_iter().map(Change::from));
        match kind {
            Types::OBJECT => changes.extend(self.members(old, new)),
            Types::ARRAY => changes.extend(self.items(old, new)),
            _ => {}
        }
        let has_changed = changes.iter().any(|change| change.kind.is_structural());
        changes.extend(self.opaque(old, new, has_changed));
        changes
    }

    /// Each branch that has to be kept (the old of an input, the new of an output) is held to its likest on the other side.
    fn variants(&mut self, old: &[&Branch<'a>], new: &[&Branch<'a>], kind: Types) -> Option<Vec<Change>> {
        let (side, is_input) = (self.side, self.side == Side::Input);
        let outlines = [(old, self.old), (new, self.new)].map(|(branches, document)| {
            branches.iter().map(|branch| branch.outline(document)).collect::<Vec<_>>()
        });
        let [kept, others] =
            if is_input { [&outlines[0], &outlines[1]] } else { [&outlines[1], &outlines[0]] };
        let cost = |changes: &[Change]| {
            [Impact::Breaking, Impact::Doubtful, Impact::Compatible]
                .map(|impact| changes.iter().filter(|change| change.kind.impact(side) == impact).count())
        };
        let mut likest = Vec::new();
        for (at, outline) in kept.iter().enumerate() {
            let mut best: Option<(usize, Vec<Change>)> = None;
            // Branches usually keep their places, so its own is tried first.
            let places = (0..others.len()).map(|offset| (at + offset) % others.len());
            for other in places.filter(|other| !outline.excludes(&others[*other], kind)) {
                self.budget.spend(1)?;
                let (was, is) = if is_input { (at, other) } else { (other, at) };
                let changes = self.branches(old[was], new[is], kind);
                best = best.into_iter().chain([(other, changes)]).min_by_key(|(_, changes)| cost(changes));
                if best.as_ref().is_some_and(|(_, changes)| changes.is_empty()) {
                    break;
                }
            }
            likest.push(best);
        }
        // A result that fits a smaller old form may still be a larger one that has lost or retyped a field.
        for at in (0..kept.len()).filter(|_| !is_input && kind == Types::OBJECT) {
            let is_reshaped = likest[at].as_ref().is_some_and(|(its, changes)| {
                let mut others = likest.iter().flatten().filter(|(other, _)| other == its).skip(1);
                changes.iter().any(|change| change.kind.is_structural()) && others.next().is_some()
            });
            let is_left = |other: &usize| {
                !kept[at].excludes(&others[*other], kind)
                    && likest.iter().flatten().all(|(its, _)| its != other)
            };
            let left: Vec<_> = (0..others.len()).filter(|_| is_reshaped).filter(is_left).collect();
            self.budget.spend(left.len())?;
            let paired = left.into_iter().map(|other| (other, self.branches(old[other], new[at], kind)));
            likest[at] = paired.min_by_key(|(_, changes)| cost(changes)).or(likest[at].take());
        }
        let lost = |outline| Kind::Narrowed(format!("can no longer be {}", describe(outline, kind)));
        let gained = |outline| Kind::Widened(format!("can now also be {}", describe(outline, kind)));
        let is_taken = |other: usize| {
            likest.iter().flatten().any(|(its, changes)| *its == other && cost(changes)[0] == 0)
        };
        let mut all = Vec::new();
        for (outline, best) in kept.iter().zip(&likest) {
            match best {
                Some((_, changes)) if cost(changes)[0] == 0 => all.extend_from_slice(changes),
                // Several ranges or patterns may together cover what none does alone.
                Some(_) if others.len() > 1 && !matches!(kind, Types::OBJECT | Types::ARRAY) => {
                    all.push(Kind::Unclassed("has other alternatives".into()).into());
                }
                Some((other, changes)) if !is_taken(*other) => all.extend_from_slice(changes),
                _ => all.push(if is_input { lost(outline) } else { gained(outline) }.into()),
            }
        }
        let is_unused = |other: &usize| likest.iter().flatten().all(|(its, _)| its != other);
        let unused = (0..others.len()).filter(is_unused).map(|other| &others[other]);
        all.extend(
            unused.map(|outline| Change::from(if is_input { gained(outline) } else { lost(outline) })),
        );
        Some(all)
    }
}

fn describe(outline: &Outline<'_>, kind: Types) -> String {
    match outline.tags.iter().filter(|_| kind == Types::OBJECT).min_by_key(|(_, (values, _))| values.len()) {
        Some((name, (values, _))) => {
            format!("{kind} whose {} is {}", quoted(name), some_values(values.values().copied()))
        }
        None => format!("{kind} of another form"),
    }
}

/// For listed values that cannot be judged one by one.
fn compare_listed(old: &Branch<'_>, new: &Branch<'_>, kind: Types) -> Vec<Kind> {
    let beyond = |these: &Values<'_>, those: &Values<'_>| {
        let more =
            these.iter().filter(|(text, value)| kind.meets(Types::of(value)) && !those.contains_key(*text));
        Some(more.map(|(_, value)| *value).collect::<Vec<_>>())
            .filter(|more| !more.is_empty())
            .map(some_values)
    };
    let changes = match (&old.values, &new.values) {
        (None, None) => [None, None],
        (None, Some(is)) => {
            [beyond(is, &Values::new()).map(|all| Kind::Narrowed(format!("is now limited to {all}"))), None]
        }
        (Some(was), None) => [
            beyond(was, &Values::new()).map(|all| Kind::Widened(format!("is no longer limited to {all}"))),
            None,
        ],
        (Some(was), Some(is)) => [
            beyond(was, is).map(|lost| Kind::Narrowed(format!("can no longer be {lost}"))),
            beyond(is, was).map(|gained| Kind::Widened(format!("can now be {gained}"))),
        ],
    };
    changes.into_iter().flatten().collect()
}
