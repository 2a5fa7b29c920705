//! What a run has found so far, and the report that it comes to.

use std::collections::HashMap;

use seatrial_client::Session;
use seatrial_report::{Case, Coverage, Outcome, Report, ServerSummary, Status};
use seatrial_rules::Findings;
use seatrial_wire::mask::Mask;

use super::coverage;
use crate::{Run, suite::Plan};

pub(super) struct Tally {
    /// Until a test has run, its case says that the run was stopped.
    pub cases: Vec<Case>,
    pub done: usize,
    servers: Vec<Served>,
    remarks: Vec<String>,
}

pub(super) struct Served {
    summary: ServerSummary,
    findings: Findings,
    /// The command that first showed each rule broken.
    reproduce: HashMap<&'static str, String>,
    pub coverage: Coverage,
    /// Its resources and prompts have been asked for.
    pub is_surveyed: bool,
    /// Listing its tools ends or hangs it, so that is not tried again.
    pub cannot_list_tools: bool,
    pub has_declined: bool,
}

impl Tally {
    pub fn new(plan: &Plan, mask: &Mask) -> Self {
        let (mut cases, mut servers) = (Vec::new(), Vec::<Served>::new());
        for pairing in &plan.pairings {
            for (round, protocol) in pairing.protocols.iter().enumerate() {
                cases.extend(pairing.tests.iter().map(|(at, first)| Case {
                    position: plan.shard.as_ref().map(|_| first + round * pairing.stride),
                    ..plan.blank_case(pairing, *protocol, &plan.suites[pairing.suite].tests[*at], mask)
                }));
            }
            let summary = pairing.server.summary(mask);
            if servers.iter().all(|known| known.summary.name != summary.name) {
                servers.push(Served {
                    coverage: Coverage { server: summary.name.clone(), ..Coverage::default() },
                    summary,
                    findings: Findings::default(),
                    reproduce: HashMap::new(),
                    is_surveyed: false,
                    cannot_list_tools: false,
                    has_declined: false,
                });
            }
        }
        Self { cases, done: 0, servers, remarks: Vec::new() }
    }

    pub fn server(&mut self, name: &str) -> &mut Served {
        let at = self.servers.iter().position(|served| served.summary.name == name);
        &mut self.servers[at.unwrap_or_default()]
    }

    pub fn remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    pub fn into_report(mut self, run: &Run, plan: &Plan) -> Report {
        let mut report = Report::new("test");
        let mut rest = self.cases.as_mut_slice();
        for pairing in plan.pairings.iter().flat_map(|pairing| pairing.protocols.iter().map(move |_| pairing))
        {
            let cases = rest.split_off_mut(..pairing.tests.len()).unwrap_or_default();
            let spoken = cases.iter().find_map(|case| case.revision);
            for case in cases {
                case.revision = case.revision.or(spoken);
                if case.status == Status::Error {
                    case.reason.get_or_insert_with(|| "the run was stopped first".into());
                }
            }
        }
        let ran_nothing =
            plan.shard.is_none() && self.cases.iter().all(|case| case.status == Status::Skipped);
        for Served { mut summary, findings, reproduce, coverage, has_declined, .. } in self.servers {
            let command = |finding: &seatrial_rules::Finding| {
                reproduce.get(finding.rule.id).cloned().unwrap_or_default()
            };
            let findings = run.publish_as(&summary.name, findings, command);
            let outcomes =
                self.cases.iter().filter(|case| case.server == summary.name).map(|case| match case.status {
                    Status::Failed => Outcome::Failed,
                    Status::Error => Outcome::NoVerdict,
                    Status::Passed | Status::Skipped => Outcome::Passed,
                });
            let is_untested = ran_nothing || has_declined && summary.revisions.is_empty();
            let floor = is_untested.then_some(Outcome::NoVerdict);
            summary.outcome = outcomes.chain(floor).fold(run.outcome(&findings), Outcome::max);
            report.findings.extend(findings);
            report
                .coverage
                .extend((!summary.revisions.is_empty()).then(|| coverage::for_report(coverage, &run.mask)));
            report.servers.push(summary);
        }
        (report.cases, report.remarks, report.shard) = (self.cases, self.remarks, plan.shard.clone());
        report
    }
}

impl Served {
    pub fn meet(&mut self, session: &Session, mask: &Mask) {
        let summary = &mut self.summary;
        summary.transport = Some(session.transport());
        summary.implementation = session.hello().implementation().map(|name| mask.text(&name).into_owned());
        if !summary.revisions.contains(&session.revision()) {
            summary.revisions.push(session.revision());
            summary.revisions.sort_by(|a, b| b.cmp(a));
        }
    }

    pub fn add(&mut self, findings: Findings, reproduce: impl Fn() -> String) {
        for finding in findings {
            self.reproduce.entry(finding.rule.id).or_insert_with(&reproduce);
            self.findings.add(finding);
        }
    }
}
