mod faults;
mod hosts;
mod listening;
pub mod peers;
mod proxy;
mod replay;
mod stubs;

use serde_json::{Value, json};

use crate::support::{Sandbox, words};

pub const TESTED_RULES: [&str; 2] = ["client/repeated-write", "mock/unmatched-call"];
const ERAS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// The words that name a stand-in as a stdio target.
fn through(line: &str, more: &[String]) -> Vec<String> {
    let own = line.split_whitespace().map(str::to_owned).collect();
    [words(["--", env!("CARGO_BIN_EXE_seatrial")]), own, more.to_vec()].concat()
}

fn call(id: u64, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

fn echo(id: u64, message: &str) -> Value {
    call(id, "echo", json!({"message": message}))
}

fn request(id: u64, method: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {}})
}

fn initialize(revision: &str) -> Value {
    let params = json!({"protocolVersion": revision, "capabilities": {"elicitation": {}}, "clientInfo": {"name": "t", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

fn stateless(mut request: Value) -> Value {
    request["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    request
}

fn text_of(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {response}"))
}

fn lines_of(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    sandbox.read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
