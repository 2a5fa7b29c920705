//! What every job of one run shares.

use std::sync::Arc;

use seatrial_client::Client;
use seatrial_report::{Listener, Outcome, ReportedFinding};
use seatrial_rules::{Finding, Policy, Severity};
use seatrial_wire::{Revision, mask::Mask};
use tokio_util::sync::CancellationToken;

use crate::selection::Selected;

#[derive(Clone)]
pub struct Run {
    pub client: Arc<Client>,
    pub policy: Policy,
    pub mask: Arc<Mask>,
    pub fail_on: Severity,
    pub seed: u64,
    pub listener: Listener,
    /// Cancelled at the deadline, or on a signal.
    pub stop: CancellationToken,
}

impl Run {
    /// The findings as the user has chosen to see them, gravest first.
    pub fn publish(
        &self,
        selected: &Selected,
        findings: impl IntoIterator<Item = Finding>,
    ) -> Vec<ReportedFinding> {
        self.publish_as(&selected.target.name, findings, |finding| {
            let revision = finding.revisions.first().copied().filter(|_| finding.revisions.len() == 1);
            selected.command_line(&["check"], revision, &self.mask)
        })
    }

    pub fn publish_as(
        &self,
        server: &str,
        findings: impl IntoIterator<Item = Finding>,
        reproduce: impl Fn(&Finding) -> String,
    ) -> Vec<ReportedFinding> {
        let kept = findings.into_iter().filter_map(|finding| self.policy.apply(finding));
        let reported =
            kept.map(|finding| ReportedFinding::new(&finding, server, &reproduce(&finding), &self.mask));
        let mut reported: Vec<_> = reported.collect();
        reported.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        reported
    }

    pub fn outcome(&self, findings: &[ReportedFinding]) -> Outcome {
        let outcomes = findings.iter().map(|finding| match finding {
            _ if finding.means_no_verdict() => Outcome::NoVerdict,
            _ if finding.severity >= self.fail_on => Outcome::Failed,
            _ => Outcome::Passed,
        });
        outcomes.max().unwrap_or_default()
    }
}

/// The revisions to speak.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Protocol {
    /// The newest that the server speaks. `check` also tests the other era.
    #[default]
    Auto,
    All,
    Only(Revision),
}

impl std::str::FromStr for Protocol {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "auto" => Ok(Self::Auto),
            "all" => Ok(Self::All),
            name => name
                .parse()
                .map(Self::Only)
                .map_err(|known| format!("expected auto, all or a revision; {known}")),
        }
    }
}

impl Protocol {
    pub fn revision(self) -> Option<Revision> {
        if let Self::Only(revision) = self { Some(revision) } else { None }
    }

    /// As users write it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::All => "all",
            Self::Only(revision) => revision.as_str(),
        }
    }

    /// The first session to open.
    pub fn first(self) -> seatrial_client::Wanted {
        match self {
            Self::Only(revision) => seatrial_client::Wanted::Exactly(revision),
            _ => seatrial_client::Wanted::Newest,
        }
    }
}

/// The standard library's hash may change between releases, and what a seed decides must not.
pub fn stable_hash(seed: u64, name: &str) -> u64 {
    seed.to_le_bytes().into_iter().chain(name.bytes()).fold(0xcbf2_9ce4_8422_2325_u64, |state, byte| {
        (state ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    })
}
