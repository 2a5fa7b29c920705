//! The settings under `auth`, and the flags of the same names.

use seatrial_client::{Auth, OddToken, is_loopback};
use url::Url;

use super::{Setting, resolve::Resolver};
use crate::{
    files::{Mistake, Source},
    selection::shell_word,
};

pub const KEYS: [&str; 13] = [
    "client_id",
    "client_secret",
    "private_key",
    "refresh_token",
    "token_command",
    "scope",
    "issuer",
    "client_metadata_url",
    "redirect_uri",
    "expired_token",
    "other_audience_token",
    "other_user_token",
    "narrow_token",
];
/// Only the command line has these, since they depend on who is at the keyboard.
pub const SWITCHES: [&str; 3] = ["login", "no_browser", "anonymous"];
/// The ways to get a token. One on the command line replaces whichever the config has.
const WAYS: [&str; 5] = ["client_id", "client_secret", "private_key", "refresh_token", "token_command"];

/// A key comes again for each word of a command, and for each scope.
#[derive(Clone, Debug, Default)]
pub struct AuthSettings(pub Vec<(&'static str, Setting)>);

impl AuthSettings {
    /// Takes a value as a flag has it.
    pub fn set(&mut self, key: &'static str, value: Setting) -> Result<(), Mistake> {
        let words = if key == "token_command" { super::fields::split(key, &value)? } else { vec![value] };
        self.0.extend(words.into_iter().map(|word| (key, word)));
        Ok(())
    }

    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Setting> {
        self.0.iter().filter(move |(known, _)| *known == key).map(|(_, setting)| setting)
    }

    fn get<'a>(&'a self, key: &'a str) -> Option<&'a Setting> {
        self.all(key).last()
    }

    pub(super) fn overlay(&mut self, options: &Self) {
        let has_own_way = options.get("client_id").or(options.get("token_command")).is_some();
        self.0.retain(|(key, _)| options.get(key).is_none() && !(has_own_way && WAYS.contains(key)));
        self.0.extend(options.0.iter().cloned());
    }

    /// As a command line. No flag takes a secret.
    pub fn words(&self) -> Vec<String> {
        let flag = |key: &str| format!("--{}", key.replace('_', "-"));
        let valued = KEYS.into_iter().filter(|key| self.get(key).is_some()).flat_map(|key| {
            let word = |setting: &Setting| {
                if key == "token_command" { shell_word(&setting.text) } else { setting.text.clone() }
            };
            [flag(key), self.all(key).map(word).collect::<Vec<_>>().join(" ")]
        });
        valued.chain(SWITCHES.into_iter().filter(|key| self.get(key).is_some()).map(flag)).collect()
    }
}

impl Resolver<'_> {
    pub(super) fn auth(&mut self) -> Auth {
        let (definition, environment) = (self.definition, self.expander.environment);
        let settings = &definition.auth;
        let client_id = self.auth_text("client_id");
        // They are for the client that is named, and so never for whichever server asks.
        let inherited = |name: &str| {
            let value = environment.get(name).filter(|_| client_id.is_some());
            value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
        };
        let auth = Auth {
            client_secret: self.auth_text("client_secret").or_else(|| inherited("SEATRIAL_CLIENT_SECRET")),
            refresh_token: self.auth_text("refresh_token").or_else(|| inherited("SEATRIAL_REFRESH_TOKEN")),
            private_key: settings.get("private_key").and_then(|path| self.private_key(path)),
            token_command: self.auth_texts("token_command"),
            folder: definition
                .folder
                .clone()
                .filter(|_| settings.all("token_command").any(|word| word.place.is_some())),
            scopes: self
                .auth_texts("scope")
                .iter()
                .flat_map(|text| text.split_whitespace())
                .map(str::to_owned)
                .collect(),
            issuer: self.auth_url("issuer", "an http or https URL", |url| url.scheme().starts_with("http")),
            client_metadata_url: self.auth_url("client_metadata_url", "an https URL with a path", |url| {
                url.scheme() == "https" && url.path() != "/"
            }),
            redirect_uri: self.auth_url(
                "redirect_uri",
                "an http URL on this machine, such as http://127.0.0.1:8765/callback",
                |url| url.scheme() == "http" && is_loopback(url),
            ),
            may_log_in: settings.get("login").is_some(),
            opens_no_browser: settings.get("no_browser").is_some(),
            is_anonymous: settings.get("anonymous").is_some(),
            odd_tokens: OddToken::KEYS
                .into_iter()
                .filter_map(|(key, kind)| Some((kind, self.auth_text(key)?)))
                .collect(),
            login: Default::default(),
            client_id,
        };
        let secrets = [&auth.client_secret, &auth.refresh_token, &auth.private_key].into_iter().flatten();
        secrets
            .chain(auth.odd_tokens.iter().map(|(_, token)| token))
            .for_each(|secret| self.mask.add(secret));
        self.mask.add_command(&auth.token_command);
        self.check_auth();
        auth
    }

    fn check_auth(&mut self) {
        let (definition, settings) = (self.definition, &self.definition.auth);
        let has_header =
            definition.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        let needs_id = WAYS[1..4].iter().find_map(|key| Some((key, settings.get(key)?)));
        let mistake = match (settings.get("client_id"), settings.get("token_command"), needs_id) {
            (None, _, Some((key, setting))) => setting.mistake(format!("`{key}` needs a `client_id` (--client-id)")),
            (Some(_), Some(command), _) => command.mistake("give a `token_command` or a `client_id`, but not both"),
            (Some(way), ..) | (_, Some(way), _) if has_header && definition.url.is_some() => {
                way.mistake("the server also has an Authorization header, so no token would be sent; remove one of the two")
            }
            _ => return,
        };
        self.mistakes.push(mistake);
    }

    /// Nothing is expanded for a server that takes no token, so its variables need not be set.
    fn auth_texts(&mut self, key: &str) -> Vec<String> {
        let definition = self.definition;
        let is_used = definition.url.is_some() && definition.auth.get("anonymous").is_none();
        let settings = definition.auth.all(key).filter(|_| is_used);
        settings.filter_map(|setting| Some(self.expand(setting, false)?.to_string())).collect()
    }

    fn auth_text(&mut self, key: &str) -> Option<String> {
        self.auth_texts(key).pop().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    fn auth_url(&mut self, key: &str, wanted: &str, fits: impl Fn(&Url) -> bool) -> Option<String> {
        let text = self.auth_text(key)?;
        let misfit = self.definition.auth.get(key).filter(|_| !Url::parse(&text).is_ok_and(|url| fits(&url)));
        self.mistakes.extend(misfit.map(|setting| setting.mistake(format!("`{key}` must be {wanted}"))));
        Some(text)
    }

    /// A file, or the key itself from a variable.
    fn private_key(&mut self, setting: &Setting) -> Option<String> {
        let given = self.auth_text("private_key")?;
        let pem = match given.contains("-----BEGIN") {
            true => given.replace("\\n", "\n"),
            false => {
                let source = Source::read(&self.locate(setting, &given));
                self.keep(source)?.text
            }
        };
        let problem = match () {
            () if pem.contains("ENCRYPTED") => {
                "is encrypted; `openssl pkey -in KEY` prints it without its passphrase"
            }
            () if pem.contains("BEGIN EC PRIVATE KEY") => {
                "is in the old EC form; `openssl pkey -in KEY` prints it as PKCS#8"
            }
            () if pem.contains("BEGIN PRIVATE KEY") || pem.contains("BEGIN RSA PRIVATE KEY") => {
                return Some(pem);
            }
            () => "is not in PEM, with a block that starts with -----BEGIN PRIVATE KEY-----",
        };
        self.keep(Err(setting.mistake(format!("the private key {problem}"))))
    }
}
