//! What an engine says while it runs. Engines never print.

use std::sync::Arc;

use seatrial_wire::Revision;

use crate::{Case, ReportedFinding};

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// A server is being started or connected to.
    Opening {
        server: &'a str,
    },
    Step {
        server: &'a str,
        revision: Revision,
        name: &'a str,
    },
    Closing {
        server: &'a str,
    },
    /// A stand-in has something to log, such as a fault that it injected.
    Said {
        line: &'a str,
    },
    /// A stand-in has seen this for the first time.
    Found {
        finding: &'a ReportedFinding,
    },
    /// How a run of `load` stands just now.
    Standing {
        line: &'a str,
    },
    /// A test has its verdict.
    Finished {
        case: &'a Case,
        done: usize,
        total: usize,
    },
}

/// It runs on the engine's thread, so it must not block.
pub type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;
