//! What `check` says of tools beyond the protocol: whether hosts take them, and whether a model can use them.

mod descriptions;
mod names;
pub mod results;
mod schemas;
pub mod tokens;

use std::collections::BTreeMap;

use regex::Regex;
use seatrial_wire::{Revision, text};
use serde_json::Value;

use self::{names::Namesakes, tokens::Counter};
use crate::{
    Finding, Findings,
    catalogue::{self as rule, Rule, Severity},
    hosts::{self, Host},
};

/// `service_action_resource`
pub const DEFAULT_NAME_PATTERN: &str = "^[a-z][a-z0-9]*(_[a-z0-9]+){2,}$";
const COSTLY_TOOL: usize = 1500;
const COSTLY_LIST: usize = 10_000;
/// Later tools are only counted.
const MOST_LINTED: usize = 5000;

#[derive(Clone, Debug)]
pub struct LintOptions {
    /// Their limits are errors.
    pub hosts: Vec<Host>,
    pub max_tokens: Option<usize>,
    pub max_items: usize,
    pub name_pattern: Option<Regex>,
    pub count_tokens: Counter,
}

impl Default for LintOptions {
    fn default() -> Self {
        Self {
            hosts: Vec::new(),
            max_tokens: None,
            max_items: 25,
            name_pattern: None,
            count_tokens: tokens::estimate,
        }
    }
}

impl LintOptions {
    /// A finding that names the hosts which `amount` is too much for, at the severity that they give it.
    pub fn for_hosts(&self, rule: &'static Rule, amount: usize, message: &str) -> Option<Finding> {
        let limits = hosts::passed(rule, amount);
        let names: Vec<_> = limits.clone().map(|limit| limit.host.to_string()).collect();
        let is_counted = hosts::passed(rule, usize::MAX).next().is_some();
        let mut finding = match names.is_empty() {
            true if is_counted => return None,
            true => rule.finding(message),
            false => rule.finding(format!("{message}, which troubles {}", names.join(", "))),
        };
        finding.severity = hosts::severity(limits, &self.hosts);
        Some(finding)
    }
}

/// Sees the tools of one listing, page by page.
pub struct Linter<'a> {
    options: &'a LintOptions,
    revision: Revision,
    findings: Findings,
    namesakes: Namesakes,
    seen: usize,
    tokens: Tokens,
}

/// What a model is sent of the tools: their names, descriptions and input schemas.
#[derive(Debug, Default)]
pub struct Tokens {
    pub total: usize,
    pub by_tool: BTreeMap<String, usize>,
}

impl<'a> Linter<'a> {
    pub fn new(options: &'a LintOptions, revision: Revision) -> Self {
        Self {
            options,
            revision,
            findings: Findings::default(),
            namesakes: Namesakes::default(),
            seen: 0,
            tokens: Tokens::default(),
        }
    }

    pub fn tool(&mut self, tool: &Value) {
        self.seen += 1;
        let Some(name) = tool["name"].as_str().filter(|_| self.seen <= MOST_LINTED) else { return };
        let cost = tokens::of_tool(tool, self.options.count_tokens);
        self.tokens.total += cost;
        self.tokens.by_tool.insert(text::clip(name, 200).into_owned(), cost);
        let costly = (cost > COSTLY_TOOL).then(|| {
            let finding = rule::TOOL_TOKENS.finding(format!("a tool costs more than {COSTLY_TOOL} tokens"));
            finding.showing(format!("{}: about {cost} tokens", text::clip(name, 80)))
        });
        let found = [
            names::judge(name, tool, self.revision, self.options),
            schemas::judge(name, tool, self.revision, self.options),
            descriptions::judge(name, tool, self.options),
        ];
        let all = found.into_iter().flatten().chain(costly).chain(self.namesakes.add(name, tool));
        self.findings.extend(all.map(|finding| finding.about(name)));
    }

    pub fn finish(mut self) -> (Findings, Tokens) {
        let (options, total) = (self.options, self.tokens.total);
        let too_many =
            options.for_hosts(&rule::TOOL_COUNT, self.seen, &format!("the server has {} tools", self.seen));
        self.findings.extend(too_many.map(|finding| {
            let limits = hosts::passed(&rule::TOOL_COUNT, self.seen)
                .map(|limit| format!("{} takes {}", limit.host, limit.most));
            finding.about("tools/list").showing_all(limits)
        }));
        let most = options.max_tokens.unwrap_or(COSTLY_LIST);
        if total > most {
            let mut costliest: Vec<_> = self.tokens.by_tool.iter().collect();
            costliest.sort_by_key(|(_, cost)| std::cmp::Reverse(**cost));
            let mut finding = rule::LIST_TOKENS
                .finding(format!("the tools cost more than {most} tokens"))
                .about("tools/list");
            finding.severity = options.max_tokens.map_or(Severity::Note, |_| Severity::Error);
            let lines = costliest.into_iter().take(3).map(|(name, cost)| format!("{name}: about {cost}"));
            self.findings.add(finding.showing(format!("all together: about {total}")).showing_all(lines));
        }
        (self.findings, self.tokens)
    }
}

fn words(name: &str) -> Vec<String> {
    seatrial_shape::spelling::words_of(&name[..name.floor_char_boundary(500)])
}
