//! `cargo bench --bench monitor`: 1,000 loopback endpoints every 10 s, 100 of them hung. It reads `/proc`, so it needs Linux.

mod processor;

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    process::{Command, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

const SERVERS: usize = 1000;
const EVERY: Duration = Duration::from_secs(10);
const TOOLS: usize = 10;

/// When each endpoint's probes arrived, as it saw them.
static ARRIVALS: Mutex<Vec<Vec<Instant>>> = Mutex::new(Vec::new());

fn answer(socket: TcpStream) -> Option<()> {
    let mut reader = BufReader::new(socket);
    loop {
        let head: Vec<_> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let number: usize = head.first()?.split(['/', ' ']).nth(2)?.parse().ok()?;
        let mut body =
            vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        let request: Value = serde_json::from_slice(&body).ok()?;
        let schema = json!({"type": "object", "properties": {"query": {"type": "string", "description": "What to look for."}}});
        let mut result = match request["method"].as_str()? {
            "server/discover" => {
                ARRIVALS.lock().unwrap()[number].push(Instant::now());
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            }
            _ => {
                json!({"tools": Value::from_iter((0..TOOLS).map(|at| json!({"name": format!("tool_{at}"), "description": "Finds things.", "inputSchema": schema})))})
            }
        };
        if number.is_multiple_of(10) {
            continue;
        }
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            (json!("complete"), json!(0), json!("private"));
        let body = json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string();
        let response = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        reader.get_mut().write_all(response.as_bytes()).ok()?;
    }
}

fn serve() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|socket| drop(thread::spawn(|| answer(socket))))
    });
    address
}

/// Resident MiB, open descriptors, and seconds of processor time.
fn usage(pid: u32) -> (f64, usize, f64) {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kib: f64 = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    (kib / 1024.0, fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(), processor::seconds(pid))
}

fn main() {
    let rounds: u32 = std::env::var("ROUNDS").map_or(18, |rounds| rounds.parse().unwrap());
    ARRIVALS.lock().unwrap().resize(SERVERS, Vec::new());
    let (folder, address) = (tempfile::tempdir().unwrap(), serve());
    let servers = (0..SERVERS)
        .map(|at| (format!("server-{at:04}"), json!({"url": format!("http://{address}/{at}/mcp")})));
    fs::write(folder.path().join("seatrial.yaml"), json!({"servers": Value::from_iter(servers)}).to_string())
        .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_seatrial"));
    let mut monitor = command
        .args(["monitor", "--every", "10s"])
        .current_dir(&folder)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut used, mut most_mib) = (0.0, 0.0_f64);
    for round in 1..=rounds {
        thread::sleep(EVERY);
        let (mib, descriptors, seconds) = usage(monitor.id());
        println!(
            "round {round:2}: {mib:.1} MiB, {descriptors} descriptors, {:.1}% of a core",
            (seconds - used) / EVERY.as_secs_f64() * 100.0
        );
        (used, most_mib) = (seconds, most_mib.max(mib));
    }
    let _ = (monitor.kill(), monitor.wait());
    let arrivals = ARRIVALS.lock().unwrap();
    let turn = |server: usize, round: usize| {
        arrivals[0][0] + EVERY.mul_f64(round as f64 + server as f64 / SERVERS as f64)
    };
    let late = arrivals.iter().enumerate().flat_map(|(server, times)| {
        times.iter().enumerate().map(move |(round, at)| at.saturating_duration_since(turn(server, round)))
    });
    let (fewest, all) =
        (arrivals.iter().map(Vec::len).min().unwrap(), arrivals.iter().map(Vec::len).sum::<usize>());
    let (latest, share) = (late.max().unwrap(), used / (EVERY * rounds).as_secs_f64());
    println!("{all} probes, at least {fewest} of each server; the latest came {latest:.1?} after its turn");
    let bytes: u64 = fs::read_dir(&folder)
        .unwrap()
        .flatten()
        .filter(|file| file.path().ends_with("seatrial.db"))
        .map(|file| file.metadata().unwrap().len())
        .sum();
    println!("the history takes {} bytes a probe", bytes / all as u64);
    assert!(latest < Duration::from_secs(1) && most_mib < 100.0 && share < 0.25, "a target is missed");
}
