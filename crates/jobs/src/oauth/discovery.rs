//! From a server's challenge to its resource metadata, and from that to its authorization server's.

use seatrial_client::is_loopback;
use seatrial_wire::{challenge::Challenge, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::web::{Web, quote};

/// Of those that resource metadata lists.
const MAX_ISSUERS: usize = 5;

/// What came of looking for one document in the places where it may be.
#[derive(Default)]
pub(super) struct Search {
    pub document: Option<Value>,
    /// The requests and their answers: of the one that found it, or else of all.
    pub evidence: Vec<String>,
    /// Some place could not be asked, so it may yet be there.
    pub is_doubtful: bool,
}

impl Search {
    /// A document that only `resembles` the wanted one is kept unless one that `fits` turns up.
    async fn through(
        web: &Web,
        urls: Vec<Url>,
        resembles: impl Fn(&Value) -> bool,
        fits: impl Fn(&Value) -> bool,
    ) -> Self {
        let mut search = Self::default();
        for (at, url) in urls.iter().enumerate() {
            if urls[..at].contains(url) {
                continue;
            }
            let outcome = web.get(url).await;
            let evidence = quote("GET", url, &outcome).to_vec();
            let document = outcome.as_ref().ok().filter(|page| page.status() == 200).map(|page| page.json());
            search.is_doubtful |=
                outcome.map_or(true, |page| page.head.is_unavailable() || page.status() >= 500);
            match document.filter(&resembles) {
                Some(document) if fits(&document) => {
                    return Self { document: Some(document), evidence, is_doubtful: false };
                }
                Some(document) if search.document.is_none() => {
                    (search.document, search.evidence) = (Some(document), evidence)
                }
                _ if search.document.is_none() => search.evidence.extend(evidence),
                _ => {}
            }
        }
        search
    }
}

/// With no password, query or fragment, which is how a server is named to others and in the store.
pub(super) fn canonical(server: &Url) -> String {
    format!("{}{}", server.origin().ascii_serialization(), server.path()).trim_end_matches('/').to_owned()
}

fn well_known(base: &Url, path: &str) -> Option<Url> {
    Url::parse(&format!("{}{path}", base.origin().ascii_serialization())).ok()
}

pub(super) async fn find_resource(web: &Web, challenge: Option<&Challenge>) -> Search {
    let server = &web.server;
    let named = challenge.and_then(|challenge| server.join(challenge.get("resource_metadata")?).ok());
    let usual = [server.path(), server.path().trim_end_matches('/'), ""]
        .map(|path| {
            well_known(
                server,
                &format!("/.well-known/oauth-protected-resource{}", if path == "/" { "" } else { path }),
            )
        })
        .into_iter()
        .flatten();
    let resembles =
        |document: &Value| document.get("resource").or(document.get("authorization_servers")).is_some();
    // At the first that is there, a client stops.
    Search::through(web, named.into_iter().chain(usual).collect(), resembles, |_| true).await
}

pub(super) async fn find_issuer(web: &Web, issuer: &str) -> Search {
    let Ok(url) = Url::parse(issuer) else { return Search::default() };
    let path = url.path().trim_end_matches('/');
    let paths = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let urls = paths.iter().filter_map(|path| well_known(&url, path)).collect();
    let resembles = |document: &Value| document.get("issuer").or(document.get("token_endpoint")).is_some();
    Search::through(web, urls, resembles, |document| Issuer(document.clone()).is(issuer)).await
}

/// Protected resource metadata that a client can use.
pub(super) struct Resource {
    pub id: String,
    pub issuers: Vec<String>,
    pub scopes: Vec<String>,
}

/// How a `resource` differs from the server's URL.
#[derive(PartialEq, Eq)]
pub(super) enum Mismatch {
    Origin,
    /// `localhost` for `127.0.0.1`, or the other way round.
    LoopbackName,
    Path,
}

pub(super) fn texts(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().filter_map(|item| item.as_str().map(str::to_owned)).collect()
}

impl Resource {
    /// The error follows "the resource metadata".
    pub fn read(document: &Value) -> Result<Self, &'static str> {
        let is_url =
            |text: &str| Url::parse(text).is_ok_and(|url| url.fragment().is_none() && url.has_host());
        let id = document["resource"].as_str().ok_or("has no `resource`")?;
        let mut issuers = texts(&document["authorization_servers"]);
        issuers.truncate(MAX_ISSUERS);
        match () {
            () if !is_url(id) => Err("has a `resource` that is not a URL without a fragment"),
            () if issuers.is_empty() => Err("lists no `authorization_servers`"),
            () if !issuers.iter().all(|issuer| is_url(issuer)) => {
                Err("lists an authorization server that is not a URL")
            }
            () => Ok(Self { id: id.to_owned(), issuers, scopes: texts(&document["scopes_supported"]) }),
        }
    }

    pub fn mismatch(&self, server: &Url) -> Option<Mismatch> {
        let Ok(own) = Url::parse(&self.id) else { return Some(Mismatch::Origin) };
        let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
        match () {
            () if own.origin() == server.origin() => {
                (!folder(server).starts_with(&folder(&own))).then_some(Mismatch::Path)
            }
            () if is_loopback(&own) && is_loopback(server) && own.port() == server.port() => {
                Some(Mismatch::LoopbackName)
            }
            () => Some(Mismatch::Origin),
        }
    }

    pub fn describe_mismatch(&self, server: &Url) -> String {
        format!("the resource metadata is for {}, not for {}", text::clip(&self.id, 200), canonical(server))
    }
}

/// An authorization server's metadata.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Issuer(pub Value);

impl Issuer {
    /// What revision 2025-03-26 takes an origin with no metadata to have.
    pub fn assumed_at(origin: &str) -> Self {
        let [authorize, token, register] =
            ["authorize", "token", "register"].map(|path| format!("{origin}/{path}"));
        Self(json!({
            "issuer": origin, "authorization_endpoint": authorize, "token_endpoint": token,
            "registration_endpoint": register, "code_challenge_methods_supported": ["S256"],
        }))
    }

    pub fn id(&self) -> &str {
        self.0["issuer"].as_str().unwrap_or_default()
    }

    /// URL libraries add a slash to a bare origin, which names the same document.
    pub fn is(&self, listed: &str) -> bool {
        is_same_issuer(self.id(), listed)
    }

    pub fn endpoint(&self, name: &str) -> Option<Url> {
        Url::parse(self.0[name].as_str()?).ok()
    }

    /// `None` if it has no such list.
    pub fn lists(&self, list: &str, item: &str) -> Option<bool> {
        Some(self.0[list].as_array()?.contains(&item.into()))
    }

    pub fn has_code_flow(&self) -> bool {
        self.lists("grant_types_supported", "authorization_code").unwrap_or(true)
            && self.0["authorization_endpoint"].is_string()
    }

    pub fn has_pkce(&self) -> bool {
        self.lists("code_challenge_methods_supported", "S256") == Some(true)
    }

    pub fn takes_metadata_documents(&self) -> bool {
        self.0["client_id_metadata_document_supported"] == true
    }

    pub fn promises_iss(&self) -> bool {
        self.0["authorization_response_iss_parameter_supported"] == true
    }
}

pub(super) fn is_same_issuer(one: &str, other: &str) -> bool {
    let is_origin = Url::parse(one).is_ok_and(|url| url.path() == "/");
    one == other || is_origin && one.trim_end_matches('/') == other.trim_end_matches('/')
}
