//! The report. Its JSON form is an interface: members may be added, but none changed or removed.

use std::{collections::BTreeMap, time::Duration};

use seatrial_rules::{Finding, Severity};
use seatrial_wire::{Revision, Transport, mask::Mask};
use serde::Serialize;
use serde_json::Value;

const FORMAT: u32 = 1;

/// What a run comes to. Where servers differ, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Passed,
    NoVerdict,
    Failed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    format: u32,
    pub command: &'static str,
    pub ok: bool,
    pub outcome: Outcome,
    /// Why the run did not finish: its deadline, or a signal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    pub servers: Vec<ServerSummary>,
    pub findings: Vec<ReportedFinding>,
    pub cases: Vec<Case>,
    pub stats: BTreeMap<&'static str, Value>,
    #[serde(skip)]
    pub duration: Duration,
}

#[derive(Clone, Debug, Serialize)]
pub struct ServerSummary {
    pub name: String,
    /// Its command line or URL.
    pub target: String,
    pub transport: Transport,
    /// Newest first.
    pub revisions: Vec<Revision>,
    /// The name and version that it gives itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub implementation: Option<String>,
    pub outcome: Outcome,
    pub tested: Vec<Tested>,
}

impl ServerSummary {
    /// Such a server is of no use, even where each failed list is only a warning.
    pub fn failed_every_list(&self) -> bool {
        self.tested.iter().any(|tested| tested.has_lists)
            && self.tested.iter().all(|tested| tested.listed.is_empty())
    }
}

/// What was exercised in one revision.
#[derive(Clone, Debug, Serialize)]
pub struct Tested {
    pub revision: Revision,
    /// Whether there was any list to ask for.
    #[serde(skip)]
    pub has_lists: bool,
    /// The number of items in each list, by its key in the list's result.
    pub listed: BTreeMap<&'static str, usize>,
    pub resources_read: usize,
    pub prompts_fetched: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReportedFinding {
    pub rule: &'static str,
    pub severity: Severity,
    pub server: String,
    pub subject: String,
    pub subjects: Vec<String>,
    pub revisions: Vec<Revision>,
    pub message: String,
    pub help: String,
    pub spec: Option<String>,
    pub evidence: Vec<String>,
    pub reproduce: String,
}

impl ReportedFinding {
    pub fn new(finding: &Finding, server: &str, reproduce: &str, mask: &Mask) -> Self {
        let masked = |text: &str| mask.text(text).into_owned();
        Self {
            rule: finding.rule.id,
            severity: finding.severity,
            server: server.to_owned(),
            subject: masked(&finding.subject()),
            subjects: finding.subjects.iter().map(|subject| masked(subject)).collect(),
            revisions: finding.revisions.clone(),
            message: masked(&finding.message),
            help: masked(finding.help()),
            spec: finding.rule.spec(),
            evidence: finding.evidence.iter().map(|line| masked(line)).collect(),
            reproduce: masked(reproduce),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
    /// No verdict.
    Error,
}

#[derive(Clone, Debug, Serialize)]
pub struct Case {
    pub name: String,
    pub file: Option<String>,
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    pub status: Status,
    pub duration_ms: f64,
    /// Why it was skipped, or has no verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Report {
    pub fn new(command: &'static str) -> Self {
        Self {
            format: FORMAT,
            command,
            ok: false,
            outcome: Outcome::NoVerdict,
            stopped: None,
            servers: Vec::new(),
            findings: Vec::new(),
            cases: Vec::new(),
            stats: BTreeMap::new(),
            duration: Duration::ZERO,
        }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// Works out the verdict and the totals from what has been added.
    pub fn conclude(&mut self, duration: Duration, stopped: Option<String>) {
        let gravest = self.servers.iter().map(|server| server.outcome).max().unwrap_or(Outcome::NoVerdict);
        self.outcome = if stopped.is_some() { gravest.max(Outcome::NoVerdict) } else { gravest };
        (self.ok, self.duration, self.stopped) = (self.outcome == Outcome::Passed, duration, stopped);
        for (key, severity) in
            [("errors", Severity::Error), ("warnings", Severity::Warning), ("notes", Severity::Note)]
        {
            self.stats.insert(key, self.count(severity).into());
        }
        self.stats.insert("duration_ms", (duration.as_micros() as f64 / 1000.0).into());
    }

    pub fn to_json(&self) -> String {
        let json = serde_json::to_string_pretty(self).unwrap_or_default();
        seatrial_wire::text::escape_block(json) + "\n"
    }
}
