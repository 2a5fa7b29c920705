//! When each server is probed. Each has a task of its own, so none waits for another.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use seatrial_engine::Run;
use seatrial_jobs::health;
use seatrial_report::Report;
use seatrial_wire::text::count;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::{Source, Watched, Watchlist, board::Board};
use crate::history::now;

const LOOK_AT_FILES: Duration = Duration::from_millis(500);

pub(super) struct Schedule {
    board: Arc<Board>,
    stop: CancellationToken,
    servers: RefCell<HashMap<String, Rc<Watched>>>,
    /// A server that is removed keeps its task until that notices.
    with_task: RefCell<HashSet<String>>,
    reloaded: Notify,
}

impl Schedule {
    pub fn new(board: &Arc<Board>, stop: &CancellationToken) -> Rc<Self> {
        Rc::new(Self {
            board: board.clone(),
            stop: stop.clone(),
            servers: RefCell::default(),
            with_task: RefCell::default(),
            reloaded: Notify::new(),
        })
    }

    pub async fn keep(self: Rc<Self>, first: Watchlist, mut source: impl Source) {
        self.board.say(&format!("watching {}", count(first.servers.len(), "server")));
        self.adopt(first, false);
        while self.stop.run_until_cancelled(sleep(LOOK_AT_FILES)).await.is_some() {
            match source.reload() {
                Some(Ok(watchlist)) => {
                    self.board
                        .say(&format!("reloaded; watching {}", count(watchlist.servers.len(), "server")));
                    self.adopt(watchlist, true);
                }
                Some(Err(mistakes)) => self.board.refuse_edit(&mistakes),
                None => {}
            }
        }
    }

    /// Those that are new are spread over their interval, and the others keep their turn.
    fn adopt(self: &Rc<Self>, watchlist: Watchlist, is_reload: bool) {
        self.board.adopt(&watchlist, is_reload);
        let new: Vec<_> = watchlist
            .servers
            .iter()
            .filter(|watched| self.with_task.borrow_mut().insert(watched.name().to_owned()))
            .collect();
        let start = Instant::now();
        for (at, watched) in new.iter().enumerate() {
            let first = start + watched.every.mul_f64(at as f64 / new.len() as f64);
            tokio::task::spawn_local(self.clone().watch(watched.name().to_owned(), first));
        }
        let by_name =
            watchlist.servers.into_iter().map(|watched| (watched.name().to_owned(), Rc::new(watched)));
        self.servers.replace(by_name.collect());
        self.reloaded.notify_waiters();
    }

    async fn watch(self: Rc<Self>, name: String, mut due: Instant) {
        let current = || self.servers.borrow().get(&name).cloned();
        while let Some(watched) = current().filter(|_| !self.stop.is_cancelled()) {
            due = due.min(Instant::now() + watched.every);
            tokio::select! {
                biased;
                () = self.stop.cancelled() => continue,
                () = self.reloaded.notified() => continue,
                () = sleep_until(due) => {}
            }
            self.board.note_lateness(due.elapsed());
            Box::pin(probe(&self.board, &watched)).await;
            // The turns that a long probe ran over are not made up for.
            let turns = (due.elapsed().as_secs_f64() / watched.every.as_secs_f64() - 0.1).ceil().max(1.0);
            due += watched.every.mul_f64(turns);
        }
        self.with_task.borrow_mut().remove(&name);
    }
}

pub(super) async fn probe(board: &Board, watched: &Watched) -> Report {
    let (at, run) = (now(), Run { client: watched.run.client.branch(), ..watched.run.clone() });
    let report = health::probe(&run, &watched.patient).await;
    report.health.iter().for_each(|health| board.observe(health, at, watched.alert_after));
    run.client.close_all().await;
    report
}
