// Packs the launcher, and one binary as its platform's package. Usage: node pack.mjs BINARY FOLDER [PLATFORM [--for-registry]]

import { execSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64", "win32-x64"];

const [binary, folder, platform = `${process.platform}-${process.arch}`] = process.argv.slice(2);
if (!folder || !PLATFORMS.includes(platform)) {
  console.error(`usage: node pack.mjs BINARY FOLDER [${PLATFORMS.join("|")}]`);
  process.exit(2);
}
const here = dirname(fileURLToPath(import.meta.url));
const root = join(here, "../..");
const version = /^version = "(.+)"/m.exec(readFileSync(join(root, "Cargo.toml"), "utf8"))?.[1];
const launcher = JSON.parse(readFileSync(join(here, "seatrial/package.json"), "utf8"));

/** @type {(manifest: object, fill: (folder: string) => void) => void} */
function pack(manifest, fill) {
  const staged = mkdtempSync(join(tmpdir(), "seatrial-"));
  fill(staged);
  for (const name of ["README.md", "LICENSE-APACHE", "LICENSE-MIT"])
    cpSync(join(root, name), join(staged, name));
  writeFileSync(join(staged, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  execSync("npm pack --silent", {
    cwd: staged,
    stdio: "inherit",
    env: { ...process.env, npm_config_pack_destination: resolve(folder) },
  });
  rmSync(staged, { recursive: true });
}

mkdirSync(folder, { recursive: true });
// Installed from files, the launcher must not ask a registry for names that may be missing or somebody else's.
const published = process.argv.includes("--for-registry") ? PLATFORMS : [];
const optionalDependencies = Object.fromEntries(published.map((name) => [`seatrial-${name}`, version]));
pack({ ...launcher, version, optionalDependencies }, (staged) =>
  cpSync(join(here, "seatrial"), staged, { recursive: true }),
);

const [os, cpu] = platform.split("-");
const description = `The seatrial binary for ${platform}`;
pack(
  {
    name: `seatrial-${platform}`,
    version,
    description,
    license: launcher.license,
    os: [os],
    cpu: [cpu],
    preferUnplugged: true,
  },
  (staged) => {
    const copy = join(staged, os === "win32" ? "seatrial.exe" : "seatrial");
    cpSync(binary, copy);
    chmodSync(copy, 0o755);
  },
);
