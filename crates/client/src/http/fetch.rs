//! One HTTP request: its headers, its redirects, and its body within the size limit.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use bytes::Bytes;
use parking_lot::Mutex;
use seatrial_wire::{Direction, Frame, HttpHead, Payload, frame::Purpose, json::Limit, mask::sounds_secret};
use url::Url;

use super::{
    access::{AUTHORIZATION, Access},
    carrier::{Body, Carrier, Route},
    network,
};
use crate::{
    client::Server,
    credentials::{Attempt, LoginHint, Presented},
    error::{Failure, Refusal},
    exchange::Exchange,
};

const MAX_REDIRECTS: usize = 5;
pub(super) const USER_AGENT: &str = concat!("seatrial/", env!("CARGO_PKG_VERSION"));

pub(crate) type Headers = Vec<(String, String)>;

pub(crate) struct Fetcher {
    /// The user's headers may hold credentials, so they go to its origin alone.
    home: Url,
    user_headers: Headers,
    pub access: Access,
    pub max_bytes: usize,
    login: LoginHint,
    certificates: Vec<Vec<u8>>,
    /// By their [`Route`].
    carriers: Mutex<[Option<Arc<Carrier>>; 3]>,
    exchanges: AtomicU64,
}

pub struct Response {
    pub head: Arc<HttpHead>,
    pub url: Url,
    body: Body,
    pub max_bytes: usize,
}

impl Fetcher {
    pub fn new(server: &Server, url: &Url, user_headers: Headers) -> Self {
        let target = &server.target;
        Self {
            home: url.clone(),
            access: Access::new(server, url, &user_headers),
            user_headers,
            max_bytes: target.limits.max_message_bytes,
            login: target.auth.login.clone(),
            certificates: target.certificates.clone(),
            carriers: Mutex::default(),
            exchanges: AtomicU64::new(0),
        }
    }

    pub fn refusal(&self, head: Arc<HttpHead>, body: Bytes) -> Refusal {
        Refusal { head, body, login: self.login.clone() }
    }

    /// As comparing origins, without making them.
    fn is_home(&self, url: &Url) -> bool {
        let home = &self.home;
        (url.scheme(), url.host(), url.port_or_known_default())
            == (home.scheme(), home.host(), home.port_or_known_default())
    }

    pub fn disconnect(&self) {
        *self.carriers.lock() = Default::default();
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

    /// Adds no headers but the user's, and a token unless the request has its own.
    pub async fn forward(
        &self,
        exchange: &Exchange,
        purpose: Purpose,
        url: &Url,
        headers: Headers,
        body: Payload,
    ) -> Result<Response, Failure> {
        let (mut frame, presented) =
            (Frame::new(Direction::ToServer, body, None), self.access.presented(&purpose));
        let is_ours = presented.is_none() && headers.iter().all(|(name, _)| name != AUTHORIZATION);
        let Some(credentials) = self.access.managed().filter(|_| is_ours && self.is_home(url)) else {
            return Box::pin(self.follow(exchange, &purpose, url, (&headers, presented), &mut frame)).await;
        };
        let mut attempt = Attempt::default();
        loop {
            let token = exchange.off_the_clock(credentials.token()).await?;
            let sent = (&headers, token.clone().map(Presented::Bearer));
            let response = self.follow(exchange, &purpose, url, sent, &mut frame).await?;
            if !matches!(response.head.status, Some(401 | 403)) || !self.is_home(&response.url) {
                credentials.accepted();
                return Ok(response);
            }
            let renewal = credentials.refused(&response.head, token.as_deref(), &mut attempt);
            let is_renewed = exchange.off_the_clock(renewal).await;
            if matches!(is_renewed, Ok(false)) {
                return Ok(response);
            }
            exchange.observe(&Frame::new(Direction::FromServer, Payload::default(), Some(response.head)));
            is_renewed?;
        }
    }

    async fn follow(
        &self,
        exchange: &Exchange,
        purpose: &Purpose,
        url: &Url,
        sent: (&Headers, Option<Presented>),
        frame: &mut Frame,
    ) -> Result<Response, Failure> {
        let mut response = self.fetch_once(exchange, purpose, url.clone(), &sent, frame).await?;
        for _ in 0..MAX_REDIRECTS {
            let Some(next) = response.redirect() else { break };
            exchange.observe(&Frame::new(Direction::FromServer, Payload::default(), Some(response.head)));
            response = Box::pin(self.fetch_once(exchange, purpose, next, &sent, frame)).await?;
        }
        Ok(response)
    }

    async fn fetch_once(
        &self,
        taps: &Exchange,
        purpose: &Purpose,
        mut url: Url,
        (headers, presented): &(&Headers, Option<Presented>),
        frame: &mut Frame,
    ) -> Result<Response, Failure> {
        let mut headers = Headers::clone(headers);
        if self.is_home(&url) {
            headers.retain(|(name, _)| self.user_headers.iter().all(|(replaced, _)| replaced != name));
            headers.extend(self.user_headers.iter().cloned());
            headers.retain(|(name, _)| name != AUTHORIZATION || presented.is_none());
            match presented {
                Some(Presented::Bearer(token)) => {
                    headers.push((AUTHORIZATION.into(), format!("Bearer {token}")))
                }
                Some(Presented::InQuery(token)) => {
                    url.query_pairs_mut().append_pair("access_token", token);
                }
                Some(Presented::Nothing) | None => {}
            }
        } else {
            headers.retain(|(name, _)| name.starts_with("mcp-") || !sounds_secret(name));
        }
        let (carrier, exchange) = (self.carrier(&url)?, self.exchanges.fetch_add(1, Ordering::Relaxed) + 1);
        let head = |status, headers| {
            Arc::new(HttpHead {
                exchange,
                purpose: purpose.clone(),
                url: url.as_str().to_owned(),
                status,
                headers,
            })
        };
        let sent = head(None, headers);
        frame.http = Some(sent.clone());
        taps.observe(frame);
        let (status, headers, body) =
            carrier.send(purpose.method(), &url, &sent.headers, frame.payload.bytes.clone()).await?;
        Ok(Response { head: head(Some(status), headers), url, body, max_bytes: self.max_bytes })
    }

    fn carrier(&self, url: &Url) -> Result<Arc<Carrier>, Failure> {
        match &mut self.carriers.lock()[Route::to(url) as usize] {
            Some(carrier) => Ok(carrier.clone()),
            slot => Ok(slot.insert(Carrier::new(url, &self.certificates)?.into()).clone()),
        }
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
        self.body.chunk(&self.url).await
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
