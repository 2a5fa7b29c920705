//! Comparing schemas, and generating from them.

use seatrial_shape::{
    canonical,
    compare::{Impact, Kind, Side, compare},
    generate::{Generator, Known},
    infer::Inference,
    validate::Validator,
};
use serde_json::{Value, json};

use crate::picks::Picks;

const BOUNDS: [&str; 5] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
const COUNTS: [&str; 6] =
    ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];
const WITH_SCHEMA: [&str; 8] = [
    "items",
    "additionalProperties",
    "not",
    "contains",
    "propertyNames",
    "if",
    "then",
    "unevaluatedProperties",
];
const WITH_SCHEMAS: [&str; 4] = ["anyOf", "oneOf", "allOf", "prefixItems"];
const WITH_MAP: [&str; 4] = ["properties", "patternProperties", "dependentSchemas", "$defs"];
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

fn keyword(picks: &mut Picks<'_>, depth: usize) -> (&'static str, Value) {
    let name = |picks: &mut Picks<'_>| picks.one_of(&["a", "b"]);
    match picks.below(if depth == 0 { 9 } else { 13 }) {
        0 => ("type", picks.one_of(&TYPES).into()),
        1 => ("type", picks.several(|picks| picks.one_of(&TYPES)).into()),
        2 => (picks.one_of(&BOUNDS), picks.number()),
        3 => (picks.one_of(&COUNTS), picks.below(4).into()),
        4 => ("enum", picks.several(Picks::data).into()),
        5 => ("const", picks.data()),
        6 => ("required", picks.several(name).into()),
        7 => ("pattern", picks.one_of(&["a", "^a$", "^[ab]{2,}$"]).into()),
        8 => ("uniqueItems", true.into()),
        9 => (picks.one_of(&WITH_SCHEMA), schema(picks, depth - 1)),
        10 => (picks.one_of(&WITH_SCHEMAS), picks.several(|picks| schema(picks, depth - 1)).into()),
        11 => ("properties", json!({name(picks): {"$ref": "#"}})),
        _ => {
            let members = picks.several(|picks| (name(picks), schema(picks, depth - 1)));
            (picks.one_of(&WITH_MAP), members.into_iter().collect())
        }
    }
}

fn schema(picks: &mut Picks<'_>, depth: usize) -> Value {
    match picks.below(8) {
        7 => json!(picks.below(2) == 1),
        _ => picks.several(|picks| keyword(picks, depth)).into_iter().collect(),
    }
}

/// Keywords with values of any type.
fn nonsense(picks: &mut Picks<'_>) -> Value {
    let others =
        ["a", "type", "enum", "const", "required", "pattern", "$ref", "format", "default", "examples"];
    picks.value(&[&others[..], &BOUNDS, &COUNTS, &WITH_SCHEMA, &WITH_SCHEMAS, &WITH_MAP].concat(), 5)
}

/// A bound beyond JavaScript's integers counts as none, so nothing is promised of numbers out there.
fn is_in_range(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_in_range),
        Value::Object(members) => members.values().all(is_in_range),
        other => other.as_f64().is_none_or(|number| number.abs() < 2f64.powi(53)),
    }
}

/// A schema has not changed from itself, and where no change is reported as harmful, no value is lost.
pub fn comparison(input: &[u8]) {
    let [place, byte, rest @ ..] = input else { return };
    // One other choice makes a schema's next release.
    let mut edited = rest.to_vec();
    if let Some(choice) = edited.get_mut(usize::from(*place)) {
        *choice = *byte;
    }
    let [old, new] = [rest, &edited].map(|bytes| nonsense(&mut Picks(bytes)));
    assert_eq!(compare(&old, &old, Side::Input), [], "{old}");
    compare(&canonical::schema(&old), &new, Side::Inferred);

    let mut picks = Picks(rest);
    let (old, new) = (schema(&mut picks, 3), schema(&mut Picks(&edited), 3));
    let values = [picks.data(), picks.data()];
    for (side, kept, other) in [(Side::Input, &old, &new), (Side::Output, &new, &old)] {
        let changes = compare(&old, &new, side);
        // A member that was not described may be given a meaning, though a validator then refuses more.
        let is_harmless = |kind: &Kind| {
            kind.impact(side) == Impact::Compatible && !matches!(kind, Kind::Added { .. } | Kind::Opened)
        };
        if old != new
            && changes.iter().all(|change| is_harmless(&change.kind))
            && let (Ok(kept), Ok(other)) = (Validator::new(kept), Validator::new(other))
        {
            for value in values.iter().filter(|value| is_in_range(value)) {
                let is_lost = matches!((kept.accepts(value), other.accepts(value)), (Ok(true), Ok(false)));
                assert!(!is_lost, "{side:?} {value}\n{old}\n{new}\n{changes:?}");
            }
        }
    }
}

/// Generating ends whatever the schema is, and an inferred schema accepts its samples.
pub fn generation(input: &[u8]) {
    let (mut picks, known) = (Picks(input), Known::default());
    let inner = if picks.below(2) == 0 { schema(&mut picks, 3) } else { nonsense(&mut picks) };
    let mut generator = Generator::new(&json!({"type": "object", "properties": {"a": inner}}), 1);
    let mut samples = picks.several(Picks::data);
    if let Some(base) = generator.plain(&known, true) {
        generator.plan(&base, &known, 8);
        samples
            .extend(std::iter::from_fn(|| generator.next_case(&known)).take(10).map(|case| case.arguments));
    }
    let mut inference = Inference::default();
    samples.iter().for_each(|sample| inference.add(sample));
    let inferred = inference.into_schema();
    let validator = Validator::new(&inferred).unwrap();
    for sample in samples {
        assert!(!matches!(validator.accepts(&sample), Ok(false)), "{inferred} refuses {sample}");
    }
}
