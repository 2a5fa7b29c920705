//! Making the calls that a model asks for, through the faults that are injected.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use parking_lot::Mutex;
use seatrial_client::{CallOptions, Error, Failure};
use seatrial_engine::{stable_hash, suite::Sitting};
use seatrial_report::eval::{Attempt, Call, CallOutcome};
use seatrial_rules::{Findings, Severity, catalogue as rule, lints::tokens::estimate};
use seatrial_shape::validate::Validator;
use seatrial_wire::{Id, Message, Payload, message, text};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    Examiner, Options,
    api::{Block, ToolCall, ToolResult},
    results::{ROOM_FOR_IMAGES, blocks_of, cut, in_words},
    toolbox::Toolbox,
};
use crate::faults::{Chaos, Effect, Strike};

pub(super) struct Caller<'a> {
    options: &'a Options,
    sitting: &'a Sitting<'a>,
    chaos: Chaos,
    pub has_hidden: AtomicBool,
    /// In the order in which they began. One that is under way has its start beside it.
    calls: Mutex<Vec<(Call, Option<Instant>)>>,
    room_for_images: Mutex<usize>,
    pub findings: Mutex<Findings>,
    /// What the session did not survive.
    pub death: Mutex<Option<Error>>,
}

struct Told(CallOutcome, Vec<Block>);

impl Told {
    fn text(outcome: CallOutcome, text: impl Into<String>) -> Self {
        Self(outcome, vec![Block::Text(text.into())])
    }
}

impl<'a> Caller<'a> {
    /// Each attempt has faults of its own, so that the order in which tasks run changes nothing.
    pub fn new(examiner: &Examiner<'a>, sitting: &'a Sitting<'a>, attempt: &Attempt) -> Self {
        let seed = stable_hash(examiner.run.seed, &format!("{} {}", attempt.task, attempt.trial));
        Self {
            options: examiner.options,
            sitting,
            chaos: Chaos::new(examiner.options.faults.clone(), seed, Arc::new(|_| {})),
            has_hidden: false.into(),
            calls: Mutex::default(),
            room_for_images: Mutex::new(if examiner.options.sends_images { ROOM_FOR_IMAGES } else { 0 }),
            findings: Mutex::default(),
            death: Mutex::default(),
        }
    }

    fn strike(&self, method: &str, params: Value) -> Option<Strike> {
        let request =
            (!self.chaos.is_idle()).then(|| message::request(Some(&Id::Integer(1)), method, params))?;
        self.chaos.strike(0, Message(&request))
    }

    /// The tools, less those that a fault hides.
    pub fn hide(&self, tools: Vec<Value>) -> Vec<Value> {
        let Some(strike) = self.strike("tools/list", json!({})).filter(|strike| strike.mark() == "hide-tool")
        else {
            return tools;
        };
        let listing = Payload::of(message::result_response(&1.into(), json!({"tools": tools})));
        let shown = strike
            .tamper(listing)
            .ok()
            .and_then(|mut sent| sent.pop()?.json?["result"]["tools"].as_array().cloned());
        let shown = shown.unwrap_or_else(|| tools.clone());
        self.has_hidden.fetch_or(shown.len() < tools.len(), Relaxed);
        shown
    }

    pub fn take_calls(&self) -> Vec<Call> {
        let calls = std::mem::take(&mut *self.calls.lock()).into_iter();
        calls
            .map(|(call, started)| Call {
                duration_ms: started.map_or(call.duration_ms, milliseconds_since),
                ..call
            })
            .collect()
    }

    /// `refusal` is why it is not to be made at all.
    pub async fn call(&self, toolbox: &Toolbox, asked: &ToolCall, refusal: Option<&str>) -> ToolResult {
        let found = toolbox.find(&asked.name);
        let fits = |schema: &Value| {
            Validator::new(schema).and_then(|schema| schema.accepts(&asked.arguments)).unwrap_or(true)
        };
        let refusal = match found {
            None => Some(format!("There is no tool named `{}`.", text::clip(&asked.name, 200))),
            Some(_) if !asked.arguments.is_object() => {
                Some("The arguments are not a valid JSON object.".into())
            }
            Some(_) => refusal.map(str::to_owned),
        };
        let tool = found.map_or(&asked.name, |(tool, _)| &tool.name);
        let strike = refusal
            .is_none()
            .then(|| self.strike("tools/call", json!({"name": tool, "arguments": asked.arguments})))
            .flatten();
        let mut call = Call {
            tool: tool.clone(),
            arguments: asked.arguments.clone(),
            outcome: CallOutcome::NoReply,
            result: "It was still under way when the task ended.".into(),
            result_tokens: 0,
            duration_ms: 0.0,
            fits_schema: found.is_some_and(|(_, definition)| fits(&definition.schema)),
            fault: strike.as_ref().map(|strike| strike.mark().into()),
        };
        let (started, at) = (Instant::now(), self.calls.lock().len());
        self.calls.lock().push((call.clone(), Some(started)));
        let Told(outcome, blocks) = match (refusal, strike) {
            (Some(why), _) => Told::text(CallOutcome::NotSent, why),
            (_, Some(strike)) => self.through(&strike, tool, &asked.arguments, &mut call.fault).await,
            _ => self.send(tool, &asked.arguments).await.map_or_else(|told| told, |reply| self.read(&reply)),
        };
        let (duration_ms, result) = (milliseconds_since(started), in_words(&blocks));
        self.calls.lock()[at] =
            (Call { outcome, result_tokens: estimate(&result) as u64, result, duration_ms, ..call }, None);
        ToolResult { id: asked.id.clone(), blocks, is_error: outcome != CallOutcome::Ok }
    }

    /// An injected silence is told at once, since waiting it out would show nothing more.
    async fn through(
        &self,
        strike: &Strike,
        tool: &str,
        arguments: &Value,
        fault: &mut Option<String>,
    ) -> Told {
        let sent = match strike.instead() {
            Some(Effect::Disconnect) => {
                return Told::text(CallOutcome::NoReply, "The connection closed before a reply came.");
            }
            Some(Effect::Status { status, .. }) => {
                return Told::text(CallOutcome::ProtocolError, format!("The server answered HTTP {status}."));
            }
            Some(Effect::Send(sent)) => sent,
            None => match self.send(tool, arguments).await.map(|reply| strike.tamper(Payload::of(reply))) {
                Ok(Ok(sent)) => sent,
                Ok(Err(untouched)) => {
                    fault.take_if(|_| strike.delay.is_zero());
                    vec![*untouched]
                }
                Err(told) => {
                    *fault = None;
                    return told;
                }
            },
        };
        let Some(first) = sent.first().filter(|_| strike.delay < self.sitting.call_timeout) else {
            return self.timed_out();
        };
        sleep(strike.delay).await;
        first.json.as_ref().map_or_else(
            || Told::text(CallOutcome::NoReply, "The reply could not be read."),
            |reply| self.read(reply),
        )
    }

    async fn send(&self, tool: &str, arguments: &Value) -> Result<Value, Told> {
        let session = self.sitting.session;
        let error = match session.call_tool(tool, arguments.clone(), &CallOptions::default()).await {
            Ok(reply) => return Ok(reply.into_json()),
            Err(error) => error,
        };
        let failed = |outcome| Told::text(outcome, format!("The call failed: {error}."));
        Err(match &error.failure {
            failure
                if session.has_ended()
                    || failure.is_about_credentials()
                    || matches!(failure, Failure::Gone | Failure::Unreachable { .. }) =>
            {
                self.death.lock().get_or_insert(error.clone());
                failed(CallOutcome::NoReply)
            }
            Failure::Timeout(_) | Failure::Broken(_) => {
                // The score says whether the work got done all the same.
                let finding =
                    rule::REQUEST_ANSWERED.finding(error.to_string()).about(tool).at_most(Severity::Warning);
                self.findings
                    .lock()
                    .add(finding.showing(format!("> {tool} {}", text::json_excerpt(arguments))));
                if matches!(error.failure, Failure::Timeout(_)) {
                    self.timed_out()
                } else {
                    failed(CallOutcome::NoReply)
                }
            }
            Failure::Unreadable | Failure::OverLimit(_) => failed(CallOutcome::NoReply),
            _ => failed(CallOutcome::ProtocolError),
        })
    }

    fn timed_out(&self) -> Told {
        let time = text::duration(self.sitting.call_timeout);
        Told::text(
            CallOutcome::NoReply,
            format!(
                "The call timed out: no reply came within the timeout of {time}. It may or may not have taken effect."
            ),
        )
    }

    fn read(&self, reply: &Value) -> Told {
        let (result, most_bytes) = (&reply["result"], self.options.limits.result_bytes);
        match reply.get("error").filter(|error| !error.is_null()) {
            Some(error) => {
                let data = error.get("data").map(|data| format!(" {data}")).unwrap_or_default();
                let said = format!(
                    "MCP error {}: {}{data}",
                    error["code"],
                    error["message"].as_str().unwrap_or_default()
                );
                Told(CallOutcome::ProtocolError, cut(vec![Block::Text(said)], most_bytes))
            }
            // The Messages API takes only text in an error.
            None if result["isError"] == true => {
                Told(CallOutcome::ToolError, blocks_of(result, &mut 0, most_bytes))
            }
            None => Told(CallOutcome::Ok, blocks_of(result, &mut self.room_for_images.lock(), most_bytes)),
        }
    }
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_micros() as f64 / 1000.0
}
