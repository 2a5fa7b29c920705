//! TOML.

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Entry, Kind, Mistake, Node, Quoting, Source};

/// The parser takes up to 500 times the room of the text, and a host's config is nowhere near.
const MAX_BYTES: usize = 1 << 20;

pub(super) fn parse(source: &Source) -> Result<Node, Mistake> {
    if source.text.len() > MAX_BYTES {
        return Err(Mistake::at(
            source.path.display().to_string(),
            "a TOML file cannot be larger than 1 MiB",
        ));
    }
    let table = DeTable::parse(&source.text).map_err(|error| {
        source.syntax_mistake(
            source.line_of(error.span().map_or(0, |span| span.start)),
            "TOML",
            error.message(),
        )
    })?;
    Ok(Node { line: 1, kind: convert_table(source, table.get_ref()) })
}

fn convert_table(source: &Source, table: &DeTable<'_>) -> Kind {
    let entries = table.iter().map(|(key, value)| Entry {
        key: key.get_ref().to_string(),
        line: source.line_of(key.span().start),
        value: convert(source, value),
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by_key(|entry| entry.line);
    Kind::Map(entries)
}

fn convert(source: &Source, value: &Spanned<DeValue<'_>>) -> Node {
    let kind = match value.get_ref() {
        DeValue::String(text) => Kind::Scalar(text.to_string(), Quoting::Quoted),
        DeValue::Array(items) => Kind::List(items.iter().map(|item| convert(source, item)).collect()),
        DeValue::Table(table) => convert_table(source, table),
        DeValue::Integer(number) if number.radix() == 10 => {
            Kind::Scalar(number.as_str().to_owned(), Quoting::Bare)
        }
        _ => Kind::Scalar(source.text.get(value.span()).unwrap_or_default().to_owned(), Quoting::Bare),
    };
    Node { line: source.line_of(value.span().start), kind }
}
