//! Following a list through its pages, within limits.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use seatrial_wire::{
    ListKind,
    headers::{MarkedArgument, Marks},
    listing::{MAX_BYTES, MAX_ITEMS, MAX_PAGES},
    payload::raw_member,
    text,
};
use serde_json::{Value, json, value::RawValue};
use tokio::time::Instant;

use super::Session;
use crate::{error::Error, reply::Reply};

/// A whole listing may take as long as this many requests.
const TIMEOUTS_PER_LISTING: u32 = 10;

#[derive(Debug)]
pub enum ListingEnd {
    Complete,
    /// A page was answered with an error.
    Refused(Reply),
    /// A page holds no list.
    Malformed,
    /// A cursor came a second time.
    Cycle,
    /// The limit that was passed, such as `10000 pages`.
    OverLimit(String),
}

impl ListingEnd {
    /// Why the list may not be whole.
    pub fn problem(&self) -> Option<String> {
        Some(match self {
            Self::Complete => return None,
            Self::Refused(reply) => format!("the server answered with {}", reply.message().describe_error()?),
            Self::Malformed => "the result holds no list".into(),
            Self::Cycle => "a cursor came twice, so it has no last page".into(),
            Self::OverLimit(limit) => format!("it goes on past {limit}"),
        })
    }
}

#[derive(Debug)]
pub struct Listing {
    /// As the server wrote them, which also takes a fraction of the memory of parsed values.
    pub items: Vec<Box<RawValue>>,
    pub end: ListingEnd,
}

/// What calling a tool needs to know from its definition.
#[derive(Default)]
pub(super) struct KnownTools {
    pub listed: bool,
    marked: HashMap<String, Arc<[MarkedArgument]>>,
    run_as_tasks: HashSet<String>,
    /// With an invalid mark, which keeps a client from calling them.
    pub ill_marked: HashSet<String>,
}

impl KnownTools {
    pub fn marked(&self, call_params: &Value) -> Option<Arc<[MarkedArgument]>> {
        self.marked.get(call_params["name"].as_str()?).cloned()
    }

    pub fn needs_task(&self, name: &str) -> bool {
        self.run_as_tasks.contains(name)
    }

    fn learn(&mut self, tool: &Value, with_marks: bool) {
        let Some(name) = tool["name"].as_str() else { return };
        if tool["execution"]["taskSupport"] == "required" {
            self.run_as_tasks.insert(name.to_owned());
        }
        let marks = if with_marks { Marks::of(&tool["inputSchema"]) } else { Marks::default() };
        self.ill_marked.extend((!marks.faults.is_empty()).then(|| name.to_owned()));
        if !marks.valid.is_empty() {
            self.marked.insert(name.to_owned(), marks.valid.into());
        }
    }
}

impl Session {
    pub async fn list(&self, kind: ListKind) -> Result<Listing, Error> {
        let mut items = Vec::new();
        let keep = |_: &[Value], page: &Reply| {
            let result = page.exact_outcome();
            let exact = raw_member(result.get().as_bytes(), kind.key()).map_or("[]", RawValue::get);
            items.extend(serde_json::from_str::<Vec<Box<RawValue>>>(exact).unwrap_or_default());
        };
        let end = self.each_page(kind, keep).await?;
        Ok(Listing { items, end })
    }

    /// Shows each page's items, and keeps none of them.
    pub async fn each_page(
        &self,
        kind: ListKind,
        visit: impl FnMut(&[Value], &Reply),
    ) -> Result<ListingEnd, Error> {
        self.each_page_within(kind, self.target.limits.timeout, visit).await
    }

    /// `timeout` is for each page.
    pub async fn each_page_within(
        &self,
        kind: ListKind,
        timeout: Duration,
        mut visit: impl FnMut(&[Value], &Reply),
    ) -> Result<ListingEnd, Error> {
        let (mut tools, mut params) = (KnownTools { listed: true, ..KnownTools::default() }, Value::Null);
        let (mut cursors, hasher, mut tally) = (HashSet::new(), RandomState::new(), Tally::default());
        let (started, time_allowed) = (Instant::now(), timeout * TIMEOUTS_PER_LISTING);
        let end = loop {
            let page = self.exchange(kind.method(), params, &self.budget(Some(timeout))).await?;
            let Some(items) = page.result()[kind.key()].as_array() else {
                break if page.error().is_some() { ListingEnd::Refused(page) } else { ListingEnd::Malformed };
            };
            // A cursor of the wrong type is a fault that the rules report, but it may still lead somewhere.
            let cursor =
                Some(&page.result()["nextCursor"]).filter(|cursor| cursor.is_string() || cursor.is_number());
            if cursor.is_some_and(|cursor| !cursors.insert(hasher.hash_one(cursor))) {
                break ListingEnd::Cycle;
            }
            if kind == ListKind::Tools {
                items.iter().for_each(|tool| tools.learn(tool, self.mirrors_arguments()));
            }
            visit(items, &page);
            let bytes = page.bytes.as_ref().map_or_else(|| page.json.to_string().len(), |bytes| bytes.len());
            if let Some(limit) = tally.add(items.len(), bytes) {
                break ListingEnd::OverLimit(limit);
            }
            match cursor {
                None => break ListingEnd::Complete,
                Some(_) if tally.pages == MAX_PAGES => {
                    break ListingEnd::OverLimit(format!("{MAX_PAGES} pages"));
                }
                Some(_) if started.elapsed() > time_allowed => {
                    break ListingEnd::OverLimit(text::duration(time_allowed));
                }
                Some(cursor) => params = json!({"cursor": cursor}),
            }
        };
        if kind == ListKind::Tools {
            *self.tools.lock() = tools;
        }
        Ok(end)
    }

    pub fn has_listed_tools(&self) -> bool {
        self.tools.lock().listed
    }

    /// Lists the tools if a call depends on their definitions and they have not been listed yet.
    pub(super) async fn learn_tools(&self) -> Result<(), Error> {
        if (self.mirrors_arguments() || self.has_core_tasks()) && !self.has_listed_tools() {
            Box::pin(self.each_page(ListKind::Tools, |_, _| {})).await?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tally {
    pages: usize,
    items: usize,
    bytes: usize,
}

impl Tally {
    /// Returns the limit that this page passes.
    fn add(&mut self, items: usize, bytes: usize) -> Option<String> {
        *self = Self { pages: self.pages + 1, items: self.items + items, bytes: self.bytes + bytes };
        let too_many = (self.items > MAX_ITEMS).then(|| format!("{MAX_ITEMS} items"));
        // One page is bounded by the limit on a message, which the user may have raised.
        too_many.or_else(|| (self.bytes > MAX_BYTES && self.pages > 1).then(|| text::size(MAX_BYTES)))
    }
}
