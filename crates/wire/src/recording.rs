//! The JSON Lines format of `--record`, described in `docs/recordings.md`.

use std::{borrow::Cow, time::Instant};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    frame::{Closing, ConnectionInfo, Direction, Frame, HttpHead, Transport},
    json,
    mask::Mask,
    payload::{Flaw, Payload},
    revision::Revision,
    sse, text,
};

pub const FORMAT: u32 = 1;

#[derive(Serialize)]
struct Line<'a> {
    at_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    connection: Option<u64>,
    #[serde(flatten)]
    entry: Entry<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Entry<'a> {
    Open {
        server: &'a str,
        transport: Transport,
    },
    Settled {
        transport: Transport,
        revision: Revision,
    },
    Frame {
        from: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<Box<RawValue>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        flaw: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        fault: Option<&'static str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        http: Option<&'a Http<'a>>,
    },
    Close {
        #[serde(skip_serializing_if = "Option::is_none")]
        exit: Option<&'a str>,
        dismissed: bool,
    },
    Gap {
        lines: u64,
    },
}

#[derive(Default, Serialize)]
struct Http<'a> {
    exchange: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    headers: Vec<(&'a str, Cow<'a, str>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_ms: Option<u64>,
}

/// Turns what a connection's tap sees into lines, each with its newline.
#[derive(Clone, Copy, Debug)]
pub struct Encoder {
    pub started: Instant,
    pub connection: Option<u64>,
}

impl Encoder {
    pub fn header(started_unix_ms: u128) -> Vec<u8> {
        let version = env!("CARGO_PKG_VERSION");
        let line = format!(
            r#"{{"format":{FORMAT},"type":"recording","seatrial":"{version}","started_unix_ms":{started_unix_ms}}}"#
        );
        (line + "\n").into_bytes()
    }

    pub fn open(&self, connection: &ConnectionInfo) -> Vec<u8> {
        self.line(Instant::now(), Entry::Open { server: &connection.server, transport: connection.transport })
    }

    pub fn settled(&self, transport: Transport, revision: Revision) -> Vec<u8> {
        self.line(Instant::now(), Entry::Settled { transport, revision })
    }

    pub fn frame(&self, frame: &Frame, mask: &Mask) -> Vec<u8> {
        let payload = &frame.payload;
        let message = masked_message(payload, mask).and_then(|json| RawValue::from_string(json).ok());
        let text = (message.is_none() && !payload.bytes.is_empty()).then(|| masked_text(payload, mask));
        let from = if frame.direction == Direction::ToServer { "client" } else { "server" };
        let cut_off = frame.event.as_ref().is_some_and(|event| event.cut_off).then_some("cut-off");
        let flaw = payload.flaw.as_ref().map(flaw_name).or(cut_off);
        let http = frame.http.as_deref().map(|head| http(head, frame.event.as_ref(), mask));
        self.line(
            frame.at,
            Entry::Frame { from, message, text, flaw, fault: frame.fault, http: http.as_ref() },
        )
    }

    pub fn close(&self, closing: &Closing) -> Vec<u8> {
        self.line(
            Instant::now(),
            Entry::Close { exit: closing.exit.as_deref(), dismissed: closing.dismissed },
        )
    }

    /// Stands for lines that were dropped because the file could not keep up.
    pub fn gap(&self, lines: u64) -> Vec<u8> {
        self.line(Instant::now(), Entry::Gap { lines })
    }

    fn line(&self, at: Instant, entry: Entry<'_>) -> Vec<u8> {
        let at_ms = at.saturating_duration_since(self.started).as_micros() as f64 / 1000.0;
        let mut line =
            serde_json::to_vec(&Line { at_ms, connection: self.connection, entry }).unwrap_or_default();
        line.push(b'\n');
        line
    }
}

/// The payload's message on one line: its own bytes, unless they hold a secret or are not JSON.
pub fn masked_message(payload: &Payload, mask: &Mask) -> Option<String> {
    let message = payload.json.as_ref()?;
    Some(match (mask.json(message), &payload.flaw) {
        (Some(masked), _) => masked.to_string(),
        (None, Some(_)) => message.to_string(),
        (None, None) if memchr::memchr2(b'\n', b'\r', &payload.bytes).is_some() => {
            json::reformat(&text::decode(&payload.bytes), false)
        }
        (None, None) => text::decode(&payload.bytes),
    })
}

/// The bytes of a payload that holds no message.
pub fn masked_text(payload: &Payload, mask: &Mask) -> String {
    let mut decoded = text::decode(&payload.bytes);
    if matches!(payload.flaw, Some(Flaw::OverLimit(_))) {
        decoded.push(text::ELLIPSIS);
    }
    mask.text(&decoded).into_owned()
}

fn http<'a>(head: &'a HttpHead, event: Option<&'a sse::Fields>, mask: &Mask) -> Http<'a> {
    let exchange = head.exchange;
    if let Some(event) = event {
        let name = if event.ignored { "" } else { event.name.as_deref().unwrap_or("message") };
        let event_id = event.id.as_deref().map(|id| mask.text(id));
        return Http {
            exchange,
            event: Some(mask.text(name)),
            event_id,
            retry_ms: event.retry_ms,
            ..Http::default()
        };
    }
    let is_request = head.status.is_none();
    Http {
        exchange,
        method: is_request.then(|| head.purpose.method()),
        url: is_request.then(|| mask.text(&head.url)),
        status: head.status,
        headers: head.headers.iter().map(|(name, value)| (name.as_str(), mask.header(name, value))).collect(),
        ..Http::default()
    }
}

fn flaw_name(flaw: &Flaw) -> &'static str {
    match flaw {
        Flaw::Stray => "stray",
        Flaw::Echo => "echo",
        Flaw::Blank => "blank",
        Flaw::Malformed(_) => "malformed",
        Flaw::NotUtf8 => "not-utf8",
        Flaw::Salvaged => "salvaged",
        Flaw::SpansLines => "spans-lines",
        Flaw::SharesLine => "shares-line",
        Flaw::Unterminated => "unterminated",
        Flaw::OverLimit(_) => "over-limit",
    }
}
