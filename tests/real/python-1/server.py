"""A healthy server on version 1 of the Python SDK, which has only the handshake era."""

import warnings
from collections import defaultdict
from contextlib import nullcontext

import anyio
from mcp import types
from mcp.server.elicitation import elicit_with_validation
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.lowlevel import NotificationOptions
from mcp.shared.experimental.tasks.in_memory_task_store import InMemoryTaskStore

import shared

warnings.filterwarnings("ignore", "The experimental tasks API is deprecated")

REPORT = types.Tool(
    name="report",
    description="Prepare a report, as a task.",
    inputSchema={"type": "object", "properties": {}},
    execution=types.ToolExecution(taskSupport="required"),
)


class Server(FastMCP):
    """Adds the `report` tool, since FastMCP's own tools cannot run as tasks."""

    async def list_tools(self):
        return [*await super().list_tools(), REPORT]

    async def call_tool(self, name, arguments):
        if name != REPORT.name:
            return await super().call_tool(name, arguments)
        experimental = self.get_context().request_context.experimental
        experimental.validate_task_mode("required")
        return await experimental.run_task(prepare_report)


class TaskStore(InMemoryTaskStore):
    """Shortens the poll interval, for which the SDK has no setting."""

    async def create_task(self, metadata, task_id=None):
        task = await super().create_task(metadata, task_id)
        task.pollInterval = self._tasks[task.taskId].task.pollInterval = 50
        return task


async def prepare_report(_task):
    await anyio.sleep(0.2)
    return types.CallToolResult(content=[types.TextContent(type="text", text="report ready")])


args = shared.parse_command_line()
events = shared.EventLog()
server = Server(
    "python-1",
    log_level="WARNING",
    json_response=args.mode == "json",
    event_store=events if args.mode == "http" else None,
    retry_interval=shared.RETRY_MS,
)
preferences = defaultdict(shared.Preferences)
shared.register(server, Context, preferences.__getitem__, resumable=args.mode == "http")
text_tool = server.tool(structured_output=False)


def stream_of(ctx):
    """A JSON reply has no room for a request to the client, which then needs the GET stream."""
    return None if args.mode == "json" else ctx.request_id


def require(ctx, capability):
    if getattr(ctx.session.client_params.capabilities, capability) is None:
        raise ValueError(f"The client lacks {capability}.")


@text_tool
async def greet(ctx: Context) -> str:
    """Ask for the user's name and greet them."""
    require(ctx, "elicitation")
    answer = await elicit_with_validation(ctx.session, shared.NAME_QUESTION, shared.Person, stream_of(ctx))
    return shared.greeting(answer)


@text_tool
async def summarize(ctx: Context) -> str:
    """Ask the client's model for a summary."""
    require(ctx, "sampling")
    answer = await ctx.session.create_message(
        shared.SUMMARY_MESSAGES, max_tokens=100, related_request_id=stream_of(ctx)
    )
    return shared.summary(answer)


@text_tool
async def roots(ctx: Context) -> str:
    """List the client's roots."""
    require(ctx, "roots")
    return shared.root_list(await ctx.session.list_roots())


@text_tool
async def touch(ctx: Context) -> str:
    """Announce that today's note and the tool list changed."""
    if shared.TODAY in preferences[ctx.session].subscribed:
        await ctx.session.send_resource_updated(shared.TODAY)
    await ctx.session.send_tool_list_changed()
    return "touched"


# FastMCP has no public way to serve subscriptions, log levels or tasks.
core = server._mcp_server
tasks = core.experimental.enable_tasks(TaskStore())
derived_capabilities = core.get_capabilities


def get_capabilities(_notifications, experimental):
    capabilities = derived_capabilities(NotificationOptions(tools_changed=True), experimental)
    capabilities.resources.subscribe = True
    return capabilities


core.get_capabilities = get_capabilities


@core.subscribe_resource()
async def subscribe(uri):
    preferences[core.request_context.session].subscribed.add(str(uri))


@core.unsubscribe_resource()
async def unsubscribe(uri):
    preferences[core.request_context.session].subscribed.discard(str(uri))


@core.set_logging_level()
async def set_level(level):
    preferences[core.request_context.session].level = level


async def main():
    if args.mode == "stdio":
        return await server.run_stdio_async()
    app = server.sse_app() if args.mode == "sse" else events.per_session(server.streamable_http_app())
    # Left to the SDK, the end of any session takes away the task group that all sessions share.
    async with tasks.run():
        tasks.run = nullcontext
        await shared.listen(app, args.port)


anyio.run(main)
