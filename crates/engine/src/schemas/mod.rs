//! JSON Schemas of the files that users write, for editors. Tests hold them to the keys that are really read.

use seatrial_wire::Revision;
use serde_json::{Value, json};

use crate::suite::keys;

pub const CONFIG: &str = include_str!("config.json");
pub const SUITE: &str = include_str!("suite.json");
/// Its references lead into [`SUITE`].
const TASK: &str = include_str!("task.json");

/// A file of tasks is a suite with tasks in place of its tests.
pub fn eval() -> Value {
    let [mut schema, task] = [SUITE, TASK].map(|text| text.parse::<Value>().expect("our schemas are JSON"));
    if let Some(properties) = schema["properties"].as_object_mut() {
        properties.retain(|key, _| keys::TASK_FILE.iter().chain(&keys::SHARED).any(|known| known == key));
    }
    schema["title"] = "seatrial eval tasks".into();
    schema["required"] = json!(["tasks"]);
    schema["properties"]["tasks"] =
        json!({"type": "array", "minItems": 1, "items": {"$ref": "#/definitions/task"}});
    schema["properties"]["timeout"]["description"] = "For each request of a step.".into();
    let revisions = Revision::ALL.map(Revision::as_str);
    schema["properties"]["protocol"] =
        json!({"description": "The revision to run in.", "enum": ([&["auto"][..], &revisions].concat())});
    schema["definitions"]["task"] = task;
    schema
}
