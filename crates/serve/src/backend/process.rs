//! A stdio server behind the proxy.

use std::{
    io,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures_util::FutureExt;
use seatrial_client::{Ending, Failure, Piped};
use seatrial_engine::diagnosis::{death, judge_ending, last_words};
use seatrial_rules::catalogue as rule;
use seatrial_wire::{Direction, Flaw, Payload, lines::LineDecoder};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    process::{ChildStdin, ChildStdout},
    time::timeout,
};

use crate::{
    channel::{Down, Far, excuse, out_of_time},
    stage::{Stage, Watched},
};

pub(crate) const READ_SIZE: usize = 64 << 10;
/// For the client's last messages to be written before stdin closes.
const FLUSH: Duration = Duration::from_millis(500);
/// For the server's last messages to reach the client. A daemon that was spared may hold the pipe for ever.
const LAST_WORDS: Duration = Duration::from_secs(5);
const LAST_WORDS_OF_DAEMON: Duration = Duration::from_millis(200);

pub(super) async fn converse(stage: Arc<Stage>, Far { mut up, down, left, watch }: Far) {
    let Some((piped, mut stdin, stdout)) = start(&stage, &watch) else { return };
    let writing = async {
        while let Some(payload) = up.recv().await {
            // A server that has closed its stdin shows itself by ending or by not answering.
            let line = as_line(&payload);
            let _ = write_while(&mut stdin, &line, || drop(watch.pass(Direction::ToServer, payload))).await;
        }
        drop(stdin);
    };
    let writing = async {
        tokio::select! {
            () = writing => {}
            () = out_of_time(&stage, &left, FLUSH) => {}
        }
    };
    let reading = async {
        let mut lines = Lines::new(stdout, LineDecoder::new(stage.limits().max_message_bytes));
        while let Some(payload) = lines.next().await {
            let payload = watch.pass(Direction::FromServer, payload);
            let payload = match (&payload.flaw, payload.guess_response_id()) {
                (Some(flaw @ Flaw::OverLimit(_)), Some(id)) => {
                    excuse(Some(&id), &format!("the reply {flaw}"))
                }
                (Some(Flaw::OverLimit(_)), None) => continue,
                _ => payload,
            };
            let _ = down.send(Down::Message(payload, None)).await;
        }
    };
    supervise(&stage, &watch, piped, writing, reading).await;
}

pub(crate) fn start(stage: &Stage, watch: &Watched) -> Option<(Piped, ChildStdin, ChildStdout)> {
    stage
        .server
        .pipe(watch)
        .map_err(|failure| stage.diagnose(failure, &watch.course(), &Ending::default()))
        .ok()
}

/// Runs both directions until either side is done, and then stops the server. `writing` owns its stdin.
pub(crate) async fn supervise(
    stage: &Stage,
    watch: &Watched,
    piped: Piped,
    writing: impl Future<Output = ()>,
    reading: impl Future<Output = ()>,
) {
    let mut reading = pin!(reading.fuse());
    let (mut is_read, mut seems_gone) = (false, true);
    tokio::select! {
        () = writing => seems_gone = false,
        () = stage.ending.cancelled() => seems_gone = false,
        () = &mut reading => is_read = true,
        () = piped.ended(watch) => {}
    }
    watch.is_stopping.store(!seems_gone, Relaxed);
    let mut stopping = pin!(piped.stop(watch, seems_gone));
    let stopped = loop {
        tokio::select! {
            stopped = &mut stopping => break stopped,
            () = &mut reading => is_read = true,
        }
    };
    if !is_read {
        let spares_daemon = stage.server.target.launch.as_ref().is_some_and(|launch| launch.keep_children);
        let patience = if spares_daemon { LAST_WORDS_OF_DAEMON } else { LAST_WORDS };
        stage.ending.run_until_cancelled(timeout(patience, reading)).await;
    }
    let course = watch.course();
    match stopped {
        Err(failure) => stage.diagnose(failure, &course, &Ending::default()),
        Ok(ending) if seems_gone && course.ends_in_garbage => {
            let said =
                format!("the server {} after the client sent a line that is no message", death(&ending));
            stage.add(rule::DIES_ON_BAD_INPUT.finding(said).about("stdin").showing_all(last_words(&ending)));
        }
        Ok(ending) if seems_gone && (course.pending.is_some() || course.responses == 0) => {
            stage.diagnose(Failure::Gone, &course, &ending)
        }
        Ok(ending) => judge_ending(&ending, stage.limits().stop_timeout)
            .into_iter()
            .for_each(|finding| stage.add(finding)),
    }
}

/// The other side gets to work during `observe`, but cannot be heard from before that is done.
pub(crate) async fn write_while(
    to: &mut (impl AsyncWrite + Unpin),
    bytes: &[u8],
    observe: impl FnOnce(),
) -> io::Result<()> {
    let written = to.write(bytes).now_or_never().and_then(Result::ok).unwrap_or(0);
    observe();
    to.write_all(&bytes[written..]).await?;
    to.flush().await
}

/// Line breaks in JSON are only white space.
pub(crate) fn as_line(payload: &Payload) -> Vec<u8> {
    let mut line = Vec::with_capacity(payload.bytes.len() + 1);
    line.extend(payload.bytes.iter().map(|byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { *byte }));
    line.push(b'\n');
    line
}

pub(crate) struct Lines<R> {
    reader: Option<R>,
    decoder: LineDecoder,
    chunk: Vec<u8>,
    /// The last first.
    ready: Vec<Payload>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, decoder: LineDecoder) -> Self {
        Self { reader: Some(reader), decoder, chunk: Vec::with_capacity(READ_SIZE), ready: Vec::new() }
    }

    pub async fn next(&mut self) -> Option<Payload> {
        while self.ready.is_empty() {
            self.chunk.clear();
            match self.reader.as_mut()?.read_buf(&mut self.chunk).await {
                Ok(1..) => self.decoder.push(&self.chunk, &mut self.ready),
                _ => {
                    self.decoder.finish(&mut self.ready);
                    self.reader = None;
                }
            }
            self.ready.reverse();
        }
        self.ready.pop()
    }
}
