//! A word diff, written `[-gone-]{+new+}` as Git does.

use std::time::{Duration, Instant};

use seatrial_wire::text::{ELLIPSIS, clip};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline, group_diff_ops};

use crate::contract::layout::reveal;

const CONTEXT_WORDS: usize = 6;
const MAX_LINES: usize = 20;
const MAX_RUN_CHARS: usize = 2000;
/// After this the diff is still true, but coarser.
const PATIENCE: Duration = Duration::from_millis(50);

/// One line for each passage that differs. Empty if only white space does.
pub(super) fn word_diff(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| text.split_whitespace().collect::<Vec<_>>());
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(Instant::now() + PATIENCE));
    let passages = group_diff_ops(steps, CONTEXT_WORDS);
    let mut lines: Vec<_> = passages.iter().take(MAX_LINES).map(|steps| passage(steps, &old, &new)).collect();
    if passages.len() > MAX_LINES {
        lines.push(format!("and {} more passages", passages.len() - MAX_LINES));
    }
    lines
}

fn passage(steps: &[DiffOp], old: &[&str], new: &[&str]) -> String {
    let run = |words: &[&str]| clip(&reveal(&words.join(" ")), MAX_RUN_CHARS).into_owned();
    let pieces = steps
        .iter()
        .filter(|step| !step.old_range().is_empty() || !step.new_range().is_empty())
        .map(|step| {
            let (was, is) = (run(&old[step.old_range()]), run(&new[step.new_range()]));
            match step.tag() {
                DiffTag::Equal => was,
                DiffTag::Delete => format!("[-{was}-]"),
                DiffTag::Insert => format!("{{+{is}+}}"),
                DiffTag::Replace => format!("[-{was}-]{{+{is}+}}"),
            }
        });
    let before = steps.first().filter(|step| step.old_range().start > 0).map(|_| ELLIPSIS.to_string());
    let after = steps.last().filter(|step| step.old_range().end < old.len()).map(|_| ELLIPSIS.to_string());
    before.into_iter().chain(pieces).chain(after).collect::<Vec<_>>().join(" ")
}
