//! Which of the client's requests are open, and which were lately answered.

use std::{collections::VecDeque, time::Instant};

use foldhash::HashMap;
use seatrial_wire::{
    Frame, Id, Members, Message, Payload, Revision,
    message::{QUESTIONS, meta},
    text,
};
use serde_json::Value;

use super::questions::Offers;

/// Requests that are never answered must not fill memory.
const MAX_OPEN: usize = 200_000;
const CANCELLED_REMEMBERED: usize = 2048;
const ANSWERS_REMEMBERED: usize = 1024;
/// Enough of a request to quote it.
const QUOTED_BYTES: usize = 2048;

pub(super) struct Asked {
    pub method: String,
    /// The tool, prompt or resource that it names.
    pub name: Option<String>,
    pub cursor: Option<Value>,
    /// The revision in its `_meta`.
    pub stateless: Option<Revision>,
    /// Sent to find out the era, so the server may make of it what it likes.
    pub is_probe: bool,
    /// The client asked for a task, or said that it can handle one.
    pub accepts_task: bool,
    /// For each of [`QUESTIONS`], whether a stateless request declared its capability.
    pub invites: [bool; 3],
    pub offers: Offers,
    /// Its `progressToken`.
    pub token: Option<Id>,
    /// The task that it names.
    pub task: Option<String>,
    pub is_cancelled: bool,
    /// The client broke the rules, and may get an error that names no request.
    pub is_invalid: bool,
    pub at: Instant,
    sent: Payload,
}

impl Asked {
    pub fn new(request: Message<'_>, frame: &Frame, stateless: Option<Revision>, is_probe: bool) -> Self {
        let (params, bytes) = (request.params(), &frame.payload.bytes);
        let capabilities = params.at("_meta").at(meta::CLIENT_CAPABILITIES);
        let extensions = capabilities.at("extensions");
        Self {
            method: request.method().to_owned(),
            name: request.subject().map(str::to_owned),
            cursor: params.member("cursor").cloned(),
            stateless,
            is_probe,
            accepts_task: params.member("task").is_some()
                || extensions.member(meta::TASKS_EXTENSION).is_some(),
            invites: QUESTIONS.map(|(_, capability)| capabilities.member(capability).is_some()),
            offers: Offers::of(capabilities),
            token: Id::from_value(params.at("_meta").at("progressToken")),
            task: params.at("taskId").as_str().map(str::to_owned),
            is_cancelled: false,
            is_invalid: request.0.member("params").is_some_and(|params| !params.is_object()),
            at: frame.at,
            sent: Payload::opaque(bytes.slice(..bytes.len().min(QUOTED_BYTES))),
        }
    }

    pub fn subject(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.method)
    }

    pub fn quote(&self) -> String {
        format!("> {}", text::excerpt(&self.sent.bytes))
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    open: HashMap<Id, Box<Asked>>,
    /// Oldest first. Most of them are never answered.
    cancelled: VecDeque<Id>,
    /// With whether the answer may only have been a logged copy of the real one.
    answered: VecDeque<(Id, bool)>,
    /// Open requests have been forgotten, or the client used one id twice, so an unknown id proves nothing.
    pub is_incomplete: bool,
    /// How many of the client's messages had no id to be answered under.
    garbage: usize,
    /// Quoted, until a later request has been answered.
    pub last_notification: Option<String>,
}

impl Ledger {
    pub fn open(&mut self, id: Id, asked: Asked) {
        if self.open.len() >= MAX_OPEN {
            self.open.clear();
            self.is_incomplete = true;
        }
        self.open.insert(id, asked.into());
    }

    pub fn note_garbage(&mut self) {
        self.garbage += 1;
    }

    pub fn get(&self, id: &Id) -> Option<&Asked> {
        self.open.get(id).map(Box::as_ref)
    }

    pub fn cancel(&mut self, id: &Id) {
        if let Some(asked) = self.open.get_mut(id) {
            asked.is_cancelled = true;
            self.cancelled.push_back(id.clone());
        }
        if self.cancelled.len() > CANCELLED_REMEMBERED
            && let Some(oldest) = self.cancelled.pop_front()
            && self.get(&oldest).is_some_and(|asked| asked.is_cancelled)
        {
            self.open.remove(&oldest);
            self.is_incomplete = true;
        }
    }

    pub fn any_open(&self, test: impl Fn(&Asked) -> bool) -> bool {
        self.open.values().any(|asked| test(asked))
    }

    pub fn answer(&mut self, id: &Id, provisionally: bool) -> Option<Box<Asked>> {
        let (id, asked) = self.open.remove_entry(id)?;
        if self.answered.len() == ANSWERS_REMEMBERED {
            self.answered.pop_front();
        }
        self.answered.push_back((id, provisionally));
        Some(asked)
    }

    /// Closes a request that the server was entitled to refuse without naming it. Returns whether there was one.
    pub fn excuse_anonymous_error(&mut self) -> bool {
        if let Some(left) = self.garbage.checked_sub(1) {
            self.garbage = left;
            return true;
        }
        let excusable = self.open.iter().filter(|(_, asked)| asked.is_probe || asked.is_invalid);
        let id = excusable.min_by_key(|(_, asked)| asked.at).map(|(id, _)| id.clone());
        id.and_then(|id| self.answer(&id, true)).is_some()
    }

    pub fn was_last_answered(&self, id: &Id) -> bool {
        self.answered.back().is_some_and(|(answered, _)| answered == id)
    }

    /// `Some(provisionally)` if the request was answered before.
    pub fn earlier_answer(&self, id: &Id) -> Option<bool> {
        self.answered.iter().rfind(|(answered, _)| answered == id).map(|(_, provisionally)| *provisionally)
    }
}
