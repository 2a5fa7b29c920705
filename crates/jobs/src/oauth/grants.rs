//! The grants of OAuth. rmcp makes the requests, and they go over our own connections.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, ClientCredentialsConfig, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
    StoredCredentials,
};
use seatrial_client::Page;
use seatrial_wire::{mask::Mask, text};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::{
    discovery::Issuer,
    proof::METHODS,
    store::{Client, Tokens, now},
    web::{Web, quote},
};

const SECRET_FIELDS: [&str; 3] = ["code", "code_verifier", "client_assertion"];

/// One authorization server, asked about one resource.
#[derive(Clone)]
pub(super) struct Grants {
    pub web: Arc<Web>,
    pub mask: Arc<Mask>,
    pub issuer: Issuer,
    pub resource: String,
}

/// Why the authorization server gave no token.
pub(super) struct Refused {
    /// OAuth's own, such as `invalid_grant`. `None` where it gave no orderly answer.
    pub code: Option<String>,
    pub said: String,
    pub evidence: Vec<String>,
}

/// A login that waits for the browser to come back.
pub(super) struct Authorization {
    pub url: Url,
    pub state: String,
    flow: Flow,
}

struct Flow {
    manager: AuthorizationManager,
    line: Arc<Line>,
    scopes: Vec<String>,
}

/// Keeps the last answer whole, since rmcp's errors do not tell a refusal from an outage.
struct Line {
    grants: Grants,
    client: Client,
    last: Mutex<Option<(Url, Result<Page, String>)>>,
}

impl From<AuthError> for Refused {
    fn from(error: AuthError) -> Self {
        Self { code: None, said: error.to_string(), evidence: Vec::new() }
    }
}

impl Refused {
    fn of(url: &Url, outcome: &Result<Page, String>, lacking: &str) -> Self {
        let json = outcome.as_ref().map(Page::json).unwrap_or_default();
        let is_orderly = outcome.as_ref().is_ok_and(|page| page.status() < 500 && page.status() != 429);
        let code =
            json["error"].as_str().filter(|_| is_orderly).map(|code| text::clip(code, 60).into_owned());
        let said = match (outcome, &code, json["error_description"].as_str()) {
            (Err(why), ..) => why.clone(),
            (_, Some(code), Some(more)) => format!("{code} ({})", text::clip(more, 200)),
            (_, Some(code), None) => code.clone(),
            (Ok(page), ..) if page.head.is_success() => format!("its answer has no {lacking}"),
            (Ok(page), ..) => format!("HTTP {}", page.status()),
        };
        // A success that we cannot use may still hold a token.
        let shown = if outcome.as_ref().is_ok_and(|page| page.head.is_success()) { 1 } else { 2 };
        Self { code, said, evidence: quote("POST", url, outcome)[..shown].to_vec() }
    }
}

impl Grants {
    async fn flow(&self, client: &Client, scopes: &[String]) -> Result<Flow, Refused> {
        let line = Arc::new(Line { grants: self.clone(), client: client.clone(), last: Mutex::default() });
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(&self.resource, line.clone()).await?;
        let (mut metadata, document) = (AuthorizationMetadata::default(), &self.issuer.0);
        metadata.token_endpoint = document["token_endpoint"].as_str().unwrap_or_default().to_owned();
        // rmcp wants one even of a server that has only client credentials.
        metadata.authorization_endpoint =
            document["authorization_endpoint"].as_str().unwrap_or(&metadata.token_endpoint).to_owned();
        metadata.issuer = Some(self.issuer.id().to_owned());
        // Basic is the default of RFC 8414.
        let methods = client.method.as_ref().map(|method| json!([method])).or(document.get(METHODS).cloned());
        metadata.additional_fields.insert(METHODS.into(), methods.unwrap_or(json!(["client_secret_basic"])));
        manager.set_metadata(metadata);
        Ok(Flow { manager, line, scopes: scopes.to_vec() })
    }

    async fn flow_of_user(
        &self,
        client: &Client,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Flow, Refused> {
        let (mut flow, config) =
            (self.flow(client, scopes).await?, OAuthClientConfig::new(&client.id, redirect_uri));
        flow.manager
            .configure_client(client.secret.iter().fold(config, OAuthClientConfig::with_client_secret))?;
        Ok(flow)
    }

    pub async fn client_credentials(
        &self,
        config: &ClientCredentialsConfig,
        scopes: &[String],
    ) -> Result<Tokens, Refused> {
        let client = match config {
            ClientCredentialsConfig::ClientSecret { client_id, client_secret, .. } => {
                Client { id: client_id.clone(), secret: Some(client_secret.clone()), method: None }
            }
            _ => Client::default(),
        };
        let mut flow = self.flow(&client, scopes).await?;
        flow.manager.configure_client_credentials(config)?;
        // rmcp's future for this grant cannot move between threads, so it gets one to itself.
        let (runtime, config) = (tokio::runtime::Handle::current(), config.clone());
        let exchange =
            move || flow.tokens(runtime.block_on(flow.manager.exchange_client_credentials(&config)).err());
        tokio::task::spawn_blocking(exchange)
            .await
            .map_err(|error| AuthError::InternalError(error.to_string()))?
    }

    pub async fn refresh(
        &self,
        client: &Client,
        refresh_token: &str,
        scopes: &[String],
    ) -> Result<Tokens, Refused> {
        let (mut flow, store) =
            (self.flow_of_user(client, &self.resource, scopes).await?, InMemoryCredentialStore::new());
        let held = serde_json::from_value(
            json!({"access_token": "", "token_type": "bearer", "refresh_token": refresh_token}),
        );
        let stored = StoredCredentials::new(client.id.clone(), held.ok(), Vec::new(), None);
        store.save(stored.with_issuer(Some(self.issuer.id().to_owned()))).await?;
        flow.manager.set_credential_store(store);
        let tokens = flow.tokens(flow.manager.refresh_token().await.err())?;
        Ok(Tokens { refresh_token: tokens.refresh_token.or(Some(refresh_token.to_owned())), ..tokens })
    }

    pub async fn authorize(
        &self,
        client: &Client,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Authorization, Refused> {
        let flow = self.flow_of_user(client, redirect_uri, scopes).await?;
        let url = flow
            .manager
            .get_authorization_url(&scopes.iter().map(String::as_str).collect::<Vec<_>>())
            .await?;
        let mut url = Url::parse(&url).map_err(AuthError::from)?;
        url.set_query(Some(&self.with_exact_resource(url.query().unwrap_or_default().as_bytes())));
        let state =
            url.query_pairs().filter(|(name, _)| name == "state").last().unwrap_or_default().1.into_owned();
        Ok(Authorization { url, state, flow })
    }

    /// rmcp adds a slash to a bare origin, and audiences are compared as text.
    fn with_exact_resource(&self, form: &[u8]) -> String {
        let fields = form_urlencoded::parse(form).map(|(name, value)| {
            let value = if name == "resource" { self.resource.as_str().into() } else { value };
            (name, value)
        });
        form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
    }

    pub async fn register(
        &self,
        endpoint: &Url,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Client, Refused> {
        let mut methods = ["none", "client_secret_basic", "client_secret_post"].into_iter();
        let method =
            methods.find(|method| self.issuer.lists(METHODS, method) == Some(true)).unwrap_or("none");
        let mut asked = json!({
            "client_name": "seatrial", "application_type": "native", "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"], "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if !scopes.is_empty() {
            asked["scope"] = scopes.join(" ").into();
        }
        let headers = ["content-type", "accept"].map(|name| (name.to_owned(), "application/json".to_owned()));
        let outcome = self.web.send(endpoint, headers.into(), Some(asked.to_string().into())).await;
        let given =
            outcome.as_ref().ok().filter(|page| page.head.is_success()).map(Page::json).unwrap_or_default();
        let id = given["client_id"].as_str().ok_or_else(|| Refused::of(endpoint, &outcome, "client_id"))?;
        let method =
            given["token_endpoint_auth_method"].as_str().or(Some(method).filter(|method| *method != "none"));
        let secret =
            given["client_secret"].as_str().filter(|secret| !secret.is_empty() && method != Some("none"));
        secret.iter().for_each(|secret| self.mask.learn(secret));
        Ok(Client { id: id.to_owned(), secret: secret.map(str::to_owned), method: method.map(str::to_owned) })
    }

    /// `kind` is `access_token` or `refresh_token`.
    pub async fn revoke(
        &self,
        endpoint: &Url,
        client: &Client,
        kind: &str,
        token: &str,
    ) -> Result<(), Refused> {
        match self.post_as(client, endpoint, &[("token", token), ("token_type_hint", kind)]).await {
            Ok(page) if page.head.is_success() => Ok(()),
            outcome => Err(Refused::of(endpoint, &outcome, "")),
        }
    }
}

impl Authorization {
    pub async fn finish(self, code: &str) -> Result<Tokens, Refused> {
        self.flow.tokens(self.flow.manager.exchange_code_for_token(code, &self.state).await.err())
    }
}

impl Flow {
    /// `error` is rmcp's, which counts only if it sent nothing.
    fn tokens(&self, error: Option<AuthError>) -> Result<Tokens, Refused> {
        let Some((url, outcome)) = self.line.last.lock().take() else {
            return Err(error.unwrap_or(AuthError::AuthorizationRequired).into());
        };
        let json =
            outcome.as_ref().ok().filter(|page| page.head.is_success()).map(Page::json).unwrap_or_default();
        let tokens = read_tokens(&json, &self.line.grants.mask)
            .ok_or_else(|| Refused::of(&url, &outcome, "bearer token"))?;
        Ok(if json["scope"].is_string() { tokens } else { Tokens { scopes: self.scopes.clone(), ..tokens } })
    }
}

/// As providers really write them: `expires_in` may be text, and `token_type` missing.
pub(super) fn read_tokens(json: &Value, mask: &Mask) -> Option<Tokens> {
    let secret =
        |name: &str| json[name].as_str().filter(|token| !token.is_empty()).inspect(|token| mask.learn(token));
    let (access_token, refresh_token, obtained_at) = (secret("access_token"), secret("refresh_token"), now());
    let is_bearer = !json["token_type"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("dpop"));
    let access_token =
        access_token.filter(|token| is_bearer && token.bytes().all(|byte| byte.is_ascii_graphic()))?;
    let seconds = json["expires_in"].as_f64().or_else(|| json["expires_in"].as_str()?.parse().ok());
    let stated = seconds
        .filter(|seconds| *seconds > 0.0)
        .map(|seconds| obtained_at.saturating_add((seconds * 1000.0) as u64));
    Some(Tokens {
        access_token: access_token.to_owned(),
        refresh_token: refresh_token.map(str::to_owned),
        scopes: json["scope"].as_str().unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
        obtained_at,
        expires_at: stated.or_else(|| expiry_in(access_token).filter(|end| *end > obtained_at)),
    })
}

/// Of a JWT, unverified: it only decides when to renew.
fn expiry_in(token: &str) -> Option<u64> {
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    claims["exp"].as_u64()?.checked_mul(1000)
}

impl OAuthHttpClient for Line {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let (head, body) = request.request.into_parts();
            let (url, form) = (Url::parse(&head.uri.to_string())?, self.grants.with_exact_resource(&body));
            let fields: Vec<_> = form_urlencoded::parse(form.as_bytes()).collect();
            let mut fields: Vec<_> =
                fields.iter().map(|(name, value)| (name.as_ref(), value.as_ref())).collect();
            let secrets = fields.iter().filter(|(name, _)| SECRET_FIELDS.contains(name));
            secrets.for_each(|(_, secret)| self.grants.mask.learn(secret));
            // A client with a key is known by its assertion, and any other is put in as the server wants it.
            fields.retain(|(name, _)| {
                self.client.id.is_empty() || !["client_id", "client_secret"].contains(name)
            });
            let outcome = self.grants.post_as(&self.client, &url, &fields).await;
            *self.last.lock() = Some((url, outcome.clone()));
            let page = outcome?;
            Ok(http::Response::builder().status(page.status()).body(page.body)?)
        })
    }
}
