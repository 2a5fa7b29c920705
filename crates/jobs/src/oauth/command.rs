//! `token_command`: a program of the user's that prints a token.

use std::time::Duration;

use seatrial_client::{Auth, Denial};
use seatrial_wire::mask::Mask;
use serde_json::{Value, json};

use super::{grants::read_tokens, store::Tokens};
use crate::program;

pub(super) async fn run(auth: &Auth, allowed: Duration, mask: &Mask) -> Result<Tokens, Denial> {
    let ran = program::run(&auth.token_command, auth.folder.as_deref(), &[], allowed).await;
    ran.outcome.and_then(|printed| read(&printed, mask)).map_err(|problem| {
        let help = "Run it by hand. It must ask nothing, and print a token, or JSON with `access_token`.";
        let log = ran.log.iter().map(|line| format!("stderr: {line}"));
        Denial::new(format!("the token command `{}` {problem}", auth.token_command[0]), help).showing(log)
    })
}

fn read(printed: &str, mask: &Mask) -> Result<Tokens, String> {
    let printed = printed.trim_start_matches('\u{FEFF}').trim();
    let json = serde_json::from_str(printed).ok().filter(Value::is_object);
    let json = json.unwrap_or_else(|| json!({"access_token": printed.trim_start_matches("Bearer ")}));
    let problem =
        if printed.is_empty() { "printed nothing" } else { "printed something else than one token" };
    read_tokens(&json, mask).ok_or_else(|| problem.into())
}
