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
    results::{blocks_of, cut, in_words},
    toolbox::Toolbox,
};
use crate::faults::{Chaos, Effect, Strike};

pub(super) struct Caller<'a> {
    options: &'a Options,
    sitting: &'a Sitting<'a>,
    chaos: Chaos,
    pub was_struck: AtomicBool,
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
            was_struck: false.into(),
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
        self.was_struck.fetch_or(shown.len() < tools.len(), Relaxed);
        shown
    }

    /// `refusal` is why it is not to be made at all.
    pub async fn call(
        &self,
        toolbox: &Toolbox,
        asked: &ToolCall,
        refusal: Option<&str>,
    ) -> (Call, ToolResult) {
        let (started, found, mut fault) = (Instant::now(), toolbox.find(&asked.name), None);
        let Told(outcome, blocks) = match found {
            _ if let Some(why) = refusal => Told::text(CallOutcome::NotSent, why),
            None => Told::text(
                CallOutcome::NotSent,
                format!("There is no tool named `{}`.", text::clip(&asked.name, 200)),
            ),
            Some(_) if !asked.arguments.is_object() => {
                Told::text(CallOutcome::NotSent, "The arguments are not a valid JSON object.")
            }
            Some((tool, _)) => self.through_faults(&tool.name, &asked.arguments, &mut fault).await,
        };
        self.was_struck.fetch_or(fault.is_some(), Relaxed);
        let duration_ms = started.elapsed().as_micros() as f64 / 1000.0;
        let fits = |schema: &Value| {
            Validator::new(schema).and_then(|schema| schema.accepts(&asked.arguments)).unwrap_or(true)
        };
        let result = in_words(&blocks);
        let call = Call {
            tool: found.map_or(&asked.name, |(tool, _)| &tool.name).clone(),
            arguments: asked.arguments.clone(),
            outcome,
            result_tokens: estimate(&result) as u64,
            result,
            duration_ms,
            fits_schema: found.is_some_and(|(_, definition)| fits(&definition.schema)),
            fault,
        };
        (call, ToolResult { id: asked.id.clone(), blocks, is_error: outcome != CallOutcome::Ok })
    }

    /// An injected silence is told at once, since waiting it out would show nothing more.
    async fn through_faults(&self, tool: &str, arguments: &Value, fault: &mut Option<String>) -> Told {
        let Some(strike) = self.strike("tools/call", json!({"name": tool, "arguments": arguments})) else {
            return self.send(tool, arguments).await.map_or_else(|told| told, |reply| self.read(&reply));
        };
        *fault = Some(strike.mark().into());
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
                Told(CallOutcome::ToolError, blocks_of(result, false, most_bytes))
            }
            None => Told(CallOutcome::Ok, blocks_of(result, self.options.sends_images, most_bytes)),
        }
    }
}
