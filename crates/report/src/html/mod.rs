//! What our web pages share: their frame, their look, and text that stays text.

mod chart;
mod eval;
mod load;
mod report;

use seatrial_wire::text;

pub use self::report::render;

pub const STYLE: &str = include_str!("style.css");

/// For an element or a quoted attribute.
pub fn escape(text: &str) -> String {
    with_entities(text::escape_line(text).into_owned())
}

/// A `<pre>`, in which lines stay lines.
fn block(text: &str) -> String {
    format!("<pre>{}</pre>", with_entities(text::escape_block(text.trim_end())))
}

fn with_entities(text: String) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
    entities.iter().fold(text, |text, (sign, entity)| text.replace(sign, entity))
}

/// A whole page that needs no other file. `head` and `body` are markup.
pub fn page(title: &str, head: &str, body: &str) -> String {
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <link rel=\"icon\" href=\"data:,\"><title>{}</title>{head}<style>\n{STYLE}</style></head>\n<body>{body}</body></html>\n",
        escape(title)
    )
}
