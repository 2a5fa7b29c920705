//! A schema as the plain ways in which a value can fit it. What it cannot express is left to the validator.

use std::collections::HashMap;

use serde_json::Value;

use super::{hints, pattern::Pattern};
use crate::{
    compare::{
        addresses,
        branch::Branch,
        form::{Budget, Document},
    },
    types::Types,
};

const MAX_NODES: usize = 5000;
const MAX_WAYS: usize = 64;
const MAX_STEPS: usize = 400_000;
/// In the order in which they are preferred.
const KINDS: [Types; 6] =
    [Types::STRING, Types::NUMBER, Types::BOOLEAN, Types::OBJECT, Types::ARRAY, Types::NULL];

pub(super) type NodeId = usize;
/// The node of a schema that allows anything.
pub(super) const ANYTHING: NodeId = 0;

#[derive(Debug)]
pub(super) struct Blueprint {
    pub nodes: Vec<Node>,
    pub root: NodeId,
}

#[derive(Debug, Default)]
pub(super) struct Node {
    /// Empty where nothing is allowed.
    pub ways: Vec<Way>,
    /// Its examples and defaults.
    pub examples: Vec<Value>,
    /// What its description puts in quotes, which is often an example.
    pub quoted: Vec<Value>,
    pub has_default: bool,
}

/// One JSON type, with all that holds of it.
#[derive(Debug, Default)]
pub(super) struct Way {
    pub kind: Types,
    pub listed: Option<Vec<Value>>,
    /// Of a number or a size, each with whether it is exclusive.
    pub range: [Option<(f64, bool)>; 2],
    pub step: Option<f64>,
    pub pattern: Option<Pattern>,
    pub format: String,
    pub leading: Vec<NodeId>,
    /// For the other items, or the members that are not named.
    pub rest: NodeId,
    pub is_unique: bool,
    pub members: Vec<Member>,
    /// For the names of the other members.
    pub keys: Option<Pattern>,
}

#[derive(Debug)]
pub(super) struct Member {
    pub name: String,
    pub node: NodeId,
    pub is_required: bool,
    /// The members that have to come with it.
    pub needs: Vec<String>,
}

struct Builder<'a> {
    document: Document<'a>,
    budget: Budget,
    known: HashMap<Vec<*const Value>, NodeId>,
    /// The schemas of each node.
    sources: Vec<Vec<&'a Value>>,
}

impl Blueprint {
    pub fn of(schema: &Value) -> Self {
        let mut builder = Builder {
            document: Document::new(schema),
            budget: Budget(MAX_STEPS),
            known: HashMap::new(),
            sources: Vec::new(),
        };
        let ([_, root], mut nodes) =
            ([Vec::new(), vec![schema]].map(|schemas| builder.id_of(schemas)), Vec::new());
        while let Some(schemas) = builder.sources.get(nodes.len()).cloned() {
            nodes.push(builder.node(&schemas));
        }
        Self { nodes, root }
    }
}

impl Way {
    /// Of a string, a list or an object.
    pub fn sizes(&self) -> (usize, usize) {
        (
            self.range[0].map_or(0, |(least, _)| least as usize),
            self.range[1].map_or(usize::MAX, |(most, _)| most as usize),
        )
    }

    pub fn takes(&self, value: &Value) -> bool {
        self.kind.meets(Types::of(value)) && self.listed.as_ref().is_none_or(|listed| listed.contains(value))
    }
}

impl<'a> Builder<'a> {
    fn id_of(&mut self, schemas: Vec<&'a Value>) -> NodeId {
        let key = addresses(self.document, &schemas);
        if let Some(id) = self.known.get(&key) {
            return *id;
        }
        if self.sources.len() == MAX_NODES {
            return ANYTHING;
        }
        self.known.insert(key, self.sources.len());
        self.sources.push(schemas);
        self.sources.len() - 1
    }

    fn node(&mut self, schemas: &[&'a Value]) -> Node {
        let Some(form) = self.document.form(schemas, &mut self.budget) else {
            return Node { ways: vec![self.way(&Branch::ANYTHING, Types::STRING)], ..Node::default() };
        };
        let mut node = Node::default();
        for part in &form.sources {
            let examples = part.get("examples").and_then(Value::as_array).into_iter().flatten();
            let given = examples.chain(part.get("example")).chain(part.get("default"));
            node.examples
                .extend(given.filter(|value| !value.is_null() && !hints::has_address(value)).cloned());
            node.quoted.extend(hints::quoted_in(
                part.get("description").and_then(Value::as_str).unwrap_or_default(),
            ));
            node.has_default |= part.contains_key("default");
        }
        let typed = form
            .branches
            .iter()
            .flat_map(|branch| kinds_of(branch).into_iter().map(move |kind| (branch, kind)));
        node.ways = typed.take(MAX_WAYS).map(|(branch, kind)| self.way(branch, kind)).collect();
        node.ways.sort_by_key(|way| way.kind == Types::NULL);
        node
    }

    fn way(&mut self, branch: &Branch<'a>, kind: Types) -> Way {
        let opaque = |wanted: &'static str| {
            branch.opaque.iter().filter(move |(keyword, _)| *keyword == wanted).map(|(_, value)| *value)
        };
        let listed = branch.values.as_ref().map(|values| {
            values
                .values()
                .filter(|value| kind.meets(Types::of(value)))
                .map(|value| (*value).clone())
                .collect()
        });
        let mut way = Way { kind: branch.types & kind, listed, range: branch.range(kind), ..Way::default() };
        match kind {
            Types::NUMBER => {
                way.step =
                    branch.steps().into_iter().reduce(|a, b| if (a / b).fract() == 0.0 { a } else { a * b })
            }
            Types::STRING => {
                way.pattern = branch.texts("pattern").into_iter().find_map(Pattern::read);
                way.format = branch.texts("format").first().copied().unwrap_or_default().to_owned();
            }
            Types::ARRAY => {
                way.leading = (0..branch.tuple_length()).map(|at| self.id_of(branch.item(at))).collect();
                way.rest = self.id_of(branch.item(way.leading.len()));
                way.is_unique = branch.all("uniqueItems").any(|flag| flag == true);
                if let Some(contained) = opaque("contains").next().filter(|_| way.leading.is_empty()) {
                    way.leading.push(self.id_of([branch.item(0), vec![contained]].concat()));
                }
            }
            Types::OBJECT => {
                let required = branch.required();
                for name in branch.names() {
                    let needs = opaque("dependentRequired")
                        .chain(opaque("dependencies"))
                        .filter_map(|all| all[name].as_array())
                        .flatten();
                    let (node, needs) = (
                        self.id_of(branch.member(name)),
                        needs.filter_map(Value::as_str).map(str::to_owned).collect(),
                    );
                    way.members.push(Member {
                        name: name.to_owned(),
                        node,
                        is_required: required.contains(name),
                        needs,
                    });
                }
                let patterned = opaque("patternProperties").filter_map(Value::as_object).flatten().next();
                let named = opaque("propertyNames").find_map(|names| names["pattern"].as_str());
                way.keys = patterned.map(|(pattern, _)| pattern.as_str()).or(named).and_then(Pattern::read);
                way.rest = self.id_of(patterned.map_or_else(
                    || branch.all("additionalProperties").collect(),
                    |(_, schema)| vec![schema],
                ));
            }
            _ => {}
        }
        way
    }
}

/// A schema with `properties` and no `type` was never meant to take a number.
fn kinds_of(branch: &Branch<'_>) -> Vec<Types> {
    let signs = [
        (Types::OBJECT, ["properties", "required"]),
        (Types::ARRAY, ["items", "prefixItems"]),
        (Types::NUMBER, ["minimum", "maximum"]),
    ];
    let implied = signs
        .into_iter()
        .find(|(_, keywords)| keywords.iter().any(|keyword| branch.all(keyword).next().is_some()));
    let types = implied.filter(|_| branch.types == Types::ANY).map_or(branch.types, |(kind, _)| kind);
    KINDS.into_iter().filter(|kind| types.meets(*kind)).collect()
}
