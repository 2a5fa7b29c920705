//! What `--require` demands, and whether figures meet it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Figures, Kind, Tally, grouped, rate, time};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Threshold {
    pub written: String,
    /// `None` is all of them together.
    pub tool: Option<String>,
    pub measure: Measure,
    /// In seconds, requests a second, failures or per cent.
    pub limit: f64,
    pub may_equal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Percentile(f64),
    Mean,
    /// The only one whose limit is a floor.
    Rate,
    /// Without a kind, of all kinds.
    Failures {
        kind: Option<Kind>,
        in_percent: bool,
    },
}

pub struct Reading {
    pub name: String,
    pub holds: bool,
    /// If it does not hold, that may not be the server's doing.
    pub doubt: Option<Doubt>,
    /// What was measured.
    pub found: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    NoRequest,
    OwnDelay,
}

impl Threshold {
    pub fn is_of_latency(&self) -> bool {
        matches!(self.measure, Measure::Percentile(_) | Measure::Mean)
    }

    /// Whether such failures are for this threshold to judge.
    pub fn covers(&self, tool: &str, failure: Kind) -> bool {
        matches!(self.measure, Measure::Failures { kind, .. } if kind.is_none_or(|kind| kind == failure))
            && self.tool.as_deref().is_none_or(|own| own == tool)
    }

    fn read(&self, figures: &Figures, total: &Tally) -> Reading {
        let name = self.written.clone();
        let tally = self.tool.as_ref().map_or(Some(total), |tool| figures.tools.get(tool));
        let Some(tally) = tally.filter(|tally| tally.latency.count() > 0) else {
            return Reading {
                name,
                holds: false,
                doubt: Some(Doubt::NoRequest),
                found: "there was no such request".into(),
            };
        };
        let timed = |took: Duration| (took.as_micros() as f64 / 1e6, time(took));
        let (value, found) = match self.measure {
            Measure::Percentile(percent) => timed(tally.latency.percentile(percent)),
            Measure::Mean => timed(tally.latency.mean()),
            Measure::Rate => (tally.per_second, rate(tally.per_second)),
            Measure::Failures { kind, in_percent } => {
                let failures = kind.map_or(tally.errors(), |kind| tally.count(kind));
                let percent = failures as f64 * 100.0 / tally.requests() as f64;
                let found =
                    format!("{} of {}, or {percent:.2}%", grouped(failures), grouped(tally.requests()));
                (if in_percent { percent } else { failures as f64 }, found)
            }
        };
        let is_within = if self.measure == Measure::Rate { value > self.limit } else { value < self.limit };
        let holds = is_within || self.may_equal && value == self.limit;
        match !holds && self.is_broken_by_delay(value, tally, figures) {
            true => {
                let found = format!("{found}, which seatrial's own delay could account for");
                Reading { name, holds, doubt: Some(Doubt::OwnDelay), found }
            }
            false => Reading { name, holds, doubt: None, found },
        }
    }

    fn is_broken_by_delay(&self, value: f64, tally: &Tally, figures: &Figures) -> bool {
        let longest = figures.own_delay.longest_us as f64 / 1e6;
        // Twice, for those that were under way meanwhile and those that queued behind the late ones.
        let share = (2.0 * figures.own_delay.count as f64 / figures.sent().max(1) as f64).min(1.0);
        match self.measure {
            _ if figures.own_delay.count == 0 => false,
            Measure::Percentile(percent) => {
                let of_the_rest = tally.latency.percentile((percent - share * 100.0).max(0.0));
                value - 2.0 * longest <= self.limit && of_the_rest.as_secs_f64() <= self.limit
            }
            Measure::Mean => value - longest * share <= self.limit,
            Measure::Rate | Measure::Failures { .. } => false,
        }
    }
}

/// One for each threshold, after one for the failures that none of them covers.
pub fn judge<'a>(thresholds: impl Iterator<Item = &'a Threshold> + Clone, figures: &Figures) -> Vec<Reading> {
    let total = figures.total();
    let is_covered = |tool: &str, kind| thresholds.clone().any(|threshold| threshold.covers(tool, kind));
    let uncovered = Kind::ALL.into_iter().filter_map(|(kind, ..)| {
        let tallies = figures.tools.iter().filter(|(tool, _)| !is_covered(tool, kind));
        let count = tallies.fold(0, |sum: u64, (_, tally)| sum.saturating_add(tally.count(kind)));
        (count > 0).then(|| kind.counted(count))
    });
    let uncovered: Vec<_> = uncovered.collect();
    let allows_some =
        thresholds.clone().any(|threshold| matches!(threshold.measure, Measure::Failures { .. }));
    let failures = Reading {
        name: if allows_some { "no other failures" } else { "no failures" }.into(),
        holds: uncovered.is_empty(),
        doubt: None,
        found: if uncovered.is_empty() { "none".into() } else { uncovered.join(", ") },
    };
    let failures = Some(failures).filter(|failures| !allows_some || !failures.holds);
    failures.into_iter().chain(thresholds.clone().map(|threshold| threshold.read(figures, &total))).collect()
}
