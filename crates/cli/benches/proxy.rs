//! `cargo bench --bench proxy`: what `proxy` adds to a call over stdio, in time and in memory.

mod measure;
mod quick_server;

use std::{
    io::{BufRead, BufReader, BufWriter, Write},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use measure::{median, peak_of_children};

const CALLS: usize = 10_000;
const ROUNDS: usize = 9;
const MESSAGES: usize = 1_000_000;
const META: &str = r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;

fn main() {
    if std::env::args().any(|arg| arg == "--serve") {
        return quick_server::serve();
    }
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("traffic.jsonl").display().to_string();
    let ways: [&[&str]; 3] = [&[], &["--fault", "error,rate=0"], &["--record", &recording]];
    for options in ways {
        // In turns, since how long a sleeping core takes to wake varies from minute to minute.
        let mut rounds =
            [(); ROUNDS].map(|()| [None, Some(options)].map(|options| one_at_a_time(start(options))));
        rounds.sort_by_key(|[alone, through]| through.saturating_sub(*alone));
        let [alone, through] = rounds[ROUNDS / 2];
        let added = through.saturating_sub(alone);
        let time = flood(start(Some(options)));
        let (name, peak) = (options.first().unwrap_or(&"plain"), peak_of_children());
        println!(
            "{name}: {added:.1?} added to {alone:.1?}; {MESSAGES} messages in {time:.1?}; peak so far {peak:.1} MiB"
        );
    }
}

/// With `None`, the server alone.
fn start(options: Option<&[&str]>) -> Child {
    let server = quick_server::this_program();
    let mut command = Command::new(if options.is_some() { env!("CARGO_BIN_EXE_seatrial") } else { &server });
    options.iter().for_each(|options| _ = command.arg("proxy").args(*options).args(["--", &server]));
    command.arg("--serve").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn call(id: usize) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"echo","arguments":{{"message":"hello"}},{META}}}}}"#
    ) + "\n"
}

fn one_at_a_time(mut child: Child) -> Duration {
    let (mut input, mut replies) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut calls = (0..CALLS).map(call);
    let time = median(CALLS, || {
        input.write_all(calls.next().unwrap().as_bytes()).unwrap();
        assert!(replies.next().unwrap().unwrap().contains("hello"));
    });
    drop(input);
    assert!(child.wait().unwrap().success());
    time
}

fn flood(mut child: Child) -> Duration {
    let (mut input, started) = (BufWriter::new(child.stdin.take().unwrap()), Instant::now());
    std::thread::spawn(move || {
        (0..MESSAGES / 2).for_each(|id| input.write_all(call(id).as_bytes()).unwrap())
    });
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().count(), MESSAGES / 2);
    assert!(child.wait().unwrap().success());
    started.elapsed()
}
