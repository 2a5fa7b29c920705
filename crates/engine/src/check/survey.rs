//! Taking the steps of one revision. The passive rules judge their results; only the rest is judged here.

use super::steps::{Done, Step, Taken, UNKNOWN_METHOD};
use super::{
    Subject,
    calls::Call,
    sample::{self, Sample},
};
use crate::diagnosis::{Stage, death, diagnose, last_words, pending, way_in};
use seatrial_client::{CallOptions, Ending, Error, Failure, Interests, ListingEnd, Refusal, Reply, Session};
use seatrial_report::{Tested, ToolTokens};
use seatrial_rules::{Finding, Findings, catalogue as rule, lints::Linter};
use seatrial_wire::{ListKind, Revision, message::code, text};
use serde_json::Value;
use std::{collections::HashSet, time::Duration};
use tokio::time::{sleep, timeout};

const AS_UNKNOWN: &str = "the server treats it as an unknown method";
/// For a request to be answered once a later one has been, or once the server is known to ignore some.
const GRACE: Duration = Duration::from_secs(5);
/// The longest `Retry-After` that is waited out.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const MAX_RETRIES: usize = 3;
/// For a prompt's required arguments: no path, host or command.
const PLACEHOLDER: &str = "placeholder";
/// Longer names are not sampled, which keeps a sample small.
const LONGEST_NAME: usize = 8 << 10;

/// What the steps of one revision have learned.
pub(super) struct Survey {
    pub tested: Tested,
    /// Calls that worked, for the probes to vary.
    pub succeeded: Vec<Call>,
    /// The method and params of the first request that wanted other credentials.
    pub refused: Option<(&'static str, Value)>,
    seed: u64,
    answered_method: Option<&'static str>,
    pub ignores_unknown_methods: bool,
    /// They get a result, or a bare HTTP status.
    pub mishandles_unknown_methods: bool,
    /// A death during the unknown method, which a second try will put down to that method or not.
    pub unexplained_crash: Option<Finding>,
}

impl Survey {
    pub fn new(revision: Revision, seed: u64) -> Self {
        Self {
            tested: Tested::new(revision),
            succeeded: Vec::new(),
            refused: None,
            seed,
            answered_method: None,
            ignores_unknown_methods: false,
            mishandles_unknown_methods: false,
            unexplained_crash: None,
        }
    }

    pub fn reason_to_skip(&mut self, step: &Step, fatal_methods: &HashSet<String>) -> Option<String> {
        let is_optional =
            matches!(step, Step::UnknownMethod | Step::Ping | Step::Listen | Step::List(ListKind::Templates));
        self.tested.has_lists |= matches!(step, Step::List(_)) && !is_optional;
        Some(match step {
            Step::Omitted { why, .. } => why.clone(),
            _ if fatal_methods.contains(&step.culprit()) => {
                "this method has already hung or crashed the server".into()
            }
            // Whatever they got would be the same fault again.
            _ if is_optional && self.tested.has_lists && self.answered_method.is_none() => {
                "no list worked".into()
            }
            _ => return None,
        })
    }

    /// An error leaves the session unfit for another step.
    pub async fn take(
        &mut self,
        step: &Step,
        session: &Session,
        subject: &Subject<'_>,
    ) -> Result<Taken, Error> {
        let mut retries = 0;
        loop {
            let error = match self.try_once(step, session, subject).await {
                Ok(taken) => return Ok(taken),
                Err(error) => error,
            };
            // A request that was turned away has not run, and only a call can change anything.
            let pause = match &error.failure {
                Failure::Http(refusal) => pause_for(refusal, retries)
                    .filter(|_| refusal.status() == 429 || !matches!(step, Step::Call(_))),
                // A kept-alive connection may have been closed just as we used it.
                Failure::Broken(_) if retries == 0 && !matches!(step, Step::Call(_)) => Some(Duration::ZERO),
                _ => None,
            };
            match pause {
                Some(pause) => sleep(pause).await,
                None => {
                    if self.refused.is_none() && error.failure.is_about_credentials() {
                        self.refused = step.params().map(|params| (step.method(), params));
                    }
                    let is_http = matches!(error.failure, Failure::Http(_));
                    if is_http
                        && self.mishandles_unknown_methods
                        && matches!(step, Step::List(ListKind::Templates))
                    {
                        return Ok(Done::Consequence(AS_UNKNOWN.into()).into());
                    }
                    self.mishandles_unknown_methods |= is_http && matches!(step, Step::UnknownMethod);
                    return harmless(step, error);
                }
            }
            retries += 1;
        }
    }

    async fn try_once(
        &mut self,
        step: &Step,
        session: &Session,
        subject: &Subject<'_>,
    ) -> Result<Taken, Error> {
        let options = CallOptions::default();
        match step {
            Step::List(ListKind::Templates) if self.ignores_unknown_methods => {
                let listing = timeout(GRACE, self.list(ListKind::Templates, session, subject)).await;
                listing.unwrap_or_else(|_| Err(Failure::Timeout(GRACE).into()))
            }
            Step::List(kind) => self.list(*kind, session, subject).await,
            Step::Call(call) => {
                self.tested.tools_called += 1;
                let (has_succeeded, taken) = call.make(session, &subject.options.lints).await?;
                let asked_for_input = subject.host.was_asked();
                self.tested.tools_succeeded += usize::from(has_succeeded);
                self.succeeded.extend(has_succeeded.then(|| Call { asked_for_input, ..Call::clone(call) }));
                Ok(taken)
            }
            Step::Read(uri) => {
                Ok(fetched(&session.read_resource(uri, &options).await?, &mut self.tested.resources_read, ""))
            }
            Step::Get { name, arguments } => {
                let reply = session.get_prompt(name, arguments.clone(), &options).await?;
                let has_placeholders = arguments.as_object().is_some_and(|given| !given.is_empty());
                Ok(fetched(
                    &reply,
                    &mut self.tested.prompts_fetched,
                    if has_placeholders { "with placeholder arguments, " } else { "" },
                ))
            }
            Step::UnknownMethod => {
                let reply = session.request_unknown(UNKNOWN_METHOD, self.answered_method, GRACE).await?;
                self.mishandles_unknown_methods = reply.error().is_none();
                Ok(Taken {
                    findings: Vec::from_iter(
                        self.unexplained_crash.take().or_else(|| judge_unknown_method(&reply)),
                    ),
                    ..Done::Passed.into()
                })
            }
            Step::Ping if self.ignores_unknown_methods => session
                .request_unknown("ping", self.answered_method, GRACE)
                .await
                .map(|_| Done::Passed.into()),
            Step::Ping => session.request("ping", Value::Null).await.map(|_| Done::Passed.into()),
            Step::Listen => {
                let interests = Interests { tools: true, prompts: true, resources: true, uris: Vec::new() };
                Ok(match timeout(GRACE, session.subscribe(interests)).await {
                    Ok(Ok(_)) => Done::Passed.into(),
                    Ok(Err(error)) if matches!(error.failure, Failure::Gone) => return Err(error),
                    Ok(Err(error)) => Done::Skipped(error.to_string()).into(),
                    Err(_) => {
                        Done::Skipped(format!("it was not acknowledged within {}", text::duration(GRACE)))
                            .into()
                    }
                })
            }
            Step::Omitted { why, .. } => Ok(Done::Skipped(why.clone()).into()),
        }
    }

    async fn list(
        &mut self,
        kind: ListKind,
        session: &Session,
        subject: &Subject<'_>,
    ) -> Result<Taken, Error> {
        let (mut linter, mut calls) = (Linter::new(&subject.options.lints, session.revision()), Vec::new());
        let (mut sample, mut total) = (Sample::new(self.seed), 0);
        let offer = |items: &[Value], _: &Reply| {
            total += items.len();
            for tool in items.iter().filter(|_| kind == ListKind::Tools) {
                linter.tool(tool);
                subject.options.calls.choose(tool, &mut calls, &mut subject.chosen.lock());
            }
            for item in items.iter().filter(|_| matches!(kind, ListKind::Resources | ListKind::Prompts)) {
                if let Some(name) = item[kind.identity()].as_str().filter(|name| name.len() <= LONGEST_NAME) {
                    sample.offer(name, || fetch_step(kind, name, item));
                }
            }
        };
        let end = session.each_page(kind, offer).await?;
        if total > 0 || !matches!(end, ListingEnd::Refused(_) | ListingEnd::Malformed) {
            self.tested.listed.insert(kind.key().into(), total);
            self.answered_method.get_or_insert(kind.method());
        }
        let finding = match &end {
            ListingEnd::OverLimit(limit) => {
                let finding = rule::LISTING_LIMIT
                    .finding(format!("a list did not end within {limit}"))
                    .about(kind.method());
                Some(finding.showing(format!(
                    "{} had given {} by then",
                    kind.method(),
                    text::count(total, "item")
                )))
            }
            ListingEnd::Refused(reply)
                if kind == ListKind::Templates
                    && reply.message().error_code() == Some(code::METHOD_NOT_FOUND) =>
            {
                let finding = subject.options.lints.for_hosts(
                    &rule::TEMPLATES_MISSING,
                    1,
                    "resources are declared, but their templates cannot be listed",
                );
                finding.map(|finding| finding.about(kind.method()).showing(reply.quote()))
            }
            _ => None,
        };
        let done = match end {
            ListingEnd::Malformed if kind == ListKind::Templates && self.mishandles_unknown_methods => {
                Done::Consequence(AS_UNKNOWN.into())
            }
            end => end.problem().map_or(Done::Passed, Done::Skipped),
        };
        let left_out = sample.seen.saturating_sub(sample::SIZE);
        let mut next = sample.into_items();
        if left_out > 0 {
            let why = format!("only a sample of {} is fetched; --seed picks another", sample::SIZE);
            next.push(Step::Omitted { name: format!("{left_out} of the {}", kind.key()), why });
        }
        let mut findings = Vec::from_iter(finding);
        if kind == ListKind::Tools && total > 0 {
            let (lints, tokens) = linter.finish();
            findings.extend(lints);
            self.tested.tokens = Some(ToolTokens { total: tokens.total, by_tool: tokens.by_tool });
            let omitted = subject.options.calls.omitted(total, calls.len());
            next.extend(calls.into_iter().map(|call| Step::Call(Box::new(call))).chain(omitted));
        }
        Ok(Taken { done, findings, next })
    }

    /// A server that dies just after its last list would otherwise be blamed for the wrong thing.
    pub fn wants_second_try(&mut self, step: &Step, error: &Error, ending: &Ending) -> bool {
        let is_first_death = matches!(step, Step::UnknownMethod)
            && has_died(error, ending)
            && self.unexplained_crash.is_none();
        if is_first_death {
            let finding = rule::CRASH.finding(format!("the server {} between two requests", death(ending)));
            self.unexplained_crash = Some(finding.about("process").showing_all(last_words(ending)));
        }
        is_first_death
    }

    /// Adds to `seen` the finding for a step that broke its session.
    pub fn explain(&mut self, step: &Step, error: &Error, ending: &Ending, seen: &mut Findings) -> Done {
        let has_died = has_died(error, ending);
        let is_ignored = has_died || matches!(error.failure, Failure::Timeout(_) | Failure::Broken(_));
        match step {
            Step::UnknownMethod if is_ignored => {
                (self.ignores_unknown_methods, self.unexplained_crash) = (true, None);
                let message = if has_died {
                    format!(
                        "a request for an unknown method got no response, and the server {}",
                        death(ending)
                    )
                } else {
                    "a request for an unknown method got no response".into()
                };
                let log = if has_died { last_words(ending) } else { Vec::new() };
                seen.add(
                    rule::UNKNOWN_METHOD_ERRORS
                        .finding(message)
                        .about("unknown method")
                        .showing_all(pending(error))
                        .showing_all(log),
                );
            }
            Step::List(ListKind::Templates) if is_ignored && self.ignores_unknown_methods => {
                return Done::Consequence(AS_UNKNOWN.into());
            }
            Step::Ping if matches!(error.failure, Failure::Timeout(_)) => {
                seen.add(
                    rule::PING.finding("ping got no response").about("ping").showing_all(pending(error)),
                );
            }
            _ => diagnose(error, ending, Stage::Session, seen),
        }
        Done::Skipped(error.to_string())
    }
}

/// How long to wait before asking again, where the server invites that and it is worth it.
pub(super) fn pause_for(refusal: &Refusal, retries: usize) -> Option<Duration> {
    refusal.retry_after().filter(|pause| *pause <= LONGEST_PAUSE && retries < MAX_RETRIES)
}

fn has_died(error: &Error, ending: &Ending) -> bool {
    matches!(error.failure, Failure::Gone) || ending.process.as_ref().is_some_and(|process| process.died)
}

/// Sorts out the failures after which the session can go on.
fn harmless(step: &Step, error: Error) -> Result<Taken, Error> {
    let finding = match (step, &error.failure) {
        (_, Failure::Unfinished(why)) => return Ok(Done::Skipped(why.clone()).into()),
        (Step::Read(name) | Step::Get { name, .. }, Failure::TooManyRounds) => {
            Some(rule::INPUT_ROUNDS_LIMIT.finding(error.to_string()).about(name))
        }
        (Step::Call(call), Failure::TooManyRounds) => {
            Some(rule::INPUT_ROUNDS_LIMIT.finding(error.to_string()).about(&call.name))
        }
        // A token may well be good for the lists and not for everything in them.
        (Step::Read(_) | Step::Get { .. } | Step::Call(_) | Step::UnknownMethod, Failure::Http(refusal))
            if refusal.wants_credentials() =>
        {
            let way_in = way_in(refusal).map(|step| format!(". {}", step.trim_end_matches('.')));
            return Ok(Done::Skipped(format!("{error}{}", way_in.unwrap_or_default())).into());
        }
        (Step::List(ListKind::Templates), Failure::Http(refusal))
            if matches!(refusal.status(), 400 | 404 | 405) =>
        {
            None
        }
        (Step::UnknownMethod, Failure::Http(refusal))
            if refusal.status() >= 400 && !refusal.is_unavailable() =>
        {
            let finding = rule::UNKNOWN_METHOD_CODE
                .finding(format!("an unknown method got HTTP {} and no JSON-RPC error", refusal.status()));
            let finding = finding
                .about("unknown method")
                .showing_all(pending(&error))
                .showing(format!("< {}", refusal.head));
            return Ok(Taken { findings: vec![finding], ..Done::Passed.into() });
        }
        _ => return Err(error),
    };
    Ok(Taken { findings: Vec::from_iter(finding), ..Done::Skipped(error.to_string()).into() })
}

fn fetch_step(kind: ListKind, name: &str, item: &Value) -> Step {
    if kind == ListKind::Resources {
        return Step::Read(name.to_owned());
    }
    let required =
        item["arguments"].as_array().into_iter().flatten().filter(|argument| argument["required"] == true);
    let names = required
        .filter_map(|argument| argument["name"].as_str())
        .filter(|name| name.len() <= LONGEST_NAME)
        .take(100);
    Step::Get { name: name.to_owned(), arguments: names.map(|name| (name, PLACEHOLDER)).collect() }
}

/// Nothing obliges a server to serve all that it lists, so an error only means that no result was checked.
fn fetched(reply: &Reply, successes: &mut usize, circumstance: &str) -> Taken {
    if let Some(error) = reply.message().describe_error() {
        return Done::Skipped(format!("{circumstance}the server answered with {error}")).into();
    }
    *successes += 1;
    Done::Passed.into()
}

fn judge_unknown_method(reply: &Reply) -> Option<Finding> {
    let finding = match (reply.error(), reply.message().error_code()) {
        (None, _) if reply.result().is_null() => return None,
        (None, _) => {
            rule::UNKNOWN_METHOD_ERRORS.finding("a request for an unknown method got a result, not an error")
        }
        // An error with no code has its own finding, as has a response with nothing in it.
        (_, None | Some(code::METHOD_NOT_FOUND)) => return None,
        (Some(error), Some(other)) => {
            let finding =
                rule::UNKNOWN_METHOD_CODE.finding(format!("an unknown method got error {other}, not -32601"));
            match error["message"].as_str() {
                Some("Invalid request parameters") => finding.with_help("This is how version 1 of the Python SDK answers, which its users cannot change. Version 2 is right."),
                _ => finding,
            }
        }
    };
    Some(finding.about("unknown method").showing(reply.quote()))
}
