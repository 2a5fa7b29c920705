mod changes;
mod lockfile;
mod results;

use serde_json::{Value, json};

use crate::{rules::set, support::Sandbox};

pub use self::changes::tested_rules;

/// A script whose server lists these tools.
fn listing(tools: Value) -> Value {
    json!({"on": {"tools/list": [set("/result/tools", tools)]}})
}

fn locked(sandbox: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&sandbox.read("seatrial.lock")).unwrap()["servers"].take()
}

/// A config with a fixture for each name.
fn configure(sandbox: &Sandbox, servers: &[(&str, Value)]) {
    let server = |script: &Value| {
        let words = sandbox.fixture(script.clone());
        json!({"command": words[0], "args": [words[1]]})
    };
    let servers: Value = servers.iter().map(|(name, script)| (*name, server(script))).collect();
    sandbox.write("seatrial.yaml", format!("{:#}", json!({"servers": servers})));
}

/// Runs a command that seatrial has printed.
fn obey(sandbox: &Sandbox, line: &str) {
    sandbox.run("", &shlex::split(line).unwrap()[1..]).exits(0);
}
