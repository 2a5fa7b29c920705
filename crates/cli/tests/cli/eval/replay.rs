//! `--record-model` and `--replay`.

use serde_json::json;

use super::{
    KEY, PROVIDERS, echoing, eval,
    model::{Model, Say, error},
    on_call, respond, sandbox,
};
use crate::rules::set;

#[test]
fn a_replay_needs_no_key_and_passes_only_while_the_server_answers_as_it_did() {
    let saying = |text: &str| on_call(json!([set("/result/content/0/text", json!(text))]));
    for provider in PROVIDERS {
        let model =
            Model::new(
                provider,
                |heard| if heard.results.is_empty() { echoing(heard) } else { respond("tea") },
            );
        let mut sandbox = sandbox();
        eval(&sandbox, &model, "qa.xml --trials 2 --record-model m.jsonl", saying("tea at 10:00")).exits(0);
        assert!(!sandbox.read("m.jsonl").contains(KEY));
        sandbox.env.clear();
        let replay = |options: &str, script| {
            sandbox.run(&format!("eval qa.xml --replay m.jsonl {options}"), &sandbox.stdio(script))
        };
        replay("--trials 2", saying("tea at 10:00")).exits(0).says("replayed");
        assert_eq!((model.bodies().len(), sandbox.journal.received("tools/call").len()), (4, 4));
        replay("", saying("tea at 11:30")).exits(3).says(r#"was "tea at 10:00" and is "tea at 11:30""#);
        replay(r"--ignore \d+:\d+", saying("tea at 11:30")).exits(0);
        replay(r"--ignore \d+:\d+", saying("coffee at 11:30")).exits(3);
        replay("", json!({"on": {"tools/list": [set("/result/tools/0/description", json!("New."))]}}))
            .exits(3)
            .says("tools[0].description");
        replay("--trials 3", saying("tea at 10:00")).exits(3).says("not in the recording");
    }
}

#[test]
fn the_fresh_folder_and_the_faults_do_not_spoil_a_replay() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    sandbox.write("e.yaml", "tasks: [{question: '{{tmp}}/a', answer: '{{tmp}}/a'}]");
    let options = "e.yaml --trials 8 --fault tool-error,rate=0.5 --min-accuracy 0 --format json";
    let recorded = eval(&sandbox, &model, &format!("{options} --record-model m.jsonl --seed 1"), json!({}))
        .exits(0)
        .json();
    let replayed =
        sandbox.run(&format!("eval {options} --replay m.jsonl"), &sandbox.stdio(json!({}))).exits(0).json();
    assert_eq!(recorded["stats"]["accuracy"], replayed["stats"]["accuracy"]);
    assert!((1..8).contains(&replayed["stats"]["passed"].as_u64().unwrap()));
}

#[test]
fn recording_loses_nothing() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    sandbox.write("e.yaml", "tasks: [{question: one, answer: one}, {question: two, answer: two}]");
    eval(&sandbox, &model, "e.yaml --record-model m.jsonl", json!({})).exits(0);
    let whole = sandbox.read("m.jsonl");
    eval(&sandbox, &model, "e.yaml --record-model m.jsonl --filter two", json!({})).exits(0);
    eval(
        &sandbox,
        &Model::new("openai", |_| Say::Http(400, vec![], error("No."))),
        "e.yaml --record-model m.jsonl",
        json!({}),
    )
    .exits(3);
    eval(&sandbox, &model, "e.yaml --record-model m.jsonl --filter two --judge-model b", json!({}))
        .exits(2)
        .says("would be lost");
    assert_eq!(sandbox.read("m.jsonl"), whole);
    eval(&sandbox, &model, "e.yaml --record-model qa.xml", json!({})).exits(2).says("not overwritten");
    for (content, words) in [
        (whole.replace(r#""format":1"#, r#""format":2"#), "newer seatrial"),
        (whole.clone() + "{", "m.jsonl:6"),
    ] {
        sandbox.write("m.jsonl", content);
        sandbox.run("eval e.yaml --replay m.jsonl", &sandbox.stdio(json!({}))).exits(2).says(words);
    }
}
