//! Sending a probe, and what to do when it gets no answer that can be judged.

use super::Prober;
use crate::check::probes::ask::{Ask, Exchange};
use crate::{
    check::survey::pause_for,
    diagnosis::{death, denied, last_words},
};
use seatrial_client::{Failure, Heard, Refusal};
use seatrial_rules::{Rule, Severity, catalogue as rule};
use seatrial_wire::text;
use serde_json::Value;
use tokio::time::{sleep, timeout};

/// Deaths and silences, after which the remaining probes are given up.
const MAX_MISHAPS: usize = 3;

impl Prober<'_> {
    /// `None` if the probe was not due, or showed nothing, or got no answer, which has then been reported.
    pub async fn send(&mut self, rule: &'static Rule, ask: Ask) -> Option<Exchange> {
        let is_overridden =
            |name: &str| self.server.target.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name));
        let is_overridden = ask.changed.iter().any(|(name, _)| is_overridden(name));
        if !self.wants(rule) {
            return None;
        }
        if is_overridden {
            return self.leave_out(rule, "--header sets the header that it changes");
        }
        let mut outcome = self.exchange(&ask).await;
        if outcome.as_ref().is_ok_and(|heard| self.may_be_a_hiccup(heard)) {
            if ask.subject() == "tools/call" {
                return self.leave_out(rule, "the call got an HTTP error, and is not repeated");
            }
            let control = self.plain("a request");
            if self.is_open && !self.exchange(&control).await.is_ok_and(|heard| heard.is_result()) {
                self.give_up("the server stopped serving ordinary requests too");
                return None;
            }
            outcome = self.exchange(&ask).await;
        }
        match outcome {
            Ok(heard) => {
                let is_origin = ask.changed.iter().any(|(name, _)| name == "Origin");
                if heard.head.as_ref().is_some_and(|head| head.wants_credentials()) && !is_origin {
                    return self.leave_out(rule, "the server refused access");
                }
                Some(Exchange { rule, ask, heard, is_http: self.is_http() })
            }
            Err(failure) => {
                Box::pin(self.recover(rule, &ask, &failure)).await;
                None
            }
        }
    }

    /// A gateway's passing fault, or a session that has expired, says nothing about the probe.
    fn may_be_a_hiccup(&self, heard: &Heard) -> bool {
        match heard.status() {
            Some(408 | 500..) => heard.response().id().is_none(),
            Some(404) => heard.response().id().is_none() && self.session_id.is_some(),
            _ => false,
        }
    }

    fn leave_out(&mut self, rule: &'static Rule, why: &str) -> Option<Exchange> {
        self.out.has_gaps = true;
        self.out.left_out.push((rule.id, why.to_owned()));
        None
    }

    /// Reports any answer but an error with one of `codes`, the first of which is named.
    pub async fn expect_error(&mut self, rule: &'static Rule, ask: Ask, codes: &[i64]) -> Option<Exchange> {
        let exchange = self.send(rule, ask).await?;
        if exchange.code().is_some_and(|code| codes.contains(&code)) {
            return Some(exchange);
        }
        self.report(exchange.instead_of(&format!("error {}", codes[0])));
        None
    }

    pub async fn expect_result(&mut self, rule: &'static Rule, ask: Ask) -> Option<Exchange> {
        let exchange = self.send(rule, ask).await?;
        if !exchange.heard.is_result() {
            self.report(exchange.instead_of("a result"));
        }
        Some(exchange).filter(|exchange| exchange.heard.is_result())
    }

    /// A request that is not itself on trial. Returns its result.
    pub async fn fetch(&mut self, method: &str, params: Value) -> Option<Value> {
        let ask = self.request("a request", method, params);
        let exchange = self.send(&rule::REQUEST_ANSWERED, ask).await?;
        exchange.heard.is_result().then(|| exchange.result().clone())
    }

    pub async fn exchange(&mut self, ask: &Ask) -> Result<Heard, Failure> {
        let (raw, limit) = (self.raw.as_ref().ok_or(Failure::Gone)?, self.server.target.limits.timeout);
        let is_slow =
            matches!(ask.subject(), "tools/call" | "tasks/result") || ask.subject().ends_with("/list");
        let wait = if is_slow && !ask.is_hurried && self.is_warm { limit } else { self.patience() };
        self.is_warm = true;
        for retries in 0.. {
            let sending = async {
                match &ask.purpose {
                    Some(purpose) => {
                        raw.fetch(purpose.clone(), ask.headers.clone(), ask.payload.clone(), 0).await
                    }
                    None => raw.send(ask.payload.clone(), &ask.ids, ask.headers.clone()).await,
                }
            };
            let refusal = match timeout(wait, sending).await.map_err(|_| Failure::Timeout(wait))? {
                Ok(Heard { head: Some(head), .. }) if head.is_unavailable() => {
                    Refusal { head, body: Default::default(), login: Default::default() }
                }
                Err(Failure::Http(refusal)) if refusal.is_unavailable() => refusal,
                Err(Failure::Http(refusal)) => {
                    return Ok(Heard {
                        quote: format!("< {}", refusal.head),
                        head: Some(refusal.head),
                        responses: Vec::new(),
                    });
                }
                outcome => return outcome,
            };
            // Any other refusal may have come after the tool had run.
            match pause_for(&refusal, retries)
                .filter(|_| refusal.status() == 429 || ask.subject() != "tools/call")
            {
                Some(pause) => sleep(pause).await,
                None => return Err(Failure::Http(refusal)),
            }
        }
        Err(Failure::Gone)
    }

    /// Reports a death or a silence, and goes on with a new connection.
    pub async fn recover(&mut self, rule: &'static Rule, ask: &Ask, failure: &Failure) {
        if let Failure::Denied(denial) = failure {
            self.report(denied(denial));
            return self.give_up("the credentials lapsed during them");
        }
        if let Failure::Http(refusal) = failure {
            return self.give_up(&format!("the server answered a probe with HTTP {}", refusal.status()));
        }
        (self.mishaps, self.out.is_doubtful) = (self.mishaps + 1, true);
        let ending = match self.raw.take() {
            Some(raw) => raw.close().await,
            None => Default::default(),
        };
        let has_died =
            matches!(failure, Failure::Gone) || ending.process.as_ref().is_some_and(|process| process.died);
        // One that never answered may have failed to start, whatever it was sent.
        let finding = match failure {
            _ if has_died && ending.process.is_some() && (ending.answered || self.is_http()) => Some((
                ask.if_fatal.finding(format!("the server {} after {}", death(&ending), ask.what)).distinct(),
                last_words(&ending),
            )),
            _ if has_died && ending.process.is_some() => {
                let message =
                    format!("the server {} when its first message was {}", death(&ending), ask.what);
                Some((rule::DIES_ON_BAD_INPUT.finding(message).distinct(), last_words(&ending)))
            }
            Failure::Timeout(waited) if ask.subject() == "tools/call" && !ask.is_hurried => {
                let message = format!("{} got no response in {}", ask.what, text::duration(*waited));
                Some((rule::REQUEST_ANSWERED.finding(message).distinct(), Vec::new()))
            }
            // A GET may be a stream that sends no head until it has an event.
            Failure::Timeout(_) if ask.purpose.is_none() => Some((
                rule.finding(format!("{} got no response", ask.what)).at_most(Severity::Warning),
                Vec::new(),
            )),
            _ => None,
        };
        if finding.is_none() {
            self.leave_out(rule, "its connection broke or stayed silent");
        }
        let shown = ask.quote(self.is_http());
        self.out.findings.extend(
            finding.map(|(finding, log)| finding.about(ask.subject()).showing_all(shown).showing_all(log)),
        );
        if self.mishaps >= MAX_MISHAPS {
            return self.give_up("the server failed too many of them to be sent the rest");
        }
        let was_open = self.is_open;
        self.connect().await;
        if was_open && !self.is_open {
            self.open_session().await;
        }
    }
}
