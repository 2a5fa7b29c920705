//! Holding a tool's result to what the lock says of it.

use std::{collections::HashMap, sync::OnceLock};

use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::{
    compare::quoted,
    infer::{Departure, Deviation, deviations},
    validate::Validator,
};
use seatrial_wire::{Revision, json, mask::MASKED, text};
use serde_json::Value;

use super::{Contract, model::Results};
use crate::suite::json_of;

/// What a successful result holds.
pub(super) enum Content {
    /// Several where each text block has its own, as when a Python tool returns a list.
    Json(Vec<Value>),
    Other,
    Nothing,
}

impl Content {
    /// A text such as `12` or `true` is only by chance JSON.
    pub fn of(result: &Value) -> Self {
        let is_structure = |value: &Value| value.is_object() || value.is_array();
        let blocks = result["content"].as_array().map(Vec::as_slice).unwrap_or_default();
        let values: Vec<_> = match result.get("structuredContent").filter(|structured| !structured.is_null())
        {
            Some(structured) => {
                let is_wrapped_text = |value: &Value| value == structured && is_wrapper(value);
                json_of(result)
                    .into_iter()
                    .filter(|value| is_structure(value) && !is_wrapped_text(value))
                    .collect()
            }
            None => blocks
                .iter()
                .filter_map(|block| json::parse(block["text"].as_str()?.as_bytes()).ok())
                .filter(is_structure)
                .collect(),
        };
        match (values.is_empty(), blocks.is_empty()) {
            (false, _) => Self::Json(values),
            (true, false) => Self::Other,
            (true, true) => Self::Nothing,
        }
    }
}

/// How the Python SDK sends a string.
fn is_wrapper(structured: &Value) -> bool {
    structured["result"].is_string() && structured.as_object().is_some_and(|members| members.len() == 1)
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misfit {
    /// From the inferred shape.
    Deviates(Deviation),
    NotJson,
    /// These two are against the locked outputSchema.
    Unstructured,
    Invalid {
        path: String,
        why: String,
    },
}

#[derive(Debug, Default)]
pub struct Guard(HashMap<String, Expected>);

#[derive(Debug)]
struct Expected {
    sampled: Option<Results>,
    declared: Option<Value>,
    validator: OnceLock<Option<Validator>>,
}

impl Guard {
    pub fn new(contract: &Contract) -> Self {
        let expected = contract.tools.keys().filter_map(|tool| {
            let sampled = contract.results.get(tool).filter(|results| results.schema.is_some()).cloned();
            let declared = contract.output_schema(tool).cloned();
            (sampled.is_some() || declared.is_some())
                .then(|| (tool.clone(), Expected { sampled, declared, validator: OnceLock::new() }))
        });
        Self(expected.collect())
    }

    pub(super) fn knows(&self, tool: &str) -> bool {
        self.0.contains_key(tool)
    }

    /// `None` where the lock has nothing to hold this successful result to.
    pub fn judge(&self, tool: &str, result: &Value, revision: Option<Revision>) -> Option<Vec<Misfit>> {
        let expected = self.0.get(tool)?;
        let inferred = expected.sampled.as_ref().and_then(|sampled| match Content::of(result) {
            Content::Json(values) => {
                let schema = sampled.schema.as_ref()?;
                let mut all: Vec<_> =
                    values.iter().flat_map(|value| deviations(schema, value)).map(Misfit::Deviates).collect();
                all.sort();
                all.dedup();
                Some(all)
            }
            Content::Other if sampled.text_samples == 0 => Some(vec![Misfit::NotJson]),
            _ => None,
        });
        match inferred {
            Some(misfits) if misfits.iter().any(Misfit::breaks) => Some(misfits),
            // An outputSchema beside an inferred shape says too little for fitting it to count as a check.
            _ if expected.sampled.is_some() => {
                expected.by_declared(result, revision).filter(|misfits| !misfits.is_empty()).or(inferred)
            }
            _ => expected.by_declared(result, revision),
        }
    }

    pub fn finding(&self, tool: &str, misfit: &Misfit) -> Finding {
        let samples = self
            .0
            .get(tool)
            .and_then(|expected| expected.sampled.as_ref())
            .map_or(0, |sampled| sampled.samples);
        let (place, behind) = (super::changes::result_place, text::count(samples, "sample"));
        let said = match misfit {
            Misfit::Deviates(Deviation { path, departure }) => match departure {
                Departure::Missing { renamed } => {
                    format!("{} is missing{}", place(path), super::changes::rename_hint(renamed.as_deref()))
                }
                Departure::Retyped { was, is } => format!("{} was {was}, and is now {is}", place(path)),
                Departure::Added { instead_of: None } => format!("{} is new", place(path)),
                Departure::Added { instead_of: Some(old) } => {
                    format!(
                        "{} is new, and the optional {} is never beside it; renamed?",
                        place(path),
                        quoted(old)
                    )
                }
            },
            Misfit::NotJson => "its result was JSON, and no longer is".into(),
            Misfit::Unstructured => {
                "its result has no structuredContent, which the locked outputSchema promises".into()
            }
            Misfit::Invalid { path, .. } => format!("{} does not fit the locked outputSchema", place(path)),
        };
        let rule = match misfit {
            _ if misfit.breaks() => &rule::RESULT_CHANGED,
            _ if misfit.without_guess() != *misfit => &rule::UNCLASSED,
            _ => &rule::ADDED,
        };
        let finding = rule.finding(format!("tool {}: {said}", quoted(tool))).about(tool).distinct();
        match misfit {
            Misfit::Invalid { why, .. } => finding.showing(why),
            Misfit::Unstructured => finding,
            _ => finding.showing(format!("the locked shape comes from {behind}")),
        }
    }
}

impl Misfit {
    pub fn breaks(&self) -> bool {
        !matches!(self, Self::Deviates(deviation) if !deviation.departure.breaks())
    }

    /// A new field as only that, with no guess at a field that it replaces.
    pub fn without_guess(&self) -> Self {
        match self {
            Self::Deviates(Deviation { path, departure: Departure::Added { .. } }) => {
                Self::Deviates(Deviation {
                    path: path.clone(),
                    departure: Departure::Added { instead_of: None },
                })
            }
            other => other.clone(),
        }
    }

    pub fn is_of_declared_schema(&self) -> bool {
        matches!(self, Self::Unstructured | Self::Invalid { .. })
    }
}

impl Expected {
    fn by_declared(&self, result: &Value, revision: Option<Revision>) -> Option<Vec<Misfit>> {
        let declared = self.declared.as_ref()?;
        let Some(structured) = result.get("structuredContent") else {
            return revision
                .is_none_or(|revision| revision >= Revision::V2025_06_18)
                .then(|| vec![Misfit::Unstructured]);
        };
        let validator = self.validator.get_or_init(|| Validator::new(&open_to_additions(declared)).ok());
        let violation = validator.as_ref()?.first_violation(structured).ok()?;
        let step = |step: &str| {
            if step.parse::<usize>().is_ok() {
                "[]".to_owned()
            } else {
                format!(".{}", step.replace("~1", "/").replace("~0", "~"))
            }
        };
        let misfit = violation.map(|violation| Misfit::Invalid {
            path: violation.pointer.split('/').skip(1).map(step).collect(),
            why: text::clip(&violation.message, 200).into_owned(),
        });
        Some(misfit.into_iter().collect())
    }
}

/// Zod closes every object, but a new field breaks no caller. Choices that only this kept apart may then overlap.
fn open_to_additions(schema: &Value) -> Value {
    match schema {
        Value::Object(members) => members
            .iter()
            .filter(|(keyword, value)| {
                !(matches!(keyword.as_str(), "additionalProperties" | "unevaluatedProperties")
                    && **value == false)
            })
            .filter(|(keyword, value)| !is_scrubbed(keyword, value))
            .map(|(keyword, value)| match keyword.as_str() {
                "not" | "if" | "const" | "enum" => (keyword.as_str(), value.clone()),
                "oneOf" if value.is_array() && !members.contains_key("anyOf") => {
                    ("anyOf", open_to_additions(value))
                }
                _ => (keyword.as_str(), open_to_additions(value)),
            })
            .collect(),
        Value::Array(items) => items.iter().map(open_to_additions).collect(),
        other => other.clone(),
    }
}

/// What the lock has in place of a secret or a path is in no real result.
fn is_scrubbed(keyword: &str, value: &Value) -> bool {
    matches!(keyword, "const" | "enum" | "pattern")
        && [MASKED, "{{cwd}}", "{{tmp}}", "{{port}}"].iter().any(|gap| value.to_string().contains(gap))
}
