use proptest::prelude::*;
use seatrial_wire::{
    mask::{Mask, sounds_secret},
    text,
};
use serde_json::json;

use crate::seeded;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_secret_is_gone_from_text_and_from_json_text(secret in "[A-Z\"\\\\é/ ]{6,20}", around in "[a-z]{0,10}") {
        let mut mask = Mask::default();
        mask.add(&secret);
        let said = format!("{around}{secret}{around}");
        prop_assert_eq!(mask.text(&said), format!("{around}***{around}"));
        prop_assert_eq!(mask.json(&json!([said])), Some(json!([format!("{around}***{around}")])));
    }

    #[test]
    fn a_cut_shows_no_more_than_three_characters_of_a_secret(cut in 0..30_usize) {
        let mut mask = Mask::default();
        mask.add("ABCDEFGHIJKLMNOPQRST");
        prop_assert!(!mask.text(&text::clip("key: ABCDEFGHIJKLMNOPQRST.", cut)).contains("ABCD"));
    }
}

#[test]
fn secrets_are_found_in_commands_and_urls() {
    let words = [
        "server",
        "--api-key",
        "first-one",
        "--token=second-one",
        "postgres://ada:third%40one@db/x",
        "-H",
        "Authorization: Bearer fourth-one",
    ];
    let mut mask = Mask::default();
    mask.add_command(&words.map(str::to_owned));
    mask.add_url("https://example.com/mcp?api_key=fifth-one&page=number-six");
    assert_eq!(
        mask.text("first-one second-one third@one fourth-one fifth-one number-six server"),
        "*** *** *** *** *** number-six server"
    );
}

#[test]
fn names_that_only_point_at_a_secret_are_not_secret() {
    for name in ["GITHUB_TOKEN", "x-api-key", "apiKey", "DB_PASSWORD", "AWS_SECRET_ACCESS_KEY", "Cookie"] {
        assert!(sounds_secret(name), "{name}");
    }
    for name in ["PATH", "TOKEN_FILE", "SSH_AUTH_SOCK", "GIT_AUTHOR_NAME", "KEYBOARD", "www-authenticate"] {
        assert!(!sounds_secret(name), "{name}");
    }
}

#[test]
fn json_is_masked_by_key_and_by_the_shape_of_a_token() {
    let mask = Mask::default();
    let harmless = json!({"progressToken": "abcdef", "properties": {"password": {"type": "string"}}, "note": "Send a Bearer token."});
    assert_eq!(mask.json(&harmless), None);
    let token = format!("ghp_{}", "a1".repeat(18));
    assert_eq!(
        mask.json(&json!({"client_secret": "x", "text": format!("use {token}!")})),
        Some(json!({"client_secret": "***", "text": "use ghp_***!"}))
    );
}

#[test]
fn a_secret_is_masked_line_by_line_and_in_other_libraries_json() {
    let mut mask = Mask::default();
    mask.add("-----BEGIN KEY-----\nfirstline\nsecondline\n-----END KEY-----");
    mask.add("pä/ss  word");
    assert_eq!(mask.text(r"secondline p\u00e4/ss  word pä\/ss  word pä/ss word"), "*** *** *** ***");
}

#[test]
fn passwords_are_found_in_connection_strings_and_under_pwd() {
    let mut mask = Mask::default();
    for (name, value) in
        [("DB", "Server=db-host;Password=first-one"), ("MY_PWD", r"second\one"), ("PWD", "somewhere")]
    {
        mask.add_setting(name, value);
    }
    assert_eq!(mask.text(r"first-one second\\one somewhere db-host"), "*** *** somewhere db-host");
}

#[test]
fn a_secret_member_of_json_inside_text_is_masked() {
    let (mask, inner) = (Mask::default(), r#"{"user": "é", "api_key": "a\"b", "nextToken": "c"}"#);
    assert_eq!(mask.text(inner), r#"{"user": "é", "api_key": "***", "nextToken": "c"}"#);
    let nested = json!({"text": r#"{"password":"abc","n":1}"#}).to_string();
    assert_eq!(mask.text(&nested), nested.replace("abc", "***"));
}

#[test]
fn secrets_that_were_never_given_are_known_in_urls_and_connection_strings() {
    let mask = Mask::default();
    for (said, shown) in [
        ("use postgres://bob:p@ss@db:5432/a now", "use postgres://bob:***@db:5432/a now"),
        (
            r#"{"u":"https://x.test/a?q=1&api_key=abc&b=2"}"#,
            r#"{"u":"https://x.test/a?q=1&api_key=***&b=2"}"#,
        ),
        ("Server=db; Password=abc;User=é", "Server=db; Password=***;User=é"),
        ("GITHUB_TOKEN=abc mysql --password=def --user=g", "GITHUB_TOKEN=*** mysql --password=*** --user=g"),
        ("Pwd=abc;Server=db", "Pwd=***;Server=db"),
    ] {
        assert_eq!(mask.text(said), shown);
        assert_eq!(mask.json(&json!(shown)), None);
    }
    assert_eq!(mask.json(&json!({"token": "ETH"})), None);
    for innocent in [
        "http://a:80/b@c",
        "ssh://git@host:22",
        "db://{user}:{password}@h?token={t}",
        "/a?pageToken=1&key=b",
        "f(password=x)",
    ] {
        assert_eq!(mask.text(innocent), innocent);
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_can_be_masked(text in "(://|[:@=?&;é \"a]|pwd|token){0,24}") {
        let masked = Mask::default().text(&text);
        prop_assert!(masked == text || masked.contains("***"));
    }
}
