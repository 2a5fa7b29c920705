//! One attempt at a test: a server for it, the file's setup, its own steps, and its teardown whatever happens.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use seatrial_client::{Ending, Failure, Session, Target, Unopened};
use seatrial_report::Status;
use seatrial_rules::{Finding, catalogue as rule};

use super::{
    lane::Lane,
    refusal::anticipates,
    rig::{Preparation, Rig},
    trial::{Peer, Phase, Stage, Trial, Verdict, is_fatal},
};
use crate::{
    diagnosis::{self, diagnose, judge_ending},
    suite::{model::Test, plan::targets::Guise, snapshots::OF_SETUP},
};

/// For a server's last lines about a failure to come through their own pipe.
const LOG_LAG: Duration = Duration::from_millis(10);

/// A second session with a test's server, under the test's own headers.
pub(super) struct Guest<'a> {
    pub session: Session,
    pub headers: &'a Guise,
}

impl Lane<'_> {
    pub async fn attempt(&mut self, at: usize) -> Verdict {
        let (suite, targets) = (self.unit.suite, &self.unit.pairing.targets);
        let test = &suite.tests[at];
        if let Some(why) = self.reason_to_skip(at, None) {
            return Verdict::skipped(why);
        }
        let (own_target, headers) = (targets.of_tests.get(&at), targets.headers.get(&at));
        let target = own_target.unwrap_or(&targets.of_file);
        let mut is_own = suite.is_isolated || test.needs_own_server();
        let mut ready = self.ready(test, target, is_own, own_target.is_none()).await;
        let mut guest_headers = headers;
        // The file's own headers do not get in, so the test's have to do for the file's setup too.
        if let (Ok((_, Some(unopened))), Some(headers)) = (&ready, headers)
            && matches!(unopened.error.failure, Failure::Http(_) | Failure::Rejected(_))
        {
            let target = headers.on(target);
            (ready, is_own, guest_headers) =
                (Box::pin(self.ready(test, &target, true, false)).await, true, None);
        }
        let (mut rig, unopened) = match ready {
            Ok(ready) => ready,
            Err(verdict) => return *verdict,
        };
        let mut verdict = match (&rig.session, guest_headers) {
            (Some(session), _) if let Some(why) = self.reason_to_skip(at, Some(session)) => {
                Verdict::skipped(why)
            }
            _ if let Preparation::Failed(verdict) = &rig.preparation => Verdict::clone(verdict),
            (Some(session), Some(headers)) => match Box::pin(rig.open_guest(session, Some(headers))).await {
                Ok(session) => {
                    Box::pin(self.play(&mut rig, test, Some(Guest { session, headers }), None)).await
                }
                Err(unopened) => Box::pin(self.play_refused(&mut rig, test, &unopened)).await,
            },
            _ if let Some(unopened) = &unopened => {
                Box::pin(self.play_refused(&mut rig, test, unopened)).await
            }
            _ => self.play(&mut rig, test, None, None).await,
        };
        if is_own {
            verdict.absorb(Box::pin(self.close(rig, Some(test))).await);
        } else {
            self.shared = Some(rig);
        }
        verdict
    }

    /// A rig whose file setup has run, or else why it has no session.
    pub async fn ready(
        &mut self,
        test: &Test,
        target: &Target,
        is_own: bool,
        is_usual: bool,
    ) -> Result<(Rig, Option<Arc<Unopened>>), Box<Verdict>> {
        let is_crowded = !target.allows_copies() || self.runner.openings.one_at_a_time.load(Relaxed);
        let has_ended =
            self.shared.as_ref().and_then(|rig| rig.session.as_ref()).is_some_and(Session::has_ended);
        if self.shared.is_some() && (has_ended || is_own && is_crowded && target.launch.is_some()) {
            Box::pin(self.close_shared()).await;
        }
        let mut rig = match self.shared.take_if(|_| !is_own) {
            Some(rig) => rig,
            None => Rig::new(self.runner, &self.unit, target.clone(), is_own.then_some(test)).map_err(
                |error| Verdict {
                    reason: Some(format!("a fake API could not listen: {error}")),
                    ..Verdict::default()
                },
            )?,
        };
        let of_file = &self.unit.suite.surroundings.upstreams;
        rig.fakes.set_routes(test.surroundings.upstreams.iter().chain(of_file));
        if rig.session.is_none() && !matches!(rig.preparation, Preparation::Failed(_)) {
            let stop = &self.runner.run.stop;
            match stop.run_until_cancelled(Box::pin(self.open(&mut rig, is_usual, Some(test)))).await {
                Some(Ok(())) => {}
                Some(Err(unopened)) => return Ok((rig, Some(unopened))),
                None => return Err(Box::default()),
            }
        }
        if matches!(rig.preparation, Preparation::Due) {
            Box::pin(self.prepare(&mut rig)).await;
        }
        Ok((rig, None))
    }

    pub async fn prepare(&mut self, rig: &mut Rig) {
        let outer = rig.scope.clone();
        let mut trial = Trial::new(&outer, OF_SETUP, None);
        rig.take_log();
        if let Some(session) = &rig.session {
            let stage =
                Stage { lane: self, rig, peer: Peer::Open(session), test: None, halt: &self.runner.run.stop };
            trial.run_steps(&stage, Phase::FileSetup, &self.unit.suite.setup).await;
        }
        self.settle(rig, &mut trial).await;
        rig.scope = Arc::new(trial.scope.detached());
        let verdict = self.conclude(rig, trial).await;
        if verdict.status == Status::Passed {
            self.add_findings(verdict.findings);
            rig.preparation = Preparation::Done;
        } else {
            rig.preparation = Preparation::Failed(Verdict { failed_outside_steps: true, ..verdict }.into());
        }
    }

    async fn play_refused(&mut self, rig: &mut Rig, test: &Test, unopened: &Unopened) -> Verdict {
        if !anticipates(test, unopened) {
            return self.verdict_without_server(rig, unopened);
        }
        rig.passive.take_findings();
        self.play(rig, test, None, Some(unopened)).await
    }

    async fn play(
        &mut self,
        rig: &mut Rig,
        test: &Test,
        mut guest: Option<Guest<'_>>,
        refusal: Option<&Unopened>,
    ) -> Verdict {
        let (outer, depends_on) = (rig.scope.clone(), *rig.first_writer.lock());
        let (mut trial, had_session) = (Trial::new(&outer, &test.name, test.timeout), rig.session.is_some());
        rig.take_log();
        let session = guest.as_ref().map(|guest| &guest.session).or(rig.session.as_ref());
        trial.run_test(self, rig, test, session, refusal).await;
        self.settle(rig, &mut trial).await;
        if had_session && !test.teardown.is_empty() {
            Box::pin(self.tear_down(rig, &mut trial, Some(test), &mut guest)).await;
        }
        if let Some(guest) = guest {
            guest.session.close().await;
        }
        let verdict = Verdict { depends_on, ..self.conclude(rig, trial).await };
        if matches!(rig.preparation, Preparation::Lost) {
            Box::pin(self.recover(rig)).await;
        }
        verdict
    }

    /// Explains a request that got no reply. If it was a crash or a hang, the session is closed.
    pub async fn settle(&self, rig: &mut Rig, trial: &mut Trial<'_>) {
        let Some((error, place)) = trial.broke.take() else { return };
        let ending = if is_fatal(&error) { Box::pin(rig.close_session()).await } else { Ending::default() };
        if is_fatal(&error) {
            trial.stderr.get_or_insert_with(|| rig.take_log());
            rig.lose();
        }
        let mut seen = rig.passive.take_findings();
        diagnose(&error, &ending, diagnosis::Stage::Session, &mut seen);
        seen.extend(self.endings(rig, &ending).filter(|finding| finding.rule.id == rule::CONTAINER_LEFT.id));
        trial.add_breakage(self, &error, &place, seen);
    }

    /// How a server stops is for `check` to judge, but not a crash, or a container that we left running.
    pub fn endings(&self, rig: &Rig, ending: &Ending) -> impl Iterator<Item = Finding> + use<> {
        let all = judge_ending(ending, rig.server.target.limits.stop_timeout).into_iter();
        all.filter(|finding| [rule::CRASH.id, rule::CONTAINER_LEFT.id].contains(&finding.rule.id))
    }

    pub async fn conclude(&self, rig: &Rig, mut trial: Trial<'_>) -> Verdict {
        if !trial.failures.is_empty() && trial.stderr.is_none() {
            if rig.server.target.launch.is_some() {
                tokio::time::sleep(LOG_LAG).await;
            }
            trial.stderr = Some(rig.take_log());
        }
        trial.into_verdict(self)
    }
}
