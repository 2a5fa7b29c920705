"""A healthy server on version 2 of the Python SDK, serving both eras.

There is no `report` tool, because this SDK has no tasks.
"""

import warnings
from functools import partial
from typing import Annotated

import anyio
from mcp import types
from mcp.server.lowlevel import NotificationOptions
from mcp.server.mcpserver import Context, Elicit, ElicitationResult, ListRoots, MCPServer, Resolve, Sample
from mcp.shared.exceptions import MCPDeprecationWarning
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import Field

import shared

# Logging, sampling and roots are deprecated, but clients still have to handle them.
warnings.filterwarnings("ignore", category=MCPDeprecationWarning)


def preferences(session):
    # A `session` lasts for one request, and has no public way to its connection.
    return session._connection.state.setdefault("preferences", shared.Preferences())


args = shared.parse_command_line()
server = MCPServer("python-2", version="1.0.0", log_level="WARNING")
shared.register(server, Context, preferences, resumable=args.mode == "http")
text_tool = server.tool(structured_output=False)


def ask_name():
    return Elicit(shared.NAME_QUESTION, shared.Person)


def ask_summary():
    return Sample(shared.SUMMARY_MESSAGES, max_tokens=100)


def ask_roots():
    return ListRoots()


@text_tool
def greet(answer: Annotated[ElicitationResult[shared.Person], Resolve(ask_name)]) -> str:
    """Ask for the user's name and greet them."""
    return shared.greeting(answer)


@text_tool
def summarize(answer: Annotated[types.CreateMessageResult, Resolve(ask_summary)]) -> str:
    """Ask the client's model for a summary."""
    return shared.summary(answer)


@text_tool
def roots(answer: Annotated[types.ListRootsResult, Resolve(ask_roots)]) -> str:
    """List the client's roots."""
    return shared.root_list(answer)


@text_tool
async def touch(ctx: Context) -> str:
    """Announce that today's note and the tool list changed."""
    await ctx.notify_resource_updated(shared.TODAY)
    await ctx.notify_tools_changed()
    if ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        if shared.TODAY in preferences(ctx.session).subscribed:
            await ctx.session.send_resource_updated(shared.TODAY)
        await ctx.session.send_tool_list_changed()
    return "touched"


@text_tool
def route(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Repeat a region, which also travels in a header."""
    return region


async def subscribe(ctx, params):
    preferences(ctx.session).subscribed.add(params.uri)
    return types.EmptyResult()


async def unsubscribe(ctx, params):
    preferences(ctx.session).subscribed.discard(params.uri)
    return types.EmptyResult()


async def set_level(ctx, params):
    preferences(ctx.session).level = params.level
    return types.EmptyResult()


# MCPServer has no public way to serve or declare these parts of the handshake era.
core = server._lowlevel_server
core.add_request_handler("resources/subscribe", types.SubscribeRequestParams, subscribe)
core.add_request_handler("resources/unsubscribe", types.UnsubscribeRequestParams, unsubscribe)
core.add_request_handler("logging/setLevel", types.SetLevelRequestParams, set_level)
core.create_initialization_options = partial(
    core.create_initialization_options, NotificationOptions(tools_changed=True)
)


def http_app():
    if args.mode == "sse":
        return server.sse_app()
    if args.mode == "json":
        return server.streamable_http_app(json_response=True, json_cancel_on_disconnect=True)
    events = shared.EventLog()
    return events.per_session(server.streamable_http_app(event_store=events, retry_interval=shared.RETRY_MS))


if args.mode == "stdio":
    server.run()
else:
    anyio.run(shared.listen, http_app(), args.port)
