//! Waiting for a task, in either of its two designs.

use std::{collections::HashSet, sync::Arc, time::Duration};

use seatrial_wire::{Message, Revision};
use serde_json::{Value, json};

use super::{CallOptions, MAX_INPUT_ROUNDS, Session};
use crate::{
    error::{Error, Failure, Sent},
    pending::Budget,
    reply::Reply,
};

const DEFAULT_POLL: Duration = Duration::from_millis(500);
const SHORTEST_POLL: Duration = Duration::from_millis(10);

/// Asks the server to cancel a task that we stop waiting for, on a timeout or an interruption.
struct Unfinished<'a> {
    session: &'a Session,
    task: Option<Value>,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            let connection = &self.session.connection;
            connection.send_and_forget(self.session.dialect.tentative(connection, "tasks/cancel", task));
        }
    }
}

impl Session {
    pub(super) fn has_core_tasks(&self) -> bool {
        self.revision() == Revision::V2025_11_25
            && self.hello.capabilities["tasks"]["requests"]["tools"]["call"].is_object()
    }

    /// `tasks/result` blocks until the task is over, and carries the server's questions meanwhile.
    pub(super) async fn await_core_task(
        &self,
        created: Reply,
        budget: &Budget,
        options: &CallOptions,
    ) -> Result<Reply, Error> {
        let state = &created.result()["task"];
        let Some(task) = handle(state) else { return Ok(created) };
        report_status(state, options);
        let (watched, options) = (task.clone(), options.clone());
        let on_status = move |notification: Message<'_>| {
            if notification.method() == "notifications/tasks/status"
                && handle(notification.params()).as_ref() == Some(&watched)
            {
                report_status(notification.params(), &options);
            }
        };
        let _statuses = self.connection.exchange.listen(false, Arc::new(on_status));
        let can_cancel = self.hello.capabilities["tasks"]["cancel"].is_object();
        let mut unfinished = Unfinished { session: self, task: can_cancel.then(|| task.clone()) };
        let reply = self.exchange("tasks/result", task, budget).await?;
        unfinished.task = None;
        Ok(reply)
    }

    pub(super) async fn await_extension_task(
        &self,
        created: Reply,
        budget: &Budget,
        options: &CallOptions,
    ) -> Result<Reply, Error> {
        let failed = |failure| Error { failure, request: Sent::named("the task") };
        let unusable = |why: &str| failed(Failure::Unfinished(why.to_owned()));
        let task = handle(created.result()).ok_or_else(|| unusable("it has no taskId"))?;
        let mut unfinished = Unfinished { session: self, task: Some(task.clone()) };
        let (mut answered, mut rounds, mut state) = (HashSet::new(), 0, created);
        loop {
            report_status(state.result(), options);
            if state.result()["status"] == "working" || state.result()["resultType"] != "task" {
                let interval =
                    state.result()["pollIntervalMs"].as_u64().map_or(DEFAULT_POLL, Duration::from_millis);
                tokio::select! {
                    () = tokio::time::sleep(interval.max(SHORTEST_POLL)) => {}
                    failure = budget.spent(&self.connection.exchange) => return Err(failed(failure)),
                }
            }
            state = self.exchange("tasks/get", task.clone(), budget).await?;
            let status = state.result()["status"].as_str();
            if !matches!(status, Some("working" | "input_required")) {
                unfinished.task = None;
                return match status {
                    _ if state.error().is_some() => Ok(state),
                    Some("completed") if state.result()["result"].is_object() => {
                        Ok(state.unwrap_task("result"))
                    }
                    Some("failed") if state.result()["error"].is_object() => Ok(state.unwrap_task("error")),
                    Some("cancelled") => Err(unusable("the server cancelled it")),
                    _ => Err(unusable("tasks/get gave neither a running task nor its outcome")),
                };
            }
            // A request stays in the task until the server has got round to our answer.
            let requests = state.result()["inputRequests"].as_object().into_iter().flatten();
            let new: Vec<_> = requests.filter(|(key, _)| answered.insert((*key).clone())).collect();
            if !new.is_empty() {
                rounds += 1;
                if rounds > MAX_INPUT_ROUNDS {
                    return Err(failed(Failure::TooManyRounds));
                }
                let mut update = task.clone();
                update["inputResponses"] = self.answer_all(new, budget).await.map_err(failed)?;
                let acknowledged = self.exchange("tasks/update", update, budget).await?;
                if acknowledged.error().is_some() {
                    return Ok(acknowledged);
                }
            }
        }
    }
}

fn handle(state: &Value) -> Option<Value> {
    state["taskId"].as_str().map(|id| json!({"taskId": id}))
}

/// A task's status message is progress by another name.
fn report_status(state: &Value, options: &CallOptions) {
    if let (Some(listener), Some(message)) = (&options.on_progress, state["statusMessage"].as_str()) {
        listener(&json!({"message": message}));
    }
}
