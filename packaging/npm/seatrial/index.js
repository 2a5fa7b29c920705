"use strict";

const { spawn } = require("node:child_process");
const { binary } = require("./binary.js");

const KEPT_CHARS = 1 << 16;
const LISTENING = /^seatrial: listening on (\S+?),?\s/m;
const HOLD = "console.error('seatrial: listening on', process.env.SEATRIAL_URL); process.stdin.resume()";

/** @type {typeof import("./index").server} It listens for as long as its stdin is open. */
function listen(words, options) {
  return new Promise((resolve, reject) => {
    const child = spawn(binary(), words, { cwd: options?.cwd });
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
}

exports.binary = binary;

/** @type {typeof import("./index").server} */
exports.server = (words, options) => listen(["with", ...words, "--", process.execPath, "-e", HOLD], options);

/** @type {typeof import("./index").mock} */
exports.mock = (words, options) =>
  listen(["mock", "--listen", "0", "--until-stdin-closes", ...words], options);

/** @type {typeof import("./index").proxy} */
exports.proxy = (words, options) =>
  listen(["proxy", "--listen", "0", "--until-stdin-closes", ...words], options);
