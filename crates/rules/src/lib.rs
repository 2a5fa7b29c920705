//! Internal to seatrial: the rule catalogue, findings, and the rules that only need to watch. No I/O.

pub mod catalogue;
mod finding;
mod policy;
mod shapes;
mod watch;

pub use catalogue::{Rule, Severity};
pub use finding::{Finding, Findings};
pub use policy::Policy;
pub use watch::{Depth, Passive};
