// Against the official everything server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { EVERYTHING, choose, look, press, project, sees } from "./support.mjs";

test("a call from the form becomes a command, and a test that passes and can fail", async (t) => {
  const own = project(t);
  const page = await own.inspect(...EVERYTHING);
  await sees(page, "get-structured-content");
  await look(page, "overview");
  await choose(page, "get-structured-content");
  await page.getByLabel("location").selectOption("Chicago");
  await press(page, "Call");
  await sees(page.getByLabel("Result"), "humidity");
  await look(page, "tool");
  await press(page, "Copy as command");
  await sees(page, "Copied.");
  assert.match(
    await page.evaluate(() => navigator.clipboard.readText()),
    /^seatrial call get-structured-content --args '{"location":"Chicago"}' -- node /,
  );

  await press(page, "Save as test…");
  await page.getByLabel("json.humidity: how").selectOption("is any number");
  await sees(page, "humidity: {$type: number}");
  await look(page, "save");
  await press(page, "Save");
  await sees(page, "Saved at server.trial.yaml");
  assert.equal(own.run("test").status, 0);
  own.write(
    "server.trial.yaml",
    own.read("server.trial.yaml").replace("Chicago", "New York") + "  - list: tools\n",
  );
  await press(page, "Run the suite");
  await sees(page, "1 passed, 1 failed");
  await sees(page, "json.temperature does not match");
  await look(page, "suites");
});

test("elicitation and sampling are answered by hand, and the answers are saved", async (t) => {
  const own = project(t);
  const page = await own.inspect(...EVERYTHING);
  const dialog = page.getByRole("dialog");
  for (const [tool, label, answer] of [
    ["trigger-elicitation-request", "name", "Accept"],
    ["trigger-sampling-request", "The model's reply", "Reply"],
  ]) {
    await choose(page, tool);
    await press(page, "Call");
    await dialog.getByLabel(label, { exact: true }).fill("Oolong");
    await look(page, tool);
    await press(dialog, answer);
    await sees(page.getByLabel("Result"), "Oolong");
    await press(page, "Save as test…");
    await press(dialog, "Save");
    await press(dialog, "Close");
  }
  const ran = own.run("test");
  assert.match(ran.stdout, /2 passed/, own.read("server.trial.yaml"));
});

test("images, progress, cancelling, templates, prompts and completions", async (t) => {
  const page = await project(t).inspect(...EVERYTHING);
  await choose(page, "get-tiny-image");
  await press(page, "Call");
  await page.waitForFunction(() => document.querySelector(".result img")?.naturalWidth > 0);

  await choose(page, "trigger-long-running-operation");
  await page.getByLabel("duration").fill("20");
  await page.getByLabel("steps").fill("100");
  await press(page, "Call");
  await sees(page, "of 100");
  await press(page, "Cancel");
  await sees(page, "Cancelled.");

  await choose(page, "Dynamic Text Resource");
  await page.getByLabel("resourceId").fill("7");
  await press(page, "Read");
  await sees(page.getByLabel("Result"), "Resource 7");

  await choose(page, "completable-prompt");
  await page.getByLabel("department").fill("Eng");
  await page.locator("datalist option[value=Engineering]").waitFor({ state: "attached" });
  await page.keyboard.press("Enter");
  await sees(page.getByLabel("Result"), "Eng team");
  await look(page, "prompt");

  await press(page, "Show in traffic");
  await press(page, "Its reply");
  await sees(page.getByLabel("Message", { exact: true }), "Eng team");
  await look(page, "traffic");
  await page.getByLabel("Show", { exact: true }).selectOption("Notifications");
  await page.getByLabel("Search the messages").fill("STOPPED WAITING");
  await sees(page, /^1 of \d+ rows/);
  await sees(page, "notifications/cancelled");
});

test("the keyboard alone finds a tool and calls it, and the revision can be changed", async (t) => {
  const page = await project(t).inspect(...EVERYTHING);
  await page.getByLabel("Revision").selectOption("2025-03-26");
  await sees(page, "2025-03-26 over stdio");
  await page.getByRole("heading", { name: "seatrial" }).click();
  await page.keyboard.type("/echoes");
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  while (!(await page.evaluate(() => document.activeElement.ariaLabel === "message")))
    await page.keyboard.press("Tab");
  await page.keyboard.type("tea\n");
  await sees(page.getByLabel("Result"), "Echo: tea");
});
