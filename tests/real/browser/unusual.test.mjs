// Against servers that misbehave, and schemas that are hard on a form.

import assert from "node:assert/strict";
import { test } from "node:test";
import { choose, fixture, look, press, project, sees, visit } from "./support.mjs";

const set = (pointer, value) => ({ set: [pointer, value] });
const MARKUP = `"><img id=planted src=x onerror=alert(1)><script id=planted>alert(1)</script>`;
const isClean = async (page) =>
  assert.equal(await page.locator("#planted, [onerror], [href^=javascript]").count(), 0);

test("markup in every field stays text, in the page and in the reports", async (t) => {
  const named = { name: MARKUP, title: MARKUP, description: MARKUP, mimeType: MARKUP };
  const inputSchema = {
    type: "object",
    properties: { [MARKUP]: { ...named, enum: [MARKUP], default: MARKUP } },
  };
  const content = [
    { type: "text", text: MARKUP },
    { type: "image", mimeType: MARKUP, data: MARKUP },
    { type: "resource_link", uri: "javascript:alert(1)", ...named },
    MARKUP,
  ];
  const ask = {
    jsonrpc: "2.0",
    id: "q",
    method: "elicitation/create",
    params: { mode: "url", message: MARKUP, url: "javascript:alert(1)" },
  };
  const on = {
    initialize: [
      set("/result/serverInfo", { ...named, version: MARKUP }),
      set("/result/instructions", MARKUP),
      { stderr: `${MARKUP}\n` },
      { write: `${MARKUP}\n` },
    ],
    "tools/list": [
      set("/result/tools", [
        { ...named, inputSchema, annotations: { ...named, readOnlyHint: true } },
        { name: "odd", description: [1], inputSchema: 7, annotations: null },
      ]),
    ],
    "resources/list": [set("/result/resources", [{ ...named, uri: MARKUP }])],
    "resources/templates/list": [
      set("/result/resourceTemplates", [{ ...named, uriTemplate: `{${MARKUP}}` }]),
    ],
    "prompts/list": [set("/result/prompts", [{ ...named, arguments: [named, null] }])],
    "tools/call": [
      { first: [1, [{ ask }]] },
      { succeed: { content, structuredContent: { [MARKUP]: MARKUP } } },
    ],
  };
  const [own, target] = [project(t), ["--", ...fixture({ era: "handshake", on })]];
  const page = await own.inspect(...target);
  await sees(page, "stdio/stdout-only-messages");
  await press(page, "Run the whole check");
  await sees(page, "check failed");
  await look(page, "findings");
  for (const at of [5, 4, 3, 2, 0, 1]) {
    await page.locator(".list button").nth(at).click();
    await page.evaluate(() =>
      document.querySelectorAll("details").forEach((details) => (details.open = true)),
    );
    await isClean(page);
  }
  await press(page, "Call");
  await sees(page.getByRole("dialog"), "javascript:alert(1)");
  await isClean(page);
  await press(page, "Decline");
  await sees(page.getByLabel("Result"), MARKUP);
  await press(page, "Save as test…");
  await press(page, "Save");
  await press(page, "Run the suite");
  await sees(page, "1 failed");
  await page.getByRole("button", { name: "Traffic" }).click();
  await page.getByLabel("Show", { exact: true }).selectOption("Broken rules");
  await page.getByRole("option", { name: /not a message.*stdout-only-messages/ }).click();
  await sees(page.getByLabel("Message", { exact: true }), MARKUP);
  await look(page, "breach");
  await isClean(page);

  for (const command of [
    ["check"],
    ["test"],
    ["fuzz", "--cases", "3", "--timeout", "2s"],
    ["load", MARKUP, "-n", "9", "--timeout", "1s"],
  ]) {
    own.run(...command, "--report", `html=${command[0]}.html`, ...target);
    const report = await visit(t, `file://${own.path(`${command[0]}.html`)}`);
    await sees(report, MARKUP);
    await isClean(report);
  }
});

test("a form sends nothing that was not meant", async (t) => {
  const properties = {
    confirm: { type: "boolean" },
    nothing: { type: "null" },
    mode: { enum: ["fast", null], default: null },
    share: { type: "number" },
  };
  const inputSchema = {
    type: "object",
    allOf: [{ properties }, { properties: { share: { minimum: 0 } } }],
    required: ["confirm", "mode"],
  };
  const script = { on: { "tools/list": [set("/result/tools", [{ name: "mirror", inputSchema }])] } };
  const page = await project(t).inspect("--", ...fixture(script));
  await choose(page, "mirror");
  await page.getByLabel("share").fill(".5");
  await press(page, "JSON");
  const sent = JSON.parse(await page.getByLabel("Arguments as JSON").inputValue());
  assert.deepEqual(sent, { confirm: false, mode: null, share: 0.5 });
});

test("a form has nested objects, lists, unions and defaults, and JSON may be wrong on purpose", async (t) => {
  const inputSchema = {
    type: "object",
    $defs: {
      node: {
        type: "object",
        properties: { name: { type: "string" }, child: { $ref: "#/$defs/node" } },
        required: ["name"],
      },
    },
    properties: {
      tree: { $ref: "#/$defs/node" },
      sizes: { type: "array", items: { type: "integer", minimum: 1 } },
      colours: { type: "array", items: { enum: ["red", "green"] } },
      limit: { anyOf: [{ type: "integer" }, { type: "null" }], default: 5, description: "How many at most." },
      payment: {
        oneOf: ["card", "cash"].map((kind) => ({
          type: "object",
          properties: { kind: { const: kind }, [`${kind}_id`]: { type: "string" } },
          required: ["kind"],
        })),
      },
    },
    required: ["tree"],
  };
  const script = {
    on: {
      "tools/list": [
        set("/result/tools", [{ name: "mirror", description: "Returns its arguments.", inputSchema }]),
      ],
    },
  };
  const page = await project(t).inspect("--timeout", "2s", "--", ...fixture(script));
  await choose(page, "mirror");
  await page.getByLabel("name", { exact: true }).fill("root");
  await press(page, "Add child");
  await page.keyboard.type("leaf");
  await press(page, "Add to sizes");
  await page.keyboard.type("9007199254740993");
  await page.getByLabel("green").check();
  await page.getByLabel("payment: form").selectOption("cash");
  await page.getByLabel("cash_id").fill("c1");
  await look(page, "form");
  const expected = `{"tree":{"name":"root","child":{"name":"leaf"}},"sizes":[9007199254740993],"colours":["green"],"limit":5,"payment":{"kind":"cash","cash_id":"c1"}}`;
  for (const mode of ["JSON", "Form"]) await press(page, mode);
  await press(page, "Call");
  await sees(page, "succeeded");
  const tidy = (text) => [...text.replace(/\s/g, "")].sort().join("");
  assert.equal(tidy(await page.locator(".result pre").innerText()), tidy(expected));

  const wrong = { tree: { name: 5 }, sizes: "x", colours: ["green", "red"], limit: "7" };
  await press(page, "JSON");
  await page.getByLabel("Arguments as JSON").fill(JSON.stringify(wrong));
  for (const mode of ["Form", "JSON"]) await press(page, mode);
  assert.deepEqual(JSON.parse(await page.getByLabel("Arguments as JSON").inputValue()), wrong);

  await page.getByLabel("Arguments as JSON").fill("{oops");
  await sees(page, "This is not JSON");
  await press(page, "Call");
  await page.getByRole("button", { name: "Traffic" }).click();
  await page.getByLabel("Search the messages").fill('"arguments":{oops');
  await sees(page, /^1 of \d+ rows/);
});

test("a crash is explained, a restart keeps the form, and another server can be chosen", async (t) => {
  const own = project(t);
  const server = (script) => ({ command: fixture(script)[0], args: fixture(script).slice(1) });
  const crashing = { on: { "tools/call": [{ when: ["boom", [{ stderr: "out of tea\n" }, { exit: 3 }]] }] } };
  own.write(
    "seatrial.yaml",
    JSON.stringify({ servers: { first: server(crashing), second: server({ era: "handshake" }) } }),
  );
  const page = await own.inspect();
  await choose(page, "echo");
  await page.getByLabel("message").first().fill("boom");
  await press(page, "Call");
  await sees(page.locator(".notices"), "out of tea");
  await look(page, "crash");
  await press(page, "Restart");
  await sees(page, /^connected$/);
  assert.equal(await page.getByLabel("message").first().inputValue(), "boom");
  await page.getByLabel("Server").selectOption("second");
  await sees(page, "2025-11-25 over stdio");
});

test("a protected server is logged in to from the page", async (t) => {
  const own = project(t);
  own.run("lock", "--", ...fixture({}));
  const page = await own.inspect(
    await own.start("stderr", "mock", "seatrial.lock", "--listen", "0", "--require-auth"),
  );
  await sees(page, "asks for a login");
  await look(page, "login");
  await page.getByRole("link", { name: /^Log in at/ }).click();
  await choose(page, "echo");
  assert.equal(await page.getByText("asks for a login").count(), 0);
});

test("a recording of 100,000 messages can be walked and searched, with few rows in the document", async (t) => {
  const own = project(t);
  const script = { on: { "tools/call": [{ when: ["m41234.", [set("/result/content", "wrong")]] }] } };
  own.run(
    "load",
    "echo",
    "message=m{{index}}.",
    "-n",
    "50000",
    "--record",
    "r.jsonl",
    "--",
    ...fixture(script),
  );
  const page = await own.inspect("--open", "r.jsonl");
  await sees(page, /^100,0\d\d rows/);
  await page.getByRole("listbox").press("End");
  await sees(page.getByLabel("Message", { exact: true }), "closed");
  assert.ok((await page.getByRole("listbox").getByRole("option").count()) < 50);
  await page.getByLabel("Show", { exact: true }).selectOption("Broken rules");
  await page.getByRole("option", { name: "call-result-shape" }).click();
  await press(page, "Its request");
  await sees(page.getByLabel("Message", { exact: true }), "m41234.");
  await look(page, "recording");
});

test("without the token there is no page", async (t) => {
  const url = await project(t).start("stdout", "inspect", "--", ...fixture({}));
  const statuses = await Promise.all(
    [url, new URL("/", url), new URL("/main.js", url)].map(async (one) => (await fetch(one)).status),
  );
  assert.deepEqual(statuses, [200, 403, 403]);
});
