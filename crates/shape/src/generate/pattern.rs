//! Strings that match a `pattern`.

use rand::{RngExt, rngs::ChaCha8Rng};
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

const MAX_PATTERN_BYTES: usize = 2000;
const MAX_LENGTH: usize = 10_000;
/// What a class gives where it can: letters that spell no command, then digits, then harmless signs.
const PREFERRED: [&str; 3] = ["qzjkQZJK0123456789", "abcdefABCDEF", "_-. "];

#[derive(Debug)]
pub(super) struct Pattern {
    tree: Hir,
    regex: Option<Regex>,
}

impl Pattern {
    /// `None` for one that cannot be read, such as one with a backreference.
    pub fn read(written: &str) -> Option<Self> {
        let plain = without_lookarounds(Some(written).filter(|written| written.len() <= MAX_PATTERN_BYTES)?);
        let plain = crate::validate::with_plain_dashes(&plain);
        let compile = |unicode| RegexBuilder::new(&plain).unicode(unicode).size_limit(1 << 20).build().ok();
        Some(Self {
            tree: regex_syntax::parse(&plain).ok()?,
            regex: compile(false).or_else(|| compile(true)),
        })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex.as_ref().is_some_and(|regex| regex.is_match(text.as_bytes()))
    }

    /// Each repetition goes up to `stretch` times beyond its least.
    pub fn make(&self, stretch: u32, luck: &mut ChaCha8Rng) -> String {
        let mut text = String::new();
        write(&self.tree, stretch, luck, &mut text, &mut { MAX_LENGTH });
        text
    }
}

fn write(tree: &Hir, stretch: u32, luck: &mut ChaCha8Rng, text: &mut String, fuel: &mut usize) {
    *fuel = fuel.saturating_sub(1);
    match tree.kind() {
        _ if *fuel == 0 => {}
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| {
                class.ranges().iter().take_while(|range| range.start() <= *c).any(|range| *c <= range.end())
            };
            let start = luck.random_range(0..PREFERRED[0].len());
            let preferred = PREFERRED
                .iter()
                .find_map(|signs| signs.chars().cycle().skip(start).take(signs.len()).find(has));
            text.extend(preferred.or_else(|| {
                class.ranges().get(start % class.ranges().len().max(1)).map(|range| range.start())
            }));
        }
        HirKind::Repetition(repetition) => {
            let most = repetition.max.unwrap_or(u32::MAX).min(repetition.min.saturating_add(stretch));
            let times = luck.random_range(repetition.min.midpoint(most)..=most) as usize;
            (0..times.min(*fuel)).for_each(|_| write(&repetition.sub, stretch, luck, text, fuel));
        }
        HirKind::Capture(capture) => write(&capture.sub, stretch, luck, text, fuel),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, stretch, luck, text, fuel)),
        HirKind::Alternation(choices) => {
            write(&choices[luck.random_range(0..choices.len())], stretch, luck, text, fuel)
        }
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
    }
}

/// What they rule out is left to the validator.
fn without_lookarounds(pattern: &str) -> String {
    let (mut plain, mut depth, mut in_class, mut is_escaped) = (String::new(), 0_usize, false, false);
    for (at, c) in pattern.char_indices() {
        let (is_sign, was_inside) = (!is_escaped && !in_class, depth > 0);
        match c {
            '(' if is_sign
                && (was_inside
                    || ["(?=", "(?!", "(?<=", "(?<!"]
                        .iter()
                        .any(|start| pattern[at..].starts_with(start))) =>
            {
                depth += 1
            }
            ')' if is_sign && was_inside => depth -= 1,
            '[' if in_class && !is_escaped && !was_inside => plain.push('\\'),
            '[' | ']' if !is_escaped => in_class = c == '[',
            _ => {}
        }
        is_escaped = c == '\\' && !is_escaped;
        plain.extend((!was_inside && depth == 0).then_some(c));
    }
    plain
}
