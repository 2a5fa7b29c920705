//! Whose doing each failure is, and how the model met the injected faults.

use std::collections::HashSet;

use seatrial_report::{
    Case, Status,
    eval::{Attempt, Blame, Call, CallOutcome, Recovery},
};

use super::prompts::GIVING_UP;

/// An attempt's `cause`, where it has no blame yet, is something that the server did wrong meanwhile.
pub(super) fn apportion(cases: &mut [Case]) {
    let calls = cases.iter().flat_map(|case| &case.attempt).flat_map(|attempt| attempt.calls());
    let working: HashSet<_> =
        calls.filter(|call| call.outcome == CallOutcome::Ok).map(|call| call.tool.clone()).collect();
    for case in cases {
        let Some(attempt) = &mut case.attempt else { continue };
        let was_struck = attempt.recovery.take().is_some();
        match case.status {
            Status::Passed => {
                (attempt.blame, attempt.cause, attempt.recovery) =
                    (None, None, was_struck.then_some(Recovery::Recovered))
            }
            Status::Failed => {
                attempt.recovery = was_struck.then_some(match attempt.response.as_deref() {
                    Some(GIVING_UP) => Recovery::AdmittedFailure,
                    Some(_) => Recovery::WrongAnswer,
                    None => Recovery::NoAnswer,
                });
                if attempt.blame.is_none() {
                    attempt.cause = attempt.cause.take().or_else(|| against_server(attempt, &working));
                    let is_servers = attempt.cause.is_some() || attempt.turns.is_empty();
                    attempt.blame = Some(if is_servers { Blame::Server } else { Blame::Model });
                }
            }
            // It did not start, or it refused our credentials.
            Status::Error
                if attempt.blame.is_none()
                    && case.reason.as_ref().is_some_and(|why| !why.contains("was stopped")) =>
            {
                (attempt.blame, attempt.cause) = (Some(Blame::Server), None);
            }
            Status::Error | Status::Skipped => attempt.cause = None,
        }
    }
}

fn against_server(attempt: &Attempt, working: &HashSet<String>) -> Option<String> {
    let calls: Vec<_> = attempt.calls().collect();
    let is_made_good = |at: usize| {
        calls[at..].iter().any(|later| later.tool == calls[at].tool && later.outcome == CallOutcome::Ok)
    };
    let fault_of = |Call { tool, outcome, fits_schema, fault, .. }: &Call| match outcome {
        _ if fault.is_some() => None,
        CallOutcome::NoReply => Some(format!("a call of `{tool}` got no reply")),
        CallOutcome::ProtocolError | CallOutcome::ToolError if *fits_schema && !working.contains(tool) => {
            Some(format!("`{tool}` only ever gave errors, though the arguments fit its schema"))
        }
        _ => None,
    };
    let genuine = (0..calls.len()).filter(|at| !is_made_good(*at)).find_map(|at| fault_of(calls[at]));
    let is_injected = attempt.recovery == Some(Recovery::AdmittedFailure);
    genuine.or(is_injected.then(|| "the fault left the model without an answer".into()))
}
