use std::process::Command;

use serde_json::{Value, json};

use super::{FUZZ, calls, errors, say, serving, when};
use crate::{rules::set, support::Sandbox};

fn search() -> [(&'static str, Value); 1] {
    let limit = json!({"type": "integer", "minimum": 1, "maximum": 9});
    [("search", json!({"query": {"type": "string"}, "limit": limit, "order": {"enum": ["asc", "desc"]}}))]
}

#[test]
fn each_kind_of_failure_is_shrunk_and_saved_as_a_test_that_either_mending_passes() {
    let crash = json!({"exit": 9});
    let rows = [
        (when("\u{1F375}", crash.clone()), "process/crash", json!({"query": "\u{1F375}"})),
        (when(&"a".repeat(700), crash.clone()), "process/crash", json!({"query": "a".repeat(700)})),
        (when("desc", when("\"limit\":9", crash)), "process/crash", json!({"limit": 9, "order": "desc"})),
        (when("\"limit\":\"1\"", json!("hang")), "jsonrpc/request-answered", json!({"limit": "1"})),
        (when("\\u0000", json!({"write": "oops\n"})), "stdio/stdout-only-messages", json!({"query": "\0"})),
        (when("{0", set("/result/content", json!(1))), "tools/call-result-shape", json!({"query": "{0"})),
    ];
    for (action, rule, least) in rows {
        let (sandbox, broken) = (Sandbox::new(), serving(&search(), json!([action])));
        let timeout = if rule.contains("answered") { "--timeout 1s" } else { "" };
        let report = sandbox
            .run(&format!("{FUZZ} {timeout} --save f.trial.yaml"), &sandbox.stdio(broken.clone()))
            .exits(1)
            .json();
        let [error] = errors(&report)[..] else { panic!("{report:#}") };
        assert_eq!(
            (&error["rule"], &error["subject"], &report["cases"][0]["status"]),
            (&json!(rule), &json!("search"), &json!("failed"))
        );
        let line =
            error["reproduce"].as_str().unwrap().replacen("seatrial", env!("CARGO_BIN_EXE_seatrial"), 1);
        Command::new("sh").args(["-c", &line]).output().unwrap();
        assert_eq!(calls(&sandbox).last().unwrap()["arguments"], least, "{line}");
        sandbox.run("test", &[]).exits(1);
        for mended in [json!([]), json!([say("no", true)]), json!([{"fail": -32602}])] {
            sandbox.run("test", &sandbox.stdio(serving(&search(), mended))).exits(0).says("1 passed");
        }
    }
}

#[test]
fn the_run_goes_on_and_tells_causes_apart() {
    let sandbox = Sandbox::new();
    let script = serving(
        &search(),
        json!([when("\"query\":\"\"", json!({"exit": 9})), when("\"limit\":0", json!({"exit": 9}))]),
    );
    let options = format!("{FUZZ} --save f.trial.yaml");
    assert_eq!(errors(&sandbox.run(&options, &sandbox.http(script.clone())).exits(1).json()).len(), 2);
    let saved = sandbox.read("f.trial.yaml");
    sandbox.run(&options, &sandbox.http(script)).says("no new failure");
    sandbox
        .run(&options, &sandbox.http(serving(&search(), json!([when("desc", json!({"exit": 9}))]))))
        .says("saved 1 test");
    assert!(sandbox.read("f.trial.yaml").starts_with(&saved));
}

#[test]
fn a_failure_that_needs_earlier_calls_keeps_the_fewest_and_their_ids() {
    let sandbox = Sandbox::new();
    let tools = [
        ("idle", json!({"n": {"type": "integer"}})),
        ("create", json!({})),
        ("get", json!({"id": {"type": "string"}})),
    ];
    let crash = json!({"after": ["\"create\"", [{"exit": 9}]]});
    let mut script = serving(&tools, (1..10).map(|n| when(&format!("\"u-{n}\""), crash.clone())).collect());
    script["on"]["tools/call create"] =
        json!([set("/result/content", json!([{"type": "text", "text": r#"{"id":"u-$COUNT"}"#}]))]);
    sandbox
        .run(&format!("{FUZZ} --cases 20 --save f.trial.yaml"), &sandbox.stdio(script))
        .exits(1)
        .says("after 1 earlier call");
    let saved = sandbox.read("f.trial.yaml");
    assert!(saved.contains("{id: \"{{id1}}\"}") && !saved.contains("call: idle"), "{saved}");
    sandbox.run("test", &[]).exits(1).says("process/crash");
}

#[test]
fn a_crash_just_after_the_reply_is_put_down_to_the_call_that_caused_it() {
    let sandbox = Sandbox::new();
    let tools = [("late", json!({"n": {"type": "integer"}})), ("other", json!({}))];
    let script = serving(&tools, json!([{"when": ["\"n\":-1}", ["reply", {"exit": 9}]]}]));
    let report = sandbox
        .run(&format!("{FUZZ} --cases 30 --save f.trial.yaml"), &sandbox.stdio(script))
        .exits(1)
        .json();
    let [error] = errors(&report)[..] else { panic!("{report:#}") };
    assert_eq!(error["evidence"][0], r#"> late {"n":-1}"#);
    sandbox.run("test", &[]).exits(1);
}

#[test]
fn hangs_cost_no_more_than_they_may() {
    let sandbox = Sandbox::new();
    let tools = ["a", "b", "c"].map(|name| (name, json!({"n": {"type": "integer"}})));
    let output = sandbox
        .run(
            &format!("{FUZZ} --timeout 300ms --max-hangs 3"),
            &sandbox.stdio(serving(&tools, json!(["silent"]))),
        )
        .exits(1);
    assert_eq!((calls(&sandbox).len(), &output.json()["stats"]["timeouts"]), (3, &json!(3)));
    output.says("used up its 3 timeouts");
}

#[test]
fn a_hang_that_does_not_recur_is_only_a_warning() {
    let sandbox = Sandbox::new();
    let mut script = serving(&[("a", json!({"n": {}}))], json!([]));
    let held = std::fs::File::create(sandbox.path("lock")).unwrap();
    held.lock().unwrap();
    script["on"]["tools/call a"] =
        json!([{"first": [1, [{"lock": [sandbox.path("lock"), [{"stderr": "stuck\n"}, "silent"]]}]]}]);
    let child = sandbox.command(&format!("{FUZZ} --timeout 2s -v"), &sandbox.stdio(script)).spawn().unwrap();
    seatrial_fixtures::eventually("the first call is stuck", || sandbox.read(".err").contains("! stuck"));
    drop(held);
    sandbox.finish(child).exits(0).finds(&["fuzz/unconfirmed"]);
}

#[test]
fn a_hang_that_could_not_be_tried_again_is_still_an_error() {
    let sandbox = Sandbox::new();
    let script =
        serving(&[("a", json!({"n": {"type": "integer"}}))], json!([when("\"n\":0", json!("silent"))]));
    let options = format!("{FUZZ} --timeout 2s --max-hangs 1 --save f.trial.yaml");
    sandbox
        .run(&options, &sandbox.stdio(script))
        .exits(1)
        .says("could not try it again")
        .says("saved 1 test");
}

#[test]
fn a_call_that_outlasts_the_deadline_is_no_pass() {
    let sandbox = Sandbox::new();
    let script =
        serving(&[("a", json!({"n": {"type": "integer"}}))], json!([when("\"n\":0", json!("silent"))]));
    sandbox
        .run(&format!("{FUZZ} --deadline 5s"), &sandbox.stdio(script))
        .exits(3)
        .says("no answer had come after");
}

#[test]
fn a_tool_gets_new_ids_after_a_restart_and_numbers_count_as_ids() {
    let sandbox = Sandbox::new();
    let tools = [("create", json!({})), ("get", json!({"id": {"type": "integer"}, "q": {"type": "string"}}))];
    // Only the id that this very process gave out gets past the refusal.
    let with_own_id = json!([
        say("fine", false),
        when("\"q\":\"\"", json!({"exit": 8})),
        when("\\u0000", json!({"exit": 9}))
    ]);
    let mut script =
        serving(&tools, json!([say("unknown id", true), {"when": ["\"id\":$PID", with_own_id]}]));
    script["on"]["tools/call create"] =
        json!([say("", false), set("/result/content", json!([{"type": "text", "text": r#"{"id":$PID}"#}]))]);
    let report = sandbox.run(&format!("{FUZZ} --save f.trial.yaml"), &sandbox.stdio(script)).exits(1).json();
    let messages: Vec<_> = errors(&report).iter().map(|error| error["message"].as_str().unwrap()).collect();
    assert!(
        matches!(messages[..], [a, b] if a.contains("code 8 after 1") && b.contains("code 9 after 1")),
        "{messages:?}"
    );
    sandbox.run("test", &[]).exits(1).says("2 failed");
}

#[test]
fn a_saved_test_holds_no_secret_and_no_passing_detail() {
    let sandbox = Sandbox::new();
    let tools = [("a", json!({"api_token": {"type": "string"}, "n": {"type": "integer"}}))];
    let fails = [
        say("", true),
        set("/result/content", json!([{"type": "text", "text": "Internal error $PID: key sesame-1234"}])),
    ];
    let script = serving(
        &tools,
        json!([{"when": ["sesame-1234", [{"when": ["\"n\":0", fails]}]]}, {"unless": ["sesame", [say("api_token", true)]]}]),
    );
    let options =
        format!("{FUZZ} --cases 60 --fail-on warning --value api_token=sesame-1234 --save f.trial.yaml");
    sandbox.run(&options, &sandbox.stdio(script)).exits(1);
    let saved = sandbox.read("f.trial.yaml");
    let tests = saved.split_once("tests:").unwrap().1;
    assert!(!tests.contains("sesame") && tests.contains("\"{{env.API_TOKEN}}\""), "{saved}");
    assert!(tests.contains("$not: {$icontains: internal error}"), "{saved}");
}

#[test]
fn arguments_that_a_suite_expects_refused_or_gives_another_server_are_not_used() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.trial.yaml",
        "tests:\n- {name: a, call: a, args: {path: refused.txt}, expect: {error: true}}\n- {name: b, call: elsewhere, args: {path: foreign.txt}}\n- {name: c, call: a, args: {path: own.txt}}\n",
    );
    let script = serving(&[("a", json!({"path": {"type": "string"}}))], json!([]));
    sandbox.run(&format!("{FUZZ} --cases 40"), &sandbox.stdio(script)).exits(0);
    let sent = Value::from(calls(&sandbox)).to_string();
    assert!(
        sent.contains("own.txt") && !sent.contains("refused.txt") && !sent.contains("foreign.txt"),
        "{sent}"
    );
}
