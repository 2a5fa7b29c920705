//! How a message is put in one revision.

use seatrial_wire::{
    Id, Message, Payload, Revision,
    headers::{self, MarkedArgument},
    message::{self, Object, meta},
};
use serde_json::{Value, json};

use crate::{
    connection::{Connection, Link},
    error::{Error, Sent},
    host::Offers,
    pending::Request,
};

#[derive(Clone, Debug)]
pub(super) struct Dialect {
    pub revision: Revision,
    pub offers: Offers,
    pub log_level: Option<String>,
    /// What every stateless request carries.
    meta: Object,
}

impl Dialect {
    pub fn new(revision: Revision, offers: Offers, log_level: Option<String>) -> Self {
        let mut dialect = Self { revision, offers, log_level, meta: Object::new() };
        if revision.is_stateless() {
            dialect.meta.insert(meta::REVISION.into(), revision.as_str().into());
            dialect.meta.insert(meta::CLIENT_CAPABILITIES.into(), dialect.capabilities());
            dialect.meta.insert(meta::CLIENT_INFO.into(), client_info());
            dialect
                .meta
                .extend(dialect.log_level.as_deref().map(|level| (meta::LOG_LEVEL.into(), level.into())));
        }
        dialect
    }

    pub fn in_revision(&self, revision: Revision) -> Self {
        Self::new(revision, self.offers, self.log_level.clone())
    }

    fn capabilities(&self) -> Value {
        let modes =
            if self.revision >= Revision::V2025_11_25 { json!({"form": {}, "url": {}}) } else { json!({}) };
        let all = [
            ("sampling", self.offers.sampling, json!({})),
            ("roots", self.offers.roots, json!({})),
            ("elicitation", self.offers.elicitation && self.revision >= Revision::V2025_06_18, modes),
            ("extensions", self.revision.is_stateless(), json!({meta::TASKS_EXTENSION: {}})),
        ];
        all.into_iter()
            .filter(|(_, offered, _)| *offered)
            .map(|(name, _, settings)| (name, settings))
            .collect()
    }

    /// The cheapest request that every server of this revision answers.
    pub fn heartbeat(&self) -> &'static str {
        if self.revision.is_stateless() { "server/discover" } else { "ping" }
    }

    pub fn initialize(&self, connection: &Connection) -> Request {
        let params = json!({"protocolVersion": self.revision, "capabilities": self.capabilities(), "clientInfo": client_info()});
        self.tentative(connection, "initialize", params)
    }

    pub fn tentative(&self, connection: &Connection, method: &str, params: Value) -> Request {
        Request { tentative: true, ..self.request(connection, method, params, &[]) }
    }

    pub fn request(
        &self,
        connection: &Connection,
        method: &str,
        mut params: Value,
        marked: &[MarkedArgument],
    ) -> Request {
        if self.revision.is_stateless() {
            add_meta(&mut params, self.meta.clone());
        }
        let id: Id = connection.exchange.next_id();
        let message = message::request(Some(&id), method, params);
        let stateless_headers = self.stateless_headers(connection, Message(&message), marked);
        Request { id, payload: Payload::of(message), stateless_headers, tentative: false }
    }

    pub async fn notify(&self, connection: &Connection, method: &str, params: Value) -> Result<(), Error> {
        let message = message::request(None, method, params);
        let headers = self.stateless_headers(connection, Message(&message), &[]);
        let payload = Payload::of(message);
        let request = Some(Sent { method: method.to_owned(), bytes: payload.bytes.clone() });
        connection.link.send(payload, headers).await.map_err(|failure| Error { failure, request })
    }

    fn stateless_headers(
        &self,
        connection: &Connection,
        message: Message<'_>,
        marked: &[MarkedArgument],
    ) -> Option<Vec<(String, String)>> {
        self.revision.is_stateless().then(|| match connection.link {
            Link::Stdio(_) => Vec::new(),
            Link::Http(_) => {
                let named =
                    message.params()["_meta"][meta::REVISION].as_str().unwrap_or(self.revision.as_str());
                let mut all = vec![("mcp-protocol-version".to_owned(), headers::encode(named))];
                all.extend(headers::mirrored(message, marked));
                all
            }
        })
    }
}

fn client_info() -> Value {
    json!({"name": "seatrial", "version": env!("CARGO_PKG_VERSION")})
}

/// What the caller put in `_meta` stays, and params of the wrong type go out as they are.
pub(super) fn add_meta(params: &mut Value, mut ours: Object) {
    if params.is_null() || params.is_object() {
        match &mut params["_meta"] {
            Value::Object(theirs) => {
                ours.append(theirs);
                *theirs = ours;
            }
            absent @ Value::Null => *absent = ours.into(),
            _ => {}
        }
    }
}
