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

use super::Bench;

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

    /// On the chosen server. `only` is one of the suites that there are.
    pub(super) async fn test(&self, only: Option<PathBuf>) -> Result<Value, String> {
        let (started, mut mask) = (Instant::now(), Mask::clone(&self.run.mask));
        let plan = self.plan(only, &mut mask).map_err(in_words)?;
        let (mask, options) = (Arc::new(mask), RunOptions::default());
        let ran = self
            .beside_session(async |run| Box::pin(run_suites(&Run { mask, ..run }, &plan, &options)).await);
        Ok(concluded(ran.await.0, started))
    }

    fn plan(&self, only: Option<PathBuf>, mask: &mut Mask) -> Result<Plan, Vec<Mistake>> {
        let (wish, given) = (*self.wish.borrow(), &self.project.selection);
        let server = self.project.servers.get(wish.server).ok_or(Mistake::new("there is no server"))?;
        let (mut suites, mut mistakes) = (Vec::new(), Vec::new());
        for file in
            (self.project.find_suites)().iter().filter(|file| only.as_ref().is_none_or(|only| only == *file))
        {
            Suite::load(file).map_or_else(|more| mistakes.extend(more), |suite| suites.push(suite));
        }
        mistakes.extend(
            (mistakes.is_empty() && suites.is_empty()).then(|| Mistake::new("there is no such suite")),
        );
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
        let mut plan = Plan::new(suites, &choice, (&config, &selection), &Environment::current(), mask)?;
        if let Some(path) = Some(Lockfile::usual_path(&config)).filter(|path| path.exists()) {
            plan.hold_to(&Lockfile::load(&path)?);
        }
        Ok(plan)
    }
}
