//! The steps of one attempt, in order, and the verdict that they come to.

use std::time::Duration;

use seatrial_client::{Error, Failure, Session, Unopened};
use seatrial_report::{
    CaseFailure, Status,
    eval::{Attempt, Blame},
};
use seatrial_rules::{Findings, catalogue as rule};
use seatrial_shape::template::Scope;
use seatrial_wire::{Revision, text};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{lane::Lane, rig::Rig, scenario::Judged};
use crate::suite::{
    model::{Step, Test},
    snapshots::Taken,
};

/// Where steps are run.
pub(super) struct Stage<'a> {
    pub lane: &'a Lane<'a>,
    pub rig: &'a Rig,
    pub peer: Peer<'a>,
    /// `None` for the file's own steps.
    pub test: Option<&'a Test>,
    /// Ends a step early.
    pub halt: &'a CancellationToken,
}

#[derive(Clone, Copy)]
pub(super) enum Peer<'a> {
    Open(&'a Session),
    /// The server turned us away, as the test expects, and that is the outcome of each step.
    Refused(&'a Unopened),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    FileSetup,
    Setup,
    Steps,
    Teardown,
    FileTeardown,
}

/// A step, for saying where something went wrong.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub line: usize,
    /// `None` for a test's only step, done once.
    pub label: Option<String>,
}

impl Place {
    pub fn at(line: usize) -> Self {
        Self { line, label: None }
    }

    pub fn of(phase: Phase, steps: &[Step], at: usize) -> Self {
        let (step, number) = (&steps[at], at + 1);
        let words = match phase {
            Phase::Steps if steps.len() == 1 && step.name.is_none() => return Self::at(step.line),
            Phase::Steps => "step",
            Phase::Setup => "setup step",
            Phase::Teardown => "teardown step",
            Phase::FileSetup => "the file's setup step",
            Phase::FileTeardown => "the file's teardown step",
        };
        let label = step
            .name
            .as_ref()
            .map_or_else(|| format!("{words} {number}"), |name| format!("{words} `{name}`"));
        Self { line: step.line, label: Some(label) }
    }

    /// Puts a failure down to this step.
    pub fn claim(&self, failure: CaseFailure) -> CaseFailure {
        CaseFailure { step: self.label.clone(), ..failure }
    }
}

pub(super) struct Trial<'a> {
    pub scope: Scope<'a>,
    /// What its snapshots are kept under.
    pub name: &'a str,
    pub failures: Vec<CaseFailure>,
    pub findings: Findings,
    /// A request that got no reply, and has yet to be explained.
    pub broke: Option<(Error, Place)>,
    pub taken: Taken,
    pub stderr: Option<Vec<String>>,
    /// The test's own `timeout`.
    pub allowed: Option<Duration>,
    pub started: Instant,
    pub has_run: bool,
    pub revision: Option<Revision>,
    /// Why there is no verdict, unless something failed.
    pub undecided: Option<String>,
    pub failed_outside_steps: bool,
    /// Told of each request as it is judged.
    pub auditor: Option<&'a (dyn Fn(Judged<'_>) + Sync)>,
    pub attempt: Option<Box<Attempt>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Verdict {
    pub status: Status,
    pub reason: Option<String>,
    pub failures: Vec<CaseFailure>,
    pub findings: Findings,
    pub stderr: Vec<String>,
    pub revision: Option<Revision>,
    pub took: Duration,
    /// The line of the first earlier test that may have changed the server's state.
    pub depends_on: Option<usize>,
    pub failed_outside_steps: bool,
    pub is_flaky: bool,
    pub is_expected_failure: bool,
    pub attempt: Option<Box<Attempt>>,
}

impl Verdict {
    pub fn skipped(why: String) -> Self {
        Self { status: Status::Skipped, reason: Some(why), ..Self::default() }
    }

    /// Adds what happened as the test's server was closed.
    pub fn absorb(&mut self, later: Self) {
        self.findings.extend(later.findings);
        if later.status == Status::Passed || later.status == Status::Error && self.status == Status::Failed {
            return;
        }
        if self.status != Status::Failed {
            (self.failures, self.stderr, self.reason) = (Vec::new(), Vec::new(), later.reason);
        }
        self.failures.extend(later.failures);
        self.stderr.extend(later.stderr);
        self.failed_outside_steps |= later.failed_outside_steps;
        self.attempt.iter_mut().for_each(|attempt| attempt.blame = Some(Blame::Server));
        (self.status, self.is_flaky, self.is_expected_failure) = (later.status, false, false);
    }
}

/// Whether the session cannot be trusted after it.
pub(super) fn is_fatal(error: &Error) -> bool {
    !matches!(
        error.failure,
        Failure::Http(_)
            | Failure::Denied(_)
            | Failure::Unfinished(_)
            | Failure::TooManyRounds
            | Failure::OverLimit(_)
    )
}

impl<'a> Trial<'a> {
    pub fn new(outer: &'a Scope<'a>, name: &'a str, allowed: Option<Duration>) -> Self {
        let mut scope = Scope::within(outer);
        // For a test with a `weight`, where it is not under load.
        scope.set("index", 0.into());
        Self {
            scope,
            name,
            failures: Vec::new(),
            findings: Findings::default(),
            broke: None,
            taken: Taken::new(),
            stderr: None,
            allowed,
            started: Instant::now(),
            has_run: false,
            revision: None,
            undecided: None,
            failed_outside_steps: false,
            auditor: None,
            attempt: None,
        }
    }

    pub fn is_going_well(&self) -> bool {
        self.failures.is_empty() && self.broke.is_none() && self.undecided.is_none()
    }

    /// Its setup and its steps.
    pub async fn run_test(
        &mut self,
        lane: &Lane<'_>,
        rig: &Rig,
        test: &Test,
        session: Option<&Session>,
        refusal: Option<&Unopened>,
    ) {
        self.revision = session.map(Session::revision);
        let stage = |peer| Stage { lane, rig, peer, test: Some(test), halt: &lane.runner.run.stop };
        if let Some(session) = session.filter(|_| !test.setup.is_empty()) {
            Box::pin(self.run_steps(&stage(Peer::Open(session)), Phase::Setup, &test.setup)).await;
            self.failed_outside_steps = !self.is_going_well();
        }
        let mut unmet = Vec::new();
        if let Some((task, session)) = test.task.as_ref().zip(session).filter(|_| self.is_going_well()) {
            unmet = Box::pin(self.sit(lane, rig, session, test, task)).await;
        }
        if let Some(peer) = refusal.map(Peer::Refused).or(session.map(Peer::Open)) {
            self.run_steps(&stage(peer), Phase::Steps, &test.steps).await;
        }
        self.failures.splice(..0, unmet);
    }

    /// Ends at the first step that fails.
    pub async fn run_steps(&mut self, stage: &Stage<'_>, phase: Phase, steps: &[Step]) {
        for (at, step) in steps.iter().enumerate() {
            if self.is_going_well() {
                self.run_step(stage, step, Place::of(phase, steps, at)).await;
            }
        }
    }

    pub fn add_unmatched_requests(&mut self, lane: &Lane<'_>, rig: &Rig, place: &Place) {
        let unmatched = rig.fakes.take_unmatched().into_iter();
        let failures =
            unmatched.map(|(request, why)| CaseFailure { help: why, ..lane.failure(place.line, request) });
        self.failures.extend(failures.map(|failure| place.claim(failure)));
    }

    /// A finding that is grave enough fails the test.
    pub fn add_findings(&mut self, lane: &Lane<'_>, place: &Place, findings: Findings) {
        let run = lane.runner.run;
        for finding in findings {
            match run.policy.apply(finding.clone()) {
                Some(seen) if seen.rule.means_no_verdict() => self.undecided = Some(seen.message),
                Some(seen) if seen.severity >= run.fail_on => {
                    self.failures.push(place.claim(lane.broken_rule(place.line, &seen)))
                }
                _ => {}
            }
            self.findings.add(finding);
        }
    }

    /// A request without a reply fails the test even if its rule has been lowered.
    pub fn add_breakage(&mut self, lane: &Lane<'_>, error: &Error, place: &Place, findings: Findings) {
        let (known, is_timeout) = (self.failures.len(), matches!(error.failure, Failure::Timeout(_)));
        if let Some(allowed) = self.allowed.filter(|allowed| is_timeout && self.started.elapsed() >= *allowed)
        {
            // The request had only what was left of that, so it proves no hang.
            self.add_findings(
                lane,
                place,
                findings.into_iter().filter(|finding| finding.rule.id != rule::REQUEST_ANSWERED.id).collect(),
            );
            let message = format!(
                "the test's `timeout` of {} ran out during {}",
                text::duration(allowed),
                error.method()
            );
            return self.failures.push(place.claim(lane.failure(place.line, message)));
        }
        self.add_findings(lane, place, findings);
        if self.failures.len() == known && self.undecided.is_none() {
            self.failures.push(place.claim(lane.failure(place.line, error.to_string())));
        }
        let unanswered =
            self.failures[known..].iter_mut().find(|failure| failure.message == error.to_string());
        if let Some(failure) = unanswered.filter(|_| is_timeout) {
            failure.help =
                Some("Answer every request. If this one is only slow, raise the step's `timeout`.".into());
        }
    }

    pub fn into_verdict(mut self, lane: &Lane<'_>) -> Verdict {
        self.blame_server();
        if lane.runner.options.update_snapshots && self.is_going_well() && self.has_run {
            let accepted =
                lane.runner.plan.snapshots[lane.unit.pairing.suite].lock().accept(self.name, self.taken);
            let line = || {
                lane.unit.suite.tests.iter().find(|test| test.name == self.name).map_or(1, |test| test.line)
            };
            let differs = |label| {
                lane.failure(line(), format!("the snapshot `{label}` differs between servers or revisions"))
            };
            self.failures.extend(accepted.err().map(differs));
        }
        Verdict {
            attempt: self.attempt,
            status: match () {
                () if !self.failures.is_empty() => Status::Failed,
                () if self.undecided.is_some() => Status::Error,
                () => Status::Passed,
            },
            reason: self.undecided.filter(|_| self.failures.is_empty()),
            failures: self.failures,
            findings: self.findings,
            stderr: self.stderr.unwrap_or_default(),
            revision: self.revision,
            took: self.started.elapsed(),
            failed_outside_steps: self.failed_outside_steps,
            ..Verdict::default()
        }
    }
}
