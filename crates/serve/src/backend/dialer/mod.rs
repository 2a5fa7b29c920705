//! An HTTP server behind a client that has none of its own: headers, the session and its streams are ours to see to.

mod posts;
mod streams;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_client::{Failure, Remote, Response};
use seatrial_wire::{
    Direction, Frame, Id, Message, Payload, Revision, Transport, frame::Purpose, headers, message::Kind,
};
use tokio::{
    sync::{Semaphore, mpsc},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Headers;
use crate::{
    channel::{Down, Far, excuse, out_of_time, sole},
    marks::KnownMarks,
    stage::{Stage, Watched},
};

/// Each has a connection of its own. Further requests wait for a place.
const MAX_IN_FLIGHT: usize = 256;
const MAX_WAITING: usize = 4096;
/// For the session's DELETE, and for a stream to end after its response so that its connection can be used again.
const FAREWELL: Duration = Duration::from_secs(1);
/// Each message has a connection of its own, so one that has to come first gets this long to be accepted.
const HEAD_START: Duration = Duration::from_millis(200);

struct Dialer {
    stage: Arc<Stage>,
    remote: Arc<Remote>,
    watch: Arc<Watched>,
    credentials: Headers,
    down: mpsc::Sender<Down>,
    marks: KnownMarks,
    session: Mutex<Option<String>>,
    /// Where HTTP+SSE takes its POSTs. Unset for Streamable HTTP.
    endpoint: OnceLock<Url>,
    places: Semaphore,
    /// The session is over, which to this client is the end of the server.
    gone: CancellationToken,
    listeners: Mutex<JoinSet<()>>,
}

pub(super) async fn converse(stage: Arc<Stage>, remote: Arc<Remote>, credentials: Headers, far: Far) {
    let Far { up, down, left, watch } = far;
    let dialer = Arc::new(Dialer {
        stage,
        remote,
        watch,
        credentials,
        down,
        marks: KnownMarks::default(),
        session: Mutex::default(),
        endpoint: OnceLock::new(),
        places: Semaphore::new(MAX_IN_FLIGHT),
        gone: CancellationToken::new(),
        listeners: Mutex::default(),
    });
    let mut requests = JoinSet::new();
    tokio::select! {
        () = dialer.relay(up, &mut requests) => {}
        () = dialer.gone.cancelled() => {}
        () = out_of_time(&dialer.stage, &left, dialer.stage.limits().stop_timeout) => {}
    }
    requests.shutdown().await;
    let mut listeners = std::mem::take(&mut *dialer.listeners.lock());
    listeners.shutdown().await;
    if dialer.session.lock().is_some() && !dialer.gone.is_cancelled() {
        let ending = async {
            dialer.body_of(dialer.fetch(Purpose::EndSession, Vec::new(), Payload::default()).await?).await
        };
        let _ = timeout(FAREWELL, ending).await;
    }
}

impl Dialer {
    async fn relay(self: &Arc<Self>, mut up: mpsc::Receiver<Payload>, requests: &mut JoinSet<()>) {
        let (mut running, mut opening) =
            (HashMap::<Id, (AbortHandle, Instant)>::new(), None::<CancellationToken>);
        let is_old = self.stage.server.target.transport == Some(Transport::Sse);
        while let Some(payload) = up.recv().await {
            if is_old && self.endpoint.get().is_none() && !self.open_old_stream().await {
                self.excuse(&payload, "the server gives no HTTP+SSE stream").await;
                continue;
            }
            // All but an answer to the server needs the session that `initialize` opens.
            if let Some(opened) = opening.take_if(|_| sole(&payload, Kind::Response).is_none()) {
                opened.cancelled().await;
            }
            while requests.try_join_next().is_some()
                || requests.len() >= MAX_WAITING && requests.join_next().await.is_some()
            {}
            running.retain(|_, (request, _)| !request.is_finished());
            let (dialer, done) = (self.clone(), CancellationToken::new());
            let (guard, first) = (
                done.clone().drop_guard(),
                payload
                    .messages()
                    .find_map(|one| Some((one.id_as(Kind::Request)?, one.method() == "initialize"))),
            );
            let cancelled = payload.messages().find_map(Message::cancelled).map(|id| running.remove(&id));
            let closes_to_cancel =
                self.endpoint.get().is_none() && self.revision().is_none_or(Revision::is_stateless);
            match (first, cancelled) {
                _ if payload.bytes.trim_ascii().is_empty() => {}
                (Some((id, opens)), _) => {
                    let key = id.clone();
                    let task = requests.spawn(async move {
                        let _guard = guard;
                        dialer.request(id, payload).await;
                    });
                    running.insert(key, (task, Instant::now()));
                    opening = opening.or(opens.then_some(done));
                }
                (None, Some(request)) if closes_to_cancel => {
                    request.iter().for_each(|(request, _)| request.abort())
                }
                (None, Some(Some((request, began)))) => drop(requests.spawn(async move {
                    sleep_until(began + HEAD_START).await;
                    dialer.one_way(payload).await;
                    // Its stream may otherwise stay open for ever.
                    request.abort();
                })),
                (None, _) => {
                    requests.spawn(async move {
                        let _guard = guard;
                        dialer.one_way(payload).await;
                    });
                    let _ = timeout(2 * HEAD_START, done.cancelled()).await;
                }
            }
        }
        while requests.join_next().await.is_some() {}
        // Over HTTP+SSE, a POST is over before its reply has come.
        while self.endpoint.get().is_some() && self.watch.course().pending.is_some() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn revision(&self) -> Option<Revision> {
        self.watch.course().revision
    }

    async fn fetch(
        &self,
        purpose: Purpose,
        mut headers: Headers,
        body: Payload,
    ) -> Result<Response, Failure> {
        let mut add = |name: &str, value: &str| headers.push((name.to_owned(), value.to_owned()));
        let request = body.json.as_ref().map(Message);
        add("user-agent", concat!("seatrial/", env!("CARGO_PKG_VERSION")));
        add(
            "accept",
            if purpose.method() == "GET" {
                "text/event-stream"
            } else {
                "application/json, text/event-stream"
            },
        );
        request.iter().for_each(|_| add("content-type", "application/json"));
        match request.and_then(|request| Some((request, request.stateless_revision()?))) {
            Some((request, revision)) => {
                add("mcp-protocol-version", &headers::encode(revision));
                headers::mirrored(request, &self.marks.of(request))
                    .iter()
                    .for_each(|(name, value)| add(name, value));
            }
            None if request.is_some_and(|request| request.method() == "initialize") => {}
            None => {
                self.session.lock().iter().for_each(|id| add("mcp-session-id", id));
                let revision = self.revision().filter(|revision| *revision >= Revision::V2025_06_18);
                revision.iter().for_each(|revision| add("mcp-protocol-version", revision.as_str()));
            }
        }
        headers.extend(self.credentials.iter().cloned());
        let url = self.endpoint.get().unwrap_or(&self.remote.url);
        self.remote.forward(&self.watch, purpose, url, headers, body).await
    }

    async fn body_of(&self, response: Response) -> Result<Payload, Failure> {
        let head = response.head.clone();
        let frame = Frame::new(Direction::FromServer, response.body().await?, Some(head));
        self.watch.frame(&frame);
        Ok(frame.payload)
    }

    async fn excuse(&self, payload: &Payload, why: &str) {
        for id in payload.messages().filter_map(|message| message.id_as(Kind::Request)) {
            self.hand_down(excuse(Some(&id), why), Some(&id)).await;
        }
    }

    async fn hand_down(&self, payload: Payload, about: Option<&Id>) {
        if let Some((_, response)) = sole(&payload, Kind::Response) {
            self.marks.learn(response.result());
        }
        if payload.json.is_some() || payload.is_failed_message() {
            let _ = self.down.send(Down::Message(payload, about.cloned())).await;
        }
    }
}
