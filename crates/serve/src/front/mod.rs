//! What the client talks to.

mod gateway;
mod listener;
mod mirror;
mod old_sse;
mod own_pipes;
mod passthrough;
mod sessions;
mod stdio;
mod switchboard;
mod watches;

use std::sync::Arc;

use seatrial_engine::files::Mistake;

pub use self::listener::Listen;
use self::listener::Listener;
use crate::{backend::Backend, http::reply, stage::Stage};

pub(crate) enum Front {
    Stdio,
    Http(Box<Listener>),
}

impl Front {
    pub fn bind(listen: Option<Listen>) -> Result<Self, Mistake> {
        listen.map_or(Ok(Self::Stdio), |listen| Listener::bind(listen).map(Box::new).map(Self::Http))
    }
}

/// Returns when the one stdio client or its server has gone, or the stage is ending.
pub(crate) async fn serve(front: Front, stage: &Arc<Stage>, backend: Backend) {
    match front {
        Front::Stdio => stdio::serve(stage, backend).await,
        Front::Http(listener) => {
            stage.ending.run_until_cancelled(listener.serve(stage, backend)).await.unwrap_or_default()
        }
    }
}
