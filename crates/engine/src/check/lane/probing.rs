//! Whether a lane's revision is probed, and whether the outcome is believed.

use super::Lane;
use crate::check::{
    Subject,
    probes::{self, Known, Probed},
    steps::Done,
};
use seatrial_report::{Event, Status};
use seatrial_rules::{Finding, Severity, catalogue as rule};
use seatrial_wire::{Revision, Transport};
use serde_json::Value;
use std::{sync::atomic::Ordering::Relaxed, time::Duration};
use tokio::time::Instant;

impl Lane {
    /// Beside another copy, an outcome that the copy could have caused is thrown away, to be sought again alone.
    pub async fn probe(&mut self, subject: &Subject<'_>, overlapped: bool) {
        if self.is_locked_out && self.survey.is_none() {
            return Box::pin(self.probe_from_outside(subject)).await;
        }
        let (Some(survey), Some(transport), false) = (&self.survey, self.transport, self.is_probed) else {
            return;
        };
        let (revision, server) = (survey.tested.revision, &subject.server.target.name);
        let is_unfit = !self.has_verdict
            || !subject.fatal_methods.lock().is_empty()
            || self.findings.iter().any(blurs_probes)
            || survey.tested.has_lists && survey.tested.listed.is_empty();
        let lists = self.cases.iter().filter(|case| case.name.ends_with("/list"));
        let known = Known {
            revision,
            is_revision_guessed: false,
            transport,
            refused: survey.refused.clone(),
            capabilities: self.capabilities.clone(),
            listed: survey.tested.listed.keys().cloned().collect(),
            is_stateless_only: subject.is_stateless_only.load(Relaxed),
            refuses_unknown_methods: !survey.ignores_unknown_methods
                && !survey.mishandles_unknown_methods
                && !self.findings.has(&rule::UNKNOWN_METHOD_CODE),
            start_timeout: crate::check::restart_timeout(self.start_took, &subject.server),
            succeeded: survey.succeeded.clone(),
            may_call: survey.tested.tools_called > 0,
            slowest_list: Duration::from_secs_f64(
                lists.map(|case| case.duration_ms).fold(0.0, f64::max) / 1000.0,
            ),
        };
        if self.is_locked_out {
            self.is_probed = true;
            return Box::pin(self.probe_locks(subject, known)).await;
        }
        self.current = Some(("probes".into(), Instant::now()));
        if is_unfit {
            self.is_probed = true;
            return self.conclude_step(
                Done::Skipped("the faults found so far would blur what they show".into()),
                None,
            );
        }
        (subject.run.listener)(Event::Step { server, revision, name: "probes" });
        let probed = probes::run(&subject.server, subject.options, known).await;
        // No lock or busy machine makes a server serve what it should refuse.
        let is_doubtful = |finding: &Finding| {
            finding.severity > Severity::Note && finding.rule.id != rule::NO_REMEMBERED_CONTEXT.id
        };
        if overlapped && (probed.is_doubtful || probed.findings.iter().any(is_doubtful)) {
            return;
        }
        (self.is_probed, self.is_probed_whole) = (true, probed.cut_short.is_none() && !probed.has_gaps);
        self.file(probed);
    }

    async fn probe_from_outside(&mut self, subject: &Subject<'_>) {
        let (target, revision) = (&subject.server.target, subject.options.protocol.revision());
        let known = Known {
            revision: revision.unwrap_or(Revision::NEWEST_HANDSHAKE),
            is_revision_guessed: revision.is_none(),
            transport: Transport::Http,
            refused: None,
            capabilities: Value::Null,
            listed: Vec::new(),
            is_stateless_only: false,
            refuses_unknown_methods: false,
            start_timeout: target.limits.start_timeout,
            slowest_list: Duration::ZERO,
            may_call: false,
            succeeded: Vec::new(),
        };
        self.probe_locks(subject, known).await;
    }

    /// Judges what can be seen of a server that does not let us in.
    async fn probe_locks(&mut self, subject: &Subject<'_>, known: Known) {
        self.current = Some(("authorization, as seen from outside".into(), Instant::now()));
        let mut probed = probes::run_locked_out(&subject.server, subject.options, known).await;
        probed.left_out.insert(0, ("everything that needs a token", "the server did not let us in".into()));
        self.file(probed);
    }

    fn file(&mut self, probed: Probed) {
        self.conclude_step(probed.cut_short.map_or(Done::Passed, Done::Skipped), probed.findings);
        for (name, why) in probed.left_out {
            self.cases.push(self.case(name.into(), Status::Skipped, Duration::ZERO, Some(why)));
        }
    }
}

/// A fault in how the server runs or answers at all, which every probe would show again under its own name.
fn blurs_probes(finding: &Finding) -> bool {
    let is_basic =
        matches!(finding.rule.family(), "jsonrpc" | "lifecycle" | "discover" | "process" | "stdio")
            || finding.rule.id == rule::RESPONSE_CONTENT_TYPE.id;
    is_basic && finding.severity == Severity::Error
}
