//! Clients that show a stand-in's exact bytes.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, ChildStdin, Stdio},
    sync::mpsc::{Receiver, RecvTimeoutError, sync_channel},
    time::Duration,
};

use seatrial_fixtures::eventually;
use serde_json::{Value, json};

use super::initialize;
use crate::support::{Output, Sandbox, signal};

const PATIENCE: Duration = Duration::from_secs(30);

/// A stand-in on stdio.
pub struct Peer<'a> {
    sandbox: &'a Sandbox,
    pub child: Child,
    stdin: ChildStdin,
    lines: Receiver<Vec<u8>>,
}

impl<'a> Peer<'a> {
    pub fn start(sandbox: &'a Sandbox, line: &str, more: &[String]) -> Self {
        let mut child =
            sandbox.command(line, more).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdin, stdout, (sender, lines)) =
            (child.stdin.take().unwrap(), child.stdout.take().unwrap(), sync_channel(0));
        std::thread::spawn(move || {
            BufReader::new(stdout).split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { sandbox, child, stdin, lines }
    }

    /// With a 2025-11-25 session open.
    pub fn open(sandbox: &'a Sandbox, line: &str, more: &[String]) -> Self {
        let mut peer = Self::start(sandbox, line, more);
        assert_eq!(peer.ask(initialize("2025-11-25"))["result"]["protocolVersion"], "2025-11-25");
        peer.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        peer
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stdin.write_all(bytes).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    /// `None` once stdout has closed.
    #[track_caller]
    pub fn line(&self) -> Option<Vec<u8>> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "{}", self.sandbox.read(".err"));
        line.ok()
    }

    #[track_caller]
    pub fn next(&self) -> Value {
        serde_json::from_slice(&self.line().unwrap_or_else(|| panic!("{}", self.sandbox.read(".err"))))
            .unwrap()
    }

    #[track_caller]
    pub fn ask(&mut self, message: Value) -> Value {
        self.send(message);
        self.next()
    }

    #[track_caller]
    pub fn leave(self) -> Output {
        drop(self.stdin);
        let output = self.sandbox.finish(self.child);
        assert_eq!(self.sandbox.journal.alive(), [0_u32; 0]);
        output
    }
}

/// A stand-in with `--listen`, in a sandbox of its own.
pub struct Site {
    pub sandbox: Sandbox,
    pub address: String,
    child: Option<Child>,
}

pub struct Response {
    pub status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

impl Site {
    pub fn start(line: &str, more: &[String]) -> Self {
        let sandbox = Sandbox::new();
        let child = sandbox.command(&format!("{line} --listen 0"), more).spawn().unwrap();
        eventually("it listens", || {
            let said = sandbox.read(".err");
            said.ends_with('\n') && (said.contains("listening on") || said.contains("error"))
        });
        let said = sandbox.read(".err");
        let address = said
            .split_once("listening on http://")
            .expect(&said)
            .1
            .split(['/', '\n'])
            .next()
            .unwrap()
            .to_owned();
        Self { sandbox, address, child: Some(child) }
    }

    pub fn url(&self, path: &str) -> Vec<String> {
        vec![format!("http://{}{path}", self.address)]
    }

    /// As HTTP/1.0, so that a stream comes without chunks.
    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let usual = [
            ("Host", self.address.as_str()),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Type", "application/json"),
        ];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(own, _)| own != name));
        let headers: String =
            usual.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        socket
            .write_all(
                format!("{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
                    .as_bytes(),
            )
            .unwrap();
        socket
    }

    pub fn fetch(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Response {
        Response::read(self.send(line, headers, body))
    }

    /// With the headers that a stateless request needs.
    pub fn post(&self, request: &Value) -> TcpStream {
        let named = [("Mcp-Method", &request["method"]), ("Mcp-Name", &request["params"]["name"])];
        let headers = named.iter().filter_map(|(name, value)| Some((*name, value.as_str()?)));
        self.send(
            "POST /mcp",
            &headers.chain([("MCP-Protocol-Version", "2026-07-28")]).collect::<Vec<_>>(),
            &request.to_string(),
        )
    }

    pub fn open_session(&self) -> String {
        self.fetch("POST /mcp", &[], &initialize("2025-11-25").to_string()).header("mcp-session-id").unwrap()
    }

    pub fn in_session(&self, session: &str, message: &Value) -> Response {
        self.fetch("POST /mcp", &[("Mcp-Session-Id", session)], &message.to_string())
    }

    #[track_caller]
    pub fn stop(mut self) -> Output {
        let child = self.child.take().unwrap();
        signal(child.id(), libc::SIGTERM);
        self.sandbox.finish(child).exits(143)
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = (child.kill(), child.wait());
        }
    }
}

impl Response {
    /// The status is 0 if the connection was closed instead.
    pub fn read(socket: TcpStream) -> Self {
        let (mut body, mut head) = (BufReader::new(socket), String::new());
        while !head.ends_with("\r\n\r\n") && body.read_line(&mut head).unwrap() > 0 {}
        Self { status: head.split(' ').nth(1).map_or(0, |status| status.parse().unwrap()), head, body }
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.head.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(": ")?.to_owned()))
    }

    pub fn text(mut self) -> String {
        let mut text = String::new();
        self.body.read_to_string(&mut text).unwrap();
        text
    }

    /// The body, or the data of the next event.
    pub fn next(&mut self) -> Value {
        let mut lines = (&mut self.body).lines().map(Result::unwrap);
        lines
            .find_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok())
            .unwrap_or_default()
    }
}
