use std::{fmt, sync::Arc};

use seatrial_client::Reply;
use seatrial_engine::suite::{json_of, text_of};
use seatrial_shape::{
    matcher::{Matcher, Mismatch, Subject},
    node::{Kind, Node, Quoting},
    spelling::suggestion,
    template::{Notes, Scope, Text},
};
use seatrial_wire::{
    mask::Mask,
    text::{clip, escape_line},
};
use serde_json::{Value, json};

use crate::Error;

const FIELDS: [(&str, Subject); 7] = [
    ("text", Subject::Text),
    ("json", Subject::Json),
    ("result", Subject::Json),
    ("error", Subject::Text),
    ("code", Subject::Json),
    ("names", Subject::Text),
    ("uris", Subject::Text),
];
const SHOWN_CHARS: usize = 2000;

/// What came of a request. All its methods panic at the caller's line if no reply came, or if the server broke a rule,
/// and all but [`expect`](Self::expect) and [`error`](Self::error) also if the reply is an error.
#[must_use = "nothing is asserted until a method such as `expect_success` is called"]
pub struct Outcome {
    pub(crate) what: String,
    /// The listed tool whose name the call seems to have misspelled.
    pub(crate) meant: Option<String>,
    pub(crate) fields: Result<Value, Error>,
    pub(crate) mask: Arc<Mask>,
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fields {
            Ok(fields) => write!(f, "{}: {}", self.what, self.show(fields)),
            Err(error) => write!(f, "{}: {error}", self.what),
        }
    }
}

impl Outcome {
    /// Holds it to what a suite's `expect` would: an object with matchers for any of `text`, `json`, `result`, `error`,
    /// `code`, `names` and `uris`. The reply must be a success unless `error` or `code` is among them; `"error": true`
    /// takes any error, unless the tool's name is a typo of a listed one. Strings are as they are, with no `{{variables}}`.
    ///
    /// ```
    /// # use seatrial_kit::{Server, json};
    /// # #[tokio::main(flavor = "current_thread")] async fn main() {
    /// # let client = Server::in_memory(seatrial_fixtures::in_memory(json!({}))).connect().await.unwrap();
    /// let outcome = client.call("mirror", json!({"count": 2, "tags": ["a", "b"]})).await;
    /// outcome.expect(json!({"json": {"count": {"$gt": 1}, "tags": {"$contains": "b"}}}));
    /// # }
    /// ```
    #[track_caller]
    pub fn expect(&self, expected: Value) -> &Self {
        let Some(members) = expected.as_object() else {
            self.fail(&format!("`expect` takes an object such as {{\"text\": …}}, not {expected}"))
        };
        let wants_error =
            members.contains_key("code") || members.get("error").is_some_and(|error| error != false);
        let fields = if wants_error { self.fields() } else { self.success() };
        if wants_error && fields["error"].is_null() {
            self.fail(&format!(
                "it succeeded, but an error is expected\n  actual: {}",
                self.show(&fields["result"])
            ));
        }
        if let Some(meant) = self.meant.as_ref().filter(|_| expected == json!({"error": true})) {
            self.fail(&format!(
                "the server lists no such tool; did you mean `{}`?\n  if that is the point of the test, say what the `error` or its `code` has to be",
                escape_line(meant)
            ));
        }
        let mut problems = Vec::new();
        for (key, matcher) in members.iter().filter(|(key, matcher)| *key != "error" || !matcher.is_boolean())
        {
            let Some((_, subject)) = FIELDS.iter().find(|(name, _)| name == key) else {
                let advice = match key.as_str() {
                    "notifications" | "logs" | "progress" => "; look at `Client::notifications`".into(),
                    "requests" => "; look at `Client::requests`".into(),
                    _ => suggestion(key, FIELDS.map(|(name, _)| name)),
                };
                self.fail(&format!("an outcome has no `{key}`{advice}"));
            };
            match Pattern::new(matcher, *subject) {
                Ok(Pattern(matcher)) => {
                    let mismatches = matcher.check(key, fields.get(key), &Scope::default(), None);
                    problems.extend(mismatches.iter().map(|mismatch| self.describe(mismatch)));
                }
                Err(why) => problems.push(why),
            }
        }
        if !problems.is_empty() {
            self.fail(&problems.join("\n"));
        }
        self
    }

    /// Asserts no more than that it is no error.
    #[track_caller]
    pub fn expect_success(&self) -> &Self {
        self.success();
        self
    }

    /// Its text blocks, joined by line breaks. It panics if there is none.
    #[track_caller]
    pub fn text(&self) -> &str {
        let fields = self.success();
        let blocks = ["content", "contents", "messages"].map(|key| &fields["result"][key]);
        let mut blocks = blocks.into_iter().filter_map(Value::as_array).flatten();
        let has_text = blocks.any(|block| block["text"].is_string() || block["content"]["text"].is_string());
        let Some(text) = fields["text"].as_str().filter(|_| has_text) else {
            self.fail(&format!("there is no text: {}", self.show(&fields["result"])));
        };
        text
    }

    /// Its `structuredContent`, or else its text as JSON. Of a list, the items. It panics if there is none.
    #[track_caller]
    pub fn json(&self) -> &Value {
        let fields = self.success();
        let Some(json) = fields.get("json") else {
            self.fail(&format!(
                "there is no structuredContent, and the text is not JSON: {}",
                self.show(&fields["text"])
            ));
        };
        json
    }

    /// As the server sent it.
    #[track_caller]
    pub fn result(&self) -> &Value {
        &self.success()["result"]
    }

    /// The message of a tool's error or of a JSON-RPC error, or `None` for a success.
    #[track_caller]
    #[must_use]
    pub fn error(&self) -> Option<&str> {
        self.fields()["error"].as_str()
    }

    #[track_caller]
    fn fields(&self) -> &Value {
        match &self.fields {
            Ok(fields) => fields,
            Err(error) => self.fail(&error.to_string()),
        }
    }

    #[track_caller]
    fn success(&self) -> &Value {
        let fields = self.fields();
        if let Some(error) = fields.get("error") {
            let kind = fields.get("code").map_or("the tool reported an error".into(), |code| {
                format!("the server answered with error {code}")
            });
            self.fail(&format!("{kind}: {}", self.show(error)));
        }
        fields
    }

    #[track_caller]
    fn fail(&self, why: &str) -> ! {
        panic!("{}:\n{}", self.what, self.mask.text(why))
    }

    fn show(&self, value: &Value) -> String {
        escape_line(&clip(&self.mask.json(value).as_ref().unwrap_or(value).to_string(), SHOWN_CHARS)).into()
    }

    fn describe(&self, Mismatch { path, expected, wanted, actual, note, .. }: &Mismatch) -> String {
        let (expected, actual) = (
            wanted.as_ref().map_or(expected.clone(), |wanted| self.show(wanted)),
            actual.as_ref().map_or("nothing".into(), |actual| self.show(actual)),
        );
        let note = note.as_ref().map(|note| format!("\n  note: {note}")).unwrap_or_default();
        format!("{path} does not match\n  expected: {expected}\n  actual:   {actual}{note}")
    }
}

pub(crate) fn fields_of(reply: &Reply) -> Value {
    if let Some(error) = reply.error() {
        return json!({"error": error["message"].as_str().unwrap_or_default(), "code": error["code"]});
    }
    let (result, text) = (reply.result(), text_of(reply.result()));
    let error = reply.is_failure().then(|| text.clone().unwrap_or_default().into());
    let all = [
        ("text", text.map(Value::from)),
        ("json", json_of(result)),
        ("result", Some(result.clone())),
        ("error", error),
    ];
    all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// A matcher that a program has written as JSON.
pub(crate) struct Pattern(Matcher);

impl Pattern {
    pub fn of_json(written: &Value) -> Result<Self, String> {
        Self::new(written, Subject::Json)
    }

    fn new(written: &Value, subject: Subject) -> Result<Self, String> {
        let (mut node, mut notes) = (Node::from(written), Notes::default());
        keep_literal(&mut node);
        let matcher = Matcher::read(&node, subject, &mut notes);
        let snapshot = matcher.has_snapshot().then(|| "`$snapshot` is for suites".into());
        let mistake = notes.mistakes.into_iter().map(|(_, why)| why).chain(snapshot).next();
        mistake.map_or(Ok(Self(matcher)), |why| Err(format!("the matcher is wrong: {why}")))
    }

    pub fn fits(&self, value: &Value) -> bool {
        self.0.holds_of(value, &Scope::default())
    }
}

/// So that `{{` is no variable. A `$schema` is read as it is.
fn keep_literal(node: &mut Node) {
    match &mut node.kind {
        Kind::Scalar(text, Quoting::Quoted) => *text = Text::escape(text),
        Kind::List(items) => items.iter_mut().for_each(keep_literal),
        Kind::Map(entries) => entries.iter_mut().filter(|entry| entry.key != "$schema").for_each(|entry| {
            entry.key = Text::escape(&entry.key);
            keep_literal(&mut entry.value);
        }),
        _ => {}
    }
}
