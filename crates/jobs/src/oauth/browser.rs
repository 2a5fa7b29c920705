//! Sending a person's browser to the authorization server, and receiving it when it comes back.

use std::{collections::HashMap, io, net::Ipv4Addr, process::Stdio, time::Duration};

use seatrial_engine::config::Environment;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::Command,
    task::JoinSet,
    time::timeout,
};
use url::{Host, Url};

const USUAL_URI: &str = "http://127.0.0.1:0/callback";
const MAX_HEAD: u64 = 64 << 10;
/// Browsers open connections that they never use.
const MAX_VISITS: usize = 32;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const VISIT_TIME: Duration = Duration::from_secs(10);

/// The parameters of an authorization response.
pub(super) type Response = HashMap<String, String>;

pub(super) struct Callback {
    pub uri: String,
    listener: TcpListener,
}

impl Callback {
    pub async fn listen(wanted: Option<&str>) -> io::Result<Self> {
        let mut uri = Url::parse(wanted.unwrap_or(USUAL_URI)).map_err(io::Error::other)?;
        let port = uri.port_or_known_default().unwrap_or_default();
        let listener = match uri.host() {
            Some(Host::Ipv6(address)) if address.is_loopback() => TcpListener::bind((address, port)).await?,
            Some(Host::Ipv4(address)) if address.is_loopback() => TcpListener::bind((address, port)).await?,
            _ => TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?,
        };
        let _ = uri.set_port(Some(listener.local_addr()?.port()));
        // A registered one is compared as text.
        Ok(Self { uri: wanted.filter(|_| port != 0).map_or(uri.into(), str::to_owned), listener })
    }

    /// Whatever comes without `state` is somebody else's, and is turned away.
    pub async fn response(&self, state: &str) -> Response {
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                Ok((socket, _)) = self.listener.accept(), if visits.len() < MAX_VISITS => {
                    visits.spawn(timeout(VISIT_TIME, receive(socket, state.to_owned())));
                }
                Some(visit) = visits.join_next() => if let Ok(Ok(Some(response))) = visit {
                    return response;
                },
                else => tokio::time::sleep(ACCEPT_PAUSE).await,
            }
        }
    }
}

/// From the address that the browser was sent to, or only its path.
pub(super) fn response_in(address: &str, state: &str) -> Option<Response> {
    let query = address.trim().split_once('?')?.1.split('#').next()?;
    let response: Response = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    (response.get("state")? == state).then_some(response)
}

async fn receive(mut socket: TcpStream, state: String) -> Option<Response> {
    let mut lines = BufReader::new((&mut socket).take(MAX_HEAD)).lines();
    let response = response_in(lines.next_line().await.ok()??.split(' ').nth(1)?, &state);
    while !lines.next_line().await.ok()??.is_empty() {}
    let (status, words) = match response {
        Some(_) => {
            ("200 OK", "seatrial has the answer. Close this page, and see the terminal for the result.\n")
        }
        None => ("400 Bad Request", "This is not the answer that seatrial is waiting for.\n"),
    };
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nCache-Control: no-store");
    let page = format!("{head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{words}", words.len());
    let _ = socket.write_all(page.as_bytes()).await;
    response
}

/// The browser is the user's own, and is left running.
pub fn open(url: &Url, environment: &Environment) -> io::Result<()> {
    let usual = match () {
        () if cfg!(windows) => "rundll32 url.dll,FileProtocolHandler",
        () if cfg!(target_os = "macos") => "open",
        () => "xdg-open",
    };
    let chosen = environment.get("BROWSER").filter(|command| !command.trim().is_empty());
    let words = shlex::split(chosen.as_deref().unwrap_or(usual)).unwrap_or_default();
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments.iter().filter(|word| *word != "%s")).arg(url.as_str());
    command.env_clear().envs(environment.for_server(false, &[]));
    #[cfg(unix)]
    command.process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

/// For a browser on another machine, which cannot reach our port.
pub(super) async fn pasted(state: &str, complain: impl Fn()) -> Response {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        match response_in(&line, state) {
            Some(response) => return response,
            None if line.trim().is_empty() => {}
            None => complain(),
        }
    }
    std::future::pending().await
}
