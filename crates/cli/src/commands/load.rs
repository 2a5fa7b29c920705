//! `seatrial load`

use std::{path::Path, time::Duration};

use seatrial_engine::{
    arguments::Arguments,
    config::{Config, Environment},
    files::{Mistake, Source},
    selection::{Several, shell_line},
    suite::{Choice, Plan, Seating, Suite},
};
use seatrial_jobs::load::{Options, load, mask_arguments, threshold, with_stand_in};
use seatrial_report::{Status, TextOptions, load::Threshold};
use seatrial_shape::template::Text;
use seatrial_wire::mask::Mask;
use serde_json::json;

use super::{Ran, stray_word};
use crate::{
    args::Load,
    context::{Context, find_config},
    exit::Exit,
    output::Console,
};

const CALLERS: u32 = 4;
const MOST_UNDER_WAY: u32 = 256;
const DURATION: Duration = Duration::from_secs(10);
const WARMUP: Duration = Duration::from_secs(1);
const FIRST_STEP: f64 = 10.0;
const STEP_DURATION: Duration = Duration::from_secs(5);
/// Without one on latency, a queue that grows without end would count as holding.
const RAMP_THRESHOLD: &str = "p99<1s";

pub async fn run(mut args: Load, console: &Console) -> Ran {
    args.common.take_url(&mut args.words, 0);
    let (config, mut mask) = (find_config(args.common.config.as_deref())?, Mask::default());
    let options = options(&args, &mut mask)?;
    let plan = plan(&args, &config, &mut mask)?;
    plan.remarks.iter().for_each(|remark| console.warn(&remark.to_string()));
    let context = Context::begin(args.common, console, config, args.suite.as_slice(), mask)?;
    let typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let reproduce = shell_line(["seatrial".to_owned()].into_iter().chain(typed), &context.run.mask);
    let mut report = match load(&context.run, &plan, &options, &reproduce).await {
        Ok(report) => report,
        Err(mistake) => {
            context.run.client.shut_down().await;
            return Err(mistake.into());
        }
    };
    let shown = TextOptions { notes: args.notes };
    let exit = context.finish(&mut report, shown).await;
    console.print(context.common.format.render(&report, shown)).await;
    let has_no_scenario = report.count_cases(Status::Skipped) == plan.listed(&context.run.mask).len();
    Ok(if exit == Exit::NO_VERDICT && has_no_scenario { Exit::MISTAKE } else { exit })
}

fn options(args: &Load, mask: &mut Mask) -> Result<Options, Mistake> {
    let call = match (&args.suite, args.words.split_first()) {
        (Some(_), Some((word, _))) => return Err(stray_word(word, "with --suite, no tool is named; ")),
        (Some(_), None) => None,
        (None, None) => return Err(Mistake::new("name a tool, which `seatrial list` shows, or a --suite")),
        (None, Some((tool, words))) => {
            let whole = args
                .args
                .as_deref()
                .map(|whole| if whole.starts_with('@') { whole.into() } else { with_stand_in(whole) });
            let arguments = Arguments::parse(
                whole.as_deref(),
                &Vec::from_iter(words.iter().map(|word| with_stand_in(word))),
            )?;
            mask_arguments(mask, &arguments.as_text());
            Some((tool.clone(), arguments))
        }
    };
    let rate = args.rate.or(args.ramp.map(|_| args.max_rate.unwrap_or(FIRST_STEP).min(FIRST_STEP)));
    if rate.zip(args.max_rate).is_some_and(|(first, most)| first > most) {
        return Err(Mistake::new("--max-rate is below --rate, where the ramp begins"));
    }
    let sessions = u32::from(args.sessions);
    let callers =
        args.concurrency.unwrap_or(if rate.is_some() { MOST_UNDER_WAY } else { CALLERS }.max(sessions));
    if rate.is_none() && callers < sessions {
        return Err(Mistake::new(format!(
            "{callers} callers would leave some of {sessions} sessions idle; raise --concurrency"
        )));
    }
    let mut thresholds = args.thresholds.clone();
    if args.ramp.is_some() && !thresholds.iter().any(Threshold::is_of_latency) {
        thresholds.push(threshold(RAMP_THRESHOLD).map_err(Mistake::new)?);
    }
    let usual_duration = if args.ramp.is_some() { STEP_DURATION } else { DURATION };
    Ok(Options {
        call,
        rate,
        callers: callers as usize,
        duration: args.duration.or(args.requests.is_none().then_some(usual_duration)),
        requests: args.requests,
        warmup: args.warmup.unwrap_or(if args.requests.is_some() { Duration::ZERO } else { WARMUP }),
        seating: if args.new_session {
            Seating::NewEachTime
        } else {
            Seating::Sessions(args.sessions.into())
        },
        ramp: args.ramp,
        max_rate: args.max_rate,
        first_index: args.first_index,
        thresholds,
    })
}

/// A lone tool gets a suite of one test, so that its server is opened, explained and closed in the same way.
fn plan(args: &Load, config: &Config, mask: &mut Mask) -> Result<Plan, Vec<Mistake>> {
    let (selection, environment) = (args.common.selection()?, Environment::current());
    let source = match &args.suite {
        Some(path) => Source::read(path)?,
        None => {
            selection.select(config, Several::Refuse, &environment, mask)?;
            let suite = json!({"tests": [{"call": args.words.first().map(|tool| Text::escape(tool))}]});
            Source::decode(Path::new("the command line"), suite.to_string().as_bytes())?
        }
    };
    let choice = Choice {
        filters: args.filters.clone(),
        tags: args.tags.clone(),
        against: args.against.clone(),
        protocol: args.common.protocol,
        ..Choice::default()
    };
    let plan =
        Plan::new(vec![Suite::read_for(source, true)?], &choice, (config, &selection), &environment, mask)?;
    Ok(plan.for_one_server("load", args.common.protocol)?)
}
