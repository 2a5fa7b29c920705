//! The schema's definitions for a server's questions and tasks.

use seatrial_wire::{
    Revision::{V2024_11_05, V2025_03_26, V2025_06_18, V2025_11_25},
    message::integer,
};

use super::{
    Member,
    Shape::{self, ListOf, Number, Object, OneOf, OneOrMany, Such, Tagged, Text},
    optional, required,
    results::{MAP, MEDIA, PRIORITY, ROLE},
    syntax,
};

/// From the least severe.
pub const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

const SAMPLED: Shape = Tagged(&[
    ("text", V2024_11_05, &Object(&[required("text", &Text)])),
    ("image", V2024_11_05, &MEDIA),
    ("audio", V2025_03_26, &MEDIA),
    (
        "tool_use",
        V2025_11_25,
        &Object(&[required("id", &Text), required("name", &Text), required("input", &MAP)]),
    ),
    (
        "tool_result",
        V2025_11_25,
        &Object(&[required("toolUseId", &Text), required("content", &ListOf(&MAP))]),
    ),
]);

const SAMPLING_MESSAGE: Shape = Object(&[
    required("role", &ROLE),
    required("content", &SAMPLED).until(V2025_06_18),
    required("content", &OneOrMany(&SAMPLED)).since(V2025_11_25),
]);

const MODEL_PREFERENCES: Shape = Object(&[
    optional("hints", &ListOf(&MAP)),
    optional("costPriority", &PRIORITY),
    optional("speedPriority", &PRIORITY),
    optional("intelligencePriority", &PRIORITY),
]);

pub(crate) const SAMPLING: Shape = Object(&[
    required("messages", &ListOf(&SAMPLING_MESSAGE)),
    required("maxTokens", &Such(|value| integer(value).is_some(), "an integer")),
    optional("modelPreferences", &MODEL_PREFERENCES),
    optional("systemPrompt", &Text),
    optional("includeContext", &OneOf(&["none", "thisServer", "allServers"])),
    optional("temperature", &Number),
    optional("stopSequences", &ListOf(&Text)),
]);

const MESSAGE: Member = required("message", &Text);

const REQUESTED_SCHEMA: Shape = Object(&[
    required("type", &OneOf(&["object"])),
    required("properties", &MAP),
    optional("required", &ListOf(&Text)),
]);
pub(crate) const FORM: Shape = Object(&[MESSAGE, required("requestedSchema", &REQUESTED_SCHEMA)]);

pub(crate) const URL_REQUEST: Shape = Object(&[
    required("mode", &OneOf(&["url"])),
    MESSAGE,
    required("url", &Such(syntax::is_uri, "a URL with a scheme, and no spaces")),
    required("elicitationId", &Text).only_in(V2025_11_25),
]);
pub(crate) const REQUIRED_ELICITATIONS: Shape = Object(&[required("elicitations", &ListOf(&URL_REQUEST))]);

const TIMESTAMP: Shape = Such(syntax::is_timestamp, "an ISO 8601 timestamp");
const TTL: Shape = Such(|value| value.is_number() || value.is_null(), "a number or null");
const TASK_ID: Member = required("taskId", &Text);
const STATUS: Member =
    required("status", &OneOf(&["working", "input_required", "completed", "failed", "cancelled"]));
const CREATED: Member = required("createdAt", &TIMESTAMP);
const UPDATED: Member = required("lastUpdatedAt", &TIMESTAMP);

pub(crate) const TASK: Shape = Object(&[TASK_ID, STATUS, CREATED, UPDATED, optional("ttl", &TTL)]);
pub(crate) const EXT_TASK: Shape = Object(&[TASK_ID, STATUS, CREATED, UPDATED, required("ttlMs", &TTL)]);
