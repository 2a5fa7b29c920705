//! Teardown steps, which run whatever came before, and closing a rig.

use serde_json::Value;

use super::{
    lane::Lane,
    play::Guest,
    rig::{Preparation, Rig},
    trial::{Peer, Phase, Place, Stage, Trial, Verdict},
};
use crate::suite::{
    model::{Step, Test},
    snapshots::OF_TEARDOWN,
};

impl Trial<'_> {
    /// There is nothing to undo where a step did not get as far as saving its value.
    pub fn has_work_for(&self, teardown: &Step) -> bool {
        let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty);
        let is_repeated = teardown.extras().repetition.is_some();
        let lacks = |name: &String| self.scope.get(name).is_none_or(|value| is_repeated && is_empty(value));
        !teardown.needs.iter().any(lacks)
    }
}

impl Lane<'_> {
    /// The steps of `test`, or else of the file. After a crash or hang they go on with a new server, since what the
    /// lost one made outside itself is still there. The rest went with it, so failures no longer count.
    pub async fn tear_down(
        &mut self,
        rig: &mut Rig,
        trial: &mut Trial<'_>,
        test: Option<&Test>,
        guest: &mut Option<Guest<'_>>,
    ) {
        let (phase, steps) = test.map_or((Phase::FileTeardown, &self.unit.suite.teardown), |test| {
            (Phase::Teardown, &test.teardown)
        });
        let (halt, known) = (&self.runner.grace_over, trial.failures.len());
        let mut is_replaced = matches!(rig.preparation, Preparation::Lost);
        trial.allowed = None;
        for (at, step) in steps.iter().enumerate() {
            if !trial.has_work_for(step) {
                continue;
            }
            if rig.session.is_none() {
                if halt.run_until_cancelled(self.replace(rig, guest)).await != Some(true) {
                    break;
                }
                rig.scope.get("tmp").into_iter().for_each(|tmp| trial.scope.set("tmp", tmp.clone()));
                is_replaced = true;
            }
            let Some(session) = guest.as_ref().map(|guest| &guest.session).or(rig.session.as_ref()) else {
                break;
            };
            let before =
                is_replaced.then(|| (trial.failures.len(), trial.findings.clone(), trial.undecided.clone()));
            let stage = Stage { lane: self, rig, peer: Peer::Open(session), test, halt };
            trial.run_step(&stage, step, Place::of(phase, steps, at)).await;
            self.settle(rig, trial).await;
            if let Some((failures, findings, undecided)) = before {
                trial.failures.truncate(failures);
                (trial.findings, trial.undecided, trial.has_run) = (findings, undecided, false);
            }
        }
        trial.failed_outside_steps |= trial.failures.len() > known;
    }

    /// Returns whether there is a server again.
    async fn replace(&mut self, rig: &mut Rig, guest: &mut Option<Guest<'_>>) -> bool {
        if Box::pin(self.open(rig, false, None)).await.is_err() {
            return false;
        }
        let (Some(guest), Some(host)) = (guest, &rig.session) else { return true };
        rig.open_guest(host, Some(guest.headers)).await.map(|session| guest.session = session).is_ok()
    }

    /// Makes a rig whose server was lost ready for the file's setup again.
    pub async fn recover(&mut self, rig: &mut Rig) {
        let outer = rig.scope.clone();
        self.tear_down(rig, &mut Trial::new(&outer, OF_TEARDOWN, None), None, &mut None).await;
        rig.preparation = Preparation::Due;
    }

    pub async fn close_shared(&mut self) {
        if let Some(rig) = self.shared.take() {
            let aftermath = self.close(rig, None).await;
            self.aftermath.push(aftermath);
        }
    }

    /// What a server does as it stops counts against a test only if that had the server to itself.
    pub async fn close(&mut self, mut rig: Rig, own: Option<&Test>) -> Verdict {
        let outer = rig.scope.clone();
        let mut trial = Trial::new(&outer, OF_TEARDOWN, None);
        if rig.session.as_ref().is_some_and(|session| session.has_ended()) {
            self.stop_server(&mut rig, &mut trial, own).await;
        }
        if !matches!(rig.preparation, Preparation::Due) {
            rig.take_log();
            self.tear_down(&mut rig, &mut trial, None, &mut None).await;
        }
        if !self.runner.run.stop.is_cancelled() {
            self.stop_server(&mut rig, &mut trial, own).await;
        }
        self.conclude(&rig, trial).await
    }

    async fn stop_server(&self, rig: &mut Rig, trial: &mut Trial<'_>, own: Option<&Test>) {
        let ending = rig.close_session().await;
        let mut seen = rig.passive.take_findings();
        seen.extend(self.endings(rig, &ending));
        let last = own.or(self.unit.tests.last().map(|(at, _)| &self.unit.suite.tests[*at]));
        let place =
            Place { line: last.map_or(1, |test| test.line), label: Some("after the last step".into()) };
        if ending.transport.is_some() {
            trial.add_unmatched_requests(self, rig, &place);
        }
        match own.filter(|test| test.task.is_none()) {
            Some(_) => trial.add_findings(self, &place, seen),
            None => self.add_findings(seen),
        }
    }
}
