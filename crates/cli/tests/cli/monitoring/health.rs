//! One probe.

use serde_json::json;

use super::{Endpoint, watched};
use crate::{rules::set, support::Sandbox};

#[test]
fn a_healthy_server_gets_one_line_that_says_what_was_not_checked() {
    let sandbox = Sandbox::new();
    for target in
        [sandbox.stdio(json!({})), sandbox.http(json!({})), sandbox.remote(json!({"old_transport": true}))]
    {
        let output = sandbox.run("health", &target).exits(0).says("drift not checked: there is no lockfile");
        assert!(output.out.starts_with("healthy: ") && output.out.lines().count() == 1, "{output:?}");
    }
    let report = sandbox.run("health --format json", &sandbox.stdio(json!({}))).exits(0).finds(&[]).json();
    assert_eq!(
        (&report["command"], &report["health"][0]["drift"]),
        (&json!("health"), &json!("not-checked"))
    );
    assert!(["connect", "list"].iter().all(|stage| report["health"][0]["stages_ms"][stage].is_f64()));
}

#[test]
fn each_kind_of_trouble_has_its_state_and_exit() {
    let (sandbox, locked_out) = (Sandbox::new(), Endpoint::start());
    locked_out.answer_with(Some(401));
    let on_list = |action| sandbox.stdio(json!({"on": {"tools/list": [action]}}));
    let cases = [
        (vec!["http://127.0.0.1:1/mcp".to_owned()], "", 1, "unhealthy: "),
        (sandbox.stdio(json!({"start": [{"stderr": "no database\n"}, {"exit": 2}]})), "", 1, "no database"),
        (on_list(json!({"fail": -32603})), "", 1, "unhealthy: "),
        (on_list(json!({"exit": 1})), "", 1, "unhealthy: "),
        (on_list(json!("hang")), "--deadline 2s --stop-timeout 100ms --format json", 1, "health/deadline"),
        (on_list(json!({"sleep": 30})), "--slow 10ms --format json", 0, "health/slow"),
        (on_list(json!({"sleep": 30})), "--slow 10ms --docker", 0, "degraded: "),
        (sandbox.stdio(json!({"start": [{"write": "hello\n"}]})), "", 0, "degraded: it breaks stdio/"),
        (vec![locked_out.url.clone()], "", 3, "unauthorized: "),
        (vec![locked_out.url.clone()], "--docker", 1, "unauthorized: "),
        (vec![], "--docker", 1, "error"),
        (vec![], "--docker --no-such-flag", 1, "error"),
    ];
    for (target, options, code, words) in cases {
        sandbox.run(&format!("health {options}"), &target).exits(code).says(words);
    }
}

#[test]
fn the_start_of_our_own_server_does_not_count() {
    let sandbox = Sandbox::new();
    sandbox.write("seatrial.yaml", "health: {deadline: 2s, slow: 2s}");
    sandbox.run("health", &sandbox.stdio(json!({"start": [{"sleep": 2200}]}))).exits(0).says("healthy: ");
}

#[test]
fn a_change_degrades_and_a_breaking_one_fails() {
    let (sandbox, server, _) = watched();
    server.offer(&["get"]);
    sandbox.run("lock", &[]).exits(0);
    sandbox.run("health", &[]).exits(0).says("orders: healthy: 1 tool, as locked");
    server.offer(&["get", "put"]);
    sandbox.run("health", &[]).exits(0).says("degraded: changed since it was locked").says("put");
    server.offer(&[]);
    sandbox.run("health --details", &[]).exits(1).says("unhealthy: changed").says("error[contract/");
    sandbox.run("health --no-lock", &[]).exits(0);
    sandbox.run("health --lock absent.lock", &[]).exits(2);
}

#[test]
fn tagged_tests_catch_an_empty_answer_and_no_other_tool_is_called() {
    let sandbox = Sandbox::new();
    let suite = "tests:
- {name: has data, tags: [smoke], call: echo, args: {message: hi}, expect: {text: {$contains: hi}}}
- {name: writes, call: create}";
    sandbox.write("a.trial.yaml", suite);
    let empty = json!({"on": {"tools/call": [set("/result/content", json!([]))]}});
    sandbox.run("health", &sandbox.stdio(empty.clone())).exits(0);
    assert_eq!(sandbox.journal.received("tools/call").len(), 0);
    sandbox.run("health --tag smoke", &sandbox.stdio(json!({}))).exits(0).says("1 test passed");
    sandbox
        .run("health --tag smoke", &sandbox.stdio(empty.clone()))
        .exits(1)
        .says("the test `has data` failed");
    sandbox.run("health --tag smoek", &sandbox.stdio(json!({}))).exits(2).says("smoke");
    let [good, bad] = [json!({}), empty].map(|script| json!({"url": sandbox.remote(script)[0]}));
    let config = json!({"servers": {"good": good, "bad": bad}, "health": {"tags": "smoke"}});
    sandbox.write("seatrial.yaml", config.to_string());
    sandbox.run("health", &[]).exits(1).says("good: healthy").says("bad: unhealthy");
    assert!(sandbox.journal.received("tools/call").iter().all(|call| call["params"]["name"] == "echo"));
}

#[test]
fn a_mistake_in_the_settings_is_told_at_its_line() {
    let sandbox = Sandbox::new();
    for (settings, words) in [
        ("health: {evry: 5s}", "every"),
        ("health: {alert_after: 0}", ":2"),
        ("alerts: {webhook: nowhere}", "http"),
    ] {
        sandbox.write("seatrial.yaml", format!("servers: {{a: {{command: 'true'}}}}\n{settings}"));
        sandbox.run("monitor --once", &[]).exits(2).says("seatrial.yaml:2").says(words);
    }
}

#[test]
fn only_the_named_lines_run_and_a_test_for_no_server_is_a_mistake() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.trial.yaml", "tests:\n- {call: echo, args: {message: hi}, tags: [smoke]}\n- {call: purge}");
    sandbox.run("health --suite a.trial.yaml:2", &sandbox.stdio(json!({}))).exits(0).says("1 test passed");
    let server = json!({"url": Endpoint::start().url});
    let mut config = json!({"servers": {"orders": server, "billing": server}, "health": {"tags": "smoke"}});
    sandbox.write("seatrial.yaml", config.to_string());
    sandbox.write("a.trial.yaml", "server: ordres\ntests: [{list: tools, tags: [smoke]}]");
    sandbox.run("health", &[]).exits(2).says("a.trial.yaml:1").says("did you mean `orders`");
    sandbox.write("a.trial.yaml", "server: orders\ntests: [{list: tools, tags: [smoke]}]");
    sandbox.run("health", &[]).exits(0);
    config["servers"]["billing"]["health"] = json!({"tags": "smoke"});
    sandbox.write("seatrial.yaml", config.to_string());
    sandbox.run("health", &[]).exits(2).says("none of the chosen tests is for `billing`");
    sandbox.run("monitor --every 1e-12", &[]).exits(2);
}

#[test]
fn no_start_for_an_isolated_test_counts() {
    let sandbox = Sandbox::new();
    let slow = sandbox.fixture(json!({"start": [{"sleep": 900}]}));
    let config = json!({"servers": {"a": {"command": slow[0], "args": [slow[1]], "jobs": 1}}, "health": {"deadline": "2s"}});
    sandbox.write("seatrial.yaml", config.to_string());
    sandbox.write("a.trial.yaml", format!("isolation: test\ntests:{}", "\n- list: tools".repeat(4)));
    sandbox.run("health --suite a.trial.yaml --slow 2s", &[]).exits(0).says("4 tests passed");
}

#[test]
fn a_key_in_the_path_is_masked() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("ZAP", "k3y-k3y-k3y-k3y-k3y".into()));
    sandbox.write("seatrial.yaml", "servers: {a: {url: 'http://127.0.0.1:1/s/${ZAP}/mcp'}}");
    assert!(!sandbox.run("health --format json", &[]).exits(1).says("/s/***/mcp").out.contains("k3y"));
}
