//! Accepting HTTP connections, and keeping web pages out.

pub(crate) mod reply;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, http::request::Parts, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use seatrial_engine::files::Mistake;
use seatrial_wire::{Payload, text};
use tokio::{net::TcpListener, sync::Semaphore};
use url::{Host, Url};
use wildmatch::WildMatch;

use self::reply::Reply;

const MAX_CONNECTIONS: usize = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

/// `8080`, `:8080`, `localhost:8080`, `0.0.0.0:8080`, or a URL with one of them.
pub fn listen_address(text: &str) -> Result<SocketAddr, String> {
    let address = text.trim().trim_start_matches("http://").split('/').next().unwrap_or_default();
    let port = address.trim_start_matches("localhost").trim_start_matches(':').parse::<u16>();
    let local = port.map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    local
        .or_else(|_| address.parse())
        .map_err(|_| "expected a port, or an IP address and a port, such as 8080 or 127.0.0.1:8080".into())
}

pub(crate) struct Request {
    pub head: Parts,
    pub body: Payload,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        // What is not ASCII must still differ from what is absent.
        self.head.headers.get(name).map(|value| value.to_str().unwrap_or("\u{FFFD}"))
    }

    /// As the client has named us.
    pub fn origin(&self) -> String {
        format!("http://{}", self.header("host").unwrap_or("localhost"))
    }
}

pub(crate) trait Site: Send + Sync + 'static {
    fn max_body_bytes(&self) -> usize;

    fn answer(&self, request: Request) -> impl Future<Output = Reply> + Send;
}

pub(crate) struct Door {
    socket: TcpListener,
    pub address: SocketAddr,
    guard: Arc<Guard>,
}

/// Globs of the names that `Host` and `Origin` may have, beside this machine's.
struct Guard {
    allowed_hosts: Vec<WildMatch>,
}

impl Door {
    pub fn bind(address: SocketAddr, allowed_hosts: &[String]) -> Result<Self, Mistake> {
        let socket = std::net::TcpListener::bind(address).and_then(|socket| {
            socket.set_nonblocking(true)?;
            TcpListener::from_std(socket)
        });
        let socket = socket.map_err(|error| {
            Mistake::new(format!("cannot listen on {address}: {error}; --listen 0 takes a free port"))
        })?;
        let allowed_hosts = allowed_hosts.iter().map(|glob| WildMatch::new(&glob.to_lowercase())).collect();
        Ok(Self {
            address: socket.local_addr().unwrap_or(address),
            socket,
            guard: Arc::new(Guard { allowed_hosts }),
        })
    }

    /// Never returns. `spawn` is given each connection to run.
    pub async fn serve(self, site: impl Site, spawn: impl Fn(BoxFuture<'static, ()>)) {
        let (site, places) = (Arc::new(site), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        loop {
            let (place, accepted) = (places.clone().acquire_owned().await, self.socket.accept().await);
            let Ok((socket, _)) = accepted else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let (_, site, guard) = (socket.set_nodelay(true), site.clone(), self.guard.clone());
            let service = service_fn(move |request| guard.clone().pass(request, site.clone()));
            spawn(Box::pin(async move {
                let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
                drop(place);
            }));
        }
    }
}

impl Guard {
    async fn pass(self: Arc<Self>, request: hyper::Request<Incoming>, site: Arc<impl Site>) -> Reply {
        let ((head, body), most) = (request.into_parts(), site.max_body_bytes());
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
        site.answer(Request { head, body: Payload::read(body.to_bytes()) }).await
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
