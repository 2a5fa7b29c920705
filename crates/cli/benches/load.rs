//! `cargo bench --bench load`: `load` beside its peers, with 64 callers, against a server that answers without parsing.
//!
//! `mcp-inspector`, `k6` and `wrk` are taken from `PATH`, and left out if they are not there.

#[expect(dead_code)]
mod measure;
mod quick_server;

use std::{
    fs,
    io::{BufRead, BufReader},
    path::Path,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

const CALLERS: &str = "64";
const SECONDS: &str = "4";
const ROUNDS: usize = 3;
const ERAS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// As seatrial does, it gives each request its own id and parses each reply.
const K6: &str = r#"
import http from "k6/http";
import { check } from "k6";
const { headers, body } = JSON.parse(__ENV.REQUEST);
export default function () {
  const reply = http.post(__ENV.URL, JSON.stringify({ ...body, id: __ITER }), { headers });
  check(reply, { succeeded: (got) => got.status === 200 && got.json().result.isError !== true });
}
export const handleSummary = (data) => ({ stdout: `rate ${data.metrics.checks.values.rate * data.metrics.http_reqs.values.rate}` });
"#;

async fn answer(mut socket: TcpStream) -> Option<()> {
    let mut buffer = Vec::with_capacity(4096);
    socket.set_nodelay(true).ok()?;
    loop {
        socket.read_buf(&mut buffer).await.ok().filter(|read| *read > 0)?;
        let Some((head, body)) = str::from_utf8(&buffer).ok()?.split_once("\r\n\r\n") else { continue };
        let length = head.split_once("ength: ").and_then(|(_, rest)| rest.lines().next()?.parse().ok());
        if body.len() < length.unwrap_or(0) {
            continue;
        }
        let reply = quick_server::reply(body, None).unwrap_or_default();
        let status = if !reply.is_empty() {
            "200 OK"
        } else if head.starts_with("POST") {
            "202 Accepted"
        } else {
            "405 No"
        };
        let response = format!(
            "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{reply}",
            reply.len()
        );
        socket.write_all(response.as_bytes()).await.ok()?;
        buffer.clear();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn serve_http() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}/mcp", listener.local_addr().unwrap());
    while let Ok((socket, _)) = listener.accept().await {
        tokio::spawn(answer(socket));
    }
}

/// The number that follows `label` in what it prints.
fn rate_of(command: &mut Command, label: &str) -> Option<f64> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{command:?}\n{printed}{}", String::from_utf8_lossy(&output.stderr));
    let number = printed.split_once(label).unwrap_or_else(|| panic!("{printed}")).1.trim_start();
    number.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse().ok()
}

fn seatrial(era: &str, bound: [&str; 2], target: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_seatrial"));
    command.args([
        "load",
        "echo",
        "message=hello",
        "--format",
        "json",
        "--warmup",
        "0",
        "-c",
        CALLERS,
        "--protocol",
        era,
    ]);
    command.args(bound).args(target);
    command
}

/// The headers and the body of seatrial's own call.
fn request(era: &str, url: &str, folder: &Path) -> (Value, Value) {
    let file = folder.join("one.jsonl");
    rate_of(seatrial(era, ["-n", "1"], &[url]).arg("--record").arg(&file), "\"per_second\":");
    let lines = fs::read_to_string(file).unwrap();
    let mut frame: Value =
        serde_json::from_str(lines.lines().find(|line| line.contains("tools/call")).unwrap()).unwrap();
    let headers: Vec<(String, String)> = serde_json::from_value(frame["http"]["headers"].take()).unwrap();
    (Value::from_iter(headers), frame["message"].take())
}

/// They take turns, so that the machine's moods fall on all alike.
fn compare(title: &str, mut rivals: Vec<(&str, Command, &str)>) {
    let mut rates = vec![Vec::new(); rivals.len()];
    for _ in 0..ROUNDS {
        rivals
            .iter_mut()
            .zip(&mut rates)
            .for_each(|((_, command, label), rates)| rates.extend(rate_of(command, label)));
    }
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    println!("{title}");
    for ((name, ..), own) in rivals.iter().zip(&rates) {
        match own.get(ROUNDS / 2) {
            Some(rate) => println!(
                "  {name:14} {rate:7.0} calls a second; seatrial makes {:.2} times that",
                rates[0][ROUNDS / 2] / rate
            ),
            None => println!("  {name:14} is not installed"),
        }
    }
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("--serve" | "serve") => return quick_server::serve(),
        Some("--serve-http") => return serve_http(),
        _ => {}
    }
    let (program, folder) = (quick_server::this_program(), tempfile::tempdir().unwrap());
    let (stdio, ours) = (["--", &program, "--serve"], "\"per_second\":");
    let mut server = Command::new(&program).arg("--serve-http").stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    for (transport, target) in [("stdio", &stdio[..]), ("HTTP", &[url.as_str()])] {
        for requests in ["10000", "1000000"] {
            rate_of(&mut seatrial(ERAS[1], ["-n", requests], target), ours);
            println!(
                "peak memory so far, after {requests} requests over {transport}: {:.1} MiB",
                measure::peak_of_children()
            );
        }
    }
    for (era, inspectors) in ERAS.into_iter().zip(["legacy", "modern"]) {
        let mut inspector = Command::new("mcp-inspector");
        inspector.args([
            "--cli",
            &program,
            "serve",
            "--method",
            "tools/call",
            "--tool-name",
            "echo",
            "--tool-arg",
            "message=hello",
        ]);
        inspector.args([
            "--protocol-era",
            inspectors,
            "--format",
            "json",
            "--load",
            "--load-concurrency",
            CALLERS,
            "--load-duration",
            SECONDS,
        ]);
        let rivals = vec![
            ("seatrial", seatrial(era, ["-d", SECONDS], &stdio), ours),
            ("Inspector", inspector, "\"throughput\":"),
        ];
        compare(&format!("stdio, {era}"), rivals);

        let ((headers, body), time) = (request(era, &url, folder.path()), format!("{SECONDS}s"));
        let (k6_script, wrk_script) = (folder.path().join("k6.js"), folder.path().join("wrk.lua"));
        let lua_headers = headers
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| format!("wrk.headers['{name}'] = {value}\n"));
        fs::write(
            &wrk_script,
            format!("wrk.method = 'POST'\nwrk.body = [==[{body}]==]\n{}", lua_headers.collect::<String>()),
        )
        .unwrap();
        fs::write(&k6_script, K6).unwrap();
        let (mut k6, mut wrk) = (Command::new("k6"), Command::new("wrk"));
        k6.args([
            "run",
            "--quiet",
            "--no-usage-report",
            "--address",
            "127.0.0.1:0",
            "--vus",
            CALLERS,
            "--duration",
            &time,
        ])
        .arg(k6_script);
        k6.env("URL", &url).env("REQUEST", json!({"headers": headers, "body": body}).to_string());
        wrk.args(["-t", "1", "-c", CALLERS, "-d", &time, "-s"]).arg(wrk_script).arg(&url);
        let rivals = vec![
            ("seatrial", seatrial(era, ["-d", SECONDS], &[&url]), ours),
            ("k6", k6, "rate"),
            ("wrk, unjudged", wrk, "Requests/sec:"),
        ];
        compare(&format!("HTTP, {era}"), rivals);
    }
    let _ = (server.kill(), server.wait());
}
