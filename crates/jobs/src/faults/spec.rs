//! A fault as users write it: `KIND[,key=value…]`, or an item of a file.

use std::{path::Path, time::Duration};

use seatrial_engine::{
    files::{Kind as NodeKind, Mistake, Node, Source},
    units,
};
use seatrial_shape::spelling::suggestion;
use wildmatch::WildMatch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Timeout,
    Latency,
    Error,
    ToolError,
    Corrupt,
    Reshape,
    Malformed,
    Truncate,
    Oversize,
    Duplicate,
    Disconnect,
    DropReply,
    HideTool,
    HttpStatus,
}

/// Each with its name, and the keys that only it has.
const KINDS: [(Kind, &str, &[&str]); 14] = [
    (Kind::Timeout, "timeout", &[]),
    (Kind::Latency, "latency", &["delay", "jitter"]),
    (Kind::Error, "error", &["code", "message"]),
    (Kind::ToolError, "tool-error", &["message"]),
    (Kind::Corrupt, "corrupt", &[]),
    (Kind::Reshape, "reshape", &["how", "field"]),
    (Kind::Malformed, "malformed", &[]),
    (Kind::Truncate, "truncate", &[]),
    (Kind::Oversize, "oversize", &["size"]),
    (Kind::Duplicate, "duplicate", &[]),
    (Kind::Disconnect, "disconnect", &[]),
    (Kind::DropReply, "drop-reply", &[]),
    (Kind::HideTool, "hide-tool", &[]),
    (Kind::HttpStatus, "http-status", &["status", "retry-after"]),
];
const SHARED_KEYS: [&str; 5] = ["rate", "tool", "method", "after", "times"];
const MAX_PADDING: usize = 1 << 30;

impl Kind {
    pub fn name(self) -> &'static str {
        KINDS[self as usize].1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reshaping {
    Drop,
    Rename,
    Retype,
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub rate: f64,
    pub tool: Option<WildMatch>,
    pub method: WildMatch,
    /// So many requests in its scope pass first.
    pub after: u64,
    pub times: Option<u64>,
    pub delay: Duration,
    pub jitter: Duration,
    pub code: i64,
    pub message: Option<String>,
    pub how: Option<Reshaping>,
    pub field: Option<WildMatch>,
    pub size: usize,
    pub status: u16,
    pub retry_after: u64,
}

impl std::str::FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',');
        let mut fault = Self::of_kind(parts.next().unwrap_or_default())?;
        let mut pairs: Vec<(&str, String)> = Vec::new();
        for part in parts.filter(|part| !part.trim().is_empty()) {
            match (part.split_once('='), pairs.last_mut()) {
                (Some((key, value)), _) => pairs.push((key.trim(), value.to_owned())),
                (None, Some(("message", message))) => message.extend([",", part]),
                (None, _) => {
                    return Err(format!("`{}` is not key=value; {}", part.trim(), fault.keys_in_words()));
                }
            }
        }
        for (at, (key, value)) in pairs.iter().enumerate() {
            if pairs[..at].iter().any(|(earlier, _)| earlier == key) {
                return Err(format!("`{key}` is given twice; write one fault for each"));
            }
            fault.set(key, value)?;
        }
        fault.checked()
    }
}

impl Fault {
    fn of_kind(name: &str) -> Result<Self, String> {
        let (name, names) = (name.trim(), KINDS.map(|(_, name, _)| name));
        let (kind, ..) =
            KINDS.into_iter().find(|(_, known, _)| *known == name.replace('_', "-")).ok_or_else(|| {
                let near = Some(suggestion(name, names)).filter(|near| !near.is_empty());
                format!(
                    "there is no fault `{name}`{}",
                    near.unwrap_or_else(|| format!("; the kinds are {}", names.join(", ")))
                )
            })?;
        Ok(Self {
            kind,
            rate: 1.0,
            tool: None,
            method: WildMatch::new("tools/call"),
            after: 0,
            times: None,
            delay: Duration::from_secs(1),
            jitter: Duration::ZERO,
            code: seatrial_wire::message::code::INTERNAL,
            message: None,
            how: None,
            field: None,
            size: 8 << 20,
            status: 503,
            retry_after: 1,
        })
    }

    fn keys(&self) -> impl Iterator<Item = &'static str> + Clone {
        let is_of_no_use = matches!(self.kind, Kind::HideTool | Kind::ToolError);
        let shared = SHARED_KEYS.into_iter().filter(move |key| *key != "method" || !is_of_no_use);
        KINDS[self.kind as usize].2.iter().copied().chain(shared)
    }

    fn keys_in_words(&self) -> String {
        format!("the keys of {} are {}", self.kind.name(), self.keys().collect::<Vec<_>>().join(", "))
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let (key, value) = (key.replace('_', "-"), value.trim());
        if !self.keys().any(|known| known == key) {
            let near = Some(suggestion(&key, self.keys())).filter(|near| !near.is_empty());
            return Err(format!(
                "unknown key `{key}`{}",
                near.unwrap_or_else(|| format!("; {}", self.keys_in_words()))
            ));
        }
        let must_be = |wanted: &str| format!("`{key}` must be {wanted}, but is `{value}`");
        let number = || value.parse::<u64>().map_err(|_| must_be("a whole number"));
        let glob = || {
            Some(WildMatch::new(value))
                .filter(|_| !value.is_empty())
                .ok_or_else(|| must_be("a name or a glob"))
        };
        let time = || match value.trim_end_matches(char::is_alphabetic) {
            "0" => Ok(Duration::ZERO),
            _ => units::duration(value).map_err(|_| must_be("a duration such as 500ms or 2s")),
        };
        match key.as_str() {
            "rate" => {
                let (number, scale) = value.strip_suffix('%').map_or((value, 1.0), |number| (number, 100.0));
                let rate = number.parse::<f64>().ok().map(|number| number / scale);
                self.rate = rate
                    .filter(|rate| (0.0..=1.0).contains(rate))
                    .ok_or_else(|| must_be("from 0 to 1, or such as 30%"))?;
            }
            "tool" => self.tool = Some(glob()?),
            "method" => self.method = glob()?,
            "field" => self.field = Some(glob()?),
            "after" => self.after = number()?,
            "times" => self.times = Some(number()?),
            "delay" => self.delay = time()?,
            "jitter" => self.jitter = time()?,
            "retry-after" => self.retry_after = time()?.as_secs_f64().ceil() as u64,
            "code" => self.code = value.parse().map_err(|_| must_be("a whole number"))?,
            "message" => self.message = Some(value.to_owned()),
            "size" => {
                let size = units::size(value).ok().filter(|size| *size <= MAX_PADDING);
                self.size = size.ok_or_else(|| must_be("a size up to 1GiB, such as 8MiB"))?;
            }
            "status" => {
                let status = value.parse().ok().filter(|status| (400..600).contains(status));
                self.status =
                    status.ok_or_else(|| must_be("from 400 to 599, such as 401, 404, 429 or 503"))?;
            }
            _ => {
                self.how = Some(match value {
                    "drop" => Reshaping::Drop,
                    "rename" => Reshaping::Rename,
                    "retype" => Reshaping::Retype,
                    _ => return Err(must_be("drop, rename or retype")),
                });
            }
        }
        Ok(())
    }

    fn checked(self) -> Result<Self, String> {
        match &self.tool {
            None if self.kind == Kind::HideTool => {
                Err("hide-tool needs the tool to hide, as in hide-tool,tool=search".into())
            }
            Some(_) if !self.method.matches("tools/call") => {
                Err("`tool` picks among calls of tools, which this `method` leaves out".into())
            }
            _ => Ok(self),
        }
    }

    /// A list, alone or under `faults`, of what `--fault` takes or of maps with a `kind`.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, Vec<Mistake>> {
        let source = Source::read(path)?;
        let root = source.parse()?;
        let (mut faults, mut mistakes) = (Vec::new(), Vec::new());
        let list = root.get("faults").unwrap_or(&root);
        let others =
            root.entries().iter().filter(|entry| entry.key != "faults" && !entry.key.starts_with("x-"));
        mistakes.extend(others.map(|entry| {
            source.mistake(
                entry.line,
                format!("unknown key `{}`; this file is a list, alone or under `faults`", entry.key),
            )
        }));
        match &list.kind {
            NodeKind::List(items) => items.iter().map(Self::of_node).for_each(|read| match read {
                Ok(fault) => faults.push(fault),
                Err((line, why)) => mistakes.push(source.mistake(line, why)),
            }),
            _ if !mistakes.is_empty() => {}
            _ => mistakes.push(source.mistake(
                list.line,
                format!("the faults are a list, with `- ` before each, but this is {}", list.describe()),
            )),
        }
        if mistakes.is_empty() { Ok(faults) } else { Err(mistakes) }
    }

    fn of_node(node: &Node) -> Result<Self, (usize, String)> {
        if let Some(text) = node.text() {
            return text.parse().map_err(|why| (node.line, why));
        }
        let kind =
            node.get("kind").and_then(Node::text).ok_or((node.line, "a fault needs a `kind`".to_owned()))?;
        let mut fault = Self::of_kind(kind).map_err(|why| (node.line, why))?;
        for entry in node.entries().iter().filter(|entry| entry.key != "kind") {
            let value = entry.value.text().ok_or_else(|| {
                format!("`{}` must be a single value, but is {}", entry.key, entry.value.describe())
            });
            value.and_then(|value| fault.set(&entry.key, value)).map_err(|why| (entry.line, why))?;
        }
        fault.checked().map_err(|why| (node.line, why))
    }
}
