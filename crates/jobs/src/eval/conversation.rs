//! The agent loop: one model, one task, and every limit on them.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use futures_util::{StreamExt, stream};
use seatrial_engine::suite::{Sitting, Unfinished};
use seatrial_report::{
    eval::{Attempt, Blame, Recovery, Rubric, Tokens, Turn},
    load::grouped,
};
use seatrial_rules::{Findings, catalogue as rule, lints::tokens};
use seatrial_wire::text::{self, count};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{
    Examiner,
    api::{self, Request, Said, Stop, ToolCall, ToolResult},
    calls::Caller,
    endpoint::Answer,
    prompts::{self, last_tagged},
    tape::Track,
    toolbox::Toolbox,
};

const CALLS_AT_ONCE: usize = 8;
const MOST_CALLS_A_TURN: usize = 64;
/// A result this large is to blame when the context overflows.
const FLOODING_TOKENS: u64 = 10_000;

struct Conversation<'a> {
    examiner: &'a Examiner<'a>,
    sitting: &'a Sitting<'a>,
    caller: &'a Caller<'a>,
    attempt: &'a mut Attempt,
    findings: &'a mut Findings,
    track: Option<Track<'a>>,
    deadline: Instant,
    /// Since when the provider has been waited for.
    asked_at: Option<Instant>,
    /// What the provider has taken over its replies so far.
    thinking: Duration,
    /// The part of that which went on tries that failed, and on the waits between them.
    wasted: Duration,
}

pub(super) async fn hold(
    examiner: &Examiner<'_>,
    sitting: Sitting<'_>,
    attempt: &mut Attempt,
    findings: &mut Findings,
) -> Result<(), Unfinished> {
    let (started, caller) = (Instant::now(), Caller::new(examiner, &sitting, attempt));
    let allowed = sitting.timeout.unwrap_or(examiner.options.limits.task_timeout);
    let track =
        examiner.options.tape.as_ref().map(|tape| tape.track(attempt, sitting.tmp, &examiner.run.mask));
    let (sitting, deadline) = (&sitting, started + allowed);
    let mut talk = Conversation {
        examiner,
        sitting,
        caller: &caller,
        attempt,
        findings,
        track,
        deadline,
        asked_at: None,
        thinking: Duration::ZERO,
        wasted: Duration::ZERO,
    };
    let mut worked = match timeout_at(deadline, talk.work()).await {
        Ok(worked) => worked,
        Err(_) => Err(talk.out_of_time(allowed)),
    };
    talk.attempt.duration_ms = started.elapsed().as_micros() as f64 / 1000.0;
    // Which way it went is known only once the task has been marked.
    talk.note_calls();
    let was_struck = caller.has_hidden.load(Relaxed) || talk.attempt.calls().any(|call| call.fault.is_some());
    talk.attempt.recovery = was_struck.then_some(Recovery::NoAnswer);
    talk.findings.extend(std::mem::take(&mut *caller.findings.lock()));
    if let Some(rubric) = sitting.rubric.filter(|_| worked.is_ok()) {
        talk.deadline = Instant::now() + allowed;
        worked = match timeout_at(talk.deadline, talk.judge(rubric)).await {
            Ok(judged) => judged,
            Err(_) => {
                Err(talk.providers(format!("the judge gave no reply within {}", text::duration(allowed))))
            }
        };
    }
    if !matches!(worked, Err(Unfinished::NoVerdict(_) | Unfinished::Mistake(_))) {
        talk.track.take().into_iter().for_each(Track::keep);
    }
    worked
}

impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        self.note_calls();
    }
}

impl Conversation<'_> {
    async fn work(&mut self) -> Result<(), Unfinished> {
        let (options, limits) = (self.examiner.options, self.examiner.options.limits);
        (self.sitting.tools_changed)();
        let mut toolbox = Toolbox::fetch(self.examiner, self.sitting, self.caller, true).await?;
        let system = prompts::for_task(&self.sitting.session.hello().instructions);
        let mut messages = vec![json!({"role": "user", "content": self.attempt.question})];
        let mut news =
            json!({"prompt": system, "question": self.attempt.question, "tools": toolbox.definitions});
        for _ in 0..limits.turns {
            let started = Instant::now();
            let said = self.ask_with_tools(&mut toolbox, &system, &messages, news).await?;
            let tokens = said.tokens.unwrap_or_else(|| {
                self.examiner
                    .remarks
                    .lock()
                    .insert("the provider does not count tokens, so they are estimated".into());
                let estimate = |value: Value| tokens::estimate(&value.to_string()) as u64;
                Tokens {
                    input: estimate(json!([system, toolbox.definitions, messages])),
                    output: estimate(said.message.clone()),
                }
            });
            let duration_ms = started.elapsed().as_micros() as f64 / 1000.0;
            self.attempt.turns.push(Turn {
                text: said.text.clone(),
                stop_reason: said.stop_reason.clone(),
                tokens,
                duration_ms,
                calls: Vec::new(),
            });
            if self.has_ended(&said)? {
                return Ok(());
            }
            if self.attempt.tokens().total() > limits.task_tokens {
                return Err(Unfinished::Failed(format!(
                    "the model was not done after {} tokens (--max-task-tokens)",
                    grouped(limits.task_tokens)
                )));
            }
            if self.attempt.turns.len() == limits.turns {
                break;
            }
            let results = self.call_all(&toolbox, &said.calls).await?;
            messages.push(said.message);
            messages.extend(
                (!results.is_empty()).then(|| options.provider.results(&results)).into_iter().flatten(),
            );
            news = json!({"results": results});
            if (self.sitting.tools_changed)() {
                toolbox = Toolbox::fetch(self.examiner, self.sitting, self.caller, false).await?;
            }
        }
        Err(Unfinished::Failed(format!(
            "the model was not done after {} (--max-turns)",
            count(limits.turns, "turn")
        )))
    }

    /// Also notes what the last reply has in its tags.
    fn has_ended(&mut self, said: &Said) -> Result<bool, Unfinished> {
        if said.stop == Stop::Paused || said.stop == Stop::Done && !said.calls.is_empty() {
            return Ok(false);
        }
        let is_paused = |turn: &&Turn| turn.stop_reason == "pause_turn" && turn.calls.is_empty();
        let turns = &self.attempt.turns;
        let first = turns.len() - 1 - turns.iter().rev().skip(1).take_while(is_paused).count();
        let text: String = turns[first..].iter().map(|turn| turn.text.as_str()).collect();
        // A local model may think aloud, with drafts of its response.
        let text = text.rsplit("</think>").next().unwrap_or_default();
        [self.attempt.response, self.attempt.summary, self.attempt.feedback] =
            ["response", "summary", "feedback"].map(|tag| last_tagged(text, tag));
        let most = self.examiner.options.limits.output_tokens;
        Err(match said.stop {
            Stop::Done | Stop::Paused => return Ok(true),

            // A call in such a reply may be cut short, so it is not made.
            Stop::OutOfTokens => Unfinished::Failed(format!(
                "the model's reply was cut off, with a limit of {} tokens (--max-tokens)",
                grouped(most)
            )),
            Stop::OutOfContext => self.out_of_context(),
            Stop::Refused => Unfinished::Failed("the model refused".into()),
            Stop::Aborted => self.providers(format!("the provider withheld the reply: {}", said.stop_reason)),
        })
    }

    /// Calls that may write are made in their order, one by one.
    async fn call_all(
        &mut self,
        toolbox: &Toolbox,
        calls: &[ToolCall],
    ) -> Result<Vec<ToolResult>, Unfinished> {
        let (caller, mut results) = (self.caller, Vec::new());
        let only_read =
            calls.iter().all(|call| toolbox.find(&call.name).is_none_or(|(tool, _)| tool.is_read_only));
        let made = (0..calls.len()).map(|at| {
            caller.call(
                toolbox,
                &calls[at],
                (at >= MOST_CALLS_A_TURN)
                    .then_some("There are too many calls at once, so this one was not made."),
            )
        });
        let mut made = stream::iter(made).buffered(if only_read { CALLS_AT_ONCE } else { 1 });
        while let Some(result) = made.next().await {
            results.push(result);
            caller.death.lock().take().map_or(Ok(()), |error| Err(Unfinished::Broke(error)))?;
        }
        self.note_calls();
        Ok(results)
    }

    /// Those that are still under way are noted as having no reply.
    fn note_calls(&mut self) {
        let calls = self.caller.take_calls();
        self.attempt
            .turns
            .last_mut()
            .into_iter()
            .zip([calls])
            .for_each(|(turn, calls)| turn.calls.extend(calls));
    }

    fn out_of_context(&mut self) -> Unfinished {
        let largest = self
            .attempt
            .calls()
            .max_by_key(|call| call.result_tokens)
            .filter(|call| call.result_tokens > FLOODING_TOKENS);
        self.attempt.cause = largest.map(|call| {
            format!("a result of `{}` has about {} tokens", call.tool, grouped(call.result_tokens))
        });
        Unfinished::Failed("the conversation outgrew the model's context".into())
    }

    /// A tool whose definition is refused is left out, so that the task can still be tried.
    async fn ask_with_tools(
        &mut self,
        toolbox: &mut Toolbox,
        system: &str,
        messages: &[Value],
        mut news: Value,
    ) -> Result<Said, Unfinished> {
        loop {
            let answer =
                self.ask(&self.examiner.options.model, system, &toolbox.definitions, messages, news).await?;
            if self.attempt.calls().next().is_some() && api::is_out_of_context(answer.status, &answer.body) {
                return Err(self.out_of_context());
            }
            let refused = api::refused_tool(&answer.body, &toolbox.definitions)
                .filter(|_| matches!(answer.status, 400 | 422));
            let Some(name) = refused.map(|at| toolbox.remove(at).name) else { return self.read(&answer) };
            let message =
                format!("{} refuses the definition of `{name}`", self.examiner.options.provider.word());
            self.findings.add(
                rule::SCHEMA_REFUSED.finding(message).about(&name).distinct().showing(answer.to_string()),
            );
            self.attempt.cause = Some(format!(
                "the provider refused the definition of `{name}`, so the model did not have it"
            ));
            if toolbox.tools.is_empty() {
                return Err(Unfinished::Failed("the provider refused every tool".into()));
            }
            news = json!({"without": name});
        }
    }

    /// `news` is what this request has that the last had not, by which a recording knows it.
    async fn ask(
        &mut self,
        model: &str,
        system: &str,
        tools: &[api::Definition],
        messages: &[Value],
        news: Value,
    ) -> Result<Answer, Unfinished> {
        let options = self.examiner.options;
        let Some(endpoint) = &options.endpoint else {
            let replayed = self.track.as_mut().map_or(Err(String::new()), |track| track.replay(news));
            return replayed.map_err(|why| self.providers(why));
        };
        let request = Request {
            model,
            system,
            tools,
            messages,
            output_tokens: options.limits.output_tokens,
            temperature: options.temperature,
        };
        let started = *self.asked_at.insert(Instant::now());
        let answer = endpoint.ask(options.provider.body(&request), self.deadline, &mut self.wasted).await;
        (self.asked_at, self.thinking) = (None, self.thinking + started.elapsed());
        let answer = answer.map_err(|why| self.providers(why))?;
        self.track.iter_mut().zip([news]).for_each(|(track, news)| track.record(news, &answer));
        Ok(answer)
    }

    fn read(&mut self, answer: &Answer) -> Result<Said, Unfinished> {
        let provider = self.examiner.options.provider;
        let said = provider.read(&answer.body, self.attempt.turns.len()).filter(|_| answer.status < 300);
        said.ok_or_else(|| {
            let advice = match answer.to_string().contains("image") {
                _ if answer.status < 300 => format!("; that is no reply of the {} API", provider.word()),
                true => "; --no-images leaves them out".into(),
                false => String::new(),
            };
            self.providers(format!("{answer}{advice}"))
        })
    }

    async fn judge(&mut self, rubric: &str) -> Result<(), Unfinished> {
        let (judge, work) = (&self.examiner.options.judge, prompts::for_judge(rubric, self.attempt));
        let answer = self
            .ask(
                judge,
                prompts::JUDGE,
                &[],
                &[json!({"role": "user", "content": work})],
                json!({"rubric": rubric}),
            )
            .await?;
        let said = self.read(&answer)?;
        let verdict = last_tagged(&said.text, "verdict").map(|verdict| verdict.to_lowercase());
        let Some(verdict @ ("pass" | "fail")) = verdict.as_deref() else {
            return Err(self.providers(format!(
                "the judge gave no verdict on the rubric: {}",
                text::clip(&said.text, 200)
            )));
        };
        let reason = last_tagged(&said.text, "reason").unwrap_or_default();
        self.attempt.rubric = Some(Rubric {
            judged_by: judge.clone(),
            holds: verdict == "pass",
            reason,
            tokens: said.tokens.unwrap_or_default(),
        });
        Ok(())
    }

    fn providers(&mut self, why: String) -> Unfinished {
        self.attempt.blame = Some(Blame::Provider);
        Unfinished::NoVerdict(why)
    }

    /// It is the doing of whoever took most of the time.
    fn out_of_time(&mut self, allowed: Duration) -> Unfinished {
        let (time, waiting) =
            (text::duration(allowed), self.asked_at.map(|at| at.elapsed()).unwrap_or_default());
        if waiting + self.wasted > allowed / 2 {
            return self.providers(format!(
                "the provider was busy or silent for {} of the task's {time}",
                text::duration((waiting + self.wasted).min(allowed))
            ));
        }
        self.note_calls();
        let is_injected = self.attempt.calls().any(|call| call.fault.is_some());
        if self.thinking + waiting < allowed / 2 && !is_injected {
            self.attempt.cause = Some("most of the time went on waiting for its tools".into());
        }
        Unfinished::Failed(format!("the model was not done after {time}, the task's timeout"))
    }
}
