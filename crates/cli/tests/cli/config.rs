use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use serde_json::{Value, json};

use crate::support::{Sandbox, words};

fn entry(sandbox: &Sandbox, script: Value) -> Value {
    let command = sandbox.fixture(script);
    json!({"command": command[0], "args": [command[1].replace("{{", "\\{{")]})
}

fn getenv(sandbox: &Sandbox, name: &str, options: &str) -> String {
    sandbox.run(&format!("call getenv name={name} {options}"), &[]).exits(0).out.trim_end().to_owned()
}

#[test]
fn the_config_is_found_above_and_its_paths_are_relative_to_it() {
    let sandbox = Sandbox::new();
    let mut server = entry(&sandbox, json!({}));
    (server["cwd"], server["env_file"]) = ("data".into(), "vars.env".into());
    sandbox.write("seatrial.yaml", json!({"servers": {"only": server}}).to_string());
    sandbox.write("vars.env", "# a comment\r\nexport GREETING=\"hello there\"\r\n");
    sandbox.write("data/keep", "");
    sandbox.write("deep/below/keep", "");
    let from_below = |name: &str| {
        let child = sandbox
            .command(&format!("call getenv name={name}"), &[])
            .current_dir(sandbox.path("deep/below"))
            .spawn()
            .unwrap();
        sandbox.finish(child).exits(0).out
    };
    assert_eq!(from_below("cwd").trim_end(), sandbox.path("data").canonicalize().unwrap().to_str().unwrap());
    assert_eq!(from_below("GREETING"), "hello there\n");
}

#[test]
fn what_a_server_gets_of_the_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.env = vec![("OURS", "inherited".into()), ("SEATRIAL_CLIENT_SECRET", "private".into())];
    let mut server = entry(&sandbox, json!({}));
    server["env"] = json!({"SET": "config", "DATA": "{{tmp}}"});
    sandbox.write("seatrial.yaml", json!({"servers": {"a": server}}).to_string());
    sandbox.write("host.json", json!({"mcpServers": {"a": server}}).to_string());
    for (name, options, expected) in [
        ("OURS", "", "inherited"),
        ("OURS", "--clean-env", "unset"),
        ("OURS", "--config host.json", "unset"),
        ("OURS", "--config host.json --inherit-env", "inherited"),
        ("SEATRIAL_CLIENT_SECRET", "", "unset"),
        ("SET", "--clean-env", "config"),
        ("SET", "-e SET=${flag}", "${flag}"),
    ] {
        assert_eq!(getenv(&sandbox, name, options), expected, "{name} {options}");
    }
    let folder = getenv(&sandbox, "DATA", "");
    assert!(folder.contains("seatrial-") && !std::path::Path::new(&folder).exists(), "{folder}");
}

#[test]
fn an_environment_that_is_not_utf8_is_passed_on() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("check", &words(["--", "sh", "-c", "echo \"$ODD\" | od -An -tx1 >&2"]));
    let child = command.env("ODD", OsStr::from_bytes(b"a\xff")).spawn().unwrap();
    assert!(sandbox.finish(child).out.split_whitespace().collect::<String>().contains("61ff0a"));
}

#[test]
fn with_several_servers_all_run_and_a_failure_outranks_no_verdict() {
    let sandbox = Sandbox::new();
    let (good, bad) =
        (entry(&sandbox, json!({})), entry(&sandbox, json!({"start": [{"write": "banner\n"}]})));
    sandbox.write(
        "seatrial.yaml",
        json!({"servers": {"absent": {"command": "no-such-program"}, "bad": bad, "good": good}}).to_string(),
    );
    let report = sandbox.check("", &[]).exits(1).json();
    let outcomes: Vec<_> =
        report["servers"].as_array().unwrap().iter().map(|server| server["outcome"].clone()).collect();
    assert_eq!(outcomes, ["no-verdict", "failed", "passed"]);
    sandbox.check("-s good -s absent", &[]).exits(3);
    sandbox.run("check --all", &[]).says("1 of 3 servers passed");
    let lists = sandbox.run("list -s good -s bad --format json", &[]).exits(0).json();
    assert_eq!(
        (lists["tools"].as_array().unwrap().len(), &lists["servers"]["good"]["tools"][0]["name"]),
        (6, &json!("echo"))
    );
    sandbox.run("call echo", &[]).says("choose among absent, bad, good with -s").exits(2);
    sandbox.run("check -s godo", &[]).says("did you mean `good`?").exits(2);
}

#[test]
fn the_config_changes_severities_for_any_target() {
    let sandbox = Sandbox::new();
    let target = sandbox.stdio(json!({"start": [{"write": "banner\n"}], "on": {"?": [{"fail": 1}]}}));
    sandbox.write(
        "seatrial.yaml",
        "rules:\n  stdio/stdout-only-messages: note\n  '*': off\n  later/rule: error\n",
    );
    let output = sandbox.check("", &target).finds(&["stdio/stdout-only-messages"]).exits(0);
    assert_eq!(
        output.says("seatrial.yaml:4: there is no rule `later/rule`").findings()[0]["severity"],
        "note"
    );
    sandbox.check("", &words(["--", "no-such-program"])).finds(&["process/starts"]).exits(3);
}

#[test]
fn a_wrong_command_line_or_config_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("broken.yaml", "servers:\n  a:\n    comand: x\n");
    sandbox.write("empty.yaml", "");
    let target = sandbox.stdio(json!({}));
    for (line, has_target, words) in [
        ("check", false, "no server to talk to"),
        ("check python server.py", false, "put `--` before a server's command"),
        ("check localhost:3000/mcp", false, "did you mean http://localhost:3000/mcp?"),
        ("check -u ftp://example.com", false, "must begin with http:// or https://"),
        ("check --config broken.yaml", true, "broken.yaml:3: unknown key `comand`"),
        ("check --config absent.yaml", true, "absent.yaml: there is no such file"),
        ("check -s a", true, "but not both"),
        ("check --timeout soon", true, "expected a duration"),
        ("check --protocol 2025-01-01", true, "the revisions are 2024-11-05"),
        ("check -e NOVALUE", true, "--env takes NAME=value"),
        ("check --cwd absent", true, "the working folder `absent` does not exist"),
        ("check -t sse", true, "needs a URL"),
        ("check --report json=.", true, "this is a folder"),
        ("check --config empty.yaml --record empty.yaml", true, "would be overwritten"),
    ] {
        assert_eq!(sandbox.run(line, if has_target { &target } else { &[] }).exits(2).says(words).out, "");
    }
    assert_eq!(sandbox.journal.pids(), [0_u32; 0]);
}
