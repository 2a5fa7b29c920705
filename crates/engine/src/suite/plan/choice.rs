//! Which tests a run is about.

use std::{collections::HashMap, ops::RangeInclusive, path::PathBuf, str::FromStr};

use seatrial_shape::spelling::suggestion;
use wildmatch::WildMatch;

use crate::{
    Protocol,
    files::Mistake,
    suite::{Suite, model::Test},
};

/// What the command line says.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Parts of a name, or globs for a whole one.
    pub filters: Vec<String>,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    /// For the files that were named as `FILE:LINE` or `FILE:FIRST-LAST`.
    pub lines: HashMap<PathBuf, Vec<RangeInclusive<usize>>>,
    pub shard: Option<Shard>,
    /// A server of the config, in place of those that the suites name.
    pub against: Option<String>,
    /// In place of what the suites say, unless it is `auto`.
    pub protocol: Protocol,
    /// It is no mistake if nothing would run.
    pub may_be_empty: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 1.
    pub number: usize,
    pub of: usize,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(number, of)| number.parse().ok().zip(of.parse().ok()));
        let shard = numbers.map(|(number, of)| Self { number, of });
        shard
            .filter(|shard| (1..=shard.of).contains(&shard.number))
            .ok_or("expected N/M with N from 1 to M, such as 2/3".into())
    }
}

impl Choice {
    /// The places of the chosen tests in the suite.
    pub(super) fn tests_of(&self, suite: &Suite) -> Vec<usize> {
        let globs: Vec<_> = self.filters.iter().map(|filter| WildMatch::new(filter)).collect();
        let has_name = |test: &Test| {
            let is_part = |filter: &String| test.name.to_lowercase().contains(&filter.to_lowercase());
            self.filters.is_empty()
                || self.filters.iter().any(is_part)
                || globs.iter().any(|glob| glob.matches(&test.name))
        };
        let has_any = |test: &Test, tags: &[String]| test.tags.iter().any(|tag| tags.contains(tag));
        let is_at_line = |at: usize| {
            let first = suite.tests[at].line;
            let end = suite.tests.get(at + 1).map_or(usize::MAX, |next| next.line).max(first + 1);
            let overlaps = |range: &RangeInclusive<usize>| *range.start() < end && *range.end() >= first;
            self.lines.get(suite.path()).is_none_or(|ranges| ranges.iter().any(overlaps))
        };
        let chosen = suite.tests.iter().enumerate().filter(|(at, test)| {
            has_name(test)
                && (self.tags.is_empty() || has_any(test, &self.tags))
                && !has_any(test, &self.skip_tags)
                && is_at_line(*at)
        });
        chosen.map(|(at, _)| at).collect()
    }

    /// The options that leave tests out, for a command that repeats several.
    pub(super) fn words(&self) -> Vec<String> {
        let options = [("filter", &self.filters), ("tag", &self.tags), ("skip-tag", &self.skip_tags)];
        options
            .iter()
            .flat_map(|(flag, all)| all.iter().map(move |word| format!("--{flag}={word}")))
            .collect()
    }

    /// A misspelled `--skip-tag` leaves out nothing, which is worth a warning.
    pub(super) fn unknown_tags(&self, suites: &[Suite]) -> Vec<Mistake> {
        let known =
            || suites.iter().flat_map(|suite| &suite.tests).flat_map(|test| &test.tags).map(String::as_str);
        let unknown =
            self.tags.iter().chain(&self.skip_tags).filter(|tag| !known().any(|known| known == *tag));
        unknown
            .map(|tag| Mistake::new(format!("no test has the tag `{tag}`{}", suggestion(tag, known()))))
            .collect()
    }
}

/// Gives each piece of work, in order, to the shard that has the fewest tests so far.
pub(super) struct Dealer {
    shard: Option<Shard>,
    loads: Vec<usize>,
}

impl Dealer {
    pub fn new(shard: Option<Shard>) -> Self {
        Self { shard, loads: Vec::new() }
    }

    /// Returns whether the piece is ours.
    pub fn deal(&mut self, tests: usize) -> bool {
        let Some(shard) = self.shard else { return true };
        if self.loads.len() < shard.of {
            self.loads.push(0);
        }
        let lightest = (0..self.loads.len()).min_by_key(|at| self.loads[*at]).unwrap_or_default();
        self.loads[lightest] += tests;
        lightest + 1 == shard.number
    }
}
