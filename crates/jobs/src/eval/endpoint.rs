//! Where a model is reached: its URL and key, and asking again when the provider is busy.

use std::{
    hash::{BuildHasher, RandomState},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_client::{Errand, Page};
use seatrial_engine::{config::Environment, files::Mistake};
use seatrial_wire::{mask::Mask, text};
use serde_json::Value;
use tokio::time::{Instant, sleep};
use url::Url;

use super::api::{Provider, complaint};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
const ANTHROPIC_VERSION: &str = "2026-10-21";
/// The last that takes a temperature.
const OLDER_ANTHROPIC_VERSION: &str = "2023-06-01";

pub struct Endpoint {
    url: Url,
    headers: Vec<(String, String)>,
    key_variable: &'static str,
    /// For one request.
    timeout: Duration,
    retries: u32,
    /// A server that predates `max_completion_tokens` has refused it.
    wants_max_tokens: AtomicBool,
    /// What no other request would get past, such as a refused key.
    hopeless: Mutex<Option<String>>,
}

/// A reply, or a refusal of this one request.
pub(super) struct Answer {
    pub status: u16,
    pub body: Value,
}

impl Endpoint {
    /// Teaches `mask` the key.
    pub fn new(
        provider: Provider,
        base_url: Option<&str>,
        (timeout, retries): (Duration, u32),
        environment: &Environment,
        mask: &mut Mask,
    ) -> Result<Self, Mistake> {
        let set = |name: &str| {
            environment.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let (url_variable, usual, path) = match provider {
            Provider::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "/v1/messages"),
            Provider::OpenAi => ("OPENAI_BASE_URL", "https://api.openai.com/v1", "/chat/completions"),
        };
        let given = base_url.map(str::to_owned).or_else(|| set(url_variable));
        given.iter().for_each(|url| mask.add_url(url));
        let url = Url::parse(given.as_deref().unwrap_or(usual))
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = url.ok_or_else(|| {
            Mistake::new(format!(
                "{} must be a URL, such as http://127.0.0.1:8080/v1",
                base_url.map_or(url_variable, |_| "--base-url")
            ))
        })?;
        let base = url.path().trim_end_matches('/').trim_end_matches(path);
        let base = match provider {
            Provider::Anthropic => base.trim_end_matches("/v1"),
            Provider::OpenAi => base,
        };
        url.set_path(&format!("{base}{path}"));
        let mut headers =
            vec![("content-type", "application/json".to_owned()), ("accept", "application/json".into())];
        headers.extend(
            (provider == Provider::Anthropic).then(|| ("anthropic-version", ANTHROPIC_VERSION.into())),
        );
        let key = provider.key_variables().iter().find_map(|name| Some((*name, set(name)?)));
        let key_variable = key.as_ref().map_or(provider.key_variables()[0], |(name, _)| name);
        match key {
            Some((name, key)) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(Mistake::new(format!("{name} holds a space or a character that no key has")));
            }
            Some((name, key)) => {
                mask.add(&key);
                headers.push(("authorization", format!("Bearer {key}")));
                // Where Anthropic's older SDKs put it, and so where compatible servers look.
                headers.extend((name == "ANTHROPIC_API_KEY").then_some(("x-api-key", key)));
            }
            None if given.is_some() => {}
            None => {
                return Err(Mistake::new(format!(
                    "{key_variable} is not set. Set it, or name another --provider, a local --base-url or a recording to --replay"
                )));
            }
        }
        if provider == Provider::OpenAi {
            let scopes = [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")];
            headers
                .extend(scopes.into_iter().filter_map(|(header, variable)| Some((header, set(variable)?))));
        }
        let headers = headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Ok(Self {
            url,
            headers,
            key_variable,
            timeout,
            retries,
            wants_max_tokens: false.into(),
            hopeless: Mutex::default(),
        })
    }

    /// The time before its last try is added to `wasted`.
    /// The error says how the provider failed. It is not asked again if that would take until after `deadline`.
    pub(super) async fn ask(
        &self,
        mut body: Value,
        deadline: Instant,
        wasted: &mut Duration,
    ) -> Result<Answer, String> {
        let (mut tries, started) = (0, Instant::now());
        loop {
            self.hopeless.lock().clone().map_or(Ok(()), Err)?;
            if self.wants_max_tokens.load(Relaxed)
                && let Some(most) = body.as_object_mut().and_then(|body| body.remove("max_completion_tokens"))
            {
                body["max_tokens"] = most;
            }
            let is_older = |value: &str| value == ANTHROPIC_VERSION && body.get("temperature").is_some();
            let headers = self.headers.iter().map(|(name, value)| {
                (name.clone(), if is_older(value) { OLDER_ANTHROPIC_VERSION.into() } else { value.clone() })
            });
            let earlier_tries = started.elapsed();
            let errand = Errand {
                url: &self.url,
                headers: headers.collect(),
                body: Some(body.to_string().into_bytes()),
                timeout: self.timeout,
                certificates: &[],
                may_reach: &|_| true,
            };
            let (why, pause) = match errand.run().await {
                Ok(page) => {
                    let answer = Answer::of(&page);
                    let is_too_new =
                        answer.status >= 400 && answer.body.to_string().contains("max_completion_tokens");
                    if is_too_new
                        && answer.status < 500
                        && body.get("max_completion_tokens").is_some()
                        && is_unknown(&answer)
                    {
                        self.wants_max_tokens.store(true, Relaxed);
                        continue;
                    }
                    if let Some(advice) = self.advice_if_hopeless(&answer) {
                        return Err(self.give_up(format!("{answer}{advice}")));
                    }
                    if !invites_retry(&page) {
                        *wasted += earlier_tries;
                        return Ok(answer);
                    }
                    (answer.to_string(), retry_after(&page))
                }
                Err(why) => (format!("the request to the provider failed: {why}"), None),
            };
            let jitter = 0.75 + (RandomState::new().hash_one(()) % 250) as f64 / 1000.0;
            let pause = pause
                .unwrap_or_else(|| (FIRST_PAUSE * (1 << tries.min(8))).min(LONGEST_PAUSE).mul_f64(jitter));
            tries += 1;
            if pause > deadline.saturating_duration_since(Instant::now()) {
                return Err(format!(
                    "{why}; the task has no time to wait {} for another try",
                    text::duration(pause)
                ));
            }
            if tries > self.retries {
                let why = if tries > 1 { format!("{why}, in each of {tries} tries") } else { why };
                return Err(if why.contains("could not connect") { self.give_up(why) } else { why });
            }
            sleep(pause).await;
        }
    }

    fn give_up(&self, why: String) -> String {
        self.hopeless.lock().get_or_insert(why).clone()
    }

    fn advice_if_hopeless(&self, Answer { status, body }: &Answer) -> Option<String> {
        match status {
            300..=399 => Some("; a redirect is not followed, so give its target as --base-url".into()),
            401 | 403 => Some(format!("; check {}", self.key_variable)),
            404 | 405 => {
                Some(format!("; check --model, --provider and --base-url, which led to {}", self.url.path()))
            }
            402 => Some(String::new()),
            _ => (body["error"]["code"] == "insufficient_quota").then(String::new),
        }
    }
}

impl Answer {
    fn of(page: &Page) -> Self {
        let body = Some(page.json()).filter(|json| !json.is_null());
        Self { status: page.status(), body: body.unwrap_or_else(|| text::excerpt(&page.body).into()) }
    }
}

impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let said = complaint(&self.body).map_or_else(|| self.body.to_string(), str::to_owned);
        let said = text::clip(said.trim().trim_end_matches('.'), 400);
        write!(
            f,
            "the provider answered HTTP {}{}{said}",
            self.status,
            if said.is_empty() { "" } else { ": " }
        )
    }
}

/// Whether it is the parameter that is refused, rather than its value.
fn is_unknown(answer: &Answer) -> bool {
    let said = answer.body.to_string().to_lowercase();
    ["unknown", "unrecognized", "unsupported", "not supported", "extra", "not permitted"]
        .iter()
        .any(|words| said.contains(words))
}

fn invites_retry(page: &Page) -> bool {
    match page.head.header("x-should-retry") {
        Some(said @ ("true" | "false")) if page.status() >= 400 => said == "true",
        _ => matches!(page.status(), 408 | 409 | 429 | 500..),
    }
}

fn retry_after(page: &Page) -> Option<Duration> {
    let number = |name: &str| page.head.header(name)?.trim().parse::<f64>().ok();
    let by_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(page.head.header("retry-after")?)
            .ok()?;
        Some(date.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    let seconds =
        number("retry-after-ms").map(|ms| ms / 1000.0).or(number("retry-after")).or_else(by_date)?;
    Duration::try_from_secs_f64(seconds.min(1e9)).ok()
}
