//! A call and its result as the lines of a test, with no secret in them.

use seatrial_engine::{
    config::Environment,
    files::write::{flow, scalar},
};
use seatrial_wire::mask::{Mask, is_secret_key};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::actions::Action;

/// Beyond this many characters, a map gets a line for each member.
const LONGEST_FLOW: usize = 70;

/// It has no place for a server, a variable or a file, so a test from the page can start and read nothing.
#[derive(Deserialize)]
pub(super) struct Draft {
    name: String,
    action: Action,
    expect: Map<String, Value>,
    /// The answers that were given on the way.
    elicitation: Vec<Value>,
    /// `None` is a refusal.
    sampling: Vec<Option<String>>,
}

/// The variables that stand for secrets, each with its value.
#[derive(Clone, Default)]
pub(super) struct Variables(pub Vec<(String, String)>);

impl Variables {
    fn name_of(&self, secret: &str) -> Option<&str> {
        self.0.iter().find(|(_, value)| value == secret).map(|(name, _)| name.as_str())
    }

    /// A name that has another value, or may have one in `suite`, is passed over.
    fn add(&mut self, key: &str, secret: &str, suite: &str) {
        let stem = key.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let environment = Environment::current();
        let is_free = |name: &String| {
            self.0.iter().all(|(known, _)| known != name)
                && environment
                    .get(name)
                    .map_or_else(|| !suite.contains(&format!("env.{name}}}")), |value| value == secret)
        };
        let name = [stem.clone()].into_iter().chain((2..).map(|at| format!("{stem}_{at}"))).find(is_free);
        if self.name_of(secret).is_none() {
            self.0.extend(name.map(|name| (name, secret.to_owned())));
        }
    }
}

/// The values under keys such as `password`, with those keys.
pub(super) fn secrets_in(value: &Value) -> Vec<(&str, &str)> {
    match value {
        Value::Array(items) => items.iter().flat_map(secrets_in).collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, member)| match member {
                Value::String(secret) if is_secret_key(key) && !secret.is_empty() => {
                    vec![(&**key, &**secret)]
                }
                _ => secrets_in(member),
            })
            .collect(),
        _ => Vec::new(),
    }
}

impl Draft {
    /// For adding to `suite`. Also returns the names of the variables that it uses.
    pub fn lines(
        &self,
        suite: &str,
        variables: &mut Variables,
        mask: &Mask,
    ) -> Result<(Vec<String>, Vec<String>), String> {
        let Self { name, action, expect, elicitation, sampling } = self;
        let arguments =
            action.parsed().filter(Value::is_object).ok_or("a test's arguments are a JSON object")?;
        if action.has_inexact_number() {
            return Err("a suite cannot hold a number with so many digits".into());
        }
        let sampling: Option<Vec<_>> = sampling.iter().map(|text| text.as_deref().map(Value::from)).collect();
        let sampling = sampling.ok_or("a test cannot refuse a sampling request; call again, and reply")?;
        let (elicitation, mut expect) = (one_or_all(elicitation.clone()), Value::from(expect.clone()));
        for (key, secret) in [&arguments, &elicitation].into_iter().flat_map(secrets_in) {
            variables.add(key, secret, suite);
        }
        let mut mask = mask.clone();
        mask.add_json(&expect);
        variables.0.iter().for_each(|(_, secret)| mask.add(secret));
        loosen(&mut expect, variables);

        let mut writer = Writer { variables, mask, lines: Vec::new(), used: Vec::new() };
        if !name.trim().is_empty() {
            writer.lines.push(format!("name: {}", scalar(writer.harmless("name", name.trim())?)));
        }
        let subject = flow(&writer.harmless("name", &action.name)?.into());
        writer.lines.push(format!("{}: {subject}", action.verb.word()));
        let parts = [
            ("args", arguments),
            ("elicitation", elicitation),
            ("sampling", one_or_all(sampling)),
            ("expect", expect),
        ];
        for (key, value) in parts.iter().filter(|(_, value)| *value != json!({}) && *value != json!([])) {
            writer.member(0, key, value)?;
        }
        Ok((writer.lines, writer.used))
    }
}

fn one_or_all(answers: Vec<Value>) -> Value {
    if let [one] = &answers[..] { one.clone() } else { answers.into() }
}

/// A secret that the server made up is only expected to be text.
fn loosen(matcher: &mut Value, variables: &Variables) {
    let members = matcher.as_object_mut().into_iter().flatten();
    for (key, member) in members.filter(|(key, _)| *key != "$eq") {
        let text = member.as_str().or_else(|| member["$contains"].as_str());
        match text.filter(|text| is_secret_key(key) && !text.is_empty()) {
            Some(secret) if variables.name_of(secret).is_none() => *member = json!({"$type": "string"}),
            _ => loosen(member, variables),
        }
    }
}

struct Writer<'a> {
    variables: &'a Variables,
    mask: Mask,
    lines: Vec<String>,
    used: Vec<String>,
}

impl Writer<'_> {
    fn harmless<'t>(&self, key: &str, text: &'t str) -> Result<&'t str, String> {
        let refusal = || format!("the test would have a secret in it, under `{key}`; leave that part out");
        (self.mask.text(text) == text).then_some(text).ok_or_else(refusal)
    }

    fn member(&mut self, indent: usize, key: &str, value: &Value) -> Result<(), String> {
        let lead = format!("{:indent$}{}:", "", flow(&key.into()));
        let is_block = indent == 0 && key == "expect" || flow(value).len() > LONGEST_FLOW;
        if let Some(members) = value.as_object().filter(|_| is_block) {
            self.lines.push(lead);
            return members.iter().try_for_each(|(key, member)| self.member(indent + 2, key, member));
        }
        let written = self.on_one_line(key, value)?;
        self.lines.push(format!("{lead} {written}"));
        Ok(())
    }

    fn on_one_line(&mut self, key: &str, value: &Value) -> Result<String, String> {
        Ok(match value {
            Value::String(text) => match self.variables.name_of(text) {
                // A short password may be an ordinary word elsewhere.
                Some(name) if is_secret_key(key) || self.mask.is_leaked_in(text) => {
                    self.used.push(name.to_owned());
                    format!("\"{{{{env.{name}}}}}\"")
                }
                _ => flow(&self.harmless(key, text)?.into()),
            },
            Value::Object(members) => {
                let members = members.iter().map(|(key, member)| {
                    Ok(format!("{}: {}", flow(&key.as_str().into()), self.on_one_line(key, member)?))
                });
                format!("{{{}}}", members.collect::<Result<Vec<_>, String>>()?.join(", "))
            }
            Value::Array(items) => {
                let items = items.iter().map(|item| self.on_one_line(key, item));
                format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(", "))
            }
            _ => flow(value),
        })
    }
}
