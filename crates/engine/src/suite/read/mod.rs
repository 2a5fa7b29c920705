//! From a file to a suite, or to all of its mistakes.

mod answers;
mod expect;
pub mod keys;
mod qa_pairs;
mod reader;
mod step;
mod surroundings;
mod task;
mod test;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use self::{
    reader::{Reader, choice, entry, flag, list, must_be, words},
    test::Defaults,
};
use super::model::{ServerChoice, Suite, Test};
use crate::{
    Protocol, config,
    files::{self, Entry, Kind, Mistake, Node, Source},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Test,
    Load,
    Eval { trials: usize },
}

impl Suite {
    pub fn load(path: &Path) -> Result<Self, Vec<Mistake>> {
        Self::read(Source::read(path)?)
    }

    pub fn read(source: Source) -> Result<Self, Vec<Mistake>> {
        Self::read_for(source, false)
    }

    /// Under load, every test has an `{{index}}`.
    pub fn read_for(source: Source, is_for_load: bool) -> Result<Self, Vec<Mistake>> {
        let root = source.parse()?;
        Self::from_tree(source, &root, if is_for_load { Purpose::Load } else { Purpose::Test })
    }

    /// A file of `eval`, in XML or YAML. Each trial of a task becomes a test with a server to itself.
    pub fn load_tasks(path: &Path, trials: usize) -> Result<Self, Vec<Mistake>> {
        let source = Source::decode(path, &qa_pairs::as_unicode(files::read_bytes(path)?))?;
        let is_xml = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
            || source.text.trim_start().starts_with('<');
        let root = if is_xml { qa_pairs::parse(&source)? } else { source.parse()? };
        Self::from_tree(source, &root, Purpose::Eval { trials })
    }

    fn from_tree(source: Source, root: &Node, purpose: Purpose) -> Result<Self, Vec<Mistake>> {
        let is_for_load = purpose == Purpose::Load;
        let (noun, items, file_keys) = match purpose {
            Purpose::Eval { .. } => ("file", "tasks", keys::TASK_FILE.as_slice()),
            _ => ("suite", "tests", keys::FILE.as_slice()),
        };
        if !matches!(root.kind, Kind::Map(_)) {
            let message = format!("a {noun} is a map with `{items}` in it, but this is {}", root.describe());
            return Err(source.mistake(root.line, message).into());
        }
        let mut reader = Reader {
            source: &source,
            is_for_load,
            notes: Default::default(),
            remarks: Vec::new(),
            usage: Default::default(),
            known: ["tmp", "env", "upstream"].map(str::to_owned).into(),
            out_of_reach: Vec::new(),
            needs: Vec::new(),
            upstreams: upstream_names(root, items),
            environment: Vec::new(),
        };
        let has_only_known_keys = reader.check_keys(root, &[file_keys, &keys::SHARED]);
        let mut mistakes = Vec::new();
        let servers = reader.servers(root, &mut mistakes);
        let protocols = reader.field(root, "protocol", protocols).unwrap_or_else(|| vec![Protocol::Auto]);
        let is_isolated = reader.field(root, "isolation", |node| choice(node, &["file", "test"]))
            == Some("test")
            || matches!(purpose, Purpose::Eval { .. });
        let is_concurrent = reader.field(root, "concurrent", flag).unwrap_or_default();
        if let Some(concurrent) = entry(root, "concurrent").filter(|_| is_concurrent && is_isolated) {
            let message = "`concurrent` is for tests that share a server; under `isolation: test` they run in parallel already";
            reader.mistake(concurrent.line, message);
        }
        let surroundings = reader.surroundings(root);
        let defaults = reader.defaults(root, &Defaults::default());
        let (setup, teardown) =
            (reader.steps(root, "setup", &defaults), reader.steps(root, "teardown", &defaults));
        let variables = std::mem::take(&mut reader.environment);
        let written = reader.field(root, items, list);
        let nodes = written.unwrap_or_default();
        let tests = match purpose {
            Purpose::Eval { trials } => reader.tasks(nodes, &defaults, trials),
            _ => nodes.iter().filter_map(|test| reader.test(test, &defaults)).collect(),
        };
        if written.map_or(has_only_known_keys && root.get(items).is_none(), <[Node]>::is_empty) {
            reader.mistake(
                entry(root, items).map_or(root.line, |tests| tests.line),
                format!("this {noun} has no `{items}`"),
            );
        }
        reader.check_names(&tests);
        let Reader { notes, remarks, usage, .. } = reader;
        let mut noted = notes.mistakes;
        noted.sort_by_key(|(line, _)| *line);
        let mut said = HashSet::new();
        noted.retain(|mistake| said.insert(mistake.clone()));
        mistakes.extend(noted.into_iter().map(|(line, message)| source.mistake(line, message)));
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let name = source.path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        Ok(Self {
            name,
            remarks,
            source,
            servers,
            protocols,
            is_isolated,
            is_concurrent,
            surroundings,
            setup,
            teardown,
            tests,
            usage,
            variables,
        })
    }
}

impl Reader<'_> {
    fn servers(&mut self, root: &Node, mistakes: &mut Vec<Mistake>) -> Vec<ServerChoice> {
        let Some(server) = entry(root, "server") else { return Vec::new() };
        let mut choices = Vec::new();
        for node in server.value.one_or_more() {
            let name = node.get("name").and_then(Node::text).map(str::to_owned);
            match &node.kind {
                Kind::Scalar(name, _) => {
                    choices.push(ServerChoice::Named { name: name.clone(), line: node.line })
                }
                Kind::Map(_) if name.is_none() && server.value.one_or_more().len() > 1 => {
                    self.mistake(node.line, "where a suite has several servers, each needs a `name`");
                }
                Kind::Map(_) => {
                    let key = name.clone().unwrap_or_else(|| "server".into());
                    match config::read_inline(
                        self.source,
                        &Entry { key, line: node.line, value: node.clone() },
                    ) {
                        Ok(definition) => {
                            choices.push(ServerChoice::Written { name, definition: definition.into() })
                        }
                        Err(more) => mistakes.extend(more),
                    }
                }
                _ => drop(self.keep::<()>(server, Err(must_be("a name from the config, or a server", node)))),
            }
        }
        choices
    }

    fn check_names(&mut self, tests: &[Test]) {
        let has_snapshot =
            |test: &Test| test.all_steps().flat_map(|step| step.expectations()).any(expect::has_snapshot);
        let mut earlier = HashMap::with_capacity(tests.len());
        for test in tests {
            match earlier.get(test.name.as_str()) {
                Some(&first) if has_snapshot(first) && has_snapshot(test) => {
                    let message = format!(
                        "the test at line {} has this name too, and snapshots are kept by name",
                        first.line
                    );
                    self.mistake(test.line, message);
                }
                Some(&first) if has_snapshot(first) => {}
                _ => drop(earlier.insert(test.name.as_str(), test)),
            }
        }
    }
}

fn protocols(node: &Node) -> Result<Vec<Protocol>, String> {
    let all: Vec<Protocol> = words(node)?
        .into_iter()
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(|why| format!(": {why}"))?;
    match all.as_slice() {
        [] => Err(" names no revision".into()),
        [_, _, ..] if all.iter().any(|protocol| !matches!(protocol, Protocol::Only(_))) => {
            Err(" is auto, all, or a list of revisions".into())
        }
        _ => Ok(all),
    }
}

fn upstream_names(root: &Node, items: &str) -> Vec<String> {
    let holders = root.get(items).map_or(&[][..], Node::one_or_more).iter().chain([root]);
    let mut names: Vec<_> = holders
        .filter_map(|holder| holder.get("upstream"))
        .flat_map(Node::entries)
        .map(|api| api.key.clone())
        .collect();
    names.sort();
    names.dedup();
    names
}
