//! Server-sent events, as the HTML standard reads them, with a size limit and without hiding anything.

use std::mem;

use crate::{json::Limit, payload::Payload};

/// An event's fields other than its data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    pub name: Option<String>,
    pub id: Option<String>,
    pub retry_ms: Option<u64>,
    /// The "event" is one comment or unknown line, which clients skip.
    pub ignored: bool,
    /// The stream ended before the blank line that ends an event, so clients never see it.
    pub cut_off: bool,
}

impl Fields {
    pub fn carries_message(&self) -> bool {
        !self.ignored && matches!(self.name.as_deref(), None | Some("" | "message"))
    }

    /// Why a client would miss the message that the server plainly meant to send in this event.
    pub fn hides_message(&self, payload: &Payload) -> Option<&'static str> {
        let is_message = || Payload::read(payload.bytes.clone()).json.is_some();
        match self {
            Self { ignored: true, .. } if is_message() => {
                Some("a message in an event stream has no `data:` before it")
            }
            Self { ignored: true, .. } => None,
            _ if !self.carries_message() && is_message() => {
                Some("a message came in an event whose type is not `message`")
            }
            Self { cut_off: true, .. } if payload.json.is_some() => {
                Some("an event has no blank line after it")
            }
            _ => None,
        }
    }

    pub fn is_endpoint(&self) -> bool {
        self.name.as_deref() == Some("endpoint")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub fields: Fields,
    pub payload: Payload,
}

/// Room for `data: ` beside data of the full size.
const FIELD_NAME_ROOM: usize = 16;

#[derive(Debug, Default)]
pub struct EventDecoder {
    max_bytes: usize,
    line: Vec<u8>,
    fields: Fields,
    data: Option<Vec<u8>>,
    past_first_line: bool,
    after_carriage_return: bool,
    /// The rest of the current event is over the limit.
    discarding: bool,
}

impl EventDecoder {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, ..Self::default() }
    }

    pub fn push(&mut self, mut chunk: &[u8], out: &mut Vec<Event>) {
        while let Some(&first) = chunk.first() {
            if mem::take(&mut self.after_carriage_return) && first == b'\n' {
                chunk = &chunk[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) else {
                return self.append(chunk, out);
            };
            self.append(&chunk[..end], out);
            self.after_carriage_return = chunk[end] == b'\r';
            chunk = &chunk[end + 1..];
            self.end_line(out);
        }
    }

    /// The stream has ended.
    pub fn finish(&mut self, out: &mut Vec<Event>) {
        if !self.line.is_empty() {
            self.end_line(out);
        }
        if self.data.is_some() {
            self.fields.cut_off = true;
            self.dispatch(out);
        }
    }

    fn append(&mut self, bytes: &[u8], out: &mut Vec<Event>) {
        if self.discarding {
            // Enough to tell a blank line from any other.
            self.line.resize(self.line.len().max(bytes.len()).min(1), b'-');
            return;
        }
        let held = self.line.len() + self.data.as_ref().map_or(0, Vec::len);
        let room = self.max_bytes.saturating_add(FIELD_NAME_ROOM).saturating_sub(held);
        self.line.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room {
            let line = mem::replace(&mut self.line, vec![b'-']);
            let data = self.data.take();
            let start = data.as_deref().unwrap_or(line.strip_prefix(b"data:").unwrap_or(&line));
            let payload = Payload::over_limit(start.trim_ascii_start(), Limit::Bytes(self.max_bytes));
            out.push(Event { fields: mem::take(&mut self.fields), payload });
            self.discarding = true;
        }
    }

    fn end_line(&mut self, out: &mut Vec<Event>) {
        let mut line = mem::take(&mut self.line);
        if !mem::replace(&mut self.past_first_line, true) && line.starts_with(b"\xEF\xBB\xBF") {
            line.drain(..3);
        }
        if line.is_empty() {
            self.discarding = false;
            return self.dispatch(out);
        }
        if self.discarding {
            return;
        }
        let colon = memchr::memchr(b':', &line).unwrap_or(line.len());
        let value_start = (colon + 1 + usize::from(line.get(colon + 1) == Some(&b' '))).min(line.len());
        let value = &line[value_start..];
        match (&line[..colon], &mut self.data) {
            (b"data", Some(data)) => {
                data.push(b'\n');
                data.extend_from_slice(value);
            }
            (b"data", None) => {
                line.drain(..value_start);
                self.data = Some(line);
            }
            (b"event", _) => self.fields.name = Some(String::from_utf8_lossy(value).into_owned()),
            (b"id", _) if !value.contains(&0) => {
                self.fields.id = Some(String::from_utf8_lossy(value).into_owned());
            }
            (b"retry", _) if value.iter().all(u8::is_ascii_digit) => {
                self.fields.retry_ms = String::from_utf8_lossy(value).parse().ok();
            }
            _ => {
                let fields = Fields { ignored: true, ..Fields::default() };
                out.push(Event { fields, payload: Payload::opaque(line.into()) });
            }
        }
    }

    fn dispatch(&mut self, out: &mut Vec<Event>) {
        let (fields, data) = (mem::take(&mut self.fields), self.data.take());
        if data.is_some() || fields != Fields::default() {
            let bytes = data.unwrap_or_default().into();
            let payload =
                if fields.carries_message() { Payload::read(bytes) } else { Payload::opaque(bytes) };
            out.push(Event { fields, payload });
        }
    }
}

/// The bytes that decode to these fields and this data again.
pub fn encode(fields: &Fields, data: &[u8]) -> Vec<u8> {
    if fields.ignored {
        return [data, b"\n"].concat();
    }
    let retry = fields.retry_ms.map(|ms| ms.to_string());
    let named = [("event", &fields.name), ("id", &fields.id), ("retry", &retry)];
    let head = named.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value.as_ref()?)));
    let mut event = head.collect::<String>().into_bytes();
    for line in data.split(|byte| matches!(byte, b'\n' | b'\r')) {
        event.extend([b"data: ", line, b"\n"].concat());
    }
    event.push(b'\n');
    event
}
