//! Getting a token by whichever way the user has given, in step with other processes that use the same.

use std::io;

use rmcp::transport::auth::ClientCredentialsConfig;
use seatrial_client::{Auth, Denial};

use super::{
    account::{Account, Need},
    command,
    discovery::canonical,
    grants::Refused,
    provider::Provider,
    signing,
    store::{Client, Entry, LOGIN, Place, Tokens, digest},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Login,
    RefreshToken,
    ClientCredentials,
}

#[derive(Default)]
struct Stored {
    own: Option<Entry>,
    /// What the same refresh token has last come to, for any server.
    latest: Option<Tokens>,
}

pub(super) fn union(first: &[String], second: &[String]) -> Vec<String> {
    let mut all = Vec::new();
    for scope in first.iter().chain(second) {
        if !all.contains(scope) {
            all.push(scope.clone());
        }
    }
    all
}

impl Account {
    /// `None` if the server wants no token.
    pub async fn obtain(&self, need: &Need) -> Result<Option<Entry>, Denial> {
        if !self.auth.token_command.is_empty() {
            let tokens = command::run(&self.auth, self.start_timeout, &self.shared.mask).await?;
            return Ok(Some(Entry { tokens, ..Entry::default() }));
        }
        let Some(provider) = self.provider().await? else { return Ok(None) };
        let (way, source) = self.way(&provider)?;
        let place = self
            .place(&provider, &source)
            .filter(|_| way != Way::ClientCredentials || !self.is_started_by_us);
        let succession = self.shared.store.succession(provider.grants.issuer.id(), &source);
        let succession = succession.filter(|_| way == Way::RefreshToken);
        let _lock = match succession.as_ref().or(place.as_ref()) {
            Some(guarded) => match guarded.lock(self.web.timeout * 2).await {
                Ok(lock) => Some(lock),
                Err(error) => {
                    return self
                        .obtain_without_store(&provider, (way, source), need, (guarded, &error))
                        .await
                        .map(Some);
                }
            },
            None => None,
        };
        let read = |place: &Option<Place>| place.as_ref().map_or(Ok(None), Place::read);
        let stored = Stored { own: read(&place)?, latest: read(&succession)?.map(|entry| entry.tokens) };
        let latest_at = stored.latest.as_ref().map(|tokens| tokens.obtained_at);
        // From here to the write, the exit waits, unless a person has to be waited for.
        let mut unsaved = Some(self.shared.unsaved.token()).filter(|_| way != Way::ClientCredentials);
        let entry = self.next_entry(&provider, (way, source), need, stored, &mut unsaved).await?;
        let succession = succession.filter(|_| latest_at <= Some(entry.tokens.obtained_at));
        let mut places = succession.iter().chain(&place);
        if let Some(denial) = places.find_map(|place| Some(place.unusable(&place.write(&entry).err()?))) {
            self.shared.say(&format!("{}; the token lasts only for this run", denial.message));
        }
        Ok(Some(entry))
    }

    pub fn place(&self, provider: &Provider, source: &str) -> Option<Place> {
        self.shared.store.place(
            &self.web.server,
            provider.grants.issuer.id(),
            &provider.grants.resource,
            source,
        )
    }

    /// A stored refresh token is not spent where its successor could not be stored.
    async fn obtain_without_store(
        &self,
        provider: &Provider,
        (way, source): (Way, String),
        need: &Need,
        (place, error): (&Place, &io::Error),
    ) -> Result<Entry, Denial> {
        if way != Way::ClientCredentials && (place.0.exists() || error.kind() == io::ErrorKind::TimedOut) {
            return Err(place.unusable(error));
        }
        if way != Way::ClientCredentials && need.stale.is_none() {
            self.shared.say(&format!(
                "{}; a new refresh token lasts only for this run",
                place.unusable(error).message
            ));
        }
        self.next_entry(provider, (way, source), need, Stored::default(), &mut None).await
    }

    /// With the name of its entries in the store.
    fn way(&self, provider: &Provider) -> Result<(Way, String), Denial> {
        let Auth { client_id, client_secret, private_key, refresh_token, scopes, may_log_in, .. } =
            &self.auth;
        let (id, proof) =
            (client_id.as_deref().unwrap_or_default(), private_key.as_ref().or(client_secret.as_ref()));
        let login = self.place(provider, LOGIN).map(|place| place.read()).transpose()?.flatten();
        let is_logged_in = login.is_some_and(|login| self.may_use(&login));
        let wants_browser = *may_log_in && provider.grants.issuer.has_code_flow();
        let chosen = match (refresh_token, proof) {
            (Some(token), _) => (Way::RefreshToken, digest(&[id, token])),
            (_, Some(proof)) if !is_logged_in && !wants_browser => {
                (Way::ClientCredentials, digest(&[id, proof, &scopes.join(" ")]))
            }
            _ => (Way::Login, LOGIN.to_owned()),
        };
        self.check_recipients(provider)?;
        Ok(chosen)
    }

    pub fn check_recipients(&self, provider: &Provider) -> Result<(), Denial> {
        let secrets = [&self.auth.refresh_token, &self.auth.client_secret, &self.auth.private_key];
        secrets.into_iter().flatten().try_for_each(|secret| self.check_recipient(secret, provider))
    }

    /// A secret belongs to one authorization server, and any server could name its own to be sent it.
    fn check_recipient(&self, secret: &str, provider: &Provider) -> Result<(), Denial> {
        if self.is_started_by_us || self.auth.issuer.is_some() {
            return Ok(());
        }
        let (issuer, mut recipients) = (provider.grants.issuer.id(), self.shared.recipients.lock());
        match recipients.entry(digest(&[secret])).or_insert_with(|| issuer.to_owned()) {
            first if first == issuer => Ok(()),
            first => Err(Denial::new(
                format!(
                    "the server names the authorization server {issuer}, but this run has used the same secret at {first}"
                ),
                "Give each server its own credentials under `auth`, or allow this with `issuer`.",
            )),
        }
    }

    async fn next_entry(
        &self,
        provider: &Provider,
        (way, source): (Way, String),
        need: &Need,
        stored: Stored,
        unsaved: &mut Option<tokio_util::task::task_tracker::TaskTrackerToken>,
    ) -> Result<Entry, Denial> {
        let (grants, held) = (&provider.grants, self.state.lock().held.clone());
        let is_same = |held: &Entry| {
            held.source == source
                && held.issuer.id() == grants.issuer.id()
                && held.resource == grants.resource
        };
        let known = held
            .into_iter()
            .filter(is_same)
            .chain(stored.own.filter(|stored| way != Way::Login || self.may_use(stored)));
        let known = known.max_by_key(|entry| entry.tokens.obtained_at);
        let client = Client {
            id: self.auth.client_id.clone().unwrap_or_default(),
            secret: self.auth.client_secret.clone(),
            method: None,
        };
        let mut entry = known.clone().unwrap_or(Entry { source, client: client.clone(), ..Entry::default() });
        entry.servers = union(&entry.servers, &[canonical(&self.web.server)]);
        (entry.issuer, entry.resource) = (grants.issuer.clone(), grants.resource.clone());
        let has_scopes = need.scopes.iter().all(|scope| entry.tokens.scopes.contains(scope));
        // Another process may have renewed it already.
        if known.is_some()
            && has_scopes
            && !entry.tokens.is_due()
            && need.stale.as_ref() != Some(&entry.tokens.access_token)
        {
            return Ok(entry);
        }
        if way == Way::ClientCredentials {
            entry.tokens =
                self.client_credentials(provider, &union(&entry.tokens.scopes, &need.scopes)).await?;
            // The secret stays where the user keeps it.
            entry.client.secret = None;
            return Ok(entry);
        }
        let client = Client { secret: client.secret.or(entry.client.secret.clone()), ..entry.client.clone() };
        entry.client.secret.take_if(|_| way == Way::RefreshToken);
        let latest = stored.latest.as_ref().filter(|latest| latest.obtained_at >= entry.tokens.obtained_at);
        let refresh_token = latest
            .unwrap_or(&entry.tokens)
            .refresh_token
            .as_ref()
            .or(self.auth.refresh_token.as_ref())
            .filter(|_| has_scopes);
        let refused = match refresh_token {
            Some(token) => match grants.refresh(&client, token, &entry.tokens.scopes).await {
                Ok(tokens) => return Ok(Entry { tokens, ..entry }),
                Err(refused) => Some(refused),
            },
            None => None,
        };
        unsaved.take();
        match refused {
            Some(refused) if refused.code.is_none() => Err(outage(provider, refused)),
            _ if way == Way::Login && self.auth.may_log_in && need.may_ask => {
                self.log_in(provider, known.as_ref(), &need.scopes, false).await
            }
            refused => Err(self.lapsed(way, refused, known.is_some())),
        }
    }

    /// `wanted` are asked for unless the user has named others. Without any, those that the server names.
    pub async fn client_credentials(&self, provider: &Provider, wanted: &[String]) -> Result<Tokens, Denial> {
        let lists = [&self.auth.scopes[..], wanted, &provider.scopes];
        let scopes = lists.into_iter().find(|scopes| !scopes.is_empty()).unwrap_or_default();
        let mut outcome = self.ask_as_client(provider, scopes).await?;
        // A client need not be allowed all that the resource lists, and gets its own by naming none.
        let is_guess = self.auth.scopes.is_empty()
            && !scopes.is_empty()
            && scopes.iter().all(|scope| provider.scopes.contains(scope));
        if is_guess && outcome.as_ref().is_err_and(|refused| refused.code.as_deref() == Some("invalid_scope"))
        {
            outcome = self.ask_as_client(provider, &[]).await?;
        }
        outcome.map_err(|refused| {
            let proof = if self.auth.private_key.is_some() {
                "the private key"
            } else {
                "the secret (SEATRIAL_CLIENT_SECRET, or `client_secret`)"
            };
            let help = match refused.code.as_deref() {
                None => return outage(provider, refused),
                Some("invalid_scope") => "Name the scopes that the client may have with --scope.".into(),
                Some("unauthorized_client" | "unsupported_grant_type") => {
                    format!(
                        "Allow this client the client_credentials grant, or {}.",
                        self.auth.login.step("")
                    )
                }
                Some("invalid_target") => format!(
                    "Register the resource {} with the authorization server.",
                    provider.grants.resource
                ),
                Some(_) => format!("Check the client id and {proof}."),
            };
            Denial::new(
                format!("the authorization server refused the client's credentials: {}", refused.said),
                help,
            )
            .showing(refused.evidence)
        })
    }

    pub async fn ask_as_client(
        &self,
        provider: &Provider,
        scopes: &[String],
    ) -> Result<Result<Tokens, Refused>, Denial> {
        let (client_id, resource) =
            (self.auth.client_id.clone().unwrap_or_default(), &provider.grants.resource);
        let config = match &self.auth.private_key {
            Some(pem) => signing::with_key(&client_id, pem, scopes, resource).map_err(|why| {
                Denial::new(
                    format!("the private key {why}"),
                    "Give the key whose public half the authorization server has.",
                )
            })?,
            None => ClientCredentialsConfig::ClientSecret {
                client_id,
                client_secret: self.auth.client_secret.clone().unwrap_or_default(),
                scopes: scopes.to_vec(),
                resource: Some(resource.clone()),
            },
        };
        Ok(provider.grants.client_credentials(&config, scopes).await)
    }

    fn lapsed(&self, way: Way, refused: Option<Refused>, was_logged_in: bool) -> Denial {
        let log_in = format!("To log in, {}.", self.auth.login.step(""));
        match refused {
            Some(refused) if way == Way::RefreshToken => Denial::new(
                format!("the authorization server refused the refresh token: {}", refused.said),
                "Get a new one for this client. If they rotate, keep seatrial's state folder between runs, since it has the latest.",
            )
            .showing(refused.evidence),
            Some(refused) => Denial::new(format!("the login could not be renewed: {}", refused.said), log_in).showing(refused.evidence),
            None if was_logged_in => Denial::new("the login has run out, and came with no refresh token", log_in),
            None if self.auth.client_id.is_some() => Denial::new(
                "the server wants a token, but the client has no secret and no login",
                format!("Set SEATRIAL_CLIENT_SECRET, or give --private-key FILE, or {}.", self.auth.login.step("")),
            ),
            None => Denial::new("the server wants a token, and there is no login for its authorization server", log_in),
        }
    }
}

/// The authorization server gave no orderly answer.
pub(super) fn outage(provider: &Provider, refused: Refused) -> Denial {
    let denial = match provider.is_assumed {
        true => Denial::new(
            "the server wants credentials, but publishes no OAuth metadata",
            "Name its authorization server with --issuer, or pass its key with -H 'Authorization: Bearer …'.",
        ),
        false => Denial::new(
            format!(
                "the authorization server {} gave no token: {}",
                provider.grants.issuer.id(),
                refused.said
            ),
            "See that it is up, and that this machine reaches it, then try again.",
        ),
    };
    denial.showing(refused.evidence)
}
