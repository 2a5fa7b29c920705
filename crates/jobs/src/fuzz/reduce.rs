//! Confirming a failure on a fresh server, and making it as small as it can be.

use std::time::Duration;

use seatrial_shape::{
    generate::{Case, Generator},
    shrink::shrink,
};
use serde_json::Value;

use super::{
    aliases::Aliases,
    judge::{self, Fault, Sort},
    rig::{Down, Rig, Step},
    subject::Subject,
};

/// For one failure: tries in all, and tries that end in a timeout.
const MAX_TRIES: usize = 150;
const MAX_HANGS: usize = 5;
/// For a fault that comes just after the reply.
const LINGER: Duration = Duration::from_millis(300);

#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub fault: Fault,
    /// The last is the one that fails.
    pub steps: Vec<Step>,
    /// What was out of the ordinary in the case that first showed it.
    pub what: String,
    pub is_confirmed: bool,
    /// It was tried again to the end, and did not recur. With neither, there was no time or timeout left for that.
    pub is_refuted: bool,
    /// It shows only after the last reply.
    pub is_late: bool,
    pub cases: usize,
    /// The arguments that it has been put down to.
    pub suspects: Vec<String>,
    /// The marker's folder, which a saved test has `{{tmp}}` for.
    pub marker: Option<String>,
}

impl Failure {
    pub fn tool(&self) -> &str {
        self.steps.last().map_or("", |step| &step.tool)
    }
}

pub(super) struct Reducer<'r, 'a> {
    rig: &'r mut Rig<'a>,
    failure: &'r mut Failure,
    /// With how many arguments its tool has.
    case: (&'r Case, usize),
    tries: usize,
    most_hangs: usize,
    linger: Duration,
    is_down: bool,
}

impl<'r, 'a> Reducer<'r, 'a> {
    pub fn new(
        rig: &'r mut Rig<'a>,
        failure: &'r mut Failure,
        case: (&'r Case, usize),
        most_hangs: usize,
    ) -> Self {
        let most_hangs = most_hangs.min(rig.hangs + MAX_HANGS + 1);
        Self { rig, failure, case, tries: 0, most_hangs, linger: Duration::ZERO, is_down: false }
    }

    /// The failure is sound at every moment, since the run may be stopped at any.
    pub async fn reduce(mut self, subjects: &[Subject]) -> Result<(), Down> {
        let (history, alone) = (self.rig.history.clone(), self.failure.steps.clone());
        if !self.recurs(&alone, true).await {
            self.linger = LINGER;
            if !self.recurs(&alone, true).await && history.len() > 1 && self.recurs(&history, true).await {
                self.shorten().await;
            }
        }
        self.failure.is_refuted = !self.failure.is_confirmed && !self.is_spent();
        // One is kept back for confirming the smallest.
        self.most_hangs = self.most_hangs.saturating_sub(1);
        let subject = subjects.iter().find(|subject| subject.name == self.failure.tool());
        if let Some(subject) =
            subject.filter(|_| self.failure.is_confirmed && self.failure.fault.sort != Sort::OfCase)
        {
            self.shrink_last(&subject.generator, subject.usual.as_ref().unwrap_or(&Value::Null)).await;
        }
        if self.is_down { Err(Down) } else { Ok(()) }
    }

    /// Takes out halves, then quarters, and so on down to single calls.
    async fn shorten(&mut self) {
        let mut size = self.failure.steps.len();
        while size > 1 {
            size = size.div_ceil(2);
            let mut start = 0;
            while start < self.failure.steps.len() && self.failure.steps.len() > 1 {
                let mut fewer = self.failure.steps.clone();
                fewer.drain(start..fewer.len().min(start + size));
                if fewer.is_empty() || !self.recurs(&fewer, true).await {
                    start += size;
                }
            }
        }
    }

    async fn shrink_last(&mut self, generator: &Generator, usual: &Value) {
        let confirmed = self.failure.clone();
        let Some((last, earlier)) = confirmed.steps.split_last() else { return };
        let was_valid = generator.is_valid(&last.arguments) == Some(true);
        // One call alone needs no new server until the end, which saves most of the time.
        let is_fresh = !earlier.is_empty() || confirmed.is_late;
        let holds = async |arguments: &Value| {
            let steps = [earlier, &[Step { arguments: arguments.clone(), ..last.clone() }]].concat();
            (!was_valid || generator.is_valid(arguments) == Some(true)) && self.recurs(&steps, is_fresh).await
        };
        let least = shrink(last.arguments.clone(), usual, holds).await;
        if least != last.arguments && !is_fresh {
            let steps = std::mem::replace(self.failure, confirmed.clone()).steps;
            (self.tries, self.most_hangs) = (0, self.most_hangs + 1);
            self.recurs(&steps, true).await;
        }
    }

    fn is_spent(&self) -> bool {
        self.is_down || self.tries > MAX_TRIES || self.rig.hangs >= self.most_hangs
    }

    /// If it does, these steps become the failure's.
    async fn recurs(&mut self, steps: &[Step], is_fresh: bool) -> bool {
        self.tries += 1;
        if self.is_spent() {
            return false;
        }
        if is_fresh {
            self.rig.stop().await;
        }
        match self.replay(steps).await {
            Ok(Some((fault, made, is_late))) if self.failure.fault.may_be(&fault) => {
                let steps = self.rig.history[self.rig.history.len().saturating_sub(made)..].to_vec();
                *self.failure = Failure { fault, steps, is_late, is_confirmed: true, ..self.failure.clone() };
                true
            }
            outcome => {
                self.is_down = outcome.is_err();
                false
            }
        }
    }

    /// The fault that ended it, with how many calls were made and whether it came after the last reply.
    async fn replay(&mut self, steps: &[Step]) -> Result<Option<(Fault, usize, bool)>, Down> {
        let mut aliases = Aliases::default();
        for (at, step) in steps.iter().enumerate() {
            let arguments = aliases.apply(&step.arguments);
            let fault = match self.rig.call(&step.tool, &arguments).await? {
                Ok(answer) => {
                    let tool =
                        self.rig.tools.iter().find(|tool| tool["name"] == step.tool).unwrap_or(&Value::Null);
                    let of_case = || {
                        judge::of_case(self.case.0, &answer, true, self.case.1)
                            .filter(|_| at + 1 == steps.len() && step.tool == self.failure.tool())
                    };
                    judge::of_answer(tool, &arguments, &answer).or_else(of_case)
                }
                Err(fault) => Some(fault),
            };
            if let Some(fault) = fault.filter(|fault| {
                fault.cause == self.failure.fault.cause || matches!(fault.sort, Sort::Crash | Sort::Hang)
            }) {
                return Ok(Some((fault, at + 1, false)));
            }
            self.rig.history.last().into_iter().for_each(|now| aliases.learn(step, now));
        }
        Ok(self.rig.settle(self.linger).await?.map(|fault| (fault, steps.len(), true)))
    }
}
