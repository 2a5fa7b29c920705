//! For each rule that only watches, a server that breaks it, and the same server mended.

mod commands;
mod frames;

use seatrial_wire::message::{self, meta};
use serde_json::{Value, json};

use self::{
    commands::{notifications, questions, results},
    frames::{streams, tasks},
};

const ACKNOWLEDGED: &str = "subscriptions/acknowledged";

/// The one finding, as `severity[id]`, and what does and does not earn it.
struct Row<T> {
    finding: &'static str,
    broken: T,
    mended: T,
}

fn row<A, T>(finding: &'static str, make: impl Fn(A) -> T, broken: A, mended: A) -> Row<T> {
    Row { finding, broken: make(broken), mended: make(mended) }
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn set(pointer: &str, value: Value) -> Value {
    json!({"set": [pointer, value]})
}

fn notification(name: &str, params: Value) -> Value {
    message::request(None, &format!("notifications/{name}"), params)
}

fn notify(name: &str, params: Value) -> Value {
    json!({"send": notification(name, params)})
}

fn tag(id: Value) -> Value {
    json!({"_meta": {meta::SUBSCRIPTION_ID: id}})
}

fn form(field: Value) -> Value {
    json!({"message": "?", "requestedSchema": {"type": "object", "properties": field}})
}

fn visit(url: &str) -> Value {
    json!({"mode": "url", "message": "?", "url": url, "elicitationId": "e"})
}

fn sample(more: Value) -> Value {
    with(json!({"messages": [], "maxTokens": 100.0}), more)
}

fn task(status: &str) -> Value {
    let time = "2026-01-02T03:04:05.678+01:00";
    json!({"taskId": "t", "status": status, "createdAt": time, "lastUpdatedAt": time, "ttl": null, "ttlMs": null})
}

pub fn tested_rules() -> Vec<&'static str> {
    let runs = [results(), notifications(), questions()].into_iter().flatten().map(|row| row.finding);
    let talks = [streams(), tasks()].into_iter().flatten().map(|row| row.finding);
    runs.chain(talks).filter_map(|finding| finding.split(['[', ']']).nth(1)).collect()
}

/// Lists every row that is wrong, rather than stopping at the first.
fn each_fires_until_mended<T>(table: Vec<Row<T>>, findings: impl Fn(&T) -> Vec<String>) {
    let wrong = table.iter().enumerate().filter_map(|(number, row)| {
        let (broken, mended) = (findings(&row.broken), findings(&row.mended));
        (broken != [row.finding] || !mended.is_empty()).then(|| {
            format!("row {number}, {}: {broken:?} when broken, {mended:?} when mended\n", row.finding)
        })
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}
