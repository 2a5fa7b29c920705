//! What the lanes of one server come to.

use super::lane::Lane;
use super::{Baseline, CheckOptions, Subject};
use crate::selection::Selected;
use seatrial_report::{Outcome, Report, ReportedFinding, ServerSummary};
use seatrial_rules::{Finding, Findings, Rule, Severity, catalogue, hosts, lints::LintOptions};

impl Subject<'_> {
    pub(super) fn add_to_report(
        &self,
        report: &mut Report,
        selected: &Selected,
        lanes: Vec<Lane>,
        finished: bool,
        baseline: Option<&mut Baseline>,
    ) {
        let (run, target) = (self.run, &selected.target);
        let masked = |text: &str| run.mask.text(text).into_owned();
        let mut summary = selected.summary(&run.mask);
        summary.transport = lanes.iter().find_map(|lane| lane.transport).or(summary.transport);
        summary.implementation = lanes.iter().find_map(|lane| lane.implementation.as_deref()).map(masked);
        let is_probed = lanes.iter().all(|lane| lane.revision().is_none() || lane.is_probed_whole);
        let (mut findings, mut is_complete) = (Findings::default(), finished);
        for lane in lanes {
            let results = lane.into_results(&target.name);
            findings.extend(results.findings.into_iter().map(|finding| self.for_chosen_hosts(finding)));
            is_complete &= results.has_verdict;
            summary.tested.extend(results.tested);
            report.cases.extend(results.cases.into_iter().map(|mut case| {
                (case.name, case.reason) = (masked(&case.name), case.reason.as_deref().map(masked));
                case
            }));
        }
        findings.extend(self.host.take_leak());
        for tokens in summary.tested.iter_mut().filter_map(|tested| tested.tokens.as_mut()) {
            tokens.by_tool = tokens.by_tool.iter().map(|(name, cost)| (masked(name), *cost)).collect();
        }
        summary.tested.sort_by_key(|tested| std::cmp::Reverse(tested.revision));
        summary.revisions = summary.tested.iter().map(|tested| tested.revision).collect();
        is_complete &= !summary.tested.is_empty();
        let flags = self.options.flags();
        let words: Vec<_> = ["check"].into_iter().chain(flags.iter().map(String::as_str)).collect();
        let mut findings = run.publish_as(&target.name, findings, |finding| {
            let revision = finding.revisions.first().copied().filter(|_| finding.revisions.len() == 1);
            selected.command_line(&words, revision, &run.mask)
        });
        if let Some(baseline) = baseline {
            let was_judged =
                |id: &str| is_complete && (is_probed || !catalogue::named(id).is_some_and(Rule::takes_probe));
            findings = self.excuse(baseline, report, &summary, findings, was_judged);
        }
        let is_called_in_vain = summary.tested.iter().any(|tested| tested.tools_called > 0)
            && summary.tested.iter().all(|tested| tested.tools_succeeded == 0);
        if is_called_in_vain {
            report
                .remarks
                .push("No tool that was called succeeded, so what the tools do was not checked.".into());
        }
        let floor = match () {
            () if !is_complete => Outcome::NoVerdict,
            () if summary.failed_every_list() => Outcome::Failed,
            () if is_called_in_vain => Outcome::NoVerdict,
            () => Outcome::Passed,
        };
        summary.outcome = run.outcome(&findings).max(floor);
        report.findings.extend(findings);
        report.servers.push(summary);
    }

    /// The lints know of `--host` already, but the rules that judge traffic do not.
    fn for_chosen_hosts(&self, mut finding: Finding) -> Finding {
        let mut limits = hosts::passed(finding.rule, 1);
        if limits.any(|limit| self.options.lints.hosts.contains(&limit.host)) {
            finding.severity = Severity::Error;
        }
        finding
    }

    /// Returns the findings that are new.
    fn excuse(
        &self,
        baseline: &mut Baseline,
        report: &mut Report,
        server: &ServerSummary,
        findings: Vec<ReportedFinding>,
        was_judged: impl Fn(&str) -> bool,
    ) -> Vec<ReportedFinding> {
        let sorted = baseline.sort(server, findings, was_judged, self.run.fail_on.min(Severity::Warning));
        report.known.extend(sorted.known);
        let stale = sorted.stale.iter().map(|(rule, subject)| {
            format!(
                "Stale in the baseline: {rule} about {subject} in {}; --update-baseline drops it.",
                server.name
            )
        });
        report.remarks.extend(stale);
        sorted.new
    }
}

impl CheckOptions {
    /// For a command that finds the same again.
    fn flags(&self) -> Vec<String> {
        let lints = &self.lints;
        let tools = self.calls.globs.iter().map(|glob| format!("--tool={glob}"));
        tools
            .chain(self.calls.read_only.then(|| "--read-only-tools".into()))
            .chain(self.probes_query_token.then(|| "--probe-query-token".into()))
            .chain(lints.hosts.iter().map(|host| format!("--host={}", host.words()[0])))
            .chain(lints.max_tokens.map(|most| format!("--max-tokens={most}")))
            .chain(
                (lints.max_items != LintOptions::default().max_items)
                    .then(|| format!("--max-items={}", lints.max_items)),
            )
            .chain(lints.name_pattern.iter().map(|pattern| format!("--name-pattern={pattern}")))
            .collect()
    }
}
