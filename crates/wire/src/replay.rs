//! Reading a recording back, line by line, as requests with their responses.

use std::{borrow::Cow, collections::HashMap};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    json,
    message::{Id, Kind, Message, QUESTIONS},
    recording::FORMAT,
    revision::Revision,
};

/// Requests that are never answered must not fill memory.
const MAX_OPEN: usize = 10_000;
const MAX_BESIDE: usize = 1000;
const NO_RECORDING: &str = "this is not a recording; make one with --record FILE";

/// A request of the client's, and what the server answered.
#[derive(Debug)]
pub struct Answered {
    pub server: String,
    /// Unique among the connections that one decoder reads.
    pub connection: u64,
    pub revision: Option<Revision>,
    /// The progress, the logs and the server's own requests that came while it was open. A request has the client's
    /// `result` beside its `method`.
    pub beside: Vec<Value>,
    pub request: Value,
    pub response: Value,
    /// A proxy or a mock has tampered with it on purpose.
    pub is_injected: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Line<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    format: Option<u64>,
    connection: u64,
    server: String,
    revision: Option<String>,
    #[serde(borrow)]
    from: Cow<'a, str>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    fault: Option<&'a RawValue>,
    http: Option<Http>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Http {
    exchange: u64,
}

#[derive(Debug)]
struct Open {
    request: Value,
    has_fault: bool,
    http: Option<Http>,
    order: u64,
    beside: Vec<Value>,
}

#[derive(Debug, Default)]
struct Connection {
    server: String,
    revision: Option<Revision>,
    number: u64,
    requests: u64,
    open: HashMap<Id, Open>,
}

#[derive(Debug, Default)]
pub struct Decoder {
    has_header: bool,
    opened: u64,
    connections: HashMap<u64, Connection>,
}

impl Decoder {
    pub fn has_header(&self) -> bool {
        self.has_header
    }

    /// Takes up the next recording, where `cat` has joined it to a line that was cut short.
    pub fn resumes_in(&mut self, line: &[u8]) -> bool {
        memchr::memmem::rfind(line, br#"{"format":"#).is_some_and(|at| self.line(&line[at..]).is_ok())
    }

    /// The error says what is wrong with the line.
    pub fn line(&mut self, bytes: &[u8]) -> Result<Vec<Answered>, String> {
        let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
        if bytes.trim_ascii().is_empty() {
            return Ok(Vec::new());
        }
        let line = match serde_json::from_slice::<Line<'_>>(bytes) {
            Ok(line) if self.has_header || line.kind == "recording" => line,
            Err(error) if self.has_header => {
                return Err(format!("this line is no entry of a recording: {error}"));
            }
            _ if bytes.starts_with(&[0xFF, 0xFE]) || bytes.starts_with(&[0xFE, 0xFF]) => {
                return Err("this file is UTF-16; save the recording as UTF-8".into());
            }
            _ if bytes.starts_with(&[0x1F, 0x8B]) => {
                return Err("this file is compressed; unpack it first".into());
            }
            _ => return Err(NO_RECORDING.into()),
        };
        match &*line.kind {
            // It comes again where recordings have been joined into one file.
            "recording" => match line.format.ok_or(NO_RECORDING)? {
                newer if newer > FORMAT.into() => {
                    return Err(format!("this recording has format {newer}, which needs a newer seatrial"));
                }
                _ => *self = Self { has_header: true, opened: self.opened, ..Self::default() },
            },
            "open" => {
                self.opened += 1;
                let connection =
                    Connection { server: line.server, number: self.opened, ..Connection::default() };
                self.connections.insert(line.connection, connection);
            }
            "settled" => {
                self.connections.entry(line.connection).or_default().revision =
                    line.revision.as_deref().and_then(Revision::named);
            }
            "close" => drop(self.connections.remove(&line.connection)),
            "frame" => return Ok(self.connections.entry(line.connection).or_default().frame(&line)),
            _ => {}
        }
        Ok(Vec::new())
    }
}

impl Connection {
    fn frame(&mut self, line: &Line<'_>) -> Vec<Answered> {
        let messages = match line.message.map(|message| json::parse_leniently(message.get())) {
            Some(Value::Array(batch)) => batch,
            single => single.into_iter().collect(),
        };
        messages.into_iter().filter_map(|message| self.message(message, line)).collect()
    }

    fn message(&mut self, message: Value, line: &Line<'_>) -> Option<Answered> {
        let (id, has_fault) = (Message(&message).id(), line.fault.is_some());
        match (line.from == "client", Message(&message).kind()) {
            (true, Kind::Request) => {
                if self.open.len() == MAX_OPEN {
                    self.open.clear();
                }
                self.requests += 1;
                let open = Open {
                    request: message,
                    has_fault,
                    http: line.http,
                    order: self.requests,
                    beside: Vec::new(),
                };
                self.open.insert(id?, open);
            }
            (true, Kind::Response) => {
                let mut questions = self.open.values_mut().flat_map(|open| &mut open.beside);
                let question =
                    questions.find(|asked| id.is_some() && Message(asked).id_as(Kind::Request) == id)?;
                question["result"] = message["result"].clone();
            }
            // What comes after a cancellation is likelier to belong to another request.
            (true, Kind::Notification) => self.open.get_mut(&Message(&message).cancelled()?)?.order = 0,
            (false, Kind::Response) => {
                return self.open.remove(&id?).map(|open| Answered {
                    server: self.server.clone(),
                    connection: self.number,
                    revision: self.revision,
                    beside: open.beside,
                    request: open.request,
                    response: message,
                    is_injected: open.has_fault || has_fault,
                });
            }
            (false, _) => {
                let owner = self.owner_of(Message(&message), line.http)?;
                owner.beside.extend((owner.beside.len() < MAX_BESIDE).then_some(message));
            }
        }
        None
    }

    /// Only progress names its request. Otherwise that is the one whose stream it came on, or else the latest.
    fn owner_of(&mut self, message: Message<'_>, http: Option<Http>) -> Option<&mut Open> {
        let likelihood = |open: &&mut Open| (http.is_some() && open.http == http, open.order);
        let open = self
            .open
            .values_mut()
            .filter(|open| open.order > 0 && Message(&open.request).subject().is_some());
        match message.method() {
            "notifications/progress" => open
                .filter(|open| {
                    open.request["params"]["_meta"]["progressToken"] == message.params()["progressToken"]
                })
                .max_by_key(likelihood),
            method
                if method == "notifications/message"
                    || QUESTIONS.iter().any(|(known, _)| *known == method) =>
            {
                open.max_by_key(likelihood)
            }
            _ => None,
        }
    }
}

/// A tool's call with its final result, however many requests that took.
#[derive(Debug)]
pub struct ToolCall {
    pub tool: String,
    pub arguments: Value,
    /// Or the JSON-RPC error.
    pub result: Result<Value, Value>,
    /// The server asked for input on the way.
    pub took_input: bool,
}

/// Follows tasks to their ends.
#[derive(Debug, Default)]
pub struct ToolCalls {
    tasks: HashMap<String, ToolCall>,
}

impl ToolCalls {
    pub fn follow(&mut self, Answered { mut request, mut response, .. }: Answered) -> Option<ToolCall> {
        let outcome = |holder: &mut Value| match Message(holder).error() {
            Some(error) => Some(Err(error.clone())),
            None => {
                holder.get_mut("result").filter(|result| result.is_object()).map(|result| Ok(result.take()))
            }
        };
        let task = request["params"]["taskId"].as_str().unwrap_or_default();
        let result = match Message(&request).method() {
            "tools/call" => outcome(&mut response)?,
            method @ ("tasks/result" | "tasks/get") => {
                let result =
                    outcome(if method == "tasks/get" { response.get_mut("result")? } else { &mut response })?;
                return Some(ToolCall { result, ..self.tasks.remove(task)? });
            }
            _ => return None,
        };
        let params = request.get_mut("params")?.as_object_mut()?;
        let call = ToolCall {
            tool: params.get("name")?.as_str()?.to_owned(),
            arguments: params
                .remove("arguments")
                .filter(Value::is_object)
                .unwrap_or_else(|| Value::Object(Default::default())),
            took_input: params.contains_key("inputResponses") || params.contains_key("requestState"),
            result,
        };
        let Ok(result) = &call.result else { return Some(call) };
        let handle = if result["resultType"] == "task" { result } else { &result["task"] };
        match handle["taskId"].as_str().map(str::to_owned) {
            Some(id) if self.tasks.len() < MAX_OPEN => self.tasks.insert(id, call).and(None),
            Some(_) => None,
            None => (result["resultType"] != "input_required").then_some(call),
        }
    }
}
