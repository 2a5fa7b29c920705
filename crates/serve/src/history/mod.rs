//! The monitor's history, in SQLite: its tables, writing to them, and what they add up to.

mod summary;
mod text;
mod writer;

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use seatrial_engine::files::Mistake;
use seatrial_report::health::State;
use serde::{Deserialize, Serialize, Serializer};

pub use self::{
    summary::{Bucket, Change, Incident, Reader, Summary},
    text::render,
};
pub(crate) use self::{
    text::when,
    writer::{Entry, Letter, Writer},
};

pub const FILE_NAME: &str = "seatrial.db";
const VERSION: i64 = 1;
/// `seat`
const APPLICATION: i64 = 0x7365_6174;
const BUSY_WAIT: Duration = Duration::from_secs(5);
const TABLES: &str = include_str!("tables.sql");

/// Milliseconds since 1970.
pub type Time = i64;

pub fn now() -> Time {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as Time
}

pub(crate) fn in_utc(time: Time, format: &str) -> String {
    Timestamp::from_millisecond(time).unwrap_or_default().strftime(format).to_string()
}

pub(crate) fn rfc_3339(time: Time) -> String {
    in_utc(time, "%Y-%m-%dT%H:%M:%S%.3fZ")
}

fn as_text<S: Serializer>(time: &(impl Into<Option<Time>> + Copy), serializer: S) -> Result<S::Ok, S::Error> {
    (*time).into().map(rfc_3339).serialize(serializer)
}

/// `45 s`, `12 min`, `3 h 5 min`, `2 d 4 h`
pub fn span(milliseconds: Time) -> String {
    let both = |large: Time, unit: &str, small: Time, small_unit: &str| match small {
        0 => format!("{large} {unit}"),
        _ => format!("{large} {unit} {small} {small_unit}"),
    };
    match milliseconds.max(0) / 1000 {
        0..10 => seatrial_wire::text::duration(Duration::from_millis(milliseconds.max(0) as u64)),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds @ 120..3600 => format!("{} min", seconds / 60),
        seconds @ 3600..86_400 => both(seconds / 3600, "h", seconds % 3600 / 60, "min"),
        seconds => both(seconds / 86_400, "d", seconds % 86_400 / 3600, "h"),
    }
}

/// What a monitor has to know of a server to alert neither twice nor never.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Standing {
    /// In a row.
    pub failures: u32,
    pub failing_since: Option<Time>,
    /// The incident has had its alert.
    pub is_down: bool,
    /// Of the last differences from the lock. Zero for none.
    pub changes_digest: u64,
    /// Those that were lately alerted, and when.
    pub told_changes: Vec<(u64, Time)>,
    /// While the incident is one of refused credentials, the unhealthy probes in a row.
    pub unhealthy_since_refusal: Option<u32>,
}

fn state_named(word: &str) -> State {
    State::ALL.into_iter().find(|state| state.word() == word).unwrap_or(State::Unhealthy)
}

enum Unusable {
    /// It may be of use later.
    ForNow(String),
    ForGood(String),
}

impl From<rusqlite::Error> for Unusable {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::DatabaseBusy) => {
                Self::ForNow(error.to_string())
            }
            Some(ErrorCode::NotADatabase) => {
                Self::ForGood("this is not a history that `seatrial monitor` wrote".into())
            }
            Some(ErrorCode::DatabaseCorrupt) => {
                Self::ForGood("the history is damaged; move it aside, and a new one is begun".into())
            }
            _ => Self::ForGood(format!("the history cannot be used: {error}")),
        }
    }
}

impl Unusable {
    fn into_mistake(self, path: &Path) -> Mistake {
        let (Self::ForNow(why) | Self::ForGood(why)) = self;
        Mistake::at(path.display().to_string(), why)
    }
}

/// Returns whether it has its tables yet. Somebody else's database is left as it is.
fn connect(path: &Path, flags: OpenFlags) -> Result<(Connection, bool), Unusable> {
    identify(Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}

/// The usual way needs a file to share with other readers, for which a full disk has no room.
fn connect_to_read(path: &Path) -> Result<(Connection, bool), Unusable> {
    match connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY) {
        Err(Unusable::ForNow(_)) => {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
            identify(connection)
        }
        usual => usual,
    }
}

fn identify(connection: Connection) -> Result<(Connection, bool), Unusable> {
    connection.busy_timeout(BUSY_WAIT)?;
    let number = |query: &str| connection.query_row(query, [], |row| row.get::<_, i64>(0));
    match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
        (APPLICATION, VERSION) => Ok((connection, true)),
        (APPLICATION, newer) => Err(Unusable::ForGood(format!(
            "this history has schema version {newer}, which needs a newer seatrial"
        ))),
        _ if number("SELECT count(*) FROM sqlite_master")? == 0 => Ok((connection, false)),
        _ => Err(Unusable::ForGood("this database is not a history that `seatrial monitor` wrote".into())),
    }
}

fn connect_to_write(path: &Path) -> Result<Connection, Unusable> {
    let (connection, has_tables) =
        connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    // With a write-ahead log, readers hold nothing up, and being killed loses no finished write.
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8000000",
    )?;
    if !has_tables {
        connection.execute_batch(&format!(
            "BEGIN; {TABLES} PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {VERSION}; COMMIT"
        ))?;
    }
    Ok(connection)
}
