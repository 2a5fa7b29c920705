//! The taps of a conversation that somebody else holds.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use seatrial_wire::{
    Closing, Direction, Frame, Id, Message, Observer, Revision, Tap, Transport,
    message::{Kind, implementation, server_info},
    opening::Discovery,
};

use crate::{client::Server, exchange::Exchange, host::NoHost, process::Exit};

/// Requests that are never answered must not fill memory.
const MAX_OPEN: usize = 10_000;

/// The connection is closed for its taps when this is dropped.
pub struct Watch {
    pub(crate) exchange: Arc<Exchange>,
    course: Arc<Mutex<Following>>,
}

/// How the conversation has gone so far.
#[derive(Clone, Debug, Default)]
pub struct Course {
    pub revision: Option<Revision>,
    pub transport: Option<Transport>,
    /// The name and version that the server gives itself.
    pub implementation: Option<String>,
    pub requests: u64,
    pub responses: u64,
    /// The method of the latest request that is neither answered nor cancelled.
    pub pending: Option<String>,
    /// The last thing that the client sent was no message.
    pub ends_in_garbage: bool,
    /// The client has done more than ask which era this is.
    pub is_in_earnest: bool,
    pub exit: Option<Exit>,
}

#[derive(Default)]
struct Following {
    course: Course,
    /// Each with its number and its method.
    open: HashMap<Id, (u64, String)>,
    /// The latest request that may settle the revision, with the one that it names if it is stateless.
    opening: Option<(Id, Option<Revision>)>,
}

impl Server {
    /// `observer` watches this connection alone.
    pub fn watch(&self, observer: Option<&Arc<dyn Observer>>) -> Watch {
        let course = Arc::new(Mutex::new(Following::default()));
        let (taps, transport) = (self.client.taps(&self.target, observer), self.target.first_transport());
        let follower = Follower { taps, transport, course: course.clone() };
        Watch { exchange: Exchange::new(vec![Box::new(follower)], Arc::new(NoHost)).0, course }
    }
}

impl Watch {
    pub fn frame(&self, frame: &Frame) {
        self.exchange.observe(frame);
    }

    /// For a conversation whose opening went by elsewhere.
    pub fn settle(&self, transport: Transport, revision: Revision) {
        self.exchange.tell_taps(|tap| tap.settled(transport, revision));
    }

    pub fn course(&self) -> Course {
        let following = self.course.lock();
        Course {
            pending: following.open.values().max().map(|(_, method)| method.clone()),
            ..following.course.clone()
        }
    }

    pub(crate) fn note_exit(&self, exit: Option<Exit>) {
        self.course.lock().course.exit = exit;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let Course { exit, revision, is_in_earnest, requests, .. } = self.course();
        let dismissed = revision.is_none() && !is_in_earnest && requests > 0;
        let closing = Closing { exit: exit.map(|exit| exit.to_string()), dismissed };
        self.exchange.tell_taps(|tap| tap.closed(&closing));
    }
}

/// Tells the taps when the opening is over, as a session of our own would.
struct Follower {
    taps: Vec<Box<dyn Tap>>,
    transport: Transport,
    course: Arc<Mutex<Following>>,
}

impl Tap for Follower {
    fn frame(&mut self, frame: &Frame) {
        self.taps.iter_mut().for_each(|tap| tap.frame(frame));
        if frame.event.as_ref().is_some_and(|event| event.is_endpoint()) {
            self.transport = Transport::Sse;
        }
        if frame.direction == Direction::ToServer && frame.fault.is_none() {
            self.course.lock().course.ends_in_garbage = frame.payload.json.is_none();
        }
        for message in frame.payload.messages().filter(|_| frame.fault.is_none()) {
            let agreed = self.course.lock().follow(frame.direction, message);
            agreed.into_iter().for_each(|revision| self.settled(self.transport, revision));
        }
    }

    fn stderr(&mut self, line: &[u8]) {
        self.taps.iter_mut().for_each(|tap| tap.stderr(line));
    }

    fn settled(&mut self, transport: Transport, revision: Revision) {
        let course = &mut self.course.lock().course;
        (course.transport, course.revision) = (Some(transport), Some(revision));
        self.taps.iter_mut().for_each(|tap| tap.settled(transport, revision));
    }

    fn closed(&mut self, closing: &Closing) {
        self.taps.iter_mut().for_each(|tap| tap.closed(closing));
    }
}

impl Following {
    /// Returns the revision that this message settles.
    fn follow(&mut self, direction: Direction, message: Message<'_>) -> Option<Revision> {
        let (course, method) = (&mut self.course, message.method());
        match (direction, message.kind()) {
            (Direction::ToServer, Kind::Request) => {
                let (id, stateless) = (message.id()?, message.stateless_revision().and_then(Revision::named));
                if method == "initialize"
                    || course.revision.is_none() && stateless.is_some() && method != "ping"
                {
                    self.opening = Some((id.clone(), stateless.filter(|_| method != "initialize")));
                }
                if self.open.len() == MAX_OPEN {
                    self.open.clear();
                }
                course.is_in_earnest |= !matches!(method, "server/discover" | "ping");
                course.requests += 1;
                // A subscription is not waiting for anything.
                self.open.extend(
                    (method != "subscriptions/listen").then(|| (id, (course.requests, method.to_owned()))),
                );
                None
            }
            (Direction::ToServer, Kind::Notification) => self.open.remove(&message.cancelled()?).and(None),
            (Direction::FromServer, Kind::Response) => {
                course.responses += 1;
                let id = message.id()?;
                let is_discovery =
                    self.open.remove(&id).is_some_and(|(_, method)| method == "server/discover");
                let (_, stateless) = self.opening.take_if(|(opening, _)| *opening == id)?;
                let result = Some(message.result()).filter(|result| result.is_object())?;
                if is_discovery && Discovery::of(message) != Discovery::Stateless {
                    return None;
                }
                course.implementation = implementation(server_info(result));
                stateless.or_else(|| Revision::named(result["protocolVersion"].as_str()?))
            }
            _ => None,
        }
    }
}
