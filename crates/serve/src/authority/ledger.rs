//! What the authorization server remembers, for as long as it runs.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::clients::KnownClient;

/// Of each kind. At this many, those that are of no more use are forgotten, or else all.
const MAX_KEPT: usize = 100_000;

#[derive(Default)]
pub(super) struct Ledger {
    pub clients: HashMap<String, KnownClient>,
    pub codes: HashMap<String, Ticket>,
    pub refresh_tokens: HashMap<String, Ticket>,
    /// The ids of grants, and of single access tokens.
    pub revoked: HashSet<String>,
}

/// What a user or a client has been allowed. All tokens that come of it fall with it.
#[derive(Clone)]
pub(super) struct Grant {
    pub id: String,
    pub client: String,
    pub subject: String,
    pub resource: Option<String>,
    pub scopes: Vec<String>,
}

/// A code or a refresh token, which is good once.
#[derive(Clone)]
pub(super) struct Ticket {
    pub grant: Grant,
    pub expires: Instant,
    pub is_spent: bool,
    /// Of a code: the PKCE challenge, and where it was sent.
    pub challenge: String,
    pub redirect_uri: Option<String>,
}

impl Ledger {
    pub fn make_room(&mut self) {
        for tickets in [&mut self.codes, &mut self.refresh_tokens]
            .into_iter()
            .filter(|tickets| tickets.len() >= MAX_KEPT)
        {
            tickets.retain(|_, ticket| !ticket.is_spent && ticket.expires > Instant::now());
            if tickets.len() >= MAX_KEPT / 2 {
                tickets.clear();
            }
        }
        if self.clients.len() >= MAX_KEPT {
            self.clients.clear();
        }
    }
}

pub(crate) fn random(prefix: &str) -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the system's random numbers");
    format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))
}
