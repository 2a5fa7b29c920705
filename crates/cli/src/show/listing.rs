//! The lists of `seatrial list`.

use seatrial_report::style::{ACCENT, BOLD, DIM, paint};
use seatrial_shape::coerce::Slot;
use seatrial_wire::{
    ListKind, json,
    text::{clip, escape_block, escape_line},
};
use serde_json::{Value, value::RawValue};

use super::type_of;

struct Parameter<'a> {
    name: &'a str,
    kind: Option<String>,
    is_required: bool,
    description: Option<&'a str>,
}

pub fn listing(kind: ListKind, items: &[Box<RawValue>], long: bool) -> String {
    let noun = kind.noun();
    let mut text = format!(
        "{} ({})\n",
        paint(BOLD, format!("{}{}s", noun[..1].to_uppercase(), &noun[1..])),
        items.len()
    );
    for item in items {
        text += &entry(kind, &json::parse_leniently(item.get()), long);
    }
    text
}

fn entry(kind: ListKind, item: &Value, long: bool) -> String {
    let parameters = parameters(kind, item);
    let mut head = paint(ACCENT, escape_line(item[kind.identity()].as_str().unwrap_or("(unnamed)")));
    if matches!(kind, ListKind::Tools | ListKind::Prompts) && !long {
        let signature: Vec<_> = parameters.iter().map(|parameter| parameter.signature(30)).collect();
        head += &format!("({})", escape_line(&clip(&signature.join(", "), 200)));
    }
    let mut text = format!(
        "  {head}{}\n",
        remarks(kind, item)
            .map(|remark| format!("  {}", paint(DIM, escape_line(remark))))
            .collect::<String>()
    );
    let description = item["description"].as_str().unwrap_or_default().trim();
    let shown =
        if long { description.into() } else { clip(description.lines().next().unwrap_or_default(), 100) };
    text.extend(escape_block(shown).lines().map(|line| format!("      {line}").trim_end().to_owned() + "\n"));
    for parameter in parameters.iter().filter(|_| long) {
        let about =
            parameter.description.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        text +=
            format!("      {}  {}", paint(BOLD, escape_line(&parameter.signature(300))), escape_line(&about))
                .trim_end();
        text.push('\n');
    }
    text
}

fn remarks(kind: ListKind, item: &Value) -> impl Iterator<Item = &str> {
    let hints = &item["annotations"];
    let effect = match (hints["readOnlyHint"].as_bool(), hints["destructiveHint"].as_bool()) {
        (Some(true), _) => Some("read-only"),
        (_, Some(true)) => Some("destructive"),
        _ => None,
    };
    let name = item["name"].as_str().filter(|_| kind.identity() != "name");
    [name, item["mimeType"].as_str(), effect].into_iter().flatten()
}

fn parameters(kind: ListKind, item: &Value) -> Vec<Parameter<'_>> {
    if kind == ListKind::Tools {
        let schema = Slot::root(&item["inputSchema"]);
        let described = schema.properties().into_iter().take(1000).map(|(name, slot)| Parameter {
            name,
            kind: Some(type_of(slot)),
            is_required: schema.requires(name),
            description: slot.keyword("description").and_then(Value::as_str),
        });
        return described.collect();
    }
    let described = item["arguments"].as_array().into_iter().flatten().map(|argument| Parameter {
        name: argument["name"].as_str().unwrap_or_default(),
        kind: None,
        is_required: argument["required"] == true,
        description: argument["description"].as_str(),
    });
    described.collect()
}

impl Parameter<'_> {
    fn signature(&self, longest_type: usize) -> String {
        let kind =
            self.kind.as_ref().map(|kind| format!(": {}", clip(kind, longest_type))).unwrap_or_default();
        format!("{}{}{kind}", self.name, if self.is_required { "" } else { "?" })
    }
}
