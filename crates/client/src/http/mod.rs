//! The two HTTP transports: Streamable HTTP, and the old HTTP+SSE that it falls back to.

mod access;
mod carrier;
mod errand;
mod events;
mod fetch;
mod network;
mod remote;
mod streams;
#[cfg(feature = "tls")]
mod tls;

use std::{
    net::TcpStream,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_wire::{Direction, Flaw, Frame, HttpHead, Id, Payload, Revision, Transport, frame::Purpose};
use tokio::{task::AbortHandle, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use url::Url;

use self::fetch::{Fetcher, Headers};
#[cfg(feature = "tls")]
pub use self::tls::check_certificates;
pub use self::{
    access::{Access, Presenting},
    errand::{Errand, Page},
    events::{Events, Position},
    fetch::Response,
    network::is_loopback,
    remote::Remote,
};
use crate::{
    client::Server,
    error::{Failure, Refusal, StartFailure},
    exchange::Exchange,
    pending::Request,
    target::{Slots, Template},
};

/// For last notifications to go out, and again for the session's DELETE.
const FAREWELL: Duration = Duration::from_secs(1);

const HANG_UP_WAIT: Duration = Duration::from_millis(3);

#[cfg(not(feature = "tls"))]
pub fn check_certificates(_pem: &[u8]) -> Result<(), String> {
    Err("this build has no TLS".into())
}

pub(crate) struct Http {
    exchange: Arc<Exchange>,
    fetcher: Fetcher,
    url: Url,
    timeout: Duration,
    session: Mutex<HandshakeState>,
    /// Where HTTP+SSE takes its POSTs. Unset for Streamable HTTP.
    endpoint: OnceLock<Url>,
    closed: CancellationToken,
    notifying: TaskTracker,
}

#[derive(Default)]
struct HandshakeState {
    id: Option<String>,
    revision: Option<Revision>,
    listener: Option<AbortHandle>,
}

impl Http {
    pub fn new(
        server: &Server,
        url: &Template,
        slots: &Slots,
        exchange: &Arc<Exchange>,
    ) -> Result<Arc<Self>, Failure> {
        let target = &server.target;
        let invalid = |why: String| Failure::NotStarted(StartFailure::Other(why));
        let url = Url::parse(&slots.fill(url))
            .map_err(|error| invalid(format!("its URL is not valid: {error}")))?;
        let headers =
            target.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), slots.fill(value)));
        Ok(Arc::new(Self {
            exchange: exchange.clone(),
            fetcher: Fetcher::new(server, &url, headers.collect()),
            url,
            timeout: target.limits.timeout,
            session: Mutex::default(),
            endpoint: OnceLock::new(),
            closed: CancellationToken::new(),
            notifying: TaskTracker::new(),
        }))
    }

    pub fn transport(&self) -> Transport {
        if self.endpoint.get().is_some() { Transport::Sse } else { Transport::Http }
    }

    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    pub fn access(&self) -> &Access {
        &self.fetcher.access
    }

    pub fn is_loopback(&self) -> bool {
        network::is_loopback(&self.url)
    }

    pub fn address(&self) -> String {
        network::address(&self.url)
    }

    /// Otherwise we would test whoever has the port, and blame the server that we started.
    pub fn check_port_is_free(&self) -> Result<(), Failure> {
        let local =
            network::is_loopback(&self.url).then(|| self.url.socket_addrs(|| None).unwrap_or_default());
        let answers = |address| TcpStream::connect_timeout(&address, Duration::from_millis(100)).is_ok();
        if local.into_iter().flatten().any(answers) {
            return Err(Failure::NotStarted(StartFailure::PortTaken(self.address())));
        }
        Ok(())
    }

    /// A port forwarder, such as Docker's, accepts before the server behind it is up, and then hangs up at once.
    pub async fn is_answering(&self) -> bool {
        let Ok(socket) = tokio::net::TcpStream::connect(self.address()).await else { return false };
        !matches!(timeout(HANG_UP_WAIT, socket.peek(&mut [0])).await, Ok(Ok(0) | Err(_)))
    }

    pub fn session_id(&self) -> Option<String> {
        self.session.lock().id.clone()
    }

    pub fn set_session_id(&self, id: Option<String>) {
        self.session.lock().id = id;
    }

    pub fn set_revision(&self, revision: Revision) {
        self.session.lock().revision = Some(revision);
    }

    /// The outcome goes to the exchange. Aborting the task closes the response stream.
    pub fn request(self: &Arc<Self>, request: Request) -> AbortHandle {
        let http = self.clone();
        self.spawn(async move {
            let id = request.id.clone();
            if let Err(failure) = http.post_request(request).await {
                http.exchange.fail(&id, failure);
            }
        })
    }

    pub async fn one_way(&self, payload: Payload, stateless_headers: Option<Headers>) -> Result<(), Failure> {
        let headers = stateless_headers.unwrap_or_else(|| self.session_headers());
        let post = self.fetcher.fetch(&self.exchange, Purpose::OneWay, self.post_url(), headers, payload);
        let response = timeout(self.timeout, post).await.map_err(|_| Failure::Timeout(self.timeout))??;
        // No body is due, so one that never ends is not worth waiting for.
        let head = response.head.clone();
        let payload = timeout(FAREWELL, response.body()).await.unwrap_or(Ok(Payload::default()))?;
        let refusal = self.fetcher.refusal(head.clone(), payload.bytes.clone());
        self.exchange.observe(&Frame::new(Direction::FromServer, payload, Some(head)));
        if refusal.head.is_success() { Ok(()) } else { Err(Failure::Http(refusal)) }
    }

    pub fn one_way_soon(self: &Arc<Self>, payload: Payload) {
        let http = self.clone();
        self.spawn(self.notifying.track_future(async move { drop(http.one_way(payload, None).await) }));
    }

    pub fn request_soon(self: &Arc<Self>, request: Request) {
        let http = self.clone();
        self.spawn(self.notifying.track_future(async move { drop(http.post_request(request).await) }));
    }

    /// The error is that of ending the session.
    pub async fn close(&self) -> Result<(), Failure> {
        self.notifying.close();
        let _ = timeout(FAREWELL, self.notifying.wait()).await;
        self.closed.cancel();
        let has_session = self.session_id().is_some() && !self.exchange.has_ended();
        let ended =
            if has_session { timeout(FAREWELL, self.end_session()).await.unwrap_or(Ok(())) } else { Ok(()) };
        // A server that shuts down gracefully waits for its connections to close.
        self.fetcher.disconnect();
        ended
    }

    async fn end_session(&self) -> Result<(), Failure> {
        let delete = self.fetcher.fetch(
            &self.exchange,
            Purpose::EndSession,
            &self.url,
            self.session_headers(),
            Payload::default(),
        );
        self.refusal(delete.await?).await;
        Ok(())
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let closed = self.closed.clone();
        // Or each wrapper would hold its own copy, to be moved with it.
        let work = Box::pin(work);
        tokio::spawn(async move { closed.run_until_cancelled(work).await }).abort_handle()
    }

    fn post_url(&self) -> &Url {
        self.endpoint.get().unwrap_or(&self.url)
    }

    fn session_headers(&self) -> Headers {
        let session = self.session.lock();
        let revision = session.revision.filter(|revision| *revision >= Revision::V2025_06_18);
        let id = session.id.iter().map(|id| ("mcp-session-id".to_owned(), id.clone()));
        id.chain(revision.map(|revision| ("mcp-protocol-version".to_owned(), revision.as_str().to_owned())))
            .collect()
    }

    async fn post_request(self: &Arc<Self>, request: Request) -> Result<(), Failure> {
        let Request { id, payload, stateless_headers, .. } = request;
        let is_stateless = stateless_headers.is_some();
        let is_initialize = payload.messages().any(|message| message.method() == "initialize");
        let headers = stateless_headers
            .unwrap_or_else(|| if is_initialize { Vec::new() } else { self.session_headers() });
        let in_session = headers.iter().any(|(name, _)| name == "mcp-session-id");
        let response = self
            .fetcher
            .fetch(&self.exchange, Purpose::Request(id.clone()), self.post_url(), headers, payload)
            .await?;
        let head = response.head.clone();
        if self.endpoint.get().is_some() && head.is_success() {
            // The answer comes on the one stream.
            let _ = Box::pin(timeout(FAREWELL, self.refusal(response))).await;
            return Ok(());
        }
        if is_initialize && head.is_success() {
            self.session.lock().id = head.header("mcp-session-id").map(str::to_owned);
        }
        if head.is_success() && head.is_event_stream() {
            return Box::pin(self.follow_response_stream(response, &id, !is_stateless)).await;
        }
        self.deliver_body(response.body().await?, head, &id, in_session).await
    }

    async fn deliver_body(
        &self,
        payload: Payload,
        head: Arc<HttpHead>,
        id: &Id,
        in_session: bool,
    ) -> Result<(), Failure> {
        let refusal = self.fetcher.refusal(head.clone(), payload.bytes.clone());
        let is_turned_away = head.turns_away(&payload, in_session);
        let claims_to_answer = payload.is_failed_message()
            || head.has_media_type("application/json")
                && payload.flaw == Some(Flaw::Stray)
                && !is_json(&payload);
        let frame = Frame::new(Direction::FromServer, payload, Some(head));
        if is_turned_away {
            self.exchange.observe(&frame);
        } else {
            self.exchange.receive(frame).await;
        }
        match refusal {
            _ if !self.exchange.is_waiting_for(id) => Ok(()),
            refusal if refusal.head.is_success() && claims_to_answer => Err(Failure::Unreadable),
            refusal => Err(Failure::Http(refusal)),
        }
    }

    /// Reads a response that holds nothing for us, and shows it to the taps.
    async fn refusal(&self, response: Response) -> Refusal {
        let head = response.head.clone();
        let body = response.body().await.unwrap_or_default().bytes;
        self.exchange.observe(&Frame::new(
            Direction::FromServer,
            Payload::opaque(body.clone()),
            Some(head.clone()),
        ));
        self.fetcher.refusal(head, body)
    }
}

/// JSON that is no message comes from some other API, rather than from a broken MCP server.
fn is_json(payload: &Payload) -> bool {
    seatrial_wire::json::parse(&payload.bytes).is_ok()
}
