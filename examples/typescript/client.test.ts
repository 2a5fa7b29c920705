import { spawnSync } from "node:child_process";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { binary, mock, proxy, server } from "seatrial";
import { expect, onTestFinished, test, vi } from "vitest";

vi.setConfig({ testTimeout: 60_000 });

test.each(["check", "test"])("seatrial %s passes", (command) => {
  const ran = spawnSync(binary(), [command], { encoding: "utf8" });
  expect(ran.status, ran.stdout + ran.stderr).toBe(0);
});

/** Your own client code. */
async function addNote(url: string) {
  const client = new Client({ name: "example", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  const result = await client.callTool({ name: "notes_add", arguments: { text: "buy tea" } });
  await client.close();
  return result.isError ? null : result.structuredContent;
}

test("with the server", async () => {
  const { url, stop } = await server(["-s", "notes-http"]);
  onTestFinished(stop);
  expect(await addNote(url)).toEqual({ id: 0 });
});

test("when the tool fails", async () => {
  const { url, stop } = await proxy(["--fault", "tool-error", "-s", "notes"]);
  onTestFinished(stop);
  expect(await addNote(url)).toBeNull();
});

test("with a mock", async () => {
  const { url, stop } = await mock(["stub.yaml"]);
  onTestFinished(stop);
  expect(await addNote(url)).toEqual({ id: 42 });
});
