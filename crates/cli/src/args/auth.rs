//! The options for credentials, and those of `login`, `logout` and `mock-auth`.

use std::{net::SocketAddr, time::Duration};

use clap::Args;
use seatrial_engine::{
    config::{AuthSettings, Setting},
    files::Mistake,
    units,
};
use seatrial_serve::listen_address;

use super::{Adjusted, Common, hide};

pub(super) const LOGIN_HELP: &str = "\
Examples:
  seatrial login https://example.com/mcp          later commands use the token, and renew it
  seatrial login -s prod --scope orders:write     add a scope
  seatrial login -s prod --no-browser             print the URL instead

Exit codes: 0 the server takes the token, 2 the command line or a file is wrong, 3 the login failed.";

pub(super) const LOGOUT_HELP: &str = "\
Example:
  seatrial logout https://example.com/mcp

Exit codes: 0 no token is left, 2 the command line or a file is wrong, 3 one could not be revoked or removed.";

pub(super) const MOCK_AUTH_HELP: &str = "\
For tests only: it gives a token to whoever asks.

Examples:
  seatrial mock-auth --listen 9000                                   any client, secret and scope
  seatrial mock-auth --client ci:sesame --scope read --token-lifetime 5s
  curl -d kind=expired -d resource=http://127.0.0.1:8000/mcp http://127.0.0.1:9000/mint";

#[derive(Clone, Debug, Args)]
pub struct Credentials {
    /// A registered client. With SEATRIAL_CLIENT_SECRET, SEATRIAL_REFRESH_TOKEN or --private-key, it needs no login
    #[arg(long, value_name = "ID", help_heading = "OAuth")]
    client_id: Option<String>,
    /// The client's key, in PEM
    #[arg(long, value_name = "FILE", hide_short_help = true, help_heading = "OAuth")]
    private_key: Option<String>,
    /// Get tokens from this command, which is run without a shell
    #[arg(long, value_name = "'COMMAND'", hide_short_help = true, help_heading = "OAuth")]
    token_command: Option<String>,
    /// Ask for these scopes, not for those that the server names (repeatable)
    #[arg(long = "scope", value_name = "SCOPE", help_heading = "OAuth")]
    scopes: Vec<String>,
    /// Use only this authorization server
    #[arg(long, value_name = "URL", hide_short_help = true, help_heading = "OAuth")]
    issuer: Option<String>,
    /// Log in as this client ID metadata document, where the authorization server takes one
    #[arg(long, value_name = "URL", hide_short_help = true, help_heading = "OAuth")]
    client_metadata_url: Option<String>,
    /// Where the browser comes back to [default: a free port of 127.0.0.1]
    #[arg(long, value_name = "URL", hide_short_help = true, help_heading = "OAuth")]
    redirect_uri: Option<String>,
    /// Log in through the browser whenever the server asks for that, or for another scope
    #[arg(long, help_heading = "OAuth")]
    pub login: bool,
    /// Print the URL to log in at, and open no browser
    #[arg(long, hide_short_help = true, help_heading = "OAuth")]
    pub no_browser: bool,
    /// Send no token, not even that of an earlier login
    #[arg(long, hide_short_help = true, conflicts_with_all = ["login", "client_id", "token_command"], help_heading = "OAuth")]
    pub anonymous: bool,
}

impl Credentials {
    pub fn settings(&self) -> Result<AuthSettings, Mistake> {
        let valued = [
            ("client_id", &self.client_id),
            ("private_key", &self.private_key),
            ("token_command", &self.token_command),
            ("issuer", &self.issuer),
            ("client_metadata_url", &self.client_metadata_url),
            ("redirect_uri", &self.redirect_uri),
        ];
        let valued = valued.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?)));
        let switches =
            [("login", self.login), ("no_browser", self.no_browser), ("anonymous", self.anonymous)];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(key, _)| (key, "true"));
        let mut settings = AuthSettings::default();
        for (key, value) in
            valued.chain(self.scopes.iter().map(|scope| ("scope", scope.as_str()))).chain(switches)
        {
            if value.trim().is_empty() {
                return Err(Mistake::new(format!("--{} is empty", key.replace('_', "-"))));
            }
            settings.set(key, Setting::typed(value))?;
        }
        Ok(settings)
    }
}

#[derive(Debug, Args)]
#[command(adjusted = for_login)]
pub struct Login {
    #[command(flatten)]
    pub target: LoginTarget,
}

#[derive(Debug, Args)]
#[command(adjusted = for_logout)]
pub struct Logout {
    #[command(flatten)]
    pub target: LoginTarget,
}

#[derive(Debug, Args)]
pub struct LoginTarget {
    /// The server's URL, as with --url
    #[arg(value_name = "URL")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Tokens")]
pub struct Issuing {
    /// Take only this client, and those that register (repeatable). Without any, every id and secret is taken
    #[arg(long = "client", value_name = "ID[:SECRET]")]
    pub clients: Vec<String>,
    /// The same, for a client that signs with the key whose public half is in FILE (repeatable)
    #[arg(long = "client-key", value_name = "ID=FILE")]
    pub client_keys: Vec<String>,
    /// How long an access token is good for [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub token_lifetime: Option<Duration>,
    /// How long a refresh token is good for [default: 720h]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub refresh_lifetime: Option<Duration>,
    /// Who logs in, unless the request has a login_hint [default: test-user]
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
}

impl Issuing {
    pub fn is_default(&self) -> bool {
        self.clients.is_empty()
            && self.client_keys.is_empty()
            && self.token_lifetime.or(self.refresh_lifetime).is_none()
            && self.user.is_none()
    }
}

#[derive(Debug, Args)]
pub struct MockAuth {
    /// The port or address. 0 is a free port, which is printed
    #[arg(long, value_name = "ADDR", default_value = "0", value_parser = listen_address)]
    pub listen: SocketAddr,
    /// Also take requests whose Host or Origin has this name (repeatable)
    #[arg(long = "allow-host", value_name = "GLOB")]
    pub allowed_hosts: Vec<String>,
    /// Its own origin, behind a proxy [default: as each request names it]
    #[arg(long, value_name = "URL")]
    pub issuer: Option<String>,
    /// Grant only this scope (repeatable). Without any, every scope is granted
    #[arg(long = "scope", value_name = "SCOPE")]
    pub scopes: Vec<String>,
    /// Stop after this long
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    pub deadline: Option<Duration>,
    #[command(flatten)]
    pub issuing: Issuing,
}

fn for_login(command: clap::Command) -> clap::Command {
    command.mut_args(|option| match option.get_id().as_str() {
        "no_browser" | "client_metadata_url" | "redirect_uri" | "issuer" | "private_key" => {
            option.hide_short_help(false)
        }
        "login" | "anonymous" | "token_command" | "all" | "jobs" | "seed" | "fail_on" | "format" => {
            hide(option)
        }
        _ => option,
    })
}

fn for_logout(command: clap::Command) -> clap::Command {
    command.mut_args(|option| match option.get_id().as_str() {
        "words" | "url" | "servers" | "all" | "config" | "headers" | "ca_cert" | "client_id" | "color" => {
            option
        }
        _ => hide(option),
    })
}
