// One message of the timeline, whole.

import { ask } from "./api.js";
import { button, complaint, copyButton, fill, folded, h, time } from "./dom.js";
import { findingList } from "./findings.js";
import { fittingBlock, textBlock } from "./json.js";

/** @type {(choose: (row: number) => void) => {element: HTMLElement, show: (row: Row) => Promise<void>}} */
export function messagePane(choose) {
  const element = h("section", { className: "message", ariaLabel: "Message", hidden: true });
  let latest = -1;

  /** @type {(row: Row) => Promise<void>} */
  async function show(row) {
    [latest, element.hidden] = [row.n, false];
    const inside = await ask("row", { n: row.n }).then(
      ({ body, head, findings }) => [
        findingList(findings),
        head && folded(head.split("\n")[0], () => textBlock(head)),
        body && [
          fittingBlock(body),
          h(
            "div",
            "row actions",
            copyButton("Copy", () => body),
          ),
          folded("As it was on the wire", () => textBlock(body)),
        ],
      ],
      complaint,
    );
    if (latest !== row.n) return;
    const other = row.answers?.[0] ?? row.answeredBy;
    const facts = [
      row.kind,
      row.from && `from the ${row.from}`,
      `connection ${row.connection}`,
      row.answers && `after ${time(row.answers[1])}`,
    ];
    fill(
      element,
      h(
        "div",
        "row",
        h("h2", {}, row.label || row.kind),
        h(
          "span",
          "row end",
          other !== undefined && button(row.answers ? "Its request" : "Its reply", () => choose(other)),
          button("Close", () => (element.hidden = true)),
        ),
      ),
      h("p", "dim", facts.filter(Boolean).join(", ")),
      inside,
    );
  }
  return { element, show };
}
