//! What `check` needs from OAuth to judge what a protected server publishes.

use std::fmt::Debug;

use futures_util::future::BoxFuture;
use seatrial_client::Target;
use seatrial_rules::Finding;
use seatrial_wire::{HttpHead, Revision};

pub const MADE_UP_TOKEN: &str = "seatrial-made-up";

pub struct Protected<'a> {
    pub target: &'a Target,
    pub url: &'a str,
    /// What a request without a token got, if it was turned away.
    pub refusal: Option<&'a HttpHead>,
    /// `None` where we never got in to learn it.
    pub revision: Option<Revision>,
}

#[derive(Default)]
pub struct Audit {
    /// If not, the server has a scheme of its own, which the rules do not bind.
    pub is_oauth: bool,
    pub findings: Vec<Finding>,
    /// What, and why.
    pub left_out: Vec<(&'static str, String)>,
}

pub trait Auditor: Debug + Send + Sync {
    fn audit<'a>(&'a self, protected: Protected<'a>) -> BoxFuture<'a, Audit>;
}
