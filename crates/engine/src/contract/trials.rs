//! Trying the locked shapes, on results that are recorded or got again.

use std::collections::BTreeMap;

use seatrial_report::{Case, Status};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::compare::quoted;
use seatrial_wire::{Revision, message::Object, text};
use serde_json::Value;

use super::{Contract, ContractOptions, Guard, Misfit, live::Live};
use crate::selection::shell_word;

const MAX_MISFITS: usize = 200;

#[derive(Default)]
pub(super) struct Trials(pub BTreeMap<String, Trial>);

/// Of one tool.
#[derive(Default)]
pub(super) struct Trial {
    judged: usize,
    /// How often each was seen.
    misfits: BTreeMap<Misfit, usize>,
    /// Each kept call that gave nothing to judge, with why.
    failures: Vec<String>,
    /// Why no call was made.
    untried: Option<String>,
    /// Of the calls that were made again.
    pub results: Vec<Value>,
}

impl Trial {
    pub fn has_misfits(&self) -> bool {
        !self.misfits.is_empty()
    }

    /// A new field that was once seen beside the optional one is not its new name.
    fn settled_misfits(&self) -> BTreeMap<Misfit, usize> {
        let mut settled = BTreeMap::new();
        for (misfit, times) in &self.misfits {
            let plain = Some(misfit.without_guess()).filter(|plain| self.misfits.contains_key(plain));
            *settled.entry(plain.unwrap_or_else(|| misfit.clone())).or_default() += times;
        }
        settled
    }
}

impl Trials {
    pub fn judge(&mut self, guard: &Guard, tool: &str, result: &Value, revision: Option<Revision>) {
        let Some(misfits) = guard.judge(tool, result, revision) else { return };
        let trial = self.0.entry(tool.to_owned()).or_default();
        trial.judged += 1;
        for misfit in misfits {
            if trial.misfits.len() < MAX_MISFITS * (1 + usize::from(misfit.breaks()))
                || trial.misfits.contains_key(&misfit)
            {
                *trial.misfits.entry(misfit).or_default() += 1;
            }
        }
    }

    pub async fn replay(
        live: &mut Live<'_>,
        locked: &Contract,
        now: &Contract,
        options: &ContractOptions,
    ) -> Self {
        let (guard, mut trials) = (Guard::new(locked), Self::default());
        let Some(&revision) = now.revisions.keys().next_back() else { return trials };
        for (tool, kept) in locked.results.iter().filter(|(tool, _)| guard.knows(tool)) {
            let untried = match () {
                () if !now.tools.contains_key(tool) => Some("the tool is gone".to_owned()),
                () if kept.calls.is_empty() => {
                    Some("no call is kept; `lock --sample RECORDING --keep-calls` keeps some, and `diff --sample RECORDING` needs none".into())
                }
                () if options.may_call(tool, locked, now) => None,
                () => Some(format!("it is not marked read-only; `--tool {}` would call it", shell_word(tool))),
            };
            for arguments in kept.calls.iter().filter(|_| untried.is_none()) {
                let replayed = live.replay(revision, tool, arguments).await;
                replayed.iter().for_each(|result| trials.judge(&guard, tool, result, Some(revision)));
                let trial = trials.0.entry(tool.clone()).or_default();
                match replayed {
                    Ok(result) => trial.results.push(result),
                    Err(why) => trial.failures.push(format!("{}: {why}", shown(arguments))),
                }
                if live.is_down() {
                    break;
                }
            }
            trials.0.entry(tool.clone()).or_default().untried = untried;
        }
        trials
    }

    pub fn findings(&self, locked: &Contract) -> Vec<Finding> {
        let (guard, mut findings) = (Guard::new(locked), Vec::new());
        for (tool, trial) in &self.0 {
            let seen = |times: usize| format!("seen in {times} of {}", text::count(trial.judged, "result"));
            findings.extend(trial.settled_misfits().iter().map(|(misfit, times)| {
                let mut finding = guard.finding(tool, misfit);
                finding.evidence =
                    vec![[seen(*times)].into_iter().chain(finding.evidence).collect::<Vec<_>>().join("; ")];
                finding
            }));
            if !trial.failures.is_empty() && trial.results.is_empty() {
                let finding = rule::REPLAY_FAILED
                    .finding(format!("tool {}: no kept call succeeds any more", quoted(tool)));
                findings.push(finding.about(tool).showing_all(trial.failures.clone()));
            }
        }
        findings
    }

    /// One for each shape that was tried or sampled, and one for all other tools. `is_recorded` says where the results came from.
    pub fn cases(&self, server: &str, locked: &Contract, is_recorded: bool) -> Vec<Case> {
        let case = |name: String, status, reason: String| Case {
            name,
            server: server.to_owned(),
            status,
            reason: Some(reason),
            ..Case::default()
        };
        let (nothing, mut cases, mut others) = (Trial::default(), Vec::new(), Vec::new());
        for tool in locked.tools.keys() {
            let Some(trial) = self.0.get(tool).or(locked.results.get(tool).map(|_| &nothing)) else {
                others.push(tool.clone());
                continue;
            };
            let (status, reason) = match (trial.judged, &trial.untried) {
                (0, Some(why)) => (Status::Skipped, why.clone()),
                (0, None) if is_recorded => (
                    Status::Skipped,
                    "the recordings have no JSON result; `diff` without --sample makes the kept calls".into(),
                ),
                (0, None) => (
                    Status::Skipped,
                    "the kept calls gave no JSON; `lock --sample RECORDING --keep-calls` keeps newer ones"
                        .into(),
                ),
                (_, _) if trial.misfits.keys().any(Misfit::breaks) => {
                    (Status::Failed, "they do not fit the lock".into())
                }
                (judged, _) => (Status::Passed, format!("{} as locked", text::count(judged, "result"))),
            };
            cases.push(case(format!("results of {tool}"), status, reason));
        }
        let name = format!("results of {}", seatrial_rules::name_some(&others));
        let why = "the lock has no sample of them; `lock --sample RECORDING --keep-calls` takes those that are JSON";
        cases.extend((!others.is_empty()).then(|| case(name, Status::Skipped, why.into())));
        cases
    }
}

fn shown(arguments: &Object) -> String {
    text::json_excerpt(&arguments.clone().into())
}
