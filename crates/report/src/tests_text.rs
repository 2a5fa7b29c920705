//! A run of tests for a person: a line for each file, the failures, what was left out, and the coverage.

use std::time::Duration;

use seatrial_rules::Severity;
use seatrial_wire::text::{self, count, escape_line};

use crate::{
    case::{Case, Status},
    coverage::{Coverage, some_of},
    failure_text::render_details,
    model::{Report, ReportedFinding},
    style::{BAD, BOLD, DIM, DOUBTFUL, GOOD, paint},
    text::{TextOptions, render_finding, verdict},
};

/// One fault can fail thousands of tests.
pub(crate) const MOST_FAILURES_SHOWN: usize = 50;

pub(crate) fn render(report: &Report, options: TextOptions) -> String {
    let groups = groups(report);
    let width = groups.iter().map(|group| title(group[0]).chars().count()).max().unwrap_or_default();
    let mut blocks = vec![groups.iter().map(|group| group_line(group, width)).collect::<String>()];
    let troubled: Vec<_> =
        report.cases.iter().filter(|case| case.status == Status::Failed || case.flaky).collect();
    blocks.extend(troubled.iter().take(MOST_FAILURES_SHOWN).map(|case| failure_block(case)));
    if let more @ 1.. = troubled.len().saturating_sub(MOST_FAILURES_SHOWN) {
        blocks
            .push(format!("{more} more are left out here; --report json=FILE or junit=FILE has them all.\n"));
    }
    for finding in loose_findings(report).filter(|finding| options.notes || finding.severity > Severity::Note)
    {
        let server = (report.servers.len() > 1).then(|| format!("{}: ", escape_line(&finding.server)));
        blocks.push(server.unwrap_or_default() + &render_finding(finding));
    }
    blocks.extend([expected_failures(report), not_run(report)]);
    blocks.extend(coverage_blocks(&report.coverage));
    blocks.push(
        report
            .remarks
            .iter()
            .map(|remark| format!("{}: {}\n", paint(DOUBTFUL, "note"), escape_line(remark)))
            .collect(),
    );
    blocks.push(closing_line(report) + "\n");
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

/// Those that no failed test tells of.
pub(crate) fn loose_findings(report: &Report) -> impl Iterator<Item = &ReportedFinding> {
    report.findings.iter().filter(|finding| !report.cases.iter().any(|case| case.shows(finding)))
}

/// The cases of each file on one server in one revision. A test that did not run has not learned its revision.
pub(crate) fn groups(report: &Report) -> Vec<Vec<&Case>> {
    let mut groups: Vec<Vec<&Case>> = Vec::new();
    for case in &report.cases {
        let continues = |group: &&mut Vec<&Case>| {
            group.last().is_some_and(|last| {
                (&last.file, &last.server, last.revision) == (&case.file, &case.server, case.revision)
            })
        };
        match groups.last_mut().filter(continues) {
            Some(group) => group.push(case),
            None => groups.push(vec![case]),
        }
    }
    groups
}

pub(crate) fn title(case: &Case) -> String {
    match (case.file.as_deref(), case.setting()) {
        (Some(file), setting) if setting.is_empty() => file.to_owned(),
        (Some(file), setting) => format!("{file} ({setting})"),
        (None, setting) if setting.is_empty() => case.server.clone(),
        (None, setting) => setting,
    }
}

fn label(status: Status) -> String {
    match status {
        Status::Passed => paint(GOOD, "PASS "),
        Status::Failed => paint(BAD, "FAIL "),
        Status::Skipped => paint(DIM, "SKIP "),
        Status::Error => paint(DOUBTFUL, "ERROR"),
    }
}

pub(crate) fn gravest(group: &[&Case]) -> Status {
    let has = |status: &Status| group.iter().any(|case| case.status == *status);
    [Status::Failed, Status::Error, Status::Passed].into_iter().find(has).unwrap_or(Status::Skipped)
}

fn group_line(group: &[&Case], width: usize) -> String {
    let title = title(group[0]);
    format!("{} {:width$}  {}\n", label(gravest(group)), escape_line(&title), tally(group))
}

/// `5 passed (1 flaky), 2 failed`
pub(crate) fn tally(cases: &[&Case]) -> String {
    let number = |test: &dyn Fn(&Case) -> bool, words: &str| {
        Some(cases.iter().filter(|case| test(case)).count())
            .filter(|n| *n > 0)
            .map(|n| format!("{n} {words}"))
    };
    let unusual = [
        number(&|case| case.flaky, "flaky"),
        number(&|case| case.expected_failure, "by failing as expected"),
    ];
    let unusual = unusual.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let passed = if unusual.is_empty() { "passed".into() } else { format!("passed ({unusual})") };
    let parts = [
        (Status::Passed, passed.as_str()),
        (Status::Failed, "failed"),
        (Status::Error, "without a verdict"),
        (Status::Skipped, "skipped"),
    ];
    let parts = parts.into_iter().filter_map(|(status, words)| number(&|case| case.status == status, words));
    Some(parts.collect::<Vec<_>>().join(", "))
        .filter(|all| !all.is_empty())
        .unwrap_or_else(|| "no tests".into())
}

fn heading(case: &Case) -> String {
    let label = if case.flaky { paint(DOUBTFUL, "FLAKY") } else { label(case.status) };
    format!("{label} {}", paint(BOLD, escape_line(&case.name)))
}

fn failure_block(case: &Case) -> String {
    let setting = Some(case.setting()).filter(|setting| !setting.is_empty());
    let setting =
        setting.map(|setting| paint(DIM, format!(" ({})", escape_line(&setting)))).unwrap_or_default();
    format!("{}{setting}\n{}", heading(case), render_details(case))
}

/// For `--reporter verbose`.
pub fn render_case_line(case: &Case) -> String {
    let took = text::duration(Duration::try_from_secs_f64(case.duration_ms / 1000.0).unwrap_or_default());
    let detail = format!("{}, {}", title(case), case.reason.as_deref().unwrap_or(&took));
    format!("{}  {}\n", heading(case), paint(DIM, escape_line(&detail)))
}

/// For `--reporter dot`.
pub fn render_case_mark(case: &Case) -> String {
    match case.status {
        Status::Passed if case.flaky => paint(DOUBTFUL, '~'),
        Status::Passed if case.expected_failure => paint(DIM, 'x'),
        Status::Passed => ".".into(),
        Status::Failed => paint(BAD, 'F'),
        Status::Skipped => paint(DIM, 's'),
        Status::Error => paint(DOUBTFUL, 'E'),
    }
}

/// Each reason, with the names of the cases that were skipped or have no verdict for it.
pub(crate) fn reasons(report: &Report) -> Vec<(&str, Vec<String>)> {
    let (mut reasons, mut seen) = (Vec::<(&str, Vec<String>)>::new(), std::collections::HashSet::new());
    for case in report.cases.iter().filter(|case| matches!(case.status, Status::Skipped | Status::Error)) {
        let Some(reason) = case.reason.as_deref().filter(|reason| seen.insert((*reason, &case.name))) else {
            continue;
        };
        match reasons.iter_mut().rfind(|(known, _)| *known == reason) {
            Some((_, names)) => names.push(case.name.clone()),
            None => reasons.push((reason, vec![case.name.clone()])),
        }
    }
    reasons
}

/// How each failed, since a known fault may have turned into a worse one.
fn expected_failures(report: &Report) -> String {
    let expected = report
        .cases
        .iter()
        .filter(|case| case.expected_failure)
        .filter_map(|case| Some((case, case.failures.first()?)));
    let mut lines: Vec<_> = expected
        .map(|(case, how)| format!("  {}: {}\n", escape_line(&case.name), escape_line(&how.message)))
        .collect();
    lines.dedup();
    lines.truncate(MOST_FAILURES_SHOWN);
    if lines.is_empty() {
        String::new()
    } else {
        format!("{}\n{}", paint(BOLD, "Failed as expected"), lines.concat())
    }
}

fn not_run(report: &Report) -> String {
    let lines = reasons(report)
        .into_iter()
        .map(|(reason, names)| format!("  {}: {}\n", escape_line(&some_of(&names, 2)), escape_line(reason)));
    match lines.collect::<String>() {
        lines if lines.is_empty() => lines,
        lines => format!("{}\n{lines}", paint(BOLD, "Not checked")),
    }
}

/// One server over several transports has the same coverage on each, which is said once.
fn coverage_blocks(all: &[Coverage]) -> Vec<String> {
    let mut blocks: Vec<(Vec<&str>, String)> = Vec::new();
    for (server, rows) in
        all.iter().map(|coverage| (&coverage.server, coverage.rows())).filter(|(_, rows)| !rows.is_empty())
    {
        let counts = rows.iter().map(|row| format!("{}/{} {}", row.covered, row.total, row.noun));
        let gaps = rows.iter().flat_map(|row| &row.gaps);
        let gaps = gaps.map(|(gap, names)| {
            format!("  {} {}\n", paint(DIM, format!("{gap}:")), escape_line(&some_of(names, 4)))
        });
        let body = format!("{}\n{}", counts.collect::<Vec<_>>().join(", "), gaps.collect::<String>());
        match blocks.iter_mut().find(|(_, known)| *known == body) {
            Some((servers, _)) => servers.push(server),
            None => blocks.push((vec![server], body)),
        }
    }
    let blocks = blocks.into_iter().map(|(servers, body)| {
        let of = if servers.len() < all.len() {
            format!(" of {}", escape_line(&servers.join(", ")))
        } else {
            String::new()
        };
        format!("{} {body}", paint(BOLD, format!("Coverage{of}:")))
    });
    blocks.collect()
}

pub(crate) fn closing_line(report: &Report) -> String {
    let mut parts = vec![format!(
        "{} in {}",
        tally(&report.cases.iter().collect::<Vec<_>>()),
        text::duration(report.duration)
    )];
    for severity in [Severity::Error, Severity::Warning] {
        let number = loose_findings(report)
            .filter(|finding| finding.severity == severity && !finding.means_no_verdict())
            .count();
        parts.extend((number > 0).then(|| count(number, &format!("server {severity}"))));
    }
    parts.extend(report.short_of_coverage().map(|coverage| {
        let of = if report.coverage.len() > 1 { format!(" of {}", coverage.server) } else { String::new() };
        format!("coverage{of} is {}%, below {}%", coverage.percent, report.min_coverage.unwrap_or_default())
    }));
    parts.extend(report.shard.iter().map(|shard| format!("shard {}/{}", shard.number, shard.of)));
    parts.extend(report.stopped.clone());
    format!("{}: {}", verdict(report), escape_line(&parts.join("; ")))
}
