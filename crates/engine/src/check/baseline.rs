//! Findings that are known and put up with, so that only new ones fail.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use seatrial_report::{ReportedFinding, ServerSummary};
use seatrial_rules::{Severity, catalogue, name_some};
use serde_json::json;

use crate::files::{self, Mistake, Source};

const FORMAT: u64 = 1;

/// The subjects under each rule, each with its severity. Messages are left out, since their wording may change.
type Known = BTreeMap<String, BTreeMap<String, Severity>>;

#[derive(Debug)]
pub struct Baseline {
    path: PathBuf,
    /// By server.
    known: BTreeMap<String, Known>,
    /// It takes on what this run finds.
    is_updating: bool,
}

/// What a baseline made of one server's findings.
#[derive(Debug, Default)]
pub(super) struct Sorted {
    pub new: Vec<ReportedFinding>,
    pub known: Vec<ReportedFinding>,
    /// The rule and subject of each entry that was not found.
    pub stale: Vec<(String, String)>,
}

impl Baseline {
    pub fn load(path: &Path, is_updating: bool) -> Result<Self, Mistake> {
        let mut baseline = Self { path: path.to_owned(), known: BTreeMap::new(), is_updating };
        if !path.exists() {
            let absent = Mistake::at(
                path.display().to_string(),
                "there is no such baseline; --update-baseline writes it",
            );
            return if is_updating { Ok(baseline) } else { Err(absent) };
        }
        let source = Source::read(path)?;
        let mut file = source.json()?;
        let known = match file["format"].as_u64() {
            Some(format) if format > FORMAT => {
                return Err(source
                    .mistake(1, format!("this baseline has format {format}, which needs a newer seatrial")));
            }
            Some(_) if file.get("baseline").is_some() => serde_json::from_value(file["baseline"].take()),
            _ => {
                return Err(source.mistake(
                    1,
                    "this is not a baseline, which has \"format\": 1 and \"baseline\"; name another file",
                ));
            }
        };
        let spoilt = |error| {
            Mistake::at(path.display().to_string(), format!("an entry of this baseline is wrong: {error}"))
        };
        baseline.known = known.map_err(spoilt)?;
        Ok(baseline)
    }

    /// Only for a rule that `was_judged` can an entry be shown to be stale, or be replaced.
    pub(super) fn sort(
        &mut self,
        server: &ServerSummary,
        findings: Vec<ReportedFinding>,
        was_judged: impl Fn(&str) -> bool,
        least: Severity,
    ) -> Sorted {
        let is_excusable = |finding: &&ReportedFinding| {
            catalogue::named(&finding.rule).is_none_or(|rule| !rule.means_no_verdict())
        };
        let mut found = Known::new();
        for finding in findings.iter().filter(is_excusable) {
            let subjects = found.entry(finding.rule.clone()).or_default();
            for subject in &finding.subjects {
                let gravest = subjects.entry(subject.clone()).or_insert(finding.severity);
                *gravest = finding.severity.max(*gravest);
            }
        }
        let (known, mut sorted) = (self.known.entry(server.name.clone()).or_default(), Sorted::default());
        if self.is_updating {
            known.retain(|rule, _| !was_judged(rule));
            for (rule, subjects) in &found {
                known
                    .entry(rule.clone())
                    .or_default()
                    .extend(subjects.clone().into_iter().filter(|(_, severity)| *severity >= least));
            }
            known.retain(|_, subjects| !subjects.is_empty());
        }
        for finding in findings {
            let entries = known.get(&finding.rule).filter(|_| found.contains_key(&finding.rule));
            let is_known = |subject: &String| {
                entries.and_then(|all| all.get(subject)).is_some_and(|known| *known >= finding.severity)
            };
            let (old, new): (Vec<_>, Vec<_>) = finding.subjects.iter().cloned().partition(is_known);
            match (old.is_empty(), new.is_empty()) {
                (true, _) => sorted.new.push(finding),
                (false, true) => sorted.known.push(finding),
                (false, false) => {
                    sorted.new.push(narrowed(&finding, new, &old));
                    sorted.known.push(narrowed(&finding, old, &[]));
                }
            }
        }
        let entries = known
            .iter()
            .flat_map(|(rule, subjects)| subjects.keys().map(move |subject| (rule.clone(), subject.clone())));
        let is_gone =
            |rule: &String, subject: &String| found.get(rule).is_none_or(|all| !all.contains_key(subject));
        sorted.stale = entries.filter(|(rule, subject)| was_judged(rule) && is_gone(rule, subject)).collect();
        sorted
    }

    /// Does nothing unless it is being updated.
    pub fn save(&self) -> Result<(), Mistake> {
        let kept: BTreeMap<_, _> = self.known.iter().filter(|(_, rules)| !rules.is_empty()).collect();
        let text = format!("{:#}\n", json!({"format": FORMAT, "baseline": kept}));
        let write = || {
            fs::create_dir_all(files::folder_of(&self.path))
                .and_then(|()| files::replace(&self.path, text.as_bytes()))
        };
        let unwritable = |error| {
            Mistake::at(self.path.display().to_string(), format!("the baseline cannot be written: {error}"))
        };
        if self.is_updating { write().map_err(unwritable) } else { Ok(()) }
    }
}

/// The same finding about fewer subjects, without the evidence of those that were `left_out`.
fn narrowed(finding: &ReportedFinding, subjects: Vec<String>, left_out: &[String]) -> ReportedFinding {
    let is_theirs = |line: &String| {
        left_out
            .iter()
            .any(|subject| line.strip_prefix(subject.as_str()).is_some_and(|rest| rest.starts_with(':')))
    };
    let evidence = finding.evidence.iter().filter(|line| !is_theirs(line)).cloned().collect();
    ReportedFinding { subject: name_some(&subjects), subjects, evidence, ..finding.clone() }
}
