//! A server that runs as a task of this process, and speaks stdio's framing over a pipe in memory.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::io::DuplexStream;
use tokio_util::task::AbortOnDropHandle;

/// As much as a pipe of the system holds.
const CAPACITY: usize = 64 << 10;
/// For ending by itself once its input has closed.
const GRACE: Duration = Duration::from_millis(100);

/// Serves one connection each time that it is called.
#[derive(Clone)]
pub struct InMemory(pub Arc<dyn Fn(DuplexStream) -> BoxFuture<'static, ()> + Send + Sync>);

impl InMemory {
    /// Our end of the pipe, and the server.
    pub(crate) fn start(&self) -> (DuplexStream, AbortOnDropHandle<()>) {
        let (ours, theirs) = tokio::io::duplex(CAPACITY);
        (ours, AbortOnDropHandle::new(tokio::spawn(self.0(theirs))))
    }
}

pub(crate) async fn panic_of(server: &mut AbortOnDropHandle<()>) -> Option<String> {
    let payload = tokio::time::timeout(GRACE, server).await.ok()?.err()?.try_into_panic().ok()?;
    let words = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    Some(words.unwrap_or("no message").to_owned())
}

impl fmt::Debug for InMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("InMemory")
    }
}
