//! `seatrial history`, for a person.

use seatrial_report::{
    health::{State, milliseconds},
    style::{BAD, BOLD, DIM, DOUBTFUL, GOOD, paint},
};
use seatrial_wire::text::{count, escape_line};

use super::{Bucket, Change, Incident, Summary, Time, in_utc, span};

const MOST_SHOWN: usize = 10;

pub(crate) fn when(time: Time) -> String {
    in_utc(time, "%Y-%m-%d %H:%M:%S")
}

impl Incident {
    pub fn length(&self) -> String {
        self.ended.map_or("ongoing".into(), |ended| span(ended - self.began))
    }
}

impl Change {
    pub fn kind(&self) -> &'static str {
        match self.breaking {
            _ if self.changes.is_empty() => "as locked again",
            true => "breaking",
            false => "compatible",
        }
    }
}

impl Summary {
    pub fn trend(&self) -> Option<String> {
        self.trend_percent.map(|percent| {
            if percent.abs() < 10.0 { "steady".into() } else { format!("{percent:+}% lately") }
        })
    }
}

pub fn render(summary: &Summary) -> String {
    let (name, whole) = (paint(BOLD, escape_line(&summary.name)), &summary.whole);
    let (Some(state), Some(first), Some(last)) = (summary.state, summary.first_probe, summary.last_probe)
    else {
        return format!("{name}: no probe in this time\n");
    };
    let others = [
        (whole.unhealthy, State::Unhealthy),
        (whole.unauthorized, State::Unauthorized),
        (whole.degraded, State::Degraded),
    ];
    let others: String = others
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, state)| format!(", {number} {state}"))
        .collect();
    let mut lines = vec![
        format!("{name}: {} at {} UTC", state.painted(), when(last)),
        format!(
            "  uptime     {} ({} in {}{others})",
            whole.uptime().as_deref().unwrap_or("unknown"),
            count(whole.probes, "probe"),
            span(last - first)
        ),
    ];
    if let Some(latency) = whole.latency_ms {
        let [p50, p90, p99, max] = [latency.p50, latency.p90, latency.p99, latency.max].map(milliseconds);
        let trend = summary.trend().map(|trend| format!("; {trend}")).unwrap_or_default();
        lines.push(format!("  latency    p50 {p50}, p90 {p90}, p99 {p99}, max {max}{trend}"));
    }
    lines
        .extend((summary.buckets.len() > 1).then(|| format!("  over time  {}", sparkline(&summary.buckets))));
    let incidents = summary.incidents.iter().map(|incident| {
        format!(
            "{}, {}, {}: {}",
            when(incident.began),
            incident.length(),
            incident.state,
            escape_line(&incident.reason)
        )
    });
    let changes = summary.changes.iter().map(|change| {
        let told: String =
            change.changes.iter().map(|one| format!("\n{:15}{}", "", escape_line(one))).collect();
        format!("{}, {}{told}", when(change.at), change.kind())
    });
    for (label, mut items) in [("incidents", incidents.collect::<Vec<_>>()), ("changes", changes.collect())] {
        if items.len() > MOST_SHOWN {
            items.splice(MOST_SHOWN.., [paint(DIM, "--format json has the earlier ones")]);
        }
        lines.extend(
            items
                .iter()
                .enumerate()
                .map(|(at, item)| format!("  {:11}{item}", if at == 0 { label } else { "" })),
        );
    }
    lines.join("\n") + "\n"
}

/// The median latency by height, with `x` where a probe failed.
fn sparkline(buckets: &[Bucket]) -> String {
    let median = |bucket: &Bucket| bucket.tally.latency_ms.map_or(0.0, |latency| latency.p50);
    let highest = buckets.iter().map(median).fold(f64::MIN_POSITIVE, f64::max);
    let sign = |bucket: &Bucket| {
        let height = seatrial_report::style::HEIGHTS[(median(bucket) / highest * 7.0).round() as usize];
        match bucket.tally.worst() {
            None => " ".into(),
            Some(State::Unhealthy) => paint(BAD, 'x'),
            Some(State::Unauthorized) => paint(DOUBTFUL, '?'),
            Some(State::Degraded) => paint(DOUBTFUL, height),
            Some(State::Healthy) => paint(GOOD, height),
        }
    };
    buckets.iter().map(sign).collect()
}
