//! The library as its users have it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    process::Command,
    time::Duration,
};

use seatrial_fixtures::{Journal, eventually, http, in_memory, real::fixture};
use seatrial_kit::{Client, Server, Value, json};

fn on_call(actions: Value) -> Value {
    json!({"on": {"tools/call": actions}})
}

async fn connect(script: Value) -> Client {
    Server::in_memory(in_memory(script)).connect().await.unwrap()
}

#[track_caller]
fn panics<T>(work: impl FnOnce() -> T, words: &str) {
    let payload = catch_unwind(AssertUnwindSafe(work)).err().expect("a panic");
    let said = payload
        .downcast_ref::<String>()
        .map_or_else(|| payload.downcast_ref::<&str>().unwrap().to_string(), Clone::clone);
    assert!(said.contains(words), "{said}");
}

#[tokio::test]
async fn everything_can_be_used_in_both_eras_in_memory_by_command_and_by_url() {
    for (era, revision) in [("stateless", "2026-07-28"), ("handshake", "2025-11-25")] {
        let script = json!({"era": era});
        for server in [
            Server::in_memory(in_memory(script.clone())),
            Server::command([fixture("scripted-fixture"), script.to_string()]),
            Server::url(http::spawn(script)),
        ] {
            let client = server.connect().await.unwrap();
            assert_eq!(
                (
                    client.revision(),
                    client
                        .call("echo", json!({"message": "{{a}}"}))
                        .await
                        .expect(json!({"text": "{{a}}"}))
                        .text()
                ),
                (revision, "{{a}}")
            );
            client.list_tools().await.expect(json!({"names": {"$contains": "echo"}}));
            client.list_resources().await.expect(json!({"uris": ["note://today"]}));
            client.list_templates().await.expect(json!({"names": ["by-day"]}));
            assert_eq!(client.list_prompts().await.json()[0]["name"], "review");
            client.read("note://today").await.expect(json!({"text": {"$type": "string"}}));
            client.prompt("review", json!({"topic": "tea"})).await.expect_success();
            client.call("absent", json!({})).await.expect(json!({"code": -32602}));
            tokio::spawn(async move {
                client.call("echo", json!({})).await.expect(json!({"error": true})).error().map(drop)
            })
            .await
            .unwrap();
            server.check().await.expect_passed();
        }
    }
}

#[tokio::test]
async fn what_does_not_hold_panics_and_so_does_a_typo() {
    let client = connect(json!({})).await;
    let (good, bad) = (client.call("mirror", json!({"a": [1]})).await, client.call("echo", json!({})).await);
    for (expected, words) in [
        (json!({"json": {"a": [2]}}), "json.a[0] does not match\n  expected: 2\n  actual:   1"),
        (json!({"txet": "a"}), "did you mean `text`"),
        (json!({"text": {"$contans": "a"}}), "$contains"),
        (json!({"logs": []}), "`Client::notifications`"),
        (json!({"error": true}), "it succeeded"),
        (json!("a"), "takes an object"),
    ] {
        panics(|| drop(good.expect(expected).text().len().to_string()), words);
    }
    panics(|| bad.text(), "An argument is missing");
    panics(|| bad.expect(json!({"text": {"$type": "string"}})).error(), "the tool reported an error");
    panics(|| Server::url("http://127.0.0.1:1").allow("stdoi/*"), "no rule");
}

#[tokio::test]
async fn a_misspelled_tool_or_a_bare_method_is_no_way_to_pass() {
    let client = connect(json!({})).await;
    let misspelled = client.call("ecco", json!({})).await;
    panics(|| misspelled.expect(json!({"error": true})).error(), "did you mean `echo`");
    misspelled.expect(json!({"code": -32602}));
    client.call("absent", json!({})).await.expect(json!({"error": true}));

    let waiting = tokio::spawn(async move { client.notification("notifications/progress".into()).await });
    let panic = waiting.await.unwrap_err().into_panic();
    panics(|| resume_unwind(panic), "takes a matcher");
}

#[test]
fn a_failure_points_at_the_callers_line() {
    if std::env::var_os("FAIL_HERE").is_some() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let outcome = runtime.block_on(async { connect(json!({})).await.call("echo", json!({})).await });
        outcome.expect(json!({"text": "a"}));
    }
    let again = Command::new(std::env::current_exe().unwrap())
        .arg("a_failure_points")
        .env("FAIL_HERE", "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&again.stdout);
    assert!(said.contains(&format!("panicked at {}:{}", file!(), line!() - 8)), "{said}");
}

#[tokio::test]
async fn a_hang_a_crash_and_a_broken_rule_each_fail_the_test() {
    let client = connect(on_call(json!([{"first": [1, ["silent"]]}]))).await;
    let hung = client.within(Duration::from_millis(50)).call("echo", json!({"message": "a"})).await;
    panics(|| hung.error(), "within 50 ms");
    panics(|| hung.error(), "raise `Server::timeout`");
    client.call("echo", json!({"message": "a"})).await.expect_success();

    let crashing = Server::command([
        fixture("scripted-fixture"),
        on_call(json!([{"stderr": "boom\n"}, {"exit": 3}])).to_string(),
    ]);
    let crashed = crashing.connect().await.unwrap().call("echo", json!({})).await;
    panics(|| crashed.error(), "stderr: boom");
    assert!(
        Server::in_memory(async |_| {}).connect().await.unwrap_err().to_string().contains("process/starts")
    );

    let server = Server::in_memory(in_memory(on_call(json!([{"write": "stray\n"}]))));
    let strayed = server.connect().await.unwrap().call("echo", json!({"message": "a"})).await;
    panics(|| strayed.text(), "stdio/stdout-only-messages");
    server
        .allow("stdio/*")
        .connect()
        .await
        .unwrap()
        .call("echo", json!({"message": "a"}))
        .await
        .expect_success();
}

#[tokio::test]
async fn a_rule_that_is_broken_after_the_last_request_fails_the_test_too() {
    let told = json!({"send": {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}});
    let late = json!({"era": "handshake", "on": {"notifications/cancelled": [{"write": "stray\n"}, told], "tools/call": ["silent"]}});
    let client = connect(late).await;
    drop(client.within(Duration::from_millis(10)).call("echo", json!({})).await);
    while client.notifications().is_empty() {
        tokio::task::yield_now().await;
    }
    panics(|| drop(client), "after the last request");
}

#[tokio::test]
async fn a_broken_rule_is_not_lost_with_an_outcome_that_is_ignored() {
    let client = connect(on_call(json!([{"first": [1, [{"write": "stray\n"}]]}]))).await;
    drop(client.call("echo", json!({"message": "a"})).await);
    let never = client.within(Duration::from_millis(10)).notification(json!({"method": "a"})).await;
    assert!(!never.unwrap_err().is_timeout());
    panics(|| drop(client), "stdout-only-messages");
}

#[tokio::test]
async fn a_server_that_panics_or_ends_after_its_last_reply_does_not_pass() {
    let panicking = Server::in_memory(|stream| {
        let serving = in_memory(json!({}))(stream);
        async {
            serving.await;
            panic!("at the end");
        }
    });
    let closed = panicking.connect().await.unwrap().close().await;
    assert!(closed.unwrap_err().to_string().contains("panicked (at the end)"));
    assert!(!panicking.check().await.passed());

    let script = json!({"on": {"tools/call": ["reply", {"exit": 3}]}});
    let server = Server::command([fixture("scripted-fixture"), script.to_string()]).env("TOKEN", "hunter2");
    assert!(!format!("{server:?}").contains("hunter2"));
    let client = server.connect().await.unwrap();
    client.call("echo", json!({"message": "a"})).await.expect_success();
    let brief = client.within(Duration::from_millis(10));
    let error = loop {
        match brief.notification(json!({"method": "a"})).await.unwrap_err() {
            error if error.is_timeout() => {}
            error => break error,
        }
    };
    assert!(error.to_string().contains("exit code 3"), "{error}");
}

#[tokio::test]
async fn a_refused_list_can_be_expected_and_a_missing_text_is_no_empty_one() {
    let empty = json!([{"set": ["/result/content", []]}]);
    let script = json!({"on": {"prompts/list": [{"fail": -32601}], "tools/call": empty}});
    let client = Server::in_memory(in_memory(script)).allow("capabilities/*").connect().await.unwrap();
    client.list_prompts().await.expect(json!({"code": -32601}));
    let outcome = client.call("echo", json!({"message": "a"})).await;
    panics(|| outcome.text(), "there is no text");
}

#[tokio::test]
async fn questions_are_answered_and_notifications_collected_on_the_official_sdk() {
    for revision in ["2026-07-28", "2025-11-25"] {
        let server = Server::command([fixture("rmcp-fixture"), "stdio".into()])
            .revision(revision)
            .sampling("one")
            .sampling("two");
        let client =
            server.elicitation(json!({"accept": {"name": "Ada"}})).root("/tmp").connect().await.unwrap();
        for (tool, words) in [
            ("summarize", "one"),
            ("summarize", "two"),
            ("summarize", "two"),
            ("greet", "Ada"),
            ("roots", "file:///"),
        ] {
            client.call(tool, json!({})).await.expect(json!({"text": {"$contains": words}}));
        }
        assert_eq!(client.requests()[3]["method"], "elicitation/create");
        client.subscribe(&["note://today"]).await.unwrap();
        client.call("touch", json!({})).await.expect_success();
        let update = json!({"params": {"uri": "note://today"}});
        client.notification(update.clone()).await.unwrap();
        assert!(
            client.within(Duration::from_millis(10)).notification(update).await.unwrap_err().is_timeout()
        );
        client.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_check_or_a_suite_that_fails_or_runs_nothing_does_not_pass() {
    let broken = Server::in_memory(in_memory(
        json!({"on": {"tools/list": [{"remove": "/result/tools/0/inputSchema"}]}}),
    ));
    let report = broken.check().await;
    panics(|| report.expect_passed(), "inputSchema");
    let (server, folder) = (Server::in_memory(in_memory(json!({}))), tempfile::tempdir().unwrap());
    for (suite, passes, words) in [
        ("server: elsewhere\nisolation: test\ntests: [{list: tools}, {list: prompts}]", true, "2 passed"),
        ("tests: [{call: echo, args: {message: a}, expect: {text: b}}]", false, "text does not match"),
        ("env: {A: b}\ntests: [{list: tools}]", false, "in memory"),
        ("tests: [{lsit: tools}]", false, "a.trial.yaml:1"),
    ] {
        std::fs::write(folder.path().join("a.trial.yaml"), suite).unwrap();
        let report = server.suite(folder.path().join("a.trial.yaml")).await;
        assert!(
            report.passed() == passes && report.json()["ok"] == passes && report.to_string().contains(words),
            "{report}"
        );
    }
}

#[cfg(unix)]
#[test]
fn no_process_outlives_a_test_that_never_closes_its_client() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal(folder.path().join("journal"));
    let script = json!({"journal": journal.0, "start": [{"spawn": "plain"}], "eof": ["hang"]});
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        Server::command([fixture("scripted-fixture"), script.to_string()])
            .connect()
            .await
            .unwrap()
            .list_tools()
            .await
            .json()
            .clone()
    });
    assert_eq!(journal.alive().len(), 2);
    drop(runtime);
    eventually("all have ended", || journal.alive().is_empty());
}
