//! Tasks: in the core of 2025-11-25, and as an extension after it.

use seatrial_rules::{Severity, catalogue as rule};
use seatrial_wire::message::{code, meta};
use serde_json::{Value, json};

use super::{
    MADE_UP,
    ask::{Ask, Exchange},
    prober::Prober,
};
use crate::check::calls::Call;

const FINAL: [&str; 3] = ["completed", "failed", "cancelled"];

impl Prober<'_> {
    pub async fn probe_task_methods(&mut self) {
        let what = "tasks/get for an unknown task";
        let ask = self.request(what, "tasks/get", json!({"taskId": MADE_UP}));
        if self.declares("/tasks/requests") {
            self.expect_error(&rule::TASK_UNKNOWN_ID, ask.clone(), &[code::INVALID_PARAMS]).await;
        }
        if self.has_task_extension() {
            self.expect_error(&rule::EXT_UNKNOWN_ID, declaring_tasks(ask), &[code::INVALID_PARAMS]).await;
            let ask = self.request(
                "tasks/get from a client without the extension",
                "tasks/get",
                json!({"taskId": MADE_UP}),
            );
            // The task is unknown as well, and either may be noticed first.
            self.expect_error(
                &rule::EXT_UNDECLARED_CLIENT,
                ask,
                &[code::MISSING_CAPABILITY, code::INVALID_PARAMS],
            )
            .await;
        }
    }

    pub async fn probe_task_calls(&mut self, calls: &[Call]) {
        let with = |wanted: &[&str]| {
            calls.iter().find(|call| wanted.contains(&call.task_support.as_str().unwrap_or("forbidden")))
        };
        let has_core_tasks = self.declares("/tasks/requests/tools/call");
        if let Some(call) = with(&["forbidden"]) {
            let ask = self.as_task("a task for a tool that has none", call);
            if has_core_tasks {
                self.expect_error(&rule::FORBIDDEN_TOOL_REFUSES_TASK, ask, &[code::METHOD_NOT_FOUND]).await;
            } else if let Some(exchange) = self.send(&rule::TASK_IGNORED_WHEN_UNDECLARED, ask).await
                && !exchange.result()["content"].is_array()
            {
                self.judge_refused_task(call, &exchange).await;
            }
        }
        if let Some(call) = with(&["required"]).filter(|_| has_core_tasks) {
            let ask =
                self.tool_call("a plain call of a tool that requires a task", call, call.arguments.clone());
            self.expect_error(
                &rule::REQUIRED_TOOL_REFUSES,
                ask,
                &[code::METHOD_NOT_FOUND, code::INVALID_REQUEST],
            )
            .await;
        }
        if let Some(call) = with(&["required", "optional"]).filter(|_| has_core_tasks) {
            self.probe_core_task(call).await;
            self.probe_early_result(call).await;
        }
        for call in calls.iter().filter(|_| self.has_task_extension()).take(5).collect::<Vec<_>>() {
            if self.probe_extension_task(call).await {
                break;
            }
        }
    }

    /// The tool may have failed for a reason of its own, so a plain call must work where this one did not.
    async fn judge_refused_task(&mut self, call: &Call, refused: &Exchange) {
        let finding = refused.instead_of("the tool's result");
        if refused.heard.quote.contains("does not support task creation") {
            let help = "Version 1 of the TypeScript SDK does this, and its users cannot change it.";
            return self.report(finding.at_most(Severity::Warning).with_help(help));
        }
        let plain = self.tool_call("a call", call, call.arguments.clone());
        if self.send(refused.rule, plain).await.is_some_and(|plain| plain.heard.is_result()) {
            self.report(finding);
        }
    }

    async fn probe_core_task(&mut self, call: &Call) {
        let ask = self.as_task("a task", call);
        let Some(created) = self.send(&rule::TASK_CANCEL, ask).await else { return };
        let Some(id) = created.result()["task"].get("taskId").map(|id| json!({"taskId": id})) else { return };
        let ask = self.request("tasks/list", "tasks/list", json!({}));
        if self.declares("/tasks/list")
            && let Some(list) = self.expect_result(&rule::TASK_LISTED, ask).await
            && list.result().get("nextCursor").is_none()
            && !list.result()["tasks"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|task| task["taskId"] == id["taskId"])
            && self.fetch("tasks/get", id.clone()).await.is_some()
        {
            self.report(list.finding("a task that tasks/get finds is not in tasks/list"));
        }
        let ask = self.request("tasks/cancel for a task", "tasks/cancel", id.clone());
        if self.declares("/tasks/cancel")
            && let Some(exchange) = self.send(&rule::TASK_CANCEL, ask).await
            && exchange.result()["status"] != "cancelled"
        {
            // It may have finished first, or been deleted.
            let is_running = self
                .fetch("tasks/get", id)
                .await
                .is_some_and(|task| !FINAL.iter().any(|status| task["status"] == *status));
            if exchange.heard.is_result() || is_running {
                self.report(exchange.finding("tasks/cancel did not return the task as cancelled"));
            }
        }
    }

    async fn probe_early_result(&mut self, call: &Call) {
        let ask = self.as_task("a task", call);
        let Some(created) = self.send(&rule::TASK_RESULT_WAITS, ask).await else { return };
        let Some(id) = created.result()["task"].get("taskId").map(|id| json!({"taskId": id})) else { return };
        let ask = self.request("tasks/result", "tasks/result", id.clone());
        if let Some(exchange) = self.send(&rule::TASK_RESULT_WAITS, ask).await
            && exchange.heard.is_result()
            && self.fetch("tasks/get", id).await.is_some_and(|task| task["status"] == "working")
        {
            self.report(exchange.finding("tasks/result was answered while the task was still working"));
        }
    }

    /// Returns whether the tool made a task.
    async fn probe_extension_task(&mut self, call: &Call) -> bool {
        let ask = declaring_tasks(self.tool_call("a call", call, call.arguments.clone()));
        let created = self
            .send(&rule::EXT_CANCEL_ACKNOWLEDGED, ask)
            .await
            .filter(|created| created.result()["resultType"] == "task");
        let Some(created) = created else { return false };
        let ask = self.request(
            "tasks/cancel for a task",
            "tasks/cancel",
            json!({"taskId": created.result()["taskId"]}),
        );
        if let Some(exchange) = self.send(&rule::EXT_CANCEL_ACKNOWLEDGED, declaring_tasks(ask)).await
            && exchange.result()["resultType"] != "complete"
            && exchange.code() != Some(code::INVALID_PARAMS)
        {
            self.report(exchange.instead_of("an empty, complete result"));
        }
        true
    }

    pub fn as_task(&mut self, what: &str, call: &Call) -> Ask {
        self.tool_call(what, call, call.arguments.clone())
            .edited(|request| request["params"]["task"] = json!({}))
    }

    fn has_task_extension(&self) -> bool {
        self.known.revision.is_stateless()
            && self.known.capabilities["extensions"].get(meta::TASKS_EXTENSION).is_some()
    }
}

fn declaring_tasks(ask: Ask) -> Ask {
    ask.edited(|request: &mut Value| {
        request["params"]["_meta"][meta::CLIENT_CAPABILITIES] =
            json!({"extensions": {meta::TASKS_EXTENSION: {}}})
    })
}
