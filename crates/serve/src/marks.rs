//! Which arguments of which tools are copied into headers, as learned from the listings that go by.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use seatrial_wire::{
    Message,
    headers::{MarkedArgument, Marks},
    listing::MAX_ITEMS,
};
use serde_json::Value;

#[derive(Default)]
pub(crate) struct KnownMarks(Mutex<HashMap<String, Arc<[MarkedArgument]>>>);

impl KnownMarks {
    /// From any result, of which only a listing of tools says something.
    pub fn learn(&self, result: &Value) {
        for tool in result["tools"].as_array().into_iter().flatten() {
            let (name, marked) =
                (tool["name"].as_str().unwrap_or_default(), Marks::of(&tool["inputSchema"]).valid);
            let mut known = self.0.lock();
            if marked.is_empty() {
                known.remove(name);
            } else if known.len() < MAX_ITEMS {
                known.insert(name.to_owned(), marked.into());
            }
        }
    }

    pub fn of(&self, request: Message<'_>) -> Arc<[MarkedArgument]> {
        let tool = request.subject().filter(|_| request.method() == "tools/call");
        tool.and_then(|tool| self.0.lock().get(tool).cloned()).unwrap_or_default()
    }
}
