// The command line and the HTTP routing, which both versions of the SDK leave to the application.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const LOCAL_ORIGIN = /^http:\/\/(127\.0\.0\.1|localhost)(:\d+)?$/;

export function parseCommandLine() {
  const [mode, port] = process.argv.slice(2);
  if (mode !== "stdio" && !(["http", "json", "sse"].includes(mode) && /^\d+$/.test(port))) {
    console.error("usage: server.mjs stdio | http PORT | json PORT | sse PORT");
    process.exit(2);
  }
  return { mode, port: Number(port) };
}

/** Keeps every event of one session. An event's id is its position, from 1. */
class EventLog {
  #events = [];

  async storeEvent(stream, message) {
    return String(this.#events.push({ stream, message }));
  }

  async replayEventsAfter(lastId, { send }) {
    const stream = this.#events[lastId - 1]?.stream;
    for (let index = Number(lastId); index < this.#events.length; index++) {
      const event = this.#events[index];
      if (event.stream === stream) await send(String(index + 1), event.message);
    }
    return stream;
  }
}

function refuse(response, status, message, code = -32600) {
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code, message } }));
}

/** Serves `routes`, which maps a path to a function of the request, the response and the parsed body. */
export function listen(port, routes) {
  createServer(async (request, response) => {
    const { origin } = request.headers;
    if (origin !== undefined && !LOCAL_ORIGIN.test(origin)) return refuse(response, 403, "Foreign origin");
    const route = routes[request.url.split("?")[0]];
    if (!route) return response.writeHead(404).end();
    let body;
    try {
      if (request.method === "POST") body = await json(request);
    } catch {
      return refuse(response, 400, "Parse error", -32700);
    }
    await route(request, response, body);
  }).listen(port, "127.0.0.1");
}

/** The route for handshake-era Streamable HTTP, with one server and one transport per session. */
export function sessionRoute(mode, Transport, buildServer) {
  const sessions = new Map();
  return async (request, response, body) => {
    const id = request.headers["mcp-session-id"];
    if (id !== undefined) {
      if (!sessions.has(id)) return refuse(response, 404, "Session not found");
      return sessions.get(id).handleRequest(request, response, body);
    }
    // A new transport refuses anything but `initialize` by itself.
    const transport = new Transport({
      ...(mode === "json" ? { enableJsonResponse: true } : { eventStore: new EventLog(), retryInterval: 50 }),
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
    });
    await buildServer().connect(transport);
    await transport.handleRequest(request, response, body);
  };
}

/** The routes for HTTP+SSE. */
export function sseRoutes(Transport, buildServer) {
  const sessions = new Map();
  return {
    "/sse": async (request, response) => {
      if (request.method !== "GET") return response.writeHead(405, { allow: "GET" }).end();
      const transport = new Transport("/messages", response);
      sessions.set(transport.sessionId, transport);
      response.on("close", () => sessions.delete(transport.sessionId));
      await buildServer().connect(transport);
    },
    "/messages": async (request, response, body) => {
      const transport = sessions.get(new URLSearchParams(request.url.split("?")[1]).get("sessionId"));
      if (!transport) return refuse(response, 404, "Session not found");
      await transport.handlePostMessage(request, response, body);
    },
  };
}
