//! `mock-auth`: an authorization server for tests, which gives a token to whoever asks.

mod clients;
mod consent;
mod form;
mod gate;
pub(crate) mod ledger;
#[cfg_attr(not(feature = "signing"), path = "no_signer.rs")]
mod signer;
mod tokens;

use std::{net::SocketAddr, time::Duration};

use hyper::Method;
use parking_lot::Mutex;
use seatrial_engine::files::Mistake;
use seatrial_jobs::oauth::MINT_ENDPOINT;
use seatrial_report::{Event, Listener};
use serde_json::{Value, json};

pub use self::{
    clients::KnownClient,
    gate::{Gate, RequiredScope},
    signer::PublicKey,
};
use self::{
    form::{Form, json_response},
    ledger::Ledger,
    signer::Signer,
};
use crate::http::{
    Door, Request, Site,
    reply::{self, Reply, Response},
};

pub const WARNING: &str = "for tests only: it gives a token to whoever asks";
const MAX_BODY_BYTES: usize = 1 << 20;

pub struct Settings {
    /// Without it, the origin that each request names.
    pub issuer: Option<String>,
    /// With none, any client is taken, with any secret.
    pub clients: Vec<KnownClient>,
    /// With none, any scope is granted.
    pub scopes: Vec<String>,
    pub user: String,
    pub token_lifetime: Duration,
    pub refresh_lifetime: Duration,
}

pub struct Authority {
    settings: Settings,
    signer: Signer,
    ledger: Mutex<Ledger>,
    listener: Listener,
}

impl Authority {
    pub fn new(settings: Settings, listener: Listener) -> Result<Self, Mistake> {
        Ok(Self {
            settings,
            signer: Signer::generate().map_err(Mistake::new)?,
            ledger: Mutex::default(),
            listener,
        })
    }

    /// Returns only if it cannot listen.
    pub async fn serve(self, address: SocketAddr, allowed_hosts: &[String]) -> Result<(), Mistake> {
        let door = Door::bind(address, allowed_hosts)?;
        self.say(&format!("listening on http://{}", door.address));
        self.say(&format!("this authorization server is {WARNING}"));
        door.serve(self, |connection| drop(tokio::spawn(connection))).await;
        Ok(())
    }

    fn say(&self, line: &str) {
        (self.listener)(Event::Said { line });
    }

    /// `None` for a path that is not one of its own.
    fn route(&self, request: &Request) -> Option<Response> {
        let (issuer, form) =
            (self.settings.issuer.clone().unwrap_or_else(|| request.origin()), Form::of(request));
        let path = request.head.uri.path();
        let is_metadata = ["oauth-authorization-server", "openid-configuration"]
            .iter()
            .any(|name| path.strip_prefix("/.well-known/") == Some(name));
        let outcome = match (&request.head.method, path) {
            (&Method::GET, _) if is_metadata => Ok((200, self.metadata(&issuer))),
            (&Method::GET, "/jwks") => Ok((200, self.signer.key_set())),
            (&Method::GET | &Method::POST, "/authorize") => match self.authorize(&form, &issuer) {
                Ok(location) => {
                    return Some(reply::respond(302, [("location", location.as_str())], reply::whole("")));
                }
                Err(refusal) => Err(refusal),
            },
            (&Method::POST, "/register") => self.register(request).map(|client| (201, client)),
            (&Method::POST, "/token") => self.token(request, &form, &issuer).map(|tokens| (200, tokens)),
            (&Method::POST, "/revoke") => self.revoke(&form).map(|()| (200, json!({}))),
            (&Method::POST, "/introspect") => form.need("token").map(|token| (200, self.introspect(token))),
            (&Method::POST, "/mint") => self.mint(&form, &issuer).map(|tokens| (200, tokens)),
            (&Method::OPTIONS, _) => Ok((200, json!({}))),
            (_, "/register" | "/token" | "/revoke" | "/introspect" | "/mint") => {
                return Some(reply::empty(405));
            }
            _ => return None,
        };
        let (status, body) = outcome.unwrap_or_else(|refusal| {
            self.say(&format!("{path} refused a request: {}: {}", refusal.code, refusal.why));
            (refusal.status(), json!({"error": refusal.code, "error_description": refusal.why}))
        });
        Some(json_response(request, status, &body))
    }

    fn metadata(&self, issuer: &str) -> Value {
        let at = |path: &str| format!("{}/{path}", issuer.trim_end_matches('/'));
        let methods = ["none", "client_secret_basic", "client_secret_post", "private_key_jwt"];
        let mut metadata = json!({
            "issuer": issuer,
            "authorization_endpoint": at("authorize"),
            "token_endpoint": at("token"),
            "registration_endpoint": at("register"),
            "revocation_endpoint": at("revoke"),
            "introspection_endpoint": at("introspect"),
            "jwks_uri": at("jwks"),
            MINT_ENDPOINT: at("mint"),
            "seatrial_warning": WARNING,
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": methods,
            "token_endpoint_auth_signing_alg_values_supported": ["RS256", "ES256", "ES384"],
            "revocation_endpoint_auth_methods_supported": methods,
            "client_id_metadata_document_supported": true,
            "authorization_response_iss_parameter_supported": true,
            // OpenID discovery requires these two, though no ID token is issued.
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
        });
        if !self.settings.scopes.is_empty() {
            metadata["scopes_supported"] = self.settings.scopes.clone().into();
        }
        metadata
    }
}

impl Site for Authority {
    fn max_body_bytes(&self) -> usize {
        MAX_BODY_BYTES
    }

    async fn answer(&self, request: Request) -> Reply {
        let signpost = || {
            let words =
                format!("seatrial mock-auth, {WARNING}. See /.well-known/oauth-authorization-server.\n");
            let status = if request.head.uri.path() == "/" { 200 } else { 404 };
            reply::respond(status, [("content-type", "text/plain; charset=utf-8")], reply::whole(words))
        };
        Ok(self.route(&request).unwrap_or_else(signpost))
    }
}
