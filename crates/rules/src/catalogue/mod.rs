//! Every rule, as data. `seatrial explain` and `docs/rules.md` are made from it.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use seatrial_wire::Revision;
use serde::{Deserialize, Serialize};

/// Declares each rule as a static, and lists them all in `RULES`.
macro_rules! rules {
    ($($name:ident = $id:literal, $severity:ident, $first:ident..=$last:ident, $page:literal {
        $summary:literal why: $why:literal fix: $fix:literal
    })*) => {
        $(pub static $name: super::Rule = super::Rule {
            id: $id,
            severity: super::Severity::$severity,
            revisions: seatrial_wire::Revision::$first..=seatrial_wire::Revision::$last,
            page: $page,
            summary: $summary,
            why: $why,
            fix: $fix,
        };)*
        pub(super) static RULES: &[&super::Rule] = &[$(&$name),*];
    };
}

mod auth;
mod contracts;
mod evals;
mod features;
mod fuzzing;
mod health;
mod messages;
mod opening;
mod portability;
mod probed;
mod running;
mod standins;
mod streams;
mod talk;
mod usability;

pub use self::{
    auth::*, contracts::*, evals::*, features::*, fuzzing::*, health::*, messages::*, opening::*,
    portability::*, probed::*, running::*, standins::*, streams::*, talk::*, usability::*,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Severity {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known =
            [Self::Error, Self::Warning, Self::Note].into_iter().find(|severity| severity.as_str() == name);
        known.ok_or_else(|| "expected error, warning or note".into())
    }
}

#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub revisions: RangeInclusive<Revision>,
    /// In the specification of the rule's last revision. Empty where it has nothing to say.
    page: &'static str,
    /// What must hold.
    pub summary: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
}

impl Rule {
    pub fn spec(&self) -> Option<String> {
        let revision = self.revisions.end();
        (!self.page.is_empty())
            .then(|| format!("https://modelcontextprotocol.io/specification/{revision}/{}", self.page))
    }

    /// Whether it tells why the server could not be judged, rather than what is wrong with it.
    pub fn means_no_verdict(&self) -> bool {
        self.family() == "connection" || self.id == STARTS.id
    }

    /// Whether it is judged only where the probes of `check` have run.
    pub fn takes_probe(&self) -> bool {
        probed::RULES
            .iter()
            .chain(auth::RULES)
            .chain(&[&DIES_ON_BLANK_LINE, &DIES_ON_BAD_INPUT])
            .any(|rule| rule.id == self.id)
    }

    pub fn family(&self) -> &'static str {
        self.id.split('/').next().unwrap_or_default()
    }

    /// `all`, one revision, or `first to last`.
    pub fn revision_span(&self) -> String {
        match (*self.revisions.start(), *self.revisions.end()) {
            (Revision::OLDEST, Revision::NEWEST) => "all".into(),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        }
    }

    /// The same for a rule and its milder `-early` twin, which are about one fault.
    pub(crate) fn fault(&self) -> &'static str {
        self.id.strip_suffix("-early").unwrap_or(self.id)
    }

    /// This rule or its `-early` twin, whichever binds a server of that revision.
    pub(crate) fn as_of(&'static self, revision: Revision) -> Option<&'static Self> {
        let binds = |rule: &&'static Self| rule.revisions.contains(&revision);
        Some(self).filter(binds).or_else(|| all().filter(|rule| rule.fault() == self.fault()).find(binds))
    }
}

pub fn all() -> impl Iterator<Item = &'static Rule> + Clone {
    [
        running::RULES,
        messages::RULES,
        opening::RULES,
        features::RULES,
        talk::RULES,
        streams::RULES,
        probed::RULES,
        auth::RULES,
        portability::RULES,
        usability::RULES,
        contracts::RULES,
        standins::RULES,
        fuzzing::RULES,
        evals::RULES,
        health::RULES,
    ]
    .into_iter()
    .flatten()
    .copied()
}

pub fn named(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}
