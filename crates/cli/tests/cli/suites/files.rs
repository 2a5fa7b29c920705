//! Finding suites, and reading them as people save them.

use serde_json::json;

use super::echoes;
use crate::support::Sandbox;

#[test]
fn suites_are_found_in_order_outside_what_is_ignored() {
    let sandbox = Sandbox::new();
    sandbox.run("test", &sandbox.stdio(json!({}))).exits(2).says("seatrial init");
    sandbox.write(".gitignore", "build/\n");
    for (file, name) in [
        ("z.trial.yaml", "z"),
        ("b/c.trial.yml", "c"),
        ("build/x.trial.yaml", "x"),
        ("node_modules/y.trial.yaml", "y"),
        ("other.yaml", "o"),
    ] {
        sandbox.write(file, echoes(&[name]));
    }
    let names = |line: &str| {
        sandbox.run(&format!("test --format json {line}"), &sandbox.stdio(json!({}))).exits(0).names()
    };
    assert_eq!(names(""), ["c", "z"]);
    assert_eq!(names("other.yaml ./b b/c.trial.yml build/x.trial.yaml"), ["o", "c", "x"]);
    sandbox.write("d.trail.yaml", "");
    sandbox.run("test", &sandbox.stdio(json!({}))).exits(0).says("d.trail.yaml: this is not run");
    sandbox.run("test gone.trial.yaml", &sandbox.stdio(json!({}))).exits(2).says("there is no such file");
    assert_eq!(sandbox.run("test --list", &[]).exits(0).out, "b/c.trial.yml:2  c\nz.trial.yaml:2  z\n");
}

#[test]
fn all_mistakes_of_all_files_are_listed_before_any_server_starts() {
    let sandbox = Sandbox::new();
    sandbox.write("seatrial.yaml", json!({"servers": {"orders": sandbox.server(json!({}))}}).to_string());
    sandbox.write("a.trial.yaml", echoes(&["fine"]));
    sandbox.write(
        "b.trial.yaml",
        "tests:\n  - {call: a, expcet: {}}\n  - {call: a, expect: {text: {$contians: b}}}\n",
    );
    sandbox.write("c.trial.yaml", "tests: [\n");
    sandbox.write("d.trial.yaml", "server: ordres\ntests: [{call: a}]\n");
    sandbox.write("e.trial.yaml", "tests:\n  - {call: a, args: {b: '{{env.SURELY_UNSET}}'}}\n");
    let output =
        sandbox.run("test", &[]).exits(2).says("did you mean `orders`?").says("SURELY_UNSET is not set");
    let places: Vec<_> =
        output.err.lines().map(|line| line.split(": ").nth(1).unwrap().replace(".trial.yaml", "")).collect();
    assert_eq!(places[..2], ["b:2", "b:3"]);
    assert_eq!((&places[2][..2], &places[3..]), ("c:", &["d:1".to_owned(), "e:2".to_owned()][..]));
    assert!(sandbox.journal.pids().is_empty());
}

#[test]
fn a_suite_works_however_it_was_saved() {
    let suite = "protocol: 2025-06-18
tests:
  - name: 1.10
    call: mirror
    args: {text: 1.10, ratio: 1.10, exact: no, order: no, tags: [007, on]}
    expect:
      json: {text: '1.10', ratio: 1.1, exact: false, order: 'no', tags: ['007', 'on']}
  - {name: no, call: echo, args: {message: 007}, expect: {text: 007}}
  - {name: é, call: mirror, args: {text: 1.10}, expect: {json: {text: 1.10}}}
";
    let windows = format!("\u{FEFF}{}", suite.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [suite.into(), windows.into_bytes(), utf16] {
        let sandbox = Sandbox::new();
        sandbox.write("a.trial.yaml", bytes);
        let output =
            sandbox.run("test --format json", &sandbox.stdio(json!({}))).gives("ppp").tested(&["2025-06-18"]);
        assert_eq!(output.names(), ["1.10", "no", "é"]);
    }
}

#[test]
fn schema_prints_json_schemas() {
    let sandbox = Sandbox::new();
    let all = sandbox.run("schema", &[]).exits(0).json();
    for (kind, key) in [("suite", "tests"), ("config", "servers"), ("eval", "tasks")] {
        assert_eq!(sandbox.run("schema", &[kind.into()]).json(), all[kind]);
        assert!(all[kind]["properties"][key].is_object(), "{kind}");
    }
}
