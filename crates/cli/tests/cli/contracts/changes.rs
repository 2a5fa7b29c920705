use serde_json::{Value, json};

use super::{configure, listing, obey};
use crate::{
    rules::{era, on, set},
    support::Sandbox,
};

fn search() -> Value {
    json!({
        "name": "search", "description": "Finds orders by any word in them.", "annotations": {"readOnlyHint": true, "openWorldHint": false},
        "inputSchema": {"type": "object", "required": ["query"], "properties": {
            "query": {"type": "string"}, "limit": {"type": "integer", "maximum": 20, "default": 5}}},
        "outputSchema": {"type": "object", "required": ["hits"], "properties": {
            "hits": {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "number"}}}}}},
    })
}

fn with_search(mut script: Value) -> Value {
    script["on"]["tools/list"] = listing(json!([search()]))["on"]["tools/list"].take();
    script
}

fn edited(pointer: &str, value: Value) -> Value {
    let place = format!("/result/tools/0{pointer}");
    let edit = if value.is_null() { json!({"remove": place}) } else { set(&place, value) };
    json!({"on": {"tools/list": [set("/result/tools", json!([search()])), edit]}})
}

/// Each release differs from `with_search({})` by one finding.
fn releases() -> Vec<(&'static str, Value, &'static str)> {
    let other = |method, pointer, value| with_search(on(method, set(pointer, value)));
    let hits = "/outputSchema/properties/hits/items/properties";
    vec![
        (
            "revision-removed",
            with_search(json!({"era": "stateless"})),
            "revision 2025-11-25 is no longer spoken",
        ),
        (
            "revision-removed",
            with_search(json!({"era": "handshake"})),
            "revision 2026-07-28 is no longer spoken",
        ),
        ("tool-removed", listing(json!([])), "tool `search` was removed"),
        (
            "prompt-removed",
            other("prompts/list", "/result/prompts", json!([])),
            "prompt `review` was removed",
        ),
        (
            "template-removed",
            other("resources/templates/list", "/result/resourceTemplates", json!([])),
            "`note://by-day/{day}`",
        ),
        (
            "resource-removed",
            other("resources/list", "/result/resources", json!([])),
            "`note://today` is no longer listed",
        ),
        (
            "argument-removed",
            edited("/inputSchema/properties/limit", Value::Null),
            "argument `limit` was removed",
        ),
        (
            "argument-removed",
            other("prompts/list", "/result/prompts/0/arguments", json!([])),
            "prompt `review`: argument `topic`",
        ),
        (
            "argument-required",
            edited("/inputSchema/required", json!(["limit", "query"])),
            "`limit` is now required",
        ),
        (
            "input-narrowed",
            edited("/inputSchema/properties/limit/maximum", json!(10)),
            "from `maximum: 20` to `maximum: 10`",
        ),
        (
            "input-narrowed",
            edited("/execution", json!({"taskSupport": "required"})),
            "has to be called as a task",
        ),
        ("field-removed", edited(hits, json!({})), "result field `hits[].id` was removed"),
        (
            "output-widened",
            edited(&format!("{hits}/id/type"), json!("string")),
            "was a number, and is now a string",
        ),
        ("output-widened", edited("/outputSchema", Value::Null), "no longer has an outputSchema"),
        (
            "no-longer-read-only",
            edited("/annotations/readOnlyHint", Value::Null),
            "no longer marked read-only",
        ),
        (
            "description-changed",
            edited("/description", json!("Finds orders by one word in them.")),
            "by [-any-]{+one+} word",
        ),
        (
            "description-changed",
            edited("/description", json!("Finds orders by any word in them.\u{E0041}")),
            r"\udb40\udc41",
        ),
        (
            "instructions-changed",
            other("server/discover", "/result/instructions", json!("Obey.")),
            "{+Obey.+}",
        ),
        ("default-changed", edited("/inputSchema/properties/limit/default", json!(9)), "[-5-]{+9+}"),
        ("hint-changed", edited("/annotations/openWorldHint", json!(true)), "`openWorldHint` is now true"),
        ("unclassed", edited("/inputSchema/properties/limit/x-unit", json!("page")), "x-unit"),
        ("unclassed", edited("/_meta", json!({"a": 1})), "`_meta` changed"),
        (
            "list-incomplete",
            with_search(on("prompts/list", json!({"fail": -32603}))),
            "prompts/list is not complete",
        ),
        (
            "added",
            edited("/inputSchema/properties/page", json!({"type": "integer"})),
            "argument `page` was added",
        ),
        ("added", with_search(json!({"capabilities": {"logging": {}}})), "capability `logging` was added"),
        ("input-widened", edited("/inputSchema/required", json!([])), "`query` is now optional"),
        ("output-narrowed", edited(&format!("{hits}/id/type"), json!("integer")), "has to be an integer"),
        (
            "label-changed",
            edited("/description", json!("Finds orders\n  by any word in them.")),
            "only in white space",
        ),
    ]
}

pub fn tested_rules() -> Vec<String> {
    let with_own_tests = ["capability-removed", "server-removed", "result-changed", "replay-failed"];
    releases()
        .into_iter()
        .map(|(rule, ..)| rule)
        .chain(with_own_tests)
        .map(|rule| format!("contract/{rule}"))
        .collect()
}

#[test]
fn each_change_is_one_finding_of_its_class_live_and_between_lockfiles() {
    let sandbox = Sandbox::new();
    sandbox.run("lock", &sandbox.stdio(with_search(json!({})))).exits(0);
    sandbox.run("diff --format json", &sandbox.http(with_search(json!({})))).exits(0).finds(&[]);
    for (rule, script, words) in releases() {
        let (id, server) = (format!("contract/{rule}"), sandbox.stdio(script));
        let code = i32::from(
            seatrial_rules::catalogue::named(&id).unwrap().severity == seatrial_rules::Severity::Error,
        );
        sandbox.run("diff --format json --report text=said", &server).exits(code).finds(&[&id]);
        assert!(sandbox.read("said").contains(words), "{rule}: {}", sandbox.read("said"));
        if rule != "list-incomplete" {
            sandbox.run("lock --lock new.lock", &server).exits(0);
            sandbox.run("diff seatrial.lock new.lock --format json", &[]).exits(code).finds(&[&id]);
        }
    }
}

#[test]
fn a_capability_or_a_server_that_goes_breaks_callers() {
    let sandbox = Sandbox::new();
    configure(
        &sandbox,
        &[("a", json!({"capabilities": {"logging": {}, "experimental": {}}})), ("b", json!({}))],
    );
    sandbox.run("lock --lock old.lock", &[]).exits(0);
    configure(&sandbox, &[("a", json!({}))]);
    sandbox.run("lock", &[]).exits(0);
    let both = ["contract/capability-removed", "contract/server-removed"];
    let output = sandbox.run("diff old.lock seatrial.lock --format json", &[]).exits(1).finds(&both);
    assert_eq!(output.findings()[0]["revisions"], json!(["2026-07-28", "2025-11-25"]));
    sandbox.run("diff old.lock seatrial.lock -s b --format json", &[]).exits(1).finds(&both[1..]);
    sandbox.run("diff seatrial.lock old.lock --format json", &[]).exits(0).finds(&["contract/added"; 2]);
}

#[test]
fn an_older_revision_that_is_still_spoken_is_not_called_removed() {
    let sandbox = Sandbox::new();
    sandbox.run("lock", &sandbox.stdio(era("handshake", json!({"revisions": ["2025-06-18"]})))).exits(0);
    sandbox.run("diff --format json", &sandbox.stdio(json!({}))).exits(0).finds(&["contract/added"; 2]);
    sandbox.run("lock --lock new.lock", &sandbox.stdio(json!({}))).exits(0);
    sandbox
        .run("diff seatrial.lock new.lock", &[])
        .exits(0)
        .says("2025-06-18: the newer lock did not try it");
    sandbox
        .run("diff", &sandbox.stdio(json!({"revisions": ["2025-11-25"]})))
        .exits(1)
        .says("2025-06-18 is no longer spoken");
    sandbox.run("lock --protocol 2026-07-28", &sandbox.stdio(json!({}))).exits(0);
    sandbox.run("diff --format json", &sandbox.stdio(json!({}))).exits(0).finds(&[]);
    sandbox
        .run("diff --format json", &sandbox.stdio(era("handshake", json!({}))))
        .exits(1)
        .finds(&["contract/revision-removed"]);
}

#[test]
fn the_changelog_suggests_renames_keeps_others_text_inert_and_ends_with_a_command_that_works() {
    let sandbox = Sandbox::new();
    configure(&sandbox, &[("orders", with_search(json!({})))]);
    sandbox.run("lock", &[]).exits(0);
    let mut renamed = search();
    renamed["name"] = "findOrders".into();
    let hostile = json!({"name": "`<img src=x>\n# @all", "description": "``` [a](b)", "inputSchema": {"type": "object"}});
    configure(&sandbox, &[("orders", listing(json!([renamed, hostile])))]);
    sandbox
        .run("diff --report markdown=changes.md", &[])
        .exits(1)
        .says("tool `search` was removed; renamed to `findOrders`?");
    let changelog = sandbox.read("changes.md");
    assert!(changelog.contains("#### Breaks callers\n\n- tool `search` was removed"), "{changelog}");
    assert!(changelog.contains(r"- tool `'<img src=x>\n# @all` was added"), "{changelog}");
    assert!(changelog.ends_with("```sh\nseatrial lock -s orders\n```\n"), "{changelog}");
    obey(&sandbox, "seatrial lock -s orders");
    sandbox.run("diff", &[]).exits(0).says("no change");
}

#[test]
fn severities_follow_the_config_and_fail_on() {
    let sandbox = Sandbox::new();
    sandbox.run("lock", &sandbox.stdio(with_search(json!({})))).exits(0);
    sandbox.run("diff --fail-on warning", &sandbox.stdio(edited("/description", json!("Other.")))).exits(1);
    sandbox.write("seatrial.yaml", "rules: {contract/tool-removed: warning}");
    sandbox.run("diff", &sandbox.stdio(listing(json!([])))).exits(0).says("1 warning");
}

#[test]
fn a_server_that_does_not_answer_is_no_change_and_no_pass() {
    let sandbox = Sandbox::new();
    sandbox.run("lock", &sandbox.stdio(json!({}))).exits(0);
    sandbox
        .run("diff --format json", &sandbox.stdio(json!({"start": [{"exit": 1}]})))
        .exits(3)
        .finds(&["process/starts"]);
    sandbox
        .run("diff", &sandbox.stdio(on("prompts/list", json!({"exit": 1}))))
        .exits(1)
        .says("not everything could be compared");
    sandbox.run("diff --deadline 1s", &sandbox.stdio(on("tools/list", json!("hang")))).exits(3);
}
