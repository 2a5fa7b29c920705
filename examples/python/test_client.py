"""Your own client code, against the server, a mock of it, and a proxy that makes it fail."""

import asyncio

import mcp


def add_note(url):
    async def add():
        async with mcp.Client(url) as client:
            result = await client.call_tool("notes_add", {"text": "buy tea"})
            return None if result.is_error else result.structured_content["id"]

    return asyncio.run(add())


def test_with_the_server(seatrial_server):
    assert add_note(seatrial_server("-s", "notes-http").url) == 0


def test_with_a_mock(seatrial_mock):
    assert add_note(seatrial_mock("stub.yaml").url) == 42


def test_when_the_tool_fails(seatrial_proxy):
    assert add_note(seatrial_proxy("--fault", "tool-error", "-s", "notes").url) is None
