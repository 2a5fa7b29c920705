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

/// No file may grow past the limit, which the log stays under.
fn fill_disk(command: &mut std::process::Command, bytes: libc::rlim_t) {
    // SAFETY: both calls are safe after a fork.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes });
            Ok(())
        })
    };
}

#[test]
fn a_full_disk_costs_history_and_not_alerts() {
    let (sandbox, server, hook) = watched();
    sandbox.run("monitor --once", &[]).exits(0);
    let mut command = sandbox.command("monitor --every 30ms", &[]);
    fill_disk(&mut command, 40_000);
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

#[test]
fn a_round_that_cannot_store_its_count_alerts_at_once_unless_it_has_before() {
    let (sandbox, server, hook) = watched();
    let on_full_disk = || {
        let mut command = sandbox.command("monitor --once", &[]);
        fill_disk(&mut command, 4_000);
        sandbox.finish(command.spawn().unwrap()).exits(1).says("cannot be written");
    };
    sandbox.run("monitor --once", &[]).exits(0);
    server.answer_with(Some(503));
    on_full_disk();
    assert_eq!(hook.events(), ["down"]);
    sandbox.run("monitor --once --alert-after 1", &[]).exits(1);
    on_full_disk();
    assert_eq!(hook.events(), ["down", "down"]);
}

#[test]
fn what_waits_follows_the_webhook_and_goes_to_one_that_replaces_it() {
    let ((sandbox, server, good), [broken, mended]) = (watched(), [(); 2].map(|()| Endpoint::start()));
    let round = |hooks: &[&Endpoint]| {
        let options = hooks.iter().map(|hook| format!("--webhook={}", hook.url));
        sandbox.run("monitor --once --alert-after 1", &Vec::from_iter(options)).exits(1)
    };
    server.answer_with(Some(503));
    broken.answer_with(Some(500));
    round(&[&broken, &good]);
    round(&[&good]).says("no longer named: 1 alert");
    round(&[&good, &mended]);
    round(&[&mended, &good]);
    assert_eq!([good.events(), mended.events()], [["down"], ["down"]]);
    assert_eq!(history(&sandbox)["undelivered_alerts"], 0);
}

#[test]
fn an_alert_that_is_always_refused_does_not_block_later_ones() {
    let (sandbox, server, _) = watched();
    server.answer_with(Some(503));
    let config = json!({"servers": {"a": {"url": server.url}}, "alerts": {"command": ["sh", "-c", "grep recovered > paged"]}});
    sandbox.write("seatrial.yaml", config.to_string());
    let monitor = Running::start(&sandbox, "");
    monitor.await_words("did not reach command");
    server.answer_with(None);
    monitor.await_words("refuses it and takes a later one");
    monitor.stop();
    assert!(sandbox.read("paged").contains("is up again"));
}

#[test]
fn a_hung_server_delays_no_alert_of_a_round_and_a_kill_ends_the_command() {
    let (sandbox, server) = (Sandbox::new(), Endpoint::start());
    let hung = sandbox.fixture(json!({"start": ["hang"]}));
    let servers = json!({"hung": {"command": hung[0], "args": [hung[1]], "start_timeout": "1h"}, "down": {"url": server.url}});
    sandbox.write("seatrial.yaml", json!({"servers": servers, "alerts": {"command": hung}}).to_string());
    server.answer_with(Some(503));
    let monitor = Running::start(&sandbox, "--once --alert-after 1");
    eventually("the command runs beside the server", || sandbox.journal.alive().len() == 2);
    drop(monitor);
    eventually("both are gone", || sandbox.journal.alive().is_empty());
}

#[test]
fn an_outage_after_refused_credentials_is_told_and_a_flapping_change_only_once() {
    let (sandbox, server, hook) = watched();
    server.offer(&["get"]);
    sandbox.run("lock", &[]).exits(0);
    for tools in [&["get", "put"][..], &["get"], &["get", "put"]] {
        server.offer(tools);
        sandbox.run("monitor --once", &[]).exits(0);
    }
    for status in [401, 401, 503, 503, 401, 503] {
        server.answer_with(Some(status));
        sandbox.run("monitor --once --alert-after 1", &[]);
    }
    assert_eq!(
        Vec::from_iter(hook.alerts().iter().map(|alert| alert["state"].clone())),
        ["degraded", "unauthorized", "unhealthy"]
    );
}

#[test]
fn a_new_suite_a_changed_env_file_and_a_removed_history_are_noticed() {
    let (sandbox, hook) = (Sandbox::new(), Endpoint::start());
    let fixture = sandbox.fixture(json!({}));
    let server = json!({"command": fixture[0], "args": [fixture[1]], "env_file": "vars"});
    let config =
        json!({"servers": {"a": server}, "health": {"tags": "smoke"}, "alerts": {"webhook": hook.url}});
    sandbox.write("seatrial.yaml", config.to_string());
    sandbox.write("vars", "COLOUR=red");
    sandbox.write("a.trial.yaml", "tests: [{list: tools, tags: [smoke]}]");
    let monitor = Running::start(&sandbox, "");
    monitor.await_words("watching");
    sandbox.write(
        "b.trial.yaml",
        "tests: [{call: getenv, args: {name: COLOUR}, expect: {text: {$contains: green}}, tags: [smoke]}]",
    );
    hook.await_events(&["down"]);
    sandbox.write("vars", "COLOUR=green");
    hook.await_events(&["down", "recovered"]);
    std::fs::remove_file(sandbox.path("seatrial.db")).unwrap();
    monitor.await_words("a new history begins");
    let db = [sandbox.path("seatrial.db").display().to_string()];
    eventually("it is written", || Sandbox::new().run("history --db", &db).out.starts_with("a: healthy"));
    monitor.stop();
}
