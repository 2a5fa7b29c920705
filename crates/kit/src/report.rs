use std::{fmt, io::Write, path::Path, time::Instant};

use seatrial_engine::{
    Run,
    check::{CheckOptions, check},
    config::{Config, Environment},
    files::Mistake,
    selection::Selection,
    suite::{Choice, Plan, RunOptions, Suite, run_suites},
};
use seatrial_report::{Status, TextOptions, render_text, style::plain};
use serde_json::{Value, json};

use crate::Server;

/// What came of a check or a suite. It is displayed as `seatrial` prints it.
#[must_use = "nothing is asserted until `expect_passed` is called"]
pub struct Report(Result<seatrial_report::Report, Vec<Mistake>>);

impl Report {
    pub(crate) async fn of_check(server: &Server) -> Self {
        let (run, started) = (server.run(server.mask()), Instant::now());
        let options = CheckOptions { protocol: server.protocol, ..CheckOptions::default() };
        let (report, _) = check(&run, &[server.target.clone().into()], &options, None).await;
        Self::concluded(&run, report, started).await
    }

    pub(crate) async fn of_suite(server: &Server, path: &Path) -> Self {
        let (mut mask, started) = (server.mask(), Instant::now());
        let selection = Selection { made: Some(server.target.clone()), ..Selection::default() };
        let choice = Choice { protocol: server.protocol, ..Choice::default() };
        let plan = Suite::load(path).and_then(|suite| {
            Plan::new(
                vec![suite],
                &choice,
                (&Config::default(), &selection),
                &Environment::current(),
                &mut mask,
            )
        });
        match (plan, server.run(mask)) {
            (Ok(plan), run) => {
                Self::concluded(&run, run_suites(&run, &plan, &RunOptions::default()).await.0, started).await
            }
            (Err(mistakes), _) => Self(Err(mistakes)),
        }
    }

    async fn concluded(run: &Run, mut report: seatrial_report::Report, started: Instant) -> Self {
        run.client.shut_down().await;
        report.conclude(started.elapsed(), None);
        // No command line reaches this server.
        report.cases.iter_mut().for_each(|case| case.reproduce = None);
        report.findings.iter_mut().for_each(|finding| finding.reproduce.clear());
        Self(Ok(report))
    }

    /// Whether `seatrial` would exit with 0. It would not for a suite in which no test could run.
    #[must_use]
    pub fn passed(&self) -> bool {
        self.0.as_ref().is_ok_and(|report| report.ok)
    }

    /// Panics at the caller's line, with the whole report, unless it has passed. Tests that were not run are named on stderr.
    #[track_caller]
    pub fn expect_passed(&self) {
        assert!(self.passed(), "{self}");
        let cases = self.0.iter().flat_map(|report| &report.cases);
        for (name, reason) in cases
            .filter(|case| case.status == Status::Skipped && case.file.is_some())
            .filter_map(|case| Some((&case.name, case.reason.as_ref()?)))
        {
            // Not `eprintln!`, which is hidden for a test that passes.
            let _ = writeln!(std::io::stderr(), "seatrial: not run: {name}: {reason}");
        }
    }

    /// The JSON report that `seatrial --format json` prints. For a suite that could not be read, only `"ok": false`.
    pub fn json(&self) -> Value {
        self.0.as_ref().map_or(json!({"ok": false}), |report| json!(report))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Ok(report) => f.write_str(&plain(&render_text(report, TextOptions::default()))),
            Err(mistakes) => mistakes.iter().try_for_each(|mistake| writeln!(f, "{mistake}")),
        }
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
