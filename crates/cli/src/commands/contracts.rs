//! `seatrial lock` and `seatrial diff`

use std::path::{Path, PathBuf};

use seatrial_engine::{
    config::{Config, Environment},
    contract::{self, ContractOptions, LockOptions, Lockfile, Party},
    files::Mistake,
    recordings,
    selection::{Selected, Several, UNNAMED},
};
use seatrial_report::{Report, TextOptions};
use seatrial_wire::mask::Mask;

use super::{Ran, stray_word};
use crate::{
    args::{Contracts, Diff, Lock},
    context::{Context, find_config},
    output::Console,
};

pub async fn lock(
    Lock { mut words, keep_calls, replay, amend, prune, mut contracts }: Lock,
    console: &Console,
) -> Ran {
    contracts.take_url(&mut words);
    if let Some(word) = words.first() {
        return Err(stray_word(word, "a lockfile is named with --lock; ").into());
    }
    let mut setup = Setup::new(contracts)?;
    let configured: Vec<_> = setup.config.servers.iter().map(|server| server.name.clone()).collect();
    if prune && configured.is_empty() {
        return Err(Mistake::new("--prune keeps the servers of the config, and there is none").into());
    }
    let mut lockfile =
        if setup.is_offline { Lockfile::load(&setup.path) } else { Lockfile::load_or_begin(&setup.path) }?;
    let entries = match setup.is_offline {
        true => setup.entries_in(&lockfile)?,
        false => setup.names(),
    };
    let options = LockOptions {
        shared: setup.options(),
        keep_calls,
        replay,
        amend,
        prune_to: prune.then(|| configured.clone()),
    };
    let (takes_all, servers) = (setup.takes_all, std::mem::take(&mut setup.servers));
    let context = setup.begin(console)?;
    let mut report =
        contract::lock(&context.run, &mut lockfile, &parties(entries, &servers), &options).await?;
    let stale: Vec<_> =
        lockfile.servers.keys().filter(|name| takes_all && !configured.contains(name)).cloned().collect();
    if !stale.is_empty() && !configured.is_empty() {
        report.remarks.push(format!(
            "the config has no server for the entry of {}; --prune drops it",
            stale.join(", ")
        ));
    }
    finish(&context, report, TextOptions::default()).await
}

pub async fn diff(Diff { mut words, notes, mut contracts }: Diff, console: &Console) -> Ran {
    contracts.take_url(&mut words);
    let shown = TextOptions { notes };
    let mut files: Vec<PathBuf> =
        contracts.lock.take().into_iter().chain(words.iter().map(PathBuf::from)).collect();
    if let Some(word) =
        words.iter().find(|word| !Path::new(word).exists() && (files.len() > 2 || !word.contains(['.', '/'])))
    {
        return Err(stray_word(word, "there is no such lockfile; ").into());
    }
    match files.as_slice() {
        [old, new] => return diff_files(old, new, contracts, shown, console).await,
        [_, _, ..] => return Err(Mistake::new("diff takes one lockfile, or an old and a new one").into()),
        _ => contracts.lock = files.pop(),
    }
    let mut setup = Setup::new(contracts)?;
    let lockfile = Lockfile::load(&setup.path)?;
    let (entries, options, servers) =
        (setup.entries_in(&lockfile)?, setup.options(), std::mem::take(&mut setup.servers));
    let context = setup.begin(console)?;
    let report = contract::diff(&context.run, &lockfile, &parties(entries, &servers), &options).await?;
    finish(&context, report, shown).await
}

async fn diff_files(
    old: &Path,
    new: &Path,
    contracts: Contracts,
    shown: TextOptions,
    console: &Console,
) -> Ran {
    let selection = contracts.common.selection()?;
    if selection.has_own_target() || !contracts.samples.is_empty() || !contracts.tools.is_empty() {
        return Err(Mistake::new(
            "two lockfiles are compared with each other, so a server, --sample and --tool have no place",
        )
        .into());
    }
    let (inputs, old, new) = ([old, new].map(Path::to_owned), Lockfile::load(old)?, Lockfile::load(new)?);
    let config = find_config(contracts.common.config.as_deref())?;
    let context = Context::begin(contracts.common, console, config, &inputs, Mask::default())?;
    let names: Vec<_> = selection.names.into_iter().chain(contracts.entry).collect();
    let report = contract::diff_lockfiles(&context.run, &old, &new, &names, &contracts.ignored_resources)?;
    finish(&context, report, shown).await
}

async fn finish(context: &Context, mut report: Report, shown: TextOptions) -> Ran {
    let exit = context.finish(&mut report, shown).await;
    context.console.print(context.common.format.render(&report, shown)).await;
    Ok(exit)
}

fn parties(entries: Vec<String>, servers: &[Selected]) -> Vec<Party<'_>> {
    entries.into_iter().enumerate().map(|(at, entry)| Party { entry, server: servers.get(at) }).collect()
}

impl Contracts {
    /// `--sample` takes any number of words, so a URL may have landed among them.
    fn take_url(&mut self, words: &mut Vec<String>) {
        self.common.take_url(words, 0);
        self.common.take_url(&mut self.samples, 1);
    }
}

struct Setup {
    args: Contracts,
    config: Config,
    mask: Mask,
    path: PathBuf,
    /// Empty when it is offline.
    servers: Vec<Selected>,
    /// Those that `-s` gives.
    named: Vec<String>,
    is_offline: bool,
    takes_all: bool,
}

impl Setup {
    fn new(args: Contracts) -> Result<Self, Vec<Mistake>> {
        let (config, selection, mut mask) =
            (find_config(args.common.config.as_deref())?, args.common.selection()?, Mask::default());
        let has_no_server = config.servers.is_empty() && !selection.has_own_target();
        let is_offline = args.offline || has_no_server && !args.samples.is_empty();
        let (environment, several) =
            (Environment::current(), if args.entry.is_some() { Several::Refuse } else { Several::TakeAll });
        let servers = match is_offline {
            true => Vec::new(),
            false => selection.select(&config, several, &environment, &mut mask)?,
        };
        environment.teach(&mut mask);
        let path = args.lock.clone().unwrap_or_else(|| Lockfile::usual_path(&config));
        let takes_all = !is_offline && selection.names.is_empty() && !selection.has_own_target();
        Ok(Self { args, config, mask, path, servers, named: selection.names, is_offline, takes_all })
    }

    fn names(&self) -> Vec<String> {
        match &self.args.entry {
            Some(entry) => vec![entry.clone()],
            None if self.is_offline => self.named.clone(),
            None => self.servers.iter().map(|server| server.target.name.clone()).collect(),
        }
    }

    fn entries_in(&self, lockfile: &Lockfile) -> Result<Vec<String>, Vec<Mistake>> {
        let names = self.names();
        if names.is_empty() && !lockfile.servers.is_empty() {
            return Ok(lockfile.servers.keys().cloned().collect());
        }
        let (names, mut mistakes) =
            (if names.is_empty() { vec![UNNAMED.to_owned()] } else { names }, Vec::new());
        let entries = names.iter().filter_map(|name| {
            lockfile.entry_for(name, names.len() == 1).map_err(|one| mistakes.push(one)).ok()
        });
        let entries = entries.map(str::to_owned).collect();
        if mistakes.is_empty() { Ok(entries) } else { Err(mistakes) }
    }

    fn options(&self) -> ContractOptions {
        ContractOptions {
            protocol: self.args.common.protocol,
            samples: self.args.samples.iter().map(PathBuf::from).collect(),
            tools: self.args.tools.clone(),
            ignored_resources: self.args.ignored_resources.clone(),
            named_lock: self.args.lock.clone().or_else(|| {
                self.args.common.config.as_ref().filter(|_| self.is_offline).map(|_| self.path.clone())
            }),
        }
    }

    fn begin(self, console: &Console) -> Result<Context, Mistake> {
        let inputs = [recordings::files_in(&self.options().samples)?, vec![self.path]].concat();
        Context::begin(self.args.common, console, self.config, &inputs, self.mask)
    }
}
