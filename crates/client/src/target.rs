//! How to reach one server.

use std::{ffi::OsString, fmt, io, net::TcpListener, path::PathBuf, time::Duration};

use seatrial_wire::{Transport, json};
use tempfile::TempDir;

#[derive(Clone, Debug, Default)]
pub struct Target {
    pub name: String,
    pub launch: Option<Launch>,
    pub url: Option<Template>,
    pub headers: Vec<(String, Template)>,
    /// With `None`, a URL is tried as Streamable HTTP and then as HTTP+SSE.
    pub transport: Option<Transport>,
    /// PEM files to trust beside the system's certificates.
    pub certificates: Vec<Vec<u8>>,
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

    /// Whether a second copy can be started while one runs.
    pub fn allows_copies(&self) -> bool {
        self.launch.is_some()
            && self.limits.jobs > 1
            && self.url.as_ref().is_none_or(|url| url.uses(&Part::Port))
    }

    fn templates(&self) -> impl Iterator<Item = &Template> {
        let launch = self.launch.iter().flat_map(|launch| {
            let env = launch.env.iter().map(|(_, value)| value);
            [&launch.program].into_iter().chain(&launch.args).chain(env).chain(&launch.cwd)
        });
        launch.chain(&self.url).chain(self.headers.iter().map(|(_, value)| value))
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
}

impl Template {
    pub fn uses(&self, part: &Part) -> bool {
        self.0.contains(part)
    }

    pub fn fill(&self, port: &str, tmp: &str) -> String {
        let parts = self.0.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Port => port,
            Part::Tmp => tmp,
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
        f.write_str(&self.fill("{{port}}", "{{tmp}}"))
    }
}

/// What fills a target's templates for one start. The folder goes when this is dropped.
#[derive(Debug)]
pub(crate) struct Slots {
    port: u16,
    pub tmp: Option<TempDir>,
}

impl Slots {
    pub fn reserve(target: &Target) -> io::Result<Self> {
        let needs = |part: Part| target.templates().any(|template| template.uses(&part));
        let port = if needs(Part::Port) { TcpListener::bind("127.0.0.1:0")?.local_addr()?.port() } else { 0 };
        let tmp = needs(Part::Tmp).then(|| TempDir::with_prefix("seatrial-")).transpose()?;
        Ok(Self { port, tmp })
    }

    pub fn tmp_path(&self) -> Option<PathBuf> {
        self.tmp.as_ref().map(|folder| folder.path().to_owned())
    }

    pub fn fill(&self, template: &Template) -> String {
        template.fill(&self.port.to_string(), &self.tmp_path().unwrap_or_default().to_string_lossy())
    }
}
