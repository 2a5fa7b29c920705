//! `token_command`: a program of the user's that prints a token.

use std::{process::Stdio, time::Duration};

use seatrial_client::{Auth, Denial};
use seatrial_wire::{mask::Mask, text};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    time::timeout,
};

use super::{grants::read_tokens, store::Tokens};

const MAX_OUTPUT: usize = 64 << 10;
/// For its output to end after it has exited. An agent that it started may keep the pipes open.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

/// Ends the command's whole group, unless the command has ended by itself.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0 {
            // SAFETY: it takes no pointer, and the leader has not been reaped, so the id is still ours.
            unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
        }
    }
}

pub(super) async fn run(auth: &Auth, allowed: Duration, mask: &Mask) -> Result<Tokens, Denial> {
    let (program, arguments) = (&auth.token_command[0], &auth.token_command[1..]);
    let denial = |what: String| {
        let help = "Run it by hand. It must ask nothing, and print a token, or JSON with `access_token`.";
        Denial::new(format!("the token command `{program}` {what}"), help)
    };
    let beside_config =
        auth.folder.as_ref().filter(|_| program.contains('/')).map(|folder| folder.join(program));
    let mut command = Command::new(beside_config.unwrap_or_else(|| program.into()));
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    if let Some(folder) = &auth.folder {
        command.current_dir(folder);
    }
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn().map_err(|error| denial(format!("did not start: {error}")))?;
    let (mut group, pipes) = (Group(child.id()), (child.stdout.take(), child.stderr.take()));
    let (mut out, mut log) = (Vec::new(), Vec::new());
    let status = {
        let mut reading =
            std::pin::pin!(async { tokio::join!(drain(pipes.0, &mut out), drain(pipes.1, &mut log)) });
        let ending = async {
            tokio::select! {
                status = child.wait() => (status, timeout(LAST_OUTPUT, &mut reading).await).0,
                _ = &mut reading => child.wait().await,
            }
        };
        timeout(allowed, ending).await
    };
    group.0.take_if(|_| status.is_ok());
    let printed = text::decode(&out);
    let printed = printed.trim_start_matches('\u{FEFF}').trim();
    let json = serde_json::from_str(printed).ok().filter(Value::is_object);
    let tokens = read_tokens(
        &json.unwrap_or_else(|| json!({"access_token": printed.trim_start_matches("Bearer ")})),
        mask,
    );
    let problem = match (status, tokens) {
        (Ok(Ok(status)), Some(tokens)) if status.success() => return Ok(tokens),
        (Ok(Ok(status)), _) if status.success() && printed.is_empty() => "printed nothing".into(),
        (Ok(Ok(status)), _) if status.success() => "printed something else than one token".into(),
        (Ok(Ok(status)), _) => format!("failed ({status})"),
        (Ok(Err(error)), _) => format!("failed: {error}"),
        (Err(_), _) => format!("did not end within {}", text::duration(allowed)),
    };
    let log = text::decode(&log);
    let last: Vec<_> =
        log.lines().rev().take(5).map(|line| format!("stderr: {}", text::clip(line, 300))).collect();
    Err(denial(problem).showing(last.into_iter().rev()))
}

async fn drain(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let (Some(mut pipe), mut chunk) = (pipe, vec![0; 4096]) else { return };
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        kept.extend(chunk[..length].iter().take(MAX_OUTPUT.saturating_sub(kept.len())));
    }
}
