//! The options of `check`.

use std::path::PathBuf;

use clap::Args;
use regex::Regex;
use seatrial_rules::{hosts::Host, lints::DEFAULT_NAME_PATTERN};

use super::Common;

#[derive(Debug, Args)]
pub struct Check {
    /// The server's URL, as with --url
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    /// Show notes, which are otherwise only counted
    #[arg(long)]
    pub notes: bool,
    /// Call the tools that match, with arguments made from their schemas (repeatable)
    #[arg(long = "tool", value_name = "GLOB")]
    pub tools: Vec<String>,
    /// Call the tools that are marked read-only
    #[arg(long)]
    pub read_only_tools: bool,
    /// Make the limits of anthropic, openai, gemini, vscode or cursor errors (repeatable)
    #[arg(long = "host", value_name = "NAME", value_delimiter = ',')]
    pub hosts: Vec<Host>,
    /// Fail if the tools' definitions cost more tokens than this
    #[arg(long, value_name = "N")]
    pub max_tokens: Option<usize>,
    /// The most items that a tool's result should have
    #[arg(long, value_name = "N", default_value_t = 25)]
    pub max_items: usize,
    /// Hold tools' names to a pattern; alone, to service_action_resource
    #[arg(long, value_name = "REGEX", num_args = 0..=1, default_missing_value = DEFAULT_NAME_PATTERN)]
    pub name_pattern: Option<Regex>,
    /// Findings that this file lists do not fail the run
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Write this run's findings to the baseline
    #[arg(long, requires = "baseline")]
    pub update_baseline: bool,
    /// Also try the token in the URL's query, which a server must ignore. The server's logs may then show it
    #[arg(long, help_heading = "OAuth")]
    pub probe_query_token: bool,
    #[command(flatten)]
    pub common: Common,
}
