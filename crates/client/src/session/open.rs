//! Opening a session: which era, in which process, and what to report if neither works.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::join;
use seatrial_wire::{Observer, Revision, Transport, message::meta, opening::Discovery};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Hello, Session,
    dialect::Dialect,
    handshake::Handshake,
    probe::{self, Probed},
};
use crate::{
    client::Server,
    connection::{Connection, Ending, Link},
    error::{Error, Failure, NetworkCause, Sent},
    host::{Host, NoHost},
    pending::Budget,
    reply::Reply,
};

/// How long a server that has read the probe may answer nothing before a second copy is tried without it.
const WEDGED_AFTER: Duration = Duration::from_secs(5);
/// For a server to react to one more request, to tell an unreadable answer from a banner.
const ECHO_WAIT: Duration = Duration::from_millis(300);
const ENDED: &str = "it ends after server/discover";
const WEDGED: &str = "it stops answering after server/discover";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wanted {
    #[default]
    Newest,
    /// The newest that the server accepts in `initialize`.
    Handshake,
    Exactly(Revision),
}

#[derive(Clone)]
pub struct OpenOptions {
    pub wanted: Wanted,
    pub host: Arc<dyn Host>,
    /// Asks for log notifications from this level up.
    pub log_level: Option<String>,
    /// Watches this session's connections, beside the client's own observers.
    pub observer: Option<Arc<dyn Observer>>,
    /// A handshake session gets a process that has not seen the probe, even if the probe seemed harmless.
    pub pristine: bool,
    /// In place of the target's.
    pub start_timeout: Option<Duration>,
}

impl Default for OpenOptions {
    fn default() -> Self {
        let wanted = Wanted::Newest;
        Self {
            wanted,
            host: Arc::new(NoHost),
            log_level: None,
            observer: None,
            pristine: false,
            start_timeout: None,
        }
    }
}

/// No session came about. The process, if there was one, is gone.
#[derive(Debug)]
pub struct Unopened {
    pub error: Error,
    pub ending: Ending,
}

type Opened = Result<Session, Box<Unopened>>;

/// What to do after the first connection has been probed.
enum Next {
    Use(Dialect, Box<Hello>),
    Report(Error),
    /// This process has been settled on the wrong era.
    RestartStateless,
    RestartHandshake(Fallback),
    /// It was overtaken by a second copy, which took this long to start.
    SecondCopy(Box<(Session, Duration)>),
}

/// What the probe has shown of a server that is not, or not properly, stateless.
struct Fallback {
    revision: Revision,
    because: String,
    /// One line of evidence, unless the server made clear that it is not stateless.
    failed_discovery: Option<String>,
}

impl Fallback {
    fn because(because: String) -> Self {
        Self { revision: Revision::NEWEST_HANDSHAKE, failed_discovery: Some(because.clone()), because }
    }
}

impl Server {
    pub async fn open(&self, options: &OpenOptions) -> Opened {
        let dialect = Dialect::new(Revision::NEWEST, options.host.offers(), options.log_level.clone());
        let start_timeout = options.start_timeout.unwrap_or(self.target.limits.start_timeout);
        let opener = Opener { server: self, options, dialect, start_timeout };
        let session = match options.wanted {
            Wanted::Exactly(revision) if !revision.is_stateless() => opener.handshake_only(revision).await?,
            Wanted::Handshake => opener.handshake_only(Revision::NEWEST_HANDSHAKE).await?,
            _ if self.target.transport == Some(Transport::Sse) => {
                opener.handshake_only(Revision::NEWEST_HANDSHAKE).await?
            }
            _ => Box::pin(opener.newest()).await?,
        };
        if matches!(options.wanted, Wanted::Exactly(revision) if revision != session.revision()) {
            let error = Failure::NotSpoken(vec![session.revision().to_string()]).into();
            return Err(Box::new(Unopened { error, ending: session.close().await }));
        }
        session.connection.adopt();
        session.connection.exchange.tell_taps(|tap| tap.settled(session.transport(), session.revision()));
        Ok(session)
    }
}

struct Opener<'a> {
    server: &'a Server,
    options: &'a OpenOptions,
    /// The stateless one.
    dialect: Dialect,
    start_timeout: Duration,
}

impl Opener<'_> {
    async fn newest(&self) -> Opened {
        let budget = self.budget();
        let connection = self.connect(&budget).await?;
        let second_copy_failed = AtomicBool::new(false);
        let next = tokio::select! {
            biased;
            next = self.detect(&connection, &budget) => next,
            session = self.second_copy(&connection, &budget, &second_copy_failed) => Next::SecondCopy(session),
        };
        let fallback = match next {
            Next::Use(dialect, hello) => return Ok(self.session(connection, dialect, *hello)),
            Next::Report(Error { failure: Failure::Timeout(_), .. })
                if self.server.target.is_started_by_us()
                    && probe::may_have_read_input(&connection)
                    && (!self.server.target.allows_copies()
                        || second_copy_failed.load(Ordering::Relaxed)) =>
            {
                Fallback::because(WEDGED.into())
            }
            Next::Report(error) => return Err(self.give_up(connection, error).await),
            Next::RestartStateless => {
                connection.close().await;
                return self.stateless_only().await;
            }
            Next::SecondCopy(second) if !self.options.pristine => return Ok(second.0),
            Next::SecondCopy(second) => {
                // The first start may only have been a cold one, so the probe gets a warm start too.
                let (session, took) = *second;
                join(connection.close(), session.close()).await;
                return match self.guess_stateless("server/discover", took * 2 + WEDGED_AFTER / 2).await {
                    Some(session) => Ok(session),
                    None => self.fall_back(Fallback::because(WEDGED.into()), false).await,
                };
            }
            Next::RestartHandshake(fallback) => fallback,
        };
        let ending = connection.close().await;
        let has_died = !ending.answered && ending.process.is_some_and(|process| process.died);
        self.fall_back(if has_died { Fallback::because(ENDED.into()) } else { fallback }, ending.answered)
            .await
    }

    /// `answered` is whether an earlier process of this server has answered anything.
    async fn fall_back(&self, fallback: Fallback, answered: bool) -> Opened {
        let mut unopened = match self.handshake_only(fallback.revision).await {
            Ok(mut session) => {
                session.hello.is_felled_by_discovery = [ENDED, WEDGED].contains(&fallback.because.as_str());
                session.hello.not_stateless = Some(fallback.because);
                return Ok(session);
            }
            Err(unopened) => unopened,
        };
        unopened.ending.answered |= answered;
        // It may be a stateless server that only gets `server/discover` wrong.
        if matches!(unopened.error.failure, Failure::Rejected(_))
            && fallback.failed_discovery.is_some()
            && let Some(mut session) = self.guess_stateless("tools/list", self.start_timeout).await
        {
            session.hello.failed_discovery = fallback.failed_discovery;
            return Ok(session);
        }
        Err(unopened)
    }

    async fn detect(&self, connection: &Connection, budget: &Budget) -> Next {
        let insists = matches!(self.options.wanted, Wanted::Exactly(_));
        let Probed { discover, initialize } = probe::probe(connection, &self.dialect, budget, insists).await;
        let is_stdio = matches!(connection.link, Link::Stdio(_));
        let fallback = match discover {
            None => Fallback::because("it does not answer server/discover".into()),
            Some(Ok(reply)) => match Discovery::of(reply.message()) {
                Discovery::Stateless if is_stdio && matches!(initialize, Some(Ok(_))) => {
                    return Next::RestartStateless;
                }
                Discovery::Stateless => return Next::Use(self.dialect.clone(), discovered(&reply).into()),
                Discovery::Objects => return Next::Report(rejected_discovery(reply)),
                Discovery::Offers(offered) => {
                    match offered.iter().filter_map(|name| Revision::named(name)).max() {
                        Some(revision) => Fallback {
                            revision,
                            failed_discovery: None,
                            ..Fallback::because(format!("it offers {}", offered.join(", ")))
                        },
                        None => return Next::Report(Failure::NotSpoken(offered).into()),
                    }
                }
                Discovery::NotUnderstood => {
                    let failed_discovery = Some(reply.quote());
                    Fallback { failed_discovery, ..Fallback::because(rejected_discovery(reply).to_string()) }
                }
            },
            Some(Err(error)) if is_final(&error.failure) => return Next::Report(error),
            Some(Err(Error { failure: Failure::Gone, .. })) => Fallback::because(ENDED.into()),
            Some(Err(error)) => Fallback::because(error.to_string()),
        };
        let is_ours = self.server.target.is_started_by_us();
        if is_ours && (self.options.pristine || connection.exchange.has_ended()) {
            return Next::RestartHandshake(fallback);
        }
        match self.handshake(connection, fallback.revision, budget).run(initialize).await {
            Ok((dialect, hello)) => {
                Next::Use(dialect, Hello { not_stateless: Some(fallback.because), ..hello }.into())
            }
            Err(error) if matches!(error.failure, Failure::Rejected(_)) => Next::RestartHandshake(fallback),
            // The probe may have done the damage.
            Err(error) if is_ours && !is_final(&error.failure) => Next::RestartHandshake(fallback),
            Err(error) => Next::Report(error),
        }
    }

    /// Resolves only if the first copy seems wedged by the probe and a second one, spared it, works.
    async fn second_copy(
        &self,
        first: &Connection,
        budget: &Budget,
        failed: &AtomicBool,
    ) -> Box<(Session, Duration)> {
        if self.server.target.allows_copies() {
            probe::input_is_read(first).await;
            let half_time = self.start_timeout / 2;
            sleep(WEDGED_AFTER.min(half_time)).await;
            if !probe::looks_wedged(first) {
                sleep(half_time.saturating_sub(WEDGED_AFTER)).await;
            }
            let started = Instant::now();
            if let Ok(connection) = self.spawn() {
                let opened = async {
                    self.await_listening(&connection, budget).await?;
                    self.handshake(&connection, Revision::NEWEST_HANDSHAKE, budget).run(None).await
                };
                match opened.await {
                    Ok((dialect, hello)) => {
                        return Box::new((self.session(connection, dialect, hello), started.elapsed()));
                    }
                    Err(error) => {
                        failed.store(!matches!(error.failure, Failure::Timeout(_)), Ordering::Relaxed)
                    }
                }
            }
        }
        pending().await
    }

    async fn handshake_only(&self, revision: Revision) -> Opened {
        let budget = self.budget();
        let connection = self.connect(&budget).await?;
        match self.handshake(&connection, revision, &budget).run(None).await {
            Ok((dialect, hello)) => Ok(self.session(connection, dialect, hello)),
            Err(error) => Err(self.give_up(connection, error).await),
        }
    }

    /// For a server that is known to be stateless, so its probe needs no follow-up.
    async fn stateless_only(&self) -> Opened {
        let budget = self.budget();
        let connection = self.connect(&budget).await?;
        let discover = self.dialect.tentative(&connection, "server/discover", Value::Null);
        match connection.start(discover).within(&budget).await {
            Ok(reply) if reply.error().is_none() => {
                Ok(self.session(connection, self.dialect.clone(), discovered(&reply)))
            }
            outcome => {
                Err(self.give_up(connection, outcome.map_or_else(|error| error, rejected_discovery)).await)
            }
        }
    }

    /// Opens with one stateless request. If that fails, nothing on the connection counts.
    async fn guess_stateless(&self, method: &str, allowed: Duration) -> Option<Session> {
        let (connection, budget) = (self.spawn().ok()?, Budget::since(Instant::now(), allowed));
        if self.await_listening(&connection, &budget).await.is_ok()
            && let Ok(reply) = connection
                .start(self.dialect.tentative(&connection, method, Value::Null))
                .within(&budget)
                .await
            && reply.result()["resultType"].is_string()
        {
            return Some(self.session(connection, self.dialect.clone(), discovered(&reply)));
        }
        connection.close().await;
        None
    }

    fn budget(&self) -> Budget {
        Budget::since(Instant::now(), self.start_timeout)
    }

    fn handshake<'a>(
        &self,
        connection: &'a Connection,
        revision: Revision,
        budget: &'a Budget,
    ) -> Handshake<'a> {
        let (dialect, transport) = (self.dialect.in_revision(revision), self.server.target.transport);
        Handshake {
            connection,
            dialect,
            budget,
            transport,
            exact: self.options.wanted == Wanted::Exactly(revision),
        }
    }

    fn session(&self, connection: Connection, dialect: Dialect, hello: Hello) -> Session {
        let target = self.server.target.clone();
        Session {
            connection,
            target,
            dialect,
            hello,
            tools: Default::default(),
            reopening: Default::default(),
            log_level: Default::default(),
        }
    }

    fn spawn(&self) -> Result<Connection, Failure> {
        Connection::open(self.server, self.options.host.clone(), self.options.observer.as_ref())
    }

    async fn connect(&self, budget: &Budget) -> Result<Connection, Box<Unopened>> {
        let connection =
            self.spawn().map_err(|failure| Unopened { error: failure.into(), ending: Ending::default() })?;
        match self.await_listening(&connection, budget).await {
            Ok(()) => Ok(connection),
            Err(failure) => Err(self.give_up(connection, failure.into()).await),
        }
    }

    async fn await_listening(&self, connection: &Connection, budget: &Budget) -> Result<(), Failure> {
        if connection.process.is_some() { connection.await_listening(budget).await } else { Ok(()) }
    }

    async fn give_up(&self, connection: Connection, mut error: Error) -> Box<Unopened> {
        connection.adopt();
        if matches!(error.failure, Failure::Timeout(_)) && self.answers_with_stray_output(&connection).await {
            error.failure = Failure::Unreadable;
        }
        let mut ending = connection.close().await;
        if let Some(failure) = ending.process.as_mut().and_then(|process| process.start_failure.take()) {
            error = Failure::NotStarted(failure).into();
        }
        Box::new(Unopened { error, ending })
    }

    /// Whether the server prints when it is asked something, and only then.
    async fn answers_with_stray_output(&self, connection: &Connection) -> bool {
        let strays = || connection.exchange.record().strays;
        let before = strays();
        if before == 0 || !matches!(connection.link, Link::Stdio(_)) {
            return false;
        }
        sleep(ECHO_WAIT).await;
        let was_quiet = strays() == before;
        let _ping = connection.start(self.dialect.tentative(connection, "ping", Value::Null));
        sleep(ECHO_WAIT).await;
        was_quiet && strays() > before
    }
}

/// Whether `initialize`, or a fresh process, would fare no better.
fn is_final(failure: &Failure) -> bool {
    match failure {
        Failure::Unreachable { cause, .. } => *cause != NetworkCause::Refused,
        Failure::Http(refusal) => refusal.wants_credentials() || refusal.is_unavailable(),
        Failure::Timeout(_) | Failure::OverLimit(_) | Failure::NotSpoken(_) | Failure::Denied(_) => true,
        _ => false,
    }
}

fn discovered(reply: &Reply) -> Hello {
    let result = reply.result();
    let named = result["supportedVersions"].as_array().map_or(&[][..], Vec::as_slice);
    Hello {
        revisions: Revision::ALL
            .into_iter()
            .filter(|revision| named.contains(&revision.as_str().into()))
            .collect(),
        capabilities: result["capabilities"].clone(),
        server_info: result["_meta"][meta::SERVER_INFO].clone(),
        instructions: result["instructions"].clone(),
        ..Hello::default()
    }
}

fn rejected_discovery(reply: Reply) -> Error {
    Error { failure: Failure::Rejected(reply.into()), request: Sent::named("server/discover") }
}
