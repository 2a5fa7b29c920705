//! A server's URL, for passing on somebody else's requests.

use std::sync::Arc;

use bytes::Bytes;
use seatrial_wire::{HttpHead, Payload, frame::Purpose};
use url::Url;

use super::{
    fetch::{Fetcher, Headers, Response},
    network,
};
use crate::{
    client::Server,
    error::{Failure, StartFailure},
    watch::Watch,
};

pub struct Remote {
    pub url: Url,
    fetcher: Fetcher,
}

impl Remote {
    /// `url` is the target's, with its gaps filled.
    pub fn new(server: &Server, url: &str) -> Result<Self, Failure> {
        let invalid =
            |error| Failure::NotStarted(StartFailure::Other(format!("its URL is not valid: {error}")));
        let url = Url::parse(url).map_err(invalid)?;
        Ok(Self { fetcher: Fetcher::new(server, &url, server.target.headers_for(&url)), url })
    }

    /// The watch is shown the request, but not the response. The target's headers replace those of the same names.
    pub async fn forward(
        &self,
        watch: &Watch,
        purpose: Purpose,
        url: &Url,
        headers: Headers,
        body: Payload,
    ) -> Result<Response, Failure> {
        self.fetcher.forward(&watch.exchange, purpose, url, headers, body).await
    }

    pub fn refusal(&self, head: Arc<HttpHead>, body: Bytes) -> Failure {
        Failure::Http(self.fetcher.refusal(head, body))
    }

    /// A server that shuts down gracefully waits for its connections to close.
    pub fn disconnect(&self) {
        self.fetcher.disconnect();
    }
}

impl Response {
    /// Where an `endpoint` event on this stream leads, unless that is nowhere that we may go.
    pub fn endpoint(&self, named: &str) -> Option<Url> {
        self.url.join(named.trim()).ok().filter(|endpoint| network::may_follow(&self.url, endpoint))
    }
}
