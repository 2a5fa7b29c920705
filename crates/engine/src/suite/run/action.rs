//! Sending what a step says, and waiting for what it waits for.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use seatrial_client::{
    CallOptions, Error, Failure, Interests, ListingEnd, Refusal, Reply, Session, Subscription,
};
use seatrial_report::{CaseFailure, Coverage};
use seatrial_rules::catalogue as rule;
use seatrial_shape::{
    coerce::Slot,
    template::{Template, Text, as_text},
};
use seatrial_wire::{ListKind, Message, Transport, text};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::{
    coverage,
    host::Ear,
    outcome::Outcome,
    step::{Round, Setback},
    trial::Peer,
};
use crate::suite::model::{Action, Change, Completion, Erring, Field, Trigger};

impl Round<'_> {
    pub async fn perform(&self, ear: &Arc<Ear>) -> Result<Outcome, Setback> {
        let (session, extras, started) = match self.stage.peer {
            Peer::Open(session) => (session, self.step.extras(), Instant::now()),
            Peer::Refused(unopened) => return Ok(Outcome::of_unopened(unopened)),
        };
        let options = self.options(ear)?;
        let subscription = match extras.wait_for.is_empty() {
            true => None,
            false => Some(Box::pin(self.subscribe(session)).await?),
        };
        let sent = match extras.cancel_after {
            Some(trigger) => Box::pin(self.send_and_cancel(session, &options, trigger, ear)).await,
            None => self.send(session, &options).await,
        };
        let mut outcome = match sent {
            Err(Setback::Broke(Error { failure: Failure::Http(refusal), .. }))
                if self.takes_status(&refusal) =>
            {
                Outcome::of_refusal(&refusal)
            }
            sent => sent?,
        };
        if let Some(subscription) = subscription.filter(|_| outcome.error.is_none()) {
            outcome.shortfall = Box::pin(self.await_changes(subscription)).await?.map(Box::new);
        }
        if session.transport() == Transport::Sse && outcome.sent.is_some() {
            // That is the status of the stream that the reply came on.
            outcome.http_status.take_if(|status| *status == 200);
        }
        outcome.took = started.elapsed();
        Ok(outcome)
    }

    /// Progress and logs are asked for only where the step looks at them, since asking changes what a server does.
    fn options(&self, ear: &Arc<Ear>) -> Result<CallOptions, Setback> {
        let (extras, ear) = (self.step.extras(), ear.clone());
        let looks_at =
            |own: Field| self.fields.iter().any(|field| [own, Field::Notifications].contains(field));
        let wants_progress =
            looks_at(Field::Progress) || matches!(extras.cancel_after, Some(Trigger::Progress));
        Ok(CallOptions {
            timeout: Some(self.timeout()?),
            on_progress: wants_progress.then(|| Arc::new(move |params: &Value| ear.progressed(params)) as _),
            log_level: extras.log_level.clone().or_else(|| looks_at(Field::Logs).then(|| "debug".into())),
            as_task: extras.as_task,
        })
    }

    /// Whether an HTTP error is an outcome to judge, rather than a fault or a lapsed token.
    fn takes_status(&self, refusal: &Refusal) -> bool {
        let (status, expectations) = (refusal.status(), || self.step.expectations());
        let matchers =
            expectations().flat_map(|expect| &expect.fields).filter(|(field, _)| *field == Field::HttpStatus);
        let is_named = matchers.into_iter().any(|(_, matcher)| matcher.holds_of(&status.into(), self.scope));
        let takes_errors = expectations().any(|expect| !matches!(expect.error, Erring::Never));
        let is_provoked = self.step.extras().token.is_some();
        let may_be_lapse = (matches!(status, 401 | 407) || refusal.head.missing_scopes().is_some())
            && !self.stage.test.is_some_and(|test| test.changes_credentials());
        is_named || is_provoked || takes_errors && (400..500).contains(&status) && !may_be_lapse
    }

    fn text(&self, text: &Text) -> Result<String, Setback> {
        text.fill(self.scope).map(String::from).map_err(|why| self.fail(why))
    }

    /// A prompt's arguments are all text.
    fn text_arguments(&self, arguments: &Template) -> Result<Value, Setback> {
        let schema = json!({"additionalProperties": {"type": "string"}});
        let mut filled =
            arguments.fill_for(self.scope, Some(Slot::root(&schema))).map_err(|why| self.fail(why))?;
        filled.as_object_mut().into_iter().flatten().for_each(|(_, value)| *value = as_text(value).into());
        Ok(filled)
    }

    fn count(&self, note: impl FnOnce(&mut Coverage)) {
        let lane = self.stage.lane;
        note(&mut lane.runner.tally.lock().server(lane.server_name()).coverage);
    }

    async fn send(&self, session: &Session, options: &CallOptions) -> Result<Outcome, Setback> {
        let reply = match &self.step.action {
            Action::Call { tool, arguments } => {
                return self.call(session, &self.text(tool)?, arguments, options).await;
            }
            Action::List(kind) => return Box::pin(self.list(session, *kind)).await,
            Action::Read(uri) => {
                let uri = self.text(uri)?;
                let reply = Box::pin(session.read_resource(&uri, options)).await?;
                if !reply.is_failure() {
                    self.count(|all| coverage::note_read(all, &uri));
                }
                reply
            }
            Action::Prompt { name, arguments } => {
                let name = self.text(name)?;
                let reply =
                    Box::pin(session.get_prompt(&name, self.text_arguments(arguments)?, options)).await?;
                if !reply.is_failure() {
                    self.count(|all| coverage::mark(&mut all.prompts, &name));
                }
                reply
            }
            Action::Complete(completion) => {
                Box::pin(session.request_with("completion/complete", self.completion(completion)?, options))
                    .await?
            }
            Action::Send { method, params } => {
                let (method, params) =
                    (self.text(method)?, params.fill(self.scope).map_err(|why| self.fail(why))?);
                self.note_writer();
                if method == "tools/call" {
                    self.refresh_tools(session).await?;
                }
                if method.starts_with("notifications/") {
                    Box::pin(session.notify(&method, params)).await?;
                    return Ok(Outcome::default());
                }
                let tool = params["name"].as_str().filter(|_| method == "tools/call").map(str::to_owned);
                let reply = Box::pin(session.request_with(&method, params, options)).await?;
                tool.iter().for_each(|tool| self.hold_to_lock(tool, &reply, session));
                reply
            }
        };
        Ok(Outcome::of(reply, matches!(self.step.action, Action::Send { .. } | Action::Complete(_))))
    }

    /// The passive rules judge a result only by a schema that was listed on its session since the last change.
    pub async fn refresh_tools(&self, session: &Session) -> Result<(), Error> {
        let rig = self.stage.rig;
        let is_guest = !rig.session.as_ref().is_some_and(|own| std::ptr::eq(own, session));
        if rig.host.tools_changed.load(Relaxed) || is_guest && !session.has_listed_tools() {
            Box::pin(self.stage.lane.list_tools(rig, session)).await?;
        }
        Ok(())
    }

    fn note_writer(&self) {
        if let Some(test) = self.stage.test {
            self.stage.rig.first_writer.lock().get_or_insert(test.line);
        }
    }

    async fn call(
        &self,
        session: &Session,
        tool: &str,
        arguments: &Template,
        options: &CallOptions,
    ) -> Result<Outcome, Setback> {
        let rig = self.stage.rig;
        self.refresh_tools(session).await?;
        let filled = {
            let tools = rig.tools.lock();
            if !tools.read_only.contains(tool) {
                self.note_writer();
            }
            let schema = arguments.is_ambiguous().then(|| tools.input_schemas.get(tool)).flatten();
            arguments.fill_for(self.scope, schema.map(Slot::root)).map_err(|why| self.fail(why))?
        };
        let given: Vec<_> = filled.as_object().into_iter().flat_map(|all| all.keys().cloned()).collect();
        let reply = rig.pace.wait(session.call_tool(tool, filled, options)).await;
        self.count(|all| {
            coverage::note_call(all, tool, &given, reply.as_ref().is_ok_and(|reply| !reply.is_failure()))
        });
        let reply = reply?;
        self.hold_to_lock(tool, &reply, session);
        Ok(Outcome::of(reply, false))
    }

    fn hold_to_lock(&self, tool: &str, reply: &Reply, session: &Session) {
        let (guard, passive) = (&self.stage.lane.unit.pairing.guard, &self.stage.rig.passive);
        let is_final = !reply.is_failure() && reply.result().get("content").is_some();
        let misfits = is_final.then(|| guard.judge(tool, reply.result(), Some(session.revision()))).flatten();
        // A result that breaks the schema which the server lists now is one fault, not two.
        let is_told = || passive.has(&rule::STRUCTURED_VALID) || passive.has(&rule::STRUCTURED_PRESENT);
        for misfit in misfits.iter().flatten().filter(|misfit| !(misfit.is_of_declared_schema() && is_told()))
        {
            // One result is too little to guess a rename from.
            passive.add(guard.finding(tool, &misfit.without_guess()));
        }
    }

    async fn list(&self, session: &Session, kind: ListKind) -> Result<Outcome, Setback> {
        let (mut items, mut http_status) = (Vec::new(), None);
        let gather = |page: &[Value], reply: &Reply| {
            items.extend_from_slice(page);
            http_status = reply.http_status;
        };
        match session.each_page_within(kind, self.timeout()?, gather).await? {
            ListingEnd::Complete => {}
            ListingEnd::Refused(reply) => return Ok(Outcome::of(reply, false)),
            end => {
                return Err(
                    self.fail(format!("the list is not complete: {}", end.problem().unwrap_or_default()))
                );
            }
        }
        match kind {
            ListKind::Tools => self.stage.lane.learn_tools(self.stage.rig, &items),
            _ => self.count(|all| coverage::note_listed(all, kind, &items)),
        }
        Ok(Outcome::of_list(kind, items, http_status))
    }

    fn completion(&self, completion: &Completion) -> Result<Value, Setback> {
        let owner = self.text(&completion.owner)?;
        let reference = match completion.is_of_prompt {
            true => json!({"type": "ref/prompt", "name": owner}),
            false => json!({"type": "ref/resource", "uri": owner}),
        };
        let argument =
            json!({"name": self.text(&completion.argument)?, "value": self.text(&completion.value)?});
        let mut params = json!({"ref": reference, "argument": argument});
        if let Some(context) = &completion.context {
            params["context"] = json!({"arguments": self.text_arguments(context)?});
        }
        Ok(params)
    }

    /// The server has to answer something afterwards, so that a crash or a hang is put down to this step.
    async fn send_and_cancel(
        &self,
        session: &Session,
        options: &CallOptions,
        trigger: Trigger,
        ear: &Ear,
    ) -> Result<Outcome, Setback> {
        let triggered = async {
            match trigger {
                Trigger::Time(time) => sleep(time).await,
                Trigger::Progress => {
                    while !ear.heard.lock().has_progress {
                        ear.news.notified().await;
                    }
                }
            }
        };
        tokio::select! {
            biased;
            sent = self.send(session, options) => {
                let reply = sent?.error.map_or_else(String::new, |error| format!(", with the error: {}", text::clip(&error, 300)));
                return Err(self.fail(format!("the reply came before the request could be cancelled{reply}")));
            }
            () = triggered => {}
        }
        session.heartbeat(self.timeout()?).await?;
        Ok(Outcome::default())
    }

    async fn subscribe<'s>(&self, session: &'s Session) -> Result<Subscription<'s>, Setback> {
        let mut interests = Interests::default();
        for (_, change) in &self.step.extras().wait_for {
            change.add_to(&mut interests, &self.uri_of(change)?);
        }
        let subscription = session.subscribe(interests).await.map_err(|error| match error.failure {
            Failure::Rejected(_) => self.fail(format!("`wait_for` could not subscribe: {error}")),
            _ => Setback::Broke(error),
        })?;
        if session.revision().is_stateless() {
            // Some servers acknowledge a subscription before they act on it.
            session.heartbeat(self.timeout()?).await?;
        }
        Ok(subscription)
    }

    fn uri_of(&self, change: &Change) -> Result<String, Setback> {
        if let Change::Resource(uri) = change { self.text(uri) } else { Ok(String::new()) }
    }

    /// Returns the first that did not come.
    async fn await_changes(
        &self,
        mut subscription: Subscription<'_>,
    ) -> Result<Option<CaseFailure>, Setback> {
        let mut awaited = Vec::new();
        for (line, change) in &self.step.extras().wait_for {
            let method = match change {
                Change::List(kind) => format!("notifications/{}/list_changed", kind.capability()),
                Change::Resource(_) => "notifications/resources/updated".into(),
            };
            awaited.push((*line, method, self.uri_of(change)?));
        }
        let allowed = self.timeout()?;
        let all = async {
            while !awaited.is_empty() {
                let Some(notification) = subscription.next().await else { return };
                let came = Message(&notification);
                awaited.retain(|(_, method, uri)| {
                    came.method() != method || !uri.is_empty() && came.params()["uri"] != **uri
                });
            }
        };
        let how = match timeout(allowed, all).await {
            Ok(()) => "before the subscription ended".into(),
            Err(_) => format!("within {}", text::duration(allowed)),
        };
        let Some((line, method, uri)) = awaited.first() else { return Ok(None) };
        let about = if uri.is_empty() { String::new() } else { format!(" for {uri}") };
        let failure = self.stage.lane.failure(*line, format!("no {method}{about} came {how}"));
        Ok(Some(failure))
    }
}
