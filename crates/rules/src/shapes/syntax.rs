//! The syntax of strings inside results. Each test passes whatever is not plainly wrong.

use serde_json::Value;

pub(crate) fn is_uri(value: &Value) -> bool {
    let Some((scheme, rest)) = value.as_str().and_then(|uri| uri.split_once(':')) else { return false };
    scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        && !rest.contains(|c: char| c.is_ascii_control() || " \"<>\\{}".contains(c))
}

pub(crate) fn is_uri_template(value: &Value) -> bool {
    let mut pieces = value.as_str().unwrap_or("}").split('{');
    let closes_once = |piece: &str| {
        piece.split_once('}').is_some_and(|(name, rest)| !name.is_empty() && !rest.contains('}'))
    };
    pieces.next().is_some_and(|start| !start.contains('}')) && pieces.all(closes_once)
}

/// Line breaks and missing padding pass, as they do in browsers.
pub(crate) fn is_base64(value: &Value) -> bool {
    let Some(text) = value.as_str() else { return false };
    let body = text.trim_end_matches(|c: char| c == '=' || c.is_ascii_whitespace());
    let mut digits = body.bytes().filter(|byte| !byte.is_ascii_whitespace());
    digits.clone().count() % 4 != 1
        && digits.all(|byte| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/')
}

/// A `_meta` key that has its optional prefix.
pub(crate) fn is_extension_id(id: &str) -> bool {
    let made_of = |word: &str, inner: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.ends_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || inner.contains(c))
    };
    let is_label = |label: &str| made_of(label, "-") && label.starts_with(|c: char| c.is_ascii_alphabetic());
    id.split_once('/').is_some_and(|(prefix, name)| {
        prefix.split('.').all(is_label) && (name.is_empty() || made_of(name, "-_."))
    })
}
