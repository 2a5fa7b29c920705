//! Keeping one session open with the server that the page has chosen, and knowing what it offers.

use std::{cell::Cell, collections::HashSet, rc::Rc, sync::Arc, time::Duration};

use seatrial_client::{Error, Failure, Interests, OpenOptions, Session, Wanted};
use seatrial_engine::{
    Protocol,
    diagnosis::{Stage, diagnose},
};
use seatrial_rules::{
    Findings,
    lints::{LintOptions, Linter},
};
use seatrial_wire::ListKind;
use serde_json::{Value, json};
use tokio::{task::yield_now, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{Bench, host::Person, news::Status, timeline::Watch};

const LOOK_FOR_END: Duration = Duration::from_millis(100);
/// A server may tell of changes without end.
const LEAST_BETWEEN_LISTINGS: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug)]
pub(super) struct Wish {
    pub server: usize,
    pub protocol: Protocol,
    pub is_paused: bool,
}

pub(super) struct Open {
    pub session: Session,
    pub person: Arc<Person>,
    /// Whatever uses the session gives it up at this.
    pub closing: CancellationToken,
    /// How many are under way.
    pub calls: Cell<usize>,
}

/// Each new wish, even for the same server, closes the session and opens another.
pub(super) async fn keep(bench: Rc<Bench>) {
    let mut wishes = bench.wish.subscribe();
    while !bench.project.servers.is_empty() {
        let wish = *wishes.borrow_and_update();
        bench.news.change(|state| {
            (state.server, state.protocol, state.login) = (wish.server, wish.protocol.word(), None);
            (state.status, state.trouble) =
                (if wish.is_paused { Status::Paused } else { Status::Connecting }, Vec::new());
        });
        let (client, closing) = (bench.run.client.branch(), CancellationToken::new());
        let held = async {
            if !wish.is_paused {
                Box::pin(hold(&bench, &client, wish, &closing)).await;
            }
        };
        let replaced = async {
            let _ = wishes.changed().await;
            closing.cancel();
        };
        // The inspector may end at any point of this, and its servers are to be waited for then.
        let _closed = bench.run.client.vouch_for(&client);
        tokio::join!(held, replaced);
        client.close_all().await;
    }
}

async fn hold(bench: &Bench, client: &Arc<seatrial_client::Client>, wish: Wish, closing: &CancellationToken) {
    let (selected, person) = (&bench.project.servers[wish.server], Arc::new(Person::new(&bench.news)));
    let mut target = selected.target.clone();
    target.auth.may_log_in = true;
    let options = OpenOptions {
        wanted: wish.protocol.first(),
        host: person.clone(),
        log_level: Some("debug".into()),
        observer: Some(Arc::new(Watch(bench.news.clone()))),
        ..OpenOptions::default()
    };
    bench.catalogue.take();
    bench.news.change(|state| {
        (state.findings, state.lints) = <(Findings, Findings)>::default();
        state.catalogue += 1;
    });
    let (error, ending, stage) = match closing.run_until_cancelled(client.server(target).open(&options)).await
    {
        None => return,
        Some(Err(unopened)) => {
            (unopened.error, unopened.ending, Stage::Opening { exact: options.wanted != Wanted::Newest })
        }
        Some(Ok(session)) => {
            let open =
                Rc::new(Open { session, person, closing: closing.child_token(), calls: Cell::default() });
            bench.open.replace(Some(open.clone()));
            let error = open.closing.run_until_cancelled(follow(bench, &open)).await;
            bench.open.take();
            open.closing.cancel();
            while Rc::strong_count(&open) > 1 {
                yield_now().await;
            }
            let Some((open, error)) = Rc::into_inner(open).zip(error) else { return };
            (error, open.session.close().await, Stage::Session)
        }
    };
    bench.news.change(|state| {
        let mut seen = state.findings.clone();
        seen.retain(|finding| stage != Stage::Session && finding.severity == seatrial_rules::Severity::Error);
        diagnose(&error, &ending, stage, &mut seen);
        (state.status, state.trouble, state.login) =
            (Status::Failed, bench.run.publish(selected, seen), None);
    });
}

/// Returns once the server has gone.
async fn follow(bench: &Bench, Open { session, person, .. }: &Open) -> Error {
    let tells = |kind: ListKind| session.hello().capabilities[kind.capability()]["listChanged"] == true;
    let interests = Interests {
        tools: tells(ListKind::Tools),
        prompts: tells(ListKind::Prompts),
        resources: tells(ListKind::Resources),
        uris: Vec::new(),
    };
    let subscribed = async {
        let is_wanted = session.revision().is_stateless() && ListKind::ALL.into_iter().any(tells);
        if is_wanted && let Ok(mut subscription) = session.subscribe(interests).await {
            while subscription.next().await.is_some() {
                person.lists_changed.notify_one();
            }
        }
    };
    let listed = async {
        loop {
            list(bench, session).await;
            sleep(LEAST_BETWEEN_LISTINGS).await;
            person.lists_changed.notified().await;
        }
    };
    let ended = async {
        while !session.has_ended() {
            sleep(LOOK_FOR_END).await;
        }
    };
    tokio::select! {
        _ = async { tokio::join!(subscribed, listed) } => {}
        () = ended => {}
    }
    Failure::Gone.into()
}

async fn list(bench: &Bench, session: &Session) {
    let (hello, options) = (session.hello(), LintOptions::default());
    let (mut linter, mut problems) = (Linter::new(&options, session.revision()), Vec::new());
    let mut catalogue = json!({
        "implementation": hello.implementation(), "instructions": hello.instructions, "capabilities": hello.capabilities,
        "revision": session.revision(), "transport": session.transport().to_string(),
    });
    // Set aside, to be told from what the traffic's rules find in this listing.
    let (mut earlier, mut changed) = (Findings::default(), HashSet::new());
    bench.news.change(|state| earlier = std::mem::take(&mut state.findings));
    for kind in ListKind::ALL {
        let mut items = Vec::new();
        if session.offers(kind) {
            let keep = |page: &[Value], _: &_| {
                items.extend(page.iter().filter(|item| item[kind.identity()].is_string()).cloned())
            };
            let problem = session
                .each_page(kind, keep)
                .await
                .map_or_else(|error| Some(error.to_string()), |end| end.problem());
            problems.extend(
                problem.map(|problem| format!("{}: {}", kind.method(), bench.run.mask.text(&problem))),
            );
        }
        items.iter().filter(|_| kind == ListKind::Tools).for_each(|tool| linter.tool(tool));
        changed.extend(outdated(&bench.catalogue.borrow()[kind.key()], &items, kind));
        catalogue[kind.key()] = items.into();
    }
    let earlier = earlier.iter().cloned().filter_map(|mut finding| {
        let is_general = finding.subjects.is_empty();
        finding.subjects.retain(|subject| !changed.contains(subject));
        (is_general || !finding.subjects.is_empty()).then_some(finding)
    });
    let (findings, tokens) = linter.finish();
    (catalogue["tokens"], catalogue["problems"]) = (json!(tokens.by_tool), problems.into());
    bench.catalogue.replace(catalogue);
    bench.news.change(|state| {
        state.lints = findings;
        state.findings.extend(earlier);
        (state.status, state.catalogue) = (Status::Open, state.catalogue + 1);
    });
}

/// The names of the `old` items that have changed or gone.
fn outdated(old: &Value, new: &[Value], kind: ListKind) -> Vec<String> {
    let new: HashSet<_> = new.iter().collect();
    let old = old.as_array().into_iter().flatten().filter(|item| !new.contains(item));
    old.filter_map(|item| Some(item[kind.identity()].as_str()?.to_owned())).collect()
}

impl Bench {
    /// Does `work`, which starts the server itself. One that cannot run twice is stopped meanwhile.
    pub(super) async fn beside_session<T>(&self, work: impl AsyncFnOnce(seatrial_engine::Run) -> T) -> T {
        let target = &self.project.servers[self.wish.borrow().server].target;
        let is_single = target.launch.is_some() && !target.allows_copies();
        let _turn = if is_single { Some(self.beside.lock().await) } else { None };
        let pause = is_single.then(|| Pause::begin(self));
        while pause.is_some()
            && self.wish.borrow().is_paused
            && self.news.read(|state| state.status != Status::Paused)
        {
            sleep(LOOK_FOR_END).await;
        }
        let run = seatrial_engine::Run {
            client: self.run.client.branch(),
            listener: Arc::new(|_| {}),
            ..self.run.clone()
        };
        let (client, _closed) = (run.client.clone(), self.run.client.vouch_for(&run.client));
        let done = work(run).await;
        client.close_all().await;
        done
    }
}

struct Pause<'a>(&'a Bench);

impl<'a> Pause<'a> {
    fn begin(bench: &'a Bench) -> Self {
        bench.wish.send_modify(|wish| wish.is_paused = true);
        Self(bench)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.wish.send_if_modified(|wish| std::mem::take(&mut wish.is_paused));
    }
}
