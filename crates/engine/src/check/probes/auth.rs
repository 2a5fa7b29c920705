//! How a protected server treats a request with no token, or with one that it must not take.

use seatrial_client::{Access, Heard, OddToken, Presented};
use seatrial_rules::{Finding, Rule, Severity, catalogue as rule};
use seatrial_wire::{HttpHead, Revision, Transport, frame::Purpose, text};

use super::{
    ask::{Ask, Exchange},
    prober::Prober,
};
use crate::check::{CheckOptions, MADE_UP_TOKEN, Protected};

/// A request that the server does not serve without a token.
struct Lock {
    ask: Ask,
    /// What it got without one.
    bare: Exchange,
}

impl Prober<'_> {
    /// `is_inside` is whether the ordinary requests were let in.
    pub async fn probe_auth(&mut self, options: &CheckOptions, is_inside: bool) {
        let (Some(access), Some(auditor)) = (self.access(), &options.auditor) else { return };
        let token = if is_inside { access.usual_token().await } else { None };
        self.has_token = token.is_some();
        if is_inside && token.is_none() && self.known.refused.is_none() || self.out.cut_short.is_some() {
            return;
        }
        let (lock, bypass) = self.find_lock().await;
        let Some(url) = self.raw.as_ref().and_then(|raw| raw.url()) else { return };
        let refusal = lock.as_ref().and_then(|lock| lock.bare.heard.head.as_deref());
        let revision = Some(self.known.revision).filter(|_| !self.known.is_revision_guessed);
        let audit = auditor.audit(Protected { target: &self.server.target, url, refusal, revision }).await;
        let known = self.out.findings.len();
        self.out.findings.extend(bypass);
        match &lock {
            Some(lock) => self.try_lock(lock, token.as_deref(), audit.is_oauth, options).await,
            None => {
                let why = "nothing that was sent needs a token; --tool GLOB adds a call that may";
                self.out.left_out.push(("how tokens are checked", why.into()));
            }
        }
        if !audit.is_oauth {
            // The rules do not bind another scheme, but an open door is worth a word under any.
            self.out.findings[known..]
                .iter_mut()
                .for_each(|finding| finding.severity = finding.severity.min(Severity::Warning));
        }
        self.out.findings.extend(audit.findings);
        self.out.left_out.extend(audit.left_out);
        if audit.is_oauth && self.has_token {
            Box::pin(self.probe_other_user()).await;
        }
    }

    pub fn access(&self) -> Option<&Access> {
        self.raw.as_ref()?.access()
    }

    /// `None` if the answer shows nothing.
    pub async fn send_with(
        &mut self,
        rule: &'static Rule,
        ask: &Ask,
        what: &str,
        presented: Presented,
    ) -> Option<Exchange> {
        let id = self.next_id().to_value();
        let ask =
            if ask.ids.is_empty() { ask.clone() } else { ask.clone().edited(|message| message["id"] = id) };
        let ask = Ask { what: format!("{} {what}", ask.subject()), ..ask };
        self.access()?.present(Some(presented));
        let heard = self.exchange(&ask).await;
        let session = heard.as_ref().ok().and_then(|heard| heard.head.as_ref()?.header("mcp-session-id"));
        if let Some(session) = session.filter(|_| ask.subject() == "initialize") {
            let _ = self
                .exchange(
                    &self.bodiless("", Purpose::EndSession).with_header("mcp-session-id", Some(session)),
                )
                .await;
        }
        self.access()?.present(None);
        match heard {
            Ok(heard) => Some(Exchange { rule, ask, heard, is_http: true }),
            Err(failure) => {
                Box::pin(self.recover(rule, &ask, &failure)).await;
                None
            }
        }
    }

    /// Also returns the finding for a session that stands in for a token.
    async fn find_lock(&mut self) -> (Option<Lock>, Option<Finding>) {
        let mut served = None::<Exchange>;
        for ask in self.candidates() {
            let Some(bare) =
                self.send_with(&rule::NO_TOKEN_401, &ask, "without a token", Presented::Nothing).await
            else {
                break;
            };
            let is_opening = matches!(ask.subject(), "initialize" | "GET");
            if is_served(&bare.heard) {
                served = served.or(Some(bare));
            } else if bare.heard.head.as_deref().is_some_and(HttpHead::wants_credentials)
                || self.has_token && !is_opening
            {
                let bypass = served.filter(|_| is_opening && self.is_open).map(|served| {
                    served.finding(format!(
                        "opening a session takes a token, but in one, {} was served",
                        served.ask.what
                    ))
                });
                return (Some(Lock { ask, bare }), bypass);
            }
        }
        (None, None)
    }

    /// The plainest come first. Other methods than the protected ones may stay open.
    fn candidates(&mut self) -> Vec<Ask> {
        let (mut asks, revision) = (Vec::new(), self.known.revision);
        if let Some((method, params)) = self.known.refused.clone() {
            asks.push(self.request("", method, params));
        }
        if self.is_open && self.has_token || revision.is_stateless() {
            asks.push(self.plain(""));
        }
        if !revision.is_stateless() && self.is_http() {
            asks.push(self.initialize("", revision.as_str()));
        }
        if self.known.transport == Transport::Sse || self.known.is_revision_guessed {
            asks.push(self.bodiless("", Purpose::Listen));
        }
        asks.extend(self.working_call());
        asks
    }

    fn working_call(&mut self) -> Option<Ask> {
        let call = self.known.succeeded.iter().find(|call| call.task_support != "required").cloned()?;
        Some(self.tool_call("", &call, call.arguments.clone()))
    }

    async fn try_lock(
        &mut self,
        lock @ Lock { ask, bare }: &Lock,
        token: Option<&str>,
        is_oauth: bool,
        options: &CheckOptions,
    ) {
        if is_oauth && bare.heard.status() != Some(401) && self.known.refused.is_none() {
            // Without a token that gets in, it may be a firewall that refuses us.
            let gravest = if token.is_some() { Severity::Error } else { Severity::Warning };
            self.report(softened(bare, bare.instead_of("HTTP 401")).at_most(gravest));
        }
        let forged = token
            .and_then(with_other_signature)
            .map(|forged| ("with a token whose signature is wrong", forged));
        let mut bad: Vec<_> =
            [("with a made-up token", MADE_UP_TOKEN.to_owned())].into_iter().chain(forged).collect();
        if is_oauth {
            bad.extend(
                self.odd("an expired token", &OddToken::Expired)
                    .await
                    .map(|token| ("with an expired token", token)),
            );
        }
        let other_audience = match is_oauth {
            true => self.odd(rule::AUDIENCE_CHECKED.id, &OddToken::OtherAudience).await,
            false => None,
        };
        // A server may look at the token as a session opens in another way than within one.
        let opening = self.opening_lock(ask).await;
        let known = self.out.findings.len();
        for lock in [lock].into_iter().chain(&opening) {
            if !self.try_bad_tokens(lock, &bad, is_oauth).await {
                return;
            }
            if let Some(other) = other_audience.clone() {
                let what = "with a token for another resource";
                self.expect_refusal(&rule::AUDIENCE_CHECKED, &lock.ask, what, Presented::Bearer(other)).await;
            }
            if self.out.findings.len() > known {
                break;
            }
        }
        let Some(token) = token.filter(|_| is_oauth) else { return };
        self.probe_scope(ask, bare).await;
        if options.probes_query_token {
            let what = "with the token only in its URL";
            self.expect_refusal(&rule::QUERY_TOKEN_IGNORED, ask, what, Presented::InQuery(token.into()))
                .await;
        } else {
            self.out.left_out.push((
                rule::QUERY_TOKEN_IGNORED.id,
                "it puts the token in a URL, so it takes --probe-query-token".into(),
            ));
        }
    }

    /// `initialize`, if that takes a token too and is not the request that is `tried` already.
    async fn opening_lock(&mut self, tried: &Ask) -> Option<Lock> {
        if self.known.revision.is_stateless() || !self.is_http() || tried.subject() == "initialize" {
            return None;
        }
        let ask = self.initialize("", self.known.revision.as_str());
        let bare = self.send_with(&rule::NO_TOKEN_401, &ask, "without a token", Presented::Nothing).await?;
        bare.heard.head.as_deref().is_some_and(HttpHead::wants_credentials).then_some(Lock { ask, bare })
    }

    /// `false` once one is served: a server that takes a made-up token takes the others for the same reason.
    async fn try_bad_tokens(
        &mut self,
        Lock { ask, bare }: &Lock,
        bad: &[(&str, String)],
        is_oauth: bool,
    ) -> bool {
        for (what, token) in bad {
            let presented = Presented::Bearer(token.clone());
            let Some(exchange) = self.send_with(&rule::BAD_TOKEN_401, ask, what, presented).await else {
                continue;
            };
            // If it is treated as no token is, that fault has been told.
            let is_odd = is_oauth && ![Some(401), bare.heard.status()].contains(&exchange.heard.status());
            if is_served(&exchange.heard) || is_odd {
                self.report(softened(&exchange, exchange.instead_of("HTTP 401")).distinct());
            }
            if is_served(&exchange.heard) {
                return false;
            }
        }
        true
    }

    /// A token that cannot be had is noted as not checked.
    pub async fn odd(&mut self, name: &'static str, kind: &OddToken) -> Option<String> {
        let token = self.access()?.odd_token(kind).await;
        token.map_err(|why| self.out.left_out.push((name, why))).ok()
    }

    async fn expect_refusal(&mut self, rule: &'static Rule, ask: &Ask, what: &str, presented: Presented) {
        if rule.revisions.contains(&self.known.revision)
            && let Some(exchange) = self.send_with(rule, ask, what, presented).await
            && is_served(&exchange.heard)
        {
            self.report(exchange.finding(format!("{} was served", exchange.ask.what)));
        }
    }

    async fn probe_scope(&mut self, ask: &Ask, bare: &Exchange) {
        let rule = &rule::INSUFFICIENT_SCOPE_403;
        let Some(narrow) = self.odd(rule.id, &OddToken::Narrow).await else { return };
        let what = "with a token that lacks its scope";
        let narrow = Presented::Bearer(narrow);
        let Some(mut exchange) = self.send_with(rule, ask, what, narrow.clone()).await else { return };
        // Scopes are often asked of calls alone.
        if is_served(&exchange.heard)
            && ask.subject() != "tools/call"
            && let Some(call) = self.working_call()
        {
            exchange = self.send_with(rule, &call, what, narrow).await.unwrap_or(exchange);
        }
        let challenge_of =
            |exchange: &Exchange| exchange.heard.head.as_ref().and_then(|head| head.bearer_challenge());
        let is_advice = self.known.revision >= Revision::V2025_11_25;
        match exchange.heard.status() {
            Some(403) if is_advice => {
                let challenge = challenge_of(&exchange).unwrap_or_default();
                let wanted =
                    [("error", Some("insufficient_scope")), ("scope", None), ("resource_metadata", None)];
                let missing = wanted.into_iter().filter(|(name, value)| {
                    challenge.get(name).is_none_or(|got| value.is_some_and(|value| value != got))
                });
                let missing: Vec<_> = missing
                    .map(|(name, value)| {
                        value.map_or(format!("`{name}`"), |value| format!("`{name}={value}`"))
                    })
                    .collect();
                let headers = exchange.heard.head.iter().flat_map(|head| head.challenges());
                let shown: Vec<_> = headers
                    .map(|header| format!("< WWW-Authenticate: {}", text::clip(header, 300)))
                    .collect();
                let exchange = exchange.under(&rule::INSUFFICIENT_SCOPE_CHALLENGE);
                let finding =
                    exchange.finding(format!("the 403 for a missing scope has no {}", missing.join(" or ")));
                self.out.findings.extend((!missing.is_empty()).then(|| finding.showing_all(shown)));
            }
            Some(403) => {}
            _ if !is_served(&exchange.heard) => {
                let gravest = if is_advice { Severity::Warning } else { Severity::Error };
                self.report(softened(&exchange, exchange.instead_of("HTTP 403")).at_most(gravest));
            }
            _ if challenge_of(bare).is_some_and(|challenge| !challenge.scopes().is_empty()) => {
                let message = format!("{} was served, though its 401 names a scope", exchange.ask.what);
                self.report(exchange.finding(message).at_most(Severity::Warning));
            }
            _ => self.out.left_out.push((rule.id, format!("{} needs no scope", exchange.ask.subject()))),
        }
    }
}

pub(super) fn is_served(heard: &Heard) -> bool {
    let is_stream =
        heard.head.as_ref().is_some_and(|head| head.purpose == Purpose::Listen && head.is_success());
    is_stream || heard.is_result() && heard.response().result()["isError"] != true
}

/// A tool may have failed for a reason of its own.
fn softened(exchange: &Exchange, finding: Finding) -> Finding {
    if exchange.result()["isError"] == true { finding.at_most(Severity::Warning) } else { finding }
}

/// A JWT that only a server which does not verify it will take.
fn with_other_signature(token: &str) -> Option<String> {
    let (signed, signature) =
        token.rsplit_once('.').filter(|_| token.starts_with("eyJ") && token.matches('.').count() == 2)?;
    Some(format!("{signed}.{}", "A".repeat(signature.len()))).filter(|forged| forged != token)
}
