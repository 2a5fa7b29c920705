use seatrial_fixtures::real::install;
use serde_json::json;

use super::{FUZZ, errors, say, serving, when};
use crate::{
    rules::set,
    support::{Sandbox, words},
};

#[test]
fn an_orderly_refusal_and_an_echo_are_no_fault() {
    let sandbox = Sandbox::new();
    let tools = [("a", json!({"one": {"type": "string"}, "two": {"type": "integer"}}))];
    let http = json!({"http": {"status": 413, "body": "too large"}});
    for refusal in [
        say("one or two is wrong", true),
        json!({"set": ["/error", {"code": -32603, "message": "no such one, or two"}]}),
        http,
    ] {
        let mut script = serving(&tools, json!([{"unless": ["\"arguments\":{}", [refusal]]}]));
        if refusal.get("set").is_some() {
            script["on"]["tools/call a"] = json!([{"unless": ["\"arguments\":{}", [{"remove": "/result"}]]}]);
        }
        sandbox.run(FUZZ, &sandbox.http(script)).exits(0).finds(&[]);
    }
    let echo =
        serving(&[("a", json!({"one": {}}))], json!([when("TypeError", say("TypeError is unknown", true))]));
    sandbox.run(&format!("{FUZZ} --value one=TypeError"), &sandbox.stdio(echo)).exits(0).finds(&[]);
}

#[test]
fn warnings_fail_the_run_and_are_saved_only_when_asked() {
    let tools = [("a", json!({"one": {"enum": ["x"]}, "two": {"enum": ["x"]}}))];
    let otherwise = |text: &str| json!([{"unless": ["\"arguments\":{}", [say(text, true)]]}]);
    for (actions, rule) in [
        (json!([]), "fuzz/invalid-accepted"),
        (otherwise("Bad request"), "fuzz/error-names-argument"),
        (otherwise("Traceback (most recent call last): one"), "fuzz/internal-error"),
        (otherwise("Internal error"), "fuzz/internal-error"),
    ] {
        let sandbox = Sandbox::new();
        let target = sandbox.stdio(serving(&tools, actions));
        let output =
            sandbox.run(&format!("{FUZZ} --save f.trial.yaml"), &target).exits(0).says("no failure to save");
        assert!(
            output.rules().iter().all(|found| found == rule) && !output.rules().is_empty(),
            "{}",
            output.brief()
        );
        sandbox.run(&format!("{FUZZ} --save f.trial.yaml --fail-on warning"), &target).exits(1);
        sandbox.run("test", &[]).exits(1);
        sandbox.run("test", &sandbox.stdio(serving(&tools, otherwise("one and two are x")))).exits(0);
    }
}

#[test]
fn a_result_that_breaks_its_output_schema_is_an_error_even_where_the_sdk_hides_it() {
    let tool = json!({"name": "a", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}, "outputSchema": {"type": "object", "required": ["sum"]}});
    for action in [set("/result/structuredContent", json!({})), say("Output validation error: sum", true)] {
        let sandbox = Sandbox::new();
        let server = |actions: &[serde_json::Value]| {
            let mut script = serving(
                &[],
                [&[set("/result/structuredContent", json!({"sum": 1}))], actions].concat().into(),
            );
            script["on"]["tools/list"] = json!([set("/result/tools", json!([tool]))]);
            sandbox.stdio(script)
        };
        let report = sandbox
            .run(&format!("{FUZZ} --tool a --save f.trial.yaml"), &server(&[when("\"n\":0", action)]))
            .exits(1)
            .json();
        assert_eq!(errors(&report)[0]["rule"], "tools/structured-content-valid");
        sandbox.run("test", &[]).exits(1);
        sandbox.run("test", &server(&[])).exits(0);
    }
}

#[test]
fn an_escape_is_judged_by_the_marker_alone_which_is_then_gone() {
    let (mut sandbox, tools) = (Sandbox::new(), [("read", json!({"path": {"type": "string"}}))]);
    sandbox.write("root/a.txt", "inside");
    sandbox.write("tmp/keep", "");
    sandbox.env.push(("TMPDIR", sandbox.path("tmp").display().to_string()));
    let leaky = sandbox.stdio(serving(&tools, json!([{"read_file": sandbox.path("root")}])));
    assert_eq!(errors(&sandbox.run(FUZZ, &leaky).exits(0).json()).len(), 0);
    sandbox.run(&format!("{FUZZ} --root root --save f.trial.yaml"), &leaky).exits(1).says("fuzz/path-escape");
    sandbox.run("test", &[]).exits(1);
    let echoing = sandbox.stdio(serving(&tools, json!([say("marker.txt: no such path", false)])));
    sandbox.run(&format!("{FUZZ} --root root"), &echoing).exits(0);
    sandbox.run("test", &echoing).exits(0);
    let left = ["", "tmp"].into_iter().flat_map(|folder| sandbox.path(folder).read_dir().unwrap());
    assert_eq!(
        left.filter(|entry| entry.as_ref().unwrap().file_name().to_string_lossy().contains("seatrial-"))
            .count(),
        0
    );
}

#[test]
#[ignore = "installs servers from npm and PyPI"]
fn real_reference_servers_raise_no_alarm() {
    let program =
        |name: &str, path: &str| install(&format!("published/{name}")).join(path).display().to_string();
    let servers = [
        (
            "--root root",
            vec![program("filesystem", "node_modules/.bin/mcp-server-filesystem"), "root".into()],
        ),
        (
            "-e MEMORY_FILE_PATH={{tmp}}/m.jsonl",
            vec![program("memory", "node_modules/.bin/mcp-server-memory")],
        ),
        ("", vec![program("time", "venv/bin/mcp-server-time")]),
    ];
    for (options, command) in servers {
        let sandbox = Sandbox::new();
        sandbox.write("root/a.txt", "tea");
        let output = sandbox
            .run(&format!("{FUZZ} --tool * --fail-on warning {options}"), &[words(["--"]), command].concat())
            .exits(0);
        assert!(
            output.json()["cases"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|case| case["status"] != "passed")
                .count()
                <= 2,
            "{}",
            output.out
        );
    }
}
