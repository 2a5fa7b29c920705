use proptest::prelude::*;
use seatrial_shape::{
    infer::{Departure, Inference, amend, deviations},
    validate::Validator,
};
use serde_json::{Value, json};

use crate::{any_json, seeded};

fn infer<'a>(samples: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut inference = Inference::default();
    samples.into_iter().for_each(|sample| inference.add(sample));
    inference.into_schema()
}

fn of(samples: Value) -> Value {
    infer(samples.as_array().unwrap())
}

fn breaks(schema: &Value, value: &Value) -> Vec<String> {
    deviations(schema, value).into_iter().filter(|one| one.departure.breaks()).map(|one| one.path).collect()
}

#[track_caller]
fn accepts_all(schema: &Value, samples: &[Value]) {
    let validator = Validator::new(schema).unwrap();
    for sample in samples {
        assert_eq!(
            (validator.first_violation(sample), breaks(schema, sample)),
            (Ok(None), vec![]),
            "{sample}\n{schema}"
        );
    }
}

#[test]
fn it_has_types_and_required_fields_and_guesses_nothing_else() {
    let schema = of(json!([
        {"id": 1, "state": "open", "due": null, "tags": [], "mixed": [1, "a"], "never": null, "note": "x"},
        {"id": 2, "state": "open", "due": "today", "tags": [], "mixed": [], "never": null},
    ]));
    let fields = json!({
        "id": {"type": "number"}, "state": {"type": "string"}, "due": {"type": ["string", "null"]}, "tags": {"type": "array"},
        "mixed": {"type": "array", "items": {"type": ["string", "number"]}}, "never": {"$comment": "always null in the samples"},
        "note": {"type": "string"},
    });
    assert_eq!(
        schema,
        json!({"type": "object", "properties": fields, "required": ["due", "id", "mixed", "never", "state", "tags"]})
    );
    let later =
        json!({"id": 2.5, "state": "closed", "due": null, "tags": [{}], "mixed": [], "never": 1, "more": 1});
    assert_eq!(breaks(&schema, &later), [""; 0]);
    let drifted =
        json!({"id": "2", "status": "open", "due": null, "tags": null, "mixed": [true], "never": 1});
    assert_eq!(breaks(&schema, &drifted), [".id", ".mixed[]", ".state", ".tags"]);
    let renamed = Departure::Missing { renamed: Some("status".into()) };
    assert!(deviations(&schema, &drifted).iter().any(|one| one.departure == renamed));
}

#[test]
fn maps_are_told_from_records() {
    let user = json!({"name": "Ada", "age": 36});
    let maps = [
        json!([{"17": user}]),
        json!([{"3f2b8c1e-0a4d-4e7b-9c55-1d2e3f4a5b6c": 1}]),
        json!([{"2026-01-01": 1, "ada@example.com": 2, "/srv/a": 3, "PROJ-7": 4, "U024BE7LH": 5, "cus_00012345": 6}]),
        json!([{"u1": user, "u2": user}, {"u1": user, "u2": user}]),
        json!([{"user_1": user}, {"user_1": user}]),
        json!([{"u1": 1, "u2": 2}, {"u1": 3, "u3": 4}]),
        json!([{"ada": user, "bob": user}, {"ada": user, "eve": user}]),
        json!([{"ada": user}, {"bob": user}]),
        json!([{"Ada Lovelace": user, "Alan Turing": user}]),
        json!([{"AAPL": user}]),
        json!([{"USD": 1, "EUR": 2}, {"USD": 1, "GBP": 2}]),
        json!([{"ada": 1, "bob": 1}, {"eve": 1, "max": 1}]),
    ];
    for samples in maps {
        let schema = of(samples.clone());
        assert!(
            schema.get("properties").is_none() && schema["additionalProperties"]["type"].is_string(),
            "{samples}\n{schema}"
        );
    }
    let records = [
        json!([{"from": user, "to": user}]),
        json!([{"ID": "1", "NAME": "a", "EMAIL": "b"}, {"ID": "2", "NAME": "c"}]),
        json!([{"author": user, "assignee": user, "reviewer": user}, {"author": user, "reviewer": user}]),
        Value::from(vec![Value::from_iter("abcdefgh".chars().map(|name| (name, user.clone()))); 2]),
        json!([{"First Name": "a", "Last Name": "b"}, {"First Name": "c", "Last Name": "d"}]),
        json!([{"p50": 1, "p99": 2}, {"p50": 1, "p99": 3}]),
        json!([{"sha256": "a", "md5": "b", "path": "c"}]),
        json!([{"line1": "a", "line2": "b", "city": "c"}, {"line1": "a", "city": "c"}]),
        json!([{"a": "", "b": "", "c": "", "d": "", "e": ""}, {"a": "", "b": ""}]),
        json!([{"author": user, "editor": user, "owner": user}, {"author": user, "editor": user, "owner": user}]),
    ];
    for samples in records {
        assert!(of(samples.clone()).get("additionalProperties").is_none(), "{samples}");
    }
    let mixed = of(json!([{"total": 2, "101": user, "102": user}]));
    assert_eq!(breaks(&mixed, &json!({"total": 1, "has_more": true, "999": {"name": "Bob"}})), [".*.age"]);
}

#[test]
fn endless_keys_and_depth_give_a_small_schema_that_still_accepts_them() {
    let word =
        |number: usize| number.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    let deep = (0..100).fold(json!(1), |inner, _| json!({"deep": inner}));
    let sample = |at: usize| json!({"all": {"kept": at, word(at): {word(at * 7): [at]}}, "deep": deep});
    let samples: Vec<_> = (0..3000).map(sample).collect();
    let schema = infer(&samples);
    accepts_all(&schema, &samples);
    assert!(
        schema.to_string().len() < 4000 && schema["properties"]["all"]["required"] == json!(["kept"]),
        "{schema}"
    );
}

#[test]
fn amending_takes_in_the_change_and_keeps_what_older_samples_showed() {
    let schema =
        of(json!([{"total": 1, "id": 1, "note": "x", "due": null}, {"total": 1, "id": 1, "due": "today"}]));
    let amended = amend(&schema, &[&json!({"found": 1, "id": "1", "due": null})]);
    assert_eq!(breaks(&amended, &json!({"found": 1, "id": "1", "due": "today", "note": "x"})), [""; 0]);
    assert_eq!(
        breaks(&amended, &json!({"total": 1, "id": 1, "due": null, "note": 1})),
        [".found", ".id", ".note"]
    );
}

fn samples() -> impl Strategy<Value = Vec<Value>> {
    prop::collection::vec(any_json("[a-e]|u[1-3]|[0-9]|a\\.b".boxed()), 1..8)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn an_inferred_schema_accepts_all_its_samples_in_any_order(samples in samples()) {
        let schema = infer(&samples);
        accepts_all(&schema, &samples);
        prop_assert_eq!(infer(samples.iter().rev()), schema);
    }

    #[test]
    fn an_amended_schema_accepts_the_newer_values(older in samples(), newer in samples()) {
        accepts_all(&amend(&infer(&older), &newer.iter().collect::<Vec<_>>()), &newer);
    }
}
