//! A request that is on its way, and the time that it has.

use std::{sync::Arc, time::Duration};

use seatrial_wire::{Id, Message, Payload, message};
use serde_json::json;
use tokio::{sync::oneshot, task::AbortHandle, time::Instant};

use crate::{
    connection::Link,
    error::{Error, Failure, Sent},
    exchange::{Exchange, Outcome},
    reply::Reply,
};

/// How often to look at the clock while a person is thinking.
const PAUSED_TICK: Duration = Duration::from_millis(20);

pub(crate) struct Request {
    pub id: Id,
    pub payload: Payload,
    /// The HTTP headers of a stateless request. `None` in the handshake era.
    pub stateless_headers: Option<Vec<(String, String)>>,
    /// The server may well not understand it: it is never cancelled, and an error with no id answers it.
    pub tentative: bool,
}

/// The time allowed for one operation, less what goes on people's answers and on getting tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub allowed: Duration,
    started: Instant,
    doubts_before: u64,
    paused_before: Duration,
}

impl Budget {
    pub fn begin(exchange: &Exchange, allowed: Duration) -> Self {
        let (doubts_before, paused_before) = exchange.doubts_and_pauses();
        Self { allowed, started: Instant::now(), doubts_before, paused_before }
    }

    pub fn since(started: Instant, allowed: Duration) -> Self {
        Self { allowed, started, doubts_before: 0, paused_before: Duration::ZERO }
    }

    pub fn left(&self, exchange: &Exchange) -> Duration {
        let paused = exchange.doubts_and_pauses().1.saturating_sub(self.paused_before);
        (self.allowed + paused).saturating_sub(self.started.elapsed())
    }

    /// Resolves when the time is up, with the failure to report.
    pub async fn spent(&self, exchange: &Exchange) -> Failure {
        tokio::time::sleep_until(self.started + self.allowed).await;
        while !self.left(exchange).is_zero() {
            tokio::time::sleep(self.left(exchange).max(PAUSED_TICK)).await;
        }
        let doubted = exchange.doubts_and_pauses().0 > self.doubts_before;
        if doubted { Failure::Unreadable } else { Failure::Timeout(self.allowed) }
    }
}

/// Dropping it before the response cancels the request, in the way of its era and transport.
pub(crate) struct Pending {
    pub id: Id,
    sent: Sent,
    exchange: Arc<Exchange>,
    link: Link,
    outcome: Result<oneshot::Receiver<Outcome>, Failure>,
    http_task: Option<AbortHandle>,
    stateless: bool,
    tentative: bool,
}

impl Pending {
    pub fn send(exchange: &Arc<Exchange>, link: &Link, request: Request) -> Self {
        let method = request.payload.messages().next().map_or("", Message::method).to_owned();
        let mut pending = Self {
            id: request.id.clone(),
            sent: Sent { method, bytes: request.payload.bytes.clone() },
            exchange: exchange.clone(),
            link: link.clone(),
            outcome: exchange.expect(request.id.clone(), request.tentative),
            http_task: None,
            stateless: request.stateless_headers.is_some(),
            tentative: request.tentative,
        };
        match link {
            _ if pending.outcome.is_err() => {}
            Link::Stdio(stdio) => stdio.send(request.payload),
            Link::Http(http) => pending.http_task = Some(http.request(request)),
        }
        pending
    }

    /// Waits without a deadline. It can be called again after being dropped in a `select!`.
    pub async fn reply(&mut self) -> Result<Reply, Error> {
        let outcome = match &mut self.outcome {
            Ok(receiver) => receiver.await.unwrap_or(Err(Failure::Gone)),
            Err(failure) => Err(failure.clone()),
        };
        self.outcome = Err(Failure::Gone);
        outcome.map_err(|failure| self.error(failure))
    }

    pub async fn within(&mut self, budget: &Budget) -> Result<Reply, Error> {
        let exchange = self.exchange.clone();
        tokio::select! {
            biased;
            reply = self.reply() => reply,
            failure = budget.spent(&exchange) => Err(self.error(failure)),
        }
    }

    pub fn error(&self, failure: Failure) -> Error {
        Error { failure, request: Some(self.sent.clone()) }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let is_subscription = self.sent.method == "subscriptions/listen";
        if self.outcome.is_err() || !self.exchange.abandon(&self.id, !self.tentative && !is_subscription) {
            return;
        }
        let closing_cancels = self.stateless && self.http_task.is_some();
        if !self.tentative && !closing_cancels {
            let params = json!({"requestId": self.id.to_value(), "reason": "the client stopped waiting"});
            self.link.send_soon(Payload::of(message::request(None, "notifications/cancelled", params)));
        }
        if let Some(task) = &self.http_task {
            task.abort();
        }
    }
}
