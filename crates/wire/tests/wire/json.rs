use proptest::prelude::*;
use seatrial_wire::{
    Flaw, Payload,
    json::{self, Limit, MAX_DEPTH, MAX_VALUES},
    text,
};

use crate::{any_json, any_rubbish, seeded};

fn reply_with(value: impl AsRef<[u8]>) -> Payload {
    Payload::read([br#"{"jsonrpc":"2.0","id":1,"result":"#, value.as_ref(), b"}"].concat().into())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn reformatting_agrees_with_serde(value in any_json()) {
        prop_assert_eq!(json::reformat(&value.to_string(), true), format!("{value:#}"));
        prop_assert_eq!(json::reformat(&format!("{value:#}"), false), value.to_string());
    }

    #[test]
    fn parsing_gives_back_what_was_written(value in any_json()) {
        prop_assert_eq!(json::parse(value.to_string().as_bytes()).unwrap(), value);
    }

    #[test]
    fn whatever_cannot_be_read_has_a_flaw(rubbish in any_rubbish()) {
        let payload = reply_with(&rubbish);
        prop_assert!(payload.json.is_some() || payload.flaw.is_some());
    }

    #[test]
    fn escaping_leaves_no_control_character(text: String) {
        prop_assert!(!text::escape_line(&text).contains(char::is_control));
    }
}

#[test]
fn the_limit_on_depth_is_exact() {
    let nested = |depth: usize| reply_with("[".repeat(depth - 1) + &"]".repeat(depth - 1));
    assert_eq!(nested(MAX_DEPTH).flaw, None);
    assert_eq!(nested(MAX_DEPTH + 1).flaw, Some(Flaw::OverLimit(Limit::Depth)));
    assert_eq!(reply_with(format!("\"{}\"", "[".repeat(500))).flaw, None);
}

#[test]
fn too_many_values_are_refused_before_they_are_parsed() {
    let payload = reply_with(format!("[{}0]", "0,".repeat(MAX_VALUES)));
    assert_eq!(payload.flaw, Some(Flaw::OverLimit(Limit::Values)));
    assert!(payload.bytes.len() < 1000);
}

#[test]
fn legal_json_that_serde_refuses_has_no_flaw() {
    let half_a_pair = reply_with(r#""cut \ud83d, whole \ud83e\udd80""#);
    assert_eq!(
        (half_a_pair.flaw, &half_a_pair.json.unwrap()["result"]),
        (None, &"cut \u{FFFD}, whole 🦀".into())
    );
    assert_eq!(reply_with("1e999").flaw, None);
}

#[test]
fn common_mistakes_are_read_past_and_named() {
    for (value, flaw) in [
        (&b"[NaN, -Infinity]"[..], Flaw::Malformed("JSON has no NaN or Infinity".into())),
        (b"\"a\tb\"", Flaw::Malformed("a string holds a control character that is not escaped".into())),
        (b"\"caf\xe9\"", Flaw::NotUtf8),
    ] {
        let payload = reply_with(value);
        assert_eq!((payload.json.is_some(), payload.flaw), (true, Some(flaw)));
    }
}

#[test]
fn the_key_that_serde_json_reserves_is_an_ordinary_key() {
    let parsed = json::parse(br#"{"$serde_json::private::RawValue": "[1]"}"#).unwrap();
    assert_eq!(parsed["$serde_json::private::RawValue"], "[1]");
}

#[test]
fn splicing_leaves_every_other_byte() {
    let around =
        |id: &str| format!(r#"{{ "result":{{"id":1.50,"a":"\\u00e9"}}, "id" : {id},"jsonrpc":"2.0"}}"#);
    let mut payload = seatrial_wire::Payload::read(around("7").into());
    payload.splice(&["id"], r#""own""#);
    payload.splice(&["params", "absent"], "1");
    assert_eq!(
        (&payload.bytes[..], &payload.json.as_ref().unwrap()["id"]),
        (around(r#""own""#).as_bytes(), &"own".into())
    );
}
