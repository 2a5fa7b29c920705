//! From a request that got no answer to the one finding that says why.

mod connection;
mod hidden;
mod process;

use seatrial_client::{Ending, Error, Failure, Reply};
use seatrial_rules::{Finding, Findings, Severity, catalogue as rule};
use seatrial_wire::{Transport, message::code, text};

pub(crate) use self::connection::way_in;
pub use self::{
    connection::denied,
    hidden::{hidden_fault, output_title},
    process::{death, judge_ending, last_words, without_colour},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// With whether the user insists on one revision.
    Opening {
        exact: bool,
    },
    Session,
}

/// What a failed opening says about a server that has opened before, in another revision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unopening {
    Declined,
    /// It crashed or hung.
    Broke,
    /// It says nothing about the revision.
    Inconclusive,
}

impl Unopening {
    pub fn of(failure: &Failure) -> Self {
        match failure {
            Failure::Http(refusal) if refusal.wants_credentials() || refusal.is_unavailable() => {
                Self::Inconclusive
            }
            Failure::Rejected(reply) if refuses_new_session(reply) => Self::Inconclusive,
            Failure::Http(_) | Failure::Rejected(_) | Failure::NotSpoken(_) => Self::Declined,
            Failure::Gone | Failure::Timeout(_) | Failure::Broken(_) => Self::Broke,
            _ => Self::Inconclusive,
        }
    }
}

/// Adds the finding for `error` to `seen`, which holds what the passive rules found on the same connection.
pub fn diagnose(error: &Error, ending: &Ending, stage: Stage, seen: &mut Findings) {
    let is_opening = stage != Stage::Session;
    let has_spoken = !is_opening || ending.answered;
    let has_died = ending.process.as_ref().is_some_and(|process| process.died);
    let is_explained = seen.iter().any(|finding| finding.severity == Severity::Error);
    let unanswered = || {
        rule::REQUEST_ANSWERED.finding(error.to_string()).about(error.method()).showing_all(pending(error))
    };
    let finding = match &error.failure {
        Failure::NotStarted(why) => process::not_started(why),
        Failure::Gone if ending.garbled && !ending.answered && is_explained => return,
        Failure::Gone => process::ended(error, ending, has_spoken),
        Failure::Broken(_) | Failure::Unreachable { .. } | Failure::Timeout(_) if has_died => {
            process::ended(error, ending, has_spoken)
        }
        Failure::NotListening { .. } => process::silent(error, ending),
        Failure::Timeout(_) if !has_spoken && ending.process.is_some() => process::silent(error, ending),
        Failure::Timeout(_) | Failure::Broken(_) if !has_spoken => connection::silent(error),
        Failure::Timeout(_) => process::hung(unanswered(), ending),
        Failure::Broken(_) => {
            unanswered().with_help(connection::KEEP_THE_STREAM).showing_all(last_words(ending))
        }
        Failure::Denied(denial) => connection::denied(denial),
        Failure::Unreachable { cause, .. } => connection::unreachable(error, *cause),
        Failure::Http(refusal)
            if is_opening
                && ending.transport == Some(Transport::Sse)
                && !refusal.wants_credentials()
                && !refusal.is_unavailable() =>
        {
            let finding = rule::SSE_ENDPOINT
                .finding(format!("the endpoint that the server named does not take messages: {error}"));
            finding
                .about("endpoint")
                .showing(format!("> POST {}", refusal.head.url))
                .showing(connection::quote(refusal))
        }
        Failure::Http(refusal) => match connection::refused(error, refusal, is_opening) {
            Some(finding) => finding,
            None if refusal.head.is_success() && is_explained => return,
            None => unanswered()
                .showing(connection::quote(refusal))
                .with_help(connection::ANSWER_IN_JSON_RPC)
                .showing_all(last_words(ending)),
        },
        Failure::Rejected(reply) => {
            rejected(error, reply, stage).showing(reply.quote()).showing_all(last_words(ending))
        }
        Failure::NotSpoken(_) if stage == (Stage::Opening { exact: true }) => rule::COMMON_REVISION
            .finding(format!("the revision that was asked for is not spoken: {error}"))
            .about("revision"),
        Failure::NotSpoken(_) => rule::COMMON_REVISION
            .finding(format!("no revision is spoken by both sides: {error}"))
            .about("revision")
            .with_help(
                "Have the server name a published revision, or upgrade seatrial if it names a newer one.",
            ),
        Failure::Unreadable if is_explained => return,
        Failure::Unreadable => {
            rule::WELL_FORMED.finding(error.to_string()).about(error.method()).showing_all(pending(error))
        }
        Failure::TooManyRounds => rule::INPUT_ROUNDS_LIMIT.finding(error.to_string()).about(error.method()),
        // The passive rules report the first, and the second is nobody's fault.
        Failure::OverLimit(_) | Failure::Unfinished(_) => return,
    };
    if is_opening && finding.rule.means_no_verdict() {
        // Whatever else was seen is part of not starting, and is in the evidence.
        *seen = Findings::default();
    }
    seen.add(finding);
}

fn rejected(error: &Error, reply: &Reply, stage: Stage) -> Finding {
    if refuses_new_session(reply) {
        let finding = rule::INITIALIZE_RESULT.finding(format!("the server refuses a new session: {error}"));
        return finding
            .about("initialize")
            .with_help("Make a new transport for each session, rather than one for the whole server.");
    }
    let said = reply.message().describe_error().unwrap_or_default().to_lowercase();
    let about_credentials = ["unauthorized", "unauthenticated", "authentication", "api key", "forbidden"]
        .iter()
        .any(|word| said.contains(word));
    let rule = match error.method() {
        _ if about_credentials => &rule::CREDENTIALS,
        _ if matches!(reply.http_status, Some(404 | 405)) && stage == (Stage::Opening { exact: false }) => {
            &rule::IS_MCP
        }
        "server/discover" => &rule::DISCOVER,
        _ if stage == (Stage::Opening { exact: true }) => &rule::COMMON_REVISION,
        _ if reply.message().error_code() == Some(code::UNSUPPORTED_REVISION) => &rule::COMMON_REVISION,
        _ => {
            let help = "Mend what the error names. To decline a revision, answer with one that the server does speak.";
            return rule::INITIALIZE_RESULT.finding(error.to_string()).about("initialize").with_help(help);
        }
    };
    rule.finding(error.to_string()).about(error.method())
}

/// How the SDKs answer `initialize` on a transport that has had its one session.
pub(crate) fn refuses_new_session(reply: &Reply) -> bool {
    let said = reply.message().describe_error().unwrap_or_default().to_lowercase();
    ["session not found", "already initialized"].iter().any(|words| said.contains(words))
}

/// The request that was waiting, as evidence.
pub(crate) fn pending(error: &Error) -> Option<String> {
    error
        .request
        .as_ref()
        .filter(|sent| !sent.bytes.is_empty())
        .map(|sent| format!("> {}", text::excerpt(&sent.bytes)))
}
