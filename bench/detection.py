"""Faults found and false alarms, by the verdict of each tool's check that needs no tests."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import heading, row

# Scripts for `scripted-fixture`, in the handshake era unless they say otherwise: every peer speaks it.
FIXTURES = json.loads(Path(__file__).with_name("fixtures.json").read_text())
PATIENCE_SECONDS = 100
CHECKS: dict[str, Callable[[str], list[str]]] = {
    "seatrial": lambda server: ["seatrial", "check", "--", server],
    "mcptest": lambda server: ["mcptest", "conformance", "run", "--server", server],
    "Inspector": lambda server: ["mcp-inspector", "--cli", server, "--method", "tools/list", "--strict"],
}
# mcptest's check exits with 0 whatever it finds, so its scorecard is read.
BROKEN_MUST = re.compile(rb"\[FAIL\] \S+ \(MUST\)")


def verdict(tool: str, script: dict[str, object]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        server = Path(folder, "server")
        server.write_text('#!/bin/sh\nexec scripted-fixture "$(cat "$0.json")"\n')
        server.with_suffix(".json").write_text(json.dumps({"era": "handshake", **script}))
        server.chmod(0o755)
        quiet, printed = subprocess.DEVNULL, Path(folder, "printed")
        words = CHECKS[tool](str(server))
        with (
            printed.open("wb") as output,
            subprocess.Popen(
                words, cwd=folder, stdin=quiet, stdout=output, stderr=quiet, process_group=0
            ) as run,
        ):
            try:
                has_failed = run.wait(PATIENCE_SECONDS) != 0 or BROKEN_MUST.search(printed.read_bytes())
                return "failed" if has_failed else "passed"
            except subprocess.TimeoutExpired:
                return "hung"
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(run.pid, signal.SIGKILL)


def main() -> None:
    for tool in CHECKS:
        if verdict(tool, {}) != "passed":
            raise SystemExit(f"{tool} does not pass a plain server, so its failures would mean nothing")
    for kind, fixtures in FIXTURES.items():
        with ThreadPoolExecutor(4) as pool:
            jobs = {
                name: [pool.submit(verdict, tool, script) for tool in CHECKS]
                for name, script in fixtures.items()
            }
        verdicts = {name: [job.result() for job in own] for name, own in jobs.items()}
        heading([f"{kind.capitalize()} server, with", *CHECKS])
        for name, own in verdicts.items():
            row([name, *own])
        row(
            [
                f"Failed, of {len(fixtures)}",
                *(column.count("failed") for column in zip(*verdicts.values(), strict=True)),
            ]
        )


if __name__ == "__main__":
    main()
