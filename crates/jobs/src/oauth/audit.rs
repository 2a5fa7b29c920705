//! Judging a protected server's challenge, its resource metadata, and its authorization servers' metadata.

use futures_util::future::BoxFuture;
use seatrial_client::is_loopback;
use seatrial_engine::check::{Audit, Auditor, Protected};
use seatrial_rules::{Finding, Rule, Severity, catalogue as rule};
use seatrial_wire::{Revision, challenge::Challenge, text};
use url::Url;

use super::{
    Keyring,
    account::Account,
    discovery::{Issuer, Mismatch, Resource, Search, find_issuer, find_resource},
};

const ENDPOINTS: [&str; 5] =
    ["issuer", "authorization_endpoint", "token_endpoint", "registration_endpoint", "revocation_endpoint"];

struct Auditing<'a> {
    account: &'a Account,
    revision: Option<Revision>,
    challenge: Option<Challenge>,
    /// The refusal of a request without a token, as evidence. Empty if there was none.
    refusal: Vec<String>,
    out: Audit,
}

impl Auditor for Keyring {
    fn audit<'a>(
        &'a self,
        Protected { target, url, refusal, revision }: Protected<'a>,
    ) -> BoxFuture<'a, Audit> {
        Box::pin(async move {
            let Ok(url) = Url::parse(url) else { return Audit::default() };
            let account = self.account(target, &url);
            let challenge = refusal
                .filter(|head| head.status == Some(401))
                .map(|head| head.bearer_challenge().unwrap_or_default());
            if challenge.is_some() {
                account.state.lock().challenge.clone_from(&challenge);
            }
            let shown = refusal.into_iter().flat_map(|head| {
                let challenges = head
                    .challenges()
                    .map(|header| format!("< WWW-Authenticate: {}", text::clip(header, 300)));
                [format!("< {head}")].into_iter().chain(challenges)
            });
            let mut auditing = Auditing {
                account: &account,
                revision,
                challenge,
                refusal: shown.collect(),
                out: Audit::default(),
            };
            auditing.run().await;
            auditing.out
        })
    }
}

impl Auditing<'_> {
    /// With the revision unknown, the newest one's rules apply, and only what all of them forbid is an error.
    fn add(&mut self, finding: Finding, subject: &str, evidence: &[String]) {
        let revisions = &finding.rule.revisions;
        let is_certain = self.revision.is_some() || revisions.contains(&Revision::V2025_06_18);
        if revisions.contains(&self.revision.unwrap_or(Revision::NEWEST)) {
            let finding = finding.about(subject).showing_all(evidence.to_vec());
            self.out.findings.push(if is_certain { finding } else { finding.at_most(Severity::Warning) });
        }
    }

    fn add_of_challenge(&mut self, rule: &'static Rule, message: &str) {
        self.add(rule.finding(message), "WWW-Authenticate", &self.refusal.clone());
    }

    fn leave_out(&mut self, what: &'static str, search: &Search) {
        let why = search.evidence.iter().find(|line| !line.starts_with('>') && !line.starts_with("< HTTP 4"));
        self.out.left_out.push((
            what,
            format!("it could not be fetched: {}", why.map_or("", |why| why.trim_start_matches("< "))),
        ));
    }

    async fn run(&mut self) {
        let (web, origin) = (&self.account.web, self.account.web.server.origin().ascii_serialization());
        let search = find_resource(web, self.challenge.as_ref()).await;
        let is_promised =
            self.challenge.as_ref().is_some_and(|challenge| challenge.get("resource_metadata").is_some());
        let needs_origin = search.document.is_none() || self.revision == Some(Revision::V2025_03_26);
        let at_origin = if needs_origin { find_issuer(web, &origin).await } else { Search::default() };
        let has_own_token =
            self.account.state.lock().held.as_ref().is_some_and(|held| !held.resource.is_empty());
        // The origin may be an authorization server for other things, while this server takes a key.
        let is_origins = at_origin.document.is_some()
            && self.challenge.as_ref().is_some_and(|challenge| {
                challenge.scheme == "bearer" || self.revision == Some(Revision::V2025_03_26)
            });
        self.out.is_oauth = is_promised || search.document.is_some() || is_origins || has_own_token;
        if !self.out.is_oauth {
            if !self.refusal.is_empty() && !search.is_doubtful {
                self.add_of_challenge(
                    &rule::USES_OAUTH,
                    "the server wants credentials, but publishes no OAuth metadata",
                );
            }
            return;
        }
        self.judge_challenge(is_promised);
        if needs_origin && at_origin.document.is_none() && !at_origin.is_doubtful {
            let finding = rule::ISSUER_METADATA_EARLY
                .finding("the server's origin has no authorization server metadata");
            self.add(finding, &origin, &at_origin.evidence);
        }
        match &search.document {
            Some(document) => return self.judge_resource(document, &search.evidence).await,
            None if search.is_doubtful => self.leave_out("the resource metadata", &search),
            None => {
                let missing = if is_promised {
                    "is neither where the challenge says nor at a well-known URL"
                } else {
                    "is not at a well-known URL, and the challenge names none"
                };
                for rule in [
                    Some(&rule::METADATA_DISCOVERABLE),
                    is_promised.then_some(&rule::CHALLENGE_POINTS_TO_METADATA),
                ]
                .into_iter()
                .flatten()
                {
                    self.add(
                        rule.finding(format!("the resource metadata {missing}")),
                        "resource metadata",
                        &search.evidence,
                    );
                }
            }
        }
        if let Some(document) = at_origin.document {
            self.judge_issuer(&Issuer(document), &origin, &at_origin.evidence);
        }
    }

    fn judge_challenge(&mut self, is_promised: bool) {
        let Some(scopes) = self.challenge.as_ref().map(Challenge::scopes) else { return };
        if !is_promised {
            self.add_of_challenge(
                &rule::CHALLENGE_POINTS_TO_METADATA,
                "the 401 has no Bearer challenge with `resource_metadata`",
            );
        }
        if scopes.is_empty() {
            self.add_of_challenge(&rule::CHALLENGE_NAMES_SCOPE, "the 401 names no scope");
        }
        if scopes.iter().any(|scope| scope == "offline_access") {
            self.add_of_challenge(&rule::NO_OFFLINE_ACCESS, "the server asks for offline_access");
        }
    }

    async fn judge_resource(&mut self, document: &serde_json::Value, evidence: &[String]) {
        let (subject, server) = ("resource metadata", &self.account.web.server);
        let resource = match Resource::read(document) {
            Ok(resource) => resource,
            Err(why) => {
                return self.add(
                    rule::METADATA_SHAPE.finding(format!("the resource metadata {why}")),
                    subject,
                    evidence,
                );
            }
        };
        if let Some(mismatch) = resource.mismatch(server) {
            // On loopback we may have come by another door than its clients, such as a forwarded port.
            let is_by_other_door =
                is_loopback(server) && !self.account.is_started_by_us && self.has_same_path(&resource);
            let gravest = if mismatch == Mismatch::Origin && !is_by_other_door {
                Severity::Error
            } else {
                Severity::Warning
            };
            self.add(
                rule::METADATA_RESOURCE_MATCHES.finding(resource.describe_mismatch(server)).at_most(gravest),
                subject,
                evidence,
            );
        }
        if resource.scopes.iter().any(|scope| scope == "offline_access") {
            self.add(
                rule::NO_OFFLINE_ACCESS.finding("the server asks for offline_access"),
                subject,
                evidence,
            );
        }
        for listed in &resource.issuers {
            let (url, search) = (Url::parse(listed), find_issuer(&self.account.web, listed).await);
            match &search.document {
                Some(document) => self.judge_issuer(&Issuer(document.clone()), listed, &search.evidence),
                None if url.is_ok_and(|url| url.scheme() != "https" && !is_loopback(&url)) => self.add(
                    rule::ISSUER_HTTPS.finding("an authorization server is listed without https"),
                    listed,
                    evidence,
                ),
                None if search.is_doubtful => self.leave_out("the authorization server's metadata", &search),
                None => self.add(
                    rule::ISSUER_METADATA.finding("an authorization server publishes no metadata"),
                    listed,
                    &search.evidence,
                ),
            }
        }
    }

    fn has_same_path(&self, resource: &Resource) -> bool {
        Url::parse(&resource.id)
            .is_ok_and(|url| is_loopback(&url) && url.path() == self.account.web.server.path())
    }

    fn judge_issuer(&mut self, issuer: &Issuer, listed: &str, evidence: &[String]) {
        let evidence = &evidence[..1];
        let named = text::clip(issuer.id(), 200);
        let mut findings = Vec::new();
        if issuer.id() != listed {
            let finding = rule::ISSUER_METADATA.finding(format!(
                "an authorization server is listed as `{}`, but its metadata says `{named}`",
                text::clip(listed, 200)
            ));
            findings.push(if issuer.is(listed) { finding.at_most(Severity::Warning) } else { finding });
        }
        if issuer.endpoint("token_endpoint").is_none() {
            findings.push(
                rule::ISSUER_METADATA
                    .finding("an authorization server's metadata has no `token_endpoint`")
                    .distinct(),
            );
        }
        let plain: Vec<_> = ENDPOINTS
            .iter()
            .filter_map(|name| issuer.endpoint(name))
            .filter(|url| url.scheme() != "https")
            .collect();
        findings.extend(match plain.iter().find(|url| !is_loopback(url)) {
            Some(url) => Some(
                rule::ISSUER_HTTPS
                    .finding(format!("the endpoint {} is not https", text::clip(url.as_str(), 200))),
            ),
            None => plain.first().map(|_| {
                rule::ISSUER_HTTPS
                    .finding("an authorization server on loopback does without https")
                    .at_most(Severity::Note)
            }),
        });
        if issuer.has_code_flow() {
            findings.extend(self.of_code_flow(issuer));
        }
        findings.into_iter().for_each(|finding| self.add(finding, listed, evidence));
    }

    fn of_code_flow(&mut self, issuer: &Issuer) -> Vec<Finding> {
        let login = self.account.state.lock().held.clone().filter(|held| held.issuer.id() == issuer.id());
        let returned_iss = login.and_then(|login| login.returned_iss);
        if returned_iss.is_none()
            && !issuer.promises_iss()
            && self.revision.is_some_and(Revision::is_stateless)
        {
            self.out
                .left_out
                .push((rule::ISS_ADVERTISED.id, "only a login shows whether `iss` is returned".into()));
        }
        let faults = [
            (
                !issuer.has_pkce(),
                &rule::PKCE_ADVERTISED,
                "does not list S256 under `code_challenge_methods_supported`",
            ),
            (
                issuer.endpoint("registration_endpoint").is_none(),
                &rule::DYNAMIC_REGISTRATION,
                "has no `registration_endpoint`",
            ),
            (
                !issuer.takes_metadata_documents(),
                &rule::CLIENT_ID_DOCUMENTS,
                "does not take client ID metadata documents",
            ),
            (
                !issuer.promises_iss() && returned_iss != Some(true),
                &rule::ISS_RETURNED,
                "does not say that it returns `iss`",
            ),
            (
                !issuer.promises_iss() && returned_iss == Some(true),
                &rule::ISS_ADVERTISED,
                "returned `iss` at the login, but its metadata does not say so",
            ),
        ];
        let faults = faults.into_iter().filter(|(is_faulty, ..)| *is_faulty);
        faults.map(|(_, rule, what)| rule.finding(format!("the authorization server {what}"))).collect()
    }
}
