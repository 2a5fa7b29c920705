//! What the page is kept up to date with: how things stand, and the traffic.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use seatrial_engine::Run;
use seatrial_report::{ReportedFinding, ServerSummary};
use seatrial_rules::Findings;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::{sync::Notify, time::timeout};

use super::timeline::Timeline;

/// Then the page is answered without news, so that it can tell a quiet server from a lost connection.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const ROWS_AT_ONCE: usize = 10_000;

pub(super) struct News {
    pub run: Run,
    pub timeline: Mutex<Timeline>,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    #[default]
    Connecting,
    Open,
    /// While a check or the suites have the server to themselves.
    Paused,
    Failed,
}

#[derive(Default, Serialize)]
pub(super) struct State {
    version: u64,
    pub recording: Option<String>,
    pub servers: Vec<ServerSummary>,
    pub server: usize,
    pub protocol: &'static str,
    pub status: Status,
    /// Why it has failed.
    pub trouble: Vec<ReportedFinding>,
    /// Where the user is awaited.
    pub login: Option<String>,
    /// Counts the changes of what `catalogue` gives, the findings included.
    pub catalogue: u64,
    /// The server's, by their numbers.
    pub questions: BTreeMap<u64, Value>,
    /// The latest of each call under way, by the page's key for it.
    pub progress: BTreeMap<String, Value>,
    /// Of this connection.
    #[serde(skip)]
    pub findings: Findings,
    /// Of the latest listing.
    #[serde(skip)]
    pub lints: Findings,
}

impl News {
    pub fn new(run: &Run) -> Self {
        Self { run: run.clone(), timeline: Mutex::default(), state: Mutex::default(), changed: Notify::new() }
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        let state = &mut *self.state.lock();
        change(state);
        state.version += 1;
        self.changed.notify_waiters();
    }

    pub fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.state.lock())
    }

    pub fn add_findings(&self, findings: Findings) {
        if self.read(|state| findings.iter().any(|finding| !state.findings.knows(finding))) {
            self.change(|state| {
                state.findings.extend(findings);
                state.catalogue += 1;
            });
        }
    }

    pub fn note_traffic(&self) {
        self.changed.notify_waiters();
    }

    /// Waits until there is a state other than `version`, or a row from `next` on.
    pub async fn after(&self, version: u64, next: u64) -> Value {
        let changed = self.changed.notified();
        if self.read(|state| state.version) == version && self.timeline.lock().end() <= next {
            let _ = timeout(LONGEST_WAIT, changed).await;
        }
        let state = self.read(|state| (state.version != version).then(|| json!(state)));
        let timeline = self.timeline.lock();
        json!({"state": state, "first": timeline.first(), "rows": timeline.rows_from(next).take(ROWS_AT_ONCE).collect::<Vec<_>>()})
    }
}
