//! One fault, and the set that keeps it one however often it shows.

use seatrial_wire::{Revision, text};

use crate::catalogue::{Rule, Severity};

const MAX_SUBJECTS: usize = 1000;
const MAX_SUBJECT_CHARS: usize = 200;
/// Evidence is gathered from repeats only up to this many lines.
const ENOUGH_EVIDENCE: usize = 4;
const MAX_CAUSES_PER_RULE: usize = 8;

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub severity: Severity,
    /// True of every subject.
    pub message: String,
    /// The tools, methods or streams that show the fault.
    pub subjects: Vec<String>,
    pub evidence: Vec<String>,
    pub revisions: Vec<Revision>,
    help: Option<String>,
    /// Tells apart different faults under one rule.
    cause: String,
    /// Each repeat adds to the evidence, even with the same subject.
    gathers: bool,
}

impl Rule {
    pub fn finding(&'static self, message: impl Into<String>) -> Finding {
        Finding {
            rule: self,
            severity: self.severity,
            message: message.into(),
            subjects: Vec::new(),
            evidence: Vec::new(),
            revisions: Vec::new(),
            help: None,
            cause: String::new(),
            gathers: false,
        }
    }
}

impl Finding {
    pub fn about(mut self, subject: &str) -> Self {
        self.subjects.push(text::clip(subject, MAX_SUBJECT_CHARS).into_owned());
        self
    }

    pub fn showing(mut self, line: impl Into<String>) -> Self {
        self.evidence.push(line.into());
        self
    }

    pub fn showing_all(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub fn in_revision(mut self, revision: Option<Revision>) -> Self {
        self.revisions.extend(revision.filter(|revision| !self.revisions.contains(revision)));
        self
    }

    /// In place of the rule's general advice.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// A finding of the same rule with another message is another fault.
    pub fn distinct(self) -> Self {
        Self { cause: self.message.clone(), ..self }
    }

    pub fn gathering(self) -> Self {
        Self { gathers: true, ..self }
    }

    pub fn at_most(self, severity: Severity) -> Self {
        Self { severity: self.severity.min(severity), ..self }
    }

    pub fn help(&self) -> &str {
        self.help.as_deref().unwrap_or(self.rule.fix)
    }

    pub fn subject(&self) -> String {
        name_some(&self.subjects)
    }

    fn absorb(&mut self, mut repeat: Self) {
        if repeat.severity > self.severity {
            std::mem::swap(self, &mut repeat);
        }
        let known = self.subjects.len();
        add_new(&mut self.subjects, repeat.subjects, MAX_SUBJECTS);
        if self.gathers || self.subjects.len() > known && repeat.evidence.len() <= self.subjects.len() - known
        {
            add_new(&mut self.evidence, repeat.evidence, ENOUGH_EVIDENCE);
        }
        add_new(&mut self.revisions, repeat.revisions, Revision::ALL.len());
        self.revisions.sort_by(|a, b| b.cmp(a));
    }
}

/// `a, b, c and 10 more`
pub fn name_some(subjects: &[String]) -> String {
    match subjects.split_at_checked(3) {
        Some((named, rest)) if rest.len() > 1 => {
            let at_least = if subjects.len() == MAX_SUBJECTS { "at least " } else { "" };
            format!("{} and {at_least}{} more", named.join(", "), rest.len())
        }
        _ => subjects.join(", "),
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>, most: usize) {
    for item in more {
        if known.len() < most && !known.contains(&item) {
            known.push(item);
        }
    }
}

/// The findings about one server. Its size is bounded whatever the server sends.
#[derive(Clone, Debug, Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn add(&mut self, finding: Finding) {
        let same_rule = |known: &Finding| known.rule.fault() == finding.rule.fault();
        let has_room = self.0.iter().filter(|known| same_rule(known)).count() < MAX_CAUSES_PER_RULE;
        match self.0.iter_mut().find(|known| same_rule(known) && known.cause == finding.cause) {
            Some(known) => known.absorb(finding),
            None if has_room => self.0.push(finding),
            None => {}
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this would only be a repeat, or be one too many of its rule.
    pub fn knows(&self, finding: &Finding) -> bool {
        let mut same_rule = self.iter().filter(|known| known.rule.fault() == finding.rule.fault());
        same_rule.clone().count() >= MAX_CAUSES_PER_RULE
            || same_rule.any(|known| known.cause == finding.cause)
    }

    pub fn has(&self, rule: &Rule) -> bool {
        self.iter().any(|finding| finding.rule.id == rule.id)
    }

    pub fn retain(&mut self, keep: impl FnMut(&Finding) -> bool) {
        self.0.retain(keep);
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.add(finding));
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        let mut all = Self::default();
        all.extend(findings);
        all
    }
}

impl IntoIterator for Findings {
    type Item = Finding;
    type IntoIter = std::vec::IntoIter<Finding>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
