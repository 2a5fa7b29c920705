//! `seatrial inspect`

use std::io::IsTerminal;

use seatrial_engine::{
    Protocol,
    config::{Config, Environment},
    files::Mistake,
    selection::{Selected, Selection, Several},
};
use seatrial_jobs::oauth::open_browser;
use seatrial_report::{Report, TextOptions};
use seatrial_serve::inspector::{Inspector, Project};
use seatrial_wire::mask::Mask;

use super::{Ran, stray_word};
use crate::{
    args::Inspect,
    context::{Context, find_config},
    discovery::find_suites,
    exit::Exit,
    interruption::Cause,
    output::Console,
};

pub async fn run(mut args: Inspect, console: &Console) -> Ran {
    args.common.take_url(&mut args.words, 0);
    if let Some(word) = args.words.first() {
        return Err(stray_word(word, "a recording is shown with --open; ").into());
    }
    if !args.common.reports.is_empty() || args.common.protocol == Protocol::All {
        return Err(Mistake::new(
            "inspect writes no --report, and speaks one revision at a time; --record keeps its traffic",
        )
        .into());
    }
    // Here it is about the page, and no setting of the servers.
    let wants_browser = !std::mem::take(&mut args.common.credentials.no_browser);
    let (config, selection, mut mask) =
        (find_config(args.common.config.as_deref())?, args.common.selection()?, Mask::default());
    let servers =
        if args.open.is_some() { Vec::new() } else { servers(&config, &selection, &mut mask, console)? };
    let project = Project {
        first: servers
            .iter()
            .position(|server| selection.names.first() == Some(&server.target.name))
            .unwrap_or_default(),
        servers,
        protocol: args.common.protocol,
        selection,
        find_suites: || find_suites(&[]).map(|found| found.files).unwrap_or_default(),
    };
    let context = Context::begin(args.common, console, config, args.open.as_slice(), mask)?;
    let inspector =
        Inspector::bind(&context.run, &context.keyring, project, args.open.as_deref(), args.listen)?;
    inspector.remarks.iter().for_each(|remark| console.warn(&remark.to_string()));
    if !std::io::stdout().is_terminal() {
        console.print_at_once(format!("{}\n", inspector.url()));
    } else if let Some(url) = inspector.url().parse().ok().filter(|_| wants_browser) {
        // Where there is no browser, the address is enough.
        let _ = open_browser(&url, &Environment::current());
    }
    console.note(&format!("listening on {}", inspector.url()));
    inspector.serve().await;
    context.finish(&mut Report::new("inspect"), TextOptions::default()).await;
    Ok(match console.interruption.cause() {
        Some(Cause::Signal(number)) => Exit::signalled(number),
        _ => Exit::PASSED,
    })
}

/// The one that is named, and every other of the config that can be used. None is started until it is chosen.
fn servers(
    config: &Config,
    selection: &Selection,
    mask: &mut Mask,
    console: &Console,
) -> Result<Vec<Selected>, Vec<Mistake>> {
    let environment = Environment::current();
    let named = selection.select(config, Several::TakeAll, &environment, mask);
    if selection.has_own_target() || named.is_err() && !selection.names.is_empty() {
        return named;
    }
    // Headers and credentials on the command line are for the servers that are named with them.
    let has_own_settings = !selection.options.headers.is_empty()
        || !selection.options.env.is_empty()
        || !selection.options.auth.0.is_empty();
    if has_own_settings && !selection.names.is_empty() {
        return named;
    }
    let usable = config.servers.iter().filter_map(|server| {
        let alone = Selection { names: vec![server.name.clone()], all: false, ..selection.clone() };
        let selected = alone.select(config, Several::Refuse, &environment, mask);
        selected
            .map_err(|mistakes| {
                mistakes.iter().for_each(|why| console.warn(&format!("`{}` is left out: {why}", server.name)))
            })
            .ok()?
            .pop()
    });
    let usable: Vec<_> = usable.collect();
    if usable.is_empty() { named } else { Ok(usable) }
}
