//! The reports of `lock` and `diff`, as text and as Markdown.

use seatrial_rules::{
    Severity,
    catalogue::{LIST_INCOMPLETE, REPLAY_FAILED},
};
use seatrial_wire::text::{count, duration, escape_line};

use crate::{
    case::{Case, Status},
    markdown::{fenced_as, prose, span},
    model::{Report, ReportedFinding, ServerSummary},
    style::{self, ADDED, BOLD, DIM, REMOVED, paint, plain},
    text::{TextOptions, heading, not_checked, render_finding, verdict},
};

pub(crate) const SECTIONS: [(Severity, &str); 3] = [
    (Severity::Error, "Breaks callers"),
    (Severity::Warning, "May change what the model does"),
    (Severity::Note, "Compatible"),
];
const MOST_NOTES_SHOWN: usize = 20;
/// A comment on GitHub holds 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 60_000;

fn is_change(finding: &ReportedFinding) -> bool {
    finding.rule.starts_with("contract/") && ![LIST_INCOMPLETE.id, REPLAY_FAILED.id].contains(&&*finding.rule)
}

/// One server's part of a report.
struct Part<'a> {
    changes: Vec<&'a ReportedFinding>,
    /// Why it could not be compared.
    faults: Vec<&'a ReportedFinding>,
    cases: Vec<&'a Case>,
}

impl<'a> Part<'a> {
    fn of(report: &'a Report, server: &ServerSummary) -> Self {
        let (changes, faults) = report
            .findings
            .iter()
            .filter(|finding| finding.server == server.name)
            .partition(|one| is_change(one));
        Self {
            changes,
            faults,
            cases: report.cases.iter().filter(|case| case.server == server.name).collect(),
        }
    }

    fn sections(&self) -> impl Iterator<Item = (&'static str, Vec<&'a ReportedFinding>)> {
        let of = |severity| {
            self.changes.iter().copied().filter(|change| change.severity == severity).collect::<Vec<_>>()
        };
        SECTIONS
            .into_iter()
            .map(move |(severity, title)| (title, of(severity)))
            .filter(|(_, changes)| !changes.is_empty())
    }

    fn with(&self, statuses: &[Status]) -> impl Iterator<Item = (&'a str, &'a str)> {
        let cases = self.cases.iter().filter(|case| statuses.contains(&case.status));
        cases.filter_map(|case| Some((case.name.as_str(), case.reason.as_deref()?)))
    }
}

pub(crate) fn render(report: &Report, options: TextOptions) -> String {
    let (mut blocks, is_lock) = (Vec::new(), report.command == "lock");
    for server in &report.servers {
        let part = Part::of(report, server);
        let shapes = part
            .with(&[Status::Passed])
            .map(|(name, what)| format!("  {}: {}\n", escape_line(name), escape_line(what)));
        blocks.push(heading(server) + &shapes.collect::<String>());
        blocks.extend(part.faults.iter().map(|fault| render_finding(fault)));
        for (title, changes) in part.sections() {
            let most = if changes[0].severity == Severity::Note && !options.notes {
                MOST_NOTES_SHOWN
            } else {
                usize::MAX
            };
            let rest = (changes.len() > most)
                .then(|| format!("  and {} more (see --notes)\n", changes.len() - most));
            let lines: String =
                changes.iter().take(most).map(|change| render_change(change)).chain(rest).collect();
            blocks.push(format!("{}\n{lines}", paint(style::of(changes[0].severity), title)));
        }
        blocks.extend(not_checked(
            if is_lock { "No shape" } else { "Not checked" },
            part.cases.iter().copied(),
            &[],
        ));
    }
    let remarks: String =
        report.remarks.iter().map(|remark| escape_line(remark).into_owned() + "\n").collect();
    blocks.extend(Some(remarks).filter(|remarks| !remarks.is_empty()));
    let accept: String = report
        .accept
        .iter()
        .map(|line| format!("{} {}\n", paint(DIM, "To accept:"), escape_line(line)))
        .collect();
    blocks.push(format!("{}\n{accept}", closing_line(report)));
    blocks.join("\n")
}

fn render_change(change: &ReportedFinding) -> String {
    let evidence = change
        .evidence
        .iter()
        .map(|line| format!("    {} {}\n", paint(DIM, "|"), highlighted(&escape_line(line))));
    format!(
        "  {}  {}\n{}",
        escape_line(&change.message),
        paint(DIM, format!("[{}]", change.rule)),
        evidence.collect::<String>()
    )
}

/// Colours the runs of a word diff.
fn highlighted(line: &str) -> String {
    [("[-", "-]", REMOVED), ("{+", "+}", ADDED)].into_iter().fold(
        line.to_owned(),
        |line, (open, close, style)| {
            let mut pieces = line.split(open);
            let first = pieces.next().unwrap_or_default().to_owned();
            pieces.fold(first, |all, piece| match piece.split_once(close) {
                Some((run, rest)) => all + &paint(style, format!("{open}{run}{close}")) + rest,
                None => all + open + piece,
            })
        },
    )
}

pub(crate) fn closing_line(report: &Report) -> String {
    let stopped = report.stopped.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
    let summary = match report.stats.get("lockfile").and_then(|path| path.as_str()).map(escape_line) {
        Some(path) if report.stats.get("written").is_some_and(|written| written == true) => {
            return format!("{} {path} in {}", paint(BOLD, "Wrote"), duration(report.duration));
        }
        Some(path) if report.ok => return format!("{path} is {}", paint(BOLD, "up to date")),
        Some(path) => format!("{path} was not written"),
        None => totals(report),
    };
    format!("{}: {summary}, in {}{stopped}", verdict(report), duration(report.duration))
}

fn totals(report: &Report) -> String {
    let number = |severity| {
        report.findings.iter().filter(|finding| finding.severity == severity && is_change(finding)).count()
    };
    let kinds = [
        (Severity::Error, "breaking change"),
        (Severity::Warning, "warning"),
        (Severity::Note, "compatible change"),
    ];
    let mut totals: Vec<_> = kinds
        .into_iter()
        .filter(|(severity, _)| number(*severity) > 0)
        .map(|(severity, noun)| count(number(severity), noun))
        .collect();
    if report.findings.iter().any(|finding| !is_change(finding))
        || report.cases.iter().any(|case| case.status == Status::Error)
    {
        totals.push("not everything could be compared".into());
    }
    if totals.is_empty() { "no change".into() } else { totals.join(", ") }
}

pub(crate) fn render_markdown(report: &Report) -> String {
    let (mut blocks, mut room, mut left_out) =
        (Vec::new(), MAX_MARKDOWN_BYTES / report.servers.len().max(1), 0);
    let share = room;
    for server in &report.servers {
        let part = Part::of(report, server);
        let own = server.implementation.as_deref();
        blocks.push(match server.name.as_str() {
            "default" => format!("### {}", span(own.unwrap_or(&server.target))),
            name => format!(
                "### {}{}",
                span(name),
                own.map(|own| format!(" ({})", span(own))).unwrap_or_default()
            ),
        });
        blocks.extend(part.faults.iter().map(|fault| fenced_as("text", &render_finding(fault))));
        let sections =
            part.sections().map(|(title, changes)| (title, changes.into_iter().map(bullet).collect()));
        let facts = [("Results", [Status::Passed; 2]), ("Not checked", [Status::Skipped, Status::Error])]
            .map(|(title, statuses)| {
                (
                    title,
                    part.with(&statuses)
                        .map(|(name, why)| format!("- {}: {}\n", span(name), with_spans(why)))
                        .collect::<Vec<_>>(),
                )
            });
        blocks.extend(
            (report.command == "diff" && part.changes.is_empty() && part.faults.is_empty())
                .then(|| "No change.".to_owned()),
        );
        for (title, mut bullets) in sections.chain(facts) {
            let all = bullets.len();
            bullets.retain(|bullet| room.checked_sub(bullet.len()).map(|left| room = left).is_some());
            left_out += all - bullets.len();
            blocks.extend(
                (!bullets.is_empty()).then(|| format!("#### {title}\n\n{}", bullets.concat().trim_end())),
            );
        }
        room += share;
    }
    blocks.extend(
        (left_out > 0).then(|| format!("{left_out} more are left out here. The JSON report has them all.")),
    );
    blocks.extend(report.remarks.iter().map(|remark| format!("Note: {}", span(remark))));
    if !report.accept.is_empty() {
        let lines: String = report.accept.iter().map(|line| escape_line(line).into_owned() + "\n").collect();
        blocks.extend(["To accept these changes, run:".to_owned(), fenced_as("sh", &lines)]);
    }
    let title = if report.command == "diff" { "MCP contract changes" } else { "seatrial lock" };
    format!("## {title}\n\n{}\n\n{}\n", prose(&plain(&closing_line(report))), blocks.join("\n\n"))
}

fn bullet(change: &ReportedFinding) -> String {
    let evidence = change.evidence.iter().map(|line| format!("  - {}\n", span(line)));
    format!("- {}\n{}", with_spans(&change.message), evidence.collect::<String>())
}

/// Our own words have others' between backticks, and those have none in them.
fn with_spans(message: &str) -> String {
    let pieces = message.split('`').enumerate();
    pieces.map(|(at, piece)| if at % 2 == 0 { prose(&escape_line(piece)) } else { span(piece) }).collect()
}
