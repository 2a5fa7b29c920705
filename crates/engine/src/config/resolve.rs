//! From a definition to a target that can be started: variables expanded, files read, secrets noted.

use std::path::{Path, PathBuf};

use seatrial_client::{Launch, Limits, Part, Target, Template, check_certificates};
use seatrial_wire::{Transport, headers::is_token, mask::Mask};
use url::Url;

use super::{Changes, Definition, Environment, Setting, expand::Expander};
use crate::files::{self, Mistake, Source};

impl Definition {
    pub fn resolve(
        &self,
        name: &str,
        limits: Limits,
        environment: &Environment,
        mask: &mut Mask,
    ) -> Result<Target, Vec<Mistake>> {
        let expander = Expander { environment, folder: self.folder.as_deref(), strict: !self.is_hosts };
        let mut resolver = Resolver { definition: self, expander, mask, mistakes: Vec::new() };
        let target = Target {
            name: name.to_owned(),
            launch: resolver.launch(),
            url: self.url.as_ref().map(|url| resolver.url(url)),
            headers: self.headers.iter().map(|(name, value)| resolver.header(name, value)).collect(),
            auth: resolver.auth(),
            transport: self.transport,
            certificates: self.ca_certs.iter().filter_map(|path| resolver.certificate(path)).collect(),
            files: None,
            in_memory: None,
            limits,
        };
        resolver.check_transport(&target);
        if resolver.mistakes.is_empty() { Ok(target) } else { Err(resolver.mistakes) }
    }
}

/// Applies a suite's or a test's `env` and `headers`.
pub(crate) fn change(
    target: &mut Target,
    (env, headers): (&Changes, &Changes),
    environment: &Environment,
    mask: &mut Mask,
) -> Result<(), Vec<Mistake>> {
    let (definition, expander) =
        (&Definition::default(), Expander { environment, folder: None, strict: true });
    let mut resolver = Resolver { definition, expander, mask, mistakes: Vec::new() };
    for (name, value) in env {
        let Some(launch) = &mut target.launch else { break };
        launch.inherited.retain(|(inherited, _)| inherited != name.as_str());
        launch.env.retain(|(set, _)| set != name);
        launch.env.extend(value.as_ref().map(|value| resolver.variable(name, value)));
    }
    for (name, value) in headers {
        target.auth.is_anonymous |= name.eq_ignore_ascii_case("authorization") && value.is_none();
        target.headers.retain(|(set, _)| !set.eq_ignore_ascii_case(name));
        target.headers.extend(value.as_ref().map(|value| resolver.header(name, value)));
    }
    if resolver.mistakes.is_empty() { Ok(()) } else { Err(resolver.mistakes) }
}

pub(super) struct Resolver<'a> {
    pub definition: &'a Definition,
    pub expander: Expander<'a>,
    pub mask: &'a mut Mask,
    pub mistakes: Vec<Mistake>,
}

impl Resolver<'_> {
    /// `None` after a mistake, which must not be followed by others about the missing text.
    pub fn expand(&mut self, setting: &Setting, holds_credentials: bool) -> Option<Template> {
        let mut used = Vec::new();
        let expanded = self.expander.expand(setting, &mut used);
        for (name, value) in used {
            if holds_credentials || name.starts_with("SEATRIAL_INPUT_") {
                self.mask.add_credential(&value);
            }
        }
        self.keep(expanded)
    }

    pub fn keep<T>(&mut self, outcome: Result<T, Mistake>) -> Option<T> {
        outcome.map_err(|mistake| self.mistakes.push(mistake)).ok()
    }

    /// A config's paths are relative to it, and the command line's to the working folder.
    pub fn locate(&self, setting: &Setting, path: &str) -> PathBuf {
        let home = || self.expander.environment.get(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        match (
            path.strip_prefix("~/").and_then(|rest| Some(Path::new(&home()?).join(rest))),
            &self.definition.folder,
        ) {
            (Some(in_home), _) => in_home,
            (None, Some(folder)) if setting.place.is_some() => folder.join(path),
            _ => path.into(),
        }
    }

    fn path(&mut self, setting: &Setting) -> Option<PathBuf> {
        let path = self.expand(setting, false)?.to_string();
        Some(self.locate(setting, &path))
    }

    fn launch(&mut self) -> Option<Launch> {
        let definition = self.definition;
        let mut words: Vec<_> =
            definition.command.iter().map(|word| self.expand(word, false).unwrap_or_default()).collect();
        self.mask.add_command(&words.iter().map(Template::to_string).collect::<Vec<_>>());
        let program = (!words.is_empty()).then(|| words.remove(0))?;
        let mut env: Vec<_> = definition.env_files.iter().flat_map(|file| self.env_file(file)).collect();
        env.iter().for_each(|(name, value)| self.mask.add_setting(name, &value.to_string()));
        env.extend(definition.env.iter().map(|(name, value)| self.variable(name, value)));
        let clean = definition.clean_env.unwrap_or(definition.is_hosts);
        let cwd = match &definition.cwd {
            Some(setting) => self.folder(setting),
            None => definition.folder.as_ref().map(|folder| folder.to_string_lossy().as_ref().into()),
        };
        let inherited = self.expander.environment.for_server(clean, &definition.passed_variables);
        Some(Launch { program, args: words, inherited, env, cwd, keep_children: definition.keep_children })
    }

    fn variable(&mut self, name: &str, value: &Setting) -> (String, Template) {
        if name.is_empty() || name.contains(['=', '\0']) {
            self.mistakes.push(value.mistake(format!("`{name}` cannot be the name of a variable")));
        }
        let template = self.expand(value, false).unwrap_or_default();
        self.mask.add_setting(name, &template.to_string());
        (name.to_owned(), template)
    }

    fn folder(&mut self, setting: &Setting) -> Option<Template> {
        let template = self.expand(setting, false)?;
        if template.uses(&Part::Tmp) {
            return Some(template);
        }
        let folder = self.locate(setting, &template.to_string());
        let missing = || setting.mistake(format!("the working folder `{}` does not exist", folder.display()));
        self.keep(folder.is_dir().then(|| folder.to_string_lossy().as_ref().into()).ok_or_else(missing))
    }

    fn env_file(&mut self, setting: &Setting) -> Vec<(String, Template)> {
        let Some(source) = self.path(setting).and_then(|path| self.keep(Source::read(&path))) else {
            return Vec::new();
        };
        let lines = source
            .text
            .lines()
            .map(str::trim)
            .zip(1..)
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let variables = lines.filter_map(|(line, number)| {
            self.keep(
                assignment(line)
                    .ok_or_else(|| source.mistake(number, "expected NAME=value, all on one line")),
            )
        });
        variables.collect()
    }

    fn url(&mut self, setting: &Setting) -> Template {
        let Some(template) = self.expand(setting, false) else { return Template::default() };
        let text = template.fill("1", "tmp");
        self.mask.add_url(&text);
        // Some services put the key in the path, and a variable is how it is kept out of the config.
        let path = text.split('?').next().unwrap_or_default().split('/').skip(3);
        path.filter(|part| looks_like_key(part) && !setting.text.contains(part))
            .for_each(|key| self.mask.add(key));
        let problem = match Url::parse(&text) {
            _ if !text.contains("://") => Some(format!("has no scheme; did you mean http://{template}?")),
            Ok(url) if !matches!(url.scheme(), "http" | "https") => {
                Some("must begin with http:// or https://".into())
            }
            Ok(_) if template.uses(&Part::Port) && self.definition.command.is_empty() => {
                Some("has {{port}} in it, which needs a command to start".into())
            }
            Ok(_) => None,
            Err(error) => Some(format!("is not valid: {error}")),
        };
        self.mistakes.extend(problem.map(|problem| {
            setting.mistake(format!("the URL `{}` {problem}", self.mask.text(&template.to_string())))
        }));
        template
    }

    fn header(&mut self, name: &str, value: &Setting) -> (String, Template) {
        let mut template = self.expand(value, true).unwrap_or_default();
        // A token read from a file often brings its newline along.
        if let Some(Part::Text(end)) = template.0.last_mut() {
            end.truncate(end.trim_end().len());
        }
        let text = template.to_string();
        self.mask.add_setting(name, &text);
        if !is_token(name) {
            self.mistakes.push(value.mistake(format!("`{name}` cannot be the name of a header")));
        } else if text.contains(|c: char| c.is_control() && c != '\t') {
            self.mistakes.push(
                value.mistake(format!(
                    "the header `{name}` has a line break or another control character in it"
                )),
            );
        }
        (name.to_owned(), template)
    }

    fn certificate(&mut self, setting: &Setting) -> Option<Vec<u8>> {
        let path = self.path(setting)?;
        let unusable = |why| {
            Mistake::at(path.display().to_string(), format!("this cannot be used as a CA certificate: {why}"))
        };
        let bytes = self.keep(files::read_bytes(&path))?;
        let pem = Source::decode(&path, &bytes).map_or(bytes, |source| source.text.into_bytes());
        self.keep(check_certificates(&pem).map(|()| pem).map_err(unusable))
    }

    fn check_transport(&mut self, target: &Target) {
        let problem = match (target.transport, &self.definition.url) {
            (Some(Transport::Stdio), Some(url)) => {
                url.mistake("the stdio transport takes a command and no URL")
            }
            (Some(transport @ (Transport::Http | Transport::Sse)), None) => {
                let place = self.definition.command.first().and_then(|program| program.place.clone());
                Mistake { place, message: format!("the {transport} transport needs a URL") }
            }
            _ => return,
        };
        self.mistakes.push(problem);
    }
}

/// One line of a `.env` file.
fn assignment(line: &str) -> Option<(String, Template)> {
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    let value = match value.trim().chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let inner = value.trim()[1..].rsplit_once(quote)?.0;
            if quote == '"' { inner.replace("\\n", "\n").replace("\\\"", "\"") } else { inner.to_owned() }
        }
        _ => value.split(" #").next()?.trim().to_owned(),
    };
    Some((name.trim().to_owned(), value.as_str().into())).filter(|(name, _)| !name.is_empty())
}

fn looks_like_key(word: &str) -> bool {
    word.len() >= 16 && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
}
