#!/usr/bin/env node
"use strict";

const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const { signals } = require("node:os").constants;
const { binary } = require("./binary.js");

const NO_VERDICT = 3;
const FORWARDED = /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"]);

/** @type {(error: unknown) => never} */
function fail(error) {
  console.error(`error: seatrial could not start: ${error instanceof Error ? error.message : error}`);
  process.exit(NO_VERDICT);
}

try {
  const [program, words] = [binary(), process.argv.slice(2)];
  accessSync(program, constants.X_OK);
  // Where Node.js can become the binary, even SIGKILL reaches it.
  if (process.platform !== "win32" && "execve" in process && typeof process.execve === "function") {
    process.removeAllListeners("warning");
    process.execve(program, [program, ...words], process.env);
  }
  const child = spawn(program, words, { stdio: "inherit" });
  // On Windows the console tells the binary itself, and `kill` would end it before it has cleaned up.
  for (const signal of FORWARDED)
    process.on(signal, () => process.platform === "win32" || child.kill(signal));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(code ?? 128 + (signal ? signals[signal] : 0)));
} catch (error) {
  fail(error);
}
