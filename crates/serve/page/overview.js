// The server as a whole, with all its findings.

import { ask } from "./api.js";
import { banner, button, complaint, fill, folded, h, time } from "./dom.js";
import { findingsWithNotesFolded } from "./findings.js";
import { clip, jsonBlock, textBlock, words } from "./json.js";
import { allFindings, known, on, tell } from "./state.js";

const VERDICTS = {
  passed: ["good", "check passed"],
  failed: ["bad", "check failed"],
  "no-verdict": ["doubtful", "check has no verdict"],
};

/** @type {() => HTMLElement} */
export function overview() {
  const [element, trouble] = [h("div"), h("div")];
  const check = button("Run the whole check", async () => {
    const { server } = known.state;
    Object.assign(check, { disabled: true, textContent: "Checking…" });
    const report = await ask("check").catch((error) => void fill(trouble, complaint(error)));
    Object.assign(check, { disabled: false, textContent: "Run the whole check" });
    if (report && server === known.state.server) known.check = report;
    tell("catalogue");
  });
  const relist = button("List again", () => ask("relist").catch((error) => fill(trouble, complaint(error))));

  on("catalogue", () => {
    const [{ offer, state }, findings] = [known, allFindings()];
    const server = state.servers[state.server];
    fill(trouble);
    fill(
      element,
      h(
        "section",
        "card",
        h(
          "div",
          "row apart",
          h("h2", {}, offer?.implementation ?? (server.name === "default" ? "The server" : server.name)),
          offer && relist,
        ),
        h("p", "dim mono", clip(server.target, 400)),
        offer && about(offer),
      ),
      h(
        "section",
        "card",
        h("div", "row apart", h("h2", {}, "Findings"), check),
        trouble,
        known.check
          ? banner(
              VERDICTS[known.check.outcome][0],
              `${VERDICTS[known.check.outcome][1]}, in ${time(known.check.stats.duration_ms)}`,
            )
          : h(
              "p",
              "dim",
              `${findings.length > 0 ? "From" : "None in"} the definitions and the traffic so far. The whole check also probes the protocol, and calls no tool.`,
            ),
        findingsWithNotesFolded(findings),
      ),
    );
  });
  return element;
}

/** @type {(offer: Offer) => Child} */
function about(offer) {
  const figures = {
    tools: offer.tools.length,
    "tokens for them, about": Object.values(offer.tokens).reduce((sum, tokens) => sum + tokens, 0),
    resources: offer.resources.length,
    templates: offer.resourceTemplates.length,
    prompts: offer.prompts.length,
  };
  return [
    h("p", "dim", `${offer.revision} over ${offer.transport}`),
    h(
      "div",
      "tiles",
      Object.entries(figures).map(([label, number]) =>
        h("div", {}, h("span", "dim", label), h("b", {}, number.toLocaleString("en"))),
      ),
    ),
    offer.problems.map((problem) => banner("bad", problem)),
    words(offer.instructions) &&
      folded("Instructions for the model", () => textBlock(words(offer.instructions))),
    folded("Capabilities", () => jsonBlock(offer.capabilities)),
  ];
}
