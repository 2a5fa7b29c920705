//! A user's command, whose whole tree ends with it.

use std::time::Duration;

use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout},
    time::timeout,
};

use super::{
    Supervision,
    plan::Plan,
    tree::{Exit, Order, Tree},
};
use crate::{
    client::Client,
    error::StartFailure,
    target::{Launch, Slots},
};

pub struct Foreground {
    tree: Tree,
    plan: Plan,
}

impl Foreground {
    /// Whether the program can be found.
    pub fn check(launch: &Launch) -> Result<(), StartFailure> {
        Plan::new(launch, &Slots::default()).map(drop)
    }

    /// On our own standard streams.
    pub fn start(client: &Client, launch: &Launch) -> Result<Self, StartFailure> {
        let plan = Plan { shares_streams: true, ..Plan::new(launch, &Slots::default())? };
        let tree = Tree::spawn(&client.supervision, &plan).map_err(|error| plan.explain(&error))?;
        Ok(Self { tree, plan })
    }

    pub fn start_piped(launch: &Launch) -> Result<Self, StartFailure> {
        let plan = Plan::new(launch, &Slots::default())?;
        let tree =
            Tree::spawn(&Supervision::by_this_program(), &plan).map_err(|error| plan.explain(&error))?;
        Ok(Self { tree, plan })
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.tree.stdin.take(), self.tree.stdout.take(), self.tree.stderr.take())
    }

    /// Spares what it has left running, such as an agent that holds a password.
    pub async fn release(mut self, patience: Duration) {
        self.tree.order(Order::Release);
        let _ = timeout(patience, self.tree.status.emptied()).await;
    }

    pub async fn exited(&mut self) -> Result<Exit, StartFailure> {
        let exit = self.tree.status.exited().await;
        exit.ok_or_else(|| match self.tree.status.now().start_error {
            Some(error) => self.plan.explain(&error),
            None => StartFailure::Other("the process that kept watch over it was killed".into()),
        })
    }

    /// Interrupts it, so that a test runner can clean up, and then ends whatever is left. Each step gets `patience`.
    pub async fn stop(mut self, patience: Duration) {
        if !self.tree.status.is_gone() {
            self.tree.order(Order::Interrupt);
            let _ = timeout(patience, self.tree.status.exited()).await;
        }
        for order in [Order::Terminate, Order::Kill] {
            self.tree.order(order);
            let _ = timeout(patience, self.tree.status.emptied()).await;
        }
    }
}
