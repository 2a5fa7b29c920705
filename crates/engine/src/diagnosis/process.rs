//! Findings about a server's process: not starting, dying, hanging, and not stopping.

use std::time::Duration;

use seatrial_client::{
    Ending, Error, Failure, StartFailure,
    process::{ProcessEnding, Survivor},
};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_wire::{Transport, text};

use super::pending;

const LOG_LINES: usize = 12;

pub(super) fn not_started(why: &StartFailure) -> Finding {
    let help = match why {
        StartFailure::ProgramNotFound(name) if name.contains(' ') => {
            "No shell runs the command, so give the program and each argument as a word of its own."
        }
        StartFailure::ProgramNotFound(name) if name.contains('=') => {
            "No shell runs the command, so set variables with -e NAME=value."
        }
        StartFailure::ProgramNotFound(_) => "Check its spelling, install it, or give its full path.",
        StartFailure::NotExecutable(_) => {
            "Put its interpreter first, as in `python server.py`. To run it directly, begin it with ./, give it a #! line and chmod +x it."
        }
        StartFailure::InterpreterNotFound(_) => {
            "Correct its #! line, and save it with LF line endings. A moved virtual environment must be made again."
        }
        StartFailure::FolderNotFound(_) => "Create the folder, or correct --cwd.",
        StartFailure::PortTaken(_) => {
            "Stop what has the port, use {{port}} for a free one, or leave out the command to test what is there."
        }
        StartFailure::Other(_) => rule::STARTS.fix,
    };
    rule::STARTS.finding(format!("the server did not start: {why}")).about("start").with_help(help)
}

/// `exited with exit code 1`
pub fn death(ending: &Ending) -> String {
    if let Some(words) = &ending.panic {
        return format!("panicked ({words})");
    }
    match ending.process.as_ref().filter(|process| process.died).map(|process| process.exit) {
        Some(Some(exit)) => format!("ended with {exit}"),
        Some(None) => "ended".into(),
        None => "closed its output".into(),
    }
}

pub(super) fn ended(error: &Error, ending: &Ending, has_spoken: bool) -> Finding {
    let (how, method) = (death(ending), error.method());
    let finding = match &error.request {
        _ if has_spoken => {
            rule::CRASH.finding(format!("the server {how} while {method} was pending")).about(method)
        }
        Some(_) => rule::STARTS
            .finding(format!("the server {how} before answering {method}"))
            .about("start")
            .showing_all(stray_output(ending)),
        None => rule::STARTS.finding(format!("the server {how} before it listened")).about("start"),
    };
    finding.showing_all(pending(error).filter(|_| has_spoken)).showing_all(last_words(ending))
}

pub(super) fn silent(error: &Error, ending: &Ending) -> Finding {
    let printed =
        last_words(ending).into_iter().chain(stray_output(ending)).collect::<String>().to_lowercase();
    let serves_http =
        ["://localhost", "://127.0.0.1", "://0.0.0.0", "on port"].iter().any(|sign| printed.contains(sign));
    let help = match error.failure {
        Failure::NotListening { .. } => {
            "Check that the command serves HTTP on that port; {{port}} passes a free one to both. If it is only slow, raise --start-timeout."
        }
        _ if ending.transport != Some(Transport::Stdio) => {
            "It listens, but finishes no response. Send Content-Length or close the connection, and end each event with a blank line."
        }
        _ if ending.answered_on_exit => {
            "It answered only after its stdin was closed. Flush stdout after each message, or raise --start-timeout if it is slow to start."
        }
        _ if serves_http => {
            "It seems to serve HTTP. Add --url with its endpoint, or start it in its stdio mode."
        }
        _ => {
            "Check that the command serves MCP over stdio. If it is only slow, as a first download is, raise --start-timeout."
        }
    };
    let message = match error.failure {
        Failure::Timeout(waited) => format!(
            "the server answered nothing within {}, not even {}",
            text::duration(waited),
            error.method()
        ),
        _ => error.to_string(),
    };
    rule::STARTS
        .finding(message)
        .about("start")
        .with_help(help)
        .showing_all(stray_output(ending))
        .showing_all(last_words(ending))
        .showing_all(how_it_was_stopped(ending))
}

pub(super) fn hung(finding: Finding, ending: &Ending) -> Finding {
    let finding = finding.showing_all(last_words(ending)).showing_all(how_it_was_stopped(ending));
    if ending.answered_on_exit {
        return finding
            .with_help("It did answer later, as it was being stopped. Make it quicker, or raise --timeout.");
    }
    finding
}

fn how_it_was_stopped(ending: &Ending) -> Option<String> {
    Some(format!("it was then stopped, and ended with {}", ending.process.as_ref()?.exit?))
}

/// The end of the server's log. Where a stack trace has pushed the error itself out of that, it comes first.
pub fn last_words(ending: &Ending) -> Vec<String> {
    let log = ending.process.as_ref().map_or("", |process| &process.log);
    let mut backwards = log.lines().rev().filter(|line| !line.trim().is_empty());
    let mut lines: Vec<_> = backwards.by_ref().take(LOG_LINES).collect();
    let names_error =
        |line: &&str| ["Error:", "Error [", "Exception:", "panic"].iter().any(|sign| line.contains(sign));
    if let Some(cause) = backwards.find(names_error).filter(|_| !lines.iter().any(names_error)) {
        lines.extend(["…", cause]);
    }
    lines
        .into_iter()
        .rev()
        .map(|line| format!("stderr: {}", text::clip(&without_colour(line), 300)))
        .collect()
}

pub fn without_colour(line: &str) -> String {
    let mut pieces = line.split("\x1b[");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |plain, piece| {
        let after = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m');
        plain + if after.is_some() { "" } else { "\x1b[" } + after.unwrap_or(piece)
    })
}

fn stray_output(ending: &Ending) -> impl Iterator<Item = String> {
    ending.stray_output.iter().map(|line| format!("stdout: {line}"))
}

/// What is wrong with the way in which a server stopped, when no request was pending.
pub fn judge_ending(ending: &Ending, stop_timeout: Duration) -> Vec<Finding> {
    let Some(process) = &ending.process else {
        let crash = || rule::CRASH.finding(format!("the server {} after its last answer", death(ending)));
        return Vec::from_iter(ending.panic.is_some().then(|| crash().about("process")));
    };
    let mut findings = if process.judged { judge_manners(process, stop_timeout) } else { Vec::new() };
    if process.died && process.exit.is_some_and(|exit| !exit.is_success()) {
        let message = format!("the server {} after its last answer", death(ending));
        let silence = process.log.trim().is_empty().then(|| "it wrote nothing to stderr".into());
        findings.push(
            rule::CRASH
                .finding(message)
                .about("process")
                .showing_all(last_words(ending))
                .showing_all(silence),
        );
    }
    if process.killed_container_client {
        findings.push(
            rule::CONTAINER_LEFT
                .finding("the container's client had to be killed, so the container may still run")
                .about("container"),
        );
    }
    findings
}

fn judge_manners(process: &ProcessEnding, stop_timeout: Duration) -> Vec<Finding> {
    let waited = text::duration(stop_timeout);
    let list = |survivors: &[Survivor]| {
        survivors
            .iter()
            .take(5)
            .map(|one| format!("process {}: {}", one.pid, one.command))
            .collect::<Vec<_>>()
    };
    let mut findings = Vec::new();
    if process.ignored_end_of_input {
        let finding = rule::EXITS_ON_EOF
            .finding(format!("the server was still running {waited} after its stdin was closed"));
        findings.push(
            finding
                .about("stdin")
                .showing_all(process.exit.map(|exit| format!("it had to be stopped, and ended with {exit}"))),
        );
    }
    if let Some(survivors) = &process.ignored_sigterm {
        let finding = rule::IGNORES_SIGTERM
            .finding(format!("the server was still running {waited} after SIGTERM, and had to be killed"));
        findings.push(finding.about("SIGTERM").showing_all(list(survivors)));
    }
    if let Some(survivors) = &process.left_behind {
        let finding = rule::LEAVES_CHILDREN.finding("the server exited and left processes running");
        findings.push(finding.about("children").showing_all(list(survivors)));
    }
    findings
}
