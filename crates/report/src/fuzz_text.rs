//! The report of `fuzz`, for a person.

use seatrial_rules::Severity;
use seatrial_wire::text::{self, count, escape_line};
use serde_json::Value;

use crate::{
    case::Status,
    model::Report,
    style::{DIM, paint},
    text::{TextOptions, closing_line, heading, not_checked, render_finding},
};

pub(crate) fn render(report: &Report, options: TextOptions) -> String {
    let planned = report.stats.get("planned").and_then(Value::as_array);
    let called = report.cases.iter().filter(|case| matches!(case.status, Status::Passed | Status::Failed));
    let tallies = called.map(|case| {
        format!(
            "  {}: {}\n",
            escape_line(&case.name),
            escape_line(case.reason.as_deref().unwrap_or_default())
        )
    });
    let mut blocks = vec![report.servers.iter().map(heading).chain(tallies).collect::<String>()];
    blocks.extend(planned.map(|cases| plan(cases)));
    for finding in report.findings.iter().filter(|finding| options.notes || finding.severity > Severity::Note)
    {
        blocks.push(format!(
            "{}  {} {}\n",
            render_finding(finding),
            paint(DIM, "run:"),
            escape_line(&finding.reproduce)
        ));
    }
    blocks.extend(not_checked("Not checked", report.cases.iter(), &[]));
    let remarks: String =
        report.remarks.iter().map(|remark| escape_line(remark).into_owned() + "\n").collect();
    blocks.extend(Some(remarks).filter(|remarks| !remarks.is_empty()));
    blocks.push(match planned.filter(|_| report.ok) {
        Some(cases) => format!("{} planned, and none made\n", count(cases.len(), "case")),
        None => closing_line(report, options) + "\n",
    });
    blocks.join("\n")
}

/// By tool, each in the order of its calls.
fn plan(cases: &[Value]) -> String {
    let mut sorted: Vec<_> = cases.iter().collect();
    sorted.sort_by_key(|case| case["tool"].as_str());
    let line = |case: &Value| {
        let word = |key: &str| escape_line(case[key].as_str().unwrap_or_default()).into_owned();
        let validity =
            case["valid"].as_bool().map_or("unknown", |is_valid| if is_valid { "valid" } else { "invalid" });
        let arguments = escape_line(&text::clip(&text::json_excerpt(&case["arguments"]), 120)).into_owned();
        format!(
            "  {} {:7} {validity:7} {arguments}  {}\n",
            word("tool"),
            word("phase"),
            paint(DIM, word("what"))
        )
    };
    sorted.into_iter().map(line).collect()
}

/// `; 412 cases with --seed 7`
pub(crate) fn totals(report: &Report) -> Option<String> {
    let number = |key: &str| report.stats.get(key)?.as_u64();
    let (cases, seed) = number("cases").zip(number("seed")).filter(|(cases, _)| *cases > 0)?;
    let is_untested = report.cases.iter().all(|case| case.status == Status::Skipped);
    Some(format!(
        "; {} with --seed {seed}{}",
        count(cases as usize, "case"),
        if is_untested { ", none of which succeeded" } else { "" }
    ))
}
