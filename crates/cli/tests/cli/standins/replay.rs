use serde_json::{Value, json};

use super::{
    ERAS, call, echo, lines_of,
    peers::{Peer, Site},
    proxy::{SUITE, rmcp},
    request, text_of, through,
};
use crate::support::Sandbox;

fn recording(exchanges: &[(Value, Value)]) -> String {
    let frame =
        |from, message: Value| json!({"type": "frame", "connection": 1, "from": from, "message": message});
    let frames = exchanges.iter().flat_map(|(request, result)| {
        [frame("client", request.clone()), frame("server", json!({"id": request["id"], "result": result}))]
    });
    let head = [
        json!({"format": 1, "type": "recording"}),
        json!({"type": "open", "connection": 1, "server": "orders"}),
    ];
    head.into_iter().chain(frames).map(|line| format!("{line}\n")).collect()
}

fn said(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

#[test]
fn a_suite_passes_in_both_eras_whichever_was_recorded_and_so_does_check() {
    let sandbox = Sandbox::new();
    sandbox.write("a.trial.yaml", SUITE);
    for (recorded, mode) in ERAS.into_iter().flat_map(|era| [(era, "stdio"), (era, "http")]) {
        sandbox.run(&format!("test --record r.jsonl --protocol {recorded}"), &rmcp(mode)).exits(0);
        let site = Site::start(&format!("mock {}", sandbox.path("r.jsonl").display()), &[]);
        for target in [through("mock r.jsonl", &[]), site.url("/mcp")] {
            ERAS.iter().for_each(|era| {
                drop(sandbox.run(&format!("test --protocol {era}"), &target).exits(0).says("9 passed"))
            });
            sandbox.check("--protocol all --fail-on warning", &target).exits(0);
        }
        sandbox.run("test", &site.url("/sse")).exits(0);
    }
}

#[test]
fn a_form_that_is_answered_otherwise_is_unmatched() {
    let sandbox = Sandbox::new();
    sandbox.run("call greet --answer name=Ada --record r.jsonl", &rmcp("stdio")).exits(0);
    for era in ERAS {
        sandbox
            .run(&format!("call greet --answer name=Bob --protocol {era}"), &through("mock r.jsonl", &[]))
            .exits(1)
            .says("in the recording with");
    }
    let mut peer = Peer::start(&sandbox, "mock r.jsonl", &[]);
    assert_eq!(peer.ask(super::stateless(call(1, "greet", json!({}))))["error"]["code"], -32021);
    let mut unasked = super::stateless(call(2, "greet", json!({})));
    let recorded = lines_of(&sandbox, "r.jsonl")
        .into_iter()
        .rfind(|line| line["message"]["params"]["inputResponses"].is_object());
    unasked["params"]["inputResponses"] = recorded.unwrap()["message"]["params"]["inputResponses"].take();
    unasked["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({"elicitation": {}});
    assert_eq!(text_of(&peer.ask(unasked)), "hello Ada");
}

#[test]
fn repeated_calls_replay_in_order_and_lists_follow_the_writes() {
    let sandbox = Sandbox::new();
    let listing = |uris: &[&str]| {
        (
            request(9, "resources/list"),
            json!({"resources": uris.iter().map(|uri| json!({"uri": uri, "name": "n"})).collect::<Value>()}),
        )
    };
    let (list, create) = (call(1, "list", json!({})), call(2, "create", json!({"a": 1, "b": [2.0]})));
    let exchanges = [
        listing(&["a://old"]),
        (list.clone(), said("none")),
        (create, said("made")),
        (list.clone(), said("one")),
        listing(&["a://new"]),
    ];
    sandbox.write("r.jsonl", recording(&exchanges) + "{\"type\":\"fra");
    let mut peer = Peer::open(&sandbox, "mock r.jsonl", &[]);
    let uris = |peer: &mut Peer<'_>| peer.ask(request(5, "resources/list"))["result"]["resources"].clone();
    assert_eq!(
        [uris(&mut peer), uris(&mut peer)],
        [(); 2].map(|()| json!([{"uri": "a://old", "name": "n"}]))
    );
    let calls = [list.clone(), call(3, "create", json!({"b": [2], "a": 1})), list.clone(), list];
    assert_eq!(calls.map(|call| text_of(&peer.ask(call)).to_owned()), ["none", "made", "one", "one"]);
    assert_eq!(uris(&mut peer), json!([{"uri": "a://new", "name": "n"}]));
    peer.leave().exits(0).says("r.jsonl:13: the recording was cut short");
}

#[test]
fn an_unmatched_call_names_the_nearest_and_fails_the_run() {
    let sandbox = Sandbox::new();
    let search = |query: &str, at: u64| {
        call(1, "search", json!({"query": query, "page": {"at": at}, "token": "hunter2"}))
    };
    let recorded =
        recording(&[(search("green tea", 1), said("found")), (search("coffee", 2), said("other"))]);
    sandbox.write("r.jsonl", recorded.replace("hunter2", "***"));
    let mut peer = Peer::open(
        &sandbox,
        "mock r.jsonl --ignore-arg search:page.at --record calls.jsonl --report junit=r.xml",
        &[],
    );
    assert_eq!(text_of(&peer.ask(search("green tea", 5))), "found");
    let near = peer.ask(search("green teas", 1));
    assert!(
        near["result"]["isError"] == true
            && text_of(&near).contains(r#"nearest recorded call is search {"query":"green tea""#),
        "{near}"
    );
    assert!(
        peer.ask(call(2, "serch", json!({})))["error"]["message"]
            .as_str()
            .unwrap()
            .contains("did you mean `search`?")
    );
    let output = peer.leave().exits(1).says("error[mock/unmatched-call]").says("which differs in query");
    assert!(![output.err, sandbox.read("r.xml"), sandbox.read("calls.jsonl")].concat().contains("hunter2"));
    assert_eq!(
        lines_of(&sandbox, "calls.jsonl")
            .iter()
            .filter(|line| line["message"]["method"] == "tools/call")
            .count(),
        3
    );
}

#[test]
fn a_result_is_put_into_the_words_of_an_older_revision() {
    let sandbox = Sandbox::new();
    let blocks = json!([{"type": "audio", "data": "AA==", "mimeType": "audio/wav"}, {"type": "resource_link", "uri": "a://b", "name": "b"}]);
    let result = json!({"content": blocks, "structuredContent": [1], "resultType": "complete"});
    sandbox.write("r.jsonl", recording(&[(call(1, "play", json!({})), result)]));
    let output = sandbox
        .run("call play --format json --fail-on error --protocol 2024-11-05", &through("mock r.jsonl", &[]))
        .exits(0);
    assert_eq!(
        (output.json().as_object().unwrap().len(), &output.json()["content"][1]),
        (1, &json!({"type": "text", "text": "a://b"}))
    );
    sandbox.check("", &through("mock r.jsonl --protocol 2025-06-18", &[])).tested(&["2025-06-18"]).exits(0);
    sandbox.check("", &through("mock r.jsonl --protocol 2026-07-28", &[])).tested(&["2026-07-28"]).exits(0);
}

#[test]
fn a_lock_answers_nothing_unless_replies_are_to_be_made_up() {
    let sandbox = Sandbox::new();
    sandbox.run("lock", &rmcp("stdio")).exits(0);
    sandbox
        .run("call add a=1 b=2", &through("mock seatrial.lock", &[]))
        .exits(1)
        .says("no call of it was recorded");
    let generating = through("mock seatrial.lock --generate", &[]);
    assert!(sandbox.run("call add a=1 b=2 --format json", &generating).exits(0).json()["structuredContent"]["sum"].is_i64());
    sandbox.run("call add a=1", &generating).exits(1).says("Invalid arguments");
    sandbox.check("--fail-on warning --tool add", &generating).exits(0);
}

#[test]
fn passthrough_records_what_is_missing_and_starts_the_server_only_for_that() {
    let sandbox = Sandbox::new();
    let session = |messages: &[&str]| {
        let mut peer = Peer::open(&sandbox, "mock new/r.jsonl --passthrough", &sandbox.stdio(json!({})));
        assert!(peer.ask(request(1, "tools/list")).to_string().contains("mirror"));
        messages.iter().for_each(|message| assert_eq!(text_of(&peer.ask(echo(2, message))), *message));
        peer.leave().exits(0);
        (
            sandbox.journal.pids().len(),
            sandbox.journal.received("tools/call").len(),
            sandbox.read("new/r.jsonl"),
        )
    };
    let first = session(&["a"]);
    assert_eq!((first.0, first.1), (1, 1));
    assert_eq!(session(&["a"]), first);
    assert!(matches!(session(&["a", "b"]), (2, 2, grown) if grown.starts_with(&first.2)));
    assert_eq!(session(&["b", "a"]).1, 2);
}

#[test]
fn files_that_cannot_be_served_are_named_with_the_cause() {
    let sandbox = Sandbox::new();
    let one = recording(&[(echo(1, "a"), said("a"))]);
    sandbox.write("two.jsonl", one.clone() + &one.replace("orders", "users"));
    sandbox.write("newer.jsonl", one.replace("\"format\":1", "\"format\":9"));
    sandbox.write("idle.jsonl", recording(&[]));
    for (line, cause) in [
        ("two.jsonl", "orders, users; choose one with --name"),
        ("two.jsonl --name other", "not of other"),
        ("newer.jsonl", "needs a newer seatrial"),
        ("idle.jsonl", "no tool, resource, prompt or answered call"),
        ("missing.yaml", "there is no such file"),
        ("two.jsonl --name users --record two.jsonl", "would be overwritten"),
        ("two.jsonl -- cat", "add --passthrough"),
    ] {
        sandbox.run(&format!("mock {line}"), &[]).exits(2).says(cause);
    }
    sandbox.run("mock two.jsonl --name users", &[]).exits(0);
}

#[test]
fn a_read_after_a_write_skips_what_was_read_before_it() {
    let sandbox = Sandbox::new();
    let tools = |names: &[&str]| {
        (
            request(9, "tools/list"),
            json!({"tools": names.iter().map(|name| json!({"name": name, "annotations": {"readOnlyHint": *name == "read"}})).collect::<Value>()}),
        )
    };
    let (read, write) = (call(1, "read", json!({})), |n: u64| call(2, "write", json!({"n": n})));
    let exchanges = [
        tools(&["read"]),
        (read.clone(), said("before")),
        (write(1), said("")),
        (read.clone(), said("after")),
        tools(&["read", "extra"]),
        (write(2), said("")),
        tools(&["read"]),
        (write(3), said("")),
        tools(&["read", "extra"]),
        (echo(3, "***urgent***"), said("sent")),
    ];
    sandbox.write("r.jsonl", recording(&exchanges));
    let mut peer = Peer::open(&sandbox, "mock r.jsonl", &[]);
    let has_extra = [1, 2, 3].map(|n| {
        peer.ask(write(n));
        peer.ask(request(4, "tools/list")).to_string().contains("extra")
    });
    assert_eq!((has_extra, text_of(&peer.ask(read))), ([true, false, true], "after"));
    assert_eq!(peer.ask(echo(5, "not urgent at all"))["result"]["isError"], true);
}
