//! A server made of recordings, lockfiles and stubs. It keeps calls without their era, and so can speak any.

mod call;
mod catalogue;
mod conversation;
mod dialect;
mod generate;
mod load;
mod methods;
mod play;
mod real;
mod recorded;
mod stub;
mod stub_file;
mod tape;
mod uri_template;

use std::{collections::BTreeSet, sync::atomic::Ordering::Relaxed};

use parking_lot::Mutex;
use seatrial_client::{Limits, Server};
use seatrial_engine::{files::Mistake, selection::UNNAMED};
use seatrial_report::{Case, Report, Status};
use seatrial_rules::{Finding, Findings, catalogue as rule};
use seatrial_wire::{ListKind, Revision, mask::Mask};
use serde_json::{Value, json};

use self::{
    call::Call,
    catalogue::{Catalogue, Listed},
    real::Real,
    stub::Stub,
    tape::{Take, Tape},
};
pub use self::{call::IgnoredArgument, load::last_recording};

const MAX_UNMATCHED: usize = 1000;

/// What the files hold.
#[derive(Default)]
pub struct Stock {
    name: Option<String>,
    catalogue: Catalogue,
    /// The last that has a reply gives it.
    layers: Vec<Layer>,
    /// Of all the tapes.
    takes: Vec<Take>,
    ignored: Vec<IgnoredArgument>,
    /// Worth saying, but no reason to stop.
    pub remarks: Vec<Mistake>,
}

enum Layer {
    Tape(Tape),
    Stub(Stub),
}

#[derive(Default)]
pub struct Manner {
    /// With `None`, all five.
    pub revision: Option<Revision>,
    pub generates: bool,
    /// To be asked what the files do not know.
    pub real: Option<Server>,
    pub limits: Limits,
}

pub struct Mock {
    stock: Stock,
    revision: Option<Revision>,
    generates: bool,
    real: Option<Real>,
    limits: Limits,
    info: Value,
    /// The takes that have been played of tools that may write.
    writes: Mutex<BTreeSet<usize>>,
    unmatched: Mutex<Unmatched>,
}

#[derive(Default)]
struct Unmatched {
    number: usize,
    /// Each with why.
    calls: Vec<(String, String)>,
    findings: Findings,
}

impl Stock {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(UNNAMED)
    }

    fn is_read_only(&self, tool: &str) -> bool {
        self.catalogue
            .get(ListKind::Tools, tool)
            .and_then(|tool| tool.get("annotations"))
            .is_some_and(|hints| hints["readOnlyHint"] == true)
    }

    fn shows(&self, item: &Listed) -> bool {
        let latest = item.changes.iter().rfind(|(take, _)| self.takes[*take].was_played.load(Relaxed));
        latest.map_or(!item.comes_later, |(_, is_there)| *is_there)
    }
}

impl Mock {
    /// The error is why the real server could not say what it has, where the files do not.
    pub async fn new(mut stock: Stock, manner: Manner) -> Result<Self, String> {
        let real = manner.real.map(Real::new);
        if let Some(real) = real.as_ref().filter(|_| stock.catalogue.is_empty()) {
            real.describe(&mut stock.catalogue).await.map_err(|error| error.to_string())?;
        }
        let mut info = json!({"name": stock.name.as_deref().unwrap_or("seatrial-mock"), "version": "0.0.0"});
        stock.catalogue.info.iter().for_each(|(key, value)| info[key] = value.clone());
        let Manner { revision, generates, limits, .. } = manner;
        Ok(Self {
            stock,
            revision,
            generates,
            real,
            limits,
            info,
            writes: Mutex::default(),
            unmatched: Mutex::default(),
        })
    }

    pub(crate) fn name(&self) -> &str {
        self.stock.name()
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    /// As one result of `tools/list`.
    pub(crate) fn all_tools(&self) -> Value {
        json!({"tools": self.stock.catalogue.items(ListKind::Tools).iter().map(|tool| &tool.definition).collect::<Vec<_>>()})
    }

    fn speaks(&self, revision: Revision) -> bool {
        self.revision.is_none_or(|only| only == revision)
    }

    fn note_unmatched(&self, call: &Call, why: &str) {
        let mut unmatched = self.unmatched.lock();
        let finding =
            rule::UNMATCHED_CALL.finding("the mock was asked for what it has no reply to").gathering();
        unmatched.findings.add(
            finding
                .about(if call.name.is_empty() { &call.method } else { &call.name })
                .showing(format!("{call}: {why}")),
        );
        unmatched.number += 1;
        if unmatched.calls.len() < MAX_UNMATCHED {
            unmatched.calls.push((call.to_string(), why.to_owned()));
        }
    }

    /// Stops the real server, and adds a case for each unmatched call.
    pub(crate) async fn finish(&self, report: &mut Report, mask: &Mask) -> Vec<Finding> {
        if let Some(real) = &self.real {
            real.close().await;
        }
        let Unmatched { number, calls, findings } = std::mem::take(&mut *self.unmatched.lock());
        report.stats.insert("unmatched".into(), number.into());
        report.cases.extend(calls.iter().map(|(call, why)| Case {
            name: mask.text(call).into_owned(),
            server: self.name().to_owned(),
            status: Status::Failed,
            reason: Some(mask.text(why).into_owned()),
            ..Case::default()
        }));
        findings.into_iter().collect()
    }
}
