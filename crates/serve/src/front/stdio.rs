//! The client on our stdin and stdout.

use std::{io, sync::Arc};

use futures_util::FutureExt;
use seatrial_jobs::faults::Effect;
use seatrial_wire::{Direction, Flaw, json::DEFAULT_MAX_BYTES, lines::LineDecoder};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::own_pipes::{Input, Output, OwnPipes, reader_has_gone};
use crate::{
    backend::{
        Backend,
        process::{self, Lines, READ_SIZE, as_line, write_while},
    },
    channel::{Down, Near},
    stage::{Stage, Watched},
};

pub(super) async fn serve(stage: &Arc<Stage>, backend: Backend) {
    let (mut pipes, ending) = (OwnPipes::default(), stage.ending.clone());
    let (input, output) = pipes.take();
    stage.spawn(reader_has_gone().map(move |()| ending.cancel()));
    match backend {
        Backend::Process if stage.chaos.is_idle() => splice(stage, input, output).await,
        backend => {
            let relaying = relay(stage, backend.open(stage, Vec::new()), input, output);
            stage.ending.run_until_cancelled(relaying).await.unwrap_or_default();
        }
    }
}

/// Every byte goes through as it is and as it comes.
async fn splice(stage: &Arc<Stage>, input: Input, output: Output) {
    let (watch, most) = (stage.watch(true), stage.limits().max_message_bytes);
    let Some((piped, stdin, stdout)) = process::start(stage, &watch) else { return };
    let writing =
        copy(input, stdin, LineDecoder::plain(most_from_client(stage)), Direction::ToServer, &watch);
    let reading = copy(stdout, output, LineDecoder::new(most), Direction::FromServer, &watch);
    process::supervise(stage, &watch, piped, writing, reading).await;
}

/// It reads to the end even if nothing can be written, so that neither side is left blocked.
async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut decoder: LineDecoder,
    direction: Direction,
    watch: &Watched,
) {
    let (mut chunk, mut payloads) = (Vec::with_capacity(READ_SIZE), Vec::new());
    while let Ok(1..) = from.read_buf(&mut chunk).await {
        let observe = || {
            decoder.push(&chunk, &mut payloads);
            payloads.drain(..).for_each(|payload| drop(watch.pass(direction, payload)));
        };
        let _ = write_while(&mut to, &chunk, observe).await;
        chunk.clear();
    }
    decoder.finish(&mut payloads);
    payloads.into_iter().for_each(|payload| drop(watch.pass(direction, payload)));
}

async fn write(to: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).await?;
    to.flush().await
}

async fn relay(stage: &Stage, Near { up, mut down, left, .. }: Near, input: Input, mut output: Output) {
    let reading = async move {
        let mut lines = Lines::new(input, LineDecoder::plain(most_from_client(stage)));
        while let Some(payload) = lines.next().await {
            match &payload.flaw {
                Some(flaw @ Flaw::OverLimit(_)) => {
                    stage.say(&format!("a message from the client {flaw}, and was dropped"))
                }
                _ => drop(up.send(payload).await),
            }
        }
        drop((up, left.drop_guard()));
        std::future::pending().await
    };
    let writing = async {
        loop {
            let payloads = match down.recv().await? {
                Down::Message(payload, _) | Down::Instead(_, Effect::Status { error: payload, .. }) => {
                    vec![payload]
                }
                Down::Instead(_, Effect::Send(payloads)) => payloads,
                Down::Instead(_, Effect::Disconnect) => return Some(()),
            };
            for payload in payloads {
                write(&mut output, &as_line(&payload)).await.ok()?;
            }
        }
    };
    tokio::select! {
        () = reading => {}
        _ = writing => {}
    }
}

/// `--max-message-size` is about the server, so it can only raise this.
fn most_from_client(stage: &Stage) -> usize {
    stage.limits().max_message_bytes.max(DEFAULT_MAX_BYTES)
}
