//! What the comparison makes of each keyword.

use serde_json::Value;

use crate::types::Types;

/// Words for a reader.
pub(super) const TEXTS: [&str; 4] = ["description", "title", "examples", "$comment"];
/// They constrain by one schema, in a way that is only compared for sameness.
pub(super) const OPAQUE: [&str; 8] =
    ["not", "if", "then", "else", "contains", "propertyNames", "unevaluatedProperties", "unevaluatedItems"];
/// The same, by a map of schemas or of lists of names.
pub(super) const OPAQUE_MAPS: [&str; 4] =
    ["patternProperties", "dependentSchemas", "dependentRequired", "dependencies"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It says nothing of the value, or is followed to other schemas.
    Plumbing,
    /// For a reader.
    Annotation,
    Constraint,
    Opaque,
    /// Unknown, or with a value that it cannot have.
    Foreign,
}

pub(super) fn role(keyword: &str, value: &Value) -> Role {
    let constraint_if = |is_sound: bool| if is_sound { Role::Constraint } else { Role::Foreign };
    match keyword {
        "$schema" | "$id" | "$anchor" | "$dynamicAnchor" | "$defs" | "definitions" => Role::Plumbing,
        // OpenAPI's hint at which choice to try first. It repeats what the choices say.
        "discriminator" if value["propertyName"].is_string() => Role::Plumbing,
        "$ref" if value.is_string() => Role::Plumbing,
        "allOf" | "anyOf" | "oneOf" if value.is_array() => Role::Plumbing,
        // Every name is a string, and some libraries say so.
        "propertyNames"
            if value.as_object().is_some_and(|only| only.len() == 1) && value["type"] == "string" =>
        {
            Role::Plumbing
        }
        "default" => Role::Annotation,
        _ if TEXTS.contains(&keyword) => Role::Annotation,
        _ if OPAQUE.contains(&keyword) => Role::Opaque,
        _ if OPAQUE_MAPS.contains(&keyword) && value.is_object() => Role::Opaque,
        "$dynamicRef" | "$recursiveRef" | "minContains" | "maxContains" => Role::Opaque,
        "type" => constraint_if(Types::named(value).is_some()),
        "const" => Role::Constraint,
        "enum" | "prefixItems" => constraint_if(value.is_array()),
        "required" => constraint_if(value.as_array().is_some_and(|names| names.iter().all(Value::is_string))),
        "properties" => constraint_if(value.is_object()),
        "items" | "additionalItems" | "additionalProperties" => Role::Constraint,
        "pattern" | "format" => constraint_if(value.is_string()),
        "uniqueItems" => constraint_if(value.is_boolean()),
        "exclusiveMinimum" | "exclusiveMaximum" => constraint_if(value.is_number() || value.is_boolean()),
        "multipleOf" => constraint_if(value.as_f64().is_some_and(|step| step > 0.0)),
        "minimum" | "maximum" | "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
        | "maxProperties" => constraint_if(value.is_number()),
        _ => Role::Foreign,
    }
}
