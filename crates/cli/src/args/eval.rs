//! The options of `eval`.

use std::{path::PathBuf, time::Duration};

use clap::{
    Args, Command,
    builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser},
    value_parser,
};
use regex::Regex;
use seatrial_engine::units;
use seatrial_jobs::{eval::Provider, faults::Fault};

use super::{Adjusted, Common, hide, standins::FAULT_HELP};

pub(super) const EVAL_HELP: &str = "\
Examples:
  seatrial eval questions.xml -- python server.py
  seatrial eval orders.eval.yaml --tool 'orders_*' --trials 5 --min-accuracy 0.8 -o report.md
  seatrial eval questions.xml --provider openai --model qwen3 --base-url $LOCAL_URL -s orders
  seatrial eval questions.xml --replay model.jsonl -s orders      no key, no model

Keys come from ANTHROPIC_API_KEY or OPENAI_API_KEY. The tools' definitions and results are sent to the provider.

Exit codes: 0 passed, 1 the accuracy is too low or the server broke a rule,
2 the command line or a file is wrong, or the model would have no tool,
3 no verdict: the provider failed, the recording is out of date, or the server did not start.";

#[derive(Debug, Args)]
#[command(adjusted = for_eval)]
pub struct Eval {
    /// The tasks, in XML or YAML, and perhaps the server's URL
    #[arg(value_name = "FILE")]
    pub words: Vec<String>,
    /// Also let the model call these tools, which are not marked read-only (repeatable)
    #[arg(long = "tool", value_name = "GLOB")]
    pub tools: Vec<String>,
    /// Keep these tools from the model (repeatable)
    #[arg(long = "skip-tool", value_name = "GLOB")]
    pub skipped: Vec<String>,
    /// Only the tasks whose names contain this, or match this glob (repeatable)
    #[arg(short = 'k', long = "filter", value_name = "TEXT")]
    pub filters: Vec<String>,
    /// Only the tasks with this tag (repeatable)
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Try each task this often, for a pass rate
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u16).range(1..=1000))]
    pub trials: u16,
    /// The share of trials that must pass, from 0 to 1
    #[arg(long, value_name = "SHARE", default_value = "1", value_parser = share)]
    pub min_accuracy: f64,
    /// Show notes too
    #[arg(long)]
    pub notes: bool,

    /// The API to speak [default: openai for a model named gpt-… or o1, o3 and so on, else anthropic]
    #[arg(long, value_parser = provider(), help_heading = "Model")]
    pub provider: Option<Provider>,
    /// [default for anthropic: claude-haiku-4-5]
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new(), help_heading = "Model")]
    pub model: Option<String>,
    /// Of any compatible endpoint [default: ANTHROPIC_BASE_URL or OPENAI_BASE_URL, else the provider's own]
    #[arg(long, value_name = "URL", help_heading = "Model")]
    pub base_url: Option<String>,
    /// The model that judges rubrics [default: the same]
    #[arg(long, value_name = "MODEL", value_parser = NonEmptyStringValueParser::new(), help_heading = "Model")]
    pub judge_model: Option<String>,
    /// [default: the provider's]
    #[arg(long, value_name = "T", value_parser = temperature, help_heading = "Model")]
    pub temperature: Option<f64>,
    /// For a model that takes only text: tell it of a result's images, but do not send them
    #[arg(long, help_heading = "Model")]
    pub no_images: bool,
    /// Write the model's replies to this file, for --replay
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    pub record_model: Option<PathBuf>,
    /// Take the model's replies from this recording. The server is really called, and must answer as it did
    #[arg(long, value_name = "FILE", conflicts_with = "record_model", help_heading = "Model")]
    pub replay: Option<PathBuf>,
    /// With --replay, text that may differ from the recording, such as a time (repeatable)
    #[arg(long = "ignore", value_name = "REGEX", requires = "replay", help_heading = "Model")]
    pub ignored: Vec<Regex>,

    /// For the model's work on one task
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = units::duration, help_heading = "Limits")]
    pub task_timeout: Duration,
    /// For one reply of the model
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = units::duration, help_heading = "Limits")]
    pub model_timeout: Duration,
    /// How often to ask again when the provider is busy or cannot be reached
    #[arg(long, value_name = "N", default_value = "4", help_heading = "Limits")]
    pub model_retries: u16,
    /// Replies of the model in one task
    #[arg(long, value_name = "N", default_value = "40", value_parser = value_parser!(u16).range(1..), help_heading = "Limits")]
    pub max_turns: u16,
    /// Tokens in one reply
    #[arg(long, value_name = "N", default_value = "4096", value_parser = value_parser!(u64).range(1..), help_heading = "Limits")]
    pub max_tokens: u64,
    /// Tokens in all the requests and replies of one task
    #[arg(long, value_name = "N", default_value = "1000000", value_parser = value_parser!(u64).range(1..), help_heading = "Limits")]
    pub max_task_tokens: u64,
    /// The model gets this much of a result's text, and is told that the rest is cut off
    #[arg(long, value_name = "SIZE", default_value = "100KiB", value_parser = units::size, help_heading = "Limits")]
    pub max_result_size: usize,

    #[arg(long = "fault", value_name = "KIND[,KEY=VALUE…]", help = FAULT_HELP, help_heading = "Faults")]
    pub faults: Vec<Fault>,
    /// Inject the faults that are listed in this YAML file (repeatable)
    #[arg(long = "faults", value_name = "FILE", help_heading = "Faults")]
    pub fault_files: Vec<PathBuf>,

    /// Run the tasks on this server of the config, in place of the one that they name
    #[arg(long, value_name = "NAME", help_heading = "Server")]
    pub against: Option<String>,
    /// The server's program, as after `--`
    #[arg(
        short = 'c',
        long = "command",
        value_name = "COMMAND",
        conflicts_with = "command",
        help_heading = "Server"
    )]
    pub program: Option<String>,
    /// Its arguments. One that begins with a dash is written -a=-y
    #[arg(short = 'a', long = "args", value_name = "ARG", num_args = 1.., requires = "program", allow_negative_numbers = true, help_heading = "Server")]
    pub arguments: Vec<String>,
    /// Write the Markdown report to this file
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

/// Words the common options for this command. As in mcp-builder's script, `-e` and `-H` take several values.
fn for_eval(command: Command) -> Command {
    command
        .mut_arg("env", |env| env.num_args(1..))
        .mut_arg("headers", |headers| headers.num_args(1..))
        .mut_arg("all", hide)
        .mut_arg("timeout", |timeout| {
            timeout.help("For one tool call, after which the model is told that it timed out [default: 30s]")
        })
        .mut_arg("jobs", |jobs| {
            jobs.help("Tasks that run at once [default: 4, or the number of cores if that is more]")
        })
        .mut_arg("seed", |seed| {
            seed.help("With the same seed, the same calls get the same faults [default: a new one]")
        })
}

impl Eval {
    /// Takes back the file and the URL from the options with several values, and returns the words that are left.
    pub fn sort_words(&mut self) -> Vec<String> {
        let mut words = std::mem::take(&mut self.words);
        words.extend(self.common.take_non_settings());
        self.common.take_url(&mut words, 0);
        let is_of_tasks = |word: &mut String| {
            [".xml", ".yaml", ".yml"].iter().any(|ending| word.to_lowercase().ends_with(ending))
        };
        if words.is_empty() {
            words.extend(self.arguments.pop_if(is_of_tasks));
        }
        if let Some(program) = self.program.take() {
            self.common.set_command([program].into_iter().chain(self.arguments.drain(..)).collect());
        }
        words
    }
}

fn provider() -> impl TypedValueParser<Value = Provider> {
    let all = [Provider::Anthropic, Provider::OpenAi];
    PossibleValuesParser::new(all.map(Provider::word))
        .map(move |word| all[usize::from(word == Provider::OpenAi.word())])
}

fn share(text: &str) -> Result<f64, String> {
    let share = text
        .strip_suffix('%')
        .map_or(text.parse(), |percent| percent.parse().map(|percent: f64| percent / 100.0));
    share
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a share from 0 to 1, such as 0.8 or 80%".into())
}

fn temperature(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number| (0.0..=2.0).contains(number))
        .ok_or("expected a number from 0 to 2".into())
}
