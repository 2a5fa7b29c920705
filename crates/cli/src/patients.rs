//! What `health` and `monitor` are to probe: each server with its lock entry, its tests and its limits.

use std::{collections::HashMap, ops::RangeInclusive, path::PathBuf, sync::Arc};

use seatrial_engine::{
    Protocol,
    config::{Config, Environment, HealthSettings},
    contract::{Contract, Lockfile},
    files::Mistake,
    selection::{Selection, Several, UNNAMED},
    stable_hash,
    suite::{Choice, Plan, Shard, Suite},
};
use seatrial_jobs::health::{DEFAULT_DEADLINE, Patient};
use seatrial_shape::spelling::suggestion;
use seatrial_wire::mask::Mask;

use crate::{
    args::Probing,
    commands::stray_word,
    discovery::{Found, find_suites},
};

impl Probing {
    /// Puts a bare URL in its place.
    pub fn settle(&mut self) -> Result<(), Mistake> {
        self.common.take_url(&mut self.words, 0);
        match self.words.first() {
            Some(word) => Err(stray_word(word, "a suite is named with --suite; ")),
            None if self.common.protocol == Protocol::All => {
                Err(Mistake::new("a probe speaks one revision; name it, or leave --protocol out"))
            }
            None => Ok(()),
        }
    }
}

pub struct Ward<'a> {
    args: &'a Probing,
    config: &'a Config,
    selection: Selection,
    environment: Environment,
    /// Each server's name and settings.
    pub servers: Vec<(String, HealthSettings)>,
    /// Of all shards.
    is_alone: bool,
    lockfile: Option<Lockfile>,
    contracts: HashMap<String, Arc<Contract>>,
    suites: Vec<Suite>,
    /// For the suites of which only some lines were named.
    lines: HashMap<PathBuf, Vec<RangeInclusive<usize>>>,
}

/// Each file that was looked at, even if it is wrong or missing.
#[derive(Default)]
pub struct Inputs {
    pub files: Vec<PathBuf>,
    /// Where suites were looked for, and those that were found.
    search: Option<(Vec<String>, Vec<PathBuf>)>,
}

impl Inputs {
    pub fn has_other_suites(&self) -> bool {
        self.search
            .as_ref()
            .is_some_and(|(words, found)| find_suites(words).unwrap_or_default().files != *found)
    }
}

impl<'a> Ward<'a> {
    /// `options` are the command line's.
    pub fn new(
        args: &'a Probing,
        config: &'a Config,
        options: HealthSettings,
        shard: Option<Shard>,
        inputs: &mut Inputs,
    ) -> Result<Self, Vec<Mistake>> {
        let (selection, options) = (
            args.common.selection()?,
            HealthSettings {
                tags: Some(args.tags.clone()).filter(|tags| !tags.is_empty()),
                slow: args.slow,
                ..options
            },
        );
        let mut servers = vec![(UNNAMED.to_owned(), options.or(&config.health))];
        if !selection.has_own_target() {
            let settings =
                |own: Option<&HealthSettings>| options.or(own.unwrap_or(&options)).or(&config.health);
            let configured = selection.configured(config, Several::TakeAll)?.into_iter();
            let env_files =
                configured.clone().flat_map(|server| &server.definition).flat_map(|own| &own.env_files);
            inputs.files.extend(env_files.map(|file| config.folder().join(&file.text)));
            servers = configured
                .map(|server| {
                    (server.name.clone(), settings(server.definition.as_ref().ok().map(|own| &own.health)))
                })
                .collect();
        }
        let lock_path = args.lock.clone().unwrap_or_else(|| Lockfile::usual_path(config));
        inputs.files.extend((!args.no_lock).then(|| lock_path.clone()));
        let lockfile = (args.lock.is_some() || !args.no_lock && lock_path.exists())
            .then(|| Lockfile::load(&lock_path))
            .transpose()?;
        let contracts = lockfile
            .iter()
            .flat_map(|lockfile| &lockfile.servers)
            .map(|(name, contract)| (name.clone(), Arc::new(contract.clone())))
            .collect();
        let mut ward = Self {
            args,
            config,
            selection,
            environment: Environment::current(),
            is_alone: servers.len() == 1,
            servers,
            lockfile,
            contracts,
            suites: Vec::new(),
            lines: HashMap::new(),
        };
        ward.load_suites(inputs)?;
        ward.servers.retain(|(name, _)| {
            shard.is_none_or(|Shard { number, of }| (stable_hash(0, name) % of as u64) as usize + 1 == number)
        });
        Ok(ward)
    }

    /// A tag that no test has must not pass for tests that passed.
    fn load_suites(&mut self, inputs: &mut Inputs) -> Result<(), Vec<Mistake>> {
        let tags = || self.servers.iter().flat_map(|(_, settings)| settings.tags.iter().flatten());
        if tags().next().is_none() && self.args.suites.is_empty() {
            return Ok(());
        }
        let usual = Some(self.config.folder().display().to_string())
            .filter(|folder| !folder.is_empty() && self.args.suites.is_empty());
        let words = [self.args.suites.as_slice(), usual.as_slice()].concat();
        let found = find_suites(&words);
        inputs.search = Some((words, found.iter().flat_map(|found| found.files.clone()).collect()));
        let Found { files, lines, .. } = found?;
        self.lines = lines;
        inputs.files.extend(files.iter().cloned());
        self.suites = files.iter().map(|file| Suite::load(file)).collect::<Result<_, _>>()?;
        inputs.files.extend(self.suites.iter().map(Suite::snapshot_path));
        let known = || self.suites.iter().flat_map(Suite::tags);
        match tags().find(|tag| !known().any(|known| known == *tag)) {
            Some(tag) => Err(Mistake::new(format!(
                "no test that is not skipped has the tag `{tag}` in its `tags`{}",
                suggestion(tag, known().collect::<Vec<_>>())
            ))
            .into()),
            None => self.check_pairs(),
        }
    }

    /// Nor must a chosen test be for no server, or a server's own tags choose nothing.
    fn check_pairs(&self) -> Result<(), Vec<Mistake>> {
        if self.selection.has_own_target() {
            return Ok(());
        }
        let names = || self.config.servers.iter().map(|server| server.name.as_str());
        let is_wanted =
            |suite: &&Suite| self.servers.iter().any(|(_, settings)| self.chooses(settings, suite));
        let unknown =
            self.suites.iter().filter(is_wanted).flat_map(|suite| suite.unknown_servers(names().collect()));
        let mut mistakes: Vec<_> = unknown.collect();
        let has_tests = |(name, settings): &(String, HealthSettings)| {
            self.suites.iter().any(|suite| suite.is_for(name) && self.chooses(settings, suite))
        };
        let is_any_tested = self.servers.iter().any(has_tests);
        for server @ (name, settings) in &self.servers {
            let own = self
                .config
                .servers
                .iter()
                .find(|own| own.name == *name)
                .and_then(|own| own.definition.as_ref().ok());
            let has_own_tags = self.args.tags.is_empty() && own.is_some_and(|own| own.health.tags.is_some());
            let wants_tests = settings.tags.as_ref().is_none_or(|tags| !tags.is_empty());
            if mistakes.is_empty() && wants_tests && !has_tests(server) && (has_own_tags || !is_any_tested) {
                mistakes.push(Mistake::new(format!("none of the chosen tests is for `{name}`")));
            }
        }
        if mistakes.is_empty() { Ok(()) } else { Err(mistakes) }
    }

    fn chooses(&self, settings: &HealthSettings, suite: &Suite) -> bool {
        match &settings.tags {
            Some(tags) => suite.tags().any(|tag| tags.iter().any(|wanted| wanted == tag)),
            None => !self.args.suites.is_empty(),
        }
    }

    /// Teaches `mask` the secrets of this server and its tests.
    pub fn patient(
        &self,
        name: &str,
        settings: &HealthSettings,
        mask: &mut Mask,
    ) -> Result<Patient, Vec<Mistake>> {
        let selection = match self.selection.has_own_target() {
            true => self.selection.clone(),
            false => Selection { names: vec![name.to_owned()], all: false, ..self.selection.clone() },
        };
        let mut selected = selection.select(self.config, Several::Refuse, &self.environment, mask)?.remove(0);
        let (limits, is_running) = (&mut selected.target.limits, selected.target.launch.is_none());
        if is_running && selection.options.timing.start_timeout.is_none() {
            limits.start_timeout = limits.start_timeout.min(limits.timeout);
        }
        let entry = self.lockfile.as_ref().map(|lockfile| lockfile.entry_for(name, self.is_alone));
        let locked = match entry {
            Some(Ok(entry)) => Ok(self.contracts[entry].clone()),
            Some(Err(mistake)) if self.args.lock.is_some() && self.is_alone => return Err(mistake.into()),
            Some(Err(_)) => Err("the lockfile has no entry for it"),
            None if self.args.no_lock => Err("--no-lock"),
            None => Err("there is no lockfile"),
        };
        let deadline = settings.deadline.unwrap_or(DEFAULT_DEADLINE);
        Ok(Patient {
            tests: self.plan(name, settings, &selection, mask)?,
            selected,
            protocol: self.args.common.protocol,
            locked,
            deadline,
            is_start_counted: false,
            slow: settings.slow.unwrap_or(deadline / 2),
        })
    }

    fn plan(
        &self,
        name: &str,
        settings: &HealthSettings,
        selection: &Selection,
        mask: &mut Mask,
    ) -> Result<Option<Result<Plan, String>>, Vec<Mistake>> {
        let tags = match &settings.tags {
            Some(tags) if !tags.is_empty() => tags.clone(),
            None if !self.args.suites.is_empty() => Vec::new(),
            _ => return Ok(None),
        };
        let is_chosen = |suite: &&Suite| {
            (selection.has_own_target() || suite.is_for(name)) && self.chooses(settings, suite)
        };
        let suites = self
            .suites
            .iter()
            .filter(is_chosen)
            .map(|suite| Suite::load(suite.path()))
            .collect::<Result<Vec<_>, _>>()?;
        if suites.is_empty() {
            let why = format!("none of the chosen tests is for `{name}`");
            return if self.is_alone { Err(Mistake::new(why).into()) } else { Ok(Some(Err(why))) };
        }
        let choice = Choice {
            tags,
            lines: self.lines.clone(),
            protocol: self.args.common.protocol,
            ..Choice::default()
        };
        let mut plan = Plan::new(suites, &choice, (self.config, selection), &self.environment, mask)?;
        self.lockfile.iter().for_each(|lockfile| plan.hold_to(lockfile));
        Ok(Some(Ok(plan)))
    }
}
