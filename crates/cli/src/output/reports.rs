//! `--report`: files that are replaced whole or not at all.

use std::{
    fs,
    path::{Path, PathBuf},
};

use seatrial_engine::files::{Mistake, folder_of, replace, resolved};
use seatrial_report::{
    Report, TextOptions, render_github, render_junit, render_markdown, render_sarif, render_text, style,
};

use super::{Console, sink::Sink};
use crate::args::{Format, ReportKind, ReportRequest};

/// Makes the folders for a run's files, and refuses a path that cannot be used, before the run rather than after it.
pub fn prepare(
    requests: &[ReportRequest],
    recording: Option<&PathBuf>,
    inputs: &[PathBuf],
    format: Format,
) -> Result<(), Mistake> {
    if format == Format::Json && requests.iter().any(ReportRequest::is_for_stdout) {
        return Err(Mistake::new(
            "--format json has stdout to itself; give the report a path, such as /dev/stderr",
        ));
    }
    let paths = requests
        .iter()
        .filter(|request| !request.is_for_stdout())
        .map(|request| &request.path)
        .chain(recording);
    let mut taken: Vec<_> = inputs.iter().map(|path| resolved(path)).collect();
    for path in paths {
        let refuse = |why: &str| Mistake::at(path.display().to_string(), why);
        if path.is_dir() {
            return Err(refuse("this is a folder; name a file to write"));
        }
        if taken.contains(&resolved(path)) && !is_special(path) {
            return Err(refuse("this run already uses this file, which would be overwritten"));
        }
        fs::create_dir_all(folder_of(path))
            .map_err(|error| refuse(&format!("its folder cannot be made: {error}")))?;
        taken.push(resolved(path));
    }
    Ok(())
}

pub async fn write(
    request: &ReportRequest,
    report: &Report,
    options: TextOptions,
    console: &Console,
) -> Result<(), Mistake> {
    let text = match request.kind {
        ReportKind::Json => report.to_json(),
        ReportKind::Text => style::plain(&render_text(report, options)),
        ReportKind::Junit => render_junit(report),
        ReportKind::Markdown => render_markdown(report, options),
        ReportKind::Html => seatrial_report::html::render(report),
        ReportKind::Github => render_github(report, options, &folder_in_repository()),
        ReportKind::Sarif => render_sarif(report, &folder_in_repository(), |server| file_of(report, server)),
    };
    if request.is_for_stdout() {
        console.print(text).await;
        return Ok(());
    }
    let unwritable = |error| {
        Mistake::at(request.path.display().to_string(), format!("the report cannot be written: {error}"))
    };
    if !is_special(&request.path) {
        return replace(&request.path, text.as_bytes()).map_err(unwritable);
    }
    let sink = Sink::for_device(&request.path);
    sink.push(text.into_bytes());
    sink.finish().await.map_err(unwritable)
}

/// The file that stands for a server: its script if that is in the working folder, or else the config.
fn file_of(report: &Report, server: &str) -> String {
    let target =
        report.servers.iter().find(|summary| summary.name == server).map_or("", |summary| &summary.target);
    let is_here =
        |word: &&str| !word.contains("..") && Path::new(word).is_relative() && Path::new(word).is_file();
    let script = target.split(' ').map(|word| word.trim_matches('\'').trim_start_matches("./")).find(is_here);
    script.unwrap_or("seatrial.yaml").to_owned()
}

/// A device or a pipe, which must not be replaced.
pub(super) fn is_special(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || path.parent() == Some(Path::new("/dev"))
        || path.exists() && !path.is_file()
}

/// The working folder from the top of a GitHub Actions checkout, with a `/` after it.
fn folder_in_repository() -> String {
    let (here, top) = (resolved(Path::new(".")), std::env::var_os("GITHUB_WORKSPACE"));
    let inside = top.and_then(|top| here.strip_prefix(resolved(Path::new(&top))).ok());
    inside.into_iter().flatten().map(|folder| format!("{}/", folder.to_string_lossy())).collect()
}
