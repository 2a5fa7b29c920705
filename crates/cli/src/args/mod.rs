//! The command line.

mod auth;
mod check;
mod common;
mod contracts;
mod eval;
mod examples;
mod fuzz;
mod health;
mod inspect;
mod load;
mod standins;
mod suites;

use std::path::PathBuf;

use clap::{
    Arg, Args, ColorChoice, Parser, Subcommand, ValueEnum,
    error::{ContextKind, ContextValue, ErrorKind},
};
use seatrial_wire::ListKind;

pub use self::{
    auth::{Issuing, Login, LoginTarget, Logout, MockAuth},
    check::Check,
    common::{Common, Format, ReportKind, ReportRequest, settings},
    contracts::{Contracts, Diff, Lock},
    eval::Eval,
    fuzz::Fuzz,
    health::{Health, History, Monitor, Probing},
    inspect::Inspect,
    load::Load,
    standins::{Mock, Proxy, StandIn},
    suites::{Init, Merge, Reporter, SchemaOf, Test, With},
};

#[derive(Debug, Parser)]
#[command(name = "seatrial", version, about = "Tests Model Context Protocol (MCP) servers", after_help = examples::TARGETS)]
#[command(max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = "Output")]
    pub color: ColorChoice,
}

impl Cli {
    /// Exits on a mistake, or after printing help.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            // The usual tip is to put `--` first, which here would make the word a server's command.
            if error.kind() == ErrorKind::UnknownArgument {
                let tip = "a tool's arguments are written key=value, and a server's command comes after `--`";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            // A container whose check is mistyped is to count as unhealthy.
            if error.use_stderr()
                && std::env::args_os().take_while(|word| word != "--").any(|word| word == "--docker")
            {
                let _ = error.print();
                std::process::exit(1);
            }
            error.exit()
        })
    }
}

/// Lets `#[command(adjusted = …)]` say what the common options mean in one command, and hide those that mean nothing.
trait Adjusted: Sized {
    fn adjusted(self, adjust: fn(Self) -> Self) -> Self {
        adjust(self)
    }
}

impl Adjusted for clap::Command {}

fn hide(option: Arg) -> Arg {
    option.hide(true)
}

// Setting up the options of every command would add 2 ms to each start.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Check a server against the specification and the limits of hosts. It calls only the tools you choose
    #[command(after_help = examples::TARGETS)]
    Check(Check),
    /// Run the tests in *.trial.yaml suites
    #[command(after_help = examples::TEST)]
    Test(Test),
    /// Call tools with generated arguments, and shrink each failure to a test. By default only read-only tools
    #[command(after_help = fuzz::FUZZ_HELP)]
    Fuzz(Fuzz),
    /// Find out how much a server can take, and whether it stays right
    #[command(
        override_usage = "seatrial load [OPTIONS] [URL] <TOOL> [KEY=VALUE]... [-- <COMMAND>...]\n       seatrial load [OPTIONS] --suite <FILE>",
        after_help = load::LOAD_HELP
    )]
    Load(Box<Load>),
    /// Give a model the server's tools and some tasks, and score how it gets on
    #[command(override_usage = "seatrial eval [OPTIONS] <FILE> [URL] [-- <COMMAND>...]", after_help = eval::EVAL_HELP)]
    Eval(Box<Eval>),
    /// Write down what servers offer, in seatrial.lock
    #[command(after_help = contracts::LOCK_HELP)]
    Lock(Lock),
    /// Say how servers have changed since they were locked, and whether that breaks callers
    #[command(after_help = contracts::DIFF_HELP)]
    Diff(Diff),
    /// Probe servers once: connect, list, compare with the lock, and run chosen tests
    #[command(after_help = health::HEALTH_HELP)]
    Health(Health),
    /// Keep probing servers, with a history, alerts, metrics and a status page
    #[command(after_help = health::MONITOR_HELP)]
    Monitor(Box<Monitor>),
    /// Show the uptime, latency, incidents and contract changes that monitor has seen
    #[command(after_help = health::HISTORY_HELP)]
    History(History),
    /// Stand between a client and a server: record their traffic, judge it, and inject faults
    #[command(after_help = standins::PROXY_HELP)]
    Proxy(Proxy),
    /// Stand in for a server, with replies from recordings, a lockfile or stubs
    #[command(after_help = standins::MOCK_HELP)]
    Mock(Box<Mock>),
    /// Run an OAuth authorization server for tests, which gives a token to whoever asks
    #[command(after_help = auth::MOCK_AUTH_HELP)]
    MockAuth(MockAuth),
    /// Explore a server in the browser, watch its traffic, and save calls as tests
    #[command(after_help = inspect::INSPECT_HELP)]
    Inspect(Inspect),
    /// List a server's tools, resources, templates and prompts
    #[command(after_help = examples::LIST)]
    List(List),
    /// Call a tool
    #[command(override_usage = "seatrial call [OPTIONS] [URL] <TOOL> [KEY=VALUE]... [-- <COMMAND>...]", after_help = examples::CALL)]
    Call(Fetch),
    /// Read a resource
    #[command(override_usage = "seatrial read [OPTIONS] [URL] <URI> [-- <COMMAND>...]", after_help = examples::READ)]
    Read(Fetch),
    /// Get a prompt
    #[command(override_usage = "seatrial prompt [OPTIONS] [URL] <PROMPT> [KEY=VALUE]... [-- <COMMAND>...]", after_help = examples::PROMPT)]
    Prompt(Fetch),
    /// Send any method with any params
    #[command(
        override_usage = "seatrial send [OPTIONS] [URL] <METHOD> [JSON | KEY=VALUE...] [-- <COMMAND>...]", after_help = examples::SEND
    )]
    Send(Send),
    /// Write a config and a first suite, from a live server or a recording. Only read-only tools are called
    #[command(after_help = examples::INIT)]
    Init(Init),
    /// Log in to a protected server through the browser, and keep the token for other commands
    #[command(after_help = auth::LOGIN_HELP)]
    Login(Login),
    /// Revoke and remove the tokens that are kept for a server
    #[command(after_help = auth::LOGOUT_HELP)]
    Logout(Logout),
    /// Start servers, run a command once their ports are open, and clean up
    #[command(override_usage = "seatrial with [OPTIONS] -- <COMMAND>...", after_help = examples::WITH)]
    With(With),
    /// Add up the JSON reports of `test --shard`, or of copies of `load`
    #[command(after_help = examples::MERGE)]
    Merge(Merge),
    /// Print the JSON Schema of suites, of the config or of the tasks of eval, for an editor
    #[command(after_help = examples::SCHEMA)]
    Schema {
        /// Without it, an object with all three
        of: Option<SchemaOf>,
    },
    /// Explain a rule, or list the rules
    #[command(after_help = examples::EXPLAIN)]
    Explain(Explain),
    /// Print a completion script for a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct List {
    /// Only these: tools, resources, templates or prompts. The server's URL may stand here too
    #[arg(value_name = "KIND")]
    pub words: Vec<String>,
    /// Show whole descriptions, and each argument's
    #[arg(short, long)]
    pub long: bool,
    #[command(flatten)]
    pub common: Common,
}

pub const LIST_KINDS: [(&str, ListKind); 4] = [
    ("tools", ListKind::Tools),
    ("resources", ListKind::Resources),
    ("templates", ListKind::Templates),
    ("prompts", ListKind::Prompts),
];

#[derive(Debug, Args)]
pub struct Fetch {
    /// Its name or URI, then its arguments: key=value, typed by the schema, or key:=JSON
    #[arg(value_name = "WORDS", required = true)]
    pub words: Vec<String>,
    /// All the arguments as one JSON object, from @FILE, or from stdin with -
    #[arg(long, value_name = "JSON|@FILE|-")]
    pub args: Option<String>,
    /// Save images, audio and blobs in this folder
    #[arg(long, value_name = "FOLDER")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
pub struct Send {
    /// The method, then its params: JSON, or key=value and key:=JSON pairs
    #[arg(value_name = "WORDS", required = true)]
    pub words: Vec<String>,
    /// The params as JSON, from @FILE, or from stdin with -
    #[arg(long, visible_alias = "params", value_name = "JSON|@FILE|-")]
    pub args: Option<String>,
    /// Send a notification, as is done for any method under notifications/
    #[arg(long)]
    pub notify: bool,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "What the server may ask")]
pub struct Answers {
    /// Answer its form with key=value (repeatable) or a JSON object; or accept, decline or cancel
    #[arg(long, value_name = "ANSWER")]
    pub answer: Vec<String>,
    /// Answer its requests for a model's reply with this text
    #[arg(long, value_name = "TEXT")]
    pub sampling: Option<String>,
    /// Offer it this folder or URI as a root (repeatable)
    #[arg(long, value_name = "FOLDER")]
    pub root: Vec<String>,
    /// Ask for its log messages from this level up
    #[arg(long, value_name = "LEVEL")]
    pub log_level: Option<LogLevel>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

#[derive(Debug, Args)]
pub struct Explain {
    /// A rule's id, or a glob such as 'stdio/*'. Without it, all rules are listed
    pub rule: Option<String>,
    /// What to print
    #[arg(long, default_value = "text")]
    pub format: Format,
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, hash_map::Entry};

    use clap::CommandFactory;

    #[test]
    fn an_option_has_the_same_letter_in_every_command() {
        // These are spelled as in the scripts of other tools that they stand in for.
        let borrowed = [("eval", "args"), ("with", "server")];
        let (mut cli, mut letters) = (super::Cli::command(), HashMap::new());
        cli.build();
        for command in cli.get_subcommands() {
            for option in command.get_arguments() {
                let Some(name) = option.get_long() else { continue };
                match letters.entry(name) {
                    _ if borrowed.contains(&(command.get_name(), name)) => {}
                    Entry::Vacant(first) => _ = first.insert(option.get_short()),
                    Entry::Occupied(first) => {
                        assert_eq!(*first.get(), option.get_short(), "{} --{name}", command.get_name());
                    }
                }
            }
        }
        assert_eq!(letters["url"], Some('u'));
    }
}
