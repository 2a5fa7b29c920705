//! JSON as hosts read it: with comments and trailing commas, and nothing else that is loose.

use jsonc_parser::{
    CollectOptions, ParseOptions, Scanner, ScannerOptions, ast::Value, common::Ranged, parse_to_ast,
    tokens::Token,
};

use super::{Entry, Kind, Mistake, Node, Quoting, Source};

const AS_HOSTS_DO: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn limit_values(source: &Source) -> Result<(), Mistake> {
    let mut scanner = Scanner::new(&source.text, &ScannerOptions::default());
    let tokens = std::iter::from_fn(|| scanner.scan().ok().flatten());
    let begins_value =
        |token: &Token<'_>| matches!(token, Token::Comma | Token::OpenBrace | Token::OpenBracket);
    source.allow_values(tokens.filter(begins_value).count())
}

pub(super) fn parse(source: &Source) -> Result<Node, Mistake> {
    limit_values(source)?;
    let parsed = parse_to_ast(&source.text, &CollectOptions::default(), &AS_HOSTS_DO)
        .map_err(|error| source.syntax_mistake(error.line_display(), "JSON", &error.kind().to_string()))?;
    Ok(parsed.value.map_or(Node { line: 1, kind: Kind::Null }, |value| convert(source, value)))
}

fn convert(source: &Source, value: Value<'_>) -> Node {
    let line = source.line_of(value.start());
    let kind = match value {
        Value::NullKeyword(_) => Kind::Null,
        Value::StringLit(text) => Kind::Scalar(text.value.into_owned(), Quoting::Quoted),
        Value::NumberLit(number) => Kind::Scalar(number.value.to_owned(), Quoting::Bare),
        Value::BooleanLit(flag) => Kind::Scalar(flag.value.to_string(), Quoting::Bare),
        Value::Array(list) => {
            Kind::List(list.elements.into_iter().map(|item| convert(source, item)).collect())
        }
        Value::Object(map) => {
            let entries = map.properties.into_iter().map(|property| Entry {
                line: source.line_of(property.range.start),
                key: property.name.into_string(),
                value: convert(source, property.value),
            });
            Kind::Map(entries.collect())
        }
    };
    Node { line, kind }
}
