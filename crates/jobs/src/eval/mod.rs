//! `eval`: whether a model can get work done with a server's tools.

mod api;
mod blame;
mod calls;
mod conversation;
mod endpoint;
mod prompts;
mod results;
mod tape;
mod toolbox;

use std::{collections::BTreeSet, time::Duration};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use seatrial_engine::{
    Run,
    files::Mistake,
    suite::{Agent, Plan, Sitting, Unfinished, run_tasks},
};
use seatrial_report::{
    Report,
    eval::{Attempt, Evaluation, Score},
};
use seatrial_rules::Findings;
use wildmatch::WildMatch;

pub use self::{api::Provider, endpoint::Endpoint, tape::Tape};
use crate::faults::Fault;

pub struct Options {
    pub provider: Provider,
    pub model: String,
    pub judge: String,
    /// Without one, the replies are the tape's.
    pub endpoint: Option<Endpoint>,
    /// With an endpoint, it is recorded on.
    pub tape: Option<Tape>,
    /// Beside the read-only tools, and less the skipped ones.
    pub tools: Vec<WildMatch>,
    pub skipped: Vec<WildMatch>,
    pub limits: Limits,
    pub temperature: Option<f64>,
    pub sends_images: bool,
    pub faults: Vec<Fault>,
    pub trials: usize,
    pub min_accuracy: f64,
    pub jobs: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub task_timeout: Duration,
    pub turns: usize,
    /// Of one reply.
    pub output_tokens: u64,
    /// Of all the requests and replies of one task.
    pub task_tokens: u64,
    pub result_bytes: usize,
}

struct Examiner<'a> {
    run: &'a Run,
    options: &'a Options,
    remarks: Mutex<BTreeSet<String>>,
}

impl Agent for Examiner<'_> {
    fn work<'a>(
        &'a self,
        sitting: Sitting<'a>,
        attempt: &'a mut Attempt,
        findings: &'a mut Findings,
    ) -> BoxFuture<'a, Result<(), Unfinished>> {
        Box::pin(conversation::hold(self, sitting, attempt, findings))
    }

    fn only_reads(&self) -> bool {
        self.options.tools.is_empty()
    }
}

/// `reproduce` gives the command for one task, or for all.
pub async fn evaluate(
    run: &Run,
    plan: &Plan,
    options: &Options,
    reproduce: impl Fn(Option<&str>) -> String,
) -> Result<Report, Mistake> {
    let examiner = Examiner { run, options, remarks: Mutex::default() };
    let mut report = run_tasks(run, plan, options.jobs, &examiner).await?;
    report
        .remarks
        .extend(examiner.remarks.into_inner().iter().map(|remark| run.mask.text(remark).into_owned()));
    report.findings.iter_mut().for_each(|finding| finding.reproduce = reproduce(None));
    for case in &mut report.cases {
        let Some(attempt) = &mut case.attempt else { continue };
        case.reproduce = case.reproduce.take().map(|_| reproduce(Some(&attempt.task)));
    }
    blame::apportion(&mut report.cases);
    let attempts = || report.cases.iter().flat_map(|case| &case.attempt);
    let is_unstruck = !options.faults.is_empty() && attempts().all(|attempt| attempt.recovery.is_none());
    let calls_nothing = attempts().any(|attempt| !attempt.turns.is_empty())
        && attempts().all(|attempt| attempt.calls().next().is_none());
    report.remarks.extend(is_unstruck.then(|| "no fault struck in a task that has a verdict".into()));
    report
        .remarks
        .extend(calls_nothing.then(|| "the model called no tool, so this says nothing of the server".into()));
    let outcome = Score::of(&report.cases).outcome(options.min_accuracy).max(run.outcome(&report.findings));
    report.servers.iter_mut().for_each(|server| server.outcome = outcome);
    report.command = "eval".into();
    report.eval = Some(Evaluation {
        provider: options.provider.word().into(),
        model: options.model.clone(),
        replayed: options.endpoint.is_none(),
        trials: options.trials,
        min_accuracy: options.min_accuracy,
        seed: (!options.faults.is_empty()).then_some(run.seed),
    });
    Ok(report)
}
