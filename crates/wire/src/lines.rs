//! stdio framing: one message per line, and what can be recovered from a server that does otherwise.

use std::mem;

use bytes::Bytes;

use crate::{
    Members,
    json::{Brackets, Limit},
    message::{Kind, Message, QUESTIONS},
    payload::{Flaw, Payload, starts_like_json},
};

/// Bounds the work spent on looking for messages inside a line that is not one.
const MAX_FALSE_STARTS: usize = 8;

#[derive(Debug)]
pub struct LineDecoder {
    max_bytes: usize,
    /// The line that has not ended yet.
    partial: Vec<u8>,
    /// Whole lines that opened a JSON value and have not closed it.
    unclosed: Option<(Vec<u8>, Brackets)>,
    /// The rest of the current line is over the limit.
    discarding: bool,
    /// The current line was already given out by [`Self::give_up_waiting`].
    newline_owed: bool,
    recovers: bool,
}

impl LineDecoder {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            partial: Vec::new(),
            unclosed: None,
            discarding: false,
            newline_owed: false,
            recovers: true,
        }
    }

    /// Gives each line as it is, which is how a server would take a client's.
    pub fn plain(max_bytes: usize) -> Self {
        Self { recovers: false, ..Self::new(max_bytes) }
    }

    pub fn push(&mut self, mut chunk: &[u8], out: &mut Vec<Payload>) {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            self.append(&chunk[..end], out);
            chunk = &chunk[end + 1..];
            let line = mem::take(&mut self.partial);
            let was_owed = mem::take(&mut self.newline_owed) && line.trim_ascii().is_empty();
            if !mem::take(&mut self.discarding) && !was_owed {
                self.line(line, out);
            }
        }
        self.append(chunk, out);
    }

    /// Whether bytes are being held until more arrive.
    pub fn is_waiting(&self) -> bool {
        self.unclosed.is_some() || !self.partial.is_empty()
    }

    /// The stream has gone quiet: gives out a whole message that only lacks its newline, and unclosed lines.
    pub fn give_up_waiting(&mut self, out: &mut Vec<Payload>) {
        let could_be_whole = starts_like_json(&self.partial) || self.partial.trim_ascii_end().ends_with(b"}");
        let closed = could_be_whole && Brackets::default().find_end(&self.partial).is_some();
        if closed || self.unclosed.is_some() {
            self.newline_owed = !self.partial.is_empty();
            self.finish(out);
        }
    }

    /// The stream has ended.
    pub fn finish(&mut self, out: &mut Vec<Payload>) {
        let (line, before) = (mem::take(&mut self.partial), out.len());
        if !line.is_empty() {
            self.line(line, out);
        }
        for payload in &mut out[before..] {
            payload.flaw.get_or_insert(Flaw::Unterminated);
        }
        self.release_unclosed(out);
    }

    fn append(&mut self, bytes: &[u8], out: &mut Vec<Payload>) {
        if self.discarding {
            return;
        }
        let held = self.unclosed.as_ref().map_or(0, |(lines, _)| lines.len());
        let room = self.max_bytes.saturating_sub(held + self.partial.len());
        self.partial.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if bytes.len() > room {
            let partial = mem::take(&mut self.partial);
            let start = self.unclosed.take().map_or(partial, |(lines, _)| lines);
            out.push(Payload::over_limit(&start, Limit::Bytes(self.max_bytes)));
            self.discarding = true;
        }
    }

    fn line(&mut self, mut line: Vec<u8>, out: &mut Vec<Payload>) {
        line.pop_if(|last| *last == b'\r');
        let payload = Payload::read(line.into());
        if !self.recovers {
            return out.push(payload);
        }
        let declares_itself = payload.json.as_ref().is_some_and(|json| json.member("jsonrpc").is_some());
        if !declares_itself && let Some((lines, brackets)) = &mut self.unclosed {
            lines.push(b'\n');
            lines.extend_from_slice(&payload.bytes);
            if brackets.find_end(&payload.bytes).is_some() {
                self.release_unclosed(out);
            }
            return;
        }
        self.release_unclosed(out);
        if payload.json.is_some() || matches!(payload.flaw, Some(Flaw::OverLimit(_))) {
            return out.push(payload);
        }
        if payload.flaw.is_none() {
            return out.push(Payload::flawed(payload.bytes, Flaw::Blank));
        }
        let mut brackets = Brackets::default();
        if let Some(pieces) = split(&payload.bytes) {
            out.extend(pieces);
        } else if starts_like_json(&payload.bytes) && brackets.find_end(&payload.bytes).is_none() {
            self.unclosed = Some((payload.bytes.into(), brackets));
        } else {
            out.push(payload);
        }
    }

    fn release_unclosed(&mut self, out: &mut Vec<Payload>) {
        if let Some((lines, _)) = self.unclosed.take() {
            let mut payload = Payload::read(lines.into());
            if payload.json.is_some() {
                payload.flaw = Some(Flaw::SpansLines);
            }
            out.push(payload);
        }
    }
}

/// The messages inside a line that is not one, and the stray text between them.
fn split(line: &Bytes) -> Option<Vec<Payload>> {
    let (mut pieces, mut taken, mut from, mut false_starts) = (Vec::new(), 0, 0, 0);
    let stray = |bytes: Bytes| (!bytes.trim_ascii().is_empty()).then(|| Payload::flawed(bytes, Flaw::Stray));
    while false_starts < MAX_FALSE_STARTS
        && let Some(start) = memchr::memmem::find(&line[from..], b"{\"").map(|offset| from + offset)
    {
        let candidate = Brackets::default()
            .find_end(&line[start..])
            .map(|length| Payload::read(line.slice(start..start + length)))
            .filter(|piece| piece.json.as_ref().is_some_and(|json| could_be_from_server(Message(json))));
        if let Some(piece) = candidate {
            pieces.extend(stray(line.slice(taken..start)));
            taken = start + piece.bytes.len();
            from = taken;
            pieces.push(piece);
        } else {
            false_starts += 1;
            from = start + 1;
        }
    }
    if pieces.is_empty() {
        return None;
    }
    pieces.extend(stray(line.slice(taken..)));
    let flaw =
        if pieces.iter().all(|piece| piece.json.is_some()) { Flaw::SharesLine } else { Flaw::Salvaged };
    for piece in pieces.iter_mut().filter(|piece| piece.json.is_some()) {
        piece.flaw = Some(flaw.clone());
    }
    Some(pieces)
}

/// A server that logs what it receives prints our own messages, which must not be taken for its own.
pub fn could_be_from_server(message: Message<'_>) -> bool {
    let method = message.method();
    message.0.get("jsonrpc").is_some()
        && match message.kind() {
            Kind::Response => true,
            Kind::Request => QUESTIONS.iter().any(|(question, _)| *question == method),
            Kind::Notification => !matches!(method, "notifications/initialized" | "notifications/cancelled"),
        }
}
