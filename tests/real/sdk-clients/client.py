"""Uses a server through either version of the Python SDK, and prints what it saw for the runner to judge.

It runs in the environment of the server on the same SDK.
"""

import json
import sys
from contextlib import asynccontextmanager

import anyio
import mcp
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

sdk, revision, last_message, kind, target, *args = sys.argv[1:]
is_first = sdk == "python-1"
RpcError = mcp.McpError if is_first else mcp.MCPError
seen = {"questions": [], "progress": []}


async def answer(_, params):
    seen["questions"].append(params.message)
    return mcp.types.ElicitResult(action="accept", content={"name": "Ada"})


async def on_progress(progress, total, _):
    seen["progress"].append([progress, total])


@asynccontextmanager
async def connect():
    if kind == "stdio":
        transport = mcp.stdio_client(mcp.StdioServerParameters(command=target, args=args))
    else:
        transport = (sse_client if kind == "sse" else streamable_http_client)(target)
    if is_first:
        async with (
            transport as streams,
            mcp.ClientSession(*streams[:2], elicitation_callback=answer) as client,
        ):
            seen["revision"] = (await client.initialize()).protocolVersion
            yield client
    else:
        mode = "auto" if revision == "2026-07-28" else "legacy"
        async with mcp.Client(transport, mode=mode, elicitation_callback=answer) as client:
            seen["revision"] = client.protocol_version
            yield client


def wire(result):
    """The two versions name fields differently."""
    return result.model_dump(by_alias=True)


def text(result):
    return ("error: " if wire(result)["isError"] else "") + result.content[0].text


async def main():
    async with connect() as client:
        call = client.call_tool
        seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
        seen["echo"] = text(await call("echo", {"message": "tea ☕\nfor two"}))
        seen["structured"] = wire(await call("add", {"a": 2, "b": 3}))["structuredContent"]
        seen["count"] = text(await call("count", {"steps": 3}, progress_callback=on_progress))
        seen["greeting"] = text(await call("greet", {}))
        seen["resource"] = (await client.read_resource("note://today")).contents[0].text
        seen["prompt"] = (await client.get_prompt("review", {"topic": "tea"})).messages[0].content.text
        try:
            seen["last"] = text(await call("echo", {"message": last_message}))
        except RpcError as error:
            seen["last"] = f"error: {error}"
    print(json.dumps(seen))


anyio.run(main)
