//! `mock --require-auth`: the part that a protected server plays.

use std::{str::FromStr, time::Duration};

use hyper::Method;
use seatrial_client::Errand;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};
use wildmatch::WildMatch;

use super::{Authority, WARNING, form::json_response};
use crate::http::{
    Request,
    reply::{self, Response},
};

const METADATA: &str = "/.well-known/oauth-protected-resource";
const USUAL_SCOPE: &str = "mcp";
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct RequiredScope {
    /// Without it, every request needs the scope.
    tools: Option<WildMatch>,
    scope: String,
}

impl FromStr for RequiredScope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (tools, scope) =
            text.split_once('=').map_or((None, text), |(tools, scope)| (Some(WildMatch::new(tools)), scope));
        match !scope.is_empty()
            && scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        {
            true => Ok(Self { tools, scope: scope.to_owned() }),
            false => Err("expected SCOPE or TOOL=SCOPE, with no space or quote in the scope".into()),
        }
    }
}

enum Issuer {
    /// It shares the mock's port.
    Own(Box<Authority>),
    /// A `mock-auth` that runs by itself.
    Other(Url),
}

pub struct Gate {
    issuer: Issuer,
    scopes: Vec<RequiredScope>,
}

impl Gate {
    pub fn with_own(authority: Authority, scopes: Vec<RequiredScope>) -> Self {
        Self::new(Issuer::Own(authority.into()), scopes)
    }

    pub fn behind(issuer: Url, scopes: Vec<RequiredScope>) -> Self {
        Self::new(Issuer::Other(issuer), scopes)
    }

    fn new(issuer: Issuer, mut scopes: Vec<RequiredScope>) -> Self {
        if scopes.iter().all(|required| required.tools.is_some()) {
            scopes.insert(0, RequiredScope { tools: None, scope: USUAL_SCOPE.into() });
        }
        Self { issuer, scopes }
    }

    pub(crate) fn describe(&self) -> String {
        match &self.issuer {
            Issuer::Own(_) => format!(
                "requests need a token from the authorization server on the same port, which is {WARNING}"
            ),
            Issuer::Other(url) => format!("requests need a token from {url}"),
        }
    }

    /// `None` lets the request through. `endpoint` is the path by which clients know what it is for.
    pub(crate) async fn intercept(&self, request: &Request, endpoint: &str) -> Option<Response> {
        let (origin, path) = (request.origin(), request.head.uri.path());
        if let Some(endpoint) = path.strip_prefix(METADATA).filter(|_| request.head.method == Method::GET) {
            return Some(json_response(request, 200, &self.metadata(&origin, endpoint)));
        }
        if let Issuer::Own(authority) = &self.issuer
            && let Some(response) = authority.route(request)
        {
            return Some(response);
        }
        if path.starts_with("/.well-known/") {
            return None;
        }
        let (needed, endpoint) = (self.needed(request), endpoint.trim_end_matches('/'));
        let (status, error) =
            match self.judge(request, &[format!("{origin}{endpoint}"), origin.clone()], &needed).await {
                Ok(verdict) => verdict?,
                Err(why) => {
                    return Some(reply::refusal(
                        503,
                        &format!("seatrial: the authorization server cannot be asked: {why}"),
                    ));
                }
            };
        let error = error.map(|error| format!("error=\"{error}\", ")).unwrap_or_default();
        let challenge = format!(
            r#"Bearer {error}scope="{}", resource_metadata="{origin}{METADATA}{endpoint}""#,
            needed.join(" ")
        );
        Some(reply::respond(status, [("www-authenticate", challenge.as_str())], reply::whole("")))
    }

    fn metadata(&self, origin: &str, endpoint: &str) -> Value {
        let issuer = match &self.issuer {
            Issuer::Own(_) => origin,
            Issuer::Other(url) => url.as_str().trim_end_matches('/'),
        };
        let basic =
            self.scopes.iter().filter(|required| required.tools.is_none()).map(|required| &required.scope);
        json!({
            "resource": format!("{origin}{endpoint}"), "authorization_servers": [issuer],
            "scopes_supported": basic.collect::<Vec<_>>(), "bearer_methods_supported": ["header"],
        })
    }

    fn needed(&self, request: &Request) -> Vec<&str> {
        let calls = || request.body.messages().filter(|message| message.method() == "tools/call");
        let is_called = |tools: &WildMatch| {
            calls().any(|call| call.params()["name"].as_str().is_some_and(|name| tools.matches(name)))
        };
        self.scopes
            .iter()
            .filter(|required| required.tools.as_ref().is_none_or(is_called))
            .map(|required| required.scope.as_str())
            .collect()
    }

    /// The status and the error of a refusal, if it is one.
    async fn judge(
        &self,
        request: &Request,
        audiences: &[String],
        needed: &[&str],
    ) -> Result<Option<(u16, Option<&'static str>)>, String> {
        let credentials = request.header("authorization").and_then(|header| header.split_once(' '));
        let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
            return Ok(Some((401, None)));
        };
        let claims = match &self.issuer {
            Issuer::Own(authority) => authority.introspect(token),
            Issuer::Other(issuer) => introspect_at(issuer, token).await?,
        };
        let (audience, granted) =
            (claims["aud"].as_str().unwrap_or_default(), claims["scope"].as_str().unwrap_or_default());
        Ok(match () {
            () if claims["active"] != true
                || !audiences.iter().any(|own| own == audience.trim_end_matches('/')) =>
            {
                Some((401, Some("invalid_token")))
            }
            () if !needed.iter().all(|scope| granted.split(' ').any(|has| has == *scope)) => {
                Some((403, Some("insufficient_scope")))
            }
            () => None,
        })
    }
}

async fn introspect_at(issuer: &Url, token: &str) -> Result<Value, String> {
    let url = issuer.join("/introspect").map_err(|error| error.to_string())?;
    let headers = vec![("content-type".into(), "application/x-www-form-urlencoded".into())];
    let body =
        Some(form_urlencoded::Serializer::new(String::new()).append_pair("token", token).finish().into());
    let page =
        Errand { url: &url, headers, body, timeout: PATIENCE, certificates: &[], may_reach: &|_| true }
            .run()
            .await?;
    Some(page.json())
        .filter(|claims| claims["active"].is_boolean())
        .ok_or_else(|| format!("{url} answered HTTP {}; is it a mock-auth?", page.status()))
}
