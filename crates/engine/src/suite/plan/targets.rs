//! A server as one suite, or one of its tests, wants it: with its variables, headers, files and fake APIs.

use std::collections::{BTreeSet, HashMap};

use seatrial_client::{Auth, Part, Target, Template};
use seatrial_shape::{spelling::suggestion, template::Scope};
use seatrial_wire::mask::Mask;
use serde_json::{Map, Value};

use crate::{
    config::{Changes, Environment, change},
    files::Mistake,
    suite::{Suite, model::Surroundings, upstream::Upstream},
};

/// Stands around a slot in a file's content, until the client's own template takes over.
const SLOT: char = '\u{10FFFD}';

#[derive(Debug)]
pub(in crate::suite) struct Targets {
    pub of_file: Target,
    /// By the test's place in the suite, for those with their own `env` or `files`.
    pub of_tests: HashMap<usize, Target>,
    /// All the headers of the tests that change some.
    pub headers: HashMap<usize, Guise>,
    /// The fake APIs to start. One that the server is pointed at, but the suite lacks, has no routes.
    pub upstreams: Vec<String>,
}

/// Who a test is to the server.
#[derive(Debug)]
pub(in crate::suite) struct Guise {
    headers: Vec<(String, Template)>,
    is_anonymous: bool,
}

impl Guise {
    pub fn on(&self, target: &Target) -> Target {
        let auth = Auth { is_anonymous: self.is_anonymous, ..target.auth.clone() };
        Target { headers: self.headers.clone(), auth, ..target.clone() }
    }
}

impl Targets {
    /// The fake APIs whose URLs are in the settings of this test's server.
    pub fn pointed_at(&self, test: usize) -> BTreeSet<String> {
        let target = self.of_tests.get(&test).unwrap_or(&self.of_file);
        let own_headers =
            self.headers.get(&test).into_iter().flat_map(|guise| &guise.headers).map(|(_, value)| value);
        let parts = target.templates().chain(own_headers).flat_map(|template| &template.0);
        parts
            .filter_map(|part| if let Part::Upstream(name) = part { Some(name.clone()) } else { None })
            .collect()
    }
}

pub(super) struct Fitter<'a> {
    pub suite: &'a Suite,
    pub environment: &'a Environment,
    /// What `{{env.NAME}}` can be in the chosen tests.
    pub variables: &'a Map<String, Value>,
    pub mask: &'a mut Mask,
}

impl Fitter<'_> {
    pub fn fit(&mut self, server: &Target, tests: &[usize]) -> Result<Targets, Vec<Mistake>> {
        let (suite, mut mistakes) = (self.suite, Vec::new());
        let mut of_file = Target { files: suite.usage.tmp.then(Vec::new), ..server.clone() };
        if let Some(launch) = &mut of_file.launch {
            // Otherwise a stray print sits in a buffer, and comes out during some other test or never.
            launch.inherited.insert(0, ("PYTHONUNBUFFERED".into(), "1".into()));
        }
        mistakes.extend(self.apply(&mut of_file, &suite.surroundings, &suite.surroundings.headers));
        let (mut of_tests, mut headers) = (HashMap::new(), HashMap::new());
        for (at, test) in
            tests.iter().map(|at| (*at, &suite.tests[*at])).filter(|(_, test)| test.skip.is_none())
        {
            let own = &test.surroundings;
            if !own.env.is_empty() || !own.files.is_empty() {
                let mut target = of_file.clone();
                mistakes.extend(self.apply(&mut target, own, &Vec::new()));
                of_tests.insert(at, target);
            }
            if !own.headers.is_empty() {
                let mut target = Target {
                    headers: of_file.headers.clone(),
                    auth: of_file.auth.clone(),
                    ..Target::default()
                };
                mistakes.extend(self.apply(&mut target, &Surroundings::default(), &own.headers));
                headers.insert(at, Guise { headers: target.headers, is_anonymous: target.auth.is_anonymous });
            }
        }
        let mut targets = Targets { of_file, of_tests, headers, upstreams: Vec::new() };
        let has_mistakes = !mistakes.is_empty();
        let mut upstreams: BTreeSet<_> = suite.upstreams().map(|api| api.name.clone()).collect();
        for (at, test) in
            tests.iter().map(|at| (*at, &suite.tests[*at])).filter(|(_, test)| test.skip.is_none())
        {
            let pointed_at = targets.pointed_at(at);
            // A test that changes `env` may be taking the file's fake away on purpose.
            let of_file = suite.surroundings.upstreams.iter().filter(|_| test.surroundings.env.is_empty());
            let unused = of_file
                .chain(&test.surroundings.upstreams)
                .filter(|api| !suite.hands_over(api) && !pointed_at.contains(&api.name));
            if server.launch.is_some() && !has_mistakes {
                mistakes.extend(unused.map(|api| self.unused_upstream(&server.name, api, &pointed_at)));
            }
            upstreams.extend(pointed_at);
        }
        targets.upstreams = upstreams.into_iter().collect();
        if mistakes.is_empty() { Ok(targets) } else { Err(mistakes) }
    }

    /// A server that is not pointed at the fake would talk to the real API.
    fn unused_upstream(&self, server: &str, api: &Upstream, pointed_at: &BTreeSet<String>) -> Mistake {
        let name = &api.name;
        let advice = match suggestion(name, pointed_at.iter().map(String::as_str)) {
            near if near.is_empty() => format!("; add, say, `env: {{API_URL: \"{{{{upstream.{name}}}}}\"}}`"),
            near => near,
        };
        let message = format!("nothing points the server `{server}` at the upstream `{name}`{advice}");
        self.suite.source.mistake(api.line, message)
    }

    fn apply(&mut self, target: &mut Target, own: &Surroundings, headers: &Changes) -> Vec<Mistake> {
        if !own.files.is_empty() {
            let scope = self.scope_of_slots();
            let files = target.files.get_or_insert_default();
            for (path, content) in &own.files {
                files.retain(|(earlier, _)| earlier != path);
                let text = content.as_ref().map(|content| content.fill_as_text(&scope).unwrap_or_default());
                files.push((path.clone(), text.as_deref().map(with_slots)));
            }
        }
        change(target, (&own.env, headers), self.environment, self.mask).err().unwrap_or_default()
    }

    fn scope_of_slots(&self) -> Scope<'static> {
        let mut scope = Scope::default();
        scope.set("env", self.variables.clone().into());
        scope.set("tmp", format!("{SLOT}{SLOT}").into());
        let slots = self.suite.usage.upstreams.iter().map(|name| (name, format!("{SLOT}{name}{SLOT}")));
        scope.set("upstream", slots.collect());
        scope
    }
}

fn with_slots(text: &str) -> Template {
    let parts = text.split(SLOT).enumerate().map(|(at, piece)| match piece {
        _ if at % 2 == 0 => Part::Text(piece.to_owned()),
        "" => Part::Tmp,
        name => Part::Upstream(name.to_owned()),
    });
    Template(parts.collect())
}
