//! Stopping a tree: close stdin, wait, SIGTERM, wait, SIGKILL.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use tokio::time::timeout;

use super::{
    Process,
    tree::{Exit, Order, Survivor},
};
use crate::error::StartFailure;

/// For helpers that exit by themselves once they notice that the server has.
const CHILDREN_WAIT: Duration = Duration::from_secs(1);
/// Only a process stuck in the kernel outlasts this.
const KILL_WAIT: Duration = Duration::from_secs(2);
/// For the last output. The pipes stay open past it only if a process outside the tree holds them.
const DRAIN_WAIT: Duration = Duration::from_millis(500);

/// What a server has already ignored, so that no wait is spent on it twice.
#[derive(Debug, Default)]
pub(crate) struct Habits {
    ignores_end_of_input: AtomicBool,
    ignores_sigterm: AtomicBool,
    leaves_children: AtomicBool,
}

impl Habits {
    fn all(&self) -> [bool; 3] {
        [&self.ignores_end_of_input, &self.ignores_sigterm, &self.leaves_children]
            .map(|habit| habit.load(Relaxed))
    }

    pub fn copy(&self) -> Self {
        let [ignores_end_of_input, ignores_sigterm, leaves_children] = self.all().map(AtomicBool::new);
        Self { ignores_end_of_input, ignores_sigterm, leaves_children }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ProcessEnding {
    pub exit: Option<Exit>,
    /// It ended before it was asked to.
    pub died: bool,
    /// The end of its stderr; for a server that speaks HTTP, of its stdout too.
    pub log: String,
    /// A wait was left out, because the server has ignored it before.
    pub hurried: bool,
    /// It was idle, and asked to stop in the usual way, so the three fields below are its own doing.
    pub judged: bool,
    pub ignored_end_of_input: bool,
    pub ignored_sigterm: Option<Vec<Survivor>>,
    pub left_behind: Option<Vec<Survivor>>,
    /// SIGKILL went to a container's client, which leaves the container running.
    pub killed_container_client: bool,
    pub(crate) start_failure: Option<StartFailure>,
}

impl Process {
    pub async fn stop(mut self, died: bool, idle: bool) -> ProcessEnding {
        let hurried = self.habits.all().contains(&true);
        let mut ending = ProcessEnding { died, hurried, judged: idle && !died, ..ProcessEnding::default() };
        drop(self.tree.stdin.take());
        if self.speaks_stdio && !self.habits.ignores_end_of_input.load(Relaxed) {
            ending.ignored_end_of_input = !self.await_exit(self.stop_timeout).await;
        }
        let exited = self.has_died();
        if exited && self.plan.keep_children {
            self.tree.order(Order::Release);
            self.await_empty(KILL_WAIT).await;
        } else if exited && !self.habits.leaves_children.load(Relaxed) {
            let left_some = !self.await_empty(CHILDREN_WAIT.min(self.stop_timeout)).await;
            ending.left_behind = left_some.then(|| self.tree.survivors());
        }
        self.end_by_force(&mut ending, exited).await;
        if ending.judged {
            self.habits.ignores_end_of_input.fetch_or(ending.ignored_end_of_input, Relaxed);
            self.habits.ignores_sigterm.fetch_or(ending.ignored_sigterm.is_some(), Relaxed);
            self.habits.leaves_children.fetch_or(ending.left_behind.is_some(), Relaxed);
        }
        if exited {
            // Only leftover children did, and they are one fault already.
            ending.ignored_sigterm = None;
        }
        let patience = if self.plan.keep_children { DRAIN_WAIT / 10 } else { DRAIN_WAIT };
        let _ = timeout(patience, async { while self.readers.join_next().await.is_some() {} }).await;
        if let Some(folder) = self.slots.tmp.as_mut() {
            folder.disable_cleanup(self.plan.keep_children);
        }
        let state = self.tree.status.now();
        let start_failure = state.start_error.map(|error| self.plan.explain(&error));
        ProcessEnding { exit: state.exit, log: self.log.text(), start_failure, ..ending }
    }

    async fn end_by_force(&mut self, ending: &mut ProcessEnding, exited: bool) {
        if self.tree.status.now().empty {
            return;
        }
        self.tree.order(Order::Terminate);
        if !self.habits.ignores_sigterm.load(Relaxed) {
            if self.await_empty(self.stop_timeout).await {
                return;
            }
            ending.ignored_sigterm = Some(self.tree.survivors());
        }
        ending.killed_container_client = !exited && self.plan.runs_container();
        self.tree.order(Order::Kill);
        self.await_empty(KILL_WAIT).await;
    }

    async fn await_empty(&mut self, most: Duration) -> bool {
        timeout(most, self.tree.status.emptied()).await.is_ok()
    }
}
