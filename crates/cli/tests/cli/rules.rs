//! For each rule, a server that breaks it and so gets that one finding, and no other.

use seatrial_rules::catalogue;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// Their own modules test these, since it takes more than a script to break them.
const TESTED_ELSEWHERE: [&str; 12] = [
    "connection/common-revision",
    "connection/credentials",
    "connection/is-mcp",
    "connection/reachable",
    "process/container-left",
    "process/ignores-sigterm",
    "process/leaves-children",
    "stdio/exits-on-eof",
    "tools/call-result-shape",
    "tools/structured-content-object",
    "tools/structured-content-present",
    "tools/structured-content-valid",
];

pub fn set(pointer: &str, value: Value) -> Value {
    json!({"set": [pointer, value]})
}

pub fn on(method: &str, action: Value) -> Value {
    json!({"on": {method: [action]}})
}

pub fn era(era: &str, mut script: Value) -> Value {
    script["era"] = era.into();
    script
}

pub fn only(revision: &str, script: Value) -> Value {
    let mut script = era("handshake", script);
    script["revisions"] = json!([revision]);
    script
}

pub fn tool(pointer: &str, value: Value) -> Value {
    on("tools/list", set(&format!("/result/tools/0{pointer}"), value))
}

fn sends(mut message: Value) -> Value {
    message["jsonrpc"] = "2.0".into();
    on("tools/list", json!({"send": message}))
}

fn prompt_content(block: Value) -> Value {
    on("prompts/get", set("/result/messages/0/content", block))
}

fn marked(mut property: Value) -> Value {
    property["description"] = "Something.".into();
    tool("/inputSchema/properties/extra", property)
}

pub fn page(status: u16, media_type: &str, body: &str) -> Value {
    json!({"http": {"status": status, "headers": {"Content-Type": media_type}, "body": body}})
}

fn messages() -> Vec<(&'static str, Value)> {
    let instead = |action: Value| json!({"on": {"tools/list": [action, "silent"]}});
    let answer = |member: &str, value: Value| json!({"send": {"jsonrpc": "2.0", "id": null, member: value}});
    let log = json!({"jsonrpc": "2.0", "method": "notifications/message"});
    let ping = json!({"send": {"jsonrpc": "2.0", "id": 7, "method": "ping"}});
    vec![
        ("process/starts", json!({"start": [{"exit": 1}]})),
        ("process/crash", on("resources/read", json!({"exit": 1}))),
        ("process/crash", on("prompts/list", json!("close_stdout"))),
        ("jsonrpc/version-field", on("*", json!({"remove": "/jsonrpc"}))),
        (
            "jsonrpc/utf8",
            on(
                "tools/list",
                json!({"write": "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/caf\u{FF}\"}\n"}),
            ),
        ),
        ("jsonrpc/single-response", on("tools/list", json!("reply"))),
        ("jsonrpc/response-id-matches", on("tools/list", set("/id", json!(9999)))),
        (
            "jsonrpc/response-id-matches",
            instead(
                json!({"write": "{\"jsonrpc\":\"2.0\",\"id\":\"$ID\",\"error\":{\"code\":-32021,\"message\":\"\"}}\n"}),
            ),
        ),
        ("jsonrpc/response-id-matches", on("?", set("/id", Value::Null))),
        ("jsonrpc/result-xor-error", on("*", set("/error", Value::Null))),
        ("jsonrpc/result-is-object", on("tools/list", set("/result", json!([])))),
        ("jsonrpc/error-shape", on("?", set("/error", json!("no such method")))),
        ("jsonrpc/notification-has-no-id", sends(json!({"id": null, "method": "notifications/message"}))),
        ("jsonrpc/notification-unanswered", on("notifications/initialized", answer("result", json!({})))),
        (
            "jsonrpc/notification-unanswered",
            on("notifications/initialized", answer("error", json!({"code": -32601, "message": ""}))),
        ),
        ("jsonrpc/params-is-object", sends(json!({"method": "notifications/message", "params": []}))),
        (
            "jsonrpc/unknown-method-errors",
            era("stateless", json!({"on": {"?": [{"remove": "/error"}, set("/result", json!({}))]}})),
        ),
        (
            "jsonrpc/unknown-method-errors",
            era("handshake", json!({"on": {"?": [{"remove": "/error"}, set("/result", json!({}))]}})),
        ),
        (
            "jsonrpc/unknown-method-errors",
            era("handshake", on("seatrial/no-such-method", json!({"exit": 1}))),
        ),
        ("jsonrpc/unknown-method-code", on("?", json!({"fail": -32603}))),
        ("jsonrpc/server-request-id", era("handshake", json!({"on": {"tools/list": [ping, ping]}}))),
        ("jsonrpc/no-batch-sent", instead(json!({"write": "[$REPLY]\n"}))),
        ("stdio/stdout-only-messages", json!({"start": [{"write": "listening\n"}]})),
        ("stdio/stdout-only-messages", json!({"start": [{"write": "no newline"}]})),
        ("stdio/stdout-only-messages", json!({"eof": [{"write": "buffered until the end\n"}]})),
        ("stdio/stdout-only-messages", on("*", json!({"write": "sending $REPLY\n"}))),
        ("stdio/stdout-only-messages", on("*", json!({"write": "{\"level\":\"info\",\"id\":$ID}\n"}))),
        ("stdio/stdout-only-messages", on("*", json!({"write": "\n"}))),
        (
            "stdio/stdout-only-messages",
            instead(json!({"write": "{'jsonrpc': '2.0', 'id': $ID, 'result': {}}\n"})),
        ),
        (
            "stdio/stdout-only-messages",
            era("stateless", json!({"on": {"server/discover": [{"write": "$REPLY\\n"}, "silent"]}})),
        ),
        ("stdio/one-message-per-line", on("*", json!("pretty"))),
        ("stdio/one-message-per-line", on("*", json!({"write": "Content-Length: 99\r\n\r\n"}))),
        (
            "stdio/stdout-only-messages",
            json!({"on": {"*": [{"write": "\"{\\\"jsonrpc\\\": \\\"2.0\\\", \\\"id\\\": $ID}\"\n"}, "silent"]}}),
        ),
        ("process/crash", era("handshake", on("notifications/initialized", json!({"exit": 1})))),
        ("lifecycle/initialize-result", era("handshake", on("*", set("/result", json!({"result": {}}))))),
        (
            "jsonrpc/unknown-method-errors",
            era(
                "handshake",
                json!({"on": {"?": [{"remove": "/error"}, set("/result", json!({}))], "resources/templates/list": [set("/result", json!({}))]}}),
            ),
        ),
        ("stdio/one-message-per-line", json!({"on": {"*": [{"write": "$REPLY"}, "silent"]}})),
        ("stdio/one-message-per-line", on("tools/list", json!({"write": log.to_string()}))),
    ]
}

fn opening() -> Vec<(&'static str, Value)> {
    let roots = json!({"id": 1, "method": "roots/list"});
    let audio = json!({"type": "audio", "data": "", "mimeType": "audio/wav"});
    let needs_input = set("/result/resultType", json!("input_required"));
    vec![
        ("lifecycle/initialize-result", on("initialize", json!({"remove": "/result/serverInfo"}))),
        ("lifecycle/initialize-result", on("initialize", set("/result/capabilities/tools", json!(true)))),
        ("lifecycle/initialize-result", era("handshake", on("initialize", json!({"fail": -32603})))),
        ("lifecycle/negotiated-capabilities", era("handshake", sends(roots.clone()))),
        (
            "lifecycle/negotiated-capabilities",
            era("handshake", sends(json!({"method": "notifications/tools/list_changed"}))),
        ),
        ("lifecycle/negotiated-capabilities-early", only("2025-03-26", sends(roots.clone()))),
        ("lifecycle/negotiated-version", era("handshake", on("prompts/get", needs_input.clone()))),
        ("lifecycle/negotiated-version-early", only("2024-11-05", prompt_content(audio))),
        ("ping/empty-result", on("ping", json!({"fail": -32601}))),
        ("ping/empty-result", on("ping", set("/result/pong", json!(true)))),
        ("discover/implemented", on("server/discover", json!({"remove": "/result/supportedVersions"}))),
        ("discover/implemented", era("stateless", on("server/discover", json!({"fail": -32601})))),
        (
            "discover/extension-ids",
            on("server/discover", set("/result/capabilities/extensions", json!({"tasks": {}}))),
        ),
        ("stateless/result-type-present", on("*", json!({"remove": "/result/resultType"}))),
        ("stateless/result-type-known", on("prompts/get", set("/result/resultType", json!("done")))),
        ("stateless/server-info", on("*", json!({"remove": "/result/_meta"}))),
        ("stateless/no-server-requests", era("stateless", sends(json!({"id": 1, "method": "ping"})))),
        ("discover/implemented", era("stateless", on("server/discover", json!({"exit": 1})))),
        (
            "input/declared-capabilities-only",
            era(
                "stateless",
                json!({"on": {"resources/read": [needs_input, set("/result/inputRequests", json!({"a": roots}))]}}),
            ),
        ),
        ("input/allowed-methods", era("stateless", on("prompts/list", needs_input))),
        ("capabilities/list-answered", on("prompts/list", json!({"fail": -32601}))),
        ("capabilities/list-answered-early", era("handshake", on("prompts/list", json!({"fail": -32601})))),
    ]
}

fn features() -> Vec<(&'static str, Value)> {
    let cursor = |text: &str| set("/result/nextCursor", json!(text));
    let first_page = |actions: Value| json!({"first": [1, actions]});
    let resource = |pointer: &str, value: Value| {
        on("resources/list", set(&format!("/result/resources/0{pointer}"), value))
    };
    let flag_required = || tool("/inputSchema/properties/message/required", json!(true));
    let forever = json!({"resultType": "input_required", "requestState": "s", "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "", "version": ""}}});
    vec![
        ("tools/list-shape", tool("/description", Value::Null)),
        ("tools/list-shape", on("tools/list", json!({"remove": "/result/tools/0/inputSchema"}))),
        ("tools/list-shape", on("tools/list", json!({"remove": "/result/tools"}))),
        ("tools/input-schema-object", tool("/inputSchema", json!({"type": "strng"}))),
        ("tools/output-schema-object", tool("/outputSchema", json!({"type": "array"}))),
        ("tools/schemas-valid", flag_required()),
        ("tools/schemas-valid", tool("/inputSchema/properties/message/items", json!([{}]))),
        ("tools/schemas-valid-early", only("2025-06-18", flag_required())),
        (
            "tools/schemas-2020-12",
            tool("/inputSchema/$schema", json!("http://json-schema.org/draft-07/schema#")),
        ),
        ("tools/name-length", tool("/name", json!("n".repeat(129)))),
        ("tools/name-characters", tool("/name", json!("two words"))),
        ("tools/name-unique", tool("/name", json!("mirror"))),
        ("tools/name-unique-early", only("2024-11-05", tool("/name", json!("mirror")))),
        ("tools/header-annotation-name", marked(json!({"type": "string", "x-mcp-header": "a b"}))),
        ("tools/header-annotation-type", marked(json!({"type": "number", "x-mcp-header": "A"}))),
        (
            "tools/header-annotation-position",
            marked(json!({"items": {"type": "string", "x-mcp-header": "A"}})),
        ),
        ("resources/list-shape", resource("/name", json!(7))),
        ("resources/uri-valid", resource("/uri", json!("notes/today.txt"))),
        (
            "resources/uri-unique",
            on("resources/list", set("/result/resources/-", json!({"uri": "note://today", "name": "again"}))),
        ),
        (
            "resources/templates-shape",
            on("resources/templates/list", set("/result/resourceTemplates/0/uriTemplate", json!("a://{b"))),
        ),
        ("resources/read-shape", on("resources/read", json!({"remove": "/result/contents/0/text"}))),
        (
            "prompts/list-shape",
            on("prompts/list", set("/result/prompts/0/arguments/0/required", json!("yes"))),
        ),
        ("prompts/name-unique", on("prompts/list", set("/result/prompts/-", json!({"name": "review"})))),
        ("prompts/get-shape", on("prompts/get", set("/result/messages/0/role", json!("system")))),
        ("prompts/get-shape", prompt_content(json!([{"type": "text", "text": ""}]))),
        (
            "content/base64",
            prompt_content(
                json!({"type": "image", "data": "data:image/png;base64,AAAA", "mimeType": "image/png"}),
            ),
        ),
        ("content/annotations", resource("/annotations", json!({"priority": 5}))),
        (
            "content/icon-shape",
            tool("/icons", json!([{"src": "https://example.com/i.png", "sizes": "48x48"}])),
        ),
        ("pagination/cursor-is-string", on("tools/list", set("/result/nextCursor", Value::Null))),
        (
            "pagination/cursor-stable",
            json!({"on": {"tools/list": [{"fail": -32602}, first_page(json!([{"remove": "/error"}, set("/result", json!({"tools": [], "nextCursor": "a"}))]))]}, "era": "handshake"}),
        ),
        ("pagination/terminates", on("tools/list", cursor("again"))),
        ("caching/hints-present", on("*", json!({"remove": "/result/ttlMs"}))),
        ("caching/hint-values", on("tools/list", set("/result/ttlMs", json!(-1)))),
        (
            "caching/scope-same-across-pages",
            on(
                "tools/list",
                first_page(json!([
                    cursor("a"),
                    set("/result/tools", json!([])),
                    set("/result/cacheScope", json!("public"))
                ])),
            ),
        ),
        ("limits/message", on("resources/read", json!({"pad": ["/result/contents/0/text", 3_000_000]}))),
        (
            "limits/listing",
            json!({"on": {"tools/list": [cursor("$COUNT"), set("/result/tools", json!([]))]}, "era": "stateless"}),
        ),
        ("limits/input-rounds", era("stateless", on("resources/read", set("/result", forever)))),
        (
            "limits/schema",
            era(
                "stateless",
                on("tools/list", json!({"fill": ["/result/tools/0/inputSchema/examples", 100_001, 0]})),
            ),
        ),
    ]
}

fn over_http() -> Vec<(&'static str, Value)> {
    let stream = |text: &str| json!({"on": {"tools/list": [{"write": text}, "silent"]}});
    vec![
        ("jsonrpc/well-formed", on("tools/list", page(200, "application/json", "{\"jsonrpc\": "))),
        ("jsonrpc/well-formed", on("*", page(200, "application/json", "rubbish"))),
        ("jsonrpc/well-formed", stream("data: rubbish\n\n")),
        ("jsonrpc/request-answered", on("tools/list", json!("hang_up"))),
        ("jsonrpc/request-answered", on("tools/list", page(500, "text/plain", "Internal Server Error"))),
        ("jsonrpc/well-formed", json!({"on": {"*": [{"write": "data: $REPLY\n"}, "silent"]}})),
        ("jsonrpc/well-formed", stream("$REPLY\n\n")),
        ("jsonrpc/well-formed", stream("event: response\ndata: $REPLY\n\n")),
        ("http/response-content-type", on("tools/list", page(200, "application/json", "data: $REPLY\n\n"))),
        ("http/notification-202", on("notifications/initialized", page(500, "text/plain", ""))),
        ("sse/endpoint-event", json!({"old_transport": true, "pages": {"/messages": {"status": 404}}})),
        (
            "lifecycle/initialize-result",
            on(
                "initialize",
                page(
                    400,
                    "application/json",
                    r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"Server already initialized"}}"#,
                ),
            ),
        ),
        (
            "jsonrpc/unknown-method-code",
            json!({"on": {"?": [page(500, "text/plain", "")], "resources/templates/list": [page(500, "text/plain", "")]}}),
        ),
        ("process/crash", json!({"on_delete": [{"exit": 1}]})),
        ("jsonrpc/response-id-matches", on("tools/list", set("/id", json!(9999)))),
        ("jsonrpc/unknown-method-code", on("?", page(404, "text/plain", "Not Found"))),
        (
            "jsonrpc/notification-unanswered",
            on(
                "notifications/initialized",
                page(200, "application/json", r#"{"jsonrpc":"2.0","id":null,"result":{}}"#),
            ),
        ),
        ("http/response-content-type", on("*", page(200, "text/plain", "$REPLY"))),
        ("http/response-content-type", on("tools/list", page(202, "text/plain", ""))),
        ("http/notification-202", on("notifications/initialized", page(200, "application/json", "{}"))),
        ("process/crash", on("tools/list", json!({"exit": 1}))),
        (
            "capabilities/list-answered",
            on(
                "tools/list",
                page(
                    500,
                    "application/json",
                    r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":""}}"#,
                ),
            ),
        ),
        (
            "ping/empty-result",
            on(
                "ping",
                page(
                    400,
                    "application/json",
                    r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":""}}"#,
                ),
            ),
        ),
        (
            "tools/list-shape",
            json!({"on": {"tools/list": [{"remove": "/result/tools/0/name"}, {"when": ["extensions", [page(422, "application/json", "$REPLY")]]}]}}),
        ),
        ("limits/message", on("resources/read", json!({"pad": ["/result/contents/0/text", 3_000_000]}))),
    ]
}

/// Lists every row that is wrong, rather than stopping at the first.
fn each_gets_its_one_finding(table: Vec<(&str, Value)>, over_http: bool) {
    let wrong = table.into_iter().filter_map(|(id, script)| {
        let sandbox = Sandbox::new();
        let target = if over_http { sandbox.http(script.clone()) } else { sandbox.stdio(script.clone()) };
        let output = sandbox.check("--max-message-size 2MiB", &target);
        let is_error = output.findings().iter().any(|finding| finding["severity"] == "error");
        let code = if id == "process/starts" { 3 } else { i32::from(is_error) };
        let has_evidence = output
            .findings()
            .iter()
            .all(|finding| finding["evidence"] != json!([]) || id.starts_with("limits") || code == 3);
        let mut rules = output.rules();
        // A schema that passes the limit is also costly.
        rules.retain(|rule| id != "limits/schema" || !rule.ends_with("-tokens"));
        let is_right = rules == [id]
            && output.code == code
            && has_evidence
            && sandbox.journal.received("tools/call").is_empty();
        (!is_right).then(|| format!("{id} for {script}\nexit {}: \n{}", output.code, output.brief()))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn faults_in_messages() {
    each_gets_its_one_finding(messages(), false);
}

#[test]
fn faults_in_the_opening() {
    each_gets_its_one_finding(opening(), false);
}

#[test]
fn faults_in_features() {
    each_gets_its_one_finding(features(), false);
}

#[test]
fn faults_over_http() {
    each_gets_its_one_finding(over_http(), true);
}

#[test]
fn a_request_before_initialized_is_a_warning() {
    let sandbox = Sandbox::new();
    let script = era(
        "handshake",
        on("initialize", json!({"send": {"jsonrpc": "2.0", "id": 1, "method": "roots/list"}})),
    );
    sandbox
        .run("send ping --root .", &sandbox.stdio(script))
        .exits(0)
        .says("warning[lifecycle/quiet-until-initialized]");
}

#[test]
fn what_is_odd_but_legal_gets_no_finding() {
    let link = json!({"type": "resource_link", "uri": "file:///a%20b", "name": "n"});
    let legal = [
        json!({"on": {"*": [{"write": "$REPLY\r\n"}, "silent"]}}),
        on("*", json!({"repeat": [2000, [{"stderr": "ERROR: only a log line\n"}]]})),
        on("tools/list", set("/result/novel", json!({"a": null}))),
        on(
            "tools/list",
            json!({"write": "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/x\",\"params\":{\"a\":\"\\ud83d\",\"b\":1e999}}\n"}),
        ),
        on("resources/read", json!({"fail": -32602})),
        on("prompts/get", json!({"when": ["placeholder", [{"fail": -32603}]]})),
        prompt_content(link),
        tool("/inputSchema", json!({"type": "object", "properties": {}})),
        tool("/inputSchema/properties/message/pattern", json!("(?<!\\p{L})\\-[^]")),
        era("stateless", tool("/outputSchema", json!({"type": "array"}))),
        era("handshake", sends(json!({"id": 1, "method": "ping"}))),
        only("2025-06-18", tool("/inputSchema/properties/message/items", json!([{}]))),
        only("2025-03-26", json!({"on": {"tools/list": [{"write": "[$REPLY]\n"}, "silent"]}})),
        only("2024-11-05", tool("/annotations", json!("not yet defined"))),
        json!({"eof": [{"exit": 3}]}),
        json!({"start": [{"spawn": "successor"}]}),
    ];
    for script in legal {
        println!("{script}");
        let sandbox = Sandbox::new();
        sandbox.check("", &sandbox.stdio(script)).finds(&[]).exits(0);
    }
}

/// The rows above are faults of this server, so it is what shows each of their rules staying quiet.
#[test]
fn the_sound_fixture_gets_no_finding_in_any_revision_or_transport() {
    let sandbox = Sandbox::new();
    let http = [
        json!({}),
        json!({"stream": true}),
        json!({"era": "stateless"}),
        json!({"old_transport": true, "era": "handshake"}),
    ];
    for target in http.map(|script| sandbox.http(script)).into_iter().chain([sandbox.stdio(json!({}))]) {
        sandbox.check("--protocol all --tool echo", &target).finds(&[]).exits(0);
    }
}

#[test]
fn every_rule_is_seen_to_fire_and_to_stay_quiet() {
    let tabled: Vec<_> =
        [messages(), opening(), features(), over_http()].concat().into_iter().map(|(id, _)| id).collect();
    let paired: Vec<_> =
        [crate::probes::rows(), crate::lints::rows()].concat().into_iter().map(|row| row.id).collect();
    let is_tested = |id: &str| {
        tabled.contains(&id)
            || paired.contains(&id)
            || crate::watched::tested_rules().contains(&id)
            || crate::contracts::tested_rules().iter().any(|tested| tested == id)
            || crate::standins::TESTED_RULES.contains(&id)
            || crate::monitoring::TESTED_RULES.contains(&id)
            || crate::oauth::tested_rules().contains(&id)
            || crate::fuzz::TESTED_RULES.contains(&id)
            || crate::eval::TESTED_RULES.contains(&id)
            || TESTED_ELSEWHERE.contains(&id)
            || id == "lifecycle/quiet-until-initialized"
    };
    assert_eq!(catalogue::all().map(|rule| rule.id).filter(|id| !is_tested(id)).collect::<Vec<_>>(), [""; 0]);
}
