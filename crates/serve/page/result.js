// Making a call, following it, and showing what came back.

import { ask } from "./api.js";
import { banner, button, complaint, fill, h, pill, switcher, time } from "./dom.js";
import { fittingBlock, isObject, items, jsonBlock, tryParse, words } from "./json.js";
import { offerToSave } from "./saving.js";
import { known, on, tell } from "./state.js";

/** A browser has six connections to seatrial, and the news and the answers need theirs. */
const MOST_AT_ONCE = 3;
const MOST_BLOCKS = 200;

/** @type {() => {element: HTMLElement, perform: (action: Action) => Promise<void>}} */
export function resultPane() {
  const element = h(
    "section",
    { className: "card result", ariaLabel: "Result" },
    h("p", "dim", "The result comes here."),
  );
  let isBusy = false;

  /** @type {(action: Action) => Promise<void>} */
  async function perform(action) {
    if (isBusy) return;
    if (known.calls.size === MOST_AT_ONCE)
      return void fill(
        element,
        banner("doubtful", `${MOST_AT_ONCE} calls are under way. Cancel one, or wait.`),
      );
    /** @type {Answers} */
    const answers = { elicitation: [], sampling: [] };
    const [key, call] = [crypto.randomUUID(), new AbortController()];
    isBusy = true;
    known.calls.add(answers);
    fill(element, progress(key, call));
    try {
      fill(element, outcomeView(action, await ask("perform", { ...action, key }, call.signal), answers));
    } catch (error) {
      fill(element, call.signal.aborted ? banner("none", "Cancelled.") : complaint(error));
    }
    isBusy = false;
    known.calls.delete(answers);
    call.abort();
    element.scrollIntoView({ block: "nearest" });
  }
  return { element, perform };
}

/** @type {(key: string, call: AbortController) => Child} */
function progress(key, call) {
  const [bar, said] = [h("progress", { ariaLabel: "Progress" }), h("p", "dim")];
  const show = () => {
    const { progress, total, message } = known.state.progress[key] ?? {};
    if (Number.isFinite(progress) && Number.isFinite(total) && total > 0)
      Object.assign(bar, { max: total, value: progress });
    fill(said, words(progress), total !== undefined && ` of ${words(total)}`, " ", words(message));
  };
  on("state", show, call.signal);
  return [
    h(
      "div",
      "row apart",
      h("h2", {}, "Waiting…"),
      button("Cancel", () => call.abort()),
    ),
    bar,
    said,
  ];
}

/** @type {(action: Action, outcome: Outcome, answers: Answers) => Child} */
function outcomeView(action, outcome, answers) {
  const body = h("div", {}, readable(outcome));
  const verdict =
    outcome.error === undefined
      ? pill("good", "succeeded")
      : pill("bad", "code" in outcome ? `error ${words(outcome.code)}` : "tool error");
  return [
    h(
      "div",
      { className: "row", role: "status" },
      h("h2", {}, "Result"),
      verdict,
      h("span", "dim", time(outcome.ms)),
      h(
        "span",
        "end",
        switcher(
          ["Readable", "As sent"],
          (at) => void fill(body, at === 0 ? readable(outcome) : jsonBlock(outcome.sent)),
        ),
      ),
    ),
    body,
    h(
      "div",
      "row actions",
      button("Save as test…", () => offerToSave(action, outcome, answers)),
      button("Show in traffic", () => tell("show-row", outcome.row)),
    ),
  ];
}

/** @type {(outcome: Outcome) => Child} */
function readable({ sent, error, ...outcome }) {
  if ("code" in outcome) return [fittingBlock(error ?? ""), sent.data !== undefined && jsonBlock(sent.data)];
  const structured = JSON.stringify(sent?.structuredContent);
  const isCopy = (/** @type {Foreign} */ block) =>
    structured !== undefined && JSON.stringify(tryParse(words(block?.text))) === structured;
  const all = [...items(sent?.content), ...items(sent?.contents)];
  const blocks = all.filter((block) => !isCopy(block));
  const parts = [
    blocks.slice(0, MOST_BLOCKS).map(contentView),
    blocks.length > MOST_BLOCKS &&
      h("p", "dim", `${blocks.length - MOST_BLOCKS} more blocks are under “As sent”.`),
    messagesView(sent?.messages),
    sent?.structuredContent !== undefined && [
      h("h3", {}, "structuredContent", blocks.length < all.length && ", which the text repeats"),
      jsonBlock(sent.structuredContent),
    ],
  ];
  return parts.flat().some(Boolean) ? parts : jsonBlock(sent);
}

/** @type {(messages: Foreign) => Child} */
export const messagesView = (messages) =>
  items(messages)
    .slice(0, MOST_BLOCKS)
    .map((message) => [h("h3", {}, words(message?.role)), [message?.content].flat().map(contentView)]);

/** @type {(block: Foreign) => Child} A content block, or a resource's contents. */
function contentView(block) {
  if (!isObject(block)) return jsonBlock(block);
  if (block.type === "resource" && isObject(block.resource))
    return contentView({ ...block.resource, type: undefined });
  const [data, mediaType] = [block.data ?? block.blob, words(block.mimeType).split(";")[0]];
  const caption = block.uri !== undefined && h("h3", "mono", words(block.uri), " ", mediaType);
  if (typeof block.text === "string") return [caption, fittingBlock(block.text)];
  if (typeof data !== "string") return jsonBlock(block);
  const [src, family] = [
    `data:${mediaType};base64,${data}`,
    /^(image|audio)\/[\w.+-]+$/.exec(mediaType)?.[1],
  ];
  const size = h(
    "p",
    "dim",
    `${mediaType || "data"}, ${Math.floor(data.length * 0.75).toLocaleString("en")} bytes`,
  );
  if (family === "image") return [caption, h("img", { src, alt: "The image in the result" }), size];
  if (family === "audio") return [caption, h("audio", { src, controls: true }), size];
  return [
    caption,
    size,
    h("a", { href: `data:application/octet-stream;base64,${data}`, download: "resource.bin" }, "Download"),
  ];
}
