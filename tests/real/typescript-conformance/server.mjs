// The suite's fixtures that notify or ask, as no stub can. The mock replays a recording of them.

import { NodeStreamableHTTPServerTransport, toNodeHandler, toWebRequest } from "@modelcontextprotocol/node";
import {
  McpServer,
  createMcpHandler,
  inputRequired,
  inputResponse,
  isLegacyRequest,
} from "@modelcontextprotocol/server";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { listen, parseCommandLine, sessionRoute } from "./serving.mjs";
import { CAPABILITIES, SUMMARY_REQUEST, text, tool, trackSubscriptions } from "./surface.mjs";

const form = (properties) =>
  inputRequired.elicit({ message: "Please fill this in.", requestedSchema: { type: "object", properties } });
const string = { type: "string" };
const name = form({ name: string });
const sample = inputRequired.createMessage(SUMMARY_REQUEST);
const roots = inputRequired.listRoots();
const options = { ...string, enum: ["option1", "option2", "option3"] };
const titled = ["value1", "value2"].map((value) => ({ const: value, title: value.toUpperCase() }));

/** For each tool, its rounds of questions. */
const QUESTIONS = {
  test_sampling: [{ sample }],
  test_missing_capability: [{ sample }],
  test_streaming_elicitation: [{ name }],
  test_elicitation: [{ user: form({ username: string, email: string }) }],
  test_elicitation_sep1034_defaults: [
    {
      defaults: form({
        name: { ...string, default: "John Doe" },
        age: { type: "integer", default: 30 },
        score: { type: "number", default: 95.5 },
        status: { ...string, enum: ["active", "inactive", "pending"], default: "active" },
        verified: { type: "boolean", default: true },
      }),
    },
  ],
  test_elicitation_sep1330_enums: [
    {
      enums: form({
        untitledSingle: options,
        titledSingle: { ...string, oneOf: titled },
        legacyEnum: { ...string, enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
        untitledMulti: { type: "array", items: options },
        titledMulti: { type: "array", items: { anyOf: titled } },
      }),
    },
  ],
  test_input_required_result_elicitation: [{ user_name: name }],
  test_input_required_result_sampling: [{ capital_question: sample }],
  test_input_required_result_capabilities: [{ sample }],
  test_input_required_result_list_roots: [{ client_roots: roots }],
  test_input_required_result_request_state: [{ confirm: form({ ok: { type: "boolean" } }) }],
  test_input_required_result_tampered_state: [{ confirm: form({ ok: { type: "boolean" } }) }],
  test_input_required_result_multiple_inputs: [{ user_name: name, greeting: sample, client_roots: roots }],
  test_input_required_result_multi_round: [{ step1: name }, { step2: form({ color: string }) }],
};

/** Asks `rounds` in turn, and then gives `result`. The request state is the number of the round. */
function ask(rounds, { mcpReq }, result) {
  let round = Number(mcpReq.requestState() ?? 0);
  const isAnswered = (key) => inputResponse(mcpReq.inputResponses, key).kind !== "missing";
  if (Object.keys(rounds[round]).every(isAnswered)) round++;
  return rounds[round] ? inputRequired({ inputRequests: rounds[round], requestState: `${round}` }) : result;
}

function verify(state) {
  if (!/^[01]$/.test(state)) throw new Error("Not a round");
}

const added = { tool: [], prompt: [] };

function buildServer() {
  const server = new McpServer(
    { name: "typescript-conformance", version: "1.0.0" },
    { capabilities: { ...CAPABILITIES, completions: {} }, requestState: { verify } },
  );
  // A mock offers these only if the recorded server did.
  trackSubscriptions(server, "resources/subscribe", "resources/unsubscribe");
  server.server.setRequestHandler("completion/complete", () => ({ completion: { values: ["paris"] } }));
  const register = (name, run) => server.registerTool(name, tool("A fixture."), (_, context) => run(context));

  for (const [name, rounds] of Object.entries(QUESTIONS)) {
    register(name, (context) => ask(rounds, context, text("state-ok")));
  }
  server.registerPrompt("test_input_required_result_prompt", { description: "A fixture." }, (context) =>
    ask([{ user_context: form({ context: string }) }], context, {
      messages: [{ role: "user", content: { type: "text", text: "Thanks." } }],
    }),
  );
  for (const name of ["test_tool_with_logging", "test_logging_tool"]) {
    register(name, async ({ mcpReq }) => {
      for (const step of ["started", "processing", "completed"]) await mcpReq.log("info", step);
      return text("logged");
    });
  }
  register("test_tool_with_progress", async ({ mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken;
    for (const progress of progressToken === undefined ? [] : [0, 50, 100]) {
      const params = { progressToken, progress, total: 100 };
      await mcpReq.notify({ method: "notifications/progress", params });
      // The scenario asks for these pauses.
      await sleep(50);
    }
    return text("done");
  });
  register("test_reconnection", ({ http }) => {
    http?.closeSSE?.();
    return sleep(100, text("resumed"));
  });
  for (const kind of ["tool", "prompt"]) {
    register(`test_trigger_${kind}_change`, () => {
      added[kind].push(`added_${randomUUID()}`);
      handler.notify[`${kind}sChanged`]();
      return text("changed");
    });
  }
  for (const name of added.tool) register(name, () => text("added"));
  for (const name of added.prompt) {
    server.registerPrompt(name, { description: "A fixture." }, () => ({ messages: [] }));
  }
  return server;
}

const handler = createMcpHandler(buildServer, { legacy: "reject" });
const stateless = toNodeHandler(handler);
const sessions = sessionRoute("http", NodeStreamableHTTPServerTransport, buildServer);
listen(parseCommandLine().port, {
  "/mcp": async (request, response, body) => {
    const legacy = await isLegacyRequest(await toWebRequest(request, body), body);
    await (legacy ? sessions : stateless)(request, response, body);
  },
});
