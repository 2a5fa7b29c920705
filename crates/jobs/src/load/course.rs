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
    /// These four are of the moment that is under way.
    since: Duration,
    latest: Duration,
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
            latest: Duration::ZERO,
            latency: Latency::default(),
            errors: 0,
        }
    }

    pub fn note(&mut self, began: Instant, ended: Instant, has_failed: bool) {
        let now = ended - *self.started.get_or_insert(began);
        self.latest = now;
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
            let mut start = 0.0;
            let joined =
                self.moments.as_chunks().0.iter().map(|[first, second]| {
                    joined(std::mem::replace(&mut start, second.seconds), first, second)
                });
            (self.moments, self.interval) = (joined.collect(), self.interval * 2);
        }
    }

    pub fn take(&mut self) -> Vec<Moment> {
        let span = self.latest.saturating_sub(self.since);
        if self.latency.count() > 0 && !span.is_zero() {
            self.close(self.latest);
            // The rate over a sliver of time says nothing by itself.
            if span < self.interval / 2
                && let [earlier @ .., before, last] = &mut self.moments[..]
            {
                *before = joined(earlier.last().map_or(0.0, |moment| moment.seconds), before, last);
                self.moments.pop();
            }
        }
        std::mem::take(&mut self.moments)
    }
}

/// Each counts by its length. The higher p99 stays, so that no stall is smoothed away.
fn joined(start: f64, first: &Moment, second: &Moment) -> Moment {
    let share = (first.seconds - start) / (second.seconds - start).max(f64::EPSILON);
    let mean =
        |of: fn(&Moment) -> f64| ((of(first) * share + of(second) * (1.0 - share)) * 1000.0).round() / 1000.0;
    Moment {
        seconds: second.seconds,
        per_second: mean(|moment| moment.per_second),
        errors_per_second: mean(|moment| moment.errors_per_second),
        p50_ms: mean(|moment| moment.p50_ms),
        p99_ms: first.p99_ms.max(second.p99_ms),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_moments_add_up_to_every_error_to_the_very_last() {
        let (mut course, start) = (Course::new(), Instant::now());
        let times = (1..=3001).map(|at| if at < 1000 { at * 10 } else { at * 10 + 5000 });
        for ended in times.map(|millis| start + Duration::from_millis(millis)) {
            course.note(start, ended, true);
        }
        let (moments, mut since) = (course.take(), 0.0);
        let errors = moments.iter().map(|moment| {
            moment.errors_per_second * (moment.seconds - std::mem::replace(&mut since, moment.seconds))
        });
        assert_eq!(errors.sum::<f64>().round(), 3001.0);
    }
}
