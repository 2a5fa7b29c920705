//! What it means for a test when no session comes about.

use seatrial_client::{Failure, Unopened};
use seatrial_report::Status;
use seatrial_rules::{Findings, Severity};
use seatrial_shape::{matcher::Matcher, template::Scope};
use seatrial_wire::Transport;

use super::{lane::Lane, rig::Rig, trial::Verdict};
use crate::{
    diagnosis::{Stage, diagnose},
    suite::model::{Erring, Field, Step, Test, Token},
};

impl Lane<'_> {
    pub fn verdict_without_server(&self, rig: &Rig, unopened: &Unopened) -> Verdict {
        let (Unopened { error, ending }, unit) = (unopened, &self.unit);
        let is_beyond_transport =
            ending.transport == Some(Transport::Sse) && unit.pairing.protocols.len() > 1;
        let has_declined = match &error.failure {
            Failure::NotSpoken(_) => unit.pairing.may_decline || is_beyond_transport,
            Failure::Rejected(_) => unit.pairing.may_decline,
            Failure::Http(refusal) => {
                unit.pairing.may_decline && !refusal.wants_credentials() && !refusal.is_unavailable()
            }
            _ => false,
        };
        if let Some(revision) = unit.protocol.revision().filter(|_| has_declined) {
            self.runner.tally.lock().server(self.server_name()).has_declined = true;
            return Verdict::skipped(format!("the server does not speak {revision}"));
        }
        let mut findings: Findings = rig.passive.take_findings();
        diagnose(error, ending, Stage::Opening { exact: unit.protocol.revision().is_some() }, &mut findings);
        let findings: Findings = findings
            .into_iter()
            .map(|finding| match error.failure {
                Failure::NotSpoken(_) if unit.protocol.revision().is_some() => finding.with_help(
                    "Name a revision that it speaks, or none, in the suite's `protocol` or with --protocol.",
                ),
                _ => finding,
            })
            .collect();
        let gravest = findings.iter().filter(|finding| finding.severity == Severity::Error).last();
        let reason = gravest.map_or_else(|| error.to_string(), |finding| finding.message.clone());
        Verdict { status: Status::Error, reason: Some(reason), findings, ..Verdict::default() }
    }
}

/// Whether the test is about the server turning us away, so that a refusal to open is the outcome of its steps.
pub(super) fn anticipates(test: &Test, unopened: &Unopened) -> bool {
    // The opening was not sent the token that such a step is about.
    let is_like_opening = |step: &Step| matches!(step.extras().token, None | Some(Token::None));
    // Where the test has not spoilt the credentials itself, a step that wants to get in is no fault of the server's.
    let judged = if test.changes_credentials() { 1 } else { test.steps.len() };
    !test.steps.is_empty()
        && test.steps.iter().all(is_like_opening)
        && test.steps[..judged].iter().all(|step| expects_refusal(test, step, unopened))
}

fn expects_refusal(test: &Test, Step { expect, .. }: &Step, Unopened { error, ending }: &Unopened) -> bool {
    let wanted_status =
        expect.fields.iter().find(|(field, _)| *field == Field::HttpStatus).map(|(_, matcher)| matcher);
    let names = |status: u16| {
        wanted_status.is_some_and(|matcher| matcher.holds_of(&status.into(), &Scope::default()))
    };
    // Without a change of its own, a refusal that a test does not name is a lapsed token.
    let provokes =
        test.changes_credentials() && (matches!(expect.error, Erring::Must(_)) || wanted_status.is_some());
    match &error.failure {
        Failure::Http(refusal) => names(refusal.status()) || provokes && refusal.wants_credentials(),
        Failure::Rejected(_) => provokes,
        // Any broken server exits, so the test has to say what it prints.
        Failure::Gone => {
            let exit = ending.process.as_ref().and_then(|process| process.exit);
            let has_failed = exit.is_some_and(|exit| !exit.is_success());
            has_failed && !test.surroundings.env.is_empty() && matches!(expect.error, Erring::Must(Some(_)))
        }
        _ => false,
    }
}

/// Whether a server that exited has printed just what the test expects.
pub(super) fn is_satisfied_by(test: &Test, unopened: &Unopened) -> bool {
    let log = unopened.ending.process.as_ref().map_or("", |process| process.log.trim());
    let says_so = |message: &Matcher| message.holds_of(&log.into(), &Scope::default());
    anticipates(test, unopened)
        && matches!(&test.steps[0].expect.error, Erring::Must(Some(message)) if says_so(message))
}
