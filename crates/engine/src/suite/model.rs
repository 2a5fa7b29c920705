//! A suite whose every word has been checked.

use std::{collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use seatrial_client::{Interests, OddToken, Offers};
use seatrial_shape::{
    matcher::Matcher,
    query::Query,
    template::{Template, Text},
};
use seatrial_wire::{ListKind, Revision, Transport};

use super::{task::Task, upstream::Upstream};
use crate::{
    Protocol,
    config::{Changes, Definition},
    files::{Mistake, Source},
};

#[derive(Debug)]
pub struct Suite {
    /// Its path, with `/` on every system.
    pub name: String,
    /// Worth saying, but no reason to stop.
    pub remarks: Vec<Mistake>,
    pub(super) source: Source,
    pub(super) servers: Vec<ServerChoice>,
    pub(super) protocols: Vec<Protocol>,
    pub(super) is_isolated: bool,
    pub(super) is_concurrent: bool,
    pub(super) surroundings: Surroundings,
    /// These two run once for each start of a server.
    pub(super) setup: Vec<Step>,
    pub(super) teardown: Vec<Step>,
    pub(super) tests: Vec<Test>,
    pub(super) usage: Usage,
    /// Our own variables that are used outside any test, with their lines.
    pub(super) variables: Vec<(String, usize)>,
}

#[derive(Debug)]
pub(super) enum ServerChoice {
    Named { name: String, line: usize },
    Written { name: Option<String>, definition: Box<Definition> },
}

impl ServerChoice {
    pub fn name(&self) -> Option<&str> {
        if let Self::Named { name, .. } = self { Some(name) } else { None }
    }
}

/// What the whole file refers to.
#[derive(Debug, Default)]
pub(super) struct Usage {
    pub tmp: bool,
    pub upstreams: HashSet<String>,
    pub tools: HashSet<String>,
    /// The values under keys such as `password`.
    pub secrets: Vec<serde_json::Value>,
}

/// What a server finds around it.
#[derive(Debug, Default)]
pub(super) struct Surroundings {
    pub env: Changes,
    pub headers: Changes,
    /// `None` is a folder.
    pub files: Vec<(PathBuf, Option<Template>)>,
    pub upstreams: Vec<Upstream>,
    pub roots: Option<Vec<Text>>,
}

#[derive(Debug)]
pub(super) struct Test {
    pub name: String,
    pub line: usize,
    pub tags: Vec<String>,
    /// Under load.
    pub weight: usize,
    /// These two hold the reason.
    pub skip: Option<String>,
    pub expect_failure: Option<String>,
    pub only: Only,
    /// For its setup and steps together.
    pub timeout: Option<Duration>,
    pub surroundings: Surroundings,
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
    pub teardown: Vec<Step>,
    pub variables: Vec<(String, usize)>,
    /// What a model does between its setup and its steps.
    pub task: Option<Box<Task>>,
}

/// An empty list allows all.
#[derive(Debug, Default)]
pub(super) struct Only {
    pub transports: Vec<Transport>,
    pub revisions: Vec<Revision>,
    pub written: String,
}

#[derive(Debug)]
pub(super) struct Step {
    pub line: usize,
    pub name: Option<String>,
    pub action: Action,
    /// Of every reply.
    pub expect: Expectation,
    pub save: Vec<Saving>,
    pub timeout: Option<Duration>,
    pub answers: Answers,
    /// The saved values that it uses.
    pub needs: Vec<String>,
    /// Most steps have none.
    pub extras: Option<Box<Extras>>,
}

#[derive(Debug)]
pub(super) struct Saving {
    pub name: String,
    pub line: usize,
    pub query: Query,
}

#[derive(Debug, Default)]
pub(super) struct Extras {
    pub repetition: Option<Repetition>,
    pub concurrency: usize,
    pub expect_some: Option<Expectation>,
    pub expect_last: Option<Expectation>,
    pub retry: Option<Retry>,
    pub cancel_after: Option<Trigger>,
    /// With its line.
    pub wait_for: Vec<(usize, Change)>,
    pub log_level: Option<String>,
    pub as_task: bool,
    pub token: Option<Token>,
}

/// What a step sends in place of the usual token.
#[derive(Clone, Debug)]
pub(super) enum Token {
    None,
    Invalid,
    Odd(OddToken),
}

#[derive(Debug)]
pub(super) enum Action {
    Call { tool: Text, arguments: Template },
    List(ListKind),
    Read(Text),
    Prompt { name: Text, arguments: Template },
    Complete(Box<Completion>),
    Send { method: Text, params: Template },
}

#[derive(Debug)]
pub(super) struct Completion {
    pub is_of_prompt: bool,
    /// The prompt's name, or the resource template.
    pub owner: Text,
    pub argument: Text,
    pub value: Text,
    pub context: Option<Template>,
}

#[derive(Debug)]
pub(super) enum Repetition {
    Times(Template),
    Each(Template),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Retry {
    pub patience: Duration,
    pub pause: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Trigger {
    Time(Duration),
    Progress,
}

#[derive(Debug)]
pub(super) enum Change {
    List(ListKind),
    Resource(Text),
}

impl Change {
    pub fn add_to(&self, interests: &mut Interests, uri: &str) {
        match self {
            Self::List(ListKind::Tools) => interests.tools = true,
            Self::List(ListKind::Prompts) => interests.prompts = true,
            Self::List(_) => interests.resources = true,
            Self::Resource(_) => interests.uris.push(uri.to_owned()),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Expectation {
    pub line: usize,
    pub error: Erring,
    pub fields: Vec<(Field, Matcher)>,
}

/// Whether a reply is to be an error.
#[derive(Debug, Default)]
pub(super) enum Erring {
    #[default]
    Never,
    Either,
    /// With a matcher for the message.
    Must(Option<Box<Matcher>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Text,
    Json,
    Result,
    Error,
    Code,
    HttpStatus,
    Names,
    Uris,
    Notifications,
    Progress,
    Logs,
    Requests,
    Upstream,
    Duration,
}

impl Field {
    pub const ALL: [(&str, Self); 14] = [
        ("text", Self::Text),
        ("json", Self::Json),
        ("result", Self::Result),
        ("error", Self::Error),
        ("code", Self::Code),
        ("http_status", Self::HttpStatus),
        ("names", Self::Names),
        ("uris", Self::Uris),
        ("notifications", Self::Notifications),
        ("progress", Self::Progress),
        ("logs", Self::Logs),
        ("requests", Self::Requests),
        ("upstream", Self::Upstream),
        ("duration", Self::Duration),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(known, _)| *known == name).map(|(_, field)| field)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    /// Whether it is about what happens beside the reply.
    pub fn is_overheard(self) -> bool {
        matches!(self, Self::Notifications | Self::Progress | Self::Logs | Self::Requests | Self::Upstream)
    }
}

/// Each list is used in order, and its last answer for every later question.
#[derive(Clone, Debug, Default)]
pub(super) struct Answers {
    pub sampling: Option<Arc<[Sampled]>>,
    pub elicitation: Option<Arc<[Elicited]>>,
}

#[derive(Debug)]
pub(super) enum Sampled {
    Text(Template),
    /// Members of the result, in place of the usual ones.
    Result(Template),
}

#[derive(Debug)]
pub(super) struct Elicited {
    pub action: &'static str,
    pub content: Option<Template>,
}

impl Step {
    pub fn extras(&self) -> &Extras {
        static NONE: std::sync::LazyLock<Extras> = std::sync::LazyLock::new(Extras::default);
        self.extras.as_deref().unwrap_or(&NONE)
    }

    pub fn expectations(&self) -> impl Iterator<Item = &Expectation> {
        [&self.expect].into_iter().chain(&self.extras().expect_some).chain(&self.extras().expect_last)
    }

    /// The parts of the outcome that it names. A JSONPath that begins with no name may reach any.
    pub fn fields(&self) -> Vec<Field> {
        let mut fields: Vec<_> =
            self.expectations().flat_map(|all| &all.fields).map(|(field, _)| *field).collect();
        for saving in &self.save {
            match saving.query.first_name().and_then(|name| Field::named(&name)) {
                Some(field) => fields.push(field),
                None => fields.extend([Field::Text, Field::Json, Field::Names]),
            }
        }
        fields
    }

    /// Whether it needs to be the only thing going on in its session.
    pub fn needs_quiet(&self) -> bool {
        let extras = self.extras();
        self.answers.sampling.is_some()
            || self.answers.elicitation.is_some()
            || extras.cancel_after.is_some()
            || extras.token.is_some()
            || !extras.wait_for.is_empty()
            || self.fields().into_iter().any(Field::is_overheard)
    }
}

impl Test {
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(&self.steps).chain(&self.teardown)
    }

    /// A server reads these as it starts.
    pub fn needs_own_server(&self) -> bool {
        let own = &self.surroundings;
        !own.env.is_empty() || !own.files.is_empty() || own.roots.is_some()
    }

    pub fn changes_credentials(&self) -> bool {
        !self.surroundings.env.is_empty() || !self.surroundings.headers.is_empty()
    }

    pub fn can_run_beside_others(&self) -> bool {
        let own = &self.surroundings;
        !self.needs_own_server()
            && own.headers.is_empty()
            && own.upstreams.is_empty()
            && self.teardown.is_empty()
            && self.expect_failure.is_none()
            && !self.all_steps().any(|step| step.needs_quiet() || step.fields().contains(&Field::Duration))
    }
}

impl Only {
    /// What is not known yet is allowed.
    pub fn allows(&self, transport: Option<Transport>, revision: Option<Revision>) -> bool {
        transport.is_none_or(|transport| self.transports.is_empty() || self.transports.contains(&transport))
            && revision.is_none_or(|revision| self.revisions.is_empty() || self.revisions.contains(&revision))
    }
}

impl Suite {
    /// What a server is told that we can do: what its test has answers for, or all tests if they share it.
    pub(super) fn offers(&self, own: Option<&Test>) -> Offers {
        let tests = own.map_or(self.tests.as_slice(), std::slice::from_ref);
        let steps = || tests.iter().flat_map(Test::all_steps).chain(&self.setup).chain(&self.teardown);
        let of_tasks = || tests.iter().flat_map(|test| &test.task).map(|task| &task.answers);
        let answers = || steps().map(|step| &step.answers).chain(of_tasks());
        Offers {
            sampling: answers().any(|answers| answers.sampling.is_some()),
            elicitation: answers().any(|answers| answers.elicitation.is_some()),
            roots: self.surroundings.roots.is_some()
                || own.is_some_and(|test| test.surroundings.roots.is_some()),
        }
    }

    pub(super) fn upstreams(&self) -> impl Iterator<Item = &Upstream> {
        self.surroundings
            .upstreams
            .iter()
            .chain(self.tests.iter().flat_map(|test| &test.surroundings.upstreams))
    }

    /// Whether a step or a file can give the server this fake's URL.
    pub(super) fn hands_over(&self, api: &Upstream) -> bool {
        self.usage.upstreams.contains(&api.name)
    }

    /// Whether each test has a server to itself.
    pub fn is_isolated(&self) -> bool {
        self.is_isolated
    }

    pub fn names_servers(&self) -> bool {
        !self.servers.is_empty()
    }

    /// A suite that names no server is for any.
    pub fn is_for(&self, server: &str) -> bool {
        !self.names_servers() || self.servers.iter().any(|choice| choice.name() == Some(server))
    }

    pub fn ends_skipped(&self) -> bool {
        self.tests.last().is_some_and(|test| test.skip.is_some())
    }

    pub fn unknown_servers(&self, known: Vec<&str>) -> Vec<Mistake> {
        let unknown = self.servers.iter().filter_map(|choice| match choice {
            ServerChoice::Named { name, line } if !known.contains(&name.as_str()) => Some((name, *line)),
            _ => None,
        });
        let near = |name| seatrial_shape::spelling::suggestion(name, known.iter().copied());
        unknown
            .map(|(name, line)| {
                self.source.mistake(line, format!("the config has no server `{name}`{}", near(name)))
            })
            .collect()
    }

    pub fn tags(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().filter(|test| test.skip.is_none()).flat_map(|test| &test.tags).map(String::as_str)
    }

    pub fn path(&self) -> &std::path::Path {
        &self.source.path
    }
}
