//! What one probe of `health` or `monitor` came to.

use std::{collections::BTreeMap, fmt, time::Duration};

use seatrial_rules::Severity;
use seatrial_wire::text::{self, count, escape_line};
use serde::{Deserialize, Serialize};

use crate::{
    case::Status,
    failure_text::render_details,
    model::Report,
    style::{BAD, DIM, DOUBTFUL, GOOD, paint},
    text::{TextOptions, render_finding},
};

/// Where servers differ, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Healthy,
    Degraded,
    Unauthorized,
    Unhealthy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Connect,
    List,
    Drift,
    Tests,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Drift {
    #[default]
    NotChecked,
    None,
    Compatible,
    Breaking,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Health {
    pub server: String,
    pub state: State,
    /// Why it is not healthy.
    pub reason: Option<String>,
    /// All that counts against the deadline.
    pub duration_ms: f64,
    /// Those that were begun.
    pub stages_ms: BTreeMap<Stage, f64>,
    pub tools: Option<usize>,
    pub drift: Drift,
    /// The first few differences from the lock, gravest first.
    pub changes: Vec<String>,
    /// The same for the same differences.
    #[serde(skip)]
    pub changes_digest: u64,
    pub tests_passed: usize,
    /// What was not checked, and why.
    pub not_checked: Vec<String>,
}

impl State {
    pub const ALL: [Self; 4] = [Self::Healthy, Self::Degraded, Self::Unauthorized, Self::Unhealthy];

    pub fn word(self) -> &'static str {
        ["healthy", "degraded", "unauthorized", "unhealthy"][self as usize]
    }

    pub fn is_up(self) -> bool {
        self <= Self::Degraded
    }

    pub fn painted(self) -> String {
        paint([GOOD, DOUBTFUL, DOUBTFUL, BAD][self as usize], self)
    }
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Connect, Self::List, Self::Drift, Self::Tests];

    pub fn word(self) -> &'static str {
        ["connect", "list", "drift", "tests"][self as usize]
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}

/// Below 10 ms, with a decimal.
pub fn milliseconds(ms: f64) -> String {
    if ms < 9.95 {
        format!("{ms:.1} ms")
    } else {
        text::duration(Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default())
    }
}

impl Health {
    /// The reason, or else what was found in order.
    pub fn gist(&self) -> String {
        let facts = [
            self.tools.map(|tools| count(tools, "tool")),
            (self.drift == Drift::None).then(|| "as locked".into()),
            (self.tests_passed > 0).then(|| format!("{} passed", count(self.tests_passed, "test"))),
        ];
        self.reason.clone().unwrap_or_else(|| facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    pub fn line(&self) -> String {
        let name = Some(&self.server)
            .filter(|name| *name != "default")
            .map(|name| format!("{}: ", escape_line(name)));
        let stages =
            self.stages_ms.iter().map(|(stage, ms)| format!("{} {}", stage.word(), milliseconds(*ms)));
        let stages = paint(DIM, format!("({})", stages.collect::<Vec<_>>().join(", ")));
        let gaps: String = self.not_checked.iter().map(|gap| format!("; {}", escape_line(gap))).collect();
        format!(
            "{}{}: {} {stages}{gaps}",
            name.unwrap_or_default(),
            self.state.painted(),
            escape_line(&self.gist())
        )
    }
}

/// A line for each server. With `notes`, the findings and the failed tests follow.
pub(crate) fn render(report: &Report, options: TextOptions) -> String {
    let lines = report.health.iter().map(Health::line).chain(report.stopped.clone());
    let mut blocks = vec![lines.map(|line| line + "\n").collect::<String>()];
    if options.notes {
        let is_told = |finding: &&_| report.cases.iter().any(|case| case.shows(finding));
        let findings = report.findings.iter().filter(|finding| !is_told(finding));
        blocks.extend(
            findings
                .filter(|finding| finding.severity > Severity::Note || finding.rule.starts_with("contract/"))
                .map(render_finding),
        );
        let failed =
            report.cases.iter().filter(|case| case.status == Status::Failed && !case.failures.is_empty());
        blocks.extend(failed.map(render_details));
    }
    blocks.join("\n")
}
