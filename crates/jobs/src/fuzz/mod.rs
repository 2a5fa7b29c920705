//! `fuzz`: calling tools with generated arguments, and turning each failure into the smallest test that shows it.

mod aliases;
mod campaign;
mod escape;
mod judge;
mod pool;
mod reduce;
mod revival;
mod rig;
mod subject;
mod written;

use seatrial_engine::{Protocol, Run, files::Mistake, selection::Selected};
use seatrial_report::{Case, Event, Outcome, Report, Status};
use seatrial_rules::{Finding, catalogue as rule, name_some};
use seatrial_shape::{coerce::Slot, compare::quoted, spelling::suggestion};
use seatrial_wire::text::{self, count};
use serde_json::Value;
use wildmatch::WildMatch;

pub use self::escape::Markers;
use self::{campaign::Campaign, pool::Pool, rig::Rig};

#[derive(Default)]
pub struct Options {
    pub protocol: Protocol,
    /// Globs.
    pub tools: Vec<String>,
    pub takes_read_only: bool,
    pub skipped: Vec<String>,
    /// For each tool.
    pub cases: usize,
    /// For the whole run.
    pub max_hangs: usize,
    pub is_dry: bool,
    /// By `ARGUMENT` or `TOOL:ARGUMENT`: from the config, and as they were typed.
    pub values: Vec<(String, Value)>,
    pub typed_values: Vec<(String, String)>,
    /// Tools and their arguments, from suites and recordings.
    pub calls: Vec<(String, Value)>,
    pub markers: Option<Markers>,
}

pub struct Fuzzed {
    pub report: Report,
    /// Items of a suite's `tests`, one for each failure that fails the run.
    pub tests: Vec<String>,
    /// Such failures that no test could show.
    pub unsavable: usize,
    /// Every tool was at least tried, so a deadline takes nothing from the verdict.
    pub is_under_way: bool,
}

pub async fn fuzz(run: &Run, selected: &Selected, options: &Options) -> Result<Fuzzed, Mistake> {
    let mut campaign = Campaign {
        run,
        options,
        rig: Rig::new(run, selected, options.protocol),
        subjects: Vec::new(),
        failures: Vec::new(),
        planned: Vec::new(),
        pool: Pool::default(),
        is_under_way: false,
        has_paths: false,
    };
    (run.listener)(Event::Opening { server: &selected.target.name });
    let (mut is_down, mut unchosen) =
        (!matches!(run.stop.run_until_cancelled(campaign.rig.start()).await, Some(Ok(()))), Vec::new());
    if !is_down {
        (campaign.subjects, unchosen) = subject::choose(&campaign.rig.tools, options, run.seed)?;
        campaign.fill_pool()?;
        let names: Vec<_> = campaign.subjects.iter().map(|subject| subject.name.as_str()).collect();
        let (verb, why) = (
            if options.is_dry { "would call" } else { "calling" },
            if options.tools.is_empty() { " marked read-only" } else { "" },
        );
        (run.listener)(Event::Said {
            line: &format!(
                "{verb} {}{why}, with --seed {}: {}",
                count(names.len(), "tool"),
                run.seed,
                names.join(", ")
            ),
        });
        is_down = matches!(run.stop.run_until_cancelled(campaign.run()).await, Some(Err(_)));
    }
    let stuck = campaign.stuck();
    is_down |= stuck.is_some();
    campaign.rig.findings.extend(stuck);
    campaign.rig.stop().await;
    Ok(campaign.conclude(selected, is_down, &unchosen))
}

impl Campaign<'_> {
    /// A call that may have been a hang, had the run gone on.
    fn stuck(&self) -> Option<Finding> {
        let (step, waited) = self.rig.stuck()?;
        let message = format!(
            "tool {}: no answer had come after {} when the run was stopped",
            quoted(&step.tool),
            text::duration(waited)
        );
        let sent = text::json_excerpt(&rig::map_texts(&step.arguments, &written::abridged));
        let finding = rule::UNCONFIRMED.finding(message).distinct().about(&step.tool);
        let help = "Set --timeout well below --deadline, so that a hang can be told from a slow call.";
        let is_known = self
            .failures
            .iter()
            .any(|known| known.tool() == step.tool && known.fault.sort == judge::Sort::Hang);
        (!is_known).then(|| finding.showing(format!("> {} {sent}", step.tool)).with_help(help))
    }

    fn fill_pool(&mut self) -> Result<(), Mistake> {
        for (name, text) in &self.options.typed_values {
            let (tool, argument) = name.rsplit_once(':').unwrap_or(("*", name));
            let takes_it = |subject: &&subject::Subject| {
                WildMatch::new(tool).matches(&subject.name) && subject.generator.names().contains(argument)
            };
            let names = || self.subjects.iter().flat_map(|subject| subject.generator.names());
            let Some(subject) = self.subjects.iter().find(takes_it) else {
                return Err(Mistake::new(format!(
                    "--value {name}: no tool to be called has this argument{}",
                    suggestion(argument, names().collect::<Vec<_>>())
                )));
            };
            // The one whose type fits is used.
            let typed = Slot::root(&subject.tool["inputSchema"])
                .property(argument)
                .coerce(text)
                .filter(|value| !value.is_string());
            typed.into_iter().chain([text.as_str().into()]).for_each(|value| self.pool.give(name, value));
        }
        self.options.values.iter().for_each(|(name, value)| self.pool.give(name, value.clone()));
        self.options.markers.iter().flat_map(Markers::inside).for_each(|path| self.pool.note("path", &path));
        // The others are of some other server.
        let own = self
            .options
            .calls
            .iter()
            .filter(|(name, _)| self.rig.tools.iter().any(|tool| tool["name"] == *name));
        own.for_each(|(_, arguments)| self.pool.note_arguments(arguments));
        Ok(())
    }

    fn conclude(self, selected: &Selected, is_down: bool, unchosen: &[String]) -> Fuzzed {
        let Self { run, options, rig, subjects, failures, planned, is_under_way, has_paths, .. } = self;
        let (mut report, mut tests, timeout, name) =
            (Report::new("fuzz"), Vec::new(), rig.timeout(), rig.summary.name.clone());
        let (mut failed, mut unsavable) = (Vec::new(), 0);
        for failure in &failures {
            let command = failure.command(selected, options.protocol.revision(), &run.mask);
            let Some(finding) = run.publish_as(&name, [failure.finding()], |_| command.clone()).pop() else {
                continue;
            };
            if finding.severity >= run.fail_on {
                failed.push(failure.tool());
                let test = failure.test(timeout, &run.mask);
                unsavable += usize::from(test.is_none());
                tests.extend(test);
            }
            report.findings.push(finding);
        }
        let mut steps = failures.iter().flat_map(|failure| &failure.steps);
        let remarks = [
            (
                failures.iter().any(|failure| failure.steps.len() > 1),
                "`seatrial call` makes only the last call of a sequence; --save FILE keeps them all",
            ),
            (
                steps.any(|step| step.arguments.to_string().contains(rig::TMP)),
                "`seatrial call` does not fill in {{tmp}}; a test from --save FILE does",
            ),
            (
                options.markers.is_some() && is_under_way && !has_paths,
                "--root was not tried, since no tool that was called has a path argument",
            ),
        ];
        report
            .remarks
            .extend(remarks.into_iter().filter(|(holds, _)| *holds).map(|(_, remark)| remark.into()));
        report.findings.extend(run.publish(selected, rig.findings));
        report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        report.cases = subjects
            .iter()
            .map(|subject| subject.case(&name, failed.contains(&subject.name.as_str()), options.is_dry))
            .collect();
        report
            .cases
            .iter_mut()
            .flat_map(|case| &mut case.reason)
            .for_each(|reason| *reason = run.mask.text(reason).into_owned());
        let why = if options.tools.is_empty() {
            "not marked read-only; --tool GLOB names those to call"
        } else {
            "--tool does not name them"
        };
        let (status, reason) = (Status::Skipped, Some(why.to_owned()));
        report.cases.extend((!unchosen.is_empty()).then(|| Case {
            name: name_some(unchosen),
            server: name.clone(),
            status,
            reason,
            ..Case::default()
        }));
        let is_untested = |subject: &&subject::Subject| subject.tally.succeeded == 0 && !options.is_dry;
        if subjects.iter().filter(is_untested).any(|subject| subject.tally.refused > 0) {
            report.remarks.push("give a tool arguments that work with --value NAME=VALUE, or a suite or recording with --from".into());
        }
        if selected.target.launch.is_none() && !failures.is_empty() {
            report
                .remarks
                .push("seatrial did not start this server, so a fresh one was only a new session".into());
        }
        let has_no_verdict = is_down || subjects.iter().all(|subject| is_untested(&subject));
        let outcome = run.outcome(&report.findings).max(if has_no_verdict {
            Outcome::NoVerdict
        } else {
            Outcome::Passed
        });
        report.servers.push(seatrial_report::ServerSummary { outcome, ..rig.summary });
        let stats = [
            ("seed", run.seed.into()),
            ("cases", subjects.iter().map(|subject| subject.tally.cases).sum::<usize>().into()),
            ("timeouts", rig.hangs.into()),
            ("tools", subjects.iter().map(|subject| (subject.name.as_str(), subject.stats())).collect()),
        ];
        report.stats.extend(stats.map(|(key, value): (&str, Value)| (key.to_owned(), value)));
        let planned = Value::from(planned);
        report.stats.extend(
            options.is_dry.then(|| ("planned".to_owned(), run.mask.json(&planned).unwrap_or(planned))),
        );
        Fuzzed { report, tests, unsavable, is_under_way }
    }
}
