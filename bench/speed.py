"""A call and two suites, through each tool and straight from a pipe, on the example server."""

import json
import os
import sys
import tempfile
from pathlib import Path

from measure import Work, command, heading, medians, row

HERE = Path(__file__).resolve().parent
SERVER = [os.path.realpath(sys.executable), str(HERE.parent / "examples/orders/server.py")]
TOOL = "orders_create"
TOOLS = ["Floor", "seatrial", "mcptest", "pytest", "Inspector"]


def arguments(number: int) -> dict[str, str]:
    return {"item": f"tea {number}", "email": "a@example.com"}


def floor(count: int) -> Work:
    calls = [{"name": TOOL, "arguments": arguments(number)} for number in range(count)]
    requests: list[tuple[str, object]] = [("initialize", {})] + [("tools/call", call) for call in calls]
    lines = (
        json.dumps({"id": id, "method": name, "params": params}) for id, (name, params) in enumerate(requests)
    )
    return command(SERVER, f"tea {count - 1}", "\n".join(lines) + "\n")


def seatrial(count: int, is_fresh: bool) -> Work:
    tests = [
        {"name": f"t{n}", "call": TOOL, "args": arguments(n), "expect": {"json": {"item": f"tea {n}"}}}
        for n in range(count)
    ]
    suite = Path(f"{count}.trial.yaml")
    items = "".join(f"  - {json.dumps(test)}\n" for test in tests)
    suite.write_text(f"isolation: {'test' if is_fresh else 'file'}\ntests:\n{items}")
    return command(["seatrial", "test", str(suite), "--", *SERVER], f"{count} passed")


def mcptest(count: int, is_fresh: bool) -> Work:
    def test(number: int) -> dict[str, object]:
        item = {"target": "result.structuredContent.item", "matcher": {"exact": f"tea {number}"}}
        return {
            "name": f"t{number}",
            "server": "s",
            "tool": TOOL,
            "args": arguments(number),
            "expect": [item],
        }

    suite = Path(f"{count}.mcptest.yaml")
    suite.write_text(
        f"servers: {json.dumps({'s': {'command': SERVER}})}\n"
        f"run_options: {{restart_policy: {'per_test' if is_fresh else 'per_run'}}}\n"
        "tools:\n" + "".join(f"  - {json.dumps(test(number))}\n" for number in range(count))
    )
    return command(["mcptest", "run", "--no-cache", "--config", str(suite)], f"{count} passed")


def pytest(count: int, is_fresh: bool) -> Work:
    settings = "WRAPPER=" + json.dumps([SERVER, count, "function" if is_fresh else "session"])
    options = ["-q", "-c", os.devnull, "-p", "no:cacheprovider"]
    return command(
        ["env", settings, "python", "-B", "-m", "pytest", *options, str(HERE / "wrapper.py")],
        f"{count} passed",
    )


def show(title: str, works: dict[str, Work], rounds: int) -> None:
    times = medians(works, rounds)
    row([title, *(times.get(tool, "") for tool in TOOLS), rounds])


def main() -> None:
    heading(["Work", *TOOLS, "Runs"])
    pairs = [f"{key}={value}" for key, value in arguments(0).items()]
    calling = ["--method", "tools/call", "--tool-name", TOOL, "--tool-arg", *pairs]
    one_call = {
        "Floor": floor(1),
        "seatrial": command(["seatrial", "call", TOOL, *pairs, "--", *SERVER], "tea 0"),
        # Its own `tools call` takes only a URL.
        "mcptest": mcptest(1, False),
        "pytest": pytest(1, False),
        "Inspector": command(["mcp-inspector", "--cli", *SERVER, *calling], "tea 0"),
    }
    show("One call", one_call, 31)
    runners = {"seatrial": seatrial, "mcptest": mcptest, "pytest": pytest}
    shared = {name: make(1000, False) for name, make in runners.items()}
    show("1,000 tests, one server", {"Floor": floor(1000), **shared}, 15)
    fresh, start = {name: make(100, True) for name, make in runners.items()}, floor(1)
    show("100 tests, a server each", {"Floor": lambda: [start() for _ in range(100)], **fresh}, 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
