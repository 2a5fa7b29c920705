//! Contracts: `lock` writes down what a server offers, and `diff` says how that has changed.

mod changes;
mod diff;
mod glance;
mod guard;
mod layout;
mod live;
mod lock;
mod lockfile;
mod model;
mod party;
mod recorded;
mod refit;
mod samples;
mod scrub;
mod trials;

pub use self::{
    diff::{diff, diff_lockfiles},
    glance::Glance,
    guard::{Guard, Misfit},
    lock::{LockOptions, lock},
    lockfile::Lockfile,
    model::{Contract, Items, Results},
    party::{ContractOptions, Party},
};
