//! The options of `proxy` and `mock`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::Args;
use seatrial_engine::units;
use seatrial_jobs::faults::Fault;
use seatrial_serve::{authority::RequiredScope, listen_address, mock::IgnoredArgument};

use super::{Adjusted, Common, Issuing, hide};

pub(super) const PROXY_HELP: &str = "\
Examples:
  seatrial proxy --record week/ --name orders -- python server.py     as the command in a host's config
  seatrial proxy --listen 8080 https://example.com/mcp
  seatrial proxy --fault timeout,rate=0.2 --fault drop-reply,tool=refund,times=1 -s orders

Exit codes: 0 nothing was wrong, 1 the server broke a rule or crashed, 2 the command line or a file is wrong,
3 the server did not start or never answered, 128+N after signal N.";

pub(super) const MOCK_HELP: &str = "\
Examples:
  seatrial mock orders.jsonl                          replay a recording, or a folder of them
  seatrial mock seatrial.lock stub.yaml --generate    later files win; what none has is made up
  seatrial mock orders.jsonl --passthrough -s orders  ask the real server what is missing, and add it
  seatrial mock stub.yaml --listen 8080 --require-auth  a protected server, with its own authorization server

Exit codes: 0 every call had a reply, 1 one had none, 2 the command line or a file is wrong, 128+N after signal N.";

pub(super) const FAULT_HELP: &str = "\
Inject a fault (repeatable). Kinds: timeout, latency, error, tool-error, corrupt, reshape, malformed, truncate, \
oversize, duplicate, disconnect, drop-reply, hide-tool, http-status. Keys: rate, tool, method, after, times, and \
some of each kind's own, as in latency,delay=2s,jitter=500ms or http-status,status=429";

#[derive(Debug, Args)]
#[command(adjusted = for_standins)]
pub struct StandIn {
    /// Serve Streamable HTTP and HTTP+SSE on this port or address, instead of stdio. 0 is a free port
    #[arg(long, value_name = "ADDR", value_parser = listen_address, help_heading = "Listening")]
    pub listen: Option<SocketAddr>,
    /// Also take requests whose Host or Origin has this name (repeatable)
    #[arg(long = "allow-host", value_name = "GLOB", requires = "listen", help_heading = "Listening")]
    pub allowed_hosts: Vec<String>,
    /// Stop once stdin closes, so that it cannot outlive the test that started it
    #[arg(long, requires = "listen", help_heading = "Listening")]
    pub until_stdin_closes: bool,
    /// Sessions that may be open at once, each with a server of its own
    #[arg(long, value_name = "N", default_value = "64", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Listening")]
    pub max_sessions: u32,
    /// End a session that has had no stream open for this long
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = units::duration, help_heading = "Listening")]
    pub idle_timeout: Duration,
    #[arg(long = "fault", value_name = "KIND[,KEY=VALUE…]", help = FAULT_HELP, help_heading = "Faults")]
    pub faults: Vec<Fault>,
    /// Inject the faults that are listed in this YAML file (repeatable)
    #[arg(long = "faults", value_name = "FILE", help_heading = "Faults")]
    pub fault_files: Vec<PathBuf>,
    /// The server's name in recordings, lockfiles and reports
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub name: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

fn for_standins(command: clap::Command) -> clap::Command {
    command
        .mut_arg("record", |record| {
            record
                .value_name("FILE|FOLDER/")
                .help("Write all traffic to this file, or to a new file in this folder, with secrets masked")
        })
        .mut_arg("seed", |seed| {
            seed.help("With the same seed, the same traffic gets the same faults [default: a new one]")
        })
        .mut_arg("format", |format| {
            format.help("How to print the closing report: on stderr, or with --listen on stdout")
        })
        .mut_arg("jobs", hide)
        .mut_arg("all", hide)
}

#[derive(Debug, Args)]
#[command(adjusted = for_proxy)]
pub struct Proxy {
    /// The server's URL, as with --url
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub standin: StandIn,
}

#[derive(Debug, Args)]
#[command(adjusted = for_mock)]
pub struct Mock {
    /// Recordings or folders of them, a lockfile, or YAML stubs. The last that has a reply gives it
    #[arg(value_name = "FILE", required = true)]
    pub words: Vec<String>,
    /// Match recorded calls whatever this argument is: NAME, NAME.INNER or TOOL:NAME, with globs (repeatable)
    #[arg(long = "ignore-arg", visible_alias = "ignore", value_name = "NAME", value_delimiter = ',')]
    pub ignored: Vec<IgnoredArgument>,
    /// Make up a reply from the tool's schema where the files have none
    #[arg(long, conflicts_with = "passthrough")]
    pub generate: bool,
    /// Ask the real server where the files have no reply, and add that to the last recording among them
    #[arg(long)]
    pub passthrough: bool,
    /// Serve only requests with a token: of a mock-auth on the same port, or with =URL of the one that runs there
    #[arg(long, value_name = "URL", num_args = 0..=1, require_equals = true, requires = "listen", help_heading = "Tokens")]
    pub require_auth: Option<Option<url::Url>>,
    /// The scope that every request needs, or that calls of these tools need too (repeatable) [default: mcp]
    #[arg(
        long = "require-scope",
        value_name = "[TOOL=]SCOPE",
        requires = "require_auth",
        help_heading = "Tokens"
    )]
    pub required_scopes: Vec<RequiredScope>,
    #[command(flatten)]
    pub standin: StandIn,
    #[command(flatten)]
    pub issuing: Issuing,
}

fn for_proxy(command: clap::Command) -> clap::Command {
    command.mut_arg("protocol", hide).mut_arg("timeout", hide)
}

fn for_mock(command: clap::Command) -> clap::Command {
    command.mut_arg("protocol", |protocol| protocol.help("Speak only this revision, such as 2025-11-25"))
}
