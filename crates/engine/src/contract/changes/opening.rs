//! Changes in revisions and capabilities.

use std::collections::{BTreeMap, BTreeSet};

use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::compare::quoted;
use seatrial_wire::{Revision, message::Object};
use serde_json::Value;

use crate::contract::Contract;

/// They mean the same in both eras.
const LASTING: [&str; 4] = ["tools", "resources", "prompts", "completions"];
/// They only hold other capabilities.
const CONTAINERS: [&str; 2] = ["experimental", "extensions"];

pub(super) fn changes(old: &Contract, new: &Contract, absent: &BTreeMap<Revision, String>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (revision, why) in absent.iter().rev().filter(|(revision, _)| old.revisions.contains_key(revision)) {
        let finding = rule::REVISION_REMOVED.finding(format!("revision {revision} is no longer spoken"));
        findings.push(
            finding.about(revision.as_str()).showing_all(Some(why.clone()).filter(|why| !why.is_empty())),
        );
    }
    for revision in new
        .revisions
        .keys()
        .rev()
        .filter(|revision| !old.revisions.contains_key(revision) && old.would_show(**revision))
    {
        findings
            .push(rule::ADDED.finding(format!("revision {revision} is now spoken")).about(revision.as_str()));
    }
    let shared = old
        .revisions
        .iter()
        .rev()
        .filter_map(|(revision, was)| Some((*revision, was, new.revisions.get(revision)?)));
    for (revision, was, is) in shared.clone() {
        for finding in of_capabilities("", &was.capabilities, &is.capabilities) {
            match findings.iter_mut().find(|known| known.message == finding.message) {
                Some(known) => known.revisions.push(revision),
                None => findings.push(finding.in_revision(Some(revision))),
            }
        }
    }
    if shared.count() == 0 {
        let [was, is] = [old, new].map(|contract| {
            let all =
                contract.revisions.values().next_back().into_iter().flat_map(|spoken| &spoken.capabilities);
            all.filter(|(name, value)| LASTING.contains(&name.as_str()) && is_on(value))
                .map(|(name, _)| (name.clone(), true.into()))
                .collect()
        });
        findings.extend(of_capabilities("", &was, &is));
    }
    findings
}

fn is_on(value: &Value) -> bool {
    !matches!(value, Value::Null | Value::Bool(false))
}

fn of_capabilities(parent: &str, old: &Object, new: &Object) -> Vec<Finding> {
    let (nothing, mut findings) = (Value::Object(Object::new()), Vec::new());
    for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let path = format!("{parent}{name}");
        let empty = CONTAINERS.contains(&path.as_str()).then_some(&nothing);
        let (rule, said) = match [old, new].map(|all| all.get(name).filter(|value| is_on(value)).or(empty)) {
            [was, is] if was == is => continue,
            [Some(Value::Object(was)), Some(Value::Object(is))] => {
                findings.extend(of_capabilities(&format!("{path}."), was, is));
                continue;
            }
            [Some(_), None] => (&rule::CAPABILITY_REMOVED, "was removed".into()),
            [None, _] => (&rule::ADDED, "was added".into()),
            [Some(was), Some(is)] => (
                &rule::UNCLASSED,
                format!("went from {} to {}", quoted(&was.to_string()), quoted(&is.to_string())),
            ),
        };
        findings.push(rule.finding(format!("capability {} {said}", quoted(&path))).about(&path));
    }
    findings
}
