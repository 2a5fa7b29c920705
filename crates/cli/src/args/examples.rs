//! What `--help` shows after the options.

pub const TARGETS: &str = "\
A server is named in one of these ways:
  seatrial check -- python server.py          start it and speak stdio
  seatrial check https://example.com/mcp      Streamable HTTP, or else HTTP+SSE
  seatrial check -u http://127.0.0.1:{{port}}/mcp -- python server.py --port {{port}}
  seatrial check -s orders                    from seatrial.yaml, or from --config FILE

Exit codes: 0 passed, 1 the server is at fault, 2 the command line or a file is wrong, 3 no verdict.";

pub const TEST: &str = "\
A suite runs on the servers that it names:
  seatrial test                               every suite below the working folder
  seatrial test orders.trial.yaml:12          the test at that line
  seatrial test -s orders-http                only on this one of their servers
  seatrial test --against staging             on this server of the config instead
  seatrial test -- python server.py           on this command, or on a URL, instead

Exit codes: 0 passed, 1 a test failed, 2 a file is wrong or selects nothing, 3 no verdict.";

pub const WITH: &str = "\
Examples:
  seatrial with -s orders-http -- pytest
  seatrial with --start 'npm run dev' --port 3000 -- npm test

The command gets SEATRIAL_URL and SEATRIAL_PORT, and for each server the same with _1, _2, … or _NAME.
The exit code is the command's, or 1 if it passed but a server crashed, or 3 if a server did not start or the deadline came.";

pub const LIST: &str = "\
Examples:
  seatrial list -- python server.py
  seatrial list tools --long -s orders
  seatrial list https://example.com/mcp --format json";

pub const CALL: &str = "\
Examples:
  seatrial call orders_search email=ada@example.com limit=5 -- python server.py
  seatrial call orders_create 'items:=[\"tea\"]' -s orders
  seatrial call https://example.com/mcp orders_create --args @order.json";

pub const READ: &str = "\
Examples:
  seatrial read orders://recent -- python server.py
  seatrial read orders://logo --save downloads -s orders";

pub const PROMPT: &str = "\
Examples:
  seatrial prompt review topic=tea -- python server.py";

pub const SEND: &str = "\
Examples:
  seatrial send resources/read '{\"uri\": \"orders://recent\"}' -- python server.py
  seatrial send ping --protocol 2025-11-25 -s orders";

pub const INIT: &str = "\
Examples:
  seatrial init -- python server.py
  seatrial init --from rec.jsonl              with the arguments of recorded calls";

pub const MERGE: &str = "\
Examples:
  seatrial merge 1.json 2.json --report junit=all.xml";

pub const SCHEMA: &str = "\
Examples:
  seatrial schema suite > trial.schema.json";

pub const EXPLAIN: &str = "\
Examples:
  seatrial explain stdio/exits-on-eof
  seatrial explain 'auth/*'";

pub const COMPLETIONS: &str = "\
Examples:
  seatrial completions bash > ~/.local/share/bash-completion/completions/seatrial";
