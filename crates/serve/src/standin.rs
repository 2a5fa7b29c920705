//! One run of `proxy` or `mock`, from the first client to the report.

use std::sync::Arc;

use seatrial_client::{Remote, Service, Target};
use seatrial_engine::{Run, files::Mistake, selection::Selected, services};
use seatrial_jobs::faults::Fault;
use seatrial_report::{Outcome, Report, ServerSummary};
use seatrial_rules::catalogue as rule;
use seatrial_wire::Transport;

use crate::{
    backend::Backend,
    front::{self, Front, Listen},
    mock::Mock,
    stage::Stage,
};

#[derive(Default)]
pub struct Options {
    /// With `None`, the client is on our stdin and stdout.
    pub listen: Option<Listen>,
    pub faults: Vec<Fault>,
}

/// Returns when the client has gone, or the run is stopped.
pub async fn proxy(run: &Run, selected: &Selected, options: Options) -> Result<Report, Mistake> {
    let (front, target) = (Front::bind(options.listen)?, &selected.target);
    let stage = Stage::new(run, target.clone(), options.faults, true);
    let (mut report, mut service) = (Report::new("proxy"), None);
    if target.launch.is_some() && target.url.is_some() {
        match run.stop.run_until_cancelled(services::start(run, selected)).await {
            Some(Ok(started)) => service = Some(started),
            failed => {
                report.findings.extend(failed.and_then(Result::err).into_iter().flatten());
                report.findings.iter().for_each(|finding| stage.show(finding));
                report.servers.push(selected.summary(&run.mask));
                return Ok(report);
            }
        }
    }
    let url = service
        .as_ref()
        .map(|service| service.url().to_owned())
        .or(target.url.as_ref().map(|url| url.fill("", "")));
    let remote =
        url.map(|url| Remote::new(&run.client.server(target.clone()), &url).map(Arc::new)).transpose();
    let remote = remote.map_err(|failure| Mistake::new(seatrial_client::Error::from(failure).to_string()))?;
    let crash = tokio::select! {
        () = front::serve(front, &stage, remote.clone().map_or(Backend::Process, Backend::Remote)) => None,
        how = crashed(service.as_ref()) => Some(how),
    };
    stage.wind_up().await;
    remote.iter().for_each(|remote| remote.disconnect());
    if let Some(service) = service {
        let last_words = services::stop(run, service).await;
        crash.into_iter().for_each(|how| {
            stage.add(rule::CRASH.finding(how).about("process").showing_all(last_words.clone()))
        });
    }
    stage.add_to(
        &mut report,
        selected.summary(&run.mask),
        &selected.command_line(&["check"], None, &run.mask),
    );
    Ok(report)
}

async fn crashed(service: Option<&Service>) -> String {
    let Some(service) = service else { return std::future::pending().await };
    let exit = service.ended().await.map(|exit| format!(" with {exit}")).unwrap_or_default();
    format!("the server ended{exit} while it was in use")
}

/// `again` is the command that starts the same mock.
pub async fn mock(run: &Run, mock: Mock, options: Options, again: &str) -> Result<Report, Mistake> {
    let front = Front::bind(options.listen)?;
    let transport = if matches!(front, Front::Stdio) { Transport::Stdio } else { Transport::Http };
    let target = Target {
        name: mock.name().to_owned(),
        transport: Some(transport),
        limits: mock.limits(),
        ..Target::default()
    };
    let summary = ServerSummary {
        name: target.name.clone(),
        target: again.to_owned(),
        transport: Some(transport),
        revisions: Vec::new(),
        implementation: None,
        outcome: Outcome::Passed,
        tested: Vec::new(),
    };
    let (stage, mock, mut report) =
        (Stage::new(run, target, options.faults, false), Arc::new(mock), Report::new("mock"));
    front::serve(front, &stage, Backend::Mock(mock.clone())).await;
    stage.wind_up().await;
    mock.finish(&mut report, &run.mask).await.into_iter().for_each(|finding| stage.keep(finding));
    stage.add_to(&mut report, summary, again);
    Ok(report)
}
