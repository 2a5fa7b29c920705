//! `inspect` without a browser: who may ask, what may be written, and what is left running. `tests/real/inspector` has the page.

use std::{
    fs::{Permissions, set_permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use seatrial_fixtures::eventually;
use serde_json::{Value, json};

use crate::{rules::set, standins::peers::Site, support::Sandbox};

struct Page {
    site: Site,
    /// With the token.
    path: String,
}

impl Page {
    fn open(options: &str, target: &[String]) -> Self {
        let site = Site::start(&format!("inspect {options}"), target);
        let path = site.sandbox.read(".err").split_once(&site.address).unwrap().1.trim().to_owned();
        Self { site, path }
    }

    fn connected(options: &str, target: &[String]) -> Self {
        let page = Self::open(options, target);
        eventually("it is connected", || page.news()["state"]["status"] == "open");
        page
    }

    fn ask(&self, route: &str, body: Value) -> Value {
        serde_json::from_str(
            &self.site.fetch(&format!("POST {}api/{route}", self.path), &[], &body.to_string()).text(),
        )
        .unwrap()
    }

    fn news(&self) -> Value {
        self.ask("news", json!({}))["value"].take()
    }

    fn save(&self, file: &str, arguments: Value) -> Value {
        self.save_expecting(file, arguments, json!({"json": {"$type": "object"}}))
    }

    fn save_expecting(&self, file: &str, arguments: Value, expect: Value) -> Value {
        let action = json!({"verb": "call", "name": "mirror", "arguments": arguments.to_string()});
        self.ask("save", json!({"file": file, "name": "new", "action": action, "expect": expect, "elicitation": [], "sampling": [], "preview": false}))
    }
}

#[test]
fn only_this_runs_page_is_answered() {
    let server = Sandbox::new();
    let Page { site, path } = Page::open("", &server.stdio(json!({})));
    let (own, other_port) = (format!("http://{}", site.address), "http://127.0.0.1:1");
    for (line, header, status) in [
        (format!("GET {path}"), ("Origin", own.as_str()), 200),
        (format!("GET {path}"), ("Origin", other_port), 403),
        (format!("GET {path}"), ("Host", "example.com"), 403),
        ("GET /".into(), ("Origin", &own), 403),
        ("POST /wrong/api/news".into(), ("Origin", &own), 403),
        (format!("GET {path}api/check"), ("Origin", &own), 404),
    ] {
        assert_eq!(site.fetch(&line, &[header], "").status, status, "{line} {header:?}");
    }
    assert!(
        site.fetch(&format!("GET {path}"), &[], "")
            .header("content-security-policy")
            .unwrap()
            .starts_with("default-src 'none'")
    );
    site.stop();
    server.run("inspect --listen 0.0.0.0:0", &server.stdio(json!({}))).exits(2).says("127.0.0.1 only");
}

#[test]
fn a_test_is_added_to_a_suite_in_the_project_and_nowhere_else() {
    let outside = Sandbox::new();
    let page = Page::connected("-e API_TOKEN=hunter2-secret", &outside.stdio(json!({})));
    let project = &page.site.sandbox;
    let old = "# Mine.\r\ntests:\r\n- list: tools   # all\r\n\r\n# Last.\r\ntimeout: 9s";
    project.write("old.trial.yaml", old);
    assert_eq!(page.save("old.trial.yaml", json!({"a": "{{env.HOME}}"}))["value"]["line"], 5);
    let added = project.read("old.trial.yaml");
    assert!(
        added.starts_with(&old[..39])
            && added.contains(r#"\\{{env.HOME}}"#)
            && added.ends_with("\r\n\r\n# Last.\r\ntimeout: 9s\r\n"),
        "{added}"
    );
    assert_eq!(page.ask("test", json!({}))["value"]["stats"]["passed"], 2);

    let variables =
        page.save("deep/new.trial.yaml", json!({"password": "swordfish"}))["value"]["variables"].take();
    let new = project.read("deep/new.trial.yaml");
    assert!(
        variables == json!(["PASSWORD", "API_TOKEN"])
            && !new.contains("swordfish")
            && !new.contains("hunter2")
            && new.contains("../"),
        "{new}"
    );

    project.write("flow.trial.yaml", "tests: [{list: tools}]");
    project.write("notes.yaml", "tests:\n");
    symlink(outside.path(""), project.path("out")).unwrap();
    symlink(project.path("notes.yaml"), project.path("link.trial.yaml")).unwrap();
    symlink(outside.path("a.trial.yaml"), project.path("dangling.trial.yaml")).unwrap();
    let absolute = outside.path("a.trial.yaml").display().to_string();
    for file in [
        "notes.yaml",
        "../a.trial.yaml",
        &absolute,
        "out/a.trial.yaml",
        "link.trial.yaml",
        "dangling.trial.yaml",
        "flow.trial.yaml",
    ] {
        assert!(page.save(file, json!({}))["error"].is_string(), "{file}");
    }
    assert!(
        page.save("old.trial.yaml", json!({"a": "hunter2-secret"}))["error"]
            .as_str()
            .unwrap()
            .contains("secret")
    );
    assert!(
        !outside.path("a.trial.yaml").exists()
            && project.read("notes.yaml") == "tests:\n"
            && project.read("old.trial.yaml") == added
    );
}

#[test]
fn a_saved_test_has_a_variable_for_each_secret_and_runs_at_once() {
    let server = Sandbox::new();
    let page = Page::connected("--protocol 2025-06-18", &server.stdio(json!({})));
    let arguments =
        json!({"password": "", "old": {"password": "first-one"}, "new": {"password": "second-one"}});
    let saved = page.save_expecting("./a.trial.yaml", arguments.clone(), json!({"json": arguments}));
    assert_eq!(saved["value"]["cautions"], json!([]), "{saved}");
    let mode = || page.site.sandbox.path("a.trial.yaml").metadata().unwrap().permissions().mode() & 0o777;
    set_permissions(page.site.sandbox.path("a.trial.yaml"), Permissions::from_mode(0o600)).unwrap();
    page.save("a.trial.yaml", json!({"password": "third-one"}));
    assert_eq!(page.ask("test", json!({"file": "./a.trial.yaml"}))["value"]["stats"]["passed"], 2);
    page.save_expecting("a.trial.yaml", json!({}), json!({"json": {"api_key": {"$contains": "fourth-one"}}}));
    let suite = page.site.sandbox.read("a.trial.yaml");
    let parts = [
        "2025-06-18",
        r#"password: """#,
        "env.PASSWORD}",
        "env.PASSWORD_2}",
        "env.PASSWORD_3}",
        "api_key: {$type",
    ];
    assert!(
        parts.iter().all(|part| suite.contains(part)) && !suite.contains("-one") && mode() == 0o600,
        "{suite}"
    );

    page.ask("perform", json!({"verb": "call", "name": "mirror", "arguments": r#"{"password": "fifth-one", "a": "is fifth-one"}"#}));
    assert!(!page.news()["rows"].to_string().contains("fifth-one"));
    for (arguments, expect) in [
        (json!({"password": "sixth-one"}), json!({"text": "welcome, sixth-one"})),
        (json!({"a": "is fifth-one"}), json!({})),
        (json!({"a": format!("ghp_{}", "a1B2".repeat(9))}), json!({})),
    ] {
        let refusal = page.save_expecting("a.trial.yaml", arguments, expect);
        assert!(refusal["error"].to_string().contains("secret"), "{refusal}");
    }
}

#[test]
fn a_suite_for_another_server_is_neither_added_to_nor_passed_over_in_silence() {
    let server = Sandbox::new();
    let command = &server.stdio(json!({}))[1..];
    let definition = json!({"command": command[0], "args": command[1..]});
    server.write("seatrial.yaml", json!({"servers": {"ours": definition, "theirs": definition}}).to_string());
    let page = Page::connected(&format!("-s ours --config {}", server.path("seatrial.yaml").display()), &[]);
    page.site.sandbox.write("theirs.trial.yaml", "server: theirs\ntests:\n- list: tools\n");
    page.site.sandbox.write("later.trial.yaml", "skip: later\ntests:\n- list: tools\n");
    assert!(
        page.save("theirs.trial.yaml", json!({}))["error"].to_string().contains("not for the server `ours`")
    );
    for (file, caution) in
        [("later.trial.yaml", "`skip`"), (".hid/a.trial.yaml", "hidden"), ("a.trial.yaml", "[]")]
    {
        assert!(page.save(file, json!({}))["value"]["cautions"].to_string().contains(caution), "{file}");
    }
    assert!(
        page.ask("test", json!({}))["value"]["remarks"].to_string().contains("theirs.trial.yaml was not run")
    );
}

#[test]
fn no_browser_is_about_the_page_alone() {
    let server = Sandbox::new();
    let command = &server.stdio(json!({}))[1..];
    let definition = json!({"command": command[0], "args": command[1..]});
    server.write("seatrial.yaml", json!({"servers": {"a": definition, "b": definition}}).to_string());
    let options = format!("--no-browser -s a --config {}", server.path("seatrial.yaml").display());
    let page = Page::connected(&options, &[]);
    assert_eq!(page.news()["state"]["servers"].as_array().unwrap().len(), 2);
    let copied = page.ask("command", json!({"verb": "call", "name": "mirror", "arguments": "{}"}));
    let copied = copied["value"].as_str().unwrap();
    assert!(copied.starts_with("seatrial call mirror") && !copied.contains("--no-browser"), "{copied}");
}

#[test]
fn a_question_goes_with_its_call_and_a_finding_with_its_definition() {
    let server = Sandbox::new();
    let ask =
        json!({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": {"message": "Sure?"}});
    let listed = json!([{"first": [1, [set("/result/tools/0/name", json!("a b"))]]}]);
    let script = json!({"era": "handshake", "on": {"tools/call": [{"ask": ask}], "tools/list": listed}});
    let page = Page::connected("", &server.stdio(script));
    let is_accused = || page.ask("catalogue", json!({}))["value"]["findings"].to_string().contains("\"a b\"");
    assert!(is_accused());
    page.ask("relist", json!({}));
    eventually("the finding is gone", || !is_accused());

    let body = json!({"verb": "call", "name": "echo"}).to_string();
    let call = page.site.send(&format!("POST {}api/perform", page.path), &[], &body);
    eventually("it asks", || page.news()["state"]["questions"] != json!({}));
    drop(call);
    eventually("the question is gone", || page.news()["state"]["questions"] == json!({}));
}

#[test]
fn a_long_number_is_sent_as_typed_and_a_masked_value_is_not_judged() {
    let server = Sandbox::new();
    let image = json!([{"type": "image", "mimeType": "image/png", "data": "c2VjcmV0c2VjcmV0"}]);
    let target = server.stdio(json!({"on": {"tools/call": [set("/result/content", image)]}}));
    let recording = server.path("r.jsonl").display().to_string();
    let live = Page::connected(&format!("-e TOKEN=c2VjcmV0c2VjcmV0 --record {recording}"), &target);
    let digits = "1234567890".repeat(3);
    live.ask("perform", json!({"verb": "call", "name": "echo", "arguments": format!(r#"{{"n":{digits}}}"#)}));
    live.site.stop();
    assert!(server.read("r.jsonl").contains(&digits));
    let rows = Page::open(&format!("--open {recording}"), &[]).news()["rows"].to_string();
    assert!(rows.contains("***") && !rows.contains("content/base64"), "{rows}");
}

#[test]
fn leaving_a_call_cancels_it_and_no_server_outlives_a_restart_or_the_end() {
    let server = Sandbox::new();
    let script = json!({"start": [{"spawn": "own_session"}], "on": {"tools/call": ["silent"]}});
    let page = Page::connected("--stop-timeout 100ms", &server.stdio(script));
    let call =
        page.site.send(&format!("POST {}api/perform", page.path), &[], r#"{"verb": "call", "name": "echo"}"#);
    eventually("it is called", || !server.journal.received("tools/call").is_empty());
    drop(call);
    eventually("it is cancelled", || !server.journal.received("notifications/cancelled").is_empty());
    let first = server.journal.alive();
    page.ask("connect", json!({"protocol": "2025-06-18"}));
    eventually("it is back", || {
        page.ask("catalogue", json!({}))["value"]["offer"]["revision"] == "2025-06-18"
    });
    assert!(server.journal.alive().iter().all(|pid| !first.contains(pid)));
    page.site.stop();
    assert_eq!(server.journal.alive(), [0_u32; 0]);
}

#[test]
fn a_server_that_cannot_run_twice_is_stopped_for_a_check() {
    let server = Sandbox::new();
    let page = Page::connected(
        "--jobs 1",
        &server.stdio(json!({"start": [{"lock": [server.path("lock"), [{"exit": 1}]]}]})),
    );
    let _other = page.site.send(&format!("POST {}api/check", page.path), &[], "{}");
    assert_eq!(page.ask("check", json!({}))["value"]["outcome"], "passed");
    eventually("it is back", || page.news()["state"]["status"] == "open");
}

#[test]
fn a_recording_has_the_marks_that_the_live_traffic_had_on_every_transport() {
    for (transport, era) in
        [("stdio", "stateless"), ("http", "stateless"), ("http", "handshake"), ("sse", "handshake")]
    {
        let server = Sandbox::new();
        let script = json!({"era": era, "stream": true, "old_transport": transport == "sse", "on": {"tools/call": [set("/result/content", json!("hunter2-secret"))]}});
        let target = if transport == "stdio" { server.stdio(script) } else { server.http(script) };
        let recording = server.path("r.jsonl").display().to_string();
        let marked = |page: &Page| {
            let rows = page.news()["rows"].take();
            assert!(!rows.to_string().contains("hunter2"));
            let marked = rows.as_array().unwrap().iter().filter(|row| row["marks"].is_array());
            Value::from_iter(
                marked.map(|row| json!([row["label"], row["marks"][0][1], row["answers"].is_array()])),
            )
        };
        let live = Page::connected(&format!("-e TOKEN=hunter2-secret --record {recording}"), &target);
        live.ask("perform", json!({"verb": "call", "name": "echo"}));
        let expected = json!([["tools/call echo", "tools/call-result-shape", true]]);
        assert_eq!(marked(&live), expected, "{transport} {era}");
        live.site.stop();
        assert_eq!(marked(&Page::open(&format!("--open {recording}"), &[])), expected, "{transport} {era}");
    }
    let sandbox = Sandbox::new();
    sandbox.write("a.json", "{}");
    sandbox.run("inspect --open a.json", &[]).exits(2).says("a.json:1: this is not a recording");
}

#[test]
fn an_html_report_is_one_page_in_which_a_servers_text_stays_text() {
    let sandbox = Sandbox::new();
    let script = json!({"on": {"tools/call": [set("/result", json!({"isError": true, "content": [{"type": "text", "text": "<b onclick='x'>"}]}))]}});
    sandbox.write("a.trial.yaml", "tests: [{call: echo, args: {message: a}}]");
    for (line, part) in
        [("test", "Coverage"), ("load echo message=a --rate 50 -d 1s --warmup 0", "Throughput")]
    {
        sandbox.run(&format!("{line} --report html=r.html"), &sandbox.stdio(script.clone())).exits(1);
        let page = sandbox.read("r.html");
        assert!(
            page.contains(part)
                && page.contains("&lt;b onclick=&#39;x&#39;&gt;")
                && !page.contains("<b onclick")
                && !page.contains("<script")
        );
    }
}
