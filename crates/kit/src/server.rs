use std::{ffi::OsStr, fmt, path::Path, sync::Arc, time::Duration};

use seatrial_client::{InMemory, Launch, Limits, Target, process::Supervision};
use seatrial_engine::{Protocol, Run, config::Environment, selection::UNNAMED};
use seatrial_rules::{Policy, Severity};
use seatrial_wire::mask::Mask;
use serde_json::{Value, json};
use tokio::io::DuplexStream;

use crate::{Client, Error, Report, host::Script};

const TIMEOUT: Duration = Duration::from_secs(10);

/// How to get a server, and how to treat it. Nothing is started until it is used, and each use gets a new one.
#[derive(Clone)]
#[must_use]
pub struct Server {
    pub(crate) target: Target,
    pub(crate) protocol: Protocol,
    pub(crate) script: Script,
    policy: Policy,
}

impl fmt::Debug for Server {
    // Its environment and headers may hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("timeout", &self.target.limits.timeout).finish_non_exhaustive()
    }
}

impl Server {
    fn of(target: Target) -> Self {
        let target =
            Target { name: UNNAMED.into(), limits: Limits { timeout: TIMEOUT, ..target.limits }, ..target };
        Self { target, protocol: Protocol::Auto, script: Script::default(), policy: Policy::default() }
    }

    /// `serve` is given one end of a stream, on which it is to speak as it would on stdin and stdout. It runs as a task,
    /// which is aborted when the connection closes.
    pub fn in_memory<F>(serve: impl Fn(DuplexStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let in_memory = Some(InMemory(Arc::new(move |stream| Box::pin(serve(stream)))));
        Self::of(Target {
            in_memory,
            limits: Limits { start_timeout: TIMEOUT, ..Limits::default() },
            ..Target::default()
        })
    }

    /// A server on version 3 of the official Rust SDK, in memory. `make` is called for each connection.
    ///
    /// ```
    /// # use seatrial_kit::Server;
    /// #[derive(Default)]
    /// struct Notes;
    /// impl rmcp::ServerHandler for Notes {}
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// let client = Server::rmcp(Notes::default).connect().await.unwrap();
    /// # }
    /// ```
    #[cfg(feature = "rmcp")]
    pub fn rmcp<S: rmcp::ServerHandler>(make: impl Fn() -> S + Send + Sync + 'static) -> Self {
        Self::in_memory(move |stream| {
            let serving = rmcp::ServiceExt::serve(make(), stream);
            async move {
                // An error is a client that left early, or shows itself as a closed stream.
                if let Ok(running) = serving.await {
                    let _ = running.waiting().await;
                }
            }
        })
    }

    /// A program and its arguments, spoken to over stdio. It runs in a process group, which is ended with it.
    pub fn command(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let mut words = words.into_iter().map(|word| (&*word.as_ref().to_string_lossy()).into());
        let (program, inherited) =
            (words.next().unwrap_or_default(), Environment::current().for_server(false, &[]));
        let launch = Some(Launch { program, args: words.collect(), inherited, ..Launch::default() });
        Self::of(Target { launch, ..Target::default() })
    }

    /// A server that is running, over Streamable HTTP or HTTP+SSE. `https` needs the feature `tls`.
    pub fn url(url: impl AsRef<str>) -> Self {
        Self::of(Target { url: Some(url.as_ref().into()), ..Target::default() })
    }

    /// Sets a variable for a [command](Self::command).
    ///
    /// # Panics
    /// If the server is no command.
    #[track_caller]
    pub fn env(mut self, name: &str, value: &str) -> Self {
        let Some(launch) = &mut self.target.launch else {
            panic!("only a command has an environment of its own")
        };
        launch.env.push((name.into(), value.into()));
        self
    }

    /// Sends a header to a [URL](Self::url).
    ///
    /// # Panics
    /// If the server has no URL.
    #[track_caller]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        assert!(self.target.url.is_some(), "only a URL is sent headers");
        self.target.headers.push((name.into(), value.into()));
        self
    }

    /// For one request. It is 10 seconds by default. A longer time holds for starting too.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        let limits = &mut self.target.limits;
        limits.timeout = bounded(timeout);
        limits.start_timeout = limits.start_timeout.max(limits.timeout);
        self
    }

    /// Speaks this revision, such as `"2025-11-25"`, in place of the newest that the server does.
    ///
    /// # Panics
    /// If there is no such revision.
    #[track_caller]
    pub fn revision(mut self, revision: &str) -> Self {
        match revision.parse() {
            Ok(revision) => self.protocol = Protocol::Only(revision),
            Err(why) => panic!("{why}"),
        }
        self
    }

    /// Turns off a rule, or those that a glob such as `"stdio/*"` matches.
    ///
    /// # Panics
    /// If it names no rule.
    #[track_caller]
    pub fn allow(mut self, rule: &str) -> Self {
        assert!(self.policy.set(rule, None), "there is no rule `{rule}`; `seatrial explain` lists them");
        self
    }

    /// Offers sampling, and answers with this text. Several answers are given in order, and the last one from then on.
    pub fn sampling(mut self, text: &str) -> Self {
        let content = json!({"type": "text", "text": text});
        self.script.sampling.push(
            json!({"role": "assistant", "content": content, "model": "seatrial", "stopReason": "endTurn"}),
        );
        self
    }

    /// Offers elicitation, and answers as a suite does: `json!({"accept": {"name": "Ada"}})`, `json!("accept")`,
    /// `json!("decline")` or `json!("cancel")`. Several answers are given in order, and the last one from then on.
    ///
    /// # Panics
    /// If it is none of those.
    #[track_caller]
    pub fn elicitation(mut self, answer: Value) -> Self {
        self.script.elicitation.push(match answer.as_str() {
            Some("accept" | "decline" | "cancel") => json!({"action": answer}),
            _ if answer["accept"].is_object() => json!({"action": "accept", "content": answer["accept"]}),
            _ => {
                panic!(r#"an answer is {{"accept": FIELDS}}, "accept", "decline" or "cancel", not {answer}"#)
            }
        });
        self
    }

    /// Offers a folder as a root.
    pub fn root(mut self, folder: impl AsRef<Path>) -> Self {
        let uri = url::Url::from_file_path(seatrial_engine::files::resolved(folder.as_ref()));
        self.script.roots.extend(uri.map(|uri| json!({"uri": uri.as_str()})));
        self
    }

    /// Starts the server, opens a session, and lists the tools so that results can be held to their schemas.
    pub async fn connect(&self) -> Result<Client, Error> {
        Box::pin(Client::open(self)).await
    }

    /// Does what `seatrial check` does, which calls no tool.
    pub async fn check(&self) -> Report {
        Box::pin(Report::of_check(self)).await
    }

    /// Runs a `*.trial.yaml` suite on this server, in place of any that it names. The suite gives its own answers to
    /// the server's questions. A relative path is from the package's folder, where Cargo runs tests.
    pub async fn suite(&self, path: impl AsRef<Path>) -> Report {
        Box::pin(Report::of_suite(self, path.as_ref())).await
    }

    pub(crate) fn mask(&self) -> Mask {
        let mut mask = Mask::default();
        let variables = self.target.launch.iter().flat_map(|launch| &launch.env);
        variables
            .chain(&self.target.headers)
            .for_each(|(name, value)| mask.add_setting(name, &value.to_string()));
        self.target.url.iter().for_each(|url| mask.add_url(&url.to_string()));
        self.target.launch.iter().for_each(|_| Environment::current().teach(&mut mask));
        mask
    }

    pub(crate) fn run(&self, mask: Mask) -> Run {
        Run {
            client: seatrial_client::Client::new(Supervision::Group, Vec::new()),
            policy: self.policy.clone(),
            mask: mask.into(),
            fail_on: Severity::Error,
            seed: 0,
            listener: Arc::new(|_| {}),
            stop: Default::default(),
        }
    }
}

/// `Duration::MAX` would overflow a clock.
pub(crate) fn bounded(timeout: Duration) -> Duration {
    timeout.min(Duration::from_secs(365 * 24 * 60 * 60))
}
