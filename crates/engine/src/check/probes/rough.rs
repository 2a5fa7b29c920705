//! What a careless client might send. None of it may stop the server.

use futures_util::FutureExt;
use seatrial_client::{Failure, Heard};
use seatrial_rules::{Rule, catalogue as rule};
use seatrial_wire::{Payload, Transport, message::code};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    ask::{Ask, Exchange},
    prober::Prober,
};

impl Prober<'_> {
    pub async fn probe_roughly(&mut self) {
        if !(self.known.revision.is_stateless() && self.is_http()) {
            self.probe_cancellation().await;
        }
        self.probe_batch().await;
        if self.known.transport == Transport::Stdio {
            let blank = Ask { if_fatal: &rule::DIES_ON_BLANK_LINE, ..self.garbage("a blank line", "") };
            self.survives(&rule::DIES_ON_BLANK_LINE, blank).await;
        }
        let kinds = [
            (&rule::PARSE_ERROR_CODE, "input that is not JSON", "{\"jsonrpc\": seatrial", code::PARSE_ERROR),
            (
                &rule::INVALID_REQUEST_CODE,
                "JSON that is no request",
                "{\"seatrial\": true}",
                code::INVALID_REQUEST,
            ),
        ];
        for (rule, what, text, wanted) in
            kinds.into_iter().filter(|_| self.known.transport != Transport::Sse).collect::<Vec<_>>()
        {
            let (ask, is_http) = (self.garbage(what, text), self.is_http());
            let heard = if is_http {
                self.send(rule, ask.clone()).await.map(|exchange| exchange.heard)
            } else {
                self.survives(&rule::DIES_ON_BAD_INPUT, ask.clone()).await
            };
            let exchange = heard.map(|heard| Exchange { rule, ask, heard, is_http });
            // Over HTTP, the headers may have been looked at first.
            let is_wrong = |exchange: &Exchange| {
                exchange.code().is_some_and(|code| code != wanted && code != code::HEADER_MISMATCH)
            };
            self.out.findings.extend(
                exchange.filter(is_wrong).map(|exchange| exchange.instead_of(&format!("error {wanted}"))),
            );
        }
    }

    async fn probe_cancellation(&mut self) {
        let cancel = |prober: &Self, what, id: Value| {
            prober.notification(what, "notifications/cancelled", json!({"requestId": id}))
        };
        let unknown = cancel(self, "a cancellation of an unknown request", 987_654.into());
        self.survives(
            &rule::CANCEL_INVALID_IGNORED,
            Ask { if_fatal: &rule::CANCEL_INVALID_IGNORED, ..unknown },
        )
        .await;
        let quick = self.plain("a request").hurried();
        let racing =
            cancel(self, "a cancellation of a request that was just finishing", quick.ids[0].to_value());
        let (Some(raw), true) = (&self.raw, self.wants(&rule::CANCEL_RACE_SURVIVED)) else { return };
        if self.known.transport == Transport::Stdio {
            // One poll sends it, and whether it is answered is the server's choice.
            drop(raw.send(quick.payload, &quick.ids, Vec::new()).now_or_never());
        } else if self.send(&rule::CANCEL_RACE_SURVIVED, quick).await.is_none() {
            return;
        }
        self.survives(&rule::CANCEL_RACE_SURVIVED, Ask { if_fatal: &rule::CANCEL_RACE_SURVIVED, ..racing })
            .await;
    }

    async fn probe_batch(&mut self) {
        let pings: Value = [(); 2]
            .map(|()| self.request("", "ping", json!({})).payload.json)
            .into_iter()
            .flatten()
            .collect();
        let ask = Ask::new("a batch of two requests", pings, self.session_headers()).hurried();
        if let Some(exchange) =
            self.send(&rule::BATCH_ACCEPTED, Ask { if_fatal: &rule::BATCH_ACCEPTED, ..ask }).await
            && exchange.heard.responses.len() != 2
        {
            self.report(exchange.instead_of("two responses"));
        }
    }

    fn garbage(&mut self, what: &str, text: &'static str) -> Ask {
        Ask { payload: Payload::opaque(text.into()), ..self.plain(what).malformed() }
    }

    /// Sends what may go unanswered, and then a request that must not. Returns the answer to the first, if any.
    async fn survives(&mut self, rule: &'static Rule, ask: Ask) -> Option<Heard> {
        let next = self.heartbeat("a request");
        let raw = self.raw.as_ref().filter(|_| self.wants(rule))?;
        let mut first = Box::pin(raw.send(ask.payload.clone(), &ask.ids, ask.headers.clone()));
        let early = if ask.ids.is_empty() {
            timeout(self.patience(), &mut first).await.ok()
        } else {
            (&mut first).now_or_never()
        };
        let second = timeout(self.patience(), raw.send(next.payload, &next.ids, next.headers)).await;
        let heard = early.or_else(|| first.as_mut().now_or_never()).and_then(Result::ok);
        drop(first);
        match second.unwrap_or(Err(Failure::Timeout(self.patience()))) {
            Ok(Heard { head: Some(head), .. }) if head.is_unavailable() => {
                self.give_up(&format!("the server answered a probe with {head}"));
                None
            }
            Ok(_) => heard,
            Err(failure) => {
                let what = if matches!(failure, Failure::Timeout(_)) {
                    format!("a request after {}", ask.what)
                } else {
                    ask.what.clone()
                };
                Box::pin(self.recover(rule, &Ask { what, ..ask }, &failure)).await;
                None
            }
        }
    }

    /// These may end the session, or settle a process on the other era.
    pub async fn probe_last(&mut self) {
        if self.known.is_stateless_only {
            self.probe_handshake_refusal().await;
        }
        if self.session_id.is_some() {
            self.probe_session_end().await;
        }
    }
}
