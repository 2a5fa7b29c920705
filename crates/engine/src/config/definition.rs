//! A server as the user wrote it, before any variable is expanded.

use std::{path::PathBuf, time::Duration};

use seatrial_client::Limits;
use seatrial_wire::Transport;

use crate::files::Mistake;

/// A piece of text, and where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub text: String,
    /// `None` on the command line, where the shell has already expanded `${…}`.
    pub place: Option<String>,
}

impl Setting {
    pub fn typed(text: impl Into<String>) -> Self {
        Self { text: text.into(), place: None }
    }

    pub(super) fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { place: self.place.clone(), message: message.into() }
    }
}

/// Variables or headers to set, or with `None` to remove.
pub type Changes = Vec<(String, Option<Setting>)>;

#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// The program and its arguments.
    pub command: Vec<Setting>,
    pub env: Vec<(String, Setting)>,
    pub env_files: Vec<Setting>,
    /// Variables of ours that reach the server even in a clean environment.
    pub passed_variables: Vec<String>,
    pub clean_env: Option<bool>,
    pub cwd: Option<Setting>,
    pub keep_children: bool,
    pub url: Option<Setting>,
    pub headers: Vec<(String, Setting)>,
    pub auth: super::AuthSettings,
    pub transport: Option<Transport>,
    pub ca_certs: Vec<Setting>,
    pub timing: Timing,
    pub health: super::HealthSettings,
    /// What the paths of a config file are relative to.
    pub folder: Option<PathBuf>,
    /// It comes from a host's file, where `{{…}}` that is not ours is plain text.
    pub is_hosts: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub timeout: Option<Duration>,
    pub start_timeout: Option<Duration>,
    pub stop_timeout: Option<Duration>,
    pub max_message_bytes: Option<usize>,
    pub jobs: Option<usize>,
}

impl Timing {
    pub fn over(self, base: Limits) -> Limits {
        Limits {
            timeout: self.timeout.unwrap_or(base.timeout),
            start_timeout: self.start_timeout.unwrap_or(base.start_timeout),
            stop_timeout: self.stop_timeout.unwrap_or(base.stop_timeout),
            max_message_bytes: self.max_message_bytes.unwrap_or(base.max_message_bytes),
            jobs: self.jobs.unwrap_or(base.jobs),
        }
    }
}

impl Definition {
    /// Adds the command line's options, which win where both say something.
    pub fn overlay(mut self, options: &Self) -> (Self, Limits) {
        self.env.retain(|(name, _)| options.env.iter().all(|(replaced, _)| replaced != name));
        self.env.extend(options.env.iter().cloned());
        self.headers.retain(|(name, _)| {
            options.headers.iter().all(|(replaced, _)| !replaced.eq_ignore_ascii_case(name))
        });
        self.headers.extend(options.headers.iter().cloned());
        self.auth.overlay(&options.auth);
        self.ca_certs.extend(options.ca_certs.iter().cloned());
        self.cwd = options.cwd.clone().or(self.cwd);
        self.clean_env = options.clean_env.or(self.clean_env);
        self.transport = options.transport.or(self.transport);
        self.keep_children |= options.keep_children;
        let limits = options.timing.over(self.timing.over(Limits::default()));
        (self, limits)
    }
}
