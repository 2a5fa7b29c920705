//! Which era a request is in, and the methods that the mock answers by itself.

use seatrial_rules::LOG_LEVELS;
use seatrial_wire::{
    ListKind, Message, Revision,
    message::{self, Object, code, meta},
};
use serde_json::{Value, json};

use super::{
    call::{COMPLETION, Call, PROMPT, RESOURCE, TOOL},
    conversation::{Conversation, Response},
    dialect,
    tape::Outcome,
};

/// Each with its key in a subscription.
pub(super) const CHANGES: [(&str, &str); 3] =
    [("tools", "toolsListChanged"), ("prompts", "promptsListChanged"), ("resources", "resourcesListChanged")];

/// A request, with what its era says of its client.
pub(super) struct Asking<'a> {
    pub request: Message<'a>,
    pub revision: Revision,
    pub capabilities: Value,
}

pub(super) fn failure(code: i64, why: &str) -> Outcome {
    Err(json!({"code": code, "message": why}))
}

impl Conversation {
    pub(super) async fn respond(&self, request: Message<'_>) -> Response {
        let (method, id) = (request.method(), request.id().map(|_| &request.0["id"]).unwrap_or(&Value::Null));
        let (outcome, mark) = match self.admit(request) {
            Err(refusal) => (Err(refusal), None),
            Ok(asking) if method == "subscriptions/listen" && asking.revision.is_stateless() => {
                self.subscribe(request).await;
                return None;
            }
            Ok(asking) => {
                let (outcome, mark) = match self.by_itself(&asking) {
                    Some(outcome) => (outcome, None),
                    None => self.play(&asking, Call::of(request)).await,
                };
                let spoken =
                    outcome.map(|result| dialect::result(result, method, asking.revision, &self.mock.info));
                (spoken.map_err(|error| dialect::error(error, method, asking.revision)), mark)
            }
        };
        let response = outcome.map_or_else(
            |error| json!({"jsonrpc": "2.0", "id": id, "error": error}),
            |result| message::result_response(id, result),
        );
        Some((response, mark))
    }

    fn admit<'a>(&self, request: Message<'a>) -> Result<Asking<'a>, Value> {
        let (mock, params) = (&self.mock, request.params());
        let refuse = |code, why: &str| Err(json!({"code": code, "message": why}));
        let newest =
            Revision::ALL.into_iter().rfind(|revision| !revision.is_stateless() && mock.speaks(*revision));
        if request.id().is_none() || !matches!(params, Value::Object(_) | Value::Null) {
            return refuse(code::INVALID_REQUEST, "An id is a string or an integer, and params is an object");
        }
        match (request.stateless_revision().filter(|_| mock.speaks(Revision::NEWEST)), newest) {
            (Some(named), _) if named != Revision::NEWEST.as_str() => Err(json!({
                "code": code::UNSUPPORTED_REVISION,
                "message": "Unsupported protocol version",
                "data": {"supported": [Revision::NEWEST], "requested": named},
            })),
            (Some(_), _) => match &params["_meta"][meta::CLIENT_CAPABILITIES] {
                Value::Object(_)
                    if params["_meta"].get(meta::LOG_LEVEL).is_some_and(|level| rank(level).is_none()) =>
                {
                    refuse(code::INVALID_PARAMS, "There is no such log level")
                }
                capabilities @ Value::Object(_) => {
                    Ok(Asking { request, revision: Revision::NEWEST, capabilities: capabilities.clone() })
                }
                _ => refuse(code::INVALID_PARAMS, "_meta lacks clientCapabilities"),
            },
            (None, None) => refuse(
                code::INVALID_PARAMS,
                &format!("_meta lacks protocolVersion; this mock speaks only {}", Revision::NEWEST),
            ),
            (None, Some(newest)) => {
                let mut state = self.state.lock();
                if request.method() == "initialize" {
                    let wanted = params["protocolVersion"].as_str().and_then(Revision::named);
                    let agreed = wanted
                        .filter(|wanted| !wanted.is_stateless() && mock.speaks(*wanted))
                        .unwrap_or(newest);
                    state.session = Some((agreed, params["capabilities"].clone()));
                }
                let (revision, capabilities) = state.session.clone().unwrap_or((newest, Value::Null));
                Ok(Asking { request, revision, capabilities })
            }
        }
    }

    /// `None` for what is to be looked up in the files.
    fn by_itself(&self, Asking { request, revision, .. }: &Asking<'_>) -> Option<Outcome> {
        let (catalogue, method, params) = (&self.mock.stock.catalogue, request.method(), request.params());
        let hello = |mut result: Value| {
            result["capabilities"] = catalogue.capabilities();
            catalogue.instructions.iter().for_each(|text| result["instructions"] = text.as_str().into());
            Ok(result)
        };
        Some(match (method, revision.is_stateless(), ListKind::of_method(method)) {
            ("server/discover", true, _) => hello(json!({"supportedVersions": [revision]})),
            ("initialize", false, _) => {
                hello(json!({"protocolVersion": revision, "serverInfo": self.mock.info}))
            }
            ("ping", false, _) => Ok(json!({})),
            ("logging/setLevel", false, _) if catalogue.offers("logging") => match rank(&params["level"]) {
                Some(_) => {
                    self.state.lock().log_level = Some(params["level"].clone());
                    Ok(json!({}))
                }
                None => failure(code::INVALID_PARAMS, "There is no such log level"),
            },
            ("resources/subscribe" | "resources/unsubscribe", false, _)
                if catalogue.has_flag("resources", "subscribe") =>
            {
                Ok(json!({}))
            }
            (_, _, Some(kind)) if catalogue.offers(kind.capability()) => self.list(kind, params, *revision),
            (TOOL | RESOURCE | PROMPT, ..) if request.subject().is_none() => {
                failure(code::INVALID_PARAMS, "The name or uri is missing")
            }
            (TOOL | PROMPT, ..) if !matches!(params["arguments"], Value::Object(_) | Value::Null) => {
                failure(code::INVALID_PARAMS, "arguments is not an object")
            }
            (TOOL | RESOURCE | PROMPT, ..)
                if params.get("inputResponses").is_some_and(|given| !are_answers(given)) =>
            {
                failure(code::INVALID_PARAMS, "inputResponses is not an object of results")
            }
            (COMPLETION, ..) if !catalogue.offers("completions") => {
                failure(code::METHOD_NOT_FOUND, "Method not found")
            }
            ("initialize" | "server/discover" | "ping" | "logging/setLevel" | "subscriptions/listen", ..)
            | (_, _, Some(_)) => failure(code::METHOD_NOT_FOUND, "Method not found"),
            _ => return None,
        })
    }

    fn list(&self, kind: ListKind, params: &Value, revision: Revision) -> Outcome {
        let stock = &self.mock.stock;
        if !params["cursor"].is_null() {
            return failure(code::INVALID_PARAMS, "There is no such cursor");
        }
        let shown = stock.catalogue.items(kind).iter().filter(|item| stock.shows(item));
        Ok(
            json!({kind.key(): shown.map(|item| dialect::definition(&item.definition, revision)).collect::<Value>()}),
        )
    }

    async fn subscribe(&self, request: Message<'_>) {
        let (catalogue, wanted) = (&self.mock.stock.catalogue, &request.params()["notifications"]);
        let lists = CHANGES
            .into_iter()
            .filter(|(capability, key)| wanted[key] == true && catalogue.has_flag(capability, "listChanged"));
        let uris = Some("resourceSubscriptions")
            .filter(|key| wanted[key].is_array() && catalogue.has_flag("resources", "subscribe"));
        let granted: Object =
            lists.map(|(_, key)| key).chain(uris).map(|key| (key.to_owned(), wanted[key].clone())).collect();
        let params = json!({"notifications": granted, "_meta": {meta::SUBSCRIPTION_ID: request.0["id"]}});
        self.state.lock().subscriptions.extend(request.id().map(|id| (id, granted.into())));
        self.send(message::request(None, "notifications/subscriptions/acknowledged", params), request.id())
            .await;
    }
}

pub(super) fn rank(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|name| level == name)
}

fn are_answers(given: &Value) -> bool {
    given.as_object().is_some_and(|answers| answers.values().all(Value::is_object))
}
