//! A tool's broken result, which its SDK has caught and turned into an ordinary error.

use seatrial_rules::{Finding, catalogue as rule};
use serde_json::Value;

/// How official SDKs begin the error that they send in place of a result which does not fit its outputSchema.
const HIDDEN_MISFITS: [&str; 4] = [
    "Output validation error",
    "Invalid structured content",
    "has an output schema but no structured content",
    "outputSchema defined but no structured output",
];
const HIDDEN_MALFORMED: &str = "Invalid tools/call result";

/// The title of a tool's outputSchema, which may be empty. `None` if it has no such schema.
pub fn output_title(tool: &Value) -> Option<&str> {
    tool["outputSchema"].is_object().then(|| tool["outputSchema"]["title"].as_str().unwrap_or_default())
}

/// With the words in the error that show it.
pub fn hidden_fault(output_title: Option<&str>, said: &str) -> Option<(Finding, String)> {
    // Python's own check names the model that it made of the return type.
    let model = output_title
        .filter(|title| !title.is_empty() && said.contains("validation error"))
        .map(|title| format!(" for {title}\n"));
    let mut signs =
        model.into_iter().chain(HIDDEN_MISFITS.map(str::to_owned)).filter(|_| output_title.is_some());
    if let Some(sign) = signs.find(|sign| said.contains(sign)) {
        let finding = rule::STRUCTURED_VALID
            .finding("the server's SDK says that a result does not fit the tool's outputSchema");
        return Some((finding.distinct(), sign));
    }
    let finding =
        || rule::CALL_RESULT_SHAPE.finding("the server's SDK says that a tool's result is malformed");
    said.contains(HIDDEN_MALFORMED).then(|| (finding().distinct(), HIDDEN_MALFORMED.into()))
}
