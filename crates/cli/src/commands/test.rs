//! `seatrial test`

use std::path::PathBuf;

use seatrial_engine::{
    config::{Config, Environment, Setting},
    contract::Lockfile,
    files::{Mistake, resolved},
    suite::{Choice, Plan, RunOptions, Suite, run_suites},
};
use seatrial_report::{
    Report, Status, TextOptions,
    style::{DIM, paint},
};
use seatrial_rules::Severity;
use seatrial_wire::{mask::Mask, text};
use serde_json::json;

use super::Ran;
use crate::{
    args::{Format, Reporter, Test},
    context::{Context, find_config},
    discovery::find_suites,
    exit::Exit,
    output::{Console, reporter},
};

pub async fn run(mut args: Test, console: &Console) -> Ran {
    args.common.take_url(&mut args.words, 0);
    if let Some(url) = args.against.take_if(|name| name.contains("://")) {
        args.common.take_url(&mut vec![url], 0);
    }
    if args.shuffle {
        args.common.settle_seed();
    }
    if args.watch {
        return super::test_watch::run(&args, console).await;
    }
    let prepared = prepare(&args, None, console)?;
    if args.list {
        console.print(listing(&prepared.plan, &prepared.mask, args.common.format)).await;
        return Ok(Exit::PASSED);
    }
    Ok(run_prepared(&args, prepared, console).await?.0)
}

pub(super) struct Prepared {
    pub plan: Plan,
    config: Config,
    mask: Mask,
    /// It has only some of the suites.
    is_narrowed: bool,
}

impl Prepared {
    pub fn inputs(&self) -> Vec<PathBuf> {
        let suites =
            self.plan.suites.iter().flat_map(|suite| [suite.path().to_owned(), suite.snapshot_path()]);
        suites.chain(self.config.path.clone()).chain(self.plan.lockfile.clone()).collect()
    }
}

/// Finds all the mistakes of all the files. `only` narrows the suites that the command line means.
pub(super) fn prepare(
    args: &Test,
    only: Option<&[PathBuf]>,
    console: &Console,
) -> Result<Prepared, Vec<Mistake>> {
    let (found, mut mistakes) = (find_suites(&args.words)?, Vec::new());
    let files = found.files.iter().filter(|file| only.is_none_or(|only| only.contains(&resolved(file))));
    let config = find_config(args.common.config.as_deref()).map_err(|more| mistakes.extend(more));
    let suites: Vec<_> =
        files.filter_map(|file| Suite::load(file).map_err(|more| mistakes.extend(more)).ok()).collect();
    let Ok(config) = config else { return Err(mistakes) };
    let mut selection = args.common.selection()?;
    // Here `--jobs` is for the whole run, and a server's own `jobs` still holds.
    selection.options.timing.jobs = None;
    if args.list
        && config.servers.is_empty()
        && !selection.has_own_target()
        && suites.iter().all(|suite| !suite.names_servers())
    {
        selection.options.url = Some(Setting::typed("http://unnamed.invalid"));
    }
    let choice = Choice {
        filters: args.filters.clone(),
        tags: args.tags.clone(),
        skip_tags: args.skip_tags.clone(),
        lines: found.lines,
        shard: args.shard,
        against: args.against.clone(),
        protocol: args.common.protocol,
        may_be_empty: args.allow_empty,
    };
    let mut mask = Mask::default();
    match Plan::new(suites, &choice, (&config, &selection), &Environment::current(), &mut mask) {
        Ok(mut plan) if mistakes.is_empty() => {
            let usual = Some(Lockfile::usual_path(&config)).filter(|path| !args.no_lock && path.exists());
            if let Some(path) = args.lock.clone().or(usual) {
                plan.hold_to(&Lockfile::load(&path)?);
            }
            found.remarks.iter().chain(&plan.remarks).for_each(|remark| console.warn(&remark.to_string()));
            Ok(Prepared { plan, config, mask, is_narrowed: only.is_some() })
        }
        Err(more) if mistakes.is_empty() => Err(more),
        // What is said of the selection as a whole is not true while files are missing from it.
        planned => Err(mistakes
            .into_iter()
            .chain(planned.err().into_iter().flatten().filter(|more| more.place.is_some()))
            .collect()),
    }
}

pub(super) async fn run_prepared(
    args: &Test,
    prepared: Prepared,
    console: &Console,
) -> Result<(Exit, Report), Vec<Mistake>> {
    let (inputs, Prepared { plan, config, mask, is_narrowed }) = (prepared.inputs(), prepared);
    let mut context = Context::begin(args.common.clone(), console, config, &inputs, mask)?;
    if args.until_stdin_closes {
        context.stop_when_stdin_closes();
    }
    let is_json = args.common.format == Format::Json;
    context.run.listener = reporter::listener(args.reporter, console, context.run.listener.clone(), is_json);
    let options = RunOptions {
        jobs: args.common.jobs.map(usize::from),
        fail_fast: args.fail_fast,
        retries: args.retries,
        shuffle: args.shuffle,
        update_snapshots: args.update,
        min_coverage: args.min_coverage.filter(|_| !is_narrowed),
    };
    let (mut report, mistakes) = run_suites(&context.run, &plan, &options).await;
    let shown = TextOptions { notes: args.notes || args.common.fail_on == Some(Severity::Note) };
    let exit = context.finish(&mut report, shown).await;
    if args.reporter != Reporter::Compact && !is_json {
        console.print("\n".into()).await;
    }
    console.print(args.common.format.render(&report, shown)).await;
    mistakes.iter().for_each(|mistake| console.error(&mistake.to_string()));
    let has_declined = report.servers.iter().any(|server| server.revisions.is_empty())
        && args.common.protocol != Default::default();
    let ran_nothing = report.count_cases(Status::Skipped) == report.cases.len() && !has_declined;
    let exit = match exit {
        Exit::PASSED if !mistakes.is_empty() => Exit::MISTAKE,
        Exit::NO_VERDICT if ran_nothing && report.stopped.is_none() => Exit::MISTAKE,
        exit => exit,
    };
    Ok((exit, report))
}

fn listing(plan: &Plan, mask: &Mask, format: Format) -> String {
    let cases = plan.listed(mask);
    if format == Format::Json {
        let cases = cases.iter().map(|(case, tags)| {
            let is_isolated = plan.suites.iter().any(|suite| Some(&suite.name) == case.file.as_ref() && suite.is_isolated());
            json!({"name": case.name, "file": case.file, "line": case.line, "server": case.server, "revision": case.revision,
                   "tags": tags, "skip": case.reason, "isolated": is_isolated})
        });
        return text::escape_block(format!(
            "{:#}\n",
            json!({"format": 1, "command": "test", "cases": cases.collect::<Vec<_>>()})
        ));
    }
    let lines = cases.iter().map(|(case, tags)| {
        let skip = case.reason.as_ref().map(|_| "skipped".to_owned());
        let details = [case.setting()]
            .into_iter()
            .filter(|setting| !setting.is_empty())
            .chain(tags.iter().map(|tag| format!("#{tag}")));
        let details: String = details
            .chain(skip)
            .map(|detail| format!("  {}", paint(DIM, text::escape_line(&detail))))
            .collect();
        let place = format!("{}:{}", case.file.as_deref().unwrap_or_default(), case.line.unwrap_or_default());
        format!("{}  {}{details}\n", text::escape_line(&place), text::escape_line(&case.name))
    });
    lines.collect()
}
