use futures_util::future::{BoxFuture, ready};
use parking_lot::Mutex;
use seatrial_client::{Answer, Host, Offers};
use seatrial_wire::Message;
use serde_json::{Value, json};
use tokio::sync::Notify;

/// Of each kind. A server that floods must not fill memory.
const MAX_HEARD: usize = 100_000;

/// The results for the server's questions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    pub sampling: Vec<Value>,
    pub elicitation: Vec<Value>,
    pub roots: Vec<Value>,
}

/// Answers from the script, and keeps what it hears.
#[derive(Default)]
pub(crate) struct Listener {
    pub script: Script,
    pub requests: Mutex<Vec<Value>>,
    pub notifications: Mutex<Vec<Value>>,
    pub news: Notify,
}

fn keep(heard: &Mutex<Vec<Value>>, method: &str, params: &Value) {
    let heard = &mut *heard.lock();
    heard.extend((heard.len() < MAX_HEARD).then(|| json!({"method": method, "params": params})));
}

impl Host for Listener {
    fn offers(&self) -> Offers {
        let Script { sampling, elicitation, roots } = &self.script;
        Offers {
            sampling: !sampling.is_empty(),
            elicitation: !elicitation.is_empty(),
            roots: !roots.is_empty(),
        }
    }

    fn answer<'a>(&'a self, method: &'a str, params: &'a Value) -> BoxFuture<'a, Answer> {
        let earlier = self.requests.lock().iter().filter(|request| request["method"] == method).count();
        keep(&self.requests, method, params);
        let next = |answers: &[Value]| {
            answers.get(earlier).or(answers.last()).cloned().ok_or("there is no answer".into())
        };
        Box::pin(ready(match method {
            "roots/list" => Ok(json!({"roots": self.script.roots})),
            "sampling/createMessage" => next(&self.script.sampling),
            _ => next(&self.script.elicitation).map(|mut answer| {
                if answer["action"] == "accept" && answer["content"].is_null() && params["mode"] != "url" {
                    answer["content"] = json!({});
                }
                answer
            }),
        }))
    }

    fn notified(&self, notification: Message<'_>) {
        if notification.method() != "notifications/subscriptions/acknowledged" {
            keep(&self.notifications, notification.method(), notification.params());
            self.news.notify_waiters();
        }
    }
}
