//! Everything that leaves the process. None of it can hold up a deadline or the cleanup.

mod console;
mod echo;
mod live;
pub mod recorder;
pub mod reporter;
pub mod reports;
mod sink;

pub use self::{console::Console, echo::Echo, live::Live, recorder::Recorder};
