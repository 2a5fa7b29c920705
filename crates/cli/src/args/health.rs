//! The options of `health`, `monitor` and `history`.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::Args;
use seatrial_engine::{suite::Shard, units};
use seatrial_serve::listen_address;

use super::{Adjusted, Common, Format, hide};

pub(super) const HEALTH_HELP: &str = "\
Examples:
  seatrial health https://example.com/mcp
  seatrial health -s orders --tag smoke         also run the tests with this tag
  seatrial health --docker http://127.0.0.1:8000/mcp

Exit codes: 0 healthy or degraded, 1 unhealthy or unreachable, 2 the command line or a file is wrong, 3 unauthorized.";

pub(super) const MONITOR_HELP: &str = "\
Examples:
  seatrial monitor --listen 9464 --webhook \"$SLACK_URL\"     every server in the config, each minute
  seatrial monitor --once --alert-command ./page-me          one round, for cron

Exit codes: 2 the command line or a file is wrong, 128+N after signal N. With --once, those of health.";

pub(super) const HISTORY_HELP: &str = "\
Example:
  seatrial history -s orders --since 7d";

#[derive(Clone, Debug, Args)]
pub struct Probing {
    /// The server's URL, as with --url
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    /// Also run the tests with this tag (repeatable)
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',')]
    pub tags: Vec<String>,
    /// Take them from this suite or folder (repeatable) [default: the config's folder]
    #[arg(long = "suite", value_name = "PATH")]
    pub suites: Vec<String>,
    /// A probe that takes longer is degraded [default: half its deadline]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub slow: Option<Duration>,
    /// Compare with this lockfile [default: seatrial.lock beside the config, if it is there]
    #[arg(long, value_name = "FILE")]
    pub lock: Option<PathBuf>,
    /// Compare with no lockfile
    #[arg(long, conflicts_with = "lock")]
    pub no_lock: bool,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
#[command(adjusted = for_health)]
pub struct Health {
    /// Exit with 1 on any failure, since Docker's HEALTHCHECK knows only 0 and 1
    #[arg(long)]
    pub docker: bool,
    /// After the lines, show the findings and the failed tests in full
    #[arg(long)]
    pub details: bool,
    #[command(flatten)]
    pub probing: Probing,
}

#[derive(Clone, Debug, Args)]
#[command(adjusted = for_monitor)]
pub struct Monitor {
    /// How often each server is probed [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub every: Option<Duration>,
    /// For one probe [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub probe_deadline: Option<Duration>,
    /// Do one round, with the same history and alerts, and exit as health does
    #[arg(long, conflicts_with = "listen")]
    pub once: bool,
    /// Watch only the Nth of M parts of the servers, which go by their names
    #[arg(long, value_name = "N/M")]
    pub shard: Option<Shard>,
    /// The history [default: seatrial.db beside the config]
    #[arg(long, value_name = "FILE", help_heading = "History")]
    pub db: Option<PathBuf>,
    /// How long it is kept
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = units::duration, help_heading = "History")]
    pub retention: Duration,
    /// Alert after this many failed probes in a row [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Alerts")]
    pub alert_after: Option<u32>,
    /// Post each alert here as JSON that Slack takes (repeatable)
    #[arg(long = "webhook", value_name = "URL", help_heading = "Alerts")]
    pub webhooks: Vec<String>,
    /// Run this, without a shell, with each alert's JSON on its stdin
    #[arg(long, value_name = "'COMMAND'", help_heading = "Alerts")]
    pub alert_command: Option<String>,
    /// Serve the status page, /metrics, /healthz and /api on this port or address. 0 is a free port
    #[arg(long, value_name = "ADDR", value_parser = listen_address, help_heading = "Listening")]
    pub listen: Option<SocketAddr>,
    /// Also take requests whose Host or Origin has this name (repeatable)
    #[arg(long = "allow-host", value_name = "GLOB", requires = "listen", help_heading = "Listening")]
    pub allowed_hosts: Vec<String>,
    #[command(flatten)]
    pub probing: Probing,
}

#[derive(Debug, Args)]
pub struct History {
    /// The history [default: seatrial.db beside the config]
    #[arg(long, value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// The config that it is beside
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Only this server (repeatable)
    #[arg(short, long = "server", value_name = "NAME")]
    pub servers: Vec<String>,
    /// Only the last so much time, such as 1h or 7d [default: all that is kept]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub since: Option<Duration>,
    /// What to print
    #[arg(long, default_value = "text")]
    pub format: Format,
}

/// Says what the common options mean here, and hides those that mean nothing.
fn for_health(command: clap::Command) -> clap::Command {
    let help = "For the whole run [default: 10s, and for a server that is started, from its first answer]";
    command.mut_arg("deadline", |deadline| deadline.help(help)).mut_arg("seed", hide)
}

fn for_monitor(command: clap::Command) -> clap::Command {
    command
        .mut_arg("deadline", |deadline| deadline.help("Stop the monitor after this long"))
        .mut_arg("format", |format| format.help("What --once prints"))
        .mut_arg("record", hide)
        .mut_arg("seed", hide)
        .mut_arg("login", hide)
}
