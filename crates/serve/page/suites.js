// Running the project's suites, and seeing why a test failed.

import { ask } from "./api.js";
import { banner, button, complaint, count, fill, folded, h, pill, time } from "./dom.js";
import { findingList } from "./findings.js";
import { textBlock } from "./json.js";
import { on } from "./state.js";

const MARKS = {
  passed: ["good", "passed"],
  failed: ["bad", "failed"],
  skipped: ["none", "not run"],
  error: ["doubtful", "no verdict"],
};
const TONES = { passed: "good", failed: "bad", "no-verdict": "doubtful" };
/** More tests than this that passed are folded away. */
const MOST_PASSES_SHOWN = 20;

/** @type {() => HTMLElement} */
export function suites() {
  const [files, results] = [h("section", "card"), h("div", { ariaLive: "polite" })];
  const element = h("div", "suites", files, results);
  /** @type {AbortController | undefined} */
  let running;

  /** @type {(file?: string) => Promise<void>} */
  async function run(file) {
    running?.abort();
    const own = (running = new AbortController());
    fill(
      results,
      h(
        "section",
        "card row apart",
        h("h2", {}, "Running…"),
        button("Stop", () => own.abort()),
      ),
    );
    const shown = await ask("test", { file }, own.signal).then(reportView, (error) =>
      own.signal.aborted ? banner("none", "Stopped.") : complaint(error),
    );
    if (own === running) fill(results, shown);
  }

  element.addEventListener("shown", async () => {
    /** @type {string[]} */
    const all = await ask("suites").catch(() => []);
    const each = all.map((file) =>
      h(
        "p",
        "row apart",
        h("span", "mono", file),
        Object.assign(
          button("Run", () => run(file)),
          { ariaLabel: `Run ${file}` },
        ),
      ),
    );
    fill(
      files,
      h("div", "row apart", h("h2", {}, "Suites"), all.length > 0 && button("Run all", run, "primary")),
      h(
        "p",
        "dim",
        all.length > 0
          ? "Those for the chosen server run on a copy of it, and call the tools that they name."
          : "There is no *.trial.yaml in or below the working folder. Make a call, and save it as a test.",
      ),
      each,
    );
  });
  on("show-suite", run);
  return element;
}

/** @type {(report: Report) => Child} */
function reportView({ outcome, cases, findings, remarks, stats }) {
  const tally = Object.entries(MARKS).map(([status, [, words]]) => [
    cases.filter((one) => one.status === status).length,
    words,
  ]);
  const failures = cases.flatMap((one) => one.failures ?? []);
  const loose = findings.filter(
    (found) => found.severity !== "note" && failures.every((failure) => failure.message !== found.message),
  );
  return [
    banner(
      TONES[outcome],
      `${tally
        .filter(([number]) => number)
        .map((pair) => pair.join(" "))
        .join(", ")}, in ${time(stats.duration_ms)}`,
    ),
    remarks?.map((remark) => banner("doubtful", remark)),
    Array.from(
      Map.groupBy(cases, (one) => one.file),
      ([file, own]) => {
        const passed = own.filter((one) => one.status === "passed");
        const isFolded = passed.length > MOST_PASSES_SHOWN;
        const shown = own.filter((one) => !isFolded || one.status !== "passed");
        return h(
          "section",
          "card",
          h("h2", {}, file),
          shown.map(caseView),
          isFolded && folded(`${count(passed.length, "test")} passed`, () => passed.map(caseView)),
        );
      },
    ),
    loose.length > 0 && h("section", "card", h("h2", {}, "Findings"), findingList(loose)),
  ];
}

/** @type {(one: Case) => HTMLElement} */
const caseView = ({ name, status, reason, duration_ms, failures, stderr, reproduce }) =>
  h(
    "div",
    "case",
    h(
      "p",
      "row",
      pill(MARKS[status][0], MARKS[status][1]),
      name,
      h("span", "dim", reason),
      h("span", "dim end", time(duration_ms)),
    ),
    failures?.map(failureView),
    stderr && folded("The server's stderr", () => textBlock(stderr.join("\n"))),
    reproduce && h("p", "dim mono", reproduce),
  );

/** @type {(failure: Failure) => HTMLElement} */
function failureView({ message, line, source, step, expected, actual, diff, evidence, help }) {
  const compared = diff
    ? ["- expected  + actual", ...diff]
    : [expected && `expected: ${expected}`, actual && `actual:   ${actual}`];
  const lines = [`${line} | ${source}`, ...compared, ...(evidence ?? [])].filter(Boolean);
  return h(
    "div",
    "finding bad",
    h("p", {}, h("b", {}, message), " ", h("span", "dim", step)),
    textBlock(lines.join("\n")),
    help && h("p", "dim", help),
  );
}
