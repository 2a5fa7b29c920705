"""Runs the official SDK clients through `proxy`, and against a `mock` of what the proxy recorded."""

import argparse
import json
import os

from processes import INSTALLED, Failure, http_server, install, listening, main, run

HANDSHAKE, STATELESS = "2025-11-25", "2026-07-28"
# An SDK, a revision, and the transports that it has there. `--quick` takes only the first of them.
CLIENTS = [
    ("typescript-2", STATELESS, ["http", "stdio"]),
    ("typescript-2", HANDSHAKE, ["stdio", "http", "sse"]),
    ("typescript-1", HANDSHAKE, ["sse", "stdio", "http"]),
    ("python-2", STATELESS, ["stdio", "http"]),
    ("python-2", HANDSHAKE, ["sse", "stdio", "http"]),
    ("python-1", HANDSHAKE, ["http", "stdio", "sse"]),
]
TOOLS = {"add", "count", "echo", "greet"}
EXPECTED = {
    "echo": "tea ☕\nfor two",
    "structured": {"sum": 5},
    "count": "counted 3",
    "progress": [[1, 3], [2, 3], [3, 3]],
    "questions": ["Who are you?"],
    "greeting": "hello Ada",
    "resource": "Buy tea.",
    "prompt": "Review tea.",
}


def observe(sdk, revision, transport, command, last_message):
    """Give what a client saw of a seatrial command."""
    if sdk.startswith("python"):
        client = [INSTALLED / sdk / "venv/bin/python", INSTALLED / "sdk-clients/client.py"]
    else:
        client = ["node", INSTALLED / "sdk-clients/client.mjs"]
    client += [sdk, revision, last_message, transport]
    if transport == "stdio":
        return json.loads(run(*client, *command, seconds=90))
    with listening(*command) as url:
        url = url.removesuffix("/mcp") + "/sse" if transport == "sse" else url
        return json.loads(run(*client, url, seconds=90))


def case(scratch, client, verb, *arguments):
    report = scratch / "report.json"
    report.unlink(missing_ok=True)
    is_mock = verb == "mock"
    command = [options.seatrial, verb, "--report", f"json={report}", *arguments]
    seen = observe(*client, command, "unrecorded" if is_mock else "recorded")

    expected = {**EXPECTED, "revision": client[1]}
    wrong = [
        f"{key} is {seen[key]!r}, not {value!r}" for key, value in expected.items() if seen[key] != value
    ]
    if not TOOLS <= set(seen["tools"]):
        wrong.append(f"the tools are only {seen['tools']}")
    last = 'error: seatrial mock has no reply for echo {"message":"unrecorded"}' if is_mock else "recorded"
    if not seen["last"].startswith(last):
        wrong.append(f"the last call gave {seen['last']!r}, not {last!r}")
    if report.exists():
        findings = json.loads(report.read_text())["findings"]
        rules = [finding["rule"] for finding in findings if finding["severity"] == "error"]
        if rules != (["mock/unmatched-call"] if is_mock else []):
            wrong.append(f"the report's errors are {rules}")
    else:
        wrong.append("there is no report")
    if wrong:
        raise Failure("; ".join(wrong))


def cases(scratch, url):
    clients = [
        (sdk, revision, transport)
        for sdk, revision, transports in CLIENTS
        for transport in (transports[:1] if options.quick else transports)
    ]
    servers = {"stdio": ["--", "node", INSTALLED / "typescript-2/server.mjs", "stdio"], "http": [url]}

    def recording(client, kind):
        return scratch / f"{'-'.join(client)}-{kind}.jsonl"

    for client in clients:
        for kind, server in servers.items():
            yield client, f"proxy to {kind}", ["proxy", "--record", recording(client, kind), *server]
    for client in clients:
        yield client, "mock of its own recording", ["mock", recording(client, "http")]
        other = next(other for other in clients if other[1] != client[1])
        yield client, "mock of the other era's", ["mock", recording(other, "stdio")]


def check(scratch):
    install("sdk-clients", "typescript-2", "python-1", "python-2")
    with http_server("typescript-2") as url:
        for client, what, command in cases(scratch, url):
            name = f"{' '.join(client)}, {what}"
            try:
                case(scratch, client, *command)
                print(f"ok {name}")
            except Failure as failure:
                yield f"{name}: {failure}"


parser = argparse.ArgumentParser(prog="clients", description=__doc__)
parser.add_argument("seatrial", type=os.path.abspath, help="the binary")
parser.add_argument("--quick", action="store_true", help="one transport for each client")
options = parser.parse_args()
main(check)
