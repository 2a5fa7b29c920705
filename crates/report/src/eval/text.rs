//! The report of `eval`, for a person.

use std::time::Duration;

use seatrial_rules::Severity;
use seatrial_wire::text::{self, clip, count, escape_line};

use super::{
    Attempt, Call, CallOutcome, Evaluation, Score,
    score::{Trials, attempts, blames, by_tool, effort, recoveries},
};
use crate::{
    Case, Report, Status,
    failure_text::render_details,
    load::grouped,
    style::{BAD, BOLD, DIM, DOUBTFUL, GOOD, paint},
    tests_text::{MOST_FAILURES_SHOWN, loose_findings},
    text::{TextOptions, heading, not_checked, render_finding, verdict},
};

const MOST_CALLS_SHOWN: usize = 8;
const NAME_CHARS: usize = 50;

pub(crate) fn render(report: &Report, eval: &Evaluation, options: TextOptions) -> String {
    let server = report.servers.iter().map(heading).collect::<String>();
    let mut blocks = vec![format!("{} with {}\n", server.trim_end(), escape_line(&model(eval)))];
    if attempts(&report.cases).next().is_some() {
        blocks.extend([task_table(&report.cases, eval), tool_table(&report.cases)]);
    }
    // Of one task's trials, the first to fail in each way.
    let failed = Trials::each_task(&report.cases).flat_map(|Trials(cases)| {
        let way =
            |case: &Case| case.failures.first().map(|first| (first.message.clone(), first.actual.clone()));
        let is_new =
            move |(at, case): &(usize, &Case)| cases[..*at].iter().all(|earlier| way(earlier) != way(case));
        cases
            .iter()
            .enumerate()
            .filter(is_new)
            .map(|(_, case)| case)
            .filter(|case| case.status == Status::Failed)
    });
    blocks.extend(failed.take(MOST_FAILURES_SHOWN).map(failure));
    let findings =
        loose_findings(report).filter(|finding| options.notes || finding.severity > Severity::Note);
    blocks.extend(findings.map(render_finding));
    blocks.extend(not_checked("No verdict", report.cases.iter(), &[]));
    let lines = totals(report).into_iter().chain(report.remarks.iter().cloned());
    blocks.push(lines.map(|line| format!("{}\n", escape_line(&line))).collect());
    blocks.push(closing_line(report, eval) + "\n");
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

pub(crate) fn model(eval: &Evaluation) -> String {
    format!("{} ({}{})", eval.model, eval.provider, if eval.replayed { ", replayed" } else { "" })
}

pub(crate) fn time(ms: f64) -> String {
    text::duration(Duration::try_from_secs_f64(ms / 1000.0).unwrap_or_default())
}

pub(crate) fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}

pub(crate) fn range([low, high]: [f64; 2]) -> String {
    format!("{:.0}% to {:.0}%", low * 100.0, high * 100.0)
}

fn on_one_line(text: &str, most_chars: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(most_chars).collect();
    escape_line(&clip(&words.join(" "), most_chars)).into_owned()
}

/// The first column is flush left, and the others flush right.
fn table(header: &[&str], rows: Vec<(String, Vec<String>)>, indent: &str) -> String {
    let width = |column: usize| {
        let cells = rows.iter().map(|(_, cells)| cells[column].chars().count());
        cells.fold(header[column].len(), usize::max)
    };
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    let line = |cells: &[String]| {
        let padded = cells.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column {
            0 => format!("{cell:width$}"),
            _ => format!("  {cell:>width$}"),
        });
        padded.collect::<String>()
    };
    let head = line(&Vec::from_iter(header.iter().map(|title| (*title).to_owned())));
    let body: String = rows.iter().map(|(mark, cells)| format!("  {mark}{}\n", line(cells))).collect();
    if rows.is_empty() { body } else { format!("  {indent}{}\n{body}", paint(DIM, head)) }
}

fn task_table(cases: &[Case], eval: &Evaluation) -> String {
    let rows = Trials::each_task(cases).map(|trials| {
        let (score, (calls, tokens, ms)) = (Score::of(trials.0), effort(trials.0));
        let mark = match score {
            Score { failed: 1.., .. } => paint(BAD, "FAIL "),
            Score { no_verdict: 1.., .. } => paint(DOUBTFUL, "?    "),
            Score { passed: 1.., .. } => paint(GOOD, "pass "),
            _ => paint(DIM, "skip "),
        };
        let mut cells = vec![
            on_one_line(trials.name(), NAME_CHARS),
            calls.to_string(),
            grouped(tokens.total()),
            time(ms),
        ];
        if eval.trials > 1 {
            cells.extend([
                format!("{} of {}", score.passed, score.judged()),
                score.interval().map_or("-".into(), range),
            ]);
        }
        (mark, cells)
    });
    let header = ["task", "calls", "tokens", "time", "passed", "95% interval"];
    table(&header[..if eval.trials > 1 { 6 } else { 4 }], rows.collect(), "     ")
}

fn tool_table(cases: &[Case]) -> String {
    let rows = by_tool(cases).into_iter().map(|(name, used)| {
        let figures = [
            used.calls.to_string(),
            used.errors.to_string(),
            time(used.duration_ms),
            grouped(used.result_tokens),
        ];
        (String::new(), [on_one_line(name, NAME_CHARS)].into_iter().chain(figures).collect())
    });
    table(&["tool", "calls", "errors", "time", "tokens in results"], rows.collect(), "")
}

/// Whose failure it is, and how the model met the faults.
pub(crate) fn attribution(attempt: &Attempt) -> Option<String> {
    let cause = attempt.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    let blame = attempt.blame.map(|blame| format!("put down to the {}{cause}", blame.word()));
    let recovery = attempt.recovery.map(|way| format!("after an injected fault, the model {}", way.words()));
    Some(blame.into_iter().chain(recovery).collect::<Vec<_>>().join("; ")).filter(|line| !line.is_empty())
}

pub(crate) fn outcome_of(call: &Call) -> String {
    let word = match call.outcome {
        CallOutcome::Ok => "",
        CallOutcome::ToolError => "[tool error] ",
        CallOutcome::ProtocolError => "[protocol error] ",
        CallOutcome::NoReply => "[no reply] ",
        CallOutcome::NotSent => "[not sent] ",
    };
    call.fault.iter().map(|fault| format!("[injected: {fault}] ")).chain([word.to_owned()]).collect()
}

fn failure(case: &Case) -> String {
    let mut lines = Vec::new();
    if let Some(attempt) = &case.attempt {
        lines.extend(attribution(attempt).map(|line| on_one_line(&line, 400)));
        let earlier = attempt.calls().count().saturating_sub(MOST_CALLS_SHOWN);
        lines.extend((earlier > 0).then(|| paint(DIM, count(earlier, "earlier call"))));
        for call in attempt.calls().skip(earlier) {
            lines.push(format!(
                "{} {}",
                paint(DIM, ">"),
                on_one_line(&format!("{} {}", call.tool, call.arguments), 140)
            ));
            lines.push(format!(
                "{} {}",
                paint(DIM, "<"),
                on_one_line(&(outcome_of(call) + &call.result), 140)
            ));
        }
        let last_words = attempt.turns.last().filter(|_| attempt.response.is_none()).map(|turn| &turn.text);
        let said = [
            ("summary:", attempt.summary.as_ref()),
            ("feedback:", attempt.feedback.as_ref()),
            ("last said:", last_words),
        ];
        lines.extend(said.into_iter().filter_map(|(label, text)| {
            Some(format!("{} {}", paint(DIM, label), on_one_line(text.filter(|text| !text.is_empty())?, 400)))
        }));
    }
    let trajectory: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    let details = render_details(case);
    let (details, repeat) = details.split_at(
        case.reproduce
            .as_ref()
            .and_then(|_| details.trim_end().rfind('\n'))
            .map_or(details.len(), |at| at + 1),
    );
    format!("{} {}\n{details}{trajectory}{repeat}", paint(BAD, "FAIL"), paint(BOLD, escape_line(&case.name)))
}

/// In plain text.
pub(crate) fn totals(report: &Report) -> Vec<String> {
    let listed = |title: &str, parts: Vec<String>| {
        (!parts.is_empty()).then(|| format!("{title}: {}", parts.join(", ")))
    };
    let blames = blames(&report.cases).into_iter().filter(|(_, count)| *count > 0);
    let recoveries = recoveries(&report.cases).into_iter().filter(|(_, count)| *count > 0);
    let rubrics: Vec<_> = attempts(&report.cases).filter_map(|attempt| attempt.rubric.as_ref()).collect();
    let tokens = effort(&report.cases).1;
    let lines = [
        (tokens.total() > 0)
            .then(|| format!("tokens: {} in, {} out", grouped(tokens.input), grouped(tokens.output))),
        rubrics.first().map(|first| {
            let tokens = grouped(rubrics.iter().map(|rubric| rubric.tokens).sum::<super::Tokens>().total());
            format!(
                "model-judged: {} by {}, for another {tokens} tokens",
                count(rubrics.len(), "rubric"),
                first.judged_by
            )
        }),
        listed(
            "not passed",
            blames.map(|(party, count)| format!("{count} put down to the {}", party.word())).collect(),
        ),
        listed(
            "after injected faults",
            recoveries.map(|(way, count)| format!("{count} {}", way.words())).collect(),
        ),
    ];
    lines.into_iter().flatten().collect()
}

pub(crate) fn closing_line(report: &Report, eval: &Evaluation) -> String {
    let score = Score::of(&report.cases);
    let mut parts = vec![score.accuracy().map_or("no task was judged".into(), |accuracy| {
        let interval = score
            .interval()
            .filter(|_| eval.trials > 1)
            .map(|ends| format!(", 95% interval {}", range(ends)));
        let short = (accuracy < eval.min_accuracy).then(|| format!(", below {}", percent(eval.min_accuracy)));
        format!(
            "accuracy {} ({} of {}{}){}",
            percent(accuracy),
            score.passed,
            score.judged(),
            interval.unwrap_or_default(),
            short.unwrap_or_default()
        )
    })];
    parts.extend(
        (score.no_verdict > 0 && score.judged() > 0)
            .then(|| format!("{} without a verdict", score.no_verdict)),
    );
    let severities =
        [Severity::Error, Severity::Warning].into_iter().filter(|severity| report.count(*severity) > 0);
    parts.extend(severities.map(|severity| count(report.count(severity), severity.as_str())));
    let stopped = report.stopped.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
    format!("{}: {}, in {}{stopped}", verdict(report), parts.join(", "), text::duration(report.duration))
}
