//! The report for a person: what was tested, what is wrong, what was not checked, and one closing line.

use seatrial_rules::Severity;
use seatrial_wire::{
    ListKind, Revision,
    text::{self, count, escape_line},
};

use crate::{
    case::{Case, Status},
    model::{Outcome, Report, ReportedFinding, ServerSummary, Tested},
    style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD, paint},
};

#[derive(Clone, Copy, Debug, Default)]
pub struct TextOptions {
    /// Otherwise notes are only counted.
    pub notes: bool,
}

pub fn render_text(report: &Report, options: TextOptions) -> String {
    if let Some(load) = &report.load {
        return crate::load::text::render(report, load, options);
    }
    if let Some(eval) = &report.eval {
        return crate::eval::text::render(report, eval, options);
    }
    if report.is_of_tests() {
        return crate::tests_text::render(report, options);
    }
    if report.is_of_contracts() {
        return crate::changelog::render(report, options);
    }
    if report.command == "health" {
        return crate::health::render(report, options);
    }
    if report.command == "fuzz" {
        return crate::fuzz_text::render(report, options);
    }
    let mut blocks = Vec::new();
    for server in &report.servers {
        blocks.push(heading(server));
        let findings = report.findings.iter().filter(|finding| finding.server == server.name);
        blocks.extend(
            findings.filter(|finding| options.notes || finding.severity > Severity::Note).map(render_finding),
        );
        blocks.extend(not_checked(
            "Not checked",
            report.cases.iter().filter(|case| case.server == server.name),
            &server.revisions,
        ));
    }
    blocks.extend(crate::faults::block(report));
    let remarks: String =
        report.remarks.iter().map(|remark| escape_line(remark).into_owned() + "\n").collect();
    blocks.extend(Some(remarks).filter(|remarks| !remarks.is_empty()));
    blocks.push(closing_line(report, options) + "\n");
    blocks.join("\n")
}

pub(crate) fn heading(server: &ServerSummary) -> String {
    let target = text::clip(&server.target, 100);
    let title = match (server.name.as_str(), server.implementation.as_deref()) {
        ("default", own) => paint(BOLD, escape_line(own.unwrap_or(&target))),
        (name, own) => format!("{}: {}", paint(BOLD, escape_line(name)), escape_line(own.unwrap_or(&target))),
    };
    let over = server
        .transport
        .filter(|_| !server.tested.is_empty())
        .map(|transport| format!(" over {transport}"))
        .unwrap_or_default();
    let lines = server.tested.iter().map(|tested| format!("  {}  {}\n", tested.revision, exercised(tested)));
    format!("{title}{over}\n{}", lines.collect::<String>())
}

fn exercised(tested: &Tested) -> String {
    let listed = ListKind::ALL.into_iter().filter_map(|kind| {
        let sampled = match kind {
            ListKind::Resources if tested.resources_read > 0 => format!(" ({} read)", tested.resources_read),
            ListKind::Prompts if tested.prompts_fetched > 0 => {
                format!(" ({} fetched)", tested.prompts_fetched)
            }
            ListKind::Tools => about_tools(tested),
            _ => String::new(),
        };
        tested.listed.get(kind.key()).map(|number| count(*number, kind.noun()) + &sampled)
    });
    Some(listed.collect::<Vec<_>>().join(", "))
        .filter(|line| !line.is_empty())
        .unwrap_or_else(|| "nothing listed".into())
}

fn about_tools(tested: &Tested) -> String {
    let tokens = tested.tokens.iter().map(|tokens| format!("about {} tokens", tokens.total));
    let called = (tested.tools_called > 0)
        .then(|| format!("{} of {} called succeeded", tested.tools_succeeded, tested.tools_called));
    let facts = tokens.chain(called).collect::<Vec<_>>().join("; ");
    if facts.is_empty() { facts } else { format!(" ({facts})") }
}

fn title(finding: &ReportedFinding) -> String {
    let label = paint(style::of(finding.severity), format!("{}[{}]", finding.severity, finding.rule));
    format!("{label}: {}", paint(BOLD, escape_line(&finding.message)))
}

/// Its title and one line of evidence.
pub fn render_finding_briefly(finding: &ReportedFinding) -> String {
    let evidence = finding
        .evidence
        .last()
        .map(|line| format!("  {} {}\n", paint(DIM, "|"), escape_line(&text::clip(line, 100))));
    format!("{}\n{}", title(finding), evidence.unwrap_or_default())
}

pub fn render_finding(finding: &ReportedFinding) -> String {
    let mut lines = vec![title(finding)];
    let is_evident = |subject: &String| {
        finding.message.contains(subject) || finding.evidence.iter().any(|line| line.starts_with(subject))
    };
    // A lone subject that is no method only names the rule's topic again.
    let is_telling = finding.subjects.len() > 1 || finding.subject.contains('/');
    if is_telling && !finding.subjects.iter().all(is_evident) {
        lines.push(format!("  {} {}", paint(DIM, "in:"), escape_line(&finding.subject)));
    }
    lines.extend(finding.evidence.iter().map(|line| format!("  {} {}", paint(DIM, "|"), escape_line(line))));
    lines.push(format!("  {} {}", paint(DIM, "fix:"), escape_line(&finding.help)));
    lines.join("\n") + "\n"
}

/// One line for each thing and reason, naming the revisions only where it is not all of them.
pub(crate) fn not_checked<'a>(
    title: &str,
    cases: impl Iterator<Item = &'a Case>,
    tested: &[Revision],
) -> Option<String> {
    let mut groups: Vec<(Vec<&str>, &str, Vec<Revision>)> = Vec::new();
    for case in cases.filter(|case| matches!(case.status, Status::Skipped | Status::Error)) {
        let Some(reason) = case.reason.as_deref() else { continue };
        let at = groups.iter().position(|(_, known, _)| *known == reason).unwrap_or_else(|| {
            groups.push((Vec::new(), reason, Vec::new()));
            groups.len() - 1
        });
        let (names, _, revisions) = &mut groups[at];
        names.extend(Some(case.name.as_str()).filter(|name| !names.contains(name)));
        revisions.extend(case.revision.filter(|revision| !revisions.contains(revision)));
    }
    let lines = groups.iter().map(|(names, reason, revisions)| {
        let names = match names.split_at_checked(4) {
            Some((first, rest)) if rest.len() > 1 => format!("{} and {} more", first.join(", "), rest.len()),
            _ => names.join(", "),
        };
        let some_only = !revisions.is_empty() && revisions.len() < tested.len();
        let revisions: Vec<_> = revisions.iter().map(|revision| revision.as_str()).collect();
        let place = if some_only { format!(" in {}", revisions.join(", ")) } else { String::new() };
        format!("  {}{place}: {}\n", escape_line(&names), escape_line(reason))
    });
    (!groups.is_empty()).then(|| format!("{}\n{}", paint(BOLD, title), lines.collect::<String>()))
}

pub(crate) fn verdict(report: &Report) -> String {
    match report.outcome {
        Outcome::Passed => paint(GOOD, "Passed"),
        Outcome::Failed => paint(BAD, "Failed"),
        Outcome::NoVerdict => paint(DOUBTFUL, "No verdict"),
    }
}

pub(crate) fn closing_line(report: &Report, options: TextOptions) -> String {
    if let Some(load) = &report.load {
        return crate::load::text::closing_line(report, load);
    }
    if let Some(eval) = &report.eval {
        return crate::eval::text::closing_line(report, eval);
    }
    if report.is_of_tests() {
        return crate::tests_text::closing_line(report);
    }
    if report.is_of_contracts() {
        return crate::changelog::closing_line(report);
    }
    let verdict = verdict(report);
    let severities = [Severity::Error, Severity::Warning, Severity::Note]
        .into_iter()
        .filter(|severity| report.count(*severity) > 0);
    let mut totals: Vec<_> =
        severities.map(|severity| count(report.count(severity), severity.as_str())).collect();
    match totals.last_mut() {
        Some(notes) if report.count(Severity::Note) > 0 && !options.notes => notes.push_str(" (see --notes)"),
        Some(_) => {}
        None if report.stopped.is_some() => totals.push("nothing found so far".into()),
        None if !report.known.is_empty() => totals.push("no new findings".into()),
        None => totals.push("no findings".into()),
    }
    totals.extend((!report.known.is_empty()).then(|| format!("{} baselined", report.known.len())));
    let servers = if report.servers.len() > 1 {
        let passed = report.servers.iter().filter(|server| server.outcome == Outcome::Passed).count();
        format!("; {passed} of {} servers passed", report.servers.len())
    } else {
        String::new()
    };
    let is_unexplained = report.outcome == Outcome::Failed && report.count(Severity::Error) == 0;
    let unlisted = (is_unexplained && report.servers.iter().any(ServerSummary::failed_every_list))
        .then_some("every list failed");
    let stopped = report.stopped.as_deref().or(unlisted).map(|why| format!("; {why}")).unwrap_or_default();
    let traffic =
        crate::faults::traffic(report).or_else(|| crate::fuzz_text::totals(report)).unwrap_or_default();
    format!(
        "{verdict}: {} in {}{servers}{traffic}{stopped}",
        totals.join(", "),
        text::duration(report.duration)
    )
}
