//! The handshake sessions of Streamable HTTP, each with an upstream of its own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::switchboard::Switchboard;
use crate::stage::Stage;

pub(super) const TOO_MANY: &str = "seatrial: there are too many sessions; --max-sessions allows more";
/// For a client that has closed its GET stream, or never followed up its `initialize`. Few send a DELETE.
const DESERTED_TIMEOUT: Duration = Duration::from_secs(30);
/// A session that has been idle for less is in use.
const BETWEEN_REQUESTS: Duration = Duration::from_secs(1);
const SWEEP: Duration = Duration::from_millis(250);

pub(super) struct Sessions {
    most: usize,
    open: Mutex<HashMap<String, Arc<Switchboard>>>,
}

pub(super) fn new_id() -> Option<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).ok()?;
    Some(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Sessions {
    pub fn new(stage: &Stage, most: usize, idle_timeout: Duration) -> Arc<Self> {
        let sessions = Arc::new(Self { most, open: Mutex::default() });
        let swept = sessions.clone();
        stage.spawn(async move {
            loop {
                tokio::time::sleep(SWEEP).await;
                swept.open.lock().retain(|_, board| {
                    let allowed = |is_deserted| {
                        if is_deserted { idle_timeout.min(DESERTED_TIMEOUT) } else { idle_timeout }
                    };
                    if board.idleness().is_some_and(|(is_deserted, time)| time > allowed(is_deserted)) {
                        board.close();
                    }
                    !board.is_closed()
                });
            }
        });
        sessions
    }

    /// Where there are too many, the one that is likeliest to be over makes room. `None` if all are busy.
    pub fn begin(&self, open: impl FnOnce() -> Arc<Switchboard>) -> Option<(String, Arc<Switchboard>)> {
        let (id, mut all) = (new_id()?, self.open.lock());
        all.retain(|_, board| !board.is_closed());
        if all.len() >= self.most {
            let (_, idlest) = all
                .iter()
                .filter_map(|(id, board)| {
                    Some((board.idleness().filter(|(_, time)| *time > BETWEEN_REQUESTS)?, id.clone()))
                })
                .max()?;
            all.remove(&idlest)?.close();
        }
        Some((id.clone(), all.entry(id).or_insert_with(open).clone()))
    }

    pub fn get(&self, id: &str) -> Option<Arc<Switchboard>> {
        self.open.lock().get(id).filter(|board| !board.is_closed()).cloned()
    }
}
