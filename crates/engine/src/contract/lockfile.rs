//! `seatrial.lock`: reading it, finding a server in it, and replacing it whole.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use seatrial_wire::json;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{Contract, layout};
use crate::{
    config::Config,
    files::{self, Mistake, Source},
    selection::UNNAMED,
};

const FORMAT: u64 = 1;
const FILE_NAME: &str = "seatrial.lock";
const MAX_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub struct Lockfile {
    pub path: PathBuf,
    pub servers: BTreeMap<String, Contract>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline<'a> {
    format: Value,
    #[serde(borrow)]
    servers: Option<&'a RawValue>,
}

impl Lockfile {
    /// Beside the config, or else in the working folder.
    pub fn usual_path(config: &Config) -> PathBuf {
        config.folder().join(FILE_NAME)
    }

    pub fn load(path: &Path) -> Result<Self, Mistake> {
        if !path.exists() {
            return Err(Mistake::at(
                path.display().to_string(),
                "there is no such lockfile; `seatrial lock` writes it",
            ));
        }
        Self::parse(&Source::read_up_to(path, MAX_BYTES)?)
    }

    /// With no servers if there is no such file yet, or only an empty one.
    pub fn load_or_begin(path: &Path) -> Result<Self, Mistake> {
        match fs::metadata(path) {
            Ok(about) if about.len() > 0 || about.is_dir() => Self::load(path),
            _ => Ok(Self { path: path.to_owned(), servers: BTreeMap::new() }),
        }
    }

    pub fn parse(source: &Source) -> Result<Self, Mistake> {
        if let Some(at) = source
            .text
            .lines()
            .position(|line| ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker)))
        {
            let advice = "keep either side, as with `git checkout --ours`, and run `seatrial lock` again";
            return Err(source.mistake(at + 1, format!("the lockfile has merge-conflict markers; {advice}")));
        }
        if source.text.trim().is_empty() {
            return Err(source.mistake(1, "the lockfile is empty; `seatrial lock` writes it"));
        }
        let no_lockfile =
            || source.mistake(1, "this is not a lockfile, which has \"format\": 1 and \"servers\"");
        let outline: Outline<'_> =
            serde_json::from_str(&source.text).map_err(|error| match error.is_data() {
                true => no_lockfile(),
                false => source.syntax_mistake(error.line().max(1), "JSON", &error.to_string()),
            })?;
        if let Some(newer) = outline.format.as_u64().filter(|format| *format > FORMAT) {
            return Err(
                source.mistake(1, format!("this lockfile has format {newer}, which needs a newer seatrial"))
            );
        }
        let entries = outline.servers.filter(|_| outline.format == FORMAT).ok_or_else(no_lockfile)?;
        let entries: BTreeMap<String, &RawValue> =
            serde_json::from_str(entries.get()).map_err(|_| no_lockfile())?;
        let servers = entries.into_iter().map(|(name, entry)| {
            let line = source.line_of(entry.get().as_ptr().addr() - source.text.as_ptr().addr());
            let contract = read_entry(entry)
                .map_err(|why| source.mistake(line, format!("the entry of `{name}` {why}")))?;
            Ok((name, contract))
        });
        Ok(Self { path: source.path.clone(), servers: servers.collect::<Result<_, Mistake>>()? })
    }

    /// The name of the entry to hold a server to. One that is `alone` in its run and unnamed on either side needs no match.
    pub fn entry_for(&self, server: &str, is_alone: bool) -> Result<&str, Mistake> {
        let names = || self.servers.keys().map(String::as_str);
        let only = names()
            .next()
            .filter(|only| is_alone && self.servers.len() == 1 && [*only, server].contains(&UNNAMED));
        names().find(|name| *name == server).or(only).ok_or_else(|| {
            let known = names().collect::<Vec<_>>().join(", ");
            let advice = match server {
                _ if known.is_empty() => "; `seatrial lock` writes one".to_owned(),
                UNNAMED => format!("; choose among {known} with --as"),
                _ => format!(", only for {known}; `seatrial lock -s {server}` adds it"),
            };
            self.mistake(format!("there is no entry for `{server}`{advice}"))
        })
    }

    /// Reads the file again first, so that two runs for different servers lose nothing. Returns whether it changed.
    pub(super) fn update(
        &mut self,
        change: impl FnOnce(&mut BTreeMap<String, Contract>),
    ) -> Result<bool, Mistake> {
        let unwritable = |path: &Path, error| {
            Mistake::at(path.display().to_string(), format!("the lockfile cannot be written: {error}"))
        };
        let folder = files::folder_of(&self.path).to_owned();
        fs::create_dir_all(&folder).map_err(|error| unwritable(&self.path, error))?;
        let _turn = File::open(folder).ok().filter(|folder| folder.lock().is_ok());
        *self = Self::load_or_begin(&self.path)?;
        change(&mut self.servers);
        let text = layout::write(&json!({"format": FORMAT, "servers": self.servers}));
        if fs::read(&self.path).is_ok_and(|written| written == text.as_bytes()) {
            return Ok(false);
        }
        if text.len() > MAX_BYTES || Self::parse(&Source::decode(&self.path, text.as_bytes())?).is_err() {
            return Err(self.mistake(
                "this is more than a lockfile can hold; leave resources out with --ignore-resource".into(),
            ));
        }
        files::replace(&self.path, text.as_bytes())
            .map(|()| true)
            .map_err(|error| unwritable(&self.path, error))
    }

    pub(super) fn mistake(&self, message: String) -> Mistake {
        Mistake::at(self.path.display().to_string(), message)
    }
}

fn read_entry(entry: &RawValue) -> Result<Contract, String> {
    let value = json::parse(entry.get().as_bytes()).map_err(|error| match error {
        json::Error::OverLimit(limit) => limit.to_string(),
        json::Error::Syntax(error) => format!("is damaged: {error}"),
    })?;
    match serde_json::from_value::<Contract>(value) {
        Ok(contract) if contract.revisions.is_empty() => Err("is damaged: it has no revisions".into()),
        read => read.map_err(|error| format!("is damaged: {error}")),
    }
}
