//! What a client does after a fault. The same request again is taken for a retry.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use seatrial_engine::stable_hash;
use seatrial_report::{Coping, Incident, Report};
use seatrial_rules::{Findings, catalogue as rule};
use seatrial_shape::{canonical, compare::quoted};
use seatrial_wire::{Id, Message, listing::MAX_ITEMS, mask::Mask, text};
use serde_json::Value;

use super::{Kind, Strike};

const MAX_INCIDENTS: usize = 1000;
const MAX_RETRIES: usize = 1000;
/// Later than this, the same request is taken for new work.
const RETRY_WINDOW: Duration = Duration::from_secs(600);

pub(super) struct Casebook {
    started: Instant,
    incidents: Vec<Incident>,
    /// By the digest of the request.
    open: HashMap<u64, Open>,
    /// The digests of the tools that are harmless to call twice.
    repeatable: HashSet<u64>,
    struck: u64,
    is_full: bool,
    pub findings: Findings,
}

/// The latest try of a request that met a fault.
struct Open {
    incident: usize,
    client: u64,
    id: Option<Id>,
    at: Instant,
    /// When its sound reply is due, where it gets one.
    answered_after: Option<Duration>,
    /// This try or an earlier one ran, and the client never learned how it went.
    has_run: bool,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Casebook {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            incidents: Vec::new(),
            open: HashMap::new(),
            repeatable: HashSet::new(),
            struck: 0,
            is_full: false,
            findings: Findings::default(),
        }
    }

    pub fn note_tools(&mut self, tools: &[Value]) {
        for tool in tools {
            let (name, hints) =
                (stable_hash(0, tool["name"].as_str().unwrap_or_default()), &tool["annotations"]);
            if hints["readOnlyHint"] != true && hints["idempotentHint"] != true {
                self.repeatable.remove(&name);
            } else if self.repeatable.len() < MAX_ITEMS {
                self.repeatable.insert(name);
            }
        }
    }

    pub fn note_request(&mut self, client: u64, request: Message<'_>, strike: Option<&Strike>) {
        self.struck += u64::from(strike.is_some());
        // A listing that lacks a tool is nothing that a client could notice.
        let strike = strike.filter(|strike| strike.blow.is_some() || strike.hidden.is_empty());
        if strike.is_none() && self.open.is_empty() {
            return;
        }
        let (key, runs) = (digest(request), strike.is_none_or(|strike| strike.instead().is_none()));
        let earlier = self
            .open
            .remove(&key)
            .filter(|open| open.at.elapsed() < open.answered_after.unwrap_or(RETRY_WINDOW));
        if let Some(earlier) = &earlier {
            self.note_retry(earlier, request, runs);
        }
        let Some(strike) = strike else { return };
        let is_answered = matches!(strike.kind(), Some(Kind::Latency | Kind::Duplicate));
        let Some(incident) =
            earlier.as_ref().map(|earlier| earlier.incident).or_else(|| self.begin(request, strike))
        else {
            return;
        };
        self.incidents[incident].outcome = if is_answered { Coping::CarriedOn } else { Coping::GaveUp };
        let (id, answered_after) = (request.id(), is_answered.then_some(strike.delay));
        let has_run = runs || earlier.is_some_and(|earlier| earlier.has_run);
        self.open.insert(key, Open { incident, client, id, at: Instant::now(), answered_after, has_run });
    }

    fn begin(&mut self, request: Message<'_>, strike: &Strike) -> Option<usize> {
        self.is_full |= self.incidents.len() == MAX_INCIDENTS;
        (!self.is_full).then(|| {
            self.incidents.push(Incident {
                kind: strike.mark().into(),
                method: text::clip(request.method(), 100).into_owned(),
                name: request.subject().map(|name| text::clip(name, 200).into_owned()),
                at_ms: milliseconds(self.started.elapsed()),
                ..Incident::default()
            });
            self.incidents.len() - 1
        })
    }

    fn note_retry(&mut self, earlier: &Open, request: Message<'_>, runs: bool) {
        let (incident, waited) = (&mut self.incidents[earlier.incident], earlier.at.elapsed());
        incident.outcome = Coping::Retried;
        incident.retries_ms.extend((incident.retries_ms.len() < MAX_RETRIES).then(|| milliseconds(waited)));
        let tool = request.subject().filter(|tool| {
            request.method() == "tools/call" && !self.repeatable.contains(&stable_hash(0, tool))
        });
        if let Some(tool) = tool.filter(|_| earlier.has_run && runs) {
            incident.repeated_write = true;
            let said =
                format!("the client called {} again after losing its reply, so it ran twice", quoted(tool));
            let (kind, waited) = (&incident.kind, text::duration(waited));
            let finding = rule::REPEATED_WRITE.finding(said).about(tool).distinct();
            self.findings.add(
                finding.showing(format!("> {}", text::json_excerpt(request.params()))).showing(format!(
                    "{waited} after the fault {kind}; the tool is marked neither read-only nor idempotent"
                )),
            );
        }
    }

    pub fn note_cancellation(&mut self, client: u64, id: &Id) {
        if let Some((incident, open)) = self.latest(client, id) {
            incident.cancelled_ms.get_or_insert(milliseconds(open.at.elapsed()));
            (incident.outcome, open.answered_after) = (Coping::Cancelled, None);
        }
    }

    pub fn note_miss(&mut self, client: u64, id: Option<Id>) {
        if let Some((incident, open)) = id.and_then(|id| self.latest(client, &id)) {
            (incident.outcome, open.answered_after) = (Coping::CarriedOn, Some(Duration::ZERO));
        }
    }

    /// Stateless clients use the same ids again and again.
    fn latest(&mut self, client: u64, id: &Id) -> Option<(&mut Incident, &mut Open)> {
        let alike =
            self.open.values_mut().filter(|open| open.client == client && open.id.as_ref() == Some(id));
        alike.max_by_key(|open| open.at).map(|open| (&mut self.incidents[open.incident], open))
    }

    pub fn add_to(&self, report: &mut Report, mask: &Mask) {
        let masked = |incident: &Incident| Incident {
            name: incident.name.as_deref().map(|name| mask.text(name).into_owned()),
            ..incident.clone()
        };
        report.faults = self.incidents.iter().map(masked).collect();
        let is_owed = |open: &&Open| open.answered_after.is_some_and(|delay| open.at.elapsed() < delay);
        self.open
            .values()
            .filter(is_owed)
            .for_each(|open| report.faults[open.incident].outcome = Coping::GaveUp);
        report.stats.insert("faults".into(), self.struck.into());
        report.remarks.extend(
            self.is_full
                .then(|| format!("the client was followed after the first {MAX_INCIDENTS} faults only")),
        );
    }
}

/// The same for each try of one request.
fn digest(request: Message<'_>) -> u64 {
    let params = request.params().as_object().into_iter().flatten().filter(|(key, _)| *key != "_meta");
    let params: Value = params.map(|(key, value)| (key.as_str(), value.clone())).collect();
    stable_hash(0, &format!("{} {}", request.method(), canonical::text(&params)))
}
