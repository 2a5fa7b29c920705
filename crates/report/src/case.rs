//! One test, or one step of a check, and why it failed.

use seatrial_wire::Revision;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
    /// No verdict.
    #[default]
    Error,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Case {
    pub name: String,
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    pub status: Status,
    pub duration_ms: f64,
    /// Why it was skipped, has no verdict, or is expected to fail. For a tool's results, also what stands behind a pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// It passed only on a retry. Its failures are those of the attempt before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    /// It counts as passed because it failed, as its file says that it will.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expected_failure: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<CaseFailure>,
    /// The end of what the server logged during a test that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stderr: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reproduce: Option<String>,
    /// In a shard, its place among the cases of all shards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    /// Of a task of `eval`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Box<crate::eval::Attempt>>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct CaseFailure {
    pub message: String,
    pub line: usize,
    /// That line of the suite.
    pub source: String,
    /// The step and repetition, where the test has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// The rule that the server broke.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Into the outcome, such as `json.users[0].id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
    /// Lines that begin with `-` (expected), `+` (actual) or a space.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
}

impl Case {
    /// `orders, 2025-11-25`, less what is unknown or unnamed.
    pub fn setting(&self) -> String {
        let server = Some(self.server.as_str()).filter(|name| *name != "default");
        server.into_iter().chain(self.revision.map(Revision::as_str)).collect::<Vec<_>>().join(", ")
    }

    /// Whether its failures tell of this finding.
    pub(crate) fn shows(&self, finding: &crate::ReportedFinding) -> bool {
        let is_same = |failure: &CaseFailure| {
            failure.rule.as_ref() == Some(&finding.rule) && failure.message == finding.message
        };
        self.status == Status::Failed && self.server == finding.server && self.failures.iter().any(is_same)
    }
}
