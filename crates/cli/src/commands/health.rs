//! `seatrial health`

use futures_util::future::join_all;
use seatrial_engine::config::HealthSettings;
use seatrial_jobs::health::{Patient, probe};
use seatrial_report::{Report, TextOptions};
use seatrial_wire::mask::Mask;

use super::Ran;
use crate::{
    args::Health,
    context::{Context, find_config},
    exit::Exit,
    output::Console,
    patients::{Inputs, Ward},
};

pub async fn run(Health { details, mut probing, .. }: Health, console: &Console) -> Ran {
    probing.settle()?;
    // Reaching it is a verdict here, so the probe keeps it rather than the run.
    let options = HealthSettings { deadline: probing.common.deadline.take(), ..HealthSettings::default() };
    let (config, is_start_counted) =
        (find_config(probing.common.config.as_deref())?, options.deadline.is_some());
    let (mut inputs, mut mask) = (Inputs::default(), Mask::default());
    let ward = Ward::new(&probing, &config, options, None, &mut inputs)?;
    let patients = ward.servers.iter().map(|(name, settings)| {
        ward.patient(name, settings, &mut mask).map(|patient| Patient { is_start_counted, ..patient })
    });
    let patients = patients.collect::<Result<Vec<_>, _>>()?;
    let context = Context::begin(probing.common, console, config, &inputs.files, mask)?;
    let reports = join_all(patients.iter().map(|patient| Box::pin(probe(&context.run, patient)))).await;
    Ok(finish(&context, reports, details).await)
}

/// Adds up the reports of the servers, and prints the whole.
pub async fn finish(context: &Context, reports: Vec<Report>, details: bool) -> Exit {
    let mut report = Report::new("health");
    for own in reports {
        report.servers.extend(own.servers);
        report.findings.extend(own.findings);
        report.cases.extend(own.cases);
        report.remarks.extend(own.remarks);
        report.health.extend(own.health);
    }
    let worst = report.health.iter().map(|health| health.state).max();
    report.stats.extend(worst.map(|state| ("state".into(), state.word().into())));
    let exit = context.finish(&mut report, TextOptions { notes: true }).await;
    context.console.print(context.common.format.render(&report, TextOptions { notes: details })).await;
    exit
}
