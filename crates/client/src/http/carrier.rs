//! What carries an HTTP request. reqwest does, unless the request needs none of its TLS, proxies or passwords.
//!
//! Then it goes to the pool that reqwest itself is built on, since the layers between cost a fifth of a call.

use std::error::Error;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header::ACCEPT};
use http_body_util::{BodyExt, Full};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use reqwest::{redirect, retry};
use url::Url;

use super::{fetch::Headers, network};
use crate::error::Failure;

pub(super) enum Carrier {
    Plain(Client<HttpConnector, Full<Bytes>>),
    Full(reqwest::Client),
}

pub(super) enum Body {
    Plain(hyper::body::Incoming),
    Full(Box<reqwest::Response>),
}

/// Requests that share a route can share a carrier.
#[derive(Clone, Copy)]
pub(super) enum Route {
    Plain,
    Loopback,
    /// It may be behind a proxy, which loopback never is.
    Elsewhere,
}

impl Route {
    pub fn to(url: &Url) -> Self {
        let is_loopback = network::is_loopback(url);
        let is_bare = url.scheme() == "http" && url.username().is_empty() && url.password().is_none();
        match () {
            () if is_bare && (is_loopback || !network::may_have_proxy()) => Self::Plain,
            () if is_loopback => Self::Loopback,
            () => Self::Elsewhere,
        }
    }
}

impl Carrier {
    pub fn new(url: &Url, certificates: &[Vec<u8>]) -> Result<Self, Failure> {
        if let Route::Plain = Route::to(url) {
            let mut connector = HttpConnector::new();
            connector.set_nodelay(true);
            connector.set_keepalive(Some(network::KEEPALIVE));
            return Ok(Self::Plain(
                Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector),
            ));
        }
        client_builder(url, certificates)
            .build()
            .map(Self::Full)
            .map_err(|error| network::explain(&error, url))
    }

    /// Returns the status, the headers and the body.
    pub async fn send(
        &self,
        method: &str,
        url: &Url,
        headers: &Headers,
        body: Bytes,
    ) -> Result<(u16, Headers, Body), Failure> {
        let (method, mut map) = (
            Method::from_bytes(method.as_bytes()).unwrap_or_default(),
            HeaderMap::with_capacity(headers.len() + 2),
        );
        let invalid = |error: &(dyn Error + 'static)| network::explain_any(error, true, url);
        for (name, value) in headers {
            let name = HeaderName::from_bytes(name.as_bytes()).map_err(|error| invalid(&error))?;
            map.append(name, HeaderValue::from_bytes(value.as_bytes()).map_err(|error| invalid(&error))?);
        }
        match self {
            Self::Plain(client) => {
                map.entry(ACCEPT).or_insert(HeaderValue::from_static("*/*"));
                let mut request = http::Request::new(Full::new(body));
                (*request.method_mut(), *request.headers_mut()) = (method, map);
                *request.uri_mut() = url.as_str().parse().map_err(|error| invalid(&error))?;
                let response = client
                    .request(request)
                    .await
                    .map_err(|error| network::explain_any(&error, error.is_connect(), url))?;
                Ok((
                    response.status().as_u16(),
                    as_pairs(response.headers()),
                    Body::Plain(response.into_body()),
                ))
            }
            Self::Full(client) => {
                let request = client.request(method, url.clone()).headers(map);
                let sending = Box::pin(if body.is_empty() { request } else { request.body(body) }.send());
                let response = sending.await.map_err(|error| network::explain(&error, url))?;
                Ok((response.status().as_u16(), as_pairs(response.headers()), Body::Full(response.into())))
            }
        }
    }
}

impl Body {
    pub async fn chunk(&mut self, url: &Url) -> Result<Option<Bytes>, Failure> {
        match self {
            Self::Full(response) => response.chunk().await.map_err(|error| network::explain(&error, url)),
            Self::Plain(body) => loop {
                let frame = body
                    .frame()
                    .await
                    .transpose()
                    .map_err(|error| network::explain_any(&error, false, url))?;
                // Trailers are passed over.
                if let Ok(chunk) = frame.map(|frame| frame.into_data()).transpose() {
                    return Ok(chunk);
                }
            },
        }
    }
}

#[cfg_attr(not(feature = "tls"), expect(unused_variables))]
pub(super) fn client_builder(url: &Url, certificates: &[Vec<u8>]) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().redirect(redirect::Policy::none()).retry(retry::never());
    #[cfg(feature = "tls")]
    let builder = builder.tls_backend_preconfigured(super::tls::config(certificates));
    if network::is_loopback(url) { builder.no_proxy() } else { builder }
}

pub(super) fn as_pairs(headers: &HeaderMap) -> Headers {
    headers
        .iter()
        .map(|(name, value)| (name.as_str().to_owned(), String::from_utf8_lossy(value.as_bytes()).into()))
        .collect()
}
