//! How much is sent, when, and over what.

use seatrial_fixtures::eventually;
use serde_json::json;

use super::{calls, load, on_call};
use crate::support::{Sandbox, signal};

#[test]
fn each_request_is_made_once_and_counted_on_every_transport_in_both_eras() {
    for (transport, era) in [
        ("stdio", "stateless"),
        ("stdio", "handshake"),
        ("http", "stateless"),
        ("http", "handshake"),
        ("sse", "handshake"),
    ] {
        for seating in ["", "--sessions 3", "--new-session"] {
            let (sandbox, script) =
                (Sandbox::new(), json!({"era": era, "old_transport": transport == "sse"}));
            let target = if transport == "stdio" { sandbox.stdio(script) } else { sandbox.http(script) };
            let options = format!("echo message=m{{{{index}}}} -n 12 --first-index 10 {seating}");
            let report = load(&sandbox, &options, &target).exits(0).finds(&[]).json();
            let (stats, what) = (&report["stats"], format!("{transport} {era} {seating}"));
            assert_eq!(
                [&stats["requests"], &stats["errors"], &stats["tools"]["echo"]["requests"]],
                [12, 0, 12],
                "{what}"
            );
            let mut sent = Vec::from_iter(
                calls(&sandbox).iter().map(|call| call["arguments"]["message"].as_str().unwrap().to_owned()),
            );
            sent.sort();
            assert_eq!(sent, Vec::from_iter((10..22).map(|index| format!("m{index}"))), "{what}");
            let sessions = [("", 1), ("--sessions 3", 3), ("--new-session", 13)]
                .into_iter()
                .find(|(how, _)| *how == seating);
            assert_eq!(sandbox.journal.received("tools/list").len(), sessions.unwrap().1, "{what}");
            assert_eq!(
                (&report["servers"][0]["transport"], &report["remarks"]),
                (&json!(transport), &json!(null)),
                "{what}"
            );
        }
    }
}

#[test]
fn a_stall_shows_in_p99_though_only_one_request_was_slow() {
    let sandbox = Sandbox::new();
    let stalling = sandbox.stdio(on_call(json!([{"when": ["m20", [{"sleep": 1000}]]}])));
    let options = "echo message=m{{index}} --rate 100 -n 200 --concurrency 1 --require p90<500ms";
    let report = load(&sandbox, options, &stalling).exits(1).json();
    let latency = |key: &str| report["stats"]["latency_ms"][key].as_f64().unwrap();
    assert!(
        latency("p99") > 900.0 && latency("p90") > 700.0 && latency("max") >= 1000.0,
        "{}",
        report["stats"]
    );
}

#[test]
fn the_warm_up_is_not_counted_and_a_rate_sends_what_comes_due() {
    let sandbox = Sandbox::new();
    let report =
        load(&sandbox, "echo message=a --rate 50 -d 400ms --warmup 200ms", &sandbox.stdio(json!({})))
            .exits(0)
            .json();
    assert_eq!((&report["stats"]["requests"], calls(&sandbox).len()), (&json!(20), 30));
    assert!(report["stats"]["per_second"].as_f64().unwrap() <= 50.0);
}

#[test]
fn a_rate_that_cannot_be_kept_never_passes() {
    let sandbox = Sandbox::new();
    let output = load(
        &sandbox,
        "echo message=a --rate 100 -d 100ms -c 1 --warmup 0",
        &sandbox.stdio(on_call(json!([{"sleep": 800}]))),
    );
    let stats = output.exits(1).says("still waiting its turn").json()["stats"].take();
    assert_eq!(stats["failures"]["unsent"].as_u64().unwrap() + calls(&sandbox).len() as u64, 10);
}

#[test]
fn a_stall_of_seatrial_itself_is_not_put_down_to_the_server() {
    let sandbox = Sandbox::new();
    let options = "load echo message=a --rate 20 -d 4s --warmup 0 --require max<1";
    let child = sandbox.command(options, &sandbox.stdio(json!({}))).spawn().unwrap();
    eventually("it is under way", || !calls(&sandbox).is_empty());
    signal(child.id(), libc::SIGSTOP);
    // The length of the stall.
    std::thread::sleep(std::time::Duration::from_secs(2));
    signal(child.id(), libc::SIGCONT);
    sandbox.finish(child).exits(3).says("unsure max<1s").says("own delay");
}

#[test]
fn a_ramp_reports_the_last_rate_that_held() {
    let sandbox = Sandbox::new();
    // The steps have 1, 2, 4 and 8 requests.
    let breaking = sandbox.stdio(on_call(json!([{"when": ["m9", [{"fail": -32603}]]}])));
    let options = "load echo message=m{{index}} --ramp=2x -d 100ms --warmup 0 --require p99<30s";
    sandbox
        .run(options, &breaking)
        .exits(0)
        .says("the last rate that held is 40/s")
        .says("1 protocol error in echo at 80/s");
    sandbox.run(&format!("{options} --require rate>41"), &breaking).exits(1);
    sandbox.run(&format!("{options} --first-index 9"), &breaking).exits(1).says("no rate held");
    sandbox
        .run(&format!("{options} --max-rate 30"), &breaking)
        .exits(0)
        .says("held is 30/s")
        .says("may take more");
}

#[test]
fn a_signal_ends_it_with_the_figures_so_far() {
    let sandbox = Sandbox::new();
    let child = sandbox
        .command(
            "load echo message=m{{index}}. -d 1h --warmup 0 --report json=r.json",
            &sandbox.stdio(on_call(json!([{"when": ["m5.", ["silent"]]}]))),
        )
        .spawn()
        .unwrap();
    eventually("it is under way", || calls(&sandbox).len() > 20);
    signal(child.id(), libc::SIGINT);
    sandbox
        .finish(child)
        .exits(130)
        .says("p99")
        .says("server's memory")
        .says("unsure no failures")
        .says("had not ended");
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    assert!(
        report["stats"]["requests"].as_u64().unwrap() > 10
            && report["ok"] == false
            && sandbox.journal.alive().is_empty()
    );
    assert!(report["load"]["usage"][0]["memory_bytes"].as_u64().unwrap() > 1 << 20);
}

#[test]
fn mistakes_are_told_before_any_call() {
    let sandbox = Sandbox::new();
    for (options, words) in [
        ("", "name a tool"),
        ("ecko message=a", "did you mean `echo`"),
        ("echo mesage=a", "did you mean `message`"),
        ("echo message={{indx}}", "the only variable"),
        (r#"echo --args {"{{index}}":1}"#, "not in its name"),
        ("echo --require p99", "a comparison"),
        ("echo --require erors<1", "`errors`"),
        ("echo --require rate<5", "a floor"),
        ("echo --require ecko:p99<1s", "does not call"),
        ("echo --rate 0", "above zero"),
        ("echo --sessions 3 -c 2", "idle"),
        ("echo --protocol all", "one revision"),
    ] {
        sandbox.run(&format!("load {options}"), &sandbox.stdio(json!({}))).exits(2).says(words);
    }
    sandbox.write("seatrial.yaml", "servers: {a: {command: a}, b: {command: b}}");
    sandbox.run("load echo", &[]).exits(2).says("-s");
    assert_eq!(calls(&sandbox).len(), 0);
}
