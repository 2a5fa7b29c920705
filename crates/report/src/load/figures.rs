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

    /// Whether it is a wrong answer, which no amount of load excuses.
    pub fn is_wrong(self) -> bool {
        matches!(self, Self::Duplicated | Self::Crossed | Self::Assertion)
    }
}

/// Of one tool, or of all.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Tally {
    /// Of every request that was sent, failed or not.
    pub latency: Latency,
    pub failures: BTreeMap<Kind, Failures>,
}

/// Of one kind, with the words of the first.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Failures {
    pub count: u64,
    pub message: String,
    pub evidence: Vec<String>,
}

impl Tally {
    /// With those that came due and were never sent.
    pub fn requests(&self) -> u64 {
        self.latency.count().saturating_add(self.count(Kind::Unsent))
    }

    pub fn errors(&self) -> u64 {
        self.failures.values().fold(0, |sum, failures| sum.saturating_add(failures.count))
    }

    pub fn count(&self, kind: Kind) -> u64 {
        self.failures.get(&kind).map_or(0, |failures| failures.count)
    }

    /// `words` is called only for the first of its kind.
    pub fn fail(&mut self, kind: Kind, count: u64, words: impl FnOnce() -> (String, Vec<String>)) {
        let failures = self.failures.entry(kind).or_insert_with(|| {
            let (message, evidence) = words();
            Failures { count: 0, message, evidence }
        });
        failures.count = failures.count.saturating_add(count);
    }

    fn absorb(&mut self, other: &Self) {
        self.latency.absorb(&other.latency);
        for (kind, more) in &other.failures {
            self.fail(*kind, more.count, || (more.message.clone(), more.evidence.clone()));
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Figures {
    /// The rate that was asked for, if any.
    pub rate: Option<f64>,
    /// In milliseconds since 1970.
    pub started_at: u64,
    pub seconds: f64,
    /// Of the requests that were sent. Copies add theirs up.
    pub per_second: f64,
    /// A request that is no call goes by its method.
    pub tools: BTreeMap<String, Tally>,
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

    pub fn per_second_of(&self, tally: &Tally) -> f64 {
        self.per_second * tally.latency.count() as f64 / self.sent().max(1) as f64
    }

    /// Adds those of a copy that ran at the same time.
    pub(super) fn absorb(&mut self, other: &Self) {
        other.tools.iter().for_each(|(name, tally)| self.tool(name).absorb(tally));
        self.rate = self.rate.zip(other.rate).map(|(ours, theirs)| ours + theirs);
        self.started_at = self.started_at.min(other.started_at);
        (self.seconds, self.per_second) =
            (self.seconds.max(other.seconds), self.per_second + other.per_second);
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
                ("per_second", json!((self.per_second_of(tally) * 1000.0).round() / 1000.0)),
                ("latency_ms", times.map(|(key, time)| (key, in_ms(time))).collect()),
                ("failures", Kind::ALL.iter().map(|(kind, key, _)| (*key, tally.count(*kind))).collect()),
            ];
            members.map(|(key, value)| (key.to_owned(), value))
        };
        let tools = self.tools.iter().map(|(name, tally)| (name, Value::from_iter(of(tally))));
        of(&self.total()).into_iter().chain([("tools".into(), tools.collect())]).collect()
    }
}
