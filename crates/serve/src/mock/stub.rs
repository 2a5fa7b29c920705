//! Canned replies, and which of them answers a call.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use seatrial_shape::{
    matcher::Matcher,
    template::{Scope, Template},
};
use seatrial_wire::message::code;
use serde_json::json;

use super::{
    call::{Call, PROMPT, RESOURCE, TOOL},
    tape::{Outcome, Step, Take},
    uri_template,
};

#[derive(Default)]
pub(super) struct Stub {
    /// By method and name.
    pub named: HashMap<(String, String), Replies>,
    /// By URI template.
    pub templated: Vec<(String, Replies)>,
}

#[derive(Default)]
pub(super) struct Replies {
    pub canned: Vec<Canned>,
    pub mime_type: Option<String>,
    pub calls: AtomicUsize,
}

pub(super) struct Canned {
    /// `FILE:LINE`
    pub place: String,
    pub when: Option<Matcher>,
    pub times: Option<usize>,
    pub delay: Option<Duration>,
    /// The key that says what kind of reply it is.
    pub form: &'static str,
    pub body: Template,
    pub uses: AtomicUsize,
}

impl Stub {
    /// The error says why the reply that came nearest does not answer, if there is any.
    pub fn answer(&self, call: &Call) -> Result<Take, Option<String>> {
        let by_template = || {
            let mut templated = self.templated.iter().filter(|_| call.method == RESOURCE);
            templated.find_map(|(template, replies)| {
                Some((replies, uri_template::variables(template, &call.name)?.into()))
            })
        };
        let named = self.named.get(&call.subject()).map(|replies| (replies, call.arguments.clone()));
        let (replies, arguments) = named.or_else(by_template).ok_or(None)?;
        let (mut scope, mut nearest) = (Scope::default(), Vec::new());
        scope.set("count", (replies.calls.fetch_add(1, Relaxed) + 1).into());
        scope.set("args", arguments.clone());
        for canned in &replies.canned {
            let mismatches = canned
                .when
                .as_ref()
                .map(|when| when.check("args", Some(&arguments), &scope, None))
                .unwrap_or_default();
            match mismatches.first() {
                Some(first) => nearest.push((
                    mismatches.len(),
                    format!("the reply at {} wants {} to be {}", canned.place, first.path, first.expected),
                )),
                None if canned.times.is_some_and(|times| canned.uses.fetch_add(1, Relaxed) >= times) => {
                    nearest.push((
                        0,
                        format!("the reply at {} has been given as many `times` as it may", canned.place),
                    ));
                }
                None => {
                    let outcome = canned
                        .fill(call, replies.mime_type.as_deref(), &scope)
                        .map_err(|why| format!("in the reply at {}, {why}", canned.place))?;
                    return Ok(Take::new(Vec::from_iter(canned.delay.map(Step::Wait)), &outcome));
                }
            }
        }
        Err(nearest.into_iter().min_by_key(|(distance, _)| *distance).map(|(_, why)| why))
    }
}

impl Canned {
    fn fill(&self, call: &Call, mime_type: Option<&str>, scope: &Scope<'_>) -> Result<Outcome, String> {
        let value = self.body.fill(scope)?;
        let text =
            if self.form == "json" { value.to_string() } else { self.body.fill_as_text(scope)?.into_owned() };
        let block = json!({"type": "text", "text": text});
        Ok(Ok(match (self.form, call.method.as_str()) {
            ("result", _) => value,
            ("error", _) if value.is_object() => return Ok(Err(value)),
            ("error", TOOL) => json!({"content": [block], "isError": true}),
            ("error", _) => return Ok(Err(json!({"code": code::INVALID_PARAMS, "message": text}))),
            ("content" | "messages", _) => json!({self.form: value}),
            ("json", TOOL) if value.is_object() => json!({"content": [block], "structuredContent": value}),
            (_, TOOL) => json!({"content": [block]}),
            (_, PROMPT) => json!({"messages": [{"role": "user", "content": block}]}),
            (form, _) => {
                let (key, usual) = match form {
                    "blob" => ("blob", "application/octet-stream"),
                    "json" => ("text", "application/json"),
                    _ => ("text", "text/plain"),
                };
                json!({"contents": [{"uri": call.name, "mimeType": mime_type.unwrap_or(usual), key: text}]})
            }
        }))
    }
}
