use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use seatrial_fixtures::{Journal, eventually, real::fixture};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const LOCAL_URL: &str = "http://127.0.0.1:{{port}}/mcp";

/// A working folder of its own, with the journal of the fixtures that are started from it.
pub struct Sandbox {
    folder: TempDir,
    pub journal: Journal,
    pub env: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { journal: Journal(folder.path().join("journal")), folder, env: Vec::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn journalled(&self, mut script: Value) -> Value {
        script["journal"] = json!(self.journal.0);
        script
    }

    /// The fixture's program and its script.
    pub fn fixture(&self, script: Value) -> Vec<String> {
        vec![fixture("scripted-fixture"), self.journalled(script).to_string()]
    }

    /// The words that name the fixture as a stdio target.
    pub fn stdio(&self, script: Value) -> Vec<String> {
        [vec!["--".into()], self.fixture(script)].concat()
    }

    /// The words that have the fixture started and spoken to over HTTP.
    pub fn http(&self, script: Value) -> Vec<String> {
        [vec![LOCAL_URL.into()], self.stdio(script), vec!["{{port}}".into()]].concat()
    }

    /// The URL of a fixture that seatrial does not start.
    pub fn remote(&self, script: Value) -> Vec<String> {
        vec![seatrial_fixtures::http::spawn(self.journalled(script))]
    }

    /// `line` is split at spaces; `more` are words as they are.
    pub fn command(&self, line: &str, more: &[String]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_seatrial"));
        command.args(line.split_whitespace()).args(more);
        self.inside(command)
    }

    /// Output goes to files, so a leaked child cannot block us.
    pub fn inside(&self, mut command: Command) -> Command {
        command.current_dir(self.folder.path()).stdin(Stdio::null());
        for name in [
            "CLICOLOR_FORCE",
            "NO_COLOR",
            "NO_PROXY",
            "no_proxy",
            "HTTP_PROXY",
            "http_proxy",
            "ALL_PROXY",
            "all_proxy",
        ] {
            command.env_remove(name);
        }
        command.env("XDG_STATE_HOME", self.path(".state")).envs(self.env.iter().cloned());
        command
            .stdout(File::create(self.path(".out")).unwrap())
            .stderr(File::create(self.path(".err")).unwrap());
        command
    }

    #[track_caller]
    pub fn finish(&self, mut child: Child) -> Output {
        eventually("seatrial ends", || child.try_wait().unwrap().is_some());
        let output = Output {
            code: child.wait().unwrap().code().unwrap_or(-1),
            out: self.read(".out"),
            err: self.read(".err"),
        };
        assert!(!output.err.contains("panicked"), "{}", output.err);
        output
    }

    /// Also holds every run to the promise that nothing is left running.
    #[track_caller]
    pub fn run(&self, line: &str, more: &[String]) -> Output {
        let output = self.finish(self.command(line, more).spawn().unwrap());
        assert_eq!(self.journal.alive(), [0_u32; 0], "left running after {output:?}");
        output
    }

    #[track_caller]
    pub fn check(&self, options: &str, target: &[String]) -> Output {
        self.run(&format!("check --format json {options}"), target)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.journal.alive().into_iter().for_each(|pid| signal(pid, libc::SIGKILL));
    }
}

pub fn signal(pid: u32, number: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid as i32, number) };
}

pub fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.out, self.err);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.out.contains(words) || self.err.contains(words),
            "no {words:?} in\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    pub fn findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }

    pub fn rules(&self) -> Vec<String> {
        self.findings().iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
    }

    /// One line for each finding.
    pub fn brief(&self) -> String {
        let line = |found: &Value| {
            format!("  {} {} {} {}\n", found["severity"], found["rule"], found["message"], found["evidence"])
        };
        self.findings().iter().map(line).collect()
    }

    /// Exactly these rules, in any order.
    #[track_caller]
    pub fn finds(self, expected: &[&str]) -> Self {
        let (mut found, mut expected) = (self.rules(), expected.to_vec());
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{}", self.brief());
        self
    }

    #[track_caller]
    pub fn tested(self, revisions: &[&str]) -> Self {
        assert_eq!(self.json()["servers"][0]["revisions"], json!(revisions), "{}", self.out);
        self
    }
}
