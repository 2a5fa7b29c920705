//! `seatrial`: arguments in, exit code out.

mod answers;
mod args;
mod commands;
mod context;
mod exit;
mod form;
mod interruption;
mod output;
mod show;

use std::thread;

use crate::{args::Cli, exit::Exit, output::Console};

/// Values and schemas are walked recursively to a depth of 128, and Windows gives `main` only 1 MiB.
const STACK_BYTES: usize = 16 << 20;

fn main() {
    #[cfg(unix)]
    seatrial_client::process::keeper::run_if_asked();
    let cli = Cli::read();
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let exit = runtime.block_on(commands::run(cli.command, Console::new(cli.color)));
        // A name lookup that never returns must not hold up the exit.
        runtime.shutdown_background();
        Ok(exit)
    });
    let exit = match worker.and_then(|worker| worker.join().unwrap_or(Ok(Exit::NO_VERDICT))) {
        Ok(exit) => exit,
        Err(error) => {
            eprintln!("error: seatrial could not start: {error}");
            Exit::NO_VERDICT
        }
    };
    std::process::exit(exit.0);
}
