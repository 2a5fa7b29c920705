//! What our web pages share: their frame, their look, and text that stays text.

use seatrial_wire::text;

const STYLE: &str = include_str!("style.css");

/// For an element or a quoted attribute.
pub fn escape(text: &str) -> String {
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;"), ("'", "&#39;")];
    entities
        .iter()
        .fold(text::escape_line(text).into_owned(), |text, (sign, entity)| text.replace(sign, entity))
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
