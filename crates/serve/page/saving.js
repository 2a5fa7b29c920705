// Save as test.

import { ask } from "./api.js";
import { banner, button, complaint, dialog, fill, h } from "./dom.js";
import { expectations } from "./expectations.js";
import { textBlock } from "./json.js";
import { known, tell } from "./state.js";

/** @type {Map<string, string>} The file that was saved to last, by server. */
const usualFiles = new Map();

/** @type {(action: Action, outcome: Outcome, answers: Answers) => Promise<void>} */
export async function offerToSave(action, outcome, answers) {
  /** @type {string[]} */
  const files = await ask("suites").catch(() => []);
  const server = known.state.servers[known.state.server].name
    .replace(/^default$/, "server")
    .replace(/[^\w-]+/g, "-");
  const likely =
    usualFiles.get(server) || files.find((one) => one.includes(server)) || `${server}.trial.yaml`;
  const name = h("input", {
    value: `${action.name} ${outcome.error === undefined ? "works" : "fails as it should"}`,
    autofocus: true,
  });
  const [file, offers] = [
    h("input", { value: likely, autocomplete: "off" }),
    h(
      "datalist",
      { id: "suites" },
      files.map((one) => h("option", { value: one })),
    ),
  ];
  file.setAttribute("list", offers.id);
  const [expect, preview] = [expectations(outcome), h("div")];
  const send = (/** @type {boolean} */ preview) =>
    ask("save", {
      file: file.value.trim(),
      name: name.value,
      action,
      expect: expect.read(),
      ...answers,
      preview,
    });
  /** @type {(saved: {variables: string[], cautions: string[]}) => Child} */
  const advice = ({ variables, cautions }) => [
    variables.length > 0 &&
      banner(
        "doubtful",
        `Secrets are not written. Set ${[...new Set(variables)].join(", ")} to run this test elsewhere.`,
      ),
    cautions.map((caution) => banner("doubtful", caution)),
    Object.keys(expect.read()).length === 0 && banner("none", "The test will only check that this succeeds."),
  ];

  let latest = 0;
  async function showPreview() {
    const own = ++latest;
    const shown = await send(true).then((saved) => [textBlock(saved.yaml), advice(saved)], complaint);
    if (own === latest) fill(preview, shown);
  }

  const save = h("button", "primary", "Save");
  /** @type {(event: Event) => Promise<void>} */
  async function submit(event) {
    event.preventDefault();
    save.disabled = true;
    try {
      const saved = await send(false);
      const usualFile = file.value.trim();
      usualFiles.set(server, usualFile);
      const run = button("Run the suite", () => (element.close(), tell("show-suite", usualFile)), "primary");
      fill(
        sheet,
        banner("good", `Saved at ${usualFile}:${saved.line}`),
        advice(saved),
        h(
          "div",
          "row actions",
          run,
          button("Close", () => element.close()),
        ),
      );
      run.focus();
    } catch (error) {
      save.disabled = false;
      fill(preview, complaint(error));
    }
  }

  const sheet = h(
    "form",
    { oninput: showPreview, onchange: showPreview, onsubmit: submit },
    h(
      "div",
      "halves",
      h("label", {}, h("b", {}, "Name"), name),
      h("label", {}, h("b", {}, "Suite"), file, offers),
    ),
    h("h3", {}, "What has to hold"),
    expect.element,
    h("h3", {}, "What is added"),
    preview,
    h(
      "div",
      "row actions",
      save,
      button("Cancel", () => element.close()),
    ),
  );
  const element = dialog("Save as test", sheet);
  await showPreview();
}
