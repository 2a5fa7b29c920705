//! Tasks, as 2025-11-25 has them and as the extension of the stateless era does.

use std::time::Instant;

use seatrial_wire::{Frame, Id, Members, Revision};
use serde_json::Value;

use super::{Watcher, errors::INVALID_PARAMS, ledger::Asked, progress::Stage, streams::Route};
use crate::{
    Finding, Severity, catalogue as rule,
    shapes::{self, quote, talk},
};

const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
const FINAL: [&str; 3] = ["completed", "failed", "cancelled"];

pub(super) struct Task {
    token: Option<Id>,
    created: Instant,
    ttl_ms: Option<f64>,
    /// Once the server has shown that it knows the task, it may have deleted it since.
    was_found: bool,
    /// The final status, and when it was first seen.
    ended: Option<(&'static str, Instant)>,
}

impl Asked {
    pub(super) fn became_task(&self, result: &Value) -> bool {
        self.accepts_task
            && if self.stateless.is_some() {
                result.at("resultType") == "task"
            } else {
                result.member("task").is_some()
            }
    }
}

impl Watcher {
    pub(super) fn judge_task_result(&mut self, asked: &Asked, result: &Value, frame: &Frame) {
        match self.agreed() {
            Some(Revision::V2025_11_25) => self.judge_core_result(asked, result, frame),
            Some(revision) if revision.is_stateless() => self.judge_extension_result(asked, result, revision),
            _ => {}
        }
    }

    fn judge_core_result(&mut self, asked: &Asked, result: &Value, frame: &Frame) {
        let subject = asked.subject();
        if asked.became_task(result) {
            let state = &result["task"];
            let is_new = self.note_task(asked, state, "ttl", frame.at);
            let finding = match self.judge_task_state(state, subject, None, frame) {
                true if !is_new => rule::TASK_SHAPE.finding("two tasks have the same taskId"),
                true if state["status"] != "working" => {
                    rule::TASK_SHAPE.finding("a task did not begin as working").at_most(Severity::Warning)
                }
                _ => return,
            };
            return self.report(finding.distinct().about(subject).showing(quote(subject, "task", state)));
        }
        // To a server without tasks these are unknown methods.
        if !self.server_capabilities["tasks"].is_object() {
            return;
        }
        match asked.method.as_str() {
            "tasks/get" | "tasks/cancel" => {
                self.judge_task_state(result, subject, Some(asked.at), frame);
            }
            "tasks/list" => {
                for state in result["tasks"].as_array().into_iter().flatten() {
                    self.judge_task_state(state, subject, Some(asked.at), frame);
                }
            }
            "tasks/result" if !names_task(result, asked) => {
                let finding = rule::RELATED_TASK.finding("a task's result does not name the task in _meta");
                self.report(finding.about(subject).showing(frame.quote()));
            }
            _ => {}
        }
    }

    /// Returns whether the id is new.
    fn note_task(&mut self, asked: &Asked, state: &Value, ttl: &str, created: Instant) -> bool {
        let (token, ttl_ms) = (asked.token.clone(), state[ttl].as_f64());
        let task = Task { token, created, ttl_ms, was_found: false, ended: None };
        state["taskId"].as_str().is_none_or(|id| self.tasks.insert(id, task).is_none())
    }

    /// In 2025-11-25. Returns whether the state is well formed.
    pub(super) fn judge_task_state(
        &mut self,
        state: &Value,
        subject: &str,
        asked_at: Option<Instant>,
        frame: &Frame,
    ) -> bool {
        let findings =
            shapes::departures(&rule::TASK_SHAPE, &talk::TASK, state, Revision::V2025_11_25, subject);
        if !findings.is_empty() {
            self.report_all(findings);
            return false;
        }
        if state.get("ttl").is_none() {
            let help = "Send null for no limit. Version 1 of the Python SDK leaves it out unless the task is given one.";
            let finding = rule::TASK_SHAPE.finding("a task has no ttl").distinct().at_most(Severity::Warning);
            self.report(finding.with_help(help).about(subject).showing(frame.quote()));
        }
        let stream = self.stream(frame);
        let Some(task) = state["taskId"].as_str().and_then(|id| self.tasks.get_mut(id)) else { return true };
        let ending = FINAL.into_iter().find(|status| state["status"] == *status);
        match (task.ended, ending) {
            (None, Some(status)) => {
                task.ended = Some((status, frame.at));
                task.token.iter().for_each(|token| self.tokens.advance(token, Stage::Ended(stream)));
            }
            // An unfinished state may be a stale one, unless it was asked for after the end.
            (Some((status, since)), _)
                if ending.map_or(asked_at.is_some_and(|at| at >= since), |now| now != status) =>
            {
                let finding = rule::FINAL_STATUS_STAYS.finding("a task's status changed after it was final");
                self.report(finding.about(subject).showing(format!("was {status}")).showing(frame.quote()));
            }
            _ => {}
        }
        true
    }

    /// Only the stream of `tasks/result` shows that a question was asked for a task.
    pub(super) fn judge_question_for_task(&self, params: &Value, frame: &Frame) -> Option<Finding> {
        let Route::Reply(id) = self.route(frame) else { return None };
        let asked = self.ledger.get(id).filter(|asked| asked.method == "tasks/result")?;
        let message = "a request made for a task does not name the task in _meta";
        (!names_task(params, asked)).then(|| rule::RELATED_TASK.finding(message).distinct())
    }

    fn judge_extension_result(&mut self, asked: &Asked, result: &Value, revision: Revision) {
        let subject = asked.subject();
        let is_creation = asked.method == "tools/call" && asked.became_task(result);
        if let Some(task) = asked.task.as_deref().and_then(|id| self.tasks.get_mut(id)) {
            task.was_found = true;
        } else if is_creation {
            self.note_task(asked, result, "ttlMs", asked.at);
        } else {
            return;
        }
        // Any other resultType has its own finding.
        let is_poll = asked.method == "tasks/get" && result["resultType"] == "complete";
        if !is_creation && !is_poll {
            return;
        }
        self.report_all(shapes::departures(
            &rule::EXT_TASK_SHAPE,
            &talk::EXT_TASK,
            result,
            revision,
            subject,
        ));
        let member = match result["status"].as_str().filter(|_| is_poll) {
            Some("completed") => "result",
            Some("failed") => "error",
            Some("input_required") => "inputRequests",
            _ => return,
        };
        let finding = if member == "error" && result["result"]["isError"] == true {
            rule::EXT_TOOL_ERROR.finding("a task whose tool returned isError is marked as failed")
        } else if !result[member].is_object() {
            rule::EXT_GET_PAYLOAD
                .finding(format!("a task lacks the `{member}` that its status calls for"))
                .distinct()
        } else if member == "inputRequests" {
            return self.judge_input_requests(asked, &result[member], revision);
        } else {
            return;
        };
        self.report(finding.about(subject).showing(quote(subject, "", result)));
    }

    /// At most a warning, since a server may delete a task.
    pub(super) fn judge_lost_task(&self, asked: &Asked, code: i64) -> Option<Finding> {
        let task = self.tasks.get(asked.task.as_deref()?)?;
        let age_ms = asked.at.saturating_duration_since(task.created).as_secs_f64() * 1000.0;
        let is_lost = asked.method == "tasks/get"
            && code == INVALID_PARAMS
            && !task.was_found
            && task.ttl_ms.is_none_or(|ttl| age_ms < ttl);
        let message = "tasks/get does not find a task that was just created";
        is_lost.then(|| rule::EXT_TASK_SHAPE.finding(message).distinct().at_most(Severity::Warning))
    }
}

fn names_task(holder: &Value, asked: &Asked) -> bool {
    holder["_meta"][RELATED_TASK]["taskId"].as_str() == asked.task.as_deref()
}
