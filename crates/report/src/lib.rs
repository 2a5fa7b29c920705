//! Internal to seatrial: what a run has to tell, while it goes and when it is over.

mod event;
pub mod explain;
mod model;
pub mod style;
mod text;

pub use event::{Event, Listener};
pub use model::{Case, Outcome, Report, ReportedFinding, ServerSummary, Status, Tested};
pub use text::{TextOptions, render_finding, render_finding_briefly, render_text};
