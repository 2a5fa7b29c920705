use serde_json::{Value, json};

use super::{FUZZ, calls, say, serving, when};
use crate::{rules::on, support::Sandbox};

#[test]
fn only_read_only_tools_are_called_unless_others_are_named() {
    for (options, expected) in [
        ("", &["echo"][..]),
        ("--tool mir*", &["mirror"]),
        ("--tool * --skip-tool e*", &["getenv", "mirror"]),
        ("--tool mirror --read-only-tools", &["echo", "mirror"]),
    ] {
        let sandbox = Sandbox::new();
        let output = sandbox.run(&format!("{FUZZ} --cases 8 {options}"), &sandbox.stdio(json!({})));
        let mut called: Vec<_> =
            calls(&sandbox).iter().map(|call| call["name"].as_str().unwrap().to_owned()).collect();
        called.sort();
        called.dedup();
        assert_eq!(called, expected);
        assert!(
            expected.iter().all(|name| output.err.lines().next().unwrap().contains(name)),
            "{}",
            output.err
        );
    }
}

#[test]
fn choosing_nothing_or_mistyping_calls_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("own.trial.yaml", "tests: []");
    for (options, cause) in [
        ("--tool ecko", "did you mean `echo`?"),
        ("--tool * --skip-tool miror", "did you mean `mirror`?"),
        ("--skip-tool *", "leaves no tool"),
        ("--value mesage=a", "did you mean `message`?"),
        ("--root nowhere", "takes a folder"),
        ("--from missing.jsonl", "no such file"),
        ("--save own.trial.yaml", "will not replace it"),
    ] {
        sandbox.run(&format!("fuzz {options}"), &sandbox.stdio(json!({}))).exits(2).says(cause);
    }
    sandbox
        .run("fuzz", &sandbox.stdio(on("tools/list", json!({"remove": "/result/tools/0/annotations"}))))
        .exits(2)
        .says("--tool GLOB");
    assert!(calls(&sandbox).is_empty());
}

#[test]
fn a_seed_repeats_the_cases_and_a_dry_run_shows_them_and_calls_nothing() {
    let script = serving(&[("a", json!({"n": {"type": "number"}, "s": {"type": "string"}}))], json!([]));
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let sandbox = Sandbox::new();
        let output = sandbox
            .run(
                &format!("fuzz --dry-run --format json --cases 150 --seed {seed}"),
                &sandbox.stdio(script.clone()),
            )
            .exits(0);
        assert!(calls(&sandbox).is_empty());
        output.json()["stats"]["planned"].as_array().unwrap().clone()
    });
    assert!(first == again && first != other && first.len() == 150);
    let mut phases: Vec<_> = first.iter().map(|case| case["phase"].as_str().unwrap()).collect();
    phases.dedup();
    assert_eq!(phases, ["example", "edge", "pair", "mistake", "random"]);
    let sandbox = Sandbox::new();
    sandbox.run("fuzz --dry-run", &sandbox.stdio(script)).says("`n` is zero").says("none made");
}

#[test]
fn a_tool_that_needs_a_real_id_gets_one_from_wherever_it_is_known() {
    let get = ("get", json!({"order_id": {"type": "string"}}));
    let actions = json!([
        when("\"get\"", say("order_id is unknown", true)),
        when("o-1042", say("found", false)),
        when("\"list\"", say(r#"{"orders":[{"id":"o-1042"}]}"#, false))
    ]);
    let run = |files: &[(&str, &str)], options: &str, tools: &[(&str, Value)]| {
        let sandbox = Sandbox::new();
        files.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox.run(&format!("{FUZZ} --cases 40 {options}"), &sandbox.stdio(serving(tools, actions.clone())))
    };
    let (alone, recorder) = ([get.clone()], Sandbox::new());
    recorder
        .run("call get order_id=o-1042 --record r.jsonl", &recorder.stdio(serving(&alone, actions.clone())))
        .exits(0);
    for output in [
        run(&[], "--value order_id=o-1042", &alone),
        run(&[("seatrial.yaml", "fuzz: {values: {'g*:order_id': [other, o-1042]}}")], "", &alone),
        run(&[("below/a.trial.yaml", "tests: [{call: get, args: {order_id: o-1042}}]")], "", &alone),
        run(&[("r.jsonl", &recorder.read("r.jsonl"))], "--from r.jsonl", &alone),
        run(&[], "", &[get, ("list", json!({}))]),
    ] {
        assert_eq!(output.exits(0).json()["cases"][0]["status"], "passed");
    }
    run(&[], "", &alone).exits(3).says("not really tested").says("order_id is unknown");
}

#[test]
fn a_deadline_bounds_the_run_and_leaves_its_verdict() {
    let sandbox = Sandbox::new();
    let script = serving(&[("a", json!({"n": {"type": "number"}}))], json!([when("\"n\":0", json!("hang"))]));
    sandbox.run("fuzz --deadline 5s", &sandbox.stdio(script)).says("the deadline came before all the cases");
}
