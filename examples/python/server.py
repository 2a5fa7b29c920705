"""A server that keeps notes, on the official Python SDK. With a port it speaks HTTP, and otherwise stdio."""

import sys
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

server = MCPServer("notes", version="1.0.0", log_level="WARNING")
notes: list[str] = []


@server.tool()
def notes_add(text: Annotated[str, Field(description="What the note says.")]) -> dict[str, int]:
    """Keep a note, and get its id."""
    notes.append(text)
    return {"id": len(notes) - 1}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def notes_get(id: Annotated[int, Field(description="As notes_add gave it.")]) -> dict[str, str]:
    """Fetch one note by its id."""
    if not 0 <= id < len(notes):
        raise ToolError(f"There is no note {id}.")
    return {"text": notes[id]}


if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
