use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use seatrial_report::{ReportedFinding, render_finding, style::plain};

/// Why a server could not be used. `unwrap` shows it as `seatrial` would: the rule, the bytes and the fix.
#[derive(Clone)]
pub struct Error {
    text: String,
    is_timeout: bool,
    is_read: Arc<AtomicBool>,
}

impl Error {
    /// Whether all that went wrong is that a [notification](crate::Client::notification) or the reply to a
    /// [subscription](crate::Client::subscribe) did not come in time.
    #[must_use]
    pub fn is_timeout(&self) -> bool {
        self.is_timeout
    }

    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_timeout: false, is_read: Arc::default() }
    }

    pub(crate) fn timeout(text: String) -> Self {
        Self { is_timeout: true, ..Self::new(text) }
    }

    /// Whether every other copy was dropped, and none was ever shown.
    pub(crate) fn was_ignored(&self) -> bool {
        Arc::strong_count(&self.is_read) == 1 && !self.is_read.load(Ordering::Relaxed)
    }

    /// `None` for no findings.
    pub(crate) fn of(findings: &[ReportedFinding]) -> Option<Self> {
        let text = findings.iter().map(|finding| plain(&render_finding(finding))).collect::<String>();
        let text = text.replace("raise --timeout", "raise `Server::timeout`");
        (!text.is_empty()).then(|| Self::new(text.trim_end()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.is_read.store(true, Ordering::Relaxed);
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}
