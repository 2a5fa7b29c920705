// What the page knows, kept up to date, and who is to be told.

import { ask } from "./api.js";

const BETWEEN_ASKS_MS = 40;
const RETRY_MS = 2000;

export const known = {
  /** @type {State} */
  state: {
    version: 0,
    recording: null,
    servers: [],
    server: 0,
    protocol: "auto",
    status: "connecting",
    trouble: [],
    login: null,
    catalogue: 0,
    questions: {},
    progress: {},
  },
  /** @type {Offer | null} */
  offer: null,
  /** @type {Finding[]} Those of the definitions and the traffic. */
  findings: [],
  /** @type {Report | null} The whole `check` of the chosen server. */
  check: null,
  /** @type {Row[]} With no gaps. */
  rows: [],
  isLost: false,
  /** @type {Set<Answers>} One for each call under way. */
  calls: new Set(),
};

/** @typedef {"state" | "catalogue" | "rows" | "show-row" | "show-suite"} Topic */
const news = new EventTarget();

/** @type {(topic: Topic, listener: (detail: Foreign) => void, signal?: AbortSignal) => void} */
export const on = (topic, listener, signal) =>
  news.addEventListener(topic, (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });

/** @type {(topic: Topic, detail?: unknown) => void} */
export const tell = (topic, detail) => void news.dispatchEvent(new CustomEvent(topic, { detail }));

/** @type {(number: number) => Row | undefined} */
export const rowAt = (number) => known.rows[number - (known.rows[0]?.n ?? 0)];

/** @type {() => Finding[]} */
export function allFindings() {
  const isNew = (/** @type {Finding} */ found) =>
    !known.findings.some(({ rule, message }) => rule === found.rule && message === found.message);
  const gravity = (/** @type {Finding} */ found) => ["error", "warning", "note"].indexOf(found.severity);
  return [...known.findings, ...(known.check?.findings.filter(isNew) ?? [])].sort(
    (a, b) => gravity(a) - gravity(b),
  );
}

/** @type {(rows: Row[], first: number) => void} */
function addRows(rows, first) {
  known.rows.splice(0, Math.max(0, first - (known.rows[0]?.n ?? first)));
  for (const row of rows) {
    known.rows.push(row);
    const request = row.answers && rowAt(row.answers[0]);
    if (request) request.answeredBy = row.n;
    for (const [number, rule, severity] of row.marks ?? []) {
      const marked = rowAt(number);
      if (marked && !marked.breaches?.some((breach) => breach.rule === rule))
        (marked.breaches ??= []).push({ rule, severity });
    }
  }
  tell("rows", rows);
}

/** @type {(state: State) => Promise<void>} */
async function adopt(state) {
  const before = known.state;
  const hasNewCatalogue = state.catalogue !== before.catalogue && state.servers.length > 0;
  if (hasNewCatalogue) {
    ({ offer: known.offer, findings: known.findings } = await ask("catalogue"));
  }
  known.state = state;
  if (state.server !== before.server || state.protocol !== before.protocol) known.check = null;
  tell("state");
  if (hasNewCatalogue) tell("catalogue");
}

/** @type {() => Promise<never>} */
export async function keepUp() {
  for (;;) {
    const next = (known.rows.at(-1)?.n ?? -1) + 1;
    const fresh = await ask("news", { version: known.state.version, next }).catch(() => null);
    if (known.isLost !== !fresh) {
      known.isLost = !fresh;
      tell("state");
    }
    if (fresh?.state) await adopt(fresh.state).catch(() => null);
    if (fresh?.rows.length > 0) addRows(fresh.rows, fresh.first);
    await new Promise((resume) => setTimeout(resume, fresh ? BETWEEN_ASKS_MS : RETRY_MS));
  }
}
