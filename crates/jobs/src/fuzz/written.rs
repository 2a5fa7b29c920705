//! A failure as a finding, as a command, and as a test.

use std::time::Duration;

use seatrial_engine::{
    files::write::{flow, scalar},
    selection::{Selected, shell_word},
};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::compare::quoted;
use seatrial_wire::{Revision, mask::Mask, text};
use serde_json::Value;

use super::{
    escape::{MARKER, SECRET},
    judge::Sort,
    reduce::Failure,
    rig::{Step, TMP, map_texts, replaced},
};

/// From this length, a run of one letter is left to the shell to write out.
const LONG_RUN: usize = 200;
const STEPS_SHOWN: usize = 6;
/// How often a saved test asks again for a fault that comes after the reply.
const LATE_REQUESTS: usize = 500;

impl Failure {
    pub fn finding(&self) -> Finding {
        let (mut finding, tool) = (self.fault.finding.clone(), self.tool());
        if !self.is_confirmed && self.fault.sort == Sort::Hang {
            finding = rule::UNCONFIRMED.finding(finding.message).showing_all(finding.evidence);
        }
        let when = match self.steps.len() {
            _ if !self.is_confirmed => " once, and not again on a fresh server".to_owned(),
            1 if self.is_late => " just after the reply".to_owned(),
            1 if self.suspects.is_empty() => String::new(),
            1 if self.what.starts_with('`')
                && self.what.matches(", and `").count() + 1 == self.suspects.len() =>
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
        let line = selected.command_line(&["call", self.tool(), "--args", GAP], revision, mask);
        line.replacen(&format!("--args {GAP}"), &format!("--args {word}"), 1)
    }

    /// An item of `tests`. `None` where no test could show it.
    pub fn test(&self, timeout: Duration, mask: &Mask) -> Option<String> {
        let is_escape = self.fault.finding.rule.id == rule::PATH_ESCAPE.id;
        if !self.is_confirmed || is_escape && (self.fault.expect.is_none() || self.marker.is_none()) {
            return None;
        }
        let mut lines = vec![format!("- name: {}", scalar(&mask.text(&self.finding().message)))];
        lines.extend(is_escape.then(|| format!("  files: {{{MARKER}: {SECRET}, {SECRET}: {SECRET}}}")));
        lines.push("  steps:".into());
        let mut saved = Vec::<(&str, String)>::new();
        for (at, step) in self.steps.iter().enumerate() {
            let arguments = self
                .marker
                .as_ref()
                .map_or_else(|| step.arguments.clone(), |folder| replaced(&step.arguments, folder, TMP));
            lines.push(format!("    - call: {}", flow(&step.tool.as_str().into())));
            lines.push(format!(
                "      args: {}",
                with_variables(&mask.json(&arguments).unwrap_or(arguments), &saved)
            ));
            let is_last = at + 1 == self.steps.len();
            lines.extend(
                (is_last && self.fault.sort == Sort::Hang)
                    .then(|| format!("      timeout: {}s", timeout.as_secs_f64())),
            );
            lines.push(format!(
                "      expect: {{{}}}",
                self.fault.expect.as_deref().filter(|_| is_last).unwrap_or("error: any")
            ));
            let savings = used_later(step, &self.steps[at + 1..]).map(|(value, query)| {
                saved.push((value, format!("id{}", saved.len() + 1)));
                format!("id{}: {}", saved.len(), scalar(query))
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

/// The strings in a step's result that later steps send, each with its query.
fn used_later<'a>(step: &'a Step, later: &'a [Step]) -> impl Iterator<Item = (&'a str, &'a str)> {
    let sent: String = later.iter().map(|step| step.arguments.to_string()).collect();
    let made =
        step.made.iter().filter(move |crop| !crop.query.is_empty() && sent.contains(&crop.value.to_string()));
    made.filter_map(|crop| Some((crop.value.as_str()?, crop.query.as_str())))
}

fn with_variables(arguments: &Value, saved: &[(&str, String)]) -> String {
    let variable = |text: &str| {
        saved
            .iter()
            .find(|(value, _)| *value == text)
            .map_or(text.into(), |(_, name)| format!("{{{{{name}}}}}").into())
    };
    let variables = saved.iter().map(|(_, name)| format!("{{{{{name}}}}}")).chain([TMP.to_owned()]);
    variables.fold(flow(&map_texts(arguments, &variable)), |text, variable| {
        text.replace(&format!("\\\\{variable}"), &variable)
    })
}

fn abridged(text: &str) -> Value {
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
