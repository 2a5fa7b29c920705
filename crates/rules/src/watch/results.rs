//! What a response says, judged by the method that it answers.

use seatrial_wire::{Frame, ListKind, Members, Revision, message::meta};
use serde_json::Value;

use super::{Watcher, ledger::Asked};
use crate::{
    Finding,
    catalogue::{self as rule, Rule, Severity},
    shapes::{self, Shape, results as shape, syntax},
};

impl Watcher {
    pub(super) fn judge_refusal(&mut self, asked: &Asked, frame: &Frame) {
        if let Some(kind) = ListKind::of_method(&asked.method) {
            self.judge_refused_list(kind, asked, frame);
        } else if asked.method == "ping" && asked.stateless.is_none() {
            self.report(rule::PING.finding("ping got an error").about("ping").showing(frame.quote()));
        }
    }

    pub(super) fn judge_result(&mut self, asked: &Asked, result: &Value, frame: &Frame) {
        let Some(revision) = self.revision else { return };
        let list = ListKind::of_method(&asked.method);
        let defined: Option<(&'static Rule, &Shape)> = match asked.method.as_str() {
            "initialize" => Some((&rule::INITIALIZE_RESULT, &shape::INITIALIZE)),
            "server/discover" if revision.is_stateless() => Some((&rule::DISCOVER, &shape::DISCOVER)),
            "tools/call" => Some((&rule::CALL_RESULT_SHAPE, &shape::CALL)),
            "resources/read" => Some((&rule::READ_SHAPE, &shape::READ)),
            "prompts/get" => Some((&rule::GET_SHAPE, &shape::GET)),
            "ping" => return self.judge_pong(result, frame),
            "completion/complete"
            | "subscriptions/listen"
            | "tasks/get"
            | "tasks/update"
            | "tasks/cancel" => None,
            _ if list.is_some() => None,
            // Whatever an unknown method gets is for the probe that sent it to judge.
            _ => return,
        };
        if !self.is_complete(asked, result, revision, frame) {
            return;
        }
        if let Some((rule, shape)) = defined {
            let departures = shapes::departures(rule, shape, result, revision, asked.subject());
            if departures.is_empty() {
                self.judge_content(asked, result);
            }
            self.report_all(departures);
        }
        if revision.is_stateless()
            && (list.is_some() || matches!(asked.method.as_str(), "server/discover" | "resources/read"))
        {
            self.judge_cache_hints(asked, result, revision, frame);
        }
        if asked.method == "tools/call" && revision >= Revision::V2025_06_18 {
            let findings = self.output_schemas.judge(asked.subject(), asked.at, result, revision);
            self.report_all(findings.into_iter().collect());
        }
        if asked.method == "server/discover" {
            self.judge_extension_ids(&result["capabilities"]["extensions"]);
        }
        if let Some(kind) = list {
            self.judge_page(kind, asked, result, revision);
        }
    }

    /// Judges the form of a result, and returns whether it is the finished one that the method defines.
    fn is_complete(&mut self, asked: &Asked, result: &Value, revision: Revision, frame: &Frame) -> bool {
        let about = |finding: Finding| finding.about(&asked.method).showing(frame.quote());
        let result_type = result.at("resultType").as_str();
        if !revision.is_stateless() {
            let from_later = matches!(result_type, Some("input_required" | "task"));
            if from_later {
                let finding = rule::NEGOTIATED_VERSION
                    .finding("a result of the stateless era was sent in a handshake session");
                self.report(about(finding.distinct()));
            }
            let is_task = asked.accepts_task && result.member("task").is_some();
            return !from_later && !is_task;
        }
        let info = result.at("_meta").at(meta::SERVER_INFO);
        if !info.at("name").is_string() || !info.at("version").is_string() {
            self.report(about(
                rule::SERVER_INFO.finding("a result does not give the server's name and version in _meta"),
            ));
        }
        let finding = match (result_type, asked.method.as_str()) {
            (Some("complete"), _) => return true,
            (Some("input_required"), "tools/call" | "resources/read" | "prompts/get") => {
                self.judge_input_required(asked, result, revision);
                return false;
            }
            (Some("task"), "tools/call") if asked.accepts_task => return false,
            (Some("input_required"), _) => {
                rule::INPUT_ALLOWED_METHODS.finding("a request that cannot be retried got input_required")
            }
            (Some(_), _) => {
                rule::RESULT_TYPE_KNOWN.finding("a result has a resultType that the client cannot know")
            }
            (None, _) => rule::RESULT_TYPE_PRESENT.finding("a result has no resultType"),
        };
        self.report(about(finding));
        // Clients read a missing type as `complete`.
        result_type.is_none()
    }

    /// The prose asks for an empty result, but the schema lets any result have more members.
    fn judge_pong(&mut self, result: &Value, frame: &Frame) {
        let mut members = result.as_object().into_iter().flatten();
        if members.any(|(name, _)| !matches!(name.as_str(), "_meta" | "resultType")) {
            self.report(
                rule::PING
                    .finding("ping got a result that is not empty")
                    .at_most(Severity::Warning)
                    .about("ping")
                    .showing(frame.quote()),
            );
        }
    }

    fn judge_cache_hints(&mut self, asked: &Asked, result: &Value, revision: Revision, frame: &Frame) {
        if result.get("ttlMs").is_none() || result.get("cacheScope").is_none() {
            let finding = rule::HINTS_PRESENT.finding("a cacheable result lacks ttlMs or cacheScope");
            self.report(finding.about(&asked.method).showing(frame.quote()));
        }
        self.report_all(shapes::departures(
            &rule::HINT_VALUES,
            &shape::CACHE_HINTS,
            result,
            revision,
            &asked.method,
        ));
    }

    fn judge_extension_ids(&mut self, extensions: &Value) {
        for (id, settings) in
            extensions.as_object().into_iter().flatten().filter(|(id, _)| !syntax::is_extension_id(id))
        {
            let finding =
                rule::EXTENSION_IDS.finding("an extension's id is not a prefix, a slash and a name");
            self.report(finding.about(id).showing(shapes::quote(id, "", settings)));
        }
    }
}
