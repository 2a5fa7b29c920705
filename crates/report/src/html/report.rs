//! `--report html`: one page, with no script and no other file.

use seatrial_rules::Severity;
use seatrial_wire::text::count;

use super::{block, escape, eval, load, page};
use crate::{
    Case, Coverage, Outcome, Report, ReportedFinding, ServerSummary, Status, TextOptions,
    eval::text::time,
    failure_text::render_details,
    style::plain,
    tests_text::{groups, loose_findings, tally, title},
    text::{closing_line, heading},
};

const POLICY: &str = r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">"#;

pub fn render(report: &Report) -> String {
    let (tone, verdict) = match report.outcome {
        Outcome::Passed => ("good", "Passed"),
        Outcome::Failed => ("bad", "Failed"),
        Outcome::NoVerdict => ("doubtful", "No verdict"),
    };
    let name = format!("seatrial {}", report.command);
    let closing = plain(&closing_line(report, TextOptions { notes: true }));
    let mut body = format!(
        r#"<header class="row"><h1>{}</h1>{}</header><p class="banner {tone}">{}</p>"#,
        escape(&name),
        pill(tone, verdict),
        escape(&closing)
    );
    body.extend(report.servers.iter().map(|server| server_card(report, server)));
    body += &match &report.eval {
        Some(evaluation) => eval::render(report, evaluation),
        None if report.is_of_tests() => {
            groups(report).iter().map(|group| cases(&title(group[0]), group)).collect()
        }
        None => report.servers.iter().map(|server| steps(report, server)).collect(),
    };
    body.extend(report.load.iter().map(load::render));
    body.extend(report.coverage.iter().map(coverage));
    body += &card(
        "To accept the changes",
        &report.accept.iter().map(|command| block(command)).collect::<String>(),
    );
    let remarks = crate::faults::lines(report).into_iter().chain(report.remarks.iter().cloned());
    body +=
        &card("Remarks", &remarks.map(|remark| format!("<p>{}</p>", escape(&remark))).collect::<String>());
    page(&format!("{verdict}: {name}"), POLICY, &body)
}

pub(super) fn pill(tone: &str, words: &str) -> String {
    format!(r#"<span class="pill {tone}">{}</span>"#, escape(words))
}

/// Nothing, if `inside` is nothing.
pub(super) fn card(title: &str, inside: &str) -> String {
    if inside.is_empty() {
        String::new()
    } else {
        format!(r#"<section class="card"><h2>{}</h2>{inside}</section>"#, escape(title))
    }
}

pub(super) fn tiles(facts: &[(&str, String)]) -> String {
    let tiles = facts.iter().map(|(label, fact)| {
        format!(r#"<div><span class="dim">{label}</span><b>{}</b></div>"#, escape(fact))
    });
    format!(r#"<section class="card tiles">{}</section>"#, tiles.collect::<String>())
}

pub(super) fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let cells =
        |row: Vec<String>| row.iter().map(|cell| format!("<td>{}</td>", escape(cell))).collect::<String>();
    let rows: String = rows.map(|row| format!("<tr>{}</tr>", cells(row))).collect();
    let header: String = header.iter().map(|title| format!("<th>{title}</th>")).collect();
    if rows.is_empty() {
        rows
    } else {
        format!(r#"<div class="figures"><table><tr>{header}</tr>{rows}</table></div>"#)
    }
}

fn server_card(report: &Report, server: &ServerSummary) -> String {
    let heading = plain(&heading(server));
    let (name, tested) = heading.split_once('\n').unwrap_or_default();
    let mut inside = format!(r#"<p class="dim mono">{}</p>"#, escape(&server.target));
    inside.extend(tested.lines().map(|line| format!("<p>{}</p>", escape(line.trim()))));
    for (severity, in_contracts) in crate::changelog::SECTIONS {
        let own = loose_findings(report)
            .filter(|finding| finding.server == server.name && finding.severity == severity);
        let own: Vec<_> = own.map(finding).collect();
        let is_open = severity > Severity::Note || report.is_of_contracts();
        let title = if report.is_of_contracts() {
            format!("{in_contracts}: {}", own.len())
        } else {
            count(own.len(), severity.as_str())
        };
        if !own.is_empty() {
            inside += &format!(
                "<details{}><summary><b>{title}</b></summary>{}</details>",
                if is_open { " open" } else { "" },
                own.concat()
            );
        }
    }
    card(name, &inside)
}

fn finding(finding: &ReportedFinding) -> String {
    let tone = ["none", "doubtful", "bad"][finding.severity as usize];
    let spec = finding
        .spec
        .iter()
        .filter(|url| url.starts_with("https://"))
        .map(|url| format!(r#" <a href="{}">Specification</a>"#, escape(url)));
    let subject = (!finding.message.contains(&finding.subject))
        .then(|| format!(r#" <span class="dim">in {}</span>"#, escape(&finding.subject)));
    format!(
        r#"<div class="finding {tone}"><p>{} <b>{}</b>{}</p>{}<p>{}{}</p><p class="dim mono">{}</p></div>"#,
        pill(tone, &finding.rule),
        escape(&finding.message),
        subject.unwrap_or_default(),
        if finding.evidence.is_empty() { String::new() } else { evidence(finding) },
        escape(&finding.help),
        spec.collect::<String>(),
        escape(&finding.reproduce),
    )
}

/// A contract's evidence marks the words that came and went.
fn evidence(finding: &ReportedFinding) -> String {
    let marks = [("{+", "+}", "ins"), ("[-", "-]", "del")]
        .into_iter()
        .filter(|_| finding.rule.starts_with("contract/"));
    marks.fold(block(&finding.evidence.join("\n")), |markup, (opening, closing, tag)| {
        let mut pieces = markup.split(opening);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |done, piece| match piece.split_once(closing) {
            Some((inside, rest)) => format!("{done}<{tag}>{inside}</{tag}>{rest}"),
            None => format!("{done}{opening}{piece}"),
        })
    })
}

/// `more` is markup that goes after its failures.
pub(super) fn case(case: &Case, more: &str) -> String {
    let mark = match case.status {
        Status::Passed if case.flaky => pill("doubtful", "flaky"),
        Status::Passed => pill("good", "passed"),
        Status::Failed => pill("bad", "failed"),
        Status::Skipped => pill("none", "not run"),
        Status::Error => pill("doubtful", "no verdict"),
    };
    let reason = case.reason.as_deref().map(escape).unwrap_or_default();
    let took = if case.duration_ms > 0.0 { time(case.duration_ms) } else { String::new() };
    let line = format!(
        r#"{mark} {} <span class="dim">{reason}</span> <span class="dim end">{took}</span>"#,
        escape(&case.name)
    );
    let inside =
        if case.failures.is_empty() { String::new() } else { block(&plain(&render_details(case))) } + more;
    match inside.is_empty() {
        true => format!(r#"<div class="case"><p class="row">{line}</p></div>"#),
        false => format!(
            r#"<details class="case"{}><summary>{line}</summary>{inside}</details>"#,
            if case.status == Status::Failed { " open" } else { "" }
        ),
    }
}

/// The cases of a command that has no tests.
fn steps(report: &Report, server: &ServerSummary) -> String {
    let own = report.cases.iter().filter(|case| case.server == server.name).map(|case| {
        let revision =
            case.revision.filter(|_| server.revisions.len() > 1).map(|revision| format!(" in {revision}"));
        Case { name: format!("{}{}", case.name, revision.unwrap_or_default()), ..case.clone() }
    });
    let (own, whose) =
        (own.collect::<Vec<_>>(), (report.servers.len() > 1).then(|| format!(" of {}", server.name)));
    let what = if report.load.is_some() {
        "Thresholds"
    } else if report.command == "fuzz" {
        "Tools"
    } else {
        "Steps"
    };
    if own.is_empty() {
        String::new()
    } else {
        cases(&format!("{what}{}", whose.unwrap_or_default()), &Vec::from_iter(&own))
    }
}

/// Those that passed are folded away where there are many.
fn cases(title: &str, group: &[&Case]) -> String {
    let is_folded = |one: &&Case| one.status == Status::Passed && !one.flaky && group.len() > 12;
    let (folded, shown): (Vec<&Case>, Vec<_>) = group.iter().copied().partition(is_folded);
    let each = |cases: &[&Case]| cases.iter().map(|one| case(one, "")).collect::<String>();
    let rest = (!folded.is_empty()).then(|| {
        format!(
            r#"<details class="case"><summary>{} passed</summary>{}</details>"#,
            folded.len(),
            each(&folded)
        )
    });
    card(
        title,
        &format!(
            r#"<p class="dim">{}</p>{}{}"#,
            escape(&plain(&tally(group))),
            each(&shown),
            rest.unwrap_or_default()
        ),
    )
}

fn coverage(coverage: &Coverage) -> String {
    let rows = coverage.rows().into_iter().map(|row| {
        let gaps = row
            .gaps
            .iter()
            .map(|(gap, names)| format!("{gap}: {}", escape(&crate::coverage::some_of(names, 20))));
        format!(
            "<tr><td>{}</td><td>{} of {}</td><td>{}</td></tr>",
            row.noun,
            row.covered,
            row.total,
            gaps.collect::<Vec<_>>().join("<br>")
        )
    });
    let title = if coverage.server == "default" {
        "Coverage".into()
    } else {
        format!("Coverage of {}", coverage.server)
    };
    card(&title, &format!("<table>{}</table>", rows.collect::<String>()))
}
