//! A histogram of times, which can be stored and added to another without loss.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

const SIGNIFICANT_DIGITS: u8 = 3;
/// A year, in microseconds.
const LONGEST: u64 = 365 * 24 * 3600 * 1_000_000;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Latency {
    micros: Histogram<u64>,
    /// Exact, where the histogram rounds.
    max: u64,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    max_us: u64,
    /// The greatest time of each bucket that is not empty, and its count.
    buckets_us: Vec<(u64, u64)>,
}

impl Default for Latency {
    fn default() -> Self {
        Self { micros: Histogram::new(SIGNIFICANT_DIGITS).expect("three digits are allowed"), max: 0 }
    }
}

impl From<Stored> for Latency {
    fn from(stored: Stored) -> Self {
        let mut latency = Self { max: stored.max_us.min(LONGEST), ..Self::default() };
        stored.buckets_us.into_iter().for_each(|(micros, count)| latency.add(micros, count));
        latency
    }
}

impl From<Latency> for Stored {
    fn from(latency: Latency) -> Self {
        Self { max_us: latency.max, buckets_us: latency.buckets().collect() }
    }
}

impl Latency {
    pub fn record(&mut self, time: Duration) {
        let micros = time.as_micros().min(LONGEST.into()) as u64;
        self.max = self.max.max(micros);
        self.add(micros, 1);
    }

    /// The histogram grows to hold any time up to [`LONGEST`].
    fn add(&mut self, micros: u64, count: u64) {
        let _ = self.micros.record_n(micros.min(LONGEST), count.min(u64::MAX - self.count()));
    }

    pub fn absorb(&mut self, other: &Self) {
        self.max = self.max.max(other.max);
        other.buckets().for_each(|(micros, count)| self.add(micros, count));
    }

    pub fn count(&self) -> u64 {
        self.micros.len()
    }

    pub(super) fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        self.micros.iter_recorded().map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
    }

    /// 100 is the longest.
    pub fn percentile(&self, percent: f64) -> Duration {
        Duration::from_micros(self.micros.value_at_percentile(percent).min(self.max))
    }

    pub fn mean(&self) -> Duration {
        Duration::from_micros((self.micros.mean() as u64).min(self.max))
    }
}
