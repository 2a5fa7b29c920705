// The tools, resources and prompt, as far as both versions of the SDK spell them alike.

import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";

export const TODAY = "note://today";

export const CAPABILITIES = { logging: {}, resources: { subscribe: true } };

export const NAME_FORM = {
  message: "Who are you?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
};

export const SUMMARY_REQUEST = {
  messages: [{ role: "user", content: { type: "text", text: "Summarize the notes." } }],
  maxTokens: 100,
};

export const text = (text) => ({ content: [{ type: "text", text }] });

/** The configuration of a tool that takes the arguments in `shape`. */
export const tool = (description, shape = {}) => ({ description, inputSchema: z.object(shape) });

export const greeting = ({ action, content }) => text(action === "accept" ? `hello ${content.name}` : action);
export const summary = ({ content }) => text(`model said: ${content.text}`);
export const rootList = ({ roots }) => text(roots.map((root) => root.uri).join(","));

/** Waits as long as the `report` task takes, and gives its result. */
export const prepareReport = () => sleep(200, text("report ready"));

/**
 * Registers the shared part of the surface.
 *
 * `adapt` turns the SDK's handler context into `{ progressToken, signal, notify, log, closeStream }`.
 */
export function registerShared(server, { ResourceTemplate, adapt, resumable }) {
  server.registerTool("echo", tool("Repeat a message.", { message: z.string() }), ({ message }) =>
    text(message),
  );

  server.registerTool(
    "add",
    { ...tool("Add two integers.", { a: z.int(), b: z.int() }), outputSchema: z.object({ sum: z.int() }) },
    ({ a, b }) => {
      const structuredContent = { sum: a + b };
      return { ...text(JSON.stringify(structuredContent)), structuredContent };
    },
  );

  server.registerTool(
    "count",
    tool("Count, with progress and a log message.", { steps: z.int() }),
    async ({ steps }, context) => {
      const { progressToken, notify, log } = adapt(context);
      await log("info", "counting");
      for (let progress = 1; progressToken !== undefined && progress <= steps; progress++) {
        await notify({ method: "notifications/progress", params: { progressToken, progress, total: steps } });
      }
      return text(`counted ${steps}`);
    },
  );

  server.registerTool(
    "wait",
    tool("Sleep for some milliseconds.", { ms: z.int() }),
    async ({ ms }, context) => {
      try {
        return await sleep(ms, text("waited"), { signal: adapt(context).signal });
      } catch (error) {
        console.error("wait cancelled");
        throw error;
      }
    },
  );

  if (resumable) {
    server.registerTool("reconnect", tool("Close the event stream, then answer."), async (_, context) => {
      // The SDK offers this only to 2025-11-25 clients.
      adapt(context).closeStream?.();
      return sleep(100, text("resumed"));
    });
  }

  const mimeType = "text/plain";
  const note = (uri, text) => ({ contents: [{ uri: uri.href, mimeType, text }] });
  server.registerResource("today", TODAY, { description: "Today's note.", mimeType }, (uri) =>
    note(uri, "Buy tea."),
  );
  server.registerResource(
    "by-day",
    new ResourceTemplate("note://by-day/{day}", { list: undefined }),
    { description: "The note for a day.", mimeType },
    (uri, { day }) => note(uri, `Note for ${day}`),
  );
}

export const REVIEW = { description: "Ask for a review of a topic.", shape: { topic: z.string() } };

export const review = ({ topic }) => ({
  messages: [{ role: "user", content: { type: "text", text: `Review ${topic}.` } }],
});

/** Serves `resources/subscribe` and its opposite, which the SDK knows by these keys. Gives the live set of URIs. */
export function trackSubscriptions(server, subscribe, unsubscribe) {
  const uris = new Set();
  server.server.setRequestHandler(subscribe, ({ params }) => {
    uris.add(params.uri);
    return {};
  });
  server.server.setRequestHandler(unsubscribe, ({ params }) => {
    uris.delete(params.uri);
    return {};
  });
  return uris;
}
