//! One step: what it does, and how often.

use std::{fmt, time::Duration};

use seatrial_client::OddToken;
use seatrial_rules::LOG_LEVELS;
use seatrial_shape::template::{Template, Text};
use seatrial_wire::{ListKind, mask::is_secret_key};
use serde_json::json;

use super::{
    keys,
    reader::{Reader, choice, count, duration, entry, flag, map, must_be, words},
    test::Defaults,
};
use crate::{
    files::{Entry, Kind, Node},
    suite::model::{Action, Change, Completion, Extras, Repetition, Retry, Step, Token, Trigger},
};

const RETRY_PAUSE: Duration = Duration::from_millis(100);
const EXTRA_KEYS: [&str; 11] = [
    "repeat",
    "each",
    "concurrency",
    "expect_some",
    "expect_last",
    "retry",
    "cancel_after",
    "wait_for",
    "log_level",
    "task",
    "token",
];

impl Reader<'_> {
    /// An unknown key may be the action, misspelled, so then its absence is not a second mistake.
    pub fn step(&mut self, node: &Node, defaults: &Defaults, has_only_known_keys: bool) -> Option<Step> {
        let mut actions = node.entries().iter().filter(|entry| keys::ACTIONS.contains(&entry.key.as_str()));
        let (first, known_before) = (actions.next(), self.known.len());
        match (first, actions.next()) {
            (None, _) if has_only_known_keys => {
                self.mistake(node.line, format!("a step needs one of {}", keys::ACTIONS.join(", ")));
            }
            (Some(first), Some(second)) => {
                self.mistake(
                    second.line,
                    format!(
                        "a step does one thing, and this has `{}` already; is a `- ` missing?",
                        first.key
                    ),
                );
            }
            _ => {}
        }
        self.needs.clear();
        let repetition = self.repetition(node);
        let kind = first.map_or("", |action| action.key.as_str());
        let action = first.and_then(|action| self.action(node, action));
        let lets_others_fail = node.get("expect_some").or(node.get("expect_last")).is_some();
        let expect = self.expectation(node, "expect", kind, lets_others_fail);
        let has_extras = node.entries().iter().any(|entry| EXTRA_KEYS.contains(&entry.key.as_str()));
        let extras = has_extras.then(|| Box::new(self.extras(node, kind, repetition)));
        let save = self.savings(node, kind);
        self.check_variables();
        if extras.as_ref().is_some_and(|extras| extras.concurrency > 1) {
            // In the handshake era, nothing says which of several requests a question belongs to.
            self.known.truncate(known_before);
        }
        let answers = self.answers(node, &defaults.answers);
        self.check_variables();
        self.known.truncate(known_before);
        self.known.extend(save.iter().map(|saving| saving.name.clone()));
        Some(Step {
            line: first?.line,
            name: node.get("name").and_then(Node::text).map(str::to_owned),
            expect,
            save,
            timeout: self.field(node, "timeout", duration).or(defaults.timeout),
            answers,
            needs: std::mem::take(&mut self.needs),
            extras,
            action: action?,
        })
    }

    /// Also brings `{{index}}` and `{{item}}` into being.
    fn repetition(&mut self, node: &Node) -> Option<Repetition> {
        let given = entry(node, "each").or(entry(node, "repeat"))?;
        let (template, is_each) = (self.template(&given.value), given.key == "each");
        let checked = match (&given.value.kind, is_each) {
            (_, true) if node.get("repeat").is_some() => Err(" and `repeat` cannot be in one step".into()),
            _ if template.is_variable() => Ok(()),
            (Kind::List(items), true) if items.is_empty() => {
                Err(" is empty, so this step would check nothing".into())
            }
            (Kind::List(_), true) => Ok(()),
            (_, true) => Err(must_be("a list, or a variable that holds one", &given.value)),
            (_, false) => count(&given.value).map(drop),
        };
        self.keep(given, checked);
        self.check_variables();
        self.known.extend(["index"].into_iter().chain(is_each.then_some("item")).map(str::to_owned));
        Some(if is_each { Repetition::Each(template) } else { Repetition::Times(template) })
    }

    fn action(&mut self, node: &Node, action: &Entry) -> Option<Action> {
        let given = entry(node, "args").or(entry(node, "params"));
        match (given, action.key.as_str()) {
            (Some(given), _) if node.get("args").and(node.get("params")).is_some() => {
                self.mistake(given.line, "`args` and `params` are the same thing; give one");
            }
            (Some(given), kind @ ("list" | "read" | "complete")) => {
                self.mistake(given.line, format!("`{kind}` takes no `{}`", given.key));
            }
            (Some(given), _) if mentions_secret(&given.value) => {
                self.usage.secrets.push(given.value.to_value())
            }
            _ => {}
        }
        let given = given.filter(|given| given.value.kind != Kind::Null);
        Some(match action.key.as_str() {
            "call" => {
                let arguments = self.arguments(given);
                let tool = self.text(action);
                if let Some(name) = tool.fixed().filter(|name| !self.usage.tools.contains(*name)) {
                    self.usage.tools.insert(name.to_owned());
                }
                Action::Call { tool, arguments }
            }
            "list" => Action::List(self.keep(action, list_kind(&action.value))?),
            "read" => Action::Read(self.text(action)),
            "prompt" => Action::Prompt { name: self.text(action), arguments: self.arguments(given) },
            "complete" => Action::Complete(Box::new(self.completion(action)?)),
            _ => {
                let params = given.map_or(Template::Fixed(json!(null)), |given| self.template(&given.value));
                Action::Send { method: self.text(action), params }
            }
        })
    }

    fn arguments(&mut self, given: Option<&Entry>) -> Template {
        let Some(given) = given else { return Template::Fixed(json!({})) };
        let arguments = self.template(&given.value);
        if !arguments.is_variable() {
            self.keep(given, map(&given.value));
        }
        arguments
    }

    /// Takes the params as the protocol has them, too.
    fn completion(&mut self, action: &Entry) -> Option<Completion> {
        let node = &action.value;
        let has_only_known_keys =
            self.check_keys(node, &[&["prompt", "resource", "argument", "value", "context", "ref"]]);
        let nested = |outer: &str, inner: &str| entry(node.get(outer)?, inner);
        let prompt = entry(node, "prompt").or(nested("ref", "name"));
        let owner = prompt.xor(entry(node, "resource").or(nested("ref", "uri")));
        let Some((owner, argument)) = owner.zip(nested("argument", "name").or(entry(node, "argument")))
        else {
            let example = "`complete` takes a `prompt` or a `resource`, and an `argument`, as in {prompt: greet, argument: name, value: A}";
            return has_only_known_keys.then(|| self.mistake(action.line, example)).and(None);
        };
        let value = nested("argument", "value").or(entry(node, "value"));
        Some(Completion {
            is_of_prompt: prompt.is_some(),
            owner: self.text(owner),
            argument: self.text(argument),
            value: Text::read(
                value.and_then(|value| value.value.text()).unwrap_or_default(),
                action.line,
                &mut self.notes,
            ),
            context: nested("context", "arguments")
                .or(entry(node, "context"))
                .map(|context| self.arguments(Some(context))),
        })
    }

    fn extras(&mut self, node: &Node, kind: &str, repetition: Option<Repetition>) -> Extras {
        for key in ["concurrency", "expect_some", "expect_last"] {
            if let Some(lone) = entry(node, key).filter(|_| repetition.is_none()) {
                self.mistake(lone.line, format!("`{key}` needs `repeat` or `each`"));
            }
        }
        if let Some(task) = entry(node, "task").filter(|_| !matches!(kind, "call" | "")) {
            self.mistake(task.line, "`task` is for a `call`");
        }
        let mut optional = |key| node.get(key).map(|_| self.expectation(node, key, kind, false));
        Extras {
            expect_some: optional("expect_some"),
            expect_last: optional("expect_last"),
            repetition,
            concurrency: self.field(node, "concurrency", count).unwrap_or(1),
            retry: entry(node, "retry").and_then(|retry| self.retry(retry)),
            cancel_after: self.field(node, "cancel_after", |node| match node.text() {
                Some("progress") => Ok(Trigger::Progress),
                _ => {
                    duration(node).map(Trigger::Time).map_err(|_| must_be("a duration, or `progress`", node))
                }
            }),
            wait_for: entry(node, "wait_for").map(|changes| self.changes(changes)).unwrap_or_default(),
            log_level: self.field(node, "log_level", |node| choice(node, &LOG_LEVELS)).map(str::to_owned),
            as_task: self.field(node, "task", flag).unwrap_or_default(),
            token: self.field(node, "token", token),
        }
    }

    fn retry(&mut self, retry: &Entry) -> Option<Retry> {
        self.check_keys(&retry.value, &[&["for", "every"]]);
        let patience = self.keep(retry, duration(retry.value.get("for").unwrap_or(&retry.value)))?;
        Some(Retry { patience, pause: self.field(&retry.value, "every", duration).unwrap_or(RETRY_PAUSE) })
    }

    fn changes(&mut self, given: &Entry) -> Vec<(usize, Change)> {
        let changes = given.value.one_or_more().iter().filter_map(|node| {
            let change = match node.text() {
                Some(uri) if uri.contains(':') || uri.contains("{{") => {
                    Change::Resource(Text::read(uri, node.line, &mut self.notes))
                }
                _ => {
                    let kind = list_kind(node)
                        .map_err(|_| must_be("tools, prompts, resources, or a resource's URI", node));
                    Change::List(self.keep(given, kind)?)
                }
            };
            Some((node.line, change))
        });
        changes.collect()
    }
}

fn token(node: &Node) -> Result<Token, String> {
    const WORDS: [&str; 6] = ["none", "invalid", "expired", "narrow", "other-audience", "other-user"];
    if let Kind::Map(entries) = &node.kind {
        let scopes = node.get("scope").filter(|_| entries.len() == 1).map(words);
        let scopes = scopes.ok_or(" takes a map only for a scope, as in {scope: read}")??;
        return Ok(Token::Odd(OddToken::Scoped(scopes.join(" "))));
    }
    Ok(match choice(node, &WORDS)? {
        "none" => Token::None,
        "invalid" => Token::Invalid,
        "expired" => Token::Odd(OddToken::Expired),
        "narrow" => Token::Odd(OddToken::Narrow),
        "other-audience" => Token::Odd(OddToken::OtherAudience),
        _ => Token::Odd(OddToken::OtherUser),
    })
}

fn list_kind(node: &Node) -> Result<ListKind, String> {
    let by_key = ListKind::ALL.into_iter().find(|kind| node.text() == Some(kind.key()));
    by_key.map_or_else(
        || choice(node, &["tools", "resources", "templates", "prompts"]).map(|_| ListKind::Templates),
        Ok,
    )
}

fn mentions_secret(node: &Node) -> bool {
    match &node.kind {
        Kind::List(items) => items.iter().any(mentions_secret),
        _ => node.entries().iter().any(|entry| is_secret_key(&entry.key) || mentions_secret(&entry.value)),
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call { tool, .. } => write!(f, "call {tool}"),
            Self::List(kind) => write!(f, "list {}s", kind.noun()),
            Self::Read(uri) => write!(f, "read {uri}"),
            Self::Prompt { name, .. } => write!(f, "prompt {name}"),
            Self::Complete(completion) => {
                write!(f, "complete {} of {}", completion.argument, completion.owner)
            }
            Self::Send { method, .. } => write!(f, "send {method}"),
        }
    }
}
