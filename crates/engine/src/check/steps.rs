//! The ordinary requests that `check` makes, and how each can end.

use seatrial_client::Session;
use seatrial_rules::Finding;
use seatrial_wire::{ListKind, text};
use serde_json::{Value, json};

use super::calls::Call;

pub(super) const UNKNOWN_METHOD: &str = "seatrial/no-such-method";

pub(super) enum Step {
    List(ListKind),
    Read(String),
    Get {
        name: String,
        arguments: Value,
    },
    Call(Box<Call>),
    UnknownMethod,
    Ping,
    /// For the passive rules to see a stateless subscription begin.
    Listen,
    /// Stands for what is left out on purpose.
    Omitted {
        name: String,
        why: String,
    },
}

pub(super) enum Done {
    Passed,
    Skipped(String),
    /// It failed from a fault that has its finding already.
    Consequence(String),
    /// With a reason, unless a finding gives it.
    NoVerdict(Option<String>),
}

pub(super) struct Taken {
    pub done: Done,
    pub findings: Vec<Finding>,
    /// To be taken before any others.
    pub next: Vec<Step>,
}

impl From<Done> for Taken {
    fn from(done: Done) -> Self {
        Self { done, findings: Vec::new(), next: Vec::new() }
    }
}

impl Step {
    /// Methods that a server may lack come after the unknown one, which shows what its silence on them means.
    pub fn plan(session: &Session) -> Vec<Self> {
        if !session.revision().is_stateless() && !session.hello().capabilities.is_object() {
            let why = "its initialize result does not say what it offers".into();
            return vec![Self::Omitted { name: "everything after the opening".into(), why }];
        }
        let list = |kind| session.offers(kind).then_some(Self::List(kind));
        let mut steps: Vec<_> =
            [ListKind::Tools, ListKind::Resources, ListKind::Prompts].into_iter().filter_map(list).collect();
        if steps.is_empty() {
            steps.push(Self::Omitted {
                name: "tools, resources and prompts".into(),
                why: "the server declares none".into(),
            });
        }
        steps.push(Self::UnknownMethod);
        steps.extend(list(ListKind::Templates));
        steps.extend((!session.revision().is_stateless()).then_some(Self::Ping));
        let announces = ListKind::ALL
            .iter()
            .any(|kind| session.hello().capabilities[kind.capability()]["listChanged"] == true);
        steps.extend((session.revision().is_stateless() && announces).then_some(Self::Listen));
        steps
    }

    pub fn method(&self) -> &'static str {
        match self {
            Self::List(kind) => kind.method(),
            Self::Read(_) => "resources/read",
            Self::Get { .. } => "prompts/get",
            Self::Call(_) => "tools/call",
            Self::UnknownMethod => UNKNOWN_METHOD,
            Self::Ping => "ping",
            Self::Listen => "subscriptions/listen",
            Self::Omitted { .. } => "",
        }
    }

    pub fn params(&self) -> Option<Value> {
        match self {
            Self::List(_) => Some(json!({})),
            Self::Read(uri) => Some(json!({"uri": uri})),
            Self::Get { name, arguments } => Some(json!({"name": name, "arguments": arguments})),
            Self::Call(call) => Some(json!({"name": call.name, "arguments": call.arguments})),
            _ => None,
        }
    }

    /// What is not sent again once this step has hung or crashed the server.
    pub fn culprit(&self) -> String {
        if matches!(self, Self::Call(_)) { self.name() } else { self.method().into() }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Read(name) | Self::Get { name, .. } => {
                format!("{} {}", self.method(), text::clip(name, 100))
            }
            Self::Call(call) => format!("tools/call {}", text::clip(&call.name, 100)),
            Self::UnknownMethod => "unknown method".into(),
            Self::Omitted { name, .. } => name.clone(),
            _ => self.method().into(),
        }
    }
}
