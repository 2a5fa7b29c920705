mod choosing;
mod failures;
mod verdicts;

use serde_json::{Value, json};

use crate::{rules::set, support::Sandbox};

pub const TESTED_RULES: [&str; 5] = [
    "fuzz/path-escape",
    "fuzz/invalid-accepted",
    "fuzz/internal-error",
    "fuzz/error-names-argument",
    "fuzz/unconfirmed",
];
const FUZZ: &str = "fuzz --seed 1 --format json";

/// A server whose read-only tools have these properties, and succeed unless `actions` say otherwise.
fn serving(tools: &[(&str, Value)], actions: Value) -> Value {
    let tool = |(name, properties): &(&str, Value)| json!({"name": name, "inputSchema": {"type": "object", "properties": properties}, "annotations": {"readOnlyHint": true}});
    let mut script = json!({"era": "handshake", "on": {"tools/list": [set("/result/tools", tools.iter().map(tool).collect())]}});
    script["on"]["tools/call"] =
        [vec![say("fine", false)], actions.as_array().unwrap().clone()].concat().into();
    script
}

fn say(text: &str, is_error: bool) -> Value {
    json!({"succeed": {"content": [{"type": "text", "text": text}], "isError": is_error}})
}

fn when(text: &str, action: Value) -> Value {
    json!({"when": [text, [action]]})
}

fn calls(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.journal.received("tools/call").into_iter().map(|mut call| call["params"].take()).collect()
}

fn errors(report: &Value) -> Vec<&Value> {
    report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error").collect()
}
