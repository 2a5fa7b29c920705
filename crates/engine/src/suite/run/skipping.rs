//! The tests that cannot run on a lane's server, or must not.

use seatrial_client::Session;

use super::lane::Lane;

impl Lane<'_> {
    /// Without a session, its transport and revision may not be known yet.
    pub fn reason_to_skip(&self, at: usize, session: Option<&Session>) -> Option<String> {
        let (suite, target) = (self.unit.suite, &self.unit.pairing.server.target);
        let test = &suite.tests[at];
        let certain = target.transport.or(target.url.is_none().then(|| target.first_transport()));
        let transport = session.map(Session::transport).or(certain);
        let revision = session.map(Session::revision).or(self.unit.protocol.revision());
        let (own, of_file) = (&test.surroundings, &suite.surroundings);
        let lacks_a_fake = || {
            let pointed_at = self.unit.pairing.targets.pointed_at(at);
            let mut apis = own.upstreams.iter().chain(&of_file.upstreams);
            apis.any(|api| !suite.hands_over(api) && !pointed_at.contains(&api.name))
        };
        let why = match () {
            () if test.skip.is_some() => return test.skip.clone(),
            () if !test.only.allows(transport, revision) => &format!("it is only for {}", test.only.written),
            () if target.url.is_none() && !own.headers.is_empty() => {
                "it sets `headers`, which stdio does not have"
            }
            () if target.url.is_none() && test.all_steps().any(|step| step.extras().token.is_some()) => {
                "it sets `token`, which stdio does not have"
            }
            () if target.launch.is_some() => return None,
            () if target.in_memory.is_some()
                && (lacks_a_fake() || !own.env.is_empty() || !of_file.env.is_empty()) =>
            {
                "it needs `env` set, which a server in memory does not have"
            }
            () if lacks_a_fake() => "it fakes an `upstream`, but seatrial does not start this server",
            () if !own.env.is_empty() => "it sets `env`, but seatrial does not start this server",
            () if !of_file.env.is_empty() => "its file sets `env`, but seatrial does not start this server",
            () => return None,
        };
        Some(why.to_owned())
    }
}
