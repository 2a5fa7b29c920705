//! Adding up the reports of a run's shards or copies.

use std::time::Duration;

use serde_json::Value;

use crate::{
    case::Status,
    load::Threshold,
    model::{FORMAT, Outcome, Report, ServerSummary},
};

/// The error says what is wrong with the file.
pub fn parse(json: &str) -> Result<Report, String> {
    let value: Value = serde_json::from_str(json)
        .map_err(|error| format!("this is not a JSON report ({error}); write one with --report json=FILE"))?;
    if let Some(format) = value["format"].as_u64().filter(|format| *format > FORMAT.into()) {
        return Err(format!("this report has format {format}, which needs a newer seatrial"));
    }
    let report: Report =
        serde_json::from_value(value).map_err(|error| format!("this is not a seatrial report: {error}"))?;
    if !report.is_of_tests() && report.load.is_none() {
        return Err(format!(
            "this is a report of `{}`; merge takes those of `test` and `load`",
            report.command
        ));
    }
    Ok(report)
}

/// Each report comes with the name of its file. The errors say why they are not one whole run.
pub fn merge(
    reports: Vec<(String, Report)>,
    min_coverage: Option<f64>,
    thresholds: Vec<Threshold>,
) -> Result<Report, Vec<String>> {
    let copies = reports.iter().any(|(_, report)| report.load.is_some()).then(|| reports.clone());
    match copies {
        Some(_) if min_coverage.is_some() => {
            return Err(vec!["--min-coverage is for reports of `test`".into()]);
        }
        None if !thresholds.is_empty() => return Err(vec!["--require is for reports of `load`".into()]),
        _ => {}
    }
    check_shards(&reports)?;
    let (mut merged, mut duration, mut stopped) = (Report::new("merge"), Duration::ZERO, None);
    for (file, report) in reports {
        let took = report.stats.get("duration_ms").and_then(Value::as_f64).unwrap_or_default();
        duration = duration.max(Duration::try_from_secs_f64(took / 1000.0).unwrap_or_default());
        stopped = stopped.or(report.stopped.map(|why| format!("{file} was {why}")));
        merged.min_coverage =
            min_coverage.or(merged.min_coverage.into_iter().chain(report.min_coverage).reduce(f64::max));
        merged.cases.extend(report.cases);
        report.servers.into_iter().for_each(|server| add_server(&mut merged, server));
        for coverage in report.coverage {
            match merged.coverage.iter_mut().find(|known| known.server == coverage.server) {
                Some(known) => known.absorb(coverage),
                None => merged.coverage.push(coverage),
            }
        }
        for finding in report.findings {
            let fault = (&finding.rule, &finding.server, &finding.message, &finding.subjects);
            if !merged
                .findings
                .iter()
                .any(|known| (&known.rule, &known.server, &known.message, &known.subjects) == fault)
            {
                merged.findings.push(finding);
            }
        }
        for remark in report.remarks {
            if !merged.remarks.contains(&remark) {
                merged.remarks.push(remark);
            }
        }
    }
    if let Some(copies) = copies {
        crate::load::merge::add_up(&copies, thresholds, &mut merged)?;
    } else if merged.count_cases(Status::Skipped) == merged.cases.len()
        && merged.findings.is_empty()
        && stopped.is_none()
    {
        return Err(vec!["no test ran in any of these reports".into()]);
    }
    merged.cases.sort_by_key(|case| case.position);
    merged.cases.iter_mut().for_each(|case| case.position = None);
    merged.conclude(duration, stopped);
    Ok(merged)
}

fn add_server(merged: &mut Report, server: ServerSummary) {
    let Some(known) = merged.servers.iter_mut().find(|known| known.name == server.name) else {
        return merged.servers.push(server);
    };
    known.outcome = Outcome::max(known.outcome, server.outcome);
    known.implementation = known.implementation.take().or(server.implementation);
    known.revisions.extend(server.revisions);
    known.revisions.sort_by(|a, b| b.cmp(a));
    known.revisions.dedup();
}

/// Reports of whole runs, such as those of different folders, may be merged too, but not with shards.
fn check_shards(reports: &[(String, Report)]) -> Result<(), Vec<String>> {
    let Some((first, plan)) = reports.iter().find_map(|(file, report)| Some((file, report.shard.as_ref()?)))
    else {
        return Ok(());
    };
    let (mut problems, mut given) = (Vec::new(), std::collections::HashMap::new());
    for (file, report) in reports {
        let problem = match &report.shard {
            None => Some(format!("{file} is of a whole run, but {first} is a shard")),
            Some(shard) if shard.of != plan.of => {
                Some(format!("{file} is one of {} shards, but {first} of {}", shard.of, plan.of))
            }
            Some(shard) if shard.selection != plan.selection => Some(format!(
                "{file} and {first} are shards of different runs: their suites or filters differ"
            )),
            Some(shard) => given
                .insert(shard.number, file)
                .map(|other| format!("{file} and {other} are both shard {}/{}", shard.number, shard.of)),
        };
        problems.extend(problem);
    }
    if problems.is_empty() {
        let missing = (1..=plan.of).filter(|number| !given.contains_key(number)).take(20);
        problems.extend(missing.map(|number| format!("the report of shard {number}/{} is missing", plan.of)));
    }
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}
