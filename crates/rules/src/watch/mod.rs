//! The passive rules. They learn all that they know from the frames, so they can judge any client's traffic.

mod content;
mod elicitation;
mod errors;
mod framing;
mod ledger;
mod lists;
mod logging;
mod outputs;
mod progress;
mod questions;
mod recent;
mod responses;
mod results;
mod sampling;
mod streams;
mod subscriptions;
mod tasks;
mod tools;
mod unprompted;

use std::{mem, sync::Arc};

use parking_lot::Mutex;
use seatrial_wire::{
    Closing, ConnectionInfo, Direction, Frame, Members, Message, Observer, Revision, Tap, Transport,
    message::Kind,
};
use serde_json::Value;

use self::{
    ledger::{Asked, Ledger},
    lists::Listings,
    logging::Logging,
    outputs::OutputSchemas,
    progress::Tokens,
    recent::Recent,
    streams::{Delivery, Streams},
    subscriptions::Subscriptions,
    tasks::Task,
};
use crate::{
    catalogue as rule,
    finding::{Finding, Findings},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Messages and their shapes.
    Messages,
    /// Also validates tools' schemas, which takes milliseconds that a single call should not pay.
    Definitions,
}

/// Watches the connections to one server, and collects what it finds.
#[derive(Clone)]
pub struct Passive {
    depth: Depth,
    findings: Arc<Mutex<Findings>>,
}

impl Passive {
    pub fn new(depth: Depth) -> Self {
        Self { depth, findings: Arc::default() }
    }

    /// For what is found beside the traffic, and is to be taken with it.
    pub fn add(&self, finding: Finding) {
        self.findings.lock().add(finding);
    }

    pub fn has(&self, rule: &crate::Rule) -> bool {
        self.findings.lock().has(rule)
    }

    pub fn take_findings(&self) -> Findings {
        mem::take(&mut self.findings.lock())
    }
}

impl Observer for Passive {
    fn opened(&self, connection: &ConnectionInfo) -> Box<dyn Tap> {
        Box::new(Watcher {
            passive: self.clone(),
            held: Some(Findings::default()),
            transport: connection.transport,
            revision: None,
            ledger: Ledger::default(),
            listings: Listings::default(),
            output_schemas: OutputSchemas::default(),
            server_capabilities: Value::Null,
            client_capabilities: Value::Null,
            has_sent_batch: false,
            initialized: false,
            session_refused: false,
            frames_like_lsp: false,
            server_requests: Recent::default(),
            elicitation_ids: Recent::default(),
            tasks: Recent::default(),
            tokens: Tokens::default(),
            logging: Logging::default(),
            subscriptions: Subscriptions::default(),
            streams: Streams::default(),
        })
    }
}

struct Watcher {
    passive: Passive,
    /// Findings wait here until it is known that the connection did more than find out the era.
    held: Option<Findings>,
    transport: Transport,
    /// `None` until the server has agreed to one.
    revision: Option<Revision>,
    ledger: Ledger,
    listings: Listings,
    output_schemas: OutputSchemas,
    server_capabilities: Value,
    client_capabilities: Value,
    initialized: bool,
    has_sent_batch: bool,
    /// These two mark a fault whose consequences are not to be reported again.
    session_refused: bool,
    frames_like_lsp: bool,
    server_requests: Recent<Delivery>,
    elicitation_ids: Recent<()>,
    tasks: Recent<Task>,
    tokens: Tokens,
    logging: Logging,
    subscriptions: Subscriptions,
    streams: Streams,
}

impl Tap for Watcher {
    fn frame(&mut self, frame: &Frame) {
        if frame.fault.is_some() {
            return;
        }
        if frame.direction == Direction::ToServer {
            if is_unanswerable(frame) {
                self.ledger.note_garbage();
            }
            self.has_sent_batch |= frame.payload.json.as_ref().is_some_and(Value::is_array);
            frame.http.iter().for_each(|head| self.streams.note_request(head));
            return frame.payload.messages().for_each(|message| self.note_sent(message, frame));
        }
        if let Some(head) = &frame.http {
            self.judge_stream(head, frame);
        }
        if !self.judge_framing(frame) {
            return;
        }
        for message in frame.payload.messages() {
            match message.kind() {
                Kind::Response => self.judge_response(message, frame),
                Kind::Request => self.judge_request(message, frame),
                Kind::Notification => self.judge_notification(message, frame),
            }
        }
    }

    fn settled(&mut self, _transport: Transport, revision: Revision) {
        self.revision = Some(revision);
        self.release();
    }

    fn closed(&mut self, closing: &Closing) {
        if !closing.dismissed {
            self.release();
        }
    }
}

/// What a careless client sent, to which a server may well answer without an id.
fn is_unanswerable(frame: &Frame) -> bool {
    let lacks_id = |message: Message<'_>| message.kind() != Kind::Notification && message.id().is_none();
    let is_batch = frame.payload.json.as_ref().is_some_and(Value::is_array);
    let is_blank = frame.http.is_none() && frame.payload.json.is_none();
    frame.payload.flaw.is_some() || is_batch || is_blank || frame.payload.messages().any(lacks_id)
}

impl Watcher {
    fn note_sent(&mut self, message: Message<'_>, frame: &Frame) {
        match (message.kind(), message.id()) {
            (Kind::Request, Some(id)) => {
                let params = message.params();
                let stateless = message.stateless_revision().and_then(Revision::named);
                if message.method() == "initialize" {
                    self.client_capabilities = params["capabilities"].clone();
                    self.initialized = false;
                    self.server_requests = Recent::default();
                    self.tasks = Recent::default();
                }
                let is_probe =
                    self.revision.is_none() && matches!(message.method(), "server/discover" | "ping");
                let asked = Asked::new(message, frame, stateless, is_probe);
                // A request that is redirected goes by twice.
                if let Some(token) = asked.token.as_ref().filter(|_| self.ledger.get(&id).is_none()) {
                    self.tokens.issue(token, &id);
                }
                self.logging.note_request(&id, message);
                self.subscriptions.note_request(&id, message);
                self.ledger.is_incomplete |= frame.http.is_none() && self.ledger.get(&id).is_some();
                self.ledger.open(id, asked);
            }
            (Kind::Notification, _) => {
                self.initialized |= message.method() == "notifications/initialized";
                message.cancelled().iter().for_each(|id| self.ledger.cancel(id));
                self.ledger.last_notification = Some(frame.quote());
            }
            _ => {}
        }
    }

    /// The revision in force. An `initialize` ends whatever `server/discover` had agreed.
    fn agreed(&self) -> Option<Revision> {
        self.revision.filter(|revision| !revision.is_stateless() || self.client_capabilities.is_null())
    }

    fn judge_version_field(&mut self, message: Message<'_>, frame: &Frame) {
        if message.0.at("jsonrpc") != "2.0" {
            let finding = rule::VERSION_FIELD.finding("a message lacks \"jsonrpc\": \"2.0\"");
            self.report(finding.about("jsonrpc").showing(frame.quote()));
        }
    }

    /// Drops a finding whose rule does not bind this revision, and softens one that has an `-early` twin.
    fn report(&mut self, mut finding: Finding) {
        if let Some(revision) = self.revision {
            let Some(binding) = finding.rule.as_of(revision) else { return };
            finding.rule = binding;
            finding = finding.at_most(binding.severity).in_revision(Some(revision));
        }
        match &mut self.held {
            Some(held) => held.add(finding),
            None => self.passive.findings.lock().add(finding),
        }
    }

    fn report_all(&mut self, findings: Vec<Finding>) {
        findings.into_iter().for_each(|finding| self.report(finding));
    }

    fn release(&mut self) {
        for finding in self.held.take().into_iter().flatten() {
            self.report(finding);
        }
    }
}
