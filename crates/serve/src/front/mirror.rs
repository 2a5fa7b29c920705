//! Holding a stateless request's headers to its body, as a server has to.

use seatrial_wire::{
    Message,
    headers::{self, MarkedArgument},
};

use super::listener::Request;

/// Says what is wrong with the first header that is.
pub(super) fn mismatch(request: &Request, message: Message<'_>, marked: &[MarkedArgument]) -> Option<String> {
    let version = message
        .stateless_revision()
        .map(|revision| ("mcp-protocol-version".to_owned(), headers::encode(revision)));
    let due: Vec<_> = version.into_iter().chain(headers::mirrored(message, marked)).collect();
    let wrong = due.iter().find_map(|(name, wanted)| {
        let Some(given) = request.header(name) else { return Some(format!("the header {name} is missing")) };
        let (given, wanted) = (headers::decode(given), headers::decode(wanted));
        let number = |text: &Option<String>| text.as_ref()?.parse::<f64>().ok();
        let is_number = marked.iter().any(|mark| {
            name.strip_prefix("mcp-param-").is_some_and(|rest| rest.eq_ignore_ascii_case(&mark.header))
                && mark.path.iter().fold(&message.params()["arguments"], |value, key| &value[key]).is_number()
        });
        let is_same = given == wanted || is_number && number(&given) == number(&wanted);
        (!is_same).then(|| format!("the header {name} does not match the body"))
    });
    let mut names = marked.iter().map(|mark| format!("mcp-param-{}", mark.header.to_ascii_lowercase()));
    let is_spare =
        |name: &String| request.header(name).is_some() && due.iter().all(|(wanted, _)| wanted != name);
    wrong
        .or_else(|| names.find(is_spare).map(|name| format!("the header {name} has no argument in the body")))
}
