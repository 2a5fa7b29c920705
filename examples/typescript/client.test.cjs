// The same from Jest.

const { afterAll, beforeAll, expect, test } = require("@jest/globals");
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { mock } = require("seatrial");

let notes;
beforeAll(async () => (notes = await mock(["stub.yaml"])));
afterAll(() => notes.stop());

test("with a mock", async () => {
  const client = new Client({ name: "example", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(notes.url)));
  const result = await client.callTool({ name: "notes_add", arguments: { text: "buy tea" } });
  await client.close();
  expect(result.structuredContent).toEqual({ id: 42 });
});
