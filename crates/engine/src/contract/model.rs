//! What a lockfile holds of one server.

use std::collections::BTreeMap;

use seatrial_report::Tested;
use seatrial_wire::{ListKind, Revision, message::Object};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::Protocol;

/// Definitions without the member that names them.
pub type Items = BTreeMap<String, Object>;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Contract {
    /// What `--protocol` was, unless that is `auto`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    /// All else is as the newest of them gives it.
    pub revisions: BTreeMap<Revision, Spoken>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub instructions: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_resources: Vec<String>,
    pub tools: Items,
    pub prompts: Items,
    pub resources: Items,
    pub resource_templates: Items,
    /// By tool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub results: BTreeMap<String, Results>,
    /// What a later release has added.
    #[serde(flatten)]
    pub unknown: Object,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Spoken {
    pub capabilities: Object,
}

/// What recordings showed of one tool's results.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Results {
    /// Those that held JSON.
    pub samples: usize,
    /// Those that held something else, such as "Nothing found". With any, that is no drift.
    #[serde(skip_serializing_if = "is_zero")]
    pub text_samples: usize,
    /// `None` where the tool's own outputSchema describes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// The arguments of calls to make again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Object>,
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

impl Contract {
    pub fn items(&self, kind: ListKind) -> &Items {
        match kind {
            ListKind::Tools => &self.tools,
            ListKind::Resources => &self.resources,
            ListKind::Templates => &self.resource_templates,
            ListKind::Prompts => &self.prompts,
        }
    }

    pub(super) fn items_mut(&mut self, kind: ListKind) -> &mut Items {
        match kind {
            ListKind::Tools => &mut self.tools,
            ListKind::Resources => &mut self.resources,
            ListKind::Templates => &mut self.resource_templates,
            ListKind::Prompts => &mut self.prompts,
        }
    }

    pub(super) fn chosen_protocol(&self) -> Protocol {
        self.protocol.as_deref().and_then(|word| word.parse().ok()).unwrap_or_default()
    }

    /// Whether it would have this revision if the server spoke it.
    pub(super) fn would_show(&self, revision: Revision) -> bool {
        match self.chosen_protocol() {
            Protocol::All => true,
            Protocol::Only(only) => only == revision,
            Protocol::Auto => {
                self.revisions.keys().all(|known| *known <= revision || known.era() != revision.era())
            }
        }
    }

    pub(super) fn is_read_only(&self, tool: &str) -> bool {
        self.tools
            .get(tool)
            .and_then(|tool| tool.get("annotations"))
            .is_some_and(|hints| hints["readOnlyHint"] == true)
    }

    pub(super) fn output_schema(&self, tool: &str) -> Option<&Value> {
        self.tools.get(tool)?.get("outputSchema").filter(|schema| schema.is_object())
    }

    /// Whether the tool's outputSchema names any field. That of a Python function which returns `str` or `dict` does not.
    pub(super) fn describes_results_of(&self, tool: &str) -> bool {
        fn names_fields(schema: &Value) -> bool {
            let is_telling = |fields: &Object| fields.keys().any(|name| name != "result");
            match schema {
                Value::Object(members) => {
                    schema["properties"].as_object().is_some_and(is_telling)
                        || members.values().any(names_fields)
                }
                Value::Array(items) => items.iter().any(names_fields),
                _ => false,
            }
        }
        self.output_schema(tool).is_some_and(names_fields)
    }

    /// Its line in a report.
    pub(super) fn tested(&self) -> Option<Tested> {
        let sizes = ListKind::ALL.into_iter().map(|kind| (kind.key().to_owned(), self.items(kind).len()));
        let listed = sizes.filter(|(_, size)| *size > 0).collect();
        Some(Tested { listed, ..Tested::new(*self.revisions.last_key_value()?.0) })
    }
}

/// Resources and templates that are left out.
#[derive(Debug)]
pub(super) struct Ignored(Vec<WildMatch>);

impl Ignored {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Self {
        Self(patterns.into_iter().map(|pattern| WildMatch::new(pattern)).collect())
    }

    pub fn covers(&self, kind: ListKind, name: &str) -> bool {
        kind.capability() == "resources" && self.0.iter().any(|pattern| pattern.matches(name))
    }

    /// Then the list need not even be asked for.
    pub fn covers_all(&self, kind: ListKind) -> bool {
        self.covers(kind, "")
    }
}
