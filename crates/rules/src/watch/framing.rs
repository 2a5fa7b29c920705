//! The bytes and the HTTP around a message.

use seatrial_wire::{
    Flaw, Frame, HttpHead, Message, Revision, Transport, frame::Purpose, message::Kind, payload,
};

use super::Watcher;
use crate::catalogue::{self as rule, Severity};

impl Watcher {
    /// Returns whether the frame's messages are to be judged too.
    pub(super) fn judge_framing(&mut self, frame: &Frame) -> bool {
        if frame.http.as_deref().is_some_and(|head| !self.judge_http(head, frame)) {
            return false;
        }
        if let Some(flaw) = &frame.payload.flaw {
            self.judge_flaw(flaw, frame);
        }
        if frame.payload.json.as_ref().is_some_and(|json| json.is_array()) {
            self.report(
                rule::NO_BATCH_SENT.finding("the server sent a batch").about("batch").showing(frame.quote()),
            );
        }
        true
    }

    fn judge_http(&mut self, head: &HttpHead, frame: &Frame) -> bool {
        if let Some(event) = &frame.event {
            if event.is_endpoint() {
                self.transport = Transport::Sse;
            }
            return !event.cut_off;
        }
        let payload = &frame.payload;
        let asked = head.purpose.awaited().and_then(|id| self.ledger.get(id));
        if !head.is_success() {
            // A refusal's body may be anything, and a gateway may have written it.
            let answers = |message: Message<'_>| {
                message.id().is_some() && message.id().as_ref() == head.purpose.awaited()
            };
            return matches!(head.status, Some(400 | 404 | 500)) && payload.messages().any(answers);
        }
        match head.purpose {
            _ if self.transport == Transport::Sse => false,
            Purpose::OneWay => {
                self.judge_acceptance(head, frame);
                false
            }
            Purpose::Request(_) if asked.is_some_and(|asked| asked.is_probe) && payload.json.is_none() => {
                false
            }
            // Until a message has come, the URL may simply be the wrong one.
            Purpose::Request(_) if self.revision.is_none() && payload.json.is_none() => {
                payload.is_failed_message() || matches!(payload.flaw, Some(Flaw::OverLimit(_)))
            }
            Purpose::Request(_) if !head.is_event_stream() && !head.has_media_type("application/json") => {
                let finding = rule::RESPONSE_CONTENT_TYPE
                    .finding("a request was answered with neither JSON nor an event stream");
                self.report(finding.about("Content-Type").showing(frame.quote()));
                payload.json.is_some()
            }
            Purpose::Request(_) => true,
            _ => false,
        }
    }

    fn judge_acceptance(&mut self, head: &HttpHead, frame: &Frame) {
        let finding = if frame.payload.messages().any(|message| message.kind() == Kind::Response) {
            rule::NOTIFICATION_UNANSWERED.finding("a notification got a response")
        } else if head.status != Some(202) {
            rule::NOTIFICATION_202.finding(format!("a notification got {head} in place of 202"))
        } else if !frame.payload.bytes.is_empty() {
            rule::NOTIFICATION_202.finding("a notification got 202 with a body")
        } else {
            return;
        };
        let sent = self.ledger.last_notification.clone();
        self.report(finding.about("notifications").showing_all(sent).showing(frame.quote()));
    }

    fn judge_flaw(&mut self, flaw: &Flaw, frame: &Frame) {
        let on_stdout = self.transport == Transport::Stdio;
        let stray = || {
            rule::STDOUT_ONLY_MESSAGES
                .finding("stdout carries text that is not a protocol message")
                .gathering()
        };
        let message = format!("a message {flaw}");
        let finding = match flaw {
            // The stray text beside it has its own frame.
            Flaw::Salvaged => return,
            Flaw::OverLimit(_) if on_stdout && !payload::starts_like_json(&frame.payload.bytes) => {
                stray().with_help(format!("{} This line {flaw}.", rule::STDOUT_ONLY_MESSAGES.fix))
            }
            Flaw::OverLimit(_) => rule::MESSAGE_LIMIT.finding(message).distinct(),
            Flaw::NotUtf8 if self.revision != Some(Revision::V2024_11_05) => rule::UTF8.finding(message),
            Flaw::SpansLines | Flaw::SharesLine | Flaw::Unterminated => {
                rule::ONE_MESSAGE_PER_LINE.finding(message)
            }
            Flaw::Blank => rule::STDOUT_ONLY_MESSAGES
                .finding("stdout carries a blank line")
                .at_most(Severity::Warning)
                .with_help("End each message with one newline, and print nothing between messages."),
            Flaw::Stray if on_stdout => stray(),
            _ if on_stdout => rule::STDOUT_ONLY_MESSAGES.finding(message).with_help(rule::WELL_FORMED.fix),
            Flaw::Stray => {
                rule::WELL_FORMED.finding("the server sent something that is not a JSON-RPC message")
            }
            _ => rule::WELL_FORMED.finding(message),
        };
        self.report(finding.about(if on_stdout { "stdout" } else { "HTTP body" }).showing(frame.quote()));
    }
}
