mod authority;
mod login;
mod provider;
mod rules;
mod suites;
mod tokens;

use std::{io::Write, net::TcpStream};

use seatrial_fixtures::eventually;

pub use self::rules::tested_rules;
use crate::{
    standins::peers::Response,
    support::{Output, Sandbox},
};

fn with_secret() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("SEATRIAL_CLIENT_SECRET", provider::SECRET.into()));
    sandbox
}

/// Follows redirects, and returns the last address with its status.
pub fn browse(address: &str) -> (String, u16) {
    let (host, path) = address.trim_start_matches("http://").split_once('/').unwrap();
    let mut socket = TcpStream::connect(host).unwrap();
    write!(socket, "GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
    let response = Response::read(socket);
    response.header("location").map_or((address.into(), response.status), |next| browse(&next))
}

pub fn addresses(sandbox: &Sandbox) -> Vec<String> {
    let said = sandbox.read(".err");
    let whole_lines = said.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    whole_lines.filter_map(|line| Some(line.split_once(", go to ")?.1.to_owned())).collect()
}

/// Runs a command, and goes to each address that it prints for logging in.
#[track_caller]
fn at_the_keyboard(sandbox: &Sandbox, line: &str, more: &[String]) -> Output {
    let (mut child, mut visited) =
        (sandbox.command(&format!("{line} --no-browser"), more).spawn().unwrap(), 0);
    eventually("seatrial ends", || {
        for address in &addresses(sandbox)[visited..] {
            browse(address);
            visited += 1;
        }
        child.try_wait().unwrap().is_some()
    });
    sandbox.finish(child)
}

fn stored(sandbox: &Sandbox) -> Vec<std::path::PathBuf> {
    let files = std::fs::read_dir(sandbox.path(".state/seatrial/tokens")).into_iter().flatten();
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .collect()
}
