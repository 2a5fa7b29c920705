// The npm launcher, in a folder where the packages are installed. ORDERS names a server.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

const LAUNCHER = "node_modules/.bin/seatrial";
const SERVER = ["--", "python3", process.env.ORDERS];

test("stdin, stdout and the exit code are passed on", () => {
  const ran = spawnSync(LAUNCHER, ["call", "orders_get", "--args", "-", ...SERVER], {
    input: '{"id": 7}',
    encoding: "utf8",
  });
  assert.equal(ran.status, 1);
  assert.match(ran.stdout + ran.stderr, /no order 7/);
  assert.equal(spawnSync(LAUNCHER, ["chekc"]).status, 2);
});

test("a signal reaches the binary, which cleans up first", async () => {
  for (const [signal, code] of [
    ["SIGINT", 130],
    ["SIGTERM", 143],
  ]) {
    const child = spawn(LAUNCHER, ["proxy", "--listen", "0", ...SERVER]);
    await once(child.stderr, "data");
    child.kill(signal);
    assert.deepEqual(await once(child, "close"), [code, null]);
  }
});

test("a missing platform package is explained", (t) => {
  const alone = mkdtempSync(join(tmpdir(), "seatrial-"));
  t.after(() => rmSync(alone, { recursive: true }));
  cpSync("node_modules/seatrial", alone, { recursive: true });
  const ran = spawnSync(process.execPath, [join(alone, "launcher.js"), "--version"], { encoding: "utf8" });
  assert.equal(ran.status, 3);
  assert.match(ran.stderr, /seatrial-\w+-\w+, which has the binary, is not installed/);
});
