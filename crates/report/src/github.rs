//! GitHub Actions' workflow commands, which annotate a pull request when they reach stdout.

use seatrial_rules::Severity;

use crate::{
    case::Status,
    failure_text::explanation,
    model::Report,
    style::plain,
    tests_text::{loose_findings, title},
    text::{TextOptions, closing_line, render_finding},
};

/// `folder` goes before each suite's path, since GitHub wants paths from the top of the repository.
pub fn render_github(report: &Report, options: TextOptions, folder: &str) -> String {
    let mut lines = Vec::new();
    for case in report.cases.iter().filter(|case| case.status == Status::Failed || case.flaky) {
        if let Some(reason) =
            case.reason.as_ref().filter(|_| case.failures.is_empty() && report.load.is_some())
        {
            lines.push(command("error", "", &case.name, &format!("{}: {reason}", case.name)));
        }
        for failure in &case.failures {
            let file = format!("{folder}{}", case.file.as_deref().unwrap_or_default());
            let place = format!("file={},line={},", property(&file), failure.line);
            let body = [title(case)].into_iter().chain(explanation(failure)).chain(case.reproduce.clone());
            let level = if case.flaky { "warning" } else { "error" };
            lines.push(command(level, &place, &case.name, &body.collect::<Vec<_>>().join("\n")));
        }
    }
    for finding in loose_findings(report).filter(|finding| options.notes || finding.severity > Severity::Note)
    {
        let level = if finding.severity == Severity::Note { "notice" } else { finding.severity.as_str() };
        lines.push(command(
            level,
            "",
            &format!("{}: {}", finding.server, finding.rule),
            &render_finding(finding),
        ));
    }
    if !report.ok && (report.stopped.is_some() || !lines.iter().any(|line| line.starts_with("::error"))) {
        lines.push(command(
            "error",
            "",
            &format!("seatrial {}", report.command),
            &closing_line(report, options),
        ));
    }
    lines.concat()
}

fn command(level: &str, place: &str, title: &str, styled: &str) -> String {
    format!("::{level} {place}title={}::{}\n", property(title), data(plain(styled).trim_end()))
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&plain(text)).replace(':', "%3A").replace(',', "%2C")
}
