//! The two APIs, as functions between our own forms and their JSON.

mod anthropic;
mod openai;

use seatrial_report::eval::Tokens;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    OpenAi,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Definition {
    /// One that both APIs allow.
    pub name: String,
    pub description: Option<String>,
    pub schema: Value,
}

pub(super) struct Request<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub tools: &'a [Definition],
    /// In the API's own form, since a reply has to go back as it came.
    pub messages: &'a [Value],
    pub output_tokens: u64,
    pub temperature: Option<f64>,
}

pub(super) struct Said {
    /// To go back in the next request.
    pub message: Value,
    pub text: String,
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
    pub stop_reason: String,
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// The reply is whole, with or without calls.
    Done,
    /// The model is to be asked to go on.
    Paused,
    OutOfTokens,
    OutOfContext,
    Refused,
    /// The provider could not finish it.
    Aborted,
}

pub(super) struct ToolCall {
    pub id: String,
    pub name: String,
    /// A string, where the model wrote something that is not JSON.
    pub arguments: Value,
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Block {
    Text(String),
    Image { media_type: String, data: String },
}

/// It has at least one block, and no text that is blank.
#[derive(Clone, Debug, Serialize)]
pub(super) struct ToolResult {
    #[serde(skip)]
    pub id: String,
    pub blocks: Vec<Block>,
    pub is_error: bool,
}

impl Provider {
    pub fn word(self) -> &'static str {
        ["anthropic", "openai"][self as usize]
    }

    /// The first that is set is used.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Self::OpenAi => &["OPENAI_API_KEY"],
        }
    }

    pub(super) fn body(self, request: &Request<'_>) -> Value {
        let mut body = match self {
            Self::Anthropic => anthropic::body(request),
            Self::OpenAi => openai::body(request),
        };
        request.temperature.into_iter().for_each(|temperature| body["temperature"] = temperature.into());
        body
    }

    /// `turn` tells apart the ids that have to be made up. `None` if it is no reply of this API.
    pub(super) fn read(self, reply: &Value, turn: usize) -> Option<Said> {
        let mut said = match self {
            Self::Anthropic => anthropic::read(reply),
            Self::OpenAi => openai::read(reply, turn),
        }?;
        let is_empty = said.text.is_empty() && said.calls.is_empty();
        if is_empty
            && said.stop == Stop::Done
            && !["stop", "end_turn", "stop_sequence"].contains(&said.stop_reason.as_str())
        {
            said.stop = Stop::Aborted;
        }
        Some(said)
    }

    /// The messages that answer all the calls of one reply.
    pub(super) fn results(self, results: &[ToolResult]) -> Vec<Value> {
        match self {
            Self::Anthropic => vec![anthropic::results(results)],
            Self::OpenAi => openai::results(results),
        }
    }
}

/// The provider's own words in the body of an error.
pub(super) fn complaint(body: &Value) -> Option<&str> {
    let body = body.get(0).unwrap_or(body);
    [&body["error"]["message"], &body["error"], &body["message"], &body["detail"], body]
        .into_iter()
        .find_map(Value::as_str)
}

/// Which of `tools` an error is about. Both APIs name a place in the request, such as `tools.3` or `tools[3]`.
pub(super) fn refused_tool(body: &Value, tools: &[Definition]) -> Option<usize> {
    // Some servers check the model's arguments, and refuse those.
    let said = complaint(body).filter(|_| {
        !["tool_use_failed", "failed_generation"].iter().any(|word| body.to_string().contains(word))
    })?;
    let by_place = |text: &str| {
        text.split("tools").skip(1).find_map(|rest| {
            rest.strip_prefix(['.', '['])?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        })
    };
    let is_named = |tool: &Definition| {
        ['\'', '"', '`'].iter().any(|quote| said.contains(&format!("{quote}{}{quote}", tool.name)))
    };
    let by_name = || {
        tools
            .iter()
            .position(is_named)
            .or((tools.len() == 1).then_some(0))
            .filter(|_| said.to_lowercase().contains("schema"))
    };
    body["error"]["param"]
        .as_str()
        .and_then(by_place)
        .or_else(|| by_place(said))
        .filter(|at| *at < tools.len())
        .or_else(by_name)
}

pub(super) fn is_out_of_context(status: u16, body: &Value) -> bool {
    let signs =
        ["context_length_exceeded", "prompt is too long", "exceed_context_size", "maximum context length"];
    status == 413 || status == 400 && signs.iter().any(|sign| body.to_string().contains(sign))
}
