//! From the exchanges of a recording to whole calls and lists, whichever era they were in.

use std::collections::{BTreeSet, HashMap};

use seatrial_wire::{
    ListKind, Message,
    message::{Object, code},
    replay::{Answered, ToolCalls},
};
use serde_json::{Value, json};

use super::{
    Stock,
    call::{COMPLETION, Call, PROMPT, TOOL},
    tape::{Outcome, Step, Take, Tape},
};

/// The mock answers these by itself.
const PLUMBING: [&str; 6] = [
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
    "tasks/",
];
/// They are about how the request was sent, not about what it asked.
const NOT_ANSWERS: [i64; 5] = [
    code::METHOD_NOT_FOUND,
    code::INVALID_REQUEST,
    code::HEADER_MISMATCH,
    code::MISSING_CAPABILITY,
    code::UNSUPPORTED_REVISION,
];

#[derive(Default)]
pub(super) struct Transcriber {
    tape: Tape,
    connections: HashMap<u64, Connection>,
    /// What was called with success, in case the recording has no list.
    used: Vec<(ListKind, String)>,
}

#[derive(Default)]
struct Connection {
    tasks: ToolCalls,
    /// By the key of a call that has been asked for input, its steps so far.
    rounds: HashMap<String, Vec<Step>>,
    listings: HashMap<ListKind, Listing>,
    /// The take of the latest call that may have written something.
    last_write: Option<usize>,
}

#[derive(Default)]
struct Listing {
    /// The latest whole one, with the write before it.
    whole: Option<(BTreeSet<String>, Option<usize>)>,
    pages: BTreeSet<String>,
}

impl Transcriber {
    pub fn add(&mut self, stock: &mut Stock, mut answered: Answered) {
        let (request, response) = (Message(&answered.request), Message(&answered.response));
        let (method, connection) =
            (request.method(), self.connections.entry(answered.connection).or_default());
        match ListKind::of_method(method) {
            _ if answered.is_injected
                || response.error_code().is_some_and(|code| NOT_ANSWERS.contains(&code)) =>
            {
                return;
            }
            Some(kind) => return connection.add_page(stock, kind, request, response.result()),
            None if matches!(method, "initialize" | "server/discover") => {
                return stock.catalogue.learn_hello(response.result());
            }
            None => {}
        }
        let (mut call, is_plumbing) =
            (Call::of(request), PLUMBING.iter().any(|start| method.starts_with(start)));
        let is_retry =
            ["inputResponses", "requestState"].iter().any(|key| request.params().get(key).is_some());
        let mut steps = is_retry.then(|| connection.rounds.remove(&call.key())).flatten().unwrap_or_default();
        match steps.last_mut() {
            Some(Step::Ask { answers, .. }) => {
                *answers = request.params()["inputResponses"].as_object().cloned().unwrap_or_default()
            }
            _ if is_retry => return,
            _ => {}
        }
        let result = response.result();
        let asked = (result["resultType"] == "input_required")
            .then(|| result["inputRequests"].as_object().cloned().unwrap_or_default());
        let own: Outcome = response.error().cloned().map_or_else(|| Ok(result.clone()), Err);
        steps.extend(std::mem::take(&mut answered.beside).into_iter().map(step_of));
        if let Some(questions) = asked {
            steps.push(Step::Ask { questions, answers: Object::new() });
            return drop(connection.rounds.insert(call.key(), steps));
        }
        let outcome = match connection.tasks.follow(answered) {
            Some(finished) => {
                call = Call { method: TOOL.into(), name: finished.tool, arguments: finished.arguments };
                finished.result
            }
            None if is_plumbing
                || call.method == TOOL
                || own.as_ref().is_ok_and(|result| !result.is_object()) =>
            {
                return;
            }
            None => own,
        };
        if call.method == TOOL && !stock.is_read_only(&call.name) {
            connection.last_write = Some(stock.takes.len());
        }
        self.keep(stock, call, steps, &outcome);
    }

    fn keep(&mut self, stock: &mut Stock, call: Call, steps: Vec<Step>, outcome: &Outcome) {
        if outcome.as_ref().is_ok_and(|result| result["isError"] != true) {
            let kind = [(TOOL, ListKind::Tools), (PROMPT, ListKind::Prompts)]
                .into_iter()
                .find(|(method, _)| *method == call.method);
            let unlisted = kind.filter(|(_, kind)| stock.catalogue.get(*kind, &call.name).is_none());
            self.used.extend(unlisted.map(|(_, kind)| (kind, call.name.clone())));
        }
        match call.method.split_once('/') {
            _ if outcome.is_err() => {}
            _ if call.method == COMPLETION => stock.catalogue.declare_one("completions"),
            Some((capability @ ("tools" | "resources" | "prompts"), _)) => {
                stock.catalogue.declare_one(capability)
            }
            _ => {}
        }
        self.tape.add(call.without(&stock.ignored), stock.takes.len());
        stock.takes.push(Take::new(steps, outcome));
    }

    /// Connections are numbered anew in each file.
    pub fn next_file(&mut self) {
        self.connections.clear();
    }

    pub fn finish(self, stock: &mut Stock) -> Tape {
        self.used.iter().for_each(|(kind, name)| _ = stock.catalogue.entry(*kind, name));
        self.tape
    }
}

fn step_of(mut message: Value) -> Step {
    if message.get("id").is_none() {
        return Step::Notify(message);
    }
    let keyed = |value: Value| Object::from_iter([("input".to_owned(), value)]);
    let params = message.get_mut("params").map_or_else(|| json!({}), Value::take);
    Step::Ask {
        questions: keyed(json!({"method": message["method"], "params": params})),
        answers: keyed(message["result"].clone()),
    }
}

impl Connection {
    /// What differs from the listing before is put down to the last write between them.
    fn add_page(&mut self, stock: &mut Stock, kind: ListKind, request: Message<'_>, result: &Value) {
        let (Some(items), listing) = (result[kind.key()].as_array(), self.listings.entry(kind).or_default())
        else {
            return;
        };
        if request.params().get("cursor").is_none() {
            listing.pages.clear();
        }
        let earlier = listing.whole.as_ref().filter(|(_, write)| *write != self.last_write);
        stock.catalogue.declare_one(kind.capability());
        for (name, item) in
            items.iter().filter_map(|item| Some((item[kind.identity()].as_str()?, item.as_object()?)))
        {
            let is_new = stock.catalogue.get(kind, name).is_none();
            let listed = stock.catalogue.entry(kind, name);
            listed.definition = item.clone();
            let came = self.last_write.filter(|_| earlier.is_some_and(|(names, _)| !names.contains(name)));
            listed.comes_later |= is_new && came.is_some();
            listed.changes.extend(came.map(|take| (take, true)));
            listing.pages.insert(name.to_owned());
        }
        if result["nextCursor"].is_string() {
            return;
        }
        for gone in earlier.iter().flat_map(|(names, _)| names.difference(&listing.pages)) {
            stock.catalogue.entry(kind, gone).changes.extend(self.last_write.map(|take| (take, false)));
        }
        listing.whole = Some((std::mem::take(&mut listing.pages), self.last_write));
    }
}
