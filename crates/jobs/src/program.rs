//! Running a program of the user's to its end, without a shell and within a time.

use std::{path::Path, time::Duration};

use seatrial_client::{Launch, process::Foreground};
use seatrial_wire::text;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

const MAX_OUTPUT: usize = 64 << 10;
/// For its output to end after it has exited. An agent that it started may keep the pipes open.
const LAST_OUTPUT: Duration = Duration::from_millis(200);
const LOG_LINES: usize = 5;

pub struct Ran {
    /// What it printed, or how it failed, in words that follow its name.
    pub outcome: Result<String, String>,
    /// The end of its stderr.
    pub log: Vec<String>,
}

/// `words` is not empty. A program with a path is relative to `folder`.
pub async fn run(words: &[String], folder: Option<&Path>, input: &[u8], allowed: Duration) -> Ran {
    let launch = Launch {
        program: words[0].as_str().into(),
        args: words[1..].iter().map(|word| word.as_str().into()).collect(),
        inherited: std::env::vars_os().collect(),
        env: Vec::new(),
        cwd: folder.map(|folder| folder.to_string_lossy().as_ref().into()),
        keep_children: false,
    };
    let mut child = match Foreground::start_piped(&launch) {
        Ok(child) => child,
        Err(why) => return Ran { outcome: Err(format!("did not start: {why}")), log: Vec::new() },
    };
    let ((stdin, stdout, stderr), mut out, mut log) = (child.take_pipes(), Vec::new(), Vec::new());
    let status = {
        let feeding = async { stdin?.write_all(input).await.ok() };
        let mut piping =
            std::pin::pin!(async { tokio::join!(feeding, drain(stdout, &mut out), drain(stderr, &mut log)) });
        let ending = async {
            tokio::select! {
                status = child.exited() => (status, timeout(LAST_OUTPUT, &mut piping).await).0,
                _ = &mut piping => child.exited().await,
            }
        };
        timeout(allowed, ending).await
    };
    match status {
        Ok(_) => child.release(LAST_OUTPUT).await,
        Err(_) => child.stop(LAST_OUTPUT).await,
    }
    let outcome = match status {
        Ok(Ok(status)) if status.is_success() => Ok(text::decode(&out)),
        Ok(Ok(status)) => Err(format!("failed ({status})")),
        Ok(Err(why)) => Err(format!("did not start: {why}")),
        Err(_) => Err(format!("did not end within {}", text::duration(allowed))),
    };
    let log: Vec<_> = text::decode(&log).lines().map(|line| text::clip(line, 300).into_owned()).collect();
    Ran { outcome, log: log[log.len().saturating_sub(LOG_LINES)..].to_vec() }
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let (Some(mut pipe), mut chunk) = (pipe, vec![0; 4096]) else { return };
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        kept.extend(chunk[..length].iter().take(MAX_OUTPUT.saturating_sub(kept.len())));
    }
}
