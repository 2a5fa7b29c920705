//! The page's files, which are part of the binary.

macro_rules! scripts {
    ($($name:literal),* $(,)?) => {
        &[$((concat!($name, ".js"), include_str!(concat!("../../page/", $name, ".js")))),*]
    };
}

const SCRIPTS: &[(&str, &str)] = scripts![
    "api",
    "dom",
    "expectations",
    "explorer",
    "findings",
    "form",
    "header",
    "item",
    "json",
    "main",
    "message",
    "overview",
    "questions",
    "result",
    "saving",
    "schema",
    "state",
    "suites",
    "template",
    "traffic",
];

/// The media type and the content.
pub(super) fn named(name: &str) -> Option<(&'static str, &'static str)> {
    match name {
        "" => Some(("text/html; charset=utf-8", include_str!("../../page/index.html"))),
        "shared.css" => Some(("text/css; charset=utf-8", seatrial_report::html::STYLE)),
        "page.css" => Some(("text/css; charset=utf-8", include_str!("../../page/page.css"))),
        _ => SCRIPTS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, script)| ("text/javascript; charset=utf-8", *script)),
    }
}
