use seatrial_wire::{
    Message,
    headers::{MarkFault, Marks, encode, mirrored},
};
use serde_json::json;

#[test]
fn only_values_that_would_not_survive_are_wrapped() {
    assert_eq!(encode("plain text"), "plain text");
    assert_eq!(encode("café"), "=?base64?Y2Fmw6k=?=");
    for value in [" padded", "line\nbreak", "=?base64?eA==?="] {
        assert!(encode(value).starts_with("=?base64?") && encode(value) != value, "{value:?}");
    }
}

#[test]
fn marked_arguments_are_copied_unless_null_or_absent() {
    let marked = |kind: &str, header: &str| json!({"type": kind, "x-mcp-header": header});
    let schema = json!({"properties": {
        "a": marked("integer", "A"), "b": marked("string", "B"), "c": marked("string", "C"),
        "d": {"properties": {"e": marked("boolean", "E")}},
    }});
    let call = json!({"method": "tools/call", "params": {"name": "t", "arguments": {"a": 7.0, "b": null, "d": {"e": true}}}});
    let headers: Vec<_> = mirrored(Message(&call), &Marks::of(&schema).valid)
        .into_iter()
        .map(|(name, value)| format!("{name}: {value}"))
        .collect();
    assert_eq!(headers, ["mcp-method: tools/call", "mcp-name: t", "mcp-param-a: 7", "mcp-param-e: true"]);
}

#[test]
fn an_argument_or_an_example_named_like_the_mark_is_no_mark() {
    let schema =
        json!({"properties": {"x-mcp-header": {"type": "string"}}, "examples": [{"x-mcp-header": "a b"}]});
    assert_eq!(Marks::of(&schema).faults, []);
    let in_a_list = json!({"properties": {"a": {"items": {"type": "string", "x-mcp-header": "A"}}}});
    assert_eq!(Marks::of(&in_a_list).faults, [(MarkFault::Unreachable, "\"A\"".into())]);
}

#[test]
fn what_is_kept_of_the_marks_is_bounded() {
    let many: serde_json::Value =
        (0..3000).map(|n| (format!("p{n}"), json!({"x-mcp-header": format!("H{n}")}))).collect();
    assert_eq!(Marks::of(&json!({"properties": many})).valid.len(), 256);
    assert_eq!(Marks::of(&json!({"properties": {"n".repeat(200_000): {"properties": many}}})).valid.len(), 0);
}
