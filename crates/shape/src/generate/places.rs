//! The places in a tool's arguments that can be given another value, at any depth.

use std::collections::VecDeque;

use serde_json::Value;

use super::{blueprint::NodeId, maker::Maker};
use crate::types::Types;

const MAX_PLACES: usize = 300;
const MAX_DEPTH: usize = 6;

#[derive(Clone, Debug)]
pub(super) struct Place {
    pub node: NodeId,
    /// A JSON Pointer into the arguments.
    pub pointer: String,
    /// The names on the way to it.
    pub names: Vec<String>,
    /// `None` for an item of a list.
    pub is_required: Option<bool>,
    /// What it holds unless it is the one that is being tried.
    pub usual: Value,
    /// What has to be put in first, where the usual arguments do not lead to it.
    scaffold: Vec<(String, Value)>,
}

impl Place {
    /// The shallowest first.
    pub fn all(maker: &mut Maker<'_>, base: &Value) -> Vec<Self> {
        let blueprint = maker.blueprint;
        let root = Self {
            node: blueprint.root,
            pointer: String::new(),
            names: Vec::new(),
            is_required: None,
            usual: base.clone(),
            scaffold: Vec::new(),
        };
        let (mut places, mut open) = (Vec::<Self>::new(), VecDeque::from([(root, true)]));
        while let Some((parent, is_there)) = open.pop_front().filter(|_| places.len() < MAX_PLACES) {
            let containers = blueprint.nodes[parent.node]
                .ways
                .iter()
                .filter(|way| way.kind.meets(Types::OBJECT | Types::ARRAY) && way.listed.is_none());
            for (at, way) in
                containers.filter(|_| parent.pointer.matches('/').count() < MAX_DEPTH).enumerate()
            {
                let is_usual = at == 0
                    && way.takes(&parent.usual)
                    && parent.usual.as_array().is_none_or(|items| !items.is_empty());
                let holder =
                    if is_usual { parent.usual.clone() } else { maker.fresh().of_way(way, parent.name(), 1) };
                let mut scaffold = parent.scaffold.clone();
                scaffold.extend((!is_usual || !is_there).then(|| (parent.pointer.clone(), holder.clone())));
                let members = way
                    .members
                    .iter()
                    .map(|member| (Some(&member.name), member.node, Some(member.is_required)));
                let item =
                    holder.get(0).map(|_| (None, way.leading.first().copied().unwrap_or(way.rest), None));
                for (name, node, is_required) in
                    members.chain(item).take(MAX_PLACES.saturating_sub(places.len()))
                {
                    let step = name.map_or("0".into(), |name| name.replace('~', "~0").replace('/', "~1"));
                    let names: Vec<_> = parent.names.iter().chain(name).cloned().collect();
                    let given = name.map_or(holder.get(0), |name| holder.get(name));
                    let usual = given.cloned().unwrap_or_else(|| {
                        maker.fresh().value(node, names.last().map_or("", String::as_str), 1)
                    });
                    let place = Self {
                        node,
                        pointer: format!("{}/{step}", parent.pointer),
                        names,
                        is_required,
                        usual,
                        scaffold: scaffold.clone(),
                    };
                    open.extend(
                        (node != super::blueprint::ANYTHING).then(|| (place.clone(), given.is_some())),
                    );
                    places.push(place);
                }
            }
        }
        places
    }

    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    /// `filter.tags[]`
    pub fn label(&self) -> String {
        self.names.join(".") + if self.is_required.is_none() { "[]" } else { "" }
    }

    pub fn prepare(&self, arguments: &mut Value) {
        self.scaffold.iter().for_each(|(pointer, holder)| put(arguments, pointer, Some(holder.clone())));
    }
}

/// Nothing happens if the pointer leads nowhere. `None` removes what is there.
pub(crate) fn put(whole: &mut Value, pointer: &str, value: Option<Value>) {
    let Some((parent, step)) = pointer.rsplit_once('/') else {
        return value.into_iter().for_each(|value| *whole = value);
    };
    let key = step.replace("~1", "/").replace("~0", "~");
    match (whole.pointer_mut(parent), value) {
        (Some(Value::Object(members)), Some(value)) => drop(members.insert(key, value)),
        (Some(Value::Object(members)), None) => members.retain(|name, _| *name != key),
        (Some(Value::Array(items)), value) => {
            let at = step.parse().ok().filter(|at| *at < items.len());
            at.into_iter().for_each(|at: usize| drop(items.splice(at..=at, value.clone())));
        }
        _ => {}
    }
}
