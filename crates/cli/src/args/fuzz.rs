//! The options of `fuzz`.

use std::path::PathBuf;

use clap::Args;

use super::Common;

pub(super) const FUZZ_HELP: &str = "\
Examples:
  seatrial fuzz --dry-run -- python server.py           show the cases, and call nothing
  seatrial fuzz --timeout 5s --save found.trial.yaml    the read-only tools of the config's server
  seatrial fuzz --tool 'orders_*' --value id=1042       these tools, with an id that exists

Exit codes: 0 nothing failed, 1 something did, 2 the command line or a file is wrong, or no tool is chosen,
3 no verdict: the server did not start, or no call succeeded.";

#[derive(Debug, Args)]
pub struct Fuzz {
    /// The server's URL, as with --url
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    /// Call these tools, whether or not they write, instead of those marked read-only (repeatable)
    #[arg(long = "tool", value_name = "GLOB")]
    pub tools: Vec<String>,
    /// With --tool, call the tools marked read-only as well
    #[arg(long)]
    pub read_only_tools: bool,
    /// Never call these tools (repeatable)
    #[arg(long = "skip-tool", value_name = "GLOB")]
    pub skipped: Vec<String>,
    /// Show the cases, and call nothing
    #[arg(long, conflicts_with = "save")]
    pub dry_run: bool,
    /// The most cases for each tool
    #[arg(long, value_name = "N", default_value = "300", value_parser = clap::value_parser!(u32).range(1..))]
    pub cases: u32,
    /// The most timeouts that the run may wait for
    #[arg(long, value_name = "N", default_value = "20", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_hangs: u32,
    /// A value that works, such as a real id: NAME=VALUE or TOOL:NAME=VALUE (repeatable)
    #[arg(long = "value", value_name = "NAME=VALUE")]
    pub values: Vec<String>,
    /// Take arguments from this suite, recording or folder (repeatable) [default: the suites below the working folder]
    #[arg(long, value_name = "FILE")]
    pub from: Vec<PathBuf>,
    /// The folder that path arguments must not leave. A marker is planted outside it, and removed again
    #[arg(long, value_name = "FOLDER")]
    pub root: Option<PathBuf>,
    /// Write a test for each failure to this suite, or add them to one that fuzz wrote before
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,
    /// Show notes too
    #[arg(long)]
    pub notes: bool,
    #[command(flatten)]
    pub common: Common,
}
