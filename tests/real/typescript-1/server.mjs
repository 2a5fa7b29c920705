// A healthy server on version 1 of the TypeScript SDK, which has only the handshake era.

import { InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/stores/in-memory.js";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { SubscribeRequestSchema, UnsubscribeRequestSchema } from "@modelcontextprotocol/sdk/types.js";

import { listen, parseCommandLine, sessionRoute, sseRoutes } from "./serving.mjs";
import * as surface from "./surface.mjs";

const { TODAY, text, tool } = surface;
const { mode, port } = parseCommandLine();

function buildServer() {
  const tasks = { list: {}, cancel: {}, requests: { tools: { call: {} } } };
  const server = new McpServer(
    { name: "typescript-1", version: "1.0.0" },
    { capabilities: { ...surface.CAPABILITIES, tasks }, taskStore: new InMemoryTaskStore() },
  );
  const session = server.server;
  const subscribed = surface.trackSubscriptions(server, SubscribeRequestSchema, UnsubscribeRequestSchema);

  surface.registerShared(server, {
    ResourceTemplate,
    resumable: mode === "http",
    adapt: (extra) => ({
      progressToken: extra._meta?.progressToken,
      signal: extra.signal,
      notify: extra.sendNotification,
      // Unlike `sendLoggingMessage`, this puts the message on the request's own stream.
      log: async (level, data) => {
        if (session.isMessageIgnored(level, extra.sessionId)) return;
        await extra.sendNotification({ method: "notifications/message", params: { level, data } });
      },
      closeStream: extra.closeSSEStream,
    }),
  });

  const { description, shape } = surface.REVIEW;
  server.registerPrompt("review", { description, argsSchema: shape }, surface.review);

  /** Sends a request to the client with `send`, provided that it declared `capability`. */
  const ask = (capability, extra, send) => {
    if (!session.getClientCapabilities()?.[capability]) throw new Error(`The client lacks ${capability}.`);
    // A JSON reply has no room for a request, which then needs the GET stream.
    return send(mode === "json" ? {} : { relatedRequestId: extra.requestId });
  };

  server.registerTool("greet", tool("Ask for the user's name and greet them."), (_, extra) =>
    ask("elicitation", extra, (options) => session.elicitInput(surface.NAME_FORM, options)).then(
      surface.greeting,
    ),
  );
  server.registerTool("summarize", tool("Ask the client's model for a summary."), (_, extra) =>
    ask("sampling", extra, (options) => session.createMessage(surface.SUMMARY_REQUEST, options)).then(
      surface.summary,
    ),
  );
  server.registerTool("roots", tool("List the client's roots."), (_, extra) =>
    ask("roots", extra, (options) => session.listRoots(undefined, options)).then(surface.rootList),
  );

  server.registerTool("touch", tool("Announce that today's note and the tool list changed."), async () => {
    if (subscribed.has(TODAY)) await session.sendResourceUpdated({ uri: TODAY });
    await session.sendToolListChanged();
    return text("touched");
  });

  server.experimental.tasks.registerToolTask(
    "report",
    { ...tool("Prepare a report, as a task."), execution: { taskSupport: "required" } },
    {
      async createTask(_, { taskStore, taskRequestedTtl }) {
        const task = await taskStore.createTask({ ttl: taskRequestedTtl, pollInterval: 50 });
        surface
          .prepareReport()
          .then((result) => taskStore.storeTaskResult(task.taskId, "completed", result))
          // The store refuses a result for a task that was cancelled or has expired.
          .catch(() => {});
        return { task };
      },
      getTask: (_, { taskStore, taskId }) => taskStore.getTask(taskId),
      getTaskResult: (_, { taskStore, taskId }) => taskStore.getTaskResult(taskId),
    },
  );

  return server;
}

if (mode === "stdio") {
  // Timers, such as a task's time to live, would keep the process alive.
  process.stdin.on("end", () => setImmediate(() => process.stdout.write("", () => process.exit())));
  await buildServer().connect(new StdioServerTransport());
} else if (mode === "sse") {
  listen(port, sseRoutes(SSEServerTransport, buildServer));
} else {
  listen(port, { "/mcp": sessionRoute(mode, StreamableHTTPServerTransport, buildServer) });
}
