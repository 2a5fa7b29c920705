//! `seatrial init`

use std::{
    fs::{self, File},
    io::Write,
    path::{Component, Path, PathBuf},
};

use seatrial_engine::{
    Protocol,
    config::{Environment, FILE_NAMES, Setting},
    files::{Mistake, folder_of, resolved, write::scalar},
    init::{Inventory, ServerText, config_text, explore, suite_text},
    selection::{Several, UNNAMED},
    suite::is_suite_file,
};
use seatrial_report::{Outcome, Report, ReportedFinding, TextOptions, render_finding};
use seatrial_rules::Severity;
use seatrial_wire::{mask::Mask, text::escape_line};

use super::{Ran, stray_word};
use crate::{
    args::Init,
    context::{Context, find_config},
    discovery::tidied,
    exit::Exit,
    output::Console,
};

pub async fn run(Init { mut words, from, output, mut common }: Init, console: &Console) -> Ran {
    common.take_url(&mut words, 0);
    let from = from.or_else(|| words.pop_if(|word| word.ends_with(".jsonl")).map(PathBuf::from));
    if let Some(word) = words.first() {
        return Err(stray_word(word, "").into());
    }
    if common.protocol == Protocol::All {
        return Err(
            Mistake::new("init speaks one revision; write `protocol: all` in the suite afterwards").into()
        );
    }
    if let Some(path) = &output {
        refuse_existing(path)?;
        if !is_suite_file(path) {
            return Err(Mistake::at(path.display().to_string(), "a suite's name ends in .trial.yaml").into());
        }
    }
    let (config, selection) = (find_config(common.config.as_deref())?, common.selection()?);
    let recorded = from
        .as_deref()
        .map(|path| Inventory::from_recording(path, selection.names.first().map(String::as_str)))
        .transpose()?;
    if let Some(recorded) =
        recorded.as_ref().filter(|_| !selection.has_own_target() && selection.names.is_empty())
    {
        let name =
            recorded.name.as_deref().filter(|name| config.servers.iter().any(|server| server.name == *name));
        let path = output.unwrap_or_else(|| suite_path(recorded.name.as_deref()));
        let server = name.map(|name| format!(" {}", scalar(name)));
        create(
            &path,
            &suite_text(recorded, server.as_deref(), common.protocol.revision(), &Mask::default()),
        )?;
        let target = if config.servers.is_empty() { " -- SERVER-COMMAND" } else { "" };
        console.print(format!("Wrote {}\nRun it with: seatrial test{target}\n", path.display())).await;
        return Ok(Exit::PASSED);
    }
    let context = Context::new(common, console, Several::Refuse, Mask::default())?;
    let (run, selected) = (&context.run, &context.servers[0]);
    let explored = run
        .stop
        .run_until_cancelled(explore(run, selected, context.common.protocol, recorded.unwrap_or_default()))
        .await;
    let (mut report, mut summary) = (Report::new("init"), selected.summary(&run.mask));
    let inventory = match explored {
        Some(Ok((inventory, findings))) => {
            (report.findings, summary.outcome) = (findings, Outcome::Passed);
            Some(inventory)
        }
        Some(Err(aftermath)) => {
            (report.findings, summary.outcome) =
                (aftermath.findings, aftermath.outcome.max(Outcome::NoVerdict));
            None
        }
        None => None,
    };
    report.servers.push(summary);
    let exit = context.finish(&mut report, TextOptions::default()).await;
    let errors: Vec<_> =
        report.findings.iter().filter(|finding| finding.severity == Severity::Error).collect();
    errors.iter().for_each(|finding| console.say(render_finding(finding) + "\n"));
    let Some(inventory) = inventory.filter(|_| exit == Exit::PASSED) else {
        console.error(&format!(
            "nothing was written{}",
            report.stopped.as_ref().map(|why| format!("; {why}")).unwrap_or_default()
        ));
        return Ok(exit);
    };
    let mut server = selection.options.clone();
    if let Some(path) = output.as_deref().filter(|_| config.path.is_some() && !server.command.is_empty()) {
        server.cwd = folder_from(path, server.cwd);
    }
    let own =
        selection.has_own_target().then(|| ServerText::new(&server, &Environment::current(), &run.mask));
    let said = write_files(&context, &inventory, own, config.path.is_none(), output, &errors)?;
    console.print(said.iter().map(|line| format!("{}\n", escape_line(line))).collect()).await;
    Ok(Exit::PASSED)
}

/// Returns what to tell the user. `own` is the server of the command line, which goes into the suite if there is a config already.
fn write_files(
    context: &Context,
    inventory: &Inventory,
    own: Option<ServerText>,
    lacks_config: bool,
    output: Option<PathBuf>,
    errors: &[&ReportedFinding],
) -> Result<Vec<String>, Mistake> {
    let (selected, mask) = (&context.servers[0], &context.run.mask);
    let name = if own.is_some() { slug(inventory.name.as_deref()) } else { selected.target.name.clone() };
    let path = output.unwrap_or_else(|| suite_path(Some(&name)));
    let mut lowered: Vec<_> = errors.iter().map(|finding| finding.rule.as_str()).collect();
    lowered.sort_unstable();
    lowered.dedup();
    let (config, server) = match &own {
        Some(own) if !lacks_config => (None, own.indented(2)),
        own => (own.as_ref().map(|own| config_text(&name, own, &lowered)), format!(" {}", scalar(&name))),
    };
    create(&path, &suite_text(inventory, Some(&server), context.common.protocol.revision(), mask))?;
    let mut said = vec![format!("Wrote {}", path.display())];
    if let Some(config) = &config {
        create(Path::new(FILE_NAMES[0]), config)?;
        said.insert(0, format!("Wrote {}", FILE_NAMES[0]));
    }
    said.extend((!errors.is_empty()).then(|| {
        match config {
            Some(_) => {
                "The errors above are lowered to warnings in the config, until you mend them.".to_owned()
            }
            None => {
                "The suite fails until the errors above are mended, or lowered under `rules` in the config."
                    .to_owned()
            }
        }
    }));
    let unset = own.iter().flat_map(|own| &own.variables_to_set);
    said.extend(unset.map(|name| format!("A secret was not written: set the variable {name} to it.")));
    let with_config = context.common.config.iter().map(|path| format!(" --config {}", path.display()));
    said.push(format!("Run it with: seatrial test{}", with_config.collect::<String>()));
    Ok(said)
}

/// A server that is written into a suite starts in the suite's folder, unless it is told the way back.
pub(super) fn folder_from(suite: &Path, given: Option<Setting>) -> Option<Setting> {
    let suite = tidied(suite);
    let folders = || suite.parent().into_iter().flat_map(Path::components);
    let is_below = folders().all(|part| matches!(part, Component::Normal(_)));
    let back = if is_below { folders().map(|_| "..").collect() } else { resolved(Path::new(".")) };
    let folder = given.map_or(back.clone(), |given| {
        if given.text.starts_with("{{") { given.text.into() } else { back.join(given.text) }
    });
    Some(Setting::typed(folder.to_string_lossy())).filter(|folder| !folder.text.is_empty())
}

fn slug(name: Option<&str>) -> String {
    let last = name
        .filter(|name| *name != UNNAMED)
        .and_then(|name| name.rsplit('/').next())
        .unwrap_or_default()
        .to_lowercase();
    let words = last
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty() && word.len() <= 30)
        .take(5);
    Some(words.collect::<Vec<_>>().join("-"))
        .filter(|slug| !slug.is_empty())
        .unwrap_or_else(|| "server".into())
}

fn suite_path(name: Option<&str>) -> PathBuf {
    format!("{}.trial.yaml", slug(name)).into()
}

fn refuse_existing(path: &Path) -> Result<(), Mistake> {
    let exists = Mistake::at(
        path.display().to_string(),
        "this exists already, so nothing was written; name another suite with --output",
    );
    path.symlink_metadata().map_or(Ok(()), |_| Err(exists))
}

fn create(path: &Path, text: &str) -> Result<(), Mistake> {
    refuse_existing(path)?;
    let written =
        fs::create_dir_all(folder_of(path)).and_then(|()| File::create_new(path)?.write_all(text.as_bytes()));
    written
        .map_err(|error| Mistake::at(path.display().to_string(), format!("this cannot be written: {error}")))
}
