//! Every reply is judged.

use std::sync::atomic::{AtomicU64, Ordering};

use seatrial_fixtures::{Page, http::spawn_behind};
use serde_json::{Value, json};

use super::{calls, failures, load, on_call};
use crate::{rules::set, support::Sandbox};

const TEN: &str = "echo message=m{{index}} -n 10 -c 2";

fn on_third(action: Value) -> Value {
    on_call(json!([{"when": ["m3", [action]]}]))
}

#[test]
fn each_failure_is_counted_once_by_its_kind() {
    let said = |text: &str| {
        set(
            "/result",
            json!({"isError": true, "content": [{"type": "text", "text": text}], "resultType": "complete"}),
        )
    };
    let cases = [
        (said("no such order"), false, "tool_error"),
        (said("Rate limit exceeded"), false, "rate_limited"),
        (json!({"fail": -32603}), false, "protocol_error"),
        (set("/result/content", json!("text")), false, "protocol_error"),
        (json!("reply"), false, "duplicated"),
        (json!("silent"), false, "lost"),
        (json!("hang_up"), true, "lost"),
        (json!({"http": {"status": 429}}), true, "rate_limited"),
        (json!({"http": {"status": 502}}), true, "protocol_error"),
    ];
    for (action, is_http, kind) in cases {
        let (sandbox, script) = (Sandbox::new(), on_third(action.clone()));
        let target = if is_http { sandbox.remote(script) } else { sandbox.stdio(script) };
        let report = load(&sandbox, &format!("{TEN} --timeout 3s"), &target).exits(1).json();
        assert_eq!(
            (failures(&report), &report["stats"]["requests"]),
            (json!({kind: 1}), &json!(10)),
            "{action}"
        );
        assert_eq!([&report["stats"]["errors"], &report["stats"]["tools"]["echo"]["errors"]], [1, 1]);
    }
}

#[test]
fn timeouts_are_in_the_latency() {
    let sandbox = Sandbox::new();
    let options = "echo message=a -n 2 --timeout 1s --stop-timeout 100ms";
    let report = load(&sandbox, options, &sandbox.stdio(on_call(json!(["silent"])))).exits(1).json();
    assert!(
        failures(&report) == json!({"timeout": 2})
            && report["stats"]["latency_ms"]["p50"].as_f64().unwrap() >= 999.0
    );
}

#[test]
fn only_a_threshold_that_covers_a_failure_allows_it() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(on_third(json!({"fail": -32603})));
    for (threshold, code) in [
        ("errors<11%", 0),
        ("errors<10%", 1),
        ("errors<=10%", 0),
        ("echo:errors<2", 0),
        ("protocol_errors<=1", 0),
        ("rate_limited<50%", 1),
        ("p99<30s", 1),
    ] {
        sandbox
            .run(&format!("load {TEN} --require {threshold} --report junit=r.xml"), &target)
            .exits(code)
            .says("error -32603");
        assert_eq!(sandbox.read("r.xml").contains("<failure"), code == 1);
    }
    let broken = sandbox.stdio(on_call(json!([{"fail": -32603}])));
    sandbox.run(&format!("load {TEN} --require errors<=100%"), &broken).exits(3).says("none did");
}

#[test]
fn a_reply_that_went_to_the_wrong_caller_is_caught_but_a_mere_number_is_not() {
    let answering = |text: fn(u64, u64) -> String| {
        let arrivals = AtomicU64::new(0);
        vec![spawn_behind(json!({"era": "handshake"}), move |request| {
            let index: u64 = request.body["params"]["arguments"]["message"].as_str()?.parse().unwrap();
            let result = json!({"content": [{"type": "text", "text": text(index, arrivals.fetch_add(1, Ordering::Relaxed))}]});
            let body = json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}).to_string();
            Some(Page {
                status: 200,
                headers: [("Content-Type".into(), "application/json".into())].into(),
                body,
            })
        })]
    };
    let (sandbox, options) = (Sandbox::new(), "echo message={{index}} -n 10");
    let crossing = answering(|index, _| format!("order {}", if index < 10 { index & !1 } else { index }));
    assert_eq!(failures(&load(&sandbox, options, &crossing).exits(1).json()), json!({"crossed": 5}));
    load(&sandbox, options, &answering(|index, _| format!("page {}", index.min(4))))
        .exits(0)
        .says("not counted as crossed");
    let counting =
        answering(|_, arrival| format!("visitor {}", if arrival < 10 { arrival & !1 } else { arrival }));
    load(&sandbox, &format!("{options} -c 1"), &counting).exits(0).says("not counted as crossed");
    load(&sandbox, options, &answering(|_, _| "done".into())).exits(0).says("would not show");
}

#[test]
fn a_server_that_dies_ends_the_run_with_the_figures_so_far() {
    for is_http in [false, true] {
        let (sandbox, script) = (
            Sandbox::new(),
            on_call(json!([{"when": ["m30", [{"stderr": "out of memory\n"}, {"exit": 7}]]}])),
        );
        let target = if is_http { sandbox.http(script) } else { sandbox.stdio(script) };
        let output =
            load(&sandbox, "echo message=m{{index}} -d 1h -c 1 --warmup 0 --require errors<50%", &target);
        let stats = output.exits(1).finds(&["process/crash"]).says("out of memory").json()["stats"].take();
        assert!(
            stats["requests"].as_u64().unwrap() >= 31 && stats["errors"].as_u64().unwrap() >= 1,
            "{stats}"
        );
    }
}

#[test]
fn no_server_and_refused_credentials_give_no_verdict() {
    let sandbox = Sandbox::new();
    let report = load(&sandbox, TEN, &sandbox.stdio(json!({"start": [{"exit": 1}]}))).exits(3).json();
    assert_eq!(
        (&report["stats"]["requests"], &report["stats"]["latency_ms"]["p99"]),
        (&json!(0), &Value::Null)
    );
    let lapsing = sandbox.remote(on_third(json!({"http": {"status": 401}})));
    let report = load(&sandbox, "echo message=m{{index}} -n 1000 -c 1", &lapsing).exits(3).json();
    assert_eq!((&report["stats"]["errors"], calls(&sandbox).len()), (&json!(0), 4));
}

#[test]
fn a_servers_words_stay_text_and_secrets_stay_out() {
    let sandbox = Sandbox::new();
    let result =
        json!({"isError": true, "content": [{"type": "text", "text": "\u{1b}[2J bad key hunter2-secret"}]});
    let output = sandbox.run(
        "load echo message=a -n 2 -e API_KEY=hunter2-secret --report json=r.json",
        &sandbox.stdio(on_call(json!([set("/result", result)]))),
    );
    assert!(
        !output.exits(1).says("bad key ***").out.contains('\u{1b}')
            && !sandbox.read("r.json").contains("hunter2")
    );
}

#[test]
fn a_secret_with_the_index_in_it_stays_out() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(on_call(json!([{"write": "stray\n"}, "silent"])));
    let output = load(
        &sandbox,
        r#"echo --args {"message":"a","password":"hunter2-{{index}}"} -n 1 --timeout 1s"#,
        &target,
    );
    assert!(!output.exits(1).says("password").out.contains("hunter2"));
}

#[test]
fn a_wrong_answer_fails_the_run_from_the_warm_up_or_the_step_that_broke() {
    let sandbox = Sandbox::new();
    for (action, code) in
        [(json!("reply"), 1), (set("/result/content", json!("text")), 1), (json!({"fail": -32603}), 0)]
    {
        for options in
            ["--rate 50 -d 100ms --warmup 200ms", "--ramp=2x -d 100ms --warmup 0 --require p99<30s"]
        {
            let output = sandbox.run(
                &format!("load echo message=m{{{{index}}}} {options}"),
                &sandbox.stdio(on_third(action.clone())),
            );
            assert_eq!(output.exits(code).out.contains("broken right answers"), code == 1);
        }
    }
}

#[test]
fn one_slow_reply_does_not_make_later_lost_ones_timeouts() {
    let sandbox = Sandbox::new();
    let script = on_call(json!([{"when": ["m0", [{"sleep": 1100}]]}, {"when": ["m16", ["silent"]]}]));
    let output =
        load(&sandbox, "echo message=m{{index}} --rate 5 -n 20 --timeout 2s", &sandbox.stdio(script));
    assert_eq!(failures(&output.exits(1).json()), json!({"lost": 1}));
}

#[test]
fn no_threshold_excuses_a_server_that_hangs_for_good() {
    let sandbox = Sandbox::new();
    let options = "echo message=m{{index}} -n 4 -c 1 --timeout 1s --require errors<50% --stop-timeout 100ms";
    let stats = load(&sandbox, options, &sandbox.stdio(on_third(json!("silent"))))
        .exits(0)
        .says("1 timeout in a row")
        .json()["stats"]
        .take();
    assert_eq!((stats["per_second"].as_f64().unwrap() > 0.0, &stats["errors"]), (true, &json!(1)));
    let wedged = json!({"on": {"*": [{"when": ["m3", ["silent"]]}, {"after": ["m3", ["silent"]]}]}});
    load(&sandbox, options, &sandbox.stdio(wedged)).exits(1).says("answered nothing for 15 s");
}

#[test]
fn requests_wait_outside_a_server_that_does_not_read() {
    let sandbox = Sandbox::new();
    sandbox.write("big.json", json!({"message": "x".repeat(600_000)}).to_string());
    let mut target = sandbox.stdio(json!({"era": "handshake"}));
    // It passes on the opening exchange and the listing, and reads no further.
    let deaf = r#"(for n in 1 2 3; do read -r line; printf '%s\n' "$line"; done; exec sleep 60) | "$0" "$@""#;
    target.splice(1..1, ["sh", "-c", deaf].map(String::from));
    let options = "echo --args @big.json -n 12 -c 12 --timeout 1s --stop-timeout 100ms --protocol 2025-11-25 --record r.jsonl";
    assert_eq!(failures(&load(&sandbox, options, &target).exits(1).json()), json!({"timeout": 12}));
    assert!((1..=4).contains(&sandbox.read("r.jsonl").lines().filter(|line| line.len() > 600_000).count()));
}
