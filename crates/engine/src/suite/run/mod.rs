//! Running a plan: what goes in parallel, and what ends the run early.

mod action;
mod comparer;
mod coverage;
mod failure;
mod host;
mod judge;
mod lane;
mod opening;
pub(super) mod outcome;
mod pace;
mod play;
mod refusal;
mod rig;
pub(super) mod scenario;
mod sitting;
mod skipping;
pub(super) mod stand;
mod step;
mod survey;
mod tally;
mod teardown;
mod together;
mod token;
mod trial;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{StreamExt, future::join_all, stream};
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::ChaCha8Rng, seq::SliceRandom};
use seatrial_client::{Part, Target};
use seatrial_report::{Report, Status};
use seatrial_wire::Observer;
use tokio::{sync::Semaphore, time::sleep};
use tokio_util::sync::CancellationToken;

use self::{lane::Lane, opening::Openings, tally::Tally, trial::Verdict};
use super::{Agent, Plan, Suite, plan::Pairing};
use crate::{Protocol, Run, files::Mistake, run::stable_hash};

/// Once the run is stopped, this long is left for teardown steps.
const TEARDOWN_GRACE: Duration = Duration::from_secs(3);
/// And then this long for the lanes to file their verdicts.
const LAST_WORD: Duration = Duration::from_millis(500);
const LEAST_JOBS: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// How many servers run at once, and how many `concurrent` tests.
    pub jobs: Option<usize>,
    pub fail_fast: bool,
    pub retries: usize,
    /// By the run's seed.
    pub shuffle: bool,
    pub update_snapshots: bool,
    pub min_coverage: Option<f64>,
}

struct Runner<'a> {
    run: &'a Run,
    plan: &'a Plan,
    options: &'a RunOptions,
    jobs: u32,
    /// A running lane holds one, or all of them to be alone.
    slots: Semaphore,
    openings: Openings,
    tally: Mutex<Tally>,
    has_failed: AtomicBool,
    /// Watches the traffic in place of each rig's own passive rules.
    observer: Option<Arc<dyn Observer>>,
    /// Ends teardown steps too, some time after the run was stopped.
    grace_over: CancellationToken,
    /// Does the tasks of `eval`, and may find that none can be done.
    agent: Option<&'a dyn Agent>,
    mistake: Mutex<Option<Mistake>>,
}

/// Tests that run in order, and share a server unless they need their own.
#[derive(Clone)]
struct Unit<'a> {
    pairing: &'a Pairing,
    suite: &'a Suite,
    protocol: Protocol,
    /// Each test's place in its suite, and its case's place in the report.
    tests: Vec<(usize, usize)>,
}

/// The mistakes are snapshot files that could not be written.
pub async fn run_suites(run: &Run, plan: &Plan, options: &RunOptions) -> (Report, Vec<Mistake>) {
    let runner = Runner::new(run, plan, options);
    runner.run_all().await;
    let mut report = runner.tally.into_inner().into_report(run, plan);
    report.min_coverage = options.min_coverage;
    let mut mistakes = Vec::new();
    if options.update_snapshots {
        let ran = plan.suites.iter().zip(&plan.snapshots).enumerate();
        for (_, (suite, file)) in
            ran.filter(|(at, _)| plan.pairings.iter().any(|pairing| pairing.suite == *at))
        {
            file.lock()
                .write(suite)
                .map_or_else(|mistake| mistakes.push(mistake), |done| report.remarks.extend(done));
        }
    }
    if options.shuffle {
        report.remarks.push(format!("the order was that of --shuffle --seed {}", run.seed));
    }
    (report, mistakes)
}

/// The plan is of one file of tasks, on one server.
pub async fn run_tasks(
    run: &Run,
    plan: &Plan,
    jobs: Option<usize>,
    agent: &dyn Agent,
) -> Result<Report, Mistake> {
    let (run, options) =
        (Run { stop: run.stop.child_token(), ..run.clone() }, RunOptions { jobs, ..RunOptions::default() });
    let runner = Runner { agent: Some(agent), ..Runner::new(&run, plan, &options) };
    // No coverage is wanted, so nothing else need be listed.
    plan.servers().for_each(|server| runner.tally.lock().server(&server.target.name).is_surveyed = true);
    runner.run_all().await;
    let mut report = runner.tally.into_inner().into_report(&run, plan);
    report.coverage.clear();
    runner.mistake.into_inner().map_or(Ok(report), Err)
}

/// The work for one server, or for all that have one address.
struct Queue<'a> {
    key: String,
    width: usize,
    units: Vec<Unit<'a>>,
}

impl<'a> Runner<'a> {
    fn new(run: &'a Run, plan: &'a Plan, options: &'a RunOptions) -> Self {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = options.jobs.unwrap_or_else(|| cores().max(LEAST_JOBS));
        Self {
            run,
            plan,
            options,
            jobs: jobs as u32,
            slots: Semaphore::new(jobs),
            openings: Openings::new(run, plan),
            tally: Mutex::new(Tally::new(plan, &run.mask)),
            has_failed: AtomicBool::new(false),
            observer: None,
            grace_over: CancellationToken::new(),
            agent: None,
            mistake: Mutex::default(),
        }
    }

    async fn run_all(&self) {
        let queues = self.queues().into_iter().map(|Queue { width, units, .. }| {
            stream::iter(units)
                .for_each_concurrent(width.min(self.jobs as usize), |unit| Box::pin(Lane::run(self, unit)))
        });
        tokio::select! {
            biased;
            _ = join_all(queues) => {}
            () = self.wind_down() => {}
        }
    }

    /// Returns once the run has been stopped, and what still goes on has had its time.
    async fn wind_down(&self) {
        self.run.stop.cancelled().await;
        sleep(TEARDOWN_GRACE).await;
        self.grace_over.cancel();
        sleep(LAST_WORD).await;
    }

    fn queues(&self) -> Vec<Queue<'a>> {
        let (mut queues, mut place) = (Vec::<Queue<'a>>::new(), 0);
        for pairing in &self.plan.pairings {
            let (suite, target) = (&self.plan.suites[pairing.suite], &pairing.server.target);
            let has_steps = suite
                .tests
                .iter()
                .flat_map(|test| test.all_steps())
                .chain(&suite.setup)
                .chain(&suite.teardown)
                .next()
                .is_some();
            // Tasks that change nothing can share a server that is already running.
            let is_shareable =
                !target.is_started_by_us() && !has_steps && self.agent.is_some_and(Agent::only_reads);
            let address = fixed_address(target).filter(|_| !is_shareable);
            let width = if address.is_some() { 1 } else { pairing.copies };
            let key = address.unwrap_or_else(|| target.name.clone());
            let at = queues.iter().position(|queue| queue.key == key).unwrap_or_else(|| {
                queues.push(Queue { key, width, units: Vec::new() });
                queues.len() - 1
            });
            let queue = &mut queues[at];
            let follows_another_file = queue.units.iter().any(|unit| unit.pairing.suite != pairing.suite);
            if !target.is_started_by_us() && !is_shareable && (suite.is_isolated || follows_another_file) {
                let server = if target.name == crate::selection::UNNAMED {
                    "the server".into()
                } else {
                    format!("`{}`", target.name)
                };
                self.remark(format!(
                    "seatrial did not start {server}, so its tests could not be isolated: they ran one at a time, and shared its state"
                ));
            }
            for &protocol in &pairing.protocols {
                let mut tests: Vec<_> = pairing.tests.iter().map(|(test, _)| *test).zip(place..).collect();
                place += tests.len();
                self.shuffle(&mut tests, &suite.name);
                let chunks = tests.chunks(if suite.is_isolated { 1 } else { tests.len() });
                queue.units.extend(chunks.map(|tests| Unit {
                    pairing,
                    suite,
                    protocol,
                    tests: tests.to_vec(),
                }));
            }
            queue.width = queue.width.min(width);
        }
        queues.iter_mut().for_each(|queue| self.shuffle(&mut queue.units, ""));
        queues
    }

    /// A file's order depends on nothing but the seed and its name, so that running it alone repeats it.
    fn shuffle<T>(&self, items: &mut [T], name: &str) {
        if self.options.shuffle {
            items.shuffle(&mut ChaCha8Rng::seed_from_u64(stable_hash(self.run.seed, name)));
        }
    }

    fn remark(&self, remark: String) {
        self.tally.lock().remark(remark);
    }

    fn note(&self, verdict: &Verdict) {
        self.has_failed.fetch_or(matches!(verdict.status, Status::Failed | Status::Error), Relaxed);
    }

    /// Whether no further test is to begin.
    fn is_halted(&self) -> bool {
        self.run.stop.is_cancelled() || self.options.fail_fast && self.has_failed.load(Relaxed)
    }
}

/// The host and port, if every copy of the server would have the same.
fn fixed_address(target: &Target) -> Option<String> {
    let url = target.url.as_ref().filter(|url| !url.uses(&Part::Port))?.to_string();
    let parsed = url::Url::parse(&url).ok();
    let address =
        parsed.and_then(|url| Some(format!("//{}:{}", url.host_str()?, url.port_or_known_default()?)));
    Some(address.unwrap_or(url).replace("//localhost:", "//127.0.0.1:"))
}
