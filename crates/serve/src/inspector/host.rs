//! The client that the server sees: a person answers its questions.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use seatrial_client::{Answer, Host, Offers};
use seatrial_wire::Message;
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};

use super::news::News;

/// Over all connections, so that a late answer cannot go to another server's question.
static ASKED: AtomicU64 = AtomicU64::new(0);

pub(super) struct Person {
    news: Arc<News>,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    pub lists_changed: Notify,
}

/// Takes a question off the page, whether it was answered or given up.
struct Shown<'a>(&'a Person, u64);

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        self.0.waiting.lock().remove(&self.1);
        self.0.news.change(|state| drop(state.questions.remove(&self.1)));
    }
}

impl Person {
    pub fn new(news: &Arc<News>) -> Self {
        Self { news: news.clone(), waiting: Mutex::default(), lists_changed: Notify::new() }
    }

    pub fn withdraw_questions(&self) {
        self.waiting.lock().clear();
    }

    /// Returns whether the question was still open.
    pub fn reply(&self, question: u64, answer: Answer) -> bool {
        self.waiting.lock().remove(&question).is_some_and(|asker| asker.send(answer).is_ok())
    }
}

impl Host for Person {
    fn offers(&self) -> Offers {
        Offers { sampling: true, elicitation: true, roots: false }
    }

    fn answer<'a>(&'a self, method: &'a str, params: &'a Value) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let (shown, (asker, answer)) = (Shown(self, ASKED.fetch_add(1, Relaxed)), oneshot::channel());
            self.waiting.lock().insert(shown.1, asker);
            self.news.change(|state| {
                drop(state.questions.insert(shown.1, json!({"method": method, "params": params})))
            });
            answer.await.unwrap_or_else(|_| Err("nobody answered".into()))
        })
    }

    fn is_interactive(&self) -> bool {
        true
    }

    fn notified(&self, notification: Message<'_>) {
        if notification.method().ends_with("/list_changed") {
            self.lists_changed.notify_one();
        }
    }
}
