//! `seatrial check`

use regex::Regex;
use seatrial_engine::{
    check::{Baseline, Calls, CheckOptions, check},
    selection::Several,
};
use seatrial_report::TextOptions;
use seatrial_rules::{
    Severity, catalogue,
    lints::{DEFAULT_NAME_PATTERN, LintOptions, tokens},
};
use seatrial_wire::mask::Mask;

use super::{Ran, stray_word};
use crate::{args::Check, context::Context, exit::Exit, output::Console};

/// The tokenizer takes quadratic time on one endless word.
const CHARS_AT_ONCE: usize = 4096;

pub async fn run(mut args: Check, console: &Console) -> Ran {
    args.common.take_url(&mut args.words, 0);
    if let Some(word) = args.words.first() {
        return Err(stray_word(word, "").into());
    }
    let text = TextOptions { notes: args.notes || args.common.fail_on == Some(Severity::Note) };
    let mut baseline =
        args.baseline.as_deref().map(|path| Baseline::load(path, args.update_baseline)).transpose()?;
    let context = Context::with_inputs(
        args.common,
        console,
        Several::TakeAll,
        args.baseline.as_slice(),
        Mask::default(),
    )?;
    let from_config = || {
        Regex::new(DEFAULT_NAME_PATTERN)
            .ok()
            .filter(|_| context.run.policy.turns_on(&catalogue::NAME_PATTERN))
    };
    let lints = LintOptions {
        hosts: args.hosts,
        max_tokens: args.max_tokens,
        max_items: args.max_items,
        name_pattern: args.name_pattern.or_else(from_config),
        count_tokens: if args.max_tokens.is_some() { count_exactly } else { tokens::estimate },
    };
    let calls = Calls { globs: args.tools, read_only: args.read_only_tools };
    let options = CheckOptions {
        protocol: context.common.protocol,
        lints,
        calls,
        auditor: Some(context.keyring.clone()),
        probes_query_token: args.probe_query_token,
    };
    let (mut report, unmet) = check(&context.run, &context.servers, &options, baseline.as_mut()).await;
    let mistakes: Vec<_> =
        unmet.into_iter().chain(baseline.and_then(|baseline| baseline.save().err())).collect();
    let exit = context.finish(&mut report, text).await;
    console.print(context.common.format.render(&report, text)).await;
    mistakes.iter().for_each(|mistake| console.error(&mistake.to_string()));
    let is_concluded = report.stopped.is_none() && report.outcome != seatrial_report::Outcome::Failed;
    Ok(if !mistakes.is_empty() && is_concluded { Exit::MISTAKE } else { exit })
}

fn count_exactly(text: &str) -> usize {
    let chars: Vec<_> = text.chars().collect();
    let count =
        |piece: &[char]| tiktoken_rs::o200k_base_singleton().count_ordinary(&String::from_iter(piece));
    chars.chunks(CHARS_AT_ONCE).map(count).sum()
}
