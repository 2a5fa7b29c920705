//! One HTTP request: its headers, its redirects, and its body within the size limit.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::{Method, redirect, retry};
use seatrial_wire::{Direction, Frame, HttpHead, Payload, frame::Purpose, json::Limit, mask::sounds_secret};
use url::{Origin, Url};

use super::network;
use crate::{error::Failure, exchange::Exchange, target::Target};

const MAX_REDIRECTS: usize = 5;
const USER_AGENT: &str = concat!("seatrial/", env!("CARGO_PKG_VERSION"));

pub(crate) type Headers = Vec<(String, String)>;

pub(crate) struct Fetcher {
    /// The user's headers may hold credentials, so they go to this origin alone.
    origin: Origin,
    user_headers: Headers,
    pub max_bytes: usize,
    #[cfg(feature = "tls")]
    certificates: Vec<Vec<u8>>,
    /// For other hosts, which may be behind a proxy, and for loopback, which never is.
    clients: Mutex<[Option<reqwest::Client>; 2]>,
    exchanges: AtomicU64,
}

pub struct Response {
    pub head: Arc<HttpHead>,
    pub url: Url,
    inner: reqwest::Response,
    pub max_bytes: usize,
}

impl Fetcher {
    pub fn new(target: &Target, url: &Url, user_headers: Headers) -> Self {
        Self {
            origin: url.origin(),
            user_headers,
            max_bytes: target.limits.max_message_bytes,
            #[cfg(feature = "tls")]
            certificates: target.certificates.clone(),
            clients: Mutex::default(),
            exchanges: AtomicU64::new(0),
        }
    }

    pub fn disconnect(&self) {
        *self.clients.lock() = [None, None];
    }

    pub async fn fetch(
        &self,
        exchange: &Exchange,
        purpose: Purpose,
        url: &Url,
        mut headers: Headers,
        body: Payload,
    ) -> Result<Response, Failure> {
        let standard: &[_] = match purpose.method() {
            "POST" => {
                &[("accept", "application/json, text/event-stream"), ("content-type", "application/json")]
            }
            "GET" => &[("accept", "text/event-stream")],
            _ => &[],
        };
        let standard = standard.iter().chain(&[("user-agent", USER_AGENT)]);
        headers.extend(standard.map(|&(name, value)| (name.to_owned(), value.to_owned())));
        self.forward(exchange, purpose, url, headers, body).await
    }

    /// Adds no headers but the user's.
    pub async fn forward(
        &self,
        exchange: &Exchange,
        purpose: Purpose,
        url: &Url,
        headers: Headers,
        body: Payload,
    ) -> Result<Response, Failure> {
        let mut frame = Frame::new(Direction::ToServer, body, None);
        let mut response = self.fetch_once(exchange, &purpose, url.clone(), &headers, &mut frame).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(next) = response.redirect() else { break };
            exchange.observe(&Frame::new(Direction::FromServer, Payload::default(), Some(response.head)));
            response = self.fetch_once(exchange, &purpose, next, &headers, &mut frame).await?;
        }
        Ok(response)
    }

    async fn fetch_once(
        &self,
        taps: &Exchange,
        purpose: &Purpose,
        url: Url,
        headers: &Headers,
        frame: &mut Frame,
    ) -> Result<Response, Failure> {
        let mut headers = headers.clone();
        if url.origin() == self.origin {
            headers.retain(|(name, _)| self.user_headers.iter().all(|(replaced, _)| replaced != name));
            headers.extend(self.user_headers.iter().cloned());
        } else {
            headers.retain(|(name, _)| name.starts_with("mcp-") || !sounds_secret(name));
        }
        let method = Method::from_bytes(purpose.method().as_bytes()).unwrap_or_default();
        let mut request = self.client(&url)?.request(method, url.clone());
        for (name, value) in &headers {
            request = request.header(name, value.as_bytes());
        }
        if !frame.payload.bytes.is_empty() {
            request = request.body(frame.payload.bytes.clone());
        }
        let exchange = self.exchanges.fetch_add(1, Ordering::Relaxed) + 1;
        let head = |status, headers| {
            Arc::new(HttpHead { exchange, purpose: purpose.clone(), url: url.to_string(), status, headers })
        };
        frame.http = Some(head(None, headers));
        taps.observe(frame);
        let inner = request.send().await.map_err(|error| network::explain(&error, &url))?;
        let received = inner.headers().iter();
        let received = received
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        let head = head(Some(inner.status().as_u16()), received.collect());
        Ok(Response { head, url, inner, max_bytes: self.max_bytes })
    }

    fn client(&self, url: &Url) -> Result<reqwest::Client, Failure> {
        let is_loopback = network::is_loopback(url);
        let slot = &mut self.clients.lock()[usize::from(is_loopback)];
        if let Some(client) = slot {
            return Ok(client.clone());
        }
        let builder = reqwest::Client::builder().redirect(redirect::Policy::none()).retry(retry::never());
        let builder = if is_loopback { builder.no_proxy() } else { builder };
        #[cfg(feature = "tls")]
        let builder = builder.tls_backend_preconfigured(super::tls::config(&self.certificates));
        Ok(slot.insert(builder.build().map_err(|error| network::explain(&error, url))?).clone())
    }
}

impl Response {
    /// Clients turn a POST into a GET on 301 to 303, so following those would pass a URL that they cannot use.
    fn redirect(&self) -> Option<Url> {
        let status = self.head.status?;
        let follows =
            matches!(status, 307 | 308) || matches!(status, 301..=303) && self.head.purpose.method() == "GET";
        let next = self.url.join(self.head.header("location").filter(|_| follows)?).ok()?;
        network::may_follow(&self.url, &next).then_some(next)
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        self.inner.chunk().await.map_err(|error| network::explain(&error, &self.url))
    }

    pub async fn body(mut self) -> Result<Payload, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > self.max_bytes {
                let start = if body.is_empty() { &chunk[..] } else { &body };
                return Ok(Payload::over_limit(start, Limit::Bytes(self.max_bytes)));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Payload::read(body.into()))
    }
}
