//! A tool's result, held to the outputSchema that the server listed on the same connection.

use std::{collections::HashMap, time::Instant};

use seatrial_shape::validate::{Unusable, Validator};
use seatrial_wire::{Members, Revision, text};
use serde_json::Value;

use crate::{Finding, catalogue as rule, shapes::quote};

/// Of all the schemas of one connection, as text. Results of the tools beyond it are not validated.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct OutputSchemas {
    by_tool: HashMap<String, Schema>,
    bytes: usize,
    /// The announced changes so far, and when the last came.
    changes: (u64, Option<Instant>),
}

struct Schema {
    json: String,
    /// How many changes had been announced when it was listed.
    listed_after: u64,
    /// Made at the tool's first result, since most tools are never called.
    validator: Option<Result<Validator, Unusable>>,
}

impl OutputSchemas {
    pub fn learn(&mut self, tool: &Value) {
        let Some(name) = tool["name"].as_str() else { return };
        let earlier = self.by_tool.remove(name);
        self.bytes -= earlier.as_ref().map_or(0, |schema| name.len() + schema.json.len());
        let json = Some(&tool["outputSchema"]).filter(|schema| schema.is_object()).map(Value::to_string);
        if let Some(json) = json.filter(|json| self.bytes + name.len() + json.len() <= MAX_BYTES) {
            self.bytes += name.len() + json.len();
            let validator =
                earlier.filter(|earlier| earlier.json == json).and_then(|earlier| earlier.validator);
            self.by_tool.insert(name.to_owned(), Schema { json, listed_after: self.changes.0, validator });
        }
    }

    pub fn outdate(&mut self, at: Instant) {
        self.changes = (self.changes.0 + 1, Some(at));
    }

    /// A schema holds for the calls that were made before the server announced a change.
    pub fn judge(
        &mut self,
        tool: &str,
        asked_at: Instant,
        result: &Value,
        revision: Revision,
    ) -> Option<Finding> {
        let changes_before = self.changes.0 - u64::from(self.changes.1.is_some_and(|at| at > asked_at));
        let is_current = |schema: &&mut Schema| {
            schema.listed_after == changes_before || schema.listed_after == self.changes.0
        };
        let schema = self.by_tool.get_mut(tool).filter(is_current).filter(|_| *result.at("isError") != true);
        let finding = match (result.member("structuredContent"), schema) {
            (Some(content), _) if !content.is_object() && !revision.is_stateless() => rule::STRUCTURED_OBJECT
                .finding("structuredContent is not an object")
                .showing(quote(tool, "structuredContent", content)),
            (_, None) => return None,
            (None, Some(_)) => rule::STRUCTURED_PRESENT
                .finding("a tool with an outputSchema returned no structuredContent")
                .showing(quote(tool, "", result)),
            (Some(content), Some(schema)) => schema.judge(tool, content)?,
        };
        Some(finding.about(tool))
    }
}

impl Schema {
    fn judge(&mut self, tool: &str, content: &Value) -> Option<Finding> {
        let compile = || Validator::new(&serde_json::from_str(&self.json).unwrap_or_default());
        let validator = self.validator.get_or_insert_with(compile);
        let violation = match validator.as_ref().map(|validator| validator.first_violation(content)) {
            Ok(Ok(violation)) => violation?,
            // A broken schema is a fault of the tool's definition, and proves nothing about the result.
            Err(Unusable::Invalid(_)) => return None,
            Ok(Err(_)) | Err(Unusable::TooCostly) => {
                *validator = Err(Unusable::TooCostly);
                let finding =
                    rule::SCHEMA_LIMIT.finding("a result was not validated, as its schema costs too much");
                return Some(finding.distinct().showing(format!("{}: outputSchema", text::clip(tool, 80))));
            }
        };
        let (path, value) =
            (format!("structuredContent{}", violation.pointer), content.pointer(&violation.pointer));
        let shown = quote(tool, &text::clip(&path, 200), value.unwrap_or(content));
        let finding =
            rule::STRUCTURED_VALID.finding("structuredContent does not fit the tool's outputSchema");
        Some(finding.showing(format!("{shown}, but {}", text::clip(&violation.message, 200))))
    }
}
