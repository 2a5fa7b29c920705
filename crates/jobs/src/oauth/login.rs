//! Logging in through a browser, and out again.

use std::{fs, time::Duration};

use seatrial_client::{Denial, Target};
use seatrial_wire::text;
use url::Url;

use super::{
    Keyring,
    account::{Account, Need},
    browser::{self, Callback, Response},
    discovery::{Issuer, canonical},
    grants::{Grants, Refused},
    obtain::{outage, union},
    provider::Provider,
    store::{Client, Entry, LOGIN, Place, now},
};

const PATIENCE: Duration = Duration::from_secs(300);
/// In one run, for a server that is never content with the scopes.
const MAX_LOGINS: usize = 3;
const OFFLINE: &str = "offline_access";

pub struct LoggedIn {
    pub issuer: String,
    pub scopes: Vec<String>,
    pub expires_in: Option<Duration>,
    pub is_renewable: bool,
    /// No person was needed, since the client has credentials of its own.
    pub is_client: bool,
}

#[derive(Default)]
pub struct LoggedOut {
    pub removed: usize,
    pub revoked: usize,
    /// Why some could not be revoked or removed.
    pub failures: Vec<String>,
}

impl Keyring {
    /// `None` if the server asks for no login. The target must allow one.
    pub async fn log_in(&self, target: &Target, url: &Url) -> Result<Option<LoggedIn>, Denial> {
        let account = self.account(target, url);
        let Some(provider) = account.provider().await? else { return Ok(None) };
        let is_client = account.has_own_proof() && !provider.grants.issuer.has_code_flow();
        let entry = match is_client {
            true => account.obtain(&Need::default()).await?.unwrap_or_default(),
            false => account.log_in_and_store(&provider).await?,
        };
        let tokens = entry.tokens.clone();
        account.hold(Some(entry));
        Ok(Some(LoggedIn {
            issuer: provider.grants.issuer.id().to_owned(),
            expires_in: tokens
                .expires_at
                .map(|end| Duration::from_secs(end.saturating_sub(now()).div_ceil(1000))),
            is_renewable: tokens.refresh_token.is_some() || is_client,
            scopes: tokens.scopes,
            is_client,
        }))
    }

    /// A token is removed even if it could not be revoked.
    pub async fn log_out(&self, target: &Target, url: &Url) -> LoggedOut {
        let (account, mut out) = (self.account(target, url), LoggedOut::default());
        for place in self.shared.store.places_near(url) {
            if let Err(denial) = account.log_out(&place, &mut out).await {
                out.failures.push(denial.message);
            }
        }
        out
    }
}

impl Account {
    async fn log_in_and_store(&self, provider: &Provider) -> Result<Entry, Denial> {
        let homeless = || Denial::new("there is no home folder to keep the login in", "Set XDG_STATE_HOME.");
        let place = self.place(provider, LOGIN).ok_or_else(homeless)?;
        // Nobody is sent to the browser for a login that cannot be kept.
        drop(place.lock(self.web.timeout * 2).await.map_err(|error| place.unusable(&error))?);
        let entry = self.log_in(provider, place.read()?.as_ref(), &[], true).await?;
        let lock = place.lock(self.web.timeout * 2).await;
        lock.and_then(|_lock| place.write(&entry)).map_err(|error| place.unusable(&error))?;
        Ok(entry)
    }

    /// The scopes of the `earlier` login are kept, and `more` are added. With `owns_stdin`, an address can be pasted.
    pub async fn log_in(
        &self,
        provider: &Provider,
        earlier: Option<&Entry>,
        more: &[String],
        owns_stdin: bool,
    ) -> Result<Entry, Denial> {
        let (grants, issuer) = (&provider.grants, &provider.grants.issuer);
        self.check_can_log_in(issuer).and_then(|()| self.check_recipients(provider))?;
        let first = if self.auth.scopes.is_empty() { &provider.scopes } else { &self.auth.scopes };
        let mut scopes = union(&union(earlier.map_or(&[], |entry| &entry.tokens.scopes), first), more);
        if !scopes.is_empty() && issuer.lists("scopes_supported", OFFLINE) == Some(true) {
            scopes = union(&scopes, &[OFFLINE.into()]);
        }
        let callback = Callback::listen(self.auth.redirect_uri.as_deref()).await.map_err(|error| {
            Denial::new(
                format!("cannot listen for the browser to come back: {error}"),
                "Free the port, or name another with --redirect-uri.",
            )
        })?;
        let client = self.client(provider, &callback.uri, &scopes).await?;
        let authorization = grants
            .authorize(&client, &callback.uri, &scopes)
            .await
            .map_err(|refused| outage(provider, refused))?;
        let response = self.consent(&authorization.url, &authorization.state, &callback, owns_stdin).await?;
        let tokens =
            authorization.finish(code_in(&response, issuer)?).await.map_err(|refused| {
                match refused.code {
                    None => outage(provider, refused),
                    Some(_) => {
                        let help =
                            "If the client has a secret, set SEATRIAL_CLIENT_SECRET. Otherwise try again.";
                        Denial::new(
                            format!("the authorization server refused its own code: {}", refused.said),
                            help,
                        )
                        .showing(refused.evidence)
                    }
                }
            })?;
        Ok(Entry {
            issuer: issuer.clone(),
            resource: grants.resource.clone(),
            servers: union(earlier.map_or(&[], |entry| &entry.servers), &[canonical(&self.web.server)]),
            source: LOGIN.into(),
            returned_iss: Some(response.contains_key("iss")),
            client,
            tokens,
            ..Entry::default()
        })
    }

    fn check_can_log_in(&self, issuer: &Issuer) -> Result<(), Denial> {
        let mut state = self.state.lock();
        state.logins += 1;
        let is_safe =
            issuer.endpoint("authorization_endpoint").is_some_and(|url| self.web.is_private_enough(&url));
        let (problem, help) = match () {
            () if !issuer.has_code_flow() => {
                ("has no login for people", "Give --client-id with SEATRIAL_CLIENT_SECRET.")
            }
            () if !is_safe => {
                ("has an `authorization_endpoint` that is not an https URL", "Serve it over TLS.")
            }
            () if !issuer.has_pkce() => (
                "does not list S256 under `code_challenge_methods_supported`, so a client must not log in there",
                "Turn on PKCE, and list it in the metadata.",
            ),
            () if state.logins > MAX_LOGINS => {
                ("has been logged in to often enough for one run", "See why the server refuses its tokens.")
            }
            () => return Ok(()),
        };
        Err(Denial::new(format!("the authorization server {} {problem}", issuer.id()), help))
    }

    /// One that the user has named, or a metadata document, or else a new registration.
    async fn client(
        &self,
        provider: &Provider,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Client, Denial> {
        let (auth, issuer) = (&self.auth, &provider.grants.issuer);
        if let Some(id) = auth
            .client_id
            .as_ref()
            .or(auth.client_metadata_url.as_ref().filter(|_| issuer.takes_metadata_documents()))
        {
            return Ok(Client { id: id.clone(), secret: auth.client_secret.clone(), method: None });
        }
        let document = if issuer.takes_metadata_documents() {
            " Or name a client ID metadata document with --client-metadata-url."
        } else {
            ""
        };
        let help = format!("Register a client there, and give its --client-id and --redirect-uri.{document}");
        let Some(endpoint) = issuer.endpoint("registration_endpoint") else {
            return Err(Denial::new(
                format!("the authorization server {} does not register clients by itself", issuer.id()),
                help,
            ));
        };
        provider.grants.register(&endpoint, redirect_uri, scopes).await.map_err(|refused| {
            let help = if refused.said.contains("scope") {
                "Ask for scopes that it knows, with --scope.".into()
            } else {
                help
            };
            match provider.is_assumed {
                true => outage(provider, refused),
                false => Denial::new(
                    format!("the authorization server did not register a client: {}", refused.said),
                    help,
                )
                .showing(refused.evidence),
            }
        })
    }

    async fn consent(
        &self,
        url: &Url,
        state: &str,
        callback: &Callback,
        owns_stdin: bool,
    ) -> Result<Response, Denial> {
        let (usher, say) = (self.shared.usher.get(), |line: &str| self.shared.say(line));
        let is_opened = usher.is_none()
            && !self.auth.opens_no_browser
            && browser::open(url, &self.shared.environment).is_ok();
        let lead =
            if is_opened { "log in in the browser; if none has opened, go to" } else { "to log in, go to" };
        usher.map_or_else(|| say(&format!("{lead} {url}")), |usher| usher(Some(url)));
        let takes_paste = owns_stdin && !is_opened && usher.is_none();
        if takes_paste {
            say("if that browser is on another machine, paste the address that it ends on here");
        }
        let response = async {
            tokio::select! {
                response = callback.response(state) => response,
                response = browser::pasted(state, || say("that is not the address that this login ends on")), if takes_paste => response,
            }
        };
        let response = tokio::time::timeout(PATIENCE, response).await;
        usher.iter().for_each(|usher| usher(None));
        response.map_err(|_| {
            let help = format!(
                "Try again. If the page showed an error, see that the client may redirect to {}.",
                callback.uri
            );
            Denial::new(format!("the browser did not come back within {}", text::duration(PATIENCE)), help)
        })
    }

    async fn log_out(&self, place: &Place, out: &mut LoggedOut) -> Result<(), Denial> {
        let _lock = place.lock(self.web.timeout * 2).await.map_err(|error| place.unusable(&error))?;
        let Some(mut entry) =
            place.read()?.filter(|entry| entry.servers.contains(&canonical(&self.web.server)))
        else {
            return Ok(());
        };
        if let Some(succession) = self.shared.store.succession(entry.issuer.id(), &entry.source)
            && let Some(latest) = succession.read()?
        {
            entry.tokens.refresh_token = latest.tokens.refresh_token;
            fs::remove_file(&succession.0).map_err(|error| succession.unusable(&error))?;
        }
        self.hold(Some(entry.clone()));
        let revoked = self.revoke(&entry).await;
        fs::remove_file(&place.0).map_err(|error| place.unusable(&error))?;
        out.removed += 1;
        out.revoked += usize::from(revoked.map_err(|refused| {
            Denial::new(
                format!(
                    "{} did not revoke a token, which stays valid until it expires: {}",
                    entry.issuer.id(),
                    refused.said
                ),
                "",
            )
        })?);
        Ok(())
    }

    /// Whether it was revoked. That takes an endpoint for it, and the client's own secret if it has one.
    async fn revoke(&self, entry: &Entry) -> Result<bool, Refused> {
        let own_secret = self
            .auth
            .client_secret
            .clone()
            .filter(|_| self.auth.client_id.as_ref() == Some(&entry.client.id));
        let client = Client { secret: entry.client.secret.clone().or(own_secret), ..entry.client.clone() };
        let can_prove = client.secret.is_some() || entry.source == LOGIN;
        let Some(endpoint) = entry.issuer.endpoint("revocation_endpoint").filter(|_| can_prove) else {
            return Ok(false);
        };
        let grants = Grants {
            web: self.web.clone(),
            mask: self.shared.mask.clone(),
            issuer: entry.issuer.clone(),
            resource: entry.resource.clone(),
        };
        if let Some(token) = &entry.tokens.refresh_token {
            grants.revoke(&endpoint, &client, "refresh_token", token).await?;
        }
        match grants.revoke(&endpoint, &client, "access_token", &entry.tokens.access_token).await {
            Err(refused) if refused.code.as_deref() == Some("unsupported_token_type") => {
                Ok(entry.tokens.refresh_token.is_some())
            }
            outcome => outcome.map(|()| true),
        }
    }
}

/// The issuer is checked first: an error from another is not even to be shown.
fn code_in<'a>(response: &'a Response, issuer: &Issuer) -> Result<&'a str, Denial> {
    let field = |name: &str| response.get(name).map(|value| text::clip(value, 200));
    let mixed_up = "Somebody may be passing one authorization server off as another. If not, mend its `iss` or its metadata.";
    let (message, help) = match (response.get("iss"), field("error"), response.get("code")) {
        (Some(named), ..) if named != issuer.id() => (
            format!(
                "the browser came back from the issuer `{}`, not from {}",
                text::clip(named, 200),
                issuer.id()
            ),
            mixed_up,
        ),
        (None, ..) if issuer.promises_iss() => {
            (format!("the browser came back with no `iss`, which {} promises", issuer.id()), mixed_up)
        }
        (_, Some(error), _) => {
            let more = field("error_description").map(|more| format!(" ({more})")).unwrap_or_default();
            (
                format!("the login was refused: {error}{more}"),
                "Try again, and give consent. --scope asks for other scopes.",
            )
        }
        (.., Some(code)) => return Ok(code),
        _ => ("the browser came back with neither a code nor an error".into(), "Try again."),
    };
    Err(Denial::new(message, help))
}
