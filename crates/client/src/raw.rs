//! A connection with no opening and no manners, on which anything can be sent.

use std::{sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use seatrial_wire::{Direction, Frame, HttpHead, Id, Message, Payload, Revision, Transport, frame::Purpose};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    client::Server,
    connection::{Connection, Ending, Link},
    error::Failure,
    host::NoHost,
    http::Access,
    pending::{Budget, Request},
};

/// No wait on it has a deadline of its own. Nothing on it is held against the server by those who watch.
pub struct Raw(Connection);

/// What came back.
#[derive(Clone, Debug)]
pub struct Heard {
    pub head: Option<Arc<HttpHead>>,
    pub responses: Vec<Value>,
    /// One line of evidence.
    pub quote: String,
}

impl Heard {
    /// `null` if there is none.
    pub fn response(&self) -> Message<'_> {
        Message(self.responses.first().unwrap_or(&Value::Null))
    }

    pub fn status(&self) -> Option<u16> {
        self.head.as_ref()?.status
    }

    pub fn is_result(&self) -> bool {
        self.response().error().is_none() && self.response().result().is_object()
    }
}

impl Server {
    pub async fn connect_raw(&self, start_timeout: Duration) -> Result<Raw, Failure> {
        let raw = Raw(Connection::open(self, Arc::new(NoHost), None)?);
        if self.target.launch.is_some()
            && let Err(failure) = raw.0.await_listening(&Budget::since(Instant::now(), start_timeout)).await
        {
            raw.close().await;
            return Err(failure);
        }
        Ok(raw)
    }
}

impl Raw {
    /// Makes this a connection of HTTP+SSE.
    pub async fn open_old_stream(&self) -> Result<(), Failure> {
        match &self.0.link {
            Link::Http(http) => http.open_old_stream().await,
            Link::Stdio(_) => Ok(()),
        }
    }

    /// Waits for a response to each of `ids`, or for an error that names no request.
    /// `headers` are all that Streamable HTTP sends of the protocol's own.
    pub async fn send(
        &self,
        payload: Payload,
        ids: &[Id],
        headers: Vec<(String, String)>,
    ) -> Result<Heard, Failure> {
        if self.0.transport() == Transport::Http {
            let purpose = ids.first().cloned().map_or(Purpose::OneWay, Purpose::Request);
            return self.fetch(purpose, headers, payload, ids.len()).await;
        }
        let Some((first, others)) = ids.split_first() else {
            self.0.link.send(payload, Some(headers)).await?;
            return Ok(Heard { head: None, responses: Vec::new(), quote: String::new() });
        };
        let others: Result<Vec<_>, _> =
            others.iter().map(|id| self.0.exchange.expect(id.clone(), false)).collect();
        let request =
            Request { id: first.clone(), payload, stateless_headers: Some(headers), tentative: true };
        let reply = self.0.start(request).reply().await.map_err(|error| error.failure)?;
        let is_named = reply.message().id().is_some();
        let mut responses = vec![reply.into_json()];
        let quote = Frame::new(Direction::FromServer, Payload::of(responses[0].clone()), None).quote();
        for outcome in
            try_join_all(others?.into_iter().filter(|_| is_named)).await.map_err(|_| Failure::Gone)?
        {
            responses.push(outcome?.into_json());
        }
        Ok(Heard { head: None, responses, quote })
    }

    /// One HTTP exchange. An event stream is read until it has given `awaited` responses.
    pub async fn fetch(
        &self,
        purpose: Purpose,
        headers: Vec<(String, String)>,
        body: Payload,
        awaited: usize,
    ) -> Result<Heard, Failure> {
        match &self.0.link {
            Link::Http(http) => http.fetch_raw(purpose, headers, body, awaited).await,
            Link::Stdio(_) => Err(Failure::Unfinished("stdio has no HTTP".into())),
        }
    }

    /// The session to delete when this is closed.
    pub fn own_session(&self, id: Option<String>, revision: Revision) {
        if let Link::Http(http) = &self.0.link {
            http.set_revision(revision);
            http.set_session_id(id);
        }
    }

    /// With its `{{port}}` filled in.
    pub fn url(&self) -> Option<&str> {
        self.0.url()
    }

    /// `None` over stdio.
    pub fn access(&self) -> Option<&Access> {
        self.0.access()
    }

    pub fn is_loopback(&self) -> bool {
        matches!(&self.0.link, Link::Http(http) if http.is_loopback())
    }

    pub async fn close(self) -> Ending {
        self.0.close().await
    }
}
