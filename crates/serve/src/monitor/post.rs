//! Delivering alerts: at least once, in order for each server, and to each recipient apart from the others.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use seatrial_client::Errand;
use seatrial_engine::{config::Recipient, stable_hash};
use seatrial_jobs::program;
use seatrial_report::{Event, Listener};
use seatrial_wire::text::count;
use serde_json::Value;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};

use tokio_util::sync::CancellationToken;

use super::alerts::Alert;
use crate::history::{Entry, Letter, Time, Writer, now};

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];
/// For one recipient. Beyond that, the oldest are dropped.
const MAX_WAITING: usize = 10_000;
/// An alert that has been refused this often, or for this many milliseconds, lets later ones be tried.
const PATIENCE: (u32, Time) = (3, 300_000);
const COMMAND: &str = "command";

pub(super) struct Post {
    /// By [`key_of`] the recipient.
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
    /// Such as `webhook 1`.
    name: String,
    letters: VecDeque<Arc<Letter>>,
    /// Rounds in a row that have had a failure.
    setbacks: u32,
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

fn key_of(recipient: &Recipient) -> String {
    match recipient {
        Recipient::Webhook(url) => format!("{:08x}", stable_hash(0, url.as_str()) as u32),
        Recipient::Command(..) => COMMAND.into(),
    }
}

impl Post {
    pub fn new(
        outbox: Vec<(String, Letter)>,
        retention: Duration,
        writer: Writer,
        listener: Listener,
    ) -> Self {
        let mut queues = BTreeMap::<_, Queue>::new();
        for (recipient, letter) in outbox {
            queues.entry(recipient).or_default().letters.push_back(letter.into());
        }
        Self { queues: Mutex::new(queues), retention, news: Notify::new(), writer, listener }
    }

    pub fn set_recipients(&self, recipients: &[Recipient]) {
        let mut queues = self.queues.lock();
        queues.values_mut().for_each(|queue| (queue.recipient, queue.resting) = (None, None));
        for (recipient, number) in recipients.iter().zip(1..) {
            let queue = queues.entry(key_of(recipient)).or_default();
            queue.name = if matches!(recipient, Recipient::Webhook(_)) {
                format!("webhook {number}")
            } else {
                COMMAND.into()
            };
            queue.recipient = Some(recipient.clone());
        }
        self.readdress(&mut queues);
        let stranded: usize =
            queues.values().filter(|queue| queue.recipient.is_none()).map(|queue| queue.letters.len()).sum();
        if stranded > 0 {
            self.say(&format!("kept for a recipient that is no longer named: {}", count(stranded, "alert")));
        }
        self.news.notify_one();
    }

    /// What waits for a webhook that is gone goes to one that has come since, which is how a wrong URL is mended.
    fn readdress(&self, queues: &mut BTreeMap<String, Queue>) {
        let webhooks = queues
            .iter()
            .filter(|(key, _)| *key != COMMAND)
            .map(|(key, queue)| (key.clone(), queue.recipient.is_some()));
        let (named, gone): (Vec<_>, Vec<_>) = webhooks.partition(|(_, is_named)| *is_named);
        for (old, _) in gone {
            for letter in std::mem::take(&mut queues.entry(old.clone()).or_default().letters) {
                let new = named.iter().map(|(key, _)| key).find(|key| !letter.audience.contains(*key));
                let queue = queues.entry(new.unwrap_or(&old).clone()).or_default();
                if let Some(new) = new {
                    let moved = Entry::Queued { recipient: new.clone(), letter: letter.clone() };
                    self.writer.write(
                        "",
                        vec![moved, Entry::Dequeued { recipient: old.clone(), id: letter.id.clone() }],
                    );
                }
                if queue.letters.iter().all(|other| other.id != letter.id) {
                    queue
                        .letters
                        .insert(queue.letters.partition_point(|other| other.at <= letter.at), letter);
                }
            }
        }
    }

    pub fn waiting(&self) -> usize {
        self.queues
            .lock()
            .values()
            .filter(|queue| queue.recipient.is_some())
            .map(|queue| queue.letters.len())
            .sum()
    }

    /// Returns what to write along with the state that it tells of, so that neither is stored without the other.
    pub fn send(&self, Alert { at, json }: Alert) -> Vec<Entry> {
        self.say(&format!("alert: {} {}", field(&json, "server"), field(&json, "event")));
        let (mut queues, mut entries) = (self.queues.lock(), Vec::new());
        let named: Vec<_> = queues.iter_mut().filter(|(_, queue)| queue.recipient.is_some()).collect();
        let audience = named.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(" ");
        let letter = Arc::new(Letter { id: field(&json, "id"), at, alert: json, audience });
        for (key, queue) in named {
            queue.letters.push_back(letter.clone());
            entries.push(Entry::Queued { recipient: key.clone(), letter: letter.clone() });
            let dropped = (queue.letters.len() > MAX_WAITING).then(|| queue.letters.pop_front()).flatten();
            entries.extend(
                dropped.map(|oldest| Entry::Dequeued { recipient: key.clone(), id: oldest.id.clone() }),
            );
        }
        self.news.notify_one();
        entries
    }

    fn say(&self, line: &str) {
        (self.listener)(Event::Said { line });
    }

    /// Those that are due a try, which are busy from now on.
    fn take_due(&self, retries: bool) -> Vec<Recipient> {
        let mut queues = self.queues.lock();
        let is_rested =
            |queue: &Queue| queue.resting.is_none_or(|(until, _)| retries && until <= Instant::now());
        let due = queues
            .values_mut()
            .filter(|queue| !queue.is_busy && !queue.letters.is_empty() && is_rested(queue));
        let take = |queue: &mut Queue| {
            queue.is_busy = queue.recipient.is_some();
            queue.recipient.clone()
        };
        due.filter_map(take).collect()
    }

    /// After `end`, it returns once each recipient has taken all that waits, or has failed.
    pub async fn deliver_until(&self, end: &CancellationToken) {
        let mut rounds = FuturesUnordered::new();
        loop {
            let is_over = end.is_cancelled();
            rounds.extend(self.take_due(!is_over).into_iter().map(|recipient| self.round(recipient)));
            tokio::select! {
                Some(()) = rounds.next() => {}
                () = self.news.notified(), if !is_over => {}
                () = sleep(PAUSES[0] / 4), if !is_over && self.waiting() > 0 => {}
                () = end.cancelled(), if !is_over => {}
                else => return,
            }
        }
    }

    fn remove(&self, key: &str, letter: &Letter) {
        self.queues.lock().entry(key.to_owned()).or_default().letters.retain(|other| other.id != letter.id);
        self.writer.write("", vec![Entry::Dequeued { recipient: key.to_owned(), id: letter.id.clone() }]);
    }

    /// One try at each alert that waits, as far as the recipient takes any.
    async fn round(&self, recipient: Recipient) {
        let key = key_of(&recipient);
        let queue = self
            .queues
            .lock()
            .get(&key)
            .map(|queue| (queue.name.clone(), queue.letters.clone(), queue.setbacks));
        let (name, letters, setbacks) = queue.unwrap_or_default();
        let (mut refused, mut setback) = (HashMap::<String, Vec<Arc<Letter>>>::new(), None);
        for letter in letters {
            let server = field(&letter.alert, "server");
            let holds_up = |earlier: &Arc<Letter>| setbacks < PATIENCE.0 && now() - earlier.at < PATIENCE.1;
            if now() - letter.at > self.retention.as_millis() as Time {
                self.say(&format!("an alert about {server} is given up, being older than the history"));
                self.remove(&key, &letter);
            } else if refused.get(&server).is_some_and(|earlier| earlier.iter().any(holds_up)) {
                continue;
            } else if let Err(undelivered) = deliver(&recipient, &letter.alert).await {
                refused.entry(server).or_default().push(letter);
                if !setback.insert(undelivered).may_be_its_own {
                    break;
                }
            } else {
                self.remove(&key, &letter);
                for earlier in refused.remove(&server).unwrap_or_default() {
                    self.say(&format!(
                        "an alert about {server} is given up, since {name} refuses it and takes a later one"
                    ));
                    self.remove(&key, &earlier);
                }
            }
        }
        let (mut queues, setback) = (self.queues.lock(), setback.filter(|_| !refused.is_empty()));
        let queue = queues.entry(key).or_default();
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
        (queue.is_busy, queue.setbacks) = (false, if queue.resting.is_some() { setbacks + 1 } else { 0 });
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
