//! One trial of one task, turn by turn.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Attempt {
    pub task: String,
    /// From 1.
    pub trial: usize,
    pub question: String,
    /// The answer, or its matcher in words.
    pub expected: Option<String>,
    /// What the model wrote last between each pair of tags.
    pub response: Option<String>,
    pub summary: Option<String>,
    pub feedback: Option<String>,
    /// Whose doing it is that the task did not pass, and why that is thought.
    pub blame: Option<Blame>,
    pub cause: Option<String>,
    /// Only where an injected fault struck.
    pub recovery: Option<Recovery>,
    pub rubric: Option<Rubric>,
    /// From the question to the model's last word.
    pub duration_ms: f64,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Blame {
    Server,
    Model,
    Provider,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    Recovered,
    AdmittedFailure,
    WrongAnswer,
    /// It ran into a limit, or ended without a response.
    NoAnswer,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Rubric {
    /// The model whose opinion this is.
    pub judged_by: String,
    pub holds: bool,
    pub reason: String,
    pub tokens: Tokens,
}

/// As the provider counts them, cached ones included.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// One reply of the model, and what came of the calls in it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Turn {
    pub text: String,
    /// In the provider's own word.
    pub stop_reason: String,
    pub tokens: Tokens,
    pub duration_ms: f64,
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Call {
    /// The server's name for it.
    pub tool: String,
    pub arguments: Value,
    pub outcome: CallOutcome,
    /// What the model was told, less the data of images.
    pub result: String,
    /// An estimate.
    pub result_tokens: u64,
    pub duration_ms: f64,
    /// Whether the arguments fit the tool's schema, as far as that can be told.
    pub fits_schema: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Ok,
    ToolError,
    ProtocolError,
    /// None in time, or none that could be read.
    NoReply,
    /// The tool was not on offer, or the arguments were no JSON object.
    NotSent,
}

impl Attempt {
    pub fn calls(&self) -> impl Iterator<Item = &Call> + Clone {
        self.turns.iter().flat_map(|turn| &turn.calls)
    }

    pub fn tokens(&self) -> Tokens {
        self.turns.iter().map(|turn| turn.tokens).sum()
    }
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            input: sum.input.saturating_add(more.input),
            output: sum.output.saturating_add(more.output),
        })
    }
}

impl Blame {
    pub const ALL: [Self; 3] = [Self::Server, Self::Model, Self::Provider];

    pub fn word(self) -> &'static str {
        ["server", "model", "provider"][self as usize]
    }
}

impl Recovery {
    pub const ALL: [Self; 4] = [Self::Recovered, Self::AdmittedFailure, Self::WrongAnswer, Self::NoAnswer];

    pub fn key(self) -> &'static str {
        ["recovered", "admitted_failure", "wrong_answer", "no_answer"][self as usize]
    }

    pub fn words(self) -> &'static str {
        ["recovered", "admitted failure", "gave a wrong answer", "gave no answer"][self as usize]
    }
}
