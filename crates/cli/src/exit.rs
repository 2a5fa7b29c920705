//! Exit codes.

use seatrial_report::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub i32);

impl Exit {
    pub const PASSED: Self = Self(0);
    pub const FAILED: Self = Self(1);
    /// The command line or one of the user's files is wrong.
    pub const MISTAKE: Self = Self(2);
    pub const NO_VERDICT: Self = Self(3);

    pub fn signalled(number: i32) -> Self {
        Self(128 + number)
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Passed => Self::PASSED,
            Outcome::Failed => Self::FAILED,
            Outcome::NoVerdict => Self::NO_VERDICT,
        }
    }
}
