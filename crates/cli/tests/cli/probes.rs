//! The rules that take a probe. Each sound server is sent the same probe as the broken one.

use serde_json::{Value, json};

use crate::{
    pairs::{Pair, all_hold},
    rules::{on, page, set},
    support::Sandbox,
};

const MADE_UP: &str = "seatrial_made_up";
const INVENTED: &str = "2099-01-01";
const STATELESS: &str = "--protocol 2026-07-28";
const HANDSHAKE: &str = "--protocol 2025-11-25";

fn when(method: &str, text: &str, action: Value) -> Value {
    on(method, json!({"when": [text, [action]]}))
}

fn fail(code: i64) -> Value {
    json!({"fail": code})
}

fn succeed(result: Value) -> Value {
    json!({"succeed": result})
}

fn merged(mut script: Value, more: &Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        match (script[key].take(), value) {
            (base @ Value::Object(_), Value::Object(_)) => script[key] = merged(base, value),
            (Value::Array(base), Value::Array(more)) => script[key] = [base, more.clone()].concat().into(),
            _ => script[key] = value.clone(),
        }
    }
    script
}

/// The sound server is `base`, and the broken one has `fault` as well.
fn on_top(id: &'static str, base: Value, fault: Value) -> Pair {
    Pair::new(id, merged(base.clone(), &fault), base)
}

fn row(id: &'static str, fault: Value) -> Pair {
    on_top(id, json!({}), fault)
}

fn declaring(id: &'static str, capabilities: Value, fault: Value) -> Pair {
    on_top(id, json!({"capabilities": capabilities}), fault)
}

fn anonymous(code: i64) -> Value {
    json!({"send": {"jsonrpc": "2.0", "id": null, "error": {"code": code, "message": "Bad"}}})
}

fn garbage(text: &str, action: Value) -> Value {
    json!({"on_garbage": [{"when": [text, [action]]}]})
}

fn openings() -> Vec<Pair> {
    let listed = || succeed(json!({"tools": []}));
    let agrees = |revision: &str| set("/result/protocolVersion", json!(revision));
    let first_refused = json!({"on": {"tools/list": [{"when": [INVENTED, [listed(), {"first": [1, [fail(-32022), set("/error/data", json!({"supported": [], "requested": ""}))]]}]]}]}});
    // Only the probes go without the tasks extension.
    let cold = json!({"on": {"tools/list": [{"when": ["clientCapabilities\":{},", [{"unless_after": ["server/discover", [{"when": ["2026-07-28", [fail(-32600)]]}]]}]]}]}});
    vec![
        row("lifecycle/unknown-version-not-echoed", when("initialize", INVENTED, agrees(INVENTED))),
        row(
            "lifecycle/unknown-version-counter-offer",
            on(
                "initialize",
                json!({"when": [INVENTED, [fail(-32602), set("/error/message", json!("Unsupported version"))]]}),
            ),
        ),
        row("lifecycle/counter-offer-is-newest", when("initialize", INVENTED, agrees("2024-11-05"))),
        row(
            "lifecycle/supported-version-echoed",
            json!({"on": {"initialize": [agrees("2025-06-18"), {"first": [1, [{"unless": [INVENTED, [agrees("2025-11-25")]]}]]}]}}),
        )
        .with(HANDSHAKE)
        .http()
        .also(&["lifecycle/counter-offer-is-newest"]),
        row("stateless/unsupported-version", when("tools/list", INVENTED, listed())),
        row("stateless/unsupported-version", when("tools/list", INVENTED, json!({"remove": "/error/data"}))),
        row("stateless/no-remembered-context", first_refused),
        row("stateless/no-setup-needed", cold).with(STATELESS).also(&["stateless/required-meta"]),
        row(
            "discover/versions-usable",
            when("tools/list", INVENTED, set("/error/data/supported", json!(["2026-07-28", "2027-01-01"]))),
        ),
        row("stateless/required-meta", json!({"lax": ["clientCapabilities"]})),
        row("stateless/client-info-irrelevant", json!({"lax": ["clientInfo"]})),
        on_top(
            "stateless/initialize-error-names-versions",
            json!({"era": "stateless"}),
            on("initialize", fail(-32601)),
        ),
    ]
}

fn messages() -> Vec<Pair> {
    let dies = || json!({"exit": 1});
    let cancelled = |text: &str| when("notifications/cancelled", text, dies());
    vec![
        row("jsonrpc/string-and-integer-ids", when("tools/list", "\"id\":0", set("/id", json!("0")))),
        Pair::new(
            "jsonrpc/parse-error-code",
            garbage(": seatrial", anonymous(-32603)),
            garbage(": seatrial", anonymous(-32700)),
        ),
        Pair::new(
            "jsonrpc/invalid-request-code",
            garbage("true", anonymous(-32700)),
            garbage("true", anonymous(-32600)),
        ),
        row("jsonrpc/invalid-params-code", when("resources/read", "\"params\":{}", fail(-32603))),
        row(
            "jsonrpc/batch-accepted",
            json!({"lax": ["batch"], "on_garbage": [{"when": ["ping", [anonymous(-32600)]]}]}),
        )
        .with("--protocol 2025-03-26"),
        row("portability/dies-on-blank-line", json!({"on_blank_line": [dies()]})),
        row("portability/dies-on-bad-input", garbage("seatrial", dies())),
        row("cancel/invalid-ignored", cancelled("987654")),
        row("cancel/race-survived", on("notifications/cancelled", dies())).also(&["cancel/invalid-ignored"]),
        row("process/crash", when("prompts/get", MADE_UP, dies())),
    ]
}

fn features() -> Vec<Pair> {
    let (completions, logging) = (|| json!({"completions": {}}), || json!({"logging": {}}));
    let suggests = |values: Value| {
        on(
            "completion/complete",
            json!({"when": ["review", [succeed(json!({"completion": {"values": values}}))]]}),
        )
    };
    let logs = |data: &str| {
        let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "error", "data": data}});
        json!({"capabilities": logging(), "on": {"tools/list": [{"send": log}]}})
    };
    let missing = |action| when("resources/read", "seatrial-missing", action);
    let swapped = [set("/result/tools/0/name", json!("mirror")), set("/result/tools/1/name", json!("echo"))];
    let (tasks, extension) = (
        || json!({"tasks": {"requests": {}}}),
        || json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}),
    );
    vec![
        on_top(
            "capabilities/declared",
            json!({"capabilities": {"prompts": null}, "on": {"prompts/list": [set("/result/prompts", json!([]))]}}),
            on("prompts/list", set("/result/prompts/-", json!({"name": "a"}))),
        ),
        row("tools/stable-order", on("tools/list", json!({"when": ["seatrial-7", swapped]}))),
        row("pagination/invalid-cursor", when("tools/list", MADE_UP, succeed(json!({"tools": []})))),
        row("resources/not-found", missing(succeed(json!({"contents": []})))),
        row("resources/not-found", missing(fail(-32002))),
        Pair::new("resources/not-found-early", missing(fail(-32603)), missing(fail(-32002))).with(HANDSHAKE),
        declaring(
            "resources/subscribe-works",
            json!({"resources": {"subscribe": true}}),
            on("resources/unsubscribe", fail(-32601)),
        ),
        row("prompts/unknown-name", when("prompts/get", MADE_UP, fail(-32603))),
        row(
            "prompts/missing-argument",
            when("prompts/get", "\"arguments\":{}", succeed(json!({"messages": []}))),
        ),
        Pair::new("completion/declared", suggests(json!(["tea"])), json!({"capabilities": completions()})),
        row("completion/unsupported-code", suggests(json!([]))),
        declaring("completion/result-shape", completions(), suggests(json!(vec!["tea"; 101]))),
        declaring(
            "completion/bad-request-code",
            completions(),
            when("completion/complete", MADE_UP, fail(-32603)),
        ),
        Pair::new("logging/no-secrets", logs("key sesame-12345"), logs("key given"))
            .with("--protocol 2025-11-25 -e API_KEY=sesame-12345"),
        declaring("logging/set-level-works", logging(), on("logging/setLevel", fail(-32601))),
        declaring("logging/invalid-level", logging(), on("logging/setLevel", succeed(json!({})))),
        declaring("tasks/unknown-id-or-cursor", tasks(), on("tasks/get", fail(-32603))).with(HANDSHAKE),
        declaring("tasks-ext/unknown-id", extension(), when("tasks/get", "extensions", fail(-32603))),
        declaring(
            "tasks-ext/undeclared-client",
            extension(),
            when("tasks/get", "Capabilities\":{}", fail(-32601)),
        ),
    ]
}

fn http() -> Vec<Pair> {
    let lax = |id, what: &[&str]| row(id, json!({"lax": what})).http();
    let alone = |id, fault: Value| on_top(id, json!({"era": "stateless"}), fault).http();
    let with_status = |status| page(status, "application/json", "$REPLY");
    let statuses = &[
        "http/unknown-method-404",
        "http/unsupported-version-400",
        "http/required-meta-400",
        "headers/version-matches-body",
        "headers/method-required",
        "headers/method-matches-body",
        "headers/name-required",
        "headers/name-matches-body",
    ];
    vec![
        lax("http/origin-403", &["origin", "host"]),
        lax("http/origin-checked", &["origin"]).with("--protocol 2025-06-18"),
        on_top(
            "sse/origin-checked",
            json!({"old_transport": true, "era": "handshake"}),
            json!({"lax": ["origin"]}),
        )
        .http(),
        lax("http/get-stream-or-405", &["get"]).with(HANDSHAKE),
        on_top(
            "http/stream-ends-after-response",
            json!({"stream": true}),
            on("tools/list", json!({"unless": ["seatrial_", ["reply", "hang"]]})),
        )
        .http()
        .with(HANDSHAKE),
        lax("http/session-id-unguessable", &["ids"]),
        lax("http/missing-session-400", &["absent mcp-session-id"]),
        lax("http/ended-session-404", &["delete"]),
        lax("http/bad-version-header-400", &["mcp-protocol-version"]).with(HANDSHAKE),
        lax("http/absent-version-header-tolerated", &["optional mcp-protocol-version"]),
        row("http/unknown-method-404", on("seatrial/no-such-method", with_status(200))).http(),
        lax("http/unsupported-version-400", &["status"]).also(statuses),
        lax("http/required-meta-400", &["status"]).also(statuses),
        alone("http/get-delete-405", json!({"lax": ["delete"]})),
        alone("http/session-headers-ignored", json!({"lax": ["mcp-session-id"]})),
        alone("headers/version-required", json!({"lax": ["absent mcp-protocol-version"]})),
        Pair {
            broken: merged(
                json!({"lax": ["other mcp-protocol-version"]}),
                &when("tools/list", INVENTED, succeed(json!({"tools": []}))),
            ),
            ..lax("headers/version-matches-body", &[])
        }
        .also(&["stateless/unsupported-version"]),
        lax("headers/method-required", &["absent mcp-method"]),
        lax("headers/method-matches-body", &["other mcp-method"]),
        lax("headers/name-required", &["absent mcp-name"]),
        lax("headers/name-matches-body", &["other mcp-name"]),
        lax("headers/base64-decoded", &["base64"]),
        lax("headers/invalid-characters", &["bytes"]),
    ]
}

fn calls() -> Vec<Pair> {
    let said = |is_error: bool| json!({"content": [{"type": "text", "text": "That is no message."}], "isError": is_error});
    let spoilt = |action| when("tools/call echo", "{\"seatrial\":true}", action);
    let marked = |kind: &str, required: &[&str]| {
        let schema = json!({"type": "object", "required": required, "properties": {"region": {"type": kind, "x-mcp-header": "Region", "description": "Where."}}});
        json!({"on": {"tools/list": [set("/result/tools/1/inputSchema", schema)], "tools/call mirror": [{"when": ["{\"seatrial\":true}", [succeed(said(true))]]}]}})
    };
    let header = |id, base, lax: &str| {
        on_top(id, base, json!({"lax": [lax]})).with("--tool mirror --protocol 2026-07-28").http()
    };
    let asks = [
        set("/result/resultType", json!("input_required")),
        set("/result/inputRequests", json!({"a": {"method": "roots/list"}})),
    ];
    let asking = json!({"on": {"tools/call echo": [{"when": ["\"roots\":{}", [{"unless": ["\"roots\":[]", asks]}]]}, {"when": ["\"inputResponses\":7", [fail(-32602)]]}]}});
    let input = |id, text: &str, actions: Value| {
        on_top(id, asking.clone(), on("tools/call echo", json!({"when": [text, actions]})))
            .with("--tool echo --protocol 2026-07-28")
    };
    vec![
        row("tools/unknown-tool-protocol-error", when("tools/call", MADE_UP, succeed(said(false))))
            .with("--tool echo"),
        row("tools/inputs-validated", spoilt(succeed(said(false)))).with("--tool echo"),
        row("tools/input-errors-in-result", spoilt(fail(-32602))).with("--tool echo"),
        Pair::new(
            "tools/failures-in-result",
            on("tools/call echo", fail(-32603)),
            on("tools/call echo", set("/result/isError", json!(true))),
        )
        .with("--tool echo")
        .also(&["usability/never-succeeded"]),
        header("headers/param-matches-body", marked("string", &["region"]), "mcp-param-region"),
        header("headers/param-not-demanded", marked("string", &[]), "optional mcp-param-region"),
        header("headers/param-integer-by-value", marked("integer", &["region"]), "numbers"),
        input("input/missing-responses-asked-again", "\"inputResponses\":{}", json!([fail(-32602)])),
        input("input/malformed-responses", "\"inputResponses\":7", json!([succeed(said(false))])),
        input(
            "input/extra-responses-ignored",
            MADE_UP,
            json!([fail(-32602), set("/error/message", json!(MADE_UP))]),
        ),
    ]
}

fn tasks() -> Vec<Pair> {
    let task = |status: &str| json!({"taskId": "t", "status": status, "createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z", "ttl": null, "ttlMs": null});
    let done = json!({"content": [], "resultType": "complete", "_meta": {"io.modelcontextprotocol/related-task": {"taskId": "t"}}});
    let capabilities = json!({"tasks": {"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}}});
    let with_tasks = json!({"capabilities": capabilities, "on": {
        "tools/list": [set("/result/tools/0/execution", json!({"taskSupport": "required"}))],
        "tools/call echo": [fail(-32601), {"when": ["\"task\":{}", [succeed(json!({"task": task("working")}))]]}],
        "tools/call getenv": [{"when": ["\"task\":{}", [fail(-32601)]]}],
        "tasks/get": [{"when": ["\"t\"", [succeed(task("completed"))]]}],
        "tasks/result": [succeed(done.clone())],
        "tasks/list": [succeed(json!({"tasks": [task("working")]}))],
        "tasks/cancel": [succeed(task("cancelled"))],
    }});
    let core = |id, fault| {
        on_top(id, with_tasks.clone(), fault).with("--tool echo --tool getenv --protocol 2025-11-25")
    };
    let meta = json!({"_meta": {"io.modelcontextprotocol/serverInfo": {"name": "n", "version": "1"}}});
    let typed =
        |result: Value, kind: &str| succeed(merged(merged(result, &meta), &json!({"resultType": kind})));
    let with_extension = json!({"capabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}}, "on": {
        "tools/call echo": [{"when": ["extensions", [typed(task("working"), "task")]]}],
        "tasks/get": [{"when": ["\"t\"", [typed(merged(task("completed"), &json!({"result": done})), "complete")]]}],
        "tasks/cancel": [typed(json!({}), "complete")],
    }});
    vec![
        row("tasks/ignored-when-undeclared", when("tools/call", "\"task\":{}", fail(-32603)))
            .with("--tool echo"),
        core(
            "tasks/required-tool-refuses-plain-call",
            on("tools/call echo", json!({"unless": ["\"task\":{}", [fail(-32603)]]})),
        ),
        core("tasks/forbidden-tool-refuses-task", when("tools/call getenv", "\"task\":{}", fail(-32603))),
        core("tasks/cancel", on("tasks/cancel", succeed(task("working")))),
        core(
            "tasks/result-waits",
            on(
                "tasks/get",
                json!({"when": ["\"t\"", [succeed(task("working")), {"unless_after": ["tasks/list", [succeed(task("completed"))]]}]]}),
            ),
        ),
        core("tasks/listed", on("tasks/list", succeed(json!({"tasks": []})))),
        on_top("tasks-ext/update-and-cancel-acknowledged", with_extension, on("tasks/cancel", fail(-32603)))
            .with("--tool echo --protocol 2026-07-28"),
    ]
}

pub fn rows() -> Vec<Pair> {
    [openings(), messages(), features(), http(), calls(), tasks()].concat()
}

#[test]
fn probes_of_openings_and_messages() {
    all_hold(openings().into_iter().chain(messages()));
}

#[test]
fn probes_of_features() {
    all_hold(features());
}

#[test]
fn probes_of_http() {
    all_hold(http());
}

#[test]
fn probes_of_calls() {
    all_hold(calls().into_iter().chain(tasks()));
}

#[test]
fn the_probes_after_a_fatal_one_still_run() {
    let sandbox = Sandbox::new();
    let script = merged(
        when("resources/read", "seatrial-missing", json!({"exit": 1})),
        &when("prompts/get", MADE_UP, fail(-32603)),
    );
    sandbox.check("", &sandbox.stdio(script)).finds(&["process/crash", "prompts/unknown-name"]).exits(1);
}

#[test]
fn a_server_that_checks_the_host_but_not_the_origin_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.check("", &sandbox.http(json!({"lax": ["origin"]}))).finds(&["http/origin-403"]).exits(0);
    sandbox.check("", &sandbox.http(json!({"lax": ["origin", "host"]}))).exits(1);
    sandbox
        .check("-H X-Key:secret", &sandbox.http(json!({"lax": ["origin", "host"]})))
        .finds(&[])
        .says("takes credentials");
}

#[test]
fn a_probe_that_is_told_to_come_back_later_does_so_or_ends_the_probing() {
    let busy = |seconds: &str| json!({"when": [MADE_UP, [{"http": {"status": 429, "headers": {"Retry-After": seconds}}}]]});
    let sandbox = Sandbox::new();
    let script =
        json!({"on": {"prompts/get": [{"first": [3, [busy("0")]]}, {"when": [MADE_UP, [fail(-32603)]]}]}});
    sandbox.check(HANDSHAKE, &sandbox.remote(script)).finds(&["prompts/unknown-name"]);
    let sandbox = Sandbox::new();
    sandbox
        .check(HANDSHAKE, &sandbox.http(on("prompts/get", busy("3600"))))
        .finds(&[])
        .says("answered a probe with HTTP 429");
    assert_eq!(sandbox.journal.received("prompts/get").len(), 2);
}

#[test]
fn a_probe_that_shows_nothing_is_not_checked_and_leaves_no_session() {
    let faults = [
        (page(403, "text/plain", ""), "the server refused access"),
        (json!("hang_up"), "its connection broke"),
    ];
    for (action, why) in faults {
        let sandbox = Sandbox::new();
        let output =
            sandbox.run(&format!("check {HANDSHAKE}"), &sandbox.remote(when("prompts/get", MADE_UP, action)));
        output.exits(0).says(&format!("prompts/unknown-name: {why}"));
        let deleted =
            sandbox.journal.entries("http").iter().filter(|request| request.starts_with("DELETE")).count();
        assert_eq!(deleted, sandbox.journal.received("initialize").len());
    }
}

#[test]
fn a_passing_http_fault_is_not_held_against_a_probe() {
    let once = json!({"first": [2, [{"when": [MADE_UP, [page(500, "text/plain", "")]]}]]});
    let sandbox = Sandbox::new();
    sandbox.check(HANDSHAKE, &sandbox.remote(on("prompts/get", once))).finds(&[]);
}

#[test]
fn a_wrong_answer_beside_another_copy_counts_only_if_it_recurs_alone() {
    let sandbox = Sandbox::new();
    let locked = json!({"lock": [sandbox.path("lock"), [fail(-32603)]]});
    sandbox.check("--protocol all --jobs 5", &sandbox.stdio(when("prompts/get", MADE_UP, locked))).finds(&[]);
}

#[test]
fn a_refused_task_is_an_error_only_if_the_author_can_mend_it_and_a_plain_call_works() {
    let sdk = [fail(-32603), set("/error/message", json!("Server does not support task creation"))];
    let sandbox = Sandbox::new();
    sandbox
        .check("--tool echo", &sandbox.stdio(on("tools/call", json!({"when": ["\"task\":{}", sdk]}))))
        .exits(0)
        .says("TypeScript SDK");
    let exhausted =
        json!({"on": {"tools/call echo": [fail(1), {"first": [1, [succeed(json!({"content": []}))]]}]}});
    let output = sandbox.check(&format!("--tool echo {HANDSHAKE}"), &sandbox.remote(exhausted)).exits(0);
    assert!(!output.rules().iter().any(|rule| rule.starts_with("tasks/")), "{}", output.brief());
}

#[test]
fn a_tool_that_hangs_on_a_bad_argument_fails_the_check() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(when("tools/call echo", "{\"seatrial\":true}", json!("silent")));
    sandbox
        .check(&format!("--tool echo --timeout 2s {STATELESS}"), &target)
        .finds(&["jsonrpc/request-answered"])
        .exits(1);
}

#[test]
fn a_call_that_may_have_run_is_not_sent_again() {
    let unavailable = json!({"http": {"status": 503, "headers": {"Retry-After": "0"}}});
    let sandbox = Sandbox::new();
    sandbox
        .check(
            &format!("--tool echo {STATELESS}"),
            &sandbox.remote(when("tools/call", "{\"seatrial\":true}", unavailable)),
        )
        .finds(&[]);
    let is_spoilt = |call: &&Value| call["params"]["arguments"]["message"].is_object();
    assert_eq!(sandbox.journal.received("tools/call").iter().filter(is_spoilt).count(), 1);
}

#[test]
fn a_run_that_is_stopped_during_the_probes_deletes_their_session() {
    let sandbox = Sandbox::new();
    let target = sandbox.remote(when("prompts/get", MADE_UP, json!("hang")));
    let child = sandbox.command(&format!("check {HANDSHAKE}"), &target).spawn().unwrap();
    seatrial_fixtures::eventually("the probe arrives", || sandbox.journal.received("prompts/get").len() == 2);
    crate::support::signal(child.id(), libc::SIGINT);
    sandbox.finish(child).exits(130);
    let deleted =
        sandbox.journal.entries("http").iter().filter(|request| request.starts_with("DELETE")).count();
    assert_eq!(deleted, sandbox.journal.received("initialize").len());
}
