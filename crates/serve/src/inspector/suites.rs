//! Running `check` and the suites from the page.

use std::{path::PathBuf, sync::Arc, time::Instant};

use seatrial_engine::{
    Run,
    check::{CheckOptions, check},
    config::{Config, Environment},
    contract::Lockfile,
    files::Mistake,
    selection::Selection,
    suite::{Choice, Plan, RunOptions, Suite, run_suites},
};
use seatrial_report::Report;
use seatrial_wire::mask::Mask;
use serde_json::{Value, json};

use super::{Bench, saving::permitted};

pub(super) fn in_words(mistakes: Vec<Mistake>) -> String {
    mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

fn concluded(mut report: Report, started: Instant) -> Value {
    report.conclude(started.elapsed(), None);
    json!(report)
}

impl Bench {
    pub(super) async fn check(&self) -> Result<Value, String> {
        let (wish, started) = (*self.wish.borrow(), Instant::now());
        let server = self.project.servers.get(wish.server).ok_or("there is no server")?;
        let options = CheckOptions {
            protocol: wish.protocol,
            auditor: Some(self.keyring.clone()),
            ..CheckOptions::default()
        };
        let checked = self.beside_session(async |run| {
            Box::pin(check(&run, std::slice::from_ref(server), &options, None)).await
        });
        Ok(concluded(checked.await.0, started))
    }

    /// On the chosen server. `only` is a suite of the project.
    pub(super) async fn test(&self, only: Option<PathBuf>) -> Result<Value, String> {
        let (started, mut mask) = (Instant::now(), Mask::clone(&self.run.mask));
        let (plan, left_out) = self.plan(only, &mut mask).map_err(in_words)?;
        let (mask, options) = (Arc::new(mask), RunOptions::default());
        let ran = self
            .beside_session(async |run| Box::pin(run_suites(&Run { mask, ..run }, &plan, &options)).await);
        let mut report = ran.await.0;
        report.remarks.extend(left_out);
        Ok(concluded(report, started))
    }

    /// With a remark for each suite that is for another server.
    fn plan(&self, only: Option<PathBuf>, mask: &mut Mask) -> Result<(Plan, Vec<String>), Vec<Mistake>> {
        let (wish, given) = (*self.wish.borrow(), &self.project.selection);
        let server = self.project.servers.get(wish.server).ok_or(Mistake::new("there is no server"))?;
        let (mut suites, mut mistakes) = (Vec::new(), Vec::new());
        let found = (self.project.find_suites)();
        let files = match only {
            Some(file) if found.contains(&file) => vec![file],
            Some(file) => {
                vec![permitted(&file).map_err(|_| Mistake::new("there is no such suite"))?.to_owned()]
            }
            None => found,
        };
        for file in &files {
            Suite::load(file).map_or_else(|more| mistakes.extend(more), |suite| suites.push(suite));
        }
        let name = &server.target.name;
        let (suites, others): (Vec<_>, Vec<_>) =
            suites.into_iter().partition(|suite| given.has_own_target() || suite.is_for(name));
        let left_out =
            others.iter().map(|suite| format!("{} was not run: it is not for `{name}`", suite.name));
        let left_out: Vec<_> = left_out.collect();
        if suites.is_empty() {
            mistakes.extend(left_out.iter().map(Mistake::new));
            mistakes.extend(files.is_empty().then(|| Mistake::new("there is no suite")));
        }
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let folder = std::env::current_dir().unwrap_or_default();
        let config = Config::find(given.config.as_deref(), &folder)?;
        let names = Vec::from_iter((!given.has_own_target()).then(|| server.target.name.clone()));
        let (selection, choice) = (
            Selection { names, all: false, ..given.clone() },
            Choice { protocol: wish.protocol, ..Choice::default() },
        );
        let environment = Environment::current().with(&self.variables.borrow().0);
        let mut plan = Plan::new(suites, &choice, (&config, &selection), &environment, mask)?;
        if let Some(path) = Some(Lockfile::usual_path(&config)).filter(|path| path.exists()) {
            plan.hold_to(&Lockfile::load(&path)?);
        }
        Ok((plan, left_out))
    }
}
