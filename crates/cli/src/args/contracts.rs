//! The options of `lock` and `diff`.

use std::path::PathBuf;

use clap::Args;

use super::Common;

pub(super) const LOCK_HELP: &str = "\
Examples:
  seatrial lock -- npx some-server                        one server, stored as `default`
  seatrial lock                                           every server in the config
  seatrial lock -s orders --sample week/ --keep-calls     with the shapes of recorded results";

pub(super) const DIFF_HELP: &str = "\
Examples:
  seatrial diff -- npx some-server@latest                 a running server against seatrial.lock
  seatrial diff --report markdown=changes.md              every server in the config, with a changelog
  seatrial diff --sample today.jsonl                      recorded results against the locked shapes
  seatrial diff old.lock new.lock                         two lockfiles

Exit codes: 0 nothing breaks callers, 1 something does, 2 the command line or a file is wrong, 3 no verdict.";

#[derive(Debug, Args)]
pub struct Contracts {
    /// The lockfile [default: seatrial.lock, beside the config]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// The server's name in the lockfile and in recordings, if not its own
    #[arg(long = "as", value_name = "NAME")]
    pub entry: Option<String>,
    /// Take results from these recordings, or folders of them
    #[arg(long = "sample", value_name = "RECORDING", num_args = 1..)]
    pub samples: Vec<String>,
    /// Read only the recordings, and start no server
    #[arg(long, requires = "samples")]
    pub offline: bool,
    /// Also make the kept calls of these tools, though they are not read-only (repeatable)
    #[arg(long = "tool", value_name = "GLOB", conflicts_with = "samples")]
    pub tools: Vec<String>,
    /// Leave out the resources and templates whose URI matches (repeatable). The lock remembers it
    #[arg(long = "ignore-resource", visible_alias = "ignore-resources", value_name = "GLOB")]
    pub ignored_resources: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
#[command(mut_arg("tools", |tools| tools.requires("replay")))]
pub struct Lock {
    /// The server's URL, as with --url
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    /// Keep a few recorded arguments of each tool, for diff to call again. They may be private
    #[arg(long, requires = "samples")]
    pub keep_calls: bool,
    /// Make the kept calls, and fit the shapes to what they return now
    #[arg(long, conflicts_with = "samples")]
    pub replay: bool,
    /// Change the shapes just enough to fit the recordings, instead of replacing them
    #[arg(long, requires = "samples", conflicts_with = "keep_calls")]
    pub amend: bool,
    /// Drop the entries of servers that are not in the config
    #[arg(long)]
    pub prune: bool,
    #[command(flatten)]
    pub contracts: Contracts,
}

#[derive(Debug, Args)]
pub struct Diff {
    /// The lockfile, or an old and a new one to compare. The server's URL may stand here too
    #[arg(value_name = "LOCKFILE")]
    pub words: Vec<String>,
    /// Show every compatible change, not only the first 20
    #[arg(long)]
    pub notes: bool,
    #[command(flatten)]
    pub contracts: Contracts,
}
