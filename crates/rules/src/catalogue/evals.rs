//! What comes to light when a model is given the tools.

rules! {
    SCHEMA_REFUSED = "eval/schema-refused", Error, V2024_11_05..=V2026_07_28, "" {
        "The model's provider accepts each tool's definition."
        why: "It refuses the whole request, so a host that sends this tool loses the conversation, not only the tool."
        fix: "Change what the provider's message names. `seatrial check --host` shows the limits that are known."
    }
}
