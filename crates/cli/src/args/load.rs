//! The options of `load`.

use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use seatrial_engine::units;
use seatrial_jobs::load::{Growth, HIGHEST_RATE, threshold};
use seatrial_report::load::Threshold;

use super::Common;

pub(super) const LOAD_HELP: &str = "\
Examples:
  seatrial load search 'query=item-{{index}}' -- python server.py
  seatrial load search query=tea --rate 200 --duration 1m --require 'p99<50ms' -s staging
  seatrial load --suite shop.trial.yaml --ramp --require 'p99<200ms' --require 'errors<1%'

Exit codes: 0 passed, 1 a request failed or a threshold broke, 2 the command line or a file is wrong,
3 no verdict: the server did not start, credentials were refused, seatrial itself fell behind, or the thresholds held with
no request succeeding.";

#[derive(Debug, Args)]
pub struct Load {
    /// The tool, then its arguments: key=value or key:=JSON, in which {{index}} counts the iterations
    #[arg(value_name = "WORDS")]
    pub words: Vec<String>,
    /// All the arguments as one JSON object, from @FILE, or from stdin with -
    #[arg(long, value_name = "JSON|@FILE|-", conflicts_with = "suite")]
    pub args: Option<String>,
    /// Run this suite's tests as scenarios, each as often as its `weight` says
    #[arg(long, value_name = "FILE")]
    pub suite: Option<PathBuf>,
    /// Only its tests with this tag (repeatable)
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',', requires = "suite")]
    pub tags: Vec<String>,
    /// Only its tests whose names contain this, or match this glob (repeatable)
    #[arg(short = 'k', long = "filter", value_name = "TEXT", requires = "suite")]
    pub filters: Vec<String>,
    /// Run it on this server of the config, in place of the one that it names
    #[arg(long, value_name = "NAME", requires = "suite")]
    pub against: Option<String>,
    /// How many callers there are [default: 4]. With --rate, the most iterations under way [default: 256]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000), help_heading = "Load")]
    pub concurrency: Option<u32>,
    /// Begin this many iterations a second, whether or not the earlier ones have ended
    #[arg(long, value_name = "N", value_parser = rate, help_heading = "Load")]
    pub rate: Option<f64>,
    /// For this long [default: 10s, or 5s for each step of --ramp]
    #[arg(short, long, value_name = "TIME", value_parser = units::duration, help_heading = "Load")]
    pub duration: Option<Duration>,
    /// Until this many requests have been made
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..), help_heading = "Load")]
    pub requests: Option<u64>,
    /// First apply the load for this long, uncounted [default: 1s, or 0 with --requests]
    #[arg(long, value_name = "TIME", value_parser = duration_or_zero, help_heading = "Load")]
    pub warmup: Option<Duration>,
    /// Spread the load over this many sessions, which over stdio are processes
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u16).range(1..=10_000), help_heading = "Load")]
    pub sessions: u16,
    /// Open a new session for each iteration, and count that in its latency
    #[arg(long, conflicts_with = "sessions", help_heading = "Load")]
    pub new_session: bool,
    /// From --rate or 10/s, raise the rate until a threshold breaks: by a factor such as 2x, or by an amount such as +100
    #[arg(long, value_name = "STEP", num_args = 0..=1, require_equals = true, default_missing_value = "1.5x", conflicts_with = "requests", help_heading = "Load")]
    pub ramp: Option<Growth>,
    /// The highest rate that --ramp tries
    #[arg(long, value_name = "N", value_parser = rate, requires = "ramp", help_heading = "Load")]
    pub max_rate: Option<f64>,
    /// Where {{index}} begins, so that copies use different ones
    #[arg(long, value_name = "N", default_value = "0", value_parser = value_parser!(u64).range(..1 << 53), help_heading = "Load")]
    pub first_index: u64,
    /// Such as 'p99<50ms', 'errors<1%', 'rate>500' or 'TOOL:p50<5ms' (repeatable). Any failure that none allows is exit 1
    #[arg(long = "require", value_name = "THRESHOLD", value_parser = threshold, help_heading = "Load")]
    pub thresholds: Vec<Threshold>,
    /// Show notes too
    #[arg(long)]
    pub notes: bool,
    #[command(flatten)]
    pub common: Common,
}

fn rate(text: &str) -> Result<f64, String> {
    let (number, seconds) =
        text.strip_suffix("/m").map_or((text.trim_end_matches("/s"), 1.0), |number| (number, 60.0));
    let rate = number.trim().parse::<f64>().ok().map(|number| number / seconds);
    rate.filter(|rate| (0.001..=HIGHEST_RATE).contains(rate))
        .ok_or("expected a rate above zero, such as 200, 200/s or 30/m".into())
}

fn duration_or_zero(text: &str) -> Result<Duration, String> {
    let is_zero = text.trim_end_matches(['m', 's']).parse() == Ok(0.0);
    if is_zero { Ok(Duration::ZERO) } else { units::duration(text) }
}
