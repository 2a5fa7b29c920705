//! `--report`: files that are replaced whole or not at all.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use seatrial_engine::files::Mistake;
use seatrial_report::{Report, TextOptions, render_text};

use super::sink::Sink;
use crate::args::{ReportKind, ReportRequest};

/// Makes the folders for a run's files, and refuses a path that cannot be used, before the run rather than after it.
pub fn prepare<'a>(paths: impl Iterator<Item = &'a PathBuf>, config: Option<&Path>) -> Result<(), Mistake> {
    let mut taken: Vec<_> = config.into_iter().map(resolved).collect();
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

pub async fn write(request: &ReportRequest, report: &Report, options: TextOptions) -> Result<(), Mistake> {
    let text = match request.kind {
        ReportKind::Json => report.to_json(),
        ReportKind::Text => anstream::adapter::strip_str(&render_text(report, options)).to_string(),
    };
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

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = resolved(path);
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.prefix(".seatrial-").tempfile_in(folder_of(&path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// A device or a pipe, which must not be replaced.
pub(super) fn is_special(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || path.parent() == Some(Path::new("/dev"))
        || path.exists() && !path.is_file()
}

/// Through any link, so that the link survives.
fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
