"""What the servers on both versions of the Python SDK spell alike."""

import argparse
import sys
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field

import anyio
import uvicorn
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.types import SamplingMessage, TextContent
from pydantic import BaseModel

TODAY = "note://today"
NAME_QUESTION = "Who are you?"
SUMMARY_MESSAGES = [
    SamplingMessage(role="user", content=TextContent(type="text", text="Summarize the notes."))
]

# How long a client is told to wait before it resumes a stream.
RETRY_MS = 50
SESSION_HEADER = b"mcp-session-id"


class Person(BaseModel):
    name: str


class Sum(BaseModel):
    sum: int


@dataclass
class Preferences:
    """What a handshake-era client has asked for."""

    subscribed: set[str] = field(default_factory=set)
    level: str = "debug"


class EventLog(EventStore):
    """Keeps every event. An event's id is its position in its session, from 1.

    The SDK gives all sessions one store and names streams by request id, so two sessions would be replayed
    each other's events. `per_session` keeps them apart: a session's tasks inherit the context of the HTTP
    request that opened it.
    """

    def __init__(self):
        self.sessions = {}
        self.events = ContextVar("events")

    def per_session(self, app):
        async def wrapped(scope, receive, send):
            events = self.sessions.get(dict(scope.get("headers", ())).get(SESSION_HEADER), [])
            self.events.set(events)

            async def note_session(message):
                if session := dict(message.get("headers", ())).get(SESSION_HEADER):
                    self.sessions.setdefault(session, events)
                await send(message)

            await app(scope, receive, note_session)

        return wrapped

    async def store_event(self, stream_id, message):
        events = self.events.get()
        events.append((stream_id, message))
        return str(len(events))

    async def replay_events_after(self, last_event_id, send_callback):
        events = self.events.get()
        position = int(last_event_id) if last_event_id.isdecimal() else 0
        if not 1 <= position <= len(events):
            return None
        wanted, _ = events[position - 1]
        while position < len(events):
            stream_id, message = events[position]
            position += 1
            if stream_id == wanted and message is not None:
                await send_callback(EventMessage(message, str(position)))
        return wanted


def parse_command_line():
    parser = argparse.ArgumentParser()
    modes = parser.add_subparsers(dest="mode", required=True)
    modes.add_parser("stdio")
    for mode in ("http", "json", "sse"):
        modes.add_parser(mode).add_argument("port", type=int)
    return parser.parse_args()


async def listen(app, port):
    server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=port, log_level="warning"))
    # Let SIGTERM end the process at once. uvicorn would wait for the requests in flight.
    server.capture_signals = nullcontext
    await server.serve()


def greeting(answer):
    return f"hello {answer.data.name}" if answer.action == "accept" else answer.action


def summary(answer):
    return f"model said: {answer.content.text}"


def root_list(answer):
    return ",".join(str(root.uri) for root in answer.roots)


def register(server, context_type, preferences, resumable):
    """Register the shared part of the surface. `preferences` gives a session's `Preferences`."""
    text_tool = server.tool(structured_output=False)

    @text_tool
    def echo(message: str) -> str:
        """Repeat a message."""
        return message

    @server.tool()
    def add(a: int, b: int) -> Sum:
        """Add two integers."""
        return Sum(sum=a + b)

    @text_tool
    async def count(steps: int, ctx: context_type) -> str:
        """Count, with progress and a log message."""
        if preferences(ctx.session).level in ("debug", "info"):
            await ctx.info("counting")
        for step in range(1, steps + 1):
            await ctx.report_progress(step, steps)
        return f"counted {steps}"

    @text_tool
    async def wait(ms: int) -> str:
        """Sleep for some milliseconds."""
        try:
            await anyio.sleep(ms / 1000)
        except anyio.get_cancelled_exc_class():
            print("wait cancelled", file=sys.stderr, flush=True)
            raise
        return "waited"

    if resumable:

        @text_tool
        async def reconnect(ctx: context_type) -> str:
            """Close the event stream, then answer."""
            await ctx.close_sse_stream()
            await anyio.sleep(0.1)
            return "resumed"

    @server.resource(TODAY, mime_type="text/plain")
    def today() -> str:
        """Today's note."""
        return "Buy tea."

    @server.resource("note://by-day/{day}", name="by-day", mime_type="text/plain")
    def by_day(day: str) -> str:
        """The note for a day."""
        return f"Note for {day}"

    @server.prompt()
    def review(topic: str) -> str:
        """Ask for a review of a topic."""
        return f"Review {topic}."
