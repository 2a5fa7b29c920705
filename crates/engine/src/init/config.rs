//! The text of a config for the server on the command line, with no secret in it.

use std::{ops::Range, path::Path, time::Duration};

use seatrial_wire::mask::{MASKED, Mask, sounds_secret};

use crate::{
    config::{AUTH_KEYS, Definition, Environment, Setting},
    files::write::scalar,
};

const UNMISTAKABLE: usize = 8;

pub struct ServerText {
    /// `key: value`, not indented.
    lines: Vec<String>,
    /// Those that stand for a secret and are not set yet.
    pub variables_to_set: Vec<String>,
}

struct Writer<'a> {
    environment: &'a Environment,
    mask: &'a Mask,
    variables_to_set: Vec<String>,
}

impl ServerText {
    pub fn new(server: &Definition, environment: &Environment, mask: &Mask) -> Self {
        let mut writer = Writer { environment, mask, variables_to_set: Vec::new() };
        let mut lines = Vec::new();
        if let Some((program, args)) = server.command.split_first() {
            lines.push(format!("command: {}", writer.value(program, None)));
            // Without `args`, the command would be split at its spaces.
            let words = server.command.iter().zip(args).map(|(before, arg)| {
                let is_value =
                    before.text.starts_with('-') && !before.text.contains('=') && !arg.text.starts_with('-');
                writer.value(arg, is_value.then_some(&before.text))
            });
            lines.push(format!("args: [{}]", words.collect::<Vec<_>>().join(", ")));
        }
        for (key, setting) in [("url", &server.url), ("cwd", &server.cwd)] {
            lines.extend(setting.iter().map(|setting| format!("{key}: {}", writer.value(setting, None))));
        }
        for (key, pairs) in [("env", &server.env), ("headers", &server.headers)] {
            lines.extend((!pairs.is_empty()).then(|| format!("{key}:")));
            lines.extend(
                pairs
                    .iter()
                    .map(|(name, value)| format!("  {}: {}", scalar(name), writer.value(value, Some(name)))),
            );
        }
        let auth = AUTH_KEYS.into_iter().filter_map(|key| {
            let values: Vec<_> = server.auth.all(key).map(|setting| writer.value(setting, None)).collect();
            match &values[..] {
                [] => None,
                [one] if key != "token_command" => Some(format!("  {key}: {one}")),
                several => Some(format!("  {key}: [{}]", several.join(", "))),
            }
        });
        let auth: Vec<_> = auth.collect();
        lines.extend(auth.first().map(|_| "auth:".into()).into_iter().chain(auth));
        let (timing, seconds) = (server.timing, |time: Duration| format!("{}s", time.as_secs_f64()));
        let certificates =
            server.ca_certs.iter().map(|path| writer.value(path, None)).collect::<Vec<_>>().join(", ");
        let plain = [
            ("transport", server.transport.map(|transport| transport.word().to_owned())),
            ("ca_cert", (!certificates.is_empty()).then(|| format!("[{certificates}]"))),
            ("clean_env", server.clean_env.map(|clean| clean.to_string())),
            ("keep_children", server.keep_children.then(|| "true".into())),
            ("timeout", timing.timeout.map(seconds)),
            ("start_timeout", timing.start_timeout.map(seconds)),
            ("stop_timeout", timing.stop_timeout.map(seconds)),
            ("max_message_size", timing.max_message_bytes.map(|bytes| bytes.to_string())),
            ("jobs", timing.jobs.map(|jobs| jobs.to_string())),
        ];
        lines.extend(plain.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}", value?))));
        Self { lines, variables_to_set: writer.variables_to_set }
    }

    /// Each line begins with a line break.
    pub fn indented(&self, spaces: usize) -> String {
        self.lines.iter().map(|line| format!("\n{:spaces$}{line}", "")).collect()
    }
}

impl Writer<'_> {
    /// `name` is that of the variable, header or flag which holds it.
    fn value(&mut self, setting: &Setting, name: Option<&str>) -> String {
        let text = setting.text.as_str();
        let Some((secret, name)) = self.secret_in(text, name) else { return scalar(&literal(text)) };
        let variable = self.variable_for(&text[secret.clone()], name);
        scalar(&format!("{}${{{variable}}}{}", literal(&text[..secret.start]), literal(&text[secret.end..])))
    }

    /// Where it is, and what it is called. The mask alone would let a short one through.
    fn secret_in<'t>(&self, text: &'t str, name: Option<&'t str>) -> Option<(Range<usize>, Option<&'t str>)> {
        let masked = self.mask.text(text);
        let password = text.split_once("://").and_then(|(scheme, rest)| {
            let (user, password) = rest.split(['/', '?']).next()?.rsplit_once('@')?.0.split_once(':')?;
            let start = scheme.len() + "://".len() + user.len() + 1;
            Some(start..start + password.len())
        });
        let (name, value) = match text
            .split_once('=')
            .filter(|(inner, _)| sounds_secret(inner) && !inner.contains([' ', '/']))
        {
            Some((inner, value)) if !name.is_some_and(sounds_secret) => (Some(inner), value),
            _ => (
                name,
                ["Bearer ", "Basic "].iter().find_map(|scheme| text.strip_prefix(scheme)).unwrap_or(text),
            ),
        };
        let is_plain = value.is_empty()
            || value.contains("{{")
            || value.contains("://")
            || value.contains('/') && Path::new(value).exists();
        let range = match (
            password,
            masked.split_once(MASKED).zip(masked.rsplit_once(MASKED)).filter(|_| masked != text),
        ) {
            _ if name.is_some_and(sounds_secret) && !is_plain => text.len() - value.len()..text.len(),
            (Some(password), _) if masked.matches(MASKED).count() <= 1 => password,
            (_, Some(((before, _), (_, after))))
                if text.starts_with(before) && text[before.len()..].ends_with(after) =>
            {
                before.len()..text.len() - after.len()
            }
            (_, Some(_)) => 0..text.len(),
            (_, None) => return None,
        };
        Some((range, name))
    }

    fn variable_for(&mut self, secret: &str, name: Option<&str>) -> String {
        let own = name
            .filter(|name| sounds_secret(name) && !name.eq_ignore_ascii_case("authorization"))
            .unwrap_or("MCP_TOKEN");
        let own =
            own.trim_start_matches('-').to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let holders = self
            .environment
            .variables
            .iter()
            .filter(|(_, value)| value == secret)
            .filter_map(|(name, _)| name.to_str());
        // A short value is likely to be some unrelated variable's as well.
        let holder = holders
            .filter(|holder| *holder == own || secret.len() >= UNMISTAKABLE)
            .min_by_key(|holder| *holder != own);
        holder.map(str::to_owned).unwrap_or_else(|| {
            let earlier = self.variables_to_set.iter().filter(|known| known.starts_with(&own)).count();
            let variable = if earlier == 0 { own } else { format!("{own}_{}", earlier + 1) };
            self.variables_to_set.push(variable.clone());
            variable
        })
    }
}

/// In a file, `${…}` expands and an unknown `{{…}}` is a mistake, unlike on the command line.
fn literal(text: &str) -> String {
    let text = text.replace("${", "$${");
    let mut pieces = text.split("{{");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |written, piece| {
        let word = piece.split_once("}}").map_or("", |(word, _)| word.trim());
        let is_ours =
            matches!(word, "port" | "tmp") || word.starts_with("env.") || word.starts_with("upstream.");
        let escape = if is_ours || written.ends_with('\\') { "" } else { "\\" };
        format!("{written}{escape}{{{{{piece}")
    })
}

/// `lowered` is the rules that the server breaks now.
pub fn config_text(name: &str, server: &ServerText, lowered: &[&str]) -> String {
    let mut text = format!("servers:\n  {}:{}\n", scalar(name), server.indented(4));
    if !lowered.is_empty() {
        text += "\n# The server broke these rules, each of which would fail a run. Remove a line once it is mended.\nrules:\n";
        text.extend(lowered.iter().map(|rule| format!("  {rule}: warning\n")));
    }
    text
}
