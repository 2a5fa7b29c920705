//! What `call` and its like answer when the server asks something, and what they show of its notifications.

use std::{
    io::{self, IsTerminal},
    path::Path,
    sync::Arc,
};

use futures_util::future::BoxFuture;
use seatrial_client::{Answer, Host, Offers};
use seatrial_engine::{arguments::json_from, files::Mistake};
use seatrial_report::style::{DIM, paint};
use seatrial_wire::{Message, mask::Mask, text};
use serde_json::{Value, json};
use url::Url;

use crate::{args, form::Form, output::Console};

/// What the command line gives.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// `accept`, `decline` or `cancel`.
    pub action: Option<String>,
    pub typed_fields: Vec<(String, String)>,
    pub exact_fields: serde_json::Map<String, Value>,
    sampling: Option<String>,
    roots: Vec<Value>,
    pub log_level: Option<String>,
}

impl Script {
    /// Teaches `mask` the answers that are secret.
    pub fn parse(given: &args::Answers, mask: &mut Mask) -> Result<Self, Mistake> {
        let mut script = Self {
            sampling: given.sampling.clone(),
            roots: given.root.iter().map(|root| root_of(root)).collect::<Result<_, _>>()?,
            log_level: given.log_level.map(|level| format!("{level:?}").to_lowercase()),
            ..Self::default()
        };
        for word in &given.answer {
            match word.split_once('=') {
                _ if matches!(word.as_str(), "accept" | "decline" | "cancel") => {
                    script.action = Some(word.clone())
                }
                _ if word.starts_with(['{', '@']) => {
                    script.exact_fields.extend(json_from(word)?.as_object().cloned().unwrap_or_default())
                }
                Some((key, json)) if key.ends_with(':') => {
                    drop(script.exact_fields.insert(key[..key.len() - 1].into(), json_from(json)?))
                }
                Some((key, value)) => {
                    mask.add_setting(key, value);
                    script.typed_fields.push((key.to_owned(), value.to_owned()));
                }
                None => {
                    return Err(Mistake::new(
                        "--answer takes key=value, a JSON object, accept, decline or cancel",
                    ));
                }
            }
        }
        mask.add_json(&script.exact_fields.clone().into());
        Ok(script)
    }

    pub fn answers_forms(&self) -> bool {
        self.action.is_some() || !self.typed_fields.is_empty() || !self.exact_fields.is_empty()
    }
}

fn root_of(given: &str) -> Result<Value, Mistake> {
    if given.contains("://") {
        return Ok(json!({"uri": given}));
    }
    let folder = Path::new(given).canonicalize().ok();
    let uri = folder.as_ref().and_then(|folder| Url::from_file_path(folder).ok());
    let uri = uri.ok_or_else(|| Mistake::at(given, "there is no such folder to offer as a root"))?;
    Ok(
        json!({"uri": uri.as_str(), "name": folder.unwrap_or_default().file_name().unwrap_or_default().to_string_lossy()}),
    )
}

pub struct Answerer {
    script: Script,
    console: Console,
    mask: Arc<Mask>,
    has_terminal: bool,
    /// One form at a time has the terminal.
    turn: tokio::sync::Mutex<()>,
    /// Shows every notification, not only logs.
    shows_all: bool,
}

impl Answerer {
    pub fn new(script: Script, console: &Console, mask: &Arc<Mask>, shows_all: bool) -> Arc<Self> {
        let has_terminal = io::stdin().is_terminal() && io::stderr().is_terminal();
        Arc::new(Self {
            script,
            console: console.clone(),
            mask: mask.clone(),
            has_terminal,
            turn: Default::default(),
            shows_all,
        })
    }

    fn sample(&self) -> Answer {
        let Some(text) = &self.script.sampling else {
            self.console.warn("the server asked for a model's reply; give one with --sampling TEXT");
            return Err("no model is attached to this client".into());
        };
        Ok(
            json!({"role": "assistant", "content": {"type": "text", "text": text}, "model": "seatrial", "stopReason": "endTurn"}),
        )
    }
}

impl Host for Answerer {
    /// Roots only when there are some, since a server may put them in place of the folders that it was given.
    fn offers(&self) -> Offers {
        Offers { sampling: true, elicitation: true, roots: !self.script.roots.is_empty() }
    }

    fn answer<'a>(&'a self, method: &'a str, params: &'a Value) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            match method {
                "roots/list" => Ok(json!({"roots": self.script.roots})),
                "sampling/createMessage" => self.sample(),
                _ => {
                    let _turn = self.turn.lock().await;
                    Ok(Form {
                        request: params,
                        script: &self.script,
                        console: &self.console,
                        has_terminal: self.has_terminal,
                    }
                    .answer()
                    .await)
                }
            }
        })
    }

    fn is_interactive(&self) -> bool {
        self.has_terminal
    }

    fn notified(&self, notification: Message<'_>) {
        let params = notification.params();
        let (label, data) = match notification.method() {
            "notifications/message" => (params["level"].as_str().unwrap_or("log"), &params["data"]),
            method if self.shows_all => (method, params),
            _ => return,
        };
        self.console.chatter(|| {
            let data = self.mask.json(data).unwrap_or_else(|| data.clone());
            let said = data.as_str().map_or_else(|| data.to_string(), str::to_owned);
            let label = paint(DIM, format!("{}:", text::escape_line(&text::clip(label, 60))));
            format!("{label} {}", text::escape_line(&text::clip(&said, 2000)))
        });
    }
}
