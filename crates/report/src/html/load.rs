//! The figures of `load`, with plots.

use std::time::Duration;

use super::{
    block,
    chart::{Line, chart},
    escape,
    report::{card, table, tiles},
};
use crate::load::{Load, Moment, Tally, grouped, rate, time};

const PERCENTILES: [f64; 4] = [50.0, 90.0, 99.0, 100.0];
/// The percentile plot goes as far as 99.99.
const NINES: usize = 4;

fn in_ms(ms: f64) -> String {
    time(Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default())
}

pub(super) fn render(load: &Load) -> String {
    let total = load.figures.total();
    if total.requests() == 0 {
        return String::new();
    }
    let [p50, p90, p99, max] = PERCENTILES.map(|percent| time(total.latency.percentile(percent)));
    let facts = [
        ("requests", grouped(total.requests())),
        ("failed", grouped(total.errors())),
        ("rate", rate(total.per_second)),
        ("p50", p50),
        ("p90", p90),
        ("p99", p99),
        ("max", max),
    ];
    let tools = load.figures.tools.iter().map(|(name, tally)| {
        let counts =
            [name.clone(), grouped(tally.requests()), grouped(tally.errors()), rate(tally.per_second)];
        counts.into_iter().chain(PERCENTILES.map(|percent| time(tally.latency.percentile(percent)))).collect()
    });
    let steps = load.ramp.iter().flat_map(|ramp| &ramp.steps).map(|step| {
        vec![
            rate(step.rate),
            rate(step.per_second),
            in_ms(step.p99_ms),
            grouped(step.errors),
            step.broke.clone().unwrap_or("held".into()),
        ]
    });
    let stretches =
        load.warmup.iter().chain([&load.figures]).chain(load.ramp.iter().flat_map(|ramp| &ramp.breaking));
    let failures = stretches.flat_map(|figures| &figures.tools).flat_map(|(tool, tally)| {
        tally.failures.iter().map(move |(kind, failures)| {
            let (count, evidence) = (kind.counted(failures.count), failures.evidence.join("\n"));
            let evidence = if evidence.is_empty() { evidence } else { block(&evidence) };
            format!(
                r#"<div class="finding bad"><p><b>{count} in {}</b>: {}</p>{evidence}</div>"#,
                escape(tool),
                escape(&failures.message)
            )
        })
    });
    [
        tiles(&facts),
        card(
            &format!("With {}", load.pace),
            &format!(
                r#"<div class="halves">{}{}{}</div>"#,
                over_time(&load.course),
                percentiles(&total),
                usage(load)
            ),
        ),
        card("Steps", &table(&["asked", "reached", "p99", "errors", ""], steps)),
        card("Tools", &table(&["", "requests", "errors", "rate", "p50", "p90", "p99", "max"], tools)),
        card("Failures", &failures.collect::<String>()),
    ]
    .concat()
}

fn seconds_up_to(end: f64) -> [(f64, String); 3] {
    [0.0, end / 2.0, end].map(|at| (at, format!("{} s", (at * 10.0).round() / 10.0)))
}

fn over_time(course: &[Moment]) -> String {
    let Some(ticks) = course.last().map(|last| seconds_up_to(last.seconds)) else { return String::new() };
    let line = |name, tone, of: fn(&Moment) -> f64| Line {
        name,
        tone,
        points: course.iter().map(|moment| (moment.seconds, of(moment))).collect(),
    };
    let rates = [
        line("all", "accent", |moment| moment.per_second),
        line("failed", "bad", |moment| moment.errors_per_second),
    ];
    let has_failures = course.iter().any(|moment| moment.errors_per_second > 0.0);
    let latencies =
        [line("p50", "accent", |moment| moment.p50_ms), line("p99", "other", |moment| moment.p99_ms)];
    chart("Throughput, with any warm-up", &rates[..1 + usize::from(has_failures)], &ticks, rate)
        + &chart("Latency, with any warm-up", &latencies, &ticks, in_ms)
}

fn percentiles(total: &Tally) -> String {
    let points = (0..=NINES * 20).map(|step| step as f64 / 20.0).map(|nines| {
        (nines, total.latency.percentile(100.0 - 100.0 / 10_f64.powf(nines)).as_secs_f64() * 1000.0)
    });
    let ticks = ["min", "p90", "p99", "p99.9", "p99.99"]
        .into_iter()
        .zip(0..)
        .map(|(name, nines)| (f64::from(nines), name.to_owned()));
    chart(
        "Latency by percentile",
        &[Line { name: "", tone: "accent", points: points.collect() }],
        &ticks.collect::<Vec<_>>(),
        in_ms,
    )
}

fn usage(load: &Load) -> String {
    let Some(ticks) = load.usage.last().map(|last| seconds_up_to(last.seconds)) else { return String::new() };
    let memory =
        load.usage.iter().map(|sample| (sample.seconds, sample.memory_bytes as f64 / f64::from(1 << 20)));
    let cpu = load.usage.windows(2).map(|pair| {
        (
            pair[1].seconds,
            (pair[1].cpu_seconds - pair[0].cpu_seconds).max(0.0) * 100.0
                / (pair[1].seconds - pair[0].seconds),
        )
    });
    chart(
        "The server's memory",
        &[Line { name: "", tone: "accent", points: memory.collect() }],
        &ticks,
        |mib| format!("{mib} MiB"),
    ) + &chart(
        "The server's CPU, of one core",
        &[Line { name: "", tone: "accent", points: cpu.collect() }],
        &ticks,
        |share| format!("{share}%"),
    )
}
