//! Changes in the definition of one tool, prompt, resource or template.

use std::collections::BTreeSet;

use seatrial_rules::{Finding, Rule, catalogue as rule};
use seatrial_shape::compare::{Side, quoted};
use seatrial_wire::{ListKind, message::Object};
use serde_json::{Value, json};

use super::{reworded, words::word_diff};

/// Each with what it is when it is left out, which is also the riskier.
const HINTS: [(&str, bool); 4] =
    [("readOnlyHint", false), ("destructiveHint", true), ("idempotentHint", false), ("openWorldHint", true)];

#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub kind: ListKind,
    pub name: &'a str,
}

impl Item<'_> {
    /// The start of a message.
    pub fn says(self, what: &str) -> String {
        format!("{} {}: {what}", self.kind.noun(), quoted(self.name))
    }

    pub fn finding(self, rule: &'static Rule, what: &str) -> Finding {
        rule.finding(self.says(what)).about(self.name)
    }

    pub fn changes(self, old: &Object, new: &Object) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (key, was, is) in differing(old, new) {
            match (self.kind, key) {
                (ListKind::Tools, "inputSchema") => findings.extend(self.of_schema(was, is, Side::Input)),
                (ListKind::Tools, "outputSchema") => match (was, is) {
                    (Value::Null, _) => {
                        findings.push(self.finding(&rule::ADDED, "it now has an outputSchema"))
                    }
                    (_, Value::Null) => {
                        findings.push(self.finding(&rule::OUTPUT_WIDENED, "it no longer has an outputSchema"))
                    }
                    _ => findings.extend(self.of_schema(was, is, Side::Output)),
                },
                (ListKind::Tools, "annotations") => findings.extend(self.of_hints(was, is)),
                (ListKind::Tools, "execution") => findings.extend(self.of_execution(was, is)),
                (ListKind::Prompts, "arguments") => {
                    findings.extend(self.of_schema(&as_schema(was), &as_schema(is), Side::Input))
                }
                _ => findings.extend(self.of_member(key, was, is)),
            }
        }
        findings
    }

    fn of_member(self, key: &str, old: &Value, new: &Value) -> Option<Finding> {
        let [was, is] = [old, new].map(|value| match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => format!("{other:#}"),
        });
        let finding = match key {
            "description" => reworded(&rule::DESCRIPTION_CHANGED, &self.says("its description"), &was, &is)?,
            "title" | "name" | "annotations.title" => {
                reworded(&rule::LABEL_CHANGED, &self.says(&format!("its {key}")), &was, &is)?
            }
            "icons" => rule::LABEL_CHANGED.finding(self.says("its icons changed")),
            _ => rule::UNCLASSED
                .finding(self.says(&format!("its {} changed", quoted(key))))
                .showing_all(word_diff(&was, &is)),
        };
        Some(finding.about(self.name))
    }

    fn of_hints(self, old: &Value, new: &Value) -> Vec<Finding> {
        let is_read_only = [old, new].iter().any(|hints| hints["readOnlyHint"] == true);
        let changed = HINTS.into_iter().filter_map(|(hint, risky)| {
            let [was, is] = [old, new].map(|hints| hints[hint].as_bool().unwrap_or(risky));
            let unset = if new[hint].is_boolean() { "" } else { ", by default" };
            let (rule, said) = match hint {
                _ if was == is => return None,
                "readOnlyHint" if was => {
                    (&rule::NO_LONGER_READ_ONLY, "it is no longer marked read-only (`readOnlyHint`)".into())
                }
                // These two speak only of tools that write.
                "destructiveHint" | "idempotentHint" if is_read_only => return None,
                _ if is == risky => (&rule::HINT_CHANGED, format!("`{hint}` is now {is}{unset}")),
                _ => (&rule::ADDED, format!("`{hint}` is now {is}")),
            };
            Some(self.finding(rule, &said))
        });
        changed.chain(self.of_others("annotations", old, new, &HINTS.map(|(hint, _)| hint))).collect()
    }

    fn of_execution(self, old: &Value, new: &Value) -> Vec<Finding> {
        let [was, is] = [old, new].map(|execution| execution["taskSupport"].as_str().unwrap_or("forbidden"));
        let changed = match (was, is) {
            _ if was == is => None,
            (_, "required") => Some(self.finding(&rule::INPUT_NARROWED, "it now has to be called as a task")),
            (_, "optional") => {
                Some(self.finding(&rule::INPUT_WIDENED, "it can now be called both plainly and as a task"))
            }
            _ => Some(self.finding(
                &rule::UNCLASSED,
                &format!("its `taskSupport` went from {} to {}", quoted(was), quoted(is)),
            )),
        };
        changed.into_iter().chain(self.of_others("execution", old, new, &["taskSupport"])).collect()
    }

    fn of_others(self, parent: &str, old: &Value, new: &Value, known: &[&str]) -> Vec<Finding> {
        let nothing = Object::new();
        let others = differing(old.as_object().unwrap_or(&nothing), new.as_object().unwrap_or(&nothing));
        others
            .filter(|(key, ..)| !known.contains(key))
            .filter_map(|(key, was, is)| self.of_member(&format!("{parent}.{key}"), was, is))
            .collect()
    }
}

fn differing<'a>(old: &'a Object, new: &'a Object) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let members = keys.into_iter().map(|key| {
        (key.as_str(), old.get(key).unwrap_or(&Value::Null), new.get(key).unwrap_or(&Value::Null))
    });
    members.filter(|(_, was, is)| was != is)
}

/// A prompt's arguments, in the form that a tool's have.
fn as_schema(arguments: &Value) -> Value {
    let named = || {
        arguments
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|one| Some((one["name"].as_str()?, one.as_object()?)))
    };
    let rest = |argument: &Object| {
        let kept = argument
            .iter()
            .filter(|(key, value)| !matches!(key.as_str(), "name" | "required") && !value.is_null());
        kept.map(|(key, value)| (key.clone(), value.clone())).collect::<Value>()
    };
    let required = named()
        .filter(|(_, argument)| argument.get("required") == Some(&Value::Bool(true)))
        .map(|(name, _)| name);
    let properties: Value = named().map(|(name, argument)| (name, rest(argument))).collect();
    json!({"type": "object", "properties": properties, "required": required.collect::<Value>()})
}
