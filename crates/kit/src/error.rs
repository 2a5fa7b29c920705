use std::fmt;

use seatrial_report::{ReportedFinding, render_finding, style::plain};

/// Why a server could not be used. `unwrap` shows it as `seatrial` would: the rule, the bytes and the fix.
#[derive(Clone)]
pub struct Error(pub(crate) String);

impl Error {
    /// `None` for no findings.
    pub(crate) fn of(findings: &[ReportedFinding]) -> Option<Self> {
        let text = findings.iter().map(|finding| plain(&render_finding(finding))).collect::<String>();
        (!text.is_empty()).then(|| Self(text.trim_end().into()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Error {}
