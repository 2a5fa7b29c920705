//! JUnit XML. A run that did not pass always has a failure or an error in it.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestRerun, TestSuite};
use seatrial_rules::Severity;

use crate::{
    case::{Case, Status},
    failure_text::render_details,
    model::{Outcome, Report},
    style::plain,
    tests_text::{groups, loose_findings, title},
    text::{TextOptions, closing_line, render_finding},
};

pub fn render_junit(report: &Report) -> String {
    let name = format!("seatrial {}", report.command);
    let mut junit = quick_junit::Report::new(name.as_str());
    junit.set_time(report.duration);
    for group in groups(report) {
        let mut suite = TestSuite::new(title(group[0]));
        suite.set_time(group.iter().map(|case| took(case)).fold(Duration::ZERO, Duration::saturating_add));
        suite.add_test_cases(group.iter().map(|case| test_case(case)));
        junit.add_test_suite(suite);
    }
    let mut rest = TestSuite::new(name.as_str());
    for finding in loose_findings(report).filter(|finding| finding.severity == Severity::Error) {
        let kind = if finding.means_no_verdict() { NonSuccessKind::Error } else { NonSuccessKind::Failure };
        let mut status = TestCaseStatus::non_success(kind);
        status.set_type(finding.rule.as_str()).set_message(finding.message.as_str());
        status.set_description(plain(&render_finding(finding)));
        let mut case = TestCase::new(finding.rule.as_str(), status);
        case.set_classname(finding.server.as_str());
        rest.add_test_case(case);
    }
    let is_unexplained =
        junit.failures + junit.errors + rest.failures + rest.errors == 0 || report.stopped.is_some();
    if !report.ok && is_unexplained {
        let kind =
            if report.outcome == Outcome::Failed { NonSuccessKind::Failure } else { NonSuccessKind::Error };
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(plain(&closing_line(report, TextOptions::default())));
        rest.add_test_case(TestCase::new("the run", status));
    }
    let milder = loose_findings(report).filter(|finding| finding.severity == Severity::Warning);
    let warnings: String = milder.map(|finding| plain(&render_finding(finding))).collect();
    if !warnings.is_empty() {
        rest.set_system_out(warnings);
    }
    if rest.tests > 0 || rest.system_out.is_some() {
        junit.add_test_suite(rest);
    }
    // The writer leaves in two characters that XML forbids.
    junit.to_string().unwrap_or_default().replace(['\u{FFFE}', '\u{FFFF}'], "\u{FFFD}")
}

fn took(case: &Case) -> Duration {
    Duration::try_from_secs_f64(case.duration_ms / 1000.0).unwrap_or_default()
}

fn test_case(case: &Case) -> TestCase {
    let mut status = match case.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    let message = case.failures.first().map(|failure| &failure.message).or(case.reason.as_ref());
    if case.flaky {
        let mut rerun = TestRerun::new(NonSuccessKind::Failure);
        rerun.set_message(message.map_or("", String::as_str)).set_description(plain(&render_details(case)));
        status.add_rerun(rerun);
    } else if case.status != Status::Passed {
        status.set_message(message.map_or("see the findings", String::as_str));
        if !case.failures.is_empty() {
            status.set_description(plain(&render_details(case)));
        }
    }
    let mut test = TestCase::new(case.name.as_str(), status);
    test.set_classname(title(case)).set_time(took(case));
    test.extra.extend(case.file.iter().map(|file| ("file".into(), file.as_str().into())));
    test.extra.extend(case.line.iter().map(|line| ("line".into(), line.to_string().into())));
    test
}
