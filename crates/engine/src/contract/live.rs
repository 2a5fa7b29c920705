//! Learning a running server's contract, and making its kept calls again.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::BoxFuture;
use seatrial_client::{
    Answer, CallOptions, Error, Host, ListingEnd, Offers, OpenOptions, Server, Session, Wanted,
};
use seatrial_report::{Event, Outcome, Report, ReportedFinding, ServerSummary};
use seatrial_rules::{Severity, catalogue as rule};
use seatrial_shape::{canonical, compare::quoted};
use seatrial_wire::{
    ListKind, Message, Revision,
    message::{Object, code},
    text,
};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    model::{Contract, Ignored, Items, Spoken},
    scrub::Scrubber,
};
use crate::{
    Protocol, Run,
    check::least_answer,
    diagnosis::Unopening,
    eras::{other_openings, restart_timeout},
    selection::Selected,
    suite::text_of,
    visit::{Aftermath, Visit},
};

/// Some servers add tools just after the handshake, and say so.
const MOST_LISTINGS: usize = 3;

/// What a kept call came to: its result, or why it has none to judge.
pub(super) type Replayed = Result<Value, String>;

/// One server for the length of a `lock` or a `diff`.
pub(super) struct Live<'a> {
    run: &'a Run,
    selected: &'a Selected,
    server: Server,
    host: Arc<Listening>,
    visit: Option<Visit<'a>>,
    /// Once it has started.
    restart_timeout: Option<Duration>,
    /// As in [`OpenOptions`].
    pub pristine: bool,
    pub summary: ServerSummary,
    /// Those that say why something could not be learned.
    findings: Vec<ReportedFinding>,
    remarks: Vec<String>,
    /// Why each revision that was tried in vain is not spoken.
    pub declined: BTreeMap<Revision, String>,
    /// The rules that it broke in passing, which is for `check` to judge.
    pub broken_rules: Vec<String>,
}

impl<'a> Live<'a> {
    pub fn new(run: &'a Run, selected: &'a Selected) -> Self {
        Self {
            run,
            selected,
            server: run.client.server(selected.target.clone()),
            host: Arc::default(),
            visit: None,
            restart_timeout: None,
            pristine: true,
            summary: ServerSummary { outcome: Outcome::Passed, ..selected.summary(&run.mask) },
            findings: Vec::new(),
            remarks: Vec::new(),
            declined: BTreeMap::new(),
            broken_rules: Vec::new(),
        }
    }

    async fn open(&mut self, wanted: Wanted) -> Result<Visit<'a>, (Aftermath, Error)> {
        let (started, host) = (Instant::now(), self.host.clone());
        let options = OpenOptions {
            wanted,
            host,
            pristine: self.pristine,
            start_timeout: self.restart_timeout,
            ..OpenOptions::default()
        };
        let visit = Visit::open_with(self.run, self.selected, &self.server, options).await?;
        self.restart_timeout.get_or_insert(restart_timeout(started.elapsed(), &self.server));
        Ok(visit)
    }

    fn fail(&mut self, aftermath: Aftermath) {
        let outcome =
            if aftermath.outcome == Outcome::NoVerdict { Outcome::NoVerdict } else { Outcome::Failed };
        self.summary.outcome = self.summary.outcome.max(outcome);
        self.findings
            .extend(aftermath.findings.into_iter().filter(|finding| finding.severity > Severity::Note));
    }

    async fn close(&mut self, error: Option<&Error>) {
        let Some(visit) = self.visit.take() else { return };
        let aftermath = visit.close(error).await;
        match error {
            Some(_) => self.fail(aftermath),
            None => {
                let errors =
                    aftermath.findings.into_iter().filter(|finding| finding.severity == Severity::Error);
                self.broken_rules.extend(errors.map(|finding| finding.rule));
            }
        }
    }

    /// All that one session shows, which stays open. `None` unless that is all of it.
    pub async fn list(
        &mut self,
        protocol: Protocol,
        may_fall_back: bool,
        ignored: &Ignored,
    ) -> Option<Contract> {
        self.connect(protocol, may_fall_back).await?;
        self.list_kinds(&ListKind::ALL, ignored).await
    }

    /// With `may_fall_back`, a revision that is declined gives way to the newest.
    pub async fn connect(&mut self, protocol: Protocol, may_fall_back: bool) -> Option<()> {
        let opened = match (self.open(protocol.first()).await, protocol.revision()) {
            (Err((_, error)), Some(revision))
                if may_fall_back && Unopening::of(&error.failure) == Unopening::Declined =>
            {
                self.declined.insert(revision, error.to_string());
                self.open(Wanted::Newest).await
            }
            (opened, _) => opened,
        };
        let visit = opened.map_err(|(aftermath, _)| self.fail(aftermath)).ok()?;
        let session = &visit.session;
        (self.summary.transport, self.summary.revisions) =
            (Some(session.transport()), vec![session.revision()]);
        self.summary.implementation =
            session.hello().implementation().map(|own| self.run.mask.text(&own).into_owned());
        self.visit = Some(visit);
        Some(())
    }

    pub async fn list_kinds(&mut self, kinds: &[ListKind], ignored: &Ignored) -> Option<Contract> {
        let visit = self.visit.take()?;
        let (session, hello) = (&visit.session, visit.session.hello());
        let scrubber = Scrubber::new(&self.run.mask, self.selected, session);
        let mut contract = Contract {
            revisions: [(session.revision(), spoken(session, &scrubber))].into(),
            instructions: scrubber.text(hello.instructions.as_str().unwrap_or_default()),
            ..Contract::default()
        };
        let listed = self.list_all(session, &scrubber, (kinds, ignored), &mut contract).await;
        self.visit = Some(visit);
        match listed {
            Ok(None) => return Some(contract),
            Ok(Some((kind, problem))) => {
                let finding =
                    rule::LIST_INCOMPLETE.finding(format!("{} is not complete: {problem}", kind.method()));
                let finding = [finding.about(kind.method())];
                self.findings.extend(self.run.publish(self.selected, finding));
                self.summary.outcome = Outcome::Failed;
            }
            Err(error) => self.close(Some(&error)).await,
        }
        None
    }

    /// Returns the list that is not whole, and why.
    async fn list_all(
        &mut self,
        session: &Session,
        scrubber: &Scrubber<'_>,
        (kinds, ignored): (&[ListKind], &Ignored),
        contract: &mut Contract,
    ) -> Result<Option<(ListKind, String)>, Error> {
        for _ in 0..MOST_LISTINGS {
            self.host.has_changed.store(false, Relaxed);
            self.remarks.clear();
            for kind in
                kinds.iter().copied().filter(|kind| session.offers(*kind) && !ignored.covers_all(*kind))
            {
                (self.run.listener)(Event::Step {
                    server: &self.summary.name,
                    revision: session.revision(),
                    name: kind.method(),
                });
                let (mut items, mut pages) = (Items::new(), 0);
                let keep = |page: &[Value], _: &_| {
                    pages += 1;
                    let named = page.iter().filter_map(|item| scrubber.item(kind, item));
                    named
                        .filter(|(name, _)| !ignored.covers(kind, name))
                        .for_each(|item| self.keep(kind, &mut items, item));
                };
                match session.each_page(kind, keep).await? {
                    ListingEnd::Refused(reply)
                        if pages == 0
                            && kind != ListKind::Tools
                            && reply.message().error_code() == Some(code::METHOD_NOT_FOUND) => {}
                    end if end.problem().is_some() => {
                        return Ok(end.problem().map(|problem| (kind, problem)));
                    }
                    _ => *contract.items_mut(kind) = items,
                }
            }
            if !self.host.has_changed.load(Relaxed) {
                break;
            }
        }
        Ok(None)
    }

    /// Of two with one name, the same is kept in whichever order they come.
    fn keep(&mut self, kind: ListKind, items: &mut Items, (name, item): (String, Object)) {
        let text = |item: &Object| canonical::text(&item.clone().into());
        if let Some(known) = items.get(&name) {
            if *known != item && self.remarks.is_empty() {
                self.remarks.push(format!(
                    "the {} {} is listed twice, and only one of its definitions counts",
                    kind.noun(),
                    quoted(&name)
                ));
            }
            if text(known) <= text(&item) {
                return;
            }
        }
        items.insert(name, item);
    }

    /// After a call that crashed or hung the server, the next gets a new start.
    pub async fn replay(&mut self, revision: Revision, tool: &str, arguments: &Object) -> Replayed {
        if self.visit.is_none() {
            let opened = self.open(Wanted::Exactly(revision)).await;
            self.visit = opened.map_err(|(aftermath, _)| self.fail(aftermath)).ok();
        }
        let session = &self.visit.as_ref().ok_or("the server did not start again")?.session;
        (self.run.listener)(Event::Step { server: &self.summary.name, revision, name: tool });
        self.host.was_asked.store(false, Relaxed);
        match session.call_tool(tool, arguments.clone().into(), &CallOptions::default()).await {
            Ok(_) if self.host.was_asked.load(Relaxed) => {
                Err("it asked for input, which a replay does not give".into())
            }
            Ok(reply) if reply.is_failure() => {
                let said =
                    reply.message().describe_error().or_else(|| text_of(reply.result())).unwrap_or_default();
                Err(text::clip(&said, 300).into_owned())
            }
            Ok(reply) => Ok(reply.result().clone()),
            Err(error) => {
                self.close(Some(&error)).await;
                Err(error.to_string())
            }
        }
    }

    /// Adds the other revisions that `protocol` stands for, and those of `expected` that it still speaks.
    pub async fn try_revisions(
        &mut self,
        protocol: Protocol,
        expected: &[Revision],
        contract: &mut Contract,
    ) -> Option<()> {
        self.close(None).await;
        let first = *contract.revisions.keys().next()?;
        let expected = expected.iter().rev().map(|revision| Wanted::Exactly(*revision));
        for wanted in other_openings(first, protocol).into_iter().chain(expected) {
            let exact = if let Wanted::Exactly(revision) = wanted { Some(revision) } else { None };
            if exact.is_some_and(|revision| {
                contract.revisions.contains_key(&revision) || self.declined.contains_key(&revision)
            }) {
                continue;
            }
            match self.open(wanted).await {
                Ok(visit) => {
                    let scrubber = Scrubber::new(&self.run.mask, self.selected, &visit.session);
                    contract.revisions.insert(visit.session.revision(), spoken(&visit.session, &scrubber));
                    self.visit = Some(visit);
                    self.close(None).await;
                }
                Err((aftermath, error)) if Unopening::of(&error.failure) == Unopening::Inconclusive => {
                    self.fail(aftermath);
                    return None;
                }
                Err((_, error)) => {
                    let is_meant = |revision: &Revision| {
                        exact.map_or(!revision.is_stateless(), |exact| exact == *revision)
                    };
                    self.declined.extend(
                        Revision::ALL
                            .into_iter()
                            .filter(is_meant)
                            .map(|revision| (revision, error.to_string())),
                    );
                }
            }
        }
        self.summary.revisions = contract.revisions.keys().rev().copied().collect();
        Some(())
    }

    /// Whether the last call crashed or hung it.
    pub fn is_down(&self) -> bool {
        self.visit.is_none()
    }

    /// Everything but its summary.
    pub fn add_to(&mut self, report: &mut Report) {
        report.findings.append(&mut self.findings);
        self.remarks
            .iter()
            .for_each(|remark| report.remark_on(&self.summary.name, &self.run.mask.text(remark)));
    }

    pub async fn finish(&mut self) {
        self.close(None).await;
        self.broken_rules.sort();
        self.broken_rules.dedup();
        if !self.broken_rules.is_empty() && self.findings.is_empty() {
            let (rules, check) =
                (self.broken_rules.join(", "), self.selected.command_line(&["check"], None, &self.run.mask));
            self.remarks.push(format!("apart from its contract, it breaks {rules}; see: {check}"));
        }
    }
}

fn spoken(session: &Session, scrubber: &Scrubber<'_>) -> Spoken {
    Spoken {
        capabilities: session
            .hello()
            .capabilities
            .as_object()
            .map(|all| scrubber.members(all))
            .unwrap_or_default(),
    }
}

/// Some servers list a tool only for a client that can be asked things. It declares no roots, since they change what tools do.
#[derive(Default)]
struct Listening {
    has_changed: AtomicBool,
    was_asked: AtomicBool,
}

impl Host for Listening {
    fn offers(&self) -> Offers {
        Offers { sampling: true, elicitation: true, roots: false }
    }

    fn answer<'a>(&'a self, method: &'a str, _params: &'a Value) -> BoxFuture<'a, Answer> {
        self.was_asked.store(true, Relaxed);
        Box::pin(std::future::ready(Ok(least_answer(method))))
    }

    fn notified(&self, notification: Message<'_>) {
        self.has_changed.fetch_or(notification.method().ends_with("/list_changed"), Relaxed);
    }
}
