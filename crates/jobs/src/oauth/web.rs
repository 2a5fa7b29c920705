//! Requests to wherever a server's metadata leads, which is not wherever it likes.

use std::{net::IpAddr, time::Duration};

use rmcp::transport::OAuthAddressPolicy;
use seatrial_client::{Errand, Page, Target, is_loopback};
use seatrial_wire::text;
use tokio::sync::OnceCell;
use url::{Url, form_urlencoded};

const MAX_REDIRECTS: usize = 5;
/// A short `--timeout` is meant for tools, and a long one is no reason to wait that long for a token.
const TIMEOUTS: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(30)];

pub(super) type Headers = Vec<(String, String)>;

pub(super) struct Web {
    pub server: Url,
    /// The user's, which a gateway before the server may want for its metadata too.
    headers: Headers,
    certificates: Vec<Vec<u8>>,
    pub timeout: Duration,
    /// The host of the issuer that the user has named.
    trusted_host: Option<String>,
    policy: OnceCell<OAuthAddressPolicy>,
}

impl Web {
    pub fn new(target: &Target, server: &Url) -> Self {
        let mut headers = target.headers_for(server);
        headers.retain(|(name, _)| name != "authorization");
        let issuer = target.auth.issuer.as_ref().and_then(|issuer| Url::parse(issuer).ok());
        Self {
            server: server.clone(),
            headers,
            certificates: target.certificates.clone(),
            timeout: target.limits.timeout.clamp(TIMEOUTS[0], TIMEOUTS[1]),
            trusted_host: issuer.and_then(|issuer| issuer.host_str().map(str::to_owned)),
            policy: OnceCell::new(),
        }
    }

    /// Whether what is sent there is as safe from listeners as what is sent to the server.
    pub fn is_private_enough(&self, url: &Url) -> bool {
        let is_server_exposed = self.server.scheme() == "http" && !is_loopback(&self.server);
        let is_trusted = url.host_str() == self.trusted_host.as_deref();
        url.scheme() == "https"
            || url.scheme() == "http" && (is_loopback(url) || is_server_exposed || is_trusted)
    }

    pub async fn get(&self, url: &Url) -> Result<Page, String> {
        let mut url = url.clone();
        for _ in 0..MAX_REDIRECTS {
            let page = self.send(&url, vec![("accept".into(), "application/json".into())], None).await?;
            let location =
                page.head.header("location").filter(|_| matches!(page.status(), 301..=303 | 307 | 308));
            match location.and_then(|location| url.join(location).ok()) {
                Some(next) => url = next,
                None => return Ok(page),
            }
        }
        Err("it redirects without end".into())
    }

    pub async fn post_form(
        &self,
        url: &Url,
        mut headers: Headers,
        fields: &[(&str, &str)],
    ) -> Result<Page, String> {
        headers.push(("content-type".into(), "application/x-www-form-urlencoded".into()));
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.send(url, headers, Some(body.into())).await
    }

    /// A POST is never redirected, since its body may hold a secret.
    pub async fn send(&self, url: &Url, mut headers: Headers, body: Option<Vec<u8>>) -> Result<Page, String> {
        if !self.is_private_enough(url) {
            return Err("it is not an https URL".into());
        }
        if url.origin() == self.server.origin() {
            let is_new = |(name, _): &&(String, String)| headers.iter().all(|(known, _)| known != name);
            headers.extend(self.headers.iter().filter(is_new).cloned().collect::<Vec<_>>());
        }
        let is_named = url.origin() == self.server.origin() || url.host_str() == self.trusted_host.as_deref();
        let policy =
            if is_named { None } else { Some(*self.policy.get_or_init(|| self.choose_policy()).await) };
        let may_reach = move |address: IpAddr| policy.is_none_or(|policy| policy.allows_resolved_ip(address));
        Errand {
            url,
            headers,
            body,
            timeout: self.timeout,
            certificates: &self.certificates,
            may_reach: &may_reach,
        }
        .run()
        .await
    }

    /// A server on this machine or on a private network may have its authorization server there too.
    async fn choose_policy(&self) -> OAuthAddressPolicy {
        let (policy, port) =
            (OAuthAddressPolicy::new(&self.server), self.server.port_or_known_default().unwrap_or_default());
        let address = format!("{}:{port}", self.server.host_str().unwrap_or_default());
        let found = tokio::time::timeout(self.timeout, tokio::net::lookup_host(address)).await;
        let addresses: Vec<_> = found.into_iter().flatten().flatten().map(|address| address.ip()).collect();
        let is_private = |address: &IpAddr| match address {
            IpAddr::V4(v4) => v4.is_private() || v4.is_loopback() || !policy.allows_resolved_ip(*address),
            IpAddr::V6(v6) => v6.is_unique_local() || v6.is_loopback(),
        };
        if !addresses.is_empty() && addresses.iter().all(is_private) {
            policy.allowing_private_addresses()
        } else {
            policy
        }
    }
}

/// Two lines of evidence.
pub(super) fn quote(method: &str, url: &Url, outcome: &Result<Page, String>) -> [String; 2] {
    let answer = match outcome {
        Ok(page) => {
            let body = text::excerpt(&page.body).split_whitespace().collect::<Vec<_>>().join(" ");
            format!("< {} {}", page.head, text::clip(&body, 300)).trim_end().to_owned()
        }
        Err(why) => why.clone(),
    };
    [format!("> {method} {}", text::clip(url.as_str(), 300)), answer]
}
