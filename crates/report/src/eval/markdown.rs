//! The report of `eval` in Markdown, with every task's whole trajectory.

use seatrial_rules::Severity;
use seatrial_wire::text::{escape_block, escape_line};

use super::{
    Attempt, Evaluation, Score,
    score::{Trials, attempts, by_tool, effort},
    text::{attribution, closing_line, model, outcome_of, percent, range, time, totals},
};
use crate::{
    Case, Report, Status, TextOptions,
    failure_text::render_details,
    load::grouped,
    markdown::{cell, fenced_as, prose, span, table},
    render_finding,
    style::plain,
    tests_text::loose_findings,
};

pub(crate) fn render(report: &Report, eval: &Evaluation, options: TextOptions) -> String {
    let (score, (calls, _, ms)) = (Score::of(&report.cases), effort(&report.cases));
    let tried = attempts(&report.cases).count().max(1) as f64;
    let facts = [
        (
            "Accuracy",
            format!("{}/{} ({})", score.passed, score.judged(), score.accuracy().map_or("-".into(), percent)),
        ),
        ("Average task duration", time(ms / tried)),
        ("Average tool calls per task", format!("{:.2}", calls as f64 / tried)),
        ("Total tool calls", calls.to_string()),
        ("Model", span(&model(eval))),
    ];
    let others = totals(report)
        .into_iter()
        .chain(report.remarks.iter().cloned())
        .map(|line| format!("- {}\n", span(&line)));
    let mut blocks = vec![
        "# Evaluation report".into(),
        prose(&plain(&closing_line(report, eval))),
        "## Summary".into(),
        (bullets(facts) + "\n" + &others.collect::<String>()).trim_end().into(),
    ];
    let rows = Trials::each_task(&report.cases).map(|trials| {
        let (score, (calls, tokens, ms)) = (Score::of(trials.0), effort(trials.0));
        let interval = score.interval().filter(|_| eval.trials > 1).map(|ends| format!(" ({})", range(ends)));
        let passed = format!("{} of {}{}", score.passed, score.judged(), interval.unwrap_or_default());
        format!(
            "| {} | {passed} | {calls} | {} | {} |",
            cell(trials.name()),
            grouped(tokens.total()),
            time(ms)
        )
    });
    blocks.extend(table("| Task | Passed | Calls | Tokens | Time |", rows));
    blocks.extend(tools(&report.cases));
    for finding in loose_findings(report).filter(|finding| options.notes || finding.severity > Severity::Note)
    {
        blocks.push(fenced_as("text", &render_finding(finding)));
    }
    for (Trials(cases), number) in Trials::each_task(&report.cases).zip(1..) {
        for case in cases {
            blocks.push(format!("## Task {number}: {}", span(&case.name)));
            blocks.extend(case.attempt.iter().flat_map(|attempt| trial(case, attempt)));
        }
    }
    blocks.join("\n\n") + "\n"
}

fn bullets(facts: impl IntoIterator<Item = (&'static str, String)>) -> String {
    facts.into_iter().map(|(label, fact)| format!("- **{label}**: {fact}")).collect::<Vec<_>>().join("\n")
}

fn tools(cases: &[Case]) -> Option<String> {
    let rows = by_tool(cases).into_iter().map(|(name, used)| {
        format!(
            "| {} | {} | {} | {} | {} |",
            cell(name),
            used.calls,
            used.errors,
            time(used.duration_ms),
            grouped(used.result_tokens)
        )
    });
    table("| Tool | Calls | Errors | Time | Tokens in results |", rows)
}

fn trial(case: &Case, attempt: &Attempt) -> Vec<String> {
    let quoted = |text: &str| fenced_as("text", &(escape_block(text) + "\n"));
    let correct = match case.status {
        Status::Passed => "✅".into(),
        Status::Failed => "❌".into(),
        _ => format!("no verdict: {}", span(case.reason.as_deref().unwrap_or_default())),
    };
    let rubric = attempt.rubric.as_ref().map(|rubric| {
        let holds = if rubric.holds { "met" } else { "not met" };
        format!("{holds}, says {}: {}", span(&rubric.judged_by), span(&rubric.reason))
    });
    let facts = [
        ("Expected answer", attempt.expected.as_deref().map(span)),
        ("Actual answer", Some(attempt.response.as_deref().map_or("none".into(), span))),
        ("Correct", Some(correct)),
        ("Why", attribution(attempt).as_deref().map(span)),
        ("Rubric (model-judged)", rubric),
        ("Duration", Some(time(attempt.duration_ms))),
        ("Tool calls", Some(attempt.calls().count().to_string())),
        ("Tokens", Some(grouped(attempt.tokens().total()))),
    ];
    let mut blocks = vec![
        format!("**Question**\n\n{}", quoted(&attempt.question)),
        bullets(facts.into_iter().filter_map(|(label, fact)| Some((label, fact?)))),
    ];
    blocks.extend((!case.failures.is_empty()).then(|| fenced_as("text", &render_details(case))));
    blocks.extend(tools(std::slice::from_ref(case)));
    for (label, said) in [("Summary", &attempt.summary), ("Feedback", &attempt.feedback)] {
        blocks.extend(said.iter().map(|said| format!("**{label}**\n\n{}", quoted(said))));
    }
    let turns = attempt.turns.iter().flat_map(|turn| {
        let calls = turn.calls.iter().map(|call| {
            let tool = escape_line(&call.tool);
            format!(
                "> {tool} {} ({})\n< {}{}",
                call.arguments,
                time(call.duration_ms),
                outcome_of(call),
                call.result
            )
        });
        (!turn.text.is_empty()).then(|| format!("model: {}", turn.text)).into_iter().chain(calls)
    });
    let trajectory = quoted(&turns.collect::<Vec<_>>().join("\n\n"));
    blocks.extend(
        (!attempt.turns.is_empty())
            .then(|| format!("<details><summary>Trajectory</summary>\n\n{trajectory}\n\n</details>")),
    );
    blocks
}
