//! One server's token within a run: when it is renewed, and how requests share a renewal.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use seatrial_client::{Attempt, Auth, Credentials, Denial, OddToken, Target};
use seatrial_wire::{HttpHead, challenge::Challenge, frame::Purpose, text};
use url::Url;

use super::{
    Shared,
    discovery::canonical,
    store::{Entry, LOGIN, now},
    web::Web,
};

/// For so long, a failed renewal is not tried again. A wrong secret would otherwise be sent once for each test.
const REST: Duration = Duration::from_secs(5);
/// Nor is a scope that was not granted asked for again, which would cost a token for each call.
const SCOPE_REST: Duration = Duration::from_secs(300);
/// For one request among many that share tokens: while others get through, and while none does.
const MAX_REFUSALS: [usize; 2] = [20, 3];

pub(super) struct Account {
    this: Weak<Self>,
    pub shared: Arc<Shared>,
    pub auth: Auth,
    pub web: Arc<Web>,
    /// seatrial starts the server, so it is the user's own, and its tokens end with it.
    pub is_started_by_us: bool,
    pub start_timeout: Duration,
    pub state: Mutex<State>,
    /// Held during a renewal.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(super) struct State {
    pub held: Option<Entry>,
    /// The latest, of a 401.
    pub challenge: Option<Challenge>,
    pub logins: usize,
    has_begun: bool,
    /// How many requests have been given the token that is held.
    takers: usize,
    accepted: u64,
    setback: Option<(Instant, Denial)>,
    /// The scopes that were asked for in vain, and when.
    withheld: HashMap<String, Instant>,
}

/// What a renewal is for.
#[derive(Clone, Default)]
pub(super) struct Need {
    /// The token that will not do.
    pub stale: Option<String>,
    /// Beyond those that are held.
    pub scopes: Vec<String>,
    /// The server has turned a request away, so it is known to want a token.
    pub is_refused: bool,
    /// Nobody is sent to a browser for the sake of a side request.
    pub may_ask: bool,
}

impl State {
    fn token(&self) -> Option<String> {
        self.held.as_ref().map(|entry| entry.tokens.access_token.clone())
    }
}

impl Account {
    pub fn new(shared: &Arc<Shared>, target: &Target, url: &Url) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            shared: shared.clone(),
            auth: target.auth.clone(),
            web: Arc::new(Web::new(target, url)),
            is_started_by_us: target.launch.is_some(),
            start_timeout: target.limits.start_timeout,
            state: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        })
    }

    pub fn has_own_proof(&self) -> bool {
        self.auth.client_secret.is_some() || self.auth.private_key.is_some()
    }

    /// Whether the user has asked for a token, rather than merely having logged in once.
    pub fn is_configured(&self) -> bool {
        self.auth.client_id.is_some() || !self.auth.token_command.is_empty()
    }

    pub fn hold(&self, entry: Option<Entry>) {
        let secrets = entry.iter().flat_map(|entry| {
            [
                Some(&entry.tokens.access_token),
                entry.tokens.refresh_token.as_ref(),
                entry.client.secret.as_ref(),
            ]
        });
        secrets.flatten().for_each(|secret| self.shared.mask.learn(secret));
        let mut state = self.state.lock();
        (state.held, state.takers, state.has_begun, state.setback) = (entry, 0, true, None);
    }

    /// The latest login that has been used at this very URL.
    pub fn stored_login(&self) -> Result<Option<Entry>, Denial> {
        let (server, mut logins) = (canonical(&self.web.server), Vec::new());
        for place in self.shared.store.places_near(&self.web.server) {
            logins
                .extend(place.read()?.filter(|entry| entry.servers.contains(&server) && self.may_use(entry)));
        }
        Ok(logins.into_iter().max_by_key(|entry| entry.tokens.obtained_at))
    }

    /// Whether it is a login that fits what the user has said.
    pub fn may_use(&self, entry: &Entry) -> bool {
        let Auth { client_id, issuer, refresh_token, token_command, .. } = &self.auth;
        entry.source == LOGIN
            && refresh_token.is_none()
            && token_command.is_empty()
            && client_id.as_ref().is_none_or(|id| *id == entry.client.id)
            && issuer.as_ref().is_none_or(|issuer| entry.issuer.is(issuer))
    }

    /// It runs as a task of its own, so that a request which is dropped does not take a new refresh token with it.
    async fn renew(&self, need: Need) -> Result<(), Denial> {
        let Some(this) = self.this.upgrade() else { return Ok(()) };
        let renewal = tokio::spawn(async move {
            let _turn = this.turn.lock().await;
            {
                let mut state = this.state.lock();
                if state.has_begun
                    && (state.token() != need.stale || !need.is_refused && state.held.is_none())
                {
                    return Ok(());
                }
                if let Some((_, denial)) = state.setback.as_ref().filter(|(since, _)| since.elapsed() < REST)
                {
                    return Err(denial.clone());
                }
                state.withheld.retain(|_, since| since.elapsed() < SCOPE_REST);
                if need.scopes.iter().any(|scope| state.withheld.contains_key(scope)) {
                    return Err(Denial::new("a scope is not granted", ""));
                }
            }
            let obtained = this.obtain(&need).await;
            let granted = obtained.iter().flatten().flat_map(|entry| &entry.tokens.scopes);
            let withheld = need.scopes.iter().filter(|scope| granted.clone().all(|own| own != *scope));
            this.state.lock().withheld.extend(withheld.map(|scope| (scope.clone(), Instant::now())));
            let is_step_up = !need.scopes.is_empty();
            this.state.lock().setback = obtained
                .as_ref()
                .err()
                .filter(|_| !is_step_up)
                .map(|denial| (Instant::now(), denial.clone()));
            obtained.map(|entry| this.hold(entry))
        });
        renewal.await.unwrap_or(Ok(()))
    }

    async fn current(&self) -> Result<Option<String>, Denial> {
        if !self.state.lock().has_begun {
            match self.stored_login()? {
                None if self.is_configured() => {
                    Box::pin(self.renew(Need { may_ask: true, ..Need::default() })).await?
                }
                stored => self.hold(stored),
            }
        }
        let due = self
            .state
            .lock()
            .held
            .as_ref()
            .filter(|entry| entry.tokens.is_due())
            .map(|entry| entry.tokens.clone());
        if let Some(due) = due {
            let need =
                Need { stale: Some(due.access_token.clone()), may_ask: due.has_expired(), ..Need::default() };
            // What is still valid is used for as long as it is.
            Box::pin(self.renew(need))
                .await
                .or_else(|denial| if due.has_expired() { Err(denial) } else { Ok(()) })?;
        }
        let mut state = self.state.lock();
        state.takers += 1;
        Ok(state.token())
    }

    async fn after_401(&self, refusal: &HttpHead, need: Need, attempt: &mut Attempt) -> Result<bool, Denial> {
        let (is_replaced, may_go_on) = {
            let mut state = self.state.lock();
            state.challenge = Some(refusal.bearer_challenge().unwrap_or_default());
            let others_get_through =
                std::mem::replace(&mut attempt.accepted_before, state.accepted) < state.accepted;
            let is_replaced = state.token() != need.stale;
            // Other requests may have used up a token that was only good for a few.
            let is_shared = is_replaced || state.takers > 1;
            (is_replaced, is_shared && attempt.refusals < MAX_REFUSALS[usize::from(!others_get_through)])
        };
        let has_stored =
            || {
                self.shared.store.places_near(&self.web.server).iter().any(|place| {
                    place.read().is_ok_and(|entry| entry.is_some_and(|entry| self.may_use(&entry)))
                })
            };
        if !is_replaced
            && need.stale.is_none()
            && !self.is_configured()
            && !self.auth.may_log_in
            && !has_stored()
        {
            return Ok(false);
        }
        if (attempt.has_renewed || attempt.refusals > MAX_REFUSALS[0]) && !may_go_on {
            return Err(self.refuses_new_token(refusal));
        }
        let asked_at = now();
        self.renew(need).await?;
        let obtained_at = self.state.lock().held.as_ref().map(|held| held.tokens.obtained_at);
        // One that another request or process had got before may be just as dead, and is not this request's renewal.
        attempt.has_renewed |= obtained_at >= Some(asked_at);
        Ok(obtained_at.is_some())
    }

    /// Asks for the missing scopes along with the old ones, where that needs nobody who is not there.
    async fn step_up(&self, mut need: Need, attempt: &mut Attempt) -> bool {
        let (held, is_replaced) = {
            let state = self.state.lock();
            (state.held.clone(), state.token() != need.stale)
        };
        let Some(held) = held.filter(|_| attempt.refusals <= MAX_REFUSALS[1]) else { return false };
        need.scopes.retain(|scope| !held.tokens.scopes.contains(scope));
        let can_ask = match held.source.as_str() {
            LOGIN => self.auth.may_log_in && need.may_ask,
            _ => self.has_own_proof() && self.auth.refresh_token.is_none() && self.auth.scopes.is_empty(),
        };
        is_replaced || can_ask && !need.scopes.is_empty() && self.renew(need).await.is_ok()
    }

    fn refuses_new_token(&self, refusal: &HttpHead) -> Denial {
        let resource =
            self.state.lock().held.as_ref().map(|entry| entry.resource.clone()).unwrap_or_default();
        let help = match resource.is_empty() {
            true => "Have the token command print a token for this server.".into(),
            false => format!(
                "See that the server trusts this issuer, and takes {resource} as the audience. Its log may say more."
            ),
        };
        let challenges =
            refusal.challenges().map(|header| format!("< WWW-Authenticate: {}", text::clip(header, 300)));
        let evidence = [format!("> {} {}", refusal.purpose.method(), refusal.url), format!("< {refusal}")];
        Denial::new("the server refuses even a token that was just issued", help)
            .showing(evidence)
            .showing(challenges)
    }
}

impl Credentials for Account {
    fn token(&self) -> BoxFuture<'_, Result<Option<String>, Denial>> {
        Box::pin(self.current())
    }

    fn accepted(&self) {
        self.state.lock().accepted += 1;
    }

    fn refused<'a>(
        &'a self,
        refusal: &'a HttpHead,
        used: Option<&'a str>,
        attempt: &'a mut Attempt,
    ) -> BoxFuture<'a, Result<bool, Denial>> {
        attempt.refusals += 1;
        let may_ask =
            refusal.purpose != Purpose::EndSession && (refusal.purpose != Purpose::Listen || used.is_none());
        let need = Need { stale: used.map(str::to_owned), scopes: Vec::new(), is_refused: true, may_ask };
        Box::pin(async move {
            match refusal.missing_scopes() {
                Some(scopes) => Ok(self.step_up(Need { scopes, ..need }, attempt).await),
                None if refusal.status == Some(401) => self.after_401(refusal, need, attempt).await,
                None => Ok(false),
            }
        })
    }

    fn odd_token<'a>(&'a self, kind: &'a OddToken) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(self.odd(kind))
    }
}
