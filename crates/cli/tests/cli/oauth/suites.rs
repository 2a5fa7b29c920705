//! Steps with another token than the usual one.

use serde_json::{Value, json};

use super::{authority::protected_mock, provider::Provider, with_secret};

fn statuses(report: &Value) -> Vec<&str> {
    report["cases"].as_array().unwrap().iter().map(|case| case["status"].as_str().unwrap()).collect()
}

#[test]
fn a_step_can_go_with_no_token_or_a_bad_one_and_the_next_goes_as_usual() {
    let (sandbox, mock) = (with_secret(), protected_mock("--require-scope create=write"));
    let suite = "
protocol: all
tests:
- name: tokens
  steps:
  - {call: get, token: none, expect: {http_status: 401}}
  - {call: get, token: invalid, expect: {http_status: 401}}
  - {call: get, token: expired, expect: {http_status: 401}}
  - {call: get, token: other-audience, expect: {error: true}}
  - {call: get, token: narrow, expect: {http_status: 403}}
  - {call: get, token: other-user}
  - {call: get, token: {scope: mcp}}
  - {call: create, token: {scope: mcp}, expect: {http_status: 403}}
  - {call: create}
- {name: no header, headers: {Authorization: null}, list: tools, expect: {http_status: 401}}
";
    sandbox.write("a.trial.yaml", suite);
    sandbox.run("test --client-id ci", &mock.url("/mcp")).exits(0);
    sandbox.run("test --client-id ci", &mock.url("/sse")).exits(0);
}

#[test]
fn a_token_that_cannot_be_had_gives_no_verdict_and_a_wrong_answer_fails() {
    let (sandbox, provider) = (with_secret(), Provider::start(json!({"status": {"seatrial-made-up": 200}})));
    let suite = "
tests:
- {name: a, list: tools, token: expired, expect: {http_status: 401}}
- {name: b, list: tools, token: invalid, expect: {http_status: 401}}
- {name: c, list: tools, token: none}
- {name: d, list: tools, token: {scope: [x, y]}}
";
    sandbox.write("a.trial.yaml", suite);
    let report = sandbox
        .run("test --format json --client-id ci", &provider.target())
        .says("give `auth.expired_token`")
        .json();
    assert_eq!(statuses(&report), ["error", "failed", "failed", "passed"]);
    assert_eq!(provider.forms("/token")[1]["scope"], "x y");
    assert_eq!(
        statuses(&sandbox.run("test --format json", &provider.target()).exits(3).json()),
        ["error"; 4]
    );
    assert_eq!(
        statuses(&sandbox.run("test --format json", &sandbox.stdio(json!({}))).json()),
        ["skipped"; 4]
    );
    sandbox.write("a.trial.yaml", "tests: [{name: a, list: tools, token: expird}]");
    sandbox.run("test", &provider.target()).exits(2).says("expired");
}

#[test]
fn a_refused_opening_stands_only_for_steps_that_expect_it_and_send_no_token() {
    let (sandbox, provider) = (with_secret(), Provider::start(json!({"status": {"seatrial-made-up": 200}})));
    let bare = "{list: tools, token: none, expect: {http_status: 401}}";
    let later = [bare, "{list: tools, token: invalid, expect: {http_status: 401}}", "{list: tools}"];
    let tests = later.map(|step| format!("- {{name: '{step}', steps: [{bare}, {step}]}}\n"));
    sandbox.write("a.trial.yaml", format!("tests:\n{}", tests.concat()));
    let output =
        sandbox.run("test --format json --report junit=j.xml --report text=t", &provider.target()).exits(3);
    assert_eq!(statuses(&output.json()), ["passed", "error", "error"]);
    assert!(!sandbox.read("j.xml").contains("<failure") && !sandbox.read("t").contains("server error"));
}
