//! The commands.

mod check;
mod contracts;
mod errand;
mod eval;
mod explain;
mod fetch;
mod fuzz;
mod health;
mod history;
mod init;
mod inspect;
mod list;
mod load;
mod login;
mod merge;
mod mock_auth;
mod monitor;
mod send;
mod standins;
mod test;
mod test_watch;
mod with;

use clap::CommandFactory;
use seatrial_engine::{files::Mistake, schemas};

use self::fetch::Kind;
use crate::{
    args::{Cli, Command, SchemaOf},
    exit::Exit,
    interruption::Cause,
    output::Console,
};

type Ran = Result<Exit, Vec<Mistake>>;

pub async fn run(command: Command, console: Console) -> Exit {
    let is_for_docker = matches!(&command, Command::Health(health) if health.docker);
    match dispatch(command, console).await {
        exit if is_for_docker && exit != Exit::PASSED => Exit::FAILED,
        exit => exit,
    }
}

async fn dispatch(command: Command, console: Console) -> Exit {
    let ran = match command {
        Command::Check(args) => check::run(args, &console).await,
        Command::Test(args) => Box::pin(test::run(args, &console)).await,
        Command::Fuzz(args) => Box::pin(fuzz::run(args, &console)).await,
        Command::Load(args) => Box::pin(load::run(*args, &console)).await,
        Command::Eval(args) => Box::pin(eval::run(*args, &console)).await,
        Command::Lock(args) => Box::pin(contracts::lock(args, &console)).await,
        Command::Diff(args) => Box::pin(contracts::diff(args, &console)).await,
        Command::Health(args) => Box::pin(health::run(args, &console)).await,
        Command::Monitor(args) => Box::pin(monitor::run(*args, &console)).await,
        Command::History(args) => history::run(args, &console).await,
        Command::Proxy(args) => Box::pin(standins::proxy(args, &console)).await,
        Command::Mock(args) => Box::pin(standins::mock(*args, &console)).await,
        Command::MockAuth(args) => mock_auth::run(args, &console).await,
        Command::Login(args) => Box::pin(login::log_in(args, &console)).await,
        Command::Logout(args) => Box::pin(login::log_out(args, &console)).await,
        Command::Inspect(args) => Box::pin(inspect::run(args, &console)).await,
        Command::List(args) => list::run(args, &console).await,
        Command::Call(args) => fetch::run(Kind::Tool, args, &console).await,
        Command::Read(args) => fetch::run(Kind::Resource, args, &console).await,
        Command::Prompt(args) => fetch::run(Kind::Prompt, args, &console).await,
        Command::Send(args) => send::run(args, &console).await,
        Command::Init(args) => init::run(args, &console).await,
        Command::With(args) => with::run(args, &console).await,
        Command::Merge(args) => merge::run(args, &console).await,
        Command::Schema { of } => {
            console.print(schema_text(of)).await;
            Ok(Exit::PASSED)
        }
        Command::Explain(args) => explain::run(args, &console).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "seatrial", &mut script);
            console.print(String::from_utf8_lossy(&script).into_owned()).await;
            Ok(Exit::PASSED)
        }
    };
    let exit = ran.unwrap_or_else(|mistakes| {
        mistakes.iter().for_each(|mistake| console.error(&mistake.to_string()));
        Exit::MISTAKE
    });
    match (console.flush().await, console.interruption.cause()) {
        (Ok(()), _) => exit,
        (Err(_), Some(Cause::Signal(number))) => Exit::signalled(number),
        (Err(_), Some(Cause::Deadline(_))) if exit == Exit::PASSED => Exit::NO_VERDICT,
        (Err(_), Some(Cause::Deadline(_))) => exit,
        (Err(error), None) => {
            console.error(&format!("stdout cannot be written: {error}"));
            let _ = console.flush().await;
            if exit == Exit::PASSED { Exit::MISTAKE } else { exit }
        }
    }
}

fn schema_text(of: Option<SchemaOf>) -> String {
    let (config, suite, eval) = (schemas::CONFIG.trim_end(), schemas::SUITE.trim_end(), schemas::eval());
    match of {
        Some(SchemaOf::Config) => format!("{config}\n"),
        Some(SchemaOf::Suite) => format!("{suite}\n"),
        Some(SchemaOf::Eval) => format!("{eval:#}\n"),
        None => format!("{{\"config\": {config},\n\"suite\": {suite},\n\"eval\": {eval:#}}}\n"),
    }
}

/// For a word that the command has no place for, which is usually a server named in the wrong way.
pub fn stray_word(word: &str, advice: &str) -> Mistake {
    let word = word.split(['?', '@']).next().unwrap_or_default();
    let looks_like_address = word.starts_with("localhost")
        || word.split_once(':').is_some_and(|(_, port)| port.starts_with(|c: char| c.is_ascii_digit()));
    Mistake::new(match () {
        () if word.contains("://") => format!(
            "`{word}` is not expected here: a server has one URL, which begins with http:// or https://"
        ),
        () if looks_like_address => format!("`{word}` has no scheme; did you mean http://{word}?"),
        () => format!(
            "`{word}` is not expected here: {advice}put `--` before a server's command, or -s before its name"
        ),
    })
}
