//! Adding up the reports of copies that put load on one server together.

use super::{Figures, Load, Measure, Threshold};
use crate::{Outcome, Report, Status};

/// Copies that ran together for a smaller share of their time never applied the sum of their rates.
const LEAST_OVERLAP: f64 = 0.8;

/// `merged` has the copies' servers and findings. Without `thresholds`, the copies' own hold for the totals.
pub(crate) fn add_up(
    copies: &[(String, Report)],
    thresholds: Vec<Threshold>,
    merged: &mut Report,
) -> Result<(), Vec<String>> {
    let loads = check(copies)?;
    let mut sum = Load { pace: format!("{} copies", loads.len()), thresholds, ..Load::default() };
    let takes_theirs = sum.thresholds.is_empty();
    for (at, load) in loads.iter().enumerate() {
        match at {
            0 => sum.figures = load.figures.clone(),
            _ => sum.figures.absorb(&load.figures),
        }
        sum.saturated |= load.saturated;
        for threshold in load.thresholds.iter().filter(|_| takes_theirs) {
            sum.thresholds.extend((!sum.thresholds.contains(threshold)).then(|| threshold.clone()));
        }
    }
    let outcomes = copies.iter().map(|(_, copy)| match copy.outcome {
        // Only a copy's thresholds are judged anew.
        Outcome::Failed
            if !copy.findings.iter().any(|finding| finding.severity == seatrial_rules::Severity::Error) =>
        {
            Outcome::Passed
        }
        outcome => outcome,
    });
    let outcome = outcomes.max().unwrap_or_default();
    merged.servers.iter_mut().for_each(|server| server.outcome = outcome);
    let failed = copies.iter().filter(|(_, copy)| copy.count_cases(Status::Failed) > 0);
    merged.remarks.extend(failed.map(|(file, _)| format!("{file} did not pass on its own")));
    merged.cases.retain(|case| case.status == Status::Skipped);
    merged.cases.sort_by_key(|case| case.line);
    merged.cases.dedup_by(|a, b| a.name == b.name);
    let overlap = overlap(loads.iter().map(|load| &load.figures));
    let rates: Vec<_> = sum
        .thresholds
        .iter()
        .filter(|own| own.measure == Measure::Rate)
        .map(|own| own.written.clone())
        .collect();
    sum.conclude(merged);
    if overlap < LEAST_OVERLAP {
        let why = format!(
            "the copies ran together for only {:.0}% of the time, so the server did not get the sum of their rates",
            overlap * 100.0
        );
        for case in
            merged.cases.iter_mut().filter(|case| case.status == Status::Passed && rates.contains(&case.name))
        {
            (case.status, case.reason) = (Status::Error, Some("the copies did not run together".into()));
            merged
                .servers
                .iter_mut()
                .for_each(|server| server.outcome = server.outcome.max(Outcome::NoVerdict));
        }
        merged.remarks.push(why);
    }
    Ok(())
}

fn check(copies: &[(String, Report)]) -> Result<Vec<&Load>, Vec<String>> {
    let (mut loads, mut problems) = (Vec::<(&String, &Load)>::new(), Vec::new());
    for (file, copy) in copies {
        let Some(load) = &copy.load else {
            problems
                .push(format!("{file} is a report of tests, which cannot be merged with those of `load`"));
            continue;
        };
        let mark = |load: &Load| (load.figures.started_at, load.figures.seconds, load.figures.sent());
        let twin = loads.iter().find(|(_, other)| mark(other) == mark(load) && load.figures.sent() > 0);
        problems.extend(twin.map(|(other, _)| format!("{file} and {other} are reports of the same run")));
        problems.extend(
            load.ramp.is_some().then(|| format!("{file} is of a --ramp, whose steps cannot be added up")),
        );
        loads.push((file, load));
    }
    if problems.is_empty() { Ok(loads.into_iter().map(|(_, load)| load).collect()) } else { Err(problems) }
}

/// The share of the longest copy's time during which all were running.
fn overlap<'a>(all: impl Iterator<Item = &'a Figures> + Clone) -> f64 {
    let start = |figures: &Figures| figures.started_at as f64 / 1000.0;
    let last_start = all.clone().map(start).fold(0.0, f64::max);
    let first_end = all.clone().map(|figures| start(figures) + figures.seconds).fold(f64::MAX, f64::min);
    (first_end - last_start).max(0.0) / all.map(|figures| figures.seconds).fold(f64::MIN_POSITIVE, f64::max)
}
