//! `cargo bench --bench fuzz`: what a case costs to generate and to judge. It reads `/proc`, so it needs Linux.

mod processor;
mod quick_server;

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use seatrial_shape::generate::{Generator, Known};
use serde_json::{Value, json};

const TOOLS: u64 = 200;
const CASES: usize = 300;

fn schema() -> Value {
    let filter = json!({"type": "object", "properties": {"since": {"type": "string", "format": "date"}, "tags": {"type": "array", "items": {"type": "string"}}}});
    let properties = json!({
        "query": {"type": "string"}, "id": {"type": "string", "pattern": "^[A-Z]{3}-[0-9]+$"}, "order": {"enum": ["asc", "desc"]},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100}, "filter": {"anyOf": [{"$ref": "#/$defs/filter"}, {"type": "null"}]},
    });
    json!({"type": "object", "properties": properties, "required": ["query"], "$defs": {"filter": filter}})
}

fn main() {
    if std::env::args().any(|arg| arg == "--serve") {
        return quick_server::serve();
    }
    let (schema, known, started, mut made) = (schema(), Known::new(), Instant::now(), 0);
    for seed in 0..TOOLS {
        let mut generator = Generator::new(&schema, seed);
        let examples = generator.examples(&known);
        generator.plan(&examples[0].arguments, &known, CASES);
        made += examples.len() + std::iter::from_fn(|| generator.next_case(&known)).take(CASES).count();
    }
    println!(
        "generating and validating: {:.1?} a case, reading the schema included",
        started.elapsed() / made as u32
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_seatrial"));
    command.args([
        "fuzz",
        "--tool",
        "*",
        "--cases",
        "50000",
        "--format",
        "json",
        "-e",
        &format!("INPUT_SCHEMA={schema}"),
        "--",
        &quick_server::this_program(),
        "--serve",
    ]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let report: Value = std::io::read_to_string(run.stdout.take().unwrap()).unwrap().parse().unwrap();
    let own = processor::seconds(run.id());
    run.wait().unwrap();
    let [time, cases] = ["duration_ms", "cases"].map(|key| report["stats"][key].as_f64().unwrap());
    println!(
        "a whole run, with the calls and judging them: {:.1} µs a case, of {cases}; our processor time is {:.1} µs of it",
        time * 1000.0 / cases,
        own * 1e6 / cases
    );
}
