// A healthy server on version 2 of the TypeScript SDK, serving both eras.

import { NodeStreamableHTTPServerTransport, toNodeHandler, toWebRequest } from "@modelcontextprotocol/node";
import {
  McpServer,
  ResourceTemplate,
  createMcpHandler,
  inputRequired,
  inputResponse,
  isLegacyRequest,
} from "@modelcontextprotocol/server";
import { SSEServerTransport } from "@modelcontextprotocol/server-legacy/sse";
import {
  InMemoryTaskStore,
  TasksExtension,
  declaresTasksExtension,
} from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

import { listen, parseCommandLine, sessionRoute, sseRoutes } from "./serving.mjs";
import * as surface from "./surface.mjs";

const { TODAY, text, tool } = surface;
const { mode, port } = parseCommandLine();
const taskStore = new InMemoryTaskStore();

/** `notifier` reaches `subscriptions/listen` streams over HTTP, where a server lasts for only one request. */
function buildServer({ era, notifier }) {
  const tasks = new TasksExtension(taskStore, { defaultPollIntervalMs: 50 });
  const server = new McpServer(
    { name: "typescript-2", version: "1.0.0" },
    { capabilities: surface.CAPABILITIES, extensions: [tasks] },
  );
  const subscribed = surface.trackSubscriptions(server, "resources/subscribe", "resources/unsubscribe");

  surface.registerShared(server, {
    ResourceTemplate,
    resumable: mode === "http" && era === "legacy",
    adapt: ({ mcpReq, http }) => ({
      progressToken: mcpReq._meta?.progressToken,
      signal: mcpReq.signal,
      notify: mcpReq.notify,
      log: mcpReq.log,
      closeStream: http?.closeSSE,
    }),
  });

  const { description, shape } = surface.REVIEW;
  server.registerPrompt("review", { description, argsSchema: z.object(shape) }, surface.review);

  const asking = (request, reply) => async (_, context) => {
    let responses = context.mcpReq.inputResponses;
    // In the handshake era, the SDK turns `inputRequired` into a request on the call's own stream. A JSON
    // reply has no room for one, so it has to go on the GET stream instead.
    if (era === "legacy" && mode === "json") {
      const capability = request.method.split("/")[0];
      if (!server.server.getClientCapabilities()?.[capability])
        throw new Error(`The client lacks ${capability}.`);
      responses = { answer: await server.server.request(request) };
    }
    const answer = inputResponse(responses, "answer");
    return answer.kind === "missing" ? inputRequired({ inputRequests: { answer: request } }) : reply(answer);
  };
  server.registerTool(
    "greet",
    tool("Ask for the user's name and greet them."),
    asking(inputRequired.elicit(surface.NAME_FORM), surface.greeting),
  );
  server.registerTool(
    "summarize",
    tool("Ask the client's model for a summary."),
    asking(inputRequired.createMessage(surface.SUMMARY_REQUEST), ({ result }) => surface.summary(result)),
  );
  server.registerTool(
    "roots",
    tool("List the client's roots."),
    asking(inputRequired.listRoots(), surface.rootList),
  );

  server.registerTool("touch", tool("Announce that today's note and the tool list changed."), async () => {
    if (notifier) {
      notifier.resourceUpdated(TODAY);
      notifier.toolsChanged();
    } else {
      // In the stateless era, `serveStdio` passes these on to the listeners that asked for them.
      if (era === "modern" || subscribed.has(TODAY)) await server.server.sendResourceUpdated({ uri: TODAY });
      await server.server.sendToolListChanged();
    }
    return text("touched");
  });

  server.registerTool("report", tool("Prepare a report, as a task."), async (_, context) => {
    // The SDK has only the tasks extension. Other clients get the report directly.
    if (!declaresTasksExtension(context)) return surface.prepareReport();
    const task = await tasks.create(context);
    const handle = taskStore.handle(task.taskId);
    surface.prepareReport().then((result) => handle.signal.aborted || handle.complete(result));
    return task;
  });

  server.registerTool(
    "route",
    tool("Repeat a region, which also travels in a header.", {
      region: z.string().meta({ "x-mcp-header": "Region" }),
    }),
    ({ region }) => text(region),
  );

  return server;
}

const buildSessionServer = () => buildServer({ era: "legacy" });

if (mode === "stdio") {
  serveStdio(buildServer);
} else if (mode === "sse") {
  listen(port, sseRoutes(SSEServerTransport, buildSessionServer));
} else {
  const handler = createMcpHandler(({ era }) => buildServer({ era, notifier: handler.notify }), {
    legacy: "reject",
    responseMode: mode === "json" ? "json" : "sse",
  });
  const stateless = toNodeHandler(handler);
  const sessions = sessionRoute(mode, NodeStreamableHTTPServerTransport, buildSessionServer);
  listen(port, {
    "/mcp": async (request, response, body) => {
      const legacy = await isLegacyRequest(await toWebRequest(request, body), body);
      await (legacy ? sessions : stateless)(request, response, body);
    },
  });
}
