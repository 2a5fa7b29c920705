//! A scripted model behind either API, which refuses what the real one is documented or known to refuse.

use std::sync::{Arc, Mutex};

use seatrial_fixtures::{
    Page,
    http::{Request, spawn_behind},
};
use serde_json::{Value, json};

use super::KEY;

/// The conversation so far. An error's text begins with `Error: `.
pub struct Heard {
    pub question: String,
    pub tools: Vec<String>,
    pub results: Vec<String>,
    /// Of all requests, from 0.
    pub arrival: usize,
}

pub enum Say {
    Text(String),
    Calls(Vec<(String, Value)>),
    /// Members of the usual reply for the first, replaced by JSON Pointer.
    Bent(Box<Say>, Vec<(&'static str, Value)>),
    Http(u16, Vec<(&'static str, &'static str)>, Value),
}

pub struct Model {
    pub provider: &'static str,
    pub url: String,
    /// Each request's `path`, `headers` and `body`.
    pub requests: Arc<Mutex<Vec<Value>>>,
}

impl Model {
    pub fn new(provider: &'static str, think: impl Fn(&Heard) -> Say + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (log, is_openai) = (requests.clone(), provider == "openai");
        let url = spawn_behind(json!({}), move |request| {
            let arrival = {
                let mut log = log.lock().unwrap();
                log.push(json!({"path": request.target, "headers": request.headers, "body": request.body}));
                log.len() - 1
            };
            let heard = if is_openai { hear_openai(request) } else { hear_anthropic(request) };
            let (status, headers, body) = match heard.map(|heard| think(&Heard { arrival, ..heard })) {
                Ok(Say::Http(status, headers, body)) => (status, headers, body),
                Ok(say) => (200, Vec::new(), reply(say, is_openai)),
                Err((status, message)) => (status, Vec::new(), error(&message)),
            };
            let headers = headers.into_iter().chain([("Content-Type", "application/json")]);
            Some(Page {
                status,
                headers: headers.map(|(name, value)| (name.into(), value.into())).collect(),
                body: body.to_string(),
            })
        });
        Self { provider, url: url.replace("/mcp", if is_openai { "/v1" } else { "" }), requests }
    }

    pub fn options(&self) -> String {
        format!("--provider {} --model scripted --base-url {}", self.provider, self.url)
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.requests.lock().unwrap().iter().map(|request| request["body"].clone()).collect()
    }
}

pub fn error(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
}

fn reply(say: Say, is_openai: bool) -> Value {
    let (text, calls) = match say {
        Say::Text(text) => (Some(text), Vec::new()),
        Say::Calls(calls) => (None, calls),
        Say::Bent(say, changes) => {
            let mut reply = reply(*say, is_openai);
            changes.into_iter().for_each(|(pointer, value)| *reply.pointer_mut(pointer).unwrap() = value);
            return reply;
        }
        Say::Http(..) => unreachable!(),
    };
    let calls = calls.into_iter().enumerate().map(|(at, (name, input))| match is_openai {
        true => json!({"id": format!("c{at}"), "type": "function", "function": {"name": name, "arguments": input.to_string()}}),
        false => json!({"type": "tool_use", "id": format!("c{at}"), "name": name, "input": input}),
    });
    let calls: Vec<_> = calls.collect();
    if is_openai {
        let mut message = json!({"role": "assistant", "content": text, "refusal": null, "annotations": []});
        let reason = if calls.is_empty() { "stop" } else { "tool_calls" };
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
        return json!({"id": "r", "object": "chat.completion", "created": 0, "model": "scripted", "usage": usage,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}]});
    }
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "sig"});
    let content: Value = [thinking]
        .into_iter()
        .chain(text.map(|text| json!({"type": "text", "text": text})))
        .chain(calls)
        .collect();
    json!({"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": content, "stop_reason": reason,
        "usage": {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 5}})
}

type Refusal = (u16, String);

fn need(holds: bool, why: impl Into<String>) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err((400, why.into())) }
}

fn only_keys(object: &Value, allowed: &str) -> Result<(), Refusal> {
    let unknown = object
        .as_object()
        .into_iter()
        .flatten()
        .find(|(key, _)| !allowed.split(' ').any(|known| known == *key));
    need(unknown.is_none(), format!("Extra inputs are not permitted: {unknown:?}"))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn check_tool(name: &Value, schema: &Value, earlier: &mut Vec<String>, place: String) -> Result<(), Refusal> {
    let name = name.as_str().unwrap_or_default();
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    need(is_plain && (1..=64).contains(&name.len()), "a name does not match the pattern")?;
    need(!earlier.iter().any(|known| known == name), "Tool names must be unique")?;
    earlier.push(name.into());
    let has_choice = ["anyOf", "oneOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    need(
        schema["type"] == "object" && !has_choice,
        format!("{place}: anyOf is not supported at the top level"),
    )
}

fn hear_anthropic(request: &Request) -> Result<Heard, Refusal> {
    let (body, mut tools, mut results) = (&request.body, Vec::new(), Vec::new());
    need(request.target == "/v1/messages", "Not found").map_err(|(_, why)| (404, why))?;
    need(
        ["x-api-key", "authorization"].iter().any(|name| {
            request.headers.get(*name).is_some_and(|key| key.trim_start_matches("Bearer ") == KEY)
        }),
        "invalid x-api-key",
    )
    .map_err(|(_, why)| (401, why))?;
    need(request.headers.contains_key("anthropic-version") && body["max_tokens"].is_u64(), "Field required")?;
    need(
        body["temperature"].is_null() || request.headers["anthropic-version"] == "2023-06-01",
        "temperature is removed",
    )?;
    only_keys(body, "model max_tokens system messages tools temperature")?;
    for (at, tool) in items(&body["tools"]).iter().enumerate() {
        only_keys(tool, "name description input_schema")?;
        check_tool(
            &tool["name"],
            &tool["input_schema"],
            &mut tools,
            format!("tools.{at}.custom.input_schema"),
        )?;
    }
    let mut open = Vec::new();
    for message in items(&body["messages"]) {
        need(message["role"] == "user" || message["role"] == "assistant", "Unexpected role")?;
        let blocks = items(&message["content"]);
        let answered: Vec<_> = blocks.iter().map_while(|block| block.get("tool_use_id")).collect();
        need(answered == open, "`tool_use` ids were found without `tool_result` blocks immediately after")?;
        open = blocks.iter().filter_map(|block| block.get("id")).collect();
        need(
            open.is_empty() || blocks[0]["signature"] == "sig",
            "Expected `thinking`, but found something else",
        )?;
        for block in blocks.iter().chain(blocks.iter().flat_map(|block| items(&block["content"]))) {
            need(
                block["text"].as_str().is_none_or(|text| !text.trim().is_empty()),
                "text content blocks must be non-empty",
            )?;
            let is_png = block["source"]["media_type"] == "image/png"
                && block["source"]["data"].as_str().is_some_and(|data| data.starts_with("iVBOR"));
            need(block["type"] != "image" || is_png, "Image does not match the provided media type")?;
            if block["type"] == "tool_result" {
                let (inner, is_error) = (items(&block["content"]), block["is_error"] == true);
                need(
                    !is_error || inner.iter().all(|part| part["type"] == "text"),
                    "all content must be type `text` if `is_error` is true",
                )?;
                let texts: Vec<_> = inner.iter().filter_map(|part| part["text"].as_str()).collect();
                results.push(format!("{}{}", if is_error { "Error: " } else { "" }, texts.join("\n")));
            }
        }
    }
    need(open.is_empty(), "`tool_use` ids were found without `tool_result` blocks immediately after")?;
    Ok(Heard {
        question: body["messages"][0]["content"].as_str().unwrap().into(),
        tools,
        results,
        arrival: 0,
    })
}

fn hear_openai(request: &Request) -> Result<Heard, Refusal> {
    let (body, mut tools, mut results) = (&request.body, Vec::new(), Vec::new());
    need(request.target == "/v1/chat/completions", "Invalid URL").map_err(|(_, why)| (404, why))?;
    let key = request.headers.get("authorization").cloned().unwrap_or_default();
    need(key == format!("Bearer {KEY}"), format!("Incorrect API key provided: {key}"))
        .map_err(|(_, why)| (401, why))?;
    only_keys(body, "model max_completion_tokens max_tokens messages tools temperature")?;
    need(body["tools"] != json!([]), "Invalid 'tools': empty array")?;
    for tool in items(&body["tools"]) {
        let (function, place) = (
            &tool["function"],
            format!("Invalid schema for function '{}'", tool["function"]["name"].as_str().unwrap()),
        );
        need(
            tool["type"] == "function" && function["parameters"]["properties"].is_object(),
            "object schema missing properties",
        )?;
        check_tool(&function["name"], &function["parameters"], &mut tools, place)?;
    }
    let mut open = Vec::new();
    for message in items(&body["messages"]) {
        if message["role"] == "tool" {
            need(
                open.contains(&&message["tool_call_id"]),
                "messages with role 'tool' must be a response to 'tool_calls'",
            )?;
            open.retain(|id| **id != message["tool_call_id"]);
            need(
                message["content"].is_string(),
                "Image URLs are only allowed for messages with role 'user'",
            )?;
            results.push(message["content"].as_str().unwrap().into());
            continue;
        }
        need(open.is_empty(), "an assistant message with 'tool_calls' must be followed by tool messages")?;
        open = items(&message["tool_calls"]).iter().map(|call| &call["id"]).collect();
        need(
            items(&message["tool_calls"])
                .iter()
                .all(|call| call["id"].is_string() && call["function"]["arguments"].is_string()),
            "expected a string",
        )?;
        need(
            !message["content"].is_null() || !open.is_empty(),
            "Invalid value for 'content': expected a string, got null",
        )?;
    }
    need(open.is_empty(), "an assistant message with 'tool_calls' must be followed by tool messages")?;
    Ok(Heard {
        question: body["messages"][1]["content"].as_str().unwrap().into(),
        tools,
        results,
        arrival: 0,
    })
}
