//! OAuth: finding a server's authorization server, getting tokens from it, keeping them, and judging what it publishes.

mod account;
mod audit;
mod browser;
mod command;
mod discovery;
mod grants;
mod login;
mod obtain;
mod odd;
mod proof;
mod provider;
mod signing;
mod store;
mod web;

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use seatrial_client::{Auth, Credentials, Target};
use seatrial_engine::config::Environment;
use seatrial_report::{Event, Listener};
use seatrial_wire::mask::Mask;
use tokio_util::task::TaskTracker;
use url::Url;

use self::{account::Account, store::Store};
pub use self::{
    browser::open as open_browser,
    login::{LoggedIn, LoggedOut},
    odd::MINT_ENDPOINT,
};

/// For a renewal that is under way at the exit.
const LAST_WAIT: Duration = Duration::from_secs(10);
/// Beyond so many, those of servers that we started and no longer talk to are forgotten, since each start has a new port.
const MAX_IDLE_ACCOUNTS: usize = 256;

/// With the headers and certificates, which a monitor's config may change under a run.
type AccountKey = (Url, Auth, web::Headers, Vec<Vec<u8>>);

/// Is given the address to log in at, and `None` once that login is over.
type Usher = Box<dyn Fn(Option<&Url>) + Send + Sync>;

/// The credentials of one run.
pub struct Keyring {
    shared: Arc<Shared>,
    accounts: Mutex<HashMap<AccountKey, Arc<Account>>>,
}

struct Shared {
    store: Store,
    environment: Environment,
    mask: Arc<Mask>,
    listener: Listener,
    /// Shows a login's address in place of the browser and the terminal.
    usher: std::sync::OnceLock<Usher>,
    /// Renewals that may have spent a refresh token whose successor is not stored yet.
    unsaved: TaskTracker,
    /// The authorization server that each of the user's secrets has gone to.
    recipients: Mutex<HashMap<String, String>>,
}

impl Shared {
    fn say(&self, line: &str) {
        (self.listener)(Event::Said { line });
    }
}

impl Keyring {
    /// `mask` learns each token as it comes.
    pub fn new(environment: Environment, mask: Arc<Mask>, listener: Listener) -> Arc<Self> {
        let store = Store::of_user(&environment);
        let shared = Shared {
            store,
            environment,
            mask,
            listener,
            usher: Default::default(),
            unsaved: TaskTracker::new(),
            recipients: Mutex::default(),
        };
        Arc::new(Self { shared: Arc::new(shared), accounts: Mutex::default() })
    }

    pub fn show_logins_with(&self, usher: impl Fn(Option<&Url>) + Send + Sync + 'static) {
        let _ = self.shared.usher.set(Box::new(usher));
    }

    fn account(&self, target: &Target, url: &Url) -> Arc<Account> {
        let mut accounts = self.accounts.lock();
        if target.launch.is_some() && accounts.len() > MAX_IDLE_ACCOUNTS {
            accounts.retain(|_, account| !account.is_started_by_us || Arc::strong_count(account) > 1);
        }
        let account = accounts.entry((
            url.clone(),
            target.auth.clone(),
            target.headers_for(url),
            target.certificates.clone(),
        ));
        account.or_insert_with(|| Account::new(&self.shared, target, url)).clone()
    }
}

impl seatrial_client::Keyring for Keyring {
    fn credentials(&self, target: &Target, url: &Url) -> Arc<dyn Credentials> {
        self.account(target, url)
    }

    fn settle(&self) -> BoxFuture<'_, ()> {
        self.shared.unsaved.close();
        Box::pin(async {
            tokio::time::timeout(LAST_WAIT, self.shared.unsaved.wait()).await.unwrap_or_default()
        })
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keyring")
    }
}
