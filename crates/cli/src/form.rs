//! Answering an elicitation: from `--answer`, or by asking the person at the terminal.

use std::{io, thread};

use seatrial_report::style::{BOLD, DIM, paint};
use seatrial_shape::{coerce::Slot, spelling::typo_of};
use seatrial_wire::{
    message::Object,
    text::{clip, escape_block, escape_line},
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{answers::Script, output::Console};

pub struct Form<'a> {
    pub request: &'a Value,
    pub script: &'a Script,
    pub console: &'a Console,
    pub has_terminal: bool,
}

impl Form<'_> {
    pub async fn answer(&self) -> Value {
        let message = clip(self.request["message"].as_str().unwrap_or_default(), 2000);
        let url = self.request["url"].as_str().filter(|_| self.request["mode"] == "url");
        self.console.chatter(|| {
            let link =
                url.map(|url| format!("\n  Open {}", escape_line(&clip(url, 2000)))).unwrap_or_default();
            format!("{} {}{link}", paint(BOLD, "The server asks:"), escape_block(message.as_ref()))
        });
        self.console.set_asking(true);
        let action = match &self.script.action {
            Some(action) => action.as_str(),
            None if self.script.answers_forms() => "accept",
            None if self.has_terminal => self.ask_whether(url.is_some()).await,
            None => self.cannot_answer(url.is_some()),
        };
        let answer = match action {
            "accept" if url.is_none() => self
                .fill()
                .await
                .map_or(json!({"action": "cancel"}), |content| json!({"action": action, "content": content})),
            _ => json!({"action": action}),
        };
        self.console.set_asking(false);
        answer
    }

    fn schema(&self) -> Slot<'_> {
        Slot::root(&self.request["requestedSchema"])
    }

    fn cannot_answer(&self, is_link: bool) -> &'static str {
        let fields = self.schema().properties();
        let needed = fields
            .iter()
            .filter(|(name, _)| self.schema().requires(name))
            .map(|(name, _)| format!("--answer {name}=…"));
        let flags = Some(needed.collect::<Vec<_>>().join(" ")).filter(|flags| !flags.is_empty() && !is_link);
        self.console.warn(&format!(
            "there is no terminal to ask on, so it was cancelled; pass {}",
            clip(flags.as_deref().unwrap_or("--answer accept"), 500)
        ));
        "cancel"
    }

    async fn ask_whether(&self, is_link: bool) -> &'static str {
        let question =
            if is_link { "Done? [Y]es, [n]o, [c]ancel" } else { "Answer it? [Y]es, [n]o, [c]ancel" };
        loop {
            match self.ask(question).await.map(|line| line.to_lowercase()).as_deref() {
                Some("" | "y" | "yes") => return "accept",
                Some("n" | "no") => return "decline",
                Some("c" | "cancel") | None => return "cancel",
                Some(_) => {}
            }
        }
    }

    /// `None` when a required field stays empty.
    async fn fill(&self) -> Option<Object> {
        let (schema, mut content) = (self.schema(), Object::new());
        let names: Vec<_> = schema.properties().into_iter().map(|(name, _)| name).collect();
        for (key, _) in self.script.typed_fields.iter().filter(|(key, _)| !names.contains(&key.as_str())) {
            // A key that resembles none may be meant for a later form.
            if let Some(near) = typo_of(key, names.iter().copied()) {
                self.console.warn(&format!("the form has no field `{key}`; did you mean `{near}`?"));
            }
        }
        for (name, field) in schema.properties() {
            let is_required = schema.requires(name);
            let known = self
                .scripted(name, field)?
                .or_else(|| field.keyword("default").cloned().filter(|_| self.script.answers_forms()));
            let value = match known {
                Some(value) => Some(value),
                None if self.has_terminal && (is_required || !self.script.answers_forms()) => {
                    self.ask_field(name, field, is_required).await?
                }
                None if is_required => {
                    self.console.warn(&format!(
                        "the form needs `{name}`, so it was cancelled; pass --answer {name}=…"
                    ));
                    return None;
                }
                None => None,
            };
            content.extend(value.map(|value| (name.to_owned(), value)));
        }
        Some(content)
    }

    /// The outer `None` means that the answer does not fit.
    fn scripted(&self, name: &str, field: Slot<'_>) -> Option<Option<Value>> {
        let Some((_, text)) = self.script.typed_fields.iter().rfind(|(key, _)| key == name) else {
            return Some(self.script.exact_fields.get(name).cloned());
        };
        let value = fitting(field, text).map_err(|wanted| {
            self.console.warn(&format!("`{name}` must be {wanted}, so the form was cancelled"))
        });
        value.ok().map(Some)
    }

    /// The outer `None` means that the input has ended.
    async fn ask_field(&self, name: &str, field: Slot<'_>, is_required: bool) -> Option<Option<Value>> {
        let (choices, default) = (field.choices(), field.keyword("default"));
        let mut hints = vec![expectation(field)];
        hints.extend(
            default
                .map(|default| format!("default {default}"))
                .or_else(|| (!is_required).then(|| "optional".into())),
        );
        hints.extend(field.keyword("description").and_then(Value::as_str).map(str::to_owned));
        let title =
            field.keyword("title").and_then(Value::as_str).filter(|_| choices.is_empty()).unwrap_or(name);
        let question = format!(
            "{} {}",
            escape_line(&clip(title, 100)),
            paint(DIM, format!("({})", escape_line(&clip(&hints.join("; "), 300))))
        );
        loop {
            let line = self.ask(&question).await?;
            if line.is_empty() && (default.is_some() || !is_required) {
                return Some(default.cloned());
            }
            match fitting(field, &line) {
                Ok(value) if !line.is_empty() => return Some(Some(value)),
                Ok(_) => self.console.say("  This one is required.\n".into()),
                Err(wanted) => self.console.say(format!("  It must be {}.\n", escape_line(&wanted))),
            }
        }
    }

    async fn ask(&self, question: &str) -> Option<String> {
        self.console.say(format!("  {question}: "));
        let (sender, line) = oneshot::channel();
        // A thread of its own, which the exit does not wait for.
        thread::spawn(move || sender.send(io::stdin().lines().next().and_then(Result::ok)));
        line.await.ok().flatten().map(|line| line.trim().to_owned())
    }
}

/// `integer, at least 18`
fn expectation(field: Slot<'_>) -> String {
    let bounds = [("minimum", "at least"), ("maximum", "at most")];
    let bounds = bounds
        .into_iter()
        .filter_map(|(keyword, words)| Some(format!(", {words} {}", field.keyword(keyword)?.as_f64()?)));
    clip(&crate::show::type_of(field), 300).into_owned() + &bounds.collect::<String>()
}

/// The error says what was expected.
fn fitting(field: Slot<'_>, text: &str) -> Result<Value, String> {
    let (choices, bound) = (field.choices(), |keyword| field.keyword(keyword).and_then(Value::as_f64));
    let range = bound("minimum").unwrap_or(f64::MIN)..=bound("maximum").unwrap_or(f64::MAX);
    let fits = |value: &Value| {
        (choices.is_empty() || choices.contains(&value))
            && value.as_f64().is_none_or(|number| range.contains(&number))
    };
    field.coerce(text).filter(fits).ok_or_else(|| expectation(field))
}
