//! What was counted during one stretch of load.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Latency;

/// Requests for further tools are counted under [`OTHERS`].
const MAX_TOOLS: usize = 40;
const OTHERS: &str = "(others)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    ToolError,
    ProtocolError,
    Timeout,
    Lost,
    Duplicated,
    Crossed,
    Assertion,
    RateLimited,
    /// It came due, but the server was too far behind for it to be sent.
    Unsent,
}

impl Kind {
    /// With its key in JSON and in thresholds, and its noun.
    pub const ALL: [(Self, &str, &str); 9] = [
        (Self::ToolError, "tool_error", "tool error"),
        (Self::ProtocolError, "protocol_error", "protocol error"),
        (Self::Timeout, "timeout", "timeout"),
        (Self::Lost, "lost", "lost reply"),
        (Self::Duplicated, "duplicated", "duplicated reply"),
        (Self::Crossed, "crossed", "crossed reply"),
        (Self::Assertion, "assertion", "failed assertion"),
        (Self::RateLimited, "rate_limited", "rate-limited request"),
        (Self::Unsent, "unsent", "unsent request"),
    ];

    pub fn key(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn counted(self, number: u64) -> String {
        match (number, Self::ALL[self as usize].2) {
            (1, noun) => format!("1 {noun}"),
            (_, noun) => format!("{} {}s", super::grouped(number), noun.replace("reply", "replie")),
        }
    }
}

/// Of one tool, or of all.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Tally {
    /// Of every request that was sent, failed or not.
    pub latency: Latency,
    pub failures: BTreeMap<Kind, Failures>,
    /// Of those that got a reply. Copies add theirs up.
    pub per_second: f64,
}

/// Of one kind, with the words of the first.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Failures {
    pub count: u64,
    pub message: String,
    pub evidence: Vec<String>,
    /// Some of them are results that break a rule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub breaks_rule: bool,
}

impl Tally {
    /// With those that came due and were never sent.
    pub fn requests(&self) -> u64 {
        self.latency.count().saturating_add(self.count(Kind::Unsent))
    }

    /// One reply may be of two kinds, but only a repeated one makes more failures than requests.
    pub fn errors(&self) -> u64 {
        let all = self.failures.values().fold(0, |sum: u64, failures| sum.saturating_add(failures.count));
        all.min(self.requests().saturating_add(self.count(Kind::Duplicated)).max(1))
    }

    /// The wrong answers, which neither a cold start nor any amount of load excuses.
    pub fn wrong(&self) -> impl Iterator<Item = (Kind, &Failures)> {
        let is_wrong = |kind: &Kind| matches!(kind, Kind::Duplicated | Kind::Crossed | Kind::Assertion);
        let wrong =
            self.failures.iter().filter(move |(kind, failures)| is_wrong(kind) || failures.breaks_rule);
        wrong.map(|(kind, failures)| (*kind, failures))
    }

    pub fn count(&self, kind: Kind) -> u64 {
        self.failures.get(&kind).map_or(0, |failures| failures.count)
    }

    /// `words` is called only for the first of its kind.
    pub fn fail(
        &mut self,
        kind: Kind,
        count: u64,
        words: impl FnOnce() -> (String, Vec<String>),
    ) -> &mut Failures {
        let failures = self.failures.entry(kind).or_insert_with(|| {
            let (message, evidence) = words();
            Failures { message, evidence, ..Failures::default() }
        });
        failures.count = failures.count.saturating_add(count);
        failures
    }

    fn absorb(&mut self, other: &Self) {
        self.latency.absorb(&other.latency);
        for (kind, more) in &other.failures {
            self.fail(*kind, more.count, || (more.message.clone(), more.evidence.clone())).breaks_rule |=
                more.breaks_rule;
        }
        self.per_second += other.per_second;
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Figures {
    /// The rate that was asked for, if any.
    pub rate: Option<f64>,
    /// In milliseconds since 1970.
    pub started_at: u64,
    pub seconds: f64,
    pub own_delay: Delay,
    /// A request that is no call goes by its method.
    pub tools: BTreeMap<String, Tally>,
}

/// The iterations that seatrial itself began late, although there was room for them.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Delay {
    pub count: u64,
    pub longest_us: u64,
}

impl Figures {
    pub fn tool(&mut self, name: &str) -> &mut Tally {
        let is_new = !self.tools.contains_key(name);
        if is_new {
            let name = if self.tools.len() < MAX_TOOLS { name } else { OTHERS };
            return self.tools.entry(name.to_owned()).or_default();
        }
        self.tools.get_mut(name).expect("it was just found")
    }

    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.tools.values().for_each(|tally| total.absorb(tally));
        total
    }

    pub fn sent(&self) -> u64 {
        self.tools.values().fold(0, |sum, tally| sum.saturating_add(tally.latency.count()))
    }

    /// Sets how long they took, and with that the rates.
    pub fn set_seconds(&mut self, seconds: f64) {
        self.seconds = seconds;
        for tally in self.tools.values_mut() {
            let unanswered = tally.count(Kind::Timeout) + tally.count(Kind::Lost);
            tally.per_second = tally.latency.count().saturating_sub(unanswered) as f64 / seconds.max(1e-6);
        }
    }

    /// Adds those of a copy that ran at the same time.
    pub(super) fn absorb(&mut self, other: &Self) {
        other.tools.iter().for_each(|(name, tally)| self.tool(name).absorb(tally));
        self.rate = self.rate.zip(other.rate).map(|(ours, theirs)| ours + theirs);
        self.started_at = self.started_at.min(other.started_at);
        self.seconds = self.seconds.max(other.seconds);
        self.own_delay = Delay {
            count: self.own_delay.count.saturating_add(other.own_delay.count),
            longest_us: self.own_delay.longest_us.max(other.own_delay.longest_us),
        };
    }

    /// The members of the report's `stats`.
    pub(crate) fn stats(&self) -> Vec<(String, Value)> {
        let of = |tally: &Tally| {
            let in_ms =
                |time: Duration| (tally.latency.count() > 0).then(|| time.as_micros() as f64 / 1000.0);
            let percentiles =
                [("min", 0.0), ("p50", 50.0), ("p90", 90.0), ("p99", 99.0), ("p99.9", 99.9), ("max", 100.0)];
            let times = percentiles.map(|(key, percent)| (key, tally.latency.percentile(percent)));
            let times = times.into_iter().chain([("mean", tally.latency.mean())]);
            let members = [
                ("requests", json!(tally.requests())),
                ("errors", json!(tally.errors())),
                ("per_second", json!((tally.per_second * 1000.0).round() / 1000.0)),
                ("latency_ms", times.map(|(key, time)| (key, in_ms(time))).collect()),
                ("failures", Kind::ALL.iter().map(|(kind, key, _)| (*key, tally.count(*kind))).collect()),
            ];
            members.map(|(key, value)| (key.to_owned(), value))
        };
        let tools = self.tools.iter().map(|(name, tally)| (name, Value::from_iter(of(tally))));
        of(&self.total()).into_iter().chain([("tools".into(), tools.collect())]).collect()
    }
}
