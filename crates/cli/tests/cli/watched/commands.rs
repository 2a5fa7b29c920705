//! The rules that one command against the fixture shows.

use seatrial_wire::Id;
use serde_json::{Value, json};

use super::*;
use crate::support::Sandbox;

const CHECK: &str = "check --format json";
const CALL: &str = "call echo message=x";
const LOGS: &str = "call echo message=x --log-level warning";
const ASKS: &str = "call echo message=x --answer decline --sampling hi";
const LISTENS: &str = r#"send subscriptions/listen notifications={"toolsListChanged":true}"#;

/// A command, and the script of the fixture that it is run against.
pub(super) struct Run {
    line: &'static str,
    script: Value,
    over_http: bool,
}

fn run(line: &'static str, era: &str, method: &str, actions: Value) -> Run {
    let all = json!({"tools": {"listChanged": true}, "resources": {"subscribe": true}, "prompts": {"listChanged": true}, "logging": {}});
    let declares = json!([set("/result/capabilities", all)]);
    let opening = if era == "stateless" { "server/discover" } else { "initialize" };
    let sets_level = json!([{"remove": "/error"}, set("/result", json!({}))]);
    let on = json!({opening: declares, "logging/setLevel": sets_level, method: actions});
    Run { line, script: json!({"era": era, "on": on}), over_http: false }
}

impl Run {
    fn lacking(mut self, capability: Option<&str>) -> Self {
        let removal = capability.map(|name| json!({"remove": format!("/result/capabilities/{name}")}));
        self.script["on"]["initialize"].as_array_mut().unwrap().extend(removal);
        self
    }

    fn findings(&self) -> Vec<String> {
        let (sandbox, script) = (Sandbox::new(), self.script.clone());
        let target = if self.over_http { sandbox.remote(script) } else { sandbox.stdio(script) };
        let output = sandbox.run(self.line, &target);
        assert_ne!(output.code, 2, "{output:?}");
        if self.line == CHECK {
            let name = |found: &Value| format!("{}[{}]", found["severity"], found["rule"]).replace('"', "");
            return output.findings().iter().map(name).collect();
        }
        let heads = output.err.lines().filter_map(|line| line.split_once("]").map(|(head, _)| head.trim()));
        let is_finding =
            |head: &&str| ["error[", "warning[", "note["].iter().any(|start| head.starts_with(start));
        heads.filter(is_finding).map(|head| format!("{head}]")).collect()
    }
}

pub(super) fn results() -> Vec<Row<Run>> {
    let checked = |method: &'static str, pointer: &'static str| {
        move |value: Value| run(CHECK, "stateless", method, json!([set(pointer, value)]))
    };
    let fails = |code: i64| {
        run(CHECK, "stateless", "resources/read", json!([{"when": ["note://", [{"fail": code}]]}]))
    };
    let in_meta = |(key, value): (&str, &str)| {
        run(CHECK, "stateless", "prompts/get", json!([set(&format!("/result/_meta/{key}"), value.into())]))
    };
    let lacks = |data: Value| {
        run(CALL, "stateless", "tools/call", json!([{"fail": -32021}, set("/error/data", data)]))
    };
    let lacks_over_http = |status: u16| {
        let page =
            json!({"status": status, "headers": {"Content-Type": "application/json"}, "body": "$REPLY"});
        let data = set("/error/data", json!({"requiredCapabilities": {"roots": {}}}));
        Run {
            over_http: true,
            ..run(CALL, "stateless", "tools/call", json!([{"fail": -32021}, data, {"http": page}]))
        }
    };
    let marks = |name: &str| {
        let properties = json!({name: {"type": "string", "x-mcp-header": "A", "description": "Text."}});
        checked("tools/list", "/result/tools/1/inputSchema/properties")(properties)
    };
    let returns = |result: Value| run(CALL, "handshake", "tools/call", json!([set("/result", result)]));
    let structured = |content: Value| returns(json!({"content": content, "structuredContent": {}}));
    let embedded =
        |more: Value| json!({"type": "resource", "resource": with(json!({"uri": "a:b", "text": ""}), more)});
    let modified = |time: &str| {
        checked("resources/list", "/result/resources/0/annotations")(json!({"lastModified": time}))
    };
    let icon = |(src, size): (&str, &str)| {
        checked("tools/list", "/result/tools/0/icons")(json!([{"src": src, "sizes": [size]}]))
    };
    let prompts = checked("prompts/get", "/result/messages/0/content");
    let image = |kind: &str| prompts(json!({"type": "image", "data": "", "mimeType": kind}));
    let parent = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";
    vec![
        row("error[errors/reserved-range]", fails, -32050, -31050),
        row("error[errors/reserved-range]", fails, -32020, -32603),
        row("error[errors/retired-codes]", fails, -32002, -32602),
        row("note[errors/legacy-range]", fails, -32000, 32000),
        row("warning[errors/custom-codes-outside-range]", fails, -32100, -32800),
        row("warning[meta/key-format]", in_meta, ("_mine", ""), ("my_own", "")),
        row(
            "error[meta/trace-context-format]",
            in_meta,
            ("traceparent", &parent[3..]),
            ("traceparent", parent),
        ),
        row("error[meta/trace-context-format]", in_meta, ("baggage", "a"), ("baggage", "a=1;p, b = 2")),
        row(
            "warning[stateless/missing-capability]",
            lacks,
            json!({"requiredCapabilities": ["roots"]}),
            json!({"requiredCapabilities": {"roots": {}}}),
        ),
        row("error[http/missing-capability-400]", lacks_over_http, 200, 400),
        row("warning[tools/header-annotation-not-secret]", marks, "api_key", "pageToken"),
        row(
            "warning[tools/structured-content-as-text]",
            structured,
            json!([]),
            json!([{"type": "text", "text": "Done."}]),
        ),
        row("warning[content/last-modified]", modified, "Jan 12, 2025", "2025-01-12T15:00:58Z"),
        row(
            "warning[content/icon-source]",
            icon,
            ("file:///i.png", "any"),
            ("data:image/png;base64,", "any"),
        ),
        row(
            "warning[content/icon-source]",
            icon,
            ("https://example.com", "48"),
            ("https://example.com", "48x48"),
        ),
        row("note[content/icon-source]", icon, ("http://example.com", "any"), ("https://example.com", "any")),
        row("error[prompts/media-mime-type]", image, "png", "image/svg+xml; charset=utf-8"),
        row(
            "warning[prompts/embedded-mime-type]",
            prompts,
            embedded(json!({})),
            embedded(json!({"mimeType": "text/plain"})),
        ),
    ]
}

pub(super) fn notifications() -> Vec<Row<Run>> {
    let log = |level: &str| json!([notify("message", json!({"level": level, "data": null}))]);
    let logs = |era: &'static str| move |level| run(LOGS, era, "tools/call", log(level));
    let step = |token: &str, progress: Value| {
        notify("progress", json!({"progressToken": token, "progress": progress}))
    };
    let steps = |second: Value| {
        run(CALL, "stateless", "tools/call", json!([step("$TOKEN", json!(1)), step("$TOKEN", second)]))
    };
    let cancels = |id: &str| notify("cancelled", json!({"requestId": id}));
    let pings = |id: &str| {
        let ping = json!({"ask": {"jsonrpc": "2.0", "id": "mine", "method": "ping"}});
        run(CALL, "handshake", "tools/call", json!([ping, cancels(id)]))
    };
    let closing = json!({"resultType": "complete", "_meta": {meta::SUBSCRIPTION_ID: "$ID", meta::SERVER_INFO: {"name": "", "version": ""}}});
    let listens = |mut actions: Vec<Value>| {
        actions.splice(..0, [json!({"remove": "/error"}), set("/result", closing.clone())]);
        run(LISTENS, "stateless", "subscriptions/listen", actions.into())
    };
    let mine = || tag("$ID".into());
    let grants = |key: &str| notify(ACKNOWLEDGED, with(mine(), json!({"notifications": {key: true}})));
    let (ack, change) = (|| grants("toolsListChanged"), || notify("tools/list_changed", mine()));
    let then = |action: Value| listens(vec![ack(), action]);
    vec![
        row(
            "warning[logging/declared]",
            |lacking| run(CALL, "handshake", "tools/call", log("info")).lacking(lacking),
            Some("logging"),
            None,
        ),
        row("error[logging/message-shape]", logs("handshake"), "warn", "warning"),
        row("warning[logging/threshold-respected]", logs("handshake"), "notice", "warning"),
        row("warning[logging/threshold-respected]", logs("stateless"), "notice", "error"),
        row(
            "error[logging/only-when-asked]",
            |line| run(line, "stateless", "tools/call", log("error")),
            CALL,
            LOGS,
        ),
        row(
            "error[logging/request-scoped]",
            then,
            notify("message", with(mine(), json!({"level": "info", "data": 1}))),
            change(),
        ),
        row("error[progress/shape]", steps, json!("2"), json!(2)),
        row("error[progress/increases]", steps, json!(1), json!(1.5)),
        row(
            "error[progress/known-token]",
            |token| run(CALL, "handshake", "tools/call", json!([step(token, json!(0))])),
            "other",
            "$TOKEN",
        ),
        row("error[cancel/server-own-requests]", pings, "$ID", "mine"),
        row("error[cancel/server-listen-only]", then, cancels("other"), cancels("$ID")),
        row("error[subscriptions/acknowledged-first]", listens, vec![change(), ack()], vec![ack(), change()]),
        row("error[subscriptions/acknowledged-first]", listens, vec![], vec![ack()]),
        row(
            "warning[subscriptions/acknowledged-subset]",
            |key| listens(vec![grants(key)]),
            "promptsListChanged",
            "toolsListChanged",
        ),
        row("error[subscriptions/tagged]", then, notify("tools/list_changed", json!({})), change()),
        row("error[subscriptions/only-requested]", then, notify("prompts/list_changed", mine()), change()),
    ]
}

pub(super) fn questions() -> Vec<Row<Run>> {
    let needs = |(member, value): (&str, Value)| {
        let first = json!([
            set("/result/resultType", "input_required".into()),
            set(&format!("/result/{member}"), value)
        ]);
        run(ASKS, "stateless", "tools/call", json!([{"first": [1, first]}]))
    };
    let inputs =
        |method: &str, params| needs(("inputRequests", json!({"a": {"method": method, "params": params}})));
    let requests = |method: &str, params| {
        let request = message::request(Some(&Id::Integer(0)), method, params);
        run(ASKS, "handshake", "tools/call", json!([{"ask": request}]))
    };
    let field = |name: &str, kind: Value| form(json!({name: {"type": kind}}));
    let (name, site) = (|| field("name", "string".into()), || visit("https://example.com/?flow=1"));
    let choices = form(json!({"a": {"type": "array", "items": {"type": "string", "enum": ["x"]}}}));
    let turns = |id: &str| {
        let uses = json!({"role": "assistant", "content": {"type": "tool_use", "id": "a", "name": "n", "input": {}}});
        sample(
            json!({"messages": [uses, {"role": "user", "content": [{"type": "tool_result", "toolUseId": id, "content": []}]}]}),
        )
    };
    let (elicit, model) = ("elicitation/create", "sampling/createMessage");
    let in_both_eras = [
        ("error[elicitation/form-schema-flat]", elicit, field("a", "object".into()), choices),
        ("warning[elicitation/form-schema-flat]", elicit, field("a", json!(["string", "null"])), name()),
        (
            "error[elicitation/declared-mode-only]",
            elicit,
            with(name(), json!({"mode": "voice"})),
            with(name(), json!({"mode": "form"})),
        ),
        (
            "warning[elicitation/no-secrets-in-form]",
            elicit,
            field("password", "string".into()),
            field("resetPassword", "boolean".into()),
        ),
        ("error[elicitation/url-request-shape]", elicit, visit("/login"), site()),
        (
            "warning[elicitation/url-holds-no-secrets]",
            elicit,
            visit("https://example.com/?access_token=1"),
            site(),
        ),
        (
            "warning[elicitation/url-hygiene]",
            elicit,
            visit("http://example.com/"),
            visit("http://localhost:1/"),
        ),
        ("error[sampling/request-shape]", model, sample(json!({"maxTokens": 0.5})), sample(json!({}))),
        ("error[sampling/tools-need-capability]", model, sample(json!({"tools": []})), sample(json!({}))),
        ("error[sampling/tool-results-paired]", model, turns("b"), turns("a")),
        (
            "warning[sampling/include-context]",
            model,
            sample(json!({"includeContext": "thisServer"})),
            sample(json!({"includeContext": "none"})),
        ),
    ];
    let requires = |entry: Value| {
        let data = set("/error/data", json!({"elicitations": [entry]}));
        run(ASKS, "handshake", "tools/call", json!([{"fail": -32042}, data]))
    };
    let completes = |id: &str| {
        let mut asks = requests(elicit, site());
        let done = notify("elicitation/complete", json!({"elicitationId": id}));
        asks.script["on"]["tools/call"].as_array_mut().unwrap().push(done);
        asks
    };
    let mut rows = vec![
        row("error[input/not-empty]", needs, ("state", json!("s")), ("requestState", json!("s"))),
        row("error[input/request-kinds]", |method| inputs(method, name()), "elicitation", elicit),
        row("error[elicitation/required-error-shape]", requires, name(), site()),
        row("error[elicitation/completion-id]", completes, "other", "e"),
    ];
    for (finding, method, broken, mended) in in_both_eras {
        rows.push(row(finding, |params| inputs(method, params), broken.clone(), mended.clone()));
        rows.push(row(finding, |params| requests(method, params), broken, mended));
    }
    rows
}

#[test]
fn faults_in_results() {
    each_fires_until_mended(results(), Run::findings);
}

#[test]
fn faults_in_notifications() {
    each_fires_until_mended(notifications(), Run::findings);
}

#[test]
fn faults_in_questions() {
    each_fires_until_mended(questions(), Run::findings);
}

#[test]
fn a_plain_event_stream_gets_no_note() {
    let sandbox = Sandbox::new();
    sandbox.check("", &sandbox.remote(json!({"stream": true}))).finds(&[]).exits(0);
}

#[test]
fn what_the_python_sdk_does_by_itself_is_at_most_a_warning() {
    let ping = json!({"send": {"jsonrpc": "2.0", "id": "task-1-2", "method": "ping"}});
    let words = form(json!({"tags": {"type": "array", "items": {"type": "string"}}}));
    let ask = json!({"ask": {"jsonrpc": "2.0", "id": 9, "method": "elicitation/create", "params": words}});
    let mut endless = task("completed");
    endless.as_object_mut().unwrap().remove("ttl");
    let cases = [
        (LOGS, json!([notify("message", json!({"level": "error"}))]), vec!["warning[logging/message-shape]"]),
        (CALL, json!([ping, ping]), vec!["warning[jsonrpc/server-request-id]"]),
        (ASKS, json!([ask]), vec!["warning[elicitation/form-schema-flat]"]),
        (CALL, json!([notify("tasks/status", endless)]), vec!["warning[tasks/task-shape]"]),
        (
            CALL,
            json!([set("/result", json!({"content": [], "structuredContent": {"result": null}}))]),
            vec![],
        ),
    ];
    for (line, actions, expected) in cases {
        assert_eq!(run(line, "handshake", "tools/call", actions).findings(), expected);
    }
}
