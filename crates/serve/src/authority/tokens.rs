//! Issuing tokens, good and bad, and taking them back.

use std::time::{Instant, SystemTime};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Authority,
    clients::Caller,
    form::{Form, Refusal, refuse},
    ledger::{Grant, Ticket, random},
};
use crate::http::Request;

/// An expired token is older than any server's allowance for clocks.
const LONG_AGO: f64 = 3600.0;
const KINDS: &str = "valid, expired, wrong-audience, wrong-scope or other-user";

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

impl Authority {
    pub(super) fn token(&self, request: &Request, form: &Form, issuer: &str) -> Result<Value, Refusal> {
        let (kind, caller) = (form.need("grant_type")?, self.authenticate(request, form, issuer)?);
        let grant = match kind {
            "authorization_code" => self.redeem(form, &caller, "code")?,
            "refresh_token" => self.redeem(form, &caller, "refresh_token")?,
            "client_credentials" if caller.has_proof => self.grant(&caller.id, &caller.id, form)?,
            "client_credentials" => {
                return refuse("invalid_client", "client credentials take a secret or a signed assertion");
            }
            other => return refuse("unsupported_grant_type", format!("there is no grant `{other}`")),
        };
        let scopes =
            form.scopes().filter(|_| kind == "refresh_token").unwrap_or_else(|| grant.scopes.clone());
        let mut response = self.access_token(&Grant { scopes, ..grant.clone() }, issuer, now());
        let audience = grant.resource.as_deref().unwrap_or("no `resource`, so it has no audience");
        self.say(&format!(
            "{kind}: a token for {} with the scope `{}`, for {audience}",
            caller.id,
            response["scope"].as_str().unwrap_or_default()
        ));
        if kind != "client_credentials" {
            let (token, expires) = (random("mock-refresh-"), Instant::now() + self.settings.refresh_lifetime);
            response["refresh_token"] = json!(token);
            let mut ledger = self.ledger.lock();
            ledger.make_room();
            ledger.refresh_tokens.insert(
                token,
                Ticket { grant, expires, is_spent: false, challenge: String::new(), redirect_uri: None },
            );
        }
        Ok(response)
    }

    /// `field` holds a code or a refresh token. One that is used twice takes its whole grant with it.
    fn redeem(&self, form: &Form, caller: &Caller, field: &str) -> Result<Grant, Refusal> {
        let (ledger, is_code) = (&mut *self.ledger.lock(), field == "code");
        let tickets = if is_code { &mut ledger.codes } else { &mut ledger.refresh_tokens };
        let Some(ticket) =
            tickets.get_mut(form.need(field)?).filter(|ticket| ticket.grant.client == caller.id)
        else {
            return refuse("invalid_grant", format!("this client was given no such {field}"));
        };
        let (grant, proof) = (
            &ticket.grant,
            form.get("code_verifier").map(|verifier| BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))),
        );
        let resource = form.get("resource").map(str::to_owned);
        let problem = match () {
            () if ledger.revoked.contains(&grant.id) => "has been revoked",
            () if ticket.is_spent => {
                ledger.revoked.insert(grant.id.clone());
                "has been used already, so all tokens of its grant are now revoked"
            }
            () if ticket.expires <= Instant::now() => "has expired",
            () if is_code && proof.as_ref() != Some(&ticket.challenge) => {
                "does not go with this `code_verifier`"
            }
            () if ticket
                .redirect_uri
                .as_deref()
                .zip(form.get("redirect_uri"))
                .is_some_and(|(then, now)| then != now) =>
            {
                "was sent to another `redirect_uri`"
            }
            () if grant.resource.is_some() && resource.is_some() && grant.resource != resource => {
                return refuse("invalid_target", "`resource` is not the one that was authorized");
            }
            () if !is_code
                && form.scopes().into_iter().flatten().any(|scope| !grant.scopes.contains(&scope)) =>
            {
                return refuse("invalid_scope", "a refresh cannot add a scope");
            }
            () => {
                ticket.is_spent = true;
                return Ok(Grant { resource: grant.resource.clone().or(resource), ..grant.clone() });
            }
        };
        refuse("invalid_grant", format!("the {field} {problem}"))
    }

    /// A JWT as RFC 9068 has it.
    fn access_token(&self, grant: &Grant, issuer: &str, issued: f64) -> Value {
        let (lifetime, scope) = (self.settings.token_lifetime.as_secs_f64().ceil(), grant.scopes.join(" "));
        let mut claims = json!({
            "iss": issuer, "sub": grant.subject, "client_id": grant.client, "scope": scope,
            "iat": issued as u64, "exp": (issued + lifetime).ceil() as u64, "jti": random(""), "sid": grant.id,
        });
        if let Some(resource) = &grant.resource {
            claims["aud"] = json!(resource);
        }
        json!({"access_token": self.signer.sign(&claims), "token_type": "Bearer", "expires_in": lifetime as u64, "scope": scope})
    }

    /// `like` is a token of ours, whose user and client the new one is to have.
    pub(super) fn mint(&self, form: &Form, issuer: &str) -> Result<Value, Refusal> {
        let like = form.get("like").and_then(|token| self.signer.verified(token)).unwrap_or_default();
        let subject = form.get("sub").or(like["sub"].as_str()).unwrap_or(&self.settings.user);
        let (kind, mut issued) = (form.get("kind").unwrap_or("valid"), now());
        let mut grant = self.grant(like["client_id"].as_str().unwrap_or("minted"), subject, form)?;
        form.need("resource")?;
        match kind {
            "valid" => {}
            "expired" => issued -= self.settings.token_lifetime.as_secs_f64() + LONG_AGO,
            "wrong-audience" => grant.resource = Some("https://other-resource.invalid/mcp".into()),
            "wrong-scope" => grant.scopes = vec!["seatrial:nothing".into()],
            "other-user" => grant.subject = format!("not-{subject}"),
            _ => return refuse("invalid_request", format!("`kind` is {KINDS}")),
        }
        self.say(&format!("minted a token: {kind}"));
        Ok(self.access_token(&grant, issuer, issued))
    }

    /// An unknown token is no error (RFC 7009).
    pub(super) fn revoke(&self, form: &Form) -> Result<(), Refusal> {
        let (token, mut ledger) = (form.need("token")?, self.ledger.lock());
        let own_id = || self.signer.verified(token)?["jti"].as_str().map(str::to_owned);
        if let Some(id) =
            ledger.refresh_tokens.get(token).map(|ticket| ticket.grant.id.clone()).or_else(own_id)
        {
            ledger.revoked.insert(id);
            self.say("revoked a token");
        }
        Ok(())
    }

    /// Only an access token is ever active, so that a server cannot mistake a refresh token for one.
    pub(super) fn introspect(&self, token: &str) -> Value {
        let is_active = |claims: &Value| {
            let is_revoked =
                |key: &&str| self.ledger.lock().revoked.contains(claims[*key].as_str().unwrap_or_default());
            claims["exp"].as_f64().is_some_and(|end| end > now()) && !["jti", "sid"].iter().any(is_revoked)
        };
        let Some(mut claims) = self.signer.verified(token).filter(is_active) else {
            return json!({"active": false});
        };
        (claims["active"], claims["token_type"]) = (json!(true), json!("Bearer"));
        claims
    }
}
