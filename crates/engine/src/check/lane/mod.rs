//! Checking one revision: its own process, its steps, and a new process when one of them breaks the last.

mod probing;

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use seatrial_client::{Ending, Error, Failure, OpenOptions, Server, Session, Unopened, Wanted};
use seatrial_report::{Case, Event, Status, Tested};
use seatrial_rules::{Depth, Finding, Findings, Passive, Severity, catalogue as rule};
use seatrial_wire::{Revision, Transport, text};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::{
    Subject,
    steps::{Done, Step},
    survey::Survey,
};
use crate::diagnosis::{Stage, Unopening, death, diagnose, judge_ending};

const MAX_RESTARTS: usize = 4;
/// Beside another copy, a slow step is given up early: its failure would not be believed anyway.
const OVERLAP_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Lane {
    wanted: Wanted,
    /// Set in a lane that is not the first, whose revision the server need not speak.
    start_timeout: Option<Duration>,
    passive: Passive,
    findings: Findings,
    cases: Vec<Case>,
    survey: Option<Survey>,
    pub transport: Option<Transport>,
    pub implementation: Option<String>,
    /// The step under way, and since when.
    current: Option<(String, Instant)>,
    finished: bool,
    is_probed: bool,
    /// It ended for want of credentials.
    is_locked_out: bool,
    /// Every probe that was due got an answer that could be judged.
    pub is_probed_whole: bool,
    capabilities: Value,
    /// It ran beside another copy of the server.
    overlapped: bool,
    pub was_declined: bool,
    pub has_verdict: bool,
    pub start_took: Duration,
    /// The revisions that the server says it speaks.
    pub claimed: Vec<Revision>,
}

pub(super) struct Results {
    pub findings: Findings,
    pub cases: Vec<Case>,
    pub tested: Option<Tested>,
    pub has_verdict: bool,
}

impl Lane {
    pub fn new(wanted: Wanted, start_timeout: Option<Duration>) -> Self {
        Self {
            wanted,
            start_timeout,
            passive: Passive::new(Depth::Definitions),
            findings: Findings::default(),
            cases: Vec::new(),
            survey: None,
            transport: None,
            implementation: None,
            current: None,
            finished: false,
            is_probed: false,
            is_locked_out: false,
            is_probed_whole: false,
            capabilities: Value::Null,
            overlapped: false,
            was_declined: false,
            has_verdict: true,
            start_took: Duration::ZERO,
            claimed: Vec::new(),
        }
    }

    pub fn afresh(&self) -> Self {
        self.sibling(self.wanted, self.start_timeout)
    }

    /// Another lane of the same server.
    pub fn sibling(&self, wanted: Wanted, start_timeout: Option<Duration>) -> Self {
        Self { claimed: self.claimed.clone(), ..Self::new(wanted, start_timeout) }
    }

    /// Whether it ran to its end and found nothing that another running copy could have caused.
    pub fn is_settled(&self) -> bool {
        self.finished && !(self.overlapped && self.findings.iter().any(could_be_contention))
    }

    /// Drops the doubtful findings that `alone` has shown already, since they need no second proof.
    pub fn forget_doubts_known_from(&mut self, alone: &Self) {
        let is_known = |finding: &Finding| alone.findings.has(finding.rule);
        self.findings.retain(|finding| !(could_be_contention(finding) && is_known(finding)));
    }

    pub async fn run(&mut self, subject: &Subject<'_>, overlapped: bool) {
        self.overlapped = overlapped;
        let server = if overlapped { subject.server.on_trial() } else { subject.server.clone() };
        let started = Instant::now();
        if let Some(session) = self.open(subject, &server).await {
            self.start_took = started.elapsed();
            self.survey(subject, &server, session).await;
        }
    }

    async fn open(&mut self, subject: &Subject<'_>, server: &Server) -> Option<Session> {
        (subject.run.listener)(Event::Opening { server: &server.target.name });
        self.current = Some(("opening".into(), Instant::now()));
        match server.open(&self.options(self.wanted, subject)).await {
            Ok(session) => {
                self.meet(&session, subject.run.seed);
                Some(session)
            }
            Err(unopened) => {
                self.explain_unopened(&unopened);
                None
            }
        }
    }

    fn options(&self, wanted: Wanted, subject: &Subject<'_>) -> OpenOptions {
        let observer = Some(Arc::new(self.passive.clone()) as _);
        OpenOptions {
            wanted,
            observer,
            host: subject.host.clone(),
            pristine: true,
            start_timeout: self.start_timeout,
            ..OpenOptions::default()
        }
    }

    fn meet(&mut self, session: &Session, seed: u64) {
        let hello = session.hello();
        (self.implementation, self.capabilities) = (hello.implementation(), hello.capabilities.clone());
        (self.transport, self.survey) =
            (Some(session.transport()), Some(Survey::new(session.revision(), seed)));
        self.claimed.extend(&hello.revisions);
        let no_discovery = hello.failed_discovery.as_ref().map(|evidence| {
            let finding =
                rule::DISCOVER.finding("the server is stateless, but server/discover does not describe it");
            finding.about("server/discover").showing(evidence)
        });
        self.conclude_step(Done::Passed, no_discovery);
        if let Some(because) = &hello.not_stateless {
            if hello.is_felled_by_discovery {
                let finding = rule::DIES_ON_DISCOVERY
                    .finding("server/discover, which current clients send first, stops the server");
                self.findings.add(finding.about("server/discover").showing(because));
            }
            self.not_spoken(Wanted::Exactly(Revision::NEWEST), because);
        }
    }

    fn explain_unopened(&mut self, Unopened { error, ending }: &Unopened) {
        let (mut seen, kind) = (self.passive.take_findings(), Unopening::of(&error.failure));
        if self.overlapped && kind != Unopening::Declined {
            return;
        }
        (self.finished, self.was_declined) = (true, kind == Unopening::Declined);
        self.is_locked_out = self.start_timeout.is_none() && error.failure.is_about_credentials();
        if self.start_timeout.is_none() || kind == Unopening::Inconclusive {
            diagnose(
                error,
                ending,
                Stage::Opening { exact: matches!(self.wanted, Wanted::Exactly(_)) },
                &mut seen,
            );
            return self.conclude_step(Done::NoVerdict(None), seen);
        }
        if kind == Unopening::Broke {
            let mut fault = Findings::default();
            diagnose(error, ending, Stage::Session, &mut fault);
            let is_claimed = |claimed: &Revision| {
                self.wanted == Wanted::Exactly(*claimed)
                    || self.wanted == Wanted::Handshake && !claimed.is_stateless()
            };
            // Trying a revision that the server does not claim is finding out its era, which is never its error.
            let gravest =
                if self.claimed.iter().any(is_claimed) { Severity::Error } else { Severity::Warning };
            self.findings.extend(fault.into_iter().map(|finding| finding.at_most(gravest)));
        }
        self.current = None;
        let because = match &error.failure {
            Failure::Gone => format!("it {} on {}", death(ending), error.method()),
            Failure::NotSpoken(offered) => format!("it offers {}", text::clip(&offered.join(", "), 100)),
            _ => error.to_string(),
        };
        self.not_spoken(self.wanted, &because);
    }

    fn not_spoken(&mut self, wanted: Wanted, because: &str) {
        let name = match wanted {
            Wanted::Exactly(revision) => revision.to_string(),
            _ => format!("{} and earlier", Revision::NEWEST_HANDSHAKE),
        };
        let reason = Some(format!("the server does not appear to speak it: {because}"));
        self.cases.push(Case { revision: None, ..self.case(name, Status::Skipped, Duration::ZERO, reason) });
    }

    async fn survey(&mut self, subject: &Subject<'_>, server: &Server, session: Session) {
        let (revision, overlapped) = (session.revision(), self.overlapped);
        let mut steps: VecDeque<_> = Step::plan(&session).into();
        let (mut session, mut restarts) = (Some(session), 0);
        while let Some(step) = steps.pop_front() {
            let name = step.name();
            (subject.run.listener)(Event::Step { server: &server.target.name, revision, name: &name });
            self.current = Some((name, Instant::now()));
            let skip = self
                .survey
                .as_mut()
                .and_then(|survey| survey.reason_to_skip(&step, &subject.fatal_methods.lock()));
            if let Some(why) = skip {
                self.conclude_step(Done::Skipped(why), None);
                continue;
            }
            if session.is_none() && restarts < MAX_RESTARTS && self.has_verdict {
                session = server.open(&self.options(Wanted::Exactly(revision), subject)).await.ok();
                restarts = if session.is_some() { restarts + 1 } else { MAX_RESTARTS };
            }
            let (Some(open), Some(survey)) = (&session, &mut self.survey) else {
                let crash = self.survey.as_mut().and_then(|survey| survey.unexplained_crash.take());
                self.conclude_step(Done::Skipped("the server kept failing before this".into()), crash);
                continue;
            };
            let patience = if overlapped { OVERLAP_TIMEOUT } else { Duration::MAX };
            match timeout(patience, survey.take(&step, open, subject)).await {
                Ok(Ok(taken)) => {
                    taken.next.into_iter().rev().for_each(|step| steps.push_front(step));
                    self.conclude_step(taken.done, taken.findings);
                }
                Ok(Err(error)) if !overlapped => {
                    let ending = close(session.take()).await;
                    if survey.wants_second_try(&step, &error, &ending) {
                        steps.push_front(step);
                    } else {
                        self.recover(subject, &step, &error, &ending);
                    }
                }
                _ => return drop(close(session).await),
            }
        }
        (subject.run.listener)(Event::Closing { server: &server.target.name });
        self.shut_down(subject, session).await;
        self.finished = true;
    }

    /// Files a step that broke its session, whose ending belongs to the finding.
    fn recover(&mut self, subject: &Subject<'_>, step: &Step, error: &Error, ending: &Ending) {
        let mut seen = self.passive.take_findings();
        let Some(survey) = &mut self.survey else { return };
        self.is_locked_out |= self.start_timeout.is_none() && error.failure.is_about_credentials();
        let done = survey.explain(step, error, ending, &mut seen);
        if matches!(error.failure, Failure::Timeout(_) | Failure::Gone | Failure::Unreadable) {
            subject.fatal_methods.lock().insert(step.culprit());
        }
        let stopping = judge_ending(ending, subject.server.target.limits.stop_timeout);
        seen.extend(stopping.into_iter().filter(|finding| finding.rule.id == rule::CONTAINER_LEFT.id));
        self.conclude_step(done, seen);
    }

    async fn shut_down(&mut self, subject: &Subject<'_>, session: Option<Session>) {
        self.current = Some(("shutdown".into(), Instant::now()));
        let ending = close(session).await;
        let done = match &ending.process {
            Some(process) if process.hurried => {
                Done::Skipped("an earlier stop went badly, so this one was not waited for".into())
            }
            Some(process) if process.judged => Done::Passed,
            _ if subject.server.target.in_memory.is_some() => {
                Done::Skipped("a server in memory has no process".into())
            }
            _ if subject.server.target.launch.is_none() => {
                Done::Skipped("seatrial did not start this server".into())
            }
            _ => Done::Skipped("the server was not idle and running when it was stopped".into()),
        };
        self.conclude_step(done, judge_ending(&ending, subject.server.target.limits.stop_timeout));
    }

    /// Files the current step as a case, with its own findings and what the passive rules saw meanwhile.
    fn conclude_step(&mut self, done: Done, own: impl IntoIterator<Item = Finding>) {
        let revision = self.revision();
        let mut found: Vec<_> = self.passive.take_findings().into_iter().chain(own).collect();
        found.retain(|finding| {
            !matches!(done, Done::Consequence(_)) || finding.rule.id != rule::TEMPLATES_SHAPE.id
        });
        let (status, reason) = match done {
            _ if found.iter().any(|finding| finding.rule.means_no_verdict()) => (Status::Error, None),
            _ if found.iter().any(|finding| finding.severity == Severity::Error) => (Status::Failed, None),
            Done::Passed => (Status::Passed, None),
            Done::Skipped(why) | Done::Consequence(why) => (Status::Skipped, Some(why)),
            Done::NoVerdict(why) => (Status::Error, why),
        };
        self.has_verdict &= status != Status::Error;
        for mut finding in found {
            finding.revisions = revision.into_iter().collect();
            self.findings.add(finding);
        }
        if let Some((name, since)) = self.current.take() {
            self.cases.push(self.case(name, status, since.elapsed(), reason));
        }
    }

    pub fn revision(&self) -> Option<Revision> {
        self.survey.as_ref().map(|survey| survey.tested.revision)
    }

    fn case(&self, name: String, status: Status, took: Duration, reason: Option<String>) -> Case {
        let duration_ms = took.as_micros() as f64 / 1000.0;
        Case { name, revision: self.revision(), status, duration_ms, reason, ..Case::default() }
    }

    pub fn into_results(mut self, server: &str) -> Results {
        if !self.is_settled() || self.survey.is_some() && !self.is_probed {
            self.current.get_or_insert_with(|| ("the remaining steps".into(), Instant::now()));
            self.conclude_step(Done::NoVerdict(Some("the run was stopped first".into())), None);
            let overlapped = self.overlapped;
            self.findings.retain(|finding| !(overlapped && could_be_contention(finding)));
        }
        let cases = mem::take(&mut self.cases)
            .into_iter()
            .map(|case| Case { server: server.to_owned(), ..case })
            .collect();
        Results {
            findings: self.findings,
            cases,
            tested: self.survey.map(|survey| survey.tested),
            has_verdict: self.has_verdict,
        }
    }
}

async fn close(session: Option<Session>) -> Ending {
    match session {
        Some(session) => session.close().await,
        None => Default::default(),
    }
}

/// What a server might do on finding its lock, port or database taken, or the machine busy.
fn could_be_contention(finding: &Finding) -> bool {
    let rules = [
        &rule::CRASH,
        &rule::EXITS_ON_EOF,
        &rule::IGNORES_SIGTERM,
        &rule::LEAVES_CHILDREN,
        &rule::STDOUT_ONLY_MESSAGES,
        &rule::WELL_FORMED,
        &rule::LIST_ANSWERED,
        &rule::LIST_ANSWERED_EARLY,
        &rule::CURSOR_STABLE,
        &rule::PING,
    ];
    rules.iter().any(|rule| rule.id == finding.rule.id)
}
