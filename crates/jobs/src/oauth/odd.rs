//! Tokens that a server is to refuse, or to treat as another user's.

use seatrial_client::{OddToken, Page};

use super::{account::Account, grants::read_tokens, provider::Provider};

/// The key by which the metadata of `mock-auth` says where it makes such tokens.
pub const MINT_ENDPOINT: &str = "seatrial_mint_endpoint";

impl Account {
    pub async fn odd(&self, kind: &OddToken) -> Result<String, String> {
        if let Some((_, given)) = self.auth.odd_tokens.iter().find(|(known, _)| known == kind) {
            return Ok(given.clone());
        }
        let provider = self
            .provider()
            .await
            .map_err(|denial| format!("there is no such token to try, since {}", denial.message))?;
        match (provider, kind) {
            (Some(provider), _) if provider.grants.issuer.0.get(MINT_ENDPOINT).is_some() => self.mint(&provider, kind).await,
            (Some(provider), OddToken::Scoped(scope)) if self.has_own_proof() => self.scoped(&provider, scope).await,
            (_, OddToken::Scoped(_)) => {
                Err("a token with other scopes takes client credentials or mock-auth; `token: narrow` sends `auth.narrow_token`".into())
            }
            _ => {
                let key = OddToken::KEYS.into_iter().find(|(_, known)| known == kind).map_or("", |(key, _)| key);
                Err(format!("there is no such token to try: give `auth.{key}`, or use mock-auth"))
            }
        }
    }

    async fn mint(&self, provider: &Provider, kind: &OddToken) -> Result<String, String> {
        let endpoint =
            provider.grants.issuer.endpoint(MINT_ENDPOINT).ok_or("mock-auth names no URL to mint at")?;
        let held =
            self.state.lock().held.clone().filter(|held| held.issuer.id() == provider.grants.issuer.id());
        let (like, usual) = held
            .map(|held| (held.tokens.access_token, held.tokens.scopes))
            .unwrap_or((String::new(), provider.scopes.clone()));
        let usual = usual.join(" ");
        let (kind, scope) = match kind {
            OddToken::Expired => ("expired", &usual),
            OddToken::OtherAudience => ("wrong-audience", &usual),
            OddToken::OtherUser => ("other-user", &usual),
            OddToken::Narrow => ("wrong-scope", &usual),
            OddToken::Scoped(scope) => ("valid", scope),
        };
        let fields =
            [("kind", kind), ("resource", &provider.grants.resource), ("scope", scope), ("like", &like)];
        let page = self
            .web
            .post_form(&endpoint, Vec::new(), &fields)
            .await
            .map_err(|why| format!("mock-auth made no token: {why}"))?;
        let tokens = read_tokens(&Page::json(&page), &self.shared.mask);
        tokens
            .map(|tokens| tokens.access_token)
            .ok_or_else(|| format!("mock-auth made no token: HTTP {}", page.status()))
    }

    async fn scoped(&self, provider: &Provider, scope: &str) -> Result<String, String> {
        self.check_recipients(provider).map_err(|denial| denial.message)?;
        let scopes: Vec<_> = scope.split_whitespace().map(str::to_owned).collect();
        let tokens = self.ask_as_client(provider, &scopes).await.map_err(|denial| denial.message)?;
        let tokens = tokens.map_err(|refused| {
            format!("the authorization server gave no token for `{scope}`: {}", refused.said)
        })?;
        match tokens.scopes.iter().all(|granted| scopes.contains(granted)) {
            true => Ok(tokens.access_token),
            false => Err(format!(
                "the authorization server granted `{}`, not just `{scope}`",
                tokens.scopes.join(" ")
            )),
        }
    }
}
