//! What the faults do to one request.

use std::{fmt, sync::Arc, time::Duration};

use seatrial_wire::{
    Message, Payload,
    message::{self, code},
    text,
};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{Fault, Kind, tamper};

/// What the client gets in place of the server's reply.
#[derive(Debug)]
pub enum Effect {
    /// None for silence, and two for a duplicate.
    Send(Vec<Payload>),
    /// With the error that stands for it where there is no HTTP.
    Status {
        status: u16,
        retry_after: u64,
        error: Payload,
    },
    Disconnect,
}

#[derive(Clone, Debug)]
pub struct Strike {
    pub delay: Duration,
    /// The tools to leave out of a listing.
    pub(super) hidden: Vec<WildMatch>,
    /// With a number that decides what is left to chance.
    pub(super) blow: Option<(Arc<Fault>, u64)>,
    id: Value,
    subject: String,
    is_stateless: bool,
}

impl Strike {
    pub(super) fn new(request: Message<'_>) -> Self {
        Self {
            delay: Duration::ZERO,
            hidden: Vec::new(),
            blow: None,
            id: request.0["id"].clone(),
            subject: request.subject().unwrap_or_default().to_owned(),
            is_stateless: request.stateless_revision().is_some(),
        }
    }

    /// The gravest of its faults.
    pub(super) fn kind(&self) -> Option<Kind> {
        let lesser = [(Kind::HideTool, !self.hidden.is_empty()), (Kind::Latency, !self.delay.is_zero())];
        self.blow
            .as_ref()
            .map(|(fault, _)| fault.kind)
            .or(lesser.into_iter().find(|(_, has)| *has).map(|(kind, _)| kind))
    }

    /// Its mark in a recording.
    pub fn mark(&self) -> &'static str {
        self.kind().map_or("", Kind::name)
    }

    /// `None` where the request goes on to the server.
    pub fn instead(&self) -> Option<Effect> {
        let (fault, _) = self.blow.as_ref()?;
        let said = |usual: &str| fault.message.clone().unwrap_or_else(|| usual.to_owned());
        let error = |code, message: &str| Payload::of(message::error_response(&self.id, code, message));
        Some(Effect::Send(vec![match fault.kind {
            Kind::Timeout => return Some(Effect::Send(Vec::new())),
            Kind::Disconnect => return Some(Effect::Disconnect),
            Kind::HttpStatus => {
                let error = error(code::INTERNAL, &format!("HTTP {}", fault.status));
                return Some(Effect::Status { status: fault.status, retry_after: fault.retry_after, error });
            }
            Kind::Error => error(fault.code, &said("Internal error")),
            Kind::HideTool => error(code::INVALID_PARAMS, &format!("Unknown tool: {}", self.subject)),
            Kind::ToolError => {
                let mut result =
                    json!({"content": [{"type": "text", "text": said("The tool failed.")}], "isError": true});
                if self.is_stateless {
                    result["resultType"] = "complete".into();
                }
                Payload::of(message::result_response(&self.id, result))
            }
            _ => return None,
        }]))
    }

    /// What the client gets for the server's reply. The error is the same, where that gave the fault nothing to work on.
    pub fn tamper(&self, mut reply: Payload) -> Result<Vec<Payload>, Box<Payload>> {
        if !self.hidden.is_empty() {
            reply = tamper::edited(&reply, |result| tamper::hide(result, &self.hidden)).unwrap_or(reply);
        }
        let Some((fault, luck)) = &self.blow else { return Ok(vec![reply]) };
        let changed = match fault.kind {
            Kind::DropReply => return Ok(Vec::new()),
            Kind::Duplicate => return Ok(vec![reply.clone(), reply]),
            Kind::Malformed => Some(tamper::malform(&reply)),
            Kind::Truncate => Some(Payload::read(reply.bytes.slice(..reply.bytes.len() / 2))),
            Kind::Corrupt => tamper::edited(&reply, |result| tamper::corrupt(result, *luck)),
            Kind::Reshape => tamper::edited(&reply, |result| tamper::reshape(result, fault, *luck)),
            Kind::Oversize => tamper::edited(&reply, |result| tamper::pad(result, fault.size)),
            _ => None,
        };
        changed.map(|changed| vec![changed]).ok_or_else(|| reply.into())
    }
}

impl fmt::Display for Strike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let delay = text::duration(self.delay);
        match self.kind() {
            Some(Kind::Latency) => write!(f, "latency of {delay}"),
            _ if self.delay.is_zero() => f.write_str(self.mark()),
            _ => write!(f, "{} after {delay}", self.mark()),
        }
    }
}
