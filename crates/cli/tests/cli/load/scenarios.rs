//! `--suite`

use serde_json::json;

use super::{calls, failures, load, on_call};
use crate::{rules::set, support::Sandbox};

const SUITE: &str = "setup: [{call: echo, args: {message: open}}]
teardown: [{call: echo, args: {message: shut}}]
tests:
- name: twice
  weight: 3
  steps:
  - {call: echo, args: {message: 'm{{index}}'}, save: {said: $.text}}
  - {call: echo, args: {message: '{{said}}!'}, expect: {text: 'm{{index}}!'}}
- {name: lists, list: tools, teardown: [{call: echo, args: {message: undo}}]}
- {name: asks, call: echo, args: {message: a}, sampling: hello}
";

#[test]
fn tests_run_by_their_weights_between_the_files_setup_and_teardown() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", SUITE);
    let report = load(&sandbox, "--suite a.trial.yaml -n 80", &sandbox.stdio(json!({})))
        .exits(0)
        .says("a session to itself")
        .json();
    let tools = &report["stats"]["tools"];
    assert_eq!(
        [&report["stats"]["requests"], &tools["echo"]["requests"], &tools["tools/list"]["requests"]],
        [80, 70, 10]
    );
    let sent = Vec::from_iter(calls(&sandbox).into_iter().map(|call| call["arguments"]["message"].clone()));
    assert_eq!((sent.len(), &sent[0], &sent[71]), (72, &json!("open"), &json!("shut")));
    sandbox.run("test", &sandbox.stdio(json!({}))).exits(0);
}

#[test]
fn a_failed_assertion_shows_its_line_and_a_failed_step_ends_its_iteration() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", SUITE);
    let faults = json!([{"when": ["m5!", [set("/result/content/0/text", json!("m4!"))]]}, {"when": ["m7", [{"fail": -32603}]]}]);
    let options = "load --suite a.trial.yaml --filter twice -n 20 --report json=r.json";
    sandbox
        .run(options, &sandbox.stdio(on_call(faults)))
        .exits(1)
        .says("a.trial.yaml:8, `twice`, index 5")
        .says("\"m4!\"");
    let report = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    assert_eq!(
        (failures(&report), &report["stats"]["requests"]),
        (json!({"assertion": 1, "protocol_error": 1}), &json!(19))
    );
}

#[test]
fn an_expected_error_is_no_failure_and_an_unmet_expect_some_is_one() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", "tests: [{call: absent, args: {n: '{{index}}'}, expect: {error: true}}]");
    load(&sandbox, "--suite a.trial.yaml -n 5", &sandbox.stdio(json!({}))).exits(0);
    sandbox.run("test", &sandbox.stdio(json!({}))).exits(2).says("`weight`");
    sandbox.write(
        "a.trial.yaml",
        "tests: [{call: echo, args: {message: a}, repeat: 2, expect_some: {text: b}}]",
    );
    let report = load(&sandbox, "--suite a.trial.yaml -n 6", &sandbox.stdio(json!({}))).exits(1).json();
    assert_eq!(failures(&report), json!({"assertion": 3}));
}

#[test]
fn no_load_follows_a_failed_setup_or_comes_from_no_scenario() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", SUITE);
    sandbox
        .run("load --suite a.trial.yaml", &sandbox.stdio(on_call(json!([{"fail": -32603}]))))
        .exits(1)
        .says("a.trial.yaml:1");
    assert!(calls(&sandbox).len() <= 2);
    sandbox
        .run("load --suite a.trial.yaml --filter asks", &sandbox.stdio(json!({})))
        .exits(2)
        .says("Not run");
    sandbox.write(
        "a.trial.yaml",
        "server: [{name: a, command: a}, {name: b, command: b}]\ntests: [{list: tools, weight: 0}]",
    );
    sandbox.run("load --suite a.trial.yaml", &[]).exits(2).says("a.trial.yaml:2");
    sandbox.write("a.trial.yaml", sandbox.read("a.trial.yaml").replace('0', "1"));
    sandbox.run("load --suite a.trial.yaml", &[]).exits(2).says("among a, b");
}

#[test]
fn a_threshold_on_a_scenario_that_never_came_up_has_no_verdict() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", "tests: [{list: tools, weight: 99}, {call: echo, args: {message: a}}]");
    let options = "load --suite a.trial.yaml --require echo:p99<30s";
    sandbox.run(&format!("{options} -n 3"), &sandbox.stdio(json!({}))).exits(3).says("no such request");
    let ramp = format!("{options} --ramp=2x --max-rate 1000 -d 100ms --warmup 0");
    sandbox.run(&ramp, &sandbox.stdio(json!({}))).says("held is 1,000/s");
}
