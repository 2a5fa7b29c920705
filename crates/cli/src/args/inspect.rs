//! The options of `inspect`.

use std::path::PathBuf;

use clap::{Args, Command};

use super::{Adjusted, Common, hide};

pub(super) const INSPECT_HELP: &str = "\
Examples:
  seatrial inspect -- python server.py
  seatrial inspect                          the config's servers, to switch between
  seatrial inspect --open week/orders.jsonl

It prints the page's address, which has this run's token in it, and runs until it is stopped.";

#[derive(Debug, Args)]
#[command(adjusted = for_inspect)]
pub struct Inspect {
    /// The server's URL, as with --url
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    /// Show this recording, and start no server
    #[arg(long, value_name = "FILE", conflicts_with_all = ["words", "url", "servers", "command"])]
    pub open: Option<PathBuf>,
    /// The page's port on 127.0.0.1. 0 is a free one
    #[arg(long, visible_alias = "port", value_name = "PORT", default_value = "0", value_parser = loopback_port)]
    pub listen: u16,
    #[command(flatten)]
    pub common: Common,
}

fn for_inspect(command: Command) -> Command {
    ["format", "reports", "fail_on", "seed", "all", "login"]
        .into_iter()
        .fold(command, |command, unused| command.mut_arg(unused, hide))
        .mut_arg("no_browser", |option| option.help("Only print the page's address"))
}

fn loopback_port(text: &str) -> Result<u16, String> {
    let address = seatrial_serve::listen_address(text)?;
    let refusal = "the page can call tools and write files, so it is served on 127.0.0.1 only; from another machine, forward the port over SSH";
    address.ip().is_loopback().then_some(address.port()).ok_or(refusal.into())
}
