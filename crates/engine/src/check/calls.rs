//! The tools that the user lets `check` call, and what their answers show.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use seatrial_client::{CallOptions, Error, Reply, Session};
use seatrial_rules::{
    Finding, catalogue as rule,
    lints::{LintOptions, results},
};
use seatrial_shape::{coerce::Slot, sample::sample, validate::Validator};
use seatrial_wire::{
    Revision,
    headers::{MarkedArgument, Marks},
    message::code,
    text,
};
use serde_json::{Value, json};
use tokio::time::Instant;
use wildmatch::WildMatch;

use super::steps::{Done, Step, Taken};
use crate::{
    diagnosis::{hidden_fault, output_title},
    files::Mistake,
    suite::{json_of, text_of},
};

const MOST_CALLED: usize = 500;
/// Stands for `--read-only-tools` among the globs that have matched.
const READ_ONLY: &str = "";

#[derive(Clone, Debug, Default)]
pub struct Calls {
    pub globs: Vec<String>,
    pub read_only: bool,
}

#[derive(Clone)]
pub(super) struct Call {
    pub name: String,
    pub arguments: Value,
    pub input_schema: Value,
    pub task_support: Value,
    pub asked_for_input: bool,
    /// Empty if the outputSchema has none.
    pub output_title: Option<String>,
}

impl Calls {
    pub(super) fn are_wanted(&self) -> bool {
        self.read_only || !self.globs.is_empty()
    }

    pub(super) fn choose(&self, tool: &Value, calls: &mut Vec<Call>, matched: &mut HashSet<String>) {
        let Some(name) = tool["name"].as_str() else { return };
        let is_read_only = self.read_only && tool["annotations"]["readOnlyHint"] == true;
        let globs = self.globs.iter().map(String::as_str).filter(|glob| WildMatch::new(glob).matches(name));
        let reasons: Vec<_> = globs.chain(is_read_only.then_some(READ_ONLY)).map(str::to_owned).collect();
        if !reasons.is_empty() && calls.len() < MOST_CALLED {
            let input_schema = tool["inputSchema"].clone();
            calls.push(Call {
                name: name.to_owned(),
                arguments: Some(sample(Slot::root(&input_schema)))
                    .filter(Value::is_object)
                    .unwrap_or_else(|| json!({})),
                input_schema,
                task_support: tool["execution"]["taskSupport"].clone(),
                asked_for_input: false,
                output_title: output_title(tool).map(str::to_owned),
            });
        }
        matched.extend(reasons);
    }

    pub(super) fn omitted(&self, listed: usize, called: usize) -> Option<Step> {
        let (name, why) = match self.are_wanted() {
            false => (
                "what the tools do".into(),
                "check calls a tool only with --tool or --read-only-tools".into(),
            ),
            true if called == listed => return None,
            true if called == MOST_CALLED => {
                (format!("{} of the tools", listed - called), format!("at most {MOST_CALLED} are called"))
            }
            true => (format!("{} of the tools", listed - called), "they were not chosen to be called".into()),
        };
        Some(Step::Omitted { name, why })
    }

    /// A glob with a typo must not pass for a check of the tool that was meant.
    pub(super) fn unmet(&self, matched: &HashSet<String>) -> Option<Mistake> {
        match self.globs.iter().find(|glob| !matched.contains(*glob)) {
            Some(glob) => {
                Some(Mistake::new(format!("--tool {glob} matches no tool; `seatrial list tools` shows them")))
            }
            None => (self.read_only && matched.is_empty())
                .then(|| Mistake::new("no tool is marked read-only; name those to call with --tool GLOB")),
        }
    }
}

impl Call {
    /// Also returns whether the tool succeeded.
    pub async fn make(&self, session: &Session, lints: &LintOptions) -> Result<(bool, Taken), Error> {
        let progressed = Arc::new(AtomicBool::new(false));
        let heard = progressed.clone();
        let options = CallOptions {
            on_progress: Some(Arc::new(move |_| heard.store(true, Relaxed))),
            log_level: Some("info".into()),
            as_task: self.task_support == "optional",
            timeout: None,
        };
        let started = Instant::now();
        let reply = session.call_tool(&self.name, self.arguments.clone(), &options).await?;
        let is_watched = progressed.load(Relaxed) || options.as_task || self.task_support == "required";
        let mut findings = Vec::from_iter(results::of_duration(&self.name, started.elapsed(), is_watched));
        let said = text_of(reply.result())
            .or_else(|| reply.error()?["message"].as_str().map(str::to_owned))
            .unwrap_or_default();
        if !reply.is_failure() {
            findings.extend(results::of_success(&self.name, &said, json_of(reply.result()).as_ref(), lints));
            return Ok((true, Taken { findings, ..Done::Passed.into() }));
        }
        findings.extend(self.judge_failure(&reply, &said, session.revision()));
        Ok((
            false,
            Taken {
                findings,
                ..Done::Skipped("only an error came back, so no result was seen".into()).into()
            },
        ))
    }

    fn judge_failure(&self, reply: &Reply, said: &str, revision: Revision) -> Vec<Finding> {
        let shown = |finding: Finding| {
            let line = format!(
                "{} {} in {revision}: {}",
                text::clip(&self.name, 80),
                text::json_excerpt(&self.arguments),
                text::clip(said, 300)
            );
            finding.about(&self.name).showing(line)
        };
        if let Some((finding, _)) = hidden_fault(self.output_title.as_deref(), said) {
            return vec![shown(finding)];
        }
        let is_absent = |mark: &MarkedArgument| {
            mark.path.iter().fold(&self.arguments, |value, key| &value[key]).is_null()
        };
        let is_demanded = |mark: &MarkedArgument| {
            is_absent(mark) && said.to_lowercase().contains(&mark.header.to_lowercase())
        };
        if reply.message().error_code() == Some(code::HEADER_MISMATCH)
            && Marks::of(&self.input_schema).valid.iter().any(is_demanded)
        {
            return vec![shown(
                rule::PARAM_NOT_DEMANDED
                    .finding("a call was refused for lacking the header of an absent argument"),
            )];
        }
        let is_in_wrong_channel =
            reply.message().error_code() == Some(code::INTERNAL) && self.fits(&self.arguments) == Some(true);
        let wrong_channel = is_in_wrong_channel
            .then(|| shown(rule::FAILURES_IN_RESULT.finding("a tool's failure came as a JSON-RPC error")));
        let fits = self.fits(&self.arguments) != Some(false);
        let message = if fits {
            "a tool only failed, in at least one revision"
        } else {
            "no arguments that fit a tool's schema could be made up"
        };
        let never = shown(rule::NEVER_SUCCEEDED.finding(message).distinct());
        let never = match () {
            () if said == format!("Error executing tool {}", self.name) => never.with_help(
                "The Python SDK keeps the cause to stderr, which -v shows. It may be a result that does not fit the return type.",
            ),
            () => never,
        };
        [Some(never), wrong_channel, results::of_error(&self.name, said)].into_iter().flatten().collect()
    }

    /// `None` where the schema cannot tell.
    pub fn fits(&self, arguments: &Value) -> Option<bool> {
        Some(Validator::new(&self.input_schema).ok()?.first_violation(arguments).ok()?.is_none())
    }
}
