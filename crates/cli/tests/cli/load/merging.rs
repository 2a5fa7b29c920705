//! `merge` of copies.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{load, on_call};
use crate::support::Sandbox;

fn buckets(report: &Value) -> Vec<(u64, u64)> {
    serde_json::from_value(report["load"]["figures"]["tools"]["echo"]["latency"]["buckets_us"].clone())
        .unwrap()
}

#[test]
fn histograms_add_up_exactly_and_thresholds_hold_for_the_totals() {
    let sandbox = Sandbox::new();
    let quick = load(&sandbox, "echo message=a -n 95 --report json=a.json", &sandbox.stdio(json!({})))
        .exits(0)
        .json();
    let slow = sandbox.stdio(on_call(json!([{"sleep": 200}, {"first": [1, [{"fail": -32603}]]}])));
    let slow =
        load(&sandbox, "echo message=a -n 5 --require errors<2% --report json=b.json", &slow).exits(1).json();
    let output = sandbox.run("merge a.json b.json --format json --report json=sum.json", &[]);
    let (sum, mut expected) =
        (output.exits(0).says("b.json did not pass").says("ran together for only").json(), BTreeMap::new());
    [quick, slow]
        .iter()
        .flat_map(buckets)
        .for_each(|(time, count)| *expected.entry(time).or_insert(0) += count);
    assert_eq!(buckets(&sum), Vec::from_iter(expected));
    assert_eq!([&sum["stats"]["requests"], &sum["stats"]["errors"]], [100, 1]);
    assert!(sum["stats"]["latency_ms"]["p99"].as_f64().unwrap() >= 200.0);
    sandbox
        .run("merge a.json b.json --require errors<2% --require p99<100ms", &[])
        .exits(1)
        .says("broken p99<100ms");
    sandbox.run("merge a.json b.json --require errors<2% --require rate>0", &[]).exits(3);
    sandbox.run("merge sum.json", &[]).exits(0).says("100 requests");
    sandbox.run("merge sum.json a.json", &[]).exits(2).says("the same run");
    sandbox.run("merge sum.json --require ecko:p99<1s", &[]).exits(2).says("`ecko`");
    sandbox
        .run("merge sum.json --require errors<1% --report github", &[])
        .exits(1)
        .says("title=errors<1%25::");
}

#[test]
fn each_tool_keeps_its_own_rate_and_a_failed_teardown_stays_failed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.trial.yaml",
        "tests: [{list: tools}]\nteardown: [{call: echo, args: {message: a}, expect: {text: b}}]",
    );
    let lists = load(&sandbox, "--suite a.trial.yaml -n 50 --report json=a.json", &sandbox.stdio(json!({})))
        .exits(1)
        .json();
    load(&sandbox, "echo message=a --rate 10 -n 3 --report json=b.json", &sandbox.stdio(json!({}))).exits(0);
    let sum =
        sandbox.run("merge a.json b.json --format json", &[]).exits(1).says("setup and teardown").json();
    assert_eq!(sum["stats"]["tools"]["tools/list"]["per_second"], lists["stats"]["per_second"]);
}

#[test]
fn what_is_not_a_copy_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", "tests: [{list: tools}]");
    for line in ["load echo message=a -n 1 --report json=a.json", "test --report json=t.json"] {
        sandbox.run(line, &sandbox.stdio(json!({}))).exits(0);
    }
    sandbox.write("twin.json", sandbox.read("a.json"));
    sandbox.run("merge a.json twin.json", &[]).exits(2).says("the same run");
    sandbox.run("merge a.json t.json", &[]).exits(2).says("t.json is a report of tests");
    sandbox.run("merge t.json --require p99<1s", &[]).exits(2);
    let mut huge: Value = serde_json::from_str(&sandbox.read("a.json")).unwrap();
    huge["load"]["figures"]["tools"]["echo"]["latency"] =
        json!({"max_us": u64::MAX, "buckets_us": [[u64::MAX, u64::MAX], [0, u64::MAX]]});
    huge["load"]["figures"]["seconds"] = json!(-1e300);
    sandbox.write("huge.json", huge.to_string());
    sandbox.run("merge a.json huge.json", &[]).says("requests");
}
