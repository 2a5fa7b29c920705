// A server that keeps notes, on the official TypeScript SDK. With a port it speaks HTTP, and otherwise stdio.

import { createServer } from "node:http";
import { localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import { type CallToolResult, McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const notes: string[] = [];
const Note = z.object({ text: z.string().describe("What the note says.") });
const Id = z.object({ id: z.number().int().describe("As notes_add gave it.") });

function reply(value: Record<string, unknown>): CallToolResult {
  return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value };
}

function build(): McpServer {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  server.registerTool(
    "notes_add",
    { description: "Keep a note, and get its id.", inputSchema: Note, outputSchema: Id },
    ({ text }) => reply({ id: notes.push(text) - 1 }),
  );
  server.registerTool(
    "notes_get",
    {
      description: "Fetch one note by its id.",
      inputSchema: Id,
      outputSchema: Note,
      annotations: { readOnlyHint: true },
    },
    ({ id }) =>
      id in notes
        ? reply({ text: notes[id] })
        : { content: [{ type: "text", text: `There is no note ${id}.` }], isError: true },
  );
  return server;
}

if (process.argv[2]) {
  const [isLocal, handle] = [localhostOriginValidation(), toNodeHandler(createMcpHandler(build))];
  createServer((request, response) => isLocal(request, response) && handle(request, response)).listen(
    Number(process.argv[2]),
    "127.0.0.1",
  );
} else {
  serveStdio(build);
}
