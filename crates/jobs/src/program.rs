//! Running a program of the user's to its end, without a shell and within a time.

use std::{path::Path, process::Stdio, time::Duration};

use seatrial_wire::text;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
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

/// Ends the program's whole group, unless the program has ended by itself.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0 {
            // SAFETY: it takes no pointer, and the leader has not been reaped, so the id is still ours.
            unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
        }
    }
}

/// `words` is not empty. A program with a path is relative to `folder`.
pub async fn run(words: &[String], folder: Option<&Path>, input: &[u8], allowed: Duration) -> Ran {
    let in_folder = folder.filter(|_| words[0].contains('/')).map(|folder| folder.join(&words[0]));
    let mut command = Command::new(in_folder.unwrap_or_else(|| words[0].as_str().into()));
    command
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    #[cfg(unix)]
    command.process_group(0);
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return Ran { outcome: Err(format!("did not start: {error}")), log: Vec::new() },
    };
    let (mut group, mut out, mut log) = (Group(child.id()), Vec::new(), Vec::new());
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let status = {
        let feeding = async { stdin?.write_all(input).await.ok() };
        let mut piping =
            std::pin::pin!(async { tokio::join!(feeding, drain(stdout, &mut out), drain(stderr, &mut log)) });
        let ending = async {
            tokio::select! {
                status = child.wait() => (status, timeout(LAST_OUTPUT, &mut piping).await).0,
                _ = &mut piping => child.wait().await,
            }
        };
        timeout(allowed, ending).await
    };
    group.0.take_if(|_| status.is_ok());
    let outcome = match status {
        Ok(Ok(status)) if status.success() => Ok(text::decode(&out)),
        Ok(Ok(status)) => Err(format!("failed ({status})")),
        Ok(Err(error)) => Err(format!("failed: {error}")),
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
