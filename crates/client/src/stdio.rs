//! The stdio transport.

use std::{mem, sync::Arc, time::Duration};

use parking_lot::Mutex;
use seatrial_wire::{
    Direction, Flaw, Frame, Message, Payload,
    lines::{LineDecoder, could_be_from_server},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream},
    sync::Notify,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    error::Failure,
    exchange::Exchange,
    process::{Process, Status},
};

/// Then their callers get to send again, so that the server has work while we read the rest.
const REPLIES_A_TURN: usize = 32;
const READ_SIZE: usize = 64 << 10;
/// Unwritten bytes beyond which requests and answers wait, so that a server that does not read cannot fill memory.
const BACKLOG: usize = 1 << 20;
/// How long a whole message may lack its newline before it is used without one.
const NEWLINE_PATIENCE: Duration = Duration::from_secs(1);
/// The same, once the server has shown that it sends none.
const NO_NEWLINE_PATIENCE: Duration = Duration::from_millis(10);
/// After the process ends, for its last output to be read while a child holds the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// For what is queued to be written before stdin closes.
const FLUSH: Duration = Duration::from_millis(500);

pub(crate) struct Stdio {
    exchange: Arc<Exchange>,
    outbox: Mutex<Outbox>,
    filled: Notify,
    emptied: Notify,
    writer: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Outbox {
    bytes: Vec<u8>,
    closed: bool,
    written: usize,
    /// A second handle on the pipe, for asking how much of it is unread.
    #[cfg(target_os = "linux")]
    gauge: Option<std::os::fd::OwnedFd>,
}

impl Stdio {
    fn new(exchange: &Arc<Exchange>) -> Arc<Self> {
        Arc::new(Self {
            exchange: exchange.clone(),
            outbox: Mutex::default(),
            filled: Notify::new(),
            emptied: Notify::new(),
            writer: Mutex::default(),
        })
    }

    /// The reader ends when the task that is returned is dropped.
    pub fn over(
        stream: DuplexStream,
        exchange: &Arc<Exchange>,
        max_message_bytes: usize,
    ) -> (Arc<Self>, AbortOnDropHandle<()>) {
        let (stdio, (output, input)) = (Self::new(exchange), tokio::io::split(stream));
        *stdio.writer.lock() = Some(tokio::spawn(stdio.clone().write_all(input)));
        let reader = tokio::spawn(read_all(output, exchange.clone(), LineDecoder::new(max_message_bytes)));
        (stdio, AbortOnDropHandle::new(reader))
    }

    pub fn attach(process: &mut Process, exchange: &Arc<Exchange>, max_message_bytes: usize) -> Arc<Self> {
        let stdio = Self::new(exchange);
        if let Some((stdin, stdout)) = process.take_pipes() {
            #[cfg(target_os = "linux")]
            {
                stdio.outbox.lock().gauge = std::os::fd::AsFd::as_fd(&stdin).try_clone_to_owned().ok();
            }
            *stdio.writer.lock() = Some(tokio::spawn(stdio.clone().write_all(stdin)));
            process.drain_with(read_all(stdout, exchange.clone(), LineDecoder::new(max_message_bytes)));
            tokio::spawn(end_with_process(process.status(), exchange.clone()));
        }
        stdio
    }

    pub fn send(&self, payload: Payload) {
        let mut outbox = self.outbox.lock();
        if !outbox.closed {
            outbox.bytes.extend_from_slice(&payload.bytes);
            outbox.bytes.push(b'\n');
            self.exchange.observe(&Frame::new(Direction::ToServer, payload, None));
            self.filled.notify_one();
        }
    }

    pub fn is_full(&self) -> bool {
        self.outbox.lock().bytes.len() >= BACKLOG
    }

    pub async fn room(&self) {
        loop {
            let emptied = self.emptied.notified();
            if !self.is_full() {
                return;
            }
            emptied.await;
        }
    }

    /// How many bytes of its input the server has read, and how many wait for it. `None` where the system cannot tell.
    pub fn input_read_and_unread(&self) -> Option<(usize, usize)> {
        #[cfg(target_os = "linux")]
        {
            use std::os::fd::AsRawFd;
            let outbox = self.outbox.lock();
            let mut unread: libc::c_int = 0;
            // SAFETY: the descriptor is open, and FIONREAD writes one int.
            let status =
                unsafe { libc::ioctl(outbox.gauge.as_ref()?.as_raw_fd(), libc::FIONREAD, &mut unread) };
            (status == 0).then_some((outbox.written.saturating_sub(unread as usize), unread as usize))
        }
        #[cfg(not(target_os = "linux"))]
        None
    }

    pub async fn close(&self) {
        {
            let mut outbox = self.outbox.lock();
            *outbox = Outbox { bytes: mem::take(&mut outbox.bytes), closed: true, ..Outbox::default() };
        }
        self.filled.notify_one();
        let writer = self.writer.lock().take();
        if let Some(mut writer) = writer
            && timeout(FLUSH, &mut writer).await.is_err()
        {
            writer.abort();
        }
    }

    async fn write_all(self: Arc<Self>, mut stdin: impl AsyncWrite + Unpin) {
        let mut batch = Vec::new();
        loop {
            self.filled.notified().await;
            let closed = {
                let mut outbox = self.outbox.lock();
                mem::swap(&mut outbox.bytes, &mut batch);
                outbox.closed
            };
            self.emptied.notify_waiters();
            // A server that has closed its stdin shows itself by ending or by not answering.
            let _ = stdin.write_all(&batch).await;
            let _ = stdin.flush().await;
            self.outbox.lock().written += batch.len();
            batch.clear();
            batch.shrink_to(BACKLOG);
            if closed {
                let _ = stdin.shutdown().await;
                return;
            }
        }
    }
}

async fn read_all(mut stdout: impl AsyncRead + Unpin, exchange: Arc<Exchange>, mut decoder: LineDecoder) {
    let (mut chunk, mut payloads) = (Vec::with_capacity(READ_SIZE), Vec::new());
    let (mut patience, mut open, mut echoes) = (NEWLINE_PATIENCE, true, false);
    while open {
        chunk.clear();
        let read = stdout.read_buf(&mut chunk);
        match if decoder.is_waiting() { timeout(patience, read).await } else { Ok(read.await) } {
            Ok(Ok(1..)) => decoder.push(&chunk, &mut payloads),
            Ok(_) => {
                decoder.finish(&mut payloads);
                open = false;
            }
            Err(_) => decoder.give_up_waiting(&mut payloads),
        }
        for (mut payload, number) in payloads.drain(..).zip(1_usize..) {
            if payload.json.as_ref().is_some_and(|json| is_echo(Message(json), echoes)) {
                (payload.json, payload.flaw, echoes) = (None, Some(Flaw::Echo), true);
            }
            if payload.flaw == Some(Flaw::Unterminated) {
                patience = NO_NEWLINE_PATIENCE;
            }
            exchange.receive(Frame::new(Direction::FromServer, payload, None)).await;
            if number.is_multiple_of(REPLIES_A_TURN) {
                tokio::task::yield_now().await;
            }
        }
        if chunk.len() > READ_SIZE / 4 {
            // A flood must not starve the timers.
            tokio::task::yield_now().await;
        }
    }
    exchange.end(Failure::Gone);
}

/// Whether this is our own message, printed by a server that logs its input to stdout.
fn is_echo(message: Message<'_>, has_echoed: bool) -> bool {
    let method = message.method();
    let is_only_ours = matches!(method, "initialize" | "server/discover" | "notifications/initialized");
    is_only_ours || has_echoed && !method.is_empty() && !could_be_from_server(message)
}

/// The end of stdout is not enough to go by, because a child may hold the pipe open.
async fn end_with_process(mut status: Status, exchange: Arc<Exchange>) {
    let succeeded = status.exited().await.is_some_and(|exit| exit.is_success());
    if succeeded && exchange.record().responses == 0 {
        status.hand_over().await;
    }
    sleep(LAST_WORDS).await;
    exchange.end(Failure::Gone);
}
