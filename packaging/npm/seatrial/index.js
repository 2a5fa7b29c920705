"use strict";

const { spawn } = require("node:child_process");
const { existsSync } = require("node:fs");
const { binary } = require("./binary.js");

const KEPT_CHARS = 1 << 16;
const LISTENING = /^seatrial: listening on (\S+?),?\s/m;
const HOLD = "console.error('seatrial: listening on', process.env.SEATRIAL_URL); process.stdin.resume()";

/** @type {(before: string[], after?: string[]) => typeof import("./index").server} It listens while its stdin is open. */
const starter =
  (before, after = []) =>
  (words, options) =>
    new Promise((resolve, reject) => {
      if (!Array.isArray(words))
        throw new TypeError(`the words are a list, such as [${JSON.stringify(words)}]`);
      if (options?.cwd !== undefined && !existsSync(options.cwd))
        throw new Error(`there is no folder ${options.cwd}`);
      const child = spawn(binary(), [...before, ...words, ...after], { cwd: options?.cwd });
      let output = "";
      /** @type {Promise<number | null>} */
      const ended = new Promise((end) => child.on("close", end));
      const stop = async () => {
        child.stdin.end();
        const code = await ended;
        if (code !== 0) throw new Error(`seatrial exited with ${code ?? child.signalCode}:\n${output}`);
      };
      const hear = (/** @type {string} */ text) => {
        const url = LISTENING.exec(output + text)?.[1];
        output = (output + text).slice(-KEPT_CHARS);
        if (url) resolve({ url, stop });
      };
      for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", hear);
      // The exit code says more than a broken pipe does.
      child.stdin.on("error", () => {});
      child.on("error", reject);
      void ended.then(() => reject(new Error(`it did not start:\n${output}`)));
    });

exports.binary = binary;
exports.server = starter(["with"], ["--", process.execPath, "-e", HOLD]);
exports.mock = starter(["mock", "--listen", "0", "--until-stdin-closes"]);
exports.proxy = starter(["proxy", "--listen", "0", "--until-stdin-closes"]);
