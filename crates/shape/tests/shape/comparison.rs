use proptest::prelude::*;
use seatrial_shape::{
    canonical,
    compare::{Impact, Impact::*, Kind, Side, compare},
    validate::Validator,
};
use serde_json::{Value, json};

use crate::{any_json, seeded};

fn gravest(old: &Value, new: &Value, side: Side) -> Option<Impact> {
    compare(old, new, side).iter().map(|change| change.kind.impact(side)).max()
}

fn holding(inner: &Value) -> Value {
    json!({"type": "object", "properties": {"list": {"type": "array", "items": {"type": "object", "properties": {"x": inner}}}}})
}

fn tagged(tag: &str, more: Value) -> Value {
    json!({"type": "object", "properties": {"kind": {"const": tag}, "more": more}, "required": ["kind"]})
}

#[test]
fn narrowing_breaks_an_input_and_widening_an_output_at_any_depth() {
    let (text, whole) = (json!({"type": "string"}), json!({"type": "integer"}));
    let wide_and_narrow = [
        (json!({"type": ["string", "null"]}), text.clone()),
        (json!({"anyOf": [text, whole]}), json!({"oneOf": [text]})),
        (json!({"type": "number"}), whole.clone()),
        (json!({}), text.clone()),
        (text.clone(), json!({"enum": ["a", "b"]})),
        (json!({"enum": ["a", "b"]}), json!({"const": "a"})),
        (json!({"type": "string", "maxLength": 3}), json!({"enum": ["a", "abc"]})),
        (json!({"type": "boolean"}), json!({"const": true})),
        (json!({"type": "integer", "maximum": 50}), json!({"type": "integer", "maximum": 20})),
        (json!({"type": "number", "minimum": 0}), json!({"type": "number", "exclusiveMinimum": 0})),
        (json!({"type": "integer", "multipleOf": 2}), json!({"type": "integer", "multipleOf": 4})),
        (text.clone(), json!({"type": "string", "minLength": 1})),
        (text.clone(), json!({"type": "string", "pattern": "^a"})),
        (json!({"type": "array"}), json!({"type": "array", "uniqueItems": true})),
        (json!({"type": "array"}), json!({"type": "array", "prefixItems": [text]})),
        (json!({"type": "object"}), json!({"type": "object", "additionalProperties": whole})),
        (json!({"properties": {"a": text}}), json!({"properties": {"a": text}, "required": ["a"]})),
        (json!({"oneOf": [tagged("a", json!({})), tagged("b", json!({}))]}), tagged("a", json!({}))),
        (
            json!({"oneOf": [tagged("a", json!({})), tagged("b", json!({}))]}),
            json!({"oneOf": [tagged("b", whole.clone()), tagged("a", json!({}))]}),
        ),
    ];
    for (wide, narrow) in wide_and_narrow.iter().map(|(wide, narrow)| (holding(wide), holding(narrow))) {
        let classes = [Side::Input, Side::Output]
            .map(|side| [gravest(&wide, &narrow, side), gravest(&narrow, &wide, side)]);
        assert_eq!(
            classes,
            [[Breaking, Compatible], [Compatible, Breaking]].map(|two| two.map(Some)),
            "{wide}\n{narrow}"
        );
        assert!(
            compare(&wide, &narrow, Side::Input).iter().all(|change| change.path.starts_with(".list[].x"))
        );
    }
}

#[test]
fn other_spellings_of_one_schema_are_no_change() {
    let (text, seven) =
        (json!({"type": "string", "description": "A tag."}), "http://json-schema.org/draft-07/schema#");
    let tree = |place: &str| json!({"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": place}}}});
    let alike = [
        (
            json!({"properties": {"a": text}}),
            json!({"$defs": {"a b": text}, "properties": {"a": {"$ref": "#/$defs/a%20b"}}}),
        ),
        (json!({"allOf": [{"$ref": "#/definitions/t"}], "definitions": {"t": text}}), text.clone()),
        (json!({"$ref": "#t", "$defs": {"x": {"$anchor": "t", "type": "null"}}}), json!({"const": null})),
        (json!({"oneOf": [text], "discriminator": {"propertyName": "kind"}}), text.clone()),
        (tree("#"), json!({"$ref": "#/$defs/node", "$defs": {"node": tree("#/$defs/node")}})),
        (json!({"type": ["null", "string"]}), json!({"anyOf": [{"type": "string"}, {"type": "null"}]})),
        (json!({"enum": ["a", 1.0]}), json!({"oneOf": [{"const": 1}, {"const": "a"}]})),
        (json!({"type": "integer", "minimum": 1, "maximum": 3}), json!({"enum": [1, 2, 3]})),
        (json!({"type": "integer", "exclusiveMinimum": 0}), json!({"type": "integer", "minimum": 1})),
        (json!({"minimum": 0, "exclusiveMinimum": true}), json!({"exclusiveMinimum": 0})),
        (
            json!({"type": "integer"}),
            json!({"type": "integer", "minimum": -9007199254740991_i64, "maximum": 9007199254740991_i64}),
        ),
        (
            json!({"$schema": seven, "items": [text], "additionalItems": false}),
            json!({"prefixItems": [text], "items": false}),
        ),
        (
            json!({"$schema": seven, "dependencies": {"a": ["b", "c"]}}),
            json!({"dependentRequired": {"a": ["c", "b"]}}),
        ),
        (
            json!({"type": "object", "required": []}),
            json!({"type": "object", "propertyNames": {"type": "string"}, "additionalProperties": {}}),
        ),
        (json!({"not": {"$ref": "#/$defs/t"}, "$defs": {"t": text}}), json!({"not": text})),
    ];
    for (one, other) in alike {
        for (old, new) in [(&one, &other), (&other, &one)] {
            assert_eq!(
                [compare(old, new, Side::Input), compare(old, new, Side::Output)],
                [[], []],
                "{old}\n{new}"
            );
        }
    }
}

#[test]
fn what_cannot_be_classed_is_never_called_safe() {
    let unclear = [
        (json!({"pattern": "^a"}), json!({"pattern": "^b"})),
        (json!({"type": "string"}), json!({"type": "string", "format": "email"})),
        (json!({"not": {"const": 1}}), json!({"not": {"const": 2}})),
        (
            json!({"type": "object"}),
            json!({"type": "object", "if": {"required": ["a"]}, "then": {"required": ["b"]}}),
        ),
        (json!({"x-mcp-header": "A"}), json!({"x-mcp-header": "B"})),
        (json!({"maximum": "5"}), json!({"maximum": "4"})),
        (json!({"$ref": "https://example.invalid/a"}), json!({"$ref": "https://example.invalid/b"})),
        (
            json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#"}}}),
            json!({"$ref": "#/$defs/b", "$defs": {"b": {"$ref": "#"}}}),
        ),
        (
            json!({"oneOf": [{"maximum": 1}, {"minimum": 5}]}),
            json!({"oneOf": [{"maximum": 9}, {"minimum": 5}]}),
        ),
        (
            json!({"anyOf": [{"oneOf": [{}, {}]}, {"maximum": 2}]}),
            json!({"anyOf": [{"oneOf": [{}, {}]}, {"maximum": 1}]}),
        ),
        (
            json!({"unevaluatedProperties": false, "additionalProperties": {}}),
            json!({"unevaluatedProperties": false}),
        ),
        (json!({"unevaluatedItems": false, "prefixItems": [{}]}), json!({"unevaluatedItems": false})),
        (
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/$defs/a", "$defs": {"a": {}}}),
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "$ref": "#/$defs/a", "$defs": {"a": {}}, "maxLength": 3}),
        ),
        (
            json!({"anyOf": [{"const": 1, "description": "Keeps"}, {"const": 2, "description": "Deletes"}]}),
            json!({"anyOf": [{"const": 2, "description": "Keeps"}, {"const": 1, "description": "Deletes"}]}),
        ),
        (json!({"default": 1}), json!({"default": 2})),
    ];
    for (old, new) in unclear {
        assert_eq!(gravest(&old, &new, Side::Input), Some(Doubtful), "{old}\n{new}");
    }
}

#[test]
fn a_change_in_a_recursive_definition_is_told_once() {
    let tree = |name: &str| {
        let node =
            json!({"properties": {"name": {"type": name}, "children": {"items": {"$ref": "#/$defs/n"}}}});
        json!({"properties": {"root": {"$ref": "#/$defs/n"}}, "$defs": {"n": node}})
    };
    let changes = compare(&tree("string"), &tree("integer"), Side::Input);
    assert_eq!(changes.iter().map(|change| change.path.as_str()).collect::<Vec<_>>(), [".root.name"]);
}

#[test]
fn definitions_that_double_at_each_level_are_compared_to_the_end() {
    let doubling = |leaf: &str| {
        let level = |at: usize| json!({"properties": {"a": {"$ref": format!("#/$defs/{}", at + 1)}, "b": {"$ref": format!("#/$defs/{}", at + 1)}}});
        let levels =
            (0..50).map(|at| (at.to_string(), level(at))).chain([("50".to_owned(), json!({"type": leaf}))]);
        json!({"$ref": "#/$defs/0", "$defs": levels.collect::<Value>()})
    };
    assert_eq!(gravest(&doubling("string"), &doubling("integer"), Side::Input), Some(Breaking));
}

#[test]
fn a_lost_member_is_paired_with_its_likely_new_name() {
    let with = |names: &[(&str, &str)]| json!({"properties": names.iter().map(|(name, kind)| (*name, json!({"type": kind}))).collect::<Value>()});
    let (old, new) = (
        with(&[("user_id", "integer"), ("q", "string")]),
        with(&[("userId", "string"), ("text", "string"), ("n", "null")]),
    );
    let renames = compare(&old, &new, Side::Input).into_iter().filter_map(|change| match change.kind {
        Kind::Removed { renamed } => Some((change.path, renamed?)),
        _ => None,
    });
    assert_eq!(
        renames.collect::<Vec<_>>(),
        [(".q".into(), "text".to_owned()), (".user_id".into(), "userId".into())]
    );
}

/// Schemas over few names and numbers, so that values often fit them.
fn any_schema() -> impl Strategy<Value = Value> {
    let one_of = |values: Value| prop::sample::select(values.as_array().unwrap().clone());
    let plain = one_of(json!([
        {"type": "string"}, {"type": "integer"}, {"type": "number"}, {"type": "object"}, {"type": "array"},
        {"type": ["string", "null"]}, {"type": ["integer", "boolean", "object"]},
        {"minimum": 0}, {"minimum": 0.5}, {"exclusiveMinimum": 1}, {"maximum": 1}, {"exclusiveMaximum": 2}, {"multipleOf": 2},
        {"minLength": 1}, {"maxLength": 1}, {"pattern": "^a"}, {"minItems": 1}, {"maxItems": 1}, {"uniqueItems": true},
        {"enum": ["a", "ab", 1]}, {"enum": ["a", null, true, 0.5]}, {"const": 2}, {"const": "a"}, {"enum": [[], {}]},
        {"required": ["a"]}, {"required": ["b"]}, {"additionalProperties": false}, {"maxProperties": 1},
        {"unevaluatedProperties": false}, {"dependentRequired": {"a": ["b"]}}, {"$ref": "#/$defs/shared"},
    ]));
    let merged = |parts: Vec<Value>| {
        parts.into_iter().flat_map(|part| part.as_object().unwrap().clone()).collect::<Value>()
    };
    prop::collection::vec(plain.clone(), 0..3).prop_map(merged).prop_recursive(3, 10, 3, move |inner| {
        let under = |keywords: &'static [&'static str]| prop::sample::select(keywords);
        let nested = prop_oneof![
            3 => prop::collection::btree_map("[ab]", inner.clone(), 1..3).prop_map(|all| json!({"properties": all})),
            2 => (under(&["items", "items", "additionalProperties", "not", "contains"]), inner.clone()).prop_map(|(key, one)| json!({key: one})),
            3 => (under(&["anyOf", "anyOf", "oneOf", "allOf", "prefixItems"]), prop::collection::vec(inner, 1..3)).prop_map(|(key, all)| json!({key: all})),
            3 => plain.clone(),
        ];
        prop::collection::vec(nested, 1..3).prop_map(merged)
    })
}

fn subschemas(schema: &Value, at: String, all: &mut Vec<String>) {
    for (keyword, inner) in schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties" | "$defs", Value::Object(named)) => {
                named.iter().for_each(|(name, one)| subschemas(one, format!("{at}/{keyword}/{name}"), all))
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(each)) => {
                each.iter()
                    .enumerate()
                    .for_each(|(place, one)| subschemas(one, format!("{at}/{keyword}/{place}"), all));
            }
            (_, Value::Object(_))
                if ["items", "additionalProperties", "not", "contains"].contains(&keyword.as_str()) =>
            {
                subschemas(inner, format!("{at}/{keyword}"), all);
            }
            _ => {}
        }
    }
    all.push(at);
}

/// A schema, and the same with a keyword dropped or some put in at one place.
fn schema_and_its_next_release() -> impl Strategy<Value = (Value, Value)> {
    (any_schema(), any_schema(), any::<prop::sample::Index>(), any::<prop::sample::Index>(), 0..3).prop_map(
        |(mut old, more, place, keyword, how)| {
            old["$defs"] = json!({"shared": {"properties": {"a": {"$ref": "#/$defs/shared"}}, "maximum": 1}});
            let (mut new, mut places) = (old.clone(), Vec::new());
            subschemas(&old, String::new(), &mut places);
            let edited = new.pointer_mut(place.get::<String>(&places)).unwrap().as_object_mut().unwrap();
            let keywords: Vec<_> = edited.keys().filter(|keyword| *keyword != "$defs").cloned().collect();
            if how != 0 && !keywords.is_empty() {
                edited.remove(keyword.get(&keywords));
            }
            edited.extend(more.as_object().unwrap().clone().into_iter().filter(|_| how != 1));
            (old, new)
        },
    )
}

fn small_values() -> Vec<Value> {
    let plain = json!([null, true, false, -1, 0, 0.5, 1, 1.5, 2, 4, "", "a", "b", "ab", [], {}])
        .as_array()
        .unwrap()
        .clone();
    let around = |one: &Value| {
        [
            json!([one]),
            json!([one, one]),
            json!([1, one]),
            json!({"a": one}),
            json!({"b": one}),
            json!({"a": 1, "b": one}),
        ]
    };
    let once: Vec<_> = plain.iter().flat_map(around).collect();
    let twice: Vec<_> =
        once.iter().flat_map(|one| [json!([one]), json!({"a": one}), json!({"b": one})]).collect();
    [plain, once, twice].concat()
}

/// Whether the value has a member that the schema describes only since its change.
fn uses_new_member(value: &Value, added: &[&str]) -> bool {
    match value {
        Value::Object(members) => members
            .iter()
            .any(|(name, inner)| added.contains(&name.as_str()) || uses_new_member(inner, added)),
        Value::Array(items) => items.iter().any(|item| uses_new_member(item, added)),
        _ => false,
    }
}

#[test]
fn a_compatible_change_rejects_no_argument_that_was_described_and_accepted() {
    let (values, tried) = (small_values(), std::cell::Cell::new(0));
    let cases = std::env::var("PROPTEST_CASES").map_or(1500, |cases| cases.parse().unwrap());
    proptest!(ProptestConfig { cases, ..seeded() }, |((old, new) in schema_and_its_next_release())| {
        for (side, kept, other) in [(Side::Input, &old, &new), (Side::Output, &new, &old)] {
            let changes = compare(&old, &new, side);
            let is_endless = new["$defs"]["shared"].to_string().matches("$ref").count() > 1 || new["$defs"]["shared"].get("$ref").is_some();
            if is_endless || changes.iter().any(|change| change.kind.impact(side) != Compatible) {
                continue;
            }
            let added = changes.iter().filter(|change| matches!(change.kind, Kind::Added { .. })).filter_map(|change| change.path.rsplit('.').next());
            let is_opened = side == Side::Output && changes.iter().any(|change| change.kind == Kind::Opened);
            let added: Vec<_> = if is_opened { vec!["a", "b"] } else { added.collect() };
            let [kept, other] = [kept, other].map(|schema| jsonschema::draft202012::new(schema).unwrap());
            for value in values.iter().filter(|value| kept.is_valid(value) && !uses_new_member(value, &added)) {
                tried.set(tried.get() + usize::from(!changes.is_empty()));
                prop_assert!(other.is_valid(value), "{side:?} {value}\n{old}\n{new}\n{changes:?}");
            }
        }
    });
    assert!(tried.get() > 10_000, "only {} values met a change that was called compatible", tried.get());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_schema_equals_its_canonical_form(schema in any_schema()) {
        let (respelled, canonical) = (json!({"allOf": [schema]}), canonical::schema(&schema));
        prop_assume!(Validator::new(&schema).is_ok());
        prop_assert_eq!(compare(&respelled, &canonical, Side::Input), []);
    }

    #[test]
    fn nonsense_in_place_of_a_schema_is_compared_without_a_panic(
        [old, new] in prop::array::uniform2(any_json("type|enum|items|\\$ref|oneOf|properties|required|minimum|not|multipleOf".boxed()))
    ) {
        prop_assert!(compare(&old, &new, Side::Output).len() <= 300);
    }
}

#[test]
fn a_field_that_is_retyped_in_one_form_of_a_result_breaks_its_readers() {
    let either = |total: &str| {
        let full = json!({"type": "object", "properties": {"id": {}, "total": {"type": total}}, "required": ["id", "total"]});
        json!({"anyOf": [full, {"type": "object", "properties": {"id": {}}, "required": ["id"]}]})
    };
    assert_eq!(gravest(&either("integer"), &either("string"), Side::Output), Some(Breaking));
}
