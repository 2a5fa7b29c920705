//! The tools that a model is offered, under names that the APIs allow.

use std::collections::HashSet;

use seatrial_engine::{
    files::Mistake,
    stable_hash,
    suite::{Named, Sitting, Unfinished},
};
use seatrial_shape::spelling::suggestion;
use seatrial_wire::{ListKind, text};
use serde_json::{Value, json};

use super::{Examiner, api::Definition, calls::Caller};

const LONGEST_NAME: usize = 64;

pub(super) struct Toolbox {
    pub definitions: Vec<Definition>,
    /// For each definition.
    pub tools: Vec<Tool>,
}

pub(super) struct Tool {
    pub name: String,
    pub is_read_only: bool,
}

impl Toolbox {
    pub async fn fetch(
        examiner: &Examiner<'_>,
        sitting: &Sitting<'_>,
        caller: &Caller<'_>,
        is_first: bool,
    ) -> Result<Self, Unfinished> {
        let (mut listed, mut seen) = (Vec::new(), HashSet::new());
        if sitting.session.offers(ListKind::Tools) {
            let keep = |page: &[Value], _: &_| {
                let is_new =
                    |tool: &&Value| tool["name"].as_str().is_some_and(|name| seen.insert(name.to_owned()));
                listed.extend(page.iter().filter(is_new).cloned());
            };
            let end = sitting.session.each_page(ListKind::Tools, keep).await.map_err(Unfinished::Broke)?;
            if let Some(problem) = end.problem() {
                return Err(Unfinished::Failed(format!("its tools could not be listed: {problem}")));
            }
        }
        let all: Vec<_> = listed.iter().map(|tool| name_of(tool).to_owned()).collect();
        let options = examiner.options;
        listed.retain(|tool| {
            let is_among =
                |globs: &[wildmatch::WildMatch]| globs.iter().any(|glob| glob.matches(name_of(tool)));
            (is_read_only(tool) || is_among(&options.tools)) && !is_among(&options.skipped)
        });
        if is_first {
            check_choice(examiner, sitting, &all, &listed).map_err(Unfinished::Mistake)?;
        }
        let listed = caller.hide(listed);
        let mut taken: HashSet<_> = all.iter().filter(|name| is_allowed(name)).cloned().collect();
        Ok(Self {
            definitions: listed.iter().map(|tool| define(tool, &mut taken)).collect(),
            tools: listed
                .iter()
                .map(|tool| Tool { name: name_of(tool).into(), is_read_only: is_read_only(tool) })
                .collect(),
        })
    }

    /// By the name that the model knows, or else by the server's, which a description may have given away.
    pub fn find(&self, name: &str) -> Option<(&Tool, &Definition)> {
        let mut both = self.tools.iter().zip(&self.definitions);
        both.clone()
            .find(|(_, definition)| definition.name == name)
            .or_else(|| both.find(|(tool, _)| tool.name == name))
    }

    pub fn remove(&mut self, at: usize) -> Tool {
        self.definitions.remove(at);
        self.tools.remove(at)
    }
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn is_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

fn check_choice(
    examiner: &Examiner<'_>,
    sitting: &Sitting<'_>,
    all: &[String],
    offered: &[Value],
) -> Result<(), Mistake> {
    let near = |name: &str| suggestion(name, all.iter().map(String::as_str));
    let is_offered = |name: &str| offered.iter().any(|tool| name_of(tool) == name);
    let some_of = |names: Vec<&str>| text::clip(&names.join(", "), 300).into_owned();
    let left_out: Vec<_> = all.iter().map(String::as_str).filter(|name| !is_offered(name)).collect();
    let options = examiner.options;
    let mut globs = options
        .tools
        .iter()
        .map(|glob| ("--tool", glob))
        .chain(options.skipped.iter().map(|glob| ("--skip-tool", glob)))
        .chain(options.faults.iter().flat_map(|fault| &fault.tool).map(|glob| ("a fault's tool", glob)));
    if let Some((flag, glob)) = globs.find(|(_, glob)| !all.iter().any(|name| glob.matches(name))) {
        return Err(Mistake::new(format!(
            "{flag} {glob} matches none of the server's tools{}",
            near(&glob.to_string())
        )));
    }
    if offered.is_empty() {
        return Err(Mistake::new(match all {
            [] => {
                "the server has no tools, so neither --tool nor anything else can give the model one".into()
            }
            _ => format!(
                "the model would have no tool. It gets those that are marked read-only, and those that --tool GLOB names; there are {}",
                some_of(left_out)
            ),
        }));
    }
    for Named { tool: name, place, arguments } in &sitting.named {
        let schema = offered.iter().find(|tool| name_of(tool) == *name).map(|tool| &tool["inputSchema"]);
        let declared = || {
            schema
                .and_then(|schema| schema["properties"].as_object())
                .into_iter()
                .flatten()
                .map(|(key, _)| key.as_str())
        };
        let mut undeclared =
            arguments.iter().copied().flatten().filter(|given| declared().all(|key| key != *given));
        let why = match (schema, left_out.contains(name)) {
            (None, false) => format!("the server has no tool `{name}`{}", near(name)),
            (None, true) if arguments.is_some() => {
                format!(
                    "the model is not offered `{name}`, so this check could tell nothing; allow it with --tool"
                )
            }
            _ if let Some(given) = undeclared.next().filter(|_| declared().next().is_some()) => {
                format!("the tool `{name}` has no argument `{given}`{}", suggestion(given, declared()))
            }
            _ => continue,
        };
        return Err(Mistake::at(place, why));
    }
    let unmarked: Vec<_> =
        left_out.into_iter().filter(|name| !options.skipped.iter().any(|glob| glob.matches(name))).collect();
    if !unmarked.is_empty() {
        examiner.remarks.lock().insert(format!(
            "not offered, being neither marked read-only nor named by --tool: {}",
            some_of(unmarked)
        ));
    }
    Ok(())
}

fn is_allowed_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn is_allowed(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(is_allowed_in_name)
}

/// `taken` begins with the names that need no change.
fn alias(name: &str, taken: &mut HashSet<String>) -> String {
    if is_allowed(name) {
        return name.into();
    }
    let plain: String = name.chars().map(|c| if is_allowed_in_name(c) { c } else { '_' }).collect();
    let hashed = (0..).map(|salt| format!("{plain:.55}_{:08x}", stable_hash(salt, name) as u32));
    let mut choices = [plain.clone()].into_iter().chain(hashed);
    choices.find(|choice| is_allowed(choice) && taken.insert(choice.clone())).unwrap_or_default()
}

fn define(tool: &Value, taken: &mut HashSet<String>) -> Definition {
    let mut schema = tool
        .get("inputSchema")
        .filter(|schema| schema.is_object())
        .cloned()
        .unwrap_or(json!({"type": "object"}));
    // Hosts add this too, since OpenAI refuses an object without it.
    if schema["properties"].is_null() {
        schema["properties"] = json!({});
    }
    let description = tool["description"].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    Definition { name: alias(name_of(tool), taken), description, schema }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_tool_gets_an_allowed_name_of_its_own(names in prop::collection::hash_set("(a{63})?[a_./é]{0,3}", 1..20)) {
            let mut taken = names.iter().filter(|name| is_allowed(name)).cloned().collect();
            let aliases: HashSet<_> = names.iter().map(|name| alias(name, &mut taken)).collect();
            prop_assert!(aliases.len() == names.len() && aliases.iter().all(|alias| is_allowed(alias)));
        }
    }
}
