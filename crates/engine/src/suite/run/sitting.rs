//! A task's turn in its test: the model's work, and holding that to what the task demands.

use std::sync::atomic::Ordering::Relaxed;

use seatrial_client::Session;
use seatrial_report::{
    CaseFailure,
    eval::{Attempt, Blame, Call, CallOutcome},
};
use seatrial_rules::{Findings, Severity};
use seatrial_shape::template::Scope;
use seatrial_wire::{json, text};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    lane::Lane,
    rig::Rig,
    trial::{Place, Trial},
};
use crate::suite::{
    model::{Action, Erring, Test},
    task::{CallPattern, Named, Sitting, Task, Unfinished},
};

impl Trial<'_> {
    /// Returns the checks that the model's work did not meet. They do not keep the test's steps from running.
    pub async fn sit(
        &mut self,
        lane: &Lane<'_>,
        rig: &Rig,
        session: &Session,
        test: &Test,
        task: &Task,
    ) -> Vec<CaseFailure> {
        let (Some(agent), run) = (lane.runner.agent, lane.runner.run) else { return Vec::new() };
        let (mut attempt, mut findings, started) =
            (task.blank_attempt(&self.scope), Findings::default(), Instant::now());
        let rubric = task.rubric.as_ref().map(|(rubric, _)| rubric.fill(&self.scope)).transpose();
        let worked = match task.question.fill(&self.scope).and(rubric) {
            Ok(rubric) => {
                let sitting = Sitting {
                    session,
                    call_timeout: rig.server.target.limits.timeout,
                    timeout: task.timeout,
                    rubric: rubric.as_deref(),
                    tmp: session.tmp(),
                    named: lane.tools_named(test),
                    tools_changed: &|| rig.host.tools_changed.swap(false, Relaxed),
                };
                let _answering = rig.host.listen(&task.answers, &self.scope, false);
                let worked =
                    run.stop.run_until_cancelled(agent.work(sitting, &mut attempt, &mut findings)).await;
                worked.unwrap_or_else(|| Err(Unfinished::NoVerdict("the run was stopped during it".into())))
            }
            Err(why) => Err(Unfinished::NoVerdict(why)),
        };
        if attempt.duration_ms == 0.0 {
            attempt.duration_ms = started.elapsed().as_micros() as f64 / 1000.0;
        }
        // A broken rule is the server's, whether or not the model got its answer.
        if !matches!(worked, Err(Unfinished::Broke(_))) {
            let mut seen = rig.passive.take_findings();
            let grave = seen.iter().filter_map(|finding| run.policy.apply(finding.clone()));
            let grave = grave
                .filter(|finding| finding.severity == Severity::Error)
                .map(|finding| finding.rule.id)
                .next();
            attempt.cause = attempt.cause.or(grave.map(|rule| format!("it broke the rule {rule}")));
            seen.extend(std::mem::take(&mut findings));
            findings = seen;
        }
        lane.add_findings(findings);
        self.add_unmatched_requests(lane, rig, &Place::at(test.line));
        self.scope.set("answer", attempt.response.clone().unwrap_or_default().into());
        let marker = Marker { lane, task, attempt: &attempt, scope: &self.scope, line: test.line };
        let unmet = match &worked {
            Ok(()) => marker.unmet(),
            // What the model has already got wrong stands, whatever became of the provider or the judge.
            Err(Unfinished::NoVerdict(_)) if attempt.response.is_some() => marker.unmet(),
            Err(_) => marker.excesses(),
        };
        attempt.blame.take_if(|_| !unmet.is_empty());
        match worked {
            Ok(()) => {}
            Err(Unfinished::Failed(why)) => self.failures.push(lane.failure(test.line, why)),
            Err(Unfinished::Broke(error)) => self.broke = Some((error, Place::at(test.line))),
            Err(Unfinished::NoVerdict(why)) => self.undecided = Some(why),
            Err(Unfinished::Mistake(mistake)) => {
                self.undecided = Some(mistake.to_string());
                lane.runner.mistake.lock().get_or_insert(mistake);
                run.stop.cancel();
            }
        }
        self.attempt = Some(attempt.into());
        unmet
    }

    /// For what the model cannot have caused, such as a failed setup or a crash.
    pub fn blame_server(&mut self) {
        let is_broken =
            self.failed_outside_steps || self.failures.iter().any(|failure| failure.rule.is_some());
        if let Some(attempt) = self.attempt.as_mut().filter(|_| is_broken) {
            (attempt.blame, attempt.cause) = (Some(Blame::Server), None);
        }
    }
}

impl<'a> Lane<'a> {
    /// Those of every task whose server is sure to have the same tools, so that a typo costs no model's time.
    fn tools_named<'t>(&self, own: &'t Test) -> Vec<Named<'t>>
    where
        'a: 't,
    {
        let (suite, is_plain) =
            (self.unit.suite, |test: &Test| !test.needs_own_server() && test.setup.is_empty());
        let others = self.unit.pairing.tests.iter().map(|(at, _)| &suite.tests[*at]);
        let others = others.filter(|test| is_plain(own) && is_plain(test) && test.skip.is_none());
        let tasks = others
            .chain([own])
            .filter_map(|test| Some((test, test.task.as_ref().filter(|task| task.trial == 1)?)));
        let named = tasks.flat_map(|(test, task)| {
            let patterns = task.must_call.iter().chain(&task.must_not_call).map(|pattern| Named {
                tool: &pattern.tool,
                place: suite.source.place(pattern.line),
                arguments: Some(&pattern.names),
            });
            let steps = test.steps.iter().filter_map(|step| match (&step.action, &step.expect.error) {
                (Action::Call { tool, .. }, Erring::Never) => {
                    Some(Named { tool: tool.fixed()?, place: suite.source.place(step.line), arguments: None })
                }
                _ => None,
            });
            patterns.chain(steps)
        });
        named.collect()
    }
}

struct Marker<'a> {
    lane: &'a Lane<'a>,
    task: &'a Task,
    attempt: &'a Attempt,
    scope: &'a Scope<'a>,
    /// The task's.
    line: usize,
}

impl Marker<'_> {
    fn unmet(&self) -> Vec<CaseFailure> {
        let Self { lane, task, attempt, .. } = self;
        let sent: Vec<_> = attempt.calls().filter(|call| call.outcome != CallOutcome::NotSent).collect();
        let mut unmet =
            [self.of_response(), Vec::from_iter(self.not_called(&sent)), self.excesses()].concat();
        if let Some(((_, line), rubric)) =
            task.rubric.as_ref().zip(attempt.rubric.as_ref()).filter(|(_, rubric)| !rubric.holds)
        {
            let message = format!("the rubric is not met (model-judged, by {})", rubric.judged_by);
            unmet.push(CaseFailure {
                evidence: vec![text::clip(&rubric.reason, 600).into()],
                ..lane.failure(*line, message)
            });
        }
        unmet
    }

    /// The calls that should not have been made.
    fn excesses(&self) -> Vec<CaseFailure> {
        let (Self { lane, task, attempt, .. }, mut unmet) = (self, Vec::new());
        let calls: Vec<_> = attempt.calls().collect();
        for pattern in &task.must_not_call {
            unmet.extend(calls.iter().find(|call| self.fits(pattern, call)).map(|call| CaseFailure {
                actual: Some(lane.show(&call.arguments)),
                ..lane.failure(pattern.line, format!("`{}` was called, and must not be", pattern.tool))
            }));
        }
        if let Some((most, line)) = task.max_calls.filter(|(most, _)| calls.len() > *most) {
            unmet.push(
                lane.failure(
                    line,
                    format!("it took {}, and may take {most}", text::count(calls.len(), "call")),
                ),
            );
        }
        unmet
    }

    fn of_response(&self) -> Vec<CaseFailure> {
        let Self { lane, task, attempt, scope, .. } = self;
        let line =
            task.answer.iter().chain(&task.json).map(|matcher| matcher.line).next().unwrap_or(self.line);
        let Some(response) = attempt.response.as_deref() else {
            return vec![lane.failure(line, "the model ended without a <response>".into())];
        };
        // Otherwise giving up would meet a matcher such as `$not`, or a task that has none.
        if response == "NOT_FOUND"
            && !attempt.expected.as_ref().is_some_and(|expected| expected.contains("NOT_FOUND"))
        {
            return vec![CaseFailure {
                expected: attempt.expected.clone(),
                ..lane.failure(line, "the model gave up: its response is NOT_FOUND".into())
            }];
        }
        let (text, parsed) = (Value::from(response), json::parse(unfenced(response).as_bytes()).ok());
        let of_text =
            task.answer.iter().flat_map(|matcher| matcher.check("answer", Some(&text), scope, None));
        let mut unmet: Vec<_> = of_text.map(|mismatch| lane.mismatch(mismatch)).collect();
        match (&task.json, &parsed) {
            (Some(matcher), Some(_)) => {
                unmet.extend(
                    matcher
                        .check("json", parsed.as_ref(), scope, None)
                        .into_iter()
                        .map(|mismatch| lane.mismatch(mismatch)),
                );
            }
            (Some(matcher), None) => {
                unmet.push(CaseFailure {
                    actual: Some(lane.show(&text)),
                    ..lane.failure(matcher.line, "the response is not JSON".into())
                });
            }
            (None, _) => {}
        }
        unmet
    }

    fn fits(&self, pattern: &CallPattern, call: &Call) -> bool {
        pattern.tool == call.tool
            && pattern.arguments.iter().all(|matcher| matcher.holds_of(&call.arguments, self.scope))
    }

    /// Each pattern needs a call of its own.
    fn not_called(&self, calls: &[&Call]) -> Option<CaseFailure> {
        let patterns = &self.task.must_call;
        let fitting = |pattern| Vec::from_iter((0..calls.len()).filter(|at| self.fits(pattern, calls[*at])));
        let candidates: Vec<_> = patterns.iter().map(fitting).collect();
        let (mut owners, mut next) = (vec![None; calls.len()], 0);
        let lacking = (0..patterns.len()).find(|at| match self.task.in_order {
            true => candidates[*at].iter().find(|call| **call >= next).map(|call| next = call + 1).is_none(),
            false => !assign(*at, &candidates, &mut owners, &mut vec![false; calls.len()]),
        })?;
        let CallPattern { tool, line, arguments, .. } = &patterns[lacking];
        let last_try = calls.iter().rfind(|call| call.tool == *tool);
        let message = match last_try {
            None => format!("`{tool}` was never called"),
            Some(_) if candidates[lacking].is_empty() => {
                format!("`{tool}` was not called with such arguments")
            }
            Some(_) if self.task.in_order => {
                format!("`{tool}` was not called after `{}`", patterns[lacking - 1].tool)
            }
            Some(_) => format!("`{tool}` was not called as often as it is listed"),
        };
        Some(CaseFailure {
            expected: arguments.as_ref().map(|matcher| matcher.describe(self.scope)),
            actual: last_try.filter(|_| arguments.is_some()).map(|call| self.lane.show(&call.arguments)),
            ..self.lane.failure(*line, message)
        })
    }
}

/// Without the Markdown that models like to put around JSON.
fn unfenced(response: &str) -> &str {
    let inside = response.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(response, |inside| inside.trim_start_matches("json"))
}

/// Finds a call for this pattern, moving earlier patterns to other calls if it must.
fn assign(
    pattern: usize,
    candidates: &[Vec<usize>],
    owners: &mut [Option<usize>],
    tried: &mut [bool],
) -> bool {
    let found = candidates[pattern].iter().find(|&&call| {
        !std::mem::replace(&mut tried[call], true)
            && owners[call].is_none_or(|owner| assign(owner, candidates, owners, tried))
    });
    found.map(|call| owners[*call] = Some(pattern)).is_some()
}
