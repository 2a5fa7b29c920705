//! A change in a schema, as a finding.

use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::compare::{Change, Impact, Kind, Side, compare, quoted};
use seatrial_wire::ListKind;
use serde_json::Value;

use super::{item::Item, reworded, words::word_diff};

/// For the shapes of a tool's results in two lockfiles.
pub fn inferred(tool: &str, old: &Value, new: &Value) -> Vec<Finding> {
    Item { kind: ListKind::Tools, name: tool }.of_schema(old, new, Side::Inferred)
}

pub fn rename_hint(renamed: Option<&str>) -> String {
    renamed.map(|name| format!("; renamed to {}?", quoted(name))).unwrap_or_default()
}

pub fn result_place(path: &str) -> String {
    match path.strip_prefix('.').unwrap_or(path) {
        "" => "its result".into(),
        field => format!("result field {}", quoted(field)),
    }
}

fn argument_place(path: &str) -> String {
    match path.strip_prefix('.').unwrap_or(path) {
        "" => "its input".into(),
        argument => format!("argument {}", quoted(argument)),
    }
}

impl Item<'_> {
    pub(super) fn of_schema(self, old: &Value, new: &Value, side: Side) -> Vec<Finding> {
        let is_title = |change: &Change| matches!(change.kind, Kind::Text { keyword: "title", .. });
        let (mut changes, mut titles) = (compare(old, new, side), None);
        // Libraries make titles up from names, and change them all at once.
        let retitled = changes.iter().filter(|change| is_title(change)).count();
        if retitled > 1 {
            let whose = if side == Side::Input { "input" } else { "result" };
            titles = Some(
                self.finding(&rule::LABEL_CHANGED, &format!("{retitled} titles in its {whose} changed")),
            );
            changes.retain(|change| !is_title(change));
        }
        changes.into_iter().filter_map(|change| self.of_change(change, side)).chain(titles).collect()
    }

    fn of_change(self, Change { path, kind }: Change, side: Side) -> Option<Finding> {
        let is_input = side == Side::Input;
        let place = if is_input { argument_place(&path) } else { result_place(&path) };
        let general = match (kind.impact(side), is_input) {
            (Impact::Doubtful, _) => &rule::UNCLASSED,
            (Impact::Breaking, true) => &rule::INPUT_NARROWED,
            (Impact::Breaking, false) => &rule::OUTPUT_WIDENED,
            (Impact::Compatible, true) => &rule::INPUT_WIDENED,
            (Impact::Compatible, false) => &rule::OUTPUT_NARROWED,
        };
        let (rule, said) = match kind {
            Kind::Removed { renamed } => {
                let rule = if is_input { &rule::ARGUMENT_REMOVED } else { &rule::FIELD_REMOVED };
                (rule, format!("was removed{}", rename_hint(renamed.as_deref())))
            }
            Kind::Added { required: true } if is_input => {
                (&rule::ARGUMENT_REQUIRED, "is new, and required".into())
            }
            Kind::Added { .. } => (&rule::ADDED, "was added".into()),
            Kind::Required if is_input => (&rule::ARGUMENT_REQUIRED, "is now required".into()),
            Kind::Required => (general, "is now always there".into()),
            Kind::Optional => {
                (general, if is_input { "is now optional" } else { "can now be missing" }.into())
            }
            Kind::Opened => (&rule::ADDED, "can now have members that are not described".into()),
            Kind::Narrowed(said) | Kind::Widened(said) | Kind::Retyped(said) => (general, said),
            Kind::PerhapsNarrowed(said) | Kind::PerhapsWidened(said) | Kind::Unclassed(said) => {
                (general, said)
            }
            Kind::Text { keyword, old, new } => {
                let rule = if keyword == "title" { &rule::LABEL_CHANGED } else { &rule::DESCRIPTION_CHANGED };
                return Some(
                    reworded(rule, &self.says(&format!("the {keyword} of {place}")), &old, &new)?
                        .about(self.name),
                );
            }
            Kind::Default { old, new } => {
                let how = if old.is_empty() {
                    "appeared"
                } else if new.is_empty() {
                    "went away"
                } else {
                    "changed"
                };
                let finding = self.finding(&rule::DEFAULT_CHANGED, &format!("the default of {place} {how}"));
                return Some(finding.showing_all(word_diff(&old, &new)));
            }
        };
        Some(self.finding(rule, &format!("{place} {said}")))
    }
}
