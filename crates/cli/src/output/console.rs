//! Results on stdout; progress and messages on stderr.

use std::{
    io::{self, ErrorKind, IsTerminal},
    mem,
    sync::Arc,
    time::Duration,
};

use anstream::{AutoStream, adapter::strip_str};
use clap::ColorChoice;
use parking_lot::Mutex;
use seatrial_engine::selection::UNNAMED;
use seatrial_report::{
    Event, Listener, render_finding,
    style::{BAD, DIM, DOUBTFUL, paint},
};
use seatrial_wire::{mask::Mask, text};

use super::sink::Sink;
use crate::interruption::Interruption;

/// Beyond this, a server's chatter is dropped rather than kept in memory.
const CHATTER_BACKLOG: usize = 4 << 20;
/// How long one stream waits for the other, to keep their order on a shared terminal.
const TURN: Duration = Duration::from_millis(100);
/// How long output that nobody reads may hold up the exit, where that is allowed at all.
const LAST_CHANCE: Duration = Duration::from_secs(1);
const CLEAR_LINE: &str = "\r\x1b[2K";

#[derive(Clone)]
pub struct Console {
    out: Stream,
    err: Stream,
    has_status_line: bool,
    state: Arc<Mutex<State>>,
    pub interruption: Interruption,
}

#[derive(Clone)]
struct Stream {
    sink: Sink,
    coloured: bool,
}

#[derive(Default)]
struct State {
    status_shown: bool,
    /// A question is waiting for its answer, and a status line would overwrite it.
    asking: bool,
    dropped: usize,
}

impl Stream {
    fn write(&self, styled: String) {
        let is_final = self.coloured || !styled.contains('\x1b');
        self.sink.push(if is_final { styled } else { strip_str(&styled).to_string() }.into_bytes());
    }
}

impl Console {
    pub fn new(color: ColorChoice) -> Self {
        let coloured = |by_convention: anstream::ColorChoice| match color {
            ColorChoice::Auto => by_convention != anstream::ColorChoice::Never,
            chosen => chosen == ColorChoice::Always,
        };
        Self {
            out: Stream {
                coloured: coloured(AutoStream::choice(&io::stdout())),
                sink: Sink::new(AutoStream::always(io::stdout())),
            },
            err: Stream {
                coloured: coloured(AutoStream::choice(&io::stderr())),
                sink: Sink::new(AutoStream::always(io::stderr())),
            },
            has_status_line: io::stderr().is_terminal()
                && std::env::var_os("TERM").is_none_or(|term| term != "dumb"),
            state: Arc::default(),
            interruption: Interruption::default(),
        }
    }

    pub fn has_status_line(&self) -> bool {
        self.has_status_line
    }

    pub async fn print(&self, styled: String) {
        self.status("");
        let _ = tokio::time::timeout(TURN, self.err.sink.drain(TURN)).await;
        self.out.write(styled);
        let _ = tokio::time::timeout(TURN, self.out.sink.drain(TURN)).await;
    }

    /// As [`Self::print`], from where nothing can be awaited.
    pub fn print_at_once(&self, styled: String) {
        self.status("");
        self.out.write(styled);
    }

    /// Writes to stderr. The text ends with its own newline.
    pub fn say(&self, styled: String) {
        self.status("");
        match mem::take(&mut self.state.lock().dropped) {
            0 => {}
            dropped => self.err.write(format!(
                "({} left out, because stderr is not being read fast enough)\n",
                text::count(dropped, "line")
            )),
        }
        self.err.write(styled);
    }

    /// As [`Self::say`], for what a server can cause without end.
    pub fn chatter(&self, line: impl FnOnce() -> String) {
        if self.err.sink.backlog() < CHATTER_BACKLOG {
            self.say(line() + "\n");
        } else {
            self.state.lock().dropped += 1;
        }
    }

    pub fn error(&self, message: &str) {
        self.say(format!("{}: {}\n", paint(BAD, "error"), text::escape_line(message)));
    }

    pub fn warn(&self, message: &str) {
        self.chatter(|| format!("{}: {}", paint(DOUBTFUL, "warning"), text::escape_line(message)));
    }

    /// Named as ours, since a server's log may go to the same place.
    pub fn note(&self, message: &str) {
        self.chatter(|| format!("{} {}", paint(DIM, "seatrial:"), text::escape_line(message)));
    }

    /// Replaces the line that says what is going on, on a terminal. An empty one clears it.
    pub fn status(&self, line: &str) {
        let mut state = self.state.lock();
        let shows = self.has_status_line
            && !line.is_empty()
            && !state.asking
            && self.err.sink.backlog() < CHATTER_BACKLOG;
        if shows {
            let line = text::escape_line(line);
            let line = if self.err.coloured { paint(DIM, line) } else { line.into_owned() };
            // With wrapping off, so that a long line can still be cleared.
            self.err.sink.push(format!("{CLEAR_LINE}\x1b[?7l{line}\x1b[?7h").into_bytes());
        } else if state.status_shown {
            self.err.sink.push(CLEAR_LINE.into());
        }
        state.status_shown = shows;
    }

    pub fn set_asking(&self, asking: bool) {
        self.state.lock().asking = asking;
    }

    pub fn progress(&self, mask: &Arc<Mask>) -> Listener {
        let (console, mask) = (self.clone(), mask.clone());
        Arc::new(move |event| {
            let (server, doing) = match event {
                Event::Said { line } => return console.note(&mask.text(line)),
                Event::Found { finding } => {
                    return console.chatter(|| render_finding(finding).trim_end().to_owned());
                }
                _ if !console.has_status_line => return,
                Event::Standing { line } => return console.status(line),
                Event::Opening { server } => (server, "connecting…".into()),
                Event::Step { server, revision, name } => {
                    (server, format!("{revision}: {}", mask.text(name)))
                }
                Event::Closing { server } => (server, "stopping…".into()),
                Event::Finished { .. } => return,
            };
            console.status(&if server == UNNAMED { doing } else { format!("{server}: {doing}") });
        })
    }

    /// Waits for a slow reader of the results, such as a pager, but not past a deadline or a signal.
    pub async fn flush(&self) -> io::Result<()> {
        self.say(String::new());
        let patiently = self.interruption.token.run_until_cancelled(self.out.sink.drain(Duration::MAX));
        let delivered = patiently.await.is_some() || self.out.sink.drain(LAST_CHANCE).await;
        self.err.sink.drain(LAST_CHANCE).await;
        if !delivered {
            return Err(ErrorKind::TimedOut.into());
        }
        // A reader that has had enough, such as `head`, is no error.
        self.out.sink.take_error().filter(|error| error.kind() != ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }
}
