//! Where every frame of a connection passes: shown to the taps, then routed to whoever waits for it.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use seatrial_wire::{Flaw, Frame, Id, Message, Tap, frame::Purpose, message::Kind};
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use crate::{
    error::Failure,
    host::{Answer, Host},
    reply::Reply,
};

/// How long a request still waits after something unreadable that seems to have been its answer.
const DOUBT_GRACE: Duration = Duration::from_secs(1);
/// Requests from the server that may wait for an answer before we stop reading from it.
const QUESTION_BACKLOG: usize = 64;
const STRAY_LINES_KEPT: usize = 5;

pub(crate) type Outcome = Result<Reply, Failure>;
pub(crate) type Listener = Arc<dyn Fn(Message<'_>) + Send + Sync>;

pub(crate) struct Exchange {
    pub host: Arc<dyn Host>,
    taps: Mutex<Vec<Box<dyn Tap>>>,
    state: Mutex<State>,
    questions: mpsc::Sender<Value>,
}

#[derive(Default)]
struct State {
    last_id: i64,
    waiting: HashMap<Id, Waiter>,
    /// By progress token.
    progress: HashMap<Id, Listener>,
    listeners: HashMap<Id, Listener>,
    ended: Option<Failure>,
    /// Some request has been left to itself, so a response that nobody waits for may be a proper one.
    has_unawaited: bool,
    record: Record,
    pauses: usize,
    paused_since: Option<Instant>,
    paused_before: Duration,
}

/// What has happened on the connection so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub responses: u64,
    /// Things that may have been a response, but could not be given to any request.
    pub doubts: u64,
    /// Requests that we stopped waiting for.
    pub abandoned: u64,
    /// An HTTP connection was lost or refused, which is often the first sign of a crash.
    pub lost_connection: bool,
    pub strays: u64,
    pub first_strays: Vec<String>,
}

struct Waiter {
    outcome: oneshot::Sender<Outcome>,
    /// A server that does not understand the request may refuse it without naming its id.
    takes_anonymous_error: bool,
    doubted: bool,
}

impl Exchange {
    /// The receiver gets the server's requests.
    pub fn new(taps: Vec<Box<dyn Tap>>, host: Arc<dyn Host>) -> (Arc<Self>, mpsc::Receiver<Value>) {
        let (questions, asked) = mpsc::channel(QUESTION_BACKLOG);
        (Arc::new(Self { host, taps: Mutex::new(taps), state: Mutex::default(), questions }), asked)
    }

    pub fn tell_taps(&self, mut tell: impl FnMut(&mut dyn Tap)) {
        self.taps.lock().iter_mut().for_each(|tap| tell(tap.as_mut()));
    }

    pub fn observe(&self, frame: &Frame) {
        self.tell_taps(|tap| tap.frame(frame));
    }

    pub fn next_id(&self) -> Id {
        let mut state = self.state.lock();
        state.last_id += 1;
        Id::Integer(state.last_id)
    }

    pub fn expect(&self, id: Id, takes_anonymous_error: bool) -> Result<oneshot::Receiver<Outcome>, Failure> {
        let mut state = self.state.lock();
        if let Some(failure) = &state.ended {
            return Err(failure.clone());
        }
        let (outcome, receiver) = oneshot::channel();
        state.waiting.insert(id, Waiter { outcome, takes_anonymous_error, doubted: false });
        Ok(receiver)
    }

    pub fn is_waiting_for(&self, id: &Id) -> bool {
        self.state.lock().waiting.contains_key(id)
    }

    /// Returns whether the request was still unanswered.
    pub fn abandon(&self, id: &Id, counts: bool) -> bool {
        let mut state = self.state.lock();
        let was_waiting = state.waiting.remove(id).is_some();
        state.has_unawaited = true;
        state.record.abandoned += u64::from(was_waiting && counts);
        was_waiting
    }

    pub fn fail(&self, id: &Id, failure: Failure) {
        let mut state = self.state.lock();
        if let Some(waiter) = state.waiting.remove(id) {
            state.record.lost_connection |=
                matches!(failure, Failure::Broken(_) | Failure::Unreachable { .. } | Failure::Unreadable);
            let _ = waiter.outcome.send(Err(failure));
        }
    }

    /// Fails every request, now and from now on.
    pub fn end(&self, failure: Failure) {
        let mut state = self.state.lock();
        let failure = state.ended.get_or_insert(failure).clone();
        state.fail_all(&failure);
        state.listeners.clear();
    }

    pub fn has_ended(&self) -> bool {
        self.state.lock().ended.is_some()
    }

    pub fn record(&self) -> Record {
        self.state.lock().record.clone()
    }

    /// [`Record::doubts`], and how long people have taken over the server's questions.
    pub fn doubts_and_pauses(&self) -> (u64, Duration) {
        let state = self.state.lock();
        (
            state.record.doubts,
            state.paused_before + state.paused_since.map_or(Duration::ZERO, |at| at.elapsed()),
        )
    }

    /// Has `listener` called for the progress of one token, or for every notification, while the guard lives.
    pub fn listen(self: &Arc<Self>, progress_only: bool, listener: Listener) -> Listening {
        let key = self.next_id();
        let mut state = self.state.lock();
        if state.ended.is_none() {
            let listeners = if progress_only { &mut state.progress } else { &mut state.listeners };
            listeners.insert(key.clone(), listener);
        }
        Listening { exchange: self.clone(), key }
    }

    /// The time that `work` takes is not the server's, so no request's budget runs meanwhile.
    pub async fn off_the_clock<T>(&self, work: impl Future<Output = T>) -> T {
        let _pause = Pause::begin(self);
        work.await
    }

    pub async fn ask_host(&self, method: &str, params: &Value) -> Answer {
        if !self.host.offers().covers(method) {
            return Err(format!("the server asked for {method}, which this client did not declare"));
        }
        let _pause = self.host.is_interactive().then(|| Pause::begin(self));
        self.host.answer(method, params).await
    }

    /// Waits only while the server has more requests open than we can answer.
    pub async fn receive(self: &Arc<Self>, mut frame: Frame) {
        self.observe(&frame);
        match frame.payload.json.take() {
            Some(Value::Array(batch)) => {
                frame.payload.bytes.clear();
                for message in batch {
                    self.route(message, &frame).await;
                }
            }
            Some(message) => self.route(message, &frame).await,
            None => self.unreadable(&frame),
        }
    }

    async fn route(self: &Arc<Self>, message: Value, frame: &Frame) {
        match Message(&message).kind() {
            Kind::Response => self.deliver(message, frame),
            Kind::Notification => self.announce(Message(&message)),
            Kind::Request => drop(self.questions.send(message).await),
        }
    }

    fn deliver(self: &Arc<Self>, json: Value, frame: &Frame) {
        let response = Message(&json);
        let (id, purpose) = (response.id(), frame.http.as_ref().map(|head| &head.purpose));
        let is_anonymous_error = id.is_none() && response.error().is_some();
        let mut state = self.state.lock();
        state.record.responses += 1;
        let mut take = |id: &Id| state.waiting.remove(id);
        let waiter = id.as_ref().and_then(|id| take(id).or_else(|| take(&id.retyped()?))).or_else(|| {
            // The body of a POST's response answers that POST, whatever id it names.
            take(purpose?.awaited().filter(|_| frame.event.is_none() || is_anonymous_error)?)
        });
        let waiter = waiter.or_else(|| {
            let open_to_it = state.waiting.iter().filter(|(_, waiter)| waiter.takes_anonymous_error);
            let oldest =
                open_to_it.filter(|_| is_anonymous_error).min_by_key(|(id, _)| integer_of(id))?.0.clone();
            state.waiting.remove(&oldest)
        });
        if let Some(waiter) = waiter {
            let payload = &frame.payload;
            let bytes = (payload.flaw.is_none() && !payload.bytes.is_empty()).then(|| payload.bytes.clone());
            let http_status = frame.http.as_ref().and_then(|head| head.status);
            let _ = waiter.outcome.send(Ok(Reply { json, bytes, http_status }));
            return;
        }
        let was_issued = id.as_ref().and_then(integer_of).is_some_and(|id| (1..=state.last_id).contains(&id));
        // A late answer to a request that we gave up on is legal.
        if purpose == Some(&Purpose::OneWay) || was_issued && state.has_unawaited {
            return;
        }
        state.record.doubts += 1;
        // An anonymous response is as likely to answer a notification, so it hurries only the opening.
        let only_one = state.waiting.len() == 1 && id.is_some() && !was_issued;
        let hurried = state
            .waiting
            .iter()
            .filter(|(_, waiter)| only_one || waiter.takes_anonymous_error && !was_issued);
        for id in hurried.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.doubt(&mut state, id);
        }
    }

    fn announce(&self, notification: Message<'_>) {
        let state = self.state.lock();
        let token = Id::from_value(&notification.params()["progressToken"]);
        let progress = token.filter(|_| notification.method() == "notifications/progress");
        let by_token = progress.and_then(|token| state.progress.get(&token));
        let listeners: Vec<_> = state.listeners.values().chain(by_token).cloned().collect();
        drop(state);
        listeners.iter().for_each(|listener| listener(notification));
        self.host.notified(notification);
    }

    fn unreadable(self: &Arc<Self>, frame: &Frame) {
        let payload = &frame.payload;
        let awaited = frame.http.as_ref().and_then(|head| head.purpose.awaited());
        match (&payload.flaw, awaited) {
            (None | Some(Flaw::Blank), _) => {}
            (Some(Flaw::OverLimit(limit)), Some(id)) => self.fail(id, Failure::OverLimit(*limit)),
            (Some(Flaw::OverLimit(limit)), None) => match payload.guess_response_id() {
                Some(id) if self.is_waiting_for(&id) => self.fail(&id, Failure::OverLimit(*limit)),
                _ => self.state.lock().fail_all(&Failure::OverLimit(*limit)),
            },
            (Some(_), _) => {
                let mut state = self.state.lock();
                state.record.strays += 1;
                if state.record.first_strays.len() < STRAY_LINES_KEPT {
                    state.record.first_strays.push(seatrial_wire::text::excerpt(&payload.bytes));
                }
                if payload.is_failed_message() || frame.event.is_some() {
                    state.record.doubts += 1;
                    if let Some(id) = payload.guess_response_id() {
                        self.doubt(&mut state, id);
                    }
                }
            }
        }
    }

    /// Fails the request soon, unless its true answer follows: what we saw may only have been a log of it.
    fn doubt(self: &Arc<Self>, state: &mut State, id: Id) {
        if let Some(waiter) = state.waiting.get_mut(&id).filter(|waiter| !waiter.doubted) {
            waiter.doubted = true;
            let exchange = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(DOUBT_GRACE).await;
                exchange.fail(&id, Failure::Unreadable);
            });
        }
    }
}

fn integer_of(id: &Id) -> Option<i64> {
    match id {
        Id::Integer(number) => Some(*number),
        Id::Text(_) => None,
    }
}

impl State {
    fn fail_all(&mut self, failure: &Failure) {
        for (_, waiter) in self.waiting.drain() {
            let _ = waiter.outcome.send(Err(failure.clone()));
        }
    }
}

pub(crate) struct Listening {
    exchange: Arc<Exchange>,
    /// Unique on the connection, so it can serve as a progress token.
    pub key: Id,
}

impl Drop for Listening {
    fn drop(&mut self) {
        let mut state = self.exchange.state.lock();
        state.progress.remove(&self.key);
        state.listeners.remove(&self.key);
    }
}

/// Stops the clock of every request while it lives.
struct Pause<'a>(&'a Exchange);

impl<'a> Pause<'a> {
    fn begin(exchange: &'a Exchange) -> Self {
        let mut state = exchange.state.lock();
        state.pauses += 1;
        state.paused_since.get_or_insert_with(Instant::now);
        Self(exchange)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.pauses -= 1;
        if state.pauses == 0
            && let Some(since) = state.paused_since.take()
        {
            state.paused_before += since.elapsed();
        }
    }
}
