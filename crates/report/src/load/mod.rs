//! The figures of `load`, and the verdict that they come to.

mod figures;
mod latency;
pub(crate) mod merge;
pub(crate) mod text;
mod threshold;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::{
    figures::{Delay, Failures, Figures, Kind, Tally},
    latency::Latency,
    text::progress_line,
    threshold::{Doubt, Measure, Reading, Threshold, judge},
};
use crate::{Case, Outcome, Report, Status};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Load {
    /// How it was applied, in words.
    pub pace: String,
    /// Of a ramp, those of the last step that held, or else of the first.
    pub figures: Figures,
    pub thresholds: Vec<Threshold>,
    /// Seatrial itself was what held the rate back.
    pub saturated: bool,
    /// By a signal or the deadline, so that no threshold can be said to hold.
    #[serde(default)]
    pub stopped: bool,
    /// What the run came to before its thresholds were judged.
    #[serde(default)]
    pub apart_from_thresholds: Outcome,
    /// Kept only if it had wrong answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warmup: Option<Figures>,
    /// Of a sum: a mark of each run that is in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ramp: Option<Ramp>,
    /// Of the processes that seatrial started, from before the warm-up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usage: Vec<Usage>,
    /// From before the warm-up, too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub course: Vec<Moment>,
}

/// Of the requests that ended since the moment before.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Moment {
    pub seconds: f64,
    pub per_second: f64,
    pub errors_per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Ramp {
    pub held_rate: Option<f64>,
    pub steps: Vec<Step>,
    /// The figures of the step that broke, unless that was the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub breaking: Option<Figures>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Step {
    pub rate: f64,
    pub per_second: f64,
    pub p99_ms: f64,
    pub errors: u64,
    /// Why it did not hold.
    pub broke: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Usage {
    pub seconds: f64,
    pub memory_bytes: u64,
    /// Since the first sample.
    pub cpu_seconds: f64,
}

impl Load {
    /// Gives `report` a case for each threshold and their outcome, and becomes part of it.
    pub fn conclude(mut self, report: &mut Report) {
        self.apart_from_thresholds =
            report.servers.iter().map(|server| server.outcome).max().unwrap_or_default();
        let (total, server) =
            (self.figures.total(), report.servers.first().map(|server| server.name.clone()));
        let case = |name: String, status, reason| Case {
            name,
            status,
            reason: Some(reason),
            server: server.clone().unwrap_or_default(),
            ..Case::default()
        };
        let mut cases = Vec::new();
        if total.requests() > 0 {
            let is_unfair = |reading: &Reading| {
                let is_of_time =
                    |threshold: &Threshold| threshold.is_of_latency() || threshold.measure == Measure::Rate;
                self.saturated
                    && self.thresholds.iter().any(|own| own.written == reading.name && is_of_time(own))
            };
            cases.extend(judge(self.thresholds.iter(), &self.figures).into_iter().map(|reading| {
                let status = match reading.holds {
                    true if self.stopped => Status::Error,
                    true => Status::Passed,
                    false if reading.doubt.is_some() || is_unfair(&reading) => Status::Error,
                    false => Status::Failed,
                };
                case(reading.name, status, reading.found)
            }));
        }
        let breaking = self.ramp.as_ref().and_then(|ramp| ramp.breaking.as_ref());
        for (when, figures) in [("in the warm-up", self.warmup.as_ref()), ("at every rate", breaking)] {
            for (tool, tally) in figures.into_iter().flat_map(|figures| &figures.tools) {
                let is_allowed = |kind| self.thresholds.iter().any(|threshold| threshold.covers(tool, kind));
                cases.extend(tally.wrong().filter(|(kind, _)| !is_allowed(*kind)).map(|(kind, failures)| {
                    case(format!("right answers {when}"), Status::Failed, kind.counted(failures.count))
                }));
            }
        }
        let failed = total.errors().saturating_sub(total.count(Kind::Duplicated));
        let is_decided = cases.iter().any(|case| case.status == Status::Failed)
            || !report.findings.is_empty() && total.requests() == 0;
        if failed >= total.requests() && !is_decided {
            cases.push(case("some request succeeds".into(), Status::Error, "none did".into()));
        }
        if self.saturated {
            cases.push(case(
                "the rate is kept".into(),
                Status::Error,
                "seatrial itself could not keep up".into(),
            ));
        }
        let outcomes = cases.iter().map(|case| match case.status {
            Status::Failed => Outcome::Failed,
            Status::Error => Outcome::NoVerdict,
            Status::Passed | Status::Skipped => Outcome::Passed,
        });
        let floor = (total.requests() == 0).then_some(Outcome::NoVerdict);
        let outcome = outcomes.chain(floor).max().unwrap_or_default();
        report.servers.iter_mut().for_each(|server| server.outcome = server.outcome.max(outcome));
        report.cases.splice(..0, cases);
        report.load = Some(self);
    }
}

/// `12,345`
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub fn rate(per_second: f64) -> String {
    match per_second {
        ..100.0 => format!("{}/s", (per_second * 100.0).round() / 100.0),
        _ => format!("{}/s", grouped(per_second.round() as u64)),
    }
}

/// With three significant digits.
pub fn time(took: Duration) -> String {
    let (amount, unit) = match took.as_micros() {
        micros @ ..1000 => return format!("{micros} µs"),
        micros @ ..999_500 => (micros as f64 / 1000.0, "ms"),
        _ => (took.as_secs_f64(), "s"),
    };
    let decimals = usize::from(amount < 9.995) + usize::from(amount < 99.95);
    format!("{amount:.decimals$} {unit}")
}
