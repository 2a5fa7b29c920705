//! A conversation in one revision. Nothing above it needs to know which era that is.

mod dialect;
mod handshake;
mod listing;
mod open;
mod operation;
mod probe;
mod subscription;
mod tasks;

use std::{path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use seatrial_wire::{ListKind, Revision, Transport, headers::MarkedArgument};
use serde_json::Value;

use self::{dialect::Dialect, listing::KnownTools};
pub use self::{
    listing::{Listing, ListingEnd},
    open::{OpenOptions, Unopened, Wanted},
    operation::{CallOptions, MAX_INPUT_ROUNDS},
    subscription::{Interests, Subscription},
};
use crate::{
    connection::{Connection, Ending, Link},
    error::{Error, Failure, Sent},
    http::Http,
    pending::{Budget, Pending},
    process::Status,
    reply::Reply,
    target::Target,
};

/// What the server said of itself in the opening exchange. Whatever it left out is `null`.
#[derive(Clone, Debug, Default)]
pub struct Hello {
    pub capabilities: Value,
    pub server_info: Value,
    pub instructions: Value,
    /// Why the session is not stateless, when that was tried first.
    pub not_stateless: Option<String>,
    /// That attempt ended or wedged the first process.
    pub is_felled_by_discovery: bool,
    /// What a stateless server gave in place of a `server/discover` result.
    pub failed_discovery: Option<String>,
    /// Those that its `server/discover` result names.
    pub revisions: Vec<Revision>,
}

impl Hello {
    /// The name and version that the server gives itself.
    pub fn implementation(&self) -> Option<String> {
        seatrial_wire::message::implementation(&self.server_info)
    }
}

/// Requests may be made concurrently. Dropping one cancels it; dropping the session closes it.
pub struct Session {
    connection: Connection,
    target: Arc<Target>,
    dialect: Dialect,
    hello: Hello,
    tools: Mutex<KnownTools>,
    /// Held while an HTTP session that the server has ended is opened again.
    reopening: tokio::sync::Mutex<()>,
    /// The last that an operation has set, in the handshake era.
    log_level: Mutex<Option<String>>,
}

impl Session {
    pub fn revision(&self) -> Revision {
        self.dialect.revision
    }

    pub fn transport(&self) -> Transport {
        self.connection.transport()
    }

    pub fn hello(&self) -> &Hello {
        &self.hello
    }

    /// Whether the list is worth asking for: it is declared, or the server's capabilities are unknown.
    pub fn offers(&self, kind: ListKind) -> bool {
        let capabilities = &self.hello.capabilities;
        !capabilities.is_object()
            || !matches!(capabilities[kind.capability()], Value::Null | Value::Bool(false))
    }

    /// The folder that `{{tmp}}` stands for in this start of the server.
    pub fn tmp(&self) -> Option<&Path> {
        self.connection.tmp.as_deref()
    }

    /// `None` unless the server's processes can be measured.
    pub fn gauge(&self) -> Option<crate::process::Gauge> {
        self.connection.gauge
    }

    /// With its `{{port}}` filled in.
    pub fn url(&self) -> Option<&str> {
        self.connection.url()
    }

    /// `None` over stdio.
    pub fn access(&self) -> Option<&crate::Access> {
        self.connection.access()
    }

    /// Whether the server is known to be gone.
    pub fn has_ended(&self) -> bool {
        self.connection.exchange.has_ended() || self.connection.process.as_ref().is_some_and(Status::is_gone)
    }

    /// One request and its response, whatever that holds. `null` params are left out.
    pub async fn request(&self, method: &str, params: Value) -> Result<Reply, Error> {
        self.request_with(method, params, &CallOptions::default()).await
    }

    pub async fn request_with(
        &self,
        method: &str,
        mut params: Value,
        options: &CallOptions,
    ) -> Result<Reply, Error> {
        if method == "tools/call" {
            self.learn_tools().await?;
        }
        let budget = self.budget(options.timeout);
        let _progress = self.apply(options, &mut params, &budget).await?;
        self.exchange(method, params, &budget).await
    }

    /// Calls a tool with `spelled` where its arguments belong, although that is not JSON.
    pub async fn call_misspelled(&self, tool: &str, spelled: &str) -> Result<Reply, Error> {
        let params = serde_json::json!({"name": tool, "arguments": {}});
        let mut request = self.dialect.tentative(&self.connection, "tools/call", params);
        request.payload.splice(&["params", "arguments"], &spelled.replace(['\n', '\r'], " "));
        request.payload = seatrial_wire::Payload::read(request.payload.bytes);
        self.connection.start(request).within(&self.budget(None)).await
    }

    /// Returns once the server has answered the cheapest request that there is.
    pub async fn heartbeat(&self, timeout: Duration) -> Result<(), Error> {
        self.exchange(self.dialect.heartbeat(), Value::Null, &self.budget(Some(timeout))).await.map(drop)
    }

    pub async fn notify(&self, method: &str, params: Value) -> Result<(), Error> {
        self.dialect.notify(&self.connection, method, params).await
    }

    /// Sends a request that the server may ignore. If that takes a moment, one that it is known to answer
    /// follows, and once that is answered the first has only `grace` left.
    pub async fn request_unknown(
        &self,
        method: &str,
        known: Option<&str>,
        grace: Duration,
    ) -> Result<Reply, Error> {
        let budget = self.budget(None);
        let mut unknown = self.connection.start(self.dialect.tentative(
            &self.connection,
            method,
            Value::Object(Default::default()),
        ));
        let follow_up = async {
            tokio::time::sleep(probe::PATIENCE).await;
            let known = known.unwrap_or(self.dialect.heartbeat());
            let _ = self
                .connection
                .start(self.dialect.tentative(&self.connection, known, Value::Null))
                .reply()
                .await;
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            biased;
            reply = unknown.within(&budget) => reply,
            () = follow_up => Err(unknown.error(Failure::Timeout(grace))),
        }
    }

    pub async fn close(self) -> Ending {
        self.connection.close().await
    }

    fn budget(&self, timeout: Option<Duration>) -> Budget {
        Budget::begin(&self.connection.exchange, timeout.unwrap_or(self.target.limits.timeout))
    }

    fn start(&self, method: &str, params: Value) -> Pending {
        let marked: Option<Arc<[MarkedArgument]>> = (method == "tools/call" && self.mirrors_arguments())
            .then(|| self.tools.lock().marked(&params))
            .flatten();
        self.connection.start(self.dialect.request(
            &self.connection,
            method,
            params,
            marked.as_deref().unwrap_or_default(),
        ))
    }

    fn mirrors_arguments(&self) -> bool {
        self.revision().is_stateless() && matches!(self.connection.link, Link::Http(_))
    }

    async fn exchange(&self, method: &str, params: Value, budget: &Budget) -> Result<Reply, Error> {
        match &self.connection.link {
            Link::Http(http) if !self.revision().is_stateless() => {
                Box::pin(self.exchange_in_session(http, method, params, budget)).await
            }
            Link::Stdio(stdio) if stdio.is_full() && !self.has_ended() => {
                let spent = Box::pin(async {
                    tokio::select! {
                        () = stdio.room() => None,
                        failure = budget.spent(&self.connection.exchange) => Some(failure),
                    }
                });
                match spent.await {
                    Some(failure) => Err(Error { failure, request: Sent::named(method) }),
                    None => self.start(method, params).within(budget).await,
                }
            }
            _ => self.start(method, params).within(budget).await,
        }
    }

    async fn exchange_in_session(
        &self,
        http: &Http,
        method: &str,
        params: Value,
        budget: &Budget,
    ) -> Result<Reply, Error> {
        let session_id = http.session_id();
        match self.start(method, params.clone()).within(budget).await {
            // The server has ended the session and did not run the request, so the client starts over.
            Err(Error { failure: Failure::Http(refusal), .. })
                if refusal.status() == 404 && session_id.is_some() =>
            {
                let reopening = self.reopening.lock().await;
                if http.session_id() == session_id {
                    self.log_level.lock().take();
                    Box::pin(handshake::reopen(&self.connection, &self.dialect, budget)).await?;
                }
                drop(reopening);
                self.start(method, params).within(budget).await
            }
            outcome => outcome,
        }
    }
}
