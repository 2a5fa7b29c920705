//! `check`: a verdict on any server, with no configuration, and no tool call that was not asked for.

mod audit;
mod baseline;
mod calls;
mod host;
mod lane;
mod probes;
mod sample;
mod steps;
mod survey;
mod verdict;

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use seatrial_client::Server;
use seatrial_report::{Outcome, Report, ReportedFinding};
use seatrial_rules::{catalogue, lints::LintOptions};

pub(crate) use self::host::least_answer;
pub use self::{
    audit::{Audit, Auditor, MADE_UP_TOKEN, Protected},
    baseline::Baseline,
    calls::Calls,
};
use self::{host::Declining, lane::Lane};
use crate::{
    Protocol, Run,
    eras::{other_openings, restart_timeout},
    files::Mistake,
    selection::Selected,
};

#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    pub protocol: Protocol,
    pub lints: LintOptions,
    pub calls: Calls,
    pub auditor: Option<Arc<dyn Auditor>>,
    /// The real token may be put in a URL once, which the server's logs will show.
    pub probes_query_token: bool,
}

/// The servers take turns, since two entries of a config are often one program, with one lock.
/// The mistake is a choice of tools that picked none.
pub async fn check(
    run: &Run,
    servers: &[Selected],
    options: &CheckOptions,
    mut baseline: Option<&mut Baseline>,
) -> (Report, Option<Mistake>) {
    let (mut report, chosen) = (Report::new("check"), Mutex::default());
    for selected in servers {
        let server = run.client.server(selected.target.clone());
        let subject = Subject {
            run,
            options,
            server,
            host: Declining::new(options.calls.are_wanted(), &run.mask),
            fatal_methods: Mutex::default(),
            chosen: &chosen,
            is_stateless_only: false.into(),
        };
        let mut lanes = vec![Lane::new(options.protocol.first(), None)];
        let finished = !run.stop.is_cancelled()
            && run.stop.run_until_cancelled(subject.run_lanes(&mut lanes)).await.is_some()
            && run.stop.run_until_cancelled(Box::pin(subject.probe(&mut lanes))).await.is_some();
        subject.add_to_report(&mut report, selected, lanes, finished, baseline.as_deref_mut());
    }
    let all_listed = report.servers.iter().all(|server| server.outcome != Outcome::NoVerdict);
    let unmet = options.calls.unmet(&chosen.lock()).filter(|_| all_listed);
    if unmet.is_some() {
        report.remarks.push("Not every tool that was asked for could be called.".into());
        report.servers.iter_mut().for_each(|server| server.outcome = server.outcome.max(Outcome::NoVerdict));
    }
    let is_tool_list = |finding: &ReportedFinding| {
        finding.rule.starts_with(catalogue::LIST_ANSWERED.id)
            && finding.subjects.iter().any(|method| method == "tools/list")
    };
    let unmet = unmet.filter(|_| !report.findings.iter().chain(&report.known).any(is_tool_list));
    (report, unmet)
}

/// The server being checked.
struct Subject<'a> {
    run: &'a Run,
    options: &'a CheckOptions,
    server: Server,
    host: Arc<Declining>,
    /// The handshake was tried, and declined.
    is_stateless_only: AtomicBool,
    /// The globs that have matched a tool of any server.
    chosen: &'a Mutex<HashSet<String>>,
    /// Methods that have hung or crashed it. Sending them again would only cost another timeout.
    fatal_methods: Mutex<HashSet<String>>,
}

impl Subject<'_> {
    /// `lanes` begins with one, and holds what has been found so far if this is stopped.
    async fn run_lanes(&self, lanes: &mut Vec<Lane>) {
        lanes[0].run(self, false).await;
        let Some(first) = lanes[0].revision().filter(|_| lanes[0].has_verdict) else { return };
        let (limits, start_timeout) =
            (self.server.target.limits, restart_timeout(lanes[0].start_took, &self.server));
        for wanted in other_openings(first, self.options.protocol) {
            lanes.push(lanes[0].sibling(wanted, Some(start_timeout)));
        }
        let Some((first, others)) = lanes.split_first_mut() else { return };
        if others.len() > 1 && self.server.target.allows_copies() && !self.options.calls.are_wanted() {
            stream::iter(&mut *others).for_each_concurrent(limits.jobs, |lane| lane.run(self, true)).await;
        }
        // Some servers allow only one running copy, so a failure seen beside another counts only if it recurs alone.
        for lane in others {
            lane.forget_doubts_known_from(first);
            if !lane.is_settled() {
                *lane = lane.afresh();
                lane.run(self, false).await;
            }
        }
    }

    /// Each revision is probed in a process or session of its own, which the probes may ruin.
    async fn probe(&self, lanes: &mut [Lane]) {
        let target = &self.server.target;
        self.is_stateless_only
            .store(lanes.len() > 1 && lanes[1..].iter().all(|lane| lane.was_declined), Relaxed);
        if lanes.iter().filter(|lane| lane.revision().is_some()).count() > 1
            && target.allows_copies()
            && !self.options.calls.are_wanted()
        {
            stream::iter(&mut *lanes)
                .for_each_concurrent(target.limits.jobs.max(1), |lane| lane.probe(self, true))
                .await;
        }
        for lane in lanes {
            lane.probe(self, false).await;
        }
    }
}
