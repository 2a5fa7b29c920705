//! The Messages API.

use seatrial_report::eval::Tokens;
use serde_json::{Value, json};

use super::{Block, Request, Said, Stop, ToolCall, ToolResult};

pub(super) fn body(request: &Request<'_>) -> Value {
    let mut body = json!({"model": request.model, "max_tokens": request.output_tokens, "system": request.system, "messages": request.messages});
    let tools = request.tools.iter().map(|tool| {
        let mut definition = json!({"name": tool.name, "input_schema": tool.schema});
        tool.description
            .iter()
            .for_each(|description| definition["description"] = description.as_str().into());
        definition
    });
    if !request.tools.is_empty() {
        body["tools"] = tools.collect();
    }
    body
}

pub(super) fn read(reply: &Value) -> Option<Said> {
    // The API sends blank text at times, and refuses it when it comes back. All else, thinking too, must come back.
    let is_blank = |block: &Value| {
        block["type"] == "text" && block["text"].as_str().is_none_or(|text| text.trim().is_empty())
    };
    let blocks: Vec<_> = reply["content"].as_array()?.iter().filter(|block| !is_blank(block)).collect();
    let of_type = |wanted: &'static str| blocks.iter().filter(move |block| block["type"] == wanted);
    let calls = of_type("tool_use").map(|call| {
        Some(ToolCall {
            id: call["id"].as_str()?.into(),
            name: call["name"].as_str()?.into(),
            arguments: call["input"].clone(),
        })
    });
    let (usage, stop_reason) = (&reply["usage"], reply["stop_reason"].as_str().unwrap_or_default());
    let inputs = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]
        .map(|key| usage[key].as_u64());
    Some(Said {
        text: of_type("text").filter_map(|block| block["text"].as_str()).collect(),
        calls: calls.collect::<Option<_>>()?,
        stop: match stop_reason {
            "max_tokens" => Stop::OutOfTokens,
            "model_context_window_exceeded" => Stop::OutOfContext,
            "refusal" => Stop::Refused,
            "pause_turn" => Stop::Paused,
            "schema_enforcement_failed" => Stop::Aborted,
            _ => Stop::Done,
        },
        stop_reason: stop_reason.into(),
        tokens: usage["output_tokens"].as_u64().map(|output| Tokens {
            input: inputs.into_iter().flatten().fold(0, u64::saturating_add),
            output,
        }),
        message: json!({"role": "assistant", "content": blocks}),
    })
}

pub(super) fn results(results: &[ToolResult]) -> Value {
    let block = |block: &Block| match block {
        Block::Text(text) => json!({"type": "text", "text": text}),
        Block::Image { media_type, data } => {
            json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
        }
    };
    let results = results.iter().map(|result| {
        let content: Value = result.blocks.iter().map(block).collect();
        json!({"type": "tool_result", "tool_use_id": result.id, "content": content, "is_error": result.is_error})
    });
    json!({"role": "user", "content": results.collect::<Value>()})
}
