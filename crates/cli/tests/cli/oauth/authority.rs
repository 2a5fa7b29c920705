//! `mock-auth`, and `mock --require-auth`.

use serde_json::{Value, json};

use super::{addresses, at_the_keyboard, provider::fields, with_secret};
use crate::{standins::peers::Site, support::Sandbox};

const STUB: &str = "tools:\n  get: {description: Gets an order., text: got}\n  create: {description: Makes an order., text: made}\n";
/// From RFC 7636.
const PKCE: [&str; 2] =
    ["dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"];

pub fn protected_mock(options: &str) -> Site {
    let files = Sandbox::new();
    files.write("stub.yaml", STUB);
    Site::start(&format!("mock {} --require-auth {options}", files.path("stub.yaml").display()), &[])
}

fn post(site: &Site, path: &str, form: &str) -> Value {
    serde_json::from_str(&site.fetch(&format!("POST {path}"), &[], form).text()).unwrap()
}

fn authorize(site: &Site, more: &str) -> std::collections::HashMap<String, String> {
    let query = "response_type=code&client_id=app&redirect_uri=http://localhost:1/back&state=s";
    let location = site.fetch(&format!("GET /authorize?{query}&{more}"), &[], "").header("location").unwrap();
    fields(location.split_once('?').unwrap().1)
}

#[test]
fn a_protected_mock_passes_check_with_every_token_that_can_be_minted() {
    let (sandbox, mock) = (with_secret(), protected_mock(""));
    for path in ["/mcp", "/sse"] {
        sandbox.check("--client-id ci --probe-query-token --fail-on warning", &mock.url(path)).exits(0);
        sandbox.check("", &mock.url(path)).exits(3).finds(&["connection/credentials", "auth/issuer-https"]);
    }
    let log = mock.stop().says("for tests only").err;
    assert!(
        ["expired", "wrong-audience", "wrong-scope"]
            .iter()
            .all(|kind| log.contains(&format!("minted a token: {kind}"))),
        "{log}"
    );
}

#[test]
fn a_missing_scope_is_asked_for_along_with_the_old_ones() {
    let (sandbox, authority) = (with_secret(), Site::start("mock-auth", &[]));
    let mock = protected_mock(&format!("{} --require-scope create=write", authority.url("")[0]));
    let target = mock.url("/mcp");
    sandbox.run("call create --client-id ci", &target).exits(0).says("made");
    sandbox.run("call create --client-id ci --scope mcp", &target).exits(3);
    at_the_keyboard(&sandbox, "login", &target).exits(0);
    sandbox.run("call create", &target).exits(3).says("seatrial login --scope 'mcp write'");
    at_the_keyboard(&sandbox, "call create --login", &target).exits(0).says("made");
    assert_eq!(fields(&addresses(&sandbox)[0])["scope"], "mcp write");
    sandbox.run("call create", &target).exits(0);
    authority.stop().says("for tests only");
    sandbox.run("call create", &target).exits(3);
}

#[test]
fn clients_prove_themselves_with_a_secret_or_a_key() {
    let (mut sandbox, keys) = (Sandbox::new(), [(); 2].map(|()| rcgen::KeyPair::generate().unwrap()));
    sandbox.write("public.pem", keys[0].public_key_pem());
    ["own.pem", "other.pem"]
        .iter()
        .zip(&keys)
        .for_each(|(name, key)| sandbox.write(name, key.serialize_pem()));
    let mock = protected_mock(&format!(
        "--client ci:a+b:c%d --client-key bot={}",
        sandbox.path("public.pem").display()
    ));
    sandbox.run("list --client-id bot --private-key own.pem", &mock.url("/mcp")).exits(0);
    sandbox
        .run("list --client-id bot --private-key other.pem", &mock.url("/mcp"))
        .exits(3)
        .says("invalid_client");
    for (id, secret, code) in [("ci", "a+b:c%d", 0), ("ci", "another", 3), ("stranger", "a+b:c%d", 3)] {
        sandbox.env = vec![("SEATRIAL_CLIENT_SECRET", secret.into())];
        sandbox.run(&format!("list --client-id {id}"), &mock.url("/mcp")).exits(code);
    }
}

#[test]
fn a_code_needs_its_verifier_and_a_reused_refresh_token_ends_the_grant() {
    let site = Site::start("mock-auth --scope read --user ada --token-lifetime 90s", &[]);
    let challenge = format!("code_challenge={}&code_challenge_method=S256", PKCE[1]);
    assert_eq!(authorize(&site, "")["error"], "invalid_request");
    assert_eq!(authorize(&site, &format!("{challenge}&scope=admin"))["error"], "invalid_scope");
    let response = authorize(&site, &format!("{challenge}&resource=https://a.invalid/mcp"));
    assert_eq!([&response["state"], &response["iss"]], ["s", &site.url("")[0]]);
    let redeem = |verifier: &str| {
        post(
            &site,
            "/token",
            &format!(
                "grant_type=authorization_code&client_id=app&code={}&code_verifier={verifier}",
                response["code"]
            ),
        )
    };
    assert_eq!(redeem("another")["error"], "invalid_grant");
    let first = redeem(PKCE[0]);
    let refresh = |tokens: &Value| {
        post(
            &site,
            "/token",
            &format!(
                "grant_type=refresh_token&client_id=app&refresh_token={}",
                tokens["refresh_token"].as_str().unwrap()
            ),
        )
    };
    let claims = |tokens: &Value| {
        post(&site, "/introspect", &format!("token={}", tokens["access_token"].as_str().unwrap()))
    };
    let second = refresh(&first);
    let seen = claims(&second);
    assert_eq!(
        json!([seen["sub"], seen["aud"], seen["scope"], second["expires_in"]]),
        json!(["ada", "https://a.invalid/mcp", "read", 90])
    );
    assert_eq!(
        json!([refresh(&first)["error"], refresh(&second)["error"], claims(&second)]),
        json!(["invalid_grant", "invalid_grant", {"active": false}])
    );
}

#[test]
fn it_revokes_and_keeps_strangers_out() {
    let site = Site::start("mock-auth", &[]);
    let token = format!(
        "token={}",
        post(&site, "/mint", "resource=https://a.invalid")["access_token"].as_str().unwrap()
    );
    assert_eq!(post(&site, "/introspect", &token)["active"], true);
    post(&site, "/revoke", &token);
    assert_eq!(post(&site, "/introspect", &token)["active"], false);
    assert_eq!(post(&site, "/token", "grant_type=client_credentials&client_id=a")["error"], "invalid_client");
    assert_eq!(post(&site, "/register", "[]")["error"], "invalid_client_metadata");
    assert_eq!(
        site.fetch("POST /mint", &[("Origin", "https://page.invalid")], "resource=https://a.invalid").status,
        403
    );
    assert_eq!(
        site.fetch("GET /authorize?client_id=a&redirect_uri=https://page.invalid/", &[], "").status,
        400
    );
}
