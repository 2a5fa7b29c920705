//! Opening a server again, in the revisions that its first session did not speak.

use std::time::Duration;

use seatrial_client::{Server, Wanted};
use seatrial_wire::Revision;

use crate::Protocol;

/// The least time that a server which has started once is given to start again.
const LEAST_RESTART_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn other_openings(first: Revision, protocol: Protocol) -> Vec<Wanted> {
    match protocol {
        Protocol::Auto if first.is_stateless() => vec![Wanted::Handshake],
        Protocol::All => Revision::ALL
            .into_iter()
            .rev()
            .filter(|other| !other.is_stateless() && *other != first)
            .map(Wanted::Exactly)
            .collect(),
        _ => Vec::new(),
    }
}

/// A server that ignores the other era's opening should not cost a whole start timeout.
pub(crate) fn restart_timeout(start_took: Duration, server: &Server) -> Duration {
    (start_took * 4).max(LEAST_RESTART_TIMEOUT).min(server.target.limits.start_timeout)
}
