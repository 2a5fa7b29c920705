//! Adding up the reports of copies that put load on one server together.

use seatrial_wire::text::count;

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
    let is_called = |tool: &&String| loads.iter().any(|load| load.figures.tools.contains_key(*tool));
    if let Some(tool) = thresholds.iter().filter_map(|own| own.tool.as_ref()).find(|tool| !is_called(tool)) {
        return Err(vec![format!("--require names `{tool}`, which none of these runs called")]);
    }
    let runs: Vec<_> = loads.iter().flat_map(|load| marks(load)).collect();
    let pace = count(runs.len().max(loads.len()), "copy").replace("copys", "copies");
    let mut sum = Load { pace, thresholds, runs, ..Load::default() };
    let takes_theirs = sum.thresholds.is_empty();
    for (at, load) in loads.iter().enumerate() {
        match at {
            0 => sum.figures = load.figures.clone(),
            _ => sum.figures.absorb(&load.figures),
        }
        (sum.saturated, sum.stopped) = (sum.saturated | load.saturated, sum.stopped | load.stopped);
        if let Some(warmup) = &load.warmup {
            sum.warmup.get_or_insert_default().absorb(warmup);
        }
        for threshold in load.thresholds.iter().filter(|_| takes_theirs) {
            sum.thresholds.extend((!sum.thresholds.contains(threshold)).then(|| threshold.clone()));
        }
    }
    // Only a copy's thresholds are judged anew.
    let outcomes = copies.iter().zip(&loads).map(|((_, copy), load)| match copy.outcome {
        Outcome::Failed => load.apart_from_thresholds,
        outcome => outcome,
    });
    let outcome = outcomes.max().unwrap_or_default();
    merged.servers.iter_mut().for_each(|server| server.outcome = outcome);
    let failed = copies.iter().filter(|(_, copy)| copy.count_cases(Status::Failed) > 0);
    merged.remarks.extend(failed.map(|(file, _)| format!("{file} did not pass on its own")));
    merged.cases.retain(|case| case.file.is_some());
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
        let twin = loads.iter().find(|(_, other)| marks(other).iter().any(|mark| marks(load).contains(mark)));
        problems.extend(twin.map(|(other, _)| format!("{file} and {other} both hold the same run")));
        problems.extend(
            load.ramp.is_some().then(|| format!("{file} is of a --ramp, whose steps cannot be added up")),
        );
        loads.push((file, load));
    }
    if problems.is_empty() { Ok(loads.into_iter().map(|(_, load)| load).collect()) } else { Err(problems) }
}

/// One for each run that it holds.
fn marks(load: &Load) -> Vec<String> {
    let Figures { started_at, seconds, .. } = load.figures;
    match load.figures.sent() {
        sent @ 1.. if load.runs.is_empty() => vec![format!("{started_at}+{seconds:.6}:{sent}")],
        _ => load.runs.clone(),
    }
}

/// The share of the longest copy's time during which all were running.
fn overlap<'a>(all: impl Iterator<Item = &'a Figures> + Clone) -> f64 {
    let start = |figures: &Figures| figures.started_at as f64 / 1000.0;
    let last_start = all.clone().map(start).fold(0.0, f64::max);
    let first_end = all.clone().map(|figures| start(figures) + figures.seconds).fold(f64::MAX, f64::min);
    (first_end - last_start).max(0.0) / all.map(|figures| figures.seconds).fold(f64::MIN_POSITIVE, f64::max)
}
