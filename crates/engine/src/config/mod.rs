//! `seatrial.yaml`, and hosts' own config files.

mod auth;
mod definition;
mod environment;
mod expand;
mod fields;
mod proxied;
mod resolve;
mod watching;

use std::path::{Path, PathBuf};

use seatrial_rules::{Policy, catalogue};
use seatrial_shape::spelling::{suggestion, typo_of};

pub(crate) use self::resolve::change;
pub use self::{
    auth::{AuthSettings, KEYS as AUTH_KEYS},
    definition::{Changes, Definition, Setting, Timing},
    environment::Environment,
    fields::OUR_KEYS as SERVER_KEYS,
    proxied::SWITCHES as PROXY_SWITCHES,
    watching::{AlertSettings, HealthSettings, Recipient},
};
use crate::files::{Entry, Kind, Mistake, Node, Source, Syntax};

pub const FILE_NAMES: [&str; 2] = ["seatrial.yaml", "seatrial.yml"];
const TOP_KEYS: [&str; 5] = ["servers", "rules", "fuzz", "health", "alerts"];
/// Where hosts keep their servers: most of them, VS Code, Codex and Zed.
const SECTION_KEYS: [&str; 4] = ["mcpServers", "servers", "mcp_servers", "context_servers"];

#[derive(Debug, Default)]
pub struct Config {
    pub path: Option<PathBuf>,
    pub servers: Vec<Configured>,
    pub policy: Policy,
    /// For `fuzz` to try, by `ARGUMENT` or `TOOL:ARGUMENT`.
    pub fuzz_values: Vec<(String, serde_json::Value)>,
    /// For the servers that do not say otherwise.
    pub health: HealthSettings,
    pub alerts: AlertSettings,
    /// Worth saying, but no reason to stop.
    pub remarks: Vec<Mistake>,
}

#[derive(Debug)]
pub struct Configured {
    pub name: String,
    pub disabled: bool,
    /// A host's file is not ours to judge, so its mistakes count only for the servers that a run uses.
    pub definition: Result<Definition, Vec<Mistake>>,
}

impl Config {
    /// The named file, or the nearest `seatrial.yaml` from `folder` upwards, or an empty config.
    pub fn find(named: Option<&Path>, folder: &Path) -> Result<Self, Vec<Mistake>> {
        let candidates = folder.ancestors().flat_map(|above| FILE_NAMES.map(|name| above.join(name)));
        let found = || {
            let path = candidates.into_iter().find(|path| path.is_file())?;
            Some(path.strip_prefix(folder).map_or(path.clone(), Path::to_owned))
        };
        match named.map(Path::to_owned).or_else(found) {
            Some(path) => Self::read(&Source::read(&path)?, folder),
            None => Ok(Self::default()),
        }
    }

    /// `working_folder` is what the source's own path is relative to.
    pub fn read(source: &Source, working_folder: &Path) -> Result<Self, Vec<Mistake>> {
        let root = source.parse()?;
        if !matches!(root.kind, Kind::Map(_) | Kind::Null) {
            return Err(source
                .mistake(
                    root.line,
                    format!("a config is a map with `servers` in it, but this is {}", root.describe()),
                )
                .into());
        }
        let is_hosts = source.syntax() != Syntax::Yaml;
        let file = fields::File { source, is_hosts, folder: base_folder(&working_folder.join(&source.path)) };
        let mut config = Self { path: Some(source.path.clone()), ..Self::default() };
        let mut mistakes = if is_hosts { Vec::new() } else { unknown_keys(source, &root) };
        for section in server_sections(&root, working_folder) {
            match &section.kind {
                Kind::Map(entries) => entries.iter().for_each(|entry| config.add_server(&file, entry)),
                Kind::Null => {}
                _ => mistakes.push(source.mistake(
                    section.line,
                    format!("servers are a map from name to server, but this is {}", section.describe()),
                )),
            }
        }
        if !is_hosts {
            mistakes
                .extend(config.servers.iter().filter_map(|server| server.definition.clone().err()).flatten());
        }
        match root.get("rules") {
            Some(Node { kind: Kind::Map(rules), .. }) => {
                mistakes.extend(rules.iter().filter_map(|rule| config.add_rule(source, rule).err()))
            }
            Some(other) if !is_hosts && other.kind != Kind::Null => {
                mistakes.push(source.mistake(other.line, "`rules` is a map from rule id to severity"))
            }
            _ => {}
        }
        mistakes.extend(
            root.get("fuzz").filter(|_| !is_hosts).and_then(|fuzz| config.add_fuzz(source, fuzz).err()),
        );
        let section =
            |key| root.get(key).filter(|_| !is_hosts).map(|node| fields::Value { source, key, node });
        config.health = section("health")
            .and_then(|value| HealthSettings::read(value).map_err(|one| mistakes.push(one)).ok())
            .unwrap_or_default();
        config.alerts = section("alerts")
            .and_then(|value| AlertSettings::read(value).map_err(|one| mistakes.push(one)).ok())
            .unwrap_or_default();
        if mistakes.is_empty() { Ok(config) } else { Err(mistakes) }
    }

    /// Where its suites, its lockfile and its history are. Empty for the working folder.
    pub fn folder(&self) -> &Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    fn add_server(&mut self, file: &fields::File<'_>, entry: &Entry) {
        self.servers.retain(|earlier| earlier.name != entry.key);
        self.servers.push(fields::read_server(file, entry));
    }

    fn add_fuzz(&mut self, source: &Source, fuzz: &Node) -> Result<(), Mistake> {
        let usage = "`fuzz` has `values`, a map from an argument's name to a value or a list of them";
        if let Some(unknown) = fuzz.entries().iter().find(|entry| entry.key != "values") {
            return Err(source.mistake(unknown.line, format!("unknown key `{}`; {usage}", unknown.key)));
        }
        let values = fuzz.get("values").unwrap_or(fuzz);
        if !matches!(values.kind, Kind::Map(_) | Kind::Null) {
            return Err(source.mistake(values.line, usage));
        }
        for entry in values.entries() {
            self.fuzz_values
                .extend(entry.value.one_or_more().iter().map(|value| (entry.key.clone(), value.to_value())));
        }
        Ok(())
    }

    fn add_rule(&mut self, source: &Source, rule: &Entry) -> Result<(), Mistake> {
        let severity = match rule.value.text().unwrap_or_default() {
            "off" => None,
            word => Some(word.parse().map_err(|_| {
                let near = suggestion(word, ["error", "warning", "note", "off"]);
                source.mistake(rule.line, format!("a rule is set to error, warning, note or off{near}"))
            })?),
        };
        if !self.policy.set(&rule.key, severity) {
            let unknown = format!("there is no rule `{}`", rule.key);
            match typo_of(&rule.key, catalogue::all().map(|rule| rule.id)) {
                Some(near) => {
                    return Err(source.mistake(rule.line, format!("{unknown}; did you mean `{near}`?")));
                }
                // It may be meant for another version of seatrial.
                None => self
                    .remarks
                    .push(source.mistake(rule.line, format!("{unknown}; `seatrial explain` lists them"))),
            }
        }
        Ok(())
    }
}

/// A server that is written out in a suite, with paths relative to that.
pub(crate) fn read_inline(source: &Source, server: &Entry) -> Result<Definition, Vec<Mistake>> {
    let folder = crate::files::resolved(crate::files::folder_of(&source.path));
    fields::read_server(&fields::File { source, is_hosts: false, folder }, server).definition
}

fn unknown_keys(source: &Source, root: &Node) -> Vec<Mistake> {
    // `x-` keys hold anchors, as in Compose files.
    let is_known = |key: &str| {
        TOP_KEYS.contains(&key) || key == "$schema" || key.starts_with("x-") || SECTION_KEYS.contains(&key)
    };
    let unknown = root.entries().iter().filter(|entry| !is_known(&entry.key));
    let mistakes = unknown.map(|entry| {
        let near = Some(suggestion(&entry.key, TOP_KEYS)).filter(|near| !near.is_empty());
        let advice = near.unwrap_or_else(|| format!("; a config has {}", TOP_KEYS.join(", ")));
        source.mistake(entry.line, format!("unknown key `{}`{advice}", entry.key))
    });
    mistakes.collect()
}

fn server_sections<'a>(root: &'a Node, working_folder: &Path) -> impl Iterator<Item = &'a Node> {
    // VS Code's settings nest them under `mcp`, and Claude Code's under the project's folder.
    let project = root
        .get("projects")
        .and_then(|projects| working_folder.ancestors().find_map(|folder| projects.get(folder.to_str()?)));
    let holders = [Some(root), root.get("mcp"), project].into_iter().flatten();
    holders.flat_map(|holder| SECTION_KEYS.into_iter().filter_map(|key| holder.get(key)))
}

/// The folder that paths are relative to. A project's `.vscode/mcp.json` speaks of the project.
fn base_folder(file: &Path) -> PathBuf {
    let folder = file.parent().unwrap_or(file);
    let folder = dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
    let is_settings = |name: &std::ffi::OsStr| {
        [".vscode", ".cursor", ".codex", ".gemini", ".zed", ".roo"].iter().any(|known| name == *known)
    };
    folder
        .parent()
        .filter(|_| folder.file_name().is_some_and(is_settings))
        .map_or(folder.clone(), Path::to_owned)
}
