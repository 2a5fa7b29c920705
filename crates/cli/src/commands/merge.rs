//! `seatrial merge`

use std::collections::HashSet;

use seatrial_engine::files::{Mistake, Source, resolved};
use seatrial_report::{TextOptions, merge};

use super::Ran;
use crate::{
    args::Merge,
    exit::Exit,
    output::{Console, reports},
};

/// A report grows with the number of tests, so it may be larger than a file that someone wrote.
const MAX_BYTES: usize = 1 << 30;

pub async fn run(args: Merge, console: &Console) -> Ran {
    let (mut parts, mut mistakes) = (Vec::new(), Vec::new());
    for path in &args.files {
        let name = path.display().to_string();
        let parsed = Source::read_up_to(path, MAX_BYTES)
            .and_then(|source| merge::parse(&source.text).map_err(|why| Mistake::at(&name, why)));
        parsed.map_or_else(|mistake| mistakes.push(mistake), |report| parts.push((name, report)));
    }
    if !mistakes.is_empty() {
        return Err(mistakes);
    }
    let mut given = HashSet::new();
    let is_whole = |at: &usize| parts[*at].1.shard.is_none();
    if let Some(at) = (0..parts.len()).filter(is_whole).find(|at| !given.insert(resolved(&args.files[*at]))) {
        return Err(Mistake::at(&parts[at].0, "this report is given twice").into());
    }
    reports::prepare(&args.reports, None, &args.files, args.format)?;
    let report = merge::merge(parts, args.min_coverage, args.thresholds)
        .map_err(|problems| problems.into_iter().map(Mistake::new).collect::<Vec<_>>())?;
    let options = TextOptions { notes: args.notes };
    for request in &args.reports {
        mistakes.extend(reports::write(request, &report, options, console).await.err());
    }
    console.print(args.format.render(&report, options)).await;
    mistakes.iter().for_each(|mistake| console.error(&mistake.to_string()));
    Ok(if report.ok && !mistakes.is_empty() { Exit::MISTAKE } else { report.outcome.into() })
}
