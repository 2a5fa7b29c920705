//! What the passive rules have seen, kept until the test has been told.

use parking_lot::Mutex;
use seatrial_client::Ending;
use seatrial_engine::{
    Run,
    diagnosis::{Stage, diagnose},
    selection::UNNAMED,
};
use seatrial_rules::{Depth, Findings, Passive, Severity};
use seatrial_wire::text;

use crate::Error;

pub(crate) struct Judge {
    pub run: Run,
    pub passive: Passive,
    /// The broken rules that have been given out.
    pub told: Mutex<Vec<Error>>,
}

impl Judge {
    pub fn new(run: Run) -> Self {
        Self { run, passive: Passive::new(Depth::Messages), told: Mutex::default() }
    }

    /// The errors among what has been seen since the last call, and `more`. Or else one that the test ignored.
    pub fn verdict(&self, more: impl FnOnce(&mut Findings)) -> Result<(), Error> {
        let (mut seen, mut told) = (self.passive.take_findings(), self.told.lock());
        let has_broken_rule = self.error_in(seen.clone()).is_some();
        more(&mut seen);
        let error = self.error_in(seen);
        told.extend(error.clone().filter(|_| has_broken_rule));
        error.or_else(|| told.iter().find(|error| error.was_ignored()).cloned()).map_or(Ok(()), Err)
    }

    /// A request without a reply is a failure even where its rule is allowed.
    pub fn explain(&self, error: &seatrial_client::Error, ending: &Ending, stage: Stage) -> Error {
        let verdict = self.verdict(|seen| diagnose(error, ending, stage, seen));
        verdict
            .err()
            .unwrap_or_else(|| Error::new(text::escape_line(&self.run.mask.text(&error.to_string()))))
    }

    fn error_in(&self, seen: Findings) -> Option<Error> {
        let mut findings = self.run.publish_as(UNNAMED, seen, |_| String::new());
        findings.retain(|finding| finding.severity == Severity::Error || finding.means_no_verdict());
        Error::of(&findings)
    }
}
