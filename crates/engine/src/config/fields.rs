//! The keys of one server, under all the names that hosts give them.

use std::{path::PathBuf, time::Duration};

use seatrial_shape::spelling::suggestion;
use seatrial_wire::Transport;

use super::{AUTH_KEYS, AuthSettings, Configured, Definition, HealthSettings, Setting};
use crate::{
    files::{Entry, Kind, Mistake, Node, Source},
    units,
};

pub const OUR_KEYS: [&str; 20] = [
    "command",
    "args",
    "env",
    "env_file",
    "clean_env",
    "cwd",
    "keep_children",
    "url",
    "headers",
    "auth",
    "type",
    "transport",
    "ca_cert",
    "timeout",
    "start_timeout",
    "stop_timeout",
    "max_message_size",
    "jobs",
    "health",
    "disabled",
];

/// They mean something to a host and nothing to us, and are allowed so that a server can be pasted in.
const HOSTS_OWN_KEYS: [&str; 20] = [
    "alwaysAllow",
    "autoApprove",
    "description",
    "dev",
    "disabledTools",
    "disabled_tools",
    "enabled_tools",
    "excludeTools",
    "gallery",
    "icon",
    "includeTools",
    "name",
    "oauth",
    "required",
    "settings",
    "source",
    "tools",
    "trust",
    "version",
    "watchPaths",
];

pub(super) struct File<'a> {
    pub source: &'a Source,
    pub is_hosts: bool,
    pub folder: PathBuf,
}

pub(super) fn read_server(file: &File<'_>, entry: &Entry) -> Configured {
    let definition =
        Definition { folder: Some(file.folder.clone()), is_hosts: file.is_hosts, ..Definition::default() };
    let mut reader = Reader { file, definition, program: None, args: None, disabled: false };
    let mut mistakes: Vec<_> =
        entry.value.entries().iter().filter_map(|field| reader.read(field).err()).collect();
    if mistakes.is_empty() {
        mistakes.extend(reader.finish(entry).err());
    }
    let definition = match () {
        () if !mistakes.is_empty() => Err(mistakes),
        // In our own config, a proxy is there to be tested.
        () if file.is_hosts => super::proxied::see_through(reader.definition),
        () => Ok(reader.definition),
    };
    Configured { name: entry.key.clone(), disabled: reader.disabled, definition }
}

struct Reader<'a> {
    file: &'a File<'a>,
    definition: Definition,
    program: Option<Setting>,
    args: Option<Vec<Setting>>,
    disabled: bool,
}

impl Reader<'_> {
    fn read(&mut self, field: &Entry) -> Result<(), Mistake> {
        let value = Value { source: self.file.source, key: &field.key, node: &field.value };
        let (server, is_hosts) = (&mut self.definition, self.file.is_hosts);
        let is_empty = field.value.kind == Kind::Null;
        match field.key.as_str() {
            key if is_empty && OUR_KEYS.contains(&key) || HOSTS_OWN_KEYS.contains(&key) => {}
            "command" if matches!(field.value.kind, Kind::List(_)) => server.command = value.list()?,
            "command" => self.program = Some(value.text()?),
            "args" => self.args = Some(value.list()?),
            "env" => server.env = value.pairs()?,
            "env_file" | "envFile" => server.env_files = value.one_or_more()?,
            "env_vars" => server.passed_variables = value.list()?.into_iter().map(|name| name.text).collect(),
            "clean_env" => server.clean_env = Some(value.flag()?),
            "cwd" => server.cwd = Some(value.text()?),
            "keep_children" => server.keep_children = value.flag()?,
            "url" | "serverUrl" | "httpUrl" => server.url = Some(value.text()?),
            "headers" | "http_headers" => server.headers.extend(value.pairs()?),
            // In a host's file, it is about the host's own client.
            "auth" if !is_hosts => server.auth = value.auth()?,
            "env_http_headers" => {
                let from_variable = |(header, name): (String, Setting)| {
                    (header, Setting { text: format!("${{{}}}", name.text), ..name })
                };
                server.headers.extend(value.pairs()?.into_iter().map(from_variable));
            }
            "bearer_token_env_var" => {
                let name = value.text()?;
                server.headers.push((
                    "Authorization".into(),
                    Setting { text: format!("Bearer ${{{}}}", name.text), ..name },
                ));
            }
            "type" | "transport" | "transportType" => {
                server.transport = value.transport(field.key == "transport")?
            }
            "ca_cert" => server.ca_certs = value.one_or_more()?,
            "timeout" | "tool_timeout_sec" if is_hosts => {
                server.timing.timeout = value.hosts_timeout(field.key == "timeout")
            }
            "timeout" | "tool_timeout_sec" => server.timing.timeout = Some(value.parsed(units::duration)?),
            "start_timeout" | "startup_timeout_sec" => {
                server.timing.start_timeout = Some(value.parsed(units::duration)?)
            }
            "startup_timeout_ms" => {
                server.timing.start_timeout = Some(value.parsed(|ms| units::duration(&format!("{ms}ms")))?)
            }
            "stop_timeout" => server.timing.stop_timeout = Some(value.parsed(units::duration)?),
            "max_message_size" => server.timing.max_message_bytes = Some(value.parsed(units::size)?),
            "jobs" => server.timing.jobs = Some(value.positive()? as usize),
            "health" if !is_hosts => server.health = HealthSettings::read(value)?,
            "disabled" => self.disabled = value.flag()?,
            "enabled" => self.disabled = !value.flag()?,
            _ if is_hosts => {}
            key => {
                return Err(self
                    .file
                    .source
                    .mistake(field.line, format!("unknown key `{key}`{}", suggestion(key, OUR_KEYS))));
            }
        }
        Ok(())
    }

    fn finish(&mut self, entry: &Entry) -> Result<(), Mistake> {
        let (source, name) = (self.file.source, &entry.key);
        match (self.program.take(), &self.args) {
            (Some(program), None) if !self.file.folder.join(&program.text).is_file() => {
                self.definition.command = split("command", &program)?
            }
            (Some(program), _) => self.definition.command = vec![program],
            (None, _) => {}
        }
        if self.definition.command.is_empty() && self.definition.url.is_none() {
            return Err(
                source.mistake(entry.line, format!("the server `{name}` needs a `command` or a `url`"))
            );
        }
        if !self.definition.command.is_empty() {
            self.definition.command.extend(self.args.take().into_iter().flatten());
        }
        Ok(())
    }
}

/// Splits as a shell would, but leaves each `${…}` and `{{…}}` whole, and a Windows path its backslashes.
pub(super) fn split(key: &str, command: &Setting) -> Result<Vec<Setting>, Mistake> {
    const HIDDEN_SPACE: char = '\u{E000}';
    let mut depth = 0_usize;
    let hide = |c: char| {
        depth = if c == '}' { depth.saturating_sub(1) } else { depth + usize::from(c == '{') };
        if c == ' ' && depth > 0 { HIDDEN_SPACE } else { c }
    };
    let hidden: String = command.text.chars().map(hide).collect();
    let hidden = if cfg!(windows) { hidden.replace('\\', "\\\\") } else { hidden.replace("\\{{", "\\\\{{") };
    let words = shlex::split(&hidden)
        .ok_or_else(|| command.mistake(format!("`{key}` has a quote that is never closed")))?;
    if let Some(operator) = words.iter().find(|word| matches!(word.as_str(), "&&" | "||" | "|" | ";")) {
        return Err(command.mistake(format!(
            "`{key}` is not run by a shell, so `{operator}` will not work; use `sh -c '…'`"
        )));
    }
    Ok(words
        .into_iter()
        .map(|word| Setting { text: word.replace(HIDDEN_SPACE, " "), ..command.clone() })
        .collect())
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub source: &'a Source,
    pub key: &'a str,
    pub node: &'a Node,
}

impl<'a> Value<'a> {
    /// Of a map that may have only the `known` keys. Empty ones are left out.
    pub fn members(self, known: &[&'static str]) -> Result<Vec<Self>, Mistake> {
        if !matches!(self.node.kind, Kind::Map(_) | Kind::Null) {
            return Err(self.expected(&format!("a map with some of {}", known.join(", "))));
        }
        if let Some(entry) = self.node.entries().iter().find(|entry| !known.contains(&entry.key.as_str())) {
            let near = Some(suggestion(&entry.key, known.iter().copied())).filter(|near| !near.is_empty());
            let advice = near.unwrap_or_else(|| format!("; it has {}", known.join(", ")));
            return Err(self
                .source
                .mistake(entry.line, format!("unknown key `{}` in `{}`{advice}", entry.key, self.key)));
        }
        let given = self.node.entries().iter().filter(|entry| entry.value.kind != Kind::Null);
        Ok(given.map(|entry| Self { key: &entry.key, node: &entry.value, ..self }).collect())
    }

    pub fn positive(self) -> Result<u32, Mistake> {
        self.parsed(|text| {
            text.parse().ok().filter(|number| *number > 0).ok_or("expected a whole number above zero".into())
        })
    }

    fn expected(self, wanted: &str) -> Mistake {
        self.source.mistake(
            self.node.line,
            format!("`{}` must be {wanted}, but is {}", self.key, self.node.describe()),
        )
    }

    pub fn text(self) -> Result<Setting, Mistake> {
        let text = self.node.text().ok_or_else(|| self.expected("a single value"))?;
        Ok(Setting { text: text.to_owned(), place: Some(self.source.place(self.node.line)) })
    }

    pub fn parsed<T>(self, parse: impl Fn(&str) -> Result<T, String>) -> Result<T, Mistake> {
        let setting = self.text()?;
        parse(&setting.text).map_err(|why| setting.mistake(format!("`{}`: {why}", self.key)))
    }

    fn flag(self) -> Result<bool, Mistake> {
        self.parsed(|word| match word.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err("expected true or false".into()),
        })
    }

    pub fn list(self) -> Result<Vec<Setting>, Mistake> {
        let Kind::List(items) = &self.node.kind else { return Err(self.expected("a list, such as [a, b]")) };
        let item = |node: &Node| {
            let problem = format!("an item of `{}` is {}; put it in quotes", self.key, node.describe());
            Value { node, ..self }.text().map_err(|_| self.source.mistake(node.line, problem))
        };
        items.iter().map(item).collect()
    }

    pub fn one_or_more(self) -> Result<Vec<Setting>, Mistake> {
        self.text().map(|one| vec![one]).or_else(|_| self.list())
    }

    fn pairs(self) -> Result<Vec<(String, Setting)>, Mistake> {
        let Kind::Map(entries) = &self.node.kind else {
            return Err(self.expected("a map, such as {NAME: value}"));
        };
        let given = entries.iter().filter(|entry| entry.value.kind != Kind::Null);
        given
            .map(|entry| {
                Ok((entry.key.clone(), Value { key: &entry.key, node: &entry.value, ..self }.text()?))
            })
            .collect()
    }

    fn auth(self) -> Result<AuthSettings, Mistake> {
        let mut settings = AuthSettings::default();
        for value in self.members(&[&AUTH_KEYS[..], &["scopes"]].concat())? {
            let key = AUTH_KEYS.into_iter().find(|key| *key == value.key).unwrap_or("scope");
            match (&value.node.kind, key) {
                (Kind::List(_), "scope" | "token_command") => {
                    settings.0.extend(value.list()?.into_iter().map(|item| (key, item)))
                }
                _ => settings.set(key, value.text()?)?,
            }
        }
        Ok(settings)
    }

    /// Hosts fall back from `"type": "http"` to the old transport, so only our own key insists.
    fn transport(self, insists: bool) -> Result<Option<Transport>, Mistake> {
        self.parsed(|word| match word.to_lowercase().replace(['-', '_'], "").as_str() {
            "stdio" => Ok(Some(Transport::Stdio)),
            "local" | "remote" => Ok(None),
            "http" | "streamablehttp" => Ok(insists.then_some(Transport::Http)),
            "sse" => Ok(Some(Transport::Sse)),
            _ => Err(format!("expected stdio, http or sse, not `{word}`")),
        })
    }

    /// Some hosts count `timeout` in seconds and others in milliseconds, and none would mean 1000 seconds.
    fn hosts_timeout(self, may_be_milliseconds: bool) -> Option<Duration> {
        let text = self.node.text()?;
        let in_milliseconds = may_be_milliseconds && text.parse::<f64>().is_ok_and(|number| number >= 1000.0);
        units::duration(&format!("{text}{}", if in_milliseconds { "ms" } else { "" })).ok()
    }
}
