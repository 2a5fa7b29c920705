//! A protected server with its own authorization server, which shares no code with seatrial and can be bent.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use seatrial_fixtures::{Page, http::Request};
use serde_json::{Value, json};

pub const SECRET: &str = "open-sesame";
pub const ISSUER_PATH: &str = "/.well-known/oauth-authorization-server";
pub const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource/mcp";

pub struct Provider {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// How many more requests each token is good for.
    pub tokens: HashMap<String, usize>,
    pub issued: usize,
    pub requests: Vec<Request>,
    knobs: Value,
}

pub fn page(status: u16, headers: &[(&str, &str)], body: Value) -> Page {
    let headers = headers.iter().chain(&[("Content-Type", "application/json")]);
    Page {
        status,
        headers: headers.map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        body: body.to_string(),
    }
}

pub fn fields(form: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(form.as_bytes()).into_owned().collect()
}

impl Provider {
    /// The knobs: `resource`, `issuer`, `token` and `callback` are laid over those documents, in which `$` is the origin and
    /// null takes a member out. `challenge` and `scope_challenge` replace the headers, `uses` limits each token or the first few, `status`
    /// gives other answers by token (200 serves, and "" is none), and `pages` gives statuses by path.
    pub fn start(knobs: Value) -> Self {
        Self::behind(json!({}), knobs, |_| None)
    }

    pub fn behind(
        script: Value,
        knobs: Value,
        guard: impl Fn(&Request) -> Option<Page> + Send + Sync + 'static,
    ) -> Self {
        let state = Arc::new(Mutex::new(State { knobs, ..State::default() }));
        let shared = state.clone();
        let answer =
            move |request: &Request| guard(request).or_else(|| shared.lock().unwrap().answer(request));
        Self { url: seatrial_fixtures::http::spawn_behind(script, answer), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn target(&self) -> Vec<String> {
        vec![self.url.clone()]
    }

    pub fn origin(&self) -> &str {
        self.url.trim_end_matches("/mcp")
    }

    pub fn turn(&self, knob: &str, value: Value) {
        self.state().knobs[knob] = value;
    }

    /// The forms that were posted to this path.
    pub fn forms(&self, path: &str) -> Vec<HashMap<String, String>> {
        self.state()
            .requests
            .iter()
            .filter(|request| request.target == path)
            .map(|request| fields(&request.text))
            .collect()
    }
}

impl State {
    fn document(&self, knob: &str, mut usual: Value, origin: &str) -> Value {
        usual.as_object_mut().unwrap().extend(self.knobs[knob].as_object().cloned().unwrap_or_default());
        usual.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        serde_json::from_str(&usual.to_string().replace('$', origin)).unwrap()
    }

    fn answer(&mut self, request: &Request) -> Option<Page> {
        self.requests.push(request.clone());
        let origin = format!("http://{}", request.headers["host"]);
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let document = match path {
            _ if let Some(status) = self.knobs["pages"][path].as_u64() => {
                return Some(page(status as u16, &[], json!({})));
            }
            RESOURCE_PATH => self.document(
                "resource",
                json!({"resource": "$/mcp", "authorization_servers": ["$"], "scopes_supported": ["read"]}),
                &origin,
            ),
            ISSUER_PATH => {
                let usual = json!({
                    "issuer": "$", "authorization_endpoint": "$/authorize", "token_endpoint": "$/token", "registration_endpoint": "$/register",
                    "revocation_endpoint": "$/revoke", "code_challenge_methods_supported": ["S256"],
                    "client_id_metadata_document_supported": true, "authorization_response_iss_parameter_supported": true,
                });
                self.document("issuer", usual, &origin)
            }
            "/register" => json!({"client_id": "registered"}),
            "/revoke" => json!({}),
            "/authorize" => {
                let asked = fields(query);
                let response = self.document(
                    "callback",
                    json!({"code": "the-code", "state": asked["state"], "iss": "$"}),
                    &origin,
                );
                let mut location = url::Url::parse(&asked["redirect_uri"]).unwrap();
                location.query_pairs_mut().extend_pairs(
                    response.as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())),
                );
                return Some(page(302, &[("location", location.as_str())], json!({})));
            }
            "/token" => return Some(self.issue(request, &origin)),
            "/mcp" => return self.admit(request, query, &origin),
            _ => return Some(page(404, &[], json!({}))),
        };
        Some(page(200, &[], document))
    }

    fn issue(&mut self, request: &Request, origin: &str) -> Page {
        let form = fields(&request.text);
        // `ci:open-sesame`
        let has_secret =
            request.headers.get("authorization").is_some_and(|header| header == "Basic Y2k6b3Blbi1zZXNhbWU=");
        match form["grant_type"].as_str() {
            "client_credentials" if !has_secret => return page(401, &[], json!({"error": "invalid_client"})),
            "refresh_token" if form["refresh_token"] != format!("refresh-{}", self.issued) => {
                return page(400, &[], json!({"error": "invalid_grant"}));
            }
            _ => self.issued += 1,
        }
        let usual = json!({"access_token": format!("access-{}", self.issued), "refresh_token": format!("refresh-{}", self.issued), "expires_in": 3600});
        let tokens = self.document("token", usual, origin);
        let uses = self.knobs["uses"]
            .as_u64()
            .or(self.knobs["uses"][self.issued - 1].as_u64())
            .map_or(usize::MAX, |uses| uses as usize);
        self.tokens.insert(tokens["access_token"].as_str().unwrap_or_default().into(), uses);
        page(200, &[], tokens)
    }

    fn admit(&mut self, request: &Request, query: &str, origin: &str) -> Option<Page> {
        let in_query = fields(query).remove("access_token").filter(|_| self.knobs["reads_query"] == true);
        let token = request
            .headers
            .get("authorization")
            .map(|header| header.trim_start_matches("Bearer ").to_owned());
        let token = token.or(in_query).unwrap_or_default();
        let status = match self.tokens.get_mut(&token).filter(|uses| **uses > 0) {
            Some(uses) => {
                *uses -= 1;
                200
            }
            None if token.is_empty()
                && self.knobs["trusts_sessions"] == true
                && request.headers.contains_key("mcp-session-id") =>
            {
                200
            }
            None => self.knobs["status"][&token].as_u64().unwrap_or(if token == "narrow-token" {
                403
            } else {
                401
            }),
        };
        let (knob, usual) = match status {
            200 => return None,
            403 => (
                "scope_challenge",
                format!(
                    r#"Bearer error="insufficient_scope", scope="write", resource_metadata="${RESOURCE_PATH}""#
                ),
            ),
            _ => ("challenge", format!(r#"Bearer scope="read", resource_metadata="${RESOURCE_PATH}""#)),
        };
        let challenge = self.knobs[knob].as_str().unwrap_or(&usual).replace('$', origin);
        Some(page(status as u16, &[("WWW-Authenticate", &challenge)], json!({})))
    }
}
