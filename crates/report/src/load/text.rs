//! The report of `load`, for a person.

use std::time::Duration;

use seatrial_rules::Severity;
use seatrial_wire::text::{self, escape_line};

use super::{Figures, Latency, Load, Step, Tally, Usage, grouped, rate, time};
use crate::{
    Report, Status,
    style::{ACCENT, BAD, BOLD, DIM, DOUBTFUL, GOOD, paint, sparkline},
    text::{TextOptions, heading, not_checked, render_finding, verdict},
};

const BAR_WIDTH: f64 = 40.0;
const MOST_BARS: usize = 12;
/// The bounds of a histogram's bars in each power of ten. The first that needs few enough bars is used.
const SCALES: [&[u64]; 3] = [&[10, 15, 20, 30, 50, 70], &[10, 20, 50], &[10]];

pub(crate) fn render(report: &Report, load: &Load, options: TextOptions) -> String {
    let mut blocks = figure_blocks(report, load);
    let findings =
        report.findings.iter().filter(|finding| options.notes || finding.severity > Severity::Note);
    blocks.extend(findings.map(render_finding));
    blocks.push(
        report.cases.iter().filter(|case| case.status != Status::Skipped).map(threshold_line).collect(),
    );
    blocks.extend(not_checked(
        "Not run",
        report.cases.iter().filter(|case| case.status == Status::Skipped),
        &[],
    ));
    blocks.push(report.remarks.iter().map(|remark| format!("{}\n", escape_line(remark))).collect());
    blocks.push(closing_line(report, load) + "\n");
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn figure_blocks(report: &Report, load: &Load) -> Vec<String> {
    let (total, mut head) = (load.figures.total(), report.servers.iter().map(heading).collect::<String>());
    let Some(server) = report.servers.first().filter(|_| total.requests() > 0) else { return vec![head] };
    if let (Some(transport), Some(revision)) = (server.transport, server.revisions.first()) {
        head = format!("{} over {transport}, {revision}: {}\n", head.trim_end(), escape_line(&load.pace));
    }
    let steps = load.ramp.iter().flat_map(|ramp| &ramp.steps).map(|step| format!("  {}\n", step_line(step)));
    let mut blocks = vec![
        head,
        steps.collect(),
        table(&load.figures, &total),
        histogram(&total.latency),
        usage(&load.usage),
    ];
    let steps = [&load.figures].into_iter().chain(load.ramp.iter().flat_map(|ramp| &ramp.breaking));
    let at_rate = |figures: &Figures| {
        figures.rate.filter(|_| load.ramp.is_some()).map(|asked| format!(" at {}", rate(asked)))
    };
    let steps = steps.map(|figures| (figures, at_rate(figures).unwrap_or_default()));
    for (figures, at) in
        load.warmup.iter().map(|figures| (figures, " during the warm-up".into())).chain(steps)
    {
        for (tool, tally) in &figures.tools {
            blocks.extend(tally.failures.iter().map(|(kind, failures)| {
                let first = if failures.count > 1 { "; the first" } else { "" };
                let title =
                    paint(BAD, format!("{} in {}{at}", kind.counted(failures.count), escape_line(tool)));
                let evidence = failures
                    .evidence
                    .iter()
                    .map(|line| format!("  {} {}\n", paint(DIM, "|"), escape_line(line)));
                format!(
                    "{title}{first}: {}\n{}",
                    escape_line(&failures.message),
                    evidence.collect::<String>()
                )
            }));
        }
    }
    blocks
}

fn threshold_line(case: &crate::Case) -> String {
    let mark = match case.status {
        Status::Passed => paint(GOOD, "held  "),
        Status::Failed => paint(BAD, "broken"),
        _ => paint(DOUBTFUL, "unsure"),
    };
    format!(
        "{mark} {}: {}\n",
        escape_line(&case.name),
        escape_line(case.reason.as_deref().unwrap_or_default())
    )
}

fn table(figures: &Figures, total: &Tally) -> String {
    let all = (figures.tools.len() > 1).then_some(("all", total));
    let rows: Vec<_> = figures.tools.iter().map(|(name, tally)| (name.as_str(), tally)).chain(all).collect();
    let name_of = |name: &str| escape_line(&text::clip(name, 32)).into_owned();
    let width = rows.iter().map(|(name, _)| name_of(name).chars().count()).max().unwrap_or_default();
    let line = |name: &str, cells: [String; 7]| {
        format!("  {name:width$}{}", cells.map(|cell| format!(" {cell:>10}")).concat())
    };
    let head = line("", ["requests", "errors", "rate", "p50", "p90", "p99", "max"].map(String::from));
    let rows = rows.iter().map(|(name, tally)| {
        let [p50, p90, p99, max] = [50.0, 90.0, 99.0, 100.0].map(|percent| match tally.latency.count() {
            0 => "-".into(),
            _ => time(tally.latency.percentile(percent)),
        });
        let cells =
            [grouped(tally.requests()), grouped(tally.errors()), rate(tally.per_second), p50, p90, p99, max];
        line(&name_of(name), cells) + "\n"
    });
    format!("{}\n{}", paint(DIM, head), rows.collect::<String>())
}

fn histogram(latency: &Latency) -> String {
    let [least, most] = [0.0, 100.0].map(|percent| latency.percentile(percent).as_micros() as u64);
    let bounds_by = |scale: &[u64]| {
        let all = (0..15).flat_map(|power| scale.iter().map(move |step| step * 10_u64.pow(power)));
        let mut bounds: Vec<_> = all.filter(|bound| *bound > least).collect();
        bounds.truncate(bounds.iter().position(|bound| *bound > most).map_or(0, |last| last + 1));
        bounds
    };
    let bounds = SCALES.into_iter().map(bounds_by).find(|bounds| bounds.len() <= MOST_BARS);
    let bounds = bounds.unwrap_or_else(|| bounds_by(&[10]));
    let mut counts = vec![0_u64; bounds.len()];
    for (micros, count) in latency.buckets() {
        let bar = counts.get_mut(bounds.partition_point(|bound| *bound <= micros.min(most)));
        bar.into_iter().for_each(|sum| *sum = sum.saturating_add(count));
    }
    let tallest = counts.iter().copied().max().unwrap_or_default().max(1) as f64;
    let bars = bounds.iter().zip(counts).map(|(bound, count)| {
        let bar = "█".repeat((count as f64 / tallest * BAR_WIDTH).round() as usize);
        let bar = if bar.is_empty() && count > 0 { "▏".into() } else { bar };
        let bound = format!(
            "< {}",
            time(Duration::from_micros(*bound))
                .replace(".00 ", " ")
                .replace(".0 ", " ")
                .replace(".50 ", ".5 ")
        );
        format!("  {bound:>9} {} {}\n", paint(ACCENT, bar), paint(DIM, grouped(count)))
    });
    bars.collect()
}

fn usage(samples: &[Usage]) -> String {
    let [first, .., last] = samples else { return String::new() };
    let memory: Vec<_> = samples.iter().map(|sample| sample.memory_bytes as f64).collect();
    let share = |from: &Usage, to: &Usage| {
        (to.cpu_seconds - from.cpu_seconds).max(0.0) * 100.0 / (to.seconds - from.seconds)
    };
    let cpu: Vec<_> = samples.windows(2).map(|pair| share(&pair[0], &pair[1])).collect();
    let size = |bytes: f64| format!("{:.1} MiB", bytes / f64::from(1 << 20));
    let peak = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
    format!(
        "  server's memory  {}  {} to {}, at most {}\n  server's CPU     {}  {:.0}% of a core on average\n",
        sparkline(&memory[1..], peak(&memory)),
        size(memory[0]),
        size(last.memory_bytes as f64),
        size(peak(&memory)),
        sparkline(&cpu, peak(&cpu).max(100.0)),
        share(first, last),
    )
}

fn step_line(step: &Step) -> String {
    let p99 = time(Duration::try_from_secs_f64(step.p99_ms / 1000.0).unwrap_or_default());
    let outcome = step.broke.as_ref().map_or("held".into(), |why| format!("broke: {}", escape_line(why)));
    format!("{:>10}  p99 {p99:>8}  {outcome}", rate(step.rate))
}

/// What is shown while the load goes on.
pub fn progress_line(figures: &Figures, elapsed: Duration, lately: f64, under_way: u64) -> String {
    let total = figures.total();
    let [p50, p99] = [50.0, 99.0].map(|percent| time(total.latency.percentile(percent)));
    format!(
        "{} s  {} requests  {}  p50 {p50}  p99 {p99}  {} failed  {under_way} under way",
        elapsed.as_secs(),
        grouped(total.requests()),
        rate(lately),
        grouped(total.errors())
    )
}

pub(crate) fn closing_line(report: &Report, load: &Load) -> String {
    let total = load.figures.total();
    let what = match load.ramp.as_ref().filter(|ramp| !ramp.steps.is_empty()).map(|ramp| ramp.held_rate) {
        Some(Some(held)) => format!("the last rate that held is {}", paint(BOLD, rate(held))),
        Some(None) => "no rate held".into(),
        None if total.requests() == 0 => "no request was counted".into(),
        None => format!(
            "{} request{} in {}, {} failed",
            grouped(total.requests()),
            if total.requests() == 1 { "" } else { "s" },
            text::duration(Duration::try_from_secs_f64(load.figures.seconds).unwrap_or_default()),
            if total.errors() == 0 { "none".into() } else { grouped(total.errors()) },
        ),
    };
    let stopped = report.stopped.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
    format!("{}: {what}{stopped}", verdict(report))
}
