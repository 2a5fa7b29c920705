//! What is behind a stand-in.

mod dialer;
mod old_sse;
pub(crate) mod process;

use std::sync::Arc;

use seatrial_client::Remote;

pub(crate) use self::old_sse::OldStream;
use crate::{
    channel::{self, Near},
    mock::Mock,
    stage::Stage,
};

pub(crate) type Headers = Vec<(String, String)>;

#[derive(Clone)]
pub(crate) enum Backend {
    /// A new one for each conversation.
    Process,
    Remote(Arc<Remote>),
    Mock(Arc<Mock>),
}

impl Backend {
    /// `credentials` are the client's own headers that a remote server may need.
    pub fn open(&self, stage: &Arc<Stage>, credentials: Headers) -> Near {
        let (near, far) = channel::open(stage);
        match self {
            Self::Process => stage.tasks.spawn(process::converse(stage.clone(), far)),
            Self::Remote(remote) => {
                stage.tasks.spawn(dialer::converse(stage.clone(), remote.clone(), credentials, far))
            }
            Self::Mock(mock) => stage.tasks.spawn(mock.clone().converse(stage.clone(), far)),
        };
        near
    }
}
