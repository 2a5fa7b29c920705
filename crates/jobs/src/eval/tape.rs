//! A recording of a model's replies. One is replayed only to the request that it was given to.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;
use regex::Regex;
use seatrial_engine::files::{self, Mistake, Source};
use seatrial_report::eval::Attempt;
use seatrial_wire::{mask::Mask, text::clip};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{api::Provider, endpoint::Answer};

const FORMAT: u64 = 1;
const KIND: &str = "model-exchanges";
const MAX_BYTES: usize = 256 << 20;
const TMP: &str = "{{tmp}}";
/// Of a difference, so much is shown before it.
const LEAD_CHARS: usize = 30;

pub struct Tape {
    path: PathBuf,
    pub header: Header,
    /// What may differ between a request and the recorded one.
    ignored: Vec<Regex>,
    /// By task and trial.
    tracks: Mutex<BTreeMap<(String, usize), Vec<Exchange>>>,
    has_changed: Mutex<bool>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Header {
    format: u64,
    kind: String,
    pub provider: Provider,
    pub model: String,
    pub judge: String,
    /// Of the faults.
    pub seed: Option<u64>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Exchange {
    task: String,
    trial: usize,
    asked: Value,
    status: u16,
    reply: Value,
}

/// The exchanges of one attempt.
pub(super) struct Track<'a> {
    tape: &'a Tape,
    key: (String, usize),
    tmp: Option<String>,
    mask: &'a Mask,
    recorded: Vec<Exchange>,
    replayed: usize,
}

impl Tape {
    pub fn load(path: &Path, ignored: Vec<Regex>) -> Result<Self, Mistake> {
        let source = Source::read_up_to(path, MAX_BYTES)?;
        let mut lines = source.text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let first: Value =
            lines.next().and_then(|(line, _)| serde_json::from_str(line).ok()).unwrap_or_default();
        if let Some(format) =
            first["format"].as_u64().filter(|format| first["kind"] == KIND && *format > FORMAT)
        {
            return Err(source
                .mistake(1, format!("this recording has format {format}, which needs a newer seatrial")));
        }
        let header = Header::deserialize(first).ok().filter(|header| header.kind == KIND);
        let header = header
            .ok_or_else(|| source.mistake(1, "this is not a recording that `eval --record-model` wrote"))?;
        let mut tracks = BTreeMap::<_, Vec<_>>::new();
        for (line, number) in lines {
            let exchange: Exchange = serde_json::from_str(line).map_err(|error| {
                source.mistake(
                    number,
                    format!(
                        "this is no recorded exchange: {}",
                        error.to_string().split(" at line").next().unwrap_or_default()
                    ),
                )
            })?;
            tracks.entry((exchange.task.clone(), exchange.trial)).or_default().push(exchange);
        }
        Ok(Self { path: path.into(), header, ignored, tracks: tracks.into(), has_changed: false.into() })
    }

    /// That of the recording that is there, so that recording one task again keeps the faults of the others.
    pub fn seed_in(path: &Path) -> Option<u64> {
        Self::load(path, Vec::new()).ok()?.header.seed
    }

    /// One to record on. What the file holds of the same models and seed stays. Anything else is replaced only
    /// by a run of all the tasks.
    pub fn for_recording(
        path: &Path,
        provider: Provider,
        [model, judge]: [&str; 2],
        seed: Option<u64>,
        is_whole: bool,
    ) -> Result<Self, Mistake> {
        let header = Header {
            format: FORMAT,
            kind: KIND.into(),
            provider,
            model: model.into(),
            judge: judge.into(),
            seed,
        };
        let is_there = path.metadata().is_ok_and(|file| file.len() > 0);
        let earlier = is_there.then(|| Self::load(path, Vec::new())).transpose().map_err(|mistake| {
            Mistake { message: format!("{}, so it is not overwritten", mistake.message), ..mistake }
        })?;
        if !is_whole && earlier.as_ref().is_some_and(|earlier| earlier.header != header) {
            let why = "this recording is of another model, judge or seed, and its other tasks would be lost; record them all, or name another file";
            return Err(Mistake::at(path.display().to_string(), why));
        }
        std::fs::create_dir_all(files::folder_of(path)).map_err(|error| {
            Mistake::at(path.display().to_string(), format!("its folder cannot be made: {error}"))
        })?;
        let tracks = earlier
            .filter(|earlier| earlier.header == header)
            .map(|earlier| earlier.tracks)
            .unwrap_or_default();
        Ok(Self { path: path.into(), header, ignored: Vec::new(), tracks, has_changed: false.into() })
    }

    /// Leaves the file as it is if nothing was recorded.
    pub fn save(&self) -> Result<(), Mistake> {
        if !*self.has_changed.lock() {
            return Ok(());
        }
        let tracks = self.tracks.lock();
        let lines = [serde_json::to_string(&self.header)]
            .into_iter()
            .chain(tracks.values().flatten().map(serde_json::to_string));
        let text: String = lines.flatten().map(|line| line + "\n").collect();
        files::replace(&self.path, text.as_bytes()).map_err(|error| {
            Mistake::at(self.path.display().to_string(), format!("the recording cannot be written: {error}"))
        })
    }

    pub(super) fn track<'a>(&'a self, attempt: &Attempt, tmp: Option<&Path>, mask: &'a Mask) -> Track<'a> {
        let (key, tmp) = (
            (mask.text(&attempt.task).into_owned(), attempt.trial),
            tmp.map(|tmp| tmp.to_string_lossy().into_owned()),
        );
        Track { tape: self, key, tmp, mask, recorded: Vec::new(), replayed: 0 }
    }
}

impl Track<'_> {
    pub fn record(&mut self, asked: Value, answer: &Answer) {
        let (task, trial) = self.key.clone();
        let (asked, reply) = (self.as_stored(without_images(asked)), self.as_stored(answer.body.clone()));
        self.recorded.push(Exchange { task, trial, asked, status: answer.status, reply });
    }

    /// Puts what was recorded in place of the task's earlier exchanges.
    pub fn keep(self) {
        if !self.recorded.is_empty() {
            self.tape.tracks.lock().insert(self.key, self.recorded);
            *self.tape.has_changed.lock() = true;
        }
    }

    /// The error says why the recording does not do.
    pub fn replay(&mut self, asked: Value) -> Result<Answer, String> {
        let stale = |why: &str| format!("{why}; record it again with --record-model");
        let tracks = self.tape.tracks.lock();
        let track = tracks.get(&self.key).ok_or_else(|| stale("it is not in the recording"))?;
        let exchange =
            track.get(self.replayed).ok_or_else(|| stale("the recording ends before the task does"))?;
        self.replayed += 1;
        let ignore = |text: &str| {
            self.tape
                .ignored
                .iter()
                .fold(text.to_owned(), |text, pattern| pattern.replace_all(&text, "…").into_owned())
        };
        let [recorded, asked] = [exchange.asked.clone(), self.as_stored(without_images(asked))]
            .map(|value| with_texts(value, &ignore));
        if let Some(difference) = difference(&recorded, &asked, "") {
            let advice =
                if asked.get("results").is_some() { ", or name what varies with --ignore" } else { "" };
            return Err(stale(&format!("the model would now be told something else: {difference}")) + advice);
        }
        let restore =
            |text: &str| self.tmp.as_ref().map_or_else(|| text.to_owned(), |tmp| text.replace(TMP, tmp));
        Ok(Answer { status: exchange.status, body: with_texts(exchange.reply.clone(), &restore) })
    }

    fn as_stored(&self, value: Value) -> Value {
        with_texts(value, &|text| {
            let text = self.mask.text(text);
            self.tmp.as_ref().map_or_else(|| text.to_string(), |tmp| text.replace(tmp, TMP))
        })
    }
}

/// An image is known by its digest.
fn without_images(mut asked: Value) -> Value {
    let results = asked.get_mut("results").and_then(Value::as_array_mut).into_iter().flatten();
    let blocks = results.filter_map(|result| result["blocks"].as_array_mut()).flatten();
    for data in blocks.filter_map(|block| block.get_mut("data")) {
        *data = Sha256::digest(data.to_string())
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
            .into();
    }
    asked
}

fn with_texts(value: Value, change: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => change(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| with_texts(item, change)).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, member)| (key, with_texts(member, change))).collect()
        }
        other => other,
    }
}

/// The first, in words.
fn difference(recorded: &Value, now: &Value, path: &str) -> Option<String> {
    match (recorded, now) {
        _ if recorded == now => None,
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => old
            .iter()
            .zip(new)
            .enumerate()
            .find_map(|(at, (old, new))| difference(old, new, &format!("{path}[{at}]"))),
        (Value::Object(old), Value::Object(new))
            if old.len() == new.len() && old.keys().all(|key| new.contains_key(key)) =>
        {
            old.iter().find_map(|(key, old)| difference(old, &now[key], &format!("{path}.{key}")))
        }
        _ => {
            let [old, new] = [recorded, now].map(Value::to_string);
            let skipped = old
                .chars()
                .zip(new.chars())
                .take_while(|(old, new)| old == new)
                .count()
                .saturating_sub(LEAD_CHARS);
            let [old, new] = [old, new].map(|text| {
                let rest: String = text.chars().skip(skipped).take(200).collect();
                format!("{}{}", if skipped > 0 { "…" } else { "" }, clip(&rest, 100))
            });
            Some(format!(
                "{} was {old} and is {new}",
                if path.is_empty() { "the request" } else { &path[1..] }
            ))
        }
    }
}
