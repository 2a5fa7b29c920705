//! Adding a test to a suite's text, with every other byte left as it is.

use std::path::Path;

use super::Suite;
use crate::files::{Kind, Mistake, Source};

/// `test` is the lines of one item, without its dash. Returns the new text, and the line that the test begins at.
pub fn with_test(path: &Path, bytes: &[u8], test: &[String]) -> Result<(String, usize), Vec<Mistake>> {
    let refuse = |why: &str| Mistake::at(path.display().to_string(), why);
    let text = str::from_utf8(bytes)
        .map_err(|_| refuse("this is not UTF-8; save it as that, or choose another file"))?;
    let before = Source::decode(path, bytes)?.parse()?;
    let (mut lines, ending) = (
        Vec::from_iter(text.split_inclusive('\n').map(str::to_owned)),
        if text.contains("\r\n") { "\r\n" } else { "\n" },
    );
    lines.last_mut().filter(|last| !last.ends_with('\n')).into_iter().for_each(|last| last.push_str(ending));
    let indent_of = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let is_aside = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let (at, indent, is_spaced) = match before.entries().iter().position(|entry| entry.key == "tests") {
        None => {
            lines.push(format!("tests:{ending}"));
            (lines.len(), 2, false)
        }
        Some(place) => {
            let (first, next) = (before.entries()[place].line, before.entries().get(place + 1));
            let end = next.map_or(lines.len(), |next| next.line - 1).min(lines.len());
            let key_line = lines.get_mut(first - 1).filter(|_| first <= end).ok_or_else(|| refuse(FLOW))?;
            if before.entries()[place].value.kind == Kind::List(Vec::new()) {
                *key_line = key_line.replacen(" []", "", 1);
            }
            let body = &lines[first..end];
            let indent = body.iter().find(|line| !is_aside(line)).map_or(2, |line| indent_of(line));
            // A comment that is no deeper than the dashes introduces what follows the list.
            let is_after = |line: &&String| {
                line.trim().is_empty()
                    || line.trim() == "..."
                    || is_aside(line) && indent_of(line) < indent.max(1)
            };
            let length = body.len() - body.iter().rev().take_while(is_after).count();
            let items = before.entries()[place].value.one_or_more().len();
            (
                first + length,
                indent,
                length > 0 && (items == 1 || body[..length].iter().any(|line| line.trim().is_empty())),
            )
        }
    };
    let item = test
        .iter()
        .enumerate()
        .map(|(at, line)| format!("{:indent$}{} {line}{ending}", "", if at == 0 { '-' } else { ' ' }));
    lines.splice(at..at, is_spaced.then(|| ending.to_owned()).into_iter().chain(item));
    let text = lines.concat();
    let source = Source::decode(path, text.as_bytes())?;
    let (mut after, mut before) = (source.parse().map_err(|_| refuse(FLOW))?.to_value(), before.to_value());
    let added = after.get_mut("tests").and_then(|tests| tests.as_array_mut()?.pop());
    if before.is_null() || before.is_object() && before["tests"].is_null() {
        before["tests"] = serde_json::json!([]);
    }
    if added.is_none() {
        return Err(refuse(FLOW).into());
    }
    if before != after {
        return Err(
            refuse("a test cannot be added without changing the one before it; choose another file").into()
        );
    }
    Suite::read(source)?;
    Ok((text, at + 1 + usize::from(is_spaced)))
}

const FLOW: &str = "a test cannot be added without changing the rest; write `tests` with a dash before each, or choose another file";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_text_only_gains_the_test(
            head in "\u{FEFF}?(# hi\n)?(---\n)?(timeout: 1s\n)?",
            indent in " {0,4}",
            items in prop::collection::vec(r"(\n|# c\n)?@- (list: tools( # x)?|\{list: tools\}|call: a\n@  description: \|\n@    # text)\n", 0..3),
            tail in "(\n)?(# end\n)?(tags: a\n)?",
            ending in "\r?\n",
        ) {
            let old = format!("{head}tests:\n{}{tail}", items.concat().replace('@', &indent)).replace('\n', &ending);
            let (new, line) = with_test("a.trial.yaml".as_ref(), old.as_bytes(), &["name: new".into(), "list: prompts".into()]).unwrap();
            let mut lines: Vec<_> = new.split_inclusive('\n').collect();
            prop_assert!(lines.drain(line - 1..=line).collect::<String>().ends_with(&("list: prompts".to_owned() + &ending)));
            let unspaced = [&lines[..line - 2], &lines[line - 1..]].concat().concat();
            prop_assert!(lines.concat() == old || lines[line - 2] == ending && unspaced == old, "{new}");
        }
    }
}
