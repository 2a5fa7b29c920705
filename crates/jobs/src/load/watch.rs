//! The passive rules under load, where it matters how many replies break one.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use seatrial_engine::Run;
use seatrial_report::load::{Figures, Kind};
use seatrial_rules::{Depth, Finding, Findings, Passive, Policy, Severity, catalogue as rule};
use seatrial_wire::{Closing, ConnectionInfo, Direction, Frame, Id, Observer, Revision, Tap, Transport};

/// Where a finding names no tool, and several are called.
const UNKNOWN: &str = "(unknown)";
const MAX_SUBJECTS: usize = 100;

#[derive(Clone)]
pub(super) struct Watch(Arc<Shared>);

struct Shared {
    policy: Policy,
    fail_on: Severity,
    seen: Mutex<Seen>,
    last_heard: Mutex<Instant>,
}

#[derive(Default)]
struct Seen {
    /// The replies that break a rule, with the first one's finding.
    counted: BTreeMap<(Kind, String), (u64, Finding)>,
    /// What is no failure of one request.
    others: Findings,
}

impl Watch {
    pub fn new(run: &Run) -> Self {
        Self(Arc::new(Shared {
            policy: run.policy.clone(),
            fail_on: run.fail_on,
            seen: Mutex::default(),
            last_heard: Instant::now().into(),
        }))
    }

    /// Since the last response, be it one that came too late.
    pub fn silence(&self) -> Duration {
        self.0.last_heard.lock().elapsed()
    }

    /// Moves what has been counted since the last call.
    pub fn add_to(&self, figures: &mut Figures, run: &Run) {
        for ((kind, subject), (count, finding)) in std::mem::take(&mut self.0.seen.lock().counted) {
            let only = figures.tools.keys().next().filter(|_| figures.tools.len() == 1).cloned();
            let tool = Some(subject).filter(|subject| figures.tools.contains_key(subject)).or(only);
            figures
                .tool(tool.as_deref().unwrap_or(UNKNOWN))
                .fail(kind, count, || {
                    let masked = |text: &String| run.mask.text(text).into_owned();
                    (
                        format!("{} [{}]", masked(&finding.message), finding.rule.id),
                        finding.evidence.iter().map(masked).collect(),
                    )
                })
                .breaks_rule = true;
        }
    }

    pub fn take_findings(&self) -> Findings {
        std::mem::take(&mut self.0.seen.lock().others)
    }

    fn sort(&self, findings: Findings, frame: Option<&Frame>) {
        let (Shared { policy, fail_on, seen, .. }, mut is_counted) = (&*self.0, false);
        let reply = frame
            .and_then(|frame| frame.payload.messages().next())
            .filter(|message| message.method().is_empty());
        for finding in findings {
            let (seen, is_grave) = (
                &mut *seen.lock(),
                policy.apply(finding.clone()).is_some_and(|own| own.severity >= *fail_on),
            );
            let is_unasked =
                [rule::SINGLE_RESPONSE.id, rule::RESPONSE_ID_MATCHES.id].contains(&finding.rule.id);
            // A reply that is an error is counted as that, and one that has no id by its request's timeout.
            let is_of_call = |reply: seatrial_wire::Message<'_>| {
                let result = reply.result();
                result.is_object()
                    && result["isError"] != true
                    && ["tools", "capabilities"].iter().all(|key| result.get(key).is_none())
            };
            let kind = match reply.filter(|_| is_grave) {
                // The rules forget old requests, so a late repeat has an id that they do not know.
                Some(reply) if is_unasked && matches!(reply.id(), Some(Id::Integer(_))) => Kind::Duplicated,
                Some(reply) if reply.id().is_some() && is_of_call(reply) => Kind::ProtocolError,
                _ => {
                    seen.others.add(finding);
                    continue;
                }
            };
            let subject = finding
                .subjects
                .first()
                .filter(|_| seen.counted.len() < MAX_SUBJECTS)
                .cloned()
                .unwrap_or_default();
            if !std::mem::replace(&mut is_counted, true) {
                seen.counted.entry((kind, subject)).or_insert((0, finding)).0 += 1;
            }
        }
    }
}

impl Observer for Watch {
    fn opened(&self, connection: &ConnectionInfo) -> Box<dyn Tap> {
        let passive = Passive::new(Depth::Messages);
        Box::new(Counter { rules: passive.opened(connection), passive, watch: self.clone() })
    }
}

struct Counter {
    rules: Box<dyn Tap>,
    passive: Passive,
    watch: Watch,
}

impl Counter {
    fn collect(&self, frame: Option<&Frame>) {
        let findings = self.passive.take_findings();
        if !findings.is_empty() {
            self.watch.sort(findings, frame);
        }
    }
}

impl Tap for Counter {
    fn frame(&mut self, frame: &Frame) {
        self.rules.frame(frame);
        if frame.direction == Direction::FromServer {
            if frame.payload.messages().any(|message| message.method().is_empty()) {
                *self.watch.0.last_heard.lock() = frame.at;
            }
            self.collect(Some(frame));
        }
    }

    fn settled(&mut self, transport: Transport, revision: Revision) {
        self.rules.settled(transport, revision);
        self.collect(None);
    }

    fn closed(&mut self, closing: &Closing) {
        self.rules.closed(closing);
        self.collect(None);
    }
}
