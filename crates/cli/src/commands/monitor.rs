//! `seatrial monitor`

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use seatrial_client::{Client, process::Supervision};
use seatrial_engine::{
    Run,
    config::{Config, Environment, HealthSettings},
    files::{Mistake, folder_of, resolved},
};
use seatrial_report::{Event, Listener};
use seatrial_serve::{
    history,
    monitor::{self, DEFAULT_ALERT_AFTER, DEFAULT_EVERY, Options, Source, Watched, Watchlist},
};
use seatrial_wire::{Observer, mask::Mask};

use super::Ran;
use crate::{
    args::Monitor,
    context::{Context, find_config},
    exit::Exit,
    interruption::Cause,
    output::{Console, Live},
    patients::{Inputs, Ward},
};

/// Searching a folder for new suites costs more than looking at the known files.
const LOOKS_PER_SEARCH: usize = 8;

type Stamps = Vec<Option<(SystemTime, u64, PathBuf)>>;

/// The user's files, and how they stood when they were read.
struct Files<'a> {
    args: &'a Monitor,
    context: &'a Context,
    config_path: Option<PathBuf>,
    inputs: Inputs,
    looks: usize,
    read_at: Stamps,
    /// At the last look. A file is read only once it has stopped changing.
    seen: Stamps,
}

pub async fn run(mut args: Monitor, console: &Console) -> Ran {
    args.probing.settle()?;
    let common = &args.probing.common;
    if common.credentials.login || !args.once && !common.reports.is_empty() || common.record.is_some() {
        return Err(Mistake::new("a monitor takes no --login or --record, and --report only with --once; `seatrial health` takes them all").into());
    }
    let config = find_config(common.config.as_deref())?;
    let (config_path, db) =
        (config.path.clone(), args.db.clone().unwrap_or_else(|| config.folder().join(history::FILE_NAME)));
    let mut mask = Mask::default();
    Environment::current().teach(&mut mask);
    let context = Context::begin(common.clone(), console, config, std::slice::from_ref(&db), mask)?;
    let mut files = Files {
        args: &args,
        context: &context,
        config_path,
        inputs: Inputs::default(),
        looks: 0,
        read_at: Vec::new(),
        seen: Vec::new(),
    };
    let watchlist = files.read()?;
    if watchlist.recipients.is_empty() && args.listen.is_none() && !args.once {
        console.note("alerts go only to this log; --webhook and --alert-command send them somewhere");
    }
    if watchlist.servers.is_empty() {
        console.note("no server falls to this shard");
    }
    let options = Options {
        db,
        retention: args.retention,
        listen: args.listen.map(|address| (address, args.allowed_hosts.clone())),
    };
    let monitor = monitor::Monitor::open(
        options,
        log(console, &context.run.mask, args.once),
        context.run.stop.clone(),
    )?;
    if args.once {
        let reports = monitor.once(watchlist).await;
        return Ok(if reports.is_empty() {
            Exit::PASSED
        } else {
            super::health::finish(&context, reports, false).await
        });
    }
    monitor.run(watchlist, files).await;
    context.run.client.shut_down().await;
    Ok(match console.interruption.cause() {
        Some(Cause::Signal(number)) => Exit::signalled(number),
        _ => Exit::PASSED,
    })
}

fn log(console: &Console, mask: &Arc<Mask>, is_once: bool) -> Listener {
    let (console, mask) = (console.clone(), mask.clone());
    Arc::new(move |event| {
        let Event::Said { line } = event else { return };
        let time = if is_once {
            String::new()
        } else {
            jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S ").to_string()
        };
        console.note(&format!("{time}{}", mask.text(line)));
    })
}

/// With where a link leads, since that is all that changes in a Kubernetes volume.
fn stamp(path: &Path) -> Option<(SystemTime, u64, PathBuf)> {
    let about = fs::metadata(path).ok()?;
    Some((about.modified().ok()?, about.len(), resolved(path)))
}

impl Files<'_> {
    fn stamps(&self) -> Stamps {
        self.inputs.files.iter().map(|path| stamp(path)).collect()
    }

    fn read(&mut self) -> Result<Watchlist, Vec<Mistake>> {
        let (mut inputs, first) = (Inputs::default(), self.config_path.as_deref().map(stamp));
        inputs.files.extend(self.config_path.clone());
        let config =
            self.config_path.as_deref().map_or(Ok(Config::default()), |path| find_config(Some(path)));
        let watchlist = config.and_then(|config| self.watchlist(&config, &mut inputs));
        self.inputs = inputs;
        // The config may have changed again while it was being read.
        self.read_at = first
            .into_iter()
            .chain(self.stamps().into_iter().skip(usize::from(self.config_path.is_some())))
            .collect();
        watchlist
    }

    fn watchlist(&self, config: &Config, inputs: &mut Inputs) -> Result<Watchlist, Vec<Mistake>> {
        let Self { args, context: Context { run, console, keyring, .. }, .. } = self;
        let options = HealthSettings {
            deadline: args.probe_deadline,
            every: args.every,
            alert_after: args.alert_after,
            ..HealthSettings::default()
        };
        let ward = Ward::new(&args.probing, config, options, args.shard, inputs)?;
        let watch = |(name, settings): &(String, HealthSettings)| {
            // The copy shares the tokens that are learned as the run goes.
            let mut mask = Mask::clone(&run.mask);
            let (patient, mask) = (ward.patient(name, settings, &mut mask)?, Arc::new(mask));
            let live =
                args.probing.common.verbose.then(|| Arc::new(Live::new(console, &mask)) as Arc<dyn Observer>);
            let client = Client::with_keyring(
                Supervision::by_this_program(),
                live.into_iter().collect(),
                Some(keyring.clone()),
            );
            Ok::<_, Vec<Mistake>>(Watched {
                run: Run {
                    client,
                    mask,
                    policy: config.policy.clone(),
                    listener: Arc::new(|_| {}),
                    ..run.clone()
                },
                patient,
                every: settings.every.unwrap_or(DEFAULT_EVERY),
                alert_after: settings.alert_after.unwrap_or(DEFAULT_ALERT_AFTER),
            })
        };
        let alerts = config.alerts.clone().overlay(&args.webhooks, args.alert_command.as_deref())?;
        let recipients = alerts.resolve(
            config.path.as_deref().map(|path| resolved(folder_of(path))),
            &Environment::current(),
            &run.mask,
        )?;
        Ok(Watchlist { servers: ward.servers.iter().map(watch).collect::<Result<_, _>>()?, recipients })
    }
}

impl Source for Files<'_> {
    fn reload(&mut self) -> Option<Result<Watchlist, Vec<Mistake>>> {
        let stamps = self.stamps();
        let before = std::mem::replace(&mut self.seen, stamps);
        self.looks += 1;
        let has_other_suites =
            || self.looks.is_multiple_of(LOOKS_PER_SEARCH) && self.inputs.has_other_suites();
        (self.seen == before && (self.seen != self.read_at || has_other_suites())).then(|| self.read())
    }
}
