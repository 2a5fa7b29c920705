//! Getting and renewing tokens with nobody at the keyboard.

use std::{
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use seatrial_fixtures::eventually;
use serde_json::json;

use super::{
    provider::{Provider, RESOURCE_PATH, SECRET, page},
    stored, with_secret,
};
use crate::support::{Sandbox, signal, words};

const MANY_CALLS: &str =
    "tests:\n- {name: many, call: echo, args: {message: hi}, repeat: 12, concurrency: 4}\n";

#[test]
fn every_command_gets_in_with_client_credentials() {
    let (sandbox, provider) = (with_secret(), Provider::start(json!({})));
    sandbox.write("a.trial.yaml", MANY_CALLS);
    for line in [
        "list",
        "call echo message=hi",
        "check",
        "test",
        "lock",
        "diff",
        "fuzz --tool echo --cases 5",
        "init",
    ] {
        sandbox.run(&format!("{line} --client-id ci"), &provider.target()).exits(0);
    }
    let [form] = &provider.forms("/token")[..] else { panic!("the runs did not share one token") };
    assert_eq!((&form["resource"], form["scope"].as_str()), (&provider.url, "read"));
    sandbox.run("list", &[]).exits(0);
    let through =
        [words(["--", env!("CARGO_BIN_EXE_seatrial"), "proxy", "--client-id", "ci"]), provider.target()]
            .concat();
    sandbox.run(&format!("call echo message=hi -e SEATRIAL_CLIENT_SECRET={SECRET}"), &through).exits(0);
}

#[test]
fn tokens_that_die_amid_parallel_requests_are_renewed_and_never_shown() {
    let script = json!({"on": {"tools/call": [crate::rules::set("/result/content", json!([{"type": "text", "text": "saw access-1 and refresh-1"}]))]}});
    let (sandbox, provider) = (with_secret(), Provider::behind(script, json!({"uses": 3}), |_| None));
    sandbox.write("a.trial.yaml", MANY_CALLS);
    let output = sandbox.run("test -v --record r.jsonl --client-id ci", &provider.target()).exits(0);
    let said = output.out + &output.err + &sandbox.read("r.jsonl");
    assert!(
        ["access-", "refresh-", SECRET].iter().all(|secret| !said.contains(secret))
            && said.contains("saw *** and ***"),
        "{said}"
    );
    assert!((5..=8).contains(&provider.state().issued), "{} tokens", provider.state().issued);
    assert!(!std::fs::read_to_string(&stored(&sandbox)[0]).unwrap().contains(SECRET));
}

#[test]
fn a_token_is_renewed_before_it_expires() {
    let (sandbox, provider) = (with_secret(), Provider::start(json!({"token": {"expires_in": "0.001"}})));
    sandbox.run("call echo message=hi --client-id ci", &provider.target()).exits(0);
    // None of them is ever refused, so only their age can be why there are several.
    assert!(provider.state().issued > 1);
}

#[test]
fn credentials_that_do_not_work_give_no_verdict_and_the_step_that_mends_it() {
    let cases = [
        (json!({"uses": 0}), SECRET, "refuses even a token that was just issued", 2),
        (json!({}), "wrong-secret", "Check the client id and the secret", 1),
        (json!({}), "", "Set SEATRIAL_CLIENT_SECRET", 0),
        (json!({"pages": {"/token": 503}}), SECRET, "gave no token: HTTP 503", 1),
        (json!({"token": {"access_token": "two\nlines"}}), SECRET, "its answer has no bearer token", 1),
        (
            json!({"resource": {"resource": "https://elsewhere.invalid/mcp"}}),
            SECRET,
            "must not go to this server",
            0,
        ),
        (json!({"issuer": {"issuer": "https://elsewhere.invalid"}}), SECRET, "that of another issuer", 0),
        (
            json!({"issuer": {"token_endpoint": "http://elsewhere.invalid/token"}}),
            SECRET,
            "not an https URL",
            0,
        ),
        (json!({"pages": {RESOURCE_PATH: 404}}), SECRET, "resource metadata was not found", 0),
    ];
    for (knobs, secret, words, token_requests) in cases {
        let (mut sandbox, provider) = (Sandbox::new(), Provider::start(knobs));
        sandbox.env.push(("SEATRIAL_CLIENT_SECRET", secret.into()));
        sandbox.write("a.trial.yaml", "isolation: test\ntests:\n- {name: a, list: tools}\n- {name: b, list: tools, expect: {http_status: 401}}");
        let report = sandbox
            .run("test -j 1 --client-id ci --format json", &provider.target())
            .exits(3)
            .says(words)
            .json();
        assert!(
            report["cases"].as_array().unwrap().iter().all(|case| case["status"] == "error"),
            "{report:#}"
        );
        assert_eq!(provider.forms("/token").len(), token_requests, "{words}");
    }
}

#[test]
fn a_lapse_in_the_middle_of_a_run_fails_nothing() {
    for line in ["test", "fuzz --tool echo", "check"] {
        let issued = Mutex::new(0);
        let only_once = move |request: &seatrial_fixtures::http::Request| {
            let mut issued = issued.lock().unwrap();
            *issued += usize::from(request.target == "/token");
            (request.target == "/token" && *issued > 1)
                .then(|| page(401, &[], json!({"error": "invalid_client"})))
        };
        let (sandbox, provider) = (with_secret(), Provider::behind(json!({}), json!({"uses": 5}), only_once));
        sandbox.write("a.trial.yaml", MANY_CALLS);
        sandbox.run(&format!("{line} --client-id ci"), &provider.target()).exits(3).says("invalid_client");
    }
}

#[test]
fn a_slow_authorization_server_is_not_the_servers_hang() {
    let slow = |request: &seatrial_fixtures::http::Request| {
        (request.target == "/token").then(|| std::thread::sleep(std::time::Duration::from_millis(2500)));
        None
    };
    let provider = Provider::behind(json!({}), json!({}), slow);
    with_secret().run("list --client-id ci --timeout 2s --start-timeout 2s", &provider.target()).exits(0);
}

#[test]
fn parallel_processes_share_a_rotating_refresh_token() {
    let (home, provider) = (Sandbox::new(), Provider::start(json!({"uses": [20]})));
    let start = |_| {
        let mut sandbox = Sandbox::new();
        sandbox.env = vec![
            ("XDG_STATE_HOME", home.path(".state").display().to_string()),
            ("SEATRIAL_REFRESH_TOKEN", "refresh-0".into()),
        ];
        sandbox.write("a.trial.yaml", MANY_CALLS);
        (sandbox.command("test --client-id ci", &provider.target()).spawn().unwrap(), sandbox)
    };
    for (child, sandbox) in Vec::from_iter((0..3).map(start)) {
        sandbox.finish(child).exits(0);
    }
    assert_eq!(provider.forms("/token").len(), 2, "one to begin with, and one renewal");
    let [own, successor] = &stored(&home)[..] else { panic!("not an entry and a successor") };
    let modes = [own, successor, own.parent().unwrap()]
        .map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o600, 0o600, 0o700]);
}

#[test]
fn a_signal_during_a_renewal_does_not_lose_the_new_refresh_token() {
    let (gate, is_asked) = (Arc::new(Mutex::new(())), Arc::new(Mutex::new(false)));
    let (closed, held) = (gate.lock().unwrap(), (gate.clone(), is_asked.clone()));
    let provider = Provider::behind(json!({}), json!({}), move |request| {
        if request.target == "/token" {
            *held.1.lock().unwrap() = true;
            drop(held.0.lock());
        }
        None
    });
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("SEATRIAL_REFRESH_TOKEN", "refresh-0".into()));
    let child = sandbox.command("list -v --client-id ci", &provider.target()).spawn().unwrap();
    eventually("the renewal is under way", || *is_asked.lock().unwrap());
    signal(child.id(), libc::SIGTERM);
    eventually("it is stopping", || sandbox.read(".err").contains("* closed"));
    drop(closed);
    sandbox.finish(child).exits(143);
    assert!(std::fs::read_to_string(&stored(&sandbox)[0]).unwrap().contains("refresh-1"));
}

#[test]
fn a_secret_goes_to_one_authorization_server_and_a_token_to_one_origin() {
    let (sandbox, other) = (with_secret(), Provider::start(json!({})));
    sandbox
        .run(&format!("list --client-id ci --issuer {}/elsewhere", other.origin()), &other.target())
        .exits(3)
        .says("allows only");
    let own = Provider::start(json!({}));
    sandbox
        .write("seatrial.yaml", format!("servers:\n  a: {{url: {}}}\n  b: {{url: {}}}", own.url, other.url));
    sandbox.run("list --client-id ci", &[]).exits(3).says("has used the same secret at");
    let elsewhere = other.url.clone();
    let redirecting = Provider::behind(json!({}), json!({}), move |request| {
        (request.target == "/mcp" && request.headers.contains_key("authorization"))
            .then(|| page(307, &[("Location", &elsewhere)], json!({})))
    });
    sandbox.run("list --client-id ci", &redirecting.target()).exits(3);
    assert!(
        other
            .state()
            .requests
            .iter()
            .all(|request| !request.headers.contains_key("authorization") && request.target != "/token")
    );
}

#[test]
fn a_bare_origin_is_sent_as_the_resource_just_as_it_is_written() {
    let provider = Provider::start(
        json!({"resource": {"resource": "$", "authorization_servers": ["$/"]}, "issuer": {"authorization_endpoint": null}}),
    );
    with_secret().run("list --client-id ci", &provider.target()).exits(0);
    assert_eq!(provider.forms("/token")[0]["resource"], provider.origin());
}

#[test]
fn a_token_command_is_run_again_after_a_401_and_its_failures_are_told() {
    let (sandbox, provider) = (Sandbox::new(), Provider::start(json!({"status": {"made-2": 200}})));
    let with_command = |script: &str| {
        sandbox.write(
            "seatrial.yaml",
            json!({"servers": {"a": {"url": provider.url, "auth": {"token_command": ["sh", "-c", script]}}}})
                .to_string(),
        );
        sandbox.run("list -v --start-timeout 3s", &[])
    };
    let output = with_command("echo >> runs; echo made-$(($(wc -l < runs)))").exits(0);
    assert!(!output.err.contains("made-") && sandbox.read("runs") == "\n\n", "{output:?}");
    with_command(r#"echo '{"access_token": "made-2"}'"#).exits(0);
    with_command("echo not logged in >&2; exit 4").exits(3).says("stderr: not logged in");
    with_command("echo two words").exits(3).says("something else than one token");
    with_command("sleep 100 & echo pid $! >> journal; wait").exits(3).says("did not end within 3 s");
}

#[test]
fn mistakes_in_the_settings_are_named_at_their_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("key.pem", "ssh-rsa AAAA");
    for (auth, words) in [
        ("{client: a}", "seatrial.yaml:4: unknown key `client` in `auth`"),
        ("{client_secret: abcdefg}", "`client_secret` needs a `client_id`"),
        ("{client_id: a, token_command: b}", "but not both"),
        ("{client_id: a, client_secret: \"${UNSET_SECRET}\"}", "UNSET_SECRET"),
        ("{client_id: a, private_key: key.pem}", "is not in PEM"),
        ("{redirect_uri: https://example.invalid/}", "on this machine"),
        ("{client_id: a}\n    headers: {Authorization: b}", "also has an Authorization header"),
    ] {
        sandbox.write(
            "seatrial.yaml",
            format!("servers:\n  a:\n    url: http://127.0.0.1:1/mcp\n    auth: {auth}"),
        );
        sandbox.run("list", &[]).exits(2).says(words);
    }
}

#[test]
fn a_rotating_refresh_token_serves_several_servers() {
    let (mut sandbox, first) = (Sandbox::new(), Provider::start(json!({})));
    let second = Provider::start(
        json!({"resource": {"authorization_servers": [first.origin()]}, "status": {"access-2": 200}}),
    );
    sandbox.env.push(("SEATRIAL_REFRESH_TOKEN", "refresh-0".into()));
    sandbox.run("list --client-id ci", &first.target()).exits(0);
    sandbox.run("list --client-id ci", &second.target()).exits(0);
    first.state().tokens.clear();
    sandbox.run("list --client-id ci", &first.target()).exits(0);
    sandbox.run("logout", &second.target()).exits(0);
    let spent = Vec::from_iter(first.forms("/token").into_iter().map(|form| form["refresh_token"].clone()));
    assert_eq!(spent, ["refresh-0", "refresh-1", "refresh-2"]);
    assert_eq!(stored(&sandbox).len(), 1, "only the first server's entry is left");
}

#[test]
fn a_scope_that_is_not_granted_is_asked_for_once_and_named() {
    let challenge = [("WWW-Authenticate", r#"Bearer error="insufficient_scope", scope="write""#)];
    let provider = Provider::behind(json!({}), json!({"token": {"scope": "read"}}), move |request| {
        (request.body["method"] == "tools/call").then(|| page(403, &challenge, json!({})))
    });
    let sandbox = with_secret();
    let tests = (0..5).map(|at| format!("- {{name: t{at}, call: echo, expect: {{http_status: 403}}}}\n"));
    sandbox.write("a.trial.yaml", format!("tests:\n{}", tests.collect::<String>()));
    sandbox.run("test --client-id ci", &provider.target()).exits(0);
    assert_eq!(provider.forms("/token").len(), 2);
    sandbox.run("fuzz --tool echo --client-id ci", &provider.target()).exits(3).says("login --scope write");
    sandbox.run("check --tool echo --client-id ci", &provider.target()).says("login --scope write");
}

#[test]
fn the_secret_is_shown_in_whichever_way_the_server_wants_of_this_client() {
    for (wanted, tries) in [("client_id=ci", 2), ("client_secret=open-sesame", 3)] {
        let knobs = json!({
            "issuer": {"token_endpoint_auth_methods_supported": ["client_secret_post", "client_secret_basic"]},
            "status": {"given-token": 200},
        });
        let asked = Arc::new(Mutex::new(0));
        let counter = asked.clone();
        let provider = Provider::behind(json!({}), knobs, move |request| {
            (request.target == "/token").then(|| {
                *counter.lock().unwrap() += 1;
                match request.text.contains(wanted) {
                    true => page(200, &[], json!({"access_token": "given-token"})),
                    false => page(
                        401,
                        &[],
                        json!({"error": "unauthorized_client", "error_description": "Missing client_id"}),
                    ),
                }
            })
        });
        with_secret().run("list --client-id ci", &provider.target()).exits(0);
        assert_eq!(*asked.lock().unwrap(), tries);
    }
}

#[test]
fn a_result_that_echoes_our_token_is_printed_without_it() {
    let provider = Provider::start(json!({}));
    let output = with_secret().run("call echo message=access-1 --client-id ci", &provider.target()).exits(0);
    assert!(output.out.contains("***") && !output.out.contains("access-1"), "{output:?}");
}

#[test]
fn the_advice_names_the_server_as_the_user_did() {
    let (sandbox, provider) = (Sandbox::new(), Provider::start(json!({})));
    sandbox.write("seatrial.yaml", json!({"servers": {"prod": {"url": provider.url}}}).to_string());
    sandbox.run("list", &[]).exits(3).says("run `seatrial login -s prod`");
    let challenge = json!({"WWW-Authenticate": "Bearer resource_metadata=x"});
    let started = sandbox.http(json!({"on": {"*": [{"http": {"status": 401, "headers": challenge}}]}}));
    sandbox.run("list", &started).exits(3).says("add `--login` to the command");
    let proxy = crate::standins::peers::Site::start("proxy", &provider.target());
    sandbox.run("list", &proxy.url("/mcp")).exits(3);
    proxy.stop().says(&format!("run `seatrial login --url {}`", provider.url));
    provider.turn("pages", json!({RESOURCE_PATH: 503}));
    sandbox
        .run("check", &[])
        .exits(3)
        .says("no such token to try, since the server's resource metadata could not");
}
