//! `monitor`: probing servers again and again, remembering how they fared, and telling somebody.

mod alerts;
mod board;
mod metrics;
mod page;
mod post;
mod schedule;
mod site;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use futures_util::future::join_all;
use seatrial_client::process::allow_many_sockets;
use seatrial_engine::{Run, config::Recipient, files::Mistake};
use seatrial_jobs::health::Patient;
use seatrial_report::{Listener, Report};
use tokio::task::LocalSet;
use tokio_util::sync::CancellationToken;

use self::{board::Board, post::Post, schedule::Schedule, site::StatusSite};
use crate::{history::Writer, http::Door};

pub const DEFAULT_EVERY: Duration = Duration::from_secs(60);
pub const DEFAULT_ALERT_AFTER: u32 = 3;

/// What the user's files come to.
pub struct Watchlist {
    pub servers: Vec<Watched>,
    pub recipients: Vec<Recipient>,
}

pub struct Watched {
    /// Its own, so that masking costs nothing for other servers' secrets.
    pub run: Run,
    pub patient: Patient,
    pub every: Duration,
    pub alert_after: u32,
}

impl Watched {
    fn name(&self) -> &str {
        &self.patient.selected.target.name
    }
}

pub trait Source {
    /// `None` unless a file has changed since it was last read.
    fn reload(&mut self) -> Option<Result<Watchlist, Vec<Mistake>>>;
}

pub struct Options {
    pub db: PathBuf,
    pub retention: Duration,
    /// With the names that `Host` may have.
    pub listen: Option<(SocketAddr, Vec<String>)>,
}

pub struct Monitor {
    board: Arc<Board>,
    door: Option<Door>,
    stop: CancellationToken,
}

impl Monitor {
    /// `listener` is called from other threads too.
    pub fn open(options: Options, listener: Listener, stop: CancellationToken) -> Result<Self, Mistake> {
        allow_many_sockets();
        let door = options.listen.map(|(address, hosts)| Door::bind(address, &hosts)).transpose()?;
        let (writer, kept) = Writer::open(&options.db, options.retention, listener.clone())?;
        let post = Post::new(kept.outbox, options.retention, writer.clone(), listener.clone());
        Ok(Self {
            board: Arc::new(Board::new(kept.standings, options.db, writer, post, listener)),
            door,
            stop,
        })
    }

    /// Returns once it is stopped, and every server that it started is gone.
    pub async fn run(self, watchlist: Watchlist, source: impl Source) {
        let Self { board, door, stop } = self;
        if let Some(door) = door {
            board.say(&format!("listening on http://{}", door.address));
            let serving = door.serve(StatusSite::new(&board), |connection| drop(tokio::spawn(connection)));
            tokio::spawn(stop.clone().run_until_cancelled_owned(serving));
        }
        let probing = LocalSet::new();
        let schedule = Schedule::new(&board, &stop);
        tokio::join!(
            probing.run_until(schedule.keep(watchlist, source)),
            stop.run_until_cancelled(board.post.deliver_until(&stop))
        );
        probing.await;
        board.writer.settle(true).await;
    }

    /// One probe of each server at once, and a try at each alert that waits.
    pub async fn once(self, watchlist: Watchlist) -> Vec<Report> {
        self.board.adopt(&watchlist, false);
        let probes = watchlist.servers.iter().map(|watched| schedule::probe(&self.board, watched));
        let (post, probed) = (&self.board.post, CancellationToken::new());
        let probing = async {
            let (reports, _done) = (join_all(probes).await, probed.drop_guard_ref());
            self.board.writer.settle(false).await;
            if !self.board.writer.is_working() {
                self.board.alert_on_every_failure();
            }
            reports
        };
        let (reports, _) = tokio::join!(probing, self.stop.run_until_cancelled(post.deliver_until(&probed)));
        self.board.writer.settle(true).await;
        reports
    }
}
