//! Serving HTTP+SSE: each stream is one conversation.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use seatrial_wire::Payload;
use tokio::sync::mpsc;
use tokio_util::sync::DropGuard;

use super::{
    listener::Request,
    reply::{self, Response},
    sessions::{self, TOO_MANY},
};
use crate::{
    backend::Backend,
    channel::{Down, Near},
    stage::Stage,
};

pub(super) const STREAM_PATH: &str = "/sse";
pub(super) const POST_PATH: &str = "/sse/messages";

type Streams = Arc<Mutex<HashMap<String, mpsc::Sender<Payload>>>>;

pub(super) struct OldSse {
    stage: Arc<Stage>,
    backend: Backend,
    most: usize,
    streams: Streams,
}

/// The conversation ends when this is dropped.
struct Stream {
    id: String,
    down: mpsc::Receiver<Down>,
    streams: Streams,
    _left: DropGuard,
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.streams.lock().remove(&self.id);
    }
}

impl OldSse {
    pub fn new(stage: &Arc<Stage>, backend: &Backend, most: usize) -> Self {
        Self { stage: stage.clone(), backend: backend.clone(), most, streams: Streams::default() }
    }

    pub fn open(&self, request: &Request) -> Response {
        let Some(id) = sessions::new_id().filter(|_| self.streams.lock().len() < self.most) else {
            return reply::refusal(503, TOO_MANY);
        };
        let Near { up, down, left, .. } = self.backend.open(&self.stage, request.credentials());
        let endpoint = Bytes::from(format!("event: endpoint\ndata: {POST_PATH}?sessionId={id}\n\n"));
        self.streams.lock().insert(id.clone(), up);
        let own = Stream { id, down, streams: self.streams.clone(), _left: left.drop_guard() };
        let messages = stream::unfold(own, |mut own| async move {
            let chunk = match own.down.recv().await? {
                Down::Message(payload, _) if payload.json.is_none() => Ok(Bytes::new()),
                Down::Message(payload, _) => Ok(reply::event(&payload).into()),
                Down::Instead(_, effect) => reply::in_stream(effect),
            };
            Some((chunk, own))
        });
        reply::events(stream::iter([Ok(endpoint)]).chain(messages))
    }

    pub async fn post(&self, request: Request) -> Response {
        let id =
            request.head.uri.query().and_then(|query| query.strip_prefix("sessionId=")).unwrap_or_default();
        let up = self.streams.lock().get(id).cloned();
        match up {
            Some(_) if request.body.json.is_none() => super::gateway::unreadable(&request.body),
            Some(up) if up.send(request.body).await.is_ok() => reply::empty(202),
            _ => reply::refusal(404, "Session not found"),
        }
    }
}
