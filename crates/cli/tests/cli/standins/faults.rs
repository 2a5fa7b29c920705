use seatrial_fixtures::eventually;
use serde_json::{Value, json};

use super::{
    ERAS, call, echo, lines_of,
    peers::{Peer, Response, Site},
    request, stateless, text_of,
};
use crate::support::Sandbox;

const DATA: &str = r#"{"id":7,"name":"tea"}"#;

fn report(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("r.json")).unwrap()
}

#[test]
fn each_kind_does_what_it_says_and_none_is_blamed_on_the_server() {
    type Holds = fn(&[String]) -> bool;
    let kinds: [(&str, bool, Holds); 14] = [
        ("timeout", false, |got| got.is_empty()),
        ("error,code=-32000,message=Busy,sorry", false, |got| {
            got[0].contains(r#""code":-32000,"message":"Busy,sorry""#)
        }),
        ("tool-error", false, |got| got[0].contains(r#""isError":true"#)),
        ("http-status,status=429", false, |got| got[0].contains("HTTP 429")),
        ("hide-tool,tool=ec*", false, |got| got[0].contains("Unknown tool: echo")),
        ("drop-reply", true, |got| got.is_empty()),
        ("corrupt", true, |got| !text_of(&got[0].parse().unwrap()).contains("tea")),
        ("reshape,how=drop,field=id", true, |got| text_of(&got[0].parse().unwrap()) == r#"{"name":"tea"}"#),
        ("reshape,how=rename,field=na*", true, |got| {
            text_of(&got[0].parse().unwrap()) == r#"{"id":7,"name_v2":"tea"}"#
        }),
        ("reshape,how=retype,field=id", true, |got| {
            text_of(&got[0].parse().unwrap()) == r#"{"id":"7","name":"tea"}"#
        }),
        ("malformed", true, |got| got[0].contains("tea") && got[0].parse::<Value>().is_err()),
        ("truncate", true, |got| got[0].parse::<Value>().is_err_and(|error| error.is_eof())),
        ("oversize,size=1MiB", true, |got| {
            got[0].len() > 1 << 20 && text_of(&got[0].parse().unwrap()) == DATA
        }),
        ("duplicate", true, |got| got.len() == 2 && got[0] == got[1]),
    ];
    for (fault, runs, holds) in kinds {
        let sandbox = Sandbox::new();
        let mut peer = Peer::open(
            &sandbox,
            &format!("proxy --record r.jsonl --fault {fault}"),
            &sandbox.stdio(json!({})),
        );
        peer.send(echo(1, DATA));
        eventually("the fault has struck", || sandbox.read("r.jsonl").contains(r#""fault":"#));
        peer.send(request(2, "ping"));
        let lines = std::iter::from_fn(|| String::from_utf8(peer.line()?).ok());
        let got: Vec<_> = lines.take_while(|line| !line.contains(r#""id":2"#)).collect();
        assert!(holds(&got), "{fault}: {got:?}");
        let kind = fault.split(',').next().unwrap();
        peer.leave().exits(0).says(&format!("fault: {kind} on tools/call echo")).says("1 fault with --seed");
        assert_eq!(sandbox.journal.received("tools/call").len(), usize::from(runs), "{fault}");
        assert!(
            lines_of(&sandbox, "r.jsonl")
                .iter()
                .any(|line| line["fault"] == kind && line["from"] == "server"),
            "{fault}"
        );
    }
}

#[test]
fn over_http_they_strike_whatever_is_behind_the_proxy() {
    let sandbox = Sandbox::new();
    let faults = [
        "http-status,status=401",
        "http-status,status=429,retry-after=3",
        "disconnect",
        "corrupt",
        "duplicate",
        "drop-reply",
        "timeout",
    ];
    let line: String = faults.iter().map(|fault| format!(" --fault {fault},times=1")).collect();
    for server in
        [sandbox.stdio(json!({})), sandbox.remote(json!({})), sandbox.remote(json!({"stream": true}))]
    {
        let site = Site::start(&format!("proxy --format json{line}"), &server);
        let post = |message: &str| site.post(&stateless(echo(1, message)));
        let [refused, limited] = ["a", "b"].map(|message| Response::read(post(message)));
        assert!(refused.status == 401 && refused.header("www-authenticate").is_some());
        assert_eq!((limited.status, limited.header("retry-after")), (429, Some("3".into())));
        assert_eq!(Response::read(post("c")).status, 0);
        assert_ne!(text_of(&Response::read(post("tea")).next()), "tea");
        assert_eq!(Response::read(post("twice")).text().matches("twice").count(), 2);
        for (kind, message) in [("drop-reply", "d"), ("timeout", "e")] {
            let _waiting = post(message);
            eventually("it strikes", || site.sandbox.read(".err").contains(&format!("fault: {kind}")));
        }
        assert_eq!(text_of(&Response::read(post("sound")).next()), "sound");
        let report = site.stop().finds(&[]).json();
        let outcomes: Vec<_> =
            report["faults"].as_array().unwrap().iter().map(|fault| fault["outcome"].clone()).collect();
        assert_eq!(
            outcomes,
            ["gave-up", "gave-up", "gave-up", "gave-up", "carried-on", "cancelled", "cancelled"]
        );
    }
}

#[test]
fn a_late_reply_holds_up_no_other_and_a_disconnect_ends_stdio() {
    let sandbox = Sandbox::new();
    let line = "proxy --stop-timeout 100ms --fault latency,delay=1h,jitter=1m,tool=echo --fault latency,delay=5ms --fault disconnect,tool=getenv";
    let mut peer = Peer::open(&sandbox, line, &sandbox.stdio(json!({})));
    peer.send(echo(1, "late"));
    assert_eq!(peer.ask(call(2, "mirror", json!({})))["id"], 2);
    peer.send(call(3, "getenv", json!({})));
    assert_eq!(peer.line(), None);
    peer.leave().exits(0);
}

#[test]
fn a_seed_repeats_the_faults_whatever_comes_between() {
    let sandbox = Sandbox::new();
    let struck = |seed: u64, interleaves: bool| {
        let mut peer = Peer::open(
            &sandbox,
            &format!("proxy --seed {seed} --fault error,rate=30%"),
            &sandbox.stdio(json!({})),
        );
        let struck = (1..=200).filter(|id| {
            interleaves.then(|| peer.ask(call(id + 1000, "mirror", json!({}))));
            peer.ask(echo(*id, "a"))["error"].is_object()
        });
        let struck: Vec<_> = struck.collect();
        peer.leave().says(&format!("--seed {seed}"));
        struck
    };
    let first = struck(7, false);
    assert!(
        (40..80).contains(&first.len()) && first == struck(7, true) && first != struck(8, false),
        "{first:?}"
    );
}

#[test]
fn keys_narrow_the_scope() {
    let sandbox = Sandbox::new();
    sandbox.write("faults.yaml", "faults:\n  - {kind: error, after: 1, times: 2}\n  - error,method=prompts/*\n  - hide-tool,tool=mirror,after=1\n  - timeout,tool=typo");
    let mut peer = Peer::open(&sandbox, "proxy --faults faults.yaml", &sandbox.stdio(json!({})));
    assert_eq!(
        [1, 2, 3, 4].map(|id| peer.ask(echo(id, "a"))["error"].is_object()),
        [false, true, true, false]
    );
    assert!(peer.ask(request(5, "prompts/list"))["error"].is_object());
    assert_eq!(
        [6, 7].map(|id| peer.ask(request(id, "tools/list")).to_string().contains("mirror")),
        [true, false]
    );
    peer.leave().says("the fault timeout for typo never struck");
}

#[test]
fn it_says_how_the_client_coped() {
    let sandbox = Sandbox::new();
    let line = "proxy --report json=r.json --fail-on warning --fault timeout,times=1 --fault error,times=2 --fault drop-reply,tool=echo,after=4,times=1 --fault drop-reply,tool=mirror,times=1";
    let mut peer = Peer::open(&sandbox, line, &sandbox.stdio(json!({})));
    peer.ask(request(1, "tools/list"));
    peer.send(echo(2, "retried"));
    peer.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}}));
    for (id, message) in [(3, "retried"), (4, "given up"), (5, "retried")] {
        peer.ask(echo(id, message));
    }
    for (id, tool) in [(6, "echo"), (8, "mirror")] {
        peer.send(call(id, tool, json!({"message": "lost"})));
        assert_eq!(peer.ask(call(id + 1, tool, json!({"message": "lost"})))["id"], id + 1);
    }
    peer.leave()
        .exits(1)
        .says("timeout on tools/call echo: cancelled after")
        .says("gave up without")
        .says("called `mirror` again");
    let report = report(&sandbox);
    let facts = |fault: &Value| {
        json!([fault["outcome"], fault["retries_ms"].as_array().unwrap().len(), fault["repeated_write"]])
    };
    let facts: Value = report["faults"].as_array().unwrap().iter().map(facts).collect();
    assert_eq!(
        facts,
        json!([["retried", 2, false], ["gave-up", 0, false], ["retried", 1, false], ["retried", 1, true]])
    );
    assert_eq!(
        (&report["findings"][0]["rule"], &report["findings"][1]),
        (&json!("client/repeated-write"), &Value::Null)
    );
    assert!(sandbox.journal.received("notifications/cancelled").is_empty());
}

#[test]
fn what_reads_a_recording_gets_the_genuine_replies_only() {
    let sandbox = Sandbox::new();
    let mut peer = Peer::open(
        &sandbox,
        "proxy --record r.jsonl --fault tool-error,times=1 --fault corrupt",
        &sandbox.stdio(json!({})),
    );
    assert!([1, 2].into_iter().all(|id| text_of(&peer.ask(echo(id, DATA))) != DATA));
    peer.leave();
    sandbox
        .run("lock --sample r.jsonl", &sandbox.stdio(json!({})))
        .exits(0)
        .says("results of echo: 1 sample\n");
    for era in ERAS {
        let more = [vec![format!("message:={}", json!(DATA))], super::through("mock r.jsonl", &[])].concat();
        sandbox.run(&format!("call echo --protocol {era}"), &more).exits(0).says("tea");
    }
}

#[test]
fn a_fault_that_is_written_wrong_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.yaml", "- kind: latency\n  dealy: 1s\n- nonsense");
    for (options, cause) in [
        ("--fault timout", "did you mean `timeout`?"),
        ("--fault error,rat=1", "did you mean `rate`?"),
        ("--fault timeout,delay=1s", "the keys of timeout are"),
        ("--fault error,rate=30", "from 0 to 1"),
        ("--fault latency,200ms", "not key=value"),
        ("--fault hide-tool", "needs the tool"),
        ("--fault http-status,status=200", "from 400 to 599"),
        ("--faults bad.yaml", "bad.yaml:2: unknown key `dealy`"),
        ("--faults bad.yaml", "bad.yaml:3: there is no fault"),
        ("--report json=-", "stdout is the client's"),
        ("--protocol 2025-11-25", "no place here"),
    ] {
        sandbox.run(&format!("proxy {options}"), &sandbox.stdio(json!({}))).exits(2).says(cause);
    }
    assert!(sandbox.journal.pids().is_empty());
}

#[test]
fn a_late_reply_that_the_client_did_not_wait_for_was_not_taken() {
    let sandbox = Sandbox::new();
    let site = Site::start("proxy --format json --fault latency,delay=1h", &sandbox.stdio(json!({})));
    let session = site.open_session();
    let [left, _waiting] = [1, 2].map(|id| {
        let socket =
            site.send("POST /mcp", &[("Mcp-Session-Id", &session)], &echo(id, &id.to_string()).to_string());
        eventually("it arrives", || sandbox.journal.received("tools/call").len() == id as usize);
        socket
    });
    drop(left);
    site.in_session(&session, &request(3, "ping"));
    let report = site.stop().json();
    assert_eq!(report["faults"][0]["outcome"], "cancelled");
    assert_ne!(report["faults"][1]["outcome"], "carried-on");
}
