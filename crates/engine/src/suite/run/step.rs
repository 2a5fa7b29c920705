//! One step: its repetitions, its retries, and what it saves.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use futures_util::{StreamExt, future::ready, stream};
use seatrial_client::Error;
use seatrial_report::CaseFailure;
use seatrial_shape::template::Scope;
use seatrial_wire::text;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::{
    judge::{Judge, Judgement},
    trial::{Place, Stage, Trial, is_fatal},
};
use crate::suite::model::{Field, Repetition, Retry, Step};

/// A notification may travel on another stream than its request's reply, and so arrive after it.
const STRAGGLER_WAIT: Duration = Duration::from_millis(500);
const MAX_REPETITIONS: u64 = 1_000_000;

/// Why a step has no outcome.
pub(super) enum Setback {
    Failed(Box<CaseFailure>),
    Broke(Error),
    /// There is no way to do what it says, which is not the server's fault.
    Undecided(String),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Broke(error)
    }
}

impl Setback {
    fn into_judgement(self) -> Result<Judgement, Self> {
        match self {
            Self::Failed(failure) => Ok(Judgement { failures: vec![*failure], ..Judgement::default() }),
            broke => Err(broke),
        }
    }
}

/// One repetition of a step.
pub(super) struct Round<'a> {
    pub stage: &'a Stage<'a>,
    pub step: &'a Step,
    pub fields: &'a [Field],
    pub scope: &'a Scope<'a>,
    pub trial: &'a Trial<'a>,
    pub place: &'a Place,
    pub is_last: bool,
}

impl Trial<'_> {
    pub async fn run_step(&mut self, stage: &Stage<'_>, step: &Step, place: Place) {
        let (fields, known) = (step.fields(), self.failures.len());
        let round = Round {
            stage,
            step,
            fields: &fields,
            scope: &self.scope,
            trial: self,
            place: &place,
            is_last: true,
        };
        let mut presenting = match &step.extras().token {
            Some(token) => Some(Box::pin(round.present(token, stage.peer)).await),
            None => None,
        };
        let (judgement, setback, at) = match &step.extras().repetition {
            _ if let Some(Err(setback)) = presenting.take_if(|presenting| presenting.is_err()) => {
                (Judgement::default(), Some(setback), place.clone())
            }
            Some(repetition) => Box::pin(round.repeat(repetition)).await,
            None => match round.run().await {
                Ok(judgement) => (judgement, None, place.clone()),
                Err(setback) => (Judgement::default(), Some(setback), place.clone()),
            },
        };
        drop(presenting);
        self.has_run = true;
        // These come first, since they are usually why the reply was wrong.
        self.add_unmatched_requests(stage.lane, stage.rig, &place);
        if !matches!(setback, Some(Setback::Broke(_))) {
            self.add_findings(stage.lane, &place, stage.rig.passive.take_findings());
        }
        if self.failures.len() > known {
            stage.rig.disturb();
        }
        for (saving, value) in step.save.iter().zip(judgement.saved) {
            value.into_iter().for_each(|value| self.scope.set(&saving.name, value));
        }
        self.taken.extend(judgement.taken);
        self.failures.extend(judgement.failures.into_iter().map(|failure| at.claim(failure)));
        match setback {
            Some(Setback::Failed(failure)) => self.failures.push(at.claim(*failure)),
            Some(Setback::Broke(error)) => self.broke = Some((error, at)),
            Some(Setback::Undecided(why)) => self.undecided = Some(why),
            None => {}
        }
    }
}

impl Round<'_> {
    pub fn fail(&self, message: String) -> Setback {
        Setback::Failed(self.stage.lane.failure(self.step.line, message).into())
    }

    /// For one request.
    pub fn timeout(&self) -> Result<Duration, Setback> {
        let own = self.step.timeout.unwrap_or(self.stage.rig.server.target.limits.timeout);
        let Some(allowed) = self.trial.allowed else { return Ok(own) };
        let left = allowed.checked_sub(self.trial.started.elapsed());
        left.map(|left| left.min(own)).ok_or_else(|| {
            self.fail(format!("the test's `timeout` of {} has run out", text::duration(allowed)))
        })
    }

    async fn run(&self) -> Result<Judgement, Setback> {
        let judged = async {
            match self.step.extras().retry {
                Some(retry) => Box::pin(self.try_until_it_holds(retry)).await,
                None => self.try_once(true).await,
            }
        };
        let (started, stopped) =
            (Instant::now(), || Err(Setback::Undecided("the run was stopped during it".into())));
        let judged = self.stage.halt.run_until_cancelled(judged).await.unwrap_or_else(stopped);
        self.tell_auditor(started, &judged);
        judged
    }

    async fn try_until_it_holds(&self, retry: Retry) -> Result<Judgement, Setback> {
        let (started, mut tries) = (Instant::now(), 1);
        let mut judgement = self.try_once(false).await.or_else(Setback::into_judgement)?;
        while !judgement.failures.is_empty() && started.elapsed() < retry.patience {
            sleep(retry.pause.min(retry.patience.saturating_sub(started.elapsed()))).await;
            let again = self.try_once(false).await;
            // A try that the test's own time cut short says nothing of the server.
            if again.is_err() && self.timeout().is_err() {
                break;
            }
            (judgement, tries) = (again.or_else(Setback::into_judgement)?, tries + 1);
        }
        if let Some(failure) = judgement.failures.first_mut() {
            let tries = if tries == 1 { "1 try".into() } else { format!("{tries} tries") };
            failure.message += &format!(", after {tries} in {}", text::duration(started.elapsed()));
        }
        Ok(judgement)
    }

    async fn try_once(&self, waits_for_stragglers: bool) -> Result<Judgement, Setback> {
        let (host, overhears) = (&self.stage.rig.host, self.fields.iter().any(|field| field.is_overheard()));
        let listening = host.listen(&self.step.answers, self.scope, overhears);
        let ear = &listening.ear;
        let performed = self.perform(ear).await;
        let is_hopeless = matches!(&performed, Err(Setback::Broke(error)) if is_fatal(error));
        let problem = ear.heard.lock().problem.take().filter(|_| !is_hopeless).map(|(problem, help)| {
            let failure = self.stage.lane.failure(self.step.line, problem);
            Box::new(CaseFailure { help: help.map(str::to_owned), ..failure })
        });
        let (mut outcome, last_call) = match (performed, problem) {
            (Ok(mut outcome), problem) => {
                outcome.shortfall = problem.or(outcome.shortfall);
                (outcome, Instant::now() + STRAGGLER_WAIT)
            }
            (Err(setback), problem) => return Err(problem.map_or(setback, Setback::Failed)),
        };
        loop {
            outcome.fill(self.fields, &ear.heard.lock());
            let judgement = Judge::new(self, &outcome).judge();
            let may_mend =
                waits_for_stragglers && judgement.wants_more_notifications && Instant::now() < last_call;
            if !may_mend || timeout_at(last_call, ear.news.notified()).await.is_err() {
                return Ok(judgement);
            }
        }
    }

    /// Also returns what ended it early, and the repetition that failed first.
    async fn repeat(&self, repetition: &Repetition) -> (Judgement, Option<Setback>, Place) {
        let (count, items) = match self.items(repetition) {
            Ok(items) => items,
            Err(why) => return (Judgement::default(), Some(self.fail(why)), self.place.clone()),
        };
        let (extras, has_failed) = (self.step.extras(), AtomicBool::new(false));
        let rounds =
            stream::iter(0..count).take_while(|_| ready(!has_failed.load(Relaxed))).map(async |index| {
                let mut scope = Scope::within(self.scope);
                scope.set("index", index.into());
                items.get(index).into_iter().for_each(|item| scope.set("item", item.clone()));
                let label = self
                    .place
                    .label
                    .as_ref()
                    .map_or_else(|| format!("index {index}"), |step| format!("{step}, index {index}"));
                let place = Place { label: Some(label), ..self.place.clone() };
                let judged =
                    Round { scope: &scope, place: &place, is_last: index + 1 == count, ..*self }.run().await;
                (index, judged, place)
            });
        let mut rounds = std::pin::pin!(rounds.buffer_unordered(extras.concurrency));
        let (mut total, mut saved) =
            (Judgement::default(), vec![vec![Value::Null; count]; self.step.save.len()]);
        let (mut failed, mut none_held, mut done) = (None::<(usize, Place)>, None, 0);
        let mut setback = None;
        while let Some((index, judged, place)) = rounds.next().await {
            let mut judgement = match judged.or_else(Setback::into_judgement) {
                Ok(judgement) => judgement,
                Err(broke) => {
                    (setback, total.failures, failed) = (Some(broke), Vec::new(), Some((index, place)));
                    break;
                }
            };
            done += 1;
            saved
                .iter_mut()
                .zip(judgement.saved)
                .for_each(|(all, value)| all[index] = value.unwrap_or_default());
            total.taken.append(&mut judgement.taken);
            total.some_holds |= judgement.some_holds;
            none_held = judgement.unlike_some.or(none_held);
            if !judgement.failures.is_empty() && failed.as_ref().is_none_or(|(first, _)| index < *first) {
                (total.failures, failed) = (judgement.failures, Some((index, place)));
                has_failed.store(true, Relaxed);
            }
        }
        if let Some(mut failure) = none_held.filter(|_| !total.some_holds && failed.is_none()) {
            failure.message =
                format!("none of {count} replies meets `expect_some`; in the last, {}", failure.message);
            total.failures.push(*failure);
        }
        // Teardown is to undo what was done, even by a step that did not finish.
        let keep = |value: &Value| done == count && failed.is_none() || !value.is_null();
        total.saved = saved.into_iter().map(|all| Some(all.into_iter().filter(keep).collect())).collect();
        (total, setback, failed.map_or_else(|| self.place.clone(), |(_, place)| place))
    }

    /// How many repetitions there are, and their items if they have any.
    fn items(&self, repetition: &Repetition) -> Result<(usize, Vec<Value>), String> {
        match repetition {
            Repetition::Times(times) => {
                let times = times.fill_as_text(self.scope)?;
                let count = times.parse().ok().filter(|count| (1..=MAX_REPETITIONS).contains(count));
                let count = count.ok_or_else(|| {
                    format!("`repeat` takes 1 to {MAX_REPETITIONS}, not {}", text::clip(&times, 60))
                })?;
                Ok((count as usize, Vec::new()))
            }
            Repetition::Each(items) => match items.fill(self.scope)? {
                Value::Array(items) if items.is_empty() => {
                    Err("the list for `each` is empty, so this step checks nothing".into())
                }
                Value::Array(items) => Ok((items.len(), items)),
                // A JSONPath filter that matched once has saved the match itself.
                lone => Ok((1, vec![lone])),
            },
        }
    }
}
