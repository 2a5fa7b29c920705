//! The tasks of `eval`.

use std::collections::{HashMap, HashSet};

use seatrial_shape::matcher::{Matcher, Subject};
use seatrial_wire::text::clip;

use super::{
    expect::has_snapshot,
    keys,
    reader::{Reader, duration, entry, flag, must_be, word},
    test::{Defaults, only},
};
use crate::{
    files::{Entry, Kind, Node},
    suite::{
        model::Test,
        task::{CallPattern, Task},
    },
};

const NAME_CHARS: usize = 80;
const MOST_TRIALS: usize = 100_000;
const CHECKS: [&str; 6] = ["answer", "json", "must_call", "must_not_call", "then", "rubric"];

impl Reader<'_> {
    pub fn tasks(&mut self, nodes: &[Node], defaults: &Defaults, trials: usize) -> Vec<Test> {
        let (mut tests, mut uses, mut names) = (Vec::new(), HashMap::<_, usize>::new(), HashSet::new());
        if nodes.len().saturating_mul(trials) > MOST_TRIALS {
            self.mistake(
                1,
                format!("{} tasks of {trials} trials each are more than {MOST_TRIALS}", nodes.len()),
            );
            return tests;
        }
        for node in nodes {
            let given = self.field(node, "name", word).or(node.get("question").and_then(Node::text));
            let given = given
                .unwrap_or_default()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
                .replace("\\{{", "{{");
            let given =
                clip(&given, if node.get("name").is_some() { usize::MAX } else { NAME_CHARS }).into_owned();
            // A recording knows a task by its name.
            let uses = uses.entry(given.clone()).or_default();
            let mut numbered = std::iter::repeat_with(|| {
                *uses += 1;
                if *uses == 1 { given.clone() } else { format!("{given} ({uses})") }
            });
            let name = numbered.find(|name| names.insert(name.clone())).unwrap_or_default();
            for trial in 1..=trials {
                let title = if trials > 1 { format!("{name}, trial {trial}") } else { name.clone() };
                tests
                    .extend(self.task(node, defaults, &name, trial).map(|test| Test { name: title, ..test }));
            }
        }
        tests
    }

    fn task(&mut self, node: &Node, of_file: &Defaults, name: &str, trial: usize) -> Option<Test> {
        if !matches!(node.kind, Kind::Map(_)) {
            self.mistake(
                node.line,
                format!("a task is a map with a `question`, but this is {}", node.describe()),
            );
            return None;
        }
        let (known_before, has_only_known_keys) =
            (self.known.len(), self.check_keys(node, &[&keys::TASK, &keys::SHARED]));
        // Its own `timeout` is for the model's work, not for its steps.
        let defaults = Defaults { timeout: of_file.timeout, ..self.defaults(node, of_file) };
        let surroundings = self.surroundings(node);
        let setup = self.steps(node, "setup", &defaults);
        let question = entry(node, "question").map(|question| self.text(question));
        let whole = |node: &Node| {
            node.text().and_then(|text| text.parse().ok()).ok_or_else(|| must_be("a whole number", node))
        };
        let task = Task {
            name: name.into(),
            trial,
            question: question.unwrap_or_default(),
            answer: entry(node, "answer").map(|answer| self.response_matcher(answer, Subject::Text)),
            json: entry(node, "json").map(|json| self.response_matcher(json, Subject::Json)),
            must_call: self.call_patterns(node, "must_call"),
            in_order: self.field(node, "in_order", flag).unwrap_or_default(),
            must_not_call: self.call_patterns(node, "must_not_call"),
            max_calls: self.field(node, "max_calls", |most| Ok((whole(most)?, most.line))),
            rubric: entry(node, "rubric").map(|rubric| (self.text(rubric), rubric.line)),
            timeout: self.field(node, "timeout", duration),
            answers: defaults.answers.clone(),
        };
        self.check_variables();
        self.known.push("answer".into());
        let (steps, teardown) =
            (self.steps(node, "then", &defaults), self.steps(node, "teardown", &defaults));
        self.known.truncate(known_before);
        if has_only_known_keys {
            self.check_task(node, &task);
        }
        let test = Test {
            name: String::new(),
            line: node.line,
            tags: defaults.tags,
            weight: 1,
            skip: defaults.skip,
            expect_failure: None,
            only: self.field(node, "only", only).unwrap_or_default(),
            timeout: None,
            surroundings,
            setup,
            steps,
            teardown,
            variables: std::mem::take(&mut self.environment),
            task: Some(task.into()),
        };
        if let Some(step) = test.all_steps().find(|step| step.expectations().any(has_snapshot)) {
            self.mistake(step.line, "`$snapshot` is for suites; write out what is expected");
        }
        Some(test)
    }

    fn check_task(&mut self, node: &Node, task: &Task) {
        if node.get("question").is_none() {
            self.mistake(node.line, "this task has no `question`");
        } else if CHECKS.iter().all(|key| node.get(key).is_none()) {
            self.mistake(
                node.line,
                format!("this task checks nothing; give it one of {}", CHECKS.join(", ")),
            );
        }
        for given in
            ["answer", "must_call", "must_not_call", "then"].into_iter().filter_map(|key| entry(node, key))
        {
            let is_empty = given.value.kind == Kind::Null || given.value.one_or_more().is_empty();
            if is_empty {
                self.mistake(given.line, format!("`{}` is empty", given.key));
            }
        }
        if let Some(in_order) = entry(node, "in_order").filter(|_| task.must_call.is_empty()) {
            self.mistake(in_order.line, "`in_order` is about `must_call`, which this task lacks");
        }
        if let Some((most, line)) = task.max_calls.filter(|(most, _)| *most < task.must_call.len()) {
            self.mistake(line, format!("`max_calls` is {most}, and `must_call` needs more"));
        }
    }

    fn response_matcher(&mut self, given: &Entry, subject: Subject) -> Matcher {
        let mut node = given.value.clone();
        match &mut node.kind {
            // The response is trimmed, so the line break that ends a YAML block could never match.
            Kind::Scalar(text, _) => *text = text.trim().into(),
            Kind::List(_) if subject == Subject::Text => {
                self.mistake(given.line, "`answer` is text. For one of several write {$in: […]}, and for a list in JSON use `json`");
            }
            Kind::Map(entries)
                if subject == Subject::Text && entries.iter().any(|entry| !entry.key.starts_with('$')) =>
            {
                self.mistake(given.line, "`answer` is text, or a map of operators such as $contains. For a response in JSON use `json`");
            }
            _ => {}
        }
        if subject == Subject::Text && is_about_numbers(&node) {
            self.mistake(given.line, "`answer` is text; to compare the response as a number, use `json`");
        }
        self.remark_on_comments(&node);
        self.plain_matcher(&node, subject)
    }

    fn plain_matcher(&mut self, node: &Node, subject: Subject) -> Matcher {
        let matcher = Matcher::read(node, subject, &mut self.notes);
        if matcher.has_snapshot() {
            self.mistake(node.line, "`$snapshot` is for suites; write out what is expected");
        }
        matcher
    }

    fn call_patterns(&mut self, task: &Node, key: &str) -> Vec<CallPattern> {
        let nodes = task.get(key).filter(|nodes| nodes.kind != Kind::Null).map_or(&[][..], Node::one_or_more);
        let patterns = nodes.iter().filter_map(|node| {
            let is_known = self.check_keys(node, &[&["tool", "args"]]);
            let Ok(tool) = word(node.get("tool").unwrap_or(node)) else {
                if is_known {
                    self.mistake(
                        node.line,
                        format!("each of `{key}` is a tool's name, or {{tool: NAME, args: {{…}}}}"),
                    );
                }
                return None;
            };
            let arguments = node.get("args").map(|arguments| self.plain_matcher(arguments, Subject::Json));
            let keys = node.get("args").into_iter().flat_map(Node::entries).map(|entry| entry.key.clone());
            Some(CallPattern {
                tool: tool.into(),
                line: node.line,
                arguments,
                names: keys.filter(|key| !key.starts_with('$')).collect(),
            })
        });
        patterns.collect()
    }
}

fn is_about_numbers(matcher: &Node) -> bool {
    matcher.entries().iter().any(|Entry { key, value, .. }| match key.as_str() {
        "$gt" | "$gte" | "$lt" | "$lte" => value.text().is_some_and(|text| text.parse::<f64>().is_ok()),
        "$type" => value.text().is_some_and(|name| name != "string"),
        "$all" | "$any" | "$not" => value.one_or_more().iter().any(is_about_numbers),
        _ => false,
    })
}
