//! A quick look at a running server, in steps that can be timed: one session, its lists, and how they differ from the lock.

use seatrial_report::{Report, ServerSummary};
use seatrial_rules::Finding;
use seatrial_wire::ListKind;

use super::{Contract, changes::changes, live::Live, model::Ignored};
use crate::{Protocol, Run, selection::Selected};

pub struct Glance<'a> {
    live: Live<'a>,
    locked: Option<&'a Contract>,
    protocol: Protocol,
    ignored: Ignored,
    now: Option<Contract>,
}

impl<'a> Glance<'a> {
    pub fn new(
        run: &'a Run,
        selected: &'a Selected,
        protocol: Protocol,
        locked: Option<&'a Contract>,
    ) -> Self {
        let (mut live, ignored) =
            (Live::new(run, selected), locked.into_iter().flat_map(|locked| &locked.ignored_resources));
        live.pristine = false;
        Self { live, locked, protocol, ignored: Ignored::new(ignored), now: None }
    }

    pub async fn connect(&mut self) -> Option<()> {
        let (is_free, locked) = (self.protocol == Protocol::Auto, self.locked.map(Contract::chosen_protocol));
        self.live.connect(locked.filter(|_| is_free).unwrap_or(self.protocol), is_free).await
    }

    /// Returns how many tools there are. The other lists are asked for only if there is a lock to hold them to.
    pub async fn list(&mut self) -> Option<usize> {
        let kinds = if self.locked.is_some() { &ListKind::ALL[..] } else { &[ListKind::Tools] };
        self.now = self.live.list_kinds(kinds, &self.ignored).await;
        let now = self.now.as_ref()?;
        self.live.summary.tested.extend(now.tested());
        Some(now.tools.len())
    }

    /// Only a locked revision that is newer than the one in use gets a session of its own, to be sure that it is gone.
    pub async fn compare(&mut self) -> Option<Vec<Finding>> {
        let (locked, now) = (self.locked?, self.now.as_mut()?);
        let spoken = *now.revisions.keys().next()?;
        let newer = locked
            .revisions
            .keys()
            .copied()
            .filter(|revision| *revision > spoken && self.protocol == Protocol::Auto);
        let newer: Vec<_> = newer.collect();
        if !newer.is_empty() {
            self.live.try_revisions(Protocol::Only(spoken), &newer, now).await?;
        }
        Some(changes(locked, now, &self.live.declined, &self.ignored))
    }

    /// Adds the findings that say why a step failed. Also returns the rules that the server broke in passing.
    pub async fn finish(mut self, report: &mut Report) -> (ServerSummary, Vec<String>) {
        self.live.finish().await;
        self.live.add_to(report);
        (self.live.summary, self.live.broken_rules)
    }
}
