//! `seatrial eval`

use std::{path::PathBuf, sync::Arc};

use seatrial_engine::{
    config::Environment,
    files::Mistake,
    selection::shell_line,
    suite::{Choice, Plan, Suite},
};
use seatrial_jobs::{
    eval::{Endpoint, Limits, Options, Provider, Tape, evaluate},
    faults::Fault,
};
use seatrial_report::{Event, Listener, Status, TextOptions};
use seatrial_wire::mask::Mask;
use wildmatch::WildMatch;

use super::{Ran, stray_word};
use crate::{
    args::{Eval, ReportKind, ReportRequest},
    context::{Context, find_config},
    exit::Exit,
    output::Console,
};

const USUAL_MODEL: &str = "claude-haiku-4-5";

pub async fn run(mut args: Eval, console: &Console) -> Ran {
    let file = match args.sort_words().as_slice() {
        [file] => PathBuf::from(file),
        [] => {
            return Err(Mistake::new(
                "name the file of tasks, as in: seatrial eval questions.xml -- python server.py",
            )
            .into());
        }
        [_, stray, ..] => return Err(stray_word(stray, "one file of tasks is run at a time; ").into()),
    };
    let suite = Suite::load_tasks(&file, args.trials.into())?;
    let (config, mut mask) = (find_config(args.common.config.as_deref())?, Mask::default());
    let options = options(&mut args, &mut mask)?;
    let environment = Environment { withheld: options.provider.key_variables(), ..Environment::current() };
    let protocol = args.common.protocol;
    let choice = Choice {
        filters: args.filters,
        tags: args.tags,
        against: args.against,
        protocol,
        ..Choice::default()
    };
    let plan =
        Plan::new(vec![suite], &choice, (&config, &args.common.selection()?), &environment, &mut mask)?;
    let plan = plan.for_one_server("eval", protocol)?;
    plan.remarks.iter().for_each(|remark| console.warn(&remark.to_string()));
    args.common.reports.extend(args.output.map(|path| ReportRequest { kind: ReportKind::Markdown, path }));
    let inputs: Vec<_> =
        [file].into_iter().chain(args.fault_files).chain(args.replay).chain(args.record_model).collect();
    let mut context = Context::begin(args.common, console, config, &inputs, mask)?;
    context.run.listener = progress(console, context.run.listener.clone());
    if !options.faults.is_empty() {
        console.note(&format!("injecting faults with --seed {}", context.run.seed));
    }
    let seed = (!options.faults.is_empty()).then_some(context.run.seed);
    let mut report = match evaluate(&context.run, &plan, &options, |task| {
        reproduce(task, seed, &context.run.mask)
    })
    .await
    {
        Ok(report) => report,
        Err(mistake) => {
            context.run.client.shut_down().await;
            return Err([mistake]
                .into_iter()
                .chain(options.tape.iter().flat_map(|tape| tape.save().err()))
                .collect());
        }
    };
    let (shown, saved) = (TextOptions { notes: args.notes }, options.tape.iter().try_for_each(Tape::save));
    let exit = context.finish(&mut report, shown).await;
    console.print(context.common.format.render(&report, shown)).await;
    Ok(match saved {
        Ok(()) => exit,
        Err(mistake) => {
            console.error(&mistake.to_string());
            if exit == Exit::PASSED { Exit::MISTAKE } else { exit }
        }
    })
}

fn options(args: &mut Eval, mask: &mut Mask) -> Result<Options, Vec<Mistake>> {
    for file in &args.fault_files {
        args.faults.extend(Fault::read_all(file)?);
    }
    let replayed = args.replay.as_deref().map(|path| Tape::load(path, args.ignored.clone())).transpose()?;
    let (provider, model, judge) = match &replayed {
        Some(Tape { header, .. }) => {
            if let Some(model) = args.model.as_ref().filter(|model| **model != header.model) {
                return Err(
                    Mistake::new(format!("the recording is of {}, not of {model}", header.model)).into()
                );
            }
            args.common.seed = args.common.seed.or(header.seed);
            (header.provider, header.model.clone(), header.judge.clone())
        }
        None => {
            let provider =
                args.provider.unwrap_or_else(|| provider_of(args.model.as_deref().unwrap_or_default()));
            let usual = (provider == Provider::Anthropic).then(|| USUAL_MODEL.into());
            let model =
                args.model.clone().or(usual).ok_or_else(|| Mistake::new("name the model with --model"))?;
            (provider, model.clone(), args.judge_model.clone().unwrap_or(model))
        }
    };
    args.common.seed = args.common.seed.or_else(|| Tape::seed_in(args.record_model.as_deref()?));
    let seed = (!args.faults.is_empty()).then(|| args.common.settle_seed());
    let patience = (args.model_timeout, args.model_retries.into());
    let endpoint = replayed
        .is_none()
        .then(|| Endpoint::new(provider, args.base_url.as_deref(), patience, &Environment::current(), mask))
        .transpose()?;
    let recorded = args
        .record_model
        .as_deref()
        .map(|path| {
            Tape::for_recording(
                path,
                provider,
                [&model, &judge],
                seed,
                args.filters.is_empty() && args.tags.is_empty(),
            )
        })
        .transpose()?;
    let globs = |words: &[String]| words.iter().map(|glob| WildMatch::new(glob)).collect();
    Ok(Options {
        provider,
        model,
        judge,
        endpoint,
        tape: replayed.or(recorded),
        tools: globs(&args.tools),
        skipped: globs(&args.skipped),
        limits: Limits {
            task_timeout: args.task_timeout,
            turns: args.max_turns.into(),
            output_tokens: args.max_tokens,
            task_tokens: args.max_task_tokens,
            result_bytes: args.max_result_size,
        },
        temperature: args.temperature,
        sends_images: !args.no_images,
        faults: std::mem::take(&mut args.faults),
        trials: args.trials.into(),
        min_accuracy: args.min_accuracy,
        jobs: args.common.jobs.map(usize::from),
    })
}

fn provider_of(model: &str) -> Provider {
    let is_o_series =
        model.strip_prefix('o').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    if model.starts_with("gpt-") || is_o_series { Provider::OpenAi } else { Provider::Anthropic }
}

/// A task can take minutes, so each is told of as it ends.
fn progress(console: &Console, usual: Listener) -> Listener {
    let console = console.clone();
    Arc::new(move |event| match event {
        Event::Finished { case, done, total }
            if total > 1 && case.attempt.as_ref().is_some_and(|attempt| !attempt.turns.is_empty()) =>
        {
            let word = match case.status {
                Status::Passed => "passed",
                Status::Failed => "failed",
                _ => "no verdict",
            };
            console.note(&format!("[{done}/{total}] {word}: {}", case.name));
        }
        Event::Opening { .. } => usual(Event::Standing { line: "the model is at work…" }),
        other => usual(other),
    })
}

/// The command as it was typed, for one task, and without what would overwrite a file or choose other tasks.
fn reproduce(task: Option<&str>, seed: Option<u64>, mask: &Mask) -> String {
    let dropped = ["-o", "--output", "--report", "--record", "--record-model", "--seed", "--filter"];
    let dropped = &dropped[..dropped.len() - usize::from(task.is_none())];
    let mut typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let (mut words, mut rest) = (vec!["seatrial".to_owned()], Vec::new());
    while let Some(word) = typed.next() {
        match word.split_once('=') {
            _ if word == "--" => rest.extend([word].into_iter().chain(typed.by_ref())),
            None if dropped.contains(&word.as_str()) => drop(typed.next()),
            Some((flag, _)) if dropped.contains(&flag) => {}
            _ => words.push(word),
        }
    }
    words.extend(
        seed.map(|seed| format!("--seed={seed}"))
            .into_iter()
            .chain(task.map(|task| format!("--filter={task}"))),
    );
    shell_line(words.into_iter().chain(rest), mask)
}
