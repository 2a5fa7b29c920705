//! Recordings, live traffic, report files and colour.

use serde_json::{Value, json};

use crate::support::{Sandbox, words};

fn recording(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("rec.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_recording_holds_all_traffic_valid_or_not_and_the_tool_list() {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "read note://today --record rec.jsonl",
            &sandbox.stdio(json!({"start": [{"write": "caf\u{FF}\n"}]})),
        )
        .exits(0);
    let lines = recording(&sandbox);
    assert_eq!((&lines[0]["format"], &lines[0]["type"]), (&json!(1), &json!("recording")));
    let sent: Vec<_> =
        lines.iter().filter(|line| line["from"] == "client").map(|line| line["message"].clone()).collect();
    assert_eq!(sent, sandbox.journal.messages());
    assert!(
        lines
            .iter()
            .any(|line| line["text"] == "caf\\xFF" && line["flaw"] == "stray" && line["from"] == "server")
    );
    assert!(lines.iter().any(|line| line["message"]["result"]["tools"][0]["name"] == "echo"));
    assert!(lines.iter().any(|line| line["type"] == "settled" && line["revision"] == "2026-07-28"));
    assert_eq!(lines.last().unwrap()["exit"], "exit code 0");
}

#[test]
fn a_recording_of_http_has_statuses_headers_and_events() {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "call echo message=m --record rec.jsonl",
            &sandbox.remote(json!({"stream": true, "on": {"tools/call": ["pretty"]}})),
        )
        .exits(0);
    let lines = recording(&sandbox);
    let call = lines.iter().find(|line| line["message"]["method"] == "tools/call").unwrap();
    assert!(call["http"]["headers"].as_array().unwrap().contains(&json!(["mcp-name", "echo"])));
    let replies: Vec<_> = lines
        .iter()
        .filter(|line| line["from"] == "server" && line["http"]["exchange"] == call["http"]["exchange"])
        .collect();
    assert_eq!(
        (&replies[0]["http"]["status"], &replies[1]["message"]["result"]["content"][0]["text"]),
        (&json!(200), &json!("m"))
    );
}

#[test]
fn secrets_stay_out_of_everything_but_the_result() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("INHERITED_TOKEN", "hush-inherited".into()));
    let all = "hush-inherited hush-variable hush-header hush-query";
    let script = json!({"on": {"tools/list": [{"stderr": all}, {"set": ["/result/tools/0/inputSchema", {"leak": all}]}]}});
    let options = words([
        "-e",
        "API_KEY=hush-variable",
        "-H",
        "Authorization: Bearer hush-header",
        "-u",
        "http://127.0.0.1:{{port}}/mcp?key=hush-query",
    ]);
    let target = [options, sandbox.http(script)[1..].to_vec()].concat();
    let outputs = "-v --record rec.jsonl --report json=report.json --report text=report.txt";
    let files = || ["rec.jsonl", "report.json", "report.txt"].map(|name| sandbox.read(name)).concat();
    let checked = sandbox.run(&format!("check {outputs}"), &target).exits(1).says("*** *** *** ***");
    assert!(!(checked.out + &checked.err + &files()).contains("hush"));
    let called = sandbox.run(&format!("call mirror password:=\"hush-argument\" {outputs}"), &target).exits(0);
    assert!(called.out.contains("hush-argument") && !(called.err + &files()).contains("hush"));
}

#[test]
fn live_traffic_goes_to_stderr() {
    let sandbox = Sandbox::new();
    let output = sandbox
        .run("call echo message=hi -v", &sandbox.stdio(json!({"start": [{"stderr": "warming up\n"}]})));
    assert_eq!(
        output
            .says("#1 > {\"jsonrpc\"")
            .says("#1 < {")
            .says("#1 ! warming up")
            .says("speaking 2026-07-28 over stdio")
            .out,
        "hi\n"
    );
}

#[test]
fn reports_are_written_even_with_no_verdict() {
    let sandbox = Sandbox::new();
    let output =
        sandbox.check("--report json=new/folder/report.json", &words(["--", "no-such-program"])).exits(3);
    assert_eq!(sandbox.read("new/folder/report.json"), output.out);
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_never_a_success() {
    let sandbox = Sandbox::new();
    sandbox
        .run("check --record /dev/full", &sandbox.stdio(json!({})))
        .says("the recording cannot be written")
        .exits(2);
    let child =
        sandbox.command("explain", &[]).stdout(std::fs::File::create("/dev/full").unwrap()).spawn().unwrap();
    sandbox.finish(child).says("stdout cannot be written").exits(2);
}

#[test]
fn colour_follows_the_conventions() {
    for (variable, options, expected) in [
        (None, "", false),
        (None, "--color always", true),
        (Some("CLICOLOR_FORCE"), "", true),
        (Some("CLICOLOR_FORCE"), "--color never", false),
    ] {
        let mut sandbox = Sandbox::new();
        sandbox.env.extend(variable.map(|name| (name, "1".into())));
        assert_eq!(
            sandbox.run(&format!("explain {options}"), &[]).out.contains('\u{1b}'),
            expected,
            "{variable:?} {options}"
        );
    }
}

#[test]
fn a_pipe_that_nobody_opens_does_not_keep_the_run_from_ending() {
    let sandbox = Sandbox::new();
    assert!(std::process::Command::new("mkfifo").arg(sandbox.path("pipe")).status().unwrap().success());
    for option in ["--report json=pipe", "--record pipe"] {
        sandbox
            .run(&format!("check {option}"), &sandbox.stdio(json!({})))
            .says("it is not being read")
            .exits(2);
    }
}
