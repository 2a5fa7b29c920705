//! Our own environment, and the part of it that a server gets.

use std::ffi::OsString;

use seatrial_wire::mask::{Mask, sounds_secret};

/// What the official SDKs' clients, and so most hosts, pass on.
const PASSED_BY_HOSTS: &[&str] = if cfg!(windows) {
    &[
        "APPDATA",
        "HOMEDRIVE",
        "HOMEPATH",
        "LOCALAPPDATA",
        "PATH",
        "PATHEXT",
        "PROCESSOR_ARCHITECTURE",
        "PROGRAMFILES",
        "SYSTEMDRIVE",
        "SYSTEMROOT",
        "TEMP",
        "USERNAME",
        "USERPROFILE",
    ]
} else {
    &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"]
};

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub variables: Vec<(OsString, OsString)>,
    /// Those that a server gets only if its settings ask for them.
    pub withheld: &'static [&'static str],
}

impl Environment {
    pub fn current() -> Self {
        Self { variables: std::env::vars_os().collect(), withheld: &[] }
    }

    /// `more` are used where they are not set already.
    pub fn with(mut self, more: &[(String, String)]) -> Self {
        self.variables.extend(more.iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.variables
            .iter()
            .find(|(key, _)| is_named(key, name))
            .map(|(_, value)| value.to_string_lossy().into_owned())
    }

    pub fn for_server(&self, clean: bool, also: &[String]) -> Vec<(OsString, OsString)> {
        let is_passed = |key: &OsString| {
            let name = key.to_string_lossy();
            let is_our_secret = name.starts_with("SEATRIAL_") && sounds_secret(&name)
                || self.withheld.iter().any(|name| is_named(key, name));
            let mut wanted = PASSED_BY_HOSTS.iter().copied().chain(also.iter().map(String::as_str));
            if clean { wanted.any(|name| is_named(key, name)) } else { !is_our_secret }
        };
        self.variables.iter().filter(|(key, _)| is_passed(key)).cloned().collect()
    }

    /// A server may print any of them, as a crash dump or a `print-env` tool does.
    pub fn teach(&self, mask: &mut Mask) {
        self.variables
            .iter()
            .for_each(|(name, value)| mask.add_setting(&name.to_string_lossy(), &value.to_string_lossy()));
    }
}

fn is_named(key: &OsString, name: &str) -> bool {
    key == name || cfg!(windows) && key.eq_ignore_ascii_case(name)
}
