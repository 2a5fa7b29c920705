//! Who may ask, and what for. These routes are for the page alone, and may change.

use std::rc::Rc;

use hyper::Method;
use seatrial_rules::Findings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::{mpsc, oneshot};

use super::{Bench, assets, connection::Wish};
use crate::http::{
    Request, Site,
    reply::{self, Reply, Response},
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; media-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub(super) struct Front {
    pub token: String,
    pub jobs: mpsc::UnboundedSender<Job>,
}

pub(super) struct Job {
    route: String,
    body: Value,
    done: oneshot::Sender<Result<Value, String>>,
}

fn respond(status: u16, media_type: &str, body: impl Into<bytes::Bytes>) -> Response {
    let headers = [
        ("content-type", media_type),
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    reply::respond(status, headers, reply::whole(body))
}

fn refuse(status: u16, why: &str) -> Reply {
    Ok(respond(status, "text/plain; charset=utf-8", format!("{why}\n")))
}

impl Site for Front {
    fn max_body_bytes(&self) -> usize {
        seatrial_wire::json::DEFAULT_MAX_BYTES
    }

    async fn answer(&self, request: Request) -> Reply {
        let path = request.head.uri.path().trim_start_matches('/');
        let (token, rest) = path.split_once('/').map_or((path, None), |(token, rest)| (token, Some(rest)));
        // By their digests, so that the time taken says nothing of the token.
        if Sha256::digest(token) != Sha256::digest(&self.token) {
            return refuse(
                403,
                "This needs the token of this run. Open the address that `seatrial inspect` printed.",
            );
        }
        // Another port of this machine may be serving somebody else's page.
        if request.header("origin").is_some_and(|origin| origin != request.origin()) {
            return refuse(403, "The Origin is not this page's.");
        }
        let Some(rest) = rest else {
            return Ok(reply::respond(307, [("location", format!("/{token}/").as_str())], reply::whole("")));
        };
        match (&request.head.method, rest.strip_prefix("api/")) {
            (&Method::GET, None) if let Some((media_type, content)) = assets::named(rest) => {
                Ok(respond(200, media_type, content))
            }
            (&Method::POST, Some(route)) => {
                let (done, outcome) = oneshot::channel();
                let body = serde_json::from_slice(&request.body.bytes).unwrap_or_default();
                let _ = self.jobs.send(Job { route: route.into(), body, done });
                match outcome.await {
                    Ok(Ok(value)) => {
                        Ok(respond(200, "application/json", json!({"value": value}).to_string()))
                    }
                    Ok(Err(why)) => Ok(respond(200, "application/json", json!({"error": why}).to_string())),
                    Err(_) => reply::hang_up(),
                }
            }
            _ => refuse(404, "There is no such page."),
        }
    }
}

/// The work ends when the page stops waiting for it.
pub(super) async fn work(bench: Rc<Bench>, Job { route, body, mut done }: Job) {
    tokio::select! {
        outcome = bench.route(&route, body) => drop(done.send(outcome)),
        () = done.closed() => {}
    }
}

fn read<T: DeserializeOwned>(body: Value) -> Result<T, String> {
    serde_json::from_value(body).map_err(|error| format!("the request is not understood: {error}"))
}

impl Bench {
    async fn route(&self, route: &str, mut body: Value) -> Result<Value, String> {
        let number = |key: &str| body[key].as_u64().unwrap_or_default();
        match route {
            "news" => Ok(self.news.after(number("version"), number("next")).await),
            "row" => {
                self.news.timeline.lock().detail(number("n")).ok_or("this message is no longer kept".into())
            }
            "search" => Ok(self
                .news
                .timeline
                .lock()
                .search(body["words"].as_str().unwrap_or_default(), number("first"))),
            _ if self.project.servers.is_empty() => Err("there is no server, only a recording".into()),
            "catalogue" => {
                let server = &self.project.servers[self.wish.borrow().server];
                let found: Findings = self
                    .news
                    .read(|state| state.findings.iter().chain(state.lints.iter()).cloned().collect());
                let findings = self.run.publish(server, found);
                Ok(json!({"offer": *self.catalogue.borrow(), "findings": findings}))
            }
            "connect" => {
                let server = Some(number("server") as usize)
                    .filter(|at| *at < self.project.servers.len())
                    .ok_or("there is no such server")?;
                let protocol = body["protocol"].as_str().unwrap_or("auto").parse()?;
                self.wish.send_modify(|wish| {
                    *wish = Wish { server, protocol, is_paused: wish.is_paused && wish.server == server }
                });
                Ok(Value::Null)
            }
            "relist" => {
                self.session()?.person.lists_changed.notify_one();
                Ok(Value::Null)
            }
            "perform" => self.perform(read(body)?).await,
            "command" => self.command_for(&read(body)?),
            "complete" => self.complete(body).await,
            "answer" => {
                let (question, result) = (number("question"), body.get_mut("result").map(Value::take));
                result.iter().for_each(|result| self.learn_secrets(result));
                let is_open =
                    self.session()?.person.reply(question, result.ok_or("the user declined".into()));
                is_open.then_some(Value::Null).ok_or("the server no longer waits for this".into())
            }
            "suites" => Ok(json!(
                (self.project.find_suites)().iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>()
            )),
            "save" => self.save(read(body)?),
            "test" => self.test(body["file"].as_str().map(Into::into)).await,
            "check" => self.check().await,
            _ => Err("there is no such route".into()),
        }
    }
}
