//! Secrets that we were never given, known by their form or by the name beside them.

use std::{borrow::Cow, ops::Range};

use super::{MASKED, is_secret_key, sounds_secret};

/// How well-known kinds of token begin, and the least number of characters that follow.
const TOKEN_SHAPES: [(&str, usize); 10] = [
    ("Bearer ", 16),
    ("eyJhbGci", 30),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghs_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("sk-", 32),
    ("xoxb-", 20),
    ("xoxp-", 20),
];
/// No secret is longer, and long data would be scanned again for each false start.
const LONGEST: usize = 8192;

pub(super) fn masked(text: Cow<'_, str>) -> Cow<'_, str> {
    let text = without_secret_members(without_settings(without_url_passwords(text)));
    let could_hold = if text.bytes().any(|byte| byte.is_ascii_digit()) { text.len() } else { 0 };
    TOKEN_SHAPES
        .iter()
        .filter(|(_, least)| *least < could_hold)
        .fold(text, |text, &(start, least)| without_tokens(text, start, least))
}

/// `postgres://ada:…@db`
fn without_url_passwords(text: Cow<'_, str>) -> Cow<'_, str> {
    let password = |at: usize| {
        let authority = run_at(&text, at + 3, "/?#");
        let colon = authority.find(':')?;
        Some(at + 4 + colon..at + 3 + authority.rfind('@').filter(|end| *end > colon)?)
    };
    let spans = memchr::memmem::find_iter(text.as_bytes(), "://").filter_map(password).collect();
    hiding(text, spans)
}

/// `?api_key=…` in a URL, `;Password=…` in a connection string, and `--password=…` or `API_KEY=…` in a command.
fn without_settings(text: Cow<'_, str>) -> Cow<'_, str> {
    let (mut spans, mut scanned) = (Vec::new(), 0);
    for at in memchr::memchr_iter(b'=', text.as_bytes()) {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        let start = at - text.as_bytes()[..at].iter().rev().take(64).take_while(is_in_name).count();
        let (name, before) = (&text[start..at], text[..start].trim_end_matches(' ').chars().next_back());
        let is_password = ["password", "pwd"].iter().any(|word| name.eq_ignore_ascii_case(word));
        let is_flag_or_variable =
            name.starts_with("--") || name.contains('_') && name == name.to_ascii_uppercase();
        let is_secret = match before {
            _ if at < scanned => false,
            _ if is_flag_or_variable => {
                sounds_secret(name) && !is_cursor(name) && !name.ends_with("-key") || is_secret_key(name)
            }
            Some('?' | '&') => sounds_secret(name) && name != "key" && !is_cursor(name),
            Some(';') => is_password || is_secret_key(name),
            _ => is_password,
        };
        if is_secret {
            scanned = at + 1 + run_at(&text, at + 1, "&;#)").len();
            let is_in_list = is_flag_or_variable
                || matches!(before, Some('?' | '&' | ';'))
                || text[scanned..].starts_with(';');
            spans.extend(is_in_list.then_some(at + 1..scanned));
        }
    }
    hiding(text, spans)
}

/// Such as `pageToken`, which only sounds secret.
pub fn is_cursor(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["page", "next", "skip", "continuation"].iter().any(|word| name.contains(word))
}

/// From `start` up to one of `ends`, or to what ends a word in prose, JSON or markup.
fn run_at<'a>(text: &'a str, start: usize, ends: &str) -> &'a str {
    let rest = &text[start..text.floor_char_boundary(start + LONGEST)];
    rest.split(|c: char| c.is_whitespace() || ends.contains(c) || "\"'`\\<>".contains(c))
        .next()
        .unwrap_or(rest)
}

/// A placeholder such as `{password}` or `$PASSWORD` is left.
fn hiding(text: Cow<'_, str>, spans: Vec<Range<usize>>) -> Cow<'_, str> {
    let (mut masked, mut taken) = (String::new(), 0);
    for span in spans {
        let secret = &text[span.clone()];
        if span.start >= taken && !secret.is_empty() && secret != MASKED && !secret.starts_with(['{', '$']) {
            masked.extend([&text[taken..span.start], MASKED]);
            taken = span.end;
        }
    }
    if taken == 0 { text } else { (masked + &text[taken..]).into() }
}

/// For JSON inside text, even inside another JSON string, which is how most tools return it.
fn without_secret_members(text: Cow<'_, str>) -> Cow<'_, str> {
    let (mut masked, mut taken) = (String::new(), 0);
    for colon in memchr::memchr_iter(b':', text.as_bytes()) {
        let Some(before) = text.get(taken..colon).and_then(|before| before.strip_suffix('"')) else {
            continue;
        };
        let quote = if before.ends_with('\\') { "\\\"" } else { "\"" };
        let key = before[before.floor_char_boundary(before.len().saturating_sub(64))..].rsplit('"').next();
        let value = text[colon + 1..].trim_start_matches(' ').strip_prefix(quote);
        let Some(value) = value.filter(|_| key.is_some_and(|key| is_secret_key(key.trim_end_matches('\\'))))
        else {
            continue;
        };
        let mut ends = value.match_indices(quote).map(|(at, _)| at);
        let length = ends.find(|at| !value[..*at].ends_with('\\')).unwrap_or(value.len());
        if length > 0 && &value[..length] != MASKED {
            let start = text.len() - value.len();
            masked.extend([&text[taken..start], MASKED]);
            taken = start + length;
        }
    }
    if taken == 0 { text } else { (masked + &text[taken..]).into() }
}

fn without_tokens<'a>(text: Cow<'a, str>, start: &str, least: usize) -> Cow<'a, str> {
    let in_token = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
    let (mut masked, mut taken, mut scanned) = (String::new(), 0, 0);
    for at in memchr::memmem::find_iter(text.as_bytes(), start) {
        if at < taken
            || at + start.len() <= scanned
            || text[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '-')
        {
            continue;
        }
        let body = &text[at + start.len()..];
        let length = body.chars().take(LONGEST).take_while(|&c| in_token(c)).count();
        scanned = at + start.len() + length;
        if length >= least && body[..length].contains(|c: char| c.is_ascii_digit()) {
            masked.extend([&text[taken..at + start.len()], MASKED]);
            taken = at + start.len() + length;
        }
    }
    if taken == 0 { text } else { (masked + &text[taken..]).into() }
}
