//! The opening of the handshake era: `initialize`, and what follows it.

use std::time::Duration;

use seatrial_wire::{Revision, Transport, message::code};
use serde_json::{Value, json};

use super::{Hello, dialect::Dialect};
use crate::{
    connection::{Connection, Link},
    error::{Error, Failure, Sent},
    pending::{Budget, Pending, Request},
    reply::Reply,
};

/// For the `endpoint` event, when HTTP+SSE is only a guess.
const ENDPOINT_WAIT: Duration = Duration::from_secs(5);
const MAX_BUSY_RETRIES: usize = 3;

pub(super) struct Handshake<'a> {
    pub connection: &'a Connection,
    pub dialect: Dialect,
    pub budget: &'a Budget,
    /// The user's choice, if any.
    pub transport: Option<Transport>,
    /// No other revision will do.
    pub exact: bool,
}

impl Handshake<'_> {
    /// `sent` is an `initialize` that is already on its way.
    pub async fn run(mut self, sent: Option<Result<Reply, Error>>) -> Result<(Dialect, Hello), Error> {
        if self.transport == Some(Transport::Sse) {
            self.open_old_stream(self.budget).await?;
        }
        let mut outcome = match sent {
            Some(outcome) => outcome,
            None => self.initialize().await,
        };
        if self.transport.is_none()
            && self.connection.transport() == Transport::Http
            && suggests_old_transport(&outcome)
        {
            let patience = Budget::begin(&self.connection.exchange, ENDPOINT_WAIT.min(self.budget.allowed));
            match self.open_old_stream(&patience).await {
                Ok(()) => outcome = self.initialize().await,
                Err(error) if error.failure.is_about_credentials() => return Err(error),
                Err(_) => {}
            }
        }
        if let Some(offered) = self.offered_instead(&outcome) {
            if self.exact {
                return Err(Failure::NotSpoken(vec![offered.to_string()]).into());
            }
            self.dialect = self.dialect.in_revision(offered);
            outcome = self.initialize().await;
        }
        // Others refuse it without naming theirs.
        while let Some(older) = self.older_to_try(&outcome) {
            self.dialect = self.dialect.in_revision(older);
            outcome = self.initialize().await;
        }
        let reply = outcome?;
        let dialect = self.dialect.in_revision(self.negotiated(&reply)?);
        finish(self.connection, &dialect, &reply, self.budget).await?;
        let part = |key: &str| reply.result()[key].clone();
        let (capabilities, server_info) = (part("capabilities"), part("serverInfo"));
        Ok((
            dialect,
            Hello { capabilities, server_info, instructions: part("instructions"), ..Hello::default() },
        ))
    }

    async fn initialize(&self) -> Result<Reply, Error> {
        ask_patiently(self.connection, self.budget, || self.dialect.initialize(self.connection))
            .await
            .and_then(accepted)
    }

    async fn open_old_stream(&self, budget: &Budget) -> Result<(), Error> {
        let Link::Http(http) = &self.connection.link else { return Ok(()) };
        let opened = tokio::select! {
            opened = http.open_old_stream() => opened,
            failure = budget.spent(&self.connection.exchange) => Err(failure),
        };
        opened.map_err(|failure| Error { failure, request: Sent::named("the GET for its event stream") })
    }

    /// Some servers refuse a revision that they do not know, and name theirs in the error.
    fn offered_instead(&self, outcome: &Result<Reply, Error>) -> Option<Revision> {
        let Err(Error { failure: Failure::Rejected(reply), .. }) = outcome else { return None };
        let said = reply.error()?.to_string();
        let mut others = Revision::ALL
            .into_iter()
            .rev()
            .filter(|other| !other.is_stateless() && *other != self.dialect.revision);
        others.find(|other| said.contains(other.as_str()))
    }

    fn older_to_try(&self, outcome: &Result<Reply, Error>) -> Option<Revision> {
        let Err(Error { failure: Failure::Rejected(reply), .. }) = outcome else { return None };
        let said = reply.error()?.to_string().to_lowercase();
        let is_about_revision = said.contains("version") && !said.contains(Revision::NEWEST.as_str());
        Revision::ALL
            .into_iter()
            .rfind(|older| *older < self.dialect.revision)
            .filter(|_| is_about_revision && !self.exact)
    }

    fn negotiated(&self, reply: &Reply) -> Result<Revision, Failure> {
        let asked = self.dialect.revision;
        // Leaving it out is a fault that the rules report; the conversation can go on.
        let Some(named) = reply.result()["protocolVersion"].as_str() else { return Ok(asked) };
        let usable =
            Revision::named(named).filter(|named| !named.is_stateless() && (!self.exact || *named == asked));
        usable.ok_or_else(|| Failure::NotSpoken(vec![named.to_owned()]))
    }
}

/// Turns an error response to `initialize` into a failure.
pub(super) fn accepted(reply: Reply) -> Result<Reply, Error> {
    if reply.error().is_none() {
        return Ok(reply);
    }
    Err(Error { failure: Failure::Rejected(reply.into()), request: Sent::named("initialize") })
}

/// Asks again when the server says that it is busy and when to come back.
pub(super) async fn ask_patiently(
    connection: &Connection,
    budget: &Budget,
    request: impl Fn() -> Request,
) -> Result<Reply, Error> {
    let mut retries = 0;
    loop {
        let mut pending: Pending = connection.start(request());
        let outcome = pending.within(budget).await;
        let wait = match &outcome {
            Err(Error { failure: Failure::Http(refusal), .. }) => refusal.retry_after(),
            _ => None,
        };
        match wait.filter(|wait| retries < MAX_BUSY_RETRIES && *wait < budget.left(&connection.exchange)) {
            Some(wait) => tokio::time::sleep(wait).await,
            None => return outcome,
        }
        retries += 1;
    }
}

fn suggests_old_transport(outcome: &Result<Reply, Error>) -> bool {
    match outcome.as_ref().map_err(|error| &error.failure) {
        Err(Failure::Http(refusal)) => !refusal.wants_credentials() && !refusal.is_unavailable(),
        Err(Failure::Rejected(reply)) => {
            let stateless_codes = code::UNSUPPORTED_REVISION..=code::HEADER_MISMATCH;
            matches!(reply.http_status, Some(400 | 404 | 405))
                && !reply.message().error_code().is_some_and(|code| stateless_codes.contains(&code))
        }
        _ => false,
    }
}

async fn finish(
    connection: &Connection,
    dialect: &Dialect,
    reply: &Reply,
    budget: &Budget,
) -> Result<(), Error> {
    if let Link::Http(http) = &connection.link {
        http.set_revision(dialect.revision);
    }
    match dialect.notify(connection, "notifications/initialized", Value::Null).await {
        // A server may refuse a notification, and the next request will show whether that matters.
        Err(Error { failure: Failure::Http(refusal), .. }) if !refusal.wants_credentials() => {}
        sent => sent?,
    }
    if let Link::Http(http) = &connection.link
        && http.transport() == Transport::Http
    {
        http.listen().await;
    }
    if let Some(level) =
        dialect.log_level.as_ref().filter(|_| reply.result()["capabilities"]["logging"].is_object())
    {
        let request = dialect.request(connection, "logging/setLevel", json!({"level": level}), &[]);
        connection.start(request).within(budget).await?;
    }
    Ok(())
}

/// Opens a new HTTP session in place of one that the server has ended.
pub(super) async fn reopen(connection: &Connection, dialect: &Dialect, budget: &Budget) -> Result<(), Error> {
    let reply = accepted(connection.start(dialect.initialize(connection)).within(budget).await?)?;
    finish(connection, dialect, &reply, budget).await
}
