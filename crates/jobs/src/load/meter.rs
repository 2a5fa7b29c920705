//! Counting requests as they end, and telling what kind of failure each is.

use std::{mem, time::Duration};

use parking_lot::Mutex;
use seatrial_client::{Error, Failure, NetworkCause};
use seatrial_engine::suite::{ErrorReply, Trouble};
use seatrial_report::load::{Figures, Kind, Moment};
use seatrial_wire::{mask::Mask, text};
use tokio::time::Instant;

use super::course::Course;

const RATE_LIMITED: [&str; 5] = ["rate limit", "rate-limit", "ratelimit", "rate_limit", "too many requests"];
/// What the system says when it is we who have run out.
const EXHAUSTED: [&str; 4] =
    ["too many open files", "assign requested address", "no buffer space", "temporarily unavailable"];
const LONGEST_MESSAGE: usize = 300;

pub(super) struct Meter<'a> {
    mask: &'a Mask,
    /// How long the slowest reply is remembered: one timeout.
    memory: Duration,
    state: Mutex<State>,
}

struct State {
    figures: Figures,
    course: Course,
    last_reply: Instant,
    /// Since that reply.
    timeouts: u64,
    /// When the newest request that was answered began.
    newest_answered: Instant,
    /// What the slowest reply of late took, and when it came.
    slowest: (Duration, Instant),
}

/// Why there is no point in going on.
#[derive(Clone, Debug)]
pub(super) enum Halt {
    /// The server is dead, or refuses the credentials.
    Server(Error),
    /// The server has sent nothing for this long.
    Silent(Duration),
    /// This machine ran out of something.
    Exhausted(Error),
}

impl Halt {
    pub fn of(error: &Error) -> Option<Self> {
        let is_exhaustion = || EXHAUSTED.iter().any(|words| error.to_string().to_lowercase().contains(words));
        match &error.failure {
            Failure::Unreachable { .. } | Failure::NotStarted(_) if is_exhaustion() => {
                Some(Self::Exhausted(error.clone()))
            }
            Failure::Gone
            | Failure::NotStarted(_)
            | Failure::Unreachable { cause: NetworkCause::Refused, .. } => Some(Self::Server(error.clone())),
            failure => failure.is_about_credentials().then(|| Self::Server(error.clone())),
        }
    }
}

impl<'a> Meter<'a> {
    pub fn new(mask: &'a Mask, timeout: Duration) -> Self {
        let now = Instant::now();
        let state = State {
            figures: Figures::default(),
            course: Course::new(),
            last_reply: now,
            newest_answered: now,
            timeouts: 0,
            slowest: (Duration::ZERO, now),
        };
        Self { mask, memory: timeout, state: Mutex::new(state) }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Figures) -> T) -> T {
        work(&mut self.state.lock().figures)
    }

    pub fn take(&self) -> Figures {
        mem::take(&mut self.state.lock().figures)
    }

    pub fn take_course(&self) -> Vec<Moment> {
        self.state.lock().course.take()
    }

    pub fn timeouts_since_reply(&self) -> u64 {
        self.state.lock().timeouts
    }

    pub fn last_reply(&self) -> Instant {
        self.state.lock().last_reply
    }

    /// `since` is when its latency counts from, and `None` for a failure that is no one request's.
    pub fn note(&self, subject: &str, since: Option<Instant>, trouble: Option<Trouble<'_>>) {
        let (state, now) = (&mut *self.state.lock(), Instant::now());
        if let Some(Trouble::NoReply(error)) = trouble
            && (error.failure.is_about_credentials() || matches!(Halt::of(error), Some(Halt::Exhausted(_))))
        {
            return;
        }
        let is_answered =
            !matches!(trouble, Some(Trouble::NoReply(error)) if !matches!(error.failure, Failure::Http(_)));
        if let Some(since) = since.filter(|_| is_answered) {
            (state.last_reply, state.newest_answered) = (now, state.newest_answered.max(since));
            if now - since >= state.slowest.0 || now - state.slowest.1 > self.memory {
                state.slowest = (now - since, now);
            }
            state.timeouts = 0;
        }
        state.timeouts +=
            u64::from(matches!(trouble, Some(Trouble::NoReply(Error { failure: Failure::Timeout(_), .. }))));
        // Later requests got their replies, and none came near the limit, so this one was not merely slow.
        let is_passed_over =
            since.is_some_and(|since| state.newest_answered > since && state.slowest.0 < (now - since) / 2);
        since.iter().for_each(|since| state.course.note(*since, now, trouble.is_some()));
        let tally = state.figures.tool(subject);
        since.iter().for_each(|since| tally.latency.record(now - *since));
        let Some(trouble) = trouble else { return };
        let kind = kind_of(&trouble, is_passed_over);
        tally.fail(kind, 1, || {
            let (message, evidence) = in_words(&trouble, kind);
            let tidy = |line: &String| text::clip(&self.mask.text(line), LONGEST_MESSAGE).into_owned();
            (tidy(&message), evidence.iter().map(tidy).collect())
        });
    }
}

fn sounds_rate_limited(said: &str) -> bool {
    let said = text::clip(said, LONGEST_MESSAGE).to_lowercase();
    RATE_LIMITED.iter().any(|words| said.contains(words))
}

fn kind_of(trouble: &Trouble<'_>, is_passed_over: bool) -> Kind {
    match trouble {
        Trouble::Assertion(_) => Kind::Assertion,
        Trouble::Refused(ErrorReply { http_status: Some(429), .. } | ErrorReply { code: Some(429), .. }) => {
            Kind::RateLimited
        }
        Trouble::Refused(reply) if sounds_rate_limited(&reply.message) => Kind::RateLimited,
        Trouble::Refused(ErrorReply { code: None, http_status: None | Some(..300), .. }) => Kind::ToolError,
        Trouble::Refused(_) => Kind::ProtocolError,
        Trouble::NoReply(error) => match &error.failure {
            Failure::Timeout(_) if is_passed_over => Kind::Lost,
            Failure::Timeout(_) => Kind::Timeout,
            Failure::Gone | Failure::Broken(_) | Failure::Unreachable { .. } => Kind::Lost,
            Failure::Http(refusal) if refusal.status() == 429 => Kind::RateLimited,
            Failure::Rejected(_) if sounds_rate_limited(&error.to_string()) => Kind::RateLimited,
            _ => Kind::ProtocolError,
        },
    }
}

fn in_words(trouble: &Trouble<'_>, kind: Kind) -> (String, Vec<String>) {
    match trouble {
        Trouble::Assertion(words) => words(),
        Trouble::Refused(ErrorReply { message, code: Some(code), .. }) => {
            (format!("error {code}: {message}"), Vec::new())
        }
        Trouble::Refused(reply) => (reply.message.clone(), Vec::new()),
        Trouble::NoReply(error) => {
            let is_dropped = kind == Kind::Lost && matches!(error.failure, Failure::Timeout(_));
            let sent = error
                .request
                .iter()
                .filter(|sent| !sent.bytes.is_empty())
                .map(|sent| format!("> {}", text::excerpt(&sent.bytes)));
            let body = match &error.failure {
                Failure::Http(refusal) if !refusal.body.is_empty() => {
                    Some(format!("< {}", text::excerpt(&refusal.body)))
                }
                _ => None,
            };
            let but = if is_dropped { ", though later requests were answered" } else { "" };
            (format!("{error}{but}"), sent.chain(body).collect())
        }
    }
}
