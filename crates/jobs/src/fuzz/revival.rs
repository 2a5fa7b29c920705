//! Keeping a tool on its success path when the ids that took it there are spent, or gone with their server.

use super::{
    aliases::{Aliases, sources_of},
    campaign::Campaign,
    rig::{Down, Step},
};

/// For one tool that has not succeeded.
const MAX_PROVIDERS: usize = 2;

impl Campaign<'_> {
    /// Another tool may have used up every id that is known, so this one gets a new one to itself.
    pub(super) async fn try_fresh_ids(&mut self, at: usize) -> Result<(), Down> {
        let subject = &self.subjects[at];
        let known_from = |step: &Step| self.pool.with_only(&step.made).for_tool(subject);
        let given = self.pool.with_only(&[]).for_tool(subject);
        let providers =
            self.subjects.iter().filter_map(|other| other.recipe.last().map(|last| (other, last)));
        let providers = providers.filter(|(_, last)| !subject.works && known_from(last) != given);
        let recipes: Vec<_> = providers.map(|(other, _)| other.recipe.clone()).take(MAX_PROVIDERS).collect();
        for recipe in recipes {
            let Some((steps, _)) = self.replay(&recipe).await? else { continue };
            let subject = &mut self.subjects[at];
            let known = self.pool.with_only(steps.last().map_or(&[], |step| &step.made)).for_tool(subject);
            for case in subject.generator.examples(&known) {
                if !self.subjects[at].works && self.subjects[at].tally.cases < self.options.cases {
                    self.make(at, &case).await?;
                }
            }
        }
        Ok(())
    }

    /// Notes how the call that has just succeeded came by its arguments.
    pub(super) fn keep_recipe(&mut self, at: usize) {
        let Some((last, earlier)) = self.rig.history.split_last() else { return };
        let subject = &mut self.subjects[at];
        subject.recipe = [sources_of(&last.arguments, earlier), vec![last.clone()]].concat();
        subject.life = self.rig.lives;
    }

    /// After a new start, makes the calls again that gave a tool its ids.
    pub(super) async fn revive(&mut self, at: usize) -> Result<(), Down> {
        let subject = &self.subjects[at];
        let Some((own, sources @ [_, ..])) = subject.recipe.split_last().filter(|_| !subject.is_done) else {
            return Ok(());
        };
        if self.rig.is_in_life(subject.life) {
            return Ok(());
        }
        let (own, sources) = (own.clone(), sources.to_vec());
        let replayed = self.replay(&sources).await?;
        let subject = &mut self.subjects[at];
        subject.life = self.rig.lives;
        subject.recipe.clear();
        if let Some((steps, aliases)) = replayed {
            let usual = aliases.apply(&own.arguments);
            subject.generator.rebase(&usual);
            subject.recipe = [steps, vec![Step { arguments: usual.clone(), ..own }]].concat();
            subject.usual = Some(usual);
        }
        Ok(())
    }

    /// The steps as they went this time, unless one failed.
    async fn replay(&mut self, steps: &[Step]) -> Result<Option<(Vec<Step>, Aliases)>, Down> {
        let (mut made, mut aliases) = (Vec::new(), Aliases::default());
        for step in steps {
            if self.rig.hangs >= self.options.max_hangs {
                return Ok(None);
            }
            let answer = self.rig.call(&step.tool, &aliases.apply(&step.arguments)).await?;
            let Some(now) =
                self.rig.history.last().filter(|_| answer.is_ok_and(|answer| answer.result.is_some()))
            else {
                return Ok(None);
            };
            aliases.learn(step, now);
            made.push(now.clone());
        }
        Ok(Some((made, aliases)))
    }
}
