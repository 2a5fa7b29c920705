//! What is kept, and what it adds up to.

use rusqlite::Connection;
use serde_json::json;

use super::{Running, history, watched};
use crate::support::Sandbox;

/// Makes the one probe that is there into a hundred, a minute apart, of 1 to 100 ms.
const MULTIPLY: &str = "
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
INSERT INTO probes (server, at, state, duration_us) SELECT server, at - (101 - i) * 60000, 'healthy', i * 1000 FROM probes, n;";

#[test]
fn uptime_and_latency_are_those_of_the_probes() {
    let (sandbox, server, _hook) = watched();
    for status in [503, 401] {
        server.answer_with(Some(status));
        sandbox.run("monitor --once", &[]);
        if status == 503 {
            Connection::open(sandbox.path("seatrial.db")).unwrap().execute_batch(MULTIPLY).unwrap();
        }
    }
    let summary = &history(&sandbox)["servers"][0];
    assert_eq!([&summary["probes"], &summary["unhealthy"], &summary["unauthorized"]], [102, 1, 1]);
    assert_eq!(summary["latency_ms"], json!({"p50": 50.0, "p90": 90.0, "p99": 99.0, "max": 100.0}));
    sandbox.run("history", &[]).exits(0).says("uptime     99% (102 probes").says("+200% lately");
    sandbox.run("history --since 570s", &[]).exits(0).says("(11 probes");
    sandbox.run("history -s order", &[]).exits(2).says("orders");
    sandbox.run("monitor --once --retention 570s", &[]);
    assert_eq!(history(&sandbox)["servers"][0]["probes"], 12);
}

#[test]
fn a_file_that_is_not_ours_to_write_is_refused_and_left_as_it_is() {
    let (sandbox, _server, _hook) = watched();
    sandbox.run("history", &[]).exits(2).says("there is no such history");
    sandbox.run("monitor --once --db newer.db", &[]).exits(0);
    Connection::open(sandbox.path("newer.db")).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    Connection::open(sandbox.path("other.db")).unwrap().execute_batch("CREATE TABLE users (name)").unwrap();
    sandbox.write("notes.db", "some notes that are long enough to have a header");
    for (name, words) in
        [("newer.db", "schema version 99"), ("other.db", "not a history"), ("notes.db", "not a history")]
    {
        let before = std::fs::read(sandbox.path(name)).unwrap();
        for command in ["history", "monitor --once"] {
            sandbox.run(&format!("{command} --db {name}"), &[]).exits(2).says(words);
        }
        assert_eq!(std::fs::read(sandbox.path(name)).unwrap(), before);
    }
}

#[test]
fn a_second_monitor_is_kept_out_of_the_history() {
    let (sandbox, server, _hook) = watched();
    let monitor = Running::start(&sandbox, "");
    server.await_requests();
    let config = sandbox.path("seatrial.yaml").display().to_string();
    Sandbox::new().run("monitor --once --config", &[config]).exits(2).says("another monitor");
    monitor.stop();
}
