//! Giving each HTTP request to whatever serves it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use hyper::Method;
use seatrial_engine::files::Mistake;
use seatrial_wire::mask::sounds_secret;

use super::{
    gateway::Gateway,
    old_sse::{self, OldSse},
    passthrough::Passthrough,
};
pub(super) use crate::http::Request;
use crate::{
    authority::Gate,
    backend::{Backend, Headers},
    http::{
        Door, Site,
        reply::{self, Reply},
    },
    stage::Stage,
};

pub struct Listen {
    pub address: SocketAddr,
    /// Globs of the names that `Host` and `Origin` may have, beside this machine's.
    pub allowed_hosts: Vec<String>,
    pub max_sessions: usize,
    pub idle_timeout: Duration,
    /// Lets in only requests with a token.
    pub gate: Option<Gate>,
}

pub(crate) struct Listener {
    door: Door,
    options: Listen,
}

impl Request {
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

struct Endpoints {
    stage: Arc<Stage>,
    gate: Option<Gate>,
    gateway: Gateway,
    old_sse: OldSse,
    passthrough: Option<Passthrough>,
}

impl Listener {
    pub fn bind(options: Listen) -> Result<Self, Mistake> {
        Ok(Self { door: Door::bind(options.address, &options.allowed_hosts)?, options })
    }

    pub async fn serve(self, stage: &Arc<Stage>, backend: Backend) {
        let endpoints = Endpoints {
            stage: stage.clone(),
            gateway: Gateway::new(stage, &backend, &self.options),
            old_sse: OldSse::new(stage, &backend, self.options.max_sessions),
            passthrough: Passthrough::new(stage, &backend),
            gate: self.options.gate,
        };
        let address = self.door.address;
        stage.say(&format!("listening on http://{address}/mcp (HTTP+SSE at {})", old_sse::STREAM_PATH));
        if !address.ip().is_loopback() {
            stage.say(
                "whoever can reach this address can use the server, with any credentials that it was given",
            );
        }
        endpoints.gate.iter().for_each(|gate| stage.say(&gate.describe()));
        self.door.serve(endpoints, |connection| stage.spawn(connection)).await
    }
}

impl Site for Endpoints {
    fn max_body_bytes(&self) -> usize {
        self.stage.limits().max_message_bytes
    }

    async fn answer(&self, request: Request) -> Reply {
        request.credentials().iter().for_each(|(name, value)| self.stage.learn_credential(name, value));
        let path = request.head.uri.path();
        let endpoint = if path == old_sse::POST_PATH { old_sse::STREAM_PATH } else { path };
        if let Some(gate) = &self.gate
            && let Some(response) = gate.intercept(&request, endpoint).await
        {
            return Ok(response);
        }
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
}
