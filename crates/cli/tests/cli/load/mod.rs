mod failures;
mod merging;
mod pacing;
mod scenarios;

use serde_json::{Value, json};

use crate::support::{Output, Sandbox};

fn load(sandbox: &Sandbox, options: &str, target: &[String]) -> Output {
    sandbox.run(&format!("load --format json {options}"), target)
}

fn on_call(actions: Value) -> Value {
    json!({"on": {"tools/call": actions}})
}

fn calls(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.journal.received("tools/call").into_iter().map(|mut call| call["params"].take()).collect()
}

/// The kinds that there were, with their counts.
fn failures(report: &Value) -> Value {
    report["stats"]["failures"]
        .as_object()
        .unwrap()
        .clone()
        .into_iter()
        .filter(|(_, count)| count != 0)
        .collect()
}
