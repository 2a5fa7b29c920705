//! A failure as a finding, as a command, and as a test.

use std::time::Duration;

use seatrial_engine::{
    files::write::{flow, scalar},
    selection::{Selected, shell_word},
};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::compare::quoted;
use seatrial_wire::{
    Revision,
    mask::{MASKED, Mask},
    text,
};
use serde_json::Value;

use super::{
    aliases::{Aliases, sent_from},
    escape::{MARKER, SECRET},
    judge::Sort,
    reduce::Failure,
    rig::{TMP, map_texts, replaced},
};

/// From this length, a run of one letter is left to the shell to write out.
const LONG_RUN: usize = 200;
const STEPS_SHOWN: usize = 6;
/// How often a saved test asks again for a fault that comes after the reply.
const LATE_REQUESTS: usize = 500;

impl Failure {
    pub fn finding(&self) -> Finding {
        let (mut finding, tool) = (self.fault.finding.clone(), self.tool());
        if self.is_refuted && self.fault.sort == Sort::Hang {
            finding = rule::UNCONFIRMED.finding(finding.message).showing_all(finding.evidence);
        }
        let when = match self.steps.len() {
            _ if self.is_refuted => " once, and not again on a fresh server".to_owned(),
            _ if !self.is_confirmed => "; the run could not try it again".to_owned(),
            1 if self.is_late => " just after the reply".to_owned(),
            1 if self.suspects.is_empty() => String::new(),
            1 if self.what.starts_with('`')
                && self.what.matches(", and `").count() + 1 == self.suspects.len()
                // Shrinking may have left only one of "quotes and a backslash".
                && !self.what.replace(", and `", "").contains(" and ") =>
            {
                format!(" when {}", self.what)
            }
            1 => format!(
                ", because of {}",
                self.suspects.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(" and ")
            ),
            calls => format!(" after {}", text::count(calls - 1, "earlier call")),
        };
        finding.message = format!("tool {}: {}{when}", quoted(tool), finding.message);
        let skipped = self.steps.len().saturating_sub(STEPS_SHOWN);
        let calls = self.steps[skipped..].iter().map(|step| {
            format!("> {} {}", step.tool, text::json_excerpt(&map_texts(&step.arguments, &abridged)))
        });
        let first = (skipped > 0).then(|| format!("> {}, then", text::count(skipped, "call")));
        finding.evidence.retain(|line| !line.starts_with("> "));
        finding.evidence.splice(..0, first.into_iter().chain(calls));
        finding.evidence.extend((self.cases > 1).then(|| format!("seen in {} cases", self.cases)));
        finding.evidence.extend(
            (finding.rule.id == rule::PATH_ESCAPE.id)
                .then(|| "the marker has been removed; any file out there will do".into()),
        );
        finding.subjects.clear();
        finding.about(tool)
    }

    /// The last call, as a line for a POSIX shell.
    pub fn command(&self, selected: &Selected, revision: Option<Revision>, mask: &Mask) -> String {
        const GAP: &str = "ARGUMENTS";
        let arguments = self.steps.last().map_or(&Value::Null, |step| &step.arguments);
        let json = mask.json(arguments).as_ref().unwrap_or(arguments).to_string();
        let word = shortened(&shell_word(&text::escape_line(&json)));
        // Beside a result, a broken rule fails `call` only on request.
        let is_beside_result = self.fault.sort == Sort::Reply && self.fault.finding.rule.family() != "fuzz";
        let strictly = if is_beside_result { &["--fail-on", "error"][..] } else { &[] };
        let line = selected.command_line(
            &[&["call", self.tool(), "--args", GAP], strictly].concat(),
            revision,
            mask,
        );
        line.replacen(&format!("--args {GAP}"), &format!("--args {word}"), 1)
    }

    /// An item of `tests`. `None` where no test could show it.
    pub fn test(&self, timeout: Duration, mask: &Mask) -> Option<String> {
        let is_escape = self.fault.finding.rule.id == rule::PATH_ESCAPE.id;
        if self.is_refuted || is_escape && (self.fault.expect.is_none() || self.marker.is_none()) {
            return None;
        }
        let mut lines = vec![format!("- name: {}", scalar(&mask.text(&self.finding().message)))];
        lines.extend(is_escape.then(|| format!("  files: {{{MARKER}: {SECRET}, {SECRET}: {SECRET}}}")));
        lines.push("  steps:".into());
        let (mut saved, mut variables) = (Aliases::default(), vec![TMP.to_owned()]);
        for (at, step) in self.steps.iter().enumerate() {
            let arguments = self
                .marker
                .as_ref()
                .map_or_else(|| step.arguments.clone(), |folder| replaced(&step.arguments, folder, TMP));
            lines.push(format!("    - call: {}", flow(&step.tool.as_str().into())));
            let masked = mask.json(&arguments);
            let arguments =
                masked.map_or(arguments, |masked| from_environment("secret", &masked, &mut variables));
            lines.push(format!("      args: {}", with_variables(&saved.apply(&arguments), &variables)));
            let is_last = at + 1 == self.steps.len();
            lines.extend(
                (is_last && self.fault.sort == Sort::Hang)
                    .then(|| format!("      timeout: {}s", timeout.as_secs_f64())),
            );
            lines.push(format!(
                "      expect: {{{}}}",
                mask.text(self.fault.expect.as_deref().filter(|_| is_last).unwrap_or("error: any"))
            ));
            let later = Value::from_iter(self.steps[at + 1..].iter().map(|later| later.arguments.clone()));
            let savings = sent_from(step, &later).map(|crop| {
                let name = format!("id{}", variables.len());
                variables.push(format!("{{{{{name}}}}}"));
                saved.add(crop, format!("{{{{{name}}}}}").into());
                format!("{name}: {}", scalar(&crop.query))
            });
            let savings = savings.collect::<Vec<_>>().join(", ");
            lines.extend((!savings.is_empty()).then(|| format!("      save: {{{savings}}}")));
        }
        // What comes just after a reply is seen only by another request.
        lines.push(format!(
            "    - list: tools{}",
            if self.is_late { format!("\n      repeat: {LATE_REQUESTS}") } else { String::new() }
        ));
        Some(lines.iter().map(|line| format!("  {}\n", line.replace('\n', "\n  "))).collect())
    }
}

/// With a variable for each masked secret, so that the test asks for it rather than sending the mask.
fn from_environment(name: &str, masked: &Value, variables: &mut Vec<String>) -> Value {
    match masked {
        Value::String(text) if text.contains(MASKED) => {
            let name = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let variable = format!("{{{{env.{name}}}}}");
            variables.push(variable.clone());
            text.replace(MASKED, &variable).into()
        }
        Value::Array(items) => items.iter().map(|item| from_environment(name, item, variables)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key, from_environment(key, member, variables))).collect()
        }
        other => other.clone(),
    }
}

/// Any other `{{` is left escaped.
fn with_variables(arguments: &Value, variables: &[String]) -> String {
    variables
        .iter()
        .fold(flow(arguments), |text, variable| text.replace(&format!("\\\\{variable}"), variable))
}

pub(super) fn abridged(text: &str) -> Value {
    match text.chars().count() {
        length @ LONG_RUN.. => format!("{} ({length} characters)", text::clip(text, 20)).into(),
        _ => text.into(),
    }
}

/// `word` is in single quotes.
fn shortened(word: &str) -> String {
    let runs = word.as_bytes().chunk_by(|a, b| (*a == b'a') == (*b == b'a'));
    let written = runs.map(|run| match run {
        [b'a', ..] if run.len() >= LONG_RUN => format!(r#"'"$(printf %0{}d 0 | tr 0 a)"'"#, run.len()),
        _ => String::from_utf8_lossy(run).into_owned(),
    });
    written.collect()
}
