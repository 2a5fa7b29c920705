//! One client's messages to the mock, and what is remembered between them.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::join_all};
use parking_lot::Mutex;
use seatrial_wire::{
    Direction, Id, Message, Payload, Revision, json,
    message::{self, Kind, code},
};
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    task::{AbortHandle, JoinSet},
};

use super::Mock;
use crate::{
    channel::{Down, Far, out_of_time},
    stage::{Stage, Watched},
};

/// Requests that wait for an answer, a delay or the real server.
const MAX_WAITING: usize = 4096;

pub(super) struct Conversation {
    pub mock: Arc<Mock>,
    pub stage: Arc<Stage>,
    pub state: Mutex<State>,
    watch: Arc<Watched>,
    down: mpsc::Sender<Down>,
}

#[derive(Default)]
pub(super) struct State {
    /// What `initialize` agreed, and the client's capabilities.
    pub session: Option<(Revision, Value)>,
    pub log_level: Option<Value>,
    /// What each `subscriptions/listen` was granted.
    pub subscriptions: HashMap<Id, Value>,
    asked: i64,
    questions: HashMap<Id, oneshot::Sender<Value>>,
}

/// A response, with a mark if it is not from the files. A subscription has none.
pub(super) type Response = Option<(Value, Option<&'static str>)>;

impl Mock {
    pub(crate) async fn converse(self: Arc<Self>, stage: Arc<Stage>, Far { up, down, left, watch }: Far) {
        let conversation = Arc::new(Conversation { mock: self, stage, state: Mutex::default(), watch, down });
        let mut waiting = JoinSet::new();
        tokio::select! {
            () = conversation.serve(up, &mut waiting) => {}
            () = out_of_time(&conversation.stage, &left, conversation.mock.limits.stop_timeout) => {}
        }
        waiting.shutdown().await;
    }
}

impl Conversation {
    async fn serve(self: &Arc<Self>, mut up: mpsc::Receiver<Payload>, waiting: &mut JoinSet<()>) {
        let mut running = HashMap::<Id, AbortHandle>::new();
        while let Some(payload) = up.recv().await {
            // A client that does not read is not listened to either.
            drop(self.down.reserve().await);
            while waiting.try_join_next().is_some() {}
            running.retain(|_, request| !request.is_finished());
            let payload = self.watch.pass(Direction::ToServer, payload);
            for message in payload.messages() {
                if let Some(id) = message.cancelled() {
                    running.remove(&id).iter().for_each(AbortHandle::abort);
                    self.state.lock().subscriptions.remove(&id);
                } else if let Some(asker) =
                    message.id_as(Kind::Response).and_then(|id| self.state.lock().questions.remove(&id))
                {
                    let _ = asker.send(message.result().clone());
                }
            }
            let (id, conversation) =
                (payload.messages().find_map(|message| message.id_as(Kind::Request)), self.clone());
            // It is begun at once, so that calls take their turns in the order in which they came.
            let mut work = Box::pin(async move { conversation.answer(payload).await });
            match ((&mut work).now_or_never(), id) {
                (Some(()), _) => {}
                (None, Some(id)) if waiting.len() < MAX_WAITING => {
                    drop(running.insert(id, waiting.spawn(work)))
                }
                (None, _) => work.await,
            }
        }
        self.state.lock().questions.clear();
        while waiting.join_next().await.is_some() {}
    }

    async fn answer(&self, payload: Payload) {
        let refusal = |code, why| message::error_response(&Value::Null, code, why);
        let requests = payload.messages().filter(|message| message.kind() == Kind::Request);
        let mut responses: Vec<_> =
            join_all(requests.map(|request| self.respond(request))).await.into_iter().flatten().collect();
        let (response, mark) = match &payload.json {
            None if payload.bytes.trim_ascii().is_empty() => return,
            None if json::parse(&payload.bytes).is_ok() => {
                (refusal(code::INVALID_REQUEST, "This is not a JSON-RPC message"), None)
            }
            None => (refusal(code::PARSE_ERROR, "Parse error"), None),
            Some(_) if responses.is_empty() => return,
            Some(Value::Array(_)) => (responses.into_iter().map(|(response, _)| response).collect(), None),
            Some(_) => responses.remove(0),
        };
        let payload = Payload::of(response);
        let payload = match mark {
            Some(mark) => {
                self.watch.made_up(Direction::FromServer, payload.clone(), mark);
                payload
            }
            None => self.watch.pass(Direction::FromServer, payload),
        };
        let _ = self.down.send(Down::Message(payload, None)).await;
    }

    /// `about` is the request on whose stream it belongs.
    pub async fn send(&self, message: Value, about: Option<Id>) {
        let payload = self.watch.pass(Direction::FromServer, Payload::of(message));
        let _ = self.down.send(Down::Message(payload, about)).await;
    }

    /// In the handshake era. `null` if the client answers with an error, or goes.
    pub async fn ask(&self, question: &Value, about: Option<Id>) -> Value {
        let (asker, answer) = oneshot::channel();
        let id = {
            let mut state = self.state.lock();
            state.asked += 1;
            let id = Id::Integer(state.asked);
            state.questions.retain(|_, asker| !asker.is_closed());
            state.questions.insert(id.clone(), asker);
            id
        };
        self.send(message::request(Some(&id), Message(question).method(), question["params"].clone()), about)
            .await;
        answer.await.unwrap_or_default()
    }
}
