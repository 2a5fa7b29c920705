//! `cargo bench --bench contracts`: comparing many tools, and inferring from many results.

mod measure;

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::Command,
};

use serde_json::{Value, json};

use self::measure::{median, peak_of_children};

const TOOLS: usize = 2_000;
const RESULTS: usize = 100_000;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    infer(folder.path());
    compare(folder.path());
}

fn seatrial(folder: &Path, line: &str, code: i32) {
    let output = Command::new(env!("CARGO_BIN_EXE_seatrial"))
        .args(line.split(' '))
        .current_dir(folder)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(code), "{}", String::from_utf8_lossy(&output.stderr));
}

fn write_lock(path: &Path, tools: Value) {
    let entry = json!({"revisions": {"2025-11-25": {"capabilities": {"tools": {}}}}, "tools": tools});
    fs::write(path, json!({"format": 1, "servers": {"default": entry}}).to_string()).unwrap();
}

/// Each result has five records, and a map under names that do not recur.
fn infer(folder: &Path) {
    let mut file = BufWriter::new(File::create(folder.join("week.jsonl")).unwrap());
    writeln!(
        file,
        "{}\n{}",
        json!({"format": 1, "type": "recording"}),
        json!({"type": "open", "server": "default"})
    )
    .unwrap();
    for id in 0..RESULTS {
        let name: String = id.to_string().bytes().map(|digit| char::from(digit + 49)).collect();
        let order = json!({"id": id, "item": "tea", "price": 1.5, "tags": ["a", "b"], "buyer": {"name": name, "note": null}});
        let text = json!({"orders": vec![order; 5], "by_buyer": {&name: {"spent": id}}}).to_string();
        let call = json!({"id": id, "method": "tools/call", "params": {"name": "search", "arguments": {"query": name}}});
        let reply = json!({"id": id, "result": {"content": [{"type": "text", "text": text}]}});
        for (from, message) in [("client", call), ("server", reply)] {
            writeln!(file, "{}", json!({"type": "frame", "from": from, "message": message})).unwrap();
        }
    }
    drop(file);
    write_lock(&folder.join("seatrial.lock"), json!({"search": {}}));
    let took = median(3, || seatrial(folder, "lock --keep-calls --sample week.jsonl", 0));
    println!("inferring from {RESULTS} results: {took:.1?}; peak {:.1} MiB", peak_of_children());
}

/// Each tool has ten arguments, a nested definition and an output schema.
fn compare(folder: &Path) {
    let release = |prefix: &str, most: usize, verb: &str| {
        let tool = |at: usize| {
            let argument = |number| {
                (
                    format!("argument_{number}"),
                    json!({"type": "integer", "maximum": most + number, "description": "How many."}),
                )
            };
            let arguments =
                (0..9).map(argument).chain([("filter".into(), json!({"$ref": "#/$defs/filter"}))]);
            let filter = json!({"type": "object", "properties": {"state": {"enum": ["open", verb]}, "tags": {"items": {"type": "string"}}}});
            let input = json!({"type": "object", "properties": arguments.collect::<Value>(), "$defs": {"filter": filter}});
            let description = format!(
                "{verb} the things of kind {at}, and returns them in pages that are sorted by their age."
            );
            (
                format!("{prefix}_thing_{at}"),
                json!({"description": description, "inputSchema": input, "outputSchema": filter}),
            )
        };
        (0..TOOLS).map(tool).collect::<Value>()
    };
    write_lock(&folder.join("old.lock"), release("get", 50, "Finds"));
    for (how, new, code) in [
        ("the same", release("get", 50, "Finds"), 0),
        ("each changed in 14 ways", release("get", 20, "Lists"), 1),
        ("each renamed", release("fetch", 50, "Finds"), 1),
    ] {
        write_lock(&folder.join("new.lock"), new);
        println!(
            "comparing {TOOLS} tools, {how}: {:.1?}",
            median(5, || seatrial(folder, "diff old.lock new.lock", code))
        );
    }
}
