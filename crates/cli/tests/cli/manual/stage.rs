//! The world that the manual's commands speak of, made of mocks on this machine.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path, process::Command};

use seatrial_fixtures::eventually;
use serde_json::{Value, json};

use crate::{
    eval::{self, model::Model},
    oauth::{addresses, browse},
    standins::peers::Site,
    support::{Output, Sandbox, signal},
};

const SERVER: &str = r#"
case "$*" in
  *--port*) exec seatrial mock "$HOME/stub.yaml" --listen "$3" ;;
  e2e.py | test | "") test -n "$SEATRIAL_URL" ;;
  start | "run dev") exec seatrial mock "$HOME/stub.yaml" --listen "$(cat .port)" ;;
  *) exec seatrial mock "$HOME/stub.yaml" ;;
esac"#;

/// A command that has the first words needs the second to have been run.
const BEFOREHAND: [(&str, &str); 16] = [
    ("orders.jsonl", "seatrial test --record orders.jsonl && cp orders.jsonl week"),
    ("rec.jsonl", "seatrial test --record rec.jsonl"),
    (" week", "seatrial test --record week/old.jsonl"),
    ("seatrial.lock", "seatrial lock"),
    ("diff", "seatrial test --record today.jsonl && seatrial lock --sample today.jsonl"),
    ("old.lock", "cp seatrial.lock old.lock && cp seatrial.lock new.lock"),
    ("seatrial.sarif", "seatrial check --baseline seatrial.baseline.json --update-baseline"),
    ("--replay", "seatrial eval questions.xml --record-model model.jsonl -s orders"),
    ("history", "seatrial monitor --once"),
    ("1.json 2.json -", "for n in 1 2; do seatrial test --shard $n/2 --report json=$n.json; done"),
    ("2.json 3.json", "for n in 1 2 3; do seatrial test --shard $n/3 --report json=$n.json; done"),
    ("load-*", "seatrial load search --requests 20 --report json=load-1.json"),
    ("init -- ", "rm seatrial.yaml *.trial.yaml"),
    ("init --from", "rm *.trial.yaml"),
    ("prod --scope", "seatrial login -s prod"),
    ("logout", "seatrial login https://example.com/mcp"),
];

pub struct Stage {
    open: Site,
    protected: Site,
    models: [Model; 2],
    _files: Sandbox,
}

impl Stage {
    pub fn new() -> Self {
        let files = Sandbox::new();
        files.write("stub.yaml", include_str!("orders.yaml"));
        let mock = format!("mock {}", files.path("stub.yaml").display());
        Self {
            open: Site::start(&mock, &[]),
            protected: Site::start(&format!("{mock} --require-auth"), &[]),
            models: ["anthropic", "openai"].map(|provider| Model::new(provider, |_| eval::respond("tea"))),
            _files: files,
        }
    }

    /// Runs a line in a shell, in a folder of its own. The error has what it printed.
    pub fn try_out(&self, line: &str) -> Result<(), String> {
        let is_protected =
            ["login", "logout", "--client-id", "--token-command"].iter().any(|words| line.contains(words));
        let site = if is_protected { &self.protected } else { &self.open };
        let (sandbox, url) = (Sandbox::new(), site.url("/mcp").remove(0));
        furnish(&sandbox, line, &url);
        let run = |line: &str| self.shell(&sandbox, &self.localized(&sandbox, line, &url));
        for (_, preparation) in BEFOREHAND.iter().filter(|(words, _)| line.contains(words)) {
            run(preparation).exits(0);
        }
        let mut filled = line.replace("SECRET=…", "SECRET=sesame");
        if line.contains("TOKEN=…") || line.contains("vault") {
            run("seatrial login --client-id app https://example.com/mcp").exits(0);
            let tokens = take_tokens(&sandbox);
            filled = filled.replace('…', tokens["refresh_token"].as_str().unwrap());
            program(&sandbox, "bin/vault", &format!("echo {}", tokens["access_token"]));
        }
        let output = run(&filled);
        let has_passed = match stopping_sign(line) {
            Some(_) => [0, 130].contains(&output.code),
            None => output.code == 0,
        };
        has_passed
            .then_some(())
            .ok_or(format!("\n$ {line}\n{}{}exit {}\n", output.out, output.err, output.code))
    }

    /// With addresses that are ours to use, and no threshold that a busy machine would break.
    fn localized(&self, sandbox: &Sandbox, line: &str, url: &str) -> String {
        let mut line = line.replace("https://example.com/mcp", url).replace("http://127.0.0.1:8000/mcp", url);
        line = line.replace("http://127.0.0.1:8080/v1", &self.models[1].url);
        line = line.replace("seatrial load ", "seatrial load -v ").replace("ms'", "s'");
        for port in [8080, 9000, 9464] {
            line = line.replace(&format!("--listen {port}"), "--listen 0");
        }
        let sockets = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        for ((shown, folder), socket) in [("--port 3000", "api"), ("--port 5173", "web")].iter().zip(&sockets)
        {
            if line.contains(shown) {
                let port = socket.local_addr().unwrap().port().to_string();
                [".", folder].iter().for_each(|folder| sandbox.write(&format!("{folder}/.port"), &port));
                line = line.replace(shown, &format!("--port {port}"));
            }
        }
        line
    }

    fn shell(&self, sandbox: &Sandbox, line: &str) -> Output {
        let own_folder = Path::new(env!("CARGO_BIN_EXE_seatrial")).parent().unwrap().display();
        let mut sign = stopping_sign(line);
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", &format!("{}{line}", if sign.is_some() { "exec " } else { "" })]).env_clear();
        shell.env("PATH", format!("{}:{own_folder}:/usr/bin:/bin", sandbox.path("bin").display()));
        shell.env("HOME", sandbox.path("")).env("BROWSER", "true").env("COPY", "1");
        shell.env("GITHUB_STEP_SUMMARY", "summary.md").env("SLACK_URL", &self.open.url("/hook")[0]);
        shell.env("ANTHROPIC_API_KEY", eval::KEY).env("ANTHROPIC_BASE_URL", &self.models[0].url);
        shell.env("OPENAI_API_KEY", eval::KEY).env("LOCAL_URL", &self.models[1].url);
        let (mut child, mut visited) = (sandbox.inside(shell).spawn().unwrap(), 0);
        eventually(line, || {
            for address in &addresses(sandbox)[visited..] {
                browse(address);
                visited += 1;
            }
            let said = sandbox.read(".out") + &sandbox.read(".err");
            if sign.take_if(|sign| said.contains(*sign)).is_some() {
                signal(child.id(), libc::SIGINT);
            }
            child.try_wait().unwrap().is_some()
        });
        sandbox.finish(child)
    }
}

/// For what runs until it is stopped, or whose verdict depends on the machine's speed: the words that show it to be at work.
fn stopping_sign(line: &str) -> Option<&'static str> {
    match line.split(' ').nth(1) {
        _ if line.contains("--once") || line.contains("--requests") => None,
        Some("inspect" | "mock-auth") => Some("http://"),
        Some("load") => Some("tools/call"),
        _ => line.contains("--listen").then_some("http://"),
    }
}

fn program(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.write(name, format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn take_tokens(sandbox: &Sandbox) -> Value {
    let folder = sandbox.path(".state/seatrial/tokens");
    let mut files = fs::read_dir(&folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap());
    let tokens = files.find_map(|bytes| serde_json::from_slice(&bytes).ok()).unwrap();
    fs::remove_dir_all(folder).unwrap();
    tokens
}

/// The config has `orders`, and whichever other servers the line names. Where it chooses `orders`, there is another.
fn furnish(sandbox: &Sandbox, line: &str, url: &str) {
    let others = [
        (
            "orders-http",
            json!({"command": "python server.py --port {{port}}", "url": crate::support::LOCAL_URL}),
        ),
        ("staging", json!({"url": url})),
        ("prod", json!({"url": url})),
    ];
    let orders = ("orders", json!({"command": "python server.py"}));
    let is_present = |name: &str| line.contains(name) || name == "prod" && line.contains("-s orders");
    let servers: Value = others.into_iter().filter(|(name, _)| is_present(name)).chain([orders]).collect();
    let names = json!(Vec::from_iter(servers.as_object().unwrap().keys()));
    sandbox.write("seatrial.yaml", json!({"servers": servers}).to_string());
    sandbox.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    let steps = ["orders_search", "orders_get", "orders_create", "search", "sleep"]
        .map(|tool| format!("call: {tool}"));
    let steps = steps.into_iter().chain(["read: orders://recent", "read: orders://logo"].map(String::from));
    let steps = steps.chain(["prompt: review\n  args: {topic: tea}".into()]);
    let tests: String = steps.map(|step| format!("- {step}\n  tags: [smoke]\n")).collect();
    for name in ["orders.trial.yaml", "shop.trial.yaml"] {
        sandbox.write(name, format!("server: {names}\ntests:\n{tests}"));
    }
    sandbox.write("stub.yaml", include_str!("orders.yaml"));
    sandbox.write("orders.eval.yaml", "tasks: [{question: What is in order 1?, answer: tea}]");
    let pair = "<qa_pair><question>What is in order 1?</question><answer>tea</answer></qa_pair>";
    sandbox.write("questions.xml", format!("<evaluation>{pair}</evaluation>"));
    sandbox.write("order.json", r#"{"items": ["tea"]}"#);
    sandbox.write("ci.pem", rcgen::KeyPair::generate().unwrap().serialize_pem());
    for folder in ["week", ".local/share/bash-completion/completions"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    for name in ["bin/python", "bin/npx", "bin/npm", "bin/pytest", "page-me"] {
        program(sandbox, name, SERVER);
    }
}
