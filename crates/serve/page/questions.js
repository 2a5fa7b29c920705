// What the server asks of the user, or of a model whose part the user plays.

import { ask } from "./api.js";
import { button, complaint, dialog, fill, folded, h, link } from "./dom.js";
import { form } from "./form.js";
import { jsonBlock, textBlock, words } from "./json.js";
import { messagesView } from "./result.js";
import { known, on } from "./state.js";

/** @typedef {(result: object | undefined, note: (answers: Answers) => void) => Promise<void>} Reply `undefined` is an error. */

/** @type {() => void} Shows them one at a time. */
export function answerQuestions() {
  /** @type {{number: string, element: HTMLDialogElement} | null} */
  let shown = null;
  on("state", () => {
    const { questions } = known.state;
    if (shown && shown.number in questions) return;
    shown?.element.close();
    const [number] = Object.keys(questions);
    shown = number === undefined ? null : { number, element: show(Number(number), questions[number]) };
  });
}

/** @type {(question: number, asked: State["questions"][string]) => HTMLDialogElement} */
function show(question, { method, params }) {
  const trouble = h("div");
  /** @type {Reply} */
  const reply = async (result, note) => {
    const calls = [...known.calls];
    await ask("answer", { question, result }).then(
      () => calls.forEach(note),
      (error) => fill(trouble, complaint(error)),
    );
  };
  const { title, inside, submit, giveUp } = (method === "elicitation/create" ? elicitation : sampling)(
    params ?? {},
    reply,
  );
  const sheet = h(
    "form",
    { noValidate: true, onsubmit: (event) => (event.preventDefault(), submit()) },
    inside,
  );
  const element = dialog(
    title,
    sheet,
    folded("As sent", () => jsonBlock(params)),
    trouble,
  );
  element.oncancel = giveUp;
  return element;
}

/** @typedef {(params: Foreign, reply: Reply) => {title: string, inside: Child, submit: () => void, giveUp: () => void}} Question */

/** @type {Question} */
function elicitation({ message, mode, url, requestedSchema }, reply) {
  const fields = mode === "url" ? null : form(requestedSchema, undefined);
  const answer = (/** @type {string} */ action) => () => {
    const content = action === "accept" ? fields?.read() : undefined;
    void reply({ action, content }, (answers) =>
      answers.elicitation.push(content ? { accept: content } : action),
    );
  };
  const buttons = h(
    "div",
    "row actions",
    h("button", "primary", "Accept"),
    button("Decline", answer("decline")),
    button("Cancel", answer("cancel")),
  );
  return {
    title: "The server asks you",
    inside: [
      h("p", "lines", words(message)),
      fields?.element ?? h("p", "mono", link(url, words(url))),
      buttons,
    ],
    submit: answer("accept"),
    giveUp: answer("cancel"),
  };
}

/** @type {Question} */
function sampling({ systemPrompt, messages }, reply) {
  const input = h("textarea", {
    rows: 3,
    ariaLabel: "The model's reply",
    placeholder: "Write the model's reply",
    autofocus: true,
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      input.form?.requestSubmit();
    },
  });
  const giveUp = () => void reply(undefined, (answers) => answers.sampling.push(null));
  return {
    title: "The server asks a model",
    inside: [
      words(systemPrompt) && [h("h3", {}, "system"), textBlock(words(systemPrompt))],
      messagesView(messages),
      input,
      h("div", "row actions", h("button", "primary", "Reply"), button("Refuse", giveUp)),
    ],
    submit: () => {
      const result = {
        role: "assistant",
        content: { type: "text", text: input.value },
        model: "seatrial",
        stopReason: "endTurn",
      };
      void reply(result, (answers) => answers.sampling.push(input.value));
    },
    giveUp,
  };
}
