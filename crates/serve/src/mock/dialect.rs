//! Putting what was said in one revision into the words of another.

use seatrial_shape::validate::Validator;
use seatrial_wire::{
    Revision, json,
    message::{Object, code, meta},
};
use serde_json::{Value, json};

use super::call::RESOURCE;

const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

/// The mock runs no tasks, and before 2026-07-28 a result is always an object.
pub(super) fn definition(given: &Object, revision: Revision) -> Value {
    let fits = |(key, value): &(&String, &Value)| match key.as_str() {
        "execution" => false,
        "outputSchema" => revision.is_stateless() || value["type"] == "object",
        _ => true,
    };
    given.iter().filter(fits).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// `info` is the server's name and version.
pub(super) fn result(mut result: Value, method: &str, revision: Revision, info: &Value) -> Value {
    let Some(members) = result.as_object_mut() else { return result };
    let kind = members.remove("resultType").unwrap_or("complete".into());
    let is_cached =
        kind == "complete" && (method.ends_with("/list") || matches!(method, RESOURCE | "server/discover"));
    let mut notes = members.remove("_meta").and_then(|notes| notes.as_object().cloned()).unwrap_or_default();
    notes.retain(|key, _| key != meta::SERVER_INFO && key != RELATED_TASK);
    members.retain(|key, value| match key.as_str() {
        "ttlMs" | "cacheScope" => false,
        "structuredContent" => revision.is_stateless() || value.is_object(),
        _ => true,
    });
    if revision.is_stateless() {
        notes.insert(meta::SERVER_INFO.into(), info.clone());
        members.insert("resultType".into(), kind);
        // A replay moves on, so nothing may be kept.
        members.extend(
            [("ttlMs".into(), 0.into()), ("cacheScope".into(), "private".into())]
                .into_iter()
                .filter(|_| is_cached),
        );
    }
    members.extend((!notes.is_empty()).then(|| ("_meta".into(), notes.into())));
    for (key, list) in members.iter_mut().filter_map(|(key, list)| Some((key, list.as_array_mut()?))) {
        match key.as_str() {
            "content" => list.iter_mut().for_each(|one| block(one, revision)),
            "messages" => list
                .iter_mut()
                .filter_map(|message| message.get_mut("content"))
                .for_each(|one| block(one, revision)),
            _ => {}
        }
    }
    result
}

fn block(block: &mut Value, revision: Revision) {
    let text = match block["type"].as_str() {
        Some("audio") if revision < Revision::V2025_03_26 => {
            format!("[audio, which {revision} cannot carry]")
        }
        Some("resource_link") if revision < Revision::V2025_06_18 => {
            block["uri"].as_str().unwrap_or_default().to_owned()
        }
        _ => return,
    };
    *block = json!({"type": "text", "text": text});
}

pub(super) fn error(mut error: Value, method: &str, revision: Revision) -> Value {
    let code = match (error["code"].as_i64(), revision.is_stateless()) {
        (Some(code::RESOURCE_NOT_FOUND), true) => code::INVALID_PARAMS,
        (Some(code::URL_ELICITATION_REQUIRED), true) => code::INTERNAL,
        (Some(code::INVALID_PARAMS), false) if method == RESOURCE && error["data"]["uri"].is_string() => {
            code::RESOURCE_NOT_FOUND
        }
        _ => return error,
    };
    error["code"] = code.into();
    error
}

/// A result from before 2025-06-18, or from a stub's `text`, lacks what its tool's `outputSchema` promises.
pub(super) fn add_structure(result: &mut Value, schema: &Value) {
    if !result["content"].is_array() || result["isError"] == true || result.get("structuredContent").is_some()
    {
        return;
    }
    let (Some(text), Ok(validator)) = (result["content"][0]["text"].as_str(), Validator::new(schema)) else {
        return;
    };
    let parsed = json::parse(text.as_bytes()).ok();
    // The Python SDK wraps whatever is no object.
    let readings = parsed
        .clone()
        .into_iter()
        .chain([json!({"result": text})])
        .chain(parsed.map(|value| json!({"result": value})));
    if let Some(structured) =
        readings.into_iter().find(|reading| validator.first_violation(reading) == Ok(None))
    {
        result["structuredContent"] = structured;
    }
}
