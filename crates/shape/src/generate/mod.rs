//! Arguments from a schema: examples, edges, mistakes and random ones. Each is validated, and none comes twice.

mod blueprint;
mod edges;
mod hints;
mod maker;
mod pattern;
mod places;
mod schedule;

use std::{
    collections::{BTreeSet, HashSet},
    hash::{BuildHasher, RandomState},
};

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde_json::{Map, Value};

pub(crate) use self::places::put;
use self::{
    blueprint::Blueprint,
    hints::Hint,
    maker::{Maker, Style},
    schedule::{Schedule, with_unknown_argument},
};
pub use self::{hints::is_path, maker::Known};
use crate::{types::Types, validate::Validator};

/// For a valid value, and for one that has not come before.
const TRIES: usize = 200;
const TRIES_FOR_NEW: usize = 30;
const MAX_TURNS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Example,
    Edge,
    Pair,
    Mistake,
    Random,
}

impl Phase {
    pub fn name(self) -> &'static str {
        ["example", "edge", "pair", "mistake", "random"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    pub arguments: Value,
    pub phase: Phase,
    /// Such as "`limit` is zero".
    pub what: String,
    /// The pointer and the names of the one place that is out of the ordinary.
    pub focus: Option<(String, Vec<String>)>,
    /// `None` where the schema cannot tell.
    pub is_valid: Option<bool>,
}

pub struct Generator {
    blueprint: Blueprint,
    validator: Option<Validator>,
    luck: ChaCha8Rng,
    hasher: RandomState,
    seen: HashSet<u64>,
    base: Value,
    schedule: Schedule,
    owes_unknown_argument: bool,
}

impl Generator {
    pub fn new(schema: &Value, seed: u64) -> Self {
        Self {
            blueprint: Blueprint::of(schema),
            validator: Validator::new(schema).ok(),
            luck: ChaCha8Rng::seed_from_u64(seed),
            hasher: RandomState::new(),
            seen: HashSet::new(),
            base: Map::new().into(),
            schedule: Schedule::default(),
            owes_unknown_argument: false,
        }
    }

    /// Of all members, at any depth.
    pub fn names(&self) -> BTreeSet<&str> {
        self.blueprint
            .nodes
            .iter()
            .flat_map(|node| &node.ways)
            .flat_map(|way| &way.members)
            .map(|member| member.name.as_str())
            .collect()
    }

    /// Those of [`Self::names`] that are for a URL, a host or an email address.
    pub fn addresses(&self) -> BTreeSet<&str> {
        let nodes = &self.blueprint.nodes;
        let members = nodes.iter().flat_map(|node| &node.ways).flat_map(|way| &way.members);
        let addresses = members.filter(|member| {
            let ways =
                nodes[member.node].ways.iter().flat_map(|way| nodes[way.rest].ways.iter().chain([way]));
            ways.into_iter().any(|way| Hint::of(&member.name, &way.format).is_address())
        });
        addresses.map(|member| member.name.as_str()).collect()
    }

    /// The cases that are laid out go on from other arguments of the same form.
    pub fn rebase(&mut self, base: &Value) {
        self.base = base.clone();
    }

    pub fn is_valid(&self, value: &Value) -> Option<bool> {
        self.validator.as_ref()?.accepts(value).ok()
    }

    fn make(&mut self, known: &Known, style: Style) -> Value {
        Maker::new(&self.blueprint, known, &mut self.luck, style).value(self.blueprint.root, "", 0)
    }

    /// With only what is required, or with all that is described. `None` if no valid one was found.
    pub fn plain(&mut self, known: &Known, is_full: bool) -> Option<Value> {
        let styles = [Style::Full(0)]
            .into_iter()
            .filter(|_| is_full)
            .chain([Style::Least(0)])
            .chain([Style::Random; TRIES]);
        let nothing = Known::new();
        styles.enumerate().find_map(|(at, style)| {
            let value = self.make(if at < TRIES / 2 { known } else { &nothing }, style);
            (self.is_valid(&value) != Some(false)).then_some(value)
        })
    }

    /// `None` if it has come before, or is no object.
    pub fn case(&mut self, arguments: Value, phase: Phase, what: impl Into<String>) -> Option<Case> {
        (arguments.is_object() && self.seen.insert(self.hasher.hash_one(&arguments))).then(|| Case {
            is_valid: self.is_valid(&arguments),
            arguments,
            phase,
            what: what.into(),
            focus: None,
        })
    }

    /// The schema's examples and defaults, and what is known, in turn. Each call gives only new ones.
    pub fn examples(&mut self, known: &Known) -> Vec<Case> {
        let plain = self
            .plain(known, false)
            .and_then(|plain| self.case(plain, Phase::Example, "only what is required"));
        let most = self
            .blueprint
            .nodes
            .iter()
            .map(|node| node.examples.len() + node.quoted.len())
            .max()
            .unwrap_or(0);
        let turns = (known.values().map(Vec::len).max().unwrap_or(0) + most).clamp(1, MAX_TURNS);
        let styles = (1..turns).map(Style::Least).chain((0..turns.min(3)).map(Style::Full));
        let others = styles.filter_map(|style| {
            let (arguments, what) = (
                self.make(known, style),
                if matches!(style, Style::Full(_)) { "every argument" } else { "other known values" },
            );
            self.case(arguments, Phase::Example, what).filter(|case| case.is_valid != Some(false))
        });
        plain.into_iter().chain(others).collect()
    }

    /// Lays out `room` further cases, each of which differs from `base` in one or two places.
    pub fn plan(&mut self, base: &Value, known: &Known, room: usize) {
        let validator = self.validator.as_ref();
        let is_valid =
            |value: &Value| validator.is_none_or(|validator| validator.accepts(value) != Ok(false));
        let mut maker = Maker::new(&self.blueprint, known, &mut self.luck, Style::Least(0));
        (self.schedule, self.base) =
            (Schedule::new(&mut maker, base, room.saturating_sub(1), is_valid), base.clone());
        self.owes_unknown_argument = true;
    }

    /// Those that are laid out, and then random valid ones. `None` once nothing new turns up.
    pub fn next_case(&mut self, known: &Known) -> Option<Case> {
        while let Some((phase, edges)) = self.schedule.recipes.pop_front() {
            if let Some(case) =
                self.case(self.schedule.apply(&self.base, &edges), phase, self.schedule.describe(&edges))
            {
                let place = Some(&self.schedule.places[edges[0].0].0).filter(|_| edges.len() == 1);
                return Some(Case {
                    focus: place.map(|place| (place.pointer.clone(), place.names.clone())),
                    ..case
                });
            }
        }
        if std::mem::take(&mut self.owes_unknown_argument) {
            return self
                .case(with_unknown_argument(&self.base), Phase::Mistake, "an unknown argument")
                .or_else(|| self.next_case(known));
        }
        (0..TRIES_FOR_NEW).find_map(|_| {
            let mut arguments = self.make(known, Style::Random);
            // What is known to work keeps the call on the path to success.
            for (name, usual) in self.base.as_object()? {
                arguments
                    .get_mut(name)
                    .filter(|_| self.luck.random_bool(0.3))
                    .into_iter()
                    .for_each(|slot| slot.clone_from(usual));
            }
            self.case(arguments, Phase::Random, "random values").filter(|case| case.is_valid != Some(false))
        })
    }

    /// The planned arguments with each place for a path in turn set to `path`, and that place's name.
    pub fn with_path(&self, path: &str) -> Vec<(String, Value)> {
        let takes_path = |place: &&places::Place| {
            let mut ways = self.blueprint.nodes[place.node].ways.iter();
            ways.any(|way| {
                way.kind == Types::STRING
                    && way.listed.is_none()
                    && Hint::of(place.name(), &way.format) == Hint::Path
            })
        };
        let set = |place: &places::Place| {
            let mut arguments = self.base.clone();
            place.prepare(&mut arguments);
            put(&mut arguments, &place.pointer, Some(path.into()));
            (place.label(), arguments)
        };
        self.schedule.places.iter().map(|(place, _)| place).filter(takes_path).map(set).collect()
    }
}
