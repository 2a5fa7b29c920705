//! Log messages, and who asked for them.

use std::time::Instant;

use seatrial_wire::{Frame, Id, Members, Message, Revision, message::meta};
use serde_json::Value;

use super::{Watcher, recent::Recent, streams::Route};
use crate::{Finding, Severity, catalogue as rule, shapes::talk::LOG_LEVELS};

#[derive(Default)]
pub(super) struct Logging {
    /// The stateless requests that may still log, with the rank of their level.
    asking: Recent<usize>,
    /// The latest `logging/setLevel`, until it is answered.
    setting: Option<(Id, usize)>,
    /// What it set, and when.
    threshold: Option<(usize, Instant)>,
}

fn rank(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|name| level == name)
}

impl Logging {
    pub fn note_request(&mut self, id: &Id, request: Message<'_>) {
        let params = request.params();
        if let Some(level) = params.at("_meta").member(meta::LOG_LEVEL) {
            self.asking.insert(id, rank(level).unwrap_or(0));
        }
        if matches!(request.method(), "logging/setLevel" | "initialize") {
            self.threshold = None;
            self.setting = rank(params.at("level")).map(|rank| (id.clone(), rank));
        }
    }

    pub fn note_response(&mut self, id: &Id, response: Message<'_>, goes_on: bool, at: Instant) {
        if !goes_on {
            self.asking.remove(id);
        }
        if let Some((_, rank)) = self.setting.take_if(|(setting, _)| setting == id) {
            self.threshold = response.error().is_none().then_some((rank, at));
        }
    }
}

impl Watcher {
    pub(super) fn judge_log(&self, params: &Value, revision: Revision, frame: &Frame) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.server_capabilities.is_object() && self.server_capabilities["logging"].is_null() {
            findings.push(rule::LOGGING_DECLARED.finding("the server logs without having declared logging"));
        }
        let level = rank(&params["level"]);
        if level.is_none() {
            findings.push(rule::LOG_SHAPE.finding("a log message lacks one of the eight levels"));
        } else if params.get("data").is_none() {
            let finding =
                rule::LOG_SHAPE.finding("a log message has no data").distinct().at_most(Severity::Warning);
            findings.push(
                finding
                    .with_help("Put the message in data. The Python SDK leaves it out when None is logged."),
            );
        } else if params.get("logger").is_some_and(|logger| !logger.is_string()) {
            findings.push(rule::LOG_SHAPE.finding("a log message's logger is not a string").distinct());
        }
        let route = self.route(frame);
        let threshold = if !revision.is_stateless() {
            self.session_threshold(route)
        } else if self.is_on_subscription(params, route) {
            findings.push(rule::LOG_REQUEST_SCOPED.finding("a log message came on a subscription"));
            None
        } else {
            let asking = &self.logging.asking;
            let lowest = match route {
                Route::Reply(id) => asking.get(id),
                _ => asking.values().min(),
            };
            if lowest.is_none() && asking.is_whole() {
                let message = "a log message came although no request under way had a logLevel";
                findings.push(rule::LOG_ONLY_WHEN_ASKED.finding(message));
            }
            lowest.copied().filter(|_| asking.is_whole())
        };
        if level.zip(threshold).is_some_and(|(level, threshold)| level < threshold) {
            findings.push(rule::LOG_THRESHOLD.finding("a log message is below the level that was asked for"));
        }
        findings
    }

    /// The level that was surely set by the time the server sent something on this route.
    fn session_threshold(&self, route: Route<'_>) -> Option<usize> {
        let (rank, since) = self.logging.threshold?;
        match route {
            Route::Shared => Some(rank),
            Route::Reply(id) => self.ledger.get(id).filter(|asked| asked.at >= since).map(|_| rank),
            Route::Listen => None,
        }
    }
}
