//! Faults on purpose: which requests meet one, what it does to them, and how the client copes.

mod coping;
mod spec;
mod strike;
mod tamper;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use seatrial_engine::stable_hash;
use seatrial_report::{Event, Listener, Report};
use seatrial_rules::Finding;
use seatrial_wire::{Id, Message, mask::Mask, text};

use self::coping::Casebook;
pub use self::{
    spec::{Fault, Kind},
    strike::{Effect, Strike},
};

/// Beyond this many tools and methods, the others share one run of luck.
const MAX_SUBJECTS: usize = 10_000;

pub struct Chaos {
    faults: Vec<Arc<Fault>>,
    seed: u64,
    listener: Listener,
    state: Mutex<State>,
}

struct State {
    /// For each fault.
    tallies: Vec<Tally>,
    casebook: Casebook,
}

#[derive(Default)]
struct Tally {
    seen: u64,
    struck: u64,
    /// Each tool has its own run of luck, so the order in which different tools are called changes nothing.
    by_subject: HashMap<u64, u64>,
    /// Of `hide-tool`: the latest listing lacked its tools.
    is_hiding: bool,
}

impl Chaos {
    pub fn new(faults: Vec<Fault>, seed: u64, listener: Listener) -> Self {
        let tally = |fault: &Fault| Tally {
            is_hiding: fault.after == 0 && fault.rate == 1.0 && fault.times.is_none(),
            ..Tally::default()
        };
        let state = State { tallies: faults.iter().map(tally).collect(), casebook: Casebook::new() };
        Self { faults: faults.into_iter().map(Arc::new).collect(), seed, listener, state: Mutex::new(state) }
    }

    pub fn is_idle(&self) -> bool {
        self.faults.is_empty()
    }

    /// What is to happen to a request. `client` tells apart those whose ids may be the same.
    pub fn strike(&self, client: u64, request: Message<'_>) -> Option<Strike> {
        let (method, mut state) = (request.method(), self.state.lock());
        let tool = request.subject().filter(|_| method == "tools/call");
        let mut strike = Strike::new(request);
        for (at, (fault, tally)) in self.faults.iter().zip(&mut state.tallies).enumerate() {
            let names_tool =
                fault.tool.as_ref().is_none_or(|glob| tool.is_some_and(|tool| glob.matches(tool)));
            let roll =
                |tally: &mut Tally| self.roll(at, tally, method, request.subject().unwrap_or_default());
            match fault.kind {
                Kind::HideTool if method == "tools/list" => {
                    if request.params().get("cursor").is_none() {
                        tally.is_hiding = roll(tally).is_some();
                    }
                    strike.hidden.extend(fault.tool.clone().filter(|_| tally.is_hiding));
                }
                Kind::HideTool if names_tool && tally.is_hiding && strike.blow.is_none() => {
                    tally.struck = tally.struck.max(1);
                    strike.blow = Some((fault.clone(), 0));
                }
                Kind::HideTool => {}
                _ if !names_tool || !fault.method.matches(method) => {}
                Kind::Latency => {
                    strike.delay += roll(tally).map_or(Duration::ZERO, |mut luck| {
                        (fault.delay + fault.jitter.mul_f64(luck.random_range(0.0..=2.0)))
                            .saturating_sub(fault.jitter)
                    })
                }
                _ if strike.blow.is_some() => tally.seen += 1,
                _ => strike.blow = roll(tally).map(|mut luck| (fault.clone(), luck.random())),
            }
        }
        let strike = Some(strike).filter(|strike| strike.kind().is_some());
        state.casebook.note_request(client, request, strike.as_ref());
        drop(state);
        strike.inspect(|strike| {
            let (name, id) =
                (request.subject().map(|name| format!(" {name}")).unwrap_or_default(), &request.0["id"]);
            let line = format!(
                "fault: {strike} on {method}{} (id {})",
                text::clip(&name, 100),
                text::json_excerpt(id)
            );
            (self.listener)(Event::Said { line: &line });
        })
    }

    /// With what decides the rest, if the fault strikes.
    fn roll(&self, at: usize, tally: &mut Tally, method: &str, name: &str) -> Option<ChaCha8Rng> {
        let (fault, subject) = (&self.faults[at], stable_hash(self.seed, &format!("{at} {method} {name}")));
        let has_room = tally.by_subject.len() < MAX_SUBJECTS || tally.by_subject.contains_key(&subject);
        let turn = tally.by_subject.entry(if has_room { subject } else { 0 }).or_default();
        (*turn, tally.seen) = (*turn + 1, tally.seen + 1);
        let mut luck = ChaCha8Rng::seed_from_u64(subject.wrapping_add(*turn));
        let is_due = tally.seen > fault.after && fault.times.is_none_or(|times| tally.struck < times);
        let strikes = is_due && luck.random_bool(fault.rate);
        tally.struck += u64::from(strikes);
        strikes.then_some(luck)
    }

    /// Learns which tools write, from a genuine response.
    pub fn note_response(&self, response: Message<'_>) {
        if let Some(tools) = response.result()["tools"].as_array() {
            self.state.lock().casebook.note_tools(tools);
        }
    }

    /// The client has cancelled a request, or closed the stream that its reply was to come on.
    pub fn note_cancellation(&self, client: u64, id: &Id) {
        self.state.lock().casebook.note_cancellation(client, id);
    }

    /// The strike on this request came to nothing.
    pub fn note_miss(&self, client: u64, id: Option<Id>) {
        self.state.lock().casebook.note_miss(client, id);
    }

    /// The writes that were repeated since the last call.
    pub fn take_findings(&self) -> Vec<Finding> {
        std::mem::take(&mut self.state.lock().casebook.findings).into_iter().collect()
    }

    pub fn add_to(&self, report: &mut Report, mask: &Mask) {
        report.stats.insert("seed".into(), self.seed.into());
        if self.is_idle() {
            return;
        }
        let state = self.state.lock();
        state.casebook.add_to(report, mask);
        for (fault, tally) in self.faults.iter().zip(&state.tallies).filter(|(_, tally)| tally.struck == 0) {
            let tool = fault.tool.as_ref().map(|glob| format!(" for {glob}")).unwrap_or_default();
            let seen = text::count(tally.seen as usize, "request");
            report
                .remarks
                .push(format!("the fault {}{tool} never struck; its scope had {seen}", fault.kind.name()));
        }
    }
}
