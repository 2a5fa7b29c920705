//! Setting up a run from the common options, and winding it up.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use seatrial_client::{Client, process::Supervision};
use seatrial_engine::{
    Run,
    config::{Config, Environment},
    files::Mistake,
    selection::{Selected, Several},
};
use seatrial_jobs::oauth::Keyring;
use seatrial_report::{Report, TextOptions};
use seatrial_rules::Severity;
use seatrial_wire::{Observer, mask::Mask};

use crate::{
    args::Common,
    exit::Exit,
    interruption::Cause,
    output::{Console, Echo, Live, Recorder, reports},
};

pub fn find_config(named: Option<&Path>) -> Result<Config, Vec<Mistake>> {
    let folder = std::env::current_dir()
        .map_err(|error| Mistake::new(format!("the working folder cannot be used: {error}")))?;
    Config::find(named, &folder)
}

pub struct Context {
    pub common: Common,
    pub console: Console,
    pub run: Run,
    pub servers: Vec<Selected>,
    pub keyring: Arc<Keyring>,
    recorder: Option<Recorder>,
    started: Instant,
}

impl Context {
    /// Prints what a server sent, as it is but for any token of ours in it.
    pub async fn relay(&self, styled: String) {
        self.console.print(self.run.mask.without_learned(styled)).await;
    }

    /// Every mistake is found before any file is written or any server started. `mask` holds what is known to be secret.
    pub fn new(
        common: Common,
        console: &Console,
        several: Several,
        mask: Mask,
    ) -> Result<Self, Vec<Mistake>> {
        Self::with_inputs(common, console, several, &[], mask)
    }

    pub fn with_inputs(
        common: Common,
        console: &Console,
        several: Several,
        inputs: &[PathBuf],
        mut mask: Mask,
    ) -> Result<Self, Vec<Mistake>> {
        let config = find_config(common.config.as_deref())?;
        let servers = common.selection()?.select(&config, several, &Environment::current(), &mut mask)?;
        if servers.iter().all(|server| server.target.url.is_none() && !server.target.headers.is_empty()) {
            console.warn("headers are not sent over stdio; a variable is set with -e NAME=value");
        }
        if servers.iter().all(|server| server.target.url.is_none())
            && !common.credentials.settings()?.0.is_empty()
        {
            console.warn("OAuth is for servers with a URL; over stdio, a secret is set with -e NAME=value");
        }
        Ok(Self { servers, ..Self::begin(common, console, config, inputs, mask)? })
    }

    /// For a command that chooses its own servers. `inputs` are the files that no output may replace.
    pub fn begin(
        common: Common,
        console: &Console,
        config: Config,
        inputs: &[PathBuf],
        mask: Mask,
    ) -> Result<Self, Mistake> {
        Self::begin_with(common, console, config, inputs, mask, false)
    }

    /// With `passes_stderr_on`, what a server logs goes to our stderr, where its host expects it.
    pub fn begin_with(
        common: Common,
        console: &Console,
        config: Config,
        inputs: &[PathBuf],
        mask: Mask,
        passes_stderr_on: bool,
    ) -> Result<Self, Mistake> {
        let (started, inputs) = (Instant::now(), [inputs, config.path.as_slice()].concat());
        reports::prepare(&common.reports, common.record.as_ref(), &inputs, common.format)?;
        config.remarks.iter().for_each(|remark| console.warn(&remark.to_string()));
        let mask = Arc::new(mask);
        let recorder = common.record.as_deref().map(|path| Recorder::create(path, &mask)).transpose()?;
        let live = common.verbose.then(|| Arc::new(Live::new(console, &mask)) as Arc<dyn Observer>);
        let live = live.or_else(|| passes_stderr_on.then(|| Echo::observer(console, &mask)));
        let observers = recorder.iter().map(|recorder| Arc::new(recorder.clone()) as _).chain(live).collect();
        console.interruption.watch(common.deadline);
        let keyring = Keyring::new(Environment::current(), mask.clone(), console.progress(&mask));
        let run = Run {
            client: Client::with_keyring(Supervision::by_this_program(), observers, Some(keyring.clone())),
            policy: config.policy,
            fail_on: common.fail_on.unwrap_or(Severity::Error),
            seed: common.seed.unwrap_or_default(),
            listener: console.progress(&mask),
            stop: console.interruption.token.clone(),
            mask,
        };
        Ok(Self { common, console: console.clone(), run, servers: Vec::new(), keyring, recorder, started })
    }

    pub fn stop_when_stdin_closes(&self) {
        let stop = self.run.stop.clone();
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            stop.cancel();
        });
    }

    /// Stops every server, and only then concludes and writes the reports.
    pub async fn finish(&self, report: &mut Report, options: TextOptions) -> Exit {
        self.finish_as(report, options, true).await
    }

    /// Without `has_own_end`, a signal or the deadline is how the run was meant to end.
    pub async fn finish_as(&self, report: &mut Report, options: TextOptions, has_own_end: bool) -> Exit {
        let cause = self.console.interruption.cause();
        if cause.is_some() {
            self.console.status("stopping…");
        }
        self.run.client.shut_down().await;
        self.console.status("");
        report.conclude(self.started.elapsed(), cause.filter(|_| has_own_end).map(|cause| cause.to_string()));
        let mut mistakes = Vec::new();
        for request in &self.common.reports {
            mistakes.extend(reports::write(request, report, options, &self.console).await.err());
        }
        if let Some(recorder) = &self.recorder {
            mistakes.extend(recorder.finish(&self.console).await.err());
        }
        mistakes.iter().for_each(|mistake| self.console.error(&mistake.to_string()));
        match self.console.interruption.cause() {
            Some(Cause::Signal(number)) => Exit::signalled(number),
            _ if !mistakes.is_empty() && report.ok => Exit::MISTAKE,
            _ => report.outcome.into(),
        }
    }
}
