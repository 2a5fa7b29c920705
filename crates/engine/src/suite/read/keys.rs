//! The keys that each part of a suite may have.

/// Of a file and of a test alike.
pub const SHARED: [&str; 13] = [
    "description",
    "tags",
    "skip",
    "timeout",
    "env",
    "headers",
    "files",
    "upstream",
    "roots",
    "sampling",
    "elicitation",
    "setup",
    "teardown",
];
pub const FILE: [&str; 7] = ["tests", "server", "protocol", "isolation", "concurrent", "name", "$schema"];
pub const TEST: [&str; 5] = ["name", "steps", "expect_failure", "only", "weight"];
pub const TASK_FILE: [&str; 5] = ["tasks", "server", "protocol", "name", "$schema"];
pub const TASK: [&str; 11] = [
    "name",
    "question",
    "answer",
    "json",
    "must_call",
    "in_order",
    "must_not_call",
    "max_calls",
    "then",
    "rubric",
    "only",
];
pub const ACTIONS: [&str; 6] = ["call", "list", "read", "prompt", "complete", "send"];
pub const STEP: [&str; 20] = [
    "name",
    "description",
    "args",
    "params",
    "expect",
    "expect_some",
    "expect_last",
    "save",
    "timeout",
    "repeat",
    "each",
    "concurrency",
    "retry",
    "cancel_after",
    "wait_for",
    "log_level",
    "task",
    "token",
    "sampling",
    "elicitation",
];
pub const METHODS: [&str; 8] = ["get", "post", "put", "patch", "delete", "head", "options", "any"];
pub const ROUTE: [&str; 8] = ["when", "status", "json", "body", "headers", "delay", "times", "disconnect"];

pub fn outcome_fields() -> [&'static str; 14] {
    crate::suite::model::Field::ALL.map(|(name, _)| name)
}
