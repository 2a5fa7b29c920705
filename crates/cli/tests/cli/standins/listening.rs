use seatrial_fixtures::eventually;
use serde_json::json;

use super::{
    echo, initialize,
    peers::{Response, Site},
    request, stateless, text_of,
};
use crate::{rules::on, support::Sandbox};

#[test]
fn each_session_has_a_server_of_its_own_until_it_ends() {
    let sandbox = Sandbox::new();
    let site = Site::start("proxy --max-sessions 2", &sandbox.stdio(json!({})));
    let [first, second] = [site.open_session(), site.open_session()];
    assert_eq!(
        (text_of(&site.in_session(&first, &echo(1, "a")).next()), sandbox.journal.alive().len()),
        ("a", 2)
    );
    assert_eq!(site.fetch("DELETE /mcp", &[("Mcp-Session-Id", &first)], "").status, 200);
    eventually("its server is gone", || sandbox.journal.alive().len() == 1);
    assert_eq!(site.in_session(&first, &echo(2, "a")).status, 404);
    let third = site.open_session();
    let streams = [&second, &third].map(|session| site.fetch("GET /mcp", &[("Mcp-Session-Id", session)], ""));
    assert_eq!(site.fetch("POST /mcp", &[], &initialize("2025-11-25").to_string()).status, 503);
    drop(streams);
    eventually("an idle one makes room", || {
        site.fetch("POST /mcp", &[], &initialize("2025-11-25").to_string()).status == 200
    });
    site.stop();
    assert_eq!(sandbox.journal.alive(), [0_u32; 0]);
}

#[test]
fn a_session_that_is_left_loses_its_server() {
    let sandbox = Sandbox::new();
    let site = Site::start("proxy --idle-timeout 100ms", &sandbox.stdio(json!({})));
    site.open_session();
    let stream = site.fetch("GET /sse", &[], "");
    eventually("only the open stream has a server", || {
        sandbox.journal.pids().len() == 2 && sandbox.journal.alive().len() == 1
    });
    drop(stream);
    eventually("that is gone too", || sandbox.journal.alive().is_empty());
}

#[test]
fn stateless_clients_share_a_server_and_keep_their_own_ids_and_tokens() {
    let sandbox = Sandbox::new();
    let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": "$TOKEN", "progress": 1}});
    let script = json!({"on": {"tools/call": [{"send": progress}, {"when": ["slow", ["silent"]]}]}});
    let site = Site::start("proxy", &sandbox.stdio(script));
    let [mut slow, mut quick] = ["slow", "quick"].map(|message| {
        let mut request = stateless(echo(1, message));
        (request["id"], request["params"]["_meta"]["progressToken"]) = ("same".into(), "token".into());
        Response::read(site.post(&request))
    });
    assert_eq!(
        [slow.next(), quick.next()].map(|first| first["params"]["progressToken"].clone()),
        ["token"; 2]
    );
    let reply = quick.next();
    assert_eq!((&reply["id"], text_of(&reply), sandbox.journal.pids().len()), (&json!("same"), "quick", 1));
    drop(slow);
    eventually("hanging up cancels", || !sandbox.journal.received("notifications/cancelled").is_empty());
    assert_eq!(
        sandbox.journal.received("notifications/cancelled")[0]["params"]["requestId"],
        sandbox.journal.received("tools/call")[0]["id"]
    );
}

#[test]
fn in_a_session_hanging_up_cancels_nothing() {
    let sandbox = Sandbox::new();
    let site = Site::start("proxy", &sandbox.stdio(on("tools/call", json!("silent"))));
    let session = site.open_session();
    let socket = site.send("POST /mcp", &[("Mcp-Session-Id", &session)], &echo(1, "a").to_string());
    eventually("it arrives", || !sandbox.journal.received("tools/call").is_empty());
    drop(socket);
    assert_eq!(site.in_session(&session, &request(2, "ping")).next()["result"], json!({}));
    assert!(sandbox.journal.received("notifications/cancelled").is_empty());
}

#[test]
fn a_client_that_does_not_read_holds_up_no_other() {
    let sandbox = Sandbox::new();
    let params = json!({"progressToken": "$TOKEN", "progress": 1, "message": "x".repeat(50_000)});
    let flood = json!({"repeat": [400, [{"send": {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}}]]});
    let site = Site::start("proxy", &sandbox.stdio(on("tools/call", json!({"when": ["flood", [flood]]}))));
    let mut request = stateless(echo(1, "flood"));
    request["params"]["_meta"]["progressToken"] = 1.into();
    let stalled = Response::read(site.post(&request));
    assert_eq!(text_of(&Response::read(site.post(&stateless(echo(1, "other")))).next()), "other");
    assert!(stalled.text().contains(r#""text":"flood""#));
}

#[test]
fn a_crash_is_an_error_for_those_who_wait_and_the_next_request_gets_a_new_server() {
    let sandbox = Sandbox::new();
    let site =
        Site::start("proxy", &sandbox.stdio(on("tools/call", json!({"when": ["boom", [{"exit": 9}]]}))));
    let mut lost = Response::read(site.post(&stateless(echo(7, "boom"))));
    assert_eq!((lost.status, lost.next()["id"].clone()), (502, json!(7)));
    assert_eq!(text_of(&Response::read(site.post(&stateless(echo(8, "a")))).next()), "a");
    site.stop().says("process/");
}

#[test]
fn an_http_server_s_statuses_headers_and_events_go_through_as_they_are() {
    let sandbox = Sandbox::new();
    let events = ": comment\r\nid: 7\r\nretry: 50\r\ndata:\r\n\r\n";
    let page = |status: u16, kind: &str, body: &str| json!([{"http": {"status": status, "headers": {"content-type": kind, "x-own": "kept"}, "body": body}}]);
    let script = json!({"on": {"prompts/list": page(418, "text/plain", "teapot"), "resources/list": page(200, "text/event-stream", events)}});
    let site = Site::start("proxy --record r.jsonl", &sandbox.remote(script));
    for (method, status, body) in [("prompts/list", 418, "teapot"), ("resources/list", 200, events)] {
        let response = Response::read(site.post(&stateless(request(1, method))));
        assert_eq!(
            (response.status, response.header("x-own"), response.text()),
            (status, Some("kept".into()), body.into())
        );
    }
    let headers = [
        ("Mcp-Param-Unknown", "on"),
        ("Authorization", "Bearer hunter2-secret"),
        ("MCP-Protocol-Version", "2026-07-28"),
        ("Mcp-Method", "tools/call"),
        ("Mcp-Name", "echo"),
    ];
    site.fetch("POST /mcp", &headers, &stateless(echo(1, "hunter2-secret")).to_string());
    let seen = sandbox.journal.entries("http").pop().unwrap();
    assert!(seen.contains("mcp-param-unknown") && seen.contains("hunter2"), "{seen}");
    eventually("it is recorded", || site.sandbox.read("r.jsonl").contains("mcp-param-unknown"));
    assert!(!site.sandbox.read("r.jsonl").contains("hunter2"));
}

#[test]
fn web_pages_are_kept_out_and_bad_requests_are_told_why() {
    let sandbox = Sandbox::new();
    let site = Site::start("proxy --allow-host *.test --max-message-size 1KiB", &sandbox.stdio(json!({})));
    let opening = initialize("2025-11-25").to_string();
    for (header, value, status) in [
        ("Origin", "https://example.invalid", 403),
        ("Origin", "null", 403),
        ("Host", "rebound.invalid", 403),
        ("Host", "localhost.invalid:80", 403),
        ("Origin", "http://localhost:5173", 200),
        ("Host", "app.test:80", 200),
    ] {
        assert_eq!(site.fetch("POST /mcp", &[(header, value)], &opening).status, status, "{value}");
    }
    assert_eq!(site.fetch("POST /mcp", &[], "{oops").next()["error"]["code"], -32700);
    assert_eq!(site.fetch("POST /mcp", &[], &" ".repeat(2000)).status, 413);
    assert_eq!(site.fetch("GET /.well-known/oauth-protected-resource", &[], "").status, 404);
    let port = site.address.rsplit(':').next().unwrap();
    Sandbox::new().run(&format!("proxy --listen {port} -- cat"), &[]).exits(2).says("cannot listen on");
}

#[test]
fn the_log_of_a_client_that_has_left_reaches_no_other() {
    let sandbox = Sandbox::new();
    let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "error", "data": "private"}});
    let site = Site::start("proxy", &sandbox.stdio(json!({"on": {"tools/call": [{"when": ["first", ["silent"]]}, {"when": ["second", [{"send": log}]]}]}})));
    let asking = |message| {
        let mut request = stateless(echo(1, message));
        request["params"]["_meta"]["io.modelcontextprotocol/logLevel"] = "info".into();
        site.post(&request)
    };
    let first = asking("first");
    eventually("it arrives", || !sandbox.journal.received("tools/call").is_empty());
    drop(first);
    eventually("it is cancelled", || !sandbox.journal.received("notifications/cancelled").is_empty());
    assert_eq!(text_of(&Response::read(asking("second")).next()), "second");
}

#[test]
fn any_credential_of_the_client_goes_on_and_is_masked() {
    let (sandbox, client) = (Sandbox::new(), Sandbox::new());
    let site = Site::start("proxy --record r.jsonl", &sandbox.remote(json!({})));
    client.run("call echo message=hunter2-secret -H X-API-Key:hunter2-secret", &site.url("/sse")).exits(0);
    assert!(sandbox.journal.entries("http").iter().all(|seen| seen.contains("hunter2-secret")));
    eventually("it is recorded", || site.sandbox.read("r.jsonl").contains("\"text\""));
    assert!(!site.sandbox.read("r.jsonl").contains("hunter2"));
}

#[test]
fn a_stand_in_can_end_with_the_process_that_holds_its_stdin() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("proxy --listen 0 --until-stdin-closes", &sandbox.stdio(json!({})));
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    eventually("it listens", || sandbox.read(".err").contains("listening on"));
    assert_eq!(child.try_wait().unwrap(), None);
    drop(child.stdin.take());
    eventually("it ends", || child.try_wait().unwrap().is_some());
    assert!(child.wait().unwrap().success());
}
