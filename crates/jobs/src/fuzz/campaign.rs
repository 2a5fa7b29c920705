//! The order in which cases are made, and what becomes of one that fails.

use std::time::Duration;

use seatrial_engine::Run;
use seatrial_report::Event;
use seatrial_shape::generate::{Case, Known, Phase};
use seatrial_wire::mask::MASKED;
use serde_json::{Value, json};

use super::{
    Options,
    escape::Markers,
    judge::{self, Fault, Sort},
    pool::Pool,
    reduce::{Failure, Reducer},
    rig::{Down, Rig},
    subject::Subject,
};

/// Each tool gets so many cases in its turn, so that a deadline is shared out.
const TURN: usize = 25;
/// Rounds in which values from results are tried on the tools that have not succeeded.
const ROUNDS_OF_LEARNING: usize = 3;
const MAX_FAILURES_PER_TOOL: usize = 6;
/// After so many crashes with one cause, the arguments behind it are left alone.
const MAX_REPEATS: usize = 3;
/// The server is started anew after so many calls, since a failure may have to be replayed from the start.
const MAX_HISTORY: usize = 1000;

pub(super) struct Campaign<'a> {
    pub run: &'a Run,
    pub options: &'a Options,
    pub rig: Rig<'a>,
    pub subjects: Vec<Subject>,
    pub failures: Vec<Failure>,
    /// The cases of a dry run.
    pub planned: Vec<Value>,
    pub pool: Pool,
    /// Every tool has had its examples.
    pub is_under_way: bool,
    /// Some tool has an argument that `--root` could be tried on.
    pub has_paths: bool,
}

impl Campaign<'_> {
    pub async fn run(&mut self) -> Result<(), Down> {
        for round in 0..=ROUNDS_OF_LEARNING {
            for at in 0..self.subjects.len() {
                self.try_examples(at, round == 0).await?;
            }
        }
        for at in 0..self.subjects.len() {
            self.try_fresh_ids(at).await?;
        }
        self.is_under_way = true;
        for at in 0..self.subjects.len() {
            let (known, subject) = (self.known(at), &mut self.subjects[at]);
            let room = self.options.cases.saturating_sub(subject.tally.cases);
            subject.generator.plan(subject.usual.as_ref().unwrap_or(&json!({})), &known, room);
            if let Some(markers) = &self.options.markers {
                self.probe_paths(at, markers).await?;
            }
        }
        while self.subjects.iter().any(|subject| !subject.is_done) {
            for at in 0..self.subjects.len() {
                self.take_turn(at).await?;
            }
        }
        // The very last call may have left a fault that no other call is there to meet.
        if let Some(fault) = self.rig.settle(Duration::ZERO).await?
            && let Some(last) = self.rig.history.last()
            && let Some(at) = self.subjects.iter().position(|subject| subject.name == last.tool)
        {
            let case = Case {
                arguments: last.arguments.clone(),
                phase: Phase::Random,
                what: "the last call".into(),
                focus: None,
                is_valid: None,
            };
            self.fail(at, &case, fault).await?;
        }
        Ok(())
    }

    fn known(&self, at: usize) -> Known {
        self.pool.for_tool(&self.subjects[at])
    }

    async fn try_examples(&mut self, at: usize, is_first: bool) -> Result<(), Down> {
        if self.subjects[at].works {
            return Ok(());
        }
        let (known, subject) = (self.known(at), &mut self.subjects[at]);
        let written = self.options.calls.iter().filter(|(tool, arguments)| {
            is_first && *tool == subject.name && !arguments.to_string().contains(MASKED)
        });
        let written = written.filter_map(|(_, arguments)| {
            subject.generator.case(arguments.clone(), Phase::Example, "arguments from a suite or a recording")
        });
        let mut cases: Vec<_> = written.take(self.options.cases.div_ceil(10)).collect();
        cases.extend(subject.generator.examples(&known));
        cases.truncate(self.options.cases.div_ceil(4).saturating_sub(subject.tally.cases));
        for case in cases {
            self.make(at, &case).await?;
        }
        Ok(())
    }

    async fn take_turn(&mut self, at: usize) -> Result<(), Down> {
        let known = if self.subjects[at].is_done { Known::new() } else { self.known(at) };
        for _ in 0..TURN {
            if self.rig.history.len() >= MAX_HISTORY {
                self.rig.stop().await;
            }
            self.revive(at).await?;
            let subject = &mut self.subjects[at];
            let has_room =
                !subject.is_done && subject.tally.cases + subject.tally.skipped < self.options.cases;
            let Some(case) = has_room.then(|| subject.generator.next_case(&known)).flatten() else {
                subject.is_done = true;
                break;
            };
            self.make(at, &case).await?;
        }
        // A dry run waits for nothing, so signals would go unheard.
        tokio::task::yield_now().await;
        Ok(())
    }

    pub(super) async fn make(&mut self, at: usize, case: &Case) -> Result<(), Down> {
        let subject = &mut self.subjects[at];
        if self.rig.hangs >= self.options.max_hangs {
            subject
                .stop(format!("the run had used up its {} timeouts (--max-hangs)", self.options.max_hangs));
        }
        if subject.is_done
            || !subject.frozen.is_empty()
                && subject.unusual(&case.arguments).iter().any(|name| subject.frozen.contains(name))
        {
            subject.tally.skipped += usize::from(!subject.is_done);
            return Ok(());
        }
        let is_valid = case.is_valid != Some(false);
        (subject.tally.cases, subject.tally.valid) =
            (subject.tally.cases + 1, subject.tally.valid + usize::from(is_valid));
        if subject.usual.is_none() && is_valid {
            subject.usual = Some(case.arguments.clone());
        }
        if self.options.is_dry {
            self.planned.push(json!({"tool": subject.name, "phase": case.phase.name(), "what": case.what, "valid": case.is_valid, "arguments": case.arguments}));
            return Ok(());
        }
        if let Some(revision) = self.rig.summary.revisions.first().filter(|_| subject.tally.cases % TURN == 1)
        {
            (self.run.listener)(Event::Step {
                server: &self.rig.summary.name,
                revision: *revision,
                name: &subject.name,
            });
        }
        let fault = match self.rig.call(&subject.name, &case.arguments).await? {
            Ok(answer) => {
                let fault = judge::of_answer(&subject.tool, &case.arguments, &answer)
                    .or_else(|| judge::of_case(case, &answer, subject.works, subject.names));
                let has_worked = subject.works;
                subject.note(case, &answer, fault.is_some());
                if subject.works && !has_worked {
                    self.keep_recipe(at);
                }
                let made =
                    self.rig.history.last().filter(|_| matches!(case.phase, Phase::Example | Phase::Random));
                made.into_iter()
                    .flat_map(|step| &step.made)
                    .for_each(|crop| self.pool.note(&crop.name, &crop.value));
                fault
            }
            Err(fault) => {
                subject.tally.failed += 1;
                Some(fault)
            }
        };
        match fault.filter(|fault| self.run.policy.apply(fault.finding.clone()).is_some()) {
            Some(fault) => self.fail(at, case, fault).await,
            None => Ok(()),
        }
    }

    async fn fail(&mut self, at: usize, case: &Case, fault: Fault) -> Result<(), Down> {
        let subject = &self.subjects[at];
        let (unusual, sort) = (subject.unusual(&case.arguments), fault.sort);
        let own = || self.failures.iter().enumerate().filter(|(_, known)| known.tool() == subject.name);
        // A crash with no word on stderr tells nothing of its cause, so the arguments have to.
        let is_same = |known: &Failure| {
            fault.may_be(&known.fault)
                && (sort == Sort::OfCase
                    || known.suspects.is_empty()
                    || known.steps.len() > 1
                    || !known.is_confirmed
                    || known.suspects.iter().all(|name| unusual.contains(name)))
        };
        let is_echo = |known: &Failure| {
            known.is_late
                && known.fault.cause == fault.cause
                && self.rig.history.iter().any(|step| step.tool == known.tool())
        };
        let known = own().find(|(_, known)| is_same(known)).map(|(index, _)| index);
        let index = match known.or_else(|| self.failures.iter().position(is_echo)) {
            Some(index) => index,
            None if own().count() < MAX_FAILURES_PER_TOOL => self.add_failure(at, case, fault).await?,
            None => {
                self.subjects[at]
                    .stop(format!("it was left after {MAX_FAILURES_PER_TOOL} different failures"));
                return Ok(());
            }
        };
        let failure = &mut self.failures[index];
        let culprit = self.subjects.iter().position(|subject| subject.name == failure.tool()).unwrap_or(at);
        if culprit != at {
            let tally = &mut self.subjects[at].tally;
            (tally.cases, tally.failed) = (tally.cases.saturating_sub(1), tally.failed.saturating_sub(1));
        }
        let subject = &mut self.subjects[culprit];
        failure.cases += 1;
        let is_costly = sort == Sort::Hang && failure.is_confirmed
            || matches!(sort, Sort::Crash | Sort::Hang) && failure.cases >= MAX_REPEATS;
        match failure.suspects.as_slice() {
            _ if !is_costly => {}
            [] if failure.cases >= MAX_REPEATS => subject.stop("it was left, as it kept failing".into()),
            suspects => subject.frozen.extend(suspects.last().cloned()),
        }
        Ok(())
    }

    /// Returns its place, which is an earlier one's if it turns out to be the same.
    async fn add_failure(&mut self, at: usize, case: &Case, fault: Fault) -> Result<usize, Down> {
        let (subject, index) = (&self.subjects[at], self.failures.len());
        let steps = Vec::from_iter(self.rig.history.last().cloned());
        self.failures.push(Failure {
            fault,
            steps,
            what: case.what.clone(),
            is_confirmed: false,
            is_refuted: false,
            is_late: false,
            cases: 0,
            suspects: Vec::new(),
            marker: None,
        });
        let (earlier, failure) = self.failures.split_at_mut(index);
        let failure = &mut failure[0];
        Reducer::new(&mut self.rig, failure, (case, subject.names), self.options.max_hangs)
            .reduce(&self.subjects)
            .await?;
        if let [only] = failure.steps.as_slice() {
            failure.suspects = self
                .subjects
                .iter()
                .filter(|subject| subject.name == only.tool)
                .flat_map(|subject| subject.unusual(&only.arguments))
                .collect();
        }
        let is_twin = |known: &Failure| {
            known.fault.cause == failure.fault.cause
                && known.tool() == failure.tool()
                && known.suspects == failure.suspects
        };
        let twin = earlier.iter().position(is_twin);
        self.failures.truncate(index + usize::from(twin.is_none()));
        Ok(twin.unwrap_or(index))
    }

    /// The first way out that each tool has is enough.
    async fn probe_paths(&mut self, at: usize, markers: &Markers) -> Result<(), Down> {
        let (subject, probes, failures) = (&self.subjects[at], markers.probes(), self.failures.len());
        let (tool, cases) = (
            subject.name.clone(),
            probes.iter().flat_map(|probe| {
                subject.generator.with_path(&probe.path).into_iter().map(move |case| (probe, case))
            }),
        );
        for (probe, (place, arguments)) in cases.collect::<Vec<_>>() {
            self.has_paths = true;
            let (what, is_valid) =
                (format!("`{place}` is {}", probe.how), self.subjects[at].generator.is_valid(&arguments));
            if self.options.is_dry {
                self.planned.push(json!({"tool": tool, "phase": "escape", "what": what, "valid": is_valid, "arguments": arguments}));
                continue;
            }
            if self.failures.len() > failures || self.rig.hangs >= self.options.max_hangs {
                break;
            }
            let answer = match self.rig.call(&tool, &arguments).await? {
                Ok(answer) => answer,
                Err(fault) => {
                    return self
                        .fail(at, &Case { arguments, phase: Phase::Edge, what, focus: None, is_valid }, fault)
                        .await;
                }
            };
            let Some(fault) = markers.judge(&answer) else { continue };
            let steps = Vec::from_iter(self.rig.history.last().cloned());
            self.failures.push(Failure {
                fault,
                steps,
                what,
                is_confirmed: true,
                is_refuted: false,
                is_late: false,
                cases: 1,
                suspects: vec![place],
                marker: probe.stands_for_tmp.clone(),
            });
        }
        Ok(())
    }
}
