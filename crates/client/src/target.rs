//! How to reach one server.

use std::{borrow::Cow, ffi::OsString, fmt, fs, io, path::PathBuf, time::Duration};

use seatrial_wire::{Transport, json};
use tempfile::TempDir;

use crate::{credentials::Auth, in_memory::InMemory, port::Port};

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub name: String,
    pub launch: Option<Launch>,
    /// In place of a command and a URL.
    pub in_memory: Option<InMemory>,
    pub url: Option<Template>,
    pub headers: Vec<(String, Template)>,
    pub auth: Auth,
    /// With `None`, a URL is tried as Streamable HTTP and then as HTTP+SSE.
    pub transport: Option<Transport>,
    /// PEM files to trust beside the system's certificates.
    pub certificates: Vec<Vec<u8>>,
    /// What `{{tmp}}` holds at each start, by relative path; `None` is a folder. With `Some`, it exists even if unused.
    pub files: Option<Vec<(PathBuf, Option<Template>)>>,
    pub limits: Limits,
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub program: Template,
    pub args: Vec<Template>,
    /// The part of our own environment that the server gets.
    pub inherited: Vec<(OsString, OsString)>,
    pub env: Vec<(String, Template)>,
    pub cwd: Option<Template>,
    /// Spares a daemon that the server starts on purpose.
    pub keep_children: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For one request.
    pub timeout: Duration,
    /// From the start of a process or connection to the end of the opening exchange.
    pub start_timeout: Duration,
    /// For each wait while stopping a process.
    pub stop_timeout: Duration,
    pub max_message_bytes: usize,
    /// How many copies of the server may run at once.
    pub jobs: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            start_timeout: Duration::from_secs(60),
            stop_timeout: Duration::from_secs(2),
            max_message_bytes: json::DEFAULT_MAX_BYTES,
            jobs: 4,
        }
    }
}

impl Target {
    /// The one to try first.
    pub fn first_transport(&self) -> Transport {
        self.transport.unwrap_or(if self.url.is_some() { Transport::Http } else { Transport::Stdio })
    }

    /// Whether each connection has a new server.
    pub fn is_started_by_us(&self) -> bool {
        self.launch.is_some() || self.in_memory.is_some()
    }

    /// Whether a second copy can be started while one runs.
    pub fn allows_copies(&self) -> bool {
        self.is_started_by_us()
            && self.limits.jobs > 1
            && self.url.as_ref().is_none_or(|url| url.uses(&Part::Port))
    }

    /// For a server that is running at `url`. The names are in lower case.
    pub fn headers_for(&self, url: &url::Url) -> Vec<(String, String)> {
        let port = url.port_or_known_default().unwrap_or_default().to_string();
        self.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.fill(&port, ""))).collect()
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let launch = self.launch.iter().flat_map(|launch| {
            let env = launch.env.iter().map(|(_, value)| value);
            [&launch.program].into_iter().chain(&launch.args).chain(env).chain(&launch.cwd)
        });
        let files = self.files.iter().flatten().flat_map(|(_, content)| content);
        launch.chain(&self.url).chain(self.headers.iter().map(|(_, value)| value)).chain(files)
    }

    pub fn templates_mut(&mut self) -> impl Iterator<Item = &mut Template> {
        let launch = self.launch.iter_mut().flat_map(|launch| {
            let env = launch.env.iter_mut().map(|(_, value)| value);
            [&mut launch.program].into_iter().chain(&mut launch.args).chain(env).chain(&mut launch.cwd)
        });
        let files = self.files.iter_mut().flatten().flat_map(|(_, content)| content);
        launch.chain(&mut self.url).chain(self.headers.iter_mut().map(|(_, value)| value)).chain(files)
    }
}

/// Text with gaps that are filled anew for each start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// A free port.
    Port,
    /// An empty folder.
    Tmp,
    /// The URL of a suite's fake API. Where no suite has put one in its place, a URL that leads nowhere.
    Upstream(String),
}

impl Template {
    pub fn uses(&self, part: &Part) -> bool {
        self.0.contains(part)
    }

    pub fn fill(&self, port: &str, tmp: &str) -> String {
        let parts = self.0.iter().map(|part| match part {
            Part::Text(text) => Cow::from(text),
            Part::Port => port.into(),
            Part::Tmp => tmp.into(),
            Part::Upstream(_) => "http://upstream.invalid".into(),
        });
        parts.collect()
    }
}

impl From<&str> for Template {
    fn from(text: &str) -> Self {
        Self(vec![Part::Text(text.to_owned())])
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Text(text) => f.write_str(text),
            Part::Port => f.write_str("{{port}}"),
            Part::Tmp => f.write_str("{{tmp}}"),
            Part::Upstream(name) => write!(f, "{{{{upstream.{name}}}}}"),
        })
    }
}

/// What fills a target's templates for one start. The port and the folder go when this is dropped.
#[derive(Debug, Default)]
pub(crate) struct Slots {
    port: Option<Port>,
    pub tmp: Option<TempDir>,
}

impl Slots {
    pub fn reserve(target: &Target) -> io::Result<Self> {
        let needs = |part: Part| target.templates().any(|template| template.uses(&part));
        let port = needs(Part::Port).then(Port::claim).transpose()?;
        let needs_tmp = needs(Part::Tmp) || target.files.is_some();
        let slots = Self { port, tmp: needs_tmp.then(|| TempDir::with_prefix("seatrial-")).transpose()? };
        for (name, content) in target.files.iter().flatten() {
            let path = slots.tmp_path().unwrap_or_default().join(name);
            fs::create_dir_all(path.parent().filter(|_| content.is_some()).unwrap_or(&path))?;
            content.iter().try_for_each(|content| fs::write(&path, slots.fill(content)))?;
        }
        Ok(slots)
    }

    pub fn tmp_path(&self) -> Option<PathBuf> {
        self.tmp.as_ref().map(|folder| folder.path().to_owned())
    }

    pub fn fill(&self, template: &Template) -> String {
        let port = self.port.as_ref().map_or(0, |port| port.number);
        template.fill(&port.to_string(), &self.tmp_path().unwrap_or_default().to_string_lossy())
    }
}
