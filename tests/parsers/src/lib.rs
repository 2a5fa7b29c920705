//! What must hold of each parser on any input. A property panics where it does not.

mod picks;
mod schemas;
mod traffic;
mod written;

pub type Property = fn(&[u8]);

pub fn property_of(parser: &str) -> Property {
    match parser {
        "lines" => traffic::lines,
        "events" => traffic::events,
        "messages" => traffic::messages,
        "recordings" => traffic::recordings,
        "matchers" => written::matchers,
        "faults" => written::faults,
        "files" => written::files,
        "comparison" => schemas::comparison,
        "generation" => schemas::generation,
        _ => panic!("there is no parser `{parser}`"),
    }
}
