//! Internal to seatrial: the jobs that build on the engine. They emit events and never print.

pub mod eval;
pub mod faults;
pub mod fuzz;
pub mod health;
pub mod load;
pub mod oauth;
pub mod program;
