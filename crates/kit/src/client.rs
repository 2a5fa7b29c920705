use std::{fmt, sync::Arc, time::Duration};

use parking_lot::Mutex;
use seatrial_client::{
    CallOptions, Ending, Failure, Interests, ListingEnd, OpenOptions, Reply, Session, Wanted,
};
use seatrial_engine::diagnosis::{Stage, judge_ending};
use seatrial_rules::catalogue as rule;
use seatrial_shape::spelling::typo_of;
use seatrial_wire::{ListKind, text};
use serde_json::{Value, json};
use tokio::{
    sync::{RwLock, oneshot},
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Outcome, Server, host::Listener, judge::Judge, outcome::Pattern, server::bounded};

/// A session with one server, which is stopped when the last clone of this is dropped. Requests may be made at the same
/// time. None panics: what went wrong is in its [`Outcome`].
///
/// # Panics
/// When it is dropped, if the server has ended by itself, or broken a rule that no assertion has shown.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    timeout: Duration,
}

struct Shared {
    /// `None` once the server has gone, or been closed.
    session: Arc<RwLock<Option<Session>>>,
    revision: &'static str,
    /// Their names, as they were listed at the start.
    tools: Vec<String>,
    judge: Judge,
    listener: Arc<Listener>,
    /// The places of the notifications that have been waited for.
    taken: Mutex<Vec<usize>>,
    subscriptions: Mutex<Vec<AbortOnDropHandle<()>>>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        if let Err(error) = self.judge.verdict(|_| {}) {
            panic!("after the last request:\n{error}");
        }
        let has_ended =
            self.session.try_read().is_ok_and(|open| open.as_ref().is_some_and(Session::has_ended));
        assert!(!has_ended, "the server ended after the last request; `Client::close` tells how");
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("revision", &self.shared.revision).finish_non_exhaustive()
    }
}

impl Client {
    pub(crate) async fn open(server: &Server) -> Result<Self, Error> {
        let judge = Judge::new(server.run(server.mask()));
        let listener = Arc::new(Listener { script: server.script.clone(), ..Listener::default() });
        let options = OpenOptions {
            wanted: server.protocol.first(),
            host: listener.clone(),
            log_level: Some("debug".into()),
            observer: Some(Arc::new(judge.passive.clone())),
            ..OpenOptions::default()
        };
        let stage = Stage::Opening { exact: options.wanted != Wanted::Newest };
        let opened = judge.run.client.server(server.target.clone()).open(&options).await;
        let session = opened.map_err(|unopened| judge.explain(&unopened.error, &unopened.ending, stage))?;
        let mut tools = Vec::new();
        let name = |tool: &Value| tool["name"].as_str().map(str::to_owned);
        if session.offers(ListKind::Tools)
            && let Err(error) =
                session.each_page(ListKind::Tools, |page, _| tools.extend(page.iter().filter_map(name))).await
        {
            return Err(judge.explain(&error, &session.close().await, Stage::Session));
        }
        judge.verdict(|_| {})?;
        let revision = session.revision().as_str();
        let shared = Shared {
            session: Arc::new(Some(session).into()),
            revision,
            tools,
            judge,
            listener,
            taken: Mutex::default(),
            subscriptions: Mutex::default(),
        };
        Ok(Self { shared: shared.into(), timeout: server.target.limits.timeout })
    }

    /// The one that is spoken, such as `"2026-07-28"`.
    pub fn revision(&self) -> &str {
        self.shared.revision
    }

    /// The same session with another deadline, as in `client.within(second).call(…)`.
    #[must_use]
    pub fn within(&self, timeout: Duration) -> Self {
        Self { timeout: bounded(timeout), ..self.clone() }
    }

    /// Calls a tool, through whatever questions and tasks that takes.
    pub async fn call(&self, tool: &str, arguments: Value) -> Outcome {
        let outcome = self
            .reply(format!("calling `{tool}`"), async |session, options| {
                session.call_tool(tool, arguments, options).await
            })
            .await;
        let listed = &self.shared.tools;
        if listed.iter().any(|name| name == tool) {
            return outcome;
        }
        Outcome { meant: typo_of(tool, listed.iter().map(String::as_str)).map(str::to_owned), ..outcome }
    }

    /// Reads a resource.
    pub async fn read(&self, uri: &str) -> Outcome {
        self.reply(format!("reading {uri}"), async |session, options| {
            session.read_resource(uri, options).await
        })
        .await
    }

    /// Gets a prompt.
    pub async fn prompt(&self, name: &str, arguments: Value) -> Outcome {
        self.reply(format!("getting `{name}`"), async |session, options| {
            session.get_prompt(name, arguments, options).await
        })
        .await
    }

    /// Lists the tools, through all pages. The outcome has their `names`.
    pub async fn list_tools(&self) -> Outcome {
        self.list(ListKind::Tools).await
    }

    /// Lists the resources. The outcome has their `names` and `uris`.
    pub async fn list_resources(&self) -> Outcome {
        self.list(ListKind::Resources).await
    }

    /// Lists the resource templates. The outcome has their `names` and `uris`.
    pub async fn list_templates(&self) -> Outcome {
        self.list(ListKind::Templates).await
    }

    /// Lists the prompts. The outcome has their `names`.
    pub async fn list_prompts(&self) -> Outcome {
        self.list(ListKind::Prompts).await
    }

    /// Asks to hear of changes to the lists, and of updates to these resources, for as long as the session lasts.
    /// Progress and log messages are heard without it.
    pub async fn subscribe(&self, uris: &[&str]) -> Result<(), Error> {
        let interests = Interests {
            tools: true,
            prompts: true,
            resources: true,
            uris: uris.iter().map(|uri| (*uri).into()).collect(),
        };
        let (session, (agreed, agreement)) =
            (self.shared.session.clone().read_owned().await, oneshot::channel());
        let held = tokio::spawn(async move {
            let Some(session) = &*session else { return };
            match session.subscribe(interests).await {
                Ok(_subscription) => {
                    let _ = agreed.send(Ok(()));
                    std::future::pending().await
                }
                Err(error) => drop(agreed.send(Err(error))),
            }
        });
        self.shared.subscriptions.lock().push(AbortOnDropHandle::new(held));
        let late =
            || Error::timeout(format!("no subscription was agreed within {}", text::duration(self.timeout)));
        match timeout(self.timeout, agreement).await.map_err(|_| late())?.map_err(|_| closed())? {
            Ok(()) => self.shared.judge.verdict(|_| {}),
            Err(error) => Err(self.explain(&error).await),
        }
    }

    /// All that have come, each as `{"method": …, "params": …}`.
    pub fn notifications(&self) -> Vec<Value> {
        self.shared.listener.notifications.lock().clone()
    }

    /// What the server has asked of the client, in the same form.
    pub fn requests(&self) -> Vec<Value> {
        self.shared.listener.requests.lock().clone()
    }

    /// Waits for a notification that fits a matcher, unless one has come. Each is given out once. To assert that none
    /// comes, use [`Error::is_timeout`]. It panics if the matcher is wrong.
    ///
    /// ```
    /// # use seatrial_kit::{Server, json};
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// # let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": "$TOKEN", "progress": 1}});
    /// # let server = Server::in_memory(seatrial_fixtures::in_memory(json!({"on": {"tools/call": [{"send": progress}]}})));
    /// # let client = server.connect().await.unwrap();
    /// client.call("echo", json!({"message": "hi"})).await.expect_success();
    /// let heard = client.notification(json!({"method": "notifications/progress"})).await.unwrap();
    /// assert_eq!(heard["params"]["progress"], 1);
    /// # }
    /// ```
    pub async fn notification(&self, matcher: Value) -> Result<Value, Error> {
        assert!(
            matcher.is_object(),
            "`notification` takes a matcher such as {{\"method\": …}}, not {matcher}"
        );
        let (pattern, Shared { listener, taken, judge, .. }) =
            (Pattern::of_json(&matcher).unwrap_or_else(|why| panic!("{why}")), &*self.shared);
        let take = |from: &mut usize| {
            let (heard, taken) = (listener.notifications.lock(), &mut *taken.lock());
            let at = (std::mem::replace(from, heard.len())..heard.len())
                .find(|at| pattern.fits(&heard[*at]) && !taken.contains(at))?;
            taken.push(at);
            Some(heard[at].clone())
        };
        let heard = timeout(self.timeout, async {
            let mut from = 0;
            loop {
                let news = listener.news.notified();
                match take(&mut from) {
                    Some(heard) => break heard,
                    None => news.await,
                }
            }
        });
        let heard = heard.await;
        judge.verdict(|_| {})?;
        if heard.is_err() && self.shared.session.read().await.as_ref().is_none_or(Session::has_ended) {
            return Err(self.clone().close().await.err().unwrap_or_else(closed));
        }
        heard.map_err(|_| {
            let others = judge.run.mask.text(&text::json_excerpt(&self.notifications().into())).into_owned();
            Error::timeout(format!(
                "no notification like {matcher} came within {}; there were {others}",
                text::duration(self.timeout)
            ))
        })
    }

    /// Stops the server and waits for that. The error is a rule that it broke since the last request, a crash before it was
    /// asked to stop, or in memory a panic. How a command exits once its input has ended is not judged.
    pub async fn close(self) -> Result<(), Error> {
        let ending = self.end().await;
        let crashes = judge_ending(&ending, Duration::ZERO)
            .into_iter()
            .filter(|finding| finding.rule.id == rule::CRASH.id);
        let verdict = self.shared.judge.verdict(|seen| seen.extend(crashes));
        self.shared.judge.told.lock().clear();
        verdict
    }

    async fn end(&self) -> Ending {
        self.shared.subscriptions.lock().clear();
        let session = self.shared.session.write().await.take();
        match session {
            Some(session) => session.close().await,
            None => Ending::default(),
        }
    }

    /// A server that has died is closed, which is how its last words are had.
    async fn explain(&self, error: &seatrial_client::Error) -> Error {
        let ending =
            if matches!(error.failure, Failure::Gone) { self.end().await } else { Ending::default() };
        self.shared.judge.explain(error, &ending, Stage::Session)
    }

    async fn ask(
        &self,
        what: String,
        ask: impl AsyncFnOnce(&Session) -> Result<Result<Value, Error>, seatrial_client::Error>,
    ) -> Outcome {
        let asked = match &*self.shared.session.read().await {
            Some(session) => Box::pin(ask(session)).await,
            None => Ok(Err(closed())),
        };
        let fields = match asked {
            Ok(fields) => self.shared.judge.verdict(|_| {}).and(fields),
            Err(error) => Err(self.explain(&error).await),
        };
        Outcome { what, meant: None, fields, mask: self.shared.judge.run.mask.clone() }
    }

    async fn reply(
        &self,
        what: String,
        ask: impl AsyncFnOnce(&Session, &CallOptions) -> Result<Reply, seatrial_client::Error>,
    ) -> Outcome {
        let options = CallOptions {
            timeout: Some(self.timeout),
            on_progress: Some(Arc::new(|_| {})),
            ..CallOptions::default()
        };
        self.ask(what, async |session| Ok(Ok(crate::outcome::fields_of(&ask(session, &options).await?))))
            .await
    }

    async fn list(&self, kind: ListKind) -> Outcome {
        let listed = async |session: &Session| {
            let mut items = Vec::new();
            let end =
                session.each_page_within(kind, self.timeout, |page, _| items.extend_from_slice(page)).await?;
            if let ListingEnd::Refused(reply) = &end {
                return Ok(Ok(crate::outcome::fields_of(reply)));
            }
            let each = |key: &str| items.iter().map(|item| item[key].clone()).collect::<Value>();
            let mut fields = json!({"names": each("name"), "json": items, "result": {kind.key(): items}});
            if kind.identity() != "name" {
                fields["uris"] = each(kind.identity());
            }
            Ok(end.problem().map_or(Ok(fields), |problem| Err(Error::new(problem))))
        };
        self.ask(kind.method().into(), listed).await
    }
}

fn closed() -> Error {
    Error::new("the server has ended, or been closed")
}
