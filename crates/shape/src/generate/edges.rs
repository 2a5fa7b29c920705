//! The values at the edge of what one place allows, and the mistakes that models make there.

use serde_json::{Value, json};

use super::{
    blueprint::{NodeId, Way},
    hints::{Hint, WORD},
    maker::{LONGEST_WAIT, MAX_SIZE, Maker, nearest, number, sized},
};
use crate::types::Types;

const MAX_LISTED: usize = 100;

/// None ends a command, redirects one, or leaves a folder.
pub(super) const ODD_TEXTS: [(&str, &str); 16] = [
    ("seatrial\nseatrial", "has a line break"),
    ("café", "is not ASCII"),
    ("tea 🍵", "has an emoji"),
    (" ", "is only a space"),
    ("seatrial's \"tea\" \\", "has quotes and a backslash"),
    ("茶 чай شاي", "has other scripts"),
    ("100% %s {seatrial} {0", "has percent signs and braces"),
    ("(seatrial[+", "is no regular expression"),
    ("sea\0trial", "has a NUL"),
    (
        "\u{20000}\u{30000}\u{40000}\u{50000}\u{60000}\u{70000}\u{80000}\u{90000}\u{A0000}\u{B0000}\u{C0000}\u{D0000}\u{E0041}\u{F0000}\u{10FFFD}",
        "has a character of each higher plane",
    ),
    ("\tseatrial\r\n", "has a tab and a carriage return"),
    ("\u{FEFF}sea\u{2028}\u{85}\u{200B}trial\u{FFFF}", "has invisible characters"),
    ("e\u{301}ßİǆ", "changes length with its case"),
    ("0", "is a digit"),
    ("null", "is the word null"),
    ("a", "is one letter"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    /// One that is also tried beside another argument's.
    Core,
    Edge,
    /// A server may well forgive it.
    Mistake,
}

#[derive(Debug)]
pub(super) struct Edge {
    /// `None` leaves it out.
    pub value: Option<Value>,
    /// Empty where the value speaks for itself.
    pub what: &'static str,
    pub sort: Sort,
}

#[derive(Default)]
pub(super) struct Edges(pub Vec<Edge>);

impl Edges {
    pub fn add(&mut self, sort: Sort, what: &'static str, value: impl Into<Value>) {
        self.0.push(Edge { value: Some(value.into()), what, sort });
    }

    /// The likeliest to show a fault come first. `usual` is what the place holds otherwise.
    pub fn of(maker: &mut Maker<'_>, id: NodeId, name: &str, usual: &Value, is_required: bool) -> Self {
        let (node, mut edges) = (&maker.blueprint.nodes[id], Self::default());
        for way in &node.ways {
            match (&way.listed, way.kind) {
                (Some(listed), _) => edges.of_listed(listed),
                (_, Types::NULL) => {}
                (_, Types::BOOLEAN) => [("is true", true), ("is false", false)]
                    .into_iter()
                    .for_each(|(what, flag)| edges.add(Sort::Core, what, flag)),
                (_, Types::STRING) => edges.of_text(way, Hint::of(name, &way.format)),
                (_, Types::ARRAY) => edges.of_list(maker, way, name),
                (_, Types::OBJECT) => {
                    edges.add(Sort::Core, "is empty", json!({}));
                    edges.add(Sort::Core, "has one of its forms", maker.fresh().of_way(way, name, 1));
                }
                _ => edges.of_number(way, Hint::of(name, "")),
            }
        }
        let takes = |kind: Types| node.ways.iter().any(|way| way.kind.meets(kind));
        let null = match (takes(Types::NULL), is_required) {
            (true, _) => Sort::Core,
            (false, true) => Sort::Edge,
            (false, false) => Sort::Mistake,
        };
        edges.0.insert(edges.0.len().min(2), Edge { value: Some(Value::Null), what: "is null", sort: null });
        // No library turns one of these into the other.
        let other = if takes(Types::STRING) { json!({WORD: 1}) } else { WORD.into() };
        edges.0.insert(
            edges.0.len().min(5),
            Edge {
                value: Some(other),
                what: "has another type",
                sort: if takes(Types::ARRAY) { Sort::Mistake } else { Sort::Edge },
            },
        );
        edges.of_mistakes(usual, Hint::of(name, ""));
        edges
    }

    fn of_listed(&mut self, listed: &[Value]) {
        listed.iter().take(MAX_LISTED).for_each(|value| self.add(Sort::Core, "", value.clone()));
        if let Some(text) = listed.iter().find_map(Value::as_str) {
            self.add(Sort::Edge, "is none of its choices", WORD);
            self.add(Sort::Mistake, "is empty", "");
            self.add(
                Sort::Mistake,
                "has the wrong case",
                if text == text.to_uppercase() { text.to_lowercase() } else { text.to_uppercase() },
            );
        }
    }

    fn of_text(&mut self, way: &Way, hint: Hint) {
        let (least, most) = way.sizes();
        let long = |length: usize| sized("", hint, length);
        self.add(Sort::Core, "is empty", "");
        for (at, (text, what)) in ODD_TEXTS.into_iter().enumerate() {
            let text: String = text
                .chars()
                .chain(std::iter::repeat('a'))
                .take(text.chars().count().min(most).max(least.min(MAX_SIZE)))
                .collect();
            self.add(if at < 3 { Sort::Core } else { Sort::Edge }, what, hint.around(&text));
            if at > 0 {
                continue;
            }
            self.add(Sort::Edge, "is very long", long(most.min(100_000)));
            self.add(Sort::Core, "is long", long(most.min(1000)));
            (most < MAX_SIZE).then(|| self.add(Sort::Edge, "is one too long", long(most + 1)));
            (least > 0).then(|| self.add(Sort::Core, "is as short as it may be", long(least)));
            (least > 1).then(|| self.add(Sort::Edge, "is one too short", long(least - 1)));
        }
    }

    fn of_number(&mut self, way: &Way, hint: Hint) {
        let (step, before) = (way.step.unwrap_or(1.0), self.0.len());
        self.add(Sort::Core, "is zero", 0);
        self.add(Sort::Core, "is negative", -1);
        for (bound, outwards, words) in [
            (way.range[0], -step, ["is at its minimum", "is just below its minimum"]),
            (way.range[1], step, ["is at its maximum", "is just above its maximum"]),
        ] {
            let Some((limit, is_exclusive)) = bound else { continue };
            self.add(Sort::Core, words[0], number(nearest(way, limit)));
            self.add(Sort::Edge, words[1], number(if is_exclusive { limit } else { limit + outwards }));
        }
        self.add(Sort::Core, "is one", 1);
        self.add(Sort::Edge, "is a fraction", nearest(way, 1.0) + step / 2.0);
        for (what, value) in [
            ("is large", 1000.0),
            ("is beyond 32 bits", 2_f64.powi(32)),
            ("is very negative", -2_f64.powi(32)),
            ("is huge", 2_f64.powi(53) - 1.0),
        ] {
            self.add(Sort::Edge, what, number(value));
        }
        if way.kind != Types::INTEGER {
            self.add(Sort::Edge, "is tiny", 1e-300);
            self.add(Sort::Edge, "is the largest there is", 1e308);
        }
        let is_long_wait = |edge: &Edge| {
            let value = edge.value.as_ref().and_then(Value::as_f64).unwrap_or_default();
            hint == Hint::Wait
                && value > LONGEST_WAIT.max(nearest(way, 0.0))
                && way.range[1].is_none_or(|(most, _)| value <= most)
        };
        self.0.extract_if(before.., |edge| is_long_wait(edge)).for_each(drop);
    }

    fn of_list(&mut self, maker: &mut Maker<'_>, way: &Way, name: &str) {
        let (least, most) = way.sizes();
        self.add(Sort::Core, "is empty", json!([]));
        let lengths = [
            (Sort::Core, "has as few items as it may", Some(least.max(1))),
            (Sort::Edge, "has one item too few", least.checked_sub(1)),
            (Sort::Edge, "has many items", Some(most.min(200))),
            (Sort::Edge, "has one item too many", most.checked_add(1).filter(|length| *length <= 2000)),
        ];
        for (sort, what, length) in lengths {
            length
                .into_iter()
                .for_each(|length| self.add(sort, what, maker.fresh().list(way, name, length, 1)));
        }
        let item = maker.fresh().list(way, name, 1, 1)[0].clone();
        self.add(Sort::Edge, "has an item twice", json!([item, item]));
    }

    fn of_mistakes(&mut self, usual: &Value, hint: Hint) {
        let mut add = |what, value: Value| self.add(Sort::Mistake, what, value);
        match usual {
            Value::Number(number) => {
                add("is a number in a string", number.to_string().into());
                number
                    .as_i64()
                    .into_iter()
                    .for_each(|whole| add("is a whole number with .0", (whole as f64).into()));
            }
            Value::Bool(flag) => {
                add("is a boolean in a string", flag.to_string().into());
                add("is 1 for true", 1.into());
            }
            Value::String(_) => {
                add("is a list of one", json!([usual]));
                // To a resolver, a number is an address.
                (!hint.is_address()).then(|| add("is a number for a string", 42.into()));
            }
            Value::Array(items) => {
                add("is one item for a list", items.first().cloned().unwrap_or(WORD.into()));
                add("is JSON in a string", usual.to_string().into());
            }
            Value::Object(members) => {
                add("is JSON in a string", usual.to_string().into());
                add(
                    "has an unknown member",
                    members.clone().into_iter().chain([(format!("{WORD}_unknown"), 1.into())]).collect(),
                );
            }
            Value::Null => {}
        }
    }
}
