//! Markdown, for a pull request or a job summary. Others' text is only ever in code spans and blocks.

use seatrial_rules::Severity;
use seatrial_wire::text::escape_line;

use crate::{
    case::Status,
    coverage::some_of,
    failure_text::render_details,
    model::Report,
    style::plain,
    tests_text::{MOST_FAILURES_SHOWN, groups, loose_findings, reasons, tally, title},
    text::{TextOptions, closing_line, render_finding},
};

pub fn render_markdown(report: &Report, options: TextOptions) -> String {
    if report.is_of_contracts() {
        return crate::changelog::render_markdown(report);
    }
    if let Some(eval) = &report.eval {
        return crate::eval::markdown::render(report, eval, options);
    }
    let mut blocks =
        vec![format!("## seatrial {}", report.command), prose(&plain(&closing_line(report, options)))];
    if report.load.is_some() {
        blocks.push(fenced_as("text", &crate::render_text(report, options)));
        return blocks.join("\n\n") + "\n";
    }
    let rows =
        groups(report).into_iter().map(|group| format!("| {} | {} |", cell(&title(group[0])), tally(&group)));
    blocks.extend(table(if report.is_of_tests() { "| Suite | Tests |" } else { "| Server | Steps |" }, rows));
    let troubled = report.cases.iter().filter(|case| !case.failures.is_empty() && !case.expected_failure);
    for case in troubled.clone().take(MOST_FAILURES_SHOWN) {
        let label = if case.status == Status::Failed { "Failed" } else { "Flaky" };
        blocks.push(format!("### {label}: {} in {}", span(&case.name), span(&title(case))));
        blocks.push(fenced_as("text", &render_details(case)));
    }
    if let more @ 1.. = troubled.count().saturating_sub(MOST_FAILURES_SHOWN) {
        blocks.push(format!("{more} more are left out here."));
    }
    for finding in loose_findings(report).filter(|finding| options.notes || finding.severity > Severity::Note)
    {
        blocks.push(format!("### {} in {}", span(&finding.rule), span(&finding.server)));
        blocks.push(fenced_as("text", &render_finding(finding)));
    }
    let rows = reasons(report)
        .into_iter()
        .map(|(why, names)| format!("| {} | {} |", cell(&some_of(&names, 5)), cell(why)));
    blocks.extend(table("| Not checked | Why |", rows));
    for coverage in &report.coverage {
        let rows = coverage.rows().into_iter().map(|row| {
            let gaps = row.gaps.iter().map(|(gap, names)| format!("{gap}: {}", cell(&some_of(names, 20))));
            format!(
                "| {} | {}/{} | {} |",
                row.noun,
                row.covered,
                row.total,
                gaps.collect::<Vec<_>>().join("; ")
            )
        });
        blocks.extend(table(&format!("| Coverage of {} | Exercised | Gaps |", cell(&coverage.server)), rows));
    }
    let rows = crate::faults::lines(report).into_iter().map(|line| format!("| {} |", cell(&line)));
    blocks.extend(table("| How the client coped |", rows));
    blocks.extend(report.remarks.iter().map(|remark| format!("Note: {}", span(remark))));
    blocks.join("\n\n") + "\n"
}

pub(crate) fn table(header: &str, rows: impl Iterator<Item = String>) -> Option<String> {
    let columns = header.replace("\\|", "").matches('|').count() - 1;
    let rows: Vec<_> = rows.collect();
    (!rows.is_empty()).then(|| format!("{header}\n|{}\n{}", "---|".repeat(columns), rows.join("\n")))
}

/// More backticks than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(least.max(longest + 1))
}

pub(crate) fn span(text: &str) -> String {
    let (text, fence) = (escape_line(text), fence(text, 1));
    let pad = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

pub(crate) fn cell(text: &str) -> String {
    span(text).replace('|', "\\|")
}

pub(crate) fn fenced_as(language: &str, styled: &str) -> String {
    let fence = fence(styled, 3);
    format!("{fence}{language}\n{}{fence}", plain(styled))
}

pub(crate) fn prose(text: &str) -> String {
    text.chars().flat_map(|c| "\\`*_[]<>|~&#!@".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
