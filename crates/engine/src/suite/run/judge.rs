//! Holding one outcome to a step's `expect` and `save`.

use seatrial_report::CaseFailure;
use seatrial_shape::{
    coerce::{Slot, has_type},
    matcher::Matcher,
    spelling::typo_of,
};
use seatrial_wire::{mask::is_secret_key, message::code, text};
use serde_json::Value;

use super::{
    comparer::Comparer,
    outcome::{Outcome, text_of},
    scenario::ErrorReply,
    step::Round,
};
use crate::suite::{
    model::{Action, Erring, Expectation, Field, Saving},
    snapshots::Taken,
};

#[derive(Default)]
pub(super) struct Judgement {
    pub failures: Vec<CaseFailure>,
    /// For each of the step's `save`s.
    pub saved: Vec<Option<Value>>,
    pub taken: Taken,
    pub some_holds: bool,
    /// Why this reply does not meet `expect_some`.
    pub unlike_some: Option<Box<CaseFailure>>,
    /// All that is wrong is in what came beside the reply.
    pub wants_more_notifications: bool,
    /// An error that the step did not expect.
    pub refusal: Option<Box<ErrorReply>>,
}

pub(super) struct Judge<'a> {
    round: &'a Round<'a>,
    outcome: &'a Outcome,
    taken: Taken,
}

impl<'a> Judge<'a> {
    pub fn new(round: &'a Round<'a>, outcome: &'a Outcome) -> Self {
        Self { round, outcome, taken: Taken::new() }
    }

    pub fn judge(mut self) -> Judgement {
        let (step, extras) = (self.round.step, self.round.step.extras());
        let mut failures = match &self.outcome.shortfall {
            Some(shortfall) => vec![CaseFailure::clone(shortfall)],
            None => self.check(&step.expect),
        };
        if let Some(last) = extras.expect_last.as_ref().filter(|_| self.round.is_last) {
            failures.extend(self.check(last));
        }
        let unlike_some =
            extras.expect_some.as_ref().map(|some| self.check(some).into_iter().next().map(Box::new));
        let is_overheard = |failure: &CaseFailure| {
            let field = failure.path.as_deref().and_then(|path| Field::named(path.split(['.', '[']).next()?));
            field.is_some_and(Field::is_overheard)
        };
        let wants_more_notifications = !failures.is_empty() && failures.iter().all(is_overheard);
        let may_lack = !failures.is_empty() || self.outcome.error.is_some() && extras.repetition.is_some();
        let unexpected = self.outcome.error.as_ref().filter(|_| matches!(step.expect.error, Erring::Never));
        let refusal = unexpected.map(|message| {
            Box::new(ErrorReply {
                message: message.clone(),
                code: self.outcome.code,
                http_status: self.outcome.http_status,
            })
        });
        let saved = step.save.iter().map(|saving| {
            self.save(saving).map_err(|failure| failures.extend((!may_lack).then_some(*failure))).ok()
        });
        Judgement {
            saved: saved.collect(),
            failures,
            taken: self.taken,
            some_holds: matches!(unlike_some, Some(None)),
            unlike_some: unlike_some.flatten(),
            wants_more_notifications,
            refusal,
        }
    }

    fn check(&mut self, expect: &Expectation) -> Vec<CaseFailure> {
        let lane = self.round.stage.lane;
        let mut failures = match (&expect.error, &self.outcome.error) {
            (Erring::Never, Some(error)) => return vec![self.unexpected(error)],
            (Erring::Must(_), None) => {
                let sent = self.outcome.sent.as_ref();
                let actual =
                    sent.and_then(text_of).map(Value::from).or(sent.cloned()).map(|value| lane.show(&value));
                let failure = lane.failure(expect.line, "it succeeded, but an error is expected".into());
                return vec![CaseFailure {
                    path: Some("error".into()),
                    expected: Some("an error".into()),
                    actual,
                    ..failure
                }];
            }
            (Erring::Must(None) | Erring::Either, Some(_))
                if expect.fields.is_empty()
                    && let Some(why) = self.misspelled_tool() =>
            {
                let help =
                    "if that is the point of the test, say what the `error` or its `code` has to be".into();
                return vec![CaseFailure { help: Some(help), ..lane.failure(self.round.step.line, why) }];
            }
            (Erring::Must(Some(matcher)), Some(error)) => {
                self.apply(Field::Error, matcher, Some(&error.as_str().into()))
            }
            _ => Vec::new(),
        };
        for (field, matcher) in &expect.fields {
            failures.extend(self.apply(*field, matcher, self.outcome.fields.get(field.name())));
        }
        failures
    }

    fn apply(&mut self, field: Field, matcher: &Matcher, value: Option<&Value>) -> Vec<CaseFailure> {
        let mut comparer = Comparer { round: self.round, taken: &mut self.taken };
        let mismatches = matcher.check(field.name(), value, self.round.scope, Some(&mut comparer));
        let failures = mismatches.into_iter().map(|mismatch| {
            let mut failure = self.round.stage.lane.mismatch(mismatch);
            match (field, value) {
                (_, None) => failure.help = self.why_absent(field).or(failure.help),
                (Field::Duration, _) => failure.help = Some("these are seconds".into()),
                _ => {}
            }
            failure
        });
        failures.collect()
    }

    fn why_absent(&self, field: Field) -> Option<String> {
        let text = self.outcome.sent.as_ref().and_then(text_of);
        match (field, text, &self.outcome.error) {
            (Field::Json, Some(text), _) => Some(format!(
                "there is no structuredContent, and the text is not JSON: {}",
                self.round.stage.lane.show(&text.into())
            )),
            (Field::HttpStatus, ..) => {
                Some("there is none over stdio or HTTP+SSE; `only: http` skips the test there".into())
            }
            (Field::Code, _, None) => Some("the step succeeded".into()),
            (Field::Code, _, Some(_)) => {
                Some("only a JSON-RPC error has a code, and this is a tool's or HTTP's error".into())
            }
            (_, _, Some(error)) => Some(format!("the step got the error: {}", text::clip(error, 300))),
            _ => None,
        }
    }

    fn unexpected(&self, error: &str) -> CaseFailure {
        let message = match self.outcome.code {
            Some(code) => format!("the server answered with error {code}"),
            None => "the tool reported an error".into(),
        };
        let lines = error.lines().filter(|line| !line.trim().is_empty()).take(12);
        CaseFailure {
            path: Some("error".into()),
            evidence: lines.map(|line| text::clip(line, 500).into_owned()).collect(),
            help: self.likely_cause(error),
            ..self.round.stage.lane.failure(self.round.step.line, message)
        }
    }

    /// Such a call gets an error whatever the test meant to find out.
    fn misspelled_tool(&self) -> Option<String> {
        let (lane, Action::Call { tool, .. }) = (self.round.stage.lane, &self.round.step.action) else {
            return None;
        };
        let (tool, mut tally) = (tool.fill(self.round.scope).ok()?, lane.runner.tally.lock());
        let listed =
            Some(&tally.server(lane.server_name()).coverage.tools).filter(|all| !all.contains_key(&*tool))?;
        let near = typo_of(&tool, listed.keys().map(String::as_str))?;
        Some(format!("the server lists no tool `{tool}`; did you mean `{near}`?"))
    }

    /// What in the test itself may have brought an error about.
    fn likely_cause(&self, error: &str) -> Option<String> {
        let (stage, error) = (self.round.stage, error.to_lowercase());
        let answers = &self.round.step.answers;
        let unanswered =
            [("sampling", answers.sampling.is_none()), ("elicit", answers.elicitation.is_none())];
        if self.outcome.code == Some(code::MISSING_CAPABILITY)
            || unanswered.iter().any(|(word, lacks)| *lacks && error.contains(word))
        {
            return Some(
                "a server may ask only for what a test gives: `sampling`, `elicitation` or `roots`".into(),
            );
        }
        let Action::Call { tool, arguments } = &self.round.step.action else { return None };
        let (tool, tools) = (tool.fill(self.round.scope).ok()?, stage.rig.tools.lock());
        let Some(schema) = tools.input_schemas.get(&*tool) else { return self.misspelled_tool() };
        let slot = Slot::root(schema);
        let declared: Vec<_> = slot.properties().into_iter().map(|(name, _)| name).collect();
        let given = arguments.fill_for(self.round.scope, Some(slot)).ok()?;
        given.as_object()?.iter().find_map(|(name, value)| {
            let types = slot.property(name).types();
            let is_unquoted = (value.is_number() || value.is_boolean()) && types.contains(&"string");
            match typo_of(name, declared.iter().copied()).filter(|near| near != name) {
                Some(near) => Some(format!("the tool has no argument `{name}`; did you mean `{near}`?")),
                None if is_unquoted && !types.iter().any(|wanted| has_type(value, wanted)) => {
                    Some(format!("`{name}` is text to the tool, but was sent as {value}; put it in quotes"))
                }
                None => None,
            }
        })
    }

    fn save(&self, Saving { name, line, query }: &Saving) -> Result<Value, Box<CaseFailure>> {
        let (lane, fields) = (self.round.stage.lane, &self.outcome.fields);
        let selected = query.select(fields, self.round.scope).map_err(|why| lane.failure(*line, why))?;
        let is_secret =
            is_secret_key(name) || query.text.to_string().rsplit('.').next().is_some_and(is_secret_key);
        selected
            .iter()
            .filter_map(Value::as_str)
            .filter(|_| is_secret)
            .for_each(|secret| lane.runner.run.mask.learn(secret));
        selected.ok_or_else(|| {
            let field = query.first_name().and_then(|first| Field::named(&first));
            let value = field.and_then(|field| fields.get(field.name()));
            Box::new(CaseFailure {
                actual: value.map(|value| lane.show(value)),
                help: field.filter(|_| value.is_none()).and_then(|field| self.why_absent(field)),
                ..lane.failure(*line, format!("{} finds nothing to save as `{name}`", query.text))
            })
        })
    }
}
