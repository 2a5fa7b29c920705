//! JSON-RPC, and the transports that carry it.

rules! {
    WELL_FORMED = "jsonrpc/well-formed", Error, V2024_11_05..=V2026_07_28, "basic#messages" {
        "A successful HTTP body, and the data of a message event, is a JSON-RPC message."
        why: "A client cannot match anything else to its request, which then fails or hangs."
        fix: "Write messages with a JSON library, set to refuse NaN and Infinity, and send nothing else."
    }
    VERSION_FIELD = "jsonrpc/version-field", Error, V2024_11_05..=V2026_07_28, "basic#messages" {
        "Every message has \"jsonrpc\": \"2.0\"."
        why: "The official SDKs drop a message without it, so the request that it answers hangs."
        fix: "Add \"jsonrpc\": \"2.0\" to every message, with the version as a string."
    }
    UTF8 = "jsonrpc/utf8", Error, V2025_03_26..=V2026_07_28, "basic/transports#messages" {
        "Messages are encoded as UTF-8."
        why: "Other bytes garble the text in some clients, and end the connection in others."
        fix: "Set the output's encoding to UTF-8 rather than the system's default."
    }
    REQUEST_ANSWERED = "jsonrpc/request-answered", Error, V2024_11_05..=V2026_07_28, "basic#messages" {
        "Every request gets a response within the timeout."
        why: "The host waits, and so do the model and its user."
        fix: "Answer on every path through the handler, failures included. If it is only slow, raise --timeout."
    }
    SINGLE_RESPONSE = "jsonrpc/single-response", Error, V2024_11_05..=V2026_07_28, "basic#responses" {
        "No request gets two responses."
        why: "Clients report the second as an error, or take it for the answer to a later request."
        fix: "Give each response its own request's id, and return after sending it, so that an error handler does \
              not send another."
    }
    RESPONSE_ID_MATCHES = "jsonrpc/response-id-matches", Error, V2024_11_05..=V2026_07_28, "basic#responses" {
        "A response has the id of its request, with the same value and JSON type."
        why: "The id is all that ties the two together, so the request hangs."
        fix: "Copy the request's id into the response without converting it."
    }
    RESULT_XOR_ERROR = "jsonrpc/result-xor-error", Error, V2024_11_05..=V2026_07_28, "basic#responses" {
        "A response has exactly one of result and error."
        why: "Strict clients drop any other response, and lenient ones disagree on whether it succeeded."
        fix: "Leave the other member out altogether, rather than setting it to null."
    }
    RESULT_IS_OBJECT = "jsonrpc/result-is-object", Error, V2024_11_05..=V2026_07_28, "basic#result-responses" {
        "A result is a JSON object."
        why: "MCP is narrower than JSON-RPC here, and the official SDKs refuse anything else."
        fix: "Send {} for an empty result, and put a list under the member that the method defines."
    }
    ERROR_SHAPE = "jsonrpc/error-shape", Error, V2024_11_05..=V2026_07_28, "basic#error-responses" {
        "An error is an object with an integer code and a string message."
        why: "A client that cannot parse the error never learns that its request failed."
        fix: "Send {\"code\": -32603, \"message\": \"…\"}, with any details under data."
    }
    NOTIFICATION_HAS_NO_ID = "jsonrpc/notification-has-no-id", Error, V2024_11_05..=V2026_07_28, "basic#notifications" {
        "A notification has no id."
        why: "With an id it is a request, which the client refuses instead of acting on."
        fix: "Leave id out of notifications, rather than setting it to null."
    }
    NOTIFICATION_UNANSWERED = "jsonrpc/notification-unanswered", Error, V2024_11_05..=V2026_07_28, "basic#notifications" {
        "A notification gets no response."
        why: "The response matches no request, and hosts show it to the user as a protocol error."
        fix: "Send nothing for a message that has no id, even if its method is unknown."
    }
    PARAMS_IS_OBJECT = "jsonrpc/params-is-object", Error, V2024_11_05..=V2026_07_28, "basic#notifications" {
        "params, where the server sends it, is an object."
        why: "The official SDKs drop a message whose params are a list, a scalar or null."
        fix: "Send an object, or leave params out."
    }
    UNKNOWN_METHOD_ERRORS = "jsonrpc/unknown-method-errors", Error, V2024_11_05..=V2026_07_28, "basic#messages" {
        "A request for an unknown method gets an error response."
        why: "Newer clients try methods that a server may lack. Silence hangs them, and a result misleads them."
        fix: "Answer unknown methods with error -32601. On an old SDK, upgrade it."
    }
    UNKNOWN_METHOD_CODE = "jsonrpc/unknown-method-code", Warning, V2024_11_05..=V2026_07_28, "schema#methodnotfounderror" {
        "The error for an unknown method has code -32601."
        why: "Clients go by that code to tell a missing feature from a failure."
        fix: "Use -32601 for methods that the server does not have."
    }
    SERVER_REQUEST_ID = "jsonrpc/server-request-id", Error, V2024_11_05..=V2025_11_25, "basic#requests" {
        "The server's own requests have a string or integer id that is new in the session."
        why: "Otherwise the client's answer cannot be matched to the question."
        fix: "Number the server's requests with a counter."
    }
    NO_BATCH_SENT = "jsonrpc/no-batch-sent", Error, V2025_06_18..=V2026_07_28, "schema#jsonrpcmessage" {
        "The server never sends an array of messages."
        why: "Batches were removed in 2025-06-18, and clients of later revisions drop them."
        fix: "Send each message by itself."
    }
    STDOUT_ONLY_MESSAGES = "stdio/stdout-only-messages", Error, V2024_11_05..=V2026_07_28, "basic/transports/stdio" {
        "stdout carries protocol messages and nothing else."
        why: "Hosts parse every line of it. Anything else shows as an error, or corrupts the next message."
        fix: "Print to stderr: console.error in JavaScript, print(…, file=sys.stderr) in Python."
    }
    ONE_MESSAGE_PER_LINE = "stdio/one-message-per-line", Error, V2024_11_05..=V2026_07_28, "basic/transports/stdio" {
        "Each message takes exactly one line, ended by a newline."
        why: "Clients split stdout at newlines, so they wait for ever or parse half a message."
        fix: "Write compact JSON, then one newline, then flush."
    }
    EXITS_ON_EOF = "stdio/exits-on-eof", Warning, V2024_11_05..=V2026_07_28, "basic/transports/stdio#shutdown" {
        "The process ends soon after its stdin is closed. The specification asks this from 2026-07-28."
        why: "It is the only sign that a server gets when its host crashes, so the process lives on as an orphan."
        fix: "Exit when stdin ends. Timers, open sockets and threads are what usually keep a process alive."
    }
    RESPONSE_CONTENT_TYPE = "http/response-content-type", Error, V2025_03_26..=V2026_07_28, "basic/transports/streamable-http#sending-messages" {
        "An accepted request is answered as application/json or text/event-stream."
        why: "Clients choose how to read the body by its type, and refuse any other."
        fix: "Put the response in the POST's body, and set Content-Type to match."
    }
    NOTIFICATION_202 = "http/notification-202", Error, V2025_03_26..=V2026_07_28, "basic/transports/streamable-http#sending-messages" {
        "An accepted notification or response gets status 202 and no body."
        why: "Clients try to read a message from any other success, and some open their GET stream only after a 202."
        fix: "Answer 202 with an empty body when the POST holds no request."
    }
    SSE_ENDPOINT = "sse/endpoint-event", Error, V2024_11_05..=V2024_11_05, "basic/transports#http-with-sse" {
        "Over HTTP+SSE, whichever revision is agreed, the endpoint event names a URL that accepts POSTed messages."
        why: "A client has no other way to send anything."
        fix: "Name the path that the POST handler has. If middleware has parsed the body, pass it on to the SDK."
    }
}
