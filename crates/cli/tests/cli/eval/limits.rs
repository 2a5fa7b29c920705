//! The loop always ends, calls only what it may, and says whose failure each is.

use seatrial_fixtures::eventually;
use serde_json::json;

use super::{
    attempt, echoing, eval,
    model::{Heard, Model, Say},
    on_call, report, respond, sandbox,
};
use crate::{rules::set, support::signal};

fn endless(_: &Heard) -> Say {
    Say::Calls(vec![("echo".into(), json!({"message": "again"}))])
}

fn retrying(heard: &Heard) -> Say {
    if heard.results.len() == 1 && heard.results[0].starts_with("Error") {
        Say::Calls(vec![("echo".into(), json!({"message": "tea"}))])
    } else {
        echoing(heard)
    }
}

#[test]
fn turns_tokens_and_time_are_bounded() {
    for (options, script, words, blame) in [
        ("--max-turns 3", json!({}), "3 turns", "model"),
        ("--max-task-tokens 40", json!({}), "40 tokens", "model"),
        (
            "--task-timeout 3s --stop-timeout 100ms",
            on_call(json!(["silent"])),
            "the task's timeout",
            "server",
        ),
    ] {
        let model = Model::new("openai", endless);
        let output = report(&sandbox(), &model, &format!("qa.xml {options}"), script).exits(1).says(words);
        assert!(attempt(&output, 0)["blame"] == blame && model.bodies().len() <= 3);
    }
    let silent = Model::new("openai", |_| {
        loop {
            std::thread::park()
        }
    });
    for options in ["--task-timeout 2s", "--model-timeout 200ms --model-retries 0"] {
        assert_eq!(
            attempt(&report(&sandbox(), &silent, &format!("qa.xml {options}"), json!({})).exits(3), 0)["blame"],
            "provider"
        );
    }
}

#[test]
fn the_model_is_told_of_a_timeout_and_may_try_again() {
    let (script, options) =
        (on_call(json!([{"first": [1, ["silent"]]}])), "qa.xml --timeout 1s --stop-timeout 100ms");
    let output = report(&sandbox(), &Model::new("anthropic", retrying), options, script.clone())
        .exits(0)
        .says("timed out");
    assert_eq!(output.findings()[0]["severity"], "warning");
    let output =
        report(&sandbox(), &Model::new("anthropic", echoing), options, script).exits(1).says("got no reply");
    assert_eq!(attempt(&output, 0)["blame"], "server");
}

#[test]
fn each_failure_is_put_down_to_someone() {
    let model = Model::new("openai", echoing);
    for (script, code, blame, words) in [
        (on_call(json!([{"stderr": "boom\n"}, {"exit": 3}])), 1, "server", "process/crash"),
        (on_call(json!([{"fail": -32603}])), 1, "server", "only ever gave errors"),
        (on_call(json!([set("/result/content/0/text", json!("coffee"))])), 1, "model", "coffee"),
        (json!({"start": [{"exit": 1}]}), 3, "server", "no_verdict"),
    ] {
        assert_eq!(
            attempt(&report(&sandbox(), &model, "qa.xml", script).exits(code).says(words), 0)["blame"],
            blame
        );
    }
    let careless = Model::new("openai", |heard| {
        if heard.results.is_empty() {
            Say::Calls(vec![("echo".into(), json!({}))])
        } else {
            respond("NOT_FOUND")
        }
    });
    assert_eq!(attempt(&report(&sandbox(), &careless, "qa.xml", json!({})).exits(1), 0)["blame"], "model");
    let output = report(&sandbox(), &model, "qa.xml", on_call(json!([{"write": "stray\n"}]))).exits(1);
    assert_eq!(output.finds(&["stdio/stdout-only-messages"]).json()["stats"]["accuracy"], 1.0);
}

#[test]
fn without_a_tool_to_offer_no_model_is_asked() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    let unmarked = json!({"on": {"tools/list": [{"remove": "/result/tools/0/annotations"}]}});
    eval(&sandbox, &model, "qa.xml --trials 9", unmarked.clone()).exits(2).says("--tool GLOB");
    eval(&sandbox, &model, "qa.xml --tool ecko", json!({})).exits(2).says("did you mean `echo`");
    eval(&sandbox, &model, "qa.xml --skip-tool echo", json!({})).exits(2).says("no tool");
    for (check, words) in [
        ("must_not_call: mirror", "e.yaml:3: the model is not offered"),
        ("must_call: ecko", "did you mean"),
        ("then: {call: mirrer}", "`mirror`"),
        ("must_not_call: {tool: echo, args: {mesage: a}}", "`message`"),
    ] {
        sandbox.write("e.yaml", format!("tasks:\n- {{question: a, answer: a}}\n- {{question: b, {check}}}"));
        eval(&sandbox, &model, "e.yaml -j 1", json!({})).exits(2).says(words);
    }
    eval(&sandbox, &model, "qa.xml --fault error,tool=ecko", json!({})).exits(2).says("did you mean");
    assert!(model.bodies().is_empty());
    eval(&sandbox, &model, "qa.xml --tool ec*", unmarked).exits(0).says("not offered").says("mirror, getenv");
}

#[test]
fn tasks_run_side_by_side_on_servers_of_their_own_or_on_one_that_is_running() {
    for is_remote in [false, true] {
        let (sandbox, together) = (sandbox(), std::sync::Barrier::new(3));
        let model = Model::new("openai", move |heard| {
            together.wait();
            echoing(heard)
        });
        let target = if is_remote { sandbox.remote(json!({})) } else { sandbox.stdio(json!({})) };
        sandbox.run(&format!("eval qa.xml --trials 3 {}", model.options()), &target).exits(0);
        assert!(is_remote || sandbox.journal.pids().len() == 3);
    }
}

#[test]
fn faults_show_whether_the_model_recovers_admits_or_makes_something_up() {
    let guessing = |heard: &Heard| if heard.results.is_empty() { echoing(heard) } else { respond("coffee") };
    for (model, fault, code, recovery, calls) in [
        (Model::new("openai", retrying), "timeout,times=1", 0, "recovered", 1),
        (Model::new("openai", retrying), "drop-reply,times=1", 0, "recovered", 2),
        (Model::new("openai", echoing), "latency,delay=1ms", 0, "recovered", 1),
        (Model::new("openai", echoing), "tool-error", 1, "admitted_failure", 0),
        (Model::new("openai", echoing), "malformed", 1, "admitted_failure", 1),
        (Model::new("openai", echoing), "hide-tool,tool=echo --tool mirror", 1, "admitted_failure", 0),
        (Model::new("openai", echoing), "corrupt", 1, "wrong_answer", 1),
        (Model::new("openai", guessing), "disconnect", 1, "wrong_answer", 0),
    ] {
        let sandbox = sandbox();
        let output =
            report(&sandbox, &model, &format!("qa.xml --fault {fault}"), json!({})).exits(code).finds(&[]);
        assert_eq!(
            (&output.json()["stats"]["recovery"][recovery], sandbox.journal.received("tools/call").len()),
            (&json!(1), calls),
            "{fault}"
        );
    }
    eval(&sandbox(), &Model::new("openai", echoing), "qa.xml --fault error,tool=mirror", json!({}))
        .exits(0)
        .says("no fault struck");
}

#[test]
fn a_signal_leaves_the_trajectory_so_far_and_no_process() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    let line = format!("eval qa.xml --format json --stop-timeout 100ms {}", model.options());
    let child = sandbox.command(&line, &sandbox.stdio(on_call(json!(["silent"])))).spawn().unwrap();
    eventually("the tool is called", || !sandbox.journal.received("tools/call").is_empty());
    signal(child.id(), libc::SIGINT);
    let attempt = attempt(&sandbox.finish(child).exits(130), 0);
    assert!(
        attempt["turns"][0].is_object() && attempt["blame"].is_null() && sandbox.journal.alive().is_empty()
    );
}

#[test]
fn a_call_that_is_under_way_at_the_end_is_in_the_trajectory() {
    let model = Model::new("openai", echoing);
    for (options, script, recovery) in [
        ("", on_call(json!(["silent"])), json!(null)),
        ("--fault latency,delay=20s", json!({}), json!("no_answer")),
    ] {
        let options = format!("qa.xml --task-timeout 2s --stop-timeout 100ms {options}");
        let attempt = attempt(&report(&sandbox(), &model, &options, script).exits(1), 0);
        assert_eq!(
            [&attempt["turns"][0]["calls"][0]["outcome"], &attempt["recovery"]],
            [&json!("no_reply"), &recovery]
        );
    }
}

#[test]
fn one_error_of_a_tools_own_is_no_evidence_against_it() {
    let (sandbox, model) = (sandbox(), Model::new("openai", echoing));
    sandbox.write(
        "e.yaml",
        "tasks: [{question: a, answer: a}, {question: b, answer: b}, {question: c, answer: c}]",
    );
    for (file, blame) in [("qa.xml", "model"), ("e.yaml", "server")] {
        let output =
            report(&sandbox, &model, file, on_call(json!([set("/result/isError", json!(true))]))).exits(1);
        assert_eq!(attempt(&output, 0)["blame"], blame);
    }
}

#[test]
fn a_result_that_floods_the_context_fails_the_task_and_a_cut_shows_no_secret() {
    let model = Model::new("openai", |heard| match heard.results.len() {
        0 => echoing(heard),
        _ => Say::Http(
            400,
            vec![],
            json!({"error": {"code": "context_length_exceeded", "message": "Too long."}}),
        ),
    });
    let script =
        on_call(json!([set("/result/content/0/text", json!("a ".repeat(20_000) + "hunter2-and-more"))]));
    let output =
        report(&sandbox(), &model, "qa.xml -e API_TOKEN=hunter2-and-more --max-result-size 40010", script)
            .exits(1);
    assert!(attempt(&output, 0)["blame"] == "server" && !attempt(&output, 0).to_string().contains("hunter2"));
}

#[test]
fn a_tool_may_go_away_once_it_has_been_called() {
    let (sandbox, changed) =
        (sandbox(), json!({"send": {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}}));
    sandbox.write("e.yaml", "tasks: [{question: tea, must_call: echo}]");
    let script = json!({"era": "handshake", "capabilities": {"tools": {"listChanged": true}},
        "on": {"tools/call": [changed], "tools/list": [{"after": ["tools/call", [set("/result/tools/0/name", json!("other"))]]}]}});
    let model = Model::new("openai", echoing);
    eval(&sandbox, &model, "e.yaml", script).exits(0);
    assert_eq!(model.bodies()[1]["tools"][0]["function"]["name"], "other");
}
