//! One unit of work: its tests in order, their retries, and their cases.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use seatrial_client::Unopened;
use seatrial_report::{Case, Event, Status};
use seatrial_rules::{Findings, Rule, catalogue as rule};
use tokio::sync::SemaphorePermit;

use super::{
    Runner, Unit,
    rig::{Preparation, Rig},
    trial::Verdict,
};
use crate::suite::{model::Test, task::without_secrets};

pub(super) struct Lane<'a> {
    pub runner: &'a Runner<'a>,
    pub unit: Unit<'a>,
    pub shared: Option<Rig>,
    /// Why the file's usual server does not start.
    pub unopened: Option<Arc<Unopened>>,
    /// What went wrong as a shared server was closed, for the next case to be filed.
    pub aftermath: Vec<Verdict>,
    slots: Option<SemaphorePermit<'a>>,
}

impl<'a> Lane<'a> {
    pub fn new(runner: &'a Runner<'a>, unit: Unit<'a>) -> Self {
        Self { runner, unit, shared: None, unopened: None, aftermath: Vec::new(), slots: None }
    }

    pub async fn run(runner: &'a Runner<'a>, unit: Unit<'a>) {
        let mut lane = Self::new(runner, unit);
        lane.take_slots(false).await;
        if runner.openings.one_at_a_time.load(Relaxed) {
            lane.take_slots(true).await;
        }
        let tests = lane.unit.tests.clone();
        let mut early =
            if lane.unit.suite.is_concurrent { Box::pin(lane.run_together()).await } else { HashMap::new() };
        let last_to_run = tests.iter().rposition(|(at, _)| lane.unit.suite.tests[*at].skip.is_none());
        for (turn, (at, place)) in tests.into_iter().enumerate() {
            let mut verdict = match early.remove(&at) {
                None if runner.run.stop.is_cancelled() => Verdict::default(),
                None if runner.is_halted() => {
                    Verdict::skipped("an earlier test failed, under --fail-fast".into())
                }
                first => lane.run_test(at, first).await,
            };
            runner.note(&verdict);
            if Some(turn) == last_to_run || runner.is_halted() {
                Box::pin(lane.close_shared()).await;
            }
            lane.aftermath.drain(..).for_each(|aftermath| verdict.absorb(aftermath));
            runner.note(&verdict);
            lane.file_case(at, place, verdict);
        }
    }

    /// A lane that is to be alone waits for all the others to end.
    pub async fn take_slots(&mut self, alone: bool) {
        self.slots = None;
        self.slots = self.runner.slots.acquire_many(if alone { self.runner.jobs } else { 1 }).await.ok();
    }

    pub fn has_company(&self) -> bool {
        let held = self.slots.as_ref().map_or(0, SemaphorePermit::num_permits);
        held + self.runner.slots.available_permits() < self.runner.jobs as usize
    }

    pub fn server_name(&self) -> &'a str {
        &self.unit.pairing.server.target.name
    }

    /// For what the server did outside any test.
    pub fn add_findings(&self, findings: Findings) {
        if !findings.is_empty() {
            self.runner
                .tally
                .lock()
                .server(self.server_name())
                .add(findings, || self.command(&[&self.unit.suite.name]));
        }
    }

    /// `first` is the verdict of an attempt that has been made already.
    async fn run_test(&mut self, at: usize, first: Option<Verdict>) -> Verdict {
        let mut verdict = match first {
            Some(verdict) => verdict,
            None => self.attempt(at).await,
        };
        if let Some(reason) = &self.unit.suite.tests[at].expect_failure {
            return self.as_expected_failure(&self.unit.suite.tests[at], reason, verdict);
        }
        for _ in 0..self.runner.options.retries {
            if verdict.status != Status::Failed || self.runner.run.stop.is_cancelled() {
                break;
            }
            if self.shared.as_ref().is_some_and(|rig| matches!(rig.preparation, Preparation::Failed(_))) {
                Box::pin(self.close_shared()).await;
            }
            // A retry excuses a test, and a crash or hang with it, but not a broken rule of the protocol.
            let is_excused = |rule: &Rule| [rule::CRASH.id, rule::REQUEST_ANSWERED.id].contains(&rule.id);
            self.add_findings(
                verdict.findings.iter().filter(|finding| !is_excused(finding.rule)).cloned().collect(),
            );
            match Box::pin(self.attempt(at)).await {
                again if again.status == Status::Passed => {
                    return Verdict {
                        is_flaky: true,
                        failures: verdict.failures,
                        stderr: verdict.stderr,
                        ..again
                    };
                }
                again if again.status == Status::Failed => verdict = again,
                _ => break,
            }
        }
        verdict
    }

    fn as_expected_failure(&self, test: &Test, reason: &str, verdict: Verdict) -> Verdict {
        match verdict.status {
            Status::Failed if !verdict.failed_outside_steps => Verdict {
                status: Status::Passed,
                is_expected_failure: true,
                reason: Some(reason.to_owned()),
                // Stray output may be another test's doing.
                findings: verdict
                    .findings
                    .into_iter()
                    .filter(|finding| finding.rule.family() == "stdio")
                    .collect(),
                ..verdict
            },
            Status::Passed => {
                let mut failure =
                    self.failure(test.line, format!("it passed, but is expected to fail: {reason}"));
                failure.help = Some("if that is mended, remove `expect_failure`".into());
                Verdict { status: Status::Failed, failures: vec![failure], ..verdict }
            }
            _ => verdict,
        }
    }

    fn file_case(&self, at: usize, place: usize, verdict: Verdict) {
        let mask = &self.runner.run.mask;
        let masked = |text: String| mask.text(&text).into_owned();
        let is_troubled = verdict.status == Status::Failed || verdict.is_flaky;
        let reproduce =
            (is_troubled || !verdict.findings.is_empty()).then(|| self.reproduce(at, verdict.depends_on));
        let tally = &mut *self.runner.tally.lock();
        tally.server(self.server_name()).add(verdict.findings, || reproduce.clone().unwrap_or_default());
        let case = &mut tally.cases[place];
        *case = Case {
            status: verdict.status,
            revision: verdict.revision.or(case.revision),
            duration_ms: verdict.took.as_micros() as f64 / 1000.0,
            reason: verdict.reason.map(masked),
            flaky: verdict.is_flaky,
            expected_failure: verdict.is_expected_failure,
            failures: verdict.failures.into_iter().map(|failure| self.finish_failure(failure)).collect(),
            stderr: verdict.stderr.into_iter().map(masked).collect(),
            reproduce: reproduce.filter(|_| is_troubled),
            attempt: verdict.attempt.map(|attempt| without_secrets(attempt, mask)).or(case.attempt.take()),
            ..std::mem::take(case)
        };
        tally.done += 1;
        (self.runner.run.listener)(Event::Finished {
            case: &tally.cases[place],
            done: tally.done,
            total: tally.cases.len(),
        });
    }

    /// It includes the earlier tests from line `depends_on`, since they may have changed the server's state.
    fn reproduce(&self, at: usize, depends_on: Option<usize>) -> String {
        let (suite, test) = (self.unit.suite, &self.unit.suite.tests[at]);
        let mut neighbours =
            [at.checked_sub(1), Some(at + 1)].into_iter().filter_map(|other| suite.tests.get(other?));
        let alone = format!("{}:{}", suite.name, test.line);
        let filters = || self.runner.plan.filter_words.iter().map(String::as_str);
        let several =
            |words: &[&str]| self.command(&words.iter().copied().chain(filters()).collect::<Vec<_>>());
        match depends_on {
            Some(_) if self.runner.options.shuffle => several(&[&suite.name, "--shuffle"]),
            Some(first) if first < test.line => several(&[&format!("{}:{first}-{}", suite.name, test.line)]),
            _ if neighbours.any(|other| other.line == test.line) => {
                self.command(&[&alone, &format!("--filter={}", test.name)])
            }
            _ => self.command(&[&alone]),
        }
    }

    pub fn command(&self, words: &[&str]) -> String {
        self.unit.pairing.server.command_line(
            &[&["test"], words].concat(),
            self.unit.protocol.revision(),
            &self.runner.run.mask,
        )
    }
}
