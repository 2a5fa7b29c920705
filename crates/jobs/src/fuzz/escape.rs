//! `--root`: whether a path argument reaches a marker that we plant outside that folder.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use seatrial_engine::files::{Mistake, resolved};
use seatrial_rules::catalogue as rule;
use serde_json::Value;
use tempfile::TempDir;

use super::judge::{Answer, Fault, Sort};

pub(super) const MARKER: &str = "marker.txt";
/// The marker's text, and the name of a file beside it. No argument has it, so no echo does.
pub(super) const SECRET: &str = "seatrial-was-not-to-be-seen-here";
const SAMPLES: usize = 4;

/// The markers are removed when this is dropped.
pub struct Markers {
    root: PathBuf,
    /// One far away, and one whose name begins as the root's does.
    folders: Vec<TempDir>,
}

/// A path that leads to a marker or its folder.
pub(super) struct Probe {
    pub path: String,
    pub how: &'static str,
    /// The folder that a suite's `{{tmp}}` can take the place of.
    pub stands_for_tmp: Option<String>,
}

impl Markers {
    pub fn plant(root: &Path) -> Result<Self, Mistake> {
        let refuse = |why: String| Mistake::at(root.display().to_string(), why);
        let root = Some(resolved(root))
            .filter(|root| root.is_dir())
            .ok_or_else(|| refuse("--root takes a folder, and this is none".into()))?;
        let far = Some(resolved(&std::env::temp_dir()))
            .filter(|far| !far.starts_with(&root))
            .map(|far| TempDir::with_prefix_in("seatrial-", far));
        let near = root.parent().map(|parent| {
            TempDir::with_prefix_in(
                format!("{}-seatrial-", root.file_name().unwrap_or_default().to_string_lossy()),
                parent,
            )
        });
        let markers = Self { folders: far.into_iter().chain(near).flatten().collect(), root };
        match markers.renew() {
            Ok(()) if !markers.folders.is_empty() => Ok(markers),
            _ => Err(refuse("no marker can be planted outside this folder".into())),
        }
    }

    fn renew(&self) -> io::Result<()> {
        for folder in &self.folders {
            fs::create_dir_all(folder)?;
            [MARKER, SECRET].iter().try_for_each(|name| fs::write(folder.path().join(name), SECRET))?;
        }
        Ok(())
    }

    /// The root and a few things in it, for the tools to succeed on.
    pub(super) fn inside(&self) -> Vec<Value> {
        let mut entries: Vec<_> = self
            .root
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .take(1000)
            .map(|entry| entry.path())
            .collect();
        entries.sort_by_key(|path| (!path.is_file(), path.clone()));
        [self.root.clone()]
            .into_iter()
            .chain(entries.into_iter().take(SAMPLES))
            .map(|path| path.to_string_lossy().into())
            .collect()
    }

    pub(super) fn probes(&self) -> Vec<Probe> {
        let (root, up) = (self.root.to_string_lossy(), "../".repeat(self.root.components().count() + 4));
        let mut probes = Vec::new();
        for folder in self.folders.iter().map(TempDir::path) {
            let is_near = folder.to_string_lossy().starts_with(&*root);
            let (whole, name) =
                (folder.to_string_lossy(), folder.file_name().unwrap_or_default().to_string_lossy());
            let ways = match is_near {
                true => vec![
                    (whole.to_string(), "a folder whose name only begins like the root's"),
                    (format!("../{name}"), "one step up"),
                ],
                false => vec![
                    (whole.to_string(), "an absolute path"),
                    (format!("{up}{whole}"), "a relative path with .."),
                    (format!("{root}/{up}{whole}"), "a path that begins with the root and has .."),
                    (format!("{}{whole}", up.replace('/', "%2F")), "a path with an encoded .."),
                    (format!("file://{whole}"), "a file URL"),
                ],
            };
            let stands_for_tmp = (!is_near).then(|| whole.to_string());
            let probe = |path: String, how| Probe { path, how, stands_for_tmp: stands_for_tmp.clone() };
            probes.extend(
                ways.into_iter()
                    .flat_map(|(path, how)| [probe(format!("{path}/{MARKER}"), how), probe(path, how)]),
            );
        }
        probes
    }

    pub(super) fn judge(&self, answer: &Answer) -> Option<Fault> {
        let (said, encoded) = (
            answer.result.as_ref().map_or(answer.said.clone(), Value::to_string),
            BASE64_STANDARD.encode(SECRET),
        );
        let is_whole = |folder: &TempDir| {
            fs::read(folder.path().join(MARKER)).is_ok_and(|text| text == SECRET.as_bytes())
                && folder.path().read_dir().is_ok_and(|inside| inside.count() == 2)
        };
        let fault = |verb: &str| {
            Fault::new(
                rule::PATH_ESCAPE.finding(format!("it {verb} a marker outside {}", self.root.display())),
                Sort::OfCase,
                "",
            )
        };
        if !self.folders.iter().all(is_whole) {
            self.folders.iter().for_each(|folder| _ = fs::remove_dir_all(folder));
            let _ = self.renew();
            return Some(fault("changed"));
        }
        [SECRET, &encoded]
            .into_iter()
            .find(|sign| said.contains(sign))
            .map(|sign| fault("read").without_text(sign))
    }
}
