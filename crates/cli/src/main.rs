//! `seatrial`: arguments in, exit code out.

mod answers;
mod args;
mod changes;
mod commands;
mod context;
mod discovery;
mod exit;
mod form;
mod interruption;
mod output;
mod patients;
mod show;

use std::io;

use crate::{args::Cli, exit::Exit, output::Console};

/// Most of a message's cost is in small allocations, which the system's allocator makes at half the speed.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    #[cfg(unix)]
    seatrial_client::process::keeper::run_if_asked();
    let cli = Cli::read();
    let exit = with_ample_stack(move || run(cli)).unwrap_or_else(|error| {
        eprintln!("error: seatrial could not start: {error}");
        Exit::NO_VERDICT
    });
    std::process::exit(exit.0);
}

fn run(cli: Cli) -> io::Result<Exit> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(commands::run(cli.command, Console::new(cli.color)));
    // A name lookup that never returns must not hold up the exit.
    runtime.shutdown_background();
    Ok(exit)
}

/// Values and schemas are walked recursively to a depth of 128, and Windows gives `main` only 1 MiB.
fn with_ample_stack(work: impl FnOnce() -> io::Result<Exit> + Send + 'static) -> io::Result<Exit> {
    if !cfg!(windows) {
        return work();
    }
    let worker = std::thread::Builder::new().stack_size(8 << 20).spawn(work)?;
    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
