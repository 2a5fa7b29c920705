//! What a server asks of the client: by a request in the handshake era, and in `inputRequests` after it.

use seatrial_wire::{Members, Revision, message::QUESTIONS};
use serde_json::Value;

use super::{Watcher, elicitation, ledger::Asked, sampling};
use crate::{Finding, Severity, catalogue as rule, shapes::quote};

/// One result cannot make findings about more requests than this.
const MAX_JUDGED: usize = 64;

/// The finer points of the client's capabilities.
#[derive(Clone, Copy)]
pub(super) struct Offers {
    pub form: bool,
    pub url: bool,
    pub tools: bool,
    pub context: bool,
}

impl Offers {
    pub fn of(capabilities: &Value) -> Self {
        let (modes, sampling) = (capabilities.at("elicitation"), capabilities.at("sampling"));
        let url = modes.member("url").is_some();
        Self {
            form: modes.member("form").is_some() || !url,
            url,
            tools: sampling.member("tools").is_some(),
            context: sampling.member("context").is_some(),
        }
    }
}

pub(super) struct Question<'a> {
    pub params: &'a Value,
    pub subject: &'a str,
    pub offers: Offers,
    pub revision: Revision,
}

impl Question<'_> {
    pub fn judge(&self, method: &str) -> Vec<Finding> {
        match method {
            "sampling/createMessage" => sampling::judge(self),
            "elicitation/create" => elicitation::judge(self),
            _ => Vec::new(),
        }
    }

    /// Points a finding at one member of the params.
    pub fn blame(&self, finding: Finding, member: &str) -> Finding {
        finding.about(self.subject).showing(quote(self.subject, member, &self.params[member]))
    }
}

impl Watcher {
    pub(super) fn judge_input_required(&mut self, asked: &Asked, result: &Value, revision: Revision) {
        let (requests, state) = (result.get("inputRequests"), result.get("requestState"));
        let empty = || rule::INPUT_NOT_EMPTY.finding("input_required has neither requests nor a state");
        let finding = match (requests, state) {
            (_, Some(state)) if !state.is_string() => {
                Some(rule::INPUT_NOT_EMPTY.finding("requestState is not a string").distinct())
            }
            (None, None) => Some(empty()),
            (Some(Value::Object(requests)), None) if requests.is_empty() => {
                Some(empty().at_most(Severity::Warning))
            }
            _ => None,
        };
        if let Some(finding) = finding {
            self.report(finding.about(asked.subject()).showing(quote(asked.subject(), "", result)));
        }
        if let Some(requests) = requests {
            self.judge_input_requests(asked, requests, revision);
        }
    }

    pub(super) fn judge_input_requests(&mut self, asked: &Asked, requests: &Value, revision: Revision) {
        let subject = asked.subject();
        let about =
            |finding: Finding, value| finding.about(subject).showing(quote(subject, "inputRequests", value));
        let malformed = |message: &str, value| about(rule::INPUT_KINDS.finding(message).distinct(), value);
        let Some(all) = requests.as_object() else {
            return self.report(malformed("inputRequests is not an object", requests));
        };
        for request in all.values().take(MAX_JUDGED) {
            let params = &request["params"];
            let mut kinds = QUESTIONS.into_iter().zip(asked.invites);
            match kinds.find(|((method, _), _)| request["method"] == *method) {
                None => self.report(malformed("an input request has none of the three methods", request)),
                Some((_, false)) => {
                    let message = "the server asked for input that the request did not declare";
                    self.report(about(rule::INPUT_DECLARED.finding(message), request));
                }
                Some((("roots/list", _), _)) => {}
                Some(_) if !params.is_object() => {
                    self.report(malformed("an input request has no object as its params", request));
                }
                Some(((method, _), _)) => {
                    self.report_all(
                        Question { params, subject, offers: asked.offers, revision }.judge(method),
                    );
                }
            }
        }
    }
}
