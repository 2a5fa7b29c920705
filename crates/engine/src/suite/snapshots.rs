//! The stored snapshots of one suite, in a file beside it.

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use seatrial_shape::matcher::same;
use serde_json::{Value, json};

use super::Suite;
use crate::files::{self, Mistake, Source};

const FORMAT: u64 = 1;
const ENDING: &str = ".snap.json";
/// These stand for a test's name, for what the file's own steps store.
pub(super) const OF_SETUP: &str = "(setup)";
pub(super) const OF_TEARDOWN: &str = "(teardown)";

/// By label.
pub(super) type Taken = BTreeMap<String, Value>;

#[derive(Debug, Default)]
pub(super) struct SnapshotFile {
    path: PathBuf,
    /// By test.
    stored: BTreeMap<String, Taken>,
    /// What this run is to store in their place.
    fresh: BTreeMap<String, Taken>,
}

pub fn is_snapshot_file(path: &Path) -> bool {
    path.to_string_lossy().ends_with(ENDING)
}

impl Suite {
    pub fn snapshot_path(&self) -> PathBuf {
        self.path().with_extension(&ENDING[1..])
    }
}

impl SnapshotFile {
    pub fn load(suite: &Suite) -> Result<Self, Mistake> {
        let path = suite.snapshot_path();
        if !path.exists() {
            return Ok(Self { path, ..Self::default() });
        }
        let source = Source::read(&path)?;
        let mut file = source.json().map_err(|mistake| {
            let conflict = source.text.lines().position(|line| line.starts_with("<<<<<<<"));
            match conflict {
                Some(at) => source.mistake(
                    at + 1,
                    "this file has a merge conflict; resolve it, or delete it and use --update",
                ),
                None => mistake,
            }
        })?;
        let stored = match file["format"].as_u64() {
            Some(format) if format > FORMAT => {
                return Err(source.mistake(
                    1,
                    format!("these snapshots have format {format}, which needs a newer seatrial"),
                ));
            }
            Some(_) => serde_json::from_value(file["tests"].take()).ok(),
            None => None,
        };
        let stored = stored.ok_or_else(|| source.mistake(1, "this is not a file of snapshots"))?;
        Ok(Self { path, stored, fresh: BTreeMap::new() })
    }

    pub fn stored(&self, test: &str, label: &str) -> Option<&Value> {
        self.stored.get(test)?.get(label)
    }

    /// What another server or revision has already given in this run.
    pub fn fresh(&self, test: &str, label: &str) -> Option<&Value> {
        self.fresh.get(test)?.get(label)
    }

    /// Takes the snapshots of a test that passed. The error is the label of one that differs from an earlier run of it.
    pub fn accept(&mut self, test: &str, taken: Taken) -> Result<(), String> {
        let differs = |(label, value): &(&String, &Value)| {
            self.fresh(test, label).is_some_and(|first| !same(first, value))
        };
        if let Some((label, _)) = taken.iter().find(differs) {
            return Err(label.clone());
        }
        self.fresh.entry(test.to_owned()).or_default().extend(taken);
        Ok(())
    }

    /// Keeps what belongs to tests that did not run, and drops what belongs to none. Returns what it did.
    pub fn write(&self, suite: &Suite) -> Result<Option<String>, Mistake> {
        let names: HashSet<_> =
            suite.tests.iter().map(|test| test.name.as_str()).chain([OF_SETUP, OF_TEARDOWN]).collect();
        // Another shard may have written since this run began.
        let before = Self::load(suite)?.stored;
        let mut tests = before.clone();
        tests.extend(self.fresh.clone());
        tests.retain(|name, taken| names.contains(name.as_str()) && !taken.is_empty());
        if tests == before {
            return Ok(None);
        }
        let (done, written) = if tests.is_empty() {
            ("removed", fs::remove_file(&self.path))
        } else {
            let mut file = json!({"format": FORMAT, "tests": tests});
            file.sort_all_objects();
            ("updated", files::replace(&self.path, format!("{file:#}\n").as_bytes()))
        };
        let unwritable = |error: io::Error| {
            Mistake::at(self.path.display().to_string(), format!("the snapshots cannot be written: {error}"))
        };
        written.map_err(unwritable).map(|()| Some(format!("{done} {}", self.path.display())))
    }
}
