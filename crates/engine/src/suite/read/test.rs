//! One test.

use std::time::Duration;

use seatrial_wire::{Revision, Transport};

use super::{
    keys,
    reader::{Reader, choice, count, duration, entry, list, reason, word, words},
};
use crate::{
    files::{Kind, Node},
    suite::model::{Answers, Only, Step, Test},
};

/// What a test takes from its file, and a step from its test.
#[derive(Clone, Debug, Default)]
pub(super) struct Defaults {
    pub answers: Answers,
    pub timeout: Option<Duration>,
    pub tags: Vec<String>,
    pub skip: Option<String>,
}

impl Reader<'_> {
    pub fn defaults(&mut self, node: &Node, outer: &Defaults) -> Defaults {
        let tags = self.field(node, "tags", words).unwrap_or_default().into_iter().map(str::to_owned);
        let skip = self.field(node, "skip", |skip| reason(skip, "it is marked `skip`"));
        // A lone step's answers are its own, and may use its `{{item}}`.
        let is_step = keys::ACTIONS.iter().any(|action| node.get(action).is_some());
        let answers = if is_step { outer.answers.clone() } else { self.answers(node, &outer.answers) };
        self.check_variables();
        Defaults {
            answers,
            timeout: self.field(node, "timeout", duration).or(outer.timeout),
            tags: outer.tags.iter().cloned().chain(tags).collect(),
            skip: skip.unwrap_or_else(|| outer.skip.clone()),
        }
    }

    pub fn test(&mut self, node: &Node, of_file: &Defaults) -> Option<Test> {
        if !matches!(node.kind, Kind::Map(_)) {
            self.mistake(
                node.line,
                format!("a test is a map with a `name` and a step, but this is {}", node.describe()),
            );
            return None;
        }
        let (known_before, has_steps) = (self.known.len(), node.get("steps").is_some());
        let own_keys: &[&[&str]] = if has_steps {
            &[&keys::TEST, &keys::SHARED]
        } else {
            &[&keys::TEST, &keys::SHARED, &keys::ACTIONS, &keys::STEP]
        };
        let has_only_known_keys = self.check_keys(node, own_keys);
        let (defaults, surroundings) = (self.defaults(node, of_file), self.surroundings(node));
        let weight = self.field(node, "weight", count);
        self.known.extend((self.is_for_load || node.get("weight").is_some()).then(|| "index".into()));
        let setup = self.steps(node, "setup", &defaults);
        let steps = match entry(node, "steps") {
            Some(steps) if list(&steps.value).is_ok_and(<[Node]>::is_empty) => {
                self.mistake(steps.line, "`steps` is empty, so this test would check nothing");
                Vec::new()
            }
            Some(_) => self.steps(node, "steps", &defaults),
            None => self
                .step(node, &defaults, has_only_known_keys)
                .map(|step| Step { name: None, ..step })
                .into_iter()
                .collect(),
        };
        let teardown = self.steps(node, "teardown", &defaults);
        for saved in self.known.split_off(known_before) {
            if self.out_of_reach.len() < 1000 && !self.out_of_reach.contains(&saved) {
                self.out_of_reach.push(saved);
            }
        }
        let name = self.field(node, "name", word).map(|name| name.trim().to_owned());
        let expect_failure =
            self.field(node, "expect_failure", |node| reason(node, "it is marked `expect_failure`"));
        Some(Test {
            only: self.field(node, "only", only).unwrap_or_default(),
            variables: std::mem::take(&mut self.environment),
            name: name.or_else(|| steps.first().map(|step| step.action.to_string()))?,
            line: node.line,
            tags: defaults.tags,
            weight: weight.unwrap_or(1),
            skip: defaults.skip,
            expect_failure: expect_failure.flatten(),
            timeout: entry(node, "timeout").filter(|_| has_steps).and(defaults.timeout),
            surroundings,
            setup,
            steps,
            teardown,
            task: None,
        })
    }

    pub fn steps(&mut self, holder: &Node, key: &str, defaults: &Defaults) -> Vec<Step> {
        let nodes =
            holder.get(key).filter(|steps| steps.kind != Kind::Null).map_or(&[][..], Node::one_or_more);
        let steps = nodes.iter().filter_map(|node| {
            let has_only_known_keys = self.check_keys(node, &[&keys::ACTIONS, &keys::STEP]);
            self.step(node, defaults, has_only_known_keys)
        });
        steps.collect()
    }
}

pub(super) fn only(node: &Node) -> Result<Only, String> {
    let choices = [
        &Transport::ALL.map(Transport::word)[..],
        &["handshake", "stateless"],
        &Revision::ALL.map(Revision::as_str),
    ]
    .concat();
    let chosen =
        node.one_or_more().iter().map(|node| choice(node, &choices)).collect::<Result<Vec<_>, _>>()?;
    let is_chosen = |revision: &Revision| {
        chosen.contains(&revision.as_str())
            || chosen.contains(&if revision.is_stateless() { "stateless" } else { "handshake" })
    };
    Ok(Only {
        transports: Transport::ALL
            .into_iter()
            .filter(|transport| chosen.contains(&transport.word()))
            .collect(),
        revisions: Revision::ALL.into_iter().filter(is_chosen).collect(),
        written: chosen.join(", "),
    })
}
