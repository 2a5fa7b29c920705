//! One value for a node of a blueprint: the plainest, or one by chance.

use std::collections::HashMap;

use rand::{RngExt, rngs::ChaCha8Rng};
use serde_json::{Map, Value};

use super::{
    blueprint::{Blueprint, Node, NodeId, Way},
    edges::ODD_TEXTS,
    hints::{HOST, Hint, WORD, harmless_addresses, has_address},
};
use crate::types::Types;

/// Values that are likely to work, by the name of the argument, the likeliest first.
pub type Known = HashMap<String, Vec<Value>>;

/// Below this depth, and after this many values, only what is required is made.
const FULL_DEPTH: usize = 5;
const FUEL: isize = 300;
const CHARS_PER_FUEL: usize = 50;
const MAX_DEPTH: usize = 24;
pub(super) const MAX_SIZE: usize = 200_000;
pub(super) const LONGEST_WAIT: f64 = 2.0;
const WORDS: [&str; 8] = [WORD, "tea", "Ada", "orders", "green leaf", "42", "item-7", "a"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// With the nth known value or example of each argument.
    Least(usize),
    Full(usize),
    Random,
}

pub(super) struct Maker<'a> {
    pub blueprint: &'a Blueprint,
    pub known: &'a Known,
    pub luck: &'a mut ChaCha8Rng,
    style: Style,
    fuel: isize,
}

impl<'a> Maker<'a> {
    pub fn new(blueprint: &'a Blueprint, known: &'a Known, luck: &'a mut ChaCha8Rng, style: Style) -> Self {
        Self { blueprint, known, luck, style, fuel: FUEL }
    }

    /// For another value, which is not to be cut short by those before it.
    pub fn fresh(&mut self) -> &mut Self {
        self.fuel = FUEL;
        self
    }

    fn is_random(&self) -> bool {
        self.style == Style::Random
    }

    fn by_chance(&mut self, chance: f64) -> bool {
        self.is_random() && self.luck.random_bool(chance)
    }

    fn pick<'v, T>(&mut self, among: &'v [T]) -> Option<&'v T> {
        let at = match self.style {
            Style::Random => self.luck.random_range(0..among.len().max(1)),
            Style::Least(turn) | Style::Full(turn) => turn % among.len().max(1),
        };
        among.get(at)
    }

    pub fn value(&mut self, id: NodeId, name: &str, depth: usize) -> Value {
        let node = &self.blueprint.nodes[id];
        self.fuel -= 1;
        if depth > MAX_DEPTH || self.fuel < -20 * FUEL {
            return Value::Null;
        }
        if (!self.is_random() || self.by_chance(0.5))
            && let Some(given) = self.given(node, name)
        {
            return given;
        }
        let is_simple = |way: &&Way| !way.kind.meets(Types::OBJECT | Types::ARRAY);
        let way = match self.style {
            _ if self.is_sparing(depth) => node.ways.iter().find(is_simple).or(node.ways.first()),
            Style::Random => self.pick(&node.ways),
            _ => node.ways.first(),
        };
        way.map(|way| self.of_way(way, name, depth)).unwrap_or_default()
    }

    fn given(&mut self, node: &Node, name: &str) -> Option<Value> {
        let known = self.known.get(name).into_iter().flatten();
        let is_address = node.ways.iter().any(|way| Hint::of(name, &way.format).is_address());
        let own = node.examples.iter().chain(&node.quoted).filter(|_| !is_address);
        let fitting: Vec<_> =
            known.chain(own).filter(|value| node.ways.iter().any(|way| way.takes(value))).collect();
        self.pick(&fitting).copied().cloned()
    }

    fn is_sparing(&self, depth: usize) -> bool {
        depth > FULL_DEPTH || self.fuel <= 0
    }

    pub fn of_way(&mut self, way: &Way, name: &str, depth: usize) -> Value {
        match (&way.listed, way.kind) {
            (Some(listed), _) => self.pick(listed).cloned().unwrap_or_default(),
            (_, Types::NULL) => Value::Null,
            (_, Types::BOOLEAN) => self.by_chance(0.5).into(),
            (_, Types::STRING) => self.text(way, Hint::of(name, &way.format)).into(),
            (_, Types::ARRAY) => {
                let usual = if self.is_random() { self.luck.random_range(0..4) } else { 1 };
                let length = if self.is_sparing(depth) { 0 } else { usual.max(way.leading.len()) };
                self.list(way, name, length.min(way.sizes().1).max(way.sizes().0), depth)
            }
            (_, Types::OBJECT) => self.object(way, depth),
            _ => self.number(way, Hint::of(name, "")),
        }
    }

    fn number(&mut self, way: &Way, hint: Hint) -> Value {
        let wanted = match way.range {
            _ if !self.is_random() || hint == Hint::Wait => 1.0,
            [Some((least, _)), Some((most, _))] if (most - least).is_finite() => {
                least + (most - least) * self.luck.random::<f64>()
            }
            _ if self.by_chance(0.7) => self.luck.random_range(-2.0..12.0),
            _ => self.luck.random_range(-1.0..3.0) * 10_f64.powi(self.luck.random_range(1..4)),
        };
        number(nearest(way, if self.by_chance(0.5) { wanted.round() } else { wanted }))
    }

    /// One word more often than not, and otherwise words, odd texts and characters of any plane in a row.
    fn random_text(&mut self) -> String {
        let pieces = if self.by_chance(0.6) { 1 } else { self.luck.random_range(2..6) };
        let piece = |_| match self.luck.random_range(0..10) {
            0..2 => ODD_TEXTS[self.luck.random_range(0..ODD_TEXTS.len())].0.to_owned(),
            2 => self.luck.random_range('\u{A0}'..='\u{2FFF}').into(),
            3 => self.luck.random_range('\u{3000}'..=char::MAX).into(),
            4 => "a".repeat(1 << self.luck.random_range(2..10)),
            _ => WORDS[self.luck.random_range(0..WORDS.len())].to_owned(),
        };
        (0..pieces).map(piece).collect::<Vec<String>>().join(" ")
    }

    fn text(&mut self, way: &Way, hint: Hint) -> String {
        let (least, most) = way.sizes();
        self.fuel -= (least.min(MAX_SIZE) / CHARS_PER_FUEL) as isize;
        let mut text = match hint {
            Hint::Like(_) | Hint::Address(_) if !self.by_chance(0.1) => hint.plain(),
            _ if self.is_random() => hint.around(&self.random_text()),
            _ => hint.plain(),
        };
        if !(least..=most).contains(&text.chars().count()) {
            text = sized(&text, hint, text.chars().count().min(most).max(least));
        }
        let Some(pattern) = way.pattern.as_ref().filter(|pattern| !pattern.matches(&text)) else {
            return text;
        };
        // A lookahead may rule the plain word out, so random values do not all settle for it.
        let may_be_plain = hint != Hint::None || !self.by_chance(0.7);
        if may_be_plain && pattern.matches(&hint.plain()) && (least..=most).contains(&hint.plain().len()) {
            return hint.plain();
        }
        for stretch in [3, 1, 8, 0, least.min(MAX_SIZE) as u32, 2 * least.min(MAX_SIZE) as u32]
            .into_iter()
            .cycle()
            .take(24)
        {
            text = pattern.make(stretch, self.luck);
            if (least..=most).contains(&text.chars().count()) {
                break;
            }
        }
        let looks_like_address = text.contains(['.', ':']) || text.chars().all(|c| c.is_ascii_digit());
        if !(hint.is_address() && looks_like_address || has_address(&text.as_str().into())) {
            return text;
        }
        // Better a case that is refused than one that reaches somebody's machine.
        let nowhere = text.split_once("://").map(|(scheme, rest)| {
            format!("{scheme}://{HOST}{}", &rest[rest.find('/').unwrap_or(rest.len())..])
        });
        let mut harmless = nowhere.into_iter().chain(harmless_addresses());
        harmless.find(|address| pattern.matches(address)).unwrap_or_else(|| hint.plain())
    }

    pub fn list(&mut self, way: &Way, name: &str, length: usize, depth: usize) -> Value {
        let (mut items, style) = (Vec::<Value>::new(), self.style);
        for at in 0..length.min(MAX_SIZE / 100) {
            let node = way.leading.get(at).copied().unwrap_or(way.rest);
            let mut tries = (0..8).map(|_| {
                let item = self.value(node, name, depth + 1);
                let is_repeat = way.is_unique && items.contains(&item);
                self.style = if is_repeat { Style::Random } else { style };
                (!is_repeat).then_some(item)
            });
            let item = tries.find_map(|item| item).filter(|_| !self.blueprint.nodes[node].ways.is_empty());
            items.extend(item);
        }
        self.style = style;
        items.into()
    }

    fn object(&mut self, way: &Way, depth: usize) -> Value {
        let (mut members, (least, most)) = (Map::new(), way.sizes());
        let is_possible = |node: NodeId| !self.blueprint.nodes[node].ways.is_empty();
        let (required, optional): (Vec<_>, Vec<_>) =
            way.members.iter().partition(|member| member.is_required);
        let (mut chosen, has_others) = (required, is_possible(way.rest));
        for member in optional.into_iter().filter(|member| is_possible(member.node)).collect::<Vec<_>>() {
            let is_wanted =
                !self.is_sparing(depth) && (matches!(self.style, Style::Full(_)) || self.by_chance(0.5));
            chosen.extend((chosen.len() < least || is_wanted && chosen.len() < most).then_some(member));
        }
        let needed =
            way.members.iter().filter(|member| chosen.iter().any(|other| other.needs.contains(&member.name)));
        for member in chosen.iter().copied().chain(needed) {
            members.insert(member.name.clone(), self.value(member.node, &member.name, depth + 1));
        }
        let is_map = way.members.is_empty() && depth > 0 && !self.is_sparing(depth) && most > 0;
        let wanted = least
            .min(MAX_SIZE / 100)
            .max(usize::from(is_map && (matches!(self.style, Style::Full(_)) || self.by_chance(0.7))));
        for at in (members.len()..wanted).filter(|_| has_others) {
            let key =
                way.keys.as_ref().map_or_else(|| format!("key{at}"), |pattern| pattern.make(4, self.luck));
            let key = if members.contains_key(&key) { format!("{key}{at}") } else { key };
            members.insert(key, self.value(way.rest, "", depth + 1));
        }
        members.into()
    }
}

/// `text` cut or padded to a length. An address keeps its host whatever that makes its length.
pub(super) fn sized(text: &str, hint: Hint, length: usize) -> String {
    let length = length.min(MAX_SIZE);
    match hint.is_address() && length > 0 {
        true => hint.around(&"a".repeat(length.saturating_sub(hint.around("a").len() - 1).max(1))),
        false => text.chars().chain(std::iter::repeat('a')).take(length).collect(),
    }
}

/// The number that fits and is nearest to `wanted`.
pub(super) fn nearest(way: &Way, wanted: f64) -> f64 {
    let step = way.step.or((way.kind == Types::INTEGER).then_some(1.0));
    let [least, most] = [(way.range[0], f64::MIN), (way.range[1], f64::MAX)]
        .map(|(bound, open)| bound.map_or(open, |(limit, _)| limit));
    let nudge = step.unwrap_or(((most - least) / 4.0).min(0.5));
    let [least, most] =
        [(least, way.range[0], nudge), (most, way.range[1], -nudge)].map(|(limit, bound, nudge)| {
            if bound.is_some_and(|(_, is_exclusive)| is_exclusive) {
                limit + nudge / if step.is_some() { 2.0 } else { 1.0 }
            } else {
                limit
            }
        });
    let value = wanted.min(most).max(least);
    let Some(step) = step else { return value };
    let times = (value / step).round().min((most / step).floor()).max((least / step).ceil());
    // Three tenths are not three times a tenth.
    if step.fract() == 0.0 { times * step } else { (times * step * 1e9).round() / 1e9 }
}

pub(super) fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e18 { (value as i64).into() } else { value.into() }
}
