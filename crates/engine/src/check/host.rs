//! The application that `check` plays.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use seatrial_client::{Answer, Host, Offers};
use seatrial_rules::{Finding, catalogue as rule};
use seatrial_wire::{Message, mask::Mask, text};
use serde_json::{Value, json};

/// Where tools are called, it invites every question, so that their form can be judged. It grants nothing.
pub(super) struct Declining {
    invites: bool,
    mask: Arc<Mask>,
    was_asked: AtomicBool,
    leak: Mutex<Option<Finding>>,
}

impl Declining {
    pub fn new(invites: bool, mask: &Arc<Mask>) -> Arc<Self> {
        Arc::new(Self { invites, mask: mask.clone(), was_asked: false.into(), leak: Mutex::default() })
    }

    /// Since this was last called. Calls are made one at a time, so it tells which tool asks.
    pub fn was_asked(&self) -> bool {
        self.was_asked.swap(false, Relaxed)
    }

    pub fn take_leak(&self) -> Option<Finding> {
        self.leak.lock().take()
    }
}

impl Host for Declining {
    fn offers(&self) -> Offers {
        Offers { sampling: self.invites, elicitation: self.invites, roots: self.invites }
    }

    fn answer<'a>(&'a self, method: &'a str, _params: &'a Value) -> BoxFuture<'a, Answer> {
        self.was_asked.store(true, Relaxed);
        Box::pin(std::future::ready(Ok(least_answer(method))))
    }

    fn notified(&self, notification: Message<'_>) {
        if notification.method() == "notifications/message" {
            let logged = notification.params()["data"].to_string();
            if self.mask.is_leaked_in(&logged) {
                let masked = self.mask.text(&logged);
                let finding = rule::LOG_NO_SECRETS
                    .finding("a log notification holds a secret that the server was given");
                *self.leak.lock() = Some(
                    finding.about(notification.method()).showing(format!("< {}", text::clip(&masked, 300))),
                );
            }
        }
    }
}

pub(crate) fn least_answer(method: &str) -> Value {
    match method {
        "elicitation/create" => json!({"action": "decline"}),
        "roots/list" => json!({"roots": []}),
        _ => {
            json!({"role": "assistant", "model": "none", "content": {"type": "text", "text": "No model is connected."}})
        }
    }
}
