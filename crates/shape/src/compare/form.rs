//! A schema with its references followed and its combinators multiplied out.

use serde_json::{Map, Value};

use super::{
    branch::Branch,
    keywords::{Role, role},
};
use crate::{schema::Dialect, types::Types};

const MAX_BRANCHES: usize = 1000;
/// Of references and combinators that lead to one value. Only a cycle needs more.
const MAX_NESTING: usize = 48;

pub(crate) type Part<'a> = &'a Map<String, Value>;

/// The steps that are left for one pair of schemas.
#[derive(Debug)]
pub(crate) struct Budget(pub usize);

impl Budget {
    /// `None` once it is used up.
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.saturating_sub(steps);
        (self.0 > 0).then_some(())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Document<'a> {
    pub root: &'a Value,
    /// Before 2019-09, whatever stands beside a `$ref` does not count.
    ignores_ref_siblings: bool,
}

/// A value is valid if it fits one of the branches.
#[derive(Debug, Default)]
pub(crate) struct Form<'a> {
    pub branches: Vec<Branch<'a>>,
    /// Every schema that went into it, for what they say to a reader.
    pub sources: Vec<Part<'a>>,
    /// What stands in a schema's place but is none, and keywords that only some validators heed.
    pub misfits: Vec<(&'a str, &'a Value)>,
    /// Each `oneOf` that a value may fit twice, and so not at all.
    pub overlapping: Vec<&'a [Value]>,
}

impl<'a> Document<'a> {
    pub fn new(root: &'a Value) -> Self {
        let is_old =
            matches!(Dialect::declared(root), Ok(Some(Dialect::Draft4 | Dialect::Draft6 | Dialect::Draft7)));
        Self { root, ignores_ref_siblings: is_old }
    }

    pub fn resolve(self, reference: &str) -> Option<&'a Value> {
        let own_name = self.root["$id"].as_str().unwrap_or_default().trim_end_matches('#');
        let (resource, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if !resource.is_empty() && resource != own_name {
            return self.definitions().find(|named| fragment.is_empty() && named["$id"] == resource);
        }
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8().ok()?;
        let is_anchored = |named: &&Value| named["$anchor"] == *fragment || named["$id"] == reference;
        self.root.pointer(&fragment).or_else(|| self.definitions().find(is_anchored))
    }

    fn definitions(self) -> impl Iterator<Item = &'a Value> {
        ["$defs", "definitions"]
            .into_iter()
            .filter_map(|key| self.root[key].as_object())
            .flat_map(Map::values)
    }

    /// Of the values that fit all of `schemas`. `None` if it has no end, or is too large.
    pub fn form(self, schemas: &[&'a Value], budget: &mut Budget) -> Option<Form<'a>> {
        let mut builder = Builder { document: self, budget, form: Form::default() };
        let mut branches = vec![Branch::ANYTHING];
        for schema in schemas {
            branches = builder.narrow(branches, schema, 0)?;
        }
        Some(Form { branches, ..builder.form })
    }
}

struct Builder<'a, 'b> {
    document: Document<'a>,
    budget: &'b mut Budget,
    form: Form<'a>,
}

impl<'a> Builder<'a, '_> {
    /// What is left of `branches` once `schema` has to hold too.
    fn narrow(
        &mut self,
        mut branches: Vec<Branch<'a>>,
        schema: &'a Value,
        nesting: usize,
    ) -> Option<Vec<Branch<'a>>> {
        self.budget.spend(branches.len() + 1).filter(|()| nesting < MAX_NESTING)?;
        let part = match schema {
            Value::Object(part) => part,
            Value::Bool(is_open) => return Some(if *is_open { branches } else { Vec::new() }),
            misfit => {
                self.form.misfits.push(("schema", misfit));
                return Some(branches);
            }
        };
        self.form.sources.push(part);
        if let Some(reference) = part.get("$ref").filter(|reference| reference.is_string()) {
            match reference.as_str().and_then(|reference| self.document.resolve(reference)) {
                Some(target) => branches = self.narrow(branches, target, nesting + 1)?,
                None => branches.iter_mut().for_each(|branch| branch.opaque.push(("$ref", reference))),
            }
            if self.document.ignores_ref_siblings {
                let beside = part.iter().filter(|(keyword, value)| role(keyword, value) == Role::Constraint);
                self.form.misfits.extend(beside.map(|(keyword, value)| (keyword.as_str(), value)));
                return Some(branches);
            }
        }
        branches.iter_mut().for_each(|branch| branch.add(part));
        branches.retain(|branch| branch.types != Types::NONE);
        let listed = |keyword: &str| part.get(keyword).and_then(Value::as_array).map(Vec::as_slice);
        for inner in listed("allOf").unwrap_or_default() {
            branches = self.narrow(branches, inner, nesting + 1)?;
        }
        for (keyword, choices) in
            ["anyOf", "oneOf"].into_iter().filter_map(|keyword| Some((keyword, listed(keyword)?)))
        {
            let each = choices.iter().map(|choice| self.narrow(branches.clone(), choice, nesting + 1));
            let by_choice = each.collect::<Option<Vec<_>>>()?;
            if by_choice.iter().map(Vec::len).sum::<usize>() > MAX_BRANCHES {
                return None;
            }
            if keyword == "oneOf" && !self.are_apart(&by_choice) {
                self.form.overlapping.push(choices);
            }
            branches = by_choice.concat();
        }
        Some(branches)
    }

    fn are_apart(&self, by_choice: &[Vec<Branch<'a>>]) -> bool {
        let numbered =
            by_choice.iter().enumerate().flat_map(|(at, branches)| branches.iter().map(move |one| (at, one)));
        let outlines: Vec<_> = numbered.map(|(at, branch)| (at, branch.outline(self.document))).collect();
        outlines.iter().enumerate().all(|(place, (choice, outline))| {
            outlines[..place]
                .iter()
                .all(|(other, earlier)| other == choice || outline.excludes(earlier, Types::ANY))
        })
    }
}

impl<'a> Form<'a> {
    pub fn types(&self) -> Types {
        self.branches.iter().fold(Types::NONE, |all, branch| all | branch.types)
    }

    pub fn is_anything(&self) -> bool {
        self.overlapping.is_empty() && self.branches.iter().any(Branch::is_anything)
    }

    pub fn keywords(&self, wanted: Role) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let all = self
            .sources
            .iter()
            .flat_map(|part| part.iter())
            .map(|(keyword, value)| (keyword.as_str(), value));
        all.filter(move |(keyword, value)| role(keyword, value) == wanted)
    }
}
