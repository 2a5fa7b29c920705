//! The rate and the latency over time, in a bounded number of moments.

use std::time::Duration;

use seatrial_report::load::{Latency, Moment};
use tokio::time::Instant;

const FIRST_INTERVAL: Duration = Duration::from_millis(100);
/// Then each two become one, and they come half as often.
const MOST_MOMENTS: usize = 200;

pub(super) struct Course {
    /// Set by the first request.
    started: Option<Instant>,
    interval: Duration,
    moments: Vec<Moment>,
    /// These three are of the moment that is under way.
    since: Duration,
    latency: Latency,
    errors: u64,
}

impl Course {
    pub fn new() -> Self {
        Self {
            started: None,
            interval: FIRST_INTERVAL,
            moments: Vec::new(),
            since: Duration::ZERO,
            latency: Latency::default(),
            errors: 0,
        }
    }

    pub fn note(&mut self, began: Instant, ended: Instant, has_failed: bool) {
        let now = ended - *self.started.get_or_insert(began);
        self.latency.record(ended - began);
        self.errors += u64::from(has_failed);
        if now >= self.since + self.interval {
            self.close(now);
        }
    }

    fn close(&mut self, now: Duration) {
        let (latency, span) = (
            std::mem::take(&mut self.latency),
            (now - std::mem::replace(&mut self.since, now)).as_secs_f64(),
        );
        let [p50_ms, p99_ms] =
            [50.0, 99.0].map(|percent| latency.percentile(percent).as_micros() as f64 / 1000.0);
        let [per_second, errors_per_second] = [latency.count(), std::mem::take(&mut self.errors)]
            .map(|count| (count as f64 / span * 100.0).round() / 100.0);
        self.moments.push(Moment {
            seconds: now.as_millis() as f64 / 1000.0,
            per_second,
            errors_per_second,
            p50_ms,
            p99_ms,
        });
        if self.moments.len() == MOST_MOMENTS {
            // The higher p99 stays, so that no stall is smoothed away.
            let joined = self.moments.as_chunks().0.iter().map(|[first, second]| Moment {
                seconds: second.seconds,
                per_second: first.per_second.midpoint(second.per_second),
                errors_per_second: first.errors_per_second.midpoint(second.errors_per_second),
                p50_ms: first.p50_ms.midpoint(second.p50_ms),
                p99_ms: first.p99_ms.max(second.p99_ms),
            });
            (self.moments, self.interval) = (joined.collect(), self.interval * 2);
        }
    }

    pub fn take(&mut self) -> Vec<Moment> {
        std::mem::take(&mut self.moments)
    }
}
