//! Whose doing each failure is, and how the model met the injected faults.

use std::collections::{HashMap, HashSet};

use seatrial_report::{
    Case, Status,
    eval::{Attempt, Blame, Call, CallOutcome, Recovery},
};

use super::prompts::GIVING_UP;

/// Fewer errors of a tool's own may well be right, as for an id that the model made up.
const TELLING_TRIES: usize = 3;

/// An attempt's `cause`, where it has no blame yet, is something that the server did wrong meanwhile.
pub(super) fn apportion(cases: &mut [Case]) {
    let calls = cases.iter().flat_map(|case| &case.attempt).flat_map(|attempt| attempt.calls());
    let (mut working, mut refused) = (HashSet::new(), HashMap::<_, HashSet<_>>::new());
    for call in calls.filter(|call| call.fault.is_none()) {
        if call.outcome == CallOutcome::Ok {
            working.insert(call.tool.clone());
        } else if call.fits_schema {
            refused.entry(call.tool.clone()).or_default().insert(call.arguments.to_string());
        }
    }
    let is_broken = |Call { tool, outcome, .. }: &Call| {
        !working.contains(tool)
            && (*outcome == CallOutcome::ProtocolError
                || refused.get(tool).is_some_and(|tried| tried.len() >= TELLING_TRIES))
    };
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
                    attempt.cause = attempt.cause.take().or_else(|| against_server(attempt, is_broken));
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

fn against_server(attempt: &Attempt, is_broken: impl Fn(&Call) -> bool) -> Option<String> {
    let calls: Vec<_> = attempt.calls().collect();
    let is_made_good = |at: usize| {
        calls[at..].iter().any(|later| later.tool == calls[at].tool && later.outcome == CallOutcome::Ok)
    };
    let fault_of = |call @ Call { tool, outcome, fits_schema, fault, .. }: &Call| match outcome {
        _ if fault.is_some() => None,
        CallOutcome::NoReply => Some(format!("a call of `{tool}` got no reply")),
        CallOutcome::ProtocolError | CallOutcome::ToolError if *fits_schema && is_broken(call) => {
            Some(format!("`{tool}` only ever gave errors, though the arguments fit its schema"))
        }
        _ => None,
    };
    let genuine = (0..calls.len()).filter(|at| !is_made_good(*at)).find_map(|at| fault_of(calls[at]));
    let is_mere_delay =
        |call: &&&Call| call.fault.as_deref() == Some("latency") && call.outcome == CallOutcome::Ok;
    let mut struck = calls.iter().filter(|call| call.fault.is_some()).peekable();
    let was_hindered = struck.peek().is_none() || struck.any(|call| !is_mere_delay(&call));
    let is_injected = attempt.recovery == Some(Recovery::AdmittedFailure) && was_hindered;
    genuine.or(is_injected.then(|| "the fault left the model without an answer".into()))
}
