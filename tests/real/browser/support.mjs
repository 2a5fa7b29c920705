// A folder, a browser and a running `inspect` for each test.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const { SEATRIAL, SCREENSHOTS, CHROMIUM } = process.env;
const here = dirname(fileURLToPath(import.meta.url));
export const EVERYTHING = [
  "--",
  "node",
  join(here, "../published/everything/node_modules/@modelcontextprotocol/server-everything/dist/index.js"),
];
export const fixture = (script) => [join(dirname(SEATRIAL), "scripted-fixture"), JSON.stringify(script)];

let browser;
before(async () => {
  browser = await chromium.launch({
    executablePath: CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    // Chromium does not start as root with its sandbox.
    chromiumSandbox: process.getuid() !== 0,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
});
after(() => browser.close());

export function project(t) {
  const cwd = mkdtempSync(join(tmpdir(), "seatrial-"));
  const [options, children] = [{ cwd, env: { ...process.env, XDG_STATE_HOME: join(cwd, ".state") } }, []];
  t.after(async () => {
    const running = children.filter((child) => child.exitCode === null);
    await Promise.all(running.map((child) => (child.kill(), once(child, "exit"))));
    rmSync(cwd, { recursive: true });
  });
  const own = {
    path: (name) => join(cwd, name),
    write: (name, text) => writeFileSync(join(cwd, name), text),
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    run: (...words) => spawnSync(SEATRIAL, words, { ...options, encoding: "utf8", timeout: 120_000 }),
    /** For a command that needs this process to answer meanwhile. */
    finish: (...words) => once(spawn(SEATRIAL, words, { ...options, stdio: "ignore" }), "exit"),
    /** Gives the first URL that it prints. */
    async start(stream, ...words) {
      const child = spawn(SEATRIAL, words, options);
      children.push(child);
      for await (const line of createInterface({ input: child[stream] })) {
        if (line.includes("http://"))
          return (child.stdout.resume(), child.stderr.resume(), line.match(/http:\S+/)[0]);
      }
      assert.fail(`${words[0]} printed no address`);
    },
    inspect: async (...words) => visit(t, await own.start("stdout", "inspect", ...words)),
  };
  return own;
}

/** The test fails if the page has an error, or asks for anything that is not its own. */
export async function visit(t, url) {
  const context = await browser.newContext({
    viewport: { width: 1366, height: 800 },
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const [page, problems] = [await context.newPage(), []];
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on(
    "console",
    (message) =>
      message.type() === "error" && !message.text().includes("net::ERR") && problems.push(message.text()),
  );
  page.on(
    "request",
    (request) =>
      request.url().startsWith(url) || request.url().startsWith("data:") || problems.push(request.url()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(problems, []);
  });
  await page.goto(url);
  return page;
}

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const choose = (page, name) => page.locator(".list .name").getByText(name, { exact: true }).click();
export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

/** At a laptop's width in the light scheme and at a phone's in the dark, where nothing may scroll sideways. */
export async function look(page, name) {
  for (const [width, colorScheme] of [
    [390, "dark"],
    [1366, "light"],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const overflow = await page.evaluate(async () => {
      await new Promise(requestAnimationFrame);
      const holders = [
        document.documentElement,
        ...document.querySelectorAll(".explorer, .detail, .suites, dialog"),
      ];
      return Math.max(...holders.map((holder) => holder.scrollWidth - holder.clientWidth));
    });
    if (SCREENSHOTS)
      await page.screenshot({ path: join(SCREENSHOTS, `${name}-${width}.png`), fullPage: true });
    assert.equal(overflow, 0, `${name} is too wide at ${width}`);
  }
}
