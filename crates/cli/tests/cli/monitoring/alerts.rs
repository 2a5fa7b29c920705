//! Who is told what, and when.

use std::os::unix::process::CommandExt;

use seatrial_fixtures::eventually;
use serde_json::{Value, json};

use super::{Endpoint, Running, history, watched};
use crate::support::{Sandbox, words};

#[test]
fn an_incident_has_one_alert_and_one_recovery_across_a_kill() {
    let (sandbox, server, hook) = watched();
    let monitor = Running::start(&sandbox, "");
    server.await_requests();
    server.answer_with(Some(503));
    hook.await_events(&["down"]);
    server.await_requests();
    eventually("the delivery is stored", || {
        let stored = history(&sandbox);
        stored["undelivered_alerts"] == 0 && stored["servers"][0]["incidents"] != json!([])
    });
    drop(monitor);
    let monitor = Running::start(&sandbox, "");
    server.await_requests();
    server.answer_with(None);
    hook.await_events(&["down", "recovered"]);
    let log = monitor.stop().says("alert: orders recovered").err;
    let [down, recovered] = &hook.alerts()[..] else { panic!("{log}") };
    assert_eq!((&down["failures"], &down["since"]), (&json!(3), &recovered["since"]));
    assert!(down["text"].as_str().unwrap().contains("orders is down after 3 failed probes"), "{down}");
    let incidents = history(&sandbox)["servers"][0]["incidents"].take();
    assert!(incidents.as_array().unwrap().len() == 1 && incidents[0]["ended"].is_string(), "{incidents}");
}

#[test]
fn rounds_from_cron_count_failures_in_a_row() {
    let (sandbox, server, hook) = watched();
    for (status, code, alerts) in
        [(503, 1, 0), (0, 0, 0), (503, 1, 0), (401, 3, 1), (503, 1, 1), (0, 0, 2), (0, 0, 2)]
    {
        server.answer_with(Some(status).filter(|status| *status > 0));
        sandbox.run("monitor --once --alert-after 2", &[]).exits(code);
        assert_eq!(hook.events(), ["down", "recovered"][..alerts]);
    }
}

#[test]
fn each_change_of_the_contract_is_told_once() {
    let (sandbox, server, hook) = watched();
    server.offer(&["get"]);
    sandbox.run("lock", &[]).exits(0);
    let rounds: [(&[&str], usize); 6] = [
        (&["get"], 0),
        (&["get", "<!channel>"], 1),
        (&["get", "<!channel>"], 1),
        (&["get"], 1),
        (&["get", "b"], 2),
        (&[], 3),
    ];
    for (tools, alerts) in rounds {
        server.offer(tools);
        sandbox.run("monitor --once", &[]);
        assert_eq!(hook.events(), vec!["drift"; alerts]);
    }
    let alerts = hook.alerts();
    assert!(alerts[0]["text"].as_str().unwrap().contains("&lt;!channel&gt;"), "{}", alerts[0]);
    assert_eq!([&alerts[1]["breaking"], &alerts[2]["breaking"]], [false, true]);
    sandbox.run("history", &[]).exits(0).says("as locked again").says("breaking");
}

#[test]
fn alerts_that_could_not_be_delivered_are_kept_in_order() {
    let (sandbox, server, hook) = watched();
    hook.answer_with(Some(500));
    server.answer_with(Some(503));
    sandbox.run("monitor --once --alert-after 1", &[]).exits(1).says("did not reach webhook 1, and is kept");
    server.answer_with(None);
    sandbox.run("monitor --once --alert-after 1", &[]).exits(0);
    assert_eq!(history(&sandbox)["undelivered_alerts"], 2);
    let monitor = Running::start(&sandbox, "");
    monitor.await_words("did not reach");
    hook.answer_with(None);
    hook.await_events(&["down", "recovered"]);
    monitor.await_words("alerts reach webhook 1 again");
    assert!(!monitor.stop().err.contains(&hook.url));
    assert_eq!(history(&sandbox)["undelivered_alerts"], 0);
    let stored = std::fs::read(sandbox.path("seatrial.db")).unwrap();
    assert!(!String::from_utf8_lossy(&stored).contains(&hook.url));
}

#[test]
fn a_command_gets_the_details_on_stdin_without_secrets() {
    let sandbox = Sandbox::new();
    let dying =
        sandbox.stdio(json!({"start": [{"stderr": "$(touch pwned) with hunter2-secret\n"}, {"exit": 1}]}));
    let options =
        words(["--alert-command", "sh -c 'cat > alert; echo $# > count'", "-e", "API_KEY=hunter2-secret"]);
    sandbox.run("monitor --once --alert-after 1", &[options, dying].concat()).exits(1);
    let alert: Value = serde_json::from_str(&sandbox.read("alert")).unwrap();
    assert!(alert["reason"].as_str().unwrap().ends_with("$(touch pwned) with ***"), "{alert}");
    assert!(sandbox.read("count") == "0\n" && !sandbox.path("pwned").exists());
    assert!(!history(&sandbox).to_string().contains("hunter2"));
}

#[test]
fn a_hung_server_holds_up_no_other_and_is_gone_at_the_end() {
    let (sandbox, server) = (Sandbox::new(), Endpoint::start());
    let hung = sandbox.fixture(json!({"start": ["hang"]}));
    let servers = json!({"hung": {"command": hung[0], "args": [hung[1]], "stop_timeout": "100ms"}, "well": {"url": server.url}});
    sandbox.write("seatrial.yaml", json!({"servers": servers}).to_string());
    let monitor = Running::start(&sandbox, "");
    eventually("the hung one has started", || !sandbox.journal.alive().is_empty());
    server.await_requests();
    monitor.stop();
    assert_eq!(sandbox.journal.alive(), [0_u32; 0]);
    // A probe that was interrupted is no failure.
    assert_eq!(history(&sandbox)["servers"].as_array().unwrap().len(), 1);
}

#[test]
fn an_edit_is_taken_unless_it_is_broken() {
    let ((sandbox, server, hook), added) = (watched(), Endpoint::start());
    let (monitor, config) = (Running::start(&sandbox, ""), sandbox.read("seatrial.yaml"));
    server.await_requests();
    sandbox.write("seatrial.yaml", "servers: {orders: {ulr: x}}");
    monitor.await_words("the edit was not taken");
    server.answer_with(Some(503));
    hook.await_events(&["down"]);
    let mut config: Value = serde_json::from_str(&config).unwrap();
    config["servers"]["added"] = json!({"url": added.url});
    sandbox.write("seatrial.yaml", config.to_string());
    added.await_requests();
    server.answer_with(None);
    hook.await_events(&["down", "recovered"]);
    monitor.stop().says("seatrial.yaml:1").says("reloaded; watching 2 servers");
}

#[test]
fn a_full_disk_costs_history_and_not_alerts() {
    let (sandbox, server, hook) = watched();
    sandbox.run("monitor --once", &[]).exits(0);
    let mut command = sandbox.command("monitor --every 30ms", &[]);
    // SAFETY: both calls are safe after a fork. No file may grow past the limit, which the log stays under.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 40_000, rlim_max: 40_000 });
            Ok(())
        })
    };
    let monitor = Running(&sandbox, Some(command.spawn().unwrap()));
    monitor.await_words("probes go unrecorded, but alerts go on");
    server.answer_with(Some(503));
    hook.await_events(&["down"]);
    server.await_requests();
    server.answer_with(None);
    hook.await_events(&["down", "recovered"]);
    monitor.stop();
    assert_eq!(history(&sandbox)["servers"][0]["name"], "orders");
}

#[test]
fn shards_part_the_servers_between_them() {
    let (sandbox, server) = (Sandbox::new(), Endpoint::start());
    let names = Vec::from_iter((0..10).map(|at| format!("s{at}")));
    let servers = Value::from_iter(names.iter().map(|name| (name, json!({"url": server.url}))));
    sandbox.write("seatrial.yaml", json!({"servers": servers}).to_string());
    let parts = [1, 2, 3].map(|shard| {
        let report =
            sandbox.run(&format!("monitor --once --format json --shard {shard}/3"), &[]).exits(0).json();
        Vec::from_iter(
            report["health"].as_array().unwrap().iter().map(|one| one["server"].as_str().unwrap().to_owned()),
        )
    });
    let mut all = parts.concat();
    all.sort();
    assert!(all == names && parts.iter().all(|part| !part.is_empty()), "{parts:?}");
}
