//! The latest traffic, each message with the rules that it breaks.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use regex::RegexBuilder;
use seatrial_engine::diagnosis::without_colour;
use seatrial_report::ReportedFinding;
use seatrial_rules::{Depth, Passive};
use seatrial_wire::{
    Closing, ConnectionInfo, Direction, Frame, HttpHead, Id, Message, Observer, Revision, Tap, Transport,
    message::Kind,
    recording::{masked_message, masked_text},
    text,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::news::News;

const MAX_ROWS: usize = 200_000;
const MAX_BYTES: usize = 128 << 20;
const MAX_BODY_CHARS: usize = 1 << 20;
const SUMMARY_CHARS: usize = 160;
/// Not judged in a recorded message that was masked, since it no longer has the server's values.
const ABOUT_VALUES: [&str; 4] = [
    "content/base64",
    "resources/uri-valid",
    "tools/structured-content-as-text",
    "tools/structured-content-valid",
];
const MAX_OPEN: usize = 10_000;
/// Of the opening exchange, whose findings are known only once it is over.
const MAX_QUOTES: usize = 200;

#[derive(Default)]
pub(super) struct Timeline {
    entries: VecDeque<Entry>,
    dropped: u64,
    bytes: usize,
    started: Option<Instant>,
}

#[derive(Default)]
struct Entry {
    row: Row,
    body: String,
    /// The HTTP request or status, and the headers.
    head: String,
    findings: Vec<ReportedFinding>,
}

#[derive(Default, Serialize)]
pub(super) struct Row {
    n: u64,
    ms: f64,
    connection: u64,
    /// request, response, error, notification, stderr, http, invalid or event.
    kind: &'static str,
    from: &'static str,
    label: String,
    summary: String,
    /// Of a response: its request, and the milliseconds since.
    #[serde(skip_serializing_if = "Option::is_none")]
    answers: Option<(u64, f64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<&'static str>,
    /// Each is a row, which may be an earlier one, with a rule that it breaks and the severity.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    marks: Vec<(u64, String, &'static str)>,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.body.len()
            + self.head.len()
            + self.row.summary.len()
            + self.row.label.len()
            + self.row.marks.len() * 2048
    }
}

impl Timeline {
    pub fn first(&self) -> u64 {
        self.dropped
    }

    pub fn end(&self) -> u64 {
        self.dropped + self.entries.len() as u64
    }

    fn from(&self, first: u64) -> impl Iterator<Item = &Entry> {
        self.entries.range((first.clamp(self.dropped, self.end()) - self.dropped) as usize..)
    }

    pub fn rows_from(&self, first: u64) -> impl Iterator<Item = &Row> {
        self.from(first).map(|entry| &entry.row)
    }

    pub fn detail(&self, number: u64) -> Option<Value> {
        let Entry { body, head, findings, .. } =
            self.from(number).next().filter(|entry| entry.row.n == number)?;
        Some(json!({"body": body, "head": head, "findings": findings}))
    }

    /// The rows from `first` on that have the words anywhere, in any case.
    pub fn search(&self, words: &str, first: u64) -> Value {
        let pattern = RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build().ok();
        let has_words = |entry: &&Entry| {
            let mut texts = [&entry.body, &entry.head, &entry.row.label]
                .into_iter()
                .chain(entry.findings.iter().map(|found| &found.rule));
            pattern.as_ref().is_some_and(|pattern| texts.any(|text| pattern.is_match(text)))
        };
        json!({"end": self.end(), "rows": self.from(first).filter(has_words).map(|entry| entry.row.n).collect::<Vec<_>>()})
    }

    /// A finding that comes with a row is for that row, and the others are for the new one.
    fn push(&mut self, at: Instant, mut entry: Entry, findings: Vec<(Option<u64>, ReportedFinding)>) -> u64 {
        let (number, started) = (self.end(), *self.started.get_or_insert(at));
        (entry.row.n, entry.row.ms) =
            (number, at.saturating_duration_since(started).as_micros() as f64 / 1000.0);
        for (row, finding) in findings {
            entry.row.marks.push((row.unwrap_or(number), finding.rule.clone(), finding.severity.as_str()));
            let earlier = row.and_then(|row| self.entries.get_mut(row.checked_sub(self.dropped)? as usize));
            earlier.unwrap_or(&mut entry).findings.push(finding);
        }
        self.bytes += entry.bytes();
        self.entries.push_back(entry);
        while self.entries.len() > MAX_ROWS || self.bytes > MAX_BYTES {
            self.bytes -= self.entries.pop_front().map_or(self.bytes, |oldest| oldest.bytes());
            self.dropped += 1;
        }
        number
    }
}

pub(super) struct Watch(pub Arc<News>);

impl Observer for Watch {
    fn opened(&self, connection: &ConnectionInfo) -> Box<dyn Tap> {
        Box::new(Scribe::new(&self.0, connection, None))
    }
}

/// Writes one connection into the timeline.
pub(super) struct Scribe {
    news: Arc<News>,
    connection: ConnectionInfo,
    passive: Passive,
    /// `None` once part of the traffic is missing.
    pub rules: Option<Box<dyn Tap>>,
    /// In a recording, the time of the line that is being read.
    pub clock: Option<Instant>,
    /// By whether it is the client's, with each one's row, time and label.
    open: HashMap<(bool, Id), (u64, Instant, String)>,
    /// `None` after the opening exchange.
    quotes: Option<Vec<(u64, String)>>,
}

impl Scribe {
    pub fn new(news: &Arc<News>, connection: &ConnectionInfo, clock: Option<Instant>) -> Self {
        let passive = Passive::new(Depth::Definitions);
        let rules = Some(passive.opened(connection));
        let mut scribe = Self {
            news: news.clone(),
            connection: connection.clone(),
            passive,
            rules,
            clock,
            open: HashMap::new(),
            quotes: Some(Vec::new()),
        };
        scribe.event("connecting", &format!("to {} over {}", connection.server, connection.transport));
        scribe
    }

    pub fn event(&mut self, label: &str, words: &str) {
        let row = Row { kind: "event", label: label.into(), ..Row::default() };
        self.write(None, row, self.news.run.mask.text(words).into(), String::new());
    }

    fn write(&mut self, at: Option<Instant>, mut row: Row, body: String, head: String) -> u64 {
        let (run, mut seen) = (&self.news.run, self.passive.take_findings());
        if self.clock.is_some() && body.contains(seatrial_wire::mask::MASKED) {
            seen.retain(|finding| !ABOUT_VALUES.contains(&finding.rule.id));
        }
        let quoted = |finding: &ReportedFinding| {
            let mut quotes = self.quotes.iter().flatten().rev().filter(|_| row.kind == "event");
            quotes.find(|(_, quote)| finding.evidence.iter().any(|line| line == quote)).map(|(row, _)| *row)
        };
        let findings = run.publish_as(&self.connection.server, seen.clone(), |_| String::new());
        let findings = findings.into_iter().map(|finding| (quoted(&finding), finding)).collect();
        if row.summary.is_empty() {
            row.summary = text::clip(&body, SUMMARY_CHARS).into();
        }
        let body = if body.len() > MAX_BODY_CHARS { text::clip(&body, MAX_BODY_CHARS).into() } else { body };
        let entry = Entry {
            row: Row { connection: self.connection.number, ..row },
            body,
            head,
            findings: Vec::new(),
        };
        let number =
            self.news.timeline.lock().push(at.or(self.clock).unwrap_or_else(Instant::now), entry, findings);
        self.news.add_findings(seen);
        self.news.note_traffic();
        number
    }

    fn describe(&mut self, frame: &Frame, message: Message<'_>, row: &mut Row) {
        let (mask, is_ours) = (&self.news.run.mask, frame.direction == Direction::ToServer);
        let gist = match message.kind() {
            Kind::Response => {
                let is_error = message.error().is_some() || message.result()["isError"] == true;
                row.kind = if is_error { "error" } else { "response" };
                if let Some((request, at, label)) =
                    message.id().and_then(|id| self.open.remove(&(!is_ours, id)))
                {
                    let took = frame.at.saturating_duration_since(at).as_micros() as f64 / 1000.0;
                    (row.answers, row.label) = (Some((request, took)), label);
                }
                message.error().unwrap_or(message.result())
            }
            kind => {
                row.kind = if kind == Kind::Request { "request" } else { "notification" };
                let label =
                    [message.method()].into_iter().chain(message.subject()).collect::<Vec<_>>().join(" ");
                row.label = text::clip(&mask.text(&label), SUMMARY_CHARS).into();
                message.params().get("arguments").unwrap_or(message.params())
            }
        };
        // `_meta` is the same in every message, and would crowd out the rest.
        let mut gist = mask.json(gist).unwrap_or_else(|| gist.clone());
        gist.as_object_mut().into_iter().for_each(|members| members.retain(|key, _| key != "_meta"));
        row.summary =
            if gist.is_null() { " ".into() } else { text::clip(&gist.to_string(), SUMMARY_CHARS).into() };
    }

    fn head_of(&self, head: &HttpHead) -> String {
        let mask = &self.news.run.mask;
        let headers =
            head.headers.iter().map(|(name, value)| format!("\n{name}: {}", mask.header(name, value)));
        [mask.text(&head.to_string()).into_owned()].into_iter().chain(headers).collect()
    }
}

impl Tap for Scribe {
    fn frame(&mut self, frame: &Frame) {
        self.rules.iter_mut().filter(|_| frame.fault.is_none()).for_each(|rules| rules.frame(frame));
        let (mask, payload, is_ours) =
            (self.news.run.mask.clone(), &frame.payload, frame.direction == Direction::ToServer);
        let body = masked_message(payload, &mask).unwrap_or_else(|| masked_text(payload, &mask));
        let head = frame
            .http
            .as_deref()
            .filter(|_| frame.event.is_none())
            .map(|head| self.head_of(head))
            .unwrap_or_default();
        let mut row =
            Row { from: if is_ours { "client" } else { "server" }, fault: frame.fault, ..Row::default() };
        let is_refusal =
            frame.http.as_ref().is_some_and(|head| head.status.is_some_and(|status| status >= 300));
        let message = payload.messages().next();
        match message {
            Some(message) => self.describe(frame, message, &mut row),
            None if frame.http.is_some()
                && (body.is_empty()
                    || is_refusal
                    || frame.event.as_ref().is_some_and(|event| !event.carries_message())) =>
            {
                (row.kind, row.label) = (
                    if is_refusal { "error" } else { "http" },
                    head.lines().next().unwrap_or("an event").into(),
                );
            }
            None => (row.kind, row.label) = ("invalid", "not a message".into()),
        }
        let asked =
            message.and_then(|message| message.id_as(Kind::Request)).map(|id| (id, row.label.clone()));
        let number = self.write(Some(frame.at), row, body, head);
        if self.open.len() == MAX_OPEN {
            self.open.clear();
        }
        self.open.extend(asked.map(|(id, label)| ((is_ours, id), (number, frame.at, label))));
        if let Some(quotes) = self.quotes.as_mut().filter(|quotes| !is_ours && quotes.len() < MAX_QUOTES) {
            quotes.push((number, mask.text(&frame.quote()).into()));
        }
    }

    fn stderr(&mut self, line: &[u8]) {
        let row = Row { kind: "stderr", from: "server", label: "stderr".into(), ..Row::default() };
        self.write(
            None,
            row,
            self.news.run.mask.text(&without_colour(&text::decode(line))).into(),
            String::new(),
        );
    }

    fn settled(&mut self, transport: Transport, revision: Revision) {
        self.rules.iter_mut().for_each(|rules| rules.settled(transport, revision));
        self.event("connected", &format!("in {revision} over {transport}"));
        self.quotes = None;
    }

    fn closed(&mut self, closing: &Closing) {
        self.rules.iter_mut().for_each(|rules| rules.closed(closing));
        let purpose = closing.dismissed.then_some("it only served to find out the server's era");
        self.event(
            "closed",
            &closing.exit.as_deref().into_iter().chain(purpose).collect::<Vec<_>>().join("; "),
        );
    }
}
