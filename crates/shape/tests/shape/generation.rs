use futures_util::FutureExt;
use proptest::prelude::*;
use seatrial_shape::{
    generate::{Case, Generator, Known, Phase},
    shrink::shrink,
    validate::Validator,
};
use serde_json::{Value, json};

use crate::{any_json, seeded};

fn requiring(schema: Value) -> Value {
    json!({"type": "object", "properties": {"x": schema}, "required": ["x"]})
}

fn cases(schema: &Value, room: usize) -> Vec<Case> {
    let (mut generator, known) = (Generator::new(schema, 1), Known::new());
    let examples = generator.examples(&known);
    generator.plan(examples.first().map_or(&json!({}), |case| &case.arguments), &known, room);
    examples.into_iter().chain(std::iter::from_fn(|| generator.next_case(&known)).take(room)).collect()
}

#[test]
fn valid_values_are_found_through_every_kind_of_constraint() {
    let text = |pattern: &str| json!({"type": "string", "pattern": pattern});
    let tagged =
        |tag: &str| json!({"type": "object", "properties": {"kind": {"const": tag}}, "required": ["kind"]});
    let schemas = [
        text("^[A-Z]{3}-[0-9]+$"),
        text(
            r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",
        ),
        text(r"^[\w-.]+\/[^\s]+$"),
        text(r"^(?=.*\d)[a-z\d]{8,}$"),
        json!({"type": "string", "pattern": "^[a-f0-9]+$", "minLength": 40, "maxLength": 40}),
        json!({"type": "number", "exclusiveMinimum": 0.1, "exclusiveMaximum": 0.2}),
        json!({"type": "integer", "exclusiveMinimum": 100, "multipleOf": 7}),
        json!({"type": "number", "multipleOf": 0.25, "maximum": -3}),
        json!({"type": "array", "items": {"enum": [1, 2, 3]}, "minItems": 3, "uniqueItems": true}),
        json!({"type": "array", "prefixItems": [{"type": "boolean"}, {"type": "null"}], "items": false, "minItems": 2}),
        json!({"type": "array", "contains": {"const": "a"}}),
        json!({"type": "object", "minProperties": 2, "patternProperties": {"^x-": {"type": "integer"}}, "additionalProperties": false}),
        json!({"properties": {"a": {}, "b": {}}, "required": ["a"], "dependentRequired": {"a": ["b"]}}),
        json!({"properties": {"a": {"const": 1}, "b": {}}, "required": ["a"], "if": {"required": ["a"]}, "then": {"required": ["b"]}}),
        json!({"oneOf": [tagged("a"), tagged("b")], "not": tagged("a")}),
        json!({"allOf": [{"type": "integer"}, {"minimum": 5}], "default": 1}),
        json!({"anyOf": [{"$ref": "#"}, {"type": "null"}]}),
    ];
    for schema in schemas.map(requiring) {
        let (all, validator) = (cases(&schema, 60), Validator::new(&schema).unwrap());
        assert_eq!((all[0].phase, all[0].is_valid), (Phase::Example, Some(true)), "{schema}");
        assert!(all.iter().all(|case| case.is_valid == validator.accepts(&case.arguments).ok()), "{schema}");
        assert!(all.iter().any(|case| case.is_valid == Some(false)), "{schema}");
    }
}

#[test]
fn edges_and_mistakes_reach_any_depth() {
    let item = json!({"type": "object", "properties": {"n": {"type": "integer", "minimum": 3, "maximum": 8}, "tags": {"type": "array", "items": {"enum": ["a", "b"]}}}});
    let all = cases(
        &json!({"properties": {"rows": {"anyOf": [{"type": "null"}, {"type": "array", "items": {"$ref": "#/$defs/row"}}]}}, "$defs": {"row": item}}),
        300,
    );
    let rows = [
        json!({"n": 2}),
        json!({"n": 3}),
        json!({"n": 8}),
        json!({"n": 9}),
        json!({"n": "3"}),
        json!({"n": null}),
        json!({"tags": ["b"]}),
        json!({"tags": "a"}),
        json!({"tags": "[\"a\"]"}),
    ];
    for row in rows {
        assert!(all.iter().any(|case| case.arguments == json!({"rows": [row]})), "{row}");
    }
}

#[test]
fn nothing_leads_anywhere_or_waits_long() {
    let text = json!({"type": "string"});
    let properties = json!({
        "url": {"type": "string", "default": "https://real.test/"}, "host": {"type": "string", "examples": ["real.test"]}, "path": text, "command": text,
        "to": {"type": "string", "format": "email"}, "hook": {"type": "string", "pattern": "^https?://.+/x$"}, "delay_ms": {"type": "integer"},
    });
    for case in cases(&json!({"type": "object", "properties": properties}), 2000) {
        let given = |name: &str| case.arguments[name].as_str().filter(|text| !text.trim().is_empty());
        assert!(
            given("url").is_none_or(|url| url.starts_with("https://example.invalid/")),
            "{}",
            case.arguments
        );
        assert!(
            ["host", "to"].into_iter().filter_map(given).all(|address| address.ends_with("example.invalid")),
            "{}",
            case.arguments
        );
        assert!(
            given("hook").is_none_or(|url| !url.contains("://") || url.contains("://example.invalid")),
            "{}",
            case.arguments
        );
        assert!(
            ["path", "command"]
                .into_iter()
                .filter_map(given)
                .all(|text| !text.contains(['/', ';', '|', '&', '>', '`', '$', '*']) && !text.contains(".."))
        );
        assert!(case.arguments["delay_ms"].as_f64().is_none_or(|wait| wait <= 2.0));
    }
}

#[test]
fn shrinking_finds_the_least_and_leaves_addresses_and_real_values_alone() {
    let usual = json!({"id": "user-1042"});
    let least = |value: Value, holds: fn(&Value) -> bool| {
        shrink(value, &usual, async |value: &Value| holds(value)).now_or_never().unwrap()
    };
    assert_eq!(
        least(json!({"a": [1, 900, 3], "b": "x"}), |value| value["a"]
            .as_array()
            .is_some_and(|all| all.iter().any(|n| n.as_i64() > Some(77)))),
        json!({"a": [78]})
    );
    assert_eq!(
        least(json!({"id": "user-1042", "s": "ab\ncd"}), |value| value["id"].is_string()
            && value["s"].as_str().is_some_and(|s| s.contains('\n'))),
        json!({"id": "user-1042", "s": "\n"})
    );
    for (address, shrunk) in [
        ("https://example.invalid/abc", "https://example.invalid/a"),
        ("abc.example.invalid", "a.example.invalid"),
        ("https://real.test", "https://real.test"),
        ("/srv/a/", "/srv/a/"),
    ] {
        assert_eq!(least(json!({"u": address}), |value| value["u"].is_string())["u"], shrunk);
    }
}

fn any_schema() -> impl Strategy<Value = Value> {
    let keywords = [
        "type",
        "minimum",
        "maximum",
        "exclusiveMinimum",
        "multipleOf",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "enum",
        "pattern",
        "default",
        "required",
        "$ref",
    ];
    let odd = prop::sample::select(vec![
        json!(1e308),
        json!(-1e308),
        json!(u64::MAX),
        json!(1e-320),
        json!("#"),
        json!("(a*)*{9999}"),
        json!("array"),
        json!("object"),
        json!("string"),
        json!("integer"),
    ]);
    let leaf = prop::collection::vec(
        (prop::sample::select(keywords.to_vec()), prop_oneof![odd, any_json("[ab]".boxed())]),
        0..4,
    )
    .prop_map(Value::from_iter);
    leaf.clone().prop_recursive(3, 8, 2, move |inner| {
        (
            leaf.clone(),
            inner,
            prop::sample::select(vec!["items", "properties", "anyOf", "additionalProperties"]),
        )
            .prop_map(|(mut outer, inner, keyword)| {
                outer[keyword] = match keyword {
                    "properties" => json!({"a/b": inner}),
                    "anyOf" => json!([inner, true]),
                    _ => inner,
                };
                outer
            })
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_schema_gives_cases_that_are_objects_and_all_differ(schema in any_schema()) {
        let all = cases(&requiring(schema), 20);
        prop_assert!(all.iter().enumerate().all(|(at, case)| case.arguments.is_object() && all[..at].iter().all(|other| other.arguments != case.arguments)));
    }
}

#[test]
fn neither_a_pattern_nor_an_example_brings_in_a_real_address() {
    let text = |pattern: &str| json!({"type": "string", "pattern": pattern});
    let properties = json!({
        "url": text(r"^https://[a-z]+\.com/$"), "email": text(r"^[a-z]+@[a-z]+\.com$"), "address": text(r"^\d+\.\d+\.\d+\.\d+$"),
        "host": {"type": "string"},
    });
    let schema = json!({"properties": properties, "examples": [{"host": "db.corp.test"}]});
    let all = Value::from_iter(cases(&schema, 300).into_iter().map(|case| case.arguments)).to_string();
    assert!(!all.contains(".com") && !all.contains("corp.test") && all.contains("192.0.2.1"), "{all}");
}

#[test]
fn a_schema_that_demands_huge_values_gets_bounded_ones() {
    let huge = json!({"type": "array", "minItems": 100, "items": {"type": "string", "minLength": 300_000}});
    assert!(cases(&requiring(huge), 5).iter().all(|case| case.arguments.to_string().len() < 2 << 20));
}
