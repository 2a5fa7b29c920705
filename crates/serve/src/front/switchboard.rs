//! One channel, and the HTTP streams that its messages are for.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_jobs::faults::Effect;
use seatrial_wire::{
    Id, Message, Payload,
    message::{self, Kind, meta},
};
use serde_json::json;
use tokio::{
    sync::mpsc::{self, OwnedPermit, error::SendTimeoutError},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use crate::{
    channel::{BACKLOG, Down, Near, excuse, sole},
    marks::KnownMarks,
    stage::Stage,
};

/// Messages that wait for a session to open any stream. Older ones are dropped.
const MAX_UNDELIVERED: usize = 64;
/// How long one client may hold up the others who share its server, before it begins to lose notifications.
const SHARED_PATIENCE: Duration = Duration::from_millis(250);
const STRAY_LOGS: Duration = Duration::from_secs(60);
const TOKEN: [&str; 3] = ["params", "_meta", "progressToken"];

/// What comes for one HTTP response.
pub(super) enum Delivery {
    Beside(Payload),
    /// With how many requests that answers.
    Reply(Effect, usize),
    /// The server has gone.
    Lost(Payload),
}

pub(super) struct Switchboard {
    stage: Arc<Stage>,
    client: u64,
    /// Stateless clients share it, so their ids and tokens are replaced with ours.
    is_shared: bool,
    left: CancellationToken,
    state: Mutex<State>,
}

struct State {
    up: Option<mpsc::Sender<Payload>>,
    routes: HashMap<Id, Route>,
    /// The GET stream.
    listener: Option<mpsc::Sender<Delivery>>,
    undelivered: VecDeque<Payload>,
    requests: i64,
    is_deserted: bool,
    last_used: Instant,
    /// When a request that asked for logs was last left unanswered. The server may go on logging for it.
    logger_left: Option<Instant>,
}

struct Route {
    stream: mpsc::Sender<Delivery>,
    /// So that the reply never waits for its reader.
    reply: OwnedPermit<Delivery>,
    order: i64,
    token: Option<Id>,
    /// The id and the token as the client spelled them, where they were replaced.
    own: Option<(String, String)>,
    wants_logs: bool,
    is_slow: bool,
}

/// An open response. Dropping it cancels a stateless request.
pub(super) struct Line {
    board: Arc<Switchboard>,
    /// Empty for the GET stream.
    orders: Vec<(Id, i64)>,
    pub deliveries: mpsc::Receiver<Delivery>,
}

impl Switchboard {
    /// With `marks`, it is to be shared.
    pub fn new(
        stage: &Arc<Stage>,
        Near { up, mut down, left, client }: Near,
        marks: Option<Arc<KnownMarks>>,
    ) -> Arc<Self> {
        let state = State {
            up: Some(up),
            routes: HashMap::new(),
            listener: None,
            undelivered: VecDeque::new(),
            requests: 0,
            is_deserted: true,
            last_used: Instant::now(),
            logger_left: None,
        };
        let board = Arc::new(Self {
            stage: stage.clone(),
            client,
            is_shared: marks.is_some(),
            left,
            state: Mutex::new(state),
        });
        let routing = board.clone();
        stage.spawn(async move {
            while let Some(down) = down.recv().await {
                match down {
                    Down::Instead(id, effect) => routing.answer(&[id], effect),
                    Down::Message(payload, about) => {
                        marks
                            .iter()
                            .zip(payload.messages())
                            .for_each(|(marks, message)| marks.learn(message.result()));
                        routing.route(payload, about).await;
                    }
                }
            }
            routing.close();
        });
        board
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        (state.up, state.listener) = (None, None);
        self.left.cancel();
        for (id, route) in state.routes.drain() {
            let mut lost = excuse(Some(&id), "the server or its session ended before the reply");
            route.own.iter().for_each(|(id, _)| lost.splice(&["id"], id));
            route.reply.send(Delivery::Lost(lost));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.left.is_cancelled()
    }

    /// Whether its client seems to have gone, and how long it has had no stream open. `None` while it has.
    pub fn idleness(&self) -> Option<(bool, Duration)> {
        let state = self.state.lock();
        (state.routes.is_empty() && state.listener.is_none())
            .then(|| (state.is_deserted, state.last_used.elapsed()))
    }

    /// `None` for a payload with no request in it.
    pub async fn send(self: &Arc<Self>, mut payload: Payload) -> Option<Line> {
        let (line, up) = (self.connect(&mut payload), self.state.lock().up.clone());
        if up?.send(payload).await.is_err() {
            self.close();
        }
        line
    }

    fn connect(self: &Arc<Self>, payload: &mut Payload) -> Option<Line> {
        let mut state = self.state.lock();
        (state.is_deserted, state.last_used) = (state.requests == 0, Instant::now());
        // No reply is due to a cancelled request, so its stream ends here.
        payload.messages().filter_map(Message::cancelled).for_each(|id| drop(state.routes.remove(&id)));
        let own = self.is_shared.then(|| {
            let spelled = |path: &[&str]| payload.spelling_of(path).unwrap_or("null").to_owned();
            (spelled(&["id"]), spelled(&TOKEN))
        });
        for path in [&["id"][..], &TOKEN].into_iter().filter(|_| self.is_shared) {
            payload.splice(path, &(state.requests + 1).to_string());
        }
        let requests: Vec<_> = payload
            .messages()
            .filter_map(|one| Some((one.id_as(Kind::Request)?, &one.params()["_meta"])))
            .collect();
        let (stream, deliveries) = mpsc::channel(BACKLOG + state.undelivered.len() + requests.len());
        let mut orders = Vec::new();
        for (id, meta) in requests {
            state.requests += 1;
            let (order, token, wants_logs) =
                (state.requests, Id::from_value(&meta["progressToken"]), meta.get(meta::LOG_LEVEL).is_some());
            let reply = stream.clone().try_reserve_owned().ok()?;
            let route = Route {
                stream: stream.clone(),
                reply,
                order,
                token,
                own: own.clone(),
                wants_logs,
                is_slow: false,
            };
            state.routes.insert(id.clone(), route);
            orders.push((id, order));
        }
        orders.first()?;
        // A question cannot wait for a GET stream that may never come.
        let (questions, news): (VecDeque<_>, _) =
            state.undelivered.drain(..).partition(|payload| sole(payload, Kind::Request).is_some());
        questions.into_iter().for_each(|payload| drop(stream.try_send(Delivery::Beside(payload))));
        state.undelivered = news;
        Some(Line { board: self.clone(), orders, deliveries })
    }

    /// It takes the place of an earlier GET stream.
    pub fn listen(self: &Arc<Self>) -> Line {
        let mut state = self.state.lock();
        let (stream, deliveries) = mpsc::channel(BACKLOG + state.undelivered.len());
        state.undelivered.drain(..).for_each(|payload| drop(stream.try_send(Delivery::Beside(payload))));
        state.listener = Some(stream);
        Line { board: self.clone(), orders: Vec::new(), deliveries }
    }

    fn answer(&self, ids: &[Id], mut effect: Effect) {
        let replies = match &mut effect {
            Effect::Send(replies) if replies.is_empty() => return,
            Effect::Send(replies) => replies.as_mut_slice(),
            Effect::Status { error, .. } => std::slice::from_mut(error),
            Effect::Disconnect => &mut [],
        };
        let mut state = self.state.lock();
        let mut routes: Vec<_> = ids.iter().filter_map(|id| state.routes.remove(id)).collect();
        let (answered, Some(route)) = (routes.len(), routes.pop()) else { return };
        for (reply, (id, _)) in replies.iter_mut().zip(route.own.iter().cycle()) {
            reply.splice(&["id"], id);
            reply.splice(&["result", "_meta", meta::SUBSCRIPTION_ID], id);
        }
        route.reply.send(Delivery::Reply(effect, answered));
    }

    async fn route(&self, mut payload: Payload, about: Option<Id>) {
        let answered: Vec<_> =
            payload.messages().filter_map(|message| message.id_as(Kind::Response)).collect();
        let Some(message) = payload
            .messages()
            .next()
            .filter(|message| answered.is_empty() && message.kind() != Kind::Response)
        else {
            // A reply that cannot be read still ends the wait for it.
            let guessed = about
                .or_else(|| payload.guess_response_id())
                .filter(|_| payload.json.is_some() || payload.is_failed_message());
            let ids = if answered.is_empty() { Vec::from_iter(guessed) } else { answered };
            return self.answer(&ids, Effect::Send(vec![payload]));
        };
        let (owner, ends) = (self.owner_of(message, about), message.cancelled().is_some());
        let (stream, is_slow) = {
            let mut state = self.state.lock();
            match owner.as_ref().and_then(|id| state.routes.get(id)) {
                Some(route) => {
                    if let Some((id, token)) = &route.own {
                        payload.splice(&["params", "progressToken"], token);
                        payload.splice(&["params", "_meta", meta::SUBSCRIPTION_ID], id);
                        payload.splice(&["params", "requestId"], id);
                    }
                    (route.stream.clone(), route.is_slow)
                }
                None if self.is_shared => return,
                None => match &state.listener {
                    Some(listener) => (listener.clone(), false),
                    None => return state.hold(payload),
                },
            }
        };
        if !self.is_shared {
            if let Err(mpsc::error::SendError(Delivery::Beside(payload))) =
                stream.send(Delivery::Beside(payload)).await
            {
                self.state.lock().hold(payload);
            }
            return;
        }
        if is_slow && stream.capacity() == 0 {
            return;
        }
        let sent = stream.send_timeout(Delivery::Beside(payload), SHARED_PATIENCE).await;
        let (mut state, Some(id)) = (self.state.lock(), owner) else { return };
        if ends {
            state.routes.remove(&id);
        } else if let (Err(SendTimeoutError::Timeout(_)), Some(route)) = (sent, state.routes.get_mut(&id)) {
            route.is_slow = true;
            self.stage.say(
                "a client reads too slowly for the server that it shares, so it will miss notifications",
            );
        }
    }

    /// The request on whose stream a message of the server's belongs. Over stdio, only some messages say.
    fn owner_of(&self, message: Message<'_>, about: Option<Id>) -> Option<Id> {
        let (state, params) = (self.state.lock(), message.params());
        let routes = || state.routes.iter();
        let is_news = message.method().ends_with("/list_changed")
            || message.method() == "notifications/resources/updated";
        let owner = match Id::from_value(&params["progressToken"]) {
            _ if about.is_some() => return about,
            Some(token) => routes().find(|(_, route)| route.token.as_ref() == Some(&token)),
            None if self.is_shared && message.method() == "notifications/message" => {
                // A log must not reach another client than its own.
                let mut asking = routes().filter(|(_, route)| route.wants_logs);
                let is_certain = state.logger_left.is_none_or(|left| left.elapsed() > STRAY_LOGS);
                asking.next().filter(|_| is_certain && asking.next().is_none())
            }
            None if self.is_shared => {
                return Id::from_value(&params["_meta"][meta::SUBSCRIPTION_ID]).or(message.cancelled());
            }
            None if is_news && state.listener.is_some() => None,
            None => routes().max_by_key(|(_, route)| route.order),
        };
        owner.map(|(id, _)| id.clone())
    }
}

impl State {
    fn hold(&mut self, payload: Payload) {
        if self.undelivered.len() == MAX_UNDELIVERED {
            self.undelivered.pop_front();
        }
        self.undelivered.push_back(payload);
    }
}

impl Line {
    pub fn requests(&self) -> usize {
        self.orders.len()
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.deliveries.close();
        let mut state = self.board.state.lock();
        state.last_used = Instant::now();
        state.is_deserted |= state.listener.take_if(|listener| listener.is_closed()).is_some();
        for (id, order) in &self.orders {
            let is_own = state.routes.get(id).is_some_and(|route| route.order == *order);
            let Some(route) = is_own.then(|| state.routes.remove(id)).flatten() else { continue };
            state.logger_left = route.wants_logs.then(Instant::now).or(state.logger_left);
            self.board.stage.chaos.note_cancellation(self.board.client, id);
            if let Some(up) = state.up.clone().filter(|_| self.board.is_shared) {
                let cancellation =
                    message::request(None, "notifications/cancelled", json!({"requestId": id.to_value()}));
                self.board.stage.spawn(async move { drop(up.send(Payload::of(cancellation)).await) });
            }
        }
    }
}
