//! A recording's lines, made frames again for the timeline and its rules.

use std::{
    collections::HashMap,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use seatrial_engine::{files::Mistake, recordings::Reader};
use seatrial_wire::{
    Closing, ConnectionInfo, Direction, Flaw, Frame, HttpHead, Payload, Revision, Tap, Transport,
    frame::Purpose, message::Kind, sse,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{news::News, timeline::Scribe};

const MAX_EXCHANGES: usize = 10_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    at_ms: f64,
    connection: u64,
    server: String,
    transport: Option<Transport>,
    revision: Option<String>,
    from: String,
    message: Option<Box<RawValue>>,
    text: String,
    flaw: String,
    fault: Option<String>,
    http: Option<Http>,
    exit: Option<String>,
    dismissed: bool,
    lines: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Http {
    exchange: u64,
    method: Option<String>,
    url: String,
    status: Option<u16>,
    headers: Vec<(String, String)>,
    event: Option<String>,
    event_id: Option<String>,
    retry_ms: Option<u64>,
}

struct Connection {
    scribe: Scribe,
    /// The latest head of each exchange.
    heads: HashMap<u64, Arc<HttpHead>>,
    /// What the stream that had each event id was for, so that it can be resumed.
    streams: HashMap<String, Purpose>,
}

/// Returns a remark for each place where the recording was cut short.
pub(super) fn show(path: &Path, news: &Arc<News>) -> Result<Vec<Mistake>, Mistake> {
    let (mut reader, mut connections) = (Reader::open(path)?, HashMap::<u64, Connection>::new());
    let (mut started, mut at) = (Instant::now(), Instant::now());
    while reader.next_line()?.is_some() {
        let Ok(line) = serde_json::from_slice::<Line>(reader.line()) else { continue };
        if line.kind == "recording" {
            started = at;
        }
        at = started + Duration::try_from_secs_f64((line.at_ms / 1000.0).min(1e9)).unwrap_or_default();
        let transport = line.transport.unwrap_or(Transport::Stdio);
        if line.kind == "open" {
            let info = ConnectionInfo { number: line.connection, server: line.server, transport };
            let scribe = Scribe::new(news, &info, Some(at));
            connections.insert(
                line.connection,
                Connection { scribe, heads: HashMap::new(), streams: HashMap::new() },
            );
            continue;
        }
        for Connection { scribe, .. } in connections.values_mut().filter(|_| line.kind == "gap") {
            (scribe.rules, scribe.clock) = (None, Some(at));
            scribe.event(
                "gap",
                &format!("{} lines are missing, so no rule is judged from here on", line.lines),
            );
        }
        let Some(connection) = connections.get_mut(&line.connection) else { continue };
        connection.scribe.clock = Some(at);
        match line.kind.as_str() {
            "settled" if let Some(revision) = line.revision.as_deref().and_then(Revision::named) => {
                connection.scribe.settled(transport, revision);
            }
            "frame" => connection.frame(line, at),
            "close" => {
                connection.scribe.closed(&Closing { exit: line.exit, dismissed: line.dismissed });
                connections.remove(&line.connection);
            }
            _ => {}
        }
    }
    Ok(reader.cuts)
}

impl Connection {
    fn frame(&mut self, line: Line, at: Instant) {
        let mut payload = match line.message {
            Some(message) => Payload::read(message.get().to_owned().into()),
            // It was not meant as a message, like the event that names an endpoint.
            None if line.flaw.is_empty() => Payload::opaque(line.text.into()),
            None => Payload::read(line.text.into()),
        };
        payload.flaw = match line.flaw.as_str() {
            "echo" => {
                payload.json = None;
                Some(Flaw::Echo)
            }
            "blank" => Some(Flaw::Blank),
            "not-utf8" => Some(Flaw::NotUtf8),
            "salvaged" => Some(Flaw::Salvaged),
            "spans-lines" => Some(Flaw::SpansLines),
            "shares-line" => Some(Flaw::SharesLine),
            "unterminated" => Some(Flaw::Unterminated),
            "over-limit" => Some(Flaw::OverLimit(seatrial_wire::json::Limit::Bytes(
                seatrial_wire::json::DEFAULT_MAX_BYTES,
            ))),
            _ => payload.flaw,
        };
        let direction = if line.from == "client" { Direction::ToServer } else { Direction::FromServer };
        let mut frame =
            Frame { at, fault: line.fault.map(|_| "injected"), ..Frame::new(direction, payload, None) };
        if let Some(http) = line.http {
            frame.event = http.event.as_ref().map(|name| sse::Fields {
                name: Some(name.clone()).filter(|name| !name.is_empty()),
                id: http.event_id.clone(),
                retry_ms: http.retry_ms,
                ignored: name.is_empty(),
                cut_off: line.flaw == "cut-off",
            });
            frame.http = self.head(http, &frame.payload);
        }
        self.scribe.frame(&frame);
    }

    fn head(&mut self, http: Http, payload: &Payload) -> Option<Arc<HttpHead>> {
        if self.heads.len() + self.streams.len() > MAX_EXCHANGES {
            self.heads.retain(|exchange, head| {
                head.purpose == Purpose::Listen
                    || exchange.saturating_add(MAX_EXCHANGES as u64 / 2) > http.exchange
            });
            self.streams.clear();
        }
        let earlier = self.heads.get(&http.exchange).cloned();
        if http.event.is_some() {
            self.streams.extend(http.event_id.zip(earlier.as_ref().map(|head| head.purpose.clone())));
            return earlier;
        }
        let resumed = http
            .headers
            .iter()
            .find(|(name, _)| name == "last-event-id")
            .and_then(|(_, id)| self.streams.get(id)?.awaited());
        let purpose = match http.method.as_deref() {
            None => earlier.as_ref()?.purpose.clone(),
            Some("DELETE") => Purpose::EndSession,
            Some("GET") => resumed.cloned().map_or(Purpose::Listen, Purpose::Resume),
            Some(_) => payload
                .messages()
                .find_map(|message| message.id_as(Kind::Request))
                .map_or(Purpose::OneWay, Purpose::Request),
        };
        let url = earlier.filter(|_| http.method.is_none()).map_or(http.url, |request| request.url.clone());
        let head = Arc::new(HttpHead {
            exchange: http.exchange,
            purpose,
            url,
            status: http.status,
            headers: http.headers,
        });
        self.heads.insert(http.exchange, head.clone());
        Some(head)
    }
}
