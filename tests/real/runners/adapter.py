"""The client that the conformance suite scores: the real binary, driven as a user would drive it.

Usage: adapter.py SEATRIAL URL, or as the browser, adapter.py URL.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

ARGUMENTS: dict[str, dict[str, Any]] = {"add_numbers": {"a": 5, "b": 3}}


def credentials(scenario: str, context: dict[str, Any], scratch: Path) -> list[str]:
    if not scenario.startswith("auth/"):
        return []
    words = ["--client-id", context["client_id"]] if "client_id" in context else []
    if "client_secret" in context:
        os.environ["SEATRIAL_CLIENT_SECRET"] = context["client_secret"]
    if "private_key_pem" in context:
        (scratch / "key.pem").write_text(context["private_key_pem"])
        words += ["--private-key", str(scratch / "key.pem")]
    if scenario.startswith("auth/client-credentials"):
        return words
    # The suite never fetches this document.
    return [*words, "--login", "--client-metadata-url", "https://conformance-test.local/client-metadata.json"]


def drive(binary: str, url: str, scratch: Path) -> None:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    os.environ["XDG_STATE_HOME"] = str(scratch)
    os.environ["BROWSER"] = shlex.join([sys.executable, "-B", __file__])
    common = ["--url", url, "--format", "json", "--protocol", os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"]]
    common += credentials(scenario, context, scratch)

    def seatrial(*words: str) -> str:
        # Most of this scenario's tools are to be refused.
        may_fail = scenario == "http-invalid-tool-headers"
        done = subprocess.run(
            [binary, *words, *common], stdout=subprocess.PIPE, cwd=scratch, check=not may_fail
        )
        return done.stdout.decode()

    offered = json.loads(seatrial("list"))
    calls = [
        {"name": tool["name"], "arguments": ARGUMENTS.get(tool["name"], {})} for tool in offered["tools"]
    ]
    for call in context.get("toolCalls", [] if scenario == "json-schema-ref-no-deref" else calls):
        answer = "confirmed=true" if scenario == "sep-2322-client-request-state" else "accept"
        seatrial("call", call["name"], "--args", json.dumps(call["arguments"]), "--answer", answer)
    for resource in offered["resources"]:
        seatrial("read", resource["uri"])
    for prompt in offered["prompts"]:
        seatrial("prompt", prompt["name"])


if len(sys.argv) == 2:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], timeout=20).close()
else:
    with tempfile.TemporaryDirectory() as folder:
        try:
            drive(sys.argv[1], sys.argv[2], Path(folder))
        except subprocess.CalledProcessError as failure:
            sys.exit(failure.returncode)
