//! One conversation between a front and a backend, and the faults in between.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use seatrial_jobs::faults::{Effect, Strike};
use seatrial_wire::{
    Direction, Id, Message, Payload,
    message::{self, Kind, code},
};
use tokio::{
    sync::{Semaphore, mpsc},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::stage::{Stage, Watched};

/// Messages that may wait in each direction. Beyond that, whoever sends them is slowed.
pub(crate) const BACKLOG: usize = 8;
const MAX_DELAYED: usize = 1024;
/// Requests that are never answered must not fill memory.
const MAX_STRUCK: usize = 10_000;

pub(crate) enum Down {
    /// With the request that it belongs to, where the backend can tell.
    Message(Payload, Option<Id>),
    /// In place of the reply to this request.
    Instead(Id, Effect),
}

/// The front's end. Dropping `up` says that the client has no more to send.
pub(crate) struct Near {
    pub up: mpsc::Sender<Payload>,
    pub down: mpsc::Receiver<Down>,
    /// To be cancelled with that, so that a backend which has stopped reading learns of it too.
    pub left: CancellationToken,
    /// As the faults know it.
    pub client: u64,
}

/// The backend's end. Dropping `down` says that the server has gone.
pub(crate) struct Far {
    pub up: mpsc::Receiver<Payload>,
    pub down: mpsc::Sender<Down>,
    pub left: CancellationToken,
    pub watch: Arc<Watched>,
}

pub(crate) fn open(stage: &Arc<Stage>) -> (Near, Far) {
    let (watch, left) = (stage.watch(true), stage.ending.child_token());
    let pair = || {
        let ((up, from_near), (to_near, down)) = (mpsc::channel(BACKLOG), mpsc::channel(BACKLOG));
        (
            Near { up, down, left: left.clone(), client: watch.client },
            Far { up: from_near, down: to_near, left: left.clone(), watch: watch.clone() },
        )
    };
    let (near, far) = pair();
    if stage.chaos.is_idle() {
        return (near, far);
    }
    let (inner, behind) = pair();
    let Far { up, down, left, watch } = far;
    let delayed = Arc::new(Semaphore::new(MAX_DELAYED));
    let faults = Faults { stage: stage.clone(), watch, down, left, delayed, struck: Mutex::default() };
    stage.spawn(async move {
        let upwards = async {
            faults.upwards(up, inner.up).await;
            std::future::pending().await
        };
        tokio::select! {
            () = upwards => {}
            () = faults.downwards(inner.down) => {}
        }
    });
    (near, behind)
}

/// Resolves when work that is under way has had its time since the client left.
pub(crate) async fn out_of_time(stage: &Stage, left: &CancellationToken, grace: Duration) {
    left.cancelled().await;
    stage.ending.run_until_cancelled(sleep(grace)).await;
}

/// The id of a payload that is a single message of this kind.
pub(crate) fn sole(payload: &Payload, kind: Kind) -> Option<(Id, Message<'_>)> {
    let message = Message(payload.json.as_ref()?);
    Some((message.id_as(kind)?, message))
}

/// Our own answer to a request that the server's cannot be had for.
pub(crate) fn excuse(id: Option<&Id>, why: &str) -> Payload {
    let id = id.map(Id::to_value).unwrap_or_default();
    Payload::of(message::error_response(&id, code::INTERNAL, &format!("seatrial proxy: {why}")))
}

/// What a strike makes of the server's reply, which is recorded beside the genuine one.
pub(crate) fn tampered(stage: &Stage, watch: &Watched, strike: &Strike, reply: Payload) -> Vec<Payload> {
    match strike.tamper(reply) {
        Ok(replies) => {
            record(watch, strike, &replies);
            replies
        }
        Err(reply) => {
            stage.say(&format!("fault: {} found nothing to change in the reply", strike.mark()));
            stage.chaos.note_miss(watch.client, reply.messages().next().and_then(Message::id));
            vec![*reply]
        }
    }
}

/// What the client gets for a request that the server is not to see, if it is not.
pub(crate) fn withhold(watch: &Watched, strike: &Strike, request: &Payload) -> Option<Effect> {
    let effect = strike.instead()?;
    watch.withheld(request.clone(), strike.mark());
    match &effect {
        Effect::Send(replies) => record(watch, strike, replies),
        Effect::Status { error, .. } => record(watch, strike, std::slice::from_ref(error)),
        Effect::Disconnect => record(watch, strike, &[]),
    }
    Some(effect)
}

fn record(watch: &Watched, strike: &Strike, replies: &[Payload]) {
    let silence = replies.is_empty().then(Payload::default);
    replies
        .iter()
        .cloned()
        .chain(silence)
        .for_each(|reply| watch.made_up(Direction::FromServer, reply, strike.mark()));
}

struct Faults {
    stage: Arc<Stage>,
    watch: Arc<Watched>,
    down: mpsc::Sender<Down>,
    left: CancellationToken,
    delayed: Arc<Semaphore>,
    /// `None` for a request that the server never got and the client still waits for.
    struck: Mutex<HashMap<Id, Option<Strike>>>,
}

impl Faults {
    async fn upwards(&self, mut from_client: mpsc::Receiver<Payload>, to_server: mpsc::Sender<Payload>) {
        let (chaos, client) = (&self.stage.chaos, self.watch.client);
        while let Some(payload) = from_client.recv().await {
            if let Some(id) = payload.json.as_ref().and_then(|json| Message(json).cancelled()) {
                chaos.note_cancellation(client, &id);
                if self.struck.lock().remove(&id).is_some_and(|strike| strike.is_none()) {
                    self.watch.made_up(Direction::ToServer, payload, "timeout");
                    continue;
                }
            }
            if let Some((id, request)) = sole(&payload, Kind::Request)
                && let Some(strike) = chaos.strike(client, request)
            {
                match withhold(&self.watch, &strike, &payload) {
                    Some(Effect::Send(replies)) if replies.is_empty() => self.remember(id, None),
                    Some(effect) => self.deliver(id, effect, strike.delay).await,
                    None => self.remember(id, Some(strike.clone())),
                }
                if strike.instead().is_some() {
                    continue;
                }
            }
            let _ = to_server.send(payload).await;
        }
    }

    fn remember(&self, id: Id, strike: Option<Strike>) {
        let mut struck = self.struck.lock();
        if struck.len() == MAX_STRUCK {
            struck.clear();
        }
        struck.insert(id, strike);
    }

    async fn downwards(&self, mut from_server: mpsc::Receiver<Down>) {
        while let Some(down) = from_server.recv().await {
            let struck = |reply: &Payload| {
                let (id, response) = sole(reply, Kind::Response)?;
                self.stage.chaos.note_response(response);
                self.struck.lock().remove(&id).flatten().map(|strike| (id, strike))
            };
            match down {
                Down::Message(reply, about) => match struck(&reply) {
                    Some((id, strike)) => {
                        let replies = tampered(&self.stage, &self.watch, &strike, reply);
                        self.deliver(id, Effect::Send(replies), strike.delay).await;
                    }
                    None => drop(self.down.send(Down::Message(reply, about)).await),
                },
                other => drop(self.down.send(other).await),
            }
        }
    }

    /// A delay holds up no other message, until there are too many.
    async fn deliver(&self, id: Id, effect: Effect, delay: Duration) {
        if delay.is_zero() {
            return drop(self.down.send(Down::Instead(id, effect)).await);
        }
        let (place, down) = (self.delayed.clone().acquire_owned().await, self.down.clone());
        let (stage, left) = (self.stage.clone(), self.left.clone());
        self.stage.spawn(async move {
            tokio::select! {
                () = sleep(delay) => drop(down.send(Down::Instead(id, effect)).await),
                () = out_of_time(&stage, &left, stage.limits().stop_timeout) => {}
            }
            drop(place);
        });
    }
}
