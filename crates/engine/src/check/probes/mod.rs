//! Requests that no ordinary client sends, on a connection of their own that the passive rules do not watch.

mod ask;
mod auth;
mod features;
mod handshake;
mod headers;
mod http;
mod prober;
mod rough;
mod stateless;
mod tasks;
mod tools;
mod users;

use std::time::Duration;

use seatrial_client::Server;
use seatrial_rules::Finding;
use seatrial_wire::{Revision, Transport};
use serde_json::Value;

use self::prober::Prober;
use super::{CheckOptions, calls::Call};

/// A date, as a revision must be, that none will have.
const INVENTED_REVISION: &str = "2099-01-01";
/// For a cursor, task, prompt or tool.
const MADE_UP: &str = "seatrial_made_up";

/// What the ordinary requests have shown.
pub(super) struct Known {
    pub revision: Revision,
    /// The server did not let us in to learn it.
    pub is_revision_guessed: bool,
    pub transport: Transport,
    /// The method and params of a request that wanted other credentials.
    pub refused: Option<(&'static str, Value)>,
    pub capabilities: Value,
    /// The keys of the lists that worked.
    pub listed: Vec<String>,
    pub is_stateless_only: bool,
    /// If not, a method that it may lack would only show that fault again.
    pub refuses_unknown_methods: bool,
    pub start_timeout: Duration,
    pub slowest_list: Duration,
    /// The user has chosen at least one of its tools.
    pub may_call: bool,
    pub succeeded: Vec<Call>,
}

#[derive(Default)]
pub(super) struct Probed {
    pub findings: Vec<Finding>,
    /// Why the remaining probes were not sent.
    pub cut_short: Option<String>,
    /// What, and why.
    pub left_out: Vec<(&'static str, String)>,
    /// Some got an answer that shows nothing.
    pub has_gaps: bool,
    /// Another running copy of the server may have caused some of this.
    pub is_doubtful: bool,
}

/// The gentlest come first, so that a server which the last ones ruin has been asked the rest.
pub(super) async fn run(server: &Server, options: &CheckOptions, known: Known) -> Probed {
    let mut prober = Prober::new(server, known);
    prober.connect().await;
    if prober.known.revision.is_stateless() {
        Box::pin(prober.probe_statelessness()).await;
    } else {
        Box::pin(prober.probe_handshake()).await;
    }
    Box::pin(prober.probe_features()).await;
    Box::pin(prober.probe_task_methods()).await;
    Box::pin(prober.probe_auth(options, true)).await;
    Box::pin(prober.probe_tools()).await;
    Box::pin(prober.probe_http()).await;
    Box::pin(prober.probe_roughly()).await;
    Box::pin(prober.probe_last()).await;
    prober.finish().await
}

pub(super) async fn run_locked_out(server: &Server, options: &CheckOptions, known: Known) -> Probed {
    let mut prober = Prober::new(server, known);
    prober.connect().await;
    if prober.known.refused.is_some() && !prober.is_open {
        prober.open_session().await;
    }
    Box::pin(prober.probe_auth(options, false)).await;
    Probed { left_out: std::mem::take(&mut prober.out.left_out), ..prober.finish().await }
}
