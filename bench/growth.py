"""How the time grows when the input is ten times as large."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measure import Work, command, heading, medians, row

SERVER = """
import json, sys
count, size = map(int, sys.argv[1:])
schema = {"type": "object", "properties": {"id": {"type": "integer", "description": "Which one."}}}
tool = {"description": "Fetch one thing by its id.", "inputSchema": schema}
tools = [{"name": f"get_{n}", **tool} for n in range(count)]
info = {"name": "b", "version": "1"}
opening = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
results = {
    "initialize": opening,
    "ping": {},
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "a word " * (size // 7)}]},
}
replies = {method: '"result":' + json.dumps(result) for method, result in results.items()}
for line in sys.stdin:
    try:
        request = json.loads(line)
        reply = replies.get(request["method"], '"error":{"code":-32601,"message":"No such method"}')
        print('{"jsonrpc":"2.0","id":%s,%s}' % (json.dumps(request["id"]), reply), flush=True)
    except (ValueError, KeyError, TypeError):
        pass
"""


def server(tools: int = 1, size: int = 7) -> list[str]:
    return ["--", os.path.realpath(sys.executable), "-S", "server.py", str(tools), str(size)]


def check(tools: int) -> Work:
    return command(["seatrial", "check", *server(tools=tools)], "Passed")


def test(count: int, *options: str) -> Work:
    tests = ({"call": "get_0", "args": {"id": n}, "expect": {"text": "a word "}} for n in range(count))
    suite = Path(f"{count}.trial.yaml")
    suite.write_text("tests:\n" + "".join(f"- {json.dumps(test)}\n" for test in tests))
    return command(["seatrial", "test", str(suite), *options, *server()], "Passed")


def call(size: int) -> Work:
    return command(["seatrial", "call", "get_0", *server(size=size)], "a word")


def replay(calls: int) -> Work:
    test(calls, "--record", f"{calls}.jsonl")()
    mock = ["seatrial", "mock", f"{calls}.jsonl"]
    return command(["seatrial", "call", "get_0", f"id={calls - 1}", "--", *mock], "a word")


def main() -> None:
    Path("server.py").write_text(SERVER)
    heading(["Work", "Usual size", "Its time", "Ten times the size", "Ratio"])
    works: list[tuple[str, Callable[[int], Work], int, str]] = [
        ("`check`", check, 200, "tools"),
        ("`test`", test, 1000, "tests"),
        ("`call`", call, 3_000_000, "bytes in the result"),
        ("`mock`, to its first reply", replay, 5000, "recorded calls"),
    ]
    for title, make, size, unit in works:
        usual, large = medians({"usual": make(size), "large": make(size * 10)}, 5).values()
        row([title, f"{size:,} {unit}", usual, large, f"{large / usual:.1f}"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
