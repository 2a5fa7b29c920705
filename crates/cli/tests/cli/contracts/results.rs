use serde_json::{Value, json};

use super::{configure, listing, locked, obey};
use crate::{
    rules::{on, set},
    support::Sandbox,
};

fn as_text(value: Value) -> Value {
    json!({"content": [{"type": "text", "text": value.to_string()}]})
}

/// Each call is a tool, its result, and what else its reply's line has.
fn recording(server: &str, calls: &[(&str, Value, Value)]) -> String {
    let mut lines = vec![
        json!({"format": 1, "type": "recording"}),
        json!({"type": "open", "connection": 1, "server": server}),
    ];
    for (id, (tool, result, more)) in calls.iter().enumerate() {
        let params = json!({"name": tool, "arguments": {"message": format!("private {id}")}});
        lines.push(json!({"type": "frame", "connection": 1, "from": "client", "message": {"id": id, "method": "tools/call", "params": params}}));
        let mut reply = json!({"type": "frame", "connection": 1, "from": "server", "message": {"id": id, "result": result}});
        reply.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        lines.push(reply);
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn returning(tool: &str, value: Value) -> Value {
    on(&format!("tools/call {tool}"), set("/result/content", as_text(value)["content"].take()))
}

/// `echo` is read-only, and `mirror` is not.
fn sampled() -> Sandbox {
    let sandbox = Sandbox::new();
    let found = |more: Value| ("echo", as_text(json!({"total": 1, "hits": [more]})), Value::Null);
    let calls = [
        found(json!({"id": 1, "note": "a"})),
        found(json!({"id": 2})),
        ("mirror", as_text(json!({"done": true})), Value::Null),
    ];
    sandbox.write("week.jsonl", recording("default", &calls));
    sandbox
        .run("lock --keep-calls --sample week.jsonl", &sandbox.stdio(json!({})))
        .exits(0)
        .says("results of echo: 2 samples, 2 calls kept");
    sandbox
}

fn called(sandbox: &Sandbox, tool: &str) -> bool {
    sandbox.journal.messages().iter().any(|message| message["params"]["name"] == tool)
}

#[test]
fn shapes_come_from_genuine_results_and_arguments_are_kept_only_on_request() {
    let sandbox = Sandbox::new();
    let good = ("echo", as_text(json!({"id": 1})), Value::Null);
    let injected = ("echo", as_text(json!({"garbage": 1})), json!({"fault": "corrupt"}));
    let failed = (
        "echo",
        json!({"isError": true, "content": [{"type": "text", "text": "{\"error\": 1}"}]}),
        Value::Null,
    );
    let wrapped = json!({"content": [{"type": "text", "text": "{\"id\": 2}"}], "structuredContent": {"result": "{\"id\": 2}"}});
    sandbox.write(
        "week/1.jsonl",
        recording("orders", &[good.clone(), injected, failed, ("getenv", as_text(json!(12)), Value::Null)]),
    );
    sandbox.write(
        "week/2.jsonl",
        recording("orders", &[good, ("echo", wrapped, Value::Null)]) + "{\"type\": \"fra",
    );
    sandbox
        .run("lock --sample week", &sandbox.stdio(json!({})))
        .exits(0)
        .says("cut short")
        .says("1 answer with an injected fault");
    let shape = json!({"properties": {"id": {"type": "number"}}, "required": ["id"], "type": "object"});
    assert_eq!(locked(&sandbox)["default"]["results"], json!({"echo": {"samples": 3, "schema": shape}}));
    assert!(!sandbox.read("seatrial.lock").contains("private"));
    sandbox
        .run("diff", &sandbox.stdio(json!({})))
        .exits(0)
        .says("results of echo: no call is kept")
        .says("--keep-calls");
}

#[test]
fn sampling_replaces_the_shapes_and_locking_without_it_keeps_them() {
    let sandbox = sampled();
    sandbox.run("lock", &sandbox.stdio(json!({}))).exits(0).says("up to date");
    sandbox.write("new.jsonl", recording("default", &[("mirror", as_text(json!([])), Value::Null)]));
    sandbox.run("lock --sample new.jsonl", &[]).exits(0).says("the earlier shapes of echo are dropped");
    assert_eq!(
        locked(&sandbox)["default"]["results"],
        json!({"mirror": {"samples": 1, "schema": {"type": "array"}}})
    );
}

#[test]
fn only_read_only_tools_are_called_again_unless_they_are_named() {
    let (sandbox, steady) = (sampled(), returning("echo", json!({"total": 2.5, "hits": []})));
    sandbox
        .run("diff --format json", &sandbox.stdio(steady.clone()))
        .exits(0)
        .finds(&[])
        .says("`--tool mirror` would call it");
    assert!(called(&sandbox, "echo") && !called(&sandbox, "mirror"));
    sandbox.run("diff --tool mirorr", &sandbox.stdio(steady.clone())).exits(2).says("matches no tool");
    sandbox
        .run("diff --tool mir*", &sandbox.stdio(steady))
        .exits(1)
        .says("tool `mirror`: result field `done` is missing");
    let sandbox = sampled();
    sandbox
        .run("diff", &sandbox.stdio(on("tools/list", json!({"remove": "/result/tools/0/annotations"}))))
        .exits(1);
    assert!(!called(&sandbox, "echo"));
}

#[test]
fn a_reshaped_result_breaks_the_contract_until_it_is_accepted() {
    let (sandbox, reshaped) = (sampled(), returning("echo", json!({"found": 1, "hits": [{"id": "1"}]})));
    let output = sandbox.run("diff --format json", &sandbox.stdio(reshaped.clone())).exits(1);
    let output = output
        .says("`total` is missing; renamed to `found`?")
        .says("`hits[].id` was a number, and is now a string");
    obey(&sandbox, output.json()["accept"][0].as_str().unwrap());
    sandbox.run("diff --format json", &sandbox.stdio(reshaped)).exits(0).finds(&[]);
    assert!(sandbox.read("seatrial.lock").contains("\"note\""), "an optional field was forgotten");
    sandbox.run("diff", &sandbox.stdio(json!({}))).exits(1).says("its result was JSON, and no longer is");
}

#[test]
fn kept_calls_that_fail_are_not_a_check_and_a_crash_does_not_end_the_run() {
    let sandbox = sampled();
    let failing = sandbox.stdio(on("tools/call echo", set("/result/isError", json!(true))));
    let output = sandbox.run("diff --format json", &failing).exits(0).finds(&["contract/replay-failed"]);
    assert_eq!(output.json()["cases"][1]["status"], "skipped");
    sandbox
        .run("diff --tool mirror", &sandbox.stdio(on("tools/call echo", json!({"exit": 9}))))
        .exits(1)
        .says("process/")
        .says("`done` is missing");
}

#[test]
fn a_newer_recording_is_judged_in_place_of_the_calls() {
    let sandbox = sampled();
    let calls = [json!({"total": 1, "hits": []}), json!({"total": null, "hits": []})]
        .map(|value| ("echo", as_text(value), Value::Null));
    sandbox.write("new.jsonl", recording("orders", &calls));
    sandbox.run("diff --sample week.jsonl --format json", &sandbox.stdio(json!({}))).exits(0).finds(&[]);
    assert!(!called(&sandbox, "echo"));
    let output = sandbox
        .run("diff --sample new.jsonl --format json", &[])
        .exits(1)
        .finds(&["contract/result-changed"]);
    let output = output.says("seen in 1 of 2 results; the locked shape comes from 2 samples");
    sandbox.write("old.lock", sandbox.read("seatrial.lock"));
    obey(&sandbox, output.json()["accept"][0].as_str().unwrap());
    sandbox.run("diff --sample new.jsonl", &[]).exits(0);
    sandbox.run("diff --sample week.jsonl --format json", &[]).exits(0).finds(&[]);
    assert_eq!(locked(&sandbox)["default"]["results"]["mirror"]["samples"], 1, "an untouched shape was lost");
    sandbox
        .run("diff old.lock seatrial.lock --format json", &[])
        .exits(1)
        .finds(&["contract/output-widened"]);
}

#[test]
fn recordings_are_matched_to_their_servers_and_bad_ones_change_nothing() {
    let sandbox = Sandbox::new();
    configure(&sandbox, &[("a", json!({})), ("b", json!({}))]);
    let of = |server, value| recording(server, &[("echo", as_text(value), Value::Null)]);
    sandbox.write("joined.jsonl", of("a", json!([])) + &of("b", json!({})));
    sandbox.run("lock --sample joined.jsonl", &[]).exits(0);
    let (before, entries) = (sandbox.read("seatrial.lock"), locked(&sandbox));
    assert_eq!(
        ["a", "b"].map(|name| entries[name]["results"]["echo"]["schema"]["type"].clone()),
        ["array", "object"]
    );
    for (text, cause) in [
        (of("c", json!([])), "the recordings are of c, not of a or b"),
        (of("default", json!([])), "say which it is with -s"),
        (of("a", json!([])).replacen("{\"type\":\"open\"", "oops", 1), "bad.jsonl:2"),
        ("{\"format\":9,\"type\":\"recording\"}\n".into(), "needs a newer seatrial"),
        (String::new(), "empty"),
    ] {
        sandbox.write("bad.jsonl", text);
        sandbox.run("lock --sample bad.jsonl", &[]).exits(2).says(cause);
    }
    sandbox
        .run("diff --sample joined.jsonl --record joined.jsonl", &[])
        .exits(2)
        .says("would be overwritten");
    assert_eq!(sandbox.read("seatrial.lock"), before);
}

#[test]
fn a_test_cannot_stay_green_while_the_structure_under_it_changes() {
    let sandbox = sampled();
    sandbox.write(
        "a.trial.yaml",
        "tests:\n  - {name: finds, call: echo, args: {message: a}, expect: {json: {hits: []}}}",
    );
    sandbox
        .run("test", &sandbox.stdio(returning("echo", json!({"total": 0, "hits": [], "more": 1}))))
        .exits(0);
    let reshaped = sandbox.stdio(returning("echo", json!({"count": 0, "hits": []})));
    sandbox.run("test", &reshaped).exits(1).says("contract/result-changed").says("`total` is missing");
    sandbox.run("test --no-lock", &reshaped).exits(0);
}

#[test]
fn a_test_is_held_to_the_locked_output_schema_of_the_server_that_its_suite_names() {
    let sandbox = Sandbox::new();
    let release = |field: &str, result: Value| {
        let schema = json!({"type": "object", "properties": {field: {}}, "required": [field], "additionalProperties": result.get("more").is_some()});
        let mut script =
            listing(json!([{"name": "echo", "inputSchema": {"type": "object"}, "outputSchema": schema}]));
        script["on"]["tools/call echo"] = json!([set("/result/structuredContent", result)]);
        script
    };
    configure(&sandbox, &[("orders", release("id", json!({"id": 1}))), ("other", json!({}))]);
    sandbox.run("lock", &[]).exits(0);
    sandbox.write("a.trial.yaml", "server: orders\ntests:\n  - {name: t, call: echo, args: {message: a}}");
    sandbox.run("test", &sandbox.stdio(release("id", json!({"id": 1, "more": 1})))).exits(0);
    sandbox
        .run("test", &sandbox.stdio(release("key", json!({"key": 1}))))
        .exits(1)
        .says("does not fit the locked outputSchema");
    sandbox
        .run("test --format json", &sandbox.stdio(release("id", json!({}))))
        .exits(1)
        .finds(&["tools/structured-content-valid"]);
}

#[test]
fn an_optional_field_under_a_new_name_is_a_warning_unless_both_are_seen_together() {
    let sandbox = sampled();
    let write = |hits: Value| {
        sandbox.write(
            "new.jsonl",
            recording("default", &[("echo", as_text(json!({"total": 1, "hits": hits})), Value::Null)]),
        );
    };
    write(json!([{"id": 1, "remark": "a"}, {"id": 2, "remark": "b", "note": "c"}]));
    sandbox.run("diff --sample new.jsonl --format json", &[]).exits(0).finds(&["contract/added"]);
    write(json!([{"id": 1, "remark": "a"}, {"id": 2}]));
    sandbox.run("diff --sample new.jsonl --format json", &[]).finds(&["contract/unclassed"]).says("`note`");
    sandbox.write("old.lock", sandbox.read("seatrial.lock"));
    sandbox.run("lock --sample new.jsonl", &[]).exits(0);
    sandbox.run("diff old.lock seatrial.lock", &[]).exits(0).says("renamed to `remark`?");
}

#[test]
fn two_locks_show_a_result_that_is_no_longer_always_json() {
    let sandbox = sampled();
    sandbox.write("old.lock", sandbox.read("seatrial.lock"));
    sandbox.write("new.jsonl", recording("default", &[("echo", as_text(json!("none")), Value::Null)]));
    sandbox.run("lock --sample new.jsonl --amend", &[]).exits(0);
    sandbox
        .run("diff old.lock seatrial.lock --format json", &[])
        .exits(1)
        .finds(&["contract/output-widened"]);
}

#[test]
fn a_call_with_a_password_in_a_url_is_not_kept() {
    let sandbox = Sandbox::new();
    let calls = recording("default", &[("echo", as_text(json!({})), Value::Null)]);
    let cut = calls.replace("private 0", "postgres://bob:hunter2@db/a") + "{\"type\": \"fra";
    sandbox.write("joined.jsonl", cut + &calls);
    sandbox
        .run("lock --keep-calls --sample joined.jsonl", &sandbox.stdio(json!({})))
        .exits(0)
        .says("cut short");
    assert_eq!(locked(&sandbox)["default"]["results"]["echo"]["calls"], json!([{"message": "private 0"}]));
}

#[test]
fn the_deadline_ends_the_reading_of_a_recording_that_has_no_end() {
    let sandbox = sampled();
    let mut command = sandbox.command("diff --sample /dev/stdin --deadline 100ms", &[]);
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let (mut pipe, calls) = (child.stdin.take().unwrap(), sandbox.read("week.jsonl"));
    std::thread::spawn(move || while std::io::Write::write_all(&mut pipe, calls.as_bytes()).is_ok() {});
    sandbox.finish(child).exits(3).says("stopped at the deadline");
}

#[test]
fn amending_learns_from_a_rare_form_among_many_alike() {
    let sandbox = sampled();
    let with = |n: Value| ("echo", as_text(json!({"total": 1, "hits": [], "n": n})), Value::Null);
    sandbox.write(
        "new.jsonl",
        recording("default", &[vec![with(json!(1)); 100], vec![with(json!("s"))]].concat()),
    );
    sandbox.run("lock --sample new.jsonl --amend", &[]).exits(0);
    sandbox.run("diff --sample new.jsonl --format json", &[]).exits(0).finds(&[]);
}

#[test]
fn a_result_is_not_held_to_a_value_that_was_masked_in_the_lock() {
    let sandbox = Sandbox::new();
    let schema = json!({"type": "object", "properties": {"kind": {"enum": ["postgres", "mysql"]}}});
    let mut script =
        listing(json!([{"name": "echo", "inputSchema": {"type": "object"}, "outputSchema": schema}]));
    script["on"]["tools/call echo"] = json!([set("/result/structuredContent", json!({"kind": "postgres"}))]);
    sandbox.run("lock -e PGPASSWORD=postgres", &sandbox.stdio(script.clone())).exits(0);
    sandbox.write("a.trial.yaml", "tests:\n  - {name: t, call: echo, args: {message: a}}");
    sandbox.run("test -e PGPASSWORD=postgres", &sandbox.stdio(script)).exits(0);
}
