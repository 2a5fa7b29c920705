//! The opening exchange of each era, and keeping to what was agreed in it.

rules! {
    INITIALIZE_RESULT = "lifecycle/initialize-result", Error, V2024_11_05..=V2025_11_25, "basic/lifecycle#initialization" {
        "initialize returns protocolVersion, capabilities, and serverInfo with a name and a version."
        why: "Clients validate this result, and hang up if it is wrong."
        fix: "Return all three members, with the types of InitializeResult in the schema."
    }
    QUIET_UNTIL_INITIALIZED = "lifecycle/quiet-until-initialized", Warning, V2024_11_05..=V2025_11_25, "basic/lifecycle#initialization" {
        "The server sends no request but ping before notifications/initialized."
        why: "The client may not be ready to answer it."
        fix: "Send the request from the handler of notifications/initialized."
    }
    NEGOTIATED_CAPABILITIES_EARLY = "lifecycle/negotiated-capabilities-early", Warning, V2024_11_05..=V2025_03_26, "basic/lifecycle#operation" {
        "The server uses only capabilities that were declared."
        why: "Clients refuse requests that they did not invite, and do not listen for changes that were not announced."
        fix: "Check the client's capabilities before asking, and declare listChanged or subscribe before notifying."
    }
    NEGOTIATED_CAPABILITIES = "lifecycle/negotiated-capabilities", Error, V2025_06_18..=V2025_11_25, "basic/lifecycle#operation" {
        "The server uses only capabilities that were declared."
        why: "Clients refuse requests that they did not invite, and do not listen for changes that were not announced."
        fix: "Check the client's capabilities before asking, and declare listChanged or subscribe before notifying."
    }
    NEGOTIATED_VERSION_EARLY = "lifecycle/negotiated-version-early", Warning, V2024_11_05..=V2025_03_26, "basic/lifecycle#operation" {
        "The server uses no method or content type from a later revision than the one agreed."
        why: "A client of the agreed revision refuses the whole message."
        fix: "Send something older to such clients, or stop accepting their revision."
    }
    NEGOTIATED_VERSION = "lifecycle/negotiated-version", Error, V2025_06_18..=V2025_11_25, "basic/lifecycle#operation" {
        "The server uses no method or form of result from a later revision than the one agreed."
        why: "A client of the agreed revision refuses the whole message."
        fix: "Send something older to such clients, or stop accepting their revision."
    }
    PING = "ping/empty-result", Error, V2024_11_05..=V2025_11_25, "basic/utilities/ping#behavior-requirements" {
        "ping gets an empty result."
        why: "Hosts and gateways use it as a health check, and drop a server that fails it."
        fix: "Answer ping with \"result\": {}."
    }
    DISCOVER = "discover/implemented", Error, V2026_07_28..=V2026_07_28, "server/discover#discoverresult" {
        "server/discover returns supportedVersions and capabilities."
        why: "Clients take a server without it for one of the handshake era."
        fix: "Answer server/discover with the members and types of DiscoverResult in the schema."
    }
    EXTENSION_IDS = "discover/extension-ids", Error, V2026_07_28..=V2026_07_28, "basic/versioning#extension-negotiation" {
        "An extension's id is a dotted prefix, a slash and a name."
        why: "The prefix keeps different vendors' extensions from colliding."
        fix: "Use a reversed domain name, as in com.example/my-extension."
    }
    RESULT_TYPE_PRESENT = "stateless/result-type-present", Error, V2026_07_28..=V2026_07_28, "basic#result-responses" {
        "Every result has a string resultType."
        why: "It is how a client tells a finished result from a request for input."
        fix: "Add \"resultType\": \"complete\" to every finished result."
    }
    RESULT_TYPE_KNOWN = "stateless/result-type-known", Error, V2026_07_28..=V2026_07_28, "basic#resulttype" {
        "resultType is complete, input_required, or a value of an extension that the client declared."
        why: "Clients must treat a result of any other type as invalid."
        fix: "Use \"complete\" for a finished result."
    }
    SERVER_INFO = "stateless/server-info", Warning, V2026_07_28..=V2026_07_28, "basic#meta" {
        "Every result names the server and its version in _meta."
        why: "With no handshake, nothing else tells a client's logs which server answered."
        fix: "Put {\"name\": …, \"version\": …} in each result's _meta, under io.modelcontextprotocol/serverInfo. \
              The Rust SDK (rmcp 3.16) does so by itself only for server/discover."
    }
    NO_SERVER_REQUESTS = "stateless/no-server-requests", Error, V2026_07_28..=V2026_07_28, "basic/patterns" {
        "The server sends no requests, not even ping."
        why: "A stateless client may not send responses, so the server waits in vain."
        fix: "Return an input_required result in place of the request."
    }
    INPUT_ALLOWED_METHODS = "input/allowed-methods", Error, V2026_07_28..=V2026_07_28, "basic/patterns/mrtr#supported-requests" {
        "Only tools/call, prompts/get and resources/read are answered with input_required."
        why: "Clients have no way to retry any other request with input."
        fix: "Return a complete result or an error."
    }
    INPUT_DECLARED = "input/declared-capabilities-only", Error, V2026_07_28..=V2026_07_28, "basic/patterns/mrtr#server-requirements-basic-workflow" {
        "An input_required result asks only for what that request declared in clientCapabilities."
        why: "The client cannot answer, and has no way to say so, so the request is simply lost."
        fix: "Check clientCapabilities in _meta, and answer with error -32021 if something is missing."
    }
    LIST_ANSWERED_EARLY = "capabilities/list-answered-early", Warning, V2024_11_05..=V2025_11_25, "basic/lifecycle#capability-negotiation" {
        "A declared tools, prompts or resources capability has a working list method."
        why: "Hosts list whatever is declared as soon as they connect, and some give up on the server if that fails."
        fix: "Answer the method, with an empty list if need be, or stop declaring the capability."
    }
    LIST_ANSWERED = "capabilities/list-answered", Error, V2026_07_28..=V2026_07_28, "server/tools#capabilities" {
        "A declared tools, prompts or resources capability has a working list method."
        why: "Hosts list whatever is declared as soon as they connect, and some give up on the server if that fails."
        fix: "Answer the method, with an empty list if need be, or stop declaring the capability."
    }
}
