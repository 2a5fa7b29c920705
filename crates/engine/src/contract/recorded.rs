//! The successful tool calls in recordings, and whose they are.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    time::{Duration, Instant},
};

use seatrial_wire::{
    Revision,
    message::Object,
    replay::{Answered, ToolCall, ToolCalls},
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::{files::Mistake, recordings::Reader, selection::UNNAMED};

/// Under a name that no server has, a recording could hold any number of them.
const MAX_RECORDED_SERVERS: usize = 64;

pub(super) struct Success<'a> {
    pub tool: &'a str,
    /// `None` where they alone would not bring this result about again.
    pub arguments: Option<&'a Object>,
    pub result: &'a Value,
    pub revision: Option<Revision>,
}

/// What a reader made of each server's calls, in the order of the servers. `None` for one that is in no recording.
pub(super) struct Gathered<T> {
    pub by_server: Vec<Option<T>>,
    pub remarks: Vec<String>,
}

/// Each server is given as the names that it may have been recorded under.
pub(super) async fn gather<T: Default>(
    files: &[PathBuf],
    servers: &[[&str; 2]],
    stop: &CancellationToken,
    mut read: impl FnMut(usize, &mut T, Success<'_>),
) -> Result<Gathered<T>, Mistake> {
    let is_one = servers.len() == 1;
    let takes_any = is_one && servers[0] == [UNNAMED; 2];
    let owner =
        |name: &str| servers.iter().position(|names| names.contains(&name) || is_one && name == UNNAMED);
    let (mut own, mut foreign) = (BTreeMap::<usize, T>::new(), BTreeMap::<String, T>::new());
    let (mut remarks, mut injected) = (Vec::new(), 0);
    for file in files.iter().take_while(|_| !stop.is_cancelled()) {
        let mut calls = HashMap::<String, ToolCalls>::new();
        let mut visit = |answered: Answered| {
            let (at, revision) = (owner(&answered.server), answered.revision);
            let state = match at {
                Some(at) => own.entry(at).or_default(),
                None if foreign.len() < MAX_RECORDED_SERVERS => {
                    foreign.entry(answered.server.clone()).or_default()
                }
                None => return,
            };
            let Some(at) = at.or(takes_any.then_some(0)) else { return };
            if answered.is_injected {
                injected += 1;
            } else if let Some(ToolCall { tool, arguments, result: Ok(result), took_input }) =
                calls.entry(answered.server.clone()).or_default().follow(answered)
                && result["isError"] != true
            {
                read(
                    at,
                    state,
                    Success {
                        tool: &tool,
                        arguments: arguments.as_object().filter(|_| !took_input),
                        result: &result,
                        revision,
                    },
                );
            }
        };
        let (mut reader, mut rested) = (Reader::open(file)?, Instant::now());
        while let Some(answered) = reader.next_line()?.filter(|_| !stop.is_cancelled()) {
            answered.into_iter().for_each(&mut visit);
            // Signals and the deadline are noticed on this same thread.
            if rested.elapsed() > Duration::from_millis(20) {
                tokio::task::yield_now().await;
                rested = Instant::now();
            }
        }
        remarks.extend(reader.cuts.iter().map(Mistake::to_string));
    }
    if takes_any && own.is_empty() && foreign.len() == 1 {
        own.extend(foreign.pop_first().map(|(_, state)| (0, state)));
    }
    if own.is_empty() && !stop.is_cancelled() {
        let (names, wanted) =
            (foreign.into_keys().collect::<Vec<_>>().join(", "), servers.iter().map(|names| names[0]));
        return Err(Mistake::new(match () {
            () if names.is_empty() => "no request is answered in the recordings".into(),
            () if takes_any => {
                format!("the recordings are of several servers; choose among {names} with --as")
            }
            () if names == UNNAMED => {
                "the recordings do not name their server; say which it is with -s".into()
            }
            () => {
                format!("the recordings are of {names}, not of {}", wanted.collect::<Vec<_>>().join(" or "))
            }
        }));
    }
    if injected > 0 {
        remarks.push(format!(
            "left out {} with an injected fault",
            seatrial_wire::text::count(injected, "answer")
        ));
    }
    Ok(Gathered { by_server: (0..servers.len()).map(|at| own.remove(&at)).collect(), remarks })
}
