//! One message of the client's as a POST, and what the client is told of the outcome.

use std::sync::Arc;

use seatrial_client::{Ending, Error, Failure, Position, Refusal};
use seatrial_wire::{
    Flaw, Id, Message, Payload,
    frame::Purpose,
    listing::MAX_PAGES,
    message::{self, Kind, code},
    opening::Discovery,
    text,
};
use serde_json::json;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Dialer, FAREWELL, HEAD_START};
use crate::channel::sole;

impl Dialer {
    pub(super) async fn one_way(self: &Arc<Self>, payload: Payload) {
        let (is_garbage, opens) = (
            payload.json.is_none(),
            payload.messages().any(|one| one.method() == "notifications/initialized"),
        );
        let Ok(response) = self.fetch(Purpose::OneWay, Vec::new(), payload).await else { return };
        if let Ok(Ok(body)) = timeout(FAREWELL, self.body_of(response)).await
            && is_garbage
        {
            self.hand_down(body, None).await;
        }
        if opens && self.endpoint.get().is_none() {
            let opened = CancellationToken::new();
            self.listeners.lock().spawn(self.clone().listen(opened.clone()));
            let _ = timeout(HEAD_START, opened.cancelled()).await;
        }
    }

    pub(super) async fn request(self: &Arc<Self>, id: Id, payload: Payload) {
        let _place = self.places.acquire().await;
        let mut outcome = self.post(&id, &payload).await;
        let request = payload.messages().next().unwrap_or(Message(&serde_json::Value::Null));
        let tries_again = match (&outcome, request.method()) {
            (Ok(Some(reply)), "tools/call")
                if reply.messages().any(|one| one.error_code() == Some(code::HEADER_MISMATCH)) =>
            {
                self.learn_tools(request).await;
                true
            }
            (Err(Failure::Http(refusal)), "initialize") if self.may_be_old(refusal) => {
                self.open_old_stream().await
            }
            _ => false,
        };
        if tries_again {
            outcome = self.post(&id, &payload).await;
        }
        match outcome {
            Ok(reply) => self.hand_down(reply.unwrap_or_default(), Some(&id)).await,
            Err(failure) => self.fail(&id, &payload, failure).await,
        }
    }

    fn may_be_old(&self, refusal: &Refusal) -> bool {
        let is_stateless = Payload::read(refusal.body.clone())
            .messages()
            .any(|error| Discovery::of(error) != Discovery::NotUnderstood);
        matches!(refusal.status(), 400 | 404 | 405)
            && !is_stateless
            && self.endpoint.get().is_none()
            && self.stage.server.target.transport.is_none()
    }

    /// Returns the reply, unless that has been handed down or is to come on the old stream.
    async fn post(&self, id: &Id, payload: &Payload) -> Result<Option<Payload>, Failure> {
        let request = payload.messages().next().unwrap_or(Message(&serde_json::Value::Null));
        let response = self.fetch(Purpose::Request(id.clone()), Vec::new(), payload.clone()).await?;
        let head = response.head.clone();
        if request.method() == "initialize" && head.is_success() {
            *self.session.lock() = head.header("mcp-session-id").map(str::to_owned);
        }
        if head.is_success() && head.is_event_stream() && self.endpoint.get().is_none() {
            let due = payload.messages().filter(|message| message.kind() == Kind::Request).count();
            return self
                .follow(response, id, due, request.stateless_revision().is_none())
                .await
                .map(|()| None);
        }
        let body = self.body_of(response).await?;
        let in_session = request.stateless_revision().is_none() && self.session.lock().is_some();
        let is_addressed = body.messages().any(|reply| reply.id().as_ref() == Some(id));
        match &body.flaw {
            Some(Flaw::OverLimit(limit)) => Err(Failure::OverLimit(*limit)),
            _ if head.is_success() && self.endpoint.get().is_some() => Ok(None),
            _ if (is_addressed || head.is_success() && body.json.is_some())
                && !head.turns_away(&body, in_session) =>
            {
                Ok(Some(body))
            }
            _ => Err(self.remote.refusal(head, body.bytes)),
        }
    }

    async fn fail(&self, id: &Id, payload: &Payload, failure: Failure) {
        let mut said = Error::from(failure.clone()).to_string();
        if let Failure::Http(refusal) = &failure {
            let mut body = Payload::read(refusal.body.clone());
            if self.session.lock().is_some() && refusal.status() == 404 {
                self.stage.say("the server has ended the session");
                self.gone.cancel();
            }
            if let Some(error) = body.json.as_mut().filter(|json| Message(json).error_code().is_some()) {
                error["id"] = id.to_value();
                return self.hand_down(Payload::of(error.take()), Some(id)).await;
            }
            said = format!("{said} {}", text::excerpt(&refusal.body)).trim_end().to_owned();
        }
        self.excuse(payload, &said).await;
        if failure.is_about_credentials() || matches!(failure, Failure::Unreachable { .. }) {
            self.stage.diagnose(failure, &self.watch.course(), &Ending::default());
        }
    }

    /// The client may never have listed the tools, since over stdio it need not.
    async fn learn_tools(&self, call: Message<'_>) {
        let mut params = json!({"_meta": call.params()["_meta"]});
        params["_meta"].as_object_mut().map(|meta| meta.remove("progressToken"));
        for page in 0..MAX_PAGES {
            let id = Id::Text(format!("seatrial-{page}-{}", call.0["id"]));
            let listing = Payload::of(message::request(Some(&id), "tools/list", params.clone()));
            let Some(reply) = self.own_reply(id, listing).await.and_then(|reply| reply.json) else { return };
            self.marks.learn(&reply["result"]);
            match reply["result"]
                .get("nextCursor")
                .filter(|next| next.is_string() && **next != params["cursor"])
            {
                Some(next) => params["cursor"] = next.clone(),
                None => return,
            }
        }
    }

    async fn own_reply(&self, id: Id, request: Payload) -> Option<Payload> {
        let response = self.fetch(Purpose::Request(id), Vec::new(), request).await.ok()?;
        if !response.head.is_event_stream() {
            return self.body_of(response).await.ok();
        }
        let mut events = self.events(response);
        loop {
            let frame = events.next(&mut Position::default()).await.ok()?;
            self.watch.frame(&frame);
            if sole(&frame.payload, Kind::Response).is_some() {
                return Some(frame.payload);
            }
        }
    }
}
