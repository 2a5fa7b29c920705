//! Accuracy, and the totals for each task and tool.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Attempt, Blame, CallOutcome, Recovery, Tokens};
use crate::{Case, Outcome, Status};

/// For an interval of 95%.
const Z: f64 = 1.96;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Score {
    pub passed: usize,
    pub failed: usize,
    pub no_verdict: usize,
}

impl Score {
    pub fn of(cases: &[Case]) -> Self {
        let count = |status| cases.iter().filter(|case| case.status == status).count();
        Self {
            passed: count(Status::Passed),
            failed: count(Status::Failed),
            no_verdict: count(Status::Error),
        }
    }

    pub fn judged(self) -> usize {
        self.passed + self.failed
    }

    /// Of the trials that have a verdict.
    pub fn accuracy(self) -> Option<f64> {
        (self.judged() > 0).then(|| self.passed as f64 / self.judged() as f64)
    }

    /// Wilson's, which is still of use for a few trials that all passed.
    pub fn interval(self) -> Option<[f64; 2]> {
        let (rate, trials) = (self.accuracy()?, self.judged() as f64);
        let (middle, scale) = (rate + Z * Z / (2.0 * trials), 1.0 + Z * Z / trials);
        let spread = Z * (rate * (1.0 - rate) / trials + Z * Z / (4.0 * trials * trials)).sqrt();
        Some(
            [middle - spread, middle + spread].map(|end| ((end / scale).clamp(0.0, 1.0) * 1e4).round() / 1e4),
        )
    }

    /// It fails only if it would even had all the trials without a verdict passed.
    pub fn outcome(self, least: f64) -> Outcome {
        let best = (self.passed + self.no_verdict) as f64 / (self.judged() + self.no_verdict) as f64;
        match () {
            () if best < least => Outcome::Failed,
            () if self.no_verdict > 0 || self.judged() == 0 => Outcome::NoVerdict,
            () => Outcome::Passed,
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct ToolUse {
    pub calls: usize,
    pub errors: usize,
    pub duration_ms: f64,
    pub result_tokens: u64,
}

/// The trials of one task.
pub(crate) struct Trials<'a>(pub &'a [Case]);

impl<'a> Trials<'a> {
    pub fn each_task(cases: &'a [Case]) -> impl Iterator<Item = Self> {
        cases.chunk_by(|a, b| task_of(a) == task_of(b)).map(Self)
    }

    pub fn name(&self) -> &'a str {
        task_of(&self.0[0])
    }
}

fn task_of(case: &Case) -> &str {
    case.attempt.as_ref().map_or(&case.name, |attempt| &attempt.task)
}

/// Those that got as far as the model.
pub(crate) fn attempts(cases: &[Case]) -> impl Iterator<Item = &Attempt> + Clone {
    cases.iter().filter_map(|case| case.attempt.as_deref()).filter(|attempt| !attempt.turns.is_empty())
}

/// Calls, tokens and milliseconds.
pub(crate) fn effort(cases: &[Case]) -> (usize, Tokens, f64) {
    (
        attempts(cases).flat_map(Attempt::calls).count(),
        attempts(cases).map(Attempt::tokens).sum(),
        attempts(cases).fold(0.0, |sum, attempt| sum + attempt.duration_ms),
    )
}

pub(crate) fn by_tool(cases: &[Case]) -> BTreeMap<&str, ToolUse> {
    let mut tools = BTreeMap::<_, ToolUse>::new();
    for call in attempts(cases).flat_map(Attempt::calls) {
        let used = tools.entry(call.tool.as_str()).or_default();
        (used.calls, used.errors) =
            (used.calls + 1, used.errors + usize::from(call.outcome != CallOutcome::Ok));
        used.duration_ms = ((used.duration_ms + call.duration_ms) * 1000.0).round() / 1000.0;
        used.result_tokens += call.result_tokens;
    }
    tools
}

pub(crate) fn recoveries(cases: &[Case]) -> [(Recovery, usize); 4] {
    Recovery::ALL.map(|way| (way, attempts(cases).filter(|attempt| attempt.recovery == Some(way)).count()))
}

pub(crate) fn blames(cases: &[Case]) -> [(Blame, usize); 3] {
    let all = || cases.iter().filter_map(|case| case.attempt.as_ref()?.blame);
    Blame::ALL.map(|party| (party, all().filter(|blame| *blame == party).count()))
}

/// The members of the report's `stats`.
pub fn stats(cases: &[Case]) -> Vec<(String, Value)> {
    let of = |cases: &[Case]| {
        let (score, (calls, tokens, _)) = (Score::of(cases), effort(cases));
        json!({
            "accuracy": score.accuracy(), "interval": score.interval(),
            "passed": score.passed, "failed": score.failed, "no_verdict": score.no_verdict,
            "calls": calls, "tokens": tokens, "tools": by_tool(cases),
        })
    };
    let tasks = Trials::each_task(cases).map(|trials| {
        let mut task = of(trials.0);
        (task["name"], task["duration_ms"]) = (trials.name().into(), effort(trials.0).2.into());
        task
    });
    let mut all = of(cases);
    all["tasks"] = tasks.collect();
    all["blame"] = blames(cases).into_iter().map(|(party, count)| (party.word(), count)).collect();
    all["recovery"] = recoveries(cases).into_iter().map(|(way, count)| (way.key(), count)).collect();
    all.as_object_mut().map(std::mem::take).into_iter().flatten().collect()
}
