//! The bytes and the HTTP around a message.

use seatrial_wire::{Flaw, Frame, HttpHead, Revision, Transport, frame::Purpose, message::Kind, payload};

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
        if !self.has_sent_batch && frame.payload.json.as_ref().is_some_and(|json| json.is_array()) {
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
            if let Some(how) = event.hides_message(&frame.payload) {
                let help = "Write each message as `data: JSON`, in an event of type message or of none, with a blank line after it.";
                self.report(
                    rule::WELL_FORMED
                        .finding(how)
                        .about("event stream")
                        .showing(frame.quote())
                        .with_help(help),
                );
            }
            return !event.cut_off;
        }
        let payload = &frame.payload;
        let asked = head.purpose.awaited().and_then(|id| self.ledger.get(id));
        if !head.is_success() {
            let in_session = asked.is_some_and(|asked| asked.stateless.is_none());
            if head.purpose == Purpose::OneWay && !head.turns_away(payload, false) && head.status >= Some(400)
            {
                self.judge_refused_notification(frame);
            }
            return !head.turns_away(payload, in_session) && self.judge_error_status(head, frame);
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

    /// An error that comes with an error status need not name its request, nor be well formed.
    fn judge_error_status(&mut self, head: &HttpHead, frame: &Frame) -> bool {
        let (Some(awaited), Some(response)) = (head.purpose.awaited(), frame.payload.messages().next())
        else {
            return false;
        };
        if self.session_refused {
            return false;
        }
        if response.id().as_ref() == Some(awaited) || response.error().is_none() {
            return true;
        }
        if let Some(asked) = self.ledger.answer(awaited, false).filter(|asked| !asked.is_probe) {
            self.judge_refusal(&asked, frame);
        }
        false
    }

    /// A server may refuse any notification, but clients give up when it refuses this one.
    fn judge_refused_notification(&mut self, frame: &Frame) {
        let Some(sent) =
            self.ledger.last_notification.clone().filter(|sent| sent.contains("notifications/initialized"))
        else {
            return;
        };
        self.session_refused = true;
        let finding = rule::NOTIFICATION_202
            .finding("the server refused notifications/initialized")
            .at_most(Severity::Warning);
        let help = "Answer it with 202. If the server has forgotten the session, keep each session's transport from one request to the next.";
        self.report(finding.about("notifications").showing(sent).showing(frame.quote()).with_help(help));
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
        let (bytes, head) =
            (frame.payload.bytes.trim_ascii_start(), frame.http.as_deref().filter(|_| frame.event.is_none()));
        let finding = match flaw {
            Flaw::Stray if on_stdout && bytes.starts_with(b"Content-Length:") => {
                self.frames_like_lsp = true;
                rule::ONE_MESSAGE_PER_LINE
                    .finding("messages have a Content-Length header, as in the Language Server Protocol")
            }
            Flaw::Blank if self.frames_like_lsp => return,
            Flaw::Stray if bytes.starts_with(b"\"{") && frame.payload.is_failed_message() => {
                let rule = if on_stdout { &rule::STDOUT_ONLY_MESSAGES } else { &rule::WELL_FORMED };
                rule.finding("a message was encoded as JSON twice").with_help("Serialize each message once.")
            }
            Flaw::Stray if head.is_some_and(|head| head.header("content-encoding").is_some()) => {
                rule::WELL_FORMED
                    .finding("the body is compressed, although the request had no Accept-Encoding")
                    .with_help("Compress only for clients that ask for it.")
            }
            Flaw::Stray
                if head.is_some() && (bytes.starts_with(b"data:") || bytes.starts_with(b"event:")) =>
            {
                rule::RESPONSE_CONTENT_TYPE.finding("an event stream is labelled as something else")
            }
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
            Flaw::Echo => {
                rule::STDOUT_ONLY_MESSAGES.finding("stdout carries copies of the client's own messages")
            }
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
