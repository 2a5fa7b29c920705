//! Answering a call from the files: its progress, its questions and its result.

use std::sync::atomic::Ordering::Relaxed;

use seatrial_shape::spelling::suggestion;
use seatrial_wire::{
    ListKind, Message, Revision, json,
    message::{self, Object, code, meta},
    text,
};
use serde_json::{Value, json};

use super::{
    Layer,
    call::{COMPLETION, Call, PROMPT, RESOURCE, TOOL, differences, fits},
    conversation::Conversation,
    dialect, generate,
    methods::{Asking, CHANGES, failure, rank},
    tape::{Group, Outcome, Step, Take, choices},
    uri_template,
};

/// With a mark if it is not from the files.
type Played = (Outcome, Option<&'static str>);

/// How far a recorded call has got. Between stateless rounds it travels as `requestState`.
struct Place {
    take: usize,
    rounds: usize,
}

impl Place {
    fn of(state: &Value, group: &Group) -> Option<Self> {
        let state = json::parse(state.as_str()?.as_bytes()).ok()?;
        let number = |at: usize| usize::try_from(state[at].as_u64()?).ok();
        Some(Self { take: number(0).filter(|take| group.takes.contains(take))?, rounds: number(1)? })
    }
}

impl Conversation {
    pub(super) async fn play(&self, asking: &Asking<'_>, call: Call) -> Played {
        let (stock, mut near) = (&self.mock.stock, None);
        let plain = call.without(&stock.ignored);
        let mut played = None;
        for layer in stock.layers.iter().rev() {
            match layer {
                Layer::Tape(tape) => {
                    if let Some(group) = tape.find(&plain) {
                        played = Some(self.replay(asking, &call, group).await);
                    }
                }
                Layer::Stub(stub) => match stub.answer(&call) {
                    Ok(take) => {
                        self.perform(asking, &take, 0).await;
                        played = Some((take.outcome(), None));
                    }
                    Err(why) => near = near.or(why),
                },
            }
            if played.is_some() {
                break;
            }
        }
        let mut played = match played {
            Some(played) => played,
            None => self.fall_back(&call, near.or_else(|| self.nearest(&plain))).await,
        };
        let schema = stock
            .catalogue
            .get(ListKind::Tools, &call.name)
            .filter(|_| call.method == TOOL)
            .and_then(|tool| tool.get("outputSchema"));
        played.0.iter_mut().zip(schema).for_each(|(result, schema)| dialect::add_structure(result, schema));
        played
    }

    async fn replay(&self, asking: &Asking<'_>, call: &Call, group: &Group) -> Played {
        let (takes, params) = (&self.mock.stock.takes, asking.request.params());
        let is_reading = call.method != TOOL || self.mock.stock.is_read_only(&call.name);
        let stale_before = group
            .takes
            .last()
            .filter(|_| is_reading)
            .and_then(|last| self.mock.writes.lock().range(..last).next_back().copied())
            .unwrap_or(0);
        let (mut place, mut answers) = match params.get("requestState").map(|state| Place::of(state, group)) {
            Some(None) => {
                return (failure(code::INVALID_PARAMS, "This requestState is not of this call"), None);
            }
            Some(Some(place)) => {
                (place, Some(params["inputResponses"].as_object().cloned().unwrap_or_default()))
            }
            // The recorded server may have given no state, so a client can answer before it is asked.
            None => (
                Place { take: group.next(takes, &asking.capabilities, stale_before), rounds: 0 },
                params["inputResponses"].as_object().cloned(),
            ),
        };
        loop {
            let take = &takes[place.take];
            if let Some(capability) = take.lacking(&asking.capabilities) {
                return self.lacks(asking, call, capability);
            }
            let from = take.step_after(place.rounds);
            // With answers, it goes on from the question that they are to.
            let questions = match answers {
                Some(_) => take.steps[from..].iter().find_map(Step::questions),
                None => self.perform(asking, take, from).await,
            };
            let Some(questions) = questions else {
                self.mock.writes.lock().extend((!is_reading).then_some(place.take));
                self.note_played(asking, place.take).await;
                return (take.outcome(), None);
            };
            let given = match answers.take() {
                Some(given) if questions.keys().all(|key| given.contains_key(key)) => given,
                _ if asking.revision.is_stateless() => return (Ok(input_required(questions, &place)), None),
                _ => self.ask_all(asking, questions).await,
            };
            let mut chosen = take.choices();
            chosen.truncate(place.rounds);
            chosen.push(choices(questions, &given));
            let agrees = |at: &usize| {
                takes[*at]
                    .choices()
                    .get(..chosen.len())
                    .is_some_and(|theirs| theirs.iter().zip(&chosen).all(|(theirs, ours)| fits(theirs, ours)))
            };
            match [place.take].into_iter().chain(group.takes.iter().copied()).find(agrees) {
                Some(take) => place = Place { take, rounds: place.rounds + 1 },
                None => {
                    let [given, recorded] = [chosen.last(), take.choices().get(place.rounds)]
                        .map(|choice| text::json_excerpt(choice.unwrap_or(&Value::Null)));
                    return self.unmatched(
                        call,
                        &format!("its form was answered with {given}, but in the recording with {recorded}"),
                    );
                }
            }
        }
    }

    /// Returns the questions that it stopped at.
    async fn perform<'t>(&self, asking: &Asking<'_>, take: &'t Take, from: usize) -> Option<&'t Object> {
        for step in &take.steps[from..] {
            match step {
                Step::Ask { questions, .. } => return Some(questions),
                Step::Wait(time) => tokio::time::sleep(*time).await,
                Step::Notify(notification) => {
                    if let Some(notification) = self.as_wanted(asking, Message(notification)) {
                        self.send(notification, asking.request.id()).await;
                    }
                }
            }
        }
        None
    }

    /// Progress and logs go only to a client that has asked for them.
    fn as_wanted(&self, asking: &Asking<'_>, notification: Message<'_>) -> Option<Value> {
        let (notes, mut params) =
            (&asking.request.params()["_meta"], notification.params().as_object()?.clone());
        params.remove("_meta");
        if notification.method() == "notifications/progress" {
            params.insert("progressToken".into(), notes.get("progressToken")?.clone());
        } else {
            let least = match asking.revision.is_stateless() {
                true => rank(&notes[meta::LOG_LEVEL])?,
                false => self.state.lock().log_level.as_ref().and_then(rank).unwrap_or(0),
            };
            (rank(params.get("level")?)? >= least && self.mock.stock.catalogue.offers("logging"))
                .then_some(())?;
        }
        Some(message::request(None, notification.method(), params.into()))
    }

    async fn ask_all(&self, asking: &Asking<'_>, questions: &Object) -> Object {
        let mut answers = Object::new();
        for (key, question) in questions {
            answers.insert(key.clone(), self.ask(question, asking.request.id()).await);
        }
        answers
    }

    /// Tells of the lists that this call changed when it was recorded.
    async fn note_played(&self, asking: &Asking<'_>, take: usize) {
        let (stock, catalogue) = (&self.mock.stock, &self.mock.stock.catalogue);
        if stock.takes[take].was_played.swap(true, Relaxed) {
            return;
        }
        for (capability, key) in
            CHANGES.into_iter().filter(|(capability, _)| catalogue.has_flag(capability, "listChanged"))
        {
            let mut items = ListKind::ALL
                .into_iter()
                .filter(|kind| kind.capability() == capability)
                .flat_map(|kind| catalogue.items(kind));
            if !items.any(|item| item.changes.iter().any(|(cause, _)| *cause == take)) {
                continue;
            }
            let method = format!("notifications/{capability}/list_changed");
            let listeners: Vec<_> = self
                .state
                .lock()
                .subscriptions
                .iter()
                .filter(|(_, granted)| granted[key] == true)
                .map(|(id, _)| id.clone())
                .collect();
            for id in listeners {
                self.send(
                    message::request(None, &method, json!({"_meta": {meta::SUBSCRIPTION_ID: id.to_value()}})),
                    Some(id),
                )
                .await;
            }
            if !asking.revision.is_stateless() {
                self.send(message::request(None, &method, Value::Null), None).await;
            }
        }
    }

    fn lacks(&self, asking: &Asking<'_>, call: &Call, capability: &str) -> Played {
        let why = format!("when it was recorded it needed {capability}, which this client has not declared");
        if asking.revision < Revision::V2026_07_28 {
            return self.unmatched(call, &why);
        }
        let data = json!({"requiredCapabilities": {capability: {}}});
        (
            Err(json!({"code": code::MISSING_CAPABILITY, "message": format!("{call}: {why}"), "data": data})),
            None,
        )
    }

    fn nearest(&self, call: &Call) -> Option<String> {
        let tapes = self
            .mock
            .stock
            .layers
            .iter()
            .filter_map(|layer| if let Layer::Tape(tape) = layer { tape.nearest(call) } else { None });
        let (_, nearest) = tapes.min_by_key(|(distance, _)| *distance)?;
        let differing = differences(&nearest.arguments, &call.arguments);
        let how = (!differing.is_empty())
            .then(|| format!(", which differs in {}", seatrial_rules::name_some(&differing)));
        Some(format!("the nearest recorded call is {nearest}{}", how.unwrap_or_default()))
    }

    /// Whether what a call names is listed, or fits a template.
    fn is_offered(&self, call: &Call) -> bool {
        let catalogue = &self.mock.stock.catalogue;
        match call.method.as_str() {
            TOOL => catalogue.get(ListKind::Tools, &call.name).is_some(),
            PROMPT => catalogue.get(ListKind::Prompts, &call.name).is_some(),
            RESOURCE => {
                catalogue.get(ListKind::Resources, &call.name).is_some()
                    || catalogue
                        .names(ListKind::Templates)
                        .any(|template| uri_template::variables(template, &call.name).is_some())
            }
            _ => false,
        }
    }

    async fn fall_back(&self, call: &Call, near: Option<String>) -> Played {
        let (mock, catalogue) = (&self.mock, &self.mock.stock.catalogue);
        if let Some(real) = &mock.real {
            self.stage.say(&format!("asking the real server: {call}"));
            return real.ask(call).await.map_or_else(
                |error| self.unmatched(call, &format!("the real server gave none: {error}")),
                |outcome| (outcome, None),
            );
        }
        let arguments = catalogue
            .get(ListKind::Prompts, &call.name)
            .and_then(|prompt| prompt.get("arguments")?.as_array());
        let required = arguments
            .into_iter()
            .flatten()
            .filter(|argument| call.method == PROMPT && argument["required"] == true);
        if let Some(name) = required
            .filter_map(|argument| argument["name"].as_str())
            .find(|name| call.arguments.get(name).is_none())
        {
            return (failure(code::INVALID_PARAMS, &format!("The argument {name} is missing")), None);
        }
        match call.method.as_str() {
            COMPLETION => match call.arguments["ref"]["name"].as_str() {
                Some(prompt) if catalogue.get(ListKind::Prompts, prompt).is_none() => {
                    (failure(code::INVALID_PARAMS, "There is no such prompt"), None)
                }
                _ => (Ok(json!({"completion": {"values": []}})), Some("unmatched")),
            },
            TOOL | RESOURCE | PROMPT if mock.generates && self.is_offered(call) => {
                generate::reply(catalogue, call)
                    .map_or_else(|why| self.unmatched(call, &why), |result| (Ok(result), Some("generated")))
            }
            TOOL | RESOURCE | PROMPT => self.unmatched(call, &near.unwrap_or_else(|| self.why_unknown(call))),
            _ => (failure(code::METHOD_NOT_FOUND, "Method not found"), None),
        }
    }

    fn why_unknown(&self, call: &Call) -> String {
        let kind = match call.method.as_str() {
            _ if self.is_offered(call) => {
                return "it is listed, but no call of it was recorded or stubbed".into();
            }
            TOOL => ListKind::Tools,
            PROMPT => ListKind::Prompts,
            _ => ListKind::Resources,
        };
        format!(
            "there is no such {}{}",
            kind.noun(),
            suggestion(&call.name, self.mock.stock.catalogue.names(kind))
        )
    }

    /// A model sees a tool's error, and so has a chance to make the call that was recorded.
    fn unmatched(&self, call: &Call, why: &str) -> Played {
        self.mock.note_unmatched(call, why);
        self.stage.say(&format!("no reply for {call}: {why}"));
        let said = format!("seatrial mock has no reply for {call}: {why}");
        let outcome = match (call.method.as_str(), self.is_offered(call)) {
            (TOOL, true) => Ok(json!({"content": [{"type": "text", "text": said}], "isError": true})),
            (RESOURCE, false) => {
                Err(json!({"code": code::INVALID_PARAMS, "message": said, "data": {"uri": call.name}}))
            }
            _ => failure(code::INVALID_PARAMS, &said),
        };
        (outcome, Some("unmatched"))
    }
}

fn input_required(questions: &Object, place: &Place) -> Value {
    let mut result =
        json!({"resultType": "input_required", "requestState": format!("[{},{}]", place.take, place.rounds)});
    if !questions.is_empty() {
        result["inputRequests"] = questions.clone().into();
    }
    result
}
