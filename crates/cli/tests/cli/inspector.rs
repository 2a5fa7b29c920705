//! `inspect` without a browser: who may ask, what may be written, and what is left running. `tests/real/inspector` has the page.

use std::os::unix::fs::symlink;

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
        let action = json!({"verb": "call", "name": "mirror", "arguments": arguments.to_string()});
        self.ask("save", json!({"file": file, "name": "new", "action": action, "expect": {"json": {"$type": "object"}}, "elicitation": [], "sampling": [], "preview": false}))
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
