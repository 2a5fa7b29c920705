//! Which edges, pairs and mistakes get a turn, when there are more of them than cases.

use std::collections::VecDeque;

use rand::{RngExt, rngs::ChaCha8Rng};
use serde_json::Value;

use super::{
    Phase,
    edges::{Edge, Edges, Sort},
    hints::WORD,
    maker::Maker,
    places::{Place, put},
};
use crate::compare::quoted;

const MAX_PAIRED: usize = 200;

/// The one or two edges of a case, each as its place and its number there.
pub(super) type Recipe = (Phase, Vec<(usize, usize)>);

#[derive(Default)]
pub(super) struct Schedule {
    pub places: Vec<(Place, Vec<Edge>)>,
    pub recipes: VecDeque<Recipe>,
}

impl Schedule {
    /// `is_valid` judges whole arguments. A tenth of `room` is left for random cases.
    pub fn new(maker: &mut Maker<'_>, base: &Value, room: usize, is_valid: impl Fn(&Value) -> bool) -> Self {
        let places = Place::all(maker, base);
        let with_edges = |place: Place| {
            let is_required = place.is_required != Some(false);
            let mut edges = Edges::of(maker, place.node, place.name(), &place.usual, is_required).0;
            let is_forgiven = is_required && maker.blueprint.nodes[place.node].has_default;
            let sort = if is_forgiven { Sort::Mistake } else { Sort::Core };
            edges.splice(..0, place.is_required.map(|_| Edge { value: None, what: "is missing", sort }));
            (place, edges)
        };
        let mut schedule =
            Self { places: places.into_iter().map(with_edges).collect(), recipes: VecDeque::new() };
        // Each place has its first edge tried before any has its second.
        let numbered = schedule
            .places
            .iter()
            .enumerate()
            .flat_map(|(at, (_, edges))| (0..edges.len()).map(move |edge| (at, edge)));
        let mut all: Vec<_> = numbered.collect();
        all.sort_by_key(|(_, edge)| *edge);
        let sort = |(at, edge): &(usize, usize)| schedule.places[*at].1[*edge].sort;
        let (mistakes, edges): (Vec<_>, Vec<_>) = all.into_iter().partition(|one| sort(one) == Sort::Mistake);
        // Beside an invalid value, any other is refused unseen.
        let core = edges.iter().filter(|one| sort(one) == Sort::Core).take(2 * MAX_PAIRED);
        let core: Vec<_> = core
            .filter(|one| {
                let case = schedule.apply(base, &[**one]);
                case != *base && is_valid(&case)
            })
            .take(MAX_PAIRED)
            .collect();
        let pairs = schedule.pairs(&core, maker.luck);
        let reserved = |number: usize, percent: usize| number.min(room * percent / 100);
        let mut left = room - room / 10;
        let mut take = |wanted: usize, for_others: usize| {
            let taken = wanted.min(left.saturating_sub(for_others));
            left -= taken;
            taken
        };
        let for_edges = take(edges.len(), reserved(mistakes.len(), 15) + reserved(pairs.len(), 20));
        let for_mistakes = take(mistakes.len(), reserved(pairs.len(), 20));
        let singles =
            |phase, list: Vec<_>, most| list.into_iter().take(most).map(move |one| (phase, vec![one]));
        let pairs = pairs.into_iter().take(take(usize::MAX, 0)).map(|two| (Phase::Pair, two.to_vec()));
        schedule.recipes = singles(Phase::Edge, edges, for_edges)
            .chain(pairs)
            .chain(singles(Phase::Mistake, mistakes, for_mistakes))
            .collect();
        schedule
    }

    fn pairs(&self, core: &[&(usize, usize)], luck: &mut ChaCha8Rng) -> Vec<[(usize, usize); 2]> {
        let is_within = |inner: usize, outer: usize| {
            let rest = self.places[inner].0.pointer.strip_prefix(&self.places[outer].0.pointer);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let all = core
            .iter()
            .enumerate()
            .flat_map(|(at, first)| core[..at].iter().map(move |second| [**second, **first]));
        let mut pairs: Vec<_> = all
            .filter(|[(one, _), (other, _)]| !is_within(*one, *other) && !is_within(*other, *one))
            .collect();
        (1..pairs.len()).for_each(|at| pairs.swap(at, luck.random_range(0..=at)));
        pairs
    }

    pub fn apply(&self, base: &Value, edges: &[(usize, usize)]) -> Value {
        let mut arguments = base.clone();
        edges.iter().for_each(|(at, _)| self.places[*at].0.prepare(&mut arguments));
        for (place, edge) in edges.iter().map(|(at, edge)| (&self.places[*at].0, &self.places[*at].1[*edge]))
        {
            put(&mut arguments, &place.pointer, edge.value.clone());
        }
        arguments
    }

    pub fn describe(&self, edges: &[(usize, usize)]) -> String {
        let one = |(at, edge): &(usize, usize)| {
            let (place, edge) = (self.places[*at].0.label(), &self.places[*at].1[*edge]);
            match edge.value.as_ref().filter(|_| edge.what.is_empty()) {
                Some(choice) => {
                    format!("{} is {}", quoted(&place), quoted(&choice.to_string()).trim_matches('`'))
                }
                None => format!("{} {}", quoted(&place), edge.what),
            }
        };
        edges.iter().map(one).collect::<Vec<_>>().join(", and ")
    }
}

pub(super) fn with_unknown_argument(base: &Value) -> Value {
    let mut arguments = base.clone();
    put(&mut arguments, &format!("/{WORD}_unknown"), Some(1.into()));
    arguments
}
