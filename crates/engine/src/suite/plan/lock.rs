//! Which entry of the lockfile each server's results are held to.

use std::{collections::HashMap, sync::Arc};

use super::Plan;
use crate::{
    contract::{Guard, Lockfile},
    files::Mistake,
    suite::model::ServerChoice,
};

impl Plan {
    /// A server that stands in for those that a suite names is held to the entry of the first that has one.
    pub fn hold_to(&mut self, lockfile: &Lockfile) {
        let is_alone =
            self.pairings.windows(2).all(|two| two[0].server.target.name == two[1].server.target.name);
        let mut guards = HashMap::new();
        for pairing in &mut self.pairings {
            let name = pairing.server.target.name.as_str();
            let named: Vec<_> =
                self.suites[pairing.suite].servers.iter().filter_map(ServerChoice::name).collect();
            let replaced = named.iter().copied().filter(|_| !named.contains(&name));
            let exact =
                [name].into_iter().chain(replaced).find(|entry| lockfile.servers.contains_key(*entry));
            match exact.or_else(|| lockfile.entry_for(name, is_alone).ok()) {
                Some(entry) => {
                    let guard = guards
                        .entry(entry.to_owned())
                        .or_insert_with(|| Arc::new(Guard::new(&lockfile.servers[entry])));
                    pairing.guard = guard.clone();
                }
                None => {
                    let remark =
                        format!("there is no entry for `{name}`, so its results are not held to the lock");
                    let remark = Mistake::at(lockfile.path.display().to_string(), remark);
                    self.remarks.extend(Some(remark).filter(|remark| !self.remarks.contains(remark)));
                }
            }
        }
        self.lockfile = Some(lockfile.path.clone());
    }
}
