//! `cargo bench --bench connect`: connecting to a server in memory, making one call, and closing.

use std::time::Instant;

use seatrial_kit::{Server, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

const RUNS: usize = 2001;

async fn serve(stream: DuplexStream) {
    let mut lines = BufReader::new(stream).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let request: Value = serde_json::from_str(&line).unwrap();
        let (info, capabilities) = (json!({"name": "quick", "version": "1"}), json!({"tools": {}}));
        let mut result = match request["method"].as_str().unwrap() {
            "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": capabilities}),
            "initialize" => {
                json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info})
            }
            "tools/list" => json!({"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}),
            "tools/call" => json!({"content": [{"type": "text", "text": "hi"}]}),
            _ => continue,
        };
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            (json!("complete"), json!(0), json!("private"));
        let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        lines.get_mut().write_all(format!("{reply}\n").as_bytes()).await.unwrap();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for server in [Server::in_memory(serve), Server::in_memory(serve).revision("2025-11-25")] {
        let (mut times, mut revision) = (Vec::new(), String::new());
        for _ in 0..RUNS {
            let started = Instant::now();
            let client = server.connect().await.unwrap();
            client.call("echo", json!({})).await.expect(json!({"text": "hi"}));
            revision = client.revision().into();
            client.close().await.unwrap();
            times.push(started.elapsed());
        }
        let first = times[0];
        times.sort();
        println!("{revision}: {:.0?} at the median, and {first:.0?} the first time", times[RUNS / 2]);
    }
}
