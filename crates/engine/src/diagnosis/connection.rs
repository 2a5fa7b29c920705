//! Findings about a URL that leads nowhere, or not to a server that will talk to us.

use seatrial_client::{Denial, Error, NetworkCause, Refusal};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_wire::text;

use crate::selection::shell_word;

pub(super) const KEEP_THE_STREAM: &str =
    "Keep the connection open until the whole response is sent, and end each event with a blank line.";
pub(super) const ANSWER_IN_JSON_RPC: &str =
    "Catch the failure, and answer with a JSON-RPC error that has the request's id.";

pub(super) fn unreachable(error: &Error, cause: NetworkCause) -> Finding {
    let help = match cause {
        NetworkCause::Refused => "Start the server, or check the URL's port.",
        NetworkCause::UnknownHost => {
            "Check the spelling of the host, and that this machine is on its network."
        }
        NetworkCause::Certificate => {
            "If it is self-signed or from a private authority, pass that certificate with --ca-cert FILE. Otherwise renew it, or use the name that it was issued for."
        }
        NetworkCause::Tls => "If the server speaks plain HTTP, begin the URL with http://.",
        NetworkCause::Proxy => "Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY, or name the host in NO_PROXY.",
        NetworkCause::Other => "Check the URL's host and port, and whether it should begin with https://.",
    };
    rule::REACHABLE.finding(error.to_string()).about("connection").with_help(help)
}

pub(super) fn silent(error: &Error) -> Finding {
    let help = "Check the URL's host and port, and whether it should begin with https://. If the server is only slow, raise --start-timeout.";
    rule::REACHABLE.finding(error.to_string()).about("connection").with_help(help)
}

/// `None` where the refusal is the server's fault, rather than a reason to have no verdict.
pub(super) fn refused(error: &Error, refusal: &Refusal, is_opening: bool) -> Option<Finding> {
    let (head, status) = (&refusal.head, refusal.status());
    let is_page = head.has_media_type("text/html") || refusal.body.trim_ascii_start().starts_with(b"<");
    let finding = match status {
        407 => rule::CREDENTIALS
            .finding("the proxy wants credentials (HTTP 407)")
            .with_help("Put them in the proxy's URL: http://user:password@host."),
        401 | 403 => unauthorized(error, refusal),
        429 => rule::REACHABLE
            .finding(format!("the server is limiting our requests: {error}"))
            .with_help("Wait, then try again."),
        502..=504 => unavailable(error),
        _ if !is_opening => return None,
        500.. => unavailable(error),
        300..=399 => {
            let location = text::clip(head.header("location").unwrap_or("nowhere"), 300);
            let help = "Use the endpoint's own URL. If that is a login page, pass credentials with -H.";
            rule::IS_MCP
                .finding(format!(
                    "the URL redirects to {location} (HTTP {status}), where a client's POST does not follow"
                ))
                .with_help(help)
        }
        200..=299 if head.is_event_stream() => rule::IS_MCP
            .finding("the URL speaks the old HTTP+SSE")
            .with_help("Leave out --transport, or set it to sse."),
        200..=299 if is_page => rule::IS_MCP.finding("the URL leads to a web page, not to an MCP server"),
        404 => rule::IS_MCP.finding(format!("there is no MCP endpoint at this path: {error}")),
        _ => rule::IS_MCP.finding(format!(
            "the URL does not answer as an MCP server does: {error} and no JSON-RPC response"
        )),
    };
    let sent = format!("> {} {}", head.purpose.method(), head.url);
    let mut finding = finding.about("connection");
    finding.evidence.splice(..0, [sent, quote(refusal)]);
    Some(finding)
}

fn unauthorized(error: &Error, refusal: &Refusal) -> Finding {
    let challenges =
        refusal.head.challenges().map(|one| format!("< WWW-Authenticate: {}", text::clip(one, 300)));
    let finding = rule::CREDENTIALS
        .finding(format!("the server wants valid credentials: {error}"))
        .showing_all(challenges);
    way_in(refusal).into_iter().fold(finding, Finding::with_help)
}

/// The step that gets past a 401 or a 403, where the refusal shows one.
pub(crate) fn way_in(Refusal { head, login, .. }: &Refusal) -> Option<String> {
    let is_oauth =
        head.bearer_challenge().is_some_and(|challenge| challenge.get("resource_metadata").is_some());
    Some(match head.missing_scopes() {
        Some(scopes) if scopes.is_empty() => {
            "The token lacks a scope, which the server does not name. Ask for it with --scope.".into()
        }
        Some(scopes) => {
            let step = login.step(&format!(" --scope {}", shell_word(&text::clip(&scopes.join(" "), 300))));
            format!(
                "The token lacks a scope. To add it to a login, {step}. Or have it granted to the client."
            )
        }
        None if head.status == Some(403) => "Use credentials that are allowed to do this.".into(),
        None if is_oauth && *login == seatrial_client::LoginHint::Header => {
            format!("The token in your Authorization header was refused. Renew it, or {}.", login.step(""))
        }
        None if is_oauth => format!(
            "To log in, {}. In CI, give --client-id with SEATRIAL_CLIENT_SECRET, or a token with -H 'Authorization: Bearer …'.",
            login.step("")
        ),
        None => return None,
    })
}

pub fn denied(denial: &Denial) -> Finding {
    let finding = rule::CREDENTIALS.finding(&denial.message).about("connection");
    finding.showing_all(denial.evidence.clone()).with_help(&denial.help)
}

fn unavailable(error: &Error) -> Finding {
    rule::REACHABLE
        .finding(format!("the server is not available: {error}"))
        .with_help("Look at the logs of the server, and of any gateway before it.")
}

pub(super) fn quote(refusal: &Refusal) -> String {
    let body = text::excerpt(&refusal.body).split_whitespace().collect::<Vec<_>>().join(" ");
    format!("< {} {}", refusal.head, text::clip(&body, 200)).trim_end().to_owned()
}
