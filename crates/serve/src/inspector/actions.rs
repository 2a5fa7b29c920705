//! What the page does with the open session.

use std::{rc::Rc, sync::Arc, time::Instant};

use seatrial_client::{CallOptions, Reply};
use seatrial_engine::suite::{json_of, text_of};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Bench, connection::Open, news::News, test_text::secrets_in};

const EXACT_DIGITS: usize = 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verb {
    Call,
    Read,
    Prompt,
}

#[derive(Deserialize)]
pub(super) struct Action {
    pub verb: Verb,
    /// Or the URI.
    pub name: String,
    /// JSON, unless it is wrong on purpose.
    #[serde(default)]
    pub arguments: String,
    /// What its progress is shown under.
    #[serde(default)]
    key: String,
}

impl Verb {
    pub fn word(self) -> &'static str {
        ["call", "read", "prompt"][self as usize]
    }
}

impl Action {
    pub fn parsed(&self) -> Option<Value> {
        if self.arguments.trim().is_empty() {
            Some(json!({}))
        } else {
            serde_json::from_str(&self.arguments).ok()
        }
    }

    /// Whether a number would lose digits by being parsed.
    pub fn has_inexact_number(&self) -> bool {
        let rewritten = self.parsed().unwrap_or_default().to_string();
        let mut runs = self.arguments.split(|c: char| !c.is_ascii_digit());
        runs.any(|digits| digits.len() > EXACT_DIGITS && !rewritten.contains(digits))
    }
}

struct UnderWay<'a> {
    news: &'a News,
    open: &'a Open,
    key: &'a str,
    is_answered: bool,
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.news.change(|state| drop(state.progress.remove(self.key)));
        self.open.calls.set(self.open.calls.get() - 1);
        // A question does not say which call it is for, and while one is open no timeout runs.
        if !self.is_answered && self.open.calls.get() == 0 {
            self.open.person.withdraw_questions();
        }
    }
}

impl Bench {
    pub(super) fn session(&self) -> Result<Rc<Open>, String> {
        self.open.borrow().clone().ok_or("the server is not connected".into())
    }

    /// So that an echo of a typed password is masked too.
    pub(super) fn learn_secrets(&self, typed: &Value) {
        secrets_in(typed).into_iter().for_each(|(_, secret)| self.run.mask.learn(secret));
    }

    /// Dropping it cancels the request, and the page does that by closing its own.
    pub(super) async fn perform(&self, action: Action) -> Result<Value, String> {
        let (open, news, key) = (self.session()?, self.news.clone(), action.key.clone());
        let session = &open.session;
        open.calls.set(open.calls.get() + 1);
        let mut under_way = UnderWay { news: &self.news, open: &open, key: &action.key, is_answered: false };
        self.learn_secrets(&action.parsed().unwrap_or_default());
        let on_progress = move |params: &Value| {
            news.change(|state| drop(state.progress.insert(key.clone(), params.clone())))
        };
        let options = CallOptions { on_progress: Some(Arc::new(on_progress)), ..CallOptions::default() };
        let (started, row) = (Instant::now(), self.news.timeline.lock().end());
        let performed = async {
            Ok(match (action.verb, action.parsed()) {
                (Verb::Call, Some(arguments)) if !action.has_inexact_number() => {
                    session.call_tool(&action.name, arguments, &options).await
                }
                (Verb::Call, _) => session.call_misspelled(&action.name, &action.arguments).await,
                (Verb::Read, _) => session.read_resource(&action.name, &options).await,
                (Verb::Prompt, Some(arguments)) => {
                    session.get_prompt(&action.name, arguments, &options).await
                }
                (Verb::Prompt, None) => return Err("the arguments are not JSON"),
            })
        };
        let replied =
            open.closing.run_until_cancelled(performed).await.ok_or("the session ended first")??;
        under_way.is_answered = replied.is_ok();
        let mut outcome =
            outcome_of(&replied.map_err(|error| self.run.mask.text(&error.to_string()).into_owned())?);
        (outcome["ms"], outcome["row"]) =
            ((started.elapsed().as_micros() as f64 / 1000.0).into(), row.into());
        Ok(outcome)
    }

    /// The command that does the same, with secrets masked.
    pub(super) fn command_for(&self, action: &Action) -> Result<Value, String> {
        let (wish, mask) = (*self.wish.borrow(), &self.run.mask);
        let arguments = action
            .parsed()
            .filter(Value::is_object)
            .ok_or("the command takes only a JSON object as its arguments")?;
        let whole = (arguments != json!({})).then(|| mask.json(&arguments).unwrap_or(arguments).to_string());
        let words = [action.verb.word(), &action.name]
            .into_iter()
            .chain(whole.iter().flat_map(|whole| ["--args", whole]));
        let server = self.project.servers.get(wish.server).ok_or("there is no server")?;
        Ok(server.command_line(&words.collect::<Vec<_>>(), wish.protocol.revision(), mask).into())
    }

    pub(super) async fn complete(&self, params: Value) -> Result<Value, String> {
        let open = self.session()?;
        let replied =
            open.closing.run_until_cancelled(open.session.request("completion/complete", params)).await;
        Ok(replied
            .and_then(Result::ok)
            .map_or(Value::Null, |reply| reply.result()["completion"]["values"].clone()))
    }
}

/// With the parts that a test's `expect` would see.
fn outcome_of(reply: &Reply) -> Value {
    match reply.error() {
        Some(error) => {
            json!({"sent": error, "error": error["message"].as_str().unwrap_or_default(), "code": error["code"]})
        }
        None if reply.is_failure() => {
            json!({"sent": reply.result(), "error": text_of(reply.result()).unwrap_or_default()})
        }
        None => {
            json!({"sent": reply.result(), "text": text_of(reply.result()), "json": json_of(reply.result())})
        }
    }
}
