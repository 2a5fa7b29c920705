use std::net::TcpListener;

use seatrial_fixtures::eventually;
use serde_json::{Value, json};

use crate::support::{LOCAL_URL, Sandbox, signal, words};

const SEATRIAL: &str = env!("CARGO_BIN_EXE_seatrial");

/// A shell command that serves HTTP on `port`.
fn serving(sandbox: &Sandbox, script: Value, port: &str) -> String {
    let command = sandbox.fixture(script);
    format!("'{}' '{}' {port}", command[0], command[1])
}

fn start_then(server: &str, command: &str) -> Vec<String> {
    words(["--start", server, "--", "sh", "-c", command])
}

#[test]
fn the_command_gets_the_addresses_and_gives_the_exit_code() {
    let sandbox = Sandbox::new();
    let fixture = sandbox.fixture(json!({}));
    let server = json!({"command": fixture[0], "args": [fixture[1], "{{port}}"], "url": LOCAL_URL});
    sandbox.write(
        "seatrial.yaml",
        json!({"servers": {"my-api": server, "plain": {"command": "cat"}}}).to_string(),
    );
    let noisy = json!({"start": [{"spawn": "own_session"}, {"repeat": [20000, [{"stderr": "a line of the log\n"}, {"write": "another line\n"}]]}]});
    let command = format!(
        r#"[ "$SEATRIAL_URL" = "$SEATRIAL_URL_MY_API" ] && {SEATRIAL} call "$SEATRIAL_URL" echo message=one && {SEATRIAL} call "$SEATRIAL_URL_2" echo message=two; exit 7"#
    );
    let output =
        sandbox.run("with -s my-api", &start_then(&serving(&sandbox, noisy, "{{port}}"), &command)).exits(7);
    assert_eq!((output.out.as_str(), sandbox.journal.pids().len()), ("one\ntwo\n", 3));
    sandbox.run("with -s plain -- true", &[]).exits(2).says("speaks stdio");
    sandbox.run("with -s my-api -- no-such-program", &[]).exits(2).says("was not found");
    sandbox.run("with --start a -- true", &[]).exits(2).says("needs one --port");
}

#[test]
fn the_line_of_with_server_py_works_and_a_taken_port_is_noticed() {
    let sandbox = Sandbox::new();
    // Below the ranges that other tests get their ports from, since it is let go and used again.
    let listener = (10_100..20_000)
        .skip(std::process::id() as usize % 9000)
        .find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok())
        .unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let server = format!("cd . && {}", serving(&sandbox, json!({}), &port));
    let line = words([
        "--server",
        &server,
        "--port",
        &port,
        "--timeout",
        "15",
        "--",
        "sh",
        "-c",
        "echo $SEATRIAL_URL",
    ]);
    assert_eq!(sandbox.run("with", &line).exits(3).says("already listens").out, "");
    drop(listener);
    assert_eq!(sandbox.run("with", &line).exits(0).out, format!("http://127.0.0.1:{port}/mcp\n"));
}

#[test]
fn a_free_port_is_not_one_that_the_system_may_give_to_another_program() {
    let sandbox = Sandbox::new();
    let line = start_then(&serving(&sandbox, json!({}), "{{port}}"), "echo $SEATRIAL_URL");
    let url = url::Url::parse(&sandbox.run("with", &line).exits(0).out).unwrap();
    assert!((20_000..30_000).contains(&url.port().unwrap()), "{url}");
}

#[test]
fn a_server_that_dies_or_never_listens_is_noticed() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.run("with", &start_then("echo no database for {{port}}; exit 4", "echo ran")).exits(3);
    assert_eq!(output.says("exit code 4").says("no database").out, "");
    sandbox
        .run("with --timeout 200ms", &start_then("sleep 100 # {{port}}", "true"))
        .exits(3)
        .says("did not listen");
    let output = sandbox.run(
        "with",
        &start_then("API_TOKEN=hunter2-secret sh -c 'echo $API_TOKEN {{port}}; exit 1'", "true"),
    );
    assert!(!output.exits(3).says("***").err.contains("hunter2"));
    let dies = serving(
        &sandbox,
        json!({"on": {"tools/call": [{"stderr": "giving up\n"}, {"exit": 5}]}}),
        "{{port}}",
    );
    let command = format!(
        r#"{SEATRIAL} call "$SEATRIAL_URL" mirror 2>/dev/null; until grep -q ended .err; do sleep 0.01; done"#
    );
    sandbox
        .run("with", &start_then(&dies, &command))
        .exits(1)
        .says("ended with exit code 5")
        .says("giving up");
}

#[test]
fn a_deadline_or_a_signal_ends_the_commands_tree_too() {
    let sandbox = Sandbox::new();
    let command = "sleep 100 & echo pid $! >> journal; trap 'echo interrupted; exit 1' INT; echo pid $$ >> journal; wait";
    let line = start_then(&serving(&sandbox, json!({}), "{{port}}"), command);
    sandbox.run("with --deadline 2s", &line).exits(3).says("deadline");
    for number in [libc::SIGTERM, libc::SIGKILL] {
        let known = sandbox.journal.pids().len();
        let child = sandbox.command("with", &line).spawn().unwrap();
        eventually("the command runs", || sandbox.journal.pids().len() == known + 3);
        signal(child.id(), number);
        let output = sandbox.finish(child);
        if number == libc::SIGTERM {
            output.exits(143).says("interrupted");
        }
        eventually("nothing is left", || sandbox.journal.alive().is_empty());
    }
}
