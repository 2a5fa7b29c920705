//! Calling a tool, reading a resource or getting a prompt, through however many requests it takes.

use std::{sync::Arc, time::Duration};

use seatrial_wire::{
    Members, Message,
    message::{Object, code, meta},
};
use serde_json::{Value, json};

use super::{Session, dialect::add_meta};
use crate::{
    error::{Error, Failure, Sent},
    exchange::Listening,
    pending::Budget,
    reply::Reply,
};

pub const MAX_INPUT_ROUNDS: usize = 16;

/// Gets the params of a progress notification. It runs on the I/O path, so it must not block.
type ProgressListener = Arc<dyn Fn(&Value) + Send + Sync>;

#[derive(Clone, Default)]
pub struct CallOptions {
    /// For the whole operation, in place of the target's.
    pub timeout: Option<Duration>,
    /// Setting it asks the server for progress.
    pub on_progress: Option<ProgressListener>,
    /// Asks for log notifications from this level up. In the handshake era, that lasts for the session.
    pub log_level: Option<String>,
    /// Asks for a task even if the tool does not need one, where the revision leaves that to the client.
    pub as_task: bool,
}

impl Session {
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: Value,
        options: &CallOptions,
    ) -> Result<Reply, Error> {
        self.learn_tools().await?;
        if self.tools.lock().ill_marked.contains(name) {
            let why =
                "a client must not call a tool with an invalid x-mcp-header over HTTP; `send` does so anyway";
            return Err(Error {
                failure: Failure::Unfinished(why.into()),
                request: Sent::named("tools/call"),
            });
        }
        let mut params = Object::with_capacity(3);
        params.extend([("name".into(), name.into()), ("arguments".into(), arguments)]);
        let mut params = Value::from(params);
        if self.has_core_tasks() && (options.as_task || self.tools.lock().needs_task(name)) {
            params["task"] = json!({});
        }
        let mut reply = self.operate("tools/call", &mut params, options).await?;
        if self.mirrors_arguments() && reply.message().error_code() == Some(code::HEADER_MISMATCH) {
            // The tool was not run, and its marks may have changed since it was listed.
            self.tools.lock().listed = false;
            self.learn_tools().await?;
            reply = Box::pin(self.operate("tools/call", &mut params, options)).await?;
        }
        Ok(reply)
    }

    pub async fn read_resource(&self, uri: &str, options: &CallOptions) -> Result<Reply, Error> {
        self.operate("resources/read", &mut json!({"uri": uri}), options).await
    }

    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: Value,
        options: &CallOptions,
    ) -> Result<Reply, Error> {
        self.operate("prompts/get", &mut json!({"name": name, "arguments": arguments}), options).await
    }

    /// `params` are left for another try only in the stateless era.
    async fn operate(&self, method: &str, params: &mut Value, options: &CallOptions) -> Result<Reply, Error> {
        let budget = self.budget(options.timeout);
        let _progress = self.apply(options, params, &budget).await?;
        let failed = |failure| Error { failure, request: Sent::named(method) };
        if !self.revision().is_stateless() {
            let as_task = params.member("task").is_some();
            let reply = self.exchange(method, params.take(), &budget).await?;
            return if as_task {
                Box::pin(self.await_core_task(reply, &budget, options)).await
            } else {
                Ok(reply)
            };
        }
        let mut attempt = params.clone();
        for round in 0.. {
            let reply = self.exchange(method, attempt, &budget).await?;
            match reply.result().at("resultType").as_str() {
                Some("input_required") if round == MAX_INPUT_ROUNDS => break,
                Some("input_required") => {
                    attempt =
                        Box::pin(self.with_input(params, reply.result(), &budget)).await.map_err(failed)?
                }
                Some("task") => return Box::pin(self.await_extension_task(reply, &budget, options)).await,
                _ => return Ok(reply),
            }
        }
        Err(failed(Failure::TooManyRounds))
    }

    /// Asks for logs and progress. Progress is heard for as long as the result is kept.
    pub(super) async fn apply(
        &self,
        options: &CallOptions,
        params: &mut Value,
        budget: &Budget,
    ) -> Result<Option<Listening>, Error> {
        match &options.log_level {
            Some(level) if self.revision().is_stateless() => {
                add_meta(params, Object::from_iter([(meta::LOG_LEVEL.into(), level.as_str().into())]));
            }
            Some(level)
                if self.hello.capabilities["logging"].is_object()
                    && *self.log_level.lock() != options.log_level =>
            {
                Box::pin(self.exchange("logging/setLevel", json!({"level": level}), budget)).await?;
                *self.log_level.lock() = Some(level.clone());
            }
            _ => {}
        }
        Ok(options.on_progress.clone().map(|listener| {
            let listening = self
                .connection
                .exchange
                .listen(true, Arc::new(move |sent: Message<'_>| listener(sent.params())));
            add_meta(params, Object::from_iter([("progressToken".into(), listening.key.to_value())]));
            listening
        }))
    }

    /// The original params, with what an `input_required` result asks for.
    async fn with_input(&self, params: &Value, result: &Value, budget: &Budget) -> Result<Value, Failure> {
        let mut retry = params.clone();
        if let Some(requests) = result["inputRequests"].as_object() {
            retry["inputResponses"] = self.answer_all(requests.iter().collect(), budget).await?;
        }
        if let Some(state) = result.get("requestState") {
            retry["requestState"] = state.clone();
        }
        if retry == *params {
            return Err(Failure::Unfinished("the server wants input, but does not say what".into()));
        }
        Ok(retry)
    }

    pub(super) async fn answer_all(
        &self,
        requests: Vec<(&String, &Value)>,
        budget: &Budget,
    ) -> Result<Value, Failure> {
        let exchange = &self.connection.exchange;
        let mut answers = Object::new();
        for (key, request) in requests {
            let request = Message(request);
            let answer = tokio::select! {
                answer = exchange.ask_host(request.method(), request.params()) => answer.map_err(Failure::Unfinished)?,
                failure = budget.spent(exchange) => return Err(failure),
            };
            answers.insert(key.clone(), answer);
        }
        Ok(answers.into())
    }
}
