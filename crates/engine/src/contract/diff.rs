//! `diff`: the lock against a running server, against recordings, or against another lock.

use std::collections::BTreeMap;

use seatrial_report::{Case, Outcome, Report, ServerSummary, Status};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_shape::compare::quoted;
use seatrial_wire::Revision;

use super::{
    Contract, ContractOptions, Guard, Lockfile, Party,
    changes::{changes, inferred},
    live::Live,
    model::Ignored,
    party::summary_of,
    recorded::gather,
    trials::{Trial, Trials},
};
use crate::{
    Protocol, Run,
    files::Mistake,
    recordings,
    selection::{UNNAMED, shell_line},
};

/// What was made of one server.
struct Compared {
    summary: ServerSummary,
    findings: Vec<Finding>,
    cases: Vec<Case>,
}

pub async fn diff(
    run: &Run,
    lockfile: &Lockfile,
    parties: &[Party<'_>],
    options: &ContractOptions,
) -> Result<Report, Mistake> {
    options.check_tools(lockfile, parties)?;
    let locked: Vec<_> = parties.iter().filter_map(|party| lockfile.servers.get(&party.entry)).collect();
    let (mut report, is_recorded) = (Report::new("diff"), !options.samples.is_empty());
    let mut recorded = Vec::new();
    if is_recorded {
        let guards: Vec<_> = locked.iter().map(|locked| Guard::new(locked)).collect();
        let names: Vec<_> = parties.iter().map(Party::recorded_names).collect();
        let gathered = gather(
            &recordings::files_in(&options.samples)?,
            &names,
            &run.stop,
            |at, trials: &mut Trials, success| {
                trials.judge(&guards[at], success.tool, success.result, success.revision);
            },
        )
        .await?;
        if gathered.by_server.iter().flatten().all(|trials| trials.0.is_empty()) && !run.stop.is_cancelled() {
            return Err(Mistake::new(
                "the recordings have no successful result that the lock has a shape for; `seatrial lock --sample` takes shapes",
            ));
        }
        (recorded, report.remarks) = (gathered.by_server, gathered.remarks);
    }
    for (at, (party, locked)) in parties.iter().zip(locked).enumerate() {
        let mut trials = is_recorded.then(|| recorded[at].take().unwrap_or_default());
        let mut compared = match party.server {
            Some(selected) => {
                let mut live = Live::new(run, selected);
                let compared =
                    run.stop.run_until_cancelled(compare_live(&mut live, locked, options, &mut trials)).await;
                live.summary.outcome = live.summary.outcome.max(if compared.is_none() {
                    Outcome::NoVerdict
                } else {
                    Outcome::Passed
                });
                let (findings, cases) = compared.flatten().unwrap_or_else(|| {
                    (
                        Vec::new(),
                        vec![case(
                            party.name(),
                            "definitions",
                            Status::Error,
                            "the server did not show them all",
                        )],
                    )
                });
                live.add_to(&mut report);
                Compared { summary: live.summary, findings, cases }
            }
            None => Compared {
                summary: summary_of(&party.entry, "recorded results".into(), locked),
                findings: Vec::new(),
                cases: vec![case(
                    party.name(),
                    "definitions",
                    Status::Skipped,
                    "only recordings were read; name the server to compare them too",
                )],
            },
        };
        let has_new_results = trials.iter().flat_map(|trials| trials.0.values()).any(Trial::has_misfits);
        if let Some(trials) = &trials {
            compared.findings.extend(trials.findings(locked));
            compared.cases.extend(trials.cases(party.name(), locked, is_recorded));
        }
        let line = |verb, has_results| command(run, verb, party, locked, options, has_results);
        compared.add_to(&mut report, run, &line("diff", true), line("lock", has_new_results));
    }
    Ok(report)
}

/// Fills in `trials` from the kept calls, unless they come from recordings.
async fn compare_live(
    live: &mut Live<'_>,
    locked: &Contract,
    options: &ContractOptions,
    trials: &mut Option<Trials>,
) -> Option<(Vec<Finding>, Vec<Case>)> {
    let protocol = match (options.protocol, locked.chosen_protocol()) {
        (Protocol::Auto, chosen) => chosen,
        (given, _) => given,
    };
    let ignored = Ignored::new(locked.ignored_resources.iter().chain(&options.ignored_resources));
    // A locked revision that has gone is a change, so it is no reason to go without a verdict.
    let listed = live.list(protocol, options.protocol == Protocol::Auto, &ignored).await;
    let Some(mut now) = listed else {
        live.finish().await;
        return None;
    };
    if trials.is_none() {
        *trials = Some(Trials::replay(live, locked, &now, options).await);
    }
    let is_tried = |revision: &Revision| options.protocol.revision().is_none_or(|only| only == *revision);
    let (tried, untried): (Vec<_>, Vec<_>) = locked.revisions.keys().copied().partition(is_tried);
    let are_known = live.try_revisions(protocol, &tried, &mut now).await.is_some();
    live.summary.tested.extend(now.tested());
    live.finish().await;
    let name = live.summary.name.as_str();
    let mut cases = vec![case(name, "definitions", Status::Passed, "")];
    cases.extend(
        untried
            .iter()
            .map(|revision| case(name, revision.as_str(), Status::Skipped, "--protocol leaves it out")),
    );
    cases.extend(
        (!are_known)
            .then(|| case(name, "the other revisions", Status::Error, "a session could not be opened")),
    );
    Some((changes(locked, &now, &live.declined, &ignored), cases))
}

/// `names` picks entries; without any, all are compared.
pub fn diff_lockfiles(
    run: &Run,
    old: &Lockfile,
    new: &Lockfile,
    names: &[String],
    ignoring: &[String],
) -> Result<Report, Mistake> {
    let is_known = |name: &&String| old.servers.contains_key(*name) || new.servers.contains_key(*name);
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        return Err(Mistake::new(format!("neither lockfile has an entry for `{unknown}`")));
    }
    let mut pairs = BTreeMap::<&str, [Option<&Contract>; 2]>::new();
    let only = |file: &'_ Lockfile| file.servers.keys().next().filter(|_| file.servers.len() == 1).cloned();
    let unnamed_twin = only(old).zip(only(new)).map(|(was, is)| if was == UNNAMED { is } else { was });
    for (side, file) in [old, new].into_iter().enumerate() {
        for (name, contract) in &file.servers {
            let name = unnamed_twin.as_ref().filter(|_| name == UNNAMED).unwrap_or(name);
            pairs.entry(name).or_default()[side] = Some(contract);
        }
    }
    pairs.retain(|name, _| {
        names.is_empty()
            || unnamed_twin.is_some() && names.iter().any(|given| given == UNNAMED)
            || names.iter().any(|given| given == name)
    });
    if pairs.is_empty() {
        return Err(Mistake::new("neither lockfile has a server in it"));
    }
    let (mut report, paths) = (Report::new("diff"), [old, new].map(|file| file.path.display().to_string()));
    let (again, accept) = (
        shell_line(["seatrial", "diff", &paths[0], &paths[1]], &run.mask),
        shell_line(["cp", &paths[1], &paths[0]], &run.mask),
    );
    for (name, pair) in pairs {
        let Some(shown) = pair[1].or(pair[0]) else { continue };
        let summary = summary_of(name, format!("{} against {}", paths[1], paths[0]), shown);
        let mut compared = Compared {
            summary,
            findings: Vec::new(),
            cases: vec![case(name, "definitions", Status::Passed, "")],
        };
        match pair {
            [Some(was), Some(is)] => compared.of_entries(was, is, ignoring),
            [Some(_), None] => compared.findings.push(
                rule::SERVER_REMOVED.finding(format!("server {} was removed", quoted(name))).about(name),
            ),
            _ => compared
                .findings
                .push(rule::ADDED.finding(format!("server {} was added", quoted(name))).about(name)),
        }
        compared.add_to(&mut report, run, &again, accept.clone());
    }
    report.accept.dedup();
    Ok(report)
}

impl Compared {
    fn of_entries(&mut self, old: &Contract, new: &Contract, ignoring: &[String]) {
        let name = self.summary.name.as_str();
        let lacking = old.revisions.keys().filter(|revision| !new.revisions.contains_key(revision));
        let (absent, unknown): (Vec<_>, Vec<_>) =
            lacking.copied().partition(|revision| new.would_show(*revision));
        let why = "the newer lock did not try it; `lock --protocol all` does";
        self.cases.extend(unknown.iter().map(|revision| case(name, revision.as_str(), Status::Skipped, why)));
        let ignored =
            Ignored::new(old.ignored_resources.iter().chain(&new.ignored_resources).chain(ignoring));
        self.findings = changes(
            old,
            new,
            &absent.into_iter().map(|revision| (revision, String::new())).collect(),
            &ignored,
        );
        for (tool, was) in old.results.iter().filter(|(tool, _)| new.tools.contains_key(*tool)) {
            let has_text = new.results.get(tool).is_some_and(|is| is.text_samples > 0);
            if was.schema.is_some() && was.text_samples == 0 && has_text {
                let said = format!("tool {}: its result was always JSON, and no longer is", quoted(tool));
                self.findings.push(rule::OUTPUT_WIDENED.finding(said).about(tool));
            }
            match (&was.schema, new.results.get(tool).and_then(|is| is.schema.as_ref())) {
                (Some(was), Some(is)) => self.findings.extend(inferred(tool, was, is)),
                (Some(_), None) => {
                    let why = "the newer lock has no shape for them; `lock --sample RECORDING` takes one";
                    self.cases.push(case(name, &format!("results of {tool}"), Status::Skipped, why));
                }
                (None, _) => {}
            }
        }
    }

    fn add_to(mut self, report: &mut Report, run: &Run, again: &str, accept: String) {
        let findings = run.publish_as(&self.summary.name, self.findings, |_| again.to_owned());
        self.summary.outcome = self.summary.outcome.max(run.outcome(&findings));
        let is_of_results = |id: &str| [rule::RESULT_CHANGED.id, rule::REPLAY_FAILED.id].contains(&id);
        let fails = |of_results: bool| {
            findings.iter().any(|one| one.severity >= run.fail_on && is_of_results(&one.rule) == of_results)
        };
        for case in &mut self.cases {
            case.status = match case.status {
                Status::Passed if case.name == "definitions" && fails(false) => Status::Failed,
                Status::Failed if !fails(true) => Status::Passed,
                status => status,
            };
        }
        report
            .accept
            .extend(findings.iter().any(|finding| finding.rule != rule::REPLAY_FAILED.id).then_some(accept));
        report.findings.extend(findings);
        report.cases.extend(self.cases);
        report.servers.push(self.summary);
    }
}

fn case(server: &str, name: &str, status: Status, reason: &str) -> Case {
    let reason = Some(reason.to_owned()).filter(|reason| !reason.is_empty());
    Case { name: name.to_owned(), server: server.to_owned(), status, reason, ..Case::default() }
}

/// The `diff` that is running, or the `lock` that accepts what it finds. Only with `has_results` does that touch the shapes.
fn command(
    run: &Run,
    verb: &str,
    party: &Party<'_>,
    locked: &Contract,
    options: &ContractOptions,
    has_results: bool,
) -> String {
    let (mut words, is_lock) = (vec![verb.to_owned()], verb == "lock");
    let mut add = |flag: &str, value: &str| {
        words.extend([flag, value].into_iter().filter(|word| !word.is_empty()).map(str::to_owned))
    };
    options.named_lock.iter().for_each(|path| add("--lock", &path.to_string_lossy()));
    if party.server.map_or(party.entry != UNNAMED, |_| party.entry != party.name()) {
        add("--as", &party.entry);
    }
    let protocol = if is_lock { locked.chosen_protocol() } else { options.protocol };
    if protocol != Protocol::Auto && party.server.is_some() {
        add("--protocol", protocol.word());
    }
    let kept = locked.ignored_resources.iter().filter(|_| is_lock && !options.ignored_resources.is_empty());
    kept.chain(&options.ignored_resources).for_each(|pattern| add("--ignore-resource", pattern));
    if has_results {
        options.samples.iter().for_each(|path| add("--sample", &path.to_string_lossy()));
        options.tools.iter().for_each(|glob| add("--tool", glob));
        if is_lock {
            add(if options.samples.is_empty() { "--replay" } else { "--amend" }, "");
        }
    }
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match party.server {
        Some(selected) => selected.command_line(&words, None, &run.mask),
        None => shell_line(["seatrial"].into_iter().chain(words).chain(["--offline"]), &run.mask),
    }
}
