//! `seatrial explain`

use seatrial_engine::files::Mistake;
use seatrial_report::explain::{index_text, rule_json, rule_text};
use seatrial_rules::{Rule, catalogue};
use seatrial_shape::spelling::suggestion;
use serde_json::Value;
use wildmatch::WildMatch;

use super::Ran;
use crate::{
    args::{Explain, Format},
    exit::Exit,
    output::Console,
};

pub async fn run(Explain { rule, format }: Explain, console: &Console) -> Ran {
    let asked = rule.as_deref().unwrap_or("*");
    let pattern = WildMatch::new(asked);
    let is_meant = |rule: &&Rule| pattern.matches(rule.id) || rule.id.split('/').any(|half| half == asked);
    let rules: Vec<_> = catalogue::all().filter(is_meant).collect();
    let is_one = rules.len() == 1 && !asked.contains('*');
    let text = match (rules.first(), format) {
        (None, _) => {
            let near =
                Some(suggestion(asked, catalogue::all().map(|rule| rule.id))).filter(|near| !near.is_empty());
            let advice = near.unwrap_or_else(|| "; `seatrial explain` lists them".into());
            return Err(Mistake::new(format!("there is no rule `{asked}`{advice}")).into());
        }
        (Some(rule), Format::Text) if is_one => rule_text(rule),
        (Some(rule), Format::Json) if is_one => format!("{:#}\n", rule_json(rule)),
        (_, Format::Text) => index_text(&rules),
        (_, Format::Json) => format!("{:#}\n", rules.into_iter().map(rule_json).collect::<Value>()),
    };
    console.print(text).await;
    Ok(Exit::PASSED)
}
