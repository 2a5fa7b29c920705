//! One session for one errand, watched by the passive rules.

use std::sync::Arc;

use seatrial_client::{Error, Host, OpenOptions, Server, Session, Wanted};
use seatrial_report::{Event, Outcome, ReportedFinding};
use seatrial_rules::{Depth, Findings, Passive, catalogue as rule};

use crate::{
    Protocol, Run,
    diagnosis::{Stage, diagnose, judge_ending},
    selection::Selected,
};

pub struct Visit<'a> {
    pub session: Session,
    run: &'a Run,
    selected: &'a Selected,
    passive: Passive,
}

/// What there is to say of the server, apart from the errand's own result.
#[derive(Debug)]
pub struct Aftermath {
    pub findings: Vec<ReportedFinding>,
    /// What the findings come to.
    pub outcome: Outcome,
}

impl<'a> Visit<'a> {
    pub async fn open(
        run: &'a Run,
        selected: &'a Selected,
        protocol: Protocol,
        host: Arc<dyn Host>,
        log_level: Option<String>,
    ) -> Result<Self, Aftermath> {
        let options = OpenOptions { wanted: protocol.first(), host, log_level, ..OpenOptions::default() };
        let server = run.client.server(selected.target.clone());
        Self::open_with(run, selected, &server, options).await.map_err(|(aftermath, _)| aftermath)
    }

    pub(crate) async fn open_with(
        run: &'a Run,
        selected: &'a Selected,
        server: &Server,
        options: OpenOptions,
    ) -> Result<Self, (Aftermath, Error)> {
        (run.listener)(Event::Opening { server: &selected.target.name });
        let passive = Passive::new(Depth::Messages);
        let options = OpenOptions { observer: Some(Arc::new(passive.clone())), ..options };
        match server.open(&options).await {
            Ok(session) => Ok(Self { session, run, selected, passive }),
            Err(unopened) => {
                let mut findings = passive.take_findings();
                let stage = Stage::Opening { exact: matches!(options.wanted, Wanted::Exactly(_)) };
                diagnose(&unopened.error, &unopened.ending, stage, &mut findings);
                let aftermath = Aftermath::of(run, selected, findings);
                Err((
                    Aftermath { outcome: aftermath.outcome.max(Outcome::NoVerdict), ..aftermath },
                    unopened.error,
                ))
            }
        }
    }

    /// `error` is what ended the errand early, if anything did.
    pub async fn close(self, error: Option<&Error>) -> Aftermath {
        let revision = self.session.revision();
        let ending = self.session.close().await;
        let mut findings = self.passive.take_findings();
        if let Some(error) = error {
            diagnose(error, &ending, Stage::Session, &mut findings);
        }
        // How a server stops is for `check` to judge, but a container left running is our doing.
        let stopping = judge_ending(&ending, self.selected.target.limits.stop_timeout).into_iter();
        findings.extend(
            stopping
                .filter(|finding| finding.rule.id == rule::CONTAINER_LEFT.id)
                .map(|finding| finding.in_revision(Some(revision))),
        );
        Aftermath::of(self.run, self.selected, findings)
    }
}

impl Aftermath {
    fn of(run: &Run, selected: &Selected, findings: Findings) -> Self {
        let findings = run.publish(selected, findings);
        Self { outcome: run.outcome(&findings), findings }
    }
}
