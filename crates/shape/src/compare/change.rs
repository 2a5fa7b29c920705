//! One difference between two schemas, and what it does to those who rely on the older.

use serde_json::Value;

/// Which way the values go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Callers send them, so the new schema has to accept what the old one did.
    Input,
    /// Callers read them, so the new schema may allow only what the old one did.
    Output,
    /// As [`Self::Output`], for schemas made from samples, in which not seeing a thing proves nothing.
    Inferred,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    Compatible,
    /// It changes what a model reads, or cannot be classed.
    Doubtful,
    Breaking,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Such as `.filter.tags[]`, with `.*` for the values of a map. Empty for the root.
    pub path: String,
    pub kind: Kind,
}

/// A `String` that stands alone says what is so of the value now, as in "can no longer be `null`".
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Removed {
        renamed: Option<String>,
    },
    Added {
        required: bool,
    },
    Required,
    Optional,
    /// An object that was closed may now have other members.
    Opened,
    Narrowed(String),
    Widened(String),
    Retyped(String),
    /// It may be narrower, and is surely not wider.
    PerhapsNarrowed(String),
    PerhapsWidened(String),
    Unclassed(String),
    /// Empty where there is none.
    Text {
        keyword: &'static str,
        old: String,
        new: String,
    },
    Default {
        old: String,
        new: String,
    },
}

impl Kind {
    pub fn impact(&self, side: Side) -> Impact {
        let (as_input, as_output) = match self {
            Self::Removed { .. } | Self::Retyped(_) => (Impact::Breaking, Impact::Breaking),
            Self::Added { required: true } | Self::Required | Self::Narrowed(_) => {
                (Impact::Breaking, Impact::Compatible)
            }
            Self::Optional | Self::Widened(_) => (Impact::Compatible, Impact::Breaking),
            Self::PerhapsNarrowed(_) => (Impact::Doubtful, Impact::Compatible),
            Self::PerhapsWidened(_) => (Impact::Compatible, Impact::Doubtful),
            Self::Added { required: false } | Self::Opened | Self::Text { keyword: "title", .. } => {
                (Impact::Compatible, Impact::Compatible)
            }
            Self::Unclassed(_) | Self::Text { .. } | Self::Default { .. } => {
                (Impact::Doubtful, Impact::Doubtful)
            }
        };
        if side == Side::Input { as_input } else { as_output }
    }

    /// Whether it bears on which values are valid.
    pub(super) fn is_structural(&self) -> bool {
        !matches!(self, Self::Text { .. } | Self::Default { .. })
    }
}

impl From<Kind> for Change {
    fn from(kind: Kind) -> Self {
        Self { path: String::new(), kind }
    }
}

impl Change {
    pub(super) fn under(&self, step: &str) -> Self {
        Self { path: format!("{step}{}", self.path), kind: self.kind.clone() }
    }
}

/// Somebody else's word as part of a message, short and between backticks.
pub fn quoted(word: &str) -> String {
    let cut = word.char_indices().nth(120).map_or(word.len(), |(at, _)| at);
    format!("`{}{}`", word[..cut].replace('`', "'"), if cut < word.len() { "…" } else { "" })
}

/// `"a"`, `"b"` or 3 more
pub(super) fn some_values<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    let mut words: Vec<_> = values.into_iter().map(|value| quoted(&value.to_string())).collect();
    if words.len() > 6 {
        let more = words.drain(5..).count();
        words.push(format!("{more} more"));
    }
    either(&words)
}

/// `a, b or c`
pub(crate) fn either(words: &[impl AsRef<str>]) -> String {
    let words: Vec<_> = words.iter().map(AsRef::as_ref).collect();
    match words.split_last() {
        None => "nothing".into(),
        Some((only, [])) => (*only).into(),
        Some((last, first)) => format!("{} or {last}", first.join(", ")),
    }
}
