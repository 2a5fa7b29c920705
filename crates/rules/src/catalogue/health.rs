//! How long a probe of `health` or `monitor` takes.

rules! {
    PROBE_DEADLINE = "health/deadline", Error, V2024_11_05..=V2026_07_28, "" {
        "A probe ends within its deadline."
        why: "An agent would have given up on the server by then."
        fix: "See what the server is waiting for. If it is meant to take that long, raise `deadline` under `health`."
    }
    PROBE_SLOW = "health/slow", Warning, V2024_11_05..=V2026_07_28, "" {
        "A probe takes no longer than `slow`, which is half its deadline by default."
        why: "A server often gets slow before it fails."
        fix: "Look at the stage that took the time. If that is normal, raise --slow."
    }
}
