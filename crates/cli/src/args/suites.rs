//! The options of `test`, and of the commands around it.

use std::{path::PathBuf, time::Duration};

use clap::{Args, ValueEnum};
use seatrial_engine::{suite::Shard, units};

use super::common::{Common, Format, REPORT_HELP, ReportRequest, report_request};

#[derive(Clone, Debug, Args)]
pub struct Test {
    /// Suites, folders of them, FILE:LINE or FILE:FIRST-LAST. Without any, all suites below the working folder
    #[arg(value_name = "PATH")]
    pub words: Vec<String>,
    /// Only tests whose name contains this, or matches it as a glob (repeatable)
    #[arg(short = 'k', long = "filter", value_name = "TEXT")]
    pub filters: Vec<String>,
    /// Only tests with this tag (repeatable)
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Leave out tests with this tag (repeatable)
    #[arg(long = "skip-tag", value_name = "TAG", value_delimiter = ',')]
    pub skip_tags: Vec<String>,
    /// Run the Nth of M parts of the tests; `seatrial merge` adds up their reports
    #[arg(long, value_name = "N/M")]
    pub shard: Option<Shard>,
    /// Run on this server of the config, in place of those that the suites name
    #[arg(long, value_name = "NAME")]
    pub against: Option<String>,
    /// Hold tools' results to this lockfile [default: seatrial.lock, if there is one beside the config]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// Hold results to no lockfile
    #[arg(long, conflicts_with = "lock")]
    pub no_lock: bool,
    /// Show the selected tests, and run nothing
    #[arg(long, conflicts_with_all = ["watch", "update"])]
    pub list: bool,
    /// For plugins, which list one file at a time
    #[arg(long, requires = "list", hide = true)]
    pub allow_empty: bool,
    /// For plugins: stop when the program that holds stdin has gone
    #[arg(long, hide = true)]
    pub until_stdin_closes: bool,
    /// Begin no more tests after one has failed
    #[arg(short = 'x', long)]
    pub fail_fast: bool,
    /// Try a failed test this many more times. One that then passes is reported as flaky
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub retries: usize,
    /// Run in a random order, which --seed repeats
    #[arg(long)]
    pub shuffle: bool,
    /// Store what `$snapshot` sees, in place of comparing it
    #[arg(long)]
    pub update: bool,
    /// Run a suite again when it changes, and all of them when anything else does
    #[arg(short, long)]
    pub watch: bool,
    /// Fail unless this share of each server's tools was seen to succeed
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub min_coverage: Option<f64>,
    /// What to show while tests run
    #[arg(long, default_value = "compact")]
    pub reporter: Reporter,
    /// Show findings that are only notes
    #[arg(long)]
    pub notes: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Reporter {
    /// A count, on a terminal
    Compact,
    /// A character for each test
    Dot,
    /// A line for each test
    Verbose,
}

fn percent(text: &str) -> Result<f64, String> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(share) if share > 0.0 && share < 1.0 && !text.ends_with('%') => {
            Err(format!("this is in per cent; did you mean {}?", (share * 100.0).round()))
        }
        Ok(percent) if (0.0..=100.0).contains(&percent) => Ok(percent),
        _ => Err("expected a percentage from 0 to 100".into()),
    }
}

#[derive(Debug, Args)]
pub struct Merge {
    /// The JSON reports of all the shards or copies
    #[arg(value_name = "REPORT", required = true)]
    pub files: Vec<PathBuf>,
    /// Fail unless this share of each server's tools was seen to succeed [default: what the shards were given]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub min_coverage: Option<f64>,
    /// A threshold for the totals of `load` (repeatable) [default: what the copies were given]
    #[arg(long = "require", value_name = "THRESHOLD", value_parser = seatrial_jobs::load::threshold)]
    pub thresholds: Vec<seatrial_report::load::Threshold>,
    /// What to print on stdout
    #[arg(long, default_value = "text")]
    pub format: Format,
    #[arg(long = "report", value_name = "KIND=PATH", value_parser = report_request, help = REPORT_HELP)]
    pub reports: Vec<ReportRequest>,
    /// Show findings that are only notes
    #[arg(long)]
    pub notes: bool,
}

#[derive(Debug, Args)]
pub struct Init {
    /// The server's URL, as with --url, or a recording, as with --from
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    /// Take the tests from a recording. With a server named too, they are tried on it first
    #[arg(long, value_name = "RECORDING")]
    pub from: Option<PathBuf>,
    /// The suite to write [default: NAME.trial.yaml, after the server]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum SchemaOf {
    Config,
    Suite,
    Eval,
}

#[derive(Debug, Args)]
pub struct With {
    /// Start this server of the config, which needs a `url` (repeatable)
    #[arg(short = 's', value_name = "NAME")]
    pub names: Vec<String>,
    /// Start a server with this shell command (repeatable). Give each a --port, or {{port}} for a free one
    #[arg(long, value_name = "SHELL")]
    pub start: Vec<String>,
    /// As --start if there is a --port, and otherwise as -s
    #[arg(long = "server", value_name = "SHELL|NAME", conflicts_with = "start")]
    pub servers: Vec<String>,
    /// The port to wait for, one for each --start
    #[arg(long = "port", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub ports: Vec<u16>,
    /// The path in SEATRIAL_URL, for a server from --start
    #[arg(long, default_value = "/mcp")]
    pub path: String,
    /// A seatrial.yaml, or a host's own JSON or TOML config
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Set a variable for the servers (repeatable)
    #[arg(short, long, value_name = "K=V")]
    pub env: Vec<String>,
    /// For each server to accept connections [default: 60s]
    #[arg(long, visible_alias = "start-timeout", value_name = "TIME", value_parser = units::duration)]
    pub timeout: Option<Duration>,
    /// For a server or the command to end after each signal [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub stop_timeout: Option<Duration>,
    /// For the whole run, the command included
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub deadline: Option<Duration>,
    /// Show what the servers print
    #[arg(short, long)]
    pub verbose: bool,
    /// What to run once the servers are up, without a shell
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub command: Vec<String>,
}
