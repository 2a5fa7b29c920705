//! `health`: one probe of one server, and what state that shows it to be in.

use std::{cell::Cell, sync::Arc, time::Duration};

use seatrial_engine::{
    Protocol, Run,
    contract::{Contract, Glance},
    selection::Selected,
    stable_hash,
    suite::{Plan, RunOptions, run_suites},
};
use seatrial_report::{
    Case, Outcome, Report, ReportedFinding, Status,
    health::{Drift, Health, Stage, State},
};
use seatrial_rules::{Finding, Severity, catalogue as rule};
use seatrial_wire::text::{self, count};
use tokio::time::{Instant, sleep_until};

pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(10);
/// A timer that is later than this was held up by our own work, such as on another server's huge list. That time is not counted.
const TICK: Duration = Duration::from_millis(250);
const CHANGES_TOLD: usize = 10;
const LONGEST_REASON: usize = 400;

pub struct Patient {
    pub selected: Selected,
    pub protocol: Protocol,
    /// Or why there is nothing to compare with.
    pub locked: Result<Arc<Contract>, &'static str>,
    /// `None` where no tests are chosen for any server, and an error where only this one has none.
    pub tests: Option<Result<Plan, String>>,
    pub deadline: Duration,
    /// For a server that we start, the deadline otherwise counts from its first answer.
    pub is_start_counted: bool,
    pub slow: Duration,
}

struct Probe<'a> {
    /// Its `stop` also comes at the deadline.
    run: &'a Run,
    patient: &'a Patient,
    report: Report,
    health: Health,
    /// What has been counted against the deadline.
    spent: Duration,
    /// The stage that the deadline came in.
    cut_short: Option<Stage>,
}

/// The report has one server. Its processes may still be stopping, for which `run`'s client is to be closed.
pub async fn probe(run: &Run, patient: &Patient) -> Report {
    let own = Run { stop: run.stop.child_token(), ..run.clone() };
    let health = Health { server: patient.selected.target.name.clone(), ..Health::default() };
    let mut probe = Probe {
        run: &own,
        patient,
        report: Report::new("health"),
        health,
        spent: Duration::ZERO,
        cut_short: None,
    };
    let mut glance = Glance::new(&own, &patient.selected, patient.protocol, patient.locked.as_deref().ok());
    let has_looked = probe.look(&mut glance).await.is_some();
    let (mut summary, broken_rules) = glance.finish(&mut probe.report).await;
    let is_whole = has_looked && Box::pin(probe.test()).await.is_some();
    if run.stop.is_cancelled() {
        summary.outcome = Outcome::NoVerdict;
    } else {
        probe.conclude(is_whole, &broken_rules);
        summary.outcome = [Outcome::Passed, Outcome::Passed, Outcome::NoVerdict, Outcome::Failed]
            [probe.health.state as usize];
        probe.report.health.push(probe.health);
    }
    probe.report.servers.push(summary);
    probe.report
}

fn in_ms(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Probe<'_> {
    /// `work` has to end once the run is stopped. `grace` of its time is not counted.
    async fn stage<T>(
        &mut self,
        stage: Stage,
        grace: Duration,
        work: impl Future<Output = Option<T>>,
    ) -> Option<T> {
        let (started, stalled) = (Instant::now(), Cell::new(Duration::ZERO));
        let deadline = async {
            let end = started + grace + self.patient.deadline.saturating_sub(self.spent);
            while Instant::now() < end + stalled.get() {
                let due = (end + stalled.get()).min(Instant::now() + TICK);
                sleep_until(due).await;
                stalled.update(|so_far| {
                    so_far + Some(due.elapsed()).filter(|late| *late > TICK).unwrap_or_default()
                });
            }
            self.run.stop.cancel();
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            never = deadline => never,
            outcome = work => outcome,
        };
        self.spent += started.elapsed().saturating_sub(grace + stalled.get());
        self.health.stages_ms.insert(stage, in_ms(started.elapsed()));
        self.cut_short = self.run.stop.is_cancelled().then_some(stage);
        let outcome = outcome.filter(|_| self.cut_short.is_none());
        if stage != Stage::Tests {
            let status = if outcome.is_some() { Status::Passed } else { Status::Failed };
            self.report.cases.push(Case {
                status,
                duration_ms: in_ms(started.elapsed()),
                ..self.case(stage)
            });
        }
        outcome
    }

    fn case(&self, stage: Stage) -> Case {
        Case { name: stage.word().into(), server: self.health.server.clone(), ..Case::default() }
    }

    fn leave_out(&mut self, stage: Stage, why: &str) {
        self.health.not_checked.push(format!("{} not checked: {why}", stage.word()));
        self.report.cases.push(Case {
            status: Status::Skipped,
            reason: Some(why.into()),
            ..self.case(stage)
        });
    }

    /// `time`, if the server's start is not counted.
    fn for_starting(&self, time: Duration) -> Duration {
        if self.patient.selected.target.launch.is_some() && !self.patient.is_start_counted {
            time
        } else {
            Duration::ZERO
        }
    }

    async fn look(&mut self, glance: &mut Glance<'_>) -> Option<()> {
        // The opening has a limit of its own, and may take it for each of several starts.
        let (stop, starting) =
            (&self.run.stop, self.for_starting(self.patient.selected.target.limits.start_timeout * 4));
        self.stage(Stage::Connect, starting, async {
            stop.run_until_cancelled(Box::pin(glance.connect())).await?
        })
        .await?;
        let listing = async { stop.run_until_cancelled(Box::pin(glance.list())).await? };
        self.health.tools = Some(self.stage(Stage::List, Duration::ZERO, listing).await?);
        if let Err(why) = self.patient.locked {
            self.leave_out(Stage::Drift, why);
            return Some(());
        }
        let comparing = async { stop.run_until_cancelled(Box::pin(glance.compare())).await? };
        let changes = self.stage(Stage::Drift, Duration::ZERO, comparing).await?;
        self.note_changes(changes);
        Some(())
    }

    fn publish(&self, verb: &str, findings: Vec<Finding>) -> Vec<ReportedFinding> {
        let (selected, run) = (&self.patient.selected, self.run);
        run.publish_as(&selected.target.name, findings, |_| {
            selected.command_line(&[verb], self.patient.protocol.revision(), &run.mask)
        })
    }

    fn note_changes(&mut self, changes: Vec<Finding>) {
        let changes = self.publish("diff", changes);
        self.health.drift = match self.run.outcome(&changes) {
            _ if changes.is_empty() => Drift::None,
            Outcome::Passed => Drift::Compatible,
            _ => Drift::Breaking,
        };
        let words = changes.iter().flat_map(|change| {
            // Why a revision was declined is told in other words from time to time.
            let evidence = change.evidence.iter().filter(|_| change.rule != rule::REVISION_REMOVED.id);
            [&change.message].into_iter().chain(evidence)
        });
        self.health.changes_digest = words.fold(0, |digest, words| stable_hash(digest, words));
        let told = changes
            .iter()
            .take(CHANGES_TOLD)
            .map(|change| text::clip(&change.message, LONGEST_REASON).into_owned());
        let more = changes
            .len()
            .checked_sub(CHANGES_TOLD)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more"));
        self.health.changes = told.chain(more).collect();
        if let Some(case) = self.report.cases.last_mut().filter(|_| self.health.drift == Drift::Breaking) {
            case.status = Status::Failed;
        }
        self.report.findings.extend(changes);
    }

    async fn test(&mut self) -> Option<()> {
        let plan = match &self.patient.tests {
            Some(Ok(plan)) => plan,
            Some(Err(why)) => {
                self.leave_out(Stage::Tests, why);
                return Some(());
            }
            None => return Some(()),
        };
        let start = Duration::from_secs_f64(self.health.stages_ms[&Stage::Connect] / 1000.0);
        let (run, mut tested) = (self.run, Report::new("test"));
        let testing = async {
            tested = run_suites(run, plan, &RunOptions::default()).await.0;
            Some(())
        };
        let is_whole =
            self.stage(Stage::Tests, self.for_starting(start * plan.starts() as u32), testing).await;
        self.health.tests_passed = tested.count_cases(Status::Passed);
        if let [first, ..] = &tested.cases[..]
            && tested.count_cases(Status::Skipped) == tested.cases.len()
        {
            self.health
                .not_checked
                .push(format!("tests not checked: {}", first.reason.as_deref().unwrap_or_default()));
        }
        self.report.cases.append(&mut tested.cases);
        self.report.findings.append(&mut tested.findings);
        is_whole
    }

    fn conclude(&mut self, is_whole: bool, broken_rules: &[String]) {
        let (patient, took) = (self.patient, text::duration(self.spent));
        let late = self.cut_short.map(|stage| {
            let doing =
                ["connecting", "listing", "comparing with the lock", "running the tests"][stage as usize];
            rule::PROBE_DEADLINE
                .finding(format!("the deadline of {} came while {doing}", text::duration(patient.deadline)))
                .about(stage.word())
        });
        let slow = (is_whole && self.spent > patient.slow).then(|| {
            rule::PROBE_SLOW
                .finding(format!("the probe took {took}, which is over {}", text::duration(patient.slow)))
                .about("probe")
        });
        let timing = self.publish("health", late.into_iter().chain(slow).collect());
        self.report.findings.extend(timing);
        let (state, reason) = self.judge(is_whole, broken_rules);
        let reason =
            reason.map(|reason| text::clip(&self.run.mask.text(&reason), LONGEST_REASON).into_owned());
        (self.health.state, self.health.reason, self.health.duration_ms) = (state, reason, in_ms(self.spent));
    }

    fn judge(&self, is_whole: bool, broken_rules: &[String]) -> (State, Option<String>) {
        let (findings, cases) = (&self.report.findings, &self.report.cases);
        let is_refusal = |finding: &&ReportedFinding| finding.rule == rule::CREDENTIALS.id;
        let tests_with =
            |status| cases.iter().filter(move |case| case.file.is_some() && case.status == status);
        let graver = |least: Severity| {
            findings.iter().filter(move |finding| finding.severity >= least && !is_refusal(finding))
        };
        let of_tests = |status| {
            let (first, all) = (tests_with(status).next()?, tests_with(status).count());
            let why = first.failures.first().map(|failure| &failure.message).or(first.reason.as_ref())?;
            let (verdict, others) =
                (if status == Status::Failed { "failed" } else { "has no verdict" }, count(all - 1, "other"));
            Some(format!(
                "the test `{}` {verdict}: {why}{}",
                first.name,
                if all > 1 { format!(" (and {others})") } else { String::new() }
            ))
        };
        let drift = self.health.changes.first().map(|first| {
            let all = findings.iter().filter(|finding| finding.rule.starts_with("contract/")).count();
            format!(
                "changed since it was locked: {first}{}",
                if all > 1 { format!(" (and {} more)", all - 1) } else { String::new() }
            )
        });
        let fault = of_tests(Status::Failed)
            .or_else(|| drift.clone().filter(|_| self.health.drift == Drift::Breaking))
            .or_else(|| graver(self.run.fail_on).next_back().map(explained));
        if fault.is_some() {
            return (State::Unhealthy, fault);
        }
        if let Some(refusal) = findings.iter().find(is_refusal) {
            return (
                State::Unauthorized,
                Some(format!("{}. {}", refusal.message, refusal.help.trim_end_matches('.'))),
            );
        }
        // Whatever severity the config gives a rule, a probe that did not get through is no pass.
        let unfinished =
            || graver(Severity::Note).next().map_or("the probe did not get through".into(), explained);
        if let Some(reason) = of_tests(Status::Error).or_else(|| (!is_whole).then(unfinished)) {
            return (State::Unhealthy, Some(reason));
        }
        let slow = findings
            .iter()
            .find(|finding| finding.rule == rule::PROBE_SLOW.id)
            .map(|finding| finding.message.clone());
        let broken = (!broken_rules.is_empty())
            .then(|| format!("it breaks {}, which `seatrial check` explains", broken_rules.join(", ")));
        let reason = drift.or(slow).or(broken);
        (if reason.is_some() { State::Degraded } else { State::Healthy }, reason)
    }
}

/// With the server's last word, which is usually the cause.
fn explained(finding: &ReportedFinding) -> String {
    match finding.evidence.iter().rev().find_map(|line| line.strip_prefix("stderr: ")) {
        Some(last) => format!("{}: {}", finding.message, last.trim()),
        None => finding.message.clone(),
    }
}
