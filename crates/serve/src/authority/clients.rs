//! Which clients there are, and how they prove it.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use percent_encoding::percent_decode_str;
use seatrial_client::is_loopback;
use serde_json::{Value, json};
use url::Url;

use super::{
    Authority, PublicKey,
    form::{Form, Refusal, refuse},
    ledger::random,
};
use crate::http::Request;

#[derive(Clone, Default)]
pub struct KnownClient {
    pub id: String,
    pub secret: Option<String>,
    pub key: Option<PublicKey>,
    /// With none, any on this machine.
    pub redirect_uris: Vec<String>,
}

/// Who has sent a request.
pub(super) struct Caller {
    pub id: String,
    pub has_proof: bool,
}

impl KnownClient {
    /// On loopback the port is the client's to choose (RFC 8252).
    pub(super) fn may_redirect_to(&self, uri: &Url) -> bool {
        let is_same = |known: Url| {
            known == *uri || is_loopback(uri) && (known.host(), known.path()) == (uri.host(), uri.path())
        };
        self.redirect_uris.is_empty() && is_loopback(uri)
            || self.redirect_uris.iter().any(|known| Url::parse(known).is_ok_and(is_same))
    }
}

impl Authority {
    /// `None` for one that is taken on its word. A metadata document's URL is not fetched.
    pub(super) fn client(&self, id: &str) -> Result<Option<KnownClient>, Refusal> {
        let named = self.settings.clients.iter().find(|client| client.id == id).cloned();
        match named.or_else(|| self.ledger.lock().clients.get(id).cloned()) {
            None if self.settings.clients.is_empty() => Ok(None),
            None if id.starts_with("https://") => {
                Ok(Some(KnownClient { id: id.into(), ..KnownClient::default() }))
            }
            None => refuse("invalid_client", format!("there is no client `{id}`")),
            known => Ok(known),
        }
    }

    pub(super) fn register(&self, request: &Request) -> Result<Value, Refusal> {
        let mut client = seatrial_wire::json::parse(&request.body.bytes).unwrap_or_default();
        if !client.is_object() {
            return refuse("invalid_client_metadata", "the body is not a JSON object");
        }
        let uris = client["redirect_uris"].as_array().into_iter().flatten();
        let redirect_uris: Vec<_> = uris.map(|uri| uri.as_str().unwrap_or_default().to_owned()).collect();
        let has_code_flow = client["grant_types"]
            .as_array()
            .is_none_or(|grants| grants.contains(&"authorization_code".into()));
        if has_code_flow && redirect_uris.is_empty()
            || redirect_uris.iter().any(|uri| Url::parse(uri).is_err())
        {
            return refuse("invalid_redirect_uri", "`redirect_uris` must list at least one URL");
        }
        let method =
            client["token_endpoint_auth_method"].as_str().unwrap_or("client_secret_basic").to_owned();
        if !["none", "client_secret_basic", "client_secret_post"].contains(&method.as_str()) {
            return refuse(
                "invalid_client_metadata",
                "a client that registers itself has a secret or none; --client-key gives one a key",
            );
        }
        let (id, secret) = (random("client-"), (method != "none").then(|| random("mock-secret-")));
        (client["client_id"], client["token_endpoint_auth_method"]) = (json!(id), json!(method));
        if let Some(secret) = &secret {
            (client["client_secret"], client["client_secret_expires_at"]) = (json!(secret), json!(0));
        }
        self.say(&format!("registered {id}"));
        let mut ledger = self.ledger.lock();
        ledger.make_room();
        ledger.clients.insert(id.clone(), KnownClient { id, secret, key: None, redirect_uris });
        Ok(client)
    }

    pub(super) fn authenticate(
        &self,
        request: &Request,
        form: &Form,
        issuer: &str,
    ) -> Result<Caller, Refusal> {
        let (basic, assertion) =
            (request.header("authorization").and_then(basic_credentials), form.get("client_assertion"));
        let asserted =
            assertion.and_then(claims_of).and_then(|claims| claims["sub"].as_str().map(str::to_owned));
        let id = basic.as_ref().map(|(id, _)| id.as_str()).or(asserted.as_deref()).or(form.get("client_id"));
        let Some(id) = id else { return refuse("invalid_client", "the request names no client") };
        let secret = basic
            .as_ref()
            .map(|(_, secret)| secret.as_str())
            .or(form.get("client_secret"))
            .filter(|secret| !secret.is_empty());
        let audiences = [issuer, &format!("{}/token", issuer.trim_end_matches('/'))];
        let has_proof = match self.client(id)? {
            None => secret.is_some() || asserted.is_some(),
            Some(KnownClient { key: Some(key), .. })
                if assertion.is_some_and(|assertion| key.has_signed(assertion, &audiences)) =>
            {
                true
            }
            Some(KnownClient { secret: Some(own), .. }) if secret == Some(&own) => true,
            Some(KnownClient { secret: None, key: None, .. }) => false,
            Some(_) => {
                return refuse("invalid_client", format!("the secret or the assertion of `{id}` is wrong"));
            }
        };
        Ok(Caller { id: id.to_owned(), has_proof })
    }
}

fn basic_credentials(header: &str) -> Option<(String, String)> {
    let both = String::from_utf8(BASE64_STANDARD.decode(header.strip_prefix("Basic ")?).ok()?).ok()?;
    let decoded = |part: &str| percent_decode_str(&part.replace('+', " ")).decode_utf8_lossy().into_owned();
    both.split_once(':').map(|(id, secret)| (decoded(id), decoded(secret)))
}

/// Unverified.
fn claims_of(jwt: &str) -> Option<Value> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(jwt.split('.').nth(1)?).ok()?).ok()
}
