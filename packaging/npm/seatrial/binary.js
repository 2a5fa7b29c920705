"use strict";

const { resolve } = require("node:path");

/** @type {typeof import("./index").binary} */
exports.binary = () => {
  if (process.env.SEATRIAL_BINARY) return resolve(process.env.SEATRIAL_BINARY);
  const name = `seatrial-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/seatrial${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    throw new Error(
      `the package ${name}, which has the binary, is not installed. Install seatrial again without --omit=optional, ` +
        "and not from a lockfile or node_modules that another platform made. If there is no such package, " +
        "build seatrial with Cargo and set SEATRIAL_BINARY.",
    );
  }
};
