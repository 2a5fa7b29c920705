"""A server that passes the limit that its argument names."""

import json
import sys
from collections.abc import Iterable
from itertools import repeat
from typing import Any

KIND = sys.argv[1]
MIB = 1 << 20


def listing(page: int, count: int, description: str = "Does it.") -> str:
    tool = {"description": description, "inputSchema": {"type": "object"}}
    tools = [{"name": f"t{page}_{n}", **tool} for n in range(count)]
    return json.dumps({"tools": tools, "nextCursor": str(page)})


def output_schema() -> dict[str, Any]:
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    schemas: dict[str, dict[str, Any]] = {
        "references": {"$defs": {**doubling, "d60": {}}, "$ref": "#/$defs/d0"},
        "pattern": {"properties": {"a": {"pattern": r"^(a+)+\1$"}}},
        "schema": {"properties": {f"p{n}": {"type": "string"} for n in range(200_000)}},
    }
    return {"type": "object", **schemas.get(KIND, {})}


def tools(page: int) -> str:
    match KIND:
        case "pages":
            return listing(page, 1)
        case "items":
            return listing(page, 1000)
        case "listing":
            return listing(page, 1, "a" * MIB)
        case "dense listing":
            tool = {"name": f"t{page}", "inputSchema": {"type": "object", "examples": [{"a": 0}] * 100_000}}
            return json.dumps({"tools": [tool], "nextCursor": str(page)})
    return json.dumps(
        {"tools": [{"name": "t", "inputSchema": {"type": "object"}, "outputSchema": output_schema()}]}
    )


def call() -> Iterable[str]:
    around = '{"content":[],"structuredContent":{"a":%s}}'
    match KIND:
        case "endless":
            return repeat("a" * MIB)
        case "largest":
            return [around % json.dumps("a" * (63 * MIB))]
        case "most values":
            return [around % ("[" + '{"a":0},' * 999_000 + "0]")]
        case "too many values":
            return [around % ("[" + "0," * (30 * MIB) + "0]")]
        case "depth":
            return [around % ("[" * MIB + "]" * MIB)]
        case "stderr":
            sys.stderr.writelines(repeat("a" * MIB, 2048))
    return [around % json.dumps("a" * 60 + "b")]


def result(request: dict[str, Any]) -> Iterable[str] | None:
    params = request.get("params") or {}
    match request["method"]:
        case "initialize":
            info = {"name": "hostile", "version": "1"}
            return [
                json.dumps(
                    {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
                )
            ]
        case "tools/list":
            return [tools(int(params.get("cursor", 0)) + 1)]
        case "tools/call":
            return call()
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        pieces = result(request)
        print('{"jsonrpc":"2.0","id":' + json.dumps(request["id"]), end=",")
        print('"result":' if pieces else '"error":{"code":-32601,"message":"No such method"}', end="")
        sys.stdout.writelines(pieces or [])
        print("}", flush=True)
