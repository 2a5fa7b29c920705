//! Arguments with `{{index}}` in them, and what a reply shows of whose they were.

use seatrial_wire::mask::Mask;
use serde_json::Value;

/// Stands for the index while the arguments are typed by the tool's schema.
const STAND_IN: &str = "731058294";
const VARIABLE: &str = "{{index}}";

/// For a word of the command line. `\{{` is literal.
pub fn with_stand_in(word: &str) -> String {
    let parts =
        word.split("\\{{").map(|part| part.replace(VARIABLE, STAND_IN).replace("{{ index }}", STAND_IN));
    parts.collect::<Vec<_>>().join("\\{{")
}

/// A secret with the index in it is another each time, so what stands around the index is masked.
pub fn mask_arguments(mask: &mut Mask, arguments: &Value) {
    fn with(value: &Value, index: &str) -> Value {
        match value {
            Value::String(text) => with_stand_in(text).replace(STAND_IN, index).into(),
            Value::Array(items) => items.iter().map(|item| with(item, index)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (key, with(member, index))).collect()
            }
            other => other.clone(),
        }
    }
    // The mask takes each line of a secret by itself too.
    [VARIABLE, "\n"].iter().for_each(|index| mask.add_json(&with(arguments, index)));
}

pub(super) struct Varying {
    arguments: Value,
    /// The pointer of each value that varies, and its text around the index.
    places: Vec<(String, Vec<String>)>,
}

/// Whose arguments a reply repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Echo {
    Own,
    Other(u64),
    None,
}

impl Varying {
    /// The error is a variable that does not exist here.
    pub fn new(mut arguments: Value) -> Result<Self, String> {
        let mut places = Vec::new();
        find_places(&mut arguments, "", &mut places)?;
        // The most text around the index makes the least likely coincidence.
        places.sort_by_key(|(_, parts)| std::cmp::Reverse(parts[0].len() + parts[1].len()));
        Ok(Self { arguments, places })
    }

    pub fn varies(&self) -> bool {
        !self.places.is_empty()
    }

    pub fn fill(&self, index: u64) -> Value {
        let mut filled = self.arguments.clone();
        for (pointer, parts) in &self.places {
            let Some(value) = filled.pointer_mut(pointer) else { continue };
            let text = parts.join(&index.to_string());
            *value = match value {
                Value::Number(_) => text.parse().map_or_else(|_| text.into(), Value::Number),
                _ => text.into(),
            };
        }
        filled
    }

    /// `is_issued` says whether a request with that index has been sent.
    pub fn echo(&self, result: &Value, own: u64, is_issued: impl Fn(u64) -> bool) -> Echo {
        let mut echo = Echo::None;
        for (_, parts) in &self.places {
            let mut note = |index| match index {
                _ if index == own => echo = Echo::Own,
                _ if echo == Echo::None && is_issued(index) => echo = Echo::Other(index),
                _ => {}
            };
            for key in ["content", "structuredContent"] {
                each_text(&result[key], &mut |text| indexes(text, &parts[0], &parts[1]).for_each(&mut note));
            }
        }
        echo
    }
}

fn find_places(
    value: &mut Value,
    pointer: &str,
    places: &mut Vec<(String, Vec<String>)>,
) -> Result<(), String> {
    let text = match value {
        Value::Array(items) => {
            return items
                .iter_mut()
                .enumerate()
                .try_for_each(|(at, item)| find_places(item, &format!("{pointer}/{at}"), places));
        }
        Value::Object(members) if members.keys().any(|key| with_stand_in(key).contains(STAND_IN)) => {
            return Err(format!("{VARIABLE} can be in the value of an argument, but not in its name"));
        }
        Value::Object(members) => {
            return members.iter_mut().try_for_each(|(key, member)| {
                find_places(
                    member,
                    &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")),
                    places,
                )
            });
        }
        Value::String(text) => {
            let marked = with_stand_in(text);
            let variables = marked.split("\\{{").flat_map(|part| part.split("{{").skip(1));
            let mut names = variables.filter_map(|rest| Some(rest.split_once("}}")?.0.trim()));
            if let Some(name) = names.find(|name| name.split('.').all(seatrial_shape::template::is_name)) {
                return Err(format!(
                    "the only variable in arguments is {VARIABLE}; write \\{{{{{name}}}}} for the braces themselves"
                ));
            }
            *text = marked.replace("\\{{", "{{");
            text.clone()
        }
        other => other.to_string(),
    };
    places.extend(
        text.contains(STAND_IN)
            .then(|| (pointer.to_owned(), text.split(STAND_IN).map(str::to_owned).collect())),
    );
    Ok(())
}

fn each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Number(number) => visit(&number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, visit)),
        Value::Object(members) => members.values().for_each(|member| each_text(member, visit)),
        _ => {}
    }
}

/// The whole numbers that stand between `before` and `after`.
fn indexes<'a>(text: &'a str, before: &'a str, after: &'a str) -> impl Iterator<Item = u64> + 'a {
    let is_digit = |c: char| c.is_ascii_digit();
    let (lead, tail) = (before.trim_end_matches(is_digit), after.trim_start_matches(is_digit));
    let runs = text.split(move |c| !is_digit(c)).filter(|run| !run.is_empty());
    runs.filter_map(move |run| {
        let start = run.as_ptr().addr() - text.as_ptr().addr();
        let is_framed = text[..start].ends_with(lead) && text[start + run.len()..].starts_with(tail);
        let digits =
            run.strip_prefix(&before[lead.len()..])?.strip_suffix(&after[..after.len() - tail.len()])?;
        digits.parse().ok().filter(|_| is_framed && (digits == "0" || !digits.starts_with('0')))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_echo_is_traced_to_its_request(before in "[a-zé0-9 -]{0,5}", after in "[a-zé0-9 -]{0,5}", index in 0..100_000_u64) {
            let varying = Varying::new(json!({"a/b": [format!("{before}{VARIABLE}{after}")]})).unwrap();
            let sent = varying.fill(index);
            prop_assert_eq!(&sent, &json!({"a/b": [format!("{before}{index}{after}")]}));
            let result = json!({"content": [{"text": format!("got {sent}!")}]});
            prop_assert_eq!(varying.echo(&result, index, |_| true), Echo::Own);
            prop_assert_eq!(varying.echo(&result, u64::MAX, |other| other == index), Echo::Other(index));
        }
    }
}
