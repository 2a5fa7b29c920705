//! One conversation with a server, from starting its process to seeing it gone.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{StreamExt, stream};
use seatrial_wire::{
    Closing, Message, Observer, Payload, Transport,
    message::{self, code},
};
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

use crate::{
    client::Server,
    error::{Failure, StartFailure},
    exchange::Exchange,
    host::Host,
    http::{Access, Http},
    in_memory::InMemory,
    pending::{Budget, Pending, Request},
    process::{Gauge, Process, ProcessEnding, Status},
    stdio::Stdio,
    target::Slots,
};

/// Requests from the server that are worked on at once.
const CONCURRENT_ANSWERS: usize = 16;
/// For a process that has closed its stdout to finish dying.
pub(crate) const LAST_BREATH: Duration = Duration::from_millis(500);
const LISTEN_POLL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) enum Link {
    Stdio(Arc<Stdio>),
    Http(Arc<Http>),
}

impl Link {
    fn transport(&self) -> Transport {
        match self {
            Self::Stdio(_) => Transport::Stdio,
            Self::Http(http) => http.transport(),
        }
    }

    /// Sends a notification or response. Over HTTP it waits, within the timeout, for the POST to be accepted.
    pub async fn send(
        &self,
        payload: Payload,
        stateless_headers: Option<Vec<(String, String)>>,
    ) -> Result<(), Failure> {
        match self {
            Self::Stdio(stdio) => {
                stdio.send(payload);
                Ok(())
            }
            Self::Http(http) => http.one_way(payload, stateless_headers).await,
        }
    }

    pub fn send_soon(&self, payload: Payload) {
        match self {
            Self::Stdio(stdio) => stdio.send(payload),
            Self::Http(http) => http.one_way_soon(payload),
        }
    }
}

/// How a connection ended.
#[derive(Clone, Debug, Default)]
pub struct Ending {
    /// `None` if no connection came about.
    pub transport: Option<Transport>,
    pub process: Option<ProcessEnding>,
    /// Whether any response came while the connection was open.
    pub answered: bool,
    /// Something came that may have been a response, but could not be read.
    pub garbled: bool,
    /// Responses that never came while we waited arrived once stdin was closed: they had sat in a buffer.
    pub answered_on_exit: bool,
    /// The first output that was not a message.
    pub stray_output: Vec<String>,
    /// What a server in memory panicked with.
    pub panic: Option<String>,
}

/// Closes itself in the background when dropped.
pub(crate) struct Connection {
    pub exchange: Arc<Exchange>,
    pub link: Link,
    pub process: Option<Status>,
    pub gauge: Option<Gauge>,
    pub tmp: Option<PathBuf>,
    /// Until this is set, the connection only serves to find out the server's era.
    adopted: Arc<AtomicBool>,
    close_signal: DropGuard,
    closer: JoinHandle<Ending>,
}

impl Connection {
    /// Never waits, so that a process cannot be left without its closer.
    pub fn open(
        server: &Server,
        host: Arc<dyn Host>,
        observer: Option<&Arc<dyn Observer>>,
    ) -> Result<Self, Failure> {
        let (target, client) = (&server.target, &server.client);
        let not_started = |why: String| Failure::NotStarted(StartFailure::Other(why));
        let slots = Slots::reserve(target)
            .map_err(|error| not_started(format!("no port or folder for it: {error}")))?;
        let (exchange, questions) = Exchange::new(client.taps(target, observer), host);
        let http = target.url.as_ref().map(|url| Http::new(server, url, &slots, &exchange)).transpose()?;
        if let Some(http) = http.as_ref().filter(|_| target.launch.is_some()) {
            http.check_port_is_free()?;
        }
        let tmp = slots.tmp_path();
        let (started, slots) = match &target.launch {
            Some(launch) => (Some(Process::start(server, launch, slots, &exchange)), None),
            None => (None, Some(slots)),
        };
        let mut process = started.transpose().map_err(Failure::NotStarted)?;
        let mut tasks = None;
        let link = match (http, &mut process) {
            (Some(http), process) => {
                if let Some(process) = process {
                    process.serve_http(&exchange);
                }
                Link::Http(http)
            }
            (None, Some(process)) => {
                Link::Stdio(Stdio::attach(process, &exchange, target.limits.max_message_bytes))
            }
            (None, None) if let Some((stream, server)) = target.in_memory.as_ref().map(InMemory::start) => {
                let (stdio, reader) = Stdio::over(stream, &exchange, target.limits.max_message_bytes);
                tasks = Some([server, reader]);
                Link::Stdio(stdio)
            }
            (None, None) => return Err(not_started("it has neither a command nor a URL".into())),
        };
        let (signal, adopted) = (client.stopping.child_token(), Arc::new(AtomicBool::new(false)));
        let (status, gauge) =
            (process.as_ref().map(Process::status), process.as_ref().and_then(Process::gauge));
        let closer = Closer {
            exchange: exchange.clone(),
            link: link.clone(),
            process,
            adopted: adopted.clone(),
            _slots: slots,
            tasks,
        };
        let closer = client.closers.spawn(closer.run(questions, signal.clone()));
        Ok(Self {
            exchange,
            link,
            process: status,
            gauge,
            tmp,
            adopted,
            close_signal: signal.drop_guard(),
            closer,
        })
    }

    pub fn start(&self, request: Request) -> Pending {
        Pending::send(&self.exchange, &self.link, request)
    }

    /// Sends a request whose answer is of no interest, from where nothing can be awaited.
    pub fn send_and_forget(&self, request: Request) {
        self.exchange.abandon(&request.id, false);
        match &self.link {
            Link::Stdio(stdio) => stdio.send(request.payload),
            Link::Http(http) => http.request_soon(request),
        }
    }

    pub fn transport(&self) -> Transport {
        self.link.transport()
    }

    /// Waits until the URL accepts connections, or the process that should serve it has ended.
    pub async fn await_listening(&self, budget: &Budget) -> Result<(), Failure> {
        let Link::Http(http) = &self.link else { return Ok(()) };
        let listening = async {
            while !http.is_answering().await {
                if self.exchange.has_ended() {
                    return Err(Failure::Gone);
                }
                tokio::time::sleep(LISTEN_POLL).await;
            }
            Ok(())
        };
        let not_listening = Failure::NotListening { address: http.address(), waited: budget.allowed };
        tokio::time::timeout(budget.left(&self.exchange), listening).await.unwrap_or(Err(not_listening))
    }

    pub fn url(&self) -> Option<&str> {
        match &self.link {
            Link::Http(http) => Some(http.url()),
            Link::Stdio(_) => None,
        }
    }

    pub fn access(&self) -> Option<&Access> {
        match &self.link {
            Link::Http(http) => Some(http.access()),
            Link::Stdio(_) => None,
        }
    }

    /// From now on, what happens on the connection counts.
    pub fn adopt(&self) {
        self.adopted.store(true, Ordering::Relaxed);
    }

    pub async fn close(self) -> Ending {
        drop(self.close_signal);
        self.closer.await.unwrap_or_default()
    }
}

/// Answers the server's requests for as long as the connection is open, then closes it.
struct Closer {
    exchange: Arc<Exchange>,
    link: Link,
    process: Option<Process>,
    adopted: Arc<AtomicBool>,
    /// Where there is no process to hold them.
    _slots: Option<Slots>,
    /// Of a server in memory: itself, and what reads its output.
    tasks: Option<[AbortOnDropHandle<()>; 2]>,
}

impl Closer {
    async fn run(mut self, mut questions: mpsc::Receiver<Value>, close: CancellationToken) -> Ending {
        let answering = stream::poll_fn(move |context| questions.poll_recv(context))
            .for_each_concurrent(CONCURRENT_ANSWERS, |question| answer(&self.exchange, &self.link, question));
        // Biased, so that a question that has arrived gets its answer before stdin closes.
        tokio::select! {
            biased;
            () = answering => {}
            () = close.cancelled() => {}
        }
        let (before, dismissed) = (self.exchange.record(), !self.adopted.load(Ordering::Relaxed));
        let mut may_be_dying = self.exchange.has_ended() || before.lost_connection;
        if let Link::Http(http) = &self.link {
            may_be_dying |= http.close().await.is_err();
        }
        if let Some(process) = self.process.as_mut().filter(|_| may_be_dying) {
            process.await_exit(LAST_BREATH).await;
        }
        let died = self.process.as_ref().is_some_and(Process::has_died);
        if let Link::Stdio(stdio) = &self.link {
            stdio.close().await;
        }
        // A server that is still busy with a request has a reason not to exit.
        let idle = !dismissed && before.responses > 0 && before.abandoned == 0;
        let process = match self.process {
            Some(process) => Some(process.stop(died, idle).await),
            None => None,
        };
        let panic = match &mut self.tasks {
            Some([server, _]) => crate::in_memory::panic_of(server).await,
            None => None,
        };
        self.exchange.end(Failure::Gone);
        let exit = process.as_ref().and_then(|ending| ending.exit).map(|exit| exit.to_string());
        let closing = Closing { exit, dismissed };
        self.exchange.tell_taps(|tap| tap.closed(&closing));
        let after = self.exchange.record();
        Ending {
            transport: Some(self.link.transport()),
            process,
            answered: before.responses > 0,
            garbled: before.doubts > 0,
            answered_on_exit: after.responses > before.responses,
            stray_output: after.first_strays,
            panic,
        }
    }
}

async fn answer(exchange: &Exchange, link: &Link, question: Value) {
    let (id, request) = (&question["id"], Message(&question));
    let response = match request.method() {
        "ping" => message::result_response(id, json!({})),
        method if !exchange.host.offers().covers(method) => {
            message::error_response(id, code::METHOD_NOT_FOUND, "Method not found")
        }
        method => match exchange.ask_host(method, request.params()).await {
            Ok(result) => message::result_response(id, result),
            Err(why) => message::error_response(id, code::INTERNAL, &why),
        },
    };
    // If this fails, so will the request that the server is working on.
    let _ = link.send(Payload::of(response), None).await;
    if let Link::Stdio(stdio) = link {
        stdio.room().await;
    }
}
