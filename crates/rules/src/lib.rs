//! Internal to seatrial: the rule catalogue, findings, and the rules that only need to watch. No I/O.

pub mod catalogue;
mod finding;
pub mod hosts;
pub mod lints;
mod policy;
mod shapes;
mod watch;

pub use catalogue::{Rule, Severity};
pub use finding::{Finding, Findings, name_some};
pub use policy::Policy;
pub use shapes::talk::LOG_LEVELS;
pub use watch::{Depth, Passive};
