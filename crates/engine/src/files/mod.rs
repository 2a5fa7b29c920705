//! Reading the files that users write, into one kind of tree that remembers its lines.

mod jsonc;
mod replace;
mod source;
mod toml;
pub mod write;
mod yaml;

use std::fmt;

pub use seatrial_shape::node::{Entry, Kind, Node, Quoting};
use seatrial_wire::json::MAX_VALUES;
use seatrial_wire::text::escape_line;

pub(crate) use self::source::unreadable;
pub use self::{
    replace::{folder_of, replace, resolved},
    source::{Source, read_bytes},
};

/// Less than the tersest suite takes, so that any real file within the limit on size opens.
const LEAST_BYTES_FOR_A_VALUE: usize = 6;

/// Something wrong in the command line or in one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// `FILE` or `FILE:LINE`.
    pub place: Option<String>,
    pub message: String,
}

impl Mistake {
    pub fn new(message: impl Into<String>) -> Self {
        Self { place: None, message: message.into() }
    }

    pub fn at(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self { place: Some(place.into()), message: message.into() }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{}: ", escape_line(place))?;
        }
        f.write_str(&escape_line(&self.message))
    }
}

impl From<Mistake> for Vec<Mistake> {
    fn from(mistake: Mistake) -> Self {
        vec![mistake]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Yaml,
    /// With comments and trailing commas.
    Json,
    Toml,
}

impl Source {
    /// By its extension, or else by its first character.
    pub fn syntax(&self) -> Syntax {
        let extension = self.path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "yaml" | "yml" => Syntax::Yaml,
            "json" | "jsonc" => Syntax::Json,
            "toml" => Syntax::Toml,
            _ if self.text.trim_start().starts_with(['{', '/']) => Syntax::Json,
            _ => Syntax::Yaml,
        }
    }

    pub fn parse(&self) -> Result<Node, Mistake> {
        match self.syntax() {
            Syntax::Yaml => yaml::parse(self),
            Syntax::Json => jsonc::parse(self),
            Syntax::Toml => toml::parse(self),
        }
    }

    /// For a file that is plain JSON, whose lines are not needed afterwards.
    pub(crate) fn json(&self) -> Result<serde_json::Value, Mistake> {
        jsonc::limit_values(self)?;
        serde_json::from_str(&self.text)
            .map_err(|error| self.syntax_mistake(error.line().max(1), "JSON", &error.to_string()))
    }

    /// A value takes many times the room of its text, so a file's size alone does not bound memory.
    fn allow_values(&self, count: usize) -> Result<(), Mistake> {
        if count <= MAX_VALUES.max(self.text.len() / LEAST_BYTES_FOR_A_VALUE) {
            return Ok(());
        }
        let message = "the file has more than 2 million values, and little else";
        Err(Mistake::at(self.path.display().to_string(), message))
    }
}
