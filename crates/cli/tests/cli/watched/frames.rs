//! The rules that are shown frames directly.

use std::sync::Arc;

use seatrial_rules::{Depth, Passive};
use seatrial_wire::{
    ConnectionInfo, Direction, Frame, HttpHead, Id, Observer, Payload, Revision, Transport, frame::Purpose,
    sse,
};
use serde_json::{Value, json};

use super::*;

/// Frames for what no single command shows: several streams, requests in a set order, or a note on a call.
pub(super) struct Talk {
    revision: Revision,
    transport: Transport,
    frames: Vec<Frame>,
}

/// In place of a request's id, which also numbers its exchange.
const GET: i64 = 100;
const RESUMED_GET: i64 = 101;

impl Talk {
    fn session(transport: Transport, id: &str) -> Self {
        let revision = Revision::V2025_11_25;
        let capabilities = json!({"tasks": {}, "resources": {"subscribe": true}});
        let hello = json!({"protocolVersion": revision.as_str(), "capabilities": capabilities, "serverInfo": {"name": "", "version": ""}});
        Self { revision, transport, frames: Vec::new() }
            .asks(0, "initialize", json!({"capabilities": {"elicitation": {}}}))
            .answers(0, hello)
            .header("mcp-session-id", id)
            .event(None)
            .tells("initialized", json!({}))
    }

    fn stdio() -> Self {
        Self::session(Transport::Stdio, "")
    }

    fn http() -> Self {
        Self::session(Transport::Http, "s")
    }

    fn stateless(transport: Transport) -> Self {
        Self { revision: Revision::NEWEST, transport, frames: Vec::new() }
    }

    fn push(mut self, direction: Direction, stream: i64, payload: Payload) -> Self {
        let purpose = if stream >= GET { Purpose::Listen } else { Purpose::Request(Id::Integer(stream)) };
        let headers = [("content-type", "application/json"), ("x-accel-buffering", "no")];
        let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
        let status = (direction == Direction::FromServer).then_some(200);
        let head = HttpHead { exchange: stream as u64, purpose, url: String::new(), status, headers };
        let http = (self.transport == Transport::Http).then(|| Arc::new(head));
        let event = http.as_ref().and(status).map(|_| sse::Fields::default());
        self.frames.push(Frame { event, ..Frame::new(direction, payload, http) });
        self
    }

    /// Of the last frame.
    fn header(mut self, name: &str, value: &str) -> Self {
        if let Some(head) = &mut self.frames.last_mut().unwrap().http {
            Arc::make_mut(head).headers.insert(0, (name.into(), value.into()));
        }
        self
    }

    /// Makes the last frame an event with this id, or a plain body.
    fn event(mut self, id: Option<&str>) -> Self {
        self.frames.last_mut().unwrap().event =
            id.map(|id| sse::Fields { id: Some(id.into()), ..Default::default() });
        self
    }

    fn primes(self, stream: i64, id: &str) -> Self {
        self.push(Direction::FromServer, stream, Payload::default()).event(Some(id))
    }

    fn resumes(self) -> Self {
        self.push(Direction::ToServer, RESUMED_GET, Payload::default()).header("last-event-id", "a")
    }

    fn asks(self, id: i64, method: &str, mut params: Value) -> Self {
        params["_meta"]["progressToken"] = id.into();
        if self.revision.is_stateless() {
            params["_meta"][meta::REVISION] = self.revision.as_str().into();
            params["_meta"][meta::CLIENT_CAPABILITIES] = json!({"extensions": {meta::TASKS_EXTENSION: {}}});
        }
        self.push(
            Direction::ToServer,
            id,
            Payload::of(message::request(Some(&Id::Integer(id)), method, params)),
        )
    }

    fn tells(self, name: &str, params: Value) -> Self {
        self.push(Direction::ToServer, 0, Payload::of(notification(name, params)))
    }

    fn sends(self, stream: i64, message: Value) -> Self {
        self.push(Direction::FromServer, stream, Payload::of(message))
    }

    fn answers(self, id: i64, mut result: Value) -> Self {
        if self.revision.is_stateless() {
            let info = json!({meta::SERVER_INFO: {"name": "", "version": ""}});
            result = with(json!({"resultType": "complete", "_meta": info}), result);
        }
        self.sends(id, message::result_response(&id.into(), result))
    }

    fn pinged(self, id: i64) -> Self {
        self.asks(id, "ping", json!({}))
    }

    fn progress(self, stream: i64, token: i64) -> Self {
        self.sends(stream, notification("progress", json!({"progressToken": token, "progress": 1})))
    }

    fn creates(self, state: Value) -> Self {
        let is_stateless = self.revision.is_stateless();
        let result =
            if is_stateless { with(state, json!({"resultType": "task"})) } else { json!({"task": state}) };
        self.asks(1, "tools/call", json!({"name": "slow", "task": {}})).answers(1, result)
    }

    fn polls(self, id: i64, method: &str, result: Value) -> Self {
        self.asks(id, method, json!({"taskId": "t"})).answers(id, result)
    }

    fn findings(&self) -> Vec<String> {
        let passive = Passive::new(Depth::Messages);
        let mut tap =
            passive.opened(&ConnectionInfo { number: 0, server: String::new(), transport: self.transport });
        tap.settled(self.transport, self.revision);
        self.frames.iter().for_each(|frame| tap.frame(frame));
        passive.take_findings().iter().map(|found| format!("{}[{}]", found.severity, found.rule.id)).collect()
    }
}

pub(super) fn streams() -> Vec<Row<Talk>> {
    let (pong, ping) = (
        || message::result_response(&1.into(), json!({})),
        |id| message::request(Some(&Id::Integer(id)), "ping", Value::Null),
    );
    let (running, stateless) =
        (|| Talk::http().pinged(1), || Talk::stateless(Transport::Http).pinged(1).pinged(2));
    let primed = |is_primed| {
        let talk = if is_primed { running().primes(1, "a") } else { running() };
        talk.sends(1, pong()).event(Some("b"))
    };
    let ended = |talk: Talk| talk.answers(1, json!({}));
    let late = |is_cancelled| {
        let talk = Talk::stdio().pinged(1);
        ended(if is_cancelled { talk.tells("cancelled", json!({"requestId": 1})) } else { talk })
            .progress(1, 1)
    };
    let updates = |uri: &str| {
        let talk = Talk::stdio().asks(1, "resources/subscribe", json!({"uri": "note://a"}));
        talk.sends(GET, notification("resources/updated", json!({"uri": uri})))
    };
    let listening = || {
        let filter = json!({"notifications": {"resourceSubscriptions": ["note://a"]}});
        let talk = Talk::stateless(Transport::Http).asks(1, "subscriptions/listen", filter.clone());
        talk.sends(1, notification(ACKNOWLEDGED, with(tag(1.into()), filter)))
    };
    let hears = |uri: &str| {
        listening().sends(1, notification("resources/updated", with(tag(1.into()), json!({"uri": uri}))))
    };
    let closes = |id: Value| {
        listening().answers(
            1,
            json!({"_meta": {meta::SUBSCRIPTION_ID: id, meta::SERVER_INFO: {"name": "", "version": ""}}}),
        )
    };
    let embeds = |capabilities: Value| {
        let hello = json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities, "ttlMs": 0, "cacheScope": "private"});
        let talk = Talk::stateless(Transport::Stdio).asks(1, "server/discover", json!({})).answers(1, hello);
        let block = json!({"type": "resource", "resource": {"uri": "note://a", "text": ""}});
        talk.asks(2, "tools/call", json!({"name": "read"})).answers(2, json!({"content": [block]}))
    };
    vec![
        row("note[tools/embedded-needs-resources]", embeds, json!({}), json!({"resources": {}})),
        row("error[http/session-id-characters]", |id| Talk::session(Transport::Http, id), "a b", "a~b"),
        row("note[http/event-ids-unique]", |id| running().primes(1, "a").primes(GET, id), "a", "b"),
        row(
            "note[http/event-ids-unique]",
            |stream| running().resumes().primes(GET, "a").primes(stream, "a"),
            GET,
            RESUMED_GET,
        ),
        row(
            "error[http/event-ids-unique]",
            |id| running().sends(GET, ping(7)).event(Some("a")).sends(GET, ping(8)).event(Some(id)),
            "a",
            "b",
        ),
        row("note[http/stream-priming-event]", primed, false, true),
        row(
            "error[http/get-carries-no-responses]",
            |stream| running().resumes().sends(stream, pong()),
            GET,
            RESUMED_GET,
        ),
        row("error[http/no-broadcast]", |id| running().sends(1, ping(7)).sends(GET, ping(id)), 7, 8),
        row("warning[http/messages-on-right-stream]", |stream| running().progress(stream, 1), GET, 1),
        row("error[http/stream-notifications-related]", |stream| stateless().progress(stream, 1), 2, 1),
        row(
            "note[http/no-buffering-header]",
            |value| stateless().progress(1, 1).header("x-accel-buffering", value),
            "yes",
            "no",
        ),
        row("error[progress/stops-at-completion]", late, false, true),
        row("error[progress/stops-at-completion]", |stream| ended(running()).progress(stream, 1), 1, GET),
        row("warning[resources/updates-only-subscribed]", updates, "note://b", "note://a/part"),
        row("warning[subscriptions/only-requested]", hears, "note://b", "note://a/part"),
        row("error[subscriptions/tagged]", closes, json!("1"), json!(1)),
    ]
}

pub(super) fn tasks() -> Vec<Row<Talk>> {
    let core = |more: Value| Talk::stdio().creates(with(task("working"), more));
    let polled = |status| core(json!({})).polls(2, "tasks/get", task(status));
    let related = |id: &str| json!({"_meta": {"io.modelcontextprotocol/related-task": {"taskId": id}}});
    let asks = |id: &str| {
        let question =
            message::request(Some(&Id::Integer(0)), "elicitation/create", with(form(json!({})), related(id)));
        Talk::http()
            .creates(task("working"))
            .asks(2, "tasks/result", json!({"taskId": "t"}))
            .sends(2, question)
    };
    let extension = |more: Value| Talk::stateless(Transport::Stdio).creates(with(task("working"), more));
    let ends =
        |(status, more): (&str, Value)| extension(json!({})).polls(2, "tasks/get", with(task(status), more));
    let loses = |ttl: Value| {
        let talk = extension(json!({"ttlMs": ttl})).asks(2, "tasks/get", json!({"taskId": "t"}));
        talk.sends(2, message::error_response(&2.into(), -32602, "No such task"))
    };
    let refusal = || json!({"result": {"content": [], "isError": true}});
    vec![
        row("error[tasks/task-shape]", core, json!({"createdAt": 1_767_323_045}), json!({"ttl": 100.0})),
        row("warning[tasks/task-shape]", core, json!({"status": "completed"}), json!({})),
        row(
            "error[tasks/final-status-stays]",
            |status| polled("cancelled").polls(3, "tasks/get", task(status)),
            "working",
            "cancelled",
        ),
        row(
            "error[progress/stops-at-completion]",
            |status| polled(status).progress(1, 1),
            "completed",
            "working",
        ),
        row(
            "error[tasks/related-task-meta]",
            |result| core(json!({})).polls(2, "tasks/result", result),
            json!({}),
            related("t"),
        ),
        row("error[tasks/related-task-meta]", asks, "other", "t"),
        row("error[tasks-ext/task-shape]", extension, json!({"status": "running"}), json!({})),
        row("warning[tasks-ext/task-shape]", loses, Value::Null, json!(0)),
        row("error[tasks-ext/get-payload]", ends, ("completed", json!({})), ("failed", json!({"error": {}}))),
        row(
            "error[tasks-ext/tool-error-is-completed]",
            ends,
            ("failed", refusal()),
            ("completed", refusal()),
        ),
    ]
}

#[test]
fn faults_across_streams() {
    each_fires_until_mended(streams(), Talk::findings);
}

#[test]
fn faults_in_tasks() {
    each_fires_until_mended(tasks(), Talk::findings);
}

#[test]
fn a_forgotten_token_is_not_called_unknown() {
    let talk = (1..10_000).fold(Talk::stdio(), Talk::pinged);
    assert_eq!(talk.progress(1, 1).findings(), [""; 0]);
}

#[test]
fn a_reply_to_a_forgotten_request_is_not_called_unknown() {
    let unanswered = |count| (1..=count).fold(Talk::stdio(), Talk::pinged);
    assert_eq!(unanswered(200_001).answers(1, json!({})).answers(-1, json!({})).findings(), [""; 0]);
    assert_eq!(unanswered(9).answers(1, json!({})).answers(-1, json!({})).findings().len(), 1);
}
