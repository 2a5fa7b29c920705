//! An HTTP server behind a client that has none of its own: headers, the session and its streams are ours to see to.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_client::{Ending, Error, Events, Failure, Position, Refusal, Remote, Response};
use seatrial_wire::{
    Direction, Flaw, Frame, Id, Message, Payload, Revision, Transport,
    frame::Purpose,
    headers,
    listing::MAX_PAGES,
    message::{self, Kind, code},
    opening::Discovery,
    text,
};
use serde_json::json;
use tokio::{
    sync::{Semaphore, mpsc},
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{Headers, OldStream};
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
const MAX_FRUITLESS_STREAMS: u32 = 3;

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

    async fn one_way(self: &Arc<Self>, payload: Payload) {
        let (is_garbage, opens) = (
            payload.json.is_none(),
            payload.messages().any(|one| one.method() == "notifications/initialized"),
        );
        let Ok(response) = self.fetch(Purpose::OneWay, Vec::new(), payload).await else { return };
        if let Ok(Ok(body)) = timeout(FAREWELL, self.body_of(response)).await
            && is_garbage
        {
            self.hand_down(body, None).await;
        }
        if opens && self.endpoint.get().is_none() {
            let opened = CancellationToken::new();
            self.listeners.lock().spawn(self.clone().listen(opened.clone()));
            let _ = timeout(HEAD_START, opened.cancelled()).await;
        }
    }

    async fn request(self: &Arc<Self>, id: Id, payload: Payload) {
        let _place = self.places.acquire().await;
        let mut outcome = self.post(&id, &payload).await;
        let request = payload.messages().next().unwrap_or(Message(&serde_json::Value::Null));
        let tries_again = match (&outcome, request.method()) {
            (Ok(Some(reply)), "tools/call")
                if reply.messages().any(|one| one.error_code() == Some(code::HEADER_MISMATCH)) =>
            {
                self.learn_tools(request).await;
                true
            }
            (Err(Failure::Http(refusal)), "initialize") if self.may_be_old(refusal) => {
                self.open_old_stream().await
            }
            _ => false,
        };
        if tries_again {
            outcome = self.post(&id, &payload).await;
        }
        match outcome {
            Ok(reply) => self.hand_down(reply.unwrap_or_default(), Some(&id)).await,
            Err(failure) => self.fail(&id, &payload, failure).await,
        }
    }

    fn may_be_old(&self, refusal: &Refusal) -> bool {
        let is_stateless = Payload::read(refusal.body.clone())
            .messages()
            .any(|error| Discovery::of(error) != Discovery::NotUnderstood);
        matches!(refusal.status(), 400 | 404 | 405)
            && !is_stateless
            && self.endpoint.get().is_none()
            && self.stage.server.target.transport.is_none()
    }

    /// Returns the reply, unless that has been handed down or is to come on the old stream.
    async fn post(&self, id: &Id, payload: &Payload) -> Result<Option<Payload>, Failure> {
        let request = payload.messages().next().unwrap_or(Message(&serde_json::Value::Null));
        let response = self.fetch(Purpose::Request(id.clone()), Vec::new(), payload.clone()).await?;
        let head = response.head.clone();
        if request.method() == "initialize" && head.is_success() {
            *self.session.lock() = head.header("mcp-session-id").map(str::to_owned);
        }
        if head.is_success() && head.is_event_stream() && self.endpoint.get().is_none() {
            let due = payload.messages().filter(|message| message.kind() == Kind::Request).count();
            return self
                .follow(response, id, due, request.stateless_revision().is_none())
                .await
                .map(|()| None);
        }
        let body = self.body_of(response).await?;
        let in_session = request.stateless_revision().is_none() && self.session.lock().is_some();
        let is_addressed = body.messages().any(|reply| reply.id().as_ref() == Some(id));
        match &body.flaw {
            Some(Flaw::OverLimit(limit)) => Err(Failure::OverLimit(*limit)),
            _ if head.is_success() && self.endpoint.get().is_some() => Ok(None),
            _ if (is_addressed || head.is_success() && body.json.is_some())
                && !head.turns_away(&body, in_session) =>
            {
                Ok(Some(body))
            }
            _ => Err(self.remote.refusal(head, body.bytes)),
        }
    }

    async fn fail(&self, id: &Id, payload: &Payload, failure: Failure) {
        let mut said = Error::from(failure.clone()).to_string();
        if let Failure::Http(refusal) = &failure {
            let mut body = Payload::read(refusal.body.clone());
            if self.session.lock().is_some() && refusal.status() == 404 {
                self.stage.say("the server has ended the session");
                self.gone.cancel();
            }
            if let Some(error) = body.json.as_mut().filter(|json| Message(json).error_code().is_some()) {
                error["id"] = id.to_value();
                return self.hand_down(Payload::of(error.take()), Some(id)).await;
            }
            said = format!("{said} {}", text::excerpt(&refusal.body)).trim_end().to_owned();
        }
        self.excuse(payload, &said).await;
        if failure.is_about_credentials() || matches!(failure, Failure::Unreachable { .. }) {
            self.stage.diagnose(failure, &self.watch.course(), &Ending::default());
        }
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

    /// The client may never have listed the tools, since over stdio it need not.
    async fn learn_tools(&self, call: Message<'_>) {
        let mut params = json!({"_meta": call.params()["_meta"]});
        params["_meta"].as_object_mut().map(|meta| meta.remove("progressToken"));
        for page in 0..MAX_PAGES {
            let id = Id::Text(format!("seatrial-{page}-{}", call.0["id"]));
            let listing = Payload::of(message::request(Some(&id), "tools/list", params.clone()));
            let Some(reply) = self.own_reply(id, listing).await.and_then(|reply| reply.json) else { return };
            self.marks.learn(&reply["result"]);
            match reply["result"]
                .get("nextCursor")
                .filter(|next| next.is_string() && **next != params["cursor"])
            {
                Some(next) => params["cursor"] = next.clone(),
                None => return,
            }
        }
    }

    async fn own_reply(&self, id: Id, request: Payload) -> Option<Payload> {
        let response = self.fetch(Purpose::Request(id), Vec::new(), request).await.ok()?;
        if !response.head.is_event_stream() {
            return self.body_of(response).await.ok();
        }
        let mut events = self.events(response);
        loop {
            let frame = events.next(&mut Position::default()).await.ok()?;
            self.watch.frame(&frame);
            if sole(&frame.payload, Kind::Response).is_some() {
                return Some(frame.payload);
            }
        }
    }

    fn events(&self, response: Response) -> Events {
        self.watch.frame(&Frame::new(Direction::FromServer, Payload::default(), Some(response.head.clone())));
        Events::new(response)
    }

    async fn get_events(&self, purpose: Purpose, position: &Position) -> Result<Events, Failure> {
        let headers = position.last_event_id.iter().map(|id| ("last-event-id".to_owned(), id.clone()));
        let response = self.fetch(purpose, headers.collect(), Payload::default()).await?;
        let head = response.head.clone();
        if head.is_success() && head.is_event_stream() {
            return Ok(self.events(response));
        }
        Err(self.remote.refusal(head, self.body_of(response).await?.bytes))
    }

    /// Returns how many responses were in the event.
    async fn pass_event(
        &self,
        events: &mut Events,
        position: &mut Position,
        about: Option<&Id>,
    ) -> Result<usize, Failure> {
        let frame = events.next(position).await?;
        self.watch.frame(&frame);
        if let (Some(Flaw::OverLimit(limit)), Some(_)) = (&frame.payload.flaw, about) {
            return Err(Failure::OverLimit(*limit));
        }
        if frame.event.is_some_and(|event| event.cut_off) {
            return Ok(0);
        }
        let responses = frame.payload.messages().filter(|message| message.kind() == Kind::Response).count();
        self.hand_down(frame.payload, about).await;
        Ok(responses)
    }

    async fn follow(
        &self,
        response: Response,
        id: &Id,
        mut due: usize,
        is_resumable: bool,
    ) -> Result<(), Failure> {
        let (mut events, mut position) = (self.events(response), Position::default());
        while due > 0 {
            match self.pass_event(&mut events, &mut position, Some(id)).await {
                Ok(responses) => due = due.saturating_sub(responses),
                Err(Failure::Broken(_))
                    if is_resumable && position.last_event_id.as_ref().is_some_and(|id| !id.is_empty()) =>
                {
                    position.wait().await;
                    events = self.get_events(Purpose::Resume(id.clone()), &position).await?;
                }
                Err(end) => return Err(end),
            }
        }
        self.stage.spawn(async move {
            let _ = timeout(FAREWELL, async { while events.next(&mut position).await.is_ok() {} }).await;
        });
        Ok(())
    }

    async fn listen(self: Arc<Self>, opened: CancellationToken) {
        let (mut position, mut fruitless) = (Position::default(), 0);
        while fruitless < MAX_FRUITLESS_STREAMS {
            let (stream, began) = (self.get_events(Purpose::Listen, &position).await, Instant::now());
            opened.cancel();
            fruitless += 1;
            match stream {
                Ok(mut events) => {
                    while self.pass_event(&mut events, &mut position, None).await.is_ok() {
                        fruitless = 0;
                    }
                }
                Err(Failure::Http(_) | Failure::Denied(_)) => return,
                Err(_) => {}
            }
            // A gateway that closes idle streams is no reason to stop listening.
            if began.elapsed() > FAREWELL {
                fruitless = 0;
            }
            position.wait().await;
        }
    }

    async fn open_old_stream(self: &Arc<Self>) -> bool {
        let opened = OldStream::open(&self.remote, &self.watch, self.credentials.clone()).await;
        let Some(OldStream { mut events, endpoint }) = opened else { return false };
        let dialer = self.clone();
        self.listeners.lock().spawn(async move {
            while dialer.pass_event(&mut events, &mut Position::default(), None).await.is_ok() {}
            dialer.stage.say("the server has ended its event stream");
            dialer.gone.cancel();
        });
        self.endpoint.set(endpoint).is_ok()
    }
}
