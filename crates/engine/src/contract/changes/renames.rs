//! Which new item is likely an old one under another name.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use seatrial_shape::spelling::words_of;
use seatrial_wire::message::Object;

/// Of a possible 3: names, descriptions and arguments that are each the same.
const LEAST_LIKENESS: f32 = 1.0;
/// A word that more new items than this have suggests none of them.
const COMMON: usize = 30;
const MAX_WORDS: usize = 200;

/// The words of its name, of its description and of its arguments' names, hashed and in order.
struct Likeness([Vec<u64>; 3]);

impl Likeness {
    fn of(name: &str, item: &Object) -> Self {
        let described = item
            .get("inputSchema")
            .and_then(|schema| schema["properties"].as_object())
            .into_iter()
            .flat_map(Object::keys);
        let listed = item
            .get("arguments")
            .and_then(|all| all.as_array())
            .into_iter()
            .flatten()
            .filter_map(|one| one["name"].as_str());
        let arguments =
            described.map(String::as_str).chain(listed).map(|name| words_of(name).concat()).collect();
        let description = item.get("description").and_then(|text| text.as_str()).unwrap_or_default();
        Self([words_of(name), words_of(description), arguments].map(|words: Vec<String>| {
            let hasher = BuildHasherDefault::<DefaultHasher>::default();
            let mut hashes: Vec<_> = words
                .iter()
                .take(MAX_WORDS)
                .map(|word| hasher.hash_one(word.trim_end_matches('s')))
                .collect();
            hashes.sort_unstable();
            hashes.dedup();
            hashes
        }))
    }

    fn words(&self) -> impl Iterator<Item = u64> {
        self.0.iter().flatten().copied()
    }

    fn to(&self, other: &Self) -> f32 {
        let shares: Vec<_> = self
            .0
            .iter()
            .zip(&other.0)
            .map(|(ours, theirs)| {
                let shared = ours.iter().filter(|word| theirs.binary_search(word).is_ok()).count();
                shared as f32 / (ours.len() + theirs.len() - shared).max(1) as f32
            })
            .collect();
        // Many tools take one `id`, so arguments alone prove nothing.
        if shares[0] + shares[1] < 0.4 { 0.0 } else { shares.iter().sum() }
    }
}

/// From old name to new. No new name is given twice.
pub(super) fn renames<'a>(
    lost: &[(&'a String, &Object)],
    gained: &[(&'a String, &Object)],
) -> HashMap<&'a str, &'a str> {
    if lost.is_empty() || gained.is_empty() {
        return HashMap::new();
    }
    let candidates: Vec<_> = gained.iter().map(|(name, item)| Likeness::of(name, item)).collect();
    let mut by_word = HashMap::<u64, Vec<usize>>::new();
    candidates
        .iter()
        .enumerate()
        .for_each(|(at, one)| one.words().for_each(|word| by_word.entry(word).or_default().push(at)));
    let mut pairs = Vec::new();
    for (old, item) in lost {
        let likeness = Likeness::of(old, item);
        let telling =
            likeness.words().filter_map(|word| by_word.get(&word)).filter(|all| all.len() <= COMMON * 3);
        let near: HashSet<_> = telling.flatten().copied().take(COMMON * 20).collect();
        let scored =
            near.into_iter().map(|at| (likeness.to(&candidates[at]), old.as_str(), gained[at].0.as_str()));
        pairs.extend(scored.filter(|(score, ..)| *score >= LEAST_LIKENESS));
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| (a.1, a.2).cmp(&(b.1, b.2))));
    let (mut renames, mut taken) = (HashMap::new(), HashSet::new());
    for (_, old, new) in pairs {
        if !renames.contains_key(old) && taken.insert(new) {
            renames.insert(old, new);
        }
    }
    renames
}
