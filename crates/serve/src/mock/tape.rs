//! Recorded calls, and which of them answers a new one.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use seatrial_wire::{
    json,
    mask::MASKED,
    message::{Object, QUESTIONS},
};
use serde_json::Value;

use super::call::{Call, differences, fits, fits_text};

/// Of the calls that might be the nearest to an unmatched one.
const MOST_MEASURED: usize = 200;

/// A result, or a JSON-RPC error.
pub(super) type Outcome = Result<Value, Value>;

#[derive(Clone, Debug)]
pub(super) enum Step {
    /// Progress or a log message.
    Notify(Value),
    /// Both by the server's key. There may be none, where it only asked to be called again.
    Ask {
        questions: Object,
        answers: Object,
    },
    Wait(Duration),
}

impl Step {
    pub fn questions(&self) -> Option<&Object> {
        if let Self::Ask { questions, .. } = self { Some(questions) } else { None }
    }
}

/// One call as it went.
pub(super) struct Take {
    pub steps: Vec<Step>,
    /// As text, which takes a tenth of the room.
    outcome: Result<String, String>,
    pub was_played: AtomicBool,
}

impl Take {
    pub fn new(steps: Vec<Step>, outcome: &Outcome) -> Self {
        let outcome = outcome.as_ref().map(Value::to_string).map_err(Value::to_string);
        Self { steps, outcome, was_played: AtomicBool::new(false) }
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome.as_deref().map(json::parse_leniently).map_err(|error| json::parse_leniently(error))
    }

    fn asks(&self) -> impl Iterator<Item = (&Object, &Object)> {
        self.steps.iter().filter_map(|step| {
            if let Step::Ask { questions, answers } = step { Some((questions, answers)) } else { None }
        })
    }

    /// The first capability that it needs and the client lacks.
    pub fn lacking(&self, capabilities: &Value) -> Option<&'static str> {
        let is_asked = |method: &str| {
            self.asks().any(|(questions, _)| questions.values().any(|question| question["method"] == method))
        };
        QUESTIONS
            .into_iter()
            .find(|(method, capability)| capabilities[capability].is_null() && is_asked(method))
            .map(|(_, capability)| capability)
    }

    /// What the person chose in each round. A model's words and the client's roots are never the same twice.
    pub fn choices(&self) -> Vec<Value> {
        self.asks().map(|(questions, answers)| choices(questions, answers)).collect()
    }

    /// The step after this many rounds of questions.
    pub fn step_after(&self, rounds: usize) -> usize {
        let mut asks = self.steps.iter().enumerate().filter(|(_, step)| matches!(step, Step::Ask { .. }));
        rounds.checked_sub(1).and_then(|last| asks.nth(last)).map_or(0, |(at, _)| at + 1)
    }
}

/// In the order of the keys, which themselves differ from era to era.
pub(super) fn choices(questions: &Object, answers: &Object) -> Value {
    let forms = questions.iter().filter(|(_, question)| question["method"] == "elicitation/create");
    let choice = |(key, _): (&String, _)| {
        let answer = answers.get(key).unwrap_or(&Value::Null);
        let content = answer["content"]
            .as_object()
            .filter(|_| answer["action"] == "accept")
            .cloned()
            .unwrap_or_default();
        Value::from_iter([("action", answer["action"].clone()), ("content", content.into())])
    };
    forms.map(choice).collect()
}

/// The takes of one call, in order.
pub(super) struct Group {
    pub call: Call,
    pub takes: Vec<usize>,
    played: AtomicUsize,
}

impl Group {
    /// The last one repeats. Those that would ask what the client cannot answer are passed over, if any other is there.
    /// So are those from before the take `stale_before`.
    pub fn next(&self, takes: &[Take], capabilities: &Value, stale_before: usize) -> usize {
        self.played.fetch_max(self.takes.iter().position(|take| *take >= stale_before).unwrap_or(0), Relaxed);
        let turn = self.played.fetch_add(1, Relaxed).min(self.takes.len() - 1);
        let (earlier, later) = self.takes.split_at(turn);
        *later
            .iter()
            .chain(earlier.iter().rev())
            .find(|at| takes[**at].lacking(capabilities).is_none())
            .unwrap_or(&later[0])
    }
}

/// One recording, or a folder of them.
#[derive(Default)]
pub(super) struct Tape {
    groups: Vec<Group>,
    by_key: HashMap<String, usize>,
    /// The groups with a secret in their call, which no key will find.
    masked: Vec<usize>,
}

impl Tape {
    pub fn add(&mut self, call: Call, take: usize) {
        let key = call.key();
        let is_masked = key.contains(MASKED);
        let at = *self.by_key.entry(key).or_insert_with(|| {
            self.masked.extend(is_masked.then_some(self.groups.len()));
            self.groups.push(Group { call, takes: Vec::new(), played: AtomicUsize::new(0) });
            self.groups.len() - 1
        });
        self.groups[at].takes.push(take);
    }

    pub fn find(&self, call: &Call) -> Option<&Group> {
        let is_like = |at: &&usize| {
            let recorded = &self.groups[**at].call;
            recorded.method == call.method
                && fits_text(&recorded.name, &call.name)
                && fits(&recorded.arguments, &call.arguments)
        };
        self.by_key.get(&call.key()).or_else(|| self.masked.iter().find(is_like)).map(|at| &self.groups[*at])
    }

    /// With how far off it is: by the arguments that differ, and then by their spelling.
    pub fn nearest(&self, call: &Call) -> Option<((usize, usize), &Call)> {
        let spelling = |call: &Call| seatrial_wire::text::clip(&call.key(), 200).into_owned();
        let alike = self.groups.iter().map(|group| &group.call).filter(|recorded| {
            recorded.method == call.method
                && (recorded.name == call.name || call.method == super::call::RESOURCE)
        });
        let mut counted: Vec<_> = alike
            .map(|recorded| (differences(&recorded.arguments, &call.arguments).len(), recorded))
            .collect();
        counted.sort_by_key(|(differing, _)| *differing);
        let given = spelling(call);
        let measured = counted.into_iter().take(MOST_MEASURED).map(|(differing, recorded)| {
            ((differing, strsim::levenshtein(&spelling(recorded), &given)), recorded)
        });
        measured.min_by_key(|(distance, _)| *distance)
    }
}
