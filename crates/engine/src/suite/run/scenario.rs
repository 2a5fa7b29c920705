//! A test as `load` runs it: again and again, beside others, with each request reported by itself.

use std::borrow::Cow;

use seatrial_client::{Error, Session};
use seatrial_report::CaseFailure;
use seatrial_wire::text::clip;
use tokio::time::Instant;

use super::{
    judge::Judgement,
    lane::Lane,
    stand::{Seat, Stand},
    step::{Round, Setback},
    trial::{Peer, Phase, Place, Stage, Trial},
};
use crate::suite::model::{Action, Repetition, Step};

pub struct Scenario {
    pub name: String,
    pub weight: usize,
    /// How many it makes, as far as that can be told beforehand.
    pub requests: u64,
    /// What its requests are counted under, where that is fixed.
    pub subjects: Vec<String>,
    test: usize,
}

pub struct Judged<'a> {
    /// A tool, or else a method.
    pub subject: &'a str,
    /// `None` for a failure of the test that is no one request's.
    pub started: Option<Instant>,
    pub trouble: Option<Trouble<'a>>,
}

pub enum Trouble<'a> {
    NoReply(&'a Error),
    Refused(&'a ErrorReply),
    /// Gives a message and its evidence.
    Assertion(&'a dyn Fn() -> (String, Vec<String>)),
}

#[derive(Clone, Debug)]
pub struct ErrorReply {
    pub message: String,
    /// `None` for a tool's own error.
    pub code: Option<i64>,
    pub http_status: Option<u16>,
}

impl Action {
    fn subject(&self) -> Cow<'_, str> {
        match self {
            Self::Call { tool: name, .. } | Self::Send { method: name, .. } => {
                name.fixed().map_or_else(|| name.to_string().into(), Cow::Borrowed)
            }
            Self::List(kind) => kind.method().into(),
            Self::Read(_) => "resources/read".into(),
            Self::Prompt { .. } => "prompts/get".into(),
            Self::Complete(_) => "completion/complete".into(),
        }
    }
}

impl Lane<'_> {
    /// The error says why the test cannot be one.
    pub(super) fn scenario(&self, at: usize, session: &Session) -> Result<Scenario, String> {
        let test = &self.unit.suite.tests[at];
        let own = &test.surroundings;
        let why = match () {
            () if let Some(why) = self.reason_to_skip(at, Some(session)) => return Err(why),
            () if test.expect_failure.is_some() => "it is expected to fail",
            () if test.needs_own_server() || !own.headers.is_empty() || !own.upstreams.is_empty() => {
                "it has its own `env`, `files`, `roots`, `headers` or `upstream`, and under load all tests share a server"
            }
            () if test.all_steps().any(Step::needs_quiet) => {
                "it answers questions, cancels, sets a `token` or looks at what comes beside a reply, which needs a session to itself"
            }
            () => {
                let requests = test.all_steps().map(|step| match &step.extras().repetition {
                    Some(Repetition::Times(times)) => times
                        .fill_as_text(&Default::default())
                        .ok()
                        .and_then(|times| times.parse().ok())
                        .unwrap_or(1),
                    _ => 1,
                });
                return Ok(Scenario {
                    name: test.name.clone(),
                    weight: test.weight,
                    requests: requests.fold(0, u64::saturating_add),
                    subjects: test.all_steps().map(|step| step.action.subject().into_owned()).collect(),
                    test: at,
                });
            }
        };
        Err(why.into())
    }

    fn in_words(&self, trial: &Trial<'_>, failure: &CaseFailure) -> (String, Vec<String>) {
        let failure = self.finish_failure(failure.clone());
        let index = trial.scope.get("index").map(ToString::to_string).unwrap_or_default();
        let place =
            format!("{}:{}, `{}`, index {index}", self.unit.suite.name, failure.line, clip(trial.name, 80));
        let labelled =
            [("expected: ", failure.expected), ("actual:   ", failure.actual), ("note: ", failure.help)];
        let details = labelled.into_iter().filter_map(|(label, text)| Some(format!("{label}{}", text?)));
        (failure.message, [place].into_iter().chain(details).chain(failure.evidence).collect())
    }
}

impl Round<'_> {
    pub fn tell_auditor(&self, started: Instant, judged: &Result<Judgement, Setback>) {
        let Some(auditor) = self.trial.auditor else { return };
        let tell = |trouble: Option<Trouble<'_>>| {
            auditor(Judged { subject: &self.step.action.subject(), started: Some(started), trouble })
        };
        let failure = match judged {
            Err(Setback::Undecided(_)) => return,
            Err(Setback::Broke(error)) => return tell(Some(Trouble::NoReply(error))),
            Err(Setback::Failed(failure)) => failure,
            Ok(Judgement { refusal: Some(reply), .. }) => return tell(Some(Trouble::Refused(reply))),
            Ok(Judgement { failures, .. }) if let Some(failure) = failures.first() => failure,
            Ok(_) => return tell(None),
        };
        tell(Some(Trouble::Assertion(&|| self.stage.lane.in_words(self.trial, failure))));
    }
}

impl Stand<'_> {
    /// Its setup, its steps as far as they hold, and its teardown.
    pub async fn play(
        &self,
        seat: &Seat<'_>,
        scenario: &Scenario,
        index: u64,
        auditor: &(dyn Fn(Judged<'_>) + Sync),
    ) {
        let (lane, rig, has_failed) = (&self.lane, seat.rig(), std::sync::atomic::AtomicBool::new(false));
        let (test, relaxed) = (&lane.unit.suite.tests[scenario.test], std::sync::atomic::Ordering::Relaxed);
        let noting = |judged: Judged<'_>| {
            has_failed.fetch_or(judged.trouble.is_some(), relaxed);
            auditor(judged)
        };
        let mut trial = Trial { auditor: Some(&noting), ..Trial::new(&rig.scope, &test.name, test.timeout) };
        trial.scope.set("index", index.into());
        trial.run_test(lane, rig, test, Some(seat.session()), None).await;
        let stage = Stage {
            lane,
            rig,
            peer: Peer::Open(seat.session()),
            test: Some(test),
            halt: &lane.runner.grace_over,
        };
        trial.allowed = None;
        for (at, step) in test.teardown.iter().enumerate() {
            if trial.has_work_for(step) && !seat.session().has_ended() {
                Box::pin(trial.run_step(&stage, step, Place::of(Phase::Teardown, &test.teardown, at))).await;
            }
        }
        if let Some(failure) = trial.failures.first().filter(|_| !has_failed.load(relaxed)) {
            let step = test.all_steps().filter(|step| step.line <= failure.line).max_by_key(|step| step.line);
            let subject = step.map_or(scenario.name.as_str().into(), |step| step.action.subject());
            let words = || lane.in_words(&trial, failure);
            auditor(Judged { subject: &subject, started: None, trouble: Some(Trouble::Assertion(&words)) });
        }
    }
}
