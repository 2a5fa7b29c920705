//! How each server stands now, and what a probe changes about that.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_engine::files::Mistake;
use seatrial_report::{
    Event, Listener,
    health::{Drift, Health, Stage, State},
};

use super::{Watchlist, alerts::Alert, post::Post};
use crate::history::{Entry, Standing, Time, Writer, now};

pub(super) struct Board {
    pub now: Mutex<Now>,
    pub db: PathBuf,
    pub writer: Writer,
    pub post: Post,
    listener: Listener,
}

#[derive(Default)]
pub(super) struct Now {
    pub servers: BTreeMap<String, Row>,
    /// The last edit of the user's files could not be read.
    pub is_config_broken: bool,
    /// The longest that a probe has begun after its turn.
    pub lateness: Duration,
    /// Of the servers in the history that are not being watched.
    others: HashMap<String, Standing>,
}

#[derive(Clone, Default)]
pub(super) struct Row {
    /// With when it began.
    pub last: Option<(Health, Time)>,
    pub standing: Standing,
    pub probes: u64,
}

impl Board {
    pub fn new(
        standings: HashMap<String, Standing>,
        db: PathBuf,
        writer: Writer,
        post: Post,
        listener: Listener,
    ) -> Self {
        Self { now: Mutex::new(Now { others: standings, ..Now::default() }), db, writer, post, listener }
    }

    pub fn say(&self, line: &str) {
        (self.listener)(Event::Said { line });
    }

    /// A server that a reload removes has its incident ended. One that a run merely leaves out keeps it.
    pub fn adopt(&self, watchlist: &Watchlist, is_reload: bool) {
        let board = &mut *self.now.lock();
        let mut before = std::mem::take(&mut board.servers);
        for name in watchlist.servers.iter().map(|watched| watched.name()) {
            let kept = || Row { standing: board.others.remove(name).unwrap_or_default(), ..Row::default() };
            board.servers.insert(name.to_owned(), before.remove(name).unwrap_or_else(kept));
        }
        for name in before.keys().filter(|_| is_reload) {
            self.writer.write(name, vec![Entry::Ended { at: now() }, Entry::Standing(Standing::default())]);
        }
        board.is_config_broken = false;
        self.post.set_recipients(&watchlist.recipients);
    }

    pub fn refuse_edit(&self, mistakes: &[Mistake]) {
        self.now.lock().is_config_broken = true;
        mistakes.iter().for_each(|mistake| self.say(&mistake.to_string()));
        self.say("the edit was not taken; the monitor goes on as before");
    }

    pub fn note_lateness(&self, late: Duration) {
        let lateness = &mut self.now.lock().lateness;
        *lateness = late.max(*lateness);
    }

    pub fn observe(&self, health: &Health, at: Time, alert_after: u32) {
        let mut board = self.now.lock();
        let Some(row) = board.servers.get_mut(&health.server) else { return };
        let stages_ms = Stage::ALL.map(|stage| health.stages_ms.get(&stage).copied());
        let mut entries =
            vec![Entry::Probe { at, state: health.state, duration_ms: health.duration_ms, stages_ms }];
        let (before, mut alerts) = (row.standing.clone(), Vec::new());
        row.standing.follow_changes(health, at, &mut entries, &mut alerts);
        row.standing.follow_state(health, at, alert_after, &mut entries, &mut alerts);
        entries.extend((row.standing != before).then(|| Entry::Standing(row.standing.clone())));
        let was = row.last.replace((health.clone(), at)).map_or(State::Healthy, |(last, _)| last.state);
        row.probes += 1;
        if was != health.state {
            self.say(&format!("{} is {}: {}", health.server, health.state, health.gist()));
        }
        entries.extend(alerts.into_iter().flat_map(|alert| self.post.send(alert)));
        self.writer.write(&health.server, entries);
    }
}

impl Standing {
    fn follow_state(
        &mut self,
        health: &Health,
        at: Time,
        alert_after: u32,
        entries: &mut Vec<Entry>,
        alerts: &mut Vec<Alert>,
    ) {
        let since = self.failing_since.unwrap_or(at);
        if health.state.is_up() {
            if self.is_down {
                entries.push(Entry::Ended { at });
                alerts.push(Alert::recovered(health, at, since, self.failures));
            }
            return *self = Self { changes_digest: self.changes_digest, ..Self::default() };
        }
        (self.failures, self.failing_since) = (self.failures.saturating_add(1), Some(since));
        if self.failures >= alert_after && !std::mem::replace(&mut self.is_down, true) {
            entries.push(Entry::Began { at: since, state: health.state, reason: health.gist() });
            alerts.push(Alert::down(health, at, since, self.failures));
        }
    }

    fn follow_changes(
        &mut self,
        health: &Health,
        at: Time,
        entries: &mut Vec<Entry>,
        alerts: &mut Vec<Alert>,
    ) {
        if health.drift == Drift::NotChecked || health.changes_digest == self.changes_digest {
            return;
        }
        self.changes_digest = health.changes_digest;
        entries.push(Entry::Change {
            at,
            is_breaking: health.drift == Drift::Breaking,
            changes: health.changes.clone(),
        });
        alerts.extend((health.drift != Drift::None).then(|| Alert::drift(health, at)));
    }
}
