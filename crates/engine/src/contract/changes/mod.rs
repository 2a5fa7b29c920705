//! How one contract differs from another, as findings.

mod item;
mod opening;
mod renames;
mod schemas;
mod words;

use std::collections::BTreeMap;

use seatrial_rules::{Finding, Rule, catalogue as rule};
use seatrial_shape::compare::quoted;
use seatrial_wire::{ListKind, Revision};

pub(super) use self::schemas::{inferred, rename_hint, result_place};
use self::{item::Item, renames::renames, words::word_diff};
use super::{Contract, model::Ignored};

/// `absent` has the revisions that `new` is known not to speak, each with the evidence if there is any.
pub(super) fn changes(
    old: &Contract,
    new: &Contract,
    absent: &BTreeMap<Revision, String>,
    ignored: &Ignored,
) -> Vec<Finding> {
    let mut findings = opening::changes(old, new, absent);
    findings.extend(
        reworded(
            &rule::INSTRUCTIONS_CHANGED,
            "the server's instructions",
            &old.instructions,
            &new.instructions,
        )
        .map(|finding| finding.about("instructions")),
    );
    for kind in [ListKind::Tools, ListKind::Prompts, ListKind::Templates, ListKind::Resources] {
        findings.extend(of_list(kind, old, new, ignored));
    }
    findings
}

fn of_list(kind: ListKind, old: &Contract, new: &Contract, ignored: &Ignored) -> Vec<Finding> {
    let (was, is, mut findings) = (old.items(kind), new.items(kind), Vec::new());
    let [lost, gained] = [(was, is), (is, was)].map(|(these, those)| {
        these
            .iter()
            .filter(|(name, _)| !those.contains_key(*name) && !ignored.covers(kind, name))
            .collect::<Vec<_>>()
    });
    let (renames, mut respellings) = (renames(&lost, &gained), Vec::new());
    for (name, _) in &lost {
        let respelled = gained.iter().find(|(other, _)| {
            kind == ListKind::Templates && without_variables(other) == without_variables(name)
        });
        respellings.extend(respelled.map(|(other, _)| *other));
        let (rule, said) = match (kind, respelled) {
            (_, Some((other, _))) => (&rule::UNCLASSED, format!("is now spelled {}", quoted(other))),
            (ListKind::Tools, _) => (&rule::TOOL_REMOVED, "was removed".into()),
            (ListKind::Prompts, _) => (&rule::PROMPT_REMOVED, "was removed".into()),
            (ListKind::Templates, _) => (&rule::TEMPLATE_REMOVED, "was removed".into()),
            (ListKind::Resources, _) => (&rule::RESOURCE_REMOVED, "is no longer listed".into()),
        };
        let hint = rename_hint(renames.get(name.as_str()).copied().filter(|_| respelled.is_none()));
        findings.push(rule.finding(format!("{} {} {said}{hint}", kind.noun(), quoted(name))).about(name));
    }
    for (name, old) in was.iter().filter(|(name, _)| !ignored.covers(kind, name)) {
        if let Some(new) = is.get(name).filter(|new| *new != old) {
            findings.extend(Item { kind, name }.changes(old, new));
        }
    }
    let added = gained.iter().filter(|(name, _)| !respellings.contains(name)).map(|(name, item)| {
        let description =
            item.get("description").and_then(|text| text.as_str()).filter(|_| kind == ListKind::Tools);
        let finding = rule::ADDED.finding(format!("{} {} was added", kind.noun(), quoted(name)));
        finding.about(name).showing_all(word_diff("", description.unwrap_or_default()))
    });
    findings.extend(added);
    findings
}

/// `users://{id}` and `users://{user_id}` stand for the same URIs. The names in a query are part of them.
fn without_variables(template: &str) -> String {
    let is_named = |variable: &str| variable.starts_with(['?', '&', ';']);
    let pieces = template.split('{').map(|piece| match piece.split_once('}') {
        Some((variable, rest)) if !is_named(variable) => {
            variable.replace(|c: char| c.is_alphanumeric() || c == '_', "") + "}" + rest
        }
        _ => piece.to_owned(),
    });
    pieces.collect::<Vec<_>>().join("{")
}

/// `what` is the text's owner and kind, as in "tool `search`: its description".
fn reworded(rule: &'static Rule, what: &str, old: &str, new: &str) -> Option<Finding> {
    if old == new {
        return None;
    }
    let passages = word_diff(old, new);
    let (rule, how) = match (old.trim(), new.trim()) {
        _ if passages.is_empty() => (&rule::LABEL_CHANGED, "changed only in white space"),
        ("", _) => (rule, "appeared"),
        (_, "") => (rule, "went away"),
        _ => (rule, "changed"),
    };
    Some(rule.finding(format!("{what} {how}")).showing_all(passages))
}
