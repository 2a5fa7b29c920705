//! Settling which authorization server gives the tokens for a server, and which scopes to ask it for.

use seatrial_client::Denial;
use seatrial_wire::{challenge::Challenge, text};

use super::{
    account::Account,
    discovery::{Issuer, Mismatch, Resource, Search, canonical, find_issuer, find_resource, is_same_issuer},
    grants::Grants,
};

const SEE_CHECK: &str = "Mend the metadata, which `seatrial check` judges. Until then, pass a token with -H 'Authorization: Bearer …'.";

pub(super) struct Provider {
    pub grants: Grants,
    /// The challenge's, or else all that the resource lists.
    pub scopes: Vec<String>,
    /// The server has published nothing, so its endpoints are a guess.
    pub is_assumed: bool,
}

impl Account {
    /// `None` for a server that shows no sign of wanting a token.
    pub async fn provider(&self) -> Result<Option<Provider>, Denial> {
        let known = self.state.lock().challenge.clone();
        let challenge = match known {
            Some(challenge) => Some(challenge),
            None => self.knock().await,
        };
        self.state.lock().challenge.clone_from(&challenge);
        let (server, search) = (&self.web.server, find_resource(&self.web, challenge.as_ref()).await);
        let is_promised =
            challenge.as_ref().is_some_and(|challenge| challenge.get("resource_metadata").is_some());
        let resource = match &search.document {
            Some(document) => {
                self.checked(document).map_err(|denial| denial.showing(search.evidence.clone()))?
            }
            None if challenge.is_none() && self.auth.issuer.is_none() => return Ok(None),
            None if is_promised && self.auth.issuer.is_none() => {
                return Err(not_found("the server's resource metadata", search));
            }
            None => {
                let issuer =
                    self.auth.issuer.clone().unwrap_or_else(|| server.origin().ascii_serialization());
                Resource { id: canonical(server), issuers: vec![issuer], scopes: Vec::new() }
            }
        };
        let may_assume = search.document.is_none() && self.auth.issuer.is_none();
        let (issuer, is_assumed) = self.choose_issuer(&resource.issuers, may_assume).await?;
        let named = challenge.map(|challenge| challenge.scopes()).filter(|scopes| !scopes.is_empty());
        let grants =
            Grants { web: self.web.clone(), mask: self.shared.mask.clone(), issuer, resource: resource.id };
        Ok(Some(Provider { grants, scopes: named.unwrap_or(resource.scopes), is_assumed }))
    }

    /// A request that changes nothing, for the challenge that it gets.
    async fn knock(&self) -> Option<Challenge> {
        let headers =
            [("content-type", "application/json"), ("accept", "application/json, text/event-stream")];
        let headers = Vec::from(headers.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let ping = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#.to_vec();
        let mut page = self.web.send(&self.web.server, headers.clone(), Some(ping)).await.ok()?;
        // The stream of HTTP+SSE takes only a GET.
        if matches!(page.status(), 404 | 405) {
            page = self.web.send(&self.web.server, headers, None).await.ok()?;
        }
        (page.status() == 401).then(|| page.head.bearer_challenge().unwrap_or_default())
    }

    fn checked(&self, document: &serde_json::Value) -> Result<Resource, Denial> {
        let unusable = |why| Denial::new(format!("the resource metadata {why}"), SEE_CHECK);
        let (mut resource, server) = (Resource::read(document).map_err(unusable)?, &self.web.server);
        if let Some(mismatch) = resource.mismatch(server) {
            let help = match mismatch {
                Mismatch::LoopbackName => format!("Use the URL as the server has it: {}", text::clip(&resource.id, 200)),
                _ => "A token for that must not go to this server. Use the URL that the server is meant to have, or mend its `resource`.".into(),
            };
            return Err(Denial::new(resource.describe_mismatch(server), help));
        }
        if let Some(wanted) = &self.auth.issuer {
            let listed = text::clip(&resource.issuers.join(", "), 300).into_owned();
            resource.issuers.retain(|issuer| is_same_issuer(issuer, wanted));
            if resource.issuers.is_empty() {
                let message = format!(
                    "the server names the authorization server {listed}, but `issuer` allows only {wanted}"
                );
                return Err(Denial::new(message, "If the server has moved, change `issuer` (--issuer)."));
            }
        }
        Ok(resource)
    }

    /// The first that publishes its metadata, and whether its endpoints are only assumed.
    async fn choose_issuer(&self, listed: &[String], may_assume: bool) -> Result<(Issuer, bool), Denial> {
        let mut first_denial = None;
        for id in listed {
            let (search, name) = (find_issuer(&self.web, id).await, text::clip(id, 200));
            let denial = match search.document.clone().map(Issuer) {
                Some(issuer) if !issuer.is(id) => {
                    let message = format!(
                        "the metadata of {name} is that of another issuer, `{}`",
                        text::clip(issuer.id(), 200)
                    );
                    Denial::new(message, SEE_CHECK).showing(search.evidence)
                }
                Some(issuer) if issuer.endpoint("token_endpoint").is_none() => {
                    Denial::new(format!("the metadata of {name} has no `token_endpoint`"), SEE_CHECK)
                        .showing(search.evidence)
                }
                Some(issuer) => return Ok((issuer, false)),
                None if may_assume && !search.is_doubtful => return Ok((Issuer::assumed_at(id), true)),
                None => not_found(&format!("the metadata of the authorization server {name}"), search),
            };
            first_denial.get_or_insert(denial);
        }
        Err(first_denial.unwrap_or_else(|| not_found("an authorization server", Search::default())))
    }
}

fn not_found(what: &str, search: Search) -> Denial {
    let (how, help) = match search.is_doubtful {
        true => (
            "could not be fetched",
            "See that it is up, and that this machine reaches it. One on a private network or without TLS has to be named with --issuer.",
        ),
        false => ("was not found", SEE_CHECK),
    };
    Denial::new(format!("{what} {how}"), help).showing(search.evidence)
}
