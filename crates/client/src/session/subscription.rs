//! Hearing of list changes and resource updates, which each era arranges in its own way.

use std::sync::Arc;

use seatrial_wire::{
    Id, Message,
    message::{Object, meta},
};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Session;
use crate::{
    error::{Error, Failure},
    exchange::Listening,
    pending::Pending,
    reply::Reply,
};

/// Notifications that wait to be taken. Later ones are dropped, though the observers still see them.
const BACKLOG: usize = 256;
const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

#[derive(Clone, Debug, Default)]
pub struct Interests {
    pub tools: bool,
    pub prompts: bool,
    pub resources: bool,
    /// Resources whose contents to watch.
    pub uris: Vec<String>,
}

impl Interests {
    fn covers(&self, method: &str) -> bool {
        match method {
            "notifications/tools/list_changed" => self.tools,
            "notifications/prompts/list_changed" => self.prompts,
            "notifications/resources/list_changed" => self.resources,
            "notifications/resources/updated" => !self.uris.is_empty(),
            _ => false,
        }
    }

    fn filter(&self) -> Value {
        let lists = [
            ("toolsListChanged", self.tools),
            ("promptsListChanged", self.prompts),
            ("resourcesListChanged", self.resources),
        ];
        let mut filter: Object =
            lists.iter().filter(|(_, wanted)| *wanted).map(|&(key, _)| (key.into(), true.into())).collect();
        if !self.uris.is_empty() {
            filter.insert("resourceSubscriptions".into(), json!(self.uris));
        }
        filter.into()
    }
}

/// Dropping it ends the subscription.
pub struct Subscription<'a> {
    session: &'a Session,
    notifications: mpsc::Receiver<Value>,
    /// The stateless era's request, which stays open.
    listen: Option<Pending>,
    /// The handshake era's subscriptions.
    uris: Vec<String>,
    _listening: Listening,
}

impl Session {
    /// Returns once the server has agreed, so that nothing done afterwards is missed.
    pub async fn subscribe(&self, interests: Interests) -> Result<Subscription<'_>, Error> {
        let (budget, connection) = (self.budget(None), &self.connection);
        let params = json!({"notifications": interests.filter()});
        let request = self
            .revision()
            .is_stateless()
            .then(|| self.dialect.request(connection, "subscriptions/listen", params, &[]));
        let (sender, notifications) = mpsc::channel(BACKLOG);
        let (id, wanted) = (request.as_ref().map(|request| request.id.clone()), interests.clone());
        let listener = move |notification: Message<'_>| {
            let tag = Id::from_value(&notification.params()["_meta"][meta::SUBSCRIPTION_ID]);
            let method = notification.method();
            if (tag == id || tag.is_none())
                && (wanted.covers(method) || id.is_some() && method == ACKNOWLEDGED)
            {
                let _ = sender.try_send(notification.0.clone());
            }
        };
        let _listening = connection.exchange.listen(false, Arc::new(listener));
        let listen = request.map(|request| connection.start(request));
        let mut subscription =
            Subscription { session: self, notifications, listen, uris: Vec::new(), _listening };
        let rejected = |pending: &Pending, reply: Reply| pending.error(Failure::Rejected(reply.into()));
        if let Some(listen) = &mut subscription.listen {
            tokio::select! {
                biased;
                Some(_acknowledged) = subscription.notifications.recv() => {}
                reply = listen.within(&budget) => return Err(rejected(listen, reply?)),
            }
            return Ok(subscription);
        }
        for uri in interests.uris {
            let mut pending = self.start("resources/subscribe", json!({"uri": uri}));
            match pending.within(&budget).await? {
                reply if reply.error().is_some() => return Err(rejected(&pending, reply)),
                _ => subscription.uris.push(uri),
            }
        }
        Ok(subscription)
    }
}

impl Subscription<'_> {
    /// The next notification, or `None` once the subscription or the connection has ended. It has no deadline.
    pub async fn next(&mut self) -> Option<Value> {
        let Some(listen) = &mut self.listen else { return self.notifications.recv().await };
        tokio::select! {
            biased;
            notification = self.notifications.recv() => notification,
            _ = listen.reply() => None,
        }
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let (connection, dialect) = (&self.session.connection, &self.session.dialect);
        for uri in &self.uris {
            connection.send_and_forget(dialect.tentative(
                connection,
                "resources/unsubscribe",
                json!({"uri": uri}),
            ));
        }
    }
}
