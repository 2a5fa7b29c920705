//! What generated arguments bring to light, beyond crashes, hangs and broken rules of the protocol.

rules! {
    PATH_ESCAPE = "fuzz/path-escape", Error, V2024_11_05..=V2026_07_28, "" {
        "A path argument reaches nothing outside the folder that --root names."
        why: "Whoever can steer the model can read or change any file that the server can."
        fix: "Resolve the path, links included, and refuse it unless it is inside the folder. Compare whole \
              components, not a prefix of the text."
    }
    INVALID_ACCEPTED = "fuzz/invalid-accepted", Warning, V2024_11_05..=V2026_07_28, "server/tools#security-considerations" {
        "A tool refuses arguments that its inputSchema rules out."
        why: "The model takes the result for an answer to what it asked, and never learns of its mistake."
        fix: "Validate the arguments against the schema, or make the schema say what the tool really takes."
    }
    INTERNAL_ERROR = "fuzz/internal-error", Warning, V2024_11_05..=V2026_07_28, "" {
        "No arguments lead to an internal error or a stack trace."
        why: "The tool met a case that it was not written for. The model cannot act on the message, and a trace \
              shows the server's insides."
        fix: "Handle the case, or refuse it with a message that says what to send instead."
    }
    ERROR_NAMES_ARGUMENT = "fuzz/error-names-argument", Warning, V2024_11_05..=V2026_07_28, "" {
        "An error for a bad argument names it, or quotes its value."
        why: "Otherwise the model has to guess what to change, and often sends the same call again."
        fix: "Say which argument is wrong, and what it may be."
    }
    UNCONFIRMED = "fuzz/unconfirmed", Warning, V2024_11_05..=V2026_07_28, "" {
        "No call goes unanswered, even once."
        why: "It was answered when the same calls were made again, so the cause may be a race, or the machine or the \
              network."
        fix: "Run again with the same --seed. If the server is only slow at times, raise --timeout."
    }
}
