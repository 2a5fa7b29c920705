//! Reading the variables of a URI template back out of a URI.

use percent_encoding::percent_decode_str;
use seatrial_wire::message::Object;

/// `{name}` takes one segment, and `{+name}` or `{name*}` any number. `None` if the URI does not fit.
pub(super) fn variables(template: &str, uri: &str) -> Option<Object> {
    let mut pieces = template.split('{').peekable();
    let (mut rest, mut found) = (uri.strip_prefix(pieces.next()?)?, Object::new());
    while let Some(piece) = pieces.next() {
        let (variable, literal) = piece.split_once('}')?;
        if let Some(names) = variable.strip_prefix(['?', '&']) {
            let pairs = url::form_urlencoded::parse(rest.trim_start_matches(['?', '&']).as_bytes());
            found.extend(
                pairs
                    .filter(|(key, _)| names.split(',').any(|name| name == key))
                    .map(|(key, value)| (key.into_owned(), value.into())),
            );
            return Some(found);
        }
        let (value, after) = match pieces.peek() {
            Some(next) if literal.is_empty() && next.starts_with('?') => {
                rest.split_at(rest.find('?').unwrap_or(rest.len()))
            }
            Some(_) => rest.split_once(literal)?,
            None => (rest.strip_suffix(literal)?, ""),
        };
        let name = variable.trim_matches(['+', '#', '/', '*']);
        if value.is_empty() || name == variable && value.contains('/') {
            return None;
        }
        found.insert(name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into());
        rest = after;
    }
    rest.is_empty().then_some(found)
}
