//! `login`, `logout` and `--login`.

use std::{io::Write, process::Stdio};

use seatrial_fixtures::eventually;
use serde_json::json;

use super::{
    addresses, at_the_keyboard, browse,
    provider::{Provider, RESOURCE_PATH, fields},
    stored,
};
use crate::support::Sandbox;

#[test]
fn a_login_is_used_renewed_and_revoked() {
    let (sandbox, provider) = (Sandbox::new(), Provider::start(json!({})));
    sandbox.run("list", &provider.target()).exits(3).says(&format!("seatrial login --url {}", provider.url));
    at_the_keyboard(&sandbox, "login", &provider.target()).exits(0).says("Logged in to");
    let asked = fields(addresses(&sandbox)[0].split_once('?').unwrap().1);
    assert_eq!(
        [&asked["code_challenge_method"], &asked["scope"], &asked["resource"]],
        ["S256", "read", &provider.url]
    );
    provider.state().tokens.clear();
    sandbox.run("list", &provider.target()).exits(0);
    sandbox.run("list --anonymous", &provider.target()).exits(3);
    sandbox.run("logout", &provider.target()).exits(0).says("revoked and removed");
    let revoked: Vec<_> = provider.forms("/revoke").into_iter().map(|form| form["token"].clone()).collect();
    assert_eq!((revoked, stored(&sandbox).len()), (vec!["refresh-2".to_owned(), "access-2".to_owned()], 0));
    sandbox.run("logout", &provider.target()).exits(0).says("No token is kept");
}

#[test]
fn a_login_that_cannot_be_renewed_or_read_says_what_to_do() {
    let (sandbox, provider) = (Sandbox::new(), Provider::start(json!({})));
    at_the_keyboard(&sandbox, "login", &provider.target()).exits(0);
    let mut state = provider.state();
    (state.issued, state.tokens) = (7, Default::default());
    drop(state);
    sandbox
        .run("list", &provider.target())
        .exits(3)
        .says("could not be renewed: invalid_grant")
        .says("run `seatrial login --url");
    let file = &stored(&sandbox)[0];
    std::fs::write(file, r#"{"format": 2}"#).unwrap();
    sandbox.run("list", &provider.target()).exits(3).says("has format 2");
    std::fs::write(file, "{").unwrap();
    at_the_keyboard(&sandbox, "login", &provider.target()).exits(0);
    provider.turn("pages", json!({"/revoke": 500}));
    sandbox.run("logout", &provider.target()).exits(3).says("stays valid until it expires");
    assert!(stored(&sandbox).is_empty());
}

#[test]
fn a_login_of_the_first_format_is_read() {
    let (sandbox, provider) = (Sandbox::new(), Provider::start(json!({"status": {"stored-token": 200}})));
    let entry = json!({
        "format": 1, "issuer": {"issuer": provider.origin()}, "resource": provider.url, "servers": [provider.url], "source": "login",
        "client": {"id": "a", "secret": null, "method": null}, "access_token": "stored-token", "refresh_token": null, "scopes": [],
        "obtained_at": 1, "expires_at": null, "returned_iss": null,
    });
    let port = provider.origin().rsplit(':').next().unwrap();
    sandbox.write(&format!(".state/seatrial/tokens/127.0.0.1_{port}_0.json"), entry.to_string());
    sandbox.run("list", &provider.target()).exits(0);
}

#[test]
fn an_unsafe_or_refused_login_sends_no_code() {
    for (knobs, words) in [
        (json!({"callback": {"iss": "$/", "error": "go_to_my_site"}}), "came back from the issuer"),
        (json!({"callback": {"iss": null}}), "with no `iss`"),
        (
            json!({"callback": {"code": null, "error": "access_denied"}}),
            "the login was refused: access_denied",
        ),
        (json!({"issuer": {"code_challenge_methods_supported": null}}), "does not list S256"),
        (json!({"issuer": {"authorization_endpoint": "file:///etc/passwd"}}), "not an https URL"),
        (json!({"issuer": {"registration_endpoint": null}}), "give its --client-id"),
    ] {
        let (sandbox, provider) = (Sandbox::new(), Provider::start(knobs));
        let output = at_the_keyboard(&sandbox, "login", &provider.target()).exits(3).says(words);
        assert!(provider.forms("/token").is_empty() && !output.err.contains("go_to_my_site"), "{output:?}");
    }
}

#[test]
fn the_client_is_a_named_one_then_a_document_then_a_registration() {
    let document = "https://app.invalid/client.json";
    for (options, knobs, id) in [
        (format!("--client-id own --client-metadata-url {document}"), json!({}), "own"),
        (format!("--client-metadata-url {document}"), json!({}), document),
        (
            format!("--client-metadata-url {document}"),
            json!({"issuer": {"client_id_metadata_document_supported": false}}),
            "registered",
        ),
        // As in 2025-03-26.
        (String::new(), json!({"challenge": "Bearer", "pages": {RESOURCE_PATH: 404}}), "registered"),
    ] {
        let provider = Provider::start(knobs);
        at_the_keyboard(&Sandbox::new(), &format!("login {options}"), &provider.target()).exits(0);
        assert_eq!(provider.forms("/token")[0]["client_id"], id);
    }
}

#[test]
fn a_stranger_at_the_callback_is_turned_away_and_an_address_can_be_pasted() {
    let (sandbox, provider) = (Sandbox::new(), Provider::start(json!({})));
    let mut child =
        sandbox.command("login --no-browser", &provider.target()).stdin(Stdio::piped()).spawn().unwrap();
    eventually("it says where to go", || !addresses(&sandbox).is_empty());
    let asked = fields(addresses(&sandbox)[0].split_once('?').unwrap().1);
    assert_eq!(browse(&format!("{}?code=forged&state=guess", asked["redirect_uri"])).1, 400);
    let pasted =
        format!("{}?code=pasted&state={}&iss={}\n", asked["redirect_uri"], asked["state"], provider.origin());
    child.stdin.as_mut().unwrap().write_all(pasted.as_bytes()).unwrap();
    sandbox.finish(child).exits(0);
    assert_eq!(provider.forms("/token")[0]["code"], "pasted");
}

#[test]
fn the_browser_is_opened_at_the_address() {
    let (mut sandbox, provider) = (Sandbox::new(), Provider::start(json!({})));
    sandbox.env.push(("BROWSER", r#"sh -c 'echo "$0" > opened'"#.into()));
    sandbox.write("opened", "");
    let child = sandbox.command("login", &provider.target()).spawn().unwrap();
    eventually("the browser is opened", || sandbox.read("opened").ends_with('\n'));
    browse(sandbox.read("opened").trim());
    sandbox.finish(child).exits(0);
}

#[test]
fn there_is_no_login_to_an_open_server_or_over_stdio() {
    let sandbox = Sandbox::new();
    sandbox.run("login", &sandbox.remote(json!({}))).exits(0).says("asks for no login");
    sandbox.run("login", &sandbox.stdio(json!({}))).exits(2).says("has no login");
    sandbox.run("login http://127.0.0.1:1/mcp", &[]).exits(3).says("connection was refused");
}

#[test]
fn a_registration_that_is_refused_for_its_scope_says_so() {
    let provider = Provider::behind(json!({}), json!({}), |request| {
        let refusal = json!({"error": "invalid_client_metadata", "error_description": "Requested scopes are not valid"});
        (request.target == "/register").then(|| super::provider::page(400, &[], refusal))
    });
    at_the_keyboard(&Sandbox::new(), "login", &provider.target()).exits(3).says("with --scope");
}

#[test]
fn a_refused_header_is_not_answered_with_a_login_that_cannot_work() {
    let provider = Provider::start(json!({}));
    let target = [vec!["-H".into(), "Authorization: Bearer long-expired".into()], provider.target()].concat();
    let refused = Sandbox::new().run("list", &target).exits(3).says("Authorization header was refused");
    assert!(!refused.err.contains("seatrial login"), "{refused:?}");
}
