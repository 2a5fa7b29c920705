//! Changing a locked shape just enough for newer results.

use std::collections::BTreeMap;

use seatrial_shape::{
    canonical,
    infer::{Inference, amend},
};
use serde_json::Value;

use super::{Guard, Misfit, guard::Content, model::Results, recorded::Success};

/// Of the results of one tool that depart from its shape in the same ways, but differ in form.
const MOST_ALIKE: usize = 64;
const MOST_WAYS: usize = 64;

/// A few recorded results that stand for all, by tool and by how they depart from its shape.
#[derive(Default)]
pub(super) struct Witnesses(BTreeMap<String, BTreeMap<Vec<Misfit>, BTreeMap<String, Value>>>);

impl Witnesses {
    pub fn add(&mut self, guard: &Guard, success: &Success<'_>) {
        let Some(misfits) = guard.judge(success.tool, success.result, success.revision) else { return };
        let ways = self.0.entry(success.tool.to_owned()).or_default();
        if ways.len() < MOST_WAYS || ways.contains_key(&misfits) {
            let alike = ways.entry(misfits).or_default();
            if alike.len() < MOST_ALIKE {
                alike.entry(form_of(success.result)).or_insert_with(|| success.result.clone());
            }
        }
    }

    pub fn amend(self, shapes: &mut BTreeMap<String, Results>) {
        for (tool, ways) in self.0.into_iter().filter(|(_, ways)| ways.keys().any(|way| !way.is_empty())) {
            let results: Vec<_> = ways.into_values().flat_map(BTreeMap::into_values).collect();
            shapes.get_mut(&tool).into_iter().for_each(|shape| refit(shape, &results));
        }
    }
}

fn form_of(result: &Value) -> String {
    let mut inference = Inference::default();
    if let Content::Json(values) = Content::of(result) {
        values.iter().for_each(|value| inference.add(value));
    }
    inference.into_schema().to_string()
}

pub(super) fn refit(shape: &mut Results, results: &[Value]) {
    let mut values = Vec::new();
    for result in results {
        match Content::of(result) {
            Content::Json(more) => {
                shape.samples += 1;
                values.extend(more);
            }
            Content::Other => shape.text_samples += 1,
            Content::Nothing => {}
        }
    }
    shape.schema = shape
        .schema
        .as_ref()
        .map(|schema| canonical::schema(&amend(schema, &values.iter().collect::<Vec<_>>())));
}
