//! Internal to seatrial: configuration, and the jobs that use the client. It emits events and never prints.

pub mod arguments;
pub mod check;
pub mod config;
pub mod contract;
pub mod diagnosis;
mod eras;
pub mod files;
pub mod init;
pub mod recordings;
mod run;
pub mod schemas;
pub mod selection;
pub mod services;
pub mod suite;
pub mod units;
pub mod visit;

pub use run::{Protocol, Run, stable_hash};
