"""What a user would write with pytest and the official SDK. `speed.py` gives the settings."""

import json
import os
from collections.abc import Iterator
from typing import Any

import mcp
import pytest
from anyio.from_thread import BlockingPortal, start_blocking_portal

COMMAND, COUNT, SCOPE = json.loads(os.environ["WRAPPER"])


@pytest.fixture(scope="session")
def portal() -> Iterator[BlockingPortal]:
    with start_blocking_portal() as portal:
        yield portal


@pytest.fixture(scope=SCOPE)
def client(portal: BlockingPortal) -> Iterator[Any]:
    server = mcp.StdioServerParameters(command=COMMAND[0], args=COMMAND[1:])
    with portal.wrap_async_context_manager(mcp.Client(server)) as client:
        yield client


@pytest.mark.parametrize("number", range(COUNT))
def test_creates(portal: BlockingPortal, client: Any, number: int) -> None:
    result = portal.call(
        client.call_tool, "orders_create", {"item": f"tea {number}", "email": "a@example.com"}
    )
    assert result.structured_content["item"] == f"tea {number}"
