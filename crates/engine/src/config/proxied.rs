//! Seeing through a host's `seatrial proxy …` entry to the server behind it.

use seatrial_wire::Transport;

use super::{AUTH_KEYS, Config, Definition, Setting};
use crate::files::{Mistake, Source, Syntax};

/// The options of `proxy` that take no value.
pub const SWITCHES: [&str; 10] = [
    "--login",
    "--no-browser",
    "--anonymous",
    "-v",
    "--verbose",
    "--all",
    "--until-stdin-closes",
    "--clean-env",
    "--inherit-env",
    "--keep-children",
];

/// Any other entry is returned as it is.
pub(super) fn see_through(entry: Definition) -> Result<Definition, Vec<Mistake>> {
    let Some(start) = options_start(&entry.command) else { return Ok(entry) };
    let (mut own, mut config, mut name) = (Definition::default(), None, None);
    let mut words = entry.command[start..].iter().cloned();
    while let Some(word) = words.next() {
        let (flag, joined) = match word.text.split_at_checked(2) {
            Some(("--", _)) => {
                word.text.split_once('=').map_or((&*word.text, None), |(flag, value)| (flag, Some(value)))
            }
            Some((flag, rest)) if flag.starts_with('-') && !rest.is_empty() => {
                (flag, Some(rest.trim_start_matches('=')))
            }
            _ => (&*word.text, None),
        };
        let part = |text: &str| Setting { text: text.trim().to_owned(), ..word.clone() };
        let takes_value = flag.starts_with('-') && flag != "--" && !SWITCHES.contains(&flag);
        let value = joined.map(part).or_else(|| takes_value.then(|| words.next()).flatten());
        let pair = |separator| {
            let (name, value) = value.as_ref()?.text.split_once(separator)?;
            Some((name.trim().to_owned(), part(value)))
        };
        match flag {
            "--" => own.command.extend(words.by_ref()),
            "-u" | "--url" => own.url = value,
            "-e" | "--env" => own.env.extend(pair('=')),
            "-H" | "--header" => own.headers.extend(pair(':')),
            "--cwd" => own.cwd = value,
            "--ca-cert" => own.ca_certs.extend(value),
            "--keep-children" => own.keep_children = true,
            "-t" | "--transport" => {
                own.transport = Transport::ALL
                    .into_iter()
                    .find(|known| value.as_ref().is_some_and(|word| word.text == known.word()));
            }
            "--config" => config = value,
            "-s" | "--server" => name = value,
            _ if let Some(key) =
                AUTH_KEYS.into_iter().find(|key| flag == format!("--{}", key.replace('_', "-"))) =>
            {
                value.into_iter().try_for_each(|value| own.auth.set(key, value))?
            }
            _ if !flag.starts_with('-') => own.url = Some(word.clone()),
            _ => {}
        }
    }
    let behind = match own.command.is_empty() && own.url.is_none() {
        true => {
            let behind = configured(&entry, config, name)?;
            let is_new = |(name, _): &(String, Setting)| behind.env.iter().all(|(known, _)| known != name);
            let inherited: Vec<_> = entry.env.into_iter().filter(is_new).collect();
            Definition { env: [inherited, behind.env.clone()].concat(), ..behind }
        }
        false => Definition { command: own.command.clone(), url: own.url.clone(), transport: None, ..entry },
    };
    Ok(behind.overlay(&own).0)
}

/// Just after `seatrial proxy`, which a launcher such as `npx -y` may come before.
fn options_start(command: &[Setting]) -> Option<usize> {
    let is_ours = |word: &Setting| {
        let program = word.text.rsplit(['/', '\\']).next().unwrap_or_default();
        program.split(['@', '=', '.']).next() == Some("seatrial")
    };
    command.windows(2).position(|two| is_ours(&two[0]) && two[1].text == "proxy").map(|at| at + 2)
}

/// The server that the proxy takes from a config of our own.
fn configured(
    entry: &Definition,
    config: Option<Setting>,
    name: Option<Setting>,
) -> Result<Definition, Vec<Mistake>> {
    let folder =
        entry.folder.clone().unwrap_or_default().join(entry.cwd.as_ref().map_or("", |cwd| &cwd.text));
    let unknown =
        |why: &str| entry.command[0].mistake(format!("the server behind this proxy cannot be found: {why}"));
    let found = match config.map(|path| Source::read(&folder.join(&path.text))).transpose()? {
        // One host's file could name another without end.
        Some(other) if other.syntax() != Syntax::Yaml => {
            return Err(unknown("its --config is not a seatrial.yaml; give its command after `--`").into());
        }
        Some(other) => Config::read(&other, &folder)?,
        None => Config::find(None, &folder)?,
    };
    let is_only = found.servers.len() == 1;
    let server = found
        .servers
        .into_iter()
        .find(|server| name.as_ref().map_or(is_only, |name| name.text == server.name));
    server.ok_or_else(|| unknown("it names no command, URL or configured server"))?.definition
}
