//! `inspect`: a page for exploring a server, watching its traffic, and turning calls into tests.

mod actions;
mod assets;
mod connection;
mod host;
mod news;
mod recording;
mod routes;
mod saving;
mod suites;
mod test_text;
mod timeline;

use std::{
    cell::RefCell,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use seatrial_engine::{
    Protocol, Run,
    files::Mistake,
    selection::{Selected, Selection},
};
use seatrial_jobs::oauth::Keyring;
use serde_json::Value;
use tokio::{
    sync::{Mutex, mpsc, watch},
    task::{LocalSet, spawn_local},
};

use self::{
    connection::{Open, Wish},
    news::News,
    routes::Front,
    test_text::Variables,
};
use crate::{authority::ledger::random, http::Door};

/// All that the page can reach. It chooses among these, and can name nothing else.
pub struct Project {
    /// None for a recording.
    pub servers: Vec<Selected>,
    /// The one to begin with.
    pub first: usize,
    pub protocol: Protocol,
    /// For running the suites as `test` would.
    pub selection: Selection,
    pub find_suites: fn() -> Vec<PathBuf>,
}

pub struct Inspector {
    door: Door,
    token: String,
    bench: Rc<Bench>,
    /// About a recording that was cut short.
    pub remarks: Vec<Mistake>,
}

struct Bench {
    run: Run,
    project: Project,
    keyring: Arc<Keyring>,
    news: Arc<News>,
    wish: watch::Sender<Wish>,
    open: RefCell<Option<Rc<Open>>>,
    catalogue: RefCell<Value>,
    /// Of the tests that were saved, so that they can be run at once.
    variables: RefCell<Variables>,
    /// Held by the one run that may start the server beside the session.
    beside: Mutex<()>,
}

impl Inspector {
    /// It listens on loopback only. A `port` of 0 is a free one.
    pub fn bind(
        run: &Run,
        keyring: &Arc<Keyring>,
        project: Project,
        recording: Option<&Path>,
        port: u16,
    ) -> Result<Self, Mistake> {
        let news = Arc::new(News::new(run));
        let remarks = recording.map(|path| recording::show(path, &news)).transpose()?.unwrap_or_default();
        news.change(|state| {
            state.recording = recording.map(|path| path.display().to_string());
            state.servers = project.servers.iter().map(|server| server.summary(&run.mask)).collect();
        });
        let told = news.clone();
        keyring.show_logins_with(move |url| told.change(|state| state.login = url.map(ToString::to_string)));
        let bench = Bench {
            run: run.clone(),
            wish: watch::Sender::new(Wish {
                server: project.first,
                protocol: project.protocol,
                is_paused: false,
            }),
            project,
            keyring: keyring.clone(),
            news,
            open: RefCell::default(),
            catalogue: RefCell::default(),
            variables: RefCell::default(),
            beside: Mutex::default(),
        };
        Ok(Self {
            door: Door::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)), &[])?,
            token: random(""),
            bench: bench.into(),
            remarks,
        })
    }

    /// With the token in it.
    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.door.address, self.token)
    }

    /// Until the run is stopped. The caller then shuts the client down.
    pub async fn serve(self) {
        let (Self { door, token, bench, .. }, (jobs, mut queue)) = (self, mpsc::unbounded_channel());
        // The engine's futures stay on this thread, so each request is handed over to a task here.
        let work = async {
            while let Some(job) = queue.recv().await {
                spawn_local(routes::work(bench.clone(), job));
            }
        };
        let all = async {
            spawn_local(connection::keep(bench.clone()));
            tokio::select! {
                () = door.serve(Front { token, jobs }, |connection| drop(spawn_local(connection))) => {}
                () = work => {}
                () = bench.run.stop.cancelled() => {}
            }
        };
        LocalSet::new().run_until(all).await;
    }
}
