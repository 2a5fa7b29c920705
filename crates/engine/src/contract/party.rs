//! Who and what a `lock` or a `diff` is about.

use std::path::PathBuf;

use seatrial_report::{Outcome, ServerSummary};
use wildmatch::WildMatch;

use super::{Contract, Lockfile};
use crate::{Protocol, files::Mistake, selection::Selected};

#[derive(Debug)]
pub struct Party<'a> {
    /// Its name in the lockfile.
    pub entry: String,
    /// `None` where only recordings are read.
    pub server: Option<&'a Selected>,
}

#[derive(Clone, Debug, Default)]
pub struct ContractOptions {
    pub protocol: Protocol,
    /// As the user named them: files or folders.
    pub samples: Vec<PathBuf>,
    /// Globs of the tools whose kept calls may be made although they are not read-only.
    pub tools: Vec<String>,
    pub ignored_resources: Vec<String>,
    /// The lockfile, if the command line names it.
    pub named_lock: Option<PathBuf>,
}

impl Party<'_> {
    pub(super) fn name(&self) -> &str {
        self.server.map_or(&self.entry, |server| &server.target.name)
    }

    pub(super) fn recorded_names(&self) -> [&str; 2] {
        [&self.entry, self.name()]
    }
}

impl ContractOptions {
    /// It has to be read-only both in the lock and now.
    pub(super) fn may_call(&self, tool: &str, locked: &Contract, live: &Contract) -> bool {
        locked.is_read_only(tool) && live.is_read_only(tool)
            || self.tools.iter().any(|glob| WildMatch::new(glob).matches(tool))
    }

    /// A glob with a typo must not pass for a check of the tool that was meant.
    pub(super) fn check_tools(&self, lockfile: &Lockfile, parties: &[Party<'_>]) -> Result<(), Mistake> {
        let results = || {
            parties
                .iter()
                .filter_map(|party| lockfile.servers.get(&party.entry))
                .flat_map(|locked| &locked.results)
        };
        let is_unmet = |glob: &&String| {
            !results().any(|(tool, kept)| !kept.calls.is_empty() && WildMatch::new(glob).matches(tool))
        };
        match self.tools.iter().find(is_unmet) {
            Some(glob) => Err(Mistake::new(format!(
                "--tool {glob} matches no tool with kept calls; `seatrial lock --sample RECORDING --keep-calls` keeps some"
            ))),
            None => Ok(()),
        }
    }
}

/// For a server that was not started. `target` says where its contract came from.
pub(super) fn summary_of(name: &str, target: String, contract: &Contract) -> ServerSummary {
    ServerSummary {
        name: name.to_owned(),
        target,
        transport: None,
        revisions: contract.revisions.keys().rev().copied().collect(),
        implementation: None,
        outcome: Outcome::Passed,
        tested: contract.tested().into_iter().collect(),
    }
}
