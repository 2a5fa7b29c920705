//! One stretch of load: when iterations begin, and when that stops.

use std::{
    cell::Cell,
    sync::{Arc, mpsc},
    time::{Duration, SystemTime},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use seatrial_report::{
    Event,
    load::{Delay, Figures, Kind, progress_line},
};
use seatrial_wire::text;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until},
};

use super::iteration::{Iterations, Turn};

const REFRESH: Duration = Duration::from_millis(250);
/// After the last iteration came due, for those that are still waiting to be sent.
const LAST_CALL: Duration = Duration::from_secs(2);
/// For scenarios to run their teardown once the run is stopped.
const WIND_DOWN: Duration = Duration::from_secs(3);
const SHORTEST_BEAT: Duration = Duration::from_micros(200);
/// Of one core.
const BUSY: f64 = 0.9;
const LATE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    /// Iterations a second. Without it, each caller begins one when its last has ended.
    pub rate: Option<f64>,
    /// With a rate, the most iterations under way.
    pub callers: usize,
    pub duration: Option<Duration>,
    pub requests: Option<u64>,
}

/// How hard it was for seatrial itself.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Strain {
    /// Our one thread was almost never idle.
    pub is_busy: bool,
    /// Some had to wait for room.
    pub was_full: bool,
}

struct Pacer<'a> {
    iterations: &'a Iterations<'a>,
    stretch: Stretch,
    started: Instant,
    /// The iterations that have begun, and their requests.
    begun: Cell<u64>,
    claimed: Cell<u64>,
    delay: Cell<Delay>,
    was_full: Cell<bool>,
}

/// `label` goes before the live figures.
pub(super) async fn apply(iterations: &Iterations<'_>, stretch: Stretch, label: &str) -> (Figures, Strain) {
    let (started_at, worked) = (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), processor_time());
    let pacer = Pacer {
        iterations,
        stretch,
        started: Instant::now(),
        begun: 0.into(),
        claimed: 0.into(),
        delay: Cell::default(),
        was_full: false.into(),
    };
    let load = async {
        match stretch.rate {
            Some(rate) => pacer.at_rate(rate).await,
            None => pacer.with_callers().await,
        }
    };
    let stopped = async {
        iterations.run.stop.cancelled().await;
        sleep(if iterations.winds_down() { WIND_DOWN } else { Duration::ZERO }).await;
    };
    tokio::select! {
        () = load => {}
        () = stopped => {}
        () = pacer.oversee(label) => {}
    }
    let (mut figures, elapsed) = (iterations.meter.take(), pacer.started.elapsed());
    // Waiting for a reply that never comes is no part of the time that the load took.
    let planned = stretch.rate.map(|rate| pacer.begun.get() as f64 / rate);
    let answering = iterations.meter.last_reply().saturating_duration_since(pacer.started).as_secs_f64();
    let least = planned.or(stretch
        .duration
        .filter(|_| stretch.requests.is_none())
        .map(|time| time.min(elapsed).as_secs_f64()));
    figures.set_seconds(if answering > 0.0 {
        answering.max(least.unwrap_or_default())
    } else {
        elapsed.as_secs_f64()
    });
    (figures.rate, figures.started_at) = (stretch.rate, started_at.as_millis() as u64);
    figures.own_delay = pacer.delay.get();
    let is_busy = elapsed > REFRESH && processor_time() - worked > elapsed.mul_f64(BUSY);
    (figures, Strain { is_busy, was_full: pacer.was_full.get() })
}

impl Pacer<'_> {
    fn has_claimed_all(&self) -> bool {
        self.stretch.requests.is_some_and(|most| self.claimed.get() >= most)
    }

    fn claim(&self) -> Turn<'_> {
        let turn = self.iterations.next();
        self.begun.update(|begun| begun + 1);
        self.claimed.set(self.claimed.get().saturating_add(turn.requests()));
        turn
    }

    async fn with_callers(&self) {
        let end = self.stretch.duration.map(|duration| self.started + duration);
        let caller = async |caller| loop {
            let now = Instant::now();
            if end.is_some_and(|end| now >= end) || self.has_claimed_all() || self.iterations.is_over() {
                break;
            }
            self.iterations.run(self.claim(), caller, now).await;
        };
        (0..self.stretch.callers).map(caller).collect::<FuturesUnordered<_>>().count().await;
    }

    /// The most iterations that come due.
    fn turns(&self, rate: f64) -> f64 {
        let by_time =
            self.stretch.duration.map_or(f64::MAX, |duration| (duration.as_secs_f64() * rate - 1e-9).ceil());
        let by_count = self.stretch.requests.map_or(f64::MAX, |requests| requests as f64);
        by_time.min(by_count)
    }

    async fn at_rate(&self, rate: f64) {
        let due = |turn: u64| self.started + Duration::from_secs_f64((turn as f64 / rate).min(1e9));
        let (turns, beat) = (self.turns(rate) as u64, Metronome::start(self.started, rate));
        let (mut begun, mut under_way, mut had_room_since) = (0, FuturesUnordered::new(), self.started);
        let last_call = due(turns) + LAST_CALL;
        while begun < turns && !self.has_claimed_all() && !self.iterations.is_over() {
            let now = Instant::now();
            if now > last_call {
                self.leave_unsent(turns - begun);
                break;
            }
            while begun < turns
                && due(begun) <= now
                && under_way.len() < self.stretch.callers
                && !self.has_claimed_all()
            {
                let late = now - due(begun).max(had_room_since);
                self.delay.update(|Delay { count, longest_us }| Delay {
                    count: count + u64::from(late > LATE),
                    longest_us: longest_us.max(late.as_micros() as u64),
                });
                under_way.push(self.iterations.run(self.claim(), begun as usize, due(begun)));
                begun += 1;
            }
            let is_full = under_way.len() >= self.stretch.callers;
            self.was_full.update(|was| was || is_full && begun < turns && due(begun) <= now);
            tokio::select! {
                biased;
                Some(()) = under_way.next() => {}
                () = beat.tick.notified(), if !is_full => {}
                () = async { sleep_until(last_call).await }, if is_full => {}
            }
            had_room_since = if is_full { Instant::now() } else { had_room_since };
        }
        drop(beat);
        under_way.count().await;
    }

    fn leave_unsent(&self, turns: u64) {
        let (turn, most) = (self.iterations.next(), self.stretch.callers);
        let left =
            self.stretch.requests.map_or(turns, |all| all.saturating_sub(self.claimed.get()).min(turns));
        self.iterations.meter.with(|figures| {
            let words = || {
                (
                    format!(
                        "it was still waiting its turn {} after the end, with up to {most} under way",
                        text::duration(LAST_CALL)
                    ),
                    Vec::new(),
                )
            };
            figures.tool(self.iterations.subject(turn)).fail(Kind::Unsent, left, words);
        });
    }

    /// Shows the figures, and returns only if the server has hung.
    async fn oversee(&self, label: &str) {
        let mut earlier = std::collections::VecDeque::from([(self.started, 0)]);
        loop {
            sleep(REFRESH).await;
            let (now, meter) = (Instant::now(), self.iterations.meter);
            let line = meter.with(|figures| {
                earlier.push_back((now, figures.sent()));
                let (then, sent) =
                    if earlier.len() > 4 { earlier.pop_front().unwrap_or((now, 0)) } else { earlier[0] };
                let lately = (figures.sent() - sent) as f64 / (now - then).as_secs_f64();
                progress_line(figures, now - self.started, lately, self.iterations.under_way.get())
            });
            (self.iterations.run.listener)(Event::Standing { line: &format!("{label}{line}") });
            if meter.timeouts_since_reply() > 1 && self.iterations.gives_up() {
                return;
            }
        }
    }
}

/// Ticks as iterations come due. The runtime's own timers are up to 2 ms late, which would count as latency.
struct Metronome {
    tick: Arc<Notify>,
    /// Dropping it ends the thread.
    _running: mpsc::Sender<()>,
}

impl Metronome {
    fn start(started: Instant, rate: f64) -> Self {
        let (tick, (running, is_running)) = (Arc::new(Notify::new()), mpsc::channel());
        let (ticking, period) = (tick.clone(), (1.0 / rate).max(SHORTEST_BEAT.as_secs_f64()));
        std::thread::spawn(move || {
            let until_next =
                || Duration::from_secs_f64((period - started.elapsed().as_secs_f64() % period).min(1.0));
            while is_running.recv_timeout(until_next()) == Err(mpsc::RecvTimeoutError::Timeout) {
                ticking.notify_one();
            }
        });
        Self { tick, _running: running }
    }
}

/// Of this thread, or zero where that is not known.
fn processor_time() -> Duration {
    #[cfg(unix)]
    {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes one `timespec`.
        unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
    #[cfg(not(unix))]
    Duration::ZERO
}
