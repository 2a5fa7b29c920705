//! What a proxy or a mock sees a client do.

rules! {
    REPEATED_WRITE = "client/repeated-write", Warning, V2024_11_05..=V2026_07_28, "" {
        "A client does not repeat a write whose reply was lost."
        why: "The first call ran, so its effect comes about twice: two orders, two payments, two emails."
        fix: "After a lost reply, look at the state before calling again, or send an idempotency key. If calling \
              twice is harmless, have the server mark the tool with idempotentHint."
    }
    UNMATCHED_CALL = "mock/unmatched-call", Error, V2024_11_05..=V2026_07_28, "" {
        "The mock has a reply for every call."
        why: "The client got an error that the real server would not have given, so its test showed something else."
        fix: "Record the call, add it to a stub, or leave out an argument that varies with --ignore-arg NAME. \
              --passthrough records what is missing, and --generate makes it up."
    }
}
