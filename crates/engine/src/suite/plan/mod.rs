//! What runs on which server, settled with all its mistakes before anything starts.

mod choice;
mod lock;
mod servers;
pub(super) mod targets;

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use seatrial_report::{Case, Status};
use seatrial_wire::{Revision, mask::Mask};
use serde_json::{Map, Value};

pub use self::choice::{Choice, Shard};
pub(super) use self::targets::Targets;
use self::{choice::Dealer, servers::Servers, targets::Fitter};
use super::{Suite, model::Test, snapshots::SnapshotFile, task::without_secrets};
use crate::{
    Protocol,
    config::{Config, Environment},
    contract::Guard,
    files::Mistake,
    run::stable_hash,
    selection::{Selected, Selection},
};

#[derive(Debug)]
pub struct Plan {
    pub suites: Vec<Suite>,
    /// Worth saying, but no reason to stop.
    pub remarks: Vec<Mistake>,
    /// The one that results are held to.
    pub lockfile: Option<PathBuf>,
    pub(super) snapshots: Vec<Mutex<SnapshotFile>>,
    pub(super) pairings: Vec<Pairing>,
    pub(super) shard: Option<seatrial_report::Shard>,
    pub(super) filter_words: Vec<String>,
    /// The values of the `{{env.NAME}}` that are used.
    pub(super) variables: Map<String, Value>,
}

/// One suite on one server. Its cases are its tests in the first revision, then in the second, and so on.
#[derive(Debug)]
pub(super) struct Pairing {
    pub suite: usize,
    pub server: Selected,
    /// How many may run at once.
    pub copies: usize,
    pub targets: Targets,
    pub protocols: Vec<Protocol>,
    /// They come from `all`, so the server need not speak each.
    pub may_decline: bool,
    /// Each test's place in the suite, and the place of its first case among those of all shards.
    pub tests: Vec<(usize, usize)>,
    /// The distance between a test's cases.
    pub stride: usize,
    pub guard: Arc<Guard>,
}

impl Plan {
    /// Teaches `mask` the secrets of the servers and tests that it uses.
    pub fn new(
        suites: Vec<Suite>,
        choice: &Choice,
        (config, selection): (&Config, &Selection),
        environment: &Environment,
        mask: &mut Mask,
    ) -> Result<Self, Vec<Mistake>> {
        environment.teach(mask);
        let servers = Servers { config, selection, against: choice.against.as_deref(), suites: &suites };
        servers.check()?;
        let (mut pairings, mut variables, mut mistakes) = (Vec::new(), Map::new(), Vec::new());
        let (mut dealer, mut fingerprint, mut cases, mut runs_any) = (Dealer::new(choice.shard), 0, 0, false);
        let mut remarks = choice.unknown_tags(&suites);
        for (at, suite) in suites.iter().enumerate() {
            let chosen = choice.tests_of(suite);
            if choice.lines.contains_key(suite.path()) && chosen.is_empty() {
                remarks.push(Mistake::at(&suite.name, "no selected test is at the lines that were named"));
            }
            let candidates = servers.of(suite).map_err(|more| mistakes.extend(more)).unwrap_or_default();
            if chosen.is_empty() || candidates.is_empty() {
                continue;
            }
            runs_any |= chosen.iter().any(|at| suite.tests[*at].skip.is_none());
            fingerprint = chosen.iter().fold(stable_hash(fingerprint, &suite.name), |hash, at| {
                stable_hash(hash, &suite.tests[*at].name)
            });
            let is_whole_ours = !suite.is_isolated && dealer.deal(chosen.len());
            let ours: Vec<_> = chosen
                .iter()
                .copied()
                .zip(0..)
                .filter(|_| is_whole_ours || suite.is_isolated && dealer.deal(1))
                .collect();
            let tests: Vec<_> = ours.iter().map(|(at, _)| *at).collect();
            mistakes.extend(look_up_variables(suite, &tests, environment, &mut variables));
            suite.usage.secrets.iter().for_each(|arguments| mask.add_json(arguments));
            let (protocols, may_decline) = protocols_of(suite, choice.protocol);
            for candidate in candidates {
                let first_case = cases;
                cases += chosen.len() * protocols.len();
                if tests.is_empty() {
                    continue;
                }
                let paired =
                    candidate.resolve(config, selection, environment, mask).and_then(|(server, copies)| {
                        let targets = Fitter { suite, environment, variables: &variables, mask }
                            .fit(&server.target, &tests)?;
                        let tests = ours.iter().map(|(at, rank)| (*at, first_case + rank)).collect();
                        Ok(Pairing {
                            suite: at,
                            server,
                            copies,
                            targets,
                            protocols: protocols.clone(),
                            may_decline,
                            tests,
                            stride: chosen.len(),
                            guard: Arc::default(),
                        })
                    });
                paired.map_or_else(|more| mistakes.extend(more), |pairing| pairings.push(pairing));
            }
        }
        let snapshots = suites.iter().map(|suite| {
            SnapshotFile::load(suite).map_err(|mistake| mistakes.push(mistake)).unwrap_or_default()
        });
        let snapshots = snapshots.map(Mutex::new).collect();
        if mistakes.is_empty() && !runs_any && !choice.may_be_empty {
            mistakes.append(&mut remarks);
            mistakes.push(Mistake::new(match cases {
                0 => "no test is selected; `seatrial test --list` shows them all",
                _ => "every selected test is marked `skip`, so there is nothing to run",
            }));
        }
        if !mistakes.is_empty() {
            let mut said = std::collections::HashSet::new();
            mistakes.retain(|mistake| said.insert(mistake.to_string()));
            return Err(mistakes);
        }
        remarks.extend(suites.iter().flat_map(|suite| suite.remarks.clone()));
        let selection = format!("{:016x}", stable_hash(fingerprint, &cases.to_string()));
        let shard = choice.shard.map(|Shard { number, of }| seatrial_report::Shard { number, of, selection });
        Ok(Self {
            suites,
            remarks,
            lockfile: None,
            snapshots,
            pairings,
            shard,
            filter_words: choice.words(),
            variables,
        })
    }

    /// A server that several suites use comes several times.
    pub fn servers(&self) -> impl Iterator<Item = &Selected> {
        self.pairings.iter().map(|pairing| &pairing.server)
    }

    /// How often servers are started, if none crashes.
    pub fn starts(&self) -> usize {
        let of = |pairing: &Pairing| {
            let suite = &self.suites[pairing.suite];
            let own = pairing
                .tests
                .iter()
                .filter(|(at, _)| suite.is_isolated || suite.tests[*at].needs_own_server())
                .count();
            (own + usize::from(own < pairing.tests.len())) * pairing.protocols.len()
        };
        self.pairings.iter().map(of).sum()
    }

    /// Whether some suite is to run in more than one revision.
    pub fn has_several_revisions(&self) -> bool {
        self.pairings.iter().any(|pairing| pairing.protocols.len() > 1)
    }

    /// For a `command` that takes one server in one revision.
    pub fn for_one_server(self, command: &str, protocol: Protocol) -> Result<Self, Mistake> {
        let names: Vec<_> = self.servers().map(|server| server.target.name.as_str()).collect();
        match () {
            () if names.len() > 1 => Err(Mistake::new(format!(
                "{command} takes one server; choose among {} with -s",
                names.join(", ")
            ))),
            () if self.has_several_revisions() || protocol == Protocol::All => {
                Err(Mistake::new(format!("{command} speaks one revision at a time; name it with --protocol")))
            }
            () => Ok(self),
        }
    }

    /// Every case, as if it had been skipped, with its test's tags.
    pub fn listed(&self, mask: &Mask) -> Vec<(Case, &[String])> {
        let mut cases = Vec::new();
        for pairing in &self.pairings {
            for protocol in &pairing.protocols {
                for test in pairing.tests.iter().map(|(at, _)| &self.suites[pairing.suite].tests[*at]) {
                    let case = self.blank_case(pairing, *protocol, test, mask);
                    cases.push((
                        Case { status: Status::Skipped, reason: test.skip.clone(), ..case },
                        test.tags.as_slice(),
                    ));
                }
            }
        }
        cases
    }

    pub(super) fn blank_case(&self, pairing: &Pairing, protocol: Protocol, test: &Test, mask: &Mask) -> Case {
        Case {
            name: mask.text(&test.name).into_owned(),
            file: Some(self.suites[pairing.suite].name.clone()),
            line: Some(test.line),
            server: pairing.server.target.name.clone(),
            revision: protocol.revision(),
            attempt: test
                .task
                .as_ref()
                .map(|task| without_secrets(task.blank_attempt(&Default::default()).into(), mask)),
            ..Case::default()
        }
    }
}

fn protocols_of(suite: &Suite, given: Protocol) -> (Vec<Protocol>, bool) {
    let mut protocols = if given == Protocol::Auto { suite.protocols.clone() } else { vec![given] };
    if protocols == [Protocol::All] {
        return (Revision::ALL.into_iter().rev().map(Protocol::Only).collect(), true);
    }
    let mut seen = std::collections::HashSet::new();
    protocols.retain(|protocol| seen.insert(*protocol));
    (protocols, false)
}

/// A variable has to be set only if a test that uses it is going to run.
fn look_up_variables(
    suite: &Suite,
    tests: &[usize],
    environment: &Environment,
    values: &mut Map<String, Value>,
) -> Vec<Mistake> {
    let mut running = tests.iter().map(|at| &suite.tests[*at]).filter(|test| test.skip.is_none()).peekable();
    let of_file = running.peek().map(|_| &suite.variables).into_iter().flatten();
    let unset = of_file.chain(running.flat_map(|test| &test.variables)).filter(|(name, _)| {
        environment.get(name).map(|value| values.insert(name.clone(), value.into())).is_none()
    });
    unset.map(|(name, line)| suite.source.mistake(*line, format!("the variable {name} is not set"))).collect()
}
