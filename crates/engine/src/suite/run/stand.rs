//! A suite's server, held open with as many sessions as `load` wants.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use seatrial_client::{Error, Failure, Session, Unopened, Wanted, process::Gauge};
use seatrial_report::{Case, Outcome, Report, Status};
use seatrial_wire::Observer;
use serde_json::Value;

use super::{
    RunOptions, Runner, Unit,
    lane::Lane,
    rig::{Preparation, Rig},
    scenario::Scenario,
    trial::{Place, Trial, Verdict},
};
use crate::{Run, suite::Plan};

const OPENED_AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Seating {
    Sessions(usize),
    NewEachTime,
}

/// Over stdio each session is a process. Over HTTP, one rig has the server and the other sessions are its guests.
pub struct Stand<'a> {
    pub scenarios: Vec<Scenario>,
    pub(super) lane: Lane<'a>,
    seating: Seating,
    rigs: Vec<Rig>,
    guests: Vec<Session>,
    /// What ended the run, and the rig that it came from.
    death: Mutex<Option<(usize, Error)>>,
    /// The first of the file's setup or teardown.
    failure: Mutex<Option<Verdict>>,
}

/// A session to do one iteration in.
pub struct Seat<'s> {
    rig: Held<'s, Rig>,
    guest: Option<Held<'s, Session>>,
    /// Among the stand's rigs.
    at: usize,
}

enum Held<'s, T> {
    Shared(&'s T),
    Own(Box<T>),
}

impl<T> Held<'_, T> {
    fn get(&self) -> &T {
        match self {
            Self::Shared(shared) => shared,
            Self::Own(own) => own,
        }
    }
}

impl Seat<'_> {
    pub fn session(&self) -> &Session {
        let own = || self.rig().session.as_ref().expect("a rig is seated only while it has a session");
        self.guest.as_ref().map_or_else(own, Held::get)
    }

    /// Whether it was opened for this once.
    pub fn is_own(&self) -> bool {
        matches!(self.rig, Held::Own(_)) || matches!(self.guest, Some(Held::Own(_)))
    }

    pub(super) fn rig(&self) -> &Rig {
        self.rig.get()
    }

    /// Whether nothing more can be done here, unless the session was only for this once.
    pub fn has_ended(&self) -> bool {
        let is_started = self.rig().server.target.launch.is_some();
        is_started && self.rig().session.as_ref().is_none_or(Session::has_ended)
            || !matches!(self.guest, Some(Held::Own(_))) && self.session().has_ended()
    }
}

/// The plan has one suite, one server and one revision. `work` is not called unless all the sessions open.
/// `observer` takes the place of the passive rules.
pub async fn hold_open(
    run: &Run,
    plan: &Plan,
    seating: Seating,
    observer: Arc<dyn Observer>,
    work: impl AsyncFnOnce(&Stand<'_>),
) -> Report {
    let (options, pairing) = (RunOptions::default(), &plan.pairings[0]);
    let runner = Runner { observer: Some(observer), ..Runner::new(run, plan, &options) };
    // No coverage is wanted, so nothing else need be listed.
    runner.tally.lock().server(&pairing.server.target.name).is_surveyed = true;
    let tests = pairing.tests.iter().map(|(at, _)| *at).zip(0..).collect();
    let unit = Unit { pairing, suite: &plan.suites[pairing.suite], protocol: pairing.protocols[0], tests };
    let mut stand = Stand {
        scenarios: Vec::new(),
        lane: Lane::new(&runner, unit),
        seating,
        rigs: Vec::new(),
        guests: Vec::new(),
        death: Mutex::default(),
        failure: Mutex::default(),
    };
    let mut cases = Vec::new();
    let whole = async {
        if run.stop.run_until_cancelled(stand.open()).await == Some(true) {
            cases = stand.choose_scenarios();
            work(&stand).await;
        }
        stand.close().await;
    };
    tokio::select! {
        biased;
        () = whole => {}
        () = runner.wind_down() => {}
    }
    cases.extend(stand.failed_case());
    drop(stand);
    let mut report = runner.tally.into_inner().into_report(run, plan);
    let outcomes = cases.iter().map(|case| match case.status {
        Status::Failed => Outcome::Failed,
        Status::Error => Outcome::NoVerdict,
        _ => Outcome::Passed,
    });
    report.servers[0].outcome = outcomes.fold(run.outcome(&report.findings), Outcome::max);
    (report.cases, report.coverage) = (cases, Vec::new());
    report
}

impl Stand<'_> {
    pub fn gauges(&self) -> Vec<Gauge> {
        let is_idle = self.seating == Seating::NewEachTime && !self.speaks_http();
        self.rigs.iter().filter(|_| !is_idle).filter_map(|rig| rig.session.as_ref()?.gauge()).collect()
    }

    pub fn speaks_http(&self) -> bool {
        self.lane.unit.pairing.server.target.url.is_some()
    }

    /// Of a tool that the suite calls. The error has the names of those that the server lists.
    pub fn input_schema(&self, tool: &str) -> Result<Value, Vec<String>> {
        let schema = self.rigs.first().and_then(|rig| rig.tools.lock().input_schemas.get(tool).cloned());
        let tally = &mut self.lane.runner.tally.lock();
        schema.ok_or_else(|| tally.server(self.lane.server_name()).coverage.tools.keys().cloned().collect())
    }

    /// One that [is its own](Seat::is_own) has to be given back with [`Self::leave`].
    pub async fn seat(&self, turn: usize) -> Result<Seat<'_>, Error> {
        let first = Seat { rig: Held::Shared(&self.rigs[0]), guest: None, at: 0 };
        Ok(match self.seating {
            Seating::Sessions(count) if self.speaks_http() => Seat {
                guest: (turn % count).checked_sub(1).map(|at| Held::Shared(&self.guests[at])),
                ..first
            },
            Seating::Sessions(count) => {
                Seat { rig: Held::Shared(&self.rigs[turn % count]), at: turn % count, ..first }
            }
            Seating::NewEachTime if self.speaks_http() => {
                let guest = Box::pin(self.open_guest()).await.map_err(|unopened| unopened.error)?;
                Seat { guest: Some(Held::Own(guest.into())), ..first }
            }
            Seating::NewEachTime => {
                let rig = Box::pin(self.open_rig()).await.map_err(|unopened| unopened.error)?;
                Seat { rig: Held::Own(rig.into()), ..first }
            }
        })
    }

    /// `death` is the request by which the server was found dead, which the report then explains.
    pub async fn leave(&self, Seat { rig, guest, at }: Seat<'_>, death: Option<Error>) {
        if let Some(Held::Own(guest)) = guest {
            Box::pin(guest.close()).await;
        }
        match (rig, death) {
            (Held::Own(rig), death) => Box::pin(self.close_rig(*rig, death)).await,
            (_, Some(error)) => {
                self.death.lock().get_or_insert((at, error));
            }
            _ => {}
        }
    }

    /// For a death that was found while no seat was held.
    pub fn note_death(&self, error: Error) {
        self.death.lock().get_or_insert((0, error));
    }

    /// Returns whether all is ready.
    async fn open(&mut self) -> bool {
        let others = if let Seating::Sessions(count) = self.seating { count - 1 } else { 0 };
        let (rigs, guests) = if self.speaks_http() { (0, others) } else { (others, 0) };
        // The first finds out the revision for the others.
        for wave in [1, rigs] {
            let opened: Vec<_> =
                stream::iter(0..wave).map(|_| self.open_rig()).buffered(OPENED_AT_ONCE).collect().await;
            let mut is_ready = true;
            for rig in opened {
                match rig {
                    Ok(rig) => self.rigs.push(rig),
                    Err(unopened) => is_ready = self.explain(&unopened),
                }
            }
            if !is_ready || !self.rigs.iter().all(|rig| matches!(rig.preparation, Preparation::Done)) {
                return false;
            }
        }
        let opened: Vec<_> =
            stream::iter(0..guests).map(|_| self.open_guest()).buffered(OPENED_AT_ONCE).collect().await;
        match opened.into_iter().collect() {
            Ok(guests) => self.guests = guests,
            Err(unopened) => return self.explain(&unopened),
        }
        true
    }

    /// Always false.
    fn explain(&self, unopened: &Unopened) -> bool {
        let Ok(rig) = self.new_rig() else { return false };
        if !self.rigs.is_empty() {
            self.lane.runner.remark("the first session opened, but not all that --sessions asks for".into());
        }
        self.lane.add_findings(self.lane.verdict_without_server(&rig, unopened).findings);
        false
    }

    fn new_rig(&self) -> Result<Rig, Box<Unopened>> {
        let Lane { runner, unit, .. } = &self.lane;
        let mut rig =
            Rig::new(runner, unit, unit.pairing.targets.of_file.clone(), None).map_err(|error| {
                let why =
                    seatrial_client::StartFailure::Other(format!("a fake API could not listen: {error}"));
                Unopened { error: Failure::NotStarted(why).into(), ending: Default::default() }
            })?;
        rig.fakes.set_routes(unit.suite.surroundings.upstreams.iter());
        if let Some(first) = self.rigs.first().and_then(|rig| rig.session.as_ref()) {
            rig.wanted = Wanted::Exactly(first.revision());
        }
        Ok(rig)
    }

    async fn open_rig(&self) -> Result<Rig, Box<Unopened>> {
        let (mut lane, mut rig) = (Lane::new(self.lane.runner, self.lane.unit.clone()), self.new_rig()?);
        lane.start(&mut rig).await?;
        lane.prepare(&mut rig).await;
        if let Preparation::Failed(verdict) = &rig.preparation {
            self.keep(Verdict::clone(verdict));
        }
        match rig.session {
            None if !self.rigs.is_empty() => {
                Err(Unopened { error: Failure::Gone.into(), ending: Default::default() }.into())
            }
            _ => Ok(rig),
        }
    }

    async fn open_guest(&self) -> Result<Session, Box<Unopened>> {
        let rig = &self.rigs[0];
        let host = rig.session.as_ref().expect("guests come only while the rig has a session");
        let guest = rig.open_guest(host, None).await?;
        let listed = self.lane.list_tools(rig, &guest).await;
        listed.map(|()| guest).map_err(|error| Unopened { error, ending: Default::default() }.into())
    }

    /// Returns a case for each test that is left out.
    fn choose_scenarios(&mut self) -> Vec<Case> {
        let (Lane { runner, unit, .. }, mut skipped) = (&self.lane, Vec::new());
        let Some(session) = &self.rigs[0].session else { return skipped };
        for (at, _) in &unit.tests {
            match self.lane.scenario(*at, session) {
                Ok(scenario) => self.scenarios.push(scenario),
                Err(why) => {
                    let case = runner.plan.blank_case(
                        unit.pairing,
                        unit.protocol,
                        &unit.suite.tests[*at],
                        &runner.run.mask,
                    );
                    skipped.push(Case { status: Status::Skipped, reason: Some(why), revision: None, ..case });
                }
            }
        }
        if unit.suite.is_isolated {
            runner.remark("under load, the tests shared a server in spite of `isolation: test`".into());
        }
        skipped
    }

    async fn close(&mut self) {
        let (guests, rigs) = (std::mem::take(&mut self.guests), std::mem::take(&mut self.rigs));
        stream::iter(guests)
            .for_each_concurrent(OPENED_AT_ONCE, async |guest| drop(guest.close().await))
            .await;
        let closing = async |(at, rig)| {
            let death = self.death.lock().take_if(|(dead, _)| *dead == at);
            self.close_rig(rig, death.map(|(_, error)| error)).await
        };
        stream::iter(rigs.into_iter().enumerate()).for_each_concurrent(None, closing).await;
    }

    async fn close_rig(&self, mut rig: Rig, death: Option<Error>) {
        let (mut lane, outer) = (Lane::new(self.lane.runner, self.lane.unit.clone()), rig.scope.clone());
        let mut trial =
            Trial { broke: death.map(|error| (error, Place::at(1))), ..Trial::new(&outer, "", None) };
        lane.settle(&mut rig, &mut trial).await;
        lane.add_findings(trial.findings);
        self.keep(lane.close(rig, None).await);
    }

    fn keep(&self, mut verdict: Verdict) {
        self.lane.add_findings(std::mem::take(&mut verdict.findings));
        if verdict.status == Status::Failed {
            self.failure.lock().get_or_insert(verdict);
        }
    }

    fn failed_case(&self) -> Option<Case> {
        self.failure.lock().take().map(|verdict| {
            let failures: Vec<_> =
                verdict.failures.into_iter().map(|failure| self.lane.finish_failure(failure)).collect();
            let why = failures.first().map(|first| {
                let said = first.evidence.first().map(|line| format!(": {line}")).unwrap_or_default();
                format!("{}:{}: {}{said}", self.lane.unit.suite.name, first.line, first.message)
            });
            Case {
                name: "the file's setup and teardown".into(),
                file: Some(self.lane.unit.suite.name.clone()),
                server: self.lane.server_name().into(),
                status: Status::Failed,
                reason: why,
                failures,
                ..Case::default()
            }
        })
    }
}
