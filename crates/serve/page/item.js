// One tool, resource, template or prompt: what it says of itself, and using it.

import { ask } from "./api.js";
import { button, complaint, fill, folded, h, pill, switcher } from "./dom.js";
import { findingsWithNotesFolded } from "./findings.js";
import { form } from "./form.js";
import { isObject, items, jsonBlock, tryParse, words } from "./json.js";
import { resultPane } from "./result.js";
import { known } from "./state.js";
import { expand, variables } from "./template.js";

/** @type {Record<Kind, [Verb, string]>} */
const VERBS = {
  tools: ["call", "Call"],
  resources: ["read", "Read"],
  resourceTemplates: ["read", "Read"],
  prompts: ["prompt", "Get"],
};

/** @type {(kind: Kind, item: Foreign) => {element: HTMLElement, showFindings: (findings: Finding[], subject: string) => void}} */
export function itemView(kind, item) {
  const [[verb, label], findings, results] = [VERBS[kind], h("div"), resultPane()];
  const input = argumentsInput(kind, item);
  /** @type {() => Action} */
  const action = () =>
    verb === "read"
      ? {
          verb,
          name: kind === "resources" ? item.uri : expand(item.uriTemplate, tryParse(input.read()) ?? {}),
          arguments: "",
        }
      : { verb, name: item.name, arguments: input.read() };
  const command = h("div");
  const copy = button("Copy as command", async () => {
    try {
      const line = await ask("command", action());
      const isCopied = await navigator.clipboard.writeText(line).then(
        () => true,
        () => false,
      );
      fill(command, h("pre", {}, line), isCopied && h("p", { className: "dim", role: "status" }, "Copied."));
    } catch (error) {
      fill(command, complaint(error));
    }
  });
  const submit = h("button", "primary", label);
  const sheet = h(
    "form",
    { className: "card", noValidate: true },
    input.element,
    h("div", "row actions", submit, copy),
    command,
  );
  sheet.onsubmit = (event) => {
    event.preventDefault();
    fill(command);
    void results.perform(action());
  };
  sheet.onkeydown = (event) => {
    const isInBox = event.target instanceof HTMLTextAreaElement && event.target.rows === 1 && !event.shiftKey;
    if (event.key !== "Enter" || event.isComposing || !(isInBox || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    sheet.requestSubmit();
  };
  const title = words(item.title ?? item.annotations?.title);
  const about = h(
    "section",
    "card",
    h("div", "row", h("h2", {}, words(item.name)), title && h("span", "dim", title), facts(kind, item)),
    verb === "read" && h("p", "mono", item.uri ?? item.uriTemplate),
    h("p", "lines description", words(item.description)),
    findings,
    kind === "tools" && folded("Input schema", () => jsonBlock(item.inputSchema)),
    item.outputSchema !== undefined && folded("Output schema", () => jsonBlock(item.outputSchema)),
    folded("Whole definition", () => jsonBlock(item)),
  );
  return {
    element: h("div", {}, about, h("div", "work", sheet, results.element)),
    showFindings: (found, subject) => void fill(findings, findingsWithNotesFolded(found, subject)),
  };
}

/** @type {(kind: Kind, item: Foreign) => Child} */
function facts(kind, { name, annotations, mimeType, execution }) {
  if (kind !== "tools") return mimeType && pill("none", words(mimeType));
  const isReadOnly = annotations?.readOnlyHint === true;
  return [
    isReadOnly
      ? pill("good", "read-only")
      : annotations?.destructiveHint === true
        ? pill("bad", "destructive")
        : pill("doubtful", "may write"),
    annotations?.idempotentHint === true && pill("none", "idempotent"),
    annotations?.openWorldHint === true && pill("other", "open world"),
    ["required", "optional"].includes(execution?.taskSupport) &&
      pill("other", `task ${execution.taskSupport}`),
    typeof known.offer?.tokens[name] === "number" && pill("none", `about ${known.offer.tokens[name]} tokens`),
  ];
}

/** @type {(kind: Kind, item: Foreign) => Foreign} */
function schemaOf(kind, item) {
  if (kind === "tools") return item.inputSchema;
  const all = kind === "prompts" ? items(item.arguments).filter(isObject) : variables(item.uriTemplate ?? "");
  return {
    properties: Object.fromEntries(
      all.map((one) => [words(one.name), { ...one, required: undefined, type: "string" }]),
    ),
    required: all.filter((one) => one.required === true).map((one) => one.name),
  };
}

/** @type {(kind: Kind, item: Foreign) => {element: Child, read: () => string}} The form, or the same as JSON. */
function argumentsInput(kind, item) {
  if (kind === "resources") return { element: null, read: () => "" };
  const ref =
    kind === "prompts"
      ? { type: "ref/prompt", name: item.name }
      : { type: "ref/resource", uri: item.uriTemplate };
  /** @type {import("./form.js").Completer} */
  const complete = async (name, value) =>
    items(
      await ask("complete", { ref, argument: { name, value }, context: { arguments: fields.read() } }).catch(
        () => [],
      ),
    ).map(words);
  const make = (/** @type {unknown} */ value) =>
    form(
      schemaOf(kind, item),
      value,
      kind !== "tools" && known.offer?.capabilities?.completions ? complete : undefined,
    );
  let fields = make(undefined);
  const [holder, advice] = [h("div", {}, fields.element), h("p", { className: "dim", role: "status" })];
  const raw = h("textarea", {
    className: "mono raw",
    rows: 6,
    spellcheck: false,
    ariaLabel: "Arguments as JSON",
  });
  raw.oninput = () =>
    fill(advice, tryParse(raw.value) === undefined && "This is not JSON. It is sent as it is.");
  const modes = switcher(["Form", "JSON"], (at) => {
    if ((at === 1) === raw.isConnected) return true;
    const value = at === 1 ? fields.read() : tryParse(raw.value || "{}");
    const isRefused = at === 0 && !isObject(value);
    fill(advice, isRefused && "The form can show only a JSON object.");
    if (isRefused) return false;
    if (at === 1) raw.value = JSON.stringify(value, null, 2);
    else fields = make(value);
    fill(holder, at === 1 ? raw : fields.element);
    return true;
  });
  return {
    element: [
      h("div", "row apart", h("h2", {}, "Arguments"), kind !== "resourceTemplates" && modes),
      holder,
      advice,
    ],
    read: () => (holder.contains(raw) ? raw.value : JSON.stringify(fields.read() ?? {})),
  };
}
