//! `seatrial with`

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use seatrial_client::{
    Client, Launch, Limits, Service, Template,
    process::{self, Foreground, Supervision},
};
use seatrial_engine::{
    Run,
    config::{Config, Definition, Environment, Setting, Timing},
    files::Mistake,
    selection::{Selected, Selection, Several},
    services,
};
use seatrial_report::render_finding;
use seatrial_rules::Severity;
use seatrial_wire::{Observer, mask::Mask, text};
use url::Url;

use super::Ran;
use crate::{
    args::{With, settings},
    context::find_config,
    exit::Exit,
    interruption::Cause,
    output::{Console, Live},
};

pub async fn run(args: With, console: &Console) -> Ran {
    let (environment, mut mask) = (Environment::current(), Mask::default());
    let (configured, started) = servers(&args, &environment, &mut mask)?;
    let mut words = args.command.iter().map(|word| Template::from(word.as_str()));
    let mut command = Launch {
        program: words.next().unwrap_or_default(),
        args: words.collect(),
        inherited: environment.variables,
        ..Launch::default()
    };
    Foreground::check(&command).map_err(|why| Mistake::new(why.to_string()))?;
    let mask = Arc::new(mask);
    let live = args.verbose.then(|| Arc::new(Live::new(console, &mask)) as Arc<dyn Observer>);
    console.interruption.watch(args.deadline);
    let run = Run {
        client: Client::new(Supervision::by_this_program(), live.into_iter().collect()),
        policy: Default::default(),
        fail_on: Severity::Error,
        seed: 0,
        listener: console.progress(&mask),
        stop: console.interruption.token.clone(),
        mask,
    };
    let all: Vec<_> = configured.iter().chain(&started).collect();
    let exit = match run.stop.run_until_cancelled(start_all(&run, &all, console)).await.flatten() {
        Some(services) => {
            command.env = variables(&all, &services, configured.len()).await;
            supervise(&run, &command, &all, services, &args, console).await
        }
        None => Exit::NO_VERDICT,
    };
    run.client.shut_down().await;
    Ok(match console.interruption.cause() {
        Some(Cause::Signal(number)) => Exit::signalled(number),
        Some(cause) if exit == Exit::NO_VERDICT => {
            console.error(&cause.to_string());
            exit
        }
        _ => exit,
    })
}

/// Those of the config, and those of the command line.
fn servers(
    args: &With,
    environment: &Environment,
    mask: &mut Mask,
) -> Result<(Vec<Selected>, Vec<Selected>), Vec<Mistake>> {
    let (mut names, mut commands) = (args.names.clone(), args.start.clone());
    let is_command = |word: &String| !args.ports.is_empty() || word.contains(' ');
    args.servers
        .iter()
        .for_each(|word| if is_command(word) { &mut commands } else { &mut names }.push(word.clone()));
    let needing_ports = commands.iter().filter(|command| !command.contains("{{port}}")).count();
    if args.ports.len() != commands.len() && args.ports.len() != needing_ports {
        let given = format!(
            "{} and {}",
            text::count(commands.len(), "server command"),
            text::count(args.ports.len(), "port")
        );
        return Err(Mistake::new(format!("each server that is started needs one --port, or {{{{port}}}} in its command, but there are {given}")).into());
    }
    let timing = Timing { start_timeout: args.timeout, stop_timeout: args.stop_timeout, ..Timing::default() };
    let options = Definition {
        env: settings(&args.env, '=', "--env takes NAME=value")?,
        timing,
        ..Definition::default()
    };
    let mut configured = Vec::new();
    if !names.is_empty() || commands.is_empty() {
        let config = find_config(args.config.as_deref())?;
        if config.path.is_none() && names.is_empty() {
            return Err(Mistake::new(
                "no server to start: give --start 'COMMAND' --port N, or -s NAME from a config",
            )
            .into());
        }
        let several = if names.is_empty() { Several::Refuse } else { Several::TakeAll };
        let selection = Selection { names: names.clone(), options: options.clone(), ..Selection::default() };
        configured = selection.select(&config, several, environment, mask)?;
        configured.sort_by_key(|server| names.iter().position(|name| *name == server.target.name));
    }
    if let Some(stdio) = configured.iter().find(|server| server.target.url.is_none()) {
        return Err(Mistake::new(format!(
            "`{}` speaks stdio, so it has no address to give a command; it needs a `url`",
            stdio.target.name
        ))
        .into());
    }
    let (mut ports, mut started) = (args.ports.iter(), Vec::new());
    for (command, number) in commands.iter().zip(1..) {
        let has_own = args.ports.len() == commands.len() || !command.contains("{{port}}");
        let port = has_own.then(|| ports.next()).flatten().map_or_else(|| "{{port}}".into(), u16::to_string);
        let words = command.split_whitespace().map(|word| word.replace(['"', '\''], ""));
        mask.add_command(&words.collect::<Vec<_>>());
        let shell = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        let command = shell
            .into_iter()
            .map(Setting::typed)
            .chain([Setting::typed(command.replace("{{port}}", &port))])
            .collect();
        let url =
            Some(Setting::typed(format!("http://localhost:{port}/{}", args.path.trim_start_matches('/'))));
        let selection =
            Selection { options: Definition { command, url, ..options.clone() }, ..Selection::default() };
        started.extend(
            selection.select(&Config::default(), Several::Refuse, environment, mask)?.into_iter().map(
                |mut server| {
                    server.target.name =
                        if commands.len() > 1 { format!("server {number}") } else { "server".into() };
                    server
                },
            ),
        );
    }
    Ok((configured, started))
}

/// In order, since a later one may need an earlier one.
async fn start_all(run: &Run, servers: &[&Selected], console: &Console) -> Option<Vec<Service>> {
    let mut running = Vec::new();
    for server in servers {
        match services::start(run, server).await {
            Ok(service) => running.push(service),
            Err(findings) => {
                let name = if servers.len() > 1 {
                    format!("{}: ", text::escape_line(&server.target.name))
                } else {
                    String::new()
                };
                findings.iter().for_each(|finding| console.say(format!("{name}{}", render_finding(finding))));
                return None;
            }
        }
    }
    console.status("");
    Some(running)
}

/// The first `configured` servers have names of their own.
async fn variables(
    servers: &[&Selected],
    services: &[Service],
    configured: usize,
) -> Vec<(String, Template)> {
    let mut variables = Vec::new();
    for (at, (server, service)) in servers.iter().zip(services).enumerate() {
        let port =
            Url::parse(service.url()).ok().and_then(|url| url.port_or_known_default()).unwrap_or_default();
        // Some clients try only the first address of `localhost`, which need not be the one that listens.
        let is_on_ipv4 =
            at >= configured && tokio::net::TcpStream::connect(("127.0.0.1", port)).await.is_ok();
        let url = if is_on_ipv4 {
            service.url().replacen("localhost", "127.0.0.1", 1)
        } else {
            service.url().to_owned()
        };
        let name = server.target.name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let endings = [
            (at == 0).then(String::new),
            Some(format!("_{}", at + 1)),
            (at < configured).then(|| format!("_{name}")),
        ];
        for ending in endings.into_iter().flatten() {
            variables.push((format!("SEATRIAL_URL{ending}"), url.as_str().into()));
            variables.push((format!("SEATRIAL_PORT{ending}"), port.to_string().as_str().into()));
        }
    }
    variables
}

/// A server that dies is told of at once, and keeps the command from passing.
async fn supervise(
    run: &Run,
    command: &Launch,
    servers: &[&Selected],
    services: Vec<Service>,
    args: &With,
    console: &Console,
) -> Exit {
    let mut foreground = match Foreground::start(&run.client, command) {
        Ok(foreground) => foreground,
        Err(why) => {
            console.error(&why.to_string());
            return Exit::MISTAKE;
        }
    };
    let mut crashed = Vec::new();
    let mut deaths: FuturesUnordered<_> = services
        .iter()
        .enumerate()
        .map(|(at, service)| service.ended().map(move |exit| (at, exit)))
        .collect();
    let exit = loop {
        tokio::select! {
            biased;
            Some((at, exit)) = deaths.next() => {
                let how = exit.map(|exit| format!(" with {exit}")).unwrap_or_default();
                let said = format!("{} ended{how} while the command was running", servers[at].target.name);
                if exit.is_some_and(process::Exit::is_success) {
                    console.warn(&said);
                } else {
                    console.error(&said);
                    crashed.push(at);
                }
            }
            () = run.stop.cancelled() => break Exit::NO_VERDICT,
            exited = foreground.exited() => break match exited {
                Ok(process::Exit::Code(0)) if !crashed.is_empty() => Exit::FAILED,
                Ok(process::Exit::Code(code)) => Exit(code),
                Ok(process::Exit::Signal(number)) => Exit::signalled(number),
                Err(why) => {
                    console.error(&why.to_string());
                    Exit::MISTAKE
                }
            },
        }
    };
    drop(deaths);
    foreground.stop(args.stop_timeout.unwrap_or(Limits::default().stop_timeout)).await;
    let logs = join_all(services.into_iter().map(|service| services::stop(run, service))).await;
    for (at, log) in crashed.into_iter().map(|at| (at, &logs[at])).filter(|(_, log)| !log.is_empty()) {
        let lines: String = log.iter().map(|line| format!("  | {}\n", text::escape_line(line))).collect();
        console.say(format!("The last output of {}:\n{lines}", text::escape_line(&servers[at].target.name)));
    }
    exit
}
