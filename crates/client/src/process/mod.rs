//! Starting a server's process, and making sure that its whole tree ends.

#[cfg(unix)]
mod census;
mod foreground;
mod gauge;
#[cfg(unix)]
mod group;
#[cfg(windows)]
mod job;
#[cfg(unix)]
pub mod keeper;
#[cfg(unix)]
mod kept;
mod log;
mod plan;
mod stop;
mod tree;

use std::{path::PathBuf, sync::Arc, time::Duration};

use seatrial_wire::Tap;
use tokio::{
    process::{ChildStdin, ChildStdout},
    task::JoinSet,
};

pub use self::{
    foreground::Foreground,
    gauge::{Gauge, allow_many_sockets},
    stop::ProcessEnding,
    tree::{Exit, Survivor},
};
use self::{log::Log, plan::Plan, tree::Tree};
pub(crate) use self::{stop::Habits, tree::Status};
use crate::{
    client::Server,
    error::{Failure, StartFailure},
    exchange::Exchange,
    target::{Launch, Slots},
};

/// What stands between us and a server's process. On Windows it is a job object either way.
#[derive(Clone, Debug)]
pub enum Supervision {
    /// This program, started again. Its `main` must begin with `keeper::run_if_asked`.
    Keeper(PathBuf),
    /// Only a process group, which neither holds a child that leaves it nor outlives a SIGKILL of ours.
    Group,
}

impl Supervision {
    pub fn by_this_program() -> Self {
        // The link still works after the file has been replaced by an upgrade.
        let link = PathBuf::from("/proc/self/exe");
        let program = if link.exists() { Ok(link) } else { std::env::current_exe() };
        program.map_or(Self::Group, Self::Keeper)
    }
}

pub(crate) struct Process {
    tree: Tree,
    plan: Plan,
    habits: Arc<Habits>,
    stop_timeout: Duration,
    speaks_stdio: bool,
    log: Log,
    readers: JoinSet<()>,
    slots: Slots,
}

impl Process {
    pub fn start(
        server: &Server,
        launch: &Launch,
        slots: Slots,
        exchange: &Arc<Exchange>,
    ) -> Result<Self, StartFailure> {
        let plan = Plan::new(launch, &slots)?;
        let tree = Tree::spawn(&server.client.supervision, &plan).map_err(|error| plan.explain(&error))?;
        let mut process = Self {
            tree,
            plan,
            habits: server.habits.clone(),
            stop_timeout: server.target.limits.stop_timeout,
            speaks_stdio: server.target.url.is_none(),
            log: Log::default(),
            readers: JoinSet::new(),
            slots,
        };
        if let Some(stderr) = process.tree.stderr.take() {
            process.log_all(stderr, exchange);
        }
        Ok(process)
    }

    pub fn status(&self) -> Status {
        self.tree.status.clone()
    }

    /// `None` for a server in a container, whose processes are not ours, and where there is no `/proc`.
    pub fn gauge(&self) -> Option<Gauge> {
        #[cfg(target_os = "linux")]
        return self.tree.root.filter(|_| !self.plan.runs_container()).map(Gauge);
        #[cfg(not(target_os = "linux"))]
        None
    }

    pub fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        self.tree.stdin.take().zip(self.tree.stdout.take())
    }

    /// Runs a reader of the process's output, which may finish after the process has.
    pub fn drain_with(&mut self, reader: impl Future<Output = ()> + Send + 'static) {
        self.readers.spawn(reader);
    }

    /// For a server that speaks HTTP: its stdout is one more log, and its end fails our requests.
    pub fn serve_http(&mut self, exchange: &Arc<Exchange>) {
        if let Some(stdout) = self.tree.stdout.take() {
            self.log_all(stdout, exchange);
        }
        let (mut status, exchange) = (self.status(), exchange.clone());
        tokio::spawn(async move {
            if status.exited().await.is_some_and(|exit| exit.is_success()) {
                status.hand_over().await;
            }
            exchange.end(Failure::Gone);
        });
    }

    pub fn has_died(&self) -> bool {
        self.tree.status.is_gone()
    }

    pub async fn await_exit(&mut self, most: Duration) -> bool {
        tokio::time::timeout(most, self.tree.status.gone()).await.is_ok()
    }

    fn log_all(
        &mut self,
        output: impl tokio::io::AsyncRead + Send + Unpin + 'static,
        exchange: &Arc<Exchange>,
    ) {
        let exchange = exchange.clone();
        let show = move |line: &[u8]| exchange.tell_taps(|tap: &mut dyn Tap| tap.stderr(line));
        self.readers.spawn(self.log.clone().read_all(output, show));
    }
}
