// `--report html`, as a browser shows it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { EVERYTHING, fixture, look, project, sees, visit } from "./support.mjs";

const open = (t, own) => visit(t, `file://${own.path("r.html")}`);

test("check, test, fuzz, diff and load each have their own content", async (t) => {
  const own = project(t);
  const crashing = ["--", ...fixture({ on: { "tools/call": [{ when: ['"message":""', [{ exit: 1 }]] }] } })];
  const changed = ["--", ...fixture({ on: { "tools/list": [{ set: ["/result/tools/0/name", "repeat"] }] } })];
  own.write(
    "a.trial.yaml",
    "tests:\n  - {call: echo, args: {message: a}, expect: {text: b}}\n  - list: tools\n",
  );
  own.run("lock", "--", ...fixture({}));
  for (const [words, target, content] of [
    [["check"], EVERYTHING, "tokens"],
    [["test"], EVERYTHING, "text does not match"],
    [["fuzz"], crashing, "process/crash"],
    [["diff"], changed, "Breaks callers"],
    [["load", "echo", "message=a", "-d", "3s", "--require", "p99<1ms"], EVERYTHING, "Throughput"],
  ]) {
    own.run(...words, "--report", "html=r.html", ...target);
    const page = await open(t, own);
    await sees(page, content);
    assert.equal(await page.locator("svg").count(), words[0] === "load" ? 5 : 0);
    await look(page, `report-${words[0]}`);
  }
});

test("eval has its trajectories", async (t) => {
  const call = {
    id: "c",
    type: "function",
    function: { name: "echo", arguments: '{"message": "<i>tea</i>"}' },
  };
  const model = createServer(async (request, response) => {
    const isFirst = (await json(request)).messages.length === 2;
    const message = isFirst
      ? { tool_calls: [call] }
      : { content: "<feedback>Clear names.</feedback><response>tea</response>" };
    response.end(
      JSON.stringify({
        choices: [{ message, finish_reason: "stop" }],
        usage: { prompt_tokens: 900, completion_tokens: 40 },
      }),
    );
  }).listen(0, "127.0.0.1");
  t.after(() => model.close());
  await once(model, "listening");
  const own = project(t);
  own.write("e.yaml", "tasks: [{question: Say tea, answer: tea}, {question: Say coffee, answer: coffee}]");
  const options = [
    "--provider",
    "openai",
    "-m",
    "scripted",
    "--base-url",
    `http://127.0.0.1:${model.address().port}`,
  ];
  await own.finish("eval", "e.yaml", ...options, "--report", "html=r.html", "--", ...fixture({}));
  const page = await open(t, own);
  await sees(page, "<i>tea</i>");
  await sees(page, "Clear names.");
  await look(page, "report-eval");
});
