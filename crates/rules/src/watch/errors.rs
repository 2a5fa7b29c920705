//! The code and the data of a well-formed error.

use seatrial_wire::{
    Frame, ListKind, Message, Revision, Transport,
    message::code::{self, RESOURCE_NOT_FOUND, URL_ELICITATION_REQUIRED},
};

use super::{Watcher, ledger::Asked, streams::Route};
use crate::{Finding, Severity, catalogue as rule};

pub(super) const INVALID_PARAMS: i64 = -32602;

impl Watcher {
    pub(super) fn judge_error(&mut self, asked: &Asked, response: Message<'_>, frame: &Frame) {
        let (Some(revision), Some(code)) = (self.agreed(), response.error_code()) else { return };
        let data = &response.0["error"]["data"];
        let mut findings = Vec::from_iter(self.judge_lost_task(asked, code));
        if code == URL_ELICITATION_REQUIRED && revision == Revision::V2025_11_25 {
            let findings = self.judge_required_elicitations(data, asked.subject(), revision);
            return self.report_all(findings);
        } else if asked.stateless.is_none() {
            return;
        } else if code == code::MISSING_CAPABILITY {
            if !data["requiredCapabilities"].is_object() {
                let message = "error -32021 has no object as data.requiredCapabilities";
                findings.push(rule::MISSING_CAPABILITY.finding(message));
            }
            findings.extend(self.judge_missing_capability_status(frame));
        } else if is_defined(&asked.method) {
            findings.extend(self.judge_code(code));
        }
        for finding in findings {
            self.report(finding.about(&asked.method).showing(frame.quote()));
        }
    }

    fn judge_code(&self, code: i64) -> Option<Finding> {
        Some(match code {
            RESOURCE_NOT_FOUND | URL_ELICITATION_REQUIRED => {
                rule::RETIRED_CODES.finding(format!("error {code} belongs to earlier revisions")).distinct()
            }
            code::HEADER_MISMATCH if self.transport == Transport::Stdio => rule::RESERVED_RANGE
                .finding("error -32020, which is about HTTP headers, was sent on stdio")
                .distinct(),
            -32099..=-32023 => {
                rule::RESERVED_RANGE.finding("an error has a code that MCP reserves and has not defined")
            }
            -32019..=-32000 => rule::LEGACY_RANGE.finding("an error has a code from -32019 to -32000"),
            -32700 | -32603..=-32600 => return None,
            -32768..=-32100 => {
                rule::CUSTOM_CODES.finding("an error has a code that JSON-RPC reserves and has not defined")
            }
            _ => return None,
        })
    }

    fn judge_missing_capability_status(&self, frame: &Frame) -> Option<Finding> {
        let head = frame.http.as_deref().filter(|_| matches!(self.route(frame), Route::Reply(_)))?;
        let finding = rule::MISSING_CAPABILITY_400.finding("error -32021 came with a status other than 400");
        // A stream's status may have gone out before the handler found what it needs.
        let most = if frame.event.is_some() { Severity::Warning } else { Severity::Error };
        (head.status != Some(400)).then(|| finding.at_most(most))
    }
}

/// The code that any other method gets is for the probe that sent it to judge.
fn is_defined(method: &str) -> bool {
    ListKind::of_method(method).is_some()
        || matches!(
            method,
            "tools/call"
                | "resources/read"
                | "prompts/get"
                | "completion/complete"
                | "subscriptions/listen"
                | "tasks/get"
                | "tasks/update"
                | "tasks/cancel"
        )
}
