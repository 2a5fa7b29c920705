// Findings, as `check` reports them.

import { count, folded, h, link, pill } from "./dom.js";
import { textBlock } from "./json.js";

export const TONES = { error: "bad", warning: "doubtful", note: "none" };

/** @type {(findings: Finding[], subject?: string) => Child} With a subject, evidence about others is left out. */
export const findingList = (findings, subject) =>
  findings.map(({ rule, severity, message, subjects, evidence, help, spec, ...found }) => {
    const own = subject && subjects.length > 1 ? evidence.filter((line) => line.includes(subject)) : evidence;
    return h(
      "div",
      `finding ${TONES[severity]}`,
      h("p", {}, pill(TONES[severity], `${severity} ${rule}`), " ", h("b", {}, message)),
      !subject && subjects.length > 1 && h("p", "dim", `in ${found.subject}`),
      own.length > 0 && textBlock(own.join("\n")),
      h("p", "dim", help, " ", spec && link(spec, "Specification")),
    );
  });

/** @type {(findings: Finding[]) => Child} Of the gravest, which come first, unless those are notes. */
export function findingBadge(findings) {
  const severity = findings[0]?.severity;
  if (!severity || severity === "note") return null;
  const number = findings.filter((found) => found.severity === severity).length;
  return h(
    "span",
    { className: `pill ${TONES[severity]}`, title: `${number} of severity ${severity}` },
    number,
  );
}

/** @type {(findings: Finding[], subject?: string) => Child} */
export function findingsWithNotesFolded(findings, subject) {
  const notes = findings.filter((found) => found.severity === "note");
  const graver = findings.filter((found) => found.severity !== "note");
  return [
    findingList(graver, subject),
    notes.length > 0 && folded(`${count(notes.length, "note")} of check`, () => findingList(notes, subject)),
  ];
}
