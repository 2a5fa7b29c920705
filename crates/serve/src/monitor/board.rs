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

/// Old and new replicas answer in turn during a rollout, so a change that comes back within an hour is the same one.
const SAME_CHANGE_MS: Time = 3_600_000;
const CHANGES_REMEMBERED: usize = 8;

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

    /// For a single round whose count cannot be stored, and so would never reach `--alert-after`.
    pub fn alert_on_every_failure(&self) {
        for Row { last, standing, .. } in self.now.lock().servers.values() {
            if let (Some((health, at)), Some(since), false) = (last, standing.failing_since, standing.is_down)
            {
                self.post.send(Alert::down(health, *at, since, standing.failures));
            }
        }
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
        // An earlier run may not have been able to store its last word.
        let is_first = row.probes == 0;
        entries.extend((is_first && health.state.is_up()).then_some(Entry::Ended { at }));
        entries.extend((is_first || row.standing != before).then(|| Entry::Standing(row.standing.clone())));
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
        let mut since = self.failing_since.unwrap_or(at);
        if health.state.is_up() {
            if self.is_down {
                entries.push(Entry::Ended { at });
                alerts.push(Alert::recovered(health, at, since, self.failures));
            }
            let told_changes = std::mem::take(&mut self.told_changes);
            return *self = Self { changes_digest: self.changes_digest, told_changes, ..Self::default() };
        }
        // An outage is news even to someone who has been told of refused credentials.
        let in_a_row = self
            .unhealthy_since_refusal
            .map(|so_far| if health.state == State::Unhealthy { so_far + 1 } else { 0 });
        self.unhealthy_since_refusal = in_a_row;
        if in_a_row.is_some_and(|in_a_row| in_a_row >= alert_after) {
            entries.push(Entry::Ended { at });
            (since, self.is_down) = (at, false);
        }
        (self.failures, self.failing_since) = (self.failures.saturating_add(1), Some(since));
        if self.failures >= alert_after && !std::mem::replace(&mut self.is_down, true) {
            self.unhealthy_since_refusal = (health.state == State::Unauthorized).then_some(0);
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
        self.told_changes.retain(|(_, told)| at - told < SAME_CHANGE_MS);
        let is_told = self.told_changes.iter().any(|(digest, _)| *digest == health.changes_digest);
        if health.drift != Drift::None && !is_told {
            self.told_changes.insert(0, (health.changes_digest, at));
            self.told_changes.truncate(CHANGES_REMEMBERED);
            alerts.push(Alert::drift(health, at));
        }
    }
}
