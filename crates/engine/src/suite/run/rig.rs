//! One running server, with its fake APIs and all that watches it.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    io,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use seatrial_client::{Ending, OpenOptions, Part, Server, Session, Target, Template, Unopened, Wanted};
use seatrial_rules::{Depth, Passive};
use seatrial_shape::template::{Scope, Text};
use seatrial_wire::{Closing, ConnectionInfo, Frame, Observer, Revision, Tap, Transport, text};
use serde_json::{Value, json};
use url::Url;

use super::{super::plan::targets::Guise, Runner, Unit, host::Scripted, pace::Pace, trial::Verdict};
use crate::{
    diagnosis::without_colour,
    files,
    suite::{model::Test, upstream::Fakes},
};

const LOG_LINES: usize = 30;

pub(super) struct Rig {
    pub server: Server,
    pub host: Arc<Scripted>,
    pub passive: Passive,
    pub fakes: Fakes,
    /// `None` before the first start, and after a crash or hang.
    pub session: Option<Session>,
    /// What the file's setup has saved, and the variables that are built in.
    pub scope: Arc<Scope<'static>>,
    pub preparation: Preparation,
    pub tools: Mutex<Tools>,
    pub pace: Pace,
    /// The line of the first test that may have changed the server's state.
    pub first_writer: Mutex<Option<usize>>,
    /// Counts what was seen to go wrong that any request under way may have caused.
    disturbances: AtomicUsize,
    pub wanted: Wanted,
    observer: Option<Arc<dyn Observer>>,
    roots: Vec<Text>,
    log: Log,
}

/// Of the file's `setup`.
pub(super) enum Preparation {
    Due,
    Done,
    /// It ran on a server that has crashed or hung since, so the file's teardown is still owed.
    Lost,
    Failed(Box<Verdict>),
}

#[derive(Default)]
pub(super) struct Tools {
    /// Of those that the suite calls.
    pub input_schemas: HashMap<String, Value>,
    pub read_only: HashSet<String>,
}

type Log = Arc<Mutex<VecDeque<String>>>;

impl Rig {
    /// `own` is the test that has this server to itself.
    pub fn new(
        runner: &Runner<'_>,
        unit: &Unit<'_>,
        mut target: Target,
        own: Option<&Test>,
    ) -> io::Result<Self> {
        let host = Arc::new(Scripted::new(unit.suite.offers(own)));
        let mut scope = Scope::default();
        scope.set("env", runner.plan.variables.clone().into());
        let hearer = host.clone();
        let fakes = Fakes::listen(&unit.pairing.targets.upstreams, &scope, move |request| {
            hearer.saw_upstream(request)
        })?;
        scope.set("upstream", fakes.urls.clone().into());
        point_at(&fakes, &mut target);
        let roots =
            own.and_then(|test| test.surroundings.roots.as_ref()).or(unit.suite.surroundings.roots.as_ref());
        Ok(Self {
            server: runner.openings.server(&target.name).with_target(target),
            host,
            passive: Passive::new(Depth::Messages),
            fakes,
            session: None,
            scope: Arc::new(scope),
            preparation: Preparation::Due,
            tools: Mutex::default(),
            pace: Pace::default(),
            first_writer: Mutex::default(),
            disturbances: AtomicUsize::new(0),
            wanted: unit.protocol.first(),
            observer: runner.observer.clone(),
            roots: roots.cloned().unwrap_or_default(),
            log: Log::default(),
        })
    }

    /// Roots that are paths are relative to `suite`.
    pub async fn open(&mut self, suite: &Path) -> Result<&Session, Box<Unopened>> {
        self.host.roots.send_replace(None);
        let session = self.server.open(&self.options(self.wanted)).await?;
        let mut scope = self.scope.detached();
        session.tmp().iter().for_each(|tmp| scope.set("tmp", tmp.to_string_lossy().into()));
        let roots = self.roots.iter().map(|root| root_at(&root.fill(&scope).unwrap_or_default(), suite));
        self.host.roots.send_replace(Some(roots.collect()));
        (self.scope, self.first_writer) = (Arc::new(scope), Mutex::default());
        Ok(self.session.insert(session))
    }

    /// A second session with the running server, perhaps under other headers.
    pub async fn open_guest(&self, host: &Session, guise: Option<&Guise>) -> Result<Session, Box<Unopened>> {
        let mut target = Target {
            launch: None,
            url: host.url().map(Template::from),
            transport: Some(host.transport()),
            files: None,
            ..guise.map_or_else(|| Target::clone(&self.server.target), |guise| guise.on(&self.server.target))
        };
        point_at(&self.fakes, &mut target);
        self.server.with_target(target).open(&self.options(Wanted::Exactly(host.revision()))).await
    }

    pub async fn close_session(&mut self) -> Ending {
        match self.session.take() {
            Some(session) => session.close().await,
            None => Ending::default(),
        }
    }

    /// Notes that the server has crashed or hung.
    pub fn lose(&mut self) {
        if matches!(self.preparation, Preparation::Done) {
            self.preparation = Preparation::Lost;
        }
    }

    fn options(&self, wanted: Wanted) -> OpenOptions {
        let own = || Arc::new(Witness { inner: self.passive.clone(), log: self.log.clone() }) as _;
        let observer = self.observer.clone().unwrap_or_else(own);
        OpenOptions { wanted, host: self.host.clone(), observer: Some(observer), ..OpenOptions::default() }
    }

    /// The end of what the server has logged since the last call.
    pub fn take_log(&self) -> Vec<String> {
        self.log.lock().drain(..).collect()
    }

    pub fn disturb(&self) {
        self.disturbances.fetch_add(1, Relaxed);
    }

    pub fn disturbances(&self) -> usize {
        self.disturbances.load(Relaxed)
    }
}

fn point_at(fakes: &Fakes, target: &mut Target) {
    for part in target.templates_mut().flat_map(|template| &mut template.0) {
        if let Part::Upstream(name) = part {
            *part = Part::Text(fakes.urls.get(name).and_then(Value::as_str).unwrap_or_default().to_owned());
        }
    }
}

fn root_at(given: &str, suite: &Path) -> Value {
    let folder = files::resolved(&files::folder_of(suite).join(given));
    match Url::from_file_path(&folder).ok().filter(|_| !given.contains("://")) {
        Some(uri) => {
            json!({"uri": uri.as_str(), "name": folder.file_name().unwrap_or_default().to_string_lossy()})
        }
        None => json!({"uri": given}),
    }
}

/// The passive rules, and beside them the end of the server's log.
struct Witness<T> {
    inner: T,
    log: Log,
}

impl Observer for Witness<Passive> {
    fn opened(&self, connection: &ConnectionInfo) -> Box<dyn Tap> {
        Box::new(Witness { inner: self.inner.opened(connection), log: self.log.clone() })
    }
}

impl Tap for Witness<Box<dyn Tap>> {
    fn frame(&mut self, frame: &Frame) {
        self.inner.frame(frame);
    }

    fn stderr(&mut self, line: &[u8]) {
        let mut log = self.log.lock();
        if log.len() == LOG_LINES {
            log.pop_front();
        }
        log.extend((!line.is_empty()).then(|| without_colour(&text::excerpt(line))));
    }

    fn settled(&mut self, transport: Transport, revision: Revision) {
        self.inner.settled(transport, revision);
    }

    fn closed(&mut self, closing: &Closing) {
        self.inner.closed(closing);
    }
}
