//! Asking `server/discover` of a server that may never have heard of it.
//!
//! Silence proves nothing by itself, since the server may still be starting. So other requests follow the
//! probe, and it is given up only once one of them has been answered ahead of it.

use std::time::Duration;

use seatrial_wire::{Revision, message::code, opening::Discovery};
use serde_json::Value;
use tokio::time::{sleep, timeout};

use super::{
    dialect::Dialect,
    handshake::{accepted, ask_patiently},
};
use crate::{
    connection::{Connection, Link},
    error::Error,
    pending::Budget,
    reply::Reply,
};

/// Before the first follow-up.
pub(super) const PATIENCE: Duration = Duration::from_millis(250);
/// Before `initialize` follows, and for a probe that has been overtaken to catch up.
const LONG_PATIENCE: Duration = Duration::from_secs(1);
const SLOW_DISCOVERY: Duration = Duration::from_secs(3);
const INPUT_POLL: Duration = Duration::from_millis(20);

pub(super) struct Probed {
    /// `None` when the server passed over it.
    pub discover: Option<Result<Reply, Error>>,
    /// The outcome of an `initialize` that was sent as a follow-up.
    pub initialize: Option<Result<Reply, Error>>,
}

/// With `insists`, only the stateless revision is of use.
pub(super) async fn probe(
    connection: &Connection,
    dialect: &Dialect,
    budget: &Budget,
    insists: bool,
) -> Probed {
    let discover = discover(connection, dialect, budget);
    tokio::pin!(discover);
    tokio::select! {
        biased;
        discover = &mut discover => return Probed { discover: Some(discover), initialize: None },
        // Over HTTP even an unknown method is answered, so silence is only slowness.
        () = wait_and_ping(connection, dialect), if !insists || matches!(connection.link, Link::Stdio(_)) => {}
    }
    let mut initialize =
        connection.start(dialect.in_revision(Revision::NEWEST_HANDSHAKE).initialize(connection));
    tokio::select! {
        biased;
        discover = &mut discover => {
            // Whether it succeeds decides if the process is still fit for stateless use.
            let wait = if discover.is_ok() { LONG_PATIENCE } else { Duration::ZERO };
            let initialize = timeout(wait, initialize.reply()).await.ok().map(|outcome| outcome.and_then(accepted));
            Probed { discover: Some(discover), initialize }
        }
        initialize = initialize.reply() => {
            let initialize = initialize.and_then(accepted);
            // A server that refuses the handshake has only the probe left to answer.
            let is_rejected = matches!(&initialize, Err(Error { failure: crate::Failure::Rejected(_), .. }));
            let wait = match connection.link {
                _ if is_rejected => budget.allowed,
                Link::Stdio(_) => PATIENCE,
                Link::Http(_) => LONG_PATIENCE,
            };
            Probed { discover: timeout(wait, discover).await.ok(), initialize: Some(initialize) }
        }
    }
}

/// A server that refuses our revision and then names it is asked once more, since one amid a rollout may do so.
async fn discover(connection: &Connection, dialect: &Dialect, budget: &Budget) -> Result<Reply, Error> {
    let ask = || {
        ask_patiently(connection, budget, || dialect.tentative(connection, "server/discover", Value::Null))
    };
    let reply = ask().await?;
    let is_unsupported = reply.message().error_code() == Some(code::UNSUPPORTED_REVISION);
    if is_unsupported && Discovery::of(reply.message()) == Discovery::Objects {
        ask().await
    } else {
        Ok(reply)
    }
}

/// Returns when it is time to try `initialize`.
///
/// On stdio that request settles a dual-era process on the old era, so a `ping` goes first. With the stateless
/// `_meta` on it, it settles nothing, and a handshake-era server answers it all the same.
async fn wait_and_ping(connection: &Connection, dialect: &Dialect) {
    let Link::Stdio(_) = connection.link else { return sleep(LONG_PATIENCE).await };
    input_is_read(connection).await;
    sleep(PATIENCE).await;
    let mut ping = connection.start(dialect.tentative(connection, "ping", Value::Null));
    if let Ok(Ok(reply)) = timeout(LONG_PATIENCE, ping.reply()).await {
        // A stateless server has no `ping`, so an error hints that the probe is merely slow.
        sleep(if reply.error().is_some() { SLOW_DISCOVERY } else { PATIENCE }).await;
    }
}

/// Waits while the server is known not to have read a byte: it is starting, and the probe is not the cause.
pub(super) async fn input_is_read(connection: &Connection) {
    while !may_have_read_input(connection) {
        sleep(INPUT_POLL).await;
    }
}

pub(super) fn may_have_read_input(connection: &Connection) -> bool {
    !matches!(&connection.link, Link::Stdio(stdio) if matches!(stdio.input_read_and_unread(), Some((0, _))))
}

/// Whether the server took the probe and then stopped reading. A wrapper around a slow starter reads on.
pub(super) fn looks_wedged(connection: &Connection) -> bool {
    match &connection.link {
        Link::Stdio(stdio) => matches!(stdio.input_read_and_unread(), Some((1.., 1..))),
        Link::Http(_) => true,
    }
}
