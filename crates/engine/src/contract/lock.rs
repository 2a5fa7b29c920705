//! `lock`: writing down what each server offers now.

use std::collections::BTreeMap;

use seatrial_report::{Case, Outcome, Report, Status};
use seatrial_rules::{Severity, name_some};
use seatrial_wire::text::count;

use super::{
    Contract, ContractOptions, Guard, Lockfile, Party,
    changes::changes,
    live::Live,
    model::Ignored,
    party::summary_of,
    recorded::{Success, gather},
    refit::{Witnesses, refit},
    samples::Samples,
    trials::Trials,
};
use crate::{Protocol, Run, files::Mistake, recordings};

#[derive(Clone, Debug, Default)]
pub struct LockOptions {
    pub shared: ContractOptions,
    pub keep_calls: bool,
    /// Makes the kept calls, and fits the shapes to what they return.
    pub replay: bool,
    /// Fits the shapes to the recordings, which would otherwise replace them.
    pub amend: bool,
    /// The entries to keep beside those that are locked now. With `None`, all.
    pub prune_to: Option<Vec<String>>,
}

/// The file is written only if every server has shown all that it has.
pub async fn lock(
    run: &Run,
    lockfile: &mut Lockfile,
    parties: &[Party<'_>],
    options: &LockOptions,
) -> Result<Report, Mistake> {
    options.shared.check_tools(lockfile, parties)?;
    let (mut report, mut sampled, mut entries) = (Report::new("lock"), Vec::new(), BTreeMap::new());
    if !options.shared.samples.is_empty() {
        let (names, keeping): (Vec<_>, _) =
            (parties.iter().map(Party::recorded_names).collect(), options.keep_calls.then_some(&*run.mask));
        let files = recordings::files_in(&options.shared.samples)?;
        let earlier =
            |party: &Party<'_>| lockfile.servers.get(&party.entry).map(Guard::new).unwrap_or_default();
        let guards: Vec<_> = parties.iter().map(earlier).collect();
        let read =
            |at: usize, (samples, witnesses): &mut (Samples, Witnesses), success: Success<'_>| match options
                .amend
            {
                true => witnesses.add(&guards[at], &success),
                false => samples.add(success, keeping),
            };
        let gathered = gather(&files, &names, &run.stop, read).await?;
        (sampled, report.remarks) = (gathered.by_server, gathered.remarks);
    }
    for (at, party) in parties.iter().enumerate() {
        let earlier = lockfile.servers.get(&party.entry);
        let contract = match party.server {
            Some(selected) => {
                let mut live = Live::new(run, selected);
                let captured = run.stop.run_until_cancelled(capture(&mut live, earlier, options)).await;
                live.summary.outcome = live.summary.outcome.max(if captured.is_none() {
                    Outcome::NoVerdict
                } else {
                    Outcome::Passed
                });
                live.add_to(&mut report);
                report.servers.push(live.summary);
                captured.flatten()
            }
            None => {
                report.servers.extend(
                    earlier.map(|earlier| summary_of(&party.entry, "recorded results".into(), earlier)),
                );
                earlier.cloned()
            }
        };
        let Some(mut contract) = contract else { continue };
        let mut entry = Entry { report: &mut report, name: party.name(), contract: &mut contract };
        match sampled.get_mut(at).map(|sampled| sampled.take().unwrap_or_default()) {
            Some((_, witnesses)) if options.amend => witnesses.amend(&mut entry.contract.results),
            Some((samples, _)) => entry.take_samples(samples),
            None => {}
        }
        entry.describe(earlier);
        entries.insert(party.entry.clone(), contract);
    }
    let (path, is_whole) = (
        lockfile.path.display().to_string(),
        report.servers.iter().all(|server| server.outcome == Outcome::Passed),
    );
    let mut has_changed = false;
    if is_whole && !run.stop.is_cancelled() {
        has_changed = lockfile.update(|servers| {
            servers.retain(|name, _| options.prune_to.as_ref().is_none_or(|kept| kept.contains(name)));
            servers.extend(entries);
        })?;
    } else if !entries.is_empty() && !run.stop.is_cancelled() {
        let flags: String =
            entries.keys().map(|name| format!(" -s {}", crate::selection::shell_word(name))).collect();
        report.remarks.push(format!("to lock only the servers that answered, add{flags}"));
    }
    report.stats.extend([("lockfile".to_owned(), path.into()), ("written".to_owned(), has_changed.into())]);
    Ok(report)
}

async fn capture(live: &mut Live<'_>, earlier: Option<&Contract>, options: &LockOptions) -> Option<Contract> {
    let (protocol, given, nothing) =
        (options.shared.protocol, &options.shared.ignored_resources, Contract::default());
    let earlier = earlier.unwrap_or(&nothing);
    let mut patterns = if given.is_empty() { &earlier.ignored_resources } else { given }.clone();
    patterns.retain(|pattern| !pattern.is_empty());
    patterns.sort();
    patterns.dedup();
    let mut contract = live.list(protocol, false, &Ignored::new(&patterns)).await;
    if let Some(now) = &mut contract {
        now.protocol = (protocol != Protocol::Auto).then(|| protocol.word().to_owned());
        (now.ignored_resources, now.results) = (patterns, earlier.results.clone());
        if options.replay {
            for (tool, trial) in Trials::replay(live, earlier, now, &options.shared).await.0 {
                now.results
                    .get_mut(&tool)
                    .filter(|_| trial.has_misfits())
                    .into_iter()
                    .for_each(|shape| refit(shape, &trial.results));
            }
        }
        live.try_revisions(protocol, &[], now).await;
        live.summary.tested.extend(now.tested());
    }
    live.finish().await;
    contract.filter(|_| live.summary.outcome == Outcome::Passed)
}

/// One server's new entry, and what is said of it.
struct Entry<'a> {
    report: &'a mut Report,
    name: &'a str,
    contract: &'a mut Contract,
}

impl Entry<'_> {
    fn remark(&mut self, remark: String) {
        self.report.remark_on(self.name, &remark);
    }

    fn case(&mut self, tool: &str, status: Status, reason: String) {
        let (name, server) = (format!("results of {tool}"), self.name.to_owned());
        self.report.cases.push(Case { name, server, status, reason: Some(reason), ..Case::default() });
    }

    fn take_samples(&mut self, Samples(by_tool): Samples) {
        let (mut results, mut unlisted) = (BTreeMap::new(), Vec::new());
        for (tool, sampled) in by_tool {
            let why = if sampled.with_json == 0 {
                "they hold no JSON"
            } else {
                "its outputSchema is locked instead"
            };
            match sampled.into_results(&tool, self.contract) {
                _ if !self.contract.tools.contains_key(&tool) => unlisted.push(tool),
                Some(shape) => drop(results.insert(tool, shape)),
                None => self.case(&tool, Status::Skipped, why.into()),
            }
        }
        if !unlisted.is_empty() {
            self.remark(format!(
                "the recordings have calls of {}, which it does not list",
                name_some(&unlisted)
            ));
        }
        if results.is_empty() {
            let kept = if self.contract.results.is_empty() { "" } else { ", so the earlier ones are kept" };
            return self.remark(format!("the recordings gave no shape{kept}"));
        }
        let dropped: Vec<_> =
            self.contract.results.keys().filter(|tool| !results.contains_key(*tool)).cloned().collect();
        if !dropped.is_empty() {
            self.remark(format!(
                "the earlier shapes of {} are dropped, as these recordings give none",
                name_some(&dropped)
            ));
        }
        if results.values().any(|shape| !shape.calls.is_empty()) {
            self.remark(
                "the kept calls have recorded arguments in them; read those before you commit".into(),
            );
        }
        self.contract.results = results;
    }

    fn describe(&mut self, earlier: Option<&Contract>) {
        let Contract { tools, results, .. } = &mut *self.contract;
        results.retain(|tool, _| tools.contains_key(tool));
        let mut samples = serde_json::Map::new();
        for (tool, shape) in self.contract.results.clone() {
            let facts = [
                Some(count(shape.samples, "sample")),
                (shape.text_samples > 0).then(|| format!("{} more without JSON", shape.text_samples)),
                (!shape.calls.is_empty()).then(|| format!("{} kept", count(shape.calls.len(), "call"))),
                shape.schema.is_none().then(|| "held to its outputSchema".into()),
            ];
            self.case(&tool, Status::Passed, facts.into_iter().flatten().collect::<Vec<_>>().join(", "));
            samples.insert(tool, shape.samples.into());
        }
        self.report.stats.entry("samples".into()).or_default()[self.name] = samples.into();
        let Some(earlier) = earlier else { return };
        if let Some(word) = earlier.protocol.as_ref().filter(|_| self.contract.protocol.is_none()) {
            self.remark(format!("the last lock was made with --protocol {word}, and this one without"));
        }
        let is_absent = |revision: &&_| {
            !self.contract.revisions.contains_key(*revision) && self.contract.would_show(**revision)
        };
        let absent =
            earlier.revisions.keys().filter(is_absent).map(|revision| (*revision, String::new())).collect();
        let taken = changes(earlier, self.contract, &absent, &Ignored::new(&self.contract.ignored_resources));
        let breaking = taken.iter().filter(|change| change.severity == Severity::Error).count();
        if !taken.is_empty() {
            self.remark(format!(
                "{} since the last lock, {breaking} of them breaking",
                count(taken.len(), "change")
            ));
        }
    }
}
