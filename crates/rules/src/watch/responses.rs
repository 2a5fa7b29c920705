//! A response as JSON-RPC sees it: whose it is, and whether it is a result or an error.

use seatrial_wire::{
    Flaw, Frame, Id, Members, Message, Revision,
    frame::Purpose,
    message::{code, integer},
    opening::Discovery,
};

use super::{Watcher, ledger::Asked, progress::Stage};
use crate::catalogue as rule;

impl Watcher {
    pub(super) fn judge_response(&mut self, response: Message<'_>, frame: &Frame) {
        let Some(asked) = self.match_request(response, frame) else { return };
        // A response under a wrong id has its finding, and says nothing certain about its request.
        let id = response.id().filter(|id| self.ledger.was_last_answered(id));
        id.iter().for_each(|id| self.note_answered(id, &asked, response, frame));
        let is_discovery = || asked.method != "ping" && Discovery::of(response) == Discovery::Stateless;
        // Once the client has settled on the handshake, a late answer to its probe changes nothing.
        if asked.is_probe && (self.held.is_none() || !is_discovery()) {
            return;
        }
        self.learn_revision(&asked, response);
        if !asked.is_probe && asked.method != "initialize" {
            self.ledger.last_notification = None;
        }
        self.judge_version_field(response, frame);
        let about = |finding: crate::Finding| finding.about(&asked.method).showing(frame.quote());
        let (result, error) = (response.0.member("result"), response.0.member("error"));
        if result.is_some() == error.is_some() {
            let has = if result.is_some() { "both result and error" } else { "neither result nor error" };
            self.report(about(rule::RESULT_XOR_ERROR.finding(format!("a response has {has}"))));
        }
        match (response.error(), result) {
            (Some(error), _) if integer(error.at("code")).is_none() || !error.at("message").is_string() => {
                self.report(about(
                    rule::ERROR_SHAPE.finding("an error lacks an integer code or a string message"),
                ));
            }
            (Some(_), _) => {
                if id.is_some() {
                    self.judge_error(&asked, response, frame);
                }
                if response.error_code() != Some(code::MISSING_CAPABILITY) {
                    self.judge_refusal(&asked, frame);
                }
            }
            (None, Some(result)) if result.is_object() => {
                self.judge_result(&asked, result, frame);
                self.judge_meta(result, &asked.method);
                self.judge_task_result(&asked, result, frame);
                let listen = id.filter(|_| asked.method == "subscriptions/listen" && !asked.is_cancelled);
                if let Some(finding) = listen.and_then(|id| self.subscriptions.judge_closing(&id, result)) {
                    self.report(about(finding));
                }
            }
            (None, Some(_)) => {
                self.report(about(rule::RESULT_IS_OBJECT.finding("a result is not an object")))
            }
            (None, None) => {}
        }
    }

    fn note_answered(&mut self, id: &Id, asked: &Asked, response: Message<'_>, frame: &Frame) {
        // What was salvaged from stray text may be a logged copy, with the real response yet to come.
        let goes_on = asked.is_cancelled
            || asked.became_task(response.result())
            || frame.payload.flaw == Some(Flaw::Salvaged);
        self.logging.note_response(id, response, goes_on, frame.at);
        if let Some(token) = &asked.token {
            let stage = if goes_on { Stage::Detached } else { Stage::Ended(self.stream(frame)) };
            self.tokens.advance(token, stage);
        }
    }

    fn learn_revision(&mut self, asked: &Asked, response: Message<'_>) {
        let result = response.result();
        if asked.method == "initialize" && result.is_object() {
            let named = result.at("protocolVersion").as_str().and_then(Revision::named);
            self.revision = named.filter(|named| !named.is_stateless()).or(Some(Revision::NEWEST_HANDSHAKE));
        } else if asked.stateless.is_some() && result.is_object() {
            self.revision = asked.stateless;
        }
        if matches!(asked.method.as_str(), "initialize" | "server/discover") && result.is_object() {
            self.server_capabilities = result.at("capabilities").clone();
        }
    }

    fn match_request(&mut self, response: Message<'_>, frame: &Frame) -> Option<Box<Asked>> {
        let salvaged = frame.payload.flaw == Some(Flaw::Salvaged);
        let mismatch = |message: &str| rule::RESPONSE_ID_MATCHES.finding(message).about("id");
        let Some(id) = response.id() else {
            self.judge_anonymous(response, frame);
            return None;
        };
        if let Some(asked) = self.ledger.answer(&id, salvaged) {
            return Some(asked);
        }
        if let Some(asked) = id.retyped().and_then(|retyped| self.ledger.answer(&retyped, salvaged)) {
            let finding = mismatch("a response has its request's id in another JSON type");
            self.report(finding.showing(asked.quote()).showing(frame.quote()));
            return Some(asked);
        }
        let resumed = frame.http.as_ref().is_some_and(|head| !matches!(head.purpose, Purpose::Request(_)));
        let may_be_replay = resumed && frame.event.as_ref().is_some_and(|event| event.id.is_some());
        match self.ledger.earlier_answer(&id) {
            _ if salvaged || may_be_replay || self.ledger.is_incomplete => {}
            Some(true) => {}
            Some(false) => {
                let finding = rule::SINGLE_RESPONSE
                    .finding("a response repeats the id of a request that was already answered");
                self.report(finding.about("id").showing(frame.quote()));
            }
            None => self.report(mismatch("a response has an id that no request had").showing(frame.quote())),
        }
        None
    }

    fn judge_anonymous(&mut self, response: Message<'_>, frame: &Frame) {
        if response.error().is_some() && self.ledger.excuse_anonymous_error() {
            return;
        }
        let has_content = response.result().as_object().is_some_and(|result| !result.is_empty());
        let meant_for_request = (has_content
            || frame.http.as_ref().is_some_and(|head| head.purpose.awaited().is_some()))
            && self.ledger.any_open(|asked| !asked.is_probe);
        let finding = match self.ledger.last_notification.take_if(|_| !meant_for_request) {
            Some(sent) => rule::NOTIFICATION_UNANSWERED
                .finding("a notification got a response")
                .about("notifications")
                .showing(sent),
            None => rule::RESPONSE_ID_MATCHES.finding("a response has no id").about("id"),
        };
        self.report(finding.showing(frame.quote()));
    }
}
