//! One iteration: a session, and in it a call or a scenario.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use parking_lot::Mutex;
use seatrial_client::{CallOptions, Error, Failure, Reply};
use seatrial_engine::{
    Run,
    suite::{ErrorReply, Judged, Scenario, Seat, Stand, Trouble, text_of},
};
use seatrial_report::load::{Figures, Kind};
use seatrial_wire::text;
use tokio::time::Instant;

use super::{
    meter::{Halt, Meter},
    varying::{Echo, Varying},
    watch::Watch,
};

/// How many calls are made alone, when replies look like another's.
const CONFIRMATIONS: u64 = 3;
/// A server that answers nothing for this long, and for twice the timeout, has hung.
const SILENCE: Duration = Duration::from_secs(15);

pub(super) struct Call {
    pub tool: String,
    pub arguments: Varying,
}

pub(super) struct Iterations<'a> {
    pub run: &'a Run,
    pub meter: &'a Meter<'a>,
    pub watch: &'a Watch,
    /// Of one request.
    timeout: Duration,
    stand: &'a Stand<'a>,
    /// Without one, the stand's scenarios are played.
    call: Option<Call>,
    first_index: u64,
    next_index: Cell<u64>,
    /// Of each scenario, in a round robin that keeps to the weights even in a short run.
    credits: RefCell<Vec<i128>>,
    suspects: RefCell<Suspects>,
    /// What is dropped on the way stays counted.
    pub under_way: Cell<u64>,
    pub has_seen_echo: Cell<bool>,
    pub halt: Mutex<Option<Halt>>,
}

/// The replies that repeat another request's arguments and not their own.
#[derive(Default)]
struct Suspects {
    count: u64,
    /// Its index, the other's, and the reply. Later indexes are the less likely to turn up by chance.
    latest: Option<(u64, u64, String)>,
}

/// An iteration that is yet to begin.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    index: u64,
    scenario: Option<&'a Scenario>,
}

impl Turn<'_> {
    pub fn requests(&self) -> u64 {
        self.scenario.map_or(1, |scenario| scenario.requests)
    }
}

impl<'a> Iterations<'a> {
    pub fn new(
        run: &'a Run,
        stand: &'a Stand<'a>,
        meter: &'a Meter<'a>,
        watch: &'a Watch,
        timeout: Duration,
        call: Option<Call>,
        first_index: u64,
    ) -> Self {
        Self {
            run,
            meter,
            watch,
            timeout,
            under_way: 0.into(),
            stand,
            call,
            first_index,
            next_index: first_index.into(),
            credits: vec![0; stand.scenarios.len()].into(),
            suspects: RefCell::default(),
            has_seen_echo: false.into(),
            halt: Mutex::default(),
        }
    }

    /// A call can simply be dropped, but a scenario may have a teardown to run.
    pub fn winds_down(&self) -> bool {
        self.call.is_none()
    }

    pub fn is_over(&self) -> bool {
        self.run.stop.is_cancelled() || self.halt.lock().is_some()
    }

    pub fn next(&self) -> Turn<'a> {
        let index = self.next_index.replace(self.next_index.get().wrapping_add(1));
        let scenario = self.call.is_none().then(|| {
            let (scenarios, credits) = (&self.stand.scenarios, &mut *self.credits.borrow_mut());
            credits
                .iter_mut()
                .zip(scenarios)
                .for_each(|(credit, scenario)| *credit += scenario.weight as i128);
            let richest = (0..credits.len()).rev().max_by_key(|at| credits[*at]).unwrap_or_default();
            credits[richest] -= scenarios.iter().map(|scenario| scenario.weight as i128).sum::<i128>();
            &scenarios[richest]
        });
        Turn { index, scenario }
    }

    /// What its first request is counted under.
    pub fn subject<'s>(&'s self, turn: Turn<'s>) -> &'s str {
        let first = turn.scenario.and_then(|scenario| scenario.subjects.first());
        first.or(self.call.as_ref().map(|call| &call.tool)).map_or("", String::as_str)
    }

    /// The latency of its first request counts from `due`. `caller` chooses the session.
    pub async fn run(&self, turn: Turn<'_>, caller: usize, due: Instant) {
        self.under_way.update(|count| count + 1);
        self.run_seated(turn, caller, due).await;
        self.under_way.update(|count| count - 1);
    }

    async fn run_seated(&self, turn: Turn<'_>, caller: usize, due: Instant) {
        let seat = match self.stand.seat(caller).await {
            Ok(seat) => seat,
            Err(error) => {
                self.meter.note(self.subject(turn), Some(due), Some(Trouble::NoReply(&error)));
                if self.halts(&error, false) {
                    self.stand.note_death(error);
                }
                return tokio::task::yield_now().await;
            }
        };
        let unanswered = match (&self.call, turn.scenario) {
            (Some(call), _) => self.call(&seat, call, turn.index, due).await,
            (_, Some(scenario)) => Box::pin(self.play(&seat, scenario, turn.index, due)).await,
            _ => None,
        };
        let has_failed = unanswered.is_some();
        let death = unanswered.filter(|error| self.halts(error, seat.has_ended()));
        if death.is_some() || seat.is_own() {
            Box::pin(self.stand.leave(seat, death)).await;
        }
        if has_failed || turn.scenario.is_some() {
            // What fails before it is sent never waits, and would keep everything else from running.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Returns whether it is the server that ends the run.
    fn halts(&self, error: &Error, has_ended: bool) -> bool {
        let halt = Halt::of(error).or_else(|| has_ended.then(|| Halt::Server(error.clone())));
        let is_servers = matches!(halt, Some(Halt::Server(_)));
        if let Some(halt) = halt {
            self.halt.lock().get_or_insert(halt);
        }
        is_servers
    }

    /// Ends the run if requests time out and the server has long sent nothing. Returns whether it did.
    pub fn gives_up(&self) -> bool {
        let patience = SILENCE.max(self.timeout * 2);
        let has_hung = self.meter.timeouts_since_reply() > 0 && self.watch.silence() > patience;
        if has_hung {
            self.halt.lock().get_or_insert(Halt::Silent(patience));
            self.stand.note_death(Failure::Timeout(self.timeout).into());
        }
        has_hung
    }

    /// After the last requests timed out: whether the server has hung for good, which no threshold allows.
    pub async fn has_hung(&self) -> bool {
        loop {
            let answer = match self.stand.seat(0).await {
                Ok(seat) => {
                    let answer = seat.session().heartbeat(self.timeout).await;
                    self.stand.leave(seat, None).await;
                    answer
                }
                Err(error) => Err(error),
            };
            match answer {
                Err(Error { failure: Failure::Timeout(_), .. }) if self.gives_up() => return true,
                // It is still working through what it was sent.
                Err(Error { failure: Failure::Timeout(_), .. }) if self.watch.silence() < self.timeout => {
                    return false;
                }
                Err(Error { failure: Failure::Timeout(_), .. }) => {}
                Err(error) if self.halts(&error, false) => break self.stand.note_death(error),
                _ => return false,
            }
        }
        true
    }

    async fn call(&self, seat: &Seat<'_>, call: &Call, index: u64, due: Instant) -> Option<Error> {
        let reply =
            seat.session().call_tool(&call.tool, call.arguments.fill(index), &CallOptions::default()).await;
        let note = |trouble: Option<Trouble<'_>>| self.meter.note(&call.tool, Some(due), trouble);
        match &reply {
            Err(error) => note(Some(Trouble::NoReply(error))),
            Ok(reply) if reply.is_failure() => note(Some(Trouble::Refused(&error_reply(reply)))),
            Ok(reply) => {
                note(None);
                self.trace(call, reply, index);
            }
        }
        reply.err()
    }

    fn trace(&self, call: &Call, reply: &Reply, index: u64) {
        let is_issued = |other| (self.first_index..self.next_index.get()).contains(&other);
        match call.arguments.echo(reply.result(), index, is_issued) {
            Echo::Own => self.has_seen_echo.set(true),
            Echo::Other(other) => {
                let suspects = &mut *self.suspects.borrow_mut();
                suspects.count += 1;
                suspects.latest = Some((index, other, reply.quote()));
            }
            Echo::None => {}
        }
    }

    /// Counts the replies that were another's. Returns a remark on those that only looked so.
    pub async fn judge_crossings(&self, figures: &mut Figures) -> Option<String> {
        let Suspects { count, latest } = self.suspects.take();
        let (call, (index, other, quote)) = self.call.as_ref().zip(latest)?;
        let what = format!("the reply to index {index} is about index {other}");
        let is_confirmed = match self.is_over() {
            true => None,
            false => self.run.stop.run_until_cancelled(self.echoes_alone(call)).await,
        };
        if is_confirmed != Some(true) {
            let why = is_confirmed.map_or(
                "the run ended before calls could be made alone",
                |_| "calls made alone do not repeat their own either",
            );
            return Some(format!(
                "{what}, and {count} in all name another index and not their own. They are not counted as crossed, since {why}; a --suite can say what each must hold"
            ));
        }
        self.has_seen_echo.set(true);
        figures.tool(&call.tool).fail(Kind::Crossed, count, || {
            let evidence = [format!("> {}", text::json_excerpt(&call.arguments.fill(index))), quote];
            let masked = evidence.map(|line| self.run.mask.text(&line).into_owned());
            (format!("{what}, though a call that is made alone gets its own"), masked.into())
        });
        None
    }

    /// A number in a reply may be anything. It was another's index only if calls made alone repeat their own.
    async fn echoes_alone(&self, call: &Call) -> bool {
        let Ok(seat) = self.stand.seat(0).await else { return false };
        // Unused ones, since a tool may remember. They go downwards, which a counter in the reply does not.
        let first = self.next_index.replace(self.next_index.get().wrapping_add(CONFIRMATIONS));
        let mut echoes = true;
        for index in (first..first.saturating_add(CONFIRMATIONS)).rev() {
            let (arguments, options) = (call.arguments.fill(index), CallOptions::default());
            echoes = echoes
                && seat.session().call_tool(&call.tool, arguments, &options).await.is_ok_and(|reply| {
                    !reply.is_failure() && call.arguments.echo(reply.result(), index, |_| false) == Echo::Own
                });
        }
        self.stand.leave(seat, None).await;
        echoes
    }

    async fn play(&self, seat: &Seat<'_>, scenario: &Scenario, index: u64, due: Instant) -> Option<Error> {
        let (meter, first_end, unanswered) = (self.meter, std::sync::OnceLock::new(), Mutex::new(None));
        let auditor = |Judged { subject, started, trouble }: Judged<'_>| {
            let first_end = *first_end.get_or_init(Instant::now);
            if let Some(Trouble::NoReply(error)) = trouble {
                unanswered.lock().get_or_insert_with(|| error.clone());
            }
            meter.note(
                subject,
                started.map(|started| if started < first_end { due } else { started }),
                trouble,
            );
        };
        self.stand.play(seat, scenario, index, &auditor).await;
        unanswered.into_inner()
    }
}

fn error_reply(reply: &Reply) -> ErrorReply {
    let said = match reply.error() {
        Some(error) => error["message"].as_str().map(str::to_owned),
        None => text_of(reply.result()),
    };
    ErrorReply {
        message: said.filter(|said| !said.is_empty()).unwrap_or_else(|| reply.quote()),
        code: reply.error().map(|_| reply.message().error_code().unwrap_or_default()),
        http_status: reply.http_status,
    }
}
