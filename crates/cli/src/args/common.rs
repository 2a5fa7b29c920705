//! The options of every command that talks to a server.

use std::{
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, ValueEnum};
use seatrial_engine::{
    Protocol,
    config::{Definition, Setting, Timing},
    files::Mistake,
    selection::Selection,
    units,
};
use seatrial_report::{Report, TextOptions, render_text};
use seatrial_rules::Severity;
use seatrial_wire::Transport;

pub(super) const REPORT_HELP: &str = "Also write a report: json, text, junit, markdown, html, github or sarif (repeatable). `github` alone, or a PATH of -, is stdout";

#[derive(Clone, Debug, Args)]
// The global --color is there first, and would put its heading above all others in the help.
#[command(mut_arg("color", |moved_to_the_end| moved_to_the_end))]
pub struct Common {
    /// The server's URL
    #[arg(short, long, help_heading = "Server")]
    url: Option<String>,
    /// A server from the config (repeatable)
    #[arg(short, long = "server", value_name = "NAME", help_heading = "Server")]
    servers: Vec<String>,
    /// Every server in the config
    #[arg(long, help_heading = "Server")]
    all: bool,
    /// A seatrial.yaml, or a host's own JSON or TOML config
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    pub config: Option<PathBuf>,
    /// auto, all (for check, test, lock and diff), or a revision such as 2025-11-25
    #[arg(long, default_value = "auto", value_name = "REVISION", help_heading = "Server")]
    pub protocol: Protocol,
    /// Use only this transport
    #[arg(short, long, help_heading = "Server")]
    transport: Option<TransportName>,
    /// Set a variable for the server (repeatable)
    #[arg(short, long, value_name = "K=V", help_heading = "Server")]
    env: Vec<String>,
    /// Give the server only the few variables that hosts pass on
    #[arg(long, help_heading = "Server")]
    clean_env: bool,
    /// Give the server our whole environment, even if it is from a host's config
    #[arg(long, conflicts_with = "clean_env", help_heading = "Server")]
    inherit_env: bool,
    /// The server's working folder
    #[arg(long, value_name = "FOLDER", help_heading = "Server")]
    cwd: Option<String>,
    /// Spare a daemon that the server starts on purpose
    #[arg(long, help_heading = "Server")]
    keep_children: bool,
    /// Send an HTTP header (repeatable)
    #[arg(short = 'H', long = "header", value_name = "'K: V'", help_heading = "Server")]
    headers: Vec<String>,
    /// Also trust the certificates in this PEM file (repeatable)
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    ca_cert: Vec<String>,
    /// The server's program and its arguments, run without a shell
    #[arg(last = true, value_name = "COMMAND", help_heading = "Server")]
    command: Vec<String>,

    /// For one request: 500ms, 2s, 1m, or seconds [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = "Limits")]
    timeout: Option<Duration>,
    /// For the server to start and answer [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = "Limits")]
    start_timeout: Option<Duration>,
    /// For the server to exit after its stdin closes, and again after SIGTERM [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = "Limits")]
    stop_timeout: Option<Duration>,
    /// For the whole run
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = "Limits")]
    pub deadline: Option<Duration>,
    /// For one message from the server [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size, help_heading = "Limits")]
    max_message_size: Option<usize>,
    /// Copies of the server that may run at once [default: 4, or for test the number of cores if that is more]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Limits")]
    pub jobs: Option<u16>,

    /// What to print on stdout
    #[arg(long, default_value = "text", help_heading = "Output")]
    pub format: Format,
    #[arg(long = "report", value_name = "KIND=PATH", value_parser = report_request, help = REPORT_HELP, help_heading = "Output")]
    pub reports: Vec<ReportRequest>,
    /// Fail on a finding of this severity or graver: error, warning or note [default for check, test, diff and eval: error]
    #[arg(long, value_name = "SEVERITY", help_heading = "Output")]
    pub fail_on: Option<Severity>,
    /// Write all traffic to this file as JSON Lines, with secrets masked
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub record: Option<PathBuf>,
    /// Show the traffic and the server's stderr live
    #[arg(short, long, help_heading = "Output")]
    pub verbose: bool,
    /// Decides whatever is left to chance, such as which resources check reads, or the order of --shuffle
    #[arg(long, value_name = "N", help_heading = "Output")]
    pub seed: Option<u64>,

    #[command(flatten)]
    pub credentials: super::auth::Credentials,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

impl Format {
    pub fn render(self, report: &Report, options: TextOptions) -> String {
        match self {
            Self::Text => render_text(report, options),
            Self::Json => report.to_json(),
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum TransportName {
    Stdio,
    Http,
    Sse,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum ReportKind {
    Json,
    Text,
    Junit,
    #[value(alias = "md")]
    Markdown,
    Github,
    Sarif,
    Html,
}

#[derive(Clone, Debug)]
pub struct ReportRequest {
    pub kind: ReportKind,
    pub path: PathBuf,
}

impl ReportRequest {
    pub fn is_for_stdout(&self) -> bool {
        self.path.as_os_str() == "-"
    }
}

pub(super) fn report_request(text: &str) -> Result<ReportRequest, String> {
    let (kind, path) = text
        .split_once('=')
        .or((text == "github").then_some((text, "-")))
        .filter(|(_, path)| !path.is_empty())
        .ok_or("expected KIND=PATH, such as json=report.json")?;
    let kind = ReportKind::from_str(kind, true)
        .map_err(|_| "the kinds are json, text, junit, markdown, html, github and sarif")?;
    Ok(ReportRequest { kind, path: path.into() })
}

/// The mistake does not repeat the word, which may hold a secret.
pub fn settings(words: &[String], separator: char, usage: &str) -> Result<Vec<(String, Setting)>, Mistake> {
    let pair = |word: &String| {
        let (name, value) = word.split_once(separator).ok_or_else(|| Mistake::new(usage))?;
        Ok((name.trim().to_owned(), Setting::typed(if separator == ':' { value.trim() } else { value })))
    };
    words.iter().map(pair).collect()
}

impl Common {
    /// Takes a bare URL out of a command's words, as long as `others` are left.
    pub fn take_url(&mut self, words: &mut Vec<String>, others: usize) {
        let is_url = |word: &String| {
            ["http://", "https://"].iter().any(|scheme| word.to_lowercase().starts_with(scheme))
        };
        if self.url.is_none()
            && words.len() > others
            && let Some(at) = words.iter().position(is_url)
        {
            self.url = Some(words.remove(at));
        }
    }

    /// Takes out the words after `-e` and `-H` that are a file or a URL instead.
    pub fn take_non_settings(&mut self) -> Vec<String> {
        let is_other = |word: &str, separator| {
            word.starts_with("http://")
                || word.starts_with("https://")
                || !word.contains(separator)
                || Path::new(word).is_file()
        };
        // The first word after the option is its own, whatever it is.
        let mut others: Vec<_> =
            self.env.extract_if(self.env.len().min(1).., |word| is_other(word, '=')).collect();
        others.extend(self.headers.extract_if(self.headers.len().min(1).., |word| is_other(word, ':')));
        others
    }

    pub fn set_command(&mut self, command: Vec<String>) {
        self.command = command;
    }

    /// Where none was given, it is one that is short enough to type again.
    pub fn settle_seed(&mut self) -> u64 {
        *self.seed.get_or_insert_with(|| RandomState::new().hash_one(()) % 1_000_000 + 1)
    }

    pub fn selection(&self) -> Result<Selection, Mistake> {
        let options = Definition {
            command: self.command.iter().map(Setting::typed).collect(),
            env: settings(&self.env, '=', "--env takes NAME=value")?,
            clean_env: (self.clean_env || self.inherit_env).then_some(self.clean_env),
            cwd: self.cwd.as_ref().map(Setting::typed),
            keep_children: self.keep_children,
            url: self.url.as_ref().map(Setting::typed),
            headers: settings(&self.headers, ':', "--header takes 'Name: value'")?,
            auth: self.credentials.settings()?,
            transport: self.transport.map(|name| match name {
                TransportName::Stdio => Transport::Stdio,
                TransportName::Http => Transport::Http,
                TransportName::Sse => Transport::Sse,
            }),
            ca_certs: self.ca_cert.iter().map(Setting::typed).collect(),
            timing: Timing {
                timeout: self.timeout,
                start_timeout: self.start_timeout,
                stop_timeout: self.stop_timeout,
                max_message_bytes: self.max_message_size,
                jobs: self.jobs.map(usize::from),
            },
            ..Definition::default()
        };
        Ok(Selection {
            config: self.config.clone(),
            names: self.servers.clone(),
            all: self.all,
            options,
            seed: self.seed,
            made: None,
        })
    }
}
