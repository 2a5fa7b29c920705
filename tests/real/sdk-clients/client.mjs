// Uses a server through either version of the TypeScript SDK, and prints what it saw for the runner to judge.

const [sdk, revision, lastMessage, kind, target, ...args] = process.argv.slice(2);
const isFirst = sdk === "typescript-1";

const modules = isFirst
  ? ["client/index", "client/stdio", "client/streamableHttp", "client/sse", "types"].map((m) => `sdk/${m}.js`)
  : ["client", "client/stdio"];
const mcp = {};
for (const name of modules) Object.assign(mcp, await import(`@modelcontextprotocol/${name}`));

const transport = {
  stdio: () => new mcp.StdioClientTransport({ command: target, args }),
  http: () => new mcp.StreamableHTTPClientTransport(new URL(target)),
  sse: () => new mcp.SSEClientTransport(new URL(target)),
}[kind]();
const client = new mcp.Client(
  { name: sdk, version: "1.0.0" },
  {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: revision === "2026-07-28" ? "auto" : "legacy" },
  },
);

const seen = { questions: [], progress: [] };
client.setRequestHandler(isFirst ? mcp.ElicitRequestSchema : "elicitation/create", ({ params }) => {
  seen.questions.push(params.message);
  return { action: "accept", content: { name: "Ada" } };
});
// Both versions tell the revision to the transport. Only version 2 has a getter.
const setProtocolVersion = transport.setProtocolVersion?.bind(transport);
transport.setProtocolVersion = (version) => {
  seen.revision = version;
  setProtocolVersion?.(version);
};

const call = (name, values) => client.callTool({ name, arguments: values });
const onprogress = ({ progress, total }) => seen.progress.push([progress, total]);
const text = ({ content, isError }) => (isError ? "error: " : "") + content[0].text;

await client.connect(transport);
seen.tools = (await client.listTools()).tools.map(({ name }) => name);
seen.echo = text(await call("echo", { message: "tea ☕\nfor two" }));
seen.structured = (await call("add", { a: 2, b: 3 })).structuredContent;
if (isFirst) {
  // Its `onprogress` misses what is read together with the reply, even from a server with nothing in between.
  client.setNotificationHandler(mcp.ProgressNotificationSchema, ({ params }) => {
    if (params.progressToken === "mine") onprogress(params);
  });
}
const count = { name: "count", arguments: { steps: 3 } };
seen.count = text(
  await (isFirst
    ? client.callTool({ ...count, _meta: { progressToken: "mine" } })
    : client.callTool(count, { onprogress })),
);
seen.greeting = text(await call("greet", {}));
seen.resource = (await client.readResource({ uri: "note://today" })).contents[0].text;
const prompt = await client.getPrompt({ name: "review", arguments: { topic: "tea" } });
seen.prompt = prompt.messages[0].content.text;
seen.last = await call("echo", { message: lastMessage }).then(
  text,
  ({ message }) => `error: ${message.replace(/^MCP error \S+ /, "")}`,
);
await client.close();
console.log(JSON.stringify(seen));
