//! One HTTP request that is no MCP traffic, such as for metadata or a token. No observer sees it.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use reqwest::Method;
use seatrial_wire::{HttpHead, frame::Purpose, json, text};
use serde_json::Value;
use url::{Host, Url};

use super::{
    carrier::{as_pairs, client_builder},
    fetch::{Headers, USER_AGENT},
    network,
};
use crate::error::{Error, Failure};

const MAX_BYTES: usize = 1 << 20;

pub struct Errand<'a> {
    pub url: &'a Url,
    pub headers: Headers,
    /// With one it is a POST.
    pub body: Option<Vec<u8>>,
    pub timeout: Duration,
    pub certificates: &'a [Vec<u8>],
    /// Which addresses its host may have.
    pub may_reach: &'a (dyn Fn(IpAddr) -> bool + Sync),
}

#[derive(Clone, Debug)]
pub struct Page {
    pub head: HttpHead,
    /// Empty for an event stream.
    pub body: Vec<u8>,
}

impl Page {
    pub fn status(&self) -> u16 {
        self.head.status.unwrap_or_default()
    }

    /// `null` if it is none.
    pub fn json(&self) -> Value {
        json::parse(self.body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&self.body)).unwrap_or_default()
    }
}

impl Errand<'_> {
    /// Follows no redirect. The error is in words for the user.
    pub async fn run(self) -> Result<Page, String> {
        let late = format!("no answer within {}", text::duration(self.timeout));
        tokio::time::timeout(self.timeout, self.exchange()).await.unwrap_or(Err(late))
    }

    async fn exchange(self) -> Result<Page, String> {
        let url = self.url;
        let explain = |error: reqwest::Error| match network::explain(&error, url) {
            Failure::Broken(how) => how,
            failure => Error::from(failure).to_string(),
        };
        // The name is not looked up a second time, when it might lead elsewhere.
        let (addresses, builder) = (self.addresses().await?, client_builder(url, self.certificates));
        let builder = match url.domain().filter(|_| !addresses.is_empty()) {
            Some(name) => builder.resolve_to_addrs(name, &addresses),
            None => builder,
        };
        let (method, purpose) = if self.body.is_some() {
            (Method::POST, Purpose::OneWay)
        } else {
            (Method::GET, Purpose::Listen)
        };
        let request = builder.user_agent(USER_AGENT).build().map_err(explain)?.request(method, url.clone());
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(name, value.as_bytes()));
        let request = self.body.into_iter().fold(request, |request, body| request.body(body));
        let mut response = request.send().await.map_err(explain)?;
        let (status, headers) = (Some(response.status().as_u16()), as_pairs(response.headers()));
        let mut page = Page {
            head: HttpHead { exchange: 0, purpose, url: url.to_string(), status, headers },
            body: Vec::new(),
        };
        while !page.head.is_event_stream()
            && let Some(chunk) = response.chunk().await.map_err(explain)?
        {
            page.body.extend_from_slice(&chunk);
            if page.body.len() > MAX_BYTES {
                return Err(format!("the answer is over {}", text::size(MAX_BYTES)));
            }
        }
        Ok(page)
    }

    /// Empty where only a proxy knows them.
    async fn addresses(&self) -> Result<Vec<SocketAddr>, String> {
        let (address, port) =
            (network::address(self.url), self.url.port_or_known_default().unwrap_or_default());
        let mut all = match self.url.host() {
            Some(Host::Ipv4(ip)) => vec![(ip, port).into()],
            Some(Host::Ipv6(ip)) => vec![(ip, port).into()],
            _ => match tokio::net::lookup_host(&address).await {
                Ok(found) => found.collect::<Vec<SocketAddr>>(),
                Err(_) if network::uses_proxy(self.url) => return Ok(Vec::new()),
                Err(_) => {
                    return Err(format!("could not connect to {address}: its name could not be resolved"));
                }
            },
        };
        all.retain(|found| (self.may_reach)(found.ip()));
        if all.is_empty() {
            return Err(format!(
                "{address} is a local or private address, where this server may not send us"
            ));
        }
        Ok(all)
    }
}
