//! The rules of authorization, each on a server that breaks it alone.

use serde_json::{Value, json};

use super::{
    at_the_keyboard,
    provider::{ISSUER_PATH, Provider, RESOURCE_PATH, page},
    with_secret,
};
use crate::support::{Output, Sandbox};

const NEWEST: &str = "2026-07-28";
const JWT: &str = "eyJx.eyJ5.signed";

/// The rule, its severity, the revision, and how the server is bent.
fn rows() -> Vec<(&'static str, &'static str, &'static str, Value)> {
    let without_pointer = json!({"challenge": "Bearer scope=read"});
    vec![
        ("auth/no-token-401", "error", NEWEST, json!({"status": {"": 400}})),
        ("auth/no-token-401", "error", "2025-11-25", json!({"trusts_sessions": true})),
        ("auth/bad-token-401", "error", NEWEST, json!({"status": {"seatrial-made-up": 200}})),
        ("auth/bad-token-401", "error", NEWEST, json!({"status": {"seatrial-made-up": 500}})),
        ("auth/bad-token-401", "error", NEWEST, json!({"status": {"expired-token": 200}})),
        (
            "auth/bad-token-401",
            "error",
            NEWEST,
            json!({"token": {"access_token": JWT}, "status": {"eyJx.eyJ5.AAAAAA": 200}}),
        ),
        ("auth/query-token-ignored", "error", NEWEST, json!({"reads_query": true})),
        ("auth/audience-checked", "error", NEWEST, json!({"status": {"foreign-token": 200}})),
        ("auth/insufficient-scope-403", "error", "2025-06-18", json!({"status": {"narrow-token": 401}})),
        ("auth/insufficient-scope-403", "warning", NEWEST, json!({"status": {"narrow-token": 200}})),
        ("auth/insufficient-scope-challenge", "warning", NEWEST, json!({"scope_challenge": "Bearer"})),
        ("auth/challenge-points-to-metadata", "error", "2025-06-18", without_pointer),
        (
            "auth/metadata-discoverable",
            "error",
            NEWEST,
            json!({"challenge": "Bearer scope=read", "pages": {RESOURCE_PATH: 404}}),
        ),
        ("auth/metadata-shape", "error", NEWEST, json!({"resource": {"authorization_servers": []}})),
        (
            "auth/metadata-resource-matches",
            "error",
            NEWEST,
            json!({"resource": {"resource": "https://elsewhere.invalid/mcp"}}),
        ),
        ("auth/metadata-resource-matches", "warning", NEWEST, json!({"resource": {"resource": "$/other"}})),
        (
            "auth/challenge-names-scope",
            "note",
            NEWEST,
            json!({"challenge": format!("Bearer resource_metadata=${RESOURCE_PATH}")}),
        ),
        (
            "auth/no-offline-access",
            "warning",
            NEWEST,
            json!({"resource": {"scopes_supported": ["offline_access"]}}),
        ),
        ("auth/issuer-metadata-early", "warning", "2025-03-26", json!({"pages": {ISSUER_PATH: 404}})),
        ("auth/issuer-metadata", "error", NEWEST, json!({"pages": {ISSUER_PATH: 404}})),
        ("auth/issuer-metadata", "error", NEWEST, json!({"issuer": {"issuer": "$/other"}})),
        ("auth/issuer-metadata", "warning", NEWEST, json!({"issuer": {"issuer": "$/"}})),
        (
            "auth/issuer-https",
            "error",
            NEWEST,
            json!({"issuer": {"authorization_endpoint": "http://elsewhere.invalid/authorize"}}),
        ),
        (
            "auth/pkce-advertised",
            "error",
            NEWEST,
            json!({"issuer": {"code_challenge_methods_supported": ["plain"]}}),
        ),
        (
            "auth/dynamic-registration",
            "note",
            "2025-06-18",
            json!({"issuer": {"registration_endpoint": null}}),
        ),
        (
            "auth/client-id-documents",
            "note",
            NEWEST,
            json!({"issuer": {"client_id_metadata_document_supported": null}}),
        ),
        (
            "auth/iss-returned",
            "note",
            NEWEST,
            json!({"issuer": {"authorization_response_iss_parameter_supported": null}}),
        ),
        (
            "auth/uses-oauth",
            "note",
            NEWEST,
            json!({"challenge": "Bearer", "pages": {RESOURCE_PATH: 404, ISSUER_PATH: 404}}),
        ),
    ]
}

pub fn tested_rules() -> Vec<&'static str> {
    rows()
        .into_iter()
        .map(|row| row.0)
        .chain(["auth/iss-advertised", "caching/public-is-not-personal", "tasks/owner-only"])
        .collect()
}

/// With the token in a header, so that faults of the metadata do not keep us out.
fn check_inside(provider: &Provider, token: &str, options: &str) -> Output {
    let sandbox = Sandbox::new();
    provider.state().tokens.extend([token, "other-user"].map(|token| (token.to_owned(), usize::MAX)));
    let odd = json!({"expired_token": "expired-token", "other_audience_token": "foreign-token", "narrow_token": "narrow-token", "other_user_token": "other-user"});
    let server =
        json!({"url": provider.url, "headers": {"Authorization": format!("Bearer {token}")}, "auth": odd});
    sandbox.write("seatrial.yaml", json!({"servers": {"a": server}}).to_string());
    sandbox.check(&format!("--probe-query-token {options}"), &[])
}

/// Less the note that every authorization server on loopback gets.
fn found(output: &Output) -> Vec<String> {
    let all = output
        .findings()
        .into_iter()
        .map(|finding| format!("{} {}", finding["severity"], finding["rule"]).replace('"', ""));
    all.filter(|finding| finding != "note auth/issuer-https").collect()
}

#[test]
fn each_rule_fires_alone() {
    for (rule, severity, revision, knobs) in rows() {
        let token = knobs["token"]["access_token"].as_str().unwrap_or("good-token").to_owned();
        let output = check_inside(&Provider::start(knobs), &token, &format!("--protocol {revision}"));
        assert_eq!(found(&output), [format!("{severity} {rule}")], "{}", output.brief());
        assert!(!output.out.contains(&token), "{}", output.out);
    }
}

#[test]
fn a_sound_server_breaks_none_in_any_revision() {
    let output = check_inside(&Provider::start(json!({})), JWT, "--protocol all").exits(0);
    assert_eq!(found(&output), [""; 0], "{}", output.brief());
    let bare = Provider::start(json!({"challenge": "Bearer scope=read", "resource": {"resource": "$"}}));
    let output =
        with_secret().check("--client-id ci", &bare.target()).exits(0).says("give `auth.expired_token`");
    assert_eq!(found(&output), [""; 0], "{}", output.brief());
}

#[test]
fn without_credentials_what_can_be_seen_is_judged_and_the_rest_is_named() {
    let sandbox = Sandbox::new();
    let output = sandbox
        .check("", &Provider::start(json!({})).target())
        .exits(3)
        .says("everything that needs a token");
    assert_eq!(found(&output), ["error connection/credentials"]);
    let open_door = Provider::start(json!({"status": {"seatrial-made-up": 200}}));
    sandbox.check("", &open_door.target()).exits(1).says("initialize with a made-up token got HTTP 200");
    let without_pkce = Provider::start(json!({"issuer": {"code_challenge_methods_supported": null}}));
    assert!(
        found(&sandbox.check("", &without_pkce.target()).exits(3))
            .contains(&"warning auth/pkce-advertised".into())
    );
    sandbox.check("--protocol 2025-11-25", &without_pkce.target()).exits(1);
    let down = Provider::start(json!({"pages": {ISSUER_PATH: 503}}));
    assert_eq!(
        found(&sandbox.check("", &down.target()).exits(3).says("could not be fetched")),
        ["error connection/credentials"]
    );
}

#[test]
fn a_server_that_protects_only_its_calls_is_judged_by_them() {
    let provider = Provider::start(json!({"status": {"": 200, "seatrial-made-up": 200}}));
    let output = check_inside(&provider, "good-token", "--tool echo")
        .exits(0)
        .says("nothing that was sent needs a token");
    assert_eq!(found(&output), [""; 0]);
    let provider =
        Provider::behind(json!({}), json!({"status": {"": 200, "seatrial-made-up": 200}}), |request| {
            let is_bare_call =
                request.body["method"] == "tools/call" && !request.headers.contains_key("authorization");
            is_bare_call.then(|| page(401, &[("WWW-Authenticate", "Bearer scope=read")], json!({})))
        });
    check_inside(&provider, "good-token", "--tool echo").exits(1).says("tools/call with a made-up token");
    Sandbox::new().check("--tool echo", &provider.target()).exits(1).says("tools/call with a made-up token");
}

#[test]
fn only_a_login_shows_an_iss_that_is_not_advertised() {
    let (sandbox, provider) = (
        Sandbox::new(),
        Provider::start(json!({"issuer": {"authorization_response_iss_parameter_supported": null}})),
    );
    at_the_keyboard(&sandbox, "login", &provider.target()).exits(0);
    assert_eq!(found(&sandbox.check("", &provider.target())), ["error auth/iss-advertised"]);
}

#[test]
fn a_public_result_and_a_task_are_tried_as_another_user() {
    let is_other = |request: &seatrial_fixtures::http::Request| {
        request.headers.get("authorization").is_some_and(|header| header == "Bearer other-user")
    };
    let answer = |request: &seatrial_fixtures::http::Request, result: Value| {
        page(200, &[], json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}))
    };
    let public = json!({"on": {"tools/list": [crate::rules::set("/result/cacheScope", json!("public"))]}});
    let personal = Provider::behind(public.clone(), json!({}), move |request| {
        is_other(request).then(|| answer(request, json!({"tools": []})))
    });
    assert_eq!(
        found(&check_inside(&personal, "good-token", "--protocol 2026-07-28")),
        ["warning caching/public-is-not-personal"]
    );
    assert_eq!(
        found(&check_inside(
            &Provider::behind(public, json!({}), |_| None),
            "good-token",
            "--protocol 2026-07-28"
        )),
        [""; 0]
    );

    let task = json!({"taskId": "t1", "status": "completed", "createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z", "ttl": 1000});
    let script = json!({
        "capabilities": {"tasks": {"requests": {"tools": {"call": {}}}}},
        "on": {
            "tools/list": [crate::rules::set("/result/tools/0/execution", json!({"taskSupport": "optional"}))],
            "tools/call": [{"when": ["\"task\"", [{"succeed": {"task": task}}]]}],
            "tasks/result": [{"succeed": {"content": []}}],
            "tasks/get": [{"when": ["t1", [{"succeed": task}]]}],
        },
    });
    for is_private in [false, true] {
        let provider = Provider::behind(script.clone(), json!({}), move |request| {
            (is_private && is_other(request)).then(|| page(404, &[], json!({})))
        });
        let output = check_inside(&provider, "good-token", "--protocol 2025-11-25 --tool echo");
        assert_eq!(
            found(&output).contains(&"error tasks/owner-only".into()),
            !is_private,
            "{}",
            output.brief()
        );
    }
}

#[test]
fn bad_tokens_are_also_tried_as_a_session_opens() {
    let provider = Provider::behind(json!({}), json!({"status": {"foreign-token": 200}}), |request| {
        let is_foreign =
            request.headers.get("authorization").is_some_and(|header| header.contains("foreign"));
        (is_foreign && request.body["method"] != "initialize").then(|| page(401, &[], json!({})))
    });
    let output = check_inside(&provider, "good-token", "--protocol 2025-11-25");
    assert_eq!(found(&output), ["error auth/audience-checked"]);
}

#[test]
fn a_scope_that_only_calls_need_is_tried_on_the_chosen_tool() {
    let provider = Provider::behind(json!({}), json!({"status": {"narrow-token": 200}}), |request| {
        let is_narrow = request.headers.get("authorization").is_some_and(|header| header.contains("narrow"));
        (is_narrow && request.body["method"] == "tools/call").then(|| page(403, &[], json!({})))
    });
    let output = check_inside(&provider, "good-token", "--protocol 2026-07-28 --tool echo");
    assert_eq!(found(&output), ["warning auth/insufficient-scope-challenge"]);
}

#[test]
fn a_server_with_a_key_is_not_held_to_the_authorization_server_beside_it() {
    let provider = Provider::start(json!({"challenge": "ApiKey", "pages": {RESOURCE_PATH: 404}}));
    assert_eq!(
        found(&check_inside(&provider, "good-token", "--protocol 2026-07-28")),
        ["note auth/uses-oauth"]
    );
}
