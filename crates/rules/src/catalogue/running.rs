//! Reaching a server, the life of its process, and our own limits.

rules! {
    STARTS = "process/starts", Error, V2024_11_05..=V2026_07_28, "" {
        "The server starts, and answers its first request within the start timeout."
        why: "Nothing else can be checked until it does, so the run ends with no verdict."
        fix: "Run the command by hand to see what it needs: an argument, a variable or a dependency. If it works there, it lacks a variable of your shell, or relies on your working folder."
    }
    CRASH = "process/crash", Error, V2024_11_05..=V2026_07_28, "" {
        "The process keeps running until its input ends."
        why: "A crash loses every request in flight, and most hosts do not start the server again."
        fix: "Catch the failure and answer with an error. The end of its stderr usually names the cause."
    }
    IGNORES_SIGTERM = "process/ignores-sigterm", Warning, V2024_11_05..=V2026_07_28, "basic/transports/stdio#shutdown" {
        "The server ends soon after SIGTERM."
        why: "A host has to kill it, so it cannot clean up, and a host that does not kill it leaks it."
        fix: "Exit from the SIGTERM handler once cleanup is done, or remove the handler."
    }
    LEAVES_CHILDREN = "process/leaves-children", Warning, V2024_11_05..=V2026_07_28, "" {
        "No process that the server started is still running a second after the server exits."
        why: "Hosts stop only the process that they started. The others pile up, holding memory, ports and locks."
        fix: "Stop child processes before exiting. For a deliberate daemon, pass --keep-children or set \
              `keep_children: true`."
    }
    CONTAINER_LEFT = "process/container-left", Warning, V2024_11_05..=V2026_07_28, "" {
        "A server in a container stops without its client having to be killed."
        why: "The container belongs to its daemon, where seatrial cannot reach it, so it may still be running."
        fix: "Look for it with `docker ps`. Run it with `-i --rm --init`, and have the server exit when its \
              input ends."
    }
    REACHABLE = "connection/reachable", Error, V2024_11_05..=V2026_07_28, "" {
        "The URL can be reached, and its server is willing to serve."
        why: "Nothing else can be checked until it is, so the run ends with no verdict."
        fix: "Check the URL, and that the server is running."
    }
    IS_MCP = "connection/is-mcp", Error, V2024_11_05..=V2026_07_28, "basic/transports/streamable-http" {
        "The URL is an MCP endpoint, of Streamable HTTP or of HTTP+SSE."
        why: "Whatever else is there cannot be checked, so the run ends with no verdict."
        fix: "Give the endpoint's full URL. Its path is usually /mcp, or /sse for the old transport."
    }
    CREDENTIALS = "connection/credentials", Error, V2024_11_05..=V2026_07_28, "basic/authorization" {
        "The server accepts the credentials that it was given."
        why: "A refusal says nothing about the server's quality, so the run ends with no verdict."
        fix: "Run `seatrial login`, give --client-id with SEATRIAL_CLIENT_SECRET, or pass a token with \
              -H 'Authorization: Bearer …'."
    }
    COMMON_REVISION = "connection/common-revision", Error, V2024_11_05..=V2026_07_28, "basic/versioning" {
        "The server speaks the revision that was asked for, or any that seatrial knows."
        why: "Without a common revision there is no conversation, so the run ends with no verdict."
        fix: "Name a revision that the server offers with --protocol, or leave the option out."
    }
    MESSAGE_LIMIT = "limits/message", Warning, V2024_11_05..=V2026_07_28, "" {
        "A message is at most 64 MiB, holds at most 2 million values and is nested at most 128 deep."
        why: "The protocol sets no limit, but every client has one. seatrial does not read past its own, so \
              the message is not checked."
        fix: "Paginate, or return a link to large content. --max-message-size raises the limit on bytes."
    }
    LISTING_LIMIT = "limits/listing", Warning, V2024_11_05..=V2026_07_28, "server/utilities/pagination" {
        "A list ends within 10,000 pages, 100,000 items, 128 MiB and ten times the request timeout."
        why: "Hosts fetch every page before they show anything. A list this long usually never ends."
        fix: "Leave nextCursor out of the last page. Offer large sets through a resource template or a search tool."
    }
    INPUT_ROUNDS_LIMIT = "limits/input-rounds", Warning, V2026_07_28..=V2026_07_28, "basic/patterns/mrtr" {
        "A request is completed within 16 rounds of input."
        why: "A server that keeps asking holds its client in a loop."
        fix: "Read inputResponses and requestState in the retry, and finish once they hold what is needed."
    }
    SCHEMA_LIMIT = "limits/schema", Warning, V2024_11_05..=V2026_07_28, "" {
        "A tool's schema holds at most 100,000 values, and validating a result against it takes under a second."
        why: "Such a schema fills a model's context or stalls a client. seatrial does not validate it, to keep its own time bounded."
        fix: "Split the tool, move repeated parts into $defs, or simplify its patterns."
    }
}
