//! What a server's probes add up to.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};
use seatrial_engine::files::Mistake;
use seatrial_report::health::State;
use serde::Serialize;

use super::{Time, Unusable, as_text, connect_to_read, state_named};

const BUCKETS: usize = 60;
/// Of incidents, and of changes.
const MOST_TOLD: i64 = 200;
/// In each half, for a trend to mean anything.
const LEAST_FOR_TREND: usize = 5;

pub struct Reader {
    connection: Connection,
    path: PathBuf,
}

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub name: String,
    /// At its last probe.
    pub state: Option<State>,
    #[serde(serialize_with = "as_text")]
    pub first_probe: Option<Time>,
    #[serde(serialize_with = "as_text")]
    pub last_probe: Option<Time>,
    #[serde(flatten)]
    pub whole: Tally,
    /// The median latency of the later half of the probes against that of the earlier.
    pub trend_percent: Option<f64>,
    /// Equal spans from the first probe to the last.
    pub buckets: Vec<Bucket>,
    /// These two have the newest first.
    pub incidents: Vec<Incident>,
    pub changes: Vec<Change>,
}

#[derive(Debug, Default, Serialize)]
pub struct Tally {
    pub probes: usize,
    pub healthy: usize,
    pub degraded: usize,
    pub unauthorized: usize,
    pub unhealthy: usize,
    /// Of the probes that had a verdict, which an unauthorized one has not.
    pub uptime_percent: Option<f64>,
    /// Of the probes that found it up.
    pub latency_ms: Option<Latency>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub max: f64,
}

#[derive(Debug, Serialize)]
pub struct Bucket {
    #[serde(serialize_with = "as_text")]
    pub from: Time,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Serialize)]
pub struct Incident {
    #[serde(serialize_with = "as_text")]
    pub began: Time,
    #[serde(serialize_with = "as_text")]
    pub ended: Option<Time>,
    pub state: State,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(serialize_with = "as_text")]
    pub at: Time,
    pub breaking: bool,
    /// Empty where the server is as locked again.
    pub changes: Vec<String>,
}

struct Sample {
    at: Time,
    state: State,
    micros: i64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self, Mistake> {
        let absent = |what: &str| {
            Mistake::at(
                path.display().to_string(),
                format!("{what}; `seatrial monitor` writes it, and --db names another"),
            )
        };
        if !path.is_file() {
            return Err(absent("there is no such history"));
        }
        match connect_to_read(path).map_err(|unusable| unusable.into_mistake(path))? {
            (connection, true) => Ok(Self { connection, path: path.into() }),
            _ => Err(absent("this history is empty")),
        }
    }

    fn rows<T>(
        &self,
        query: &str,
        values: &[&dyn rusqlite::ToSql],
        read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, Mistake> {
        let rows = self
            .connection
            .prepare_cached(query)
            .and_then(|mut statement| statement.query_map(values, read)?.collect());
        rows.map_err(|error| Unusable::from(error).into_mistake(&self.path))
    }

    pub fn servers(&self) -> Result<Vec<String>, Mistake> {
        self.rows("SELECT name FROM servers ORDER BY name", &[], |row| row.get(0))
    }

    pub fn undelivered_alerts(&self) -> Result<i64, Mistake> {
        Ok(self.rows("SELECT count(*) FROM outbox", &[], |row| row.get::<_, i64>(0))?.into_iter().sum())
    }

    pub fn summary(&self, name: &str, since: Time) -> Result<Summary, Mistake> {
        const OWN: &str = "server = (SELECT id FROM servers WHERE name = ?1)";
        let state_in = |row: &rusqlite::Row<'_>, at: usize| {
            Ok::<_, rusqlite::Error>(state_named(row.get_ref(at)?.as_str().unwrap_or_default()))
        };
        let samples = self.rows(
            &format!("SELECT at, state, duration_us FROM probes WHERE {OWN} AND at >= ?2 ORDER BY at"),
            params![name, since],
            |row| Ok(Sample { at: row.get(0)?, state: state_in(row, 1)?, micros: row.get(2)? }),
        )?;
        let query = format!(
            "SELECT began, ended, state, reason FROM incidents WHERE {OWN} AND ifnull(ended, ?2) >= ?2 ORDER BY began DESC LIMIT ?3"
        );
        let incidents = self.rows(&query, params![name, since, MOST_TOLD], |row| {
            Ok(Incident {
                began: row.get(0)?,
                ended: row.get(1)?,
                state: state_in(row, 2)?,
                reason: row.get(3)?,
            })
        })?;
        let query = format!(
            "SELECT at, is_breaking, changes FROM changes WHERE {OWN} AND at >= ?2 ORDER BY at DESC LIMIT ?3"
        );
        let changes = self.rows(&query, params![name, since, MOST_TOLD], |row| {
            Ok(Change {
                at: row.get(0)?,
                breaking: row.get(1)?,
                changes: serde_json::from_str(&row.get::<_, String>(2)?).unwrap_or_default(),
            })
        })?;
        Ok(Summary {
            name: name.to_owned(),
            state: samples.last().map(|last| last.state),
            first_probe: samples.first().map(|first| first.at),
            last_probe: samples.last().map(|last| last.at),
            whole: Tally::of(&samples),
            trend_percent: trend(&samples),
            buckets: buckets(&samples),
            incidents,
            changes,
        })
    }
}

fn latencies(samples: &[Sample]) -> Vec<i64> {
    samples.iter().filter(|sample| sample.state.is_up()).map(|sample| sample.micros).collect()
}

impl Latency {
    /// By nearest rank.
    fn of(mut micros: Vec<i64>) -> Option<Self> {
        micros.sort_unstable();
        let at = |percent: usize| {
            Some(*micros.get((micros.len() * percent).div_ceil(100).checked_sub(1)?)? as f64 / 1000.0)
        };
        Some(Self { p50: at(50)?, p90: at(90)?, p99: at(99)?, max: at(100)? })
    }
}

impl Tally {
    fn of(samples: &[Sample]) -> Self {
        let [healthy, degraded, unauthorized, unhealthy] =
            State::ALL.map(|state| samples.iter().filter(|sample| sample.state == state).count());
        let (up, judged) = (healthy + degraded, samples.len() - unauthorized);
        let uptime_percent = (judged > 0).then(|| up as f64 * 100.0 / judged as f64);
        Self {
            probes: samples.len(),
            healthy,
            degraded,
            unauthorized,
            unhealthy,
            uptime_percent,
            latency_ms: Latency::of(latencies(samples)),
        }
    }

    pub fn worst(&self) -> Option<State> {
        let counts = [self.healthy, self.degraded, self.unauthorized, self.unhealthy];
        State::ALL.into_iter().zip(counts).rfind(|(_, count)| *count > 0).map(|(state, _)| state)
    }

    /// Rounded down, so that only a clean record reads 100%.
    pub fn uptime(&self) -> Option<String> {
        self.uptime_percent.map(|percent| format!("{}%", (percent * 100.0 + 1e-9).floor() / 100.0))
    }
}

fn trend(samples: &[Sample]) -> Option<f64> {
    let mut earlier = Some(latencies(samples)).filter(|all| all.len() >= 2 * LEAST_FOR_TREND)?;
    let later = earlier.split_off(earlier.len() / 2);
    let [earlier, later] = [earlier, later].map(Latency::of);
    Some((later?.p50 / earlier?.p50 * 100.0 - 100.0).round()).filter(|percent| percent.is_finite())
}

/// Each is wider than the usual gap between probes, so that an empty one is a time when nobody looked.
fn buckets(samples: &[Sample]) -> Vec<Bucket> {
    let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return Vec::new() };
    let mut gaps: Vec<_> = samples.windows(2).map(|two| two[1].at - two[0].at).collect();
    gaps.sort_unstable();
    let usual_gap = gaps.get(gaps.len() * 9 / 10).copied().unwrap_or_default();
    let (width, mut rest) = (((last.at - first.at) / BUCKETS as Time).max(usual_gap * 11 / 10) + 1, samples);
    let starts = (0..).map(|at| first.at + at * width).take_while(|from| *from <= last.at);
    let bucket = |from: Time| {
        let own =
            rest.split_off(..rest.partition_point(|sample| sample.at < from + width)).unwrap_or_default();
        Bucket { from, tally: Tally::of(own) }
    };
    starts.map(bucket).collect()
}
