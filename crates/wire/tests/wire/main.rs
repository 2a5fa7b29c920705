mod challenge;
mod headers;
mod json;
mod lines;
mod mask;
mod sse;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

/// The same cases on every run.
fn seeded() -> Config {
    Config { cases: 300, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() }
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = "[a-z{}\\[\\]\",:\\\\ \r\né你🦀]{0,12}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text.prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text, inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn any_messages() -> impl Strategy<Value = Vec<Value>> {
    let message = (0..100_i64, any_json())
        .prop_map(|(id, value)| json!({"jsonrpc": "2.0", "id": id, "result": {"value": value}}));
    prop::collection::vec(message, 1..5)
}

/// Pieces that mean something to a decoder, in any order.
fn any_rubbish() -> impl Strategy<Value = Vec<u8>> {
    let tokens: Vec<&[u8]> = vec![
        b"{",
        b"}",
        b"[",
        b"]",
        b"\"",
        b"\\",
        b"\n",
        b"\r",
        b":",
        b",",
        b" ",
        b"data:",
        b"id:",
        b"retry:",
        b"event:",
        b"\\ud83d",
        b"\\u",
        b"NaN",
        b"1e999",
        b"\xff",
        b"\xef\xbb\xbf",
        b"\0",
        b"{\"jsonrpc\":\"2.0\"",
        br#"{"jsonrpc":"2.0","id":1,"result":{}}"#,
    ];
    prop::collection::vec(prop::sample::select(tokens), 0..40).prop_map(|tokens| tokens.concat())
}
