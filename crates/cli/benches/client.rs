//! `cargo bench`: what the client itself costs, against a server that does almost nothing.

#[cfg(unix)]
mod measure;
#[cfg(unix)]
mod quick_server;

#[cfg(unix)]
fn main() {
    seatrial_client::process::keeper::run_if_asked();
    if std::env::args().any(|arg| arg == "--serve") {
        return quick_server::serve();
    }
    unix::one_call();
    unix::suites();
    unix::many_calls();
}

#[cfg(not(unix))]
fn main() {
    println!("this benchmark needs Unix");
}

#[cfg(unix)]
mod unix {
    use std::{
        io::{BufRead, Write},
        process::{Command, Stdio},
        sync::Arc,
        time::Instant,
    };

    use futures_util::future::join_all;
    use seatrial_client::{CallOptions, Client, Launch, OpenOptions, Target, Wanted, process::Supervision};
    use seatrial_rules::{Depth, Passive};
    use serde_json::json;

    use crate::{
        measure::{median, peak_of_children},
        quick_server::this_program,
    };

    const RUNS: usize = 200;
    const SUITE_RUNS: usize = 21;
    const CALLS: usize = 500_000;
    const IN_FLIGHT: usize = 100;

    pub fn one_call() {
        let alone = median(RUNS, || {
            let mut server = Command::new(this_program())
                .arg("--serve")
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            writeln!(server.stdin.take().unwrap(), r#"{{"id":1,"method":"tools/call"}}"#).unwrap();
            assert!(!server.wait_with_output().unwrap().stdout.is_empty());
        });
        let through_seatrial = median(RUNS, || {
            let output = Command::new(env!("CARGO_BIN_EXE_seatrial"))
                .args(["call", "echo", "--", &this_program(), "--serve"])
                .output();
            assert_eq!(output.unwrap().stdout, b"hello\n");
        });
        let peak = peak_of_children();
        let added = through_seatrial.saturating_sub(alone);
        println!(
            "seatrial call: {through_seatrial:.1?}, which is {added:.1?} more than the server alone; peak {peak:.1} MiB"
        );
    }

    /// The server alone gets the same number of calls from a pipe, all at once.
    pub fn suites() {
        let folder = tempfile::tempdir().unwrap();
        let (suite, calls) = (folder.path().join("a.trial.yaml"), folder.path().join("calls"));
        for size in [1_000, 10_000] {
            let test = |n| {
                format!(
                    "  - name: test {n}\n    call: echo\n    args: {{message: hello}}\n    expect:\n      text: hello\n"
                )
            };
            std::fs::write(&suite, format!("tests:\n{}", (0..size).map(test).collect::<String>())).unwrap();
            std::fs::write(&calls, "{\"id\":1,\"method\":\"tools/call\"}\n".repeat(size)).unwrap();
            let alone = median(SUITE_RUNS, || {
                let output = Command::new(this_program())
                    .arg("--serve")
                    .stdin(std::fs::File::open(&calls).unwrap())
                    .output();
                assert_eq!(output.unwrap().stdout.lines().count(), size);
            });
            let through_seatrial = median(SUITE_RUNS, || {
                let mut command = Command::new(env!("CARGO_BIN_EXE_seatrial"));
                let output =
                    command.arg("test").arg(&suite).args(["--", &this_program(), "--serve"]).output();
                assert!(output.unwrap().status.success());
            });
            let (added, peak) = (through_seatrial.saturating_sub(alone), peak_of_children());
            println!(
                "{size} tests: {through_seatrial:.1?}, which is {added:.1?} more than the server alone; peak {peak:.1} MiB"
            );
        }
    }

    pub fn many_calls() {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for wanted in [Wanted::Newest, Wanted::Handshake] {
            runtime.block_on(async {
                let passive = Passive::new(Depth::Messages);
                let client = Client::new(Supervision::by_this_program(), vec![Arc::new(passive.clone())]);
                let launch = Launch {
                    program: this_program().as_str().into(),
                    args: vec!["--serve".into()],
                    ..Launch::default()
                };
                let server = client.server(Target { launch: Some(launch), ..Target::default() });
                let session = server.open(&OpenOptions { wanted, ..OpenOptions::default() }).await.unwrap();
                let (started, options) = (Instant::now(), CallOptions::default());
                let worker = async || {
                    for _ in 0..CALLS / IN_FLIGHT {
                        assert!(
                            !session
                                .call_tool("echo", json!({"message": "hello"}), &options)
                                .await
                                .unwrap()
                                .is_failure()
                        );
                    }
                };
                join_all((0..IN_FLIGHT).map(|_| worker())).await;
                let rate = CALLS as f64 / started.elapsed().as_secs_f64();
                println!(
                    "{}: {rate:.0} calls a second, with {IN_FLIGHT} in flight and the passive rules watching",
                    session.revision()
                );
                session.close().await;
                assert_eq!(passive.take_findings().iter().count(), 0);
            });
        }
    }
}
