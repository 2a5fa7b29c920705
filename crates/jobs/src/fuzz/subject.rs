//! One tool under test, and which tools those are.

use std::collections::HashSet;

use seatrial_engine::{files::Mistake, stable_hash};
use seatrial_report::{Case, Status};
use seatrial_shape::{
    generate::{self, Generator, Phase},
    spelling::suggestion,
};
use seatrial_wire::text::{self, count};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{Options, judge::Answer, rig::Step};

pub(super) struct Subject {
    pub name: String,
    pub tool: Value,
    pub generator: Generator,
    /// How many arguments it has, at any depth.
    pub names: usize,
    /// The plainest valid arguments, or the first that succeeded.
    pub usual: Option<Value>,
    pub works: bool,
    /// Its first success, after the calls that gave it its ids, and the start of the server that those are of.
    pub recipe: Vec<Step>,
    pub life: usize,
    pub tally: Tally,
    /// Arguments that keep bringing a known crash or hang about, and are left as usual from now on.
    pub frozen: Vec<String>,
    /// Why it got fewer cases than it might have.
    pub cut_short: Option<String>,
    pub is_done: bool,
    /// What it said to the plainest call.
    pub first_error: Option<String>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub cases: usize,
    pub valid: usize,
    pub succeeded: usize,
    pub refused: usize,
    pub failed: usize,
    pub skipped: usize,
}

/// The tools to call, and the names of those that were neither chosen nor skipped.
pub(super) fn choose(
    tools: &[Value],
    options: &Options,
    seed: u64,
) -> Result<(Vec<Subject>, Vec<String>), Mistake> {
    let names: Vec<_> = tools.iter().filter_map(|tool| tool["name"].as_str()).collect();
    let is_among = |globs: &[String], name: &str| globs.iter().any(|glob| WildMatch::new(glob).matches(name));
    // A skip with a typo would have the very tool called that was to be spared.
    for (flag, glob) in [("--tool", &options.tools), ("--skip-tool", &options.skipped)]
        .into_iter()
        .flat_map(|(flag, globs)| globs.iter().map(move |glob| (flag, glob)))
    {
        let near = suggestion(glob, names.iter().copied());
        if !names.iter().any(|name| WildMatch::new(glob).matches(name))
            && (flag == "--tool" || !near.is_empty())
        {
            return Err(Mistake::new(format!(
                "{flag} {glob} matches no tool{}",
                if near.is_empty() { "; `seatrial list tools` shows them" } else { &near }
            )));
        }
    }
    let writers: HashSet<_> = tools
        .iter()
        .filter(|tool| tool["annotations"]["readOnlyHint"] != true)
        .filter_map(|tool| tool["name"].as_str())
        .collect();
    let (mut subjects, mut unmarked, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (name, tool) in tools.iter().filter_map(|tool| Some((tool["name"].as_str()?, tool))) {
        match () {
            () if is_among(&options.skipped, name) || !seen.insert(name) => {}
            () if is_among(&options.tools, name) || options.takes_read_only && !writers.contains(name) => {
                subjects.push(Subject::new(name, tool, seed))
            }
            () => unmarked.push(name.to_owned()),
        }
    }
    match (subjects.is_empty(), unmarked.is_empty()) {
        (false, _) => Ok((subjects, unmarked)),
        _ if names.is_empty() => Err(Mistake::new("the server lists no tool")),
        (true, false) if options.tools.is_empty() => Err(Mistake::new(format!(
            "no tool is marked read-only; name those that are safe to call with odd arguments with --tool GLOB, among {}",
            seatrial_rules::name_some(&unmarked)
        ))),
        _ => Err(Mistake::new("--skip-tool leaves no tool to call; --tool GLOB names others")),
    }
}

impl Subject {
    fn new(name: &str, tool: &Value, seed: u64) -> Self {
        let schema = Some(&tool["inputSchema"])
            .filter(|schema| schema.as_object().is_some_and(|keywords| !keywords.is_empty()));
        let generator = Generator::new(schema.unwrap_or(&json!({"type": "object"})), stable_hash(seed, name));
        Self {
            name: name.to_owned(),
            tool: tool.clone(),
            names: generator.names().len(),
            generator,
            usual: None,
            works: false,
            recipe: Vec::new(),
            life: 0,
            tally: Tally::default(),
            frozen: Vec::new(),
            cut_short: None,
            is_done: false,
            first_error: None,
        }
    }

    pub fn stop(&mut self, why: String) {
        if !std::mem::replace(&mut self.is_done, true) {
            self.cut_short = Some(why);
        }
    }

    pub fn note(&mut self, case: &generate::Case, answer: &Answer, is_faulty: bool) {
        let is_success = answer.result.is_some();
        match (is_success, is_faulty) {
            (_, true) => self.tally.failed += 1,
            (true, _) => self.tally.succeeded += 1,
            (false, _) => self.tally.refused += 1,
        }
        if case.phase != Phase::Example || case.is_valid == Some(false) {
            return;
        }
        if is_success && !std::mem::replace(&mut self.works, true) {
            self.usual = Some(case.arguments.clone());
        }
        self.first_error =
            self.first_error.take().or_else(|| Some(answer.said.clone()).filter(|said| !said.is_empty()));
    }

    /// The names of the arguments that are not as usual.
    pub fn unusual(&self, arguments: &Value) -> Vec<String> {
        let usual = self.usual.as_ref().unwrap_or(&Value::Null);
        let mut names: Vec<_> = [usual, arguments]
            .into_iter()
            .filter_map(Value::as_object)
            .flat_map(|members| members.keys())
            .collect();
        names.sort();
        names.dedup();
        names.into_iter().filter(|name| usual.get(name) != arguments.get(name)).cloned().collect()
    }

    pub fn stats(&self) -> Value {
        let Tally { cases, valid, succeeded, refused, failed, skipped } = self.tally;
        json!({"cases": cases, "valid": valid, "succeeded": succeeded, "refused": refused, "failed": failed, "skipped": skipped})
    }

    /// `has_failed` is whether one of its failures fails the run.
    pub fn case(&self, server: &str, has_failed: bool, is_dry: bool) -> Case {
        let Tally { cases, valid, succeeded, refused, failed, skipped } = self.tally;
        let facts = [
            (succeeded, "succeeded"),
            (refused, "refused"),
            (failed, "failed"),
            (skipped, "left out as repeats of a failure"),
        ];
        let facts = facts
            .into_iter()
            .filter(|(number, what)| *number > 0 || *what == "succeeded")
            .map(|(number, what)| format!("{number} {what}"));
        let cut = self.cut_short.iter().map(|why| format!("; {why}")).collect::<String>();
        let told = format!("{}, {}{cut}", count(cases, "case"), facts.collect::<Vec<_>>().join(", "));
        let (status, reason) = match () {
            () if is_dry => {
                (Status::Skipped, format!("{}, {valid} of them valid; none was made", count(cases, "case")))
            }
            () if has_failed => (Status::Failed, told),
            () if succeeded > 0 => (Status::Passed, told),
            () if cases == 0 => (Status::Skipped, format!("it was not called{cut}")),
            () if valid == 0 => (
                Status::Skipped,
                format!("not really tested: no arguments were found that fit its schema ({told})"),
            ),
            () => {
                let said = self.first_error.as_deref().map(|said| {
                    text::clip(&said.split_whitespace().collect::<Vec<_>>().join(" "), 120).into_owned()
                });
                (
                    Status::Skipped,
                    format!(
                        "not really tested: none of {} succeeded{cut}{}",
                        count(cases, "case"),
                        said.map(|said| format!(" ({said})")).unwrap_or_default()
                    ),
                )
            }
        };
        Case {
            name: self.name.clone(),
            server: server.to_owned(),
            status,
            reason: Some(reason),
            ..Case::default()
        }
    }
}
