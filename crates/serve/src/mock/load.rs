//! Telling the mock's files apart, and taking one server out of them.

use std::{
    collections::BTreeSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use seatrial_engine::{
    contract::Lockfile,
    files::{Mistake, Source},
    recordings,
    selection::UNNAMED,
};

use super::{Layer, Stock, call::IgnoredArgument, recorded::Transcriber, stub_file};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Recording,
    Lockfile,
    Stub,
}

/// By how it begins, or else by its name.
fn sort_of(path: &Path) -> Sort {
    let mut start = Vec::new();
    // What is read from a pipe could not be read again.
    let _ = path.is_file().then(|| File::open(path)?.take(200).read_to_end(&mut start));
    start.retain(|byte| byte.is_ascii_graphic());
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    match String::from_utf8_lossy(&start) {
        start if start.contains(r#""type":"recording""#) => Sort::Recording,
        start if start.starts_with(r#"{"format":"#) || extension == "lock" => Sort::Lockfile,
        _ if path.is_dir() || matches!(extension.as_str(), "jsonl" | "ndjson" | "gz") => Sort::Recording,
        _ => Sort::Stub,
    }
}

/// The file that `--passthrough` adds to.
pub fn last_recording(paths: &[PathBuf]) -> Option<&PathBuf> {
    paths.iter().rfind(|path| sort_of(path) == Sort::Recording)
}

impl Stock {
    /// `server` picks among several in one file. `growing` is a recording that need not exist yet.
    pub fn load(
        paths: &[PathBuf],
        server: Option<&str>,
        ignored: Vec<IgnoredArgument>,
        growing: Option<&PathBuf>,
    ) -> Result<Self, Vec<Mistake>> {
        let (mut stock, mut mistakes) =
            (Self { ignored, name: server.map(str::to_owned), ..Self::default() }, Vec::new());
        let is_blank = |path: &Path| match path.read_dir() {
            Ok(mut inside) => inside.next().is_none(),
            Err(_) => !path.metadata().is_ok_and(|about| about.len() > 0),
        };
        for path in paths.iter().filter(|path| Some(*path) != growing || !is_blank(path)) {
            let read = match sort_of(path) {
                Sort::Recording => stock.add_recordings(path, server).map_err(Vec::from),
                Sort::Lockfile => stock.add_lockfile(path).map_err(Vec::from),
                Sort::Stub => stock.add_stub(path),
            };
            mistakes.extend(read.err().into_iter().flatten());
        }
        if mistakes.is_empty() && growing.is_none() && stock.catalogue.is_empty() && stock.takes.is_empty() {
            mistakes
                .push(Mistake::new("these files have no tool, resource, prompt or answered call in them"));
        }
        if stock.catalogue.given_names.len() > 1 {
            let names = stock.catalogue.given_names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            stock.remarks.push(Mistake::new(format!(
                "the recordings are of {names}, and are served as one; `proxy --name` keeps servers apart"
            )));
        }
        if paths.iter().all(|path| sort_of(path) == Sort::Stub) {
            stock.catalogue.declare_all_it_can();
        }
        if mistakes.is_empty() { Ok(stock) } else { Err(mistakes) }
    }

    fn add_recordings(&mut self, path: &Path, server: Option<&str>) -> Result<(), Mistake> {
        let (mut transcriber, mut names) = (Transcriber::default(), BTreeSet::new());
        for file in recordings::files_in(&[path.to_owned()])? {
            let cuts = recordings::read(&file, |answered| {
                if !names.contains(&answered.server) {
                    names.insert(answered.server.clone());
                }
                if server.is_none_or(|wanted| [wanted, UNNAMED].contains(&answered.server.as_str())) {
                    transcriber.add(self, answered);
                }
            })?;
            self.remarks.extend(cuts);
            transcriber.next_file();
        }
        let has_unnamed = names.remove(UNNAMED);
        let known = names.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let wrong = match server {
            None if names.len() > 1 => {
                Some(format!("this has the traffic of {known}; choose one with --name"))
            }
            Some(wanted) if !names.contains(wanted) && !names.is_empty() && !has_unnamed => {
                Some(format!("this has the traffic of {known}, not of {wanted}"))
            }
            _ => None,
        };
        wrong.map_or(Ok(()), |why| Err(Mistake::at(path.display().to_string(), why)))?;
        self.name = self.name.take().or(names.pop_first());
        let tape = transcriber.finish(self);
        self.layers.push(Layer::Tape(tape));
        Ok(())
    }

    fn add_lockfile(&mut self, path: &Path) -> Result<(), Mistake> {
        let lockfile = Lockfile::load(path)?;
        let entry = lockfile.entry_for(self.name.as_deref().unwrap_or(UNNAMED), true).map_err(|_| {
            let known = lockfile.servers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let why = if known.is_empty() {
                "this has no server in it".into()
            } else {
                format!("this has entries for {known}; choose one with --name")
            };
            Mistake::at(path.display().to_string(), why)
        })?;
        self.catalogue.learn_contract(&lockfile.servers[entry]);
        self.name = self.name.take().or(Some(entry.to_owned()).filter(|name| name != UNNAMED));
        Ok(())
    }

    fn add_stub(&mut self, path: &Path) -> Result<(), Vec<Mistake>> {
        let stub = stub_file::read(&Source::read(path)?, &mut self.catalogue)?;
        self.layers.push(Layer::Stub(stub));
        Ok(())
    }
}
