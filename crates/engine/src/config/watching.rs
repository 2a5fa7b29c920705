//! `health` and `alerts`: how servers are probed, and who is told.

use std::{path::PathBuf, time::Duration};

use seatrial_wire::mask::Mask;
use url::Url;

use super::{
    Environment, Setting,
    expand::Expander,
    fields::{Value, split},
};
use crate::{
    files::{Kind, Mistake},
    units,
};

/// Of the command line, of one server, or of all.
#[derive(Clone, Debug, Default)]
pub struct HealthSettings {
    pub tags: Option<Vec<String>>,
    pub slow: Option<Duration>,
    pub deadline: Option<Duration>,
    pub every: Option<Duration>,
    pub alert_after: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct AlertSettings {
    webhooks: Vec<Setting>,
    command: Vec<Setting>,
}

#[derive(Clone, Debug)]
pub enum Recipient {
    Webhook(Url),
    /// With the folder that it runs in.
    Command(Vec<String>, Option<PathBuf>),
}

impl HealthSettings {
    pub(super) fn read(value: Value<'_>) -> Result<Self, Mistake> {
        let mut settings = Self::default();
        for value in value.members(&["tags", "slow", "deadline", "every", "alert_after"])? {
            match value.key {
                "tags" => {
                    settings.tags = Some(value.one_or_more()?.into_iter().map(|tag| tag.text).collect())
                }
                "slow" => settings.slow = Some(value.parsed(units::duration)?),
                "deadline" => settings.deadline = Some(value.parsed(units::duration)?),
                "every" => settings.every = Some(value.parsed(units::duration)?),
                _ => settings.alert_after = Some(value.positive()?),
            }
        }
        Ok(settings)
    }

    pub fn or(&self, other: &Self) -> Self {
        Self {
            tags: self.tags.clone().or_else(|| other.tags.clone()),
            slow: self.slow.or(other.slow),
            deadline: self.deadline.or(other.deadline),
            every: self.every.or(other.every),
            alert_after: self.alert_after.or(other.alert_after),
        }
    }
}

impl AlertSettings {
    pub(super) fn read(value: Value<'_>) -> Result<Self, Mistake> {
        let mut settings = Self::default();
        for value in value.members(&["webhook", "command"])? {
            match (value.key, &value.node.kind) {
                ("webhook", _) => settings.webhooks = value.one_or_more()?,
                (_, Kind::List(_)) => settings.command = value.list()?,
                _ => settings.command = split("command", &value.text()?)?,
            }
        }
        Ok(settings)
    }

    /// The command line's replace the config's of the same kind.
    pub fn overlay(mut self, webhooks: &[String], command: Option<&str>) -> Result<Self, Mistake> {
        if !webhooks.is_empty() {
            self.webhooks = webhooks.iter().map(Setting::typed).collect();
        }
        if let Some(command) = command {
            self.command = split("--alert-command", &Setting::typed(command))?;
        }
        Ok(self)
    }

    /// `folder` is the config's. Teaches `mask` the URLs, which are secrets as a whole.
    pub fn resolve(
        &self,
        folder: Option<PathBuf>,
        environment: &Environment,
        mask: &Mask,
    ) -> Result<Vec<Recipient>, Mistake> {
        let expander = Expander { environment, folder: folder.as_deref(), strict: true };
        let expand =
            |setting: &Setting| expander.expand(setting, &mut Vec::new()).map(|text| text.to_string());
        let mut recipients = Vec::new();
        for setting in &self.webhooks {
            let url = Url::parse(expand(setting)?.trim())
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.ok_or_else(|| setting.mistake("a webhook must be an http or https URL"))?;
            mask.learn(url.as_str());
            recipients.push(Recipient::Webhook(url));
        }
        let words = self.command.iter().map(expand).collect::<Result<Vec<_>, _>>()?;
        let folder = folder.clone().filter(|_| self.command.iter().any(|word| word.place.is_some()));
        recipients.extend((!words.is_empty()).then_some(Recipient::Command(words, folder)));
        Ok(recipients)
    }
}
