//! Internal to seatrial: what a run has to tell, while it goes and when it is over.

mod case;
mod changelog;
mod coverage;
pub mod eval;
mod event;
pub mod explain;
mod failure_text;
mod faults;
mod fuzz_text;
mod github;
pub mod health;
pub mod html;
mod junit;
pub mod load;
mod markdown;
pub mod merge;
mod model;
mod sarif;
pub mod style;
mod tests_text;
mod text;

pub use case::{Case, CaseFailure, Status};
pub use coverage::{Coverage, ToolUse};
pub use event::{Event, Listener};
pub use faults::{Coping, Incident, render_farewell};
pub use github::render_github;
pub use junit::render_junit;
pub use markdown::render_markdown;
pub use model::{Outcome, Report, ReportedFinding, ServerSummary, Shard, Tested, ToolTokens};
pub use sarif::render_sarif;
pub use tests_text::{render_case_line, render_case_mark};
pub use text::{TextOptions, render_finding, render_finding_briefly, render_text};
