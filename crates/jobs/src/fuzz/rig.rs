//! The server under test: started again whenever it has gone, with the calls of its present life remembered.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use seatrial_client::{CallOptions, Error, Failure, Limits, OpenOptions, Reply, Server, Session, Wanted};
use seatrial_engine::{
    Protocol, Run,
    diagnosis::{Stage, death, diagnose, last_words},
    selection::Selected,
    suite::text_of,
};
use seatrial_report::ServerSummary;
use seatrial_rules::{Depth, Finding, Findings, Passive, Severity, catalogue as rule};
use seatrial_wire::{ListKind, text};
use serde_json::Value;

use super::{
    judge::{Answer, Fault, Sort},
    pool::{Crop, harvest},
};

/// Stands for the folder of the present start, in arguments and in what is learned from results.
pub(super) const TMP: &str = "{{tmp}}";
/// A server that has hung is stopped many times over.
const QUICK_STOP: Duration = Duration::from_millis(500);
/// An HTTP server may refuse a request of this size by hanging up.
const LARGE_REQUEST: usize = 8 << 10;
/// Arguments of this size, quoted in an exception, push its name out of the log that is kept.
const FILLS_THE_LOG: usize = 32 << 10;
/// Beside four times the slowest answer, how long a call must have waited for a deadline to have hidden a hang.
const SUSPECT_WAIT: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub tool: String,
    pub arguments: Value,
    /// The names and ids in its result.
    pub made: Vec<Crop>,
}

/// The server cannot be used any more. Its findings say why.
#[derive(Debug)]
pub(super) struct Down;

pub(super) struct Rig<'a> {
    run: &'a Run,
    server: Server,
    wanted: Wanted,
    live: Option<(Session, Passive)>,
    pub summary: ServerSummary,
    pub tools: Vec<Value>,
    pub history: Vec<Step>,
    /// What is not to be put down to any call.
    pub findings: Findings,
    pub hangs: usize,
    /// How often it has been started.
    pub lives: usize,
    /// Since when the last call has been waiting, and the longest that an answered one took.
    waiting: Option<Instant>,
    slowest: Duration,
}

impl<'a> Rig<'a> {
    pub fn new(run: &'a Run, selected: &Selected, protocol: Protocol) -> Self {
        let mut target = selected.target.clone();
        // Otherwise a stray print sits in a buffer, and comes out during some other call.
        target
            .launch
            .iter_mut()
            .for_each(|launch| launch.inherited.insert(0, ("PYTHONUNBUFFERED".into(), "1".into())));
        if target.limits.stop_timeout == Limits::default().stop_timeout {
            target.limits.stop_timeout = QUICK_STOP;
        }
        let (server, summary) = (run.client.server(target), selected.summary(&run.mask));
        Self {
            run,
            server,
            wanted: protocol.first(),
            live: None,
            summary,
            tools: Vec::new(),
            history: Vec::new(),
            findings: Findings::default(),
            hangs: 0,
            lives: 0,
            waiting: None,
            slowest: Duration::ZERO,
        }
    }

    pub fn timeout(&self) -> Duration {
        self.server.target.limits.timeout
    }

    pub fn is_in_life(&self, life: usize) -> bool {
        self.live.is_some() && self.lives == life
    }

    /// The call that the run was stopped in, if it had waited long enough to be a hang.
    pub fn stuck(&self) -> Option<(Step, Duration)> {
        let waited = self.waiting?.elapsed();
        Some((self.history.last()?.clone(), waited)).filter(|_| waited > SUSPECT_WAIT + self.slowest * 4)
    }

    pub async fn stop(&mut self) {
        if let Some((session, _)) = self.live.take() {
            session.close().await;
        }
    }

    pub async fn start(&mut self) -> Result<(), Down> {
        if self.live.is_some() {
            return Ok(());
        }
        let (passive, is_first) = (Passive::new(Depth::Messages), self.summary.revisions.is_empty());
        let options = OpenOptions {
            wanted: self.wanted,
            observer: Some(Arc::new(passive.clone())),
            ..OpenOptions::default()
        };
        let session = self.server.open(&options).await.map_err(|unopened| {
            let mut findings = passive.take_findings();
            let stage = Stage::Opening { exact: is_first && matches!(self.wanted, Wanted::Exactly(_)) };
            diagnose(&unopened.error, &unopened.ending, stage, &mut findings);
            self.findings.extend(findings);
            Down
        })?;
        // The rules learn the output schemas from the listing.
        let mut tools = Vec::new();
        if session.offers(ListKind::Tools)
            && let Err(error) =
                session.each_page(ListKind::Tools, |page, _| tools.extend_from_slice(page)).await
        {
            diagnose(&error, &session.close().await, Stage::Session, &mut self.findings);
            return Err(Down);
        }
        let as_note = |finding: Finding| {
            if finding.severity == Severity::Error { finding } else { finding.at_most(Severity::Note) }
        };
        self.findings.extend(passive.take_findings().into_iter().map(as_note));
        if is_first {
            (self.tools, self.summary.revisions, self.summary.transport) =
                (tools, vec![session.revision()], Some(session.transport()));
            self.summary.implementation =
                session.hello().implementation().map(|own| self.run.mask.text(&own).into_owned());
        }
        (self.wanted, self.history) = (Wanted::Exactly(session.revision()), Vec::new());
        (self.live, self.lives) = (Some((session, passive)), self.lives + 1);
        Ok(())
    }

    /// The call is the last of the history afterwards.
    pub async fn call(&mut self, tool: &str, arguments: &Value) -> Result<Result<Answer, Fault>, Down> {
        self.start().await?;
        let Some((session, _)) = &self.live else { return Err(Down) };
        let tmp = session.tmp().map(|tmp| tmp.to_string_lossy().into_owned());
        self.history.push(Step { tool: tool.to_owned(), arguments: arguments.clone(), made: Vec::new() });
        let sent = tmp.as_ref().map_or_else(|| arguments.clone(), |tmp| replaced(arguments, TMP, tmp));
        let started = *self.waiting.insert(Instant::now());
        let outcome = session.call_tool(tool, sent, &CallOptions::default()).await;
        self.waiting = None;
        let answer = match outcome {
            Ok(reply) => {
                self.slowest = self.slowest.max(started.elapsed());
                answer_of(reply)
            }
            Err(error) => match refusal_of(&error, arguments, session).await {
                Some(answer) => answer,
                None => return Ok(self.lose(&error).await?.map_or(Ok(Answer::default()), Err)),
            },
        };
        if let (Some(result), Some(step)) = (&answer.result, self.history.last_mut()) {
            step.made = match &tmp {
                Some(tmp) => harvest(arguments, &replaced(result, tmp, TMP)),
                None => harvest(arguments, result),
            };
        }
        Ok(self.broken_rule().map_or(Ok(answer), Err))
    }

    /// For what the last call does only after its reply.
    pub async fn settle(&mut self, linger: Duration) -> Result<Option<Fault>, Down> {
        let Some((session, _)) = &self.live else { return Ok(None) };
        if !linger.is_zero() {
            tokio::time::sleep(linger).await;
        }
        match session.heartbeat(self.timeout()).await {
            Ok(()) => Ok(self.broken_rule()),
            Err(error) => self.lose(&error).await,
        }
    }

    /// The first error since this was last called. Lesser findings are for `check`, and are kept as notes.
    fn broken_rule(&mut self) -> Option<Fault> {
        let found = self.live.as_ref()?.1.take_findings();
        let is_error = |finding: &Finding| {
            self.run.policy.apply(finding.clone()).is_some_and(|judged| judged.severity == Severity::Error)
        };
        let (errors, lesser): (Vec<_>, Vec<_>) = found.into_iter().partition(is_error);
        self.findings.extend(lesser.into_iter().map(|finding| finding.at_most(Severity::Note)));
        errors.into_iter().next().map(|finding| Fault::new(finding.clone(), Sort::Reply, &finding.message))
    }

    async fn lose(&mut self, error: &Error) -> Result<Option<Fault>, Down> {
        let Some((session, passive)) = self.live.take() else { return Ok(None) };
        let (ending, is_hang) = (session.close().await, matches!(error.failure, Failure::Timeout(_)));
        let mut found = passive.take_findings();
        diagnose(error, &ending, Stage::Session, &mut found);
        self.hangs += usize::from(is_hang);
        let has_died = ending.process.as_ref().is_some_and(|process| process.died);
        let Some(mut finding) =
            found.iter().filter(|finding| finding.severity == Severity::Error).last().cloned()
        else {
            self.findings.extend(found);
            return Ok(None);
        };
        let is_unreachable = matches!(error.failure, Failure::Unreachable { .. });
        if finding.rule.means_no_verdict() && (!is_unreachable || self.history.len() < 2) {
            self.findings.add(finding);
            return Err(Down);
        }
        if finding.rule.id == rule::CRASH.id || is_unreachable {
            let (log, how) =
                (last_words(&ending), if has_died { death(&ending) } else { "went away".into() });
            let cause = format!("{how} {}", exception_in(&log));
            let is_large =
                self.history.last().is_some_and(|step| step.arguments.to_string().len() > FILLS_THE_LOG);
            let is_blurred = is_large && exception_in(&log).is_empty();
            let finding = rule::CRASH.finding(format!("the server {how}")).showing_all(log);
            return Ok(Some(Fault { is_blurred, ..Fault::new(finding, Sort::Crash, &cause) }));
        }
        finding.evidence.retain(|line| !line.starts_with("> "));
        if is_hang && finding.rule.id == rule::REQUEST_ANSWERED.id {
            finding.message = format!("no answer came within {}", text::duration(self.timeout()));
        }
        if let Failure::Broken(how) = &error.failure
            && finding.rule.id == rule::REQUEST_ANSWERED.id
        {
            finding.message = "the connection ended with no answer".into();
            finding.evidence.insert(0, how.clone());
        }
        let sort =
            if finding.rule.id == rule::REQUEST_ANSWERED.id || is_hang { Sort::Hang } else { Sort::Reply };
        Ok(Some(Fault::new(finding, sort, "")))
    }
}

fn answer_of(reply: Reply) -> Answer {
    let (code, http_status) = (reply.message().error_code(), reply.http_status);
    if !reply.is_failure() {
        return Answer {
            result: reply.into_json().get_mut("result").map(Value::take),
            http_status,
            ..Answer::default()
        };
    }
    let said = reply
        .error()
        .and_then(|error| error["message"].as_str())
        .map(str::to_owned)
        .or_else(|| text_of(reply.result()));
    Answer { result: None, said: said.unwrap_or_default(), code, http_status }
}

/// What is no reply, and yet no fault: a request that is too large or too quick, or a question that we cannot answer.
async fn refusal_of(error: &Error, arguments: &Value, session: &Session) -> Option<Answer> {
    match &error.failure {
        Failure::Http(refusal) if refusal.head.missing_scopes().is_some() => None,
        Failure::Http(refusal) if matches!(refusal.status(), 400 | 402..=500) => {
            tokio::time::sleep(refusal.retry_after().unwrap_or_default().min(LONGEST_PAUSE)).await;
            Some(Answer {
                said: text::excerpt(&refusal.body),
                http_status: Some(refusal.status()),
                ..Answer::default()
            })
        }
        Failure::Broken(_) if arguments.to_string().len() > LARGE_REQUEST => {
            session.heartbeat(LONGEST_PAUSE).await.ok().map(|()| Answer::default())
        }
        Failure::Unfinished(_) | Failure::TooManyRounds | Failure::OverLimit(_) => Some(Answer::default()),
        _ => None,
    }
}

/// The type of the last exception in a log, or where it panicked. Its message would differ with the arguments.
fn exception_in(log: &[String]) -> &str {
    fn of_line(line: &str) -> Option<&str> {
        let mut words = line.split([' ', ':']);
        line.split_once("panicked at ")
            .map(|(_, place)| place)
            .or_else(|| words.find(|word| word.ends_with("Error") || word.ends_with("Exception")))
    }
    log.iter().rev().find_map(|line| of_line(line)).unwrap_or_default()
}

/// In every string.
pub(super) fn replaced(value: &Value, from: &str, to: &str) -> Value {
    map_texts(value, &|text| text.replace(from, to).into())
}

pub(super) fn map_texts(value: &Value, change: &impl Fn(&str) -> Value) -> Value {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter().map(|item| map_texts(item, change)).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, member)| (key.as_str(), map_texts(member, change))).collect()
        }
        other => other.clone(),
    }
}
