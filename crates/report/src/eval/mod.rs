//! What a model did with a server's tools, and the score that it comes to.

mod attempt;
pub(crate) mod markdown;
pub(crate) mod score;
pub(crate) mod text;

use serde::{Deserialize, Serialize};

pub use self::{
    attempt::{Attempt, Blame, Call, CallOutcome, Recovery, Rubric, Tokens, Turn},
    score::{Score, stats},
};

/// How the run was set up. What happened is in each case's `attempt`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Evaluation {
    pub provider: String,
    pub model: String,
    /// The model's replies came from a recording.
    pub replayed: bool,
    pub trials: usize,
    pub min_accuracy: f64,
    /// Of the faults, if any were injected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}
