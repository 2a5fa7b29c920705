//! Suites: reading `*.trial.yaml`, planning what runs where, and running it.

mod append;
mod calls;
mod model;
mod plan;
mod read;
mod run;
mod snapshots;
mod task;
mod upstream;

use std::path::Path;

pub use self::run::outcome::{json_of, text_of};
pub use self::{
    append::with_test,
    model::Suite,
    plan::{Choice, Plan, Shard},
    read::keys,
    run::{
        RunOptions, run_suites, run_tasks,
        scenario::{ErrorReply, Judged, Scenario, Trouble},
        stand::{Seat, Seating, Stand, hold_open},
    },
    snapshots::is_snapshot_file,
    task::{Agent, Named, Sitting, Unfinished},
};

const ENDINGS: [&str; 2] = [".trial.yaml", ".trial.yml"];

pub fn is_suite_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}
