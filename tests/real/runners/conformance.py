"""Runs the official conformance suite: on our client, on SDK servers with and without `proxy`, on `mock`."""

import argparse
import json
import os
import re
import shlex
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from processes import INSTALLED, REAL, Failure, http_server, install, listening, main, run

REVISIONS = ["2025-11-25", "2026-07-28"]
FIXTURES = "typescript-conformance"
REQUIRED_OF_CLIENTS = {"2025-11-25": 18, "2026-07-28": 32}
# Extensions, which no revision requires.
ALSO_PASSED = {"auth/client-credentials-basic", "auth/client-credentials-jwt"}
STATUSES = ["SUCCESS", "SKIPPED", "WARNING", "FAILURE"]


def suite_command(side, revision):
    packages = INSTALLED / FIXTURES / "node_modules"
    # Not .bin/node: npm 10 removes that link along with the other platforms' packages.
    node = next(packages.glob("node-*/bin/node"), "node")
    return [node, packages / ".bin/conformance", side, "--requirements", revision]


def score(scratch, name, revision, url):
    """Run a revision's server scenarios, scored or not. Give the checks by "scenario:id"."""
    results = Path(tempfile.mkdtemp(dir=scratch))
    suite = suite_command("server", revision)
    output = run(*suite, "--url", url, "--output-dir", results, seconds=300, codes=(0, 1))
    checks = {}
    for file in sorted(results.glob("*/checks.json")):
        scenario = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", file.parent.name)[1]
        for check in json.loads(file.read_text()):
            # INFO is the suite's log of the traffic.
            if check["status"] != "INFO":
                checks.setdefault(f"{scenario}:{check['id']}", []).append(check)
    counts = Counter(check["status"] for group in checks.values() for check in group)
    # A suite that stopped early, or reached nothing, would score the same both ways.
    if "\nTotal: " not in output or not counts["SUCCESS"]:
        raise Failure(f"the suite did not run against {name}:\n{output[-2000:]}")
    print(f"{revision} {name}: " + ", ".join(f"{counts[status]} {status.lower()}" for status in STATUSES))
    return checks


def statuses(group):
    return [check["status"] for check in group]


def describe(group):
    return "; ".join(f"{c['status']} {c.get('errorMessage') or ''}".strip() for c in group) or "absent"


def compare(scratch, server, revision, recording):
    with http_server(server) as url:
        direct = score(scratch, server, revision, url)
    with http_server(server) as url, listening(options.seatrial, "proxy", "--record", recording, url) as url:
        proxied = score(scratch, f"{server} through the proxy", revision, url)
    for key in sorted(direct.keys() | proxied.keys()):
        before, after = direct.get(key, []), proxied.get(key, [])
        if statuses(before) != statuses(after):
            yield f"{revision} {server} {key}: directly {describe(before)}, but proxied {describe(after)}"


def record_whole_calls(file):
    """Record what the suite's own traffic leaves open."""
    with http_server(FIXTURES) as url, listening(options.seatrial, "proxy", "--record", file, url) as url:

        def seatrial(*arguments):
            run(options.seatrial, *arguments, "--url", url, seconds=60)

        # It never answers these tools' questions, and a mock replays only calls that ended.
        for tool in ("test_missing_capability", "test_input_required_result_capabilities"):
            seatrial("call", tool, "--sampling", "Yes.")
        # A mock learns which call changed a list from the listings on either side of it. The suite
        # asks for up to three changes of a list.
        seatrial("list")
        for kind in ("tool", "prompt") * 3:
            seatrial("call", f"test_trigger_{kind}_change")
            seatrial("list")


def judge_mock(scratch, revision, *recordings):
    exceptions = tomllib.loads((REAL / FIXTURES / "exceptions.toml").read_text()).get(revision, [])
    reasons = {key: exception["reason"] for exception in exceptions for key in exception["checks"]}
    with listening(options.seatrial, "mock", *recordings, REAL / FIXTURES / "stub.yaml") as url:
        checks = score(scratch, "mock", revision, url)
    failed = {key for key, group in checks.items() if {"WARNING", "FAILURE"} & set(statuses(group))}
    for key in sorted(failed - reasons.keys()):
        yield f"{revision} mock {key}: {describe(checks[key])}"
    for key in sorted(reasons.keys() - failed):
        yield f"{revision} mock {key}: now {describe(checks.get(key, []))}, so take it out of exceptions.toml"


def judge_client(scratch, revision):
    adapter = shlex.join([sys.executable, "-B", str(REAL / "runners/adapter.py"), options.seatrial])
    suite = suite_command("client", revision)
    output = run(*suite, "--command", adapter, "--output-dir", scratch / revision, seconds=300, codes=(0, 1))
    summary = output.partition("=== SUITE SUMMARY ===")[2]
    passed = {name: mark == "✓" for mark, name in re.findall(r"^([✓✗]) (\S+): ", summary, re.MULTILINE)}
    required = passed.keys() - set(re.findall(r"^  [✓✗] (\S+) \(", summary, re.MULTILINE))
    print(f"{revision} client: {sum(passed[name] for name in required)} of {len(required)} scenarios")
    if len(required) != REQUIRED_OF_CLIENTS[revision]:
        yield f"{revision} client: {len(required)} required scenarios ran:\n{output[-2000:]}"
    yield from (
        f"{revision} client {name}" for name in sorted(required | ALSO_PASSED) if not passed.get(name)
    )


def check(scratch):
    install("typescript-2", FIXTURES)
    for revision in REVISIONS:
        yield from judge_client(scratch, revision)
    if options.client:
        return
    record_whole_calls(scratch / "whole.jsonl")
    for revision in REVISIONS:
        for server in ("typescript-2", FIXTURES):
            yield from compare(scratch, server, revision, scratch / f"{server}.jsonl")
        yield from judge_mock(scratch, revision, scratch / f"{FIXTURES}.jsonl", scratch / "whole.jsonl")


parser = argparse.ArgumentParser(prog="conformance", description=__doc__)
parser.add_argument("seatrial", type=os.path.abspath, help="the binary")
parser.add_argument("--client", action="store_true", help="only the client scenarios")
options = parser.parse_args()
main(check)
