//! The scores of `eval`, and each trial's trajectory.

use super::{
    block, escape,
    report::{card, case, table, tiles},
};
use crate::{
    Report,
    eval::{
        Attempt, CallOutcome, Evaluation, Score,
        score::{Trials, by_tool, effort},
        text::{attribution, model, outcome_of, percent, range, time, totals},
    },
    load::grouped,
};

pub(super) fn render(report: &Report, evaluation: &Evaluation) -> String {
    let (score, (calls, tokens, _)) = (Score::of(&report.cases), effort(&report.cases));
    let facts = [
        ("accuracy", score.accuracy().map_or("-".into(), percent)),
        ("passed", format!("{} of {}", score.passed, score.judged())),
        ("calls", calls.to_string()),
        ("tokens", grouped(tokens.total())),
    ];
    let tasks = Trials::each_task(&report.cases).map(|trials| {
        let (score, (calls, tokens, ms)) = (Score::of(trials.0), effort(trials.0));
        let interval =
            score.interval().filter(|_| evaluation.trials > 1).map(|ends| format!(" ({})", range(ends)));
        let passed = format!("{} of {}{}", score.passed, score.judged(), interval.unwrap_or_default());
        vec![trials.name().into(), passed, calls.to_string(), grouped(tokens.total()), time(ms)]
    });
    let tools = by_tool(&report.cases).into_iter().map(|(name, used)| {
        vec![
            name.into(),
            used.calls.to_string(),
            used.errors.to_string(),
            time(used.duration_ms),
            grouped(used.result_tokens),
        ]
    });
    let totals: String =
        totals(report).iter().map(|line| format!(r#"<p class="dim">{}</p>"#, escape(line))).collect();
    let trials =
        report.cases.iter().map(|one| case(one, &one.attempt.as_deref().map(trajectory).unwrap_or_default()));
    [
        tiles(&facts),
        card(
            &format!("Tasks, with {}", model(evaluation)),
            &(table(&["", "passed", "calls", "tokens", "time"], tasks) + &totals),
        ),
        card("Tools", &table(&["", "calls", "errors", "time", "tokens in results"], tools)),
        card("Trials", &trials.collect::<String>()),
    ]
    .concat()
}

fn trajectory(attempt: &Attempt) -> String {
    let step = |tone: &str, title: &str, inside: String| {
        format!(r#"<div class="finding {tone}"><h3>{}</h3>{inside}</div>"#, escape(title))
    };
    let mut steps =
        Vec::from_iter(attribution(attempt).map(|line| format!("<p><b>{}</b></p>", escape(&line))));
    steps.push(step("none", "Question", block(&attempt.question)));
    for turn in &attempt.turns {
        steps.extend(
            (!turn.text.is_empty()).then(|| {
                step("other", &format!("Model, after {}", time(turn.duration_ms)), block(&turn.text))
            }),
        );
        steps.extend(turn.calls.iter().map(|call| {
            let title = format!("{} {}in {}", call.tool, outcome_of(call), time(call.duration_ms));
            step(
                if call.outcome == CallOutcome::Ok { "accent" } else { "bad" },
                &title,
                block(&call.arguments.to_string()) + &block(&call.result),
            )
        }));
    }
    let rubric = attempt.rubric.as_ref().map(|rubric| {
        format!(
            "{}, says {}: {}",
            if rubric.holds { "Met" } else { "Not met" },
            rubric.judged_by,
            rubric.reason
        )
    });
    let closing = [
        ("Feedback on the tools", &attempt.feedback),
        ("Rubric (model-judged)", &rubric),
        ("Expected", &attempt.expected),
    ];
    steps.extend(
        closing.into_iter().filter_map(|(title, text)| Some(step("none", title, block(text.as_ref()?)))),
    );
    steps.concat()
}
