//! Save as test: the one way in which the page can write a file.

use std::path::{Component, Path, PathBuf};

use seatrial_engine::{
    config::Environment,
    files::{
        self, Mistake, resolved,
        write::{flow, scalar},
    },
    init::ServerText,
    selection::UNNAMED,
    suite::{is_suite_file, with_test},
};
use seatrial_wire::mask::is_secret_key;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Bench, actions::Action, suites::in_words};

/// Beyond this many characters, a map gets a line for each member.
const LONGEST_FLOW: usize = 70;

/// It has no place for a server, a variable or a file, so a test from the page can start and read nothing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Saving {
    file: PathBuf,
    name: String,
    action: Action,
    expect: Map<String, Value>,
    /// The answers that were given on the way.
    elicitation: Vec<Value>,
    sampling: Vec<String>,
    /// Only show what would be written.
    preview: bool,
}

impl Bench {
    pub(super) fn save(&self, saving: Saving) -> Result<Value, String> {
        let mut variables = Vec::new();
        let lines = lines_of(&saving, &mut variables)?;
        if self.run.mask.is_leaked_in(&lines.concat()) {
            return Err("the test would have a secret in it; leave that part out".into());
        }
        let path = permitted(&saving.file)?;
        let old = match path.exists() {
            true => files::read_bytes(path).map_err(|mistake| mistake.to_string())?,
            false => self.new_suite(path, &mut variables).into_bytes(),
        };
        let (text, line) = with_test(path, &old, &lines).map_err(in_words)?;
        if !saving.preview {
            let written = std::fs::create_dir_all(files::folder_of(path))
                .and_then(|()| files::replace(path, text.as_bytes()));
            written.map_err(|error| {
                Mistake::at(path.display().to_string(), format!("it cannot be written: {error}")).to_string()
            })?;
        }
        variables.retain(|name| Environment::current().get(name).is_none());
        Ok(json!({"yaml": format!("- {}", lines.join("\n  ")), "line": line, "variables": variables}))
    }

    fn new_suite(&self, path: &Path, variables: &mut Vec<String>) -> String {
        let name = &self.project.servers[self.wish.borrow().server].target.name;
        if name != UNNAMED || !self.project.selection.has_own_target() {
            return format!("server: {}\n", scalar(name));
        }
        // A suite's server runs in the suite's folder, and this one ran in the working folder.
        let mut definition = self.project.selection.options.clone();
        let way_up = "../".repeat(path.components().filter(|part| *part != Component::CurDir).count() - 1);
        if !way_up.is_empty() && !definition.command.is_empty() {
            let own = definition.cwd.as_ref().map_or("", |cwd| cwd.text.as_str());
            definition.cwd = Some(seatrial_engine::config::Setting::typed(
                Path::new(&way_up).join(own).display().to_string(),
            ));
        }
        let server = ServerText::new(&definition, &Environment::current(), &self.run.mask);
        variables.extend(server.variables_to_set.iter().cloned());
        format!("server:{}\n", server.indented(2))
    }
}

/// A suite below the working folder, wherever its links lead.
fn permitted(path: &Path) -> Result<&Path, String> {
    if !is_suite_file(path) {
        return Err("a suite's name ends in .trial.yaml".into());
    }
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let nearest = path.ancestors().find(|above| above.symlink_metadata().is_ok()).unwrap_or(Path::new("."));
    let is_inside = nearest.exists() && resolved(nearest).starts_with(resolved(Path::new(".")));
    match is_plain && is_inside && (nearest != path || is_suite_file(&resolved(path))) {
        true => Ok(path),
        false => Err("a test can be saved only in a suite in or below the working folder".into()),
    }
}

fn lines_of(
    Saving { name, action, expect, elicitation, sampling, .. }: &Saving,
    variables: &mut Vec<String>,
) -> Result<Vec<String>, String> {
    let arguments = action.parsed().filter(Value::is_object).ok_or("a test's arguments are a JSON object")?;
    let one_or_all =
        |answers: Vec<Value>| if let [one] = &answers[..] { one.clone() } else { answers.into() };
    let parts = [
        ("args", arguments),
        ("elicitation", one_or_all(elicitation.clone())),
        ("sampling", one_or_all(sampling.iter().map(|text| text.as_str().into()).collect())),
        ("expect", expect.clone().into()),
    ];
    let mut lines =
        Vec::from_iter((!name.trim().is_empty()).then(|| format!("name: {}", scalar(name.trim()))));
    lines.push(format!("{}: {}", action.verb.word(), flow(&action.name.as_str().into())));
    for (key, value) in parts.iter().filter(|(_, value)| *value != json!({}) && *value != json!([])) {
        write_member(&mut lines, 0, key, value, variables);
    }
    Ok(lines)
}

fn has_secret(value: &Value) -> bool {
    match value {
        Value::Object(members) => {
            members.iter().any(|(key, member)| member.is_string() && is_secret_key(key) || has_secret(member))
        }
        Value::Array(items) => items.iter().any(has_secret),
        _ => false,
    }
}

/// On one line. A value under a key such as `password` becomes a variable.
fn flow_without_secrets(key: &str, value: &Value, variables: &mut Vec<String>) -> String {
    match value {
        Value::String(_) if is_secret_key(key) => {
            let name: String = key
                .chars()
                .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' })
                .collect();
            let written = format!("\"{{{{env.{name}}}}}\"");
            variables.push(name);
            written
        }
        Value::Object(members) if has_secret(value) => {
            let members = members.iter().map(|(key, member)| {
                format!("{}: {}", flow(&key.as_str().into()), flow_without_secrets(key, member, variables))
            });
            format!("{{{}}}", members.collect::<Vec<_>>().join(", "))
        }
        Value::Array(items) if has_secret(value) => {
            format!(
                "[{}]",
                items
                    .iter()
                    .map(|item| flow_without_secrets("", item, variables))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        _ => flow(value),
    }
}

fn write_member(
    lines: &mut Vec<String>,
    indent: usize,
    key: &str,
    value: &Value,
    variables: &mut Vec<String>,
) {
    let lead = format!("{:indent$}{}:", "", flow(&key.into()));
    match value.as_object().filter(|_| indent == 0 && key == "expect" || flow(value).len() > LONGEST_FLOW) {
        Some(members) => {
            lines.push(lead);
            members.iter().for_each(|(key, member)| write_member(lines, indent + 2, key, member, variables));
        }
        None => lines.push(format!("{lead} {}", flow_without_secrets(key, value, variables))),
    }
}
