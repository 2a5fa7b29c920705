//! `--generate`: a reply that is made up from a definition.

use seatrial_shape::{
    generate::{Generator, Known},
    validate::Validator,
};
use seatrial_wire::ListKind;
use serde_json::{Value, json};

use super::{
    call::{Call, PROMPT, RESOURCE, TOOL},
    catalogue::Catalogue,
};

/// For a call of something that is listed. The error says why there is none.
pub(super) fn reply(catalogue: &Catalogue, call: &Call) -> Result<Value, String> {
    let text = format!("A reply that seatrial mock made up for {}.", call.name);
    match call.method.as_str() {
        RESOURCE => Ok(json!({"contents": [{"uri": call.name, "mimeType": "text/plain", "text": text}]})),
        PROMPT => Ok(json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})),
        TOOL => of_tool(catalogue, call, text),
        _ => Err("nothing describes its result".into()),
    }
}

fn of_tool(catalogue: &Catalogue, call: &Call, plain: String) -> Result<Value, String> {
    let schema = |key: &str| catalogue.get(ListKind::Tools, &call.name)?.get(key);
    let violation =
        |schema: &Value, value: &Value| Validator::new(schema).ok()?.first_violation(value).ok()?;
    let said = |text: String| json!({"content": [{"type": "text", "text": text}]});
    if let Some(wrong) = schema("inputSchema").and_then(|schema| violation(schema, &call.arguments)) {
        let mut result =
            said(format!("Invalid arguments{}: {}", wrong.pointer.replacen('/', " at ", 1), wrong.message));
        result["isError"] = true.into();
        return Ok(result);
    }
    let (inferred, declared) = (catalogue.shapes.get(&call.name), schema("outputSchema"));
    let Some(shape) = inferred.or(declared) else { return Ok(said(plain)) };
    let value = Generator::new(shape, 0)
        .plain(&Known::new(), true)
        .ok_or("no value was found that fits its outputSchema")?;
    let mut result = said(value.to_string());
    if inferred.is_none() {
        result["structuredContent"] = value;
    }
    Ok(result)
}
