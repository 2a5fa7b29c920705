//! Chat Completions, and the liberties that compatible servers take with it.

use seatrial_report::eval::Tokens;
use seatrial_wire::json;
use serde_json::{Value, json};

use super::{Block, Request, Said, Stop, ToolCall, ToolResult};

/// Beside the content and the calls, what some servers need back to continue their reasoning.
const KEPT: [&str; 3] = ["reasoning_content", "reasoning_details", "extra_content"];

pub(super) fn body(request: &Request<'_>) -> Value {
    let messages = [json!({"role": "system", "content": request.system})]
        .into_iter()
        .chain(request.messages.iter().cloned());
    let mut body = json!({"model": request.model, "max_completion_tokens": request.output_tokens, "messages": messages.collect::<Value>()});
    let tools = request.tools.iter().map(|tool| {
        let mut function = json!({"name": tool.name, "parameters": tool.schema});
        tool.description.iter().for_each(|description| function["description"] = description.as_str().into());
        json!({"type": "function", "function": function})
    });
    if !request.tools.is_empty() {
        body["tools"] = tools.collect();
    }
    body
}

pub(super) fn read(reply: &Value, turn: usize) -> Option<Said> {
    let (choice, usage) = (&reply["choices"][0], &reply["usage"]);
    let (said, stop_reason) = (
        choice.get("message").filter(|said| said.is_object())?,
        choice["finish_reason"].as_str().unwrap_or_default(),
    );
    let mut message = json!({"role": "assistant", "content": said["content"]});
    KEPT.into_iter().filter(|key| !said[key].is_null()).for_each(|key| message[key] = said[key].clone());
    let (mut written, mut calls) =
        (said["tool_calls"].as_array().cloned().unwrap_or_default(), Vec::<ToolCall>::new());
    for (at, call) in written.iter_mut().enumerate() {
        let name = call["function"]["name"].as_str()?.to_owned();
        let given =
            call["id"].as_str().filter(|id| !id.is_empty() && calls.iter().all(|earlier| earlier.id != *id));
        let id = given.map_or_else(|| format!("call_{turn}_{at}"), str::to_owned);
        let arguments = match call["function"]["arguments"].take() {
            Value::String(text) if !text.trim().is_empty() => text,
            Value::String(_) | Value::Null => "{}".into(),
            parsed => parsed.to_string(),
        };
        (call["id"], call["type"], call["function"]["arguments"]) =
            (id.as_str().into(), "function".into(), arguments.as_str().into());
        calls.push(ToolCall {
            id,
            name,
            arguments: json::parse(arguments.as_bytes()).unwrap_or_else(|_| arguments.into()),
        });
    }
    if !written.is_empty() {
        message["tool_calls"] = written.into();
    }
    let refusal = said["refusal"].as_str().filter(|refusal| !refusal.is_empty());
    let parts = said["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    Some(Said {
        text: said["content"].as_str().into_iter().chain(parts).chain(refusal).collect(),
        calls,
        stop: match stop_reason {
            _ if refusal.is_some() => Stop::Refused,
            "length" => Stop::OutOfTokens,
            "content_filter" | "error" => Stop::Aborted,
            _ => Stop::Done,
        },
        stop_reason: stop_reason.into(),
        tokens: usage["prompt_tokens"]
            .as_u64()
            .zip(usage["completion_tokens"].as_u64())
            .map(|(input, output)| Tokens { input, output }),
        message,
    })
}

/// A tool's message can hold only text and has no mark for an error. Its images follow all of them, as the user's.
pub(super) fn results(results: &[ToolResult]) -> Vec<Value> {
    let (mut messages, mut images) = (Vec::new(), Vec::new());
    for result in results {
        let texts = result.blocks.iter().map(|block| match block {
            Block::Text(text) => text.as_str(),
            Block::Image { media_type, data } => {
                images.push(json!({"type": "text", "text": format!("An image from the result of {}:", result.id)}));
                images.push(json!({"type": "image_url", "image_url": {"url": format!("data:{media_type};base64,{data}")}}));
                "[an image, which follows]"
            }
        });
        let content = format!(
            "{}{}",
            if result.is_error { "Error: " } else { "" },
            texts.collect::<Vec<_>>().join("\n")
        );
        messages.push(json!({"role": "tool", "tool_call_id": result.id, "content": content}));
    }
    messages.extend((!images.is_empty()).then(|| json!({"role": "user", "content": images})));
    messages
}
