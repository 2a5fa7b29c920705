//! What the connections of one run, and of one server, have in common.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use seatrial_wire::{ConnectionInfo, Observer, Tap};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use crate::{
    credentials::Keyring,
    process::{Habits, Supervision},
    target::Target,
};

/// One for a whole run. Call [`Self::shut_down`] before exiting.
pub struct Client {
    observers: Vec<Arc<dyn Observer>>,
    connections: Arc<AtomicU64>,
    pub(crate) keyring: Option<Arc<dyn Keyring>>,
    pub(crate) supervision: Supervision,
    /// Each connection has a task here that closes it, so a dropped connection is still closed in order.
    pub(crate) closers: TaskTracker,
    pub(crate) stopping: CancellationToken,
}

impl Client {
    pub fn new(supervision: Supervision, observers: Vec<Arc<dyn Observer>>) -> Arc<Self> {
        Self::with_keyring(supervision, observers, None)
    }

    /// Without a keyring, a server gets no credentials but the target's own headers.
    pub fn with_keyring(
        supervision: Supervision,
        observers: Vec<Arc<dyn Observer>>,
        keyring: Option<Arc<dyn Keyring>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            observers,
            keyring,
            connections: Arc::default(),
            supervision,
            closers: TaskTracker::new(),
            stopping: CancellationToken::new(),
        })
    }

    pub fn server(self: &Arc<Self>, target: Target) -> Server {
        Server { client: self.clone(), target: Arc::new(target), habits: Arc::default() }
    }

    /// For a part of the run whose connections are closed together. This one does not wait for them.
    pub fn branch(&self) -> Arc<Self> {
        Arc::new(Self {
            observers: self.observers.clone(),
            connections: self.connections.clone(),
            keyring: self.keyring.clone(),
            supervision: self.supervision.clone(),
            closers: TaskTracker::new(),
            stopping: self.stopping.child_token(),
        })
    }

    /// Makes [`Self::close_all`] wait for a branch too. Dropping the result closes the branch.
    pub fn vouch_for(&self, branch: &Arc<Self>) -> DropGuard {
        let (branch, guard) = (branch.clone(), branch.stopping.clone().drop_guard());
        self.closers.spawn(async move {
            branch.stopping.cancelled().await;
            branch.close_all().await;
        });
        guard
    }

    /// Closes every connection, and returns once every process is gone.
    pub async fn close_all(&self) {
        self.stopping.cancel();
        self.closers.close();
        self.closers.wait().await;
    }

    pub async fn shut_down(&self) {
        self.close_all().await;
        if let Some(keyring) = &self.keyring {
            keyring.settle().await;
        }
    }

    pub(crate) fn taps(&self, target: &Target, extra: Option<&Arc<dyn Observer>>) -> Vec<Box<dyn Tap>> {
        let connection = ConnectionInfo {
            number: self.connections.fetch_add(1, Ordering::Relaxed) + 1,
            server: target.name.clone(),
            transport: target.first_transport(),
        };
        self.observers.iter().chain(extra).map(|observer| observer.opened(&connection)).collect()
    }
}

/// A target, and what has been learned about it.
#[derive(Clone)]
pub struct Server {
    pub(crate) client: Arc<Client>,
    pub target: Arc<Target>,
    pub(crate) habits: Arc<Habits>,
}

impl Server {
    /// The same program with other settings, so what is known of how it stops still holds.
    pub fn with_target(&self, target: Target) -> Self {
        Self { target: Arc::new(target), ..self.clone() }
    }

    /// The same server, for a run whose lessons are not to be kept.
    pub fn on_trial(&self) -> Self {
        Self { habits: Arc::new(self.habits.copy()), ..self.clone() }
    }
}
