//! Which servers a run is about.

use std::{path::PathBuf, time::Duration};

use seatrial_client::{LoginHint, Part, Target};
use seatrial_report::{Outcome, ServerSummary};
use seatrial_shape::spelling::suggestion;
use seatrial_wire::{
    Revision,
    mask::{MASKED, Mask, sounds_secret},
};

use crate::{
    config::{Config, Configured, Definition, Environment},
    files::Mistake,
};

/// The name of a target that is given on the command line.
pub const UNNAMED: &str = "default";

/// What the command line says.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub config: Option<PathBuf>,
    pub names: Vec<String>,
    pub all: bool,
    /// A target of its own if it has a command or a URL, and options for any target either way.
    pub options: Definition,
    pub seed: Option<u64>,
    /// A target that a program has made, in place of all that.
    pub made: Option<Target>,
}

/// What a command does when the config has several servers and none is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Several {
    TakeAll,
    Refuse,
}

#[derive(Clone, Debug)]
pub struct Selected {
    pub target: Target,
    /// The words that name it to seatrial.
    words: Vec<String>,
}

impl Selection {
    /// Teaches `mask` the secrets of the servers that it returns.
    pub fn select(
        &self,
        config: &Config,
        several: Several,
        environment: &Environment,
        mask: &mut Mask,
    ) -> Result<Vec<Selected>, Vec<Mistake>> {
        environment.teach(mask);
        if let Some(target) = &self.made {
            return Ok(vec![target.clone().into()]);
        }
        let mut resolve = |name: &str, definition: &Definition, naming| {
            self.resolve(name, definition, naming, environment, mask)
        };
        let Definition { command, url, .. } = self.options.clone();
        if self.has_own_target() {
            if self.all || !self.names.is_empty() {
                return Err(Mistake::new(
                    "name a server from the config, or give a command or URL, but not both",
                )
                .into());
            }
            let mut naming: Vec<_> = url.iter().flat_map(|url| ["--url".into(), url.text.clone()]).collect();
            naming.extend(
                command
                    .first()
                    .map(|_| "--".into())
                    .into_iter()
                    .chain(command.iter().map(|word| word.text.clone())),
            );
            return Ok(vec![resolve(
                UNNAMED,
                &Definition { command, url, ..Definition::default() },
                naming,
            )?]);
        }
        let (mut selected, mut mistakes) = (Vec::new(), Vec::new());
        for server in self.configured(config, several)? {
            let naming = vec!["-s".into(), server.name.clone()];
            match server.definition.clone().and_then(|definition| resolve(&server.name, &definition, naming))
            {
                Ok(one) => selected.push(one),
                Err(more) => mistakes.extend(more),
            }
        }
        if let Some(usable) = selected.first().filter(|_| !mistakes.is_empty() && self.names.is_empty()) {
            mistakes.push(Mistake::new(format!(
                "nothing was run; to go on without those servers, name others, as in -s {}",
                usable.target.name
            )));
        }
        if mistakes.is_empty() { Ok(selected) } else { Err(mistakes) }
    }

    /// Whether the command line gives a command or a URL.
    pub fn has_own_target(&self) -> bool {
        !self.options.command.is_empty() || self.options.url.is_some() || self.made.is_some()
    }

    /// `naming` is the words that name the server to seatrial.
    pub(crate) fn resolve(
        &self,
        name: &str,
        definition: &Definition,
        naming: Vec<String>,
        environment: &Environment,
        mask: &mut Mask,
    ) -> Result<Selected, Vec<Mistake>> {
        let (definition, limits) = definition.clone().overlay(&self.options);
        let mut target = definition.resolve(name, limits, environment, mask)?;
        let words = [self.option_words(), naming].concat();
        if target.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            target.auth.login = LoginHint::Header;
        } else if !target.url.as_ref().is_some_and(|url| url.uses(&Part::Port)) {
            let naming = words.iter().map(String::as_str).filter(|word| *word != "--login");
            target.auth.login = LoginHint::Command(shell_line(naming, mask).into());
        }
        Ok(Selected { target, words })
    }

    /// The options that decide what a run finds, for a command that repeats it.
    fn option_words(&self) -> Vec<String> {
        let (options, timing) = (&self.options, self.options.timing);
        let seconds = |time: Duration| format!("{}s", time.as_secs_f64());
        let single = [
            ("--config", self.config.as_ref().map(|path| path.display().to_string())),
            ("--transport", options.transport.map(|transport| transport.word().to_owned())),
            ("--cwd", options.cwd.as_ref().map(|cwd| cwd.text.clone())),
            ("--timeout", timing.timeout.map(seconds)),
            ("--start-timeout", timing.start_timeout.map(seconds)),
            ("--stop-timeout", timing.stop_timeout.map(seconds)),
            ("--max-message-size", timing.max_message_bytes.map(|bytes| bytes.to_string())),
            ("--jobs", timing.jobs.map(|jobs| jobs.to_string())),
            ("--seed", self.seed.map(|seed| seed.to_string())),
        ];
        // A secret too short for the mask to know is still hidden by its name.
        let hidden =
            |name: &str, value: &str| if sounds_secret(name) { MASKED.to_owned() } else { value.to_owned() };
        let env =
            options.env.iter().map(|(name, value)| ("-e", format!("{name}={}", hidden(name, &value.text))));
        let headers = options
            .headers
            .iter()
            .map(|(name, value)| ("-H", format!("{name}: {}", hidden(name, &value.text))));
        let certificates = options.ca_certs.iter().map(|path| ("--ca-cert", path.text.clone()));
        let valued = single
            .into_iter()
            .filter_map(|(flag, value)| Some((flag, value?)))
            .chain(env)
            .chain(headers)
            .chain(certificates);
        let switches = [
            options.clean_env.map(|clean| if clean { "--clean-env" } else { "--inherit-env" }),
            options.keep_children.then_some("--keep-children"),
        ];
        valued
            .flat_map(|(flag, value)| [flag.to_owned(), value])
            .chain(options.auth.words())
            .chain(switches.into_iter().flatten().map(str::to_owned))
            .collect()
    }

    pub fn configured<'a>(
        &self,
        config: &'a Config,
        several: Several,
    ) -> Result<Vec<&'a Configured>, Mistake> {
        let Some(path) = config.path.as_ref().map(|path| path.display().to_string()) else {
            return Err(Mistake::new(match self.names.first() {
                Some(name) => format!("there is no seatrial.yaml here or above to find `{name}` in; name a file with --config"),
                None => "no server to talk to: give `-- COMMAND ARG…`, a URL, or --config FILE, or write a seatrial.yaml".into(),
            }));
        };
        let names: Vec<_> = config.servers.iter().map(|server| server.name.as_str()).collect();
        if let Some(unknown) =
            self.names.iter().find(|name| !names.contains(&name.as_str())).filter(|_| !names.is_empty())
        {
            let near = Some(suggestion(unknown, names.iter().copied())).filter(|near| !near.is_empty());
            let advice = near.unwrap_or_else(|| format!("; it has {}", names.join(", ")));
            return Err(Mistake::at(path, format!("there is no server `{unknown}`{advice}")));
        }
        let takes_enabled = self.all || self.names.is_empty();
        let is_chosen =
            |server: &&Configured| self.names.contains(&server.name) || takes_enabled && !server.disabled;
        let chosen: Vec<_> = config.servers.iter().filter(is_chosen).collect();
        match chosen.len() {
            0 if names.is_empty() => {
                Err(Mistake::at(path, "there are no servers in it, under `servers` or `mcpServers`"))
            }
            0 => Err(Mistake::at(path, "every server in it is disabled; name one with -s")),
            2.. if several == Several::Refuse => {
                let names: Vec<_> = chosen.iter().map(|server| server.name.as_str()).collect();
                Err(Mistake::new(format!(
                    "this command takes one server; choose among {} with -s",
                    names.join(", ")
                )))
            }
            _ => Ok(chosen),
        }
    }
}

impl From<Target> for Selected {
    fn from(target: Target) -> Self {
        Self { target, words: Vec::new() }
    }
}

impl Selected {
    /// Its entry in a report, before anything is known of it.
    pub fn summary(&self, mask: &Mask) -> ServerSummary {
        ServerSummary {
            name: self.target.name.clone(),
            target: self.describe(mask),
            transport: Some(self.target.first_transport()),
            revisions: Vec::new(),
            implementation: None,
            outcome: Outcome::NoVerdict,
            tested: Vec::new(),
        }
    }

    /// The files that its command names, such as its script or its binary, and its working folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let Some(launch) = &self.target.launch else { return Vec::new() };
        let folder = PathBuf::from(launch.cwd.as_ref().map_or_else(|| ".".into(), ToString::to_string));
        let named =
            [&launch.program].into_iter().chain(&launch.args).map(|word| folder.join(word.to_string()));
        named.filter(|path| path.is_file()).chain([folder.clone()]).collect()
    }

    /// Its URL, or else its command.
    fn describe(&self, mask: &Mask) -> String {
        match (&self.target.url, &self.target.launch) {
            (Some(url), _) => mask.text(&url.to_string()).into_owned(),
            (None, Some(launch)) => {
                shell_line([&launch.program].into_iter().chain(&launch.args).map(ToString::to_string), mask)
            }
            (None, None) => "a server in memory".into(),
        }
    }

    /// A line for a POSIX shell that runs `command` on this server.
    pub fn command_line(&self, command: &[&str], revision: Option<Revision>, mask: &Mask) -> String {
        let protocol = revision.into_iter().flat_map(|revision| ["--protocol", revision.as_str()]);
        let words = ["seatrial"].into_iter().chain(command.iter().copied()).chain(protocol);
        shell_line(words.map(str::to_owned).chain(self.words.clone()), mask)
    }
}

/// Masks first, since quoting can change how a secret is spelled.
pub fn shell_line(words: impl IntoIterator<Item = impl AsRef<str>>, mask: &Mask) -> String {
    words.into_iter().map(|word| shell_word(&mask.text(word.as_ref()))).collect::<Vec<_>>().join(" ")
}

pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:@=,+%".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
