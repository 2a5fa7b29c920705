//! The connection and session that probes are sent on, and the messages that are sound there.

mod sending;

use std::time::Duration;

use seatrial_client::{Heard, Raw, Server};
use seatrial_rules::{Finding, Rule, Severity, catalogue as rule};
use seatrial_wire::{
    Id, ListKind, Message, Revision, Transport,
    frame::Purpose,
    headers,
    message::{self, meta},
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    Known, Probed,
    ask::{Ask, Exchange},
};

/// For a server that has answered before to refuse something.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Prober<'a> {
    pub server: &'a Server,
    pub known: Known,
    pub raw: Option<Raw>,
    pub session_id: Option<String>,
    pub out: Probed,
    /// It is somebody's running service, so only the rules that can be errors are probed.
    is_remote: bool,
    /// A request has been sent on this connection, so the server is not still starting.
    is_warm: bool,
    /// This connection has had its handshake, or needs none.
    pub is_open: bool,
    /// Its requests carry a bearer token.
    pub has_token: bool,
    last_id: i64,
    mishaps: usize,
}

impl<'a> Prober<'a> {
    pub fn new(server: &'a Server, known: Known) -> Self {
        Self {
            server,
            known,
            raw: None,
            session_id: None,
            out: Probed::default(),
            is_remote: false,
            is_warm: false,
            is_open: false,
            has_token: false,
            last_id: 0,
            mishaps: 0,
        }
    }

    pub async fn connect(&mut self) {
        self.disconnect().await;
        (self.is_warm, self.is_open) = (false, self.known.revision.is_stateless());
        let raw = match self.server.connect_raw(self.known.start_timeout).await {
            Ok(raw) => self.raw.insert(raw),
            Err(_) => return self.give_up("the server did not start again for them"),
        };
        self.is_remote = !self.server.target.is_started_by_us() && !raw.is_loopback();
        if self.known.transport == Transport::Sse
            && !matches!(timeout(PATIENCE, raw.open_old_stream()).await, Ok(Ok(())))
        {
            self.give_up("the server opened no second stream for them");
        }
    }

    async fn disconnect(&mut self) {
        self.session_id = None;
        if let Some(raw) = self.raw.take() {
            raw.close().await;
        }
    }

    /// The connection deletes its session when it is closed or dropped.
    pub fn set_session(&mut self, id: Option<String>) {
        self.raw.iter().for_each(|raw| raw.own_session(id.clone(), self.known.revision));
        self.session_id = id;
    }

    pub async fn end_session(&mut self) {
        if self.session_id.is_some() {
            let _ = self.exchange(&self.bodiless("", Purpose::EndSession)).await;
        }
        self.set_session(None);
        self.is_open = false;
    }

    pub async fn finish(mut self) -> Probed {
        self.disconnect().await;
        if self.is_remote {
            self.out.left_out.push(("probes of SHOULD rules", "a remote server is sent few requests".into()));
        }
        self.out
    }

    pub fn give_up(&mut self, why: &str) {
        self.out.is_doubtful = true;
        self.out.cut_short.get_or_insert_with(|| why.to_owned());
    }

    pub fn patience(&self) -> Duration {
        if self.is_warm {
            PATIENCE.max(self.known.slowest_list * 4).min(self.server.target.limits.timeout)
        } else {
            self.known.start_timeout
        }
    }

    pub fn is_http(&self) -> bool {
        self.known.transport == Transport::Http
    }

    pub fn is_remote(&self) -> bool {
        self.is_remote
    }

    pub fn has_own_headers(&self) -> bool {
        self.has_token || !self.server.target.headers.is_empty()
    }

    pub fn declares(&self, pointer: &str) -> bool {
        !matches!(self.known.capabilities.pointer(pointer), None | Some(Value::Null | Value::Bool(false)))
    }

    pub fn offers(&self, kind: ListKind) -> bool {
        self.known.listed.iter().any(|key| key == kind.key())
    }

    /// A method that needs no parameters, and that the server is bound to answer.
    pub fn plain_method(&self) -> &'static str {
        let listed = [ListKind::Tools, ListKind::Resources, ListKind::Prompts]
            .into_iter()
            .find(|kind| self.offers(*kind));
        listed.map_or(
            if self.known.revision.is_stateless() { "server/discover" } else { "ping" },
            ListKind::method,
        )
    }

    pub fn plain(&mut self, what: &str) -> Ask {
        self.request(what, self.plain_method(), json!({}))
    }

    /// The cheapest request that there is, for where any answer will do.
    pub fn heartbeat(&mut self, what: &str) -> Ask {
        self.request(
            what,
            if self.known.revision.is_stateless() { "server/discover" } else { "ping" },
            json!({}),
        )
    }

    pub fn next_id(&mut self) -> Id {
        self.last_id += 1;
        Id::from_value(&self.last_id.into()).unwrap_or_else(|| unreachable!("an integer is an id"))
    }

    /// As a client that keeps the rules would send it.
    pub fn request(&mut self, what: &str, method: &str, mut params: Value) -> Ask {
        let is_stateless = self.known.revision.is_stateless() && method != "initialize";
        if is_stateless {
            params["_meta"] = json!({meta::REVISION: self.known.revision, meta::CLIENT_CAPABILITIES: {}, meta::CLIENT_INFO: client_info()});
        }
        let message = message::request(Some(&self.next_id()), method, params);
        let mut all = if method == "initialize" { Vec::new() } else { self.session_headers() };
        all.extend(headers::mirrored(Message(&message), &[]).into_iter().filter(|_| is_stateless));
        Ask::new(what, message, all)
    }

    pub fn notification(&self, what: &str, method: &str, params: Value) -> Ask {
        Ask::new(what, message::request(None, method, params), self.session_headers())
    }

    pub fn bodiless(&self, what: &str, purpose: Purpose) -> Ask {
        Ask::new(what, Value::Null, self.session_headers()).without_body(purpose)
    }

    pub fn initialize(&mut self, what: &str, version: &str) -> Ask {
        self.request(
            what,
            "initialize",
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client_info()}),
        )
    }

    pub fn session_headers(&self) -> Vec<(String, String)> {
        let revision = Some(self.known.revision).filter(|revision| *revision >= Revision::V2025_06_18);
        let id = self.session_id.iter().map(|id| ("mcp-session-id".to_owned(), id.clone()));
        id.chain(revision.map(|revision| ("mcp-protocol-version".to_owned(), revision.to_string()))).collect()
    }

    /// Takes on the session that an `initialize` result has begun.
    pub async fn join_session(&mut self, heard: &Heard) {
        self.set_session(
            heard.head.as_ref().and_then(|head| head.header("mcp-session-id")).map(str::to_owned),
        );
        let _ = self.exchange(&self.notification("", "notifications/initialized", Value::Null)).await;
        self.is_open = true;
    }

    /// Returns the result of `initialize`.
    pub async fn open_session(&mut self) -> Option<Exchange> {
        let ask = self.initialize("initialize", self.known.revision.as_str());
        let Some(heard) = self.exchange(&ask).await.ok().filter(Heard::is_result) else {
            self.give_up("the server opened no other session for them");
            return None;
        };
        self.join_session(&heard).await;
        Some(Exchange { rule: &rule::VERSION_ECHOED, ask, heard, is_http: self.is_http() })
    }

    pub fn wants(&self, rule: &Rule) -> bool {
        self.out.cut_short.is_none()
            && rule.revisions.contains(&self.known.revision)
            && (!self.is_remote || rule.severity == Severity::Error)
    }

    pub fn report(&mut self, finding: Finding) {
        self.out.findings.push(finding);
    }
}

fn client_info() -> Value {
    json!({"name": "seatrial", "version": env!("CARGO_PKG_VERSION")})
}
