use seatrial_fixtures::{eventually, real::Sdk};
use serde_json::{Value, json};

use super::{
    ERAS, echo, lines_of,
    peers::{Peer, Site},
    request, stateless, text_of, through,
};
use crate::{
    rules::on,
    support::{Sandbox, signal, words},
};

pub(super) const SUITE: &str = "tests:
  - {name: echoes, call: echo, args: {message: é😀}, expect: {text: é😀}}
  - {name: has structure, call: add, args: {a: 1, b: 2}, expect: {json: {sum: 3}}}
  - name: has progress
    call: count
    args: {steps: 3}
    expect: {text: counted 3, notifications: {$some: {method: notifications/progress, params: {progress: 3}}}}
  - {name: asks, call: greet, elicitation: {accept: {name: Ada}}, expect: {text: hello Ada}}
  - {name: is declined, call: greet, elicitation: decline, expect: {text: decline}}
  - {name: samples, call: summarize, sampling: tea, expect: {text: 'model said: tea'}}
  - {name: has a header, call: route, args: {region: café}, expect: {text: café}}
  - {name: reads, read: 'note://today', expect: {text: Buy tea.}}
  - {name: prompts, prompt: review, args: {topic: tea}, expect: {text: Review tea.}}
";

pub(super) fn rmcp(mode: &str) -> Vec<String> {
    let (command, url) = Sdk::named("rmcp").launch(mode);
    [Vec::from_iter(url), words(["--"]), command].concat()
}

#[test]
fn a_suite_passes_with_any_transport_on_either_side_in_both_eras() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", SUITE);
    for server in ["stdio", "http"].map(rmcp) {
        let site = Site::start("proxy", &server);
        for era in ERAS {
            sandbox
                .run(&format!("test --protocol {era}"), &through("proxy", &server))
                .exits(0)
                .says("9 passed");
            sandbox.run(&format!("test --protocol {era}"), &site.url("/mcp")).exits(0).says("9 passed");
        }
        sandbox.run("test", &site.url("/sse")).exits(0).says("9 passed");
        assert!(!site.stop().err.contains("error["));
    }
}

#[test]
fn check_finds_nothing_in_what_the_proxy_adds() {
    let sandbox = Sandbox::new();
    let old = json!({"old_transport": true, "era": "handshake"});
    let servers = [
        sandbox.stdio(json!({})),
        sandbox.stdio(json!({"era": "handshake"})),
        sandbox.remote(json!({"stream": true})),
        sandbox.remote(old),
    ];
    for (at, server) in servers.iter().enumerate() {
        let (site, client) = (Site::start("proxy", server), Sandbox::new());
        let revisions = if at % 2 == 0 { &["2026-07-28", "2025-11-25"][..] } else { &["2025-11-25"] };
        for target in [site.url("/mcp"), through("proxy", server)] {
            client.check("--tool echo", &target).finds(&[]).tested(revisions);
        }
        client.check("--tool echo -t sse", &site.url("/sse")).exits(0);
        site.stop();
        assert_eq!(sandbox.journal.alive().iter().filter(|pid| **pid != std::process::id()).count(), 0);
    }
}

#[test]
fn between_two_pipes_every_byte_is_kept() {
    let sandbox = Sandbox::new();
    let mut peer = Peer::start(&sandbox, "proxy -- cat", &[]);
    let odd: [&[u8]; 4] = [
        b"{ \"jsonrpc\":\"2.0\", \"id\":1.0,\"a\":\"\\u00e9\",\"a\":1e999}\r",
        b"\xFF not UTF-8",
        b"",
        b"{\"unclosed\":",
    ];
    for line in odd {
        peer.write(&[line, b"\n"].concat());
        assert_eq!(peer.line().unwrap(), line);
    }
    peer.leave();
}

#[test]
fn a_fault_of_the_server_is_reported_and_one_of_the_client_is_not_held_against_it() {
    let sandbox = Sandbox::new();
    let refusal =
        json!({"send": {"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}}});
    let script = json!({"on_garbage": [refusal], "on": {"tools/call": [{"write": "oops\n"}, {"stderr": "logged hunter2-secret\n"}]}});
    let mut peer = Peer::open(
        &sandbox,
        "proxy --report json=r.json -e API_TOKEN=hunter2-secret",
        &sandbox.stdio(script),
    );
    peer.write(b"{oops\n");
    assert_eq!(peer.next()["error"]["code"], -32700);
    peer.send(echo(1, "a"));
    assert_eq!((peer.line().unwrap(), text_of(&peer.next())), (b"oops".to_vec(), "a"));
    eventually("it is shown at once", || sandbox.read(".err").contains("error[stdio/stdout-only-messages]"));
    peer.leave().exits(1).says("logged ***");
    let report: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    assert_eq!(
        (report["findings"].as_array().unwrap().len(), &report["servers"][0]["revisions"]),
        (1, &json!(["2025-11-25"]))
    );
}

#[test]
fn the_server_is_gone_when_the_client_is_however_that_goes() {
    let stubborn = json!({"start": ["ignore_sigterm", {"spawn": "orphan"}], "eof": ["hang"], "on": {"tools/call": ["hang"]}});
    for number in [None, Some(libc::SIGTERM), Some(libc::SIGKILL)] {
        let sandbox = Sandbox::new();
        let mut peer = Peer::open(&sandbox, "proxy --stop-timeout 100ms", &sandbox.stdio(stubborn.clone()));
        peer.send(echo(1, "a"));
        if let Some(number) = number {
            signal(peer.child.id(), number);
            eventually("all is gone", || sandbox.journal.alive().is_empty());
        }
        peer.leave();
    }
}

#[test]
fn a_server_that_crashes_or_never_starts_ends_the_proxy_and_says_why() {
    let sandbox = Sandbox::new();
    for faults in ["", "--fault error,tool=other"] {
        let mut peer = Peer::open(
            &sandbox,
            &format!("proxy {faults}"),
            &sandbox.stdio(on("tools/call", json!({"exit": 9}))),
        );
        peer.send(echo(1, "a"));
        assert_eq!(peer.line(), None);
        peer.leave().exits(1).says("exit code 9 while tools/call was pending");
    }
    sandbox.run("proxy -- no-such-program", &[]).exits(3).says("`no-such-program` was not found");
    let mut peer = Peer::start(&sandbox, "proxy http://127.0.0.1:1/mcp", &[]);
    assert!(
        peer.ask(stateless(echo(1, "a")))["error"]["message"].as_str().unwrap().contains("could not connect")
    );
    peer.leave().exits(3);
}

#[test]
fn a_folder_gets_a_recording_for_each_run_without_secrets() {
    let sandbox = Sandbox::new();
    let server = sandbox.remote(json!({"authorization": "Bearer hunter2-secret"}));
    let options = [words(["-H", "Authorization: Bearer hunter2-secret"]), server].concat();
    for message in ["first", "second"] {
        sandbox
            .finish(
                sandbox
                    .command(
                        &format!("call echo message={message}"),
                        &through("proxy --record week/ --name orders", &options),
                    )
                    .spawn()
                    .unwrap(),
            )
            .exits(0);
    }
    let mut files: Vec<_> =
        sandbox.path("week").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    for (file, message) in files.iter().zip(["first", "second"]) {
        let (name, text) = (file.to_str().unwrap(), std::fs::read_to_string(file).unwrap());
        assert!(text.contains(message) && !text.contains("hunter2"), "{text}");
        assert_eq!(lines_of(&sandbox, name)[1]["server"], "orders");
    }
    assert_eq!(files.len(), 2);
}

#[test]
fn a_stdio_client_need_not_know_of_headers_streams_or_sessions() {
    let sandbox = Sandbox::new();
    let mut peer = Peer::start(&sandbox, "proxy", &rmcp("http"));
    assert_eq!(text_of(&peer.ask(stateless(super::call(1, "route", json!({"region": "eu"}))))), "eu");
    peer.leave().exits(0);
    let script =
        json!({"stream": true, "on": {"tools/call": ["break_stream"], "prompts/list": ["end_sessions"]}});
    let mut peer = Peer::open(&sandbox, "proxy", &sandbox.http(script));
    assert_eq!(text_of(&peer.ask(echo(1, "resumed"))), "resumed");
    peer.ask(request(2, "prompts/list"));
    assert!(peer.ask(request(3, "tools/list"))["error"].is_object());
    assert_eq!(peer.line(), None);
    peer.leave().says("ended the session");
}

#[test]
fn what_was_sent_before_stdin_closed_is_still_answered() {
    let sandbox = Sandbox::new();
    sandbox.write("requests", format!("{}\n{}\n", stateless(echo(1, "one")), stateless(echo(2, "two"))));
    for (faults, server) in [
        ("", sandbox.stdio(json!({}))),
        ("--fault latency,delay=20ms", sandbox.stdio(json!({}))),
        ("", sandbox.http(json!({}))),
    ] {
        let mut command = sandbox.command(&format!("proxy --stop-timeout 20s {faults}"), &server);
        let child = command.stdin(std::fs::File::open(sandbox.path("requests")).unwrap()).spawn().unwrap();
        assert_eq!(sandbox.finish(child).exits(0).says("\"one\"").says("\"two\"").out.lines().count(), 2);
    }
}

#[test]
fn cancelled_calls_that_are_never_answered_use_up_nothing() {
    let sandbox = Sandbox::new();
    let script = json!({"on": {"tools/call": [{"when": ["stuck", [{"await": "never"}]]}]}});
    let mut peer = Peer::open(&sandbox, "proxy --stop-timeout 100ms", &sandbox.http(script));
    for id in 1..=300 {
        peer.send(echo(id, "stuck"));
        peer.send(
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
        );
    }
    assert_eq!(text_of(&peer.ask(echo(1000, "a"))), "a");
    assert_eq!(sandbox.journal.messages()[2]["method"], "tools/call", "a cancellation overtook its request");
}

#[test]
fn a_question_during_initialize_gets_its_answer() {
    let sandbox = Sandbox::new();
    let script = json!({"stream": true, "on": {"initialize": [{"ask": {"jsonrpc": "2.0", "id": "p", "method": "ping"}}]}});
    let mut peer = Peer::start(&sandbox, "proxy", &sandbox.http(script));
    assert_eq!(peer.ask(super::initialize("2025-11-25"))["method"], "ping");
    assert_eq!(peer.ask(json!({"jsonrpc": "2.0", "id": "p", "result": {}}))["id"], 0);
}

#[test]
fn an_exit_is_a_crash_while_any_call_is_open_but_not_after_the_client_s_garbage() {
    let sandbox = Sandbox::new();
    let script = json!({"on_garbage": [{"exit": 1}], "on": {"tools/call": ["silent"], "ping": ["reply", {"exit": 0}]}});
    let mut peer = Peer::open(&sandbox, "proxy", &sandbox.stdio(script.clone()));
    peer.send(echo(1, "a"));
    peer.ask(request(2, "ping"));
    assert_eq!(peer.line(), None);
    peer.leave().exits(1).says("while tools/call was pending");
    let mut peer = Peer::open(&sandbox, "proxy", &sandbox.stdio(script));
    peer.write(b"{oops\n");
    assert_eq!(peer.line(), None);
    peer.leave().exits(0).says("after the client sent a line that is no message");
}
