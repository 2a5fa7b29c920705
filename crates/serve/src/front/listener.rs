//! Accepting HTTP connections, keeping web pages out, and giving each request to whatever serves it.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use http_body_util::{BodyExt, Limited};
use hyper::{Method, body::Incoming, http::request::Parts, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use seatrial_engine::files::Mistake;
use seatrial_wire::{Payload, mask::sounds_secret, text};
use tokio::{net::TcpListener, sync::Semaphore};
use url::{Host, Url};
use wildmatch::WildMatch;

use super::{
    gateway::Gateway,
    old_sse::{self, OldSse},
    passthrough::Passthrough,
    reply::{self, Reply},
};
use crate::{
    backend::{Backend, Headers},
    stage::Stage,
};

const MAX_CONNECTIONS: usize = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub struct Listen {
    pub address: SocketAddr,
    /// Globs of the names that `Host` and `Origin` may have, beside this machine's.
    pub allowed_hosts: Vec<String>,
    pub max_sessions: usize,
    pub idle_timeout: Duration,
}

/// `8080`, `:8080`, `localhost:8080`, `0.0.0.0:8080`, or a URL with one of them.
pub fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let address = text.trim().trim_start_matches("http://").split('/').next().unwrap_or_default();
    let port = address.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>();
    let local = port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    local
        .or_else(|_| address.parse())
        .map_err(|_| "expected a port, or an IP address and a port, such as 8080 or 127.0.0.1:8080".into())
}

pub(crate) struct Listener {
    socket: TcpListener,
    options: Listen,
}

pub(super) struct Request {
    pub head: Parts,
    pub body: Payload,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        // What is not ASCII must still differ from what is absent.
        self.head.headers.get(name).map(|value| value.to_str().unwrap_or("\u{FFFD}"))
    }

    pub fn credentials(&self) -> Headers {
        let names = self.head.headers.keys().map(|name| name.as_str());
        let secret = names
            .filter(|name| sounds_secret(name) && !name.starts_with("mcp-") && !name.starts_with("proxy-"));
        secret.filter_map(|name| Some((name.to_owned(), self.header(name)?.to_owned()))).collect()
    }

    /// Only a client of HTTP+SSE begins with a GET.
    pub fn is_bare_get(&self) -> bool {
        let of_streamable = ["mcp-session-id", "mcp-protocol-version", "last-event-id"];
        self.head.method == Method::GET
            && of_streamable.iter().all(|name| self.header(name).is_none())
            && self.header("accept").is_some_and(|types| types.contains("text/event-stream"))
    }
}

struct Site {
    stage: Arc<Stage>,
    allowed_hosts: Vec<WildMatch>,
    gateway: Gateway,
    old_sse: OldSse,
    passthrough: Option<Passthrough>,
}

impl Listener {
    pub fn bind(options: Listen) -> Result<Self, Mistake> {
        let socket = std::net::TcpListener::bind(options.address).and_then(|socket| {
            socket.set_nonblocking(true)?;
            TcpListener::from_std(socket)
        });
        let unusable = |error| {
            Mistake::new(format!(
                "cannot listen on {}: {error}; --listen 0 takes a free port",
                options.address
            ))
        };
        Ok(Self { socket: socket.map_err(unusable)?, options })
    }

    pub async fn serve(self, stage: &Arc<Stage>, backend: Backend) {
        let site = Arc::new(Site {
            stage: stage.clone(),
            allowed_hosts: self
                .options
                .allowed_hosts
                .iter()
                .map(|glob| WildMatch::new(&glob.to_lowercase()))
                .collect(),
            gateway: Gateway::new(stage, &backend, &self.options),
            old_sse: OldSse::new(stage, &backend, self.options.max_sessions),
            passthrough: Passthrough::new(stage, &backend),
        });
        let address = self.socket.local_addr().unwrap_or(self.options.address);
        stage.say(&format!("listening on http://{address}/mcp (HTTP+SSE at {})", old_sse::STREAM_PATH));
        if !address.ip().is_loopback() {
            stage.say(
                "whoever can reach this address can use the server, with any credentials that it was given",
            );
        }
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let (place, accepted) = (places.clone().acquire_owned().await, self.socket.accept().await);
            let Ok((socket, _)) = accepted else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let (_, site) = (socket.set_nodelay(true), site.clone());
            let service = service_fn(move |request| site.clone().answer(request));
            stage.spawn(async move {
                let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
                drop(place);
            });
        }
    }
}

impl Site {
    async fn answer(self: Arc<Self>, request: hyper::Request<Incoming>) -> Reply {
        let ((head, body), most) = (request.into_parts(), self.stage.limits().max_message_bytes);
        if let Some(header) = self.foreign_header(&head) {
            return Ok(reply::refusal(
                403,
                &format!("seatrial: the {header} is not this machine; --allow-host NAME allows it"),
            ));
        }
        let Ok(body) = Limited::new(body, most).collect().await else {
            return Ok(reply::refusal(
                413,
                &format!("seatrial: the body is cut short, or over {}", text::size(most)),
            ));
        };
        let request = Request { head, body: Payload::read(body.to_bytes()) };
        request.credentials().iter().for_each(|(name, value)| self.stage.learn_credential(name, value));
        match (&request.head.method, request.head.uri.path()) {
            // A client must not take the server's OAuth metadata for ours.
            (_, path) if path.starts_with("/.well-known/") => Ok(reply::empty(404)),
            (&Method::GET, old_sse::STREAM_PATH) => Ok(self.old_sse.open(&request)),
            (_, old_sse::STREAM_PATH) => Ok(reply::respond(405, [("allow", "GET")], reply::whole(""))),
            (&Method::POST, old_sse::POST_PATH) => Ok(self.old_sse.post(request).await),
            (&Method::GET | &Method::POST | &Method::DELETE, _) => {
                if let Some(passthrough) = &self.passthrough
                    && let Some(reply) = passthrough.answer(&request).await
                {
                    return reply;
                }
                if request.is_bare_get() {
                    Ok(self.old_sse.open(&request))
                } else {
                    self.gateway.answer(request).await
                }
            }
            _ => Ok(reply::empty(405)),
        }
    }

    /// A name can be rebound to this machine, but an address cannot, so `Host` may be any address.
    fn foreign_header(&self, head: &Parts) -> Option<&'static str> {
        let is_allowed = |url: &str, takes_any_address: bool| {
            let is_ours = |ip: IpAddr| takes_any_address || ip.is_loopback();
            Url::parse(url).is_ok_and(|url| match url.host() {
                Some(host) if self.allowed_hosts.iter().any(|glob| glob.matches(&host.to_string())) => true,
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(ip)) => is_ours(ip.into()),
                Some(Host::Ipv6(ip)) => is_ours(ip.into()),
                None => false,
            })
        };
        let is_foreign = |(name, scheme): &(&str, &str)| {
            let mut values =
                head.headers.get_all(*name).iter().map(|value| value.to_str().unwrap_or_default());
            values.any(|value| !is_allowed(&format!("{scheme}{value}"), !scheme.is_empty()))
        };
        [("Host", "http://"), ("Origin", "")].into_iter().find(is_foreign).map(|(name, _)| name)
    }
}
