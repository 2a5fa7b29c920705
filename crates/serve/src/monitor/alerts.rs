//! What an alert says.

use seatrial_engine::stable_hash;
use seatrial_report::health::{Drift, Health, State};
use seatrial_wire::text::{count, escape_line};
use serde_json::{Value, json};

use crate::history::{Time, rfc_3339, span};

pub(super) struct Alert {
    pub at: Time,
    pub json: Value,
}

impl Alert {
    /// `began` is what tells it from the server's other alerts of this kind.
    fn new(event: &str, health: &Health, (at, began): (Time, Time), lines: &[String]) -> Self {
        let text = lines.iter().map(|line| for_slack(line)).collect::<Vec<_>>().join("\n");
        let id = format!("{:016x}", stable_hash(stable_hash(began as u64, event), &health.server));
        let json = json!({
            "event": event, "id": id, "server": health.server, "state": health.state, "reason": health.reason,
            "at": rfc_3339(at), "text": text,
        });
        Self { at, json }
    }

    fn of_incident(mut self, since: Time, failures: u32) -> Self {
        (self.json["since"], self.json["failures"]) = (json!(rfc_3339(since)), json!(failures));
        self
    }

    pub fn down(health: &Health, at: Time, since: Time, failures: u32) -> Self {
        let what = if health.state == State::Unauthorized { "cannot be checked" } else { "is down" };
        let line = format!(
            "{} {what} after {}: {}",
            subject(health),
            count(failures as usize, "failed probe"),
            health.gist()
        );
        Self::new("down", health, (at, since), &[line]).of_incident(since, failures)
    }

    pub fn recovered(health: &Health, at: Time, since: Time, failures: u32) -> Self {
        let line = format!(
            "{} is up again after {}, and {}: {}",
            subject(health),
            span(at - since),
            health.state,
            health.gist()
        );
        Self::new("recovered", health, (at, since), &[line]).of_incident(since, failures)
    }

    pub fn drift(health: &Health, at: Time) -> Self {
        let is_breaking = health.drift == Drift::Breaking;
        let head = format!(
            "{} has changed since it was locked{}:",
            subject(health),
            if is_breaking { ", in a way that breaks callers" } else { "" }
        );
        let lines: Vec<_> =
            [head].into_iter().chain(health.changes.iter().map(|change| format!("• {change}"))).collect();
        let mut alert = Self::new("drift", health, (at, at), &lines);
        (alert.json["breaking"], alert.json["changes"]) = (json!(is_breaking), json!(health.changes));
        alert
    }
}

fn subject(health: &Health) -> String {
    format!("MCP server {}", health.server)
}

/// In Slack, `<!channel>` would call everybody and `<url|words>` hide a link.
fn for_slack(line: &str) -> String {
    escape_line(line).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
