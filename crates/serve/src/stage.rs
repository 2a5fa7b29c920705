//! What all the connections of one stand-in share: its faults, its tasks, and what it has seen.

use std::{
    collections::BTreeSet,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_client::{Course, Ending, Error, Failure, Limits, Sent, Server, Target, Watch};
use seatrial_engine::{Run, diagnosis};
use seatrial_jobs::faults::{Chaos, Fault};
use seatrial_report::{Event, Outcome, Report, ReportedFinding, ServerSummary};
use seatrial_rules::{Depth, Finding, Findings, Passive, catalogue as rule};
use seatrial_wire::{Direction, Frame, Observer, Payload, Revision};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// How often new findings are shown.
const GLANCE: Duration = Duration::from_millis(250);

pub(crate) struct Stage {
    pub server: Server,
    pub chaos: Chaos,
    /// Cancelled when the stand-in is to end.
    pub ending: CancellationToken,
    pub tasks: TaskTracker,
    run: Run,
    /// `None` for a mock, whose replies are our own.
    passive: Option<Passive>,
    clients: AtomicU64,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    findings: Findings,
    /// An old server may exit on `server/discover`, so these count only if nothing is ever answered.
    doubtful: Findings,
    revisions: BTreeSet<Revision>,
    latest: Course,
    requests: u64,
    withheld: u64,
    responses: u64,
}

/// A watch that adds what it saw to the stage when it is dropped.
pub(crate) struct Watched {
    watch: Watch,
    stage: Arc<Stage>,
    /// Tells apart clients whose ids may be the same.
    pub client: u64,
    /// We are stopping the server, which may cut its last line short.
    pub is_stopping: AtomicBool,
}

impl Stage {
    pub fn new(run: &Run, target: Target, faults: Vec<Fault>, is_judged: bool) -> Arc<Self> {
        let stage = Arc::new(Self {
            server: run.client.server(target),
            chaos: Chaos::new(faults, run.seed, run.listener.clone()),
            ending: run.stop.child_token(),
            tasks: TaskTracker::new(),
            run: run.clone(),
            passive: is_judged.then(|| Passive::new(Depth::Messages)),
            clients: AtomicU64::new(0),
            seen: Mutex::default(),
        });
        let glancing = stage.clone();
        stage.spawn(async move {
            loop {
                tokio::time::sleep(GLANCE).await;
                glancing.collect();
            }
        });
        stage
    }

    pub fn limits(&self) -> Limits {
        self.server.target.limits
    }

    /// For work that is simply dropped at the end.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.ending.clone().run_until_cancelled_owned(work));
    }

    /// Without `is_judged` it is only recorded.
    pub fn watch(self: &Arc<Self>, is_judged: bool) -> Arc<Watched> {
        let passive =
            self.passive.clone().filter(|_| is_judged).map(|passive| Arc::new(passive) as Arc<dyn Observer>);
        let client = self.clients.fetch_add(1, Relaxed);
        Arc::new(Watched {
            watch: self.server.watch(passive.as_ref()),
            stage: self.clone(),
            client,
            is_stopping: false.into(),
        })
    }

    /// So that it is masked wherever the server repeats it.
    pub fn learn_credential(&self, name: &str, value: &str) {
        let cookies = value
            .split(';')
            .filter_map(|cookie| Some(cookie.split_once('=')?.1))
            .filter(|_| name == "cookie");
        cookies.chain(value.rsplit(' ').next()).for_each(|secret| self.run.mask.learn(secret));
    }

    pub fn say(&self, line: &str) {
        (self.run.listener)(Event::Said { line });
    }

    pub fn show(&self, finding: &ReportedFinding) {
        (self.run.listener)(Event::Found { finding });
    }

    /// Shows it too, unless it is a repeat.
    pub fn add(&self, finding: Finding) {
        if !self.seen.lock().findings.knows(&finding) {
            let published =
                self.run.publish_as(&self.server.target.name, [finding.clone()], |_| String::new());
            published.iter().for_each(|finding| self.show(finding));
        }
        self.keep(finding);
    }

    pub fn keep(&self, finding: Finding) {
        self.seen.lock().findings.add(finding);
    }

    fn collect(&self) {
        let passive = self.passive.iter().flat_map(Passive::take_findings);
        passive.chain(self.chaos.take_findings()).for_each(|finding| self.add(finding));
    }

    /// For a server that did not start, could not be reached, or went away.
    pub fn diagnose(&self, failure: Failure, course: &Course, ending: &Ending) {
        let method = course.pending.as_deref().unwrap_or("anything");
        let is_doubtful = matches!(failure, Failure::Gone)
            && course.responses == 0
            && course.requests > 0
            && !course.is_in_earnest;
        let error =
            Error { failure, request: Some(Sent { method: method.to_owned(), bytes: Default::default() }) };
        let stage = if course.responses > 0 {
            diagnosis::Stage::Session
        } else {
            diagnosis::Stage::Opening { exact: false }
        };
        let mut findings = Findings::default();
        diagnosis::diagnose(&error, ending, stage, &mut findings);
        match is_doubtful {
            true => self.seen.lock().doubtful.extend(findings),
            false => findings.into_iter().for_each(|finding| self.add(finding)),
        }
    }

    /// Returns once every server has been told to stop, and has.
    pub async fn wind_up(&self) {
        self.ending.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    pub fn add_to(&self, report: &mut Report, summary: ServerSummary, reproduce: &str) {
        self.collect();
        let (doubtful, is_silent) = {
            let mut seen = self.seen.lock();
            (std::mem::take(&mut seen.doubtful), seen.responses == 0)
        };
        doubtful.into_iter().filter(|_| is_silent).for_each(|finding| self.add(finding));
        let seen = std::mem::take(&mut *self.seen.lock());
        let went_unheard = is_silent && seen.requests > 0 && self.passive.is_some();
        if went_unheard && seen.findings.is_empty() {
            let silence =
                rule::STARTS.finding("the server had answered nothing when the client went").about("start");
            self.add(silence.with_help("Run `seatrial check` on it, which says more."));
        }
        let findings = seen.findings.into_iter().chain(std::mem::take(&mut self.seen.lock().findings));
        report.findings = self.run.publish_as(&summary.name, findings, |_| reproduce.to_owned());
        report.servers.push(ServerSummary {
            outcome: self.run.outcome(&report.findings).max(if went_unheard {
                Outcome::NoVerdict
            } else {
                Outcome::Passed
            }),
            revisions: seen.revisions.into_iter().rev().collect(),
            transport: seen.latest.transport.or(summary.transport),
            implementation: seen.latest.implementation.map(|own| self.run.mask.text(&own).into_owned()),
            ..summary
        });
        report.stats.insert("requests".into(), (seen.requests + seen.withheld).into());
        if seen.requests == 0 && self.passive.is_some() {
            report.remarks.push("no request reached the server, so nothing of it was checked".into());
        }
        self.chaos.add_to(report, &self.run.mask);
    }
}

impl Watched {
    /// Records what the server never saw or sent.
    pub fn made_up(&self, direction: Direction, payload: Payload, mark: &'static str) {
        self.frame(&Frame { fault: Some(mark), ..Frame::new(direction, payload, None) });
    }

    /// For a request that a fault keeps from the server.
    pub fn withheld(&self, request: Payload, mark: &'static str) {
        self.stage.seen.lock().withheld += 1;
        self.made_up(Direction::ToServer, request, mark);
    }

    /// Shows the taps a payload that came without HTTP around it, and gives it back.
    pub fn pass(&self, direction: Direction, payload: Payload) -> Payload {
        let frame = Frame::new(direction, payload, None);
        if frame.payload.flaw.is_none() || !self.is_stopping.load(Relaxed) {
            self.frame(&frame);
        }
        frame.payload
    }
}

impl Deref for Watched {
    type Target = Watch;

    fn deref(&self) -> &Watch {
        &self.watch
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let (course, mut seen) = (self.course(), self.stage.seen.lock());
        (seen.requests, seen.responses) =
            (seen.requests + course.requests, seen.responses + course.responses);
        seen.revisions.extend(course.revision);
        if course.implementation.is_some() {
            seen.latest = course;
        }
    }
}
