//! Values that are likely to take a tool to its success path: the user's, and those seen in results.

use std::collections::BTreeMap;

use seatrial_engine::suite::{json_of, text_of};
use seatrial_shape::{
    generate::{Known, is_path},
    spelling::words_of,
};
use seatrial_wire::mask::{MASKED, sounds_secret};
use serde_json::Value;
use wildmatch::WildMatch;

use super::subject::Subject;

const MAX_NAMES: usize = 1000;
const MAX_VALUES: usize = 8;
/// Of one result.
const MAX_HARVEST: usize = 100;
const MAX_TEXT: usize = 300;
/// What a path in plain text is filed under.
const PATH: &str = "path";

/// A value in a result that a later call could use.
#[derive(Clone, Debug)]
pub(super) struct Crop {
    pub name: String,
    /// As a suite's `save` takes it. Empty for a word in plain text.
    pub query: String,
    pub value: Value,
}

#[derive(Default)]
pub(super) struct Pool {
    /// Each with the glob of its tools and the argument's name.
    given: Vec<(WildMatch, String, Value)>,
    /// By the words of the name that they came under.
    seen: BTreeMap<Vec<String>, Vec<Value>>,
}

fn words(name: &str) -> Vec<String> {
    words_of(name)
        .into_iter()
        .map(|word| word.strip_suffix('s').map_or(word.clone(), str::to_owned))
        .collect()
}

impl Pool {
    /// `name` is `ARGUMENT` or `TOOL:ARGUMENT`.
    pub fn give(&mut self, name: &str, value: Value) {
        let (tool, name) = name.rsplit_once(':').unwrap_or(("*", name));
        self.given.push((WildMatch::new(tool), name.to_owned(), value));
    }

    pub fn note(&mut self, name: &str, value: &Value) {
        let key = words(name);
        if self.seen.len() < MAX_NAMES || self.seen.contains_key(&key) {
            let values = self.seen.entry(key).or_default();
            values.extend((values.len() < MAX_VALUES && !values.contains(value)).then(|| value.clone()));
        }
    }

    /// The arguments of a call that somebody wrote or made.
    pub fn note_arguments(&mut self, arguments: &Value) {
        let members = arguments.as_object().into_iter().flatten();
        members
            .filter(|(_, value)| !value.to_string().contains(MASKED))
            .for_each(|(name, value)| self.note(name, value));
    }

    /// The user's values, and no others but these.
    pub fn with_only(&self, crops: &[Crop]) -> Self {
        let mut pool = Self { given: self.given.clone(), seen: BTreeMap::new() };
        crops.iter().for_each(|crop| pool.note(&crop.name, &crop.value));
        pool
    }

    pub fn for_tool(&self, subject: &Subject) -> Known {
        let (tool, names, addresses) =
            (&subject.name, subject.generator.names(), subject.generator.addresses());
        let values_of = |name: &str| {
            let own = words(name);
            let given = self
                .given
                .iter()
                .filter(|(glob, wanted, _)| wanted == name && glob.matches(tool))
                .map(|(.., value)| value);
            // An `order_id` may be some `id`, and an `id` some `order_id`.
            let is_akin = |key: &[String]| {
                key != own
                    && !key.is_empty()
                    && !own.is_empty()
                    && (own.ends_with(key) || key.ends_with(&own) || is_path(name) && key == [PATH])
            };
            let akin = self.seen.iter().filter(|(key, _)| is_akin(key)).flat_map(|(_, values)| values);
            // The other tools' real addresses are not ours to visit.
            let seen = self
                .seen
                .get(&own)
                .into_iter()
                .flatten()
                .chain(akin)
                .filter(|_| !addresses.contains(name))
                .take(2 * MAX_VALUES);
            (name.to_owned(), given.chain(seen).cloned().collect::<Vec<_>>())
        };
        names.into_iter().map(values_of).filter(|(_, values)| !values.is_empty()).collect()
    }
}

/// What a successful result has that was not sent to it.
pub(super) fn harvest(arguments: &Value, result: &Value) -> Vec<Crop> {
    let (mut crops, sent) = (Vec::new(), arguments.as_object().into_iter().flatten());
    match json_of(result) {
        Some(json) => gather(&json, "", &mut "$.json".into(), &mut crops),
        None => gather(&text_of(result).unwrap_or_default().into(), "", &mut String::new(), &mut crops),
    }
    let folder = sent
        .clone()
        .find(|(name, _)| is_path(name))
        .and_then(|(_, value)| value.as_str())
        .filter(|folder| !folder.is_empty());
    for crop in crops.iter_mut().filter(|crop| crop.query.is_empty()) {
        let inside = crop.value.as_str().filter(|word| !word.starts_with(['/', '{'])).zip(folder);
        crop.value = inside.map_or(crop.value.clone(), |(word, folder)| {
            format!("{}/{word}", folder.trim_end_matches('/')).into()
        });
    }
    let is_echo = |crop: &Crop| {
        crop.value.as_str().is_some_and(|text| text.contains("seatrial") && !text.contains('/'))
            || sent.clone().any(|(_, value)| *value == crop.value)
    };
    crops.retain(|crop| !is_echo(crop));
    crops
}

fn gather(value: &Value, name: &str, query: &mut String, crops: &mut Vec<Crop>) {
    let mut within = |step: String, inner: &Value, name: &str| {
        let length = query.len();
        query.push_str(&step);
        gather(inner, name, query, crops);
        query.truncate(length);
    };
    match value {
        _ if sounds_secret(name) && name != "key" => {}
        Value::Object(members) => members
            .iter()
            .take(MAX_HARVEST)
            .for_each(|(key, member)| within(format!("[{}]", Value::from(key.as_str())), member, key)),
        Value::Array(items) => items
            .iter()
            .take(MAX_VALUES)
            .enumerate()
            .for_each(|(at, item)| within(format!("[{at}]"), item, name)),
        _ if crops.len() >= MAX_HARVEST => {}
        Value::String(text) if name.is_empty() || text.contains('\n') || text.starts_with('[') => {
            let paths = text.lines().take(MAX_HARVEST).filter_map(path_in).take(MAX_VALUES);
            crops.extend(paths.map(|path| Crop {
                name: PATH.into(),
                query: String::new(),
                value: path.into(),
            }));
        }
        Value::String(text) if text.is_empty() || text.len() > MAX_TEXT || text.contains("://") => {}
        Value::String(_) | Value::Number(_) => {
            crops.push(Crop { name: name.to_owned(), query: query.clone(), value: value.clone() })
        }
        _ => {}
    }
}

/// A line of a listing, such as `/srv/notes` or `[FILE] a.txt`.
fn path_in(line: &str) -> Option<&str> {
    let word = line
        .trim()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("] "))
        .map_or(line.trim(), |(_, name)| name);
    let is_name = word.chars().all(|c| c.is_alphanumeric() || "/._-{}".contains(c))
        && !word.contains("..")
        && word.len() <= MAX_TEXT;
    (is_name && (word.len() > 1 && word.contains(['/', '.']) && !word.ends_with('.') || word != line.trim()))
        .then_some(word)
}
