//! Delivering alerts: at least once, in order for each server, and to each recipient apart from the others.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use parking_lot::Mutex;
use seatrial_client::Errand;
use seatrial_engine::config::Recipient;
use seatrial_jobs::program;
use seatrial_report::{Event, Listener};
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use super::alerts::Alert;
use crate::history::{Entry, Time, Writer, now};

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];
/// For one recipient. Beyond that, the oldest are dropped.
const MAX_WAITING: usize = 10_000;

pub(super) struct Post {
    /// By names such as `webhook 1`, so that a URL can be mended without losing what waits for it.
    queues: Mutex<BTreeMap<String, Queue>>,
    retention: Duration,
    news: Notify,
    writer: Writer,
    listener: Listener,
}

#[derive(Default)]
struct Queue {
    /// `None` while the config has no such recipient.
    recipient: Option<Recipient>,
    alerts: VecDeque<(Time, Arc<Value>)>,
    is_busy: bool,
    /// After a failure: when to try again, and how long that pause was.
    resting: Option<(Instant, Duration)>,
}

struct Undelivered {
    why: String,
    /// If not, the next alert would fare no better.
    may_be_its_own: bool,
    retry_after: Option<Duration>,
}

fn field(alert: &Value, name: &str) -> String {
    alert[name].as_str().unwrap_or_default().to_owned()
}

impl Post {
    pub fn new(
        outbox: Vec<(String, Time, Value)>,
        retention: Duration,
        writer: Writer,
        listener: Listener,
    ) -> Self {
        let mut queues = BTreeMap::<_, Queue>::new();
        for (recipient, at, alert) in outbox {
            queues.entry(recipient).or_default().alerts.push_back((at, alert.into()));
        }
        Self { queues: Mutex::new(queues), retention, news: Notify::new(), writer, listener }
    }

    pub fn set_recipients(&self, recipients: &[Recipient]) {
        let mut queues = self.queues.lock();
        queues.values_mut().for_each(|queue| (queue.recipient, queue.resting) = (None, None));
        for (recipient, number) in recipients.iter().zip(1..) {
            let name = if matches!(recipient, Recipient::Webhook(_)) {
                format!("webhook {number}")
            } else {
                "command".into()
            };
            queues.entry(name).or_default().recipient = Some(recipient.clone());
        }
        self.news.notify_one();
    }

    pub fn waiting(&self) -> usize {
        self.queues
            .lock()
            .values()
            .filter(|queue| queue.recipient.is_some())
            .map(|queue| queue.alerts.len())
            .sum()
    }

    /// Returns what to write along with the state that it tells of, so that neither is stored without the other.
    pub fn send(&self, Alert { at, json }: Alert) -> Vec<Entry> {
        self.say(&format!("alert: {} {}", field(&json, "server"), field(&json, "event")));
        let (alert, mut entries) = (Arc::new(json), Vec::new());
        for (name, queue) in self.queues.lock().iter_mut().filter(|(_, queue)| queue.recipient.is_some()) {
            queue.alerts.push_back((at, alert.clone()));
            entries.push(Entry::Queued {
                recipient: name.clone(),
                id: field(&alert, "id"),
                at,
                alert: alert.clone(),
            });
            let dropped = (queue.alerts.len() > MAX_WAITING).then(|| queue.alerts.pop_front()).flatten();
            entries.extend(
                dropped
                    .map(|(_, oldest)| Entry::Dequeued { recipient: name.clone(), id: field(&oldest, "id") }),
            );
        }
        self.news.notify_one();
        entries
    }

    fn say(&self, line: &str) {
        (self.listener)(Event::Said { line });
    }

    /// Those that are due a try, which are busy from now on.
    fn take_due(&self) -> Vec<(String, Recipient)> {
        let mut queues = self.queues.lock();
        let due = queues.iter_mut().filter(|(_, queue)| {
            !queue.is_busy
                && !queue.alerts.is_empty()
                && queue.resting.is_none_or(|(until, _)| until <= Instant::now())
        });
        let take = |(name, queue): (&String, &mut Queue)| {
            queue.is_busy = queue.recipient.is_some();
            Some((name.clone(), queue.recipient.clone()?))
        };
        due.filter_map(take).collect()
    }

    pub async fn keep_delivering(&self) {
        let mut rounds = FuturesUnordered::new();
        loop {
            rounds.extend(self.take_due().into_iter().map(|(name, recipient)| self.round(name, recipient)));
            tokio::select! {
                Some(()) = rounds.next() => {}
                () = self.news.notified() => {}
                () = sleep(PAUSES[0] / 4), if self.waiting() > 0 => {}
            }
        }
    }

    pub async fn deliver_once(&self) {
        join_all(self.take_due().into_iter().map(|(name, recipient)| self.round(name, recipient))).await;
    }

    /// One try at each alert that waits, as far as the recipient takes any.
    async fn round(&self, name: String, recipient: Recipient) {
        let alerts = self.queues.lock().get(&name).map(|queue| queue.alerts.clone()).unwrap_or_default();
        let (mut held_up, mut setback) = (HashSet::new(), None);
        for (at, alert) in alerts {
            let (server, is_stale) =
                (field(&alert, "server"), now() - at > self.retention.as_millis() as Time);
            let outcome = if is_stale {
                self.say(&format!("an alert about {server} is given up, being older than the history"));
                Ok(())
            } else if held_up.contains(&server) {
                continue;
            } else {
                deliver(&recipient, &alert).await
            };
            let Err(undelivered) = outcome else {
                self.queues
                    .lock()
                    .entry(name.clone())
                    .or_default()
                    .alerts
                    .retain(|(_, other)| !Arc::ptr_eq(other, &alert));
                self.writer.write(
                    &server,
                    vec![Entry::Dequeued { recipient: name.clone(), id: field(&alert, "id") }],
                );
                continue;
            };
            held_up.insert(server);
            if !setback.insert(undelivered).may_be_its_own {
                break;
            }
        }
        let mut queues = self.queues.lock();
        let queue = queues.entry(name.clone()).or_default();
        match (&setback, queue.resting) {
            (Some(setback), None) => {
                self.say(&format!("an alert did not reach {name}, and is kept: {}", setback.why))
            }
            (None, Some(_)) => self.say(&format!("alerts reach {name} again")),
            _ => {}
        }
        let pause = queue.resting.map_or(PAUSES[0], |(_, last)| (last * 2).min(PAUSES[1]));
        queue.resting = setback.map(|setback| {
            (Instant::now() + setback.retry_after.unwrap_or(pause).clamp(PAUSES[0], PAUSES[1]), pause)
        });
        queue.is_busy = false;
    }
}

async fn deliver(recipient: &Recipient, alert: &Value) -> Result<(), Undelivered> {
    match recipient {
        Recipient::Webhook(url) => {
            let (headers, body) =
                (vec![("content-type".into(), "application/json".into())], Some(alert.to_string().into()));
            let errand = Errand {
                url,
                headers,
                body,
                timeout: WEBHOOK_TIMEOUT,
                certificates: &[],
                may_reach: &|_| true,
            };
            let page = errand.run().await.map_err(|why| Undelivered {
                why,
                may_be_its_own: false,
                retry_after: None,
            })?;
            let retry_after = page
                .head
                .header("retry-after")
                .and_then(|seconds| seconds.trim().parse().ok())
                .map(Duration::from_secs);
            match page.status() {
                200..300 => Ok(()),
                status => Err(Undelivered {
                    why: format!("HTTP {status}"),
                    may_be_its_own: matches!(status, 400 | 413 | 422),
                    retry_after,
                }),
            }
        }
        Recipient::Command(words, folder) => {
            let ran =
                program::run(words, folder.as_deref(), format!("{alert}\n").as_bytes(), COMMAND_TIMEOUT)
                    .await;
            ran.outcome.map(drop).map_err(|how| {
                let last_word = ran.log.last().map(|line| format!(": {line}")).unwrap_or_default();
                Undelivered {
                    may_be_its_own: how.starts_with("failed"),
                    why: format!("it {how}{last_word}"),
                    retry_after: None,
                }
            })
        }
    }
}
