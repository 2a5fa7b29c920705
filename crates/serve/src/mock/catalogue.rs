//! What the mock says that it is and has. A later file's word counts.

use std::collections::{BTreeSet, HashMap};

use seatrial_engine::contract::Contract;
use seatrial_wire::{
    ListKind,
    message::{Object, server_info},
};
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Catalogue {
    pub info: Object,
    /// What the recorded servers called themselves.
    pub given_names: BTreeSet<String>,
    pub instructions: Option<String>,
    /// Of those that were declared, what the mock can honour.
    declared: Object,
    lists: HashMap<ListKind, List>,
    /// Inferred shapes of results, by tool.
    pub shapes: HashMap<String, Value>,
}

#[derive(Default)]
struct List {
    items: Vec<Listed>,
    places: HashMap<String, usize>,
}

#[derive(Default)]
pub(super) struct Listed {
    pub definition: Object,
    pub comes_later: bool,
    /// Each recorded call after which it came or went, with whether it was there then.
    pub changes: Vec<(usize, bool)>,
}

impl Catalogue {
    /// From the result of `initialize` or `server/discover`.
    pub fn learn_hello(&mut self, result: &Value) {
        self.given_names.extend(server_info(result)["name"].as_str().map(str::to_owned));
        self.info.extend(server_info(result).as_object().cloned().unwrap_or_default());
        self.instructions = result["instructions"].as_str().map(str::to_owned).or(self.instructions.take());
        self.declare(result["capabilities"].as_object().unwrap_or(&Object::new()));
    }

    pub fn learn_contract(&mut self, contract: &Contract) {
        self.instructions =
            Some(contract.instructions.clone()).filter(|text| !text.is_empty()).or(self.instructions.take());
        contract.revisions.values().for_each(|spoken| self.declare(&spoken.capabilities));
        for kind in ListKind::ALL {
            contract
                .items(kind)
                .iter()
                .for_each(|(name, item)| self.entry(kind, name).definition.extend(item.clone()));
        }
        self.shapes.extend(
            contract
                .results
                .iter()
                .filter_map(|(tool, results)| Some((tool.clone(), results.schema.clone()?))),
        );
    }

    pub fn declare(&mut self, capabilities: &Object) {
        for name in ["tools", "resources", "prompts", "logging", "completions"] {
            let Some(flags) = capabilities.get(name).and_then(Value::as_object) else { continue };
            let known = self.declared.entry(name).or_insert_with(|| json!({}));
            let raised = ["listChanged", "subscribe"]
                .into_iter()
                .filter(|flag| flags.get(*flag) == Some(&Value::Bool(true)));
            raised.for_each(|flag| known[flag] = true.into());
        }
    }

    /// For stubs alone, which have no real server to be like.
    pub fn declare_all_it_can(&mut self) {
        ["logging", "completions"].into_iter().for_each(|name| self.declare_one(name));
        self.declared.get_mut("resources").into_iter().for_each(|flags| flags["subscribe"] = true.into());
    }

    pub fn declare_one(&mut self, name: &str) {
        self.declared.entry(name).or_insert_with(|| json!({}));
    }

    /// Made with the least that a definition needs, if it is new.
    pub fn entry(&mut self, kind: ListKind, name: &str) -> &mut Listed {
        self.declare_one(kind.capability());
        let list = self.lists.entry(kind).or_default();
        let at = *list.places.entry(name.to_owned()).or_insert_with(|| {
            let mut definition = Object::from_iter([
                (kind.identity().to_owned(), name.into()),
                ("name".to_owned(), name.into()),
            ]);
            definition.extend(
                (kind == ListKind::Tools).then(|| ("inputSchema".to_owned(), json!({"type": "object"}))),
            );
            list.items.push(Listed { definition, ..Listed::default() });
            list.items.len() - 1
        });
        &mut list.items[at]
    }

    pub fn get(&self, kind: ListKind, name: &str) -> Option<&Object> {
        let list = self.lists.get(&kind)?;
        Some(&list.items[*list.places.get(name)?].definition)
    }

    pub fn items(&self, kind: ListKind) -> &[Listed] {
        self.lists.get(&kind).map_or(&[], |list| &list.items)
    }

    pub fn names(&self, kind: ListKind) -> impl Iterator<Item = &str> + Clone {
        self.items(kind).iter().filter_map(move |item| item.definition.get(kind.identity())?.as_str())
    }

    pub fn capabilities(&self) -> Value {
        self.declared.clone().into()
    }

    pub fn offers(&self, capability: &str) -> bool {
        self.declared.contains_key(capability)
    }

    pub fn has_flag(&self, capability: &str, flag: &str) -> bool {
        self.declared.get(capability).is_some_and(|flags| flags[flag] == true)
    }

    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }
}
