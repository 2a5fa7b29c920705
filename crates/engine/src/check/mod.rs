//! `check`: a verdict on any server, with no configuration and no tool call.

mod lane;
mod sample;
mod steps;

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use seatrial_client::{Server, Wanted};
use seatrial_report::{Outcome, Report};
use seatrial_rules::Findings;
use seatrial_wire::Revision;

use self::lane::Lane;
use crate::{Protocol, Run, selection::Selected};

/// The least time that a server which has started once is given to start again.
const LEAST_RESTART_TIMEOUT: Duration = Duration::from_secs(10);

/// The servers take turns, since two entries of a config are often one program, with one lock.
pub async fn check(run: &Run, servers: &[Selected], protocol: Protocol) -> Report {
    let mut report = Report::new("check");
    for selected in servers {
        let subject = Subject {
            run,
            server: run.client.server(selected.target.clone()),
            fatal_methods: Mutex::default(),
        };
        let mut lanes = vec![Lane::new(protocol.first(), None)];
        let finished = !run.stop.is_cancelled()
            && run.stop.run_until_cancelled(subject.run_lanes(&mut lanes, protocol)).await.is_some();
        add_to_report(&mut report, run, selected, lanes, finished);
    }
    report
}

/// The server being checked.
struct Subject<'a> {
    run: &'a Run,
    server: Server,
    /// Methods that have hung or crashed it. Sending them again would only cost another timeout.
    fatal_methods: Mutex<HashSet<&'static str>>,
}

impl Subject<'_> {
    /// `lanes` begins with one, and holds what has been found so far if this is stopped.
    async fn run_lanes(&self, lanes: &mut Vec<Lane>, protocol: Protocol) {
        lanes[0].run(self, false).await;
        let Some(first) = lanes[0].revision().filter(|_| lanes[0].has_verdict) else { return };
        // A server that ignores the other era's opening should not cost a whole start timeout.
        let limits = self.server.target.limits;
        let start_timeout = (lanes[0].start_took * 4).max(LEAST_RESTART_TIMEOUT).min(limits.start_timeout);
        for wanted in other_lanes(first, protocol) {
            lanes.push(lanes[0].sibling(wanted, Some(start_timeout)));
        }
        let Some((first, others)) = lanes.split_first_mut() else { return };
        if others.len() > 1 && self.server.target.allows_copies() {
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
}

fn other_lanes(first: Revision, protocol: Protocol) -> Vec<Wanted> {
    match protocol {
        Protocol::Auto if first.is_stateless() => vec![Wanted::Handshake],
        Protocol::All => Revision::ALL
            .into_iter()
            .rev()
            .filter(|other| !other.is_stateless() && *other != first)
            .map(Wanted::Exactly)
            .collect(),
        _ => Vec::new(),
    }
}

fn add_to_report(report: &mut Report, run: &Run, selected: &Selected, lanes: Vec<Lane>, finished: bool) {
    let target = &selected.target;
    let mut summary = selected.summary(&run.mask);
    summary.transport = lanes.iter().find_map(|lane| lane.transport).unwrap_or(summary.transport);
    let implementation = lanes.iter().find_map(|lane| lane.implementation.as_deref());
    summary.implementation = implementation.map(|name| run.mask.text(name).into_owned());
    let (mut findings, mut is_complete) = (Findings::default(), finished);
    for lane in lanes {
        let results = lane.into_results(&target.name);
        findings.extend(results.findings);
        is_complete &= results.has_verdict;
        summary.tested.extend(results.tested);
        report.cases.extend(results.cases.into_iter().map(|mut case| {
            case.name = run.mask.text(&case.name).into_owned();
            case.reason = case.reason.map(|reason| run.mask.text(&reason).into_owned());
            case
        }));
    }
    summary.tested.sort_by_key(|tested| std::cmp::Reverse(tested.revision));
    summary.revisions = summary.tested.iter().map(|tested| tested.revision).collect();
    let findings = run.publish(selected, findings);
    let floor = match () {
        () if !is_complete || summary.tested.is_empty() => Outcome::NoVerdict,
        () if summary.failed_every_list() => Outcome::Failed,
        () => Outcome::Passed,
    };
    summary.outcome = run.outcome(&findings).max(floor);
    report.findings.extend(findings);
    report.servers.push(summary);
}
