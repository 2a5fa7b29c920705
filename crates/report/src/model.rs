//! The report. Its JSON form is an interface: members may be added, but none changed or removed.

use std::{collections::BTreeMap, time::Duration};

use seatrial_rules::{Finding, Severity};
use seatrial_wire::{Revision, Transport, mask::Mask};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    case::{Case, Status},
    coverage::Coverage,
};

pub(crate) const FORMAT: u32 = 1;

/// What a run comes to. Where servers differ, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Passed,
    NoVerdict,
    Failed,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Report {
    format: u32,
    pub command: String,
    pub ok: bool,
    pub outcome: Outcome,
    /// Why the run did not finish: its deadline, or a signal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    pub servers: Vec<ServerSummary>,
    pub findings: Vec<ReportedFinding>,
    /// The findings that a baseline excuses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<ReportedFinding>,
    pub cases: Vec<Case>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<Coverage>,
    /// In per cent. A shard only passes it on to `merge`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_coverage: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// What limits the verdict, such as tests that could not be isolated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// The commands that accept the changes which `diff` found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<String>,
    /// Those that `proxy` or `mock` injected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<crate::Incident>,
    /// One for each server that `health` probed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health: Vec<crate::health::Health>,
    pub stats: BTreeMap<String, Value>,
    /// Of `load`, and of a `merge` of its reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load: Option<crate::load::Load>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eval: Option<crate::eval::Evaluation>,
    #[serde(skip)]
    pub duration: Duration,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ServerSummary {
    pub name: String,
    /// Its command line or URL.
    pub target: String,
    /// `None` for one that is known only from a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<Transport>,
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
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Tested {
    pub revision: Revision,
    /// Whether there was any list to ask for.
    #[serde(skip)]
    pub has_lists: bool,
    /// The number of items in each list, by its key in the list's result.
    pub listed: BTreeMap<String, usize>,
    pub resources_read: usize,
    pub prompts_fetched: usize,
    /// The tools that were called, and how many of them succeeded.
    #[serde(default)]
    pub tools_called: usize,
    #[serde(default)]
    pub tools_succeeded: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<ToolTokens>,
}

/// What the tools' definitions cost in a model's context.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ToolTokens {
    pub total: usize,
    pub by_tool: BTreeMap<String, usize>,
}

impl Tested {
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            has_lists: false,
            listed: BTreeMap::new(),
            resources_read: 0,
            prompts_fetched: 0,
            tools_called: 0,
            tools_succeeded: 0,
            tokens: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ReportedFinding {
    pub rule: String,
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
    /// Whether it says why there is no verdict, rather than what is wrong with the server.
    pub fn means_no_verdict(&self) -> bool {
        seatrial_rules::catalogue::named(&self.rule).is_some_and(|rule| rule.means_no_verdict())
    }

    pub fn new(finding: &Finding, server: &str, reproduce: &str, mask: &Mask) -> Self {
        let masked = |text: &str| mask.text(text).into_owned();
        Self {
            rule: finding.rule.id.to_owned(),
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

/// Which part of a run a report is.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Shard {
    /// From 1.
    pub number: usize,
    pub of: usize,
    /// The same for all the shards of one selection of tests.
    pub selection: String,
}

impl Report {
    pub fn new(command: &str) -> Self {
        Self {
            format: FORMAT,
            command: command.to_owned(),
            ok: false,
            outcome: Outcome::NoVerdict,
            stopped: None,
            servers: Vec::new(),
            findings: Vec::new(),
            known: Vec::new(),
            cases: Vec::new(),
            coverage: Vec::new(),
            min_coverage: None,
            shard: None,
            remarks: Vec::new(),
            accept: Vec::new(),
            faults: Vec::new(),
            health: Vec::new(),
            stats: BTreeMap::new(),
            load: None,
            eval: None,
            duration: Duration::ZERO,
        }
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn count_cases(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    /// Whether its cases are a user's tests, rather than the steps of a check.
    pub fn is_of_tests(&self) -> bool {
        matches!(self.command.as_str(), "test" | "merge") && self.load.is_none()
    }

    pub(crate) fn is_of_contracts(&self) -> bool {
        matches!(self.command.as_str(), "lock" | "diff")
    }

    pub fn remark_on(&mut self, server: &str, remark: &str) {
        self.remarks.push(if server == "default" {
            remark.to_owned()
        } else {
            format!("{server}: {remark}")
        });
    }

    /// The servers whose tools were not exercised as much as was demanded.
    pub fn short_of_coverage(&self) -> impl Iterator<Item = &Coverage> {
        let least = self.min_coverage.filter(|_| self.shard.is_none()).unwrap_or(0.0);
        self.coverage.iter().filter(move |coverage| coverage.percent < least)
    }

    /// Works out the verdict and the totals from what has been added.
    pub fn conclude(&mut self, duration: Duration, stopped: Option<String>) {
        let is_empty_shard = self.shard.is_some() && self.cases.is_empty();
        let gravest = match self.servers.iter().map(|server| server.outcome).max() {
            Some(Outcome::Passed) if stopped.is_none() && self.short_of_coverage().next().is_some() => {
                Outcome::Failed
            }
            Some(gravest) => gravest,
            None if is_empty_shard => Outcome::Passed,
            None => Outcome::NoVerdict,
        };
        self.outcome = if stopped.is_some() { gravest.max(Outcome::NoVerdict) } else { gravest };
        (self.ok, self.duration, self.stopped) = (self.outcome == Outcome::Passed, duration, stopped);
        for (key, severity) in
            [("errors", Severity::Error), ("warnings", Severity::Warning), ("notes", Severity::Note)]
        {
            self.stats.insert(key.into(), self.count(severity).into());
        }
        if self.is_of_tests() {
            for (key, status) in [
                ("passed", Status::Passed),
                ("failed", Status::Failed),
                ("skipped", Status::Skipped),
                ("no_verdict", Status::Error),
            ] {
                self.stats.insert(key.into(), self.count_cases(status).into());
            }
            self.stats.insert("flaky".into(), self.cases.iter().filter(|case| case.flaky).count().into());
        }
        self.stats.extend(self.load.iter().flat_map(|load| load.figures.stats()));
        self.stats.extend(self.eval.iter().flat_map(|_| crate::eval::stats(&self.cases)));
        self.stats.insert("duration_ms".into(), (duration.as_micros() as f64 / 1000.0).into());
    }

    pub fn to_json(&self) -> String {
        let json = serde_json::to_string_pretty(self).unwrap_or_default();
        seatrial_wire::text::escape_block(json) + "\n"
    }
}
