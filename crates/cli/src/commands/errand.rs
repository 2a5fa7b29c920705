//! What the exploring commands share: open a session, do one thing, and say what was seen on the way.

use std::sync::Arc;

use seatrial_client::{Error, Failure, Session};
use seatrial_engine::{
    Protocol,
    files::Mistake,
    selection::{Selected, Several},
    visit::{Aftermath, Visit},
};
use seatrial_report::{
    Outcome, Report, TextOptions, render_finding, render_finding_briefly,
    style::{DIM, paint},
};
use seatrial_rules::Severity;
use seatrial_wire::{ListKind, mask::Mask, text};

use super::Ran;
use crate::{
    answers::{Answerer, Script},
    args::Common,
    context::Context,
    output::Console,
};

/// Why an errand did not get its result.
pub enum Setback {
    Server(Error),
    /// It shows only once the server has said what it offers.
    User(Vec<Mistake>),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Server(error)
    }
}

impl From<Mistake> for Setback {
    fn from(mistake: Mistake) -> Self {
        Self::User(mistake.into())
    }
}

pub struct Errand {
    pub context: Context,
    host: Arc<Answerer>,
    log_level: Option<String>,
    report: Report,
    mistakes: Vec<Mistake>,
}

impl Errand {
    pub fn new(
        command: &'static str,
        common: Common,
        script: Script,
        mask: Mask,
        console: &Console,
    ) -> Result<Self, Vec<Mistake>> {
        if common.protocol == Protocol::All {
            return Err(Mistake::new(format!(
                "{command} speaks one revision; only check, test, lock and diff take --protocol all"
            ))
            .into());
        }
        let context = Context::new(
            common,
            console,
            if command == "list" { Several::TakeAll } else { Several::Refuse },
            mask,
        )?;
        let log_level = script.log_level.clone();
        let host = Answerer::new(script, console, &context.run.mask, command == "send");
        Ok(Self { context, host, log_level, report: Report::new(command), mistakes: Vec::new() })
    }

    /// Runs `work` on each server in turn. It prints its own result, so a server that is slow to stop does not delay that.
    pub async fn on_each(
        &mut self,
        mut work: impl AsyncFnMut(&Context, &Selected, &Session) -> Result<Outcome, Setback>,
    ) {
        let Self { context, host, log_level, report, mistakes } = self;
        for selected in &context.servers {
            let mut summary = selected.summary(&context.run.mask);
            let visited = context.run.stop.run_until_cancelled(async {
                let opening = Visit::open(
                    &context.run,
                    selected,
                    context.common.protocol,
                    host.clone(),
                    log_level.clone(),
                );
                let visit = match opening.await {
                    Ok(visit) => visit,
                    Err(aftermath) => return (aftermath.outcome, aftermath, None),
                };
                (summary.transport, summary.revisions) =
                    (Some(visit.session.transport()), vec![visit.session.revision()]);
                let (outcome, error) = match work(context, selected, &visit.session).await {
                    Ok(outcome) => (outcome, None),
                    Err(Setback::Server(error)) => (Outcome::Failed, Some(error)),
                    Err(Setback::User(more)) => {
                        mistakes.extend(more);
                        (Outcome::NoVerdict, None)
                    }
                };
                if error.is_none() && context.common.record.is_some() {
                    complete_recording(&visit.session).await;
                }
                let aftermath = visit.close(error.as_ref()).await;
                (outcome, aftermath, error)
            });
            if let Some((outcome, aftermath, error)) = visited.await {
                tell(
                    context,
                    selected,
                    &aftermath,
                    outcome == Outcome::Passed || error.is_none() && !summary.revisions.is_empty(),
                    error.as_ref(),
                );
                summary.outcome = match aftermath.outcome {
                    Outcome::NoVerdict => Outcome::NoVerdict,
                    // What the passive rules saw on the side fails an errand only on request.
                    seen if context.common.fail_on.is_some() => outcome.max(seen),
                    _ => outcome,
                };
                report.findings.extend(aftermath.findings);
            }
            report.servers.push(summary);
        }
    }

    pub async fn finish(mut self) -> Ran {
        let exit = self.context.finish(&mut self.report, TextOptions::default()).await;
        if let Some(why) = &self.report.stopped {
            self.context.console.error(why);
        }
        if self.mistakes.is_empty() { Ok(exit) } else { Err(self.mistakes) }
    }
}

/// A recording is of little use without the definitions of the tools.
async fn complete_recording(session: &Session) {
    if session.offers(ListKind::Tools) && !session.has_listed_tools() {
        let _ = session.each_page(ListKind::Tools, |_, _| {}).await;
    }
}

/// Findings beside a result get a line each. Those that stand in place of one are given in full.
fn tell(
    context: &Context,
    selected: &Selected,
    aftermath: &Aftermath,
    has_result: bool,
    error: Option<&Error>,
) {
    let (console, least) = (&context.console, context.run.fail_on.min(Severity::Warning));
    let findings: Vec<_> = aftermath.findings.iter().filter(|finding| finding.severity >= least).collect();
    if context.servers.len() > 1 && !findings.is_empty() {
        console.say(format!("{}:\n", text::escape_line(&selected.target.name)));
    }
    for finding in &findings {
        console.say(if has_result { render_finding_briefly(finding) } else { render_finding(finding) });
    }
    if let Some(first) = findings.first().filter(|_| has_result) {
        let hint = format!("`seatrial explain {}` says how to fix it.", first.rule);
        console.say(format!("{}\n", paint(DIM, &hint)));
    }
    let is_explained = findings.iter().any(|finding| finding.severity == Severity::Error);
    if let Some(error) =
        error.filter(|error| !is_explained || matches!(error.failure, Failure::Unfinished(_)))
    {
        console.error(&context.run.mask.text(&error.to_string()));
    }
}
