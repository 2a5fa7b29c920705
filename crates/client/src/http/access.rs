//! Which credentials a connection's requests carry.

use std::sync::Arc;

use parking_lot::Mutex;
use seatrial_wire::frame::Purpose;
use url::Url;

use super::fetch::Headers;
use crate::{
    client::Server,
    credentials::{Credentials, OddToken, Presented},
};

pub(super) const AUTHORIZATION: &str = "authorization";

pub struct Access {
    credentials: Option<Arc<dyn Credentials>>,
    /// The user's own header, or a password in the URL, leaves no room for a token of ours.
    is_managed: bool,
    own_header: Option<String>,
    /// With whether GET streams carry it too.
    presented: Mutex<Option<(Presented, bool)>>,
}

/// Goes back to the usual credentials when it is dropped.
pub struct Presenting<'a>(&'a Access);

impl Drop for Presenting<'_> {
    fn drop(&mut self) {
        self.0.presented.lock().take();
    }
}

impl Access {
    pub(super) fn new(server: &Server, url: &Url, user_headers: &Headers) -> Self {
        let own_header =
            user_headers.iter().find(|(name, _)| name == AUTHORIZATION).map(|(_, value)| value.clone());
        Self {
            credentials: server
                .client
                .keyring
                .as_ref()
                .map(|keyring| keyring.credentials(&server.target, url)),
            is_managed: own_header.is_none() && url.username().is_empty() && !server.target.auth.is_anonymous,
            own_header,
            presented: Mutex::default(),
        }
    }

    /// For every request, until it is called with `None`.
    pub fn present(&self, presented: Option<Presented>) {
        *self.presented.lock() = presented.map(|presented| (presented, true));
    }

    /// The stream that a session keeps open goes on with the usual credentials.
    pub fn present_in_posts(&self, presented: Presented) -> Presenting<'_> {
        *self.presented.lock() = Some((presented, false));
        Presenting(self)
    }

    /// The bearer token that a request would carry now.
    pub async fn usual_token(&self) -> Option<String> {
        match self.own_header.as_ref().and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) => scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned()),
            None => self.managed()?.token().await.ok()?,
        }
    }

    /// The error says why there is none.
    pub async fn odd_token(&self, kind: &OddToken) -> Result<String, String> {
        self.credentials.as_ref().ok_or("this client has no tokens")?.odd_token(kind).await
    }

    pub(super) fn presented(&self, purpose: &Purpose) -> Option<Presented> {
        let presented = self.presented.lock().clone();
        presented
            .filter(|(_, in_streams)| *in_streams || *purpose != Purpose::Listen)
            .map(|(presented, _)| presented)
    }

    pub(super) fn managed(&self) -> Option<&dyn Credentials> {
        self.credentials.as_deref().filter(|_| self.is_managed)
    }
}
