//! The authorization endpoint, where the one user agrees to everything at once.

use std::time::{Duration, Instant};

use url::Url;

use super::{
    Authority,
    form::{Form, Refusal, refuse},
    ledger::{Grant, Ticket, random},
};

const CODE_LIFETIME: Duration = Duration::from_secs(300);

impl Authority {
    /// Where the browser goes next. An error is one that must not be redirected.
    pub(super) fn authorize(&self, form: &Form, issuer: &str) -> Result<Url, Refusal> {
        let client = self.client(form.need("client_id")?)?.unwrap_or_default();
        let uri = form.get("redirect_uri").or(client.redirect_uris.first().map(String::as_str));
        let Some(mut location) =
            uri.and_then(|uri| Url::parse(uri).ok()).filter(|uri| client.may_redirect_to(uri))
        else {
            return refuse(
                "invalid_request",
                "`redirect_uri` is not one that the client registered, or, if it did not, is not on this machine",
            );
        };
        let fields = match self.code(form) {
            Ok(code) => vec![("code", code)],
            Err(Refusal { code, why }) => {
                self.say(&format!("/authorize refused a request: {code}: {why}"));
                vec![("error", code.to_owned()), ("error_description", why)]
            }
        };
        location
            .query_pairs_mut()
            .extend_pairs(fields)
            .extend_pairs(form.get("state").map(|state| ("state", state)))
            .append_pair("iss", issuer);
        Ok(location)
    }

    fn code(&self, form: &Form) -> Result<String, Refusal> {
        if form.need("response_type")? != "code" {
            return refuse("unsupported_response_type", "only `code` is supported");
        }
        let challenge = form.need("code_challenge")?.to_owned();
        if form.get("code_challenge_method") != Some("S256") {
            return refuse("invalid_request", "`code_challenge_method` must be S256");
        }
        let subject = form.get("login_hint").unwrap_or(&self.settings.user);
        let ticket = Ticket {
            grant: self.grant(form.need("client_id")?, subject, form)?,
            expires: Instant::now() + CODE_LIFETIME,
            is_spent: false,
            challenge,
            redirect_uri: form.get("redirect_uri").map(str::to_owned),
        };
        let (code, mut ledger) = (random("mock-code-"), self.ledger.lock());
        ledger.make_room();
        ledger.codes.insert(code.clone(), ticket);
        Ok(code)
    }

    /// A request that names no scope gets all that there are.
    pub(super) fn grant(&self, client: &str, subject: &str, form: &Form) -> Result<Grant, Refusal> {
        let (known, scopes) =
            (&self.settings.scopes, form.scopes().unwrap_or_else(|| self.settings.scopes.clone()));
        if let Some(unknown) = scopes
            .iter()
            .find(|scope| !known.is_empty() && !known.contains(scope) && *scope != "offline_access")
        {
            return refuse("invalid_scope", format!("there is no scope `{unknown}`"));
        }
        let resource = form.get("resource").map(str::to_owned);
        if resource
            .as_ref()
            .is_some_and(|resource| !Url::parse(resource).is_ok_and(|url| url.fragment().is_none()))
        {
            return refuse("invalid_target", "`resource` must be a URL with no fragment");
        }
        Ok(Grant { id: random(""), client: client.to_owned(), subject: subject.to_owned(), resource, scopes })
    }
}
