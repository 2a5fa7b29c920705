//! The faults that a stand-in injected, and how the client coped with each.

use std::time::Duration;

use seatrial_wire::text::{count, duration, escape_line};
use serde::{Deserialize, Serialize};

use crate::{
    model::Report,
    style::{BOLD, paint},
    text::{TextOptions, closing_line},
};

const MOST_SHOWN: usize = 20;

/// One request that met a fault, with the client's further tries of it.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Incident {
    pub kind: String,
    pub method: String,
    /// The tool, prompt or resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Since the start of the run.
    pub at_ms: f64,
    pub outcome: Coping,
    /// How long after the try before it each retry came.
    pub retries_ms: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancelled_ms: Option<f64>,
    /// The server ran a write again whose reply had been lost.
    pub repeated_write: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coping {
    /// A retry got past the fault.
    Retried,
    /// Its last try was cancelled.
    Cancelled,
    /// Its last try met the fault, and no other came.
    #[default]
    GaveUp,
    /// It got a sound reply, though late or twice.
    CarriedOn,
}

impl Incident {
    fn title(&self) -> String {
        let name = self.name.as_deref().map(|name| format!(" {name}")).unwrap_or_default();
        escape_line(&format!("{} on {}{name}", self.kind, self.method)).into_owned()
    }

    fn story(&self) -> String {
        let time = |ms: &f64| duration(Duration::from_secs_f64(ms / 1000.0));
        let cancelled = self.cancelled_ms.iter().map(|ms| format!("cancelled after {}", time(ms)));
        let retried = (!self.retries_ms.is_empty()).then(|| {
            let waits: Vec<_> = self.retries_ms.iter().take(5).map(time).collect();
            let more = if self.retries_ms.len() > waits.len() { ", …" } else { "" };
            format!("retried {} (after {}{more})", count(self.retries_ms.len(), "time"), waits.join(", "))
        });
        let end = match self.outcome {
            Coping::Retried if self.repeated_write => "repeated a write whose reply was lost",
            Coping::Retried => "got through",
            Coping::CarriedOn => "took the reply",
            _ if self.repeated_write => "repeated a write whose reply was lost, and gave up",
            _ if retried.is_some() => "gave up",
            Coping::Cancelled => "did not retry",
            Coping::GaveUp => "gave up without cancelling or retrying",
        };
        cancelled.chain(retried).chain([end.to_owned()]).collect::<Vec<_>>().join(", then ")
    }
}

/// Alike ones are told once, with their number.
pub(crate) fn lines(report: &Report) -> Vec<String> {
    let mut groups: Vec<(&Incident, usize)> = Vec::new();
    let likeness = |one: &Incident| {
        (one.title(), one.outcome, one.retries_ms.len(), one.repeated_write, one.cancelled_ms.is_some())
    };
    for incident in &report.faults {
        match groups.iter_mut().find(|(first, _)| likeness(first) == likeness(incident)) {
            Some((_, times)) => *times += 1,
            None => groups.push((incident, 1)),
        }
    }
    let rest = groups
        .len()
        .checked_sub(MOST_SHOWN + 1)
        .map(|more| format!("and {} more; the JSON report has them", more + 1));
    let line = |(first, times): &(&Incident, usize)| {
        let times = if *times > 1 { format!(" ({times} alike)") } else { String::new() };
        format!("{}{times}: {}", first.title(), first.story())
    };
    groups.iter().take(MOST_SHOWN).map(line).chain(rest).collect()
}

pub(crate) fn block(report: &Report) -> Option<String> {
    let lines: String = lines(report).iter().map(|line| format!("  {line}\n")).collect();
    (!lines.is_empty()).then(|| format!("{}\n{lines}", paint(BOLD, "How the client coped")))
}

/// What is left to say when a stand-in ends, its findings having been shown as they came.
pub fn render_farewell(report: &Report) -> String {
    let remarks: String = report.remarks.iter().map(|remark| format!("{}\n", escape_line(remark))).collect();
    format!(
        "{}{remarks}{}\n",
        block(report).unwrap_or_default(),
        closing_line(report, TextOptions { notes: true })
    )
}

/// `12 requests, 3 faults with --seed 7`
pub(crate) fn traffic(report: &Report) -> Option<String> {
    let number = |key: &str| report.stats.get(key)?.as_u64();
    let faults = number("faults").zip(number("seed"));
    let faults =
        faults.map(|(faults, seed)| format!(", {} with --seed {seed}", count(faults as usize, "fault")));
    Some(format!("; {}{}", count(number("requests")? as usize, "request"), faults.unwrap_or_default()))
}
