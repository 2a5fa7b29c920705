//! `load`: how much a server can take, and whether it stays right.

mod course;
mod iteration;
mod meter;
mod pace;
mod ramp;
mod require;
mod usage;
mod varying;
mod watch;

use std::{sync::Arc, time::Duration};

use seatrial_client::process::allow_many_sockets;
use seatrial_engine::{
    Run,
    arguments::Arguments,
    files::Mistake,
    suite::{Plan, Seating, Stand, hold_open},
};
use seatrial_report::{
    Event, Outcome, Report,
    load::{self, Figures, Kind, Load, Threshold},
};
use seatrial_shape::spelling::suggestion;
use seatrial_wire::text::{self, count};
use serde_json::Value;

use self::{
    iteration::{Call, Iterations},
    meter::{Halt, Meter},
    pace::{Strain, Stretch},
    usage::Sampler,
    varying::Varying,
    watch::Watch,
};
pub use self::{
    ramp::Growth,
    require::threshold,
    varying::{mask_arguments, with_stand_in},
};

pub const HIGHEST_RATE: f64 = 1e8;

pub struct Options {
    /// Without one, the plan's tests are the scenarios. Its arguments have been through [`with_stand_in`].
    pub call: Option<(String, Arguments)>,
    /// Iterations a second.
    pub rate: Option<f64>,
    /// With a rate, the most iterations under way.
    pub callers: usize,
    /// At least one of these two is given.
    pub duration: Option<Duration>,
    pub requests: Option<u64>,
    pub warmup: Duration,
    pub seating: Seating,
    pub ramp: Option<Growth>,
    pub max_rate: Option<f64>,
    pub first_index: u64,
    pub thresholds: Vec<Threshold>,
}

struct Campaign<'a> {
    options: &'a Options,
    iterations: Iterations<'a>,
    load: &'a mut Load,
    remarks: &'a mut Vec<String>,
    /// It has remarked on replies that may be another's.
    has_doubted: bool,
}

/// The plan has one suite, one server and one revision. `reproduce` is the command for findings.
pub async fn load(run: &Run, plan: &Plan, options: &Options, reproduce: &str) -> Result<Report, Mistake> {
    allow_many_sockets();
    let mut load =
        Load { pace: options.in_words(), thresholds: options.thresholds.clone(), ..Load::default() };
    let (mut remarks, mut mistake, mut halt) = (Vec::new(), None, None);
    let Some(server) = plan.servers().next().map(|server| &server.target) else {
        return Err(Mistake::new("there is no server"));
    };
    let (watch, meter) = (Watch::new(run), Meter::new(&run.mask, server.limits.timeout));
    (run.listener)(Event::Opening { server: &server.name });
    let work = async |stand: &Stand<'_>| {
        let Ok(call) = options.call_on(stand).map_err(|wrong| mistake = Some(wrong)) else { return };
        if stand.scenarios.is_empty() {
            return;
        }
        let varies = call.as_ref().is_some_and(|call| call.arguments.varies());
        let iterations =
            Iterations::new(run, stand, &meter, &watch, server.limits.timeout, call, options.first_index);
        let mut campaign =
            Campaign { options, iterations, load: &mut load, remarks: &mut remarks, has_doubted: false };
        let sampler = Sampler::start(stand.gauges()).await;
        tokio::select! {
            () = campaign.run() => {}
            _ = sampler.keep_sampling() => {}
        }
        campaign.load.usage = sampler.finish().await;
        let left = campaign.iterations.under_way.get() as usize;
        campaign.remarks.extend((left > 0).then(|| {
            format!("{} had not ended by then, which the figures leave out", count(left, "iteration"))
        }));
        let total = campaign.load.figures.total();
        if varies
            && total.errors() < total.requests()
            && !campaign.has_doubted
            && !campaign.iterations.has_seen_echo.get()
        {
            let remark = "the replies do not repeat the arguments, so one that went to the wrong caller would not show; a --suite can say what each must hold";
            campaign.remarks.push(remark.into());
        }
        halt = campaign.iterations.halt.into_inner();
    };
    let quiet = Run { listener: Arc::new(|_| {}), ..run.clone() };
    let mut report = hold_open(&quiet, plan, options.seating, Arc::new(watch.clone()), work).await;
    mistake.map_or(Ok(()), Err)?;
    if load.figures.sent() > 0 {
        watch.add_to(&mut load.figures, run);
    }
    report.findings.extend(run.publish_as(&server.name, watch.take_findings(), |_| String::new()));
    report.findings.iter_mut().for_each(|finding| finding.reproduce = reproduce.to_owned());
    // A server that was reached, and then no longer, has died under the load.
    let (floor, why) = match halt {
        Some(Halt::Server(error)) if error.failure.is_about_credentials() => {
            (Outcome::NoVerdict, Some(error.to_string()))
        }
        Some(Halt::Server(error)) => (Outcome::Failed, Some(error.to_string())),
        Some(Halt::Silent(time)) => {
            (Outcome::Failed, Some(format!("the server answered nothing for {}", text::duration(time))))
        }
        Some(Halt::Exhausted(error)) => {
            (Outcome::NoVerdict, Some(format!("this machine ran out of sockets or processes: {error}")))
        }
        None => (Outcome::Passed, None),
    };
    remarks.extend(
        why.map(|why| format!("the load ended early, with the figures so far: {}", run.mask.text(&why))),
    );
    report.servers[0].outcome = report.servers[0].outcome.max(floor).max(run.outcome(&report.findings));
    report.command = "load".into();
    report.remarks.append(&mut remarks);
    load.course = meter.take_course();
    load.stopped = run.stop.is_cancelled();
    load.conclude(&mut report);
    Ok(report)
}

impl Options {
    fn in_words(&self) -> String {
        let pace = match (self.ramp, self.rate) {
            (Some(_), _) => "a rising rate".into(),
            (_, Some(rate)) => load::rate(rate),
            _ => count(self.callers, "caller"),
        };
        match self.seating {
            Seating::Sessions(1) => pace,
            Seating::Sessions(sessions) => format!("{pace} in {sessions} sessions"),
            Seating::NewEachTime => format!("{pace}, with a new session each time"),
        }
    }

    /// Also checks the tools that thresholds name.
    fn call_on(&self, stand: &Stand<'_>) -> Result<Option<Call>, Mistake> {
        let subjects: Vec<_> =
            stand.scenarios.iter().flat_map(|scenario| &scenario.subjects).map(String::as_str).collect();
        let mut named = self.thresholds.iter().filter_map(|threshold| threshold.tool.as_deref());
        if let Some(tool) = named.find(|tool| !subjects.contains(tool) && !subjects.is_empty()) {
            return Err(Mistake::new(format!(
                "--require names `{tool}`, which this run does not call{}",
                suggestion(tool, subjects)
            )));
        }
        let Some((tool, arguments)) = &self.call else { return Ok(None) };
        let schema = match stand.input_schema(tool) {
            Ok(schema) => schema,
            // Its list may be broken, and then proves nothing.
            Err(listed) if listed.is_empty() => Value::Null,
            Err(listed) => {
                let near =
                    Some(suggestion(tool, listed.iter().map(String::as_str))).filter(|near| !near.is_empty());
                let advice =
                    near.unwrap_or_else(|| format!("; it has {}", text::clip(&listed.join(", "), 300)));
                return Err(Mistake::new(format!("the server has no tool `{tool}`{advice}")));
            }
        };
        let arguments = Varying::new(arguments.typed_by(&schema, &format!("the tool `{tool}`"))?)
            .map_err(Mistake::new)?;
        Ok(Some(Call { tool: tool.clone(), arguments }))
    }
}

impl Campaign<'_> {
    async fn run(&mut self) {
        let Options { rate, callers, duration, requests, warmup, .. } = *self.options;
        let stretch = Stretch { rate, callers, duration, requests };
        if !warmup.is_zero() {
            let (figures, strain) = self
                .measure(Stretch { duration: Some(warmup), requests: None, ..stretch }, "warming up: ")
                .await;
            if self.iterations.is_over() {
                self.remarks.push("these figures are of the warm-up, since the run got no further".into());
                return self.keep(figures, strain);
            }
            let total = figures.total();
            let failures = total
                .failures
                .iter()
                .map(|(kind, failures)| kind.counted(failures.count))
                .collect::<Vec<_>>();
            self.remarks.extend(
                (total.errors() > 0)
                    .then(|| format!("not counted, from the warm-up: {}", failures.join(", "))),
            );
            self.load.warmup = Some(figures).filter(|_| total.wrong().next().is_some());
        }
        match self.options.ramp {
            Some(growth) => self.ramp(growth, stretch).await,
            None => {
                let (figures, strain) = self.measure(stretch, "").await;
                self.keep(figures, strain);
            }
        }
        self.see_whether_it_hung().await;
    }

    /// A few timeouts may be allowed, but not those of a server that will never answer again.
    async fn see_whether_it_hung(&mut self) {
        let (iterations, Load { thresholds, figures, ramp, .. }) = (&self.iterations, &*self.load);
        let would_pass = match ramp {
            Some(ramp) => ramp.held_rate.is_some(),
            None => load::judge(thresholds.iter(), figures).iter().all(|reading| reading.holds),
        };
        let unanswered = iterations.meter.timeouts_since_reply() as usize;
        if unanswered == 0 || !would_pass || iterations.is_over() {
            return;
        }
        (iterations.run.listener)(Event::Standing { line: "seeing whether the server still answers" });
        if iterations.run.stop.run_until_cancelled(iterations.has_hung()).await == Some(false) {
            self.remarks.push(format!(
                "the load ended with {} in a row, though the server still answers other requests",
                count(unanswered, "timeout")
            ));
        }
    }

    async fn measure(&mut self, stretch: Stretch, label: &str) -> (Figures, Strain) {
        let (mut figures, strain) = pace::apply(&self.iterations, stretch, label).await;
        let doubt = self.iterations.judge_crossings(&mut figures).await;
        self.remarks.extend(doubt.filter(|_| !std::mem::replace(&mut self.has_doubted, true)));
        self.iterations.watch.add_to(&mut figures, self.iterations.run);
        (figures, strain)
    }

    /// Makes these the run's figures, and says what limits them.
    fn keep(&mut self, mut figures: Figures, Strain { is_busy, was_full }: Strain) {
        let (late, latest) = (figures.own_delay.count, Duration::from_micros(figures.own_delay.longest_us));
        let is_behind = late * 100 > figures.sent();
        self.load.saturated = figures.rate.is_some() && is_busy && (was_full || is_behind);
        if self.load.saturated {
            // That they were not sent is not the server's doing.
            figures.tools.values_mut().for_each(|tally| drop(tally.failures.remove(&Kind::Unsent)));
        }
        let remark = match () {
            () if self.load.saturated => Some(format!(
                "seatrial itself could not keep up: it sent {} with its core fully busy, and its own delay is in the latency. Run several copies and merge their reports",
                load::rate(figures.total().per_second)
            )),
            () if is_busy => Some("seatrial's own core was fully busy, so the server may take more".into()),
            () if is_behind => Some(format!(
                "seatrial itself could not keep up at times: {} began up to {} late, which is in the latency",
                count(late as usize, "iteration"),
                load::time(latest)
            )),
            () if was_full => Some(format!(
                "at times {} were under way and the next had to wait, which is in the latency; --concurrency raises that limit",
                self.options.callers
            )),
            () => None,
        };
        self.remarks.extend(remark);
        self.load.figures = figures;
    }
}
