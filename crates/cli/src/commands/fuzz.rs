//! `seatrial fuzz`

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
};

use seatrial_engine::{
    Protocol,
    config::Environment,
    files::{Mistake, Source, folder_of, replace, write::scalar},
    init::ServerText,
    recordings,
    selection::{Selection, Several, shell_word},
    suite::{Suite, is_suite_file},
};
use seatrial_jobs::fuzz::{Fuzzed, Markers, Options, fuzz};
use seatrial_report::TextOptions;
use seatrial_wire::{mask::Mask, replay::ToolCalls, text::count};
use serde_json::Value;

use super::{Ran, init::folder_from, stray_word};
use crate::{
    args::{Fuzz, settings},
    context::{Context, find_config},
    discovery::{tidied, walk},
    interruption::Cause,
    output::Console,
};

const HEADER: &str = "# Written by `seatrial fuzz`. Each test fails until its bug is mended.";
/// Of the entries below the working folder, in which suites are looked for unasked.
const MOST_ENTRIES: usize = 20_000;
const MOST_CALLS_PER_TOOL: usize = 50;

type Calls = Vec<(String, Value)>;

pub async fn run(mut args: Fuzz, console: &Console) -> Ran {
    args.common.take_url(&mut args.words, 0);
    if let Some(word) = args.words.first() {
        return Err(stray_word(word, "tools are named with --tool; ").into());
    }
    if args.common.protocol == Protocol::All {
        return Err(
            Mistake::new("fuzz speaks one revision at a time; name it, or leave --protocol out").into()
        );
    }
    let (selection, mut mask) = (args.common.selection()?, Mask::default());
    let mut config = find_config(args.common.config.as_deref())?;
    let selected = selection.select(&config, Several::Refuse, &Environment::current(), &mut mask)?.remove(0);
    let typed = settings(&args.values, '=', "--value takes NAME=VALUE")?
        .into_iter()
        .map(|(name, value)| (name, value.text));
    let (mut inputs, earlier) = (Vec::new(), args.save.as_deref().map(saved_before).transpose()?.flatten());
    let options = Options {
        protocol: args.common.protocol,
        cases: args.cases as usize,
        max_hangs: args.max_hangs as usize,
        is_dry: args.dry_run,
        values: std::mem::take(&mut config.fuzz_values),
        typed_values: typed.collect(),
        calls: written_calls(&args.from, &mut inputs, console)?,
        markers: args.root.as_deref().map(Markers::plant).transpose()?,
        takes_read_only: args.read_only_tools || args.tools.is_empty(),
        tools: args.tools,
        skipped: args.skipped,
    };
    options.calls.iter().for_each(|(_, arguments)| mask.add_json(arguments));
    let given = options
        .typed_values
        .iter()
        .map(|(name, text)| (name, text.as_str().into()))
        .chain(options.values.iter().map(|(name, value)| (name, value.clone())));
    given.for_each(|(name, value)| mask.add_json(&Value::from_iter([(name.as_str(), value)])));
    inputs.extend(args.save.clone());
    args.common.settle_seed();
    let context = Context::begin(args.common, console, config, &inputs, mask)?;
    let fuzzed = fuzz(&context.run, &selected, &options).await;
    drop(options);
    let Fuzzed { mut report, tests, unsavable, is_under_way } = match fuzzed {
        Ok(fuzzed) => fuzzed,
        Err(mistake) => {
            context.run.client.shut_down().await;
            return Err(mistake.into());
        }
    };
    let head = || {
        head_of_suite(
            &context,
            &selection,
            &selected.target.name,
            args.save.as_deref().unwrap_or(Path::new("")),
        )
    };
    let saved = args.save.as_deref().map(|path| save(path, earlier.unwrap_or_else(head), &tests)).transpose();
    report.remarks.extend(saved.iter().flatten().filter(|_| !tests.is_empty() || unsavable == 0).cloned());
    let is_incomplete = args.save.is_some() && unsavable > 0;
    report.remarks.extend(
        is_incomplete.then(|| format!("{} cannot be written as a test", count(unsavable, "failure"))),
    );
    let is_bound = is_under_way && matches!(console.interruption.cause(), Some(Cause::Deadline(_)));
    report.remarks.extend(is_bound.then(|| "the deadline came before all the cases were made".into()));
    let shown = TextOptions { notes: args.notes };
    let exit = context.finish_as(&mut report, shown, !is_bound).await;
    console.print(context.common.format.render(&report, shown)).await;
    saved.map(|_| exit).map_err(Vec::from)
}

/// Without `from`, the suites below the working folder, of which one that cannot be read is passed over.
fn written_calls(
    from: &[PathBuf],
    inputs: &mut Vec<PathBuf>,
    console: &Console,
) -> Result<Calls, Vec<Mistake>> {
    let below = |folder: &Path| {
        walk(folder)
            .take(MOST_ENTRIES)
            .flatten()
            .map(|entry| tidied(entry.path()))
            .filter(|file| file.is_file())
            .collect::<Vec<_>>()
    };
    let is_recording =
        |file: &Path| file.extension().is_some_and(|extension| extension == "jsonl" || extension == "ndjson");
    let mut calls = Calls::new();
    if from.is_empty() {
        let suites = below(Path::new("."))
            .into_iter()
            .filter(|file| is_suite_file(file) && saved_before(file).is_err());
        return Ok(suites
            .filter_map(|file| Suite::load(&file).ok())
            .flat_map(|suite| suite.calls())
            .collect());
    }
    for path in from {
        let files = if path.is_dir() {
            below(path).into_iter().filter(|file| is_suite_file(file) || is_recording(file)).collect()
        } else {
            vec![path.clone()]
        };
        let before = calls.len();
        for file in files {
            match file.extension().is_some_and(|extension| extension == "yaml" || extension == "yml") {
                true => calls.extend(Suite::load(&file)?.calls()),
                false => {
                    recorded_calls(&file, &mut calls)?.iter().for_each(|cut| console.warn(&cut.to_string()))
                }
            }
            inputs.push(file);
        }
        if calls.len() == before {
            console.warn(&format!("{} has no call of a tool to take arguments from", path.display()));
        }
    }
    Ok(calls)
}

/// Only those that succeeded.
fn recorded_calls(file: &Path, calls: &mut Calls) -> Result<Vec<Mistake>, Mistake> {
    let (mut followed, mut counts) = (ToolCalls::default(), HashMap::<String, usize>::new());
    recordings::read(file, |answered| {
        let call = (!answered.is_injected).then(|| followed.follow(answered)).flatten();
        if let Some(call) =
            call.filter(|call| call.result.as_ref().is_ok_and(|result| result["isError"] != true))
        {
            let taken = counts.entry(call.tool.clone()).or_default();
            *taken += 1;
            calls.extend((*taken <= MOST_CALLS_PER_TOOL).then_some((call.tool, call.arguments)));
        }
    })
}

/// The text of a suite that `fuzz` wrote, if it is there. Any other file is refused.
fn saved_before(path: &Path) -> Result<Option<String>, Mistake> {
    let text = path
        .exists()
        .then(|| Source::read(path))
        .transpose()?
        .map(|source| source.text)
        .filter(|text| !text.trim().is_empty());
    match text {
        Some(text) if !text.contains(HEADER) => Err(Mistake::at(
            path.display().to_string(),
            "fuzz did not write this file, and will not replace it; name another",
        )),
        text => Ok(text),
    }
}

fn head_of_suite(context: &Context, selection: &Selection, name: &str, path: &Path) -> String {
    let mut server = selection.options.clone();
    server.timing = Default::default();
    if !server.command.is_empty() {
        server.cwd = folder_from(path, server.cwd);
    }
    let server = match selection.has_own_target() {
        true => ServerText::new(&server, &Environment::current(), &context.run.mask).indented(2),
        false => format!(" {}", scalar(name)),
    };
    let protocol = context
        .common
        .protocol
        .revision()
        .map(|revision| format!("protocol: {revision}\n"))
        .unwrap_or_default();
    format!("{HEADER}\nserver:{server}\n{protocol}isolation: test\ntests:")
}

/// Returns what to tell the user.
fn save(path: &Path, earlier: String, tests: &[String]) -> Result<String, Mistake> {
    let steps = |test: &&String| test.split_once("steps:").is_some_and(|(_, steps)| !earlier.contains(steps));
    let (new, name) = (tests.iter().filter(steps).collect::<Vec<_>>(), path.display().to_string());
    if new.is_empty() {
        return Ok(format!(
            "there is no {}failure to save in {name}",
            if tests.is_empty() { "" } else { "new " }
        ));
    }
    let text = new.iter().fold(earlier.trim_end().to_owned(), |text, test| format!("{text}\n{test}"));
    let written = fs::create_dir_all(folder_of(path)).and_then(|()| replace(path, text.as_bytes()));
    written.map_err(|error| Mistake::at(&name, format!("the suite cannot be written: {error}")))?;
    Ok(format!("saved {}; run with: seatrial test {}", count(new.len(), "test"), shell_word(&name)))
}
