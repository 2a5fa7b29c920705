use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Sandbox, words};

fn at(path: &str, url: &[String]) -> Vec<String> {
    vec![url[0].replace("/mcp", path)]
}

fn redirect(status: u16, location: &str) -> Value {
    json!({"pages": {"/old": {"status": status, "headers": {"Location": location}}}})
}

#[test]
fn the_old_transport_is_found_by_itself_or_when_named() {
    let sandbox = Sandbox::new();
    let url = sandbox.remote(json!({"era": "handshake", "old_transport": true}));
    for options in ["", "-t sse"] {
        assert_eq!(
            sandbox.check(options, &url).finds(&[]).tested(&["2025-11-25"]).exits(0).json()["servers"][0]["transport"],
            "sse"
        );
    }
    sandbox.check("-t http", &url).finds(&["connection/is-mcp"]).exits(3);
}

#[test]
fn a_wrong_url_gets_one_message_and_no_verdict() {
    let sandbox = Sandbox::new();
    let page = |status: u16, media_type: &str, body: &str| json!({"status": status, "headers": {"Content-Type": media_type}, "body": body});
    let url = sandbox.remote(json!({"pages": {
        "/": page(200, "text/html", "<!doctype html>\n<title>Welcome</title>"),
        "/api": page(200, "application/json", r#"{"status": "ok"}"#),
        "/down": page(502, "text/html", "<h1>Bad Gateway</h1>"),
        "/moved": {"status": 301, "headers": {"Location": "/mcp"}},
        "/loop": {"status": 307, "headers": {"Location": "/loop"}},
    }}));
    let cases = [
        (at("/", &url), "connection/is-mcp", "a web page, not to an MCP server"),
        (at("/api", &url), "connection/is-mcp", "does not answer as an MCP server does"),
        (at("/nowhere", &url), "connection/is-mcp", "no MCP endpoint at this path"),
        (at("/moved", &url), "connection/is-mcp", "redirects to /mcp"),
        (at("/loop", &url), "connection/is-mcp", "redirects to /loop"),
        (at("/down", &url), "connection/reachable", "HTTP 502"),
        (words(["http://127.0.0.1:1/mcp"]), "connection/reachable", "the connection was refused"),
    ];
    for (target, rule, words) in cases {
        sandbox.check("", &target).finds(&[rule]).says(words).exits(3);
    }
    sandbox.run("call echo", &at("/", &url)).says("a web page").exits(3);
}

#[test]
fn a_socket_that_never_answers_is_no_verdict() {
    let (sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    sandbox.check("--start-timeout 500ms", &[url]).finds(&["connection/reachable"]).exits(3);
}

#[test]
fn a_port_that_is_taken_is_not_mistaken_for_the_server() {
    let sandbox = Sandbox::new();
    let target = [sandbox.remote(json!({})), sandbox.stdio(json!({}))].concat();
    sandbox.check("", &target).finds(&["process/starts"]).says("something else already listens").exits(3);
}

#[test]
fn refused_credentials_are_no_verdict() {
    let sandbox = Sandbox::new();
    let url = sandbox.remote(json!({"authorization": "Bearer right-token"}));
    sandbox.check("", &url).finds(&["connection/credentials", "auth/uses-oauth"]).exits(3);
    sandbox
        .check("--fail-on warning", &[words(["-H", "Authorization: Bearer right-token"]), url].concat())
        .finds(&["auth/uses-oauth"])
        .exits(0);
}

#[test]
fn headers_follow_a_redirect_only_within_their_origin() {
    let (first, elsewhere) = (Sandbox::new(), Sandbox::new());
    let with_key = |url: Vec<String>| [words(["-H", "X-Key: k"]), at("/old", &url)].concat();
    first.check("", &with_key(first.remote(redirect(307, "/mcp")))).finds(&[]).exits(0);
    assert!(first.journal.entries("http").iter().all(|request| request.contains("x-key")));
    first
        .check("", &with_key(first.remote(redirect(308, &elsewhere.remote(json!({}))[0]))))
        .finds(&[])
        .exits(0);
    let forwarded = elsewhere.journal.entries("http");
    assert!(
        !forwarded.is_empty() && forwarded.iter().all(|request| !request.contains("x-key")),
        "{forwarded:?}"
    );
}

#[test]
fn a_busy_server_is_asked_again_when_it_says() {
    let sandbox = Sandbox::new();
    let busy = |times: u32| json!([{"first": [times, [{"http": {"status": 429, "headers": {"Retry-After": "0"}}}]]}]);
    let url = sandbox.remote(json!({"on": {"server/discover": busy(1), "tools/list": busy(2)}}));
    sandbox.check("", &url).finds(&[]).tested(&["2026-07-28", "2025-11-25"]).exits(0);
    sandbox
        .check("", &sandbox.remote(json!({"on": {"tools/list": busy(1000)}})))
        .finds(&["connection/reachable"])
        .exits(3);
}

#[test]
fn proxy_variables_are_used_except_for_loopback() {
    let mut sandbox = Sandbox::new();
    let proxy = sandbox.remote(json!({}));
    sandbox.env.push(("HTTP_PROXY", proxy[0].replace("/mcp", "")));
    sandbox.run("call echo message=proxied http://server.invalid/mcp", &[]).exits(0).says("proxied");
    assert!(sandbox.journal.entries("http")[0].starts_with("POST http://server.invalid/mcp"));
    sandbox.env.push(("HTTP_PROXY", "http://127.0.0.1:1".into()));
    sandbox.run("call echo message=direct", &proxy).exits(0).says("direct");
    sandbox.check("http://server.invalid/mcp", &[]).says("through the proxy").exits(3);
}

#[test]
fn a_404_that_answers_the_call_does_not_have_it_run_again() {
    let sandbox = Sandbox::new();
    let not_found =
        json!({"http": {"status": 404, "headers": {"Content-Type": "application/json"}, "body": "$REPLY"}});
    let url =
        sandbox.remote(json!({"era": "handshake", "on": {"tools/call": [{"fail": -32002}, not_found]}}));
    sandbox.run("call echo", &url).says("error -32002").exits(1);
    assert_eq!(sandbox.journal.received("tools/call").len(), 1);
}

#[test]
fn a_server_that_forgets_its_session_fails_with_one_finding() {
    let sandbox = Sandbox::new();
    let body = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Server not initialized"}}"#;
    let refusal =
        json!([{"http": {"status": 400, "headers": {"Content-Type": "application/json"}, "body": body}}]);
    let methods = ["notifications/initialized", "tools/list", "resources/list", "prompts/list", "ping", "?"];
    let script =
        json!({"era": "handshake", "on": Value::from_iter(methods.map(|method| (method, refusal.clone())))});
    sandbox.check("", &sandbox.remote(script)).finds(&["http/notification-202"]).exits(1);
}

#[test]
fn a_tool_with_an_invalid_header_mark_is_only_sent_by_hand() {
    let schema =
        json!({"type": "object", "properties": {"message": {"type": "string", "x-mcp-header": "no good"}}});
    let sandbox = Sandbox::new();
    let url = sandbox
        .remote(json!({"on": {"tools/list": [crate::rules::set("/result/tools/0/inputSchema", schema)]}}));
    sandbox.run("call echo message=a", &url).exits(1).says("`send` does so anyway");
    assert!(sandbox.journal.received("tools/call").is_empty());
    sandbox.run(r#"send tools/call {"name":"echo","arguments":{"message":"a"}}"#, &url).exits(0);
}

#[test]
fn a_revision_that_is_refused_and_then_named_is_asked_for_again() {
    let refusal =
        [json!({"fail": -32022}), crate::rules::set("/error/data", json!({"supported": ["2026-07-28"]}))];
    let sandbox = Sandbox::new();
    let url =
        sandbox.remote(json!({"era": "stateless", "on": {"server/discover": [{"first": [1, refusal]}]}}));
    sandbox.run("list", &url).exits(0);
}
