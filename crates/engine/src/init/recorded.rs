//! What a recording shows of a server.

use std::path::Path;

use seatrial_wire::{ListKind, Message, mask::MASKED, replay::Answered};
use serde_json::json;

use super::{Example, Inventory, MOST_TRIED, Seen};
use crate::{files::Mistake, recordings, selection::UNNAMED};

/// Of one tool, resource or prompt.
const MOST_ALIKE: usize = 3;

impl Inventory {
    /// Takes the traffic of `server`, or else of the first that is there.
    pub fn from_recording(path: &Path, server: Option<&str>) -> Result<Self, Mistake> {
        let (mut inventory, mut calls) = (Self::default(), Vec::new());
        recordings::read(path, |one| {
            let is_wanted =
                !one.is_injected && server.is_none_or(|name| one.server == name || one.server == UNNAMED);
            if is_wanted && *inventory.name.get_or_insert_with(|| one.server.clone()) == one.server {
                inventory.learn(&one, &mut calls);
            }
        })?;
        // What came after a writing call may depend on it.
        let is_harmless = |call: &Example| call.kind != ListKind::Tools || inventory.is_read_only(&call.name);
        let examples = calls
            .into_iter()
            .take_while(is_harmless)
            .filter(|call| !call.arguments.to_string().contains(MASKED));
        inventory.examples = examples
            .filter(|call| !call.name.contains(MASKED) && !matches!(call.seen, Seen::Nothing(_)))
            .collect();
        if inventory.is_empty() {
            return Err(Mistake::at(
                path.display().to_string(),
                "this recording has no list, and no call of a read-only tool",
            ));
        }
        Ok(inventory)
    }

    fn learn(&mut self, Answered { request, response, .. }: &Answered, calls: &mut Vec<Example>) {
        let (method, params, response) =
            (Message(request).method(), Message(request).params(), Message(response));
        if let Some((kind, items)) = ListKind::of_method(method)
            .and_then(|kind| Some((kind, response.result()[kind.key()].as_array()?)))
        {
            let known = self.lists.entry(kind).or_default();
            if params.get("cursor").is_none() {
                known.clear();
            }
            return known.extend_from_slice(items);
        }
        let kind = match method {
            "tools/call" => ListKind::Tools,
            "resources/read" => ListKind::Resources,
            "prompts/get" => ListKind::Prompts,
            _ => return,
        };
        let Some(name) = params[kind.identity()].as_str() else { return };
        let arguments = Some(&params["arguments"])
            .filter(|given| given.is_object())
            .cloned()
            .unwrap_or_else(|| json!({}));
        let alike: Vec<_> = calls.iter().filter(|call| call.kind == kind && call.name == name).collect();
        if alike.len() < MOST_ALIKE
            && alike.iter().all(|call| call.arguments != arguments)
            && calls.len() < MOST_TRIED * MOST_ALIKE
        {
            let is_unfinished =
                matches!(response.result()["resultType"].as_str(), Some("input_required" | "task"))
                    || response.result().get("task").is_some();
            let seen = if is_unfinished { Seen::Nothing(String::new()) } else { Seen::of(response) };
            calls.push(Example {
                kind,
                name: name.to_owned(),
                arguments,
                is_wrong: matches!(seen, Seen::Error(_)),
                seen,
            });
        }
    }
}
