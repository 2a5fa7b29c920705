//! A stdio server whose pipes somebody else works.

use seatrial_wire::Transport;
use tokio::{
    process::{ChildStdin, ChildStdout},
    sync::oneshot,
    task::JoinHandle,
};

use crate::{
    client::Server,
    connection::{Ending, LAST_BREATH},
    error::{Failure, StartFailure},
    process::{Process, Status},
    target::Slots,
    watch::Watch,
};

/// Dropping it stops the server.
pub struct Piped {
    status: Status,
    /// Says whether the server seems to have gone by itself.
    signal: oneshot::Sender<bool>,
    closer: JoinHandle<Ending>,
}

impl Server {
    /// Its stderr goes to the watch.
    pub fn pipe(&self, watch: &Watch) -> Result<(Piped, ChildStdin, ChildStdout), Failure> {
        let not_started = |why: String| Failure::NotStarted(StartFailure::Other(why));
        let launch = self.target.launch.as_ref().ok_or_else(|| not_started("it has no command".into()))?;
        let slots = Slots::reserve(&self.target)
            .map_err(|error| not_started(format!("no port or folder for it: {error}")))?;
        let mut process =
            Process::start(self, launch, slots, &watch.exchange).map_err(Failure::NotStarted)?;
        let (pipes, status, stopping) =
            (process.take_pipes(), process.status(), self.client.stopping.clone());
        let (signal, signalled) = oneshot::channel();
        let closer = self.client.closers.spawn(async move {
            let seems_gone = stopping.run_until_cancelled(signalled).await == Some(Ok(true));
            let died = seems_gone && process.await_exit(LAST_BREATH).await;
            let process = Some(process.stop(died, false).await);
            Ending { transport: Some(Transport::Stdio), process, ..Ending::default() }
        });
        let (stdin, stdout) = pipes.ok_or_else(|| not_started("it has no pipes".into()))?;
        Ok((Piped { status, signal, closer }, stdin, stdout))
    }
}

impl Piped {
    /// Resolves when the server ends, even if a child still holds its stdout. A launcher ends with what it started.
    pub async fn ended(&self, watch: &Watch) {
        let mut status = self.status.clone();
        if status.exited().await.is_some_and(|exit| exit.is_success()) && watch.course().responses == 0 {
            status.hand_over().await;
        }
    }

    /// Its stdin has to be dropped first. The error is why it never started.
    pub async fn stop(self, watch: &Watch, seems_gone: bool) -> Result<Ending, Failure> {
        let _ = self.signal.send(seems_gone);
        let mut ending = self.closer.await.unwrap_or_default();
        ending.answered = watch.course().responses > 0;
        watch.note_exit(ending.process.as_ref().and_then(|process| process.exit));
        match ending.process.as_mut().and_then(|process| process.start_failure.take()) {
            Some(why) => Err(Failure::NotStarted(why)),
            None => Ok(ending),
        }
    }
}
