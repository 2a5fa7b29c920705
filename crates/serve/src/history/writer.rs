//! Writing the history on a thread of its own, so that a slow or full disk holds up no probe and no alert.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    time::{Duration, Instant},
};

use rusqlite::{Connection, params};
use seatrial_engine::files::{Mistake, folder_of};
use seatrial_report::{
    Event, Listener,
    health::{Stage, State},
};
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Standing, Time, Unusable, connect_to_read, connect_to_write, now};

/// Beyond this many that wait, probes go unrecorded. While the disk fails, as many other entries are kept.
const MAX_WAITING: usize = 50_000;
const RETRY: Duration = Duration::from_secs(2);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
const LAST_WAIT: Duration = Duration::from_secs(10);

pub(crate) enum Entry {
    Probe { at: Time, state: State, duration_ms: f64, stages_ms: [Option<f64>; Stage::ALL.len()] },
    Standing(Standing),
    Began { at: Time, state: State, reason: String },
    Ended { at: Time },
    Change { at: Time, is_breaking: bool, changes: Vec<String> },
    Queued { recipient: String, letter: Arc<Letter> },
    Dequeued { recipient: String, id: String },
}

/// An alert on its way.
pub(crate) struct Letter {
    pub id: String,
    pub at: Time,
    pub alert: Value,
    /// The keys of all the recipients that there were when it was raised, with spaces between.
    pub audience: String,
}

/// What an earlier run has left.
#[derive(Default)]
pub(crate) struct Kept {
    pub standings: HashMap<String, Standing>,
    /// Each with its recipient's key, oldest first.
    pub outbox: Vec<(String, Letter)>,
}

enum Order {
    /// Those of one server, which are written together or not at all.
    Write(String, Vec<Entry>),
    /// With whether it is the last.
    Settle(oneshot::Sender<()>, bool),
}

#[derive(Clone)]
pub(crate) struct Writer {
    orders: mpsc::Sender<Order>,
    gauge: Arc<Gauge>,
}

#[derive(Default)]
struct Gauge {
    waiting: AtomicUsize,
    is_failing: AtomicBool,
}

struct Scribe {
    path: PathBuf,
    connection: Option<Connection>,
    retention: Duration,
    pruned: Option<Instant>,
    pending: Vec<(String, Entry)>,
    gauge: Arc<Gauge>,
    listener: Listener,
    /// Keeps a second monitor out, which would send each alert again.
    lock: Option<File>,
}

impl Writer {
    pub fn open(path: &Path, retention: Duration, listener: Listener) -> Result<(Self, Kept), Mistake> {
        let refuse = |why: &str| Mistake::at(path.display().to_string(), why);
        if path.is_dir() {
            return Err(refuse("this is a folder; name a file for the history"));
        }
        let lock = lock_file(path);
        let is_full = lock.as_ref().is_err_and(|error| {
            matches!(error.kind(), std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)
        });
        if lock.as_ref().is_ok_and(|lock| matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock))) {
            return Err(refuse("another monitor is using this history; each needs its own --db"));
        }
        let opened =
            connect_to_write(path).and_then(|connection| Ok((read_kept(&connection)?, Some(connection))));
        let (kept, connection) = match opened {
            Err(unusable @ Unusable::ForGood(_)) if !is_full => return Err(unusable.into_mistake(path)),
            Err(_) => (
                connect_to_read(path)
                    .ok()
                    .and_then(|(connection, _)| read_kept(&connection).ok())
                    .unwrap_or_default(),
                None,
            ),
            Ok(opened) => opened,
        };
        let ((orders, inbox), gauge) = (mpsc::channel(), Arc::<Gauge>::default());
        let scribe = Scribe {
            path: path.into(),
            connection,
            retention,
            pruned: None,
            pending: Vec::new(),
            gauge: gauge.clone(),
            listener,
            lock: lock.ok(),
        };
        std::thread::Builder::new()
            .spawn(move || scribe.run(&inbox))
            .map_err(|error| refuse(&error.to_string()))?;
        Ok((Self { orders, gauge }, kept))
    }

    pub fn write(&self, server: &str, mut entries: Vec<Entry>) {
        if self.gauge.waiting.load(Relaxed) >= MAX_WAITING {
            entries.retain(Entry::is_lasting);
        }
        if !entries.is_empty() {
            self.gauge.waiting.fetch_add(1, Relaxed);
            let _ = self.orders.send(Order::Write(server.to_owned(), entries));
        }
    }

    pub fn is_working(&self) -> bool {
        !self.gauge.is_failing.load(Relaxed) && self.gauge.waiting.load(Relaxed) < MAX_WAITING
    }

    /// Returns once all that waits has been tried.
    pub async fn settle(&self, is_last: bool) {
        let (done, is_done) = oneshot::channel();
        let _ = self.orders.send(Order::Settle(done, is_last));
        let _ = tokio::time::timeout(LAST_WAIT, is_done).await;
    }
}

fn lock_file(history: &Path) -> std::io::Result<File> {
    fs::create_dir_all(folder_of(history)).and_then(|()| File::create(history.with_added_extension("lock")))
}

fn read_kept(connection: &Connection) -> rusqlite::Result<Kept> {
    let mut standings = connection.prepare("SELECT name, standing FROM servers")?;
    let standings = standings.query_map([], |row| {
        Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?).unwrap_or_default()))
    })?;
    let mut outbox =
        connection.prepare("SELECT recipient, id, at, alert, audience FROM outbox ORDER BY rowid")?;
    let outbox = outbox.query_map([], |row| {
        let alert = serde_json::from_str(&row.get::<_, String>(3)?).unwrap_or_default();
        Ok((row.get(0)?, Letter { id: row.get(1)?, at: row.get(2)?, alert, audience: row.get(4)? }))
    })?;
    Ok(Kept { standings: standings.collect::<Result<_, _>>()?, outbox: outbox.collect::<Result<_, _>>()? })
}

impl Scribe {
    fn run(mut self, inbox: &mpsc::Receiver<Order>) {
        loop {
            let (first, mut done) = (inbox.recv_timeout(RETRY), None);
            let mut is_over = matches!(first, Err(mpsc::RecvTimeoutError::Disconnected));
            for order in first.into_iter().chain(inbox.try_iter()) {
                match order {
                    Order::Write(server, entries) => {
                        self.gauge.waiting.fetch_sub(1, Relaxed);
                        self.pending.extend(entries.into_iter().map(|entry| (server.clone(), entry)));
                    }
                    Order::Settle(sender, is_last) => (done, is_over) = (Some(sender), is_last),
                }
            }
            if !self.pending.is_empty() {
                self.flush();
            }
            let tell = || done.into_iter().for_each(|done| done.send(()).unwrap_or_default());
            if is_over {
                drop(self);
                return tell();
            }
            tell();
        }
    }

    fn flush(&mut self) {
        let (outcome, path) = (self.commit(), self.path.display());
        let line = match (&outcome, self.gauge.is_failing.swap(outcome.is_err(), Relaxed)) {
            (Err(Unusable::ForNow(why) | Unusable::ForGood(why)), false) => {
                Some(format!("{path} cannot be written, so probes go unrecorded, but alerts go on: {why}"))
            }
            (Ok(()), true) => Some(format!("{path} can be written again")),
            _ => None,
        };
        line.iter().for_each(|line| (self.listener)(Event::Said { line }));
        self.pending.retain(|(_, entry)| outcome.is_err() && entry.is_lasting());
        // A server's last standing is all that counts.
        let mut seen = std::collections::HashSet::new();
        self.pending.reverse();
        self.pending
            .retain(|(server, entry)| !matches!(entry, Entry::Standing(_)) || seen.insert(server.clone()));
        self.pending.truncate(MAX_WAITING);
        self.pending.reverse();
    }

    fn commit(&mut self) -> Result<(), Unusable> {
        if self.connection.take_if(|_| !self.path.exists()).is_some() {
            let line = &format!("{} has been removed, so a new history begins", self.path.display());
            (self.listener)(Event::Said { line });
            self.lock = None;
            self.lock = lock_file(&self.path).ok().filter(|lock| lock.try_lock().is_ok());
        }
        let connection = match &mut self.connection {
            Some(connection) => connection,
            unopened => unopened.insert(connect_to_write(&self.path)?),
        };
        let transaction = connection.transaction()?;
        let written = self.pending.iter().try_for_each(|(server, entry)| entry.write(server, &transaction));
        let written = written.and_then(|()| transaction.commit());
        if self.pruned.is_none_or(|pruned| pruned.elapsed() >= PRUNE_EVERY.min(self.retention / 4)) {
            self.pruned = Some(Instant::now());
            // The next write shows whatever is wrong.
            let _ = prune(connection, now() - self.retention.as_millis() as Time);
        }
        Ok(written?)
    }
}

/// Server by server, so that no one transaction is large.
fn prune(connection: &Connection, oldest: Time) -> rusqlite::Result<()> {
    let servers: Vec<i64> = connection
        .prepare("SELECT id FROM servers")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for server in servers {
        connection
            .prepare_cached("DELETE FROM probes WHERE server = ? AND at < ?")?
            .execute([server, oldest])?;
    }
    connection.execute("DELETE FROM incidents WHERE ended < ?", [oldest])?;
    // Nothing would end the incident of a server that is no longer probed.
    let unwatched = "DELETE FROM incidents WHERE began < ? AND NOT EXISTS (SELECT 1 FROM probes WHERE probes.server = incidents.server)";
    connection.execute(unwatched, [oldest])?;
    connection.execute("DELETE FROM changes WHERE at < ?", [oldest])?;
    connection.execute("DELETE FROM outbox WHERE at < ?", [oldest]).map(drop)
}

impl Entry {
    /// Whether it is worth keeping until the disk takes it.
    fn is_lasting(&self) -> bool {
        !matches!(self, Self::Probe { .. })
    }

    fn write(&self, server: &str, connection: &Connection) -> rusqlite::Result<()> {
        let run = |statement: &str, values: &[&dyn rusqlite::ToSql]| {
            connection.prepare_cached(statement)?.execute(values).map(drop)
        };
        let id = || {
            run("INSERT OR IGNORE INTO servers (name) VALUES (?)", params![server])?;
            connection
                .prepare_cached("SELECT id FROM servers WHERE name = ?")?
                .query_row([server], |row| row.get::<_, i64>(0))
        };
        match self {
            Self::Probe { at, state, duration_ms, stages_ms } => {
                let micros = |ms: f64| (ms * 1000.0).round() as i64;
                let [connect, list, drift, tests] = stages_ms.map(|ms| ms.map(micros));
                let values =
                    params![id()?, at, state.word(), micros(*duration_ms), connect, list, drift, tests];
                run("INSERT OR REPLACE INTO probes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
            }
            Self::Standing(standing) => run(
                "UPDATE servers SET standing = ? WHERE id = ?",
                params![serde_json::to_string(standing).unwrap_or_default(), id()?],
            ),
            Self::Began { at, state, reason } => run(
                "INSERT OR REPLACE INTO incidents VALUES (?, ?, NULL, ?, ?)",
                params![id()?, at, state.word(), reason],
            ),
            Self::Ended { at } => {
                run("UPDATE incidents SET ended = ? WHERE server = ? AND ended IS NULL", params![at, id()?])
            }
            Self::Change { at, is_breaking, changes } => run(
                "INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?)",
                params![id()?, at, is_breaking, Value::from(changes.clone()).to_string()],
            ),
            Self::Queued { recipient, letter } => run(
                "INSERT OR IGNORE INTO outbox VALUES (?, ?, ?, ?, ?)",
                params![recipient, letter.id, letter.at, letter.alert.to_string(), letter.audience],
            ),
            Self::Dequeued { recipient, id } => {
                run("DELETE FROM outbox WHERE recipient = ? AND id = ?", params![recipient, id])
            }
        }
    }
}
