//! A task of `eval`: a question for a model, and what its work is held to.

use std::{path::Path, time::Duration};

use futures_util::future::BoxFuture;
use seatrial_client::{Error, Session};
use seatrial_report::eval::Attempt;
use seatrial_rules::Findings;
use seatrial_shape::{
    matcher::Matcher,
    template::{Scope, Text},
};
use seatrial_wire::mask::Mask;

use super::model::Answers;
use crate::files::Mistake;

#[derive(Debug)]
pub(super) struct Task {
    /// No other task of the file has it.
    pub name: String,
    /// From 1.
    pub trial: usize,
    pub question: Text,
    /// The response as text, and parsed.
    pub answer: Option<Matcher>,
    pub json: Option<Matcher>,
    pub must_call: Vec<CallPattern>,
    pub in_order: bool,
    pub must_not_call: Vec<CallPattern>,
    /// These two come with their lines.
    pub max_calls: Option<(usize, usize)>,
    pub rubric: Option<(Text, usize)>,
    pub timeout: Option<Duration>,
    pub answers: Answers,
}

#[derive(Debug)]
pub(super) struct CallPattern {
    pub tool: String,
    pub line: usize,
    pub arguments: Option<Matcher>,
    /// Those that the matcher lists.
    pub names: Vec<String>,
}

impl Task {
    /// As it stands before the model has been asked.
    pub fn blank_attempt(&self, scope: &Scope<'_>) -> Attempt {
        let expected = self.answer.iter().chain(&self.json).next().map(|matcher| matcher.describe(scope));
        Attempt {
            task: self.name.clone(),
            trial: self.trial,
            question: self.question.fill(scope).map_or_else(|_| self.question.to_string(), Into::into),
            // Text that has to be equalled is described in quotes.
            expected: expected.map(|words| serde_json::from_str(&words).unwrap_or(words)),
            ..Attempt::default()
        }
    }
}

/// Has a model do a task.
pub trait Agent: Send + Sync {
    /// Notes what happens in `attempt` as it goes, since it is dropped when the run is stopped.
    fn work<'a>(
        &'a self,
        sitting: Sitting<'a>,
        attempt: &'a mut Attempt,
        findings: &'a mut Findings,
    ) -> BoxFuture<'a, Result<(), Unfinished>>;

    /// Whether it calls nothing but read-only tools.
    fn only_reads(&self) -> bool;
}

pub struct Sitting<'a> {
    pub session: &'a Session,
    /// For one call.
    pub call_timeout: Duration,
    /// The task's own.
    pub timeout: Option<Duration>,
    pub rubric: Option<&'a str>,
    /// What `{{tmp}}` stands for.
    pub tmp: Option<&'a Path>,
    pub named: Vec<Named<'a>>,
    /// Whether the server has said so since this was last asked.
    pub tools_changed: &'a (dyn Fn() -> bool + Sync),
}

/// A tool that one of the file's checks names.
pub struct Named<'a> {
    pub tool: &'a str,
    pub place: String,
    /// Those that the check names too. `None` for a step, whose tool need not be the model's.
    pub arguments: Option<&'a [String]>,
}

/// Why a model did not get to its last word.
pub enum Unfinished {
    /// The task has failed, for the reason that is given.
    Failed(String),
    /// The session is of no more use.
    Broke(Error),
    NoVerdict(String),
    /// No task can be run like this.
    Mistake(Mistake),
}

pub(super) fn without_secrets(mut attempt: Box<Attempt>, mask: &Mask) -> Box<Attempt> {
    let Attempt { task, question, expected, response, summary, feedback, cause, rubric, turns, .. } =
        &mut *attempt;
    let mut texts: Vec<_> = [expected, response, summary, feedback, cause].into_iter().flatten().collect();
    texts.extend([task, question].into_iter().chain(rubric.iter_mut().map(|rubric| &mut rubric.reason)));
    for turn in turns {
        texts.push(&mut turn.text);
        for call in &mut turn.calls {
            call.arguments = mask.json(&call.arguments).unwrap_or_else(|| call.arguments.take());
            texts.extend([&mut call.tool, &mut call.result]);
        }
    }
    texts.into_iter().for_each(|text| *text = mask.text(text).into_owned());
    attempt
}
