//! The arguments that a suite gives its tools.

use seatrial_shape::template::{Scope, Template};
use serde_json::{Map, Value};

use super::{
    Suite,
    model::{Action, Erring},
};

impl Suite {
    /// Each call's tool, with those of its arguments that use no variable but `{{tmp}}`, which is left as it is.
    pub fn calls(&self) -> Vec<(String, Value)> {
        let mut scope = Scope::default();
        scope.set("tmp", "{{tmp}}".into());
        let steps =
            self.setup.iter().chain(self.tests.iter().flat_map(|test| test.setup.iter().chain(&test.steps)));
        let call = |action: &Action| {
            let Action::Call { tool, arguments: Template::Map(members) } = action else { return None };
            let fixed = members
                .iter()
                .filter_map(|(name, value)| Some((name.fixed()?.to_owned(), value.fill(&scope).ok()?)));
            Some((tool.fixed()?.to_owned(), fixed.collect::<Map<_, _>>().into()))
        };
        // Arguments that a tool is meant to refuse may be just those that would do harm.
        let steps =
            steps.filter(|step| step.expectations().all(|expect| matches!(expect.error, Erring::Never)));
        steps.filter_map(|step| call(&step.action)).collect()
    }
}
