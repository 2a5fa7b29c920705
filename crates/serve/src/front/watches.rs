//! Which watch an HTTP request is shown to. The rules follow ids, so two clients must not share one by chance.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use seatrial_wire::{Id, Message, Revision, Transport, message::Kind};

use super::listener::Request;
use crate::stage::{Stage, Watched};

/// Few clients end their sessions, so beyond this many the one that was used longest ago is forgotten.
const MAX_SESSIONS: usize = 256;

pub(super) struct Watches {
    stage: Arc<Stage>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With when each was last used.
    sessions: HashMap<String, (Arc<Watched>, u64)>,
    uses: u64,
    /// For the requests of one revision that have no session, with the ids that are in flight there.
    shared: HashMap<Option<Revision>, (Arc<Watched>, HashSet<Id>)>,
}

/// Holds a request's id on its watch.
pub(super) struct Seat {
    pub watch: Arc<Watched>,
    watches: Arc<Watches>,
    taken: Option<(Option<Revision>, Id)>,
}

impl Watches {
    pub fn new(stage: &Arc<Stage>) -> Arc<Self> {
        Arc::new(Self { stage: stage.clone(), state: Mutex::default() })
    }

    pub fn seat(self: &Arc<Self>, request: &Request) -> Seat {
        let (mut state, first) = (self.state.lock(), request.body.messages().next());
        let seat = |watch, taken| Seat { watch, watches: self.clone(), taken };
        let stateless = first.and_then(Message::stateless_revision);
        let revision = stateless.or(request.header("mcp-protocol-version")).and_then(Revision::named);
        if let Some(session) = request.header("mcp-session-id").filter(|_| stateless.is_none()) {
            // Of a session that began before we did, too little is known to judge it.
            let watch = state
                .sessions
                .get(session)
                .map_or_else(|| self.unjudged(revision), |(watch, _)| watch.clone());
            state.keep(session, &watch);
            return seat(watch, None);
        }
        if first.is_some_and(|message| message.method() == "initialize") {
            return seat(self.stage.watch(true), None);
        }
        let (watch, in_flight) = state.shared.entry(revision).or_insert_with(|| {
            let watch = self.stage.watch(true);
            revision
                .filter(|revision| !revision.is_stateless())
                .iter()
                .for_each(|revision| watch.settle(Transport::Http, *revision));
            (watch, HashSet::new())
        });
        match first.and_then(|message| message.id_as(Kind::Request)) {
            Some(id) if in_flight.insert(id.clone()) => seat(watch.clone(), Some((revision, id))),
            Some(_) => seat(self.unjudged(revision), None),
            None => seat(watch.clone(), None),
        }
    }

    fn unjudged(&self, revision: Option<Revision>) -> Arc<Watched> {
        let watch = self.stage.watch(false);
        revision.iter().for_each(|revision| watch.settle(Transport::Http, *revision));
        watch
    }

    pub fn begin_session(&self, id: &str, seat: &Seat) {
        self.state.lock().keep(id, &seat.watch);
    }

    pub fn end_session(&self, id: &str) {
        self.state.lock().sessions.remove(id);
    }
}

impl State {
    fn keep(&mut self, session: &str, watch: &Arc<Watched>) {
        self.uses += 1;
        self.sessions.insert(session.to_owned(), (watch.clone(), self.uses));
        if self.sessions.len() > MAX_SESSIONS {
            let oldest = self.sessions.values().map(|(_, used)| *used).min();
            self.sessions.retain(|_, (_, used)| Some(*used) != oldest);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some((revision, id)) = &self.taken {
            self.watches.state.lock().shared.get_mut(revision).map(|(_, in_flight)| in_flight.remove(id));
        }
    }
}
