//! What a task is held to, and the reports.

use serde_json::{Value, json};

use super::{
    PROVIDERS, attempt, echoing, eval,
    model::{Heard, Model, Say},
    report, respond, sandbox,
};

#[test]
fn accuracy_is_gated_and_everything_is_counted() {
    for provider in PROVIDERS {
        let (sandbox, model) = (sandbox(), Model::new(provider, echoing));
        sandbox.write("e.yaml", "tasks: [{question: tea, answer: tea}, {question: Tea, answer: tea}]");
        let stats = report(&sandbox, &model, "e.yaml --min-accuracy 0.5 --trials 5", json!({}))
            .exits(0)
            .json()["stats"]
            .take();
        assert_eq!(
            [&stats["accuracy"], &stats["interval"], &stats["tasks"][0]["interval"]],
            [&json!(0.5), &json!([0.2366, 0.7634]), &json!([0.5655, 1.0])]
        );
        assert_eq!(
            [&stats["tokens"], &stats["tools"]["echo"]["calls"], &stats["blame"]["model"]],
            [&json!({"input": 200, "output": 100}), &json!(10), &json!(5)]
        );
        let output = eval(&sandbox, &model, "e.yaml -o r.md --report junit=r.xml", json!({})).exits(1);
        let repeat =
            output.says("accuracy 50% (1 of 2), below 100%").says("e.yaml:1").says("feedback: Fine.").out;
        assert!(
            repeat.contains("--filter=Tea")
                && !repeat.contains("r.md")
                && sandbox.read("r.xml").contains("<failure")
        );
        for part in [
            "**Accuracy**: 1/2 (50%)",
            "per task**: 1.00",
            "**Expected answer**: `tea`",
            "`Tea`",
            "❌",
            "I asked.",
            "Fine.",
            "> echo {",
        ] {
            assert!(sandbox.read("r.md").contains(part), "{part}");
        }
    }
}

#[test]
fn each_check_can_hold_and_can_fail() {
    let model = Model::new("openai", |heard| match heard.results.len() {
        0 => Say::Calls(vec![
            ("echo".into(), json!({"message": "a"})),
            ("mirror".into(), json!({"count": 2})),
            ("echo".into(), json!({"message": "b"})),
        ]),
        _ => respond(&heard.question),
    });
    let checks = [
        ("answer: {$icontains: TEA}", "answer: {$matches: ^c}", "does not match"),
        (
            "must_call: [echo, {tool: echo, args: {message: a}}]",
            "must_call: [echo, echo, echo]",
            "as often as",
        ),
        (
            "must_call: {tool: mirror, args: {count: {$gt: 1}}}",
            "must_call: {tool: mirror, args: {count: 3}}",
            "such arguments",
        ),
        (
            "must_call: [mirror, echo], in_order: true",
            "must_call: [mirror, {tool: echo, args: {message: a}}], in_order: true",
            "after `mirror`",
        ),
        ("must_not_call: {tool: echo, args: {message: c}}", "must_not_call: mirror", "must not be"),
        ("answer: tea, max_calls: 3", "answer: tea, max_calls: 2", "took 3 calls"),
        (
            "then: {call: echo, args: {message: '{{answer}}'}, expect: {text: tea}}",
            "then: {call: echo, args: {message: a}, expect: {text: b}}",
            "text does not match",
        ),
    ];
    let sandbox = sandbox();
    let tasks = checks
        .iter()
        .flat_map(|(holds, fails, _)| [holds, fails])
        .map(|check| format!("- {{question: tea, {check}}}\n"));
    let others = "- {question: '[7]', json: [{$gt: 6}]}\n- {question: tea, json: 1}\n- {question: '1.10', answer: 1.10}\n- {question: NOT_FOUND, answer: {$not: tea}}";
    sandbox.write("e.yaml", format!("tasks:\n{}{others}", tasks.collect::<String>()));
    let cases = report(&sandbox, &model, "e.yaml --tool mirror", json!({})).exits(1).json()["cases"].take();
    let messages = checks.iter().map(|(.., words)| *words).chain(["not JSON", "gave up"]);
    for (pair, words) in cases.as_array().unwrap().chunks(2).zip(messages) {
        assert!(
            pair[0]["status"] == "passed"
                && pair[1]["failures"][0]["message"].as_str().unwrap().contains(words),
            "{pair:?}"
        );
        assert_eq!(pair[1]["attempt"]["blame"], "model");
    }
}

#[test]
fn setup_feeds_the_question_and_its_failure_costs_no_request() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    let task = "setup: {call: echo, args: {message: x7}, save: {id: $.text}}\ntasks: [{question: '{{id}}', answer: '{{id}}'}]";
    sandbox.write("e.yaml", task);
    assert_eq!(attempt(&report(&sandbox, &model, "e.yaml", json!({})).exits(0), 0)["expected"], "x7");
    sandbox.write("e.yaml", task.replace("message", "massage"));
    assert_eq!(
        (
            attempt(&report(&sandbox, &model, "e.yaml", json!({})).exits(1), 0)["blame"].take(),
            model.bodies().len()
        ),
        (json!("server"), 2)
    );
}

#[test]
fn a_rubric_is_marked_as_model_judged_and_an_unclear_judge_gives_no_verdict() {
    let think = |heard: &Heard| match serde_json::from_str::<Value>(&heard.question) {
        Ok(work) if work["calls"][0]["result"] == "tea" => Say::Text(format!(
            "<reason>Because.</reason><verdict>{}</verdict>",
            work["rubric"].as_str().unwrap()
        )),
        _ => echoing(heard),
    };
    for (provider, rubric, code, words) in [
        ("openai", "PASS", 0, "model-judged: 1 rubric by wise"),
        ("anthropic", "fail", 1, "Because."),
        ("openai", "maybe", 3, "no verdict on the rubric"),
    ] {
        let sandbox = sandbox();
        sandbox.write("e.yaml", format!("tasks: [{{question: tea, rubric: {rubric}}}]"));
        eval(&sandbox, &Model::new(provider, think), "e.yaml --judge-model wise", json!({}))
            .exits(code)
            .says(words);
    }
}

#[test]
fn a_models_words_stay_text() {
    let (sandbox, said) = (sandbox(), "\u{1b}[2J\n```\n# <script>|");
    let model = Model::new("openai", move |_| {
        Say::Text(format!("<feedback>{said}</feedback><response>{said}</response>"))
    });
    let (output, markdown) =
        (eval(&sandbox, &model, "qa.xml -o r.md", json!({})).exits(1), sandbox.read("r.md"));
    assert!(
        !output.out.contains('\u{1b}')
            && !markdown.contains('\u{1b}')
            && markdown.contains("````text\n\\u001b[2J\n```\n# <script>|\n````"),
        "{markdown}"
    );
}

#[test]
fn giving_up_or_a_call_that_was_never_sent_passes_nothing() {
    let model = Model::new("openai", |heard| match (heard.question.as_str(), heard.results.len()) {
        ("unsent", 0) => Say::Calls(vec![("echo".into(), json!("no object"))]),
        ("unsent", _) => respond("done"),
        ("silent", _) => Say::Text("<think><response>tea</response></think>".into()),
        ("fenced", _) => respond("```json\n[1]\n```"),
        _ => respond("NOT_FOUND"),
    });
    let sandbox = sandbox();
    let tasks = "tasks: [{question: unsent, must_call: echo}, {question: silent, must_not_call: echo}, {question: a, must_not_call: echo},
        {question: a, answer: NOT_FOUND}, {name: a (2), question: fenced, json: [1]}]";
    sandbox.write("e.yaml", tasks);
    let stats = report(&sandbox, &model, "e.yaml", json!({})).exits(1).json()["stats"].take();
    assert_eq!(
        Value::from_iter(stats["tasks"].as_array().unwrap().iter().map(|task| task["passed"].clone())),
        json!([0, 0, 0, 1, 1])
    );
}

#[test]
fn what_has_gone_wrong_already_stands_when_the_provider_fails() {
    let model = Model::new("openai", |heard| match heard.results.len() {
        0 if heard.tools.is_empty() => Say::Text("I cannot say.".into()),
        1 if heard.question == "dies" => Say::Http(400, vec![], json!("No.")),
        _ => echoing(heard),
    });
    for task in ["question: dies, must_not_call: echo", "question: coffee, answer: tea, rubric: polite"] {
        let sandbox = sandbox();
        sandbox.write("e.yaml", format!("tasks: [{{{task}}}]"));
        assert_eq!(attempt(&report(&sandbox, &model, "e.yaml", json!({})).exits(1), 0)["blame"], "model");
    }
}
