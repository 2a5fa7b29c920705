//! What one user must not see of another's.

use seatrial_client::{OddToken, Presented};
use seatrial_rules::catalogue as rule;
use serde_json::json;

use super::prober::Prober;

impl Prober<'_> {
    pub async fn probe_other_user(&mut self) {
        if self.known.revision.is_stateless() {
            self.probe_public_result().await;
        } else if self.declares("/tasks/requests/tools/call") {
            self.probe_task_owner().await;
        }
    }

    async fn probe_public_result(&mut self) {
        let (rule, method) = (&rule::PUBLIC_IS_NOT_PERSONAL, self.plain_method());
        let Some(own) = self.fetch(method, json!({})).await.filter(|own| own["cacheScope"] == "public")
        else {
            return;
        };
        let Some(token) = self.odd(rule.id, &OddToken::OtherUser).await else { return };
        let ask = self.plain("");
        // A result that changes by itself proves nothing.
        if let Some(other) = self.send_with(rule, &ask, "as another user", Presented::Bearer(token)).await
            && other.heard.is_result()
            && *other.result() != own
            && self.fetch(method, json!({})).await.is_some_and(|again| again == own)
        {
            self.report(
                other.finding(format!("{method} is marked public, but another user gets another result")),
            );
        }
    }

    async fn probe_task_owner(&mut self) {
        let rule = &rule::TASKS_OWNER_ONLY;
        let makes_task = |call: &&crate::check::calls::Call| {
            matches!(call.task_support.as_str(), Some("required" | "optional"))
        };
        let Some(call) = self.known.succeeded.iter().find(makes_task).cloned() else {
            return self
                .out
                .left_out
                .push((rule.id, "no tool that makes a task was called; --tool GLOB names one".into()));
        };
        let Some(token) = self.odd(rule.id, &OddToken::OtherUser).await else { return };
        let ask = self.as_task("a task", &call);
        let Some(created) = self.send(rule, ask).await else { return };
        let Some(id) = created.result()["task"]["taskId"].as_str() else { return };
        for (method, params) in [
            ("tasks/get", json!({"taskId": id})),
            ("tasks/list", json!({})),
            ("tasks/cancel", json!({"taskId": id})),
        ] {
            let ask = self.request("", method, params);
            let Some(other) =
                self.send_with(rule, &ask, "as another user", Presented::Bearer(token.clone())).await
            else {
                return;
            };
            let listed = other.result()["tasks"].as_array().into_iter().flatten();
            if listed.chain([other.result()]).any(|task| task["taskId"] == id) {
                self.report(other.finding("a task is open to another user than the one who made it"));
            }
        }
    }
}
