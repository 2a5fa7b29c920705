//! The application that a server can ask things of.

use futures_util::future::BoxFuture;
use seatrial_wire::Message;
use serde_json::Value;

/// The result for the server, or why there is none.
pub type Answer = Result<Value, String>;

/// The client capabilities to declare.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offers {
    pub sampling: bool,
    pub elicitation: bool,
    pub roots: bool,
}

impl Offers {
    pub(crate) fn covers(self, method: &str) -> bool {
        match method {
            "sampling/createMessage" => self.sampling,
            "elicitation/create" => self.elicitation,
            "roots/list" => self.roots,
            _ => false,
        }
    }
}

/// Sees the same questions in both eras, whether they came as requests or inside a result.
pub trait Host: Send + Sync {
    fn offers(&self) -> Offers {
        Offers::default()
    }

    /// Called only for methods that [`Self::offers`] covers.
    fn answer<'a>(&'a self, method: &'a str, _params: &'a Value) -> BoxFuture<'a, Answer> {
        Box::pin(async move { Err(format!("no answer to {method} was given")) })
    }

    /// Whether a person gives the answers. Their time does not count against the server.
    fn is_interactive(&self) -> bool {
        false
    }

    /// Runs on the I/O path, so it must not block.
    fn notified(&self, _notification: Message<'_>) {}
}

/// Declares nothing.
#[derive(Debug)]
pub struct NoHost;

impl Host for NoHost {}
