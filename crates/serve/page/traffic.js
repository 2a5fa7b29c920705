// The timeline. Only the rows in view are in the document, so its length costs nothing.

import { ask } from "./api.js";
import { count, fill, h, pill, time } from "./dom.js";
import { TONES } from "./findings.js";
import { messagePane } from "./message.js";
import { known, on, rowAt } from "./state.js";

const ROW_PIXELS = 26;
/** @type {Record<string, (row: Row) => unknown>} */
const SORTS = {
  Everything: () => true,
  "Requests and replies": (row) => row.kind === "request" || row.answers,
  Notifications: (row) => row.kind === "notification",
  stderr: (row) => row.kind === "stderr",
  Errors: (row) => row.kind === "error" || row.kind === "invalid",
  "Broken rules": (row) => row.breaches,
  "Slower than 1 s": (row) => row.answers && row.answers[1] > 1000,
};

/** @type {() => HTMLElement} For its tab: how many messages break a rule. */
export function trafficBadge() {
  const badge = h("span");
  let breaches = 0;
  on("rows", (/** @type {Row[]} */ rows) => {
    breaches += rows.filter((row) => row.marks?.some(([, , severity]) => severity === "error")).length;
    fill(badge, breaches > 0 && [" ", pill("bad", breaches)]);
  });
  return badge;
}

/** @type {(row: Row) => Child} */
const cells = (row) => [
  h("span", "dim at", (row.ms / 1000).toFixed(3)),
  h(
    "span",
    { className: `arrow ${row.from}`, ariaLabel: row.from && `from the ${row.from}` },
    { client: "→", server: "←", "": "·" }[row.from],
  ),
  h("span", "label", row.label || row.kind),
  h(
    "span",
    "gist",
    row.breaches?.map(({ rule, severity }) => pill(TONES[severity], rule)),
    row.fault && pill("other", "injected"),
    row.summary,
  ),
  h("span", "dim took", row.answers && time(row.answers[1])),
];

/** @type {() => HTMLElement} */
export function traffic() {
  /** @type {Row[]} */
  let shown = [];
  /** The rows that have the words, as far as they have been searched. */
  let found = { words: "", rows: new Set(), end: 0, isSearching: false };
  let [chosen, isDue] = [-1, false];
  const pane = messagePane(choose);
  const search = h("input", {
    type: "search",
    placeholder: "Search the messages  ( / )",
    ariaLabel: "Search the messages",
    oninput: refilter,
    onkeydown: (event) => void (event.key.match(/^Arrow(Up|Down)$/) && move(event)),
  });
  const sort = h(
    "select",
    { ariaLabel: "Show", onchange: refilter },
    Object.keys(SORTS).map((name) => h("option", {}, name)),
  );
  const follows = h("input", { type: "checkbox", checked: true, onchange: paint });
  const [total, inView] = [h("span", "dim end"), h("div", "in-view")];
  const whole = h("div", {}, inView);
  const scroller = h(
    "div",
    { className: "rows mono", tabIndex: 0, role: "listbox", ariaLabel: "Messages", onkeydown: move },
    whole,
  );
  const controls = h("div", "row", search, sort, h("label", {}, follows, " Follow"), total);
  const element = h("div", "traffic", h("div", "timeline", controls, scroller), pane.element);

  async function searchOn() {
    const own = found;
    if (!own.words || own.isSearching || own.end > (known.rows.at(-1)?.n ?? -1)) return;
    own.isSearching = true;
    const { rows, end } = await ask("search", { words: own.words, first: own.end }).catch(() => ({
      rows: [],
      end: Infinity,
    }));
    rows.forEach((/** @type {number} */ number) => own.rows.add(number));
    Object.assign(own, { end, isSearching: false });
    refilter();
  }

  function refilter() {
    if (search.value !== found.words)
      found = { words: search.value, rows: new Set(), end: 0, isSearching: false };
    if (isDue || element.hidden) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      filter();
    });
  }

  function filter() {
    const isOfSort = SORTS[sort.value];
    shown = known.rows.filter((row) => isOfSort(row) && (!found.words || found.rows.has(row.n)));
    const dropped = known.rows[0]?.n
      ? `; the first ${known.rows[0].n.toLocaleString("en")} are no longer kept`
      : "";
    fill(
      total,
      shown.length < known.rows.length && `${shown.length.toLocaleString("en")} of `,
      count(known.rows.length, "row"),
      dropped,
    );
    whole.style.height = `${shown.length * ROW_PIXELS}px`;
    paint();
    void searchOn();
  }

  function paint() {
    if (follows.checked) scroller.scrollTop = scroller.scrollHeight;
    const first = Math.floor(scroller.scrollTop / ROW_PIXELS);
    inView.style.translate = `0 ${first * ROW_PIXELS}px`;
    const rows = shown.slice(first, first + Math.ceil(scroller.clientHeight / ROW_PIXELS) + 1).map((row) => {
      // On the press, since a row may be made anew before the release.
      const properties = {
        id: `row-${row.n}`,
        className: row.kind,
        role: "option",
        ariaSelected: String(row.n === chosen),
        onmousedown: () => choose(row.n),
      };
      return h("div", properties, cells(row));
    });
    fill(inView, rows);
  }

  /** @type {(number: number) => void} */
  function choose(number) {
    const row = rowAt(number);
    if (!row) return;
    [chosen, follows.checked] = [number, false];
    if (!shown.includes(row)) {
      [search.value, sort.selectedIndex, found] = ["", 0, { ...found, words: "" }];
      filter();
    }
    void pane.show(row);
    const top = shown.indexOf(row) * ROW_PIXELS;
    scroller.scrollTop = Math.min(
      top,
      Math.max(scroller.scrollTop, top + ROW_PIXELS - scroller.clientHeight),
    );
    scroller.setAttribute("aria-activedescendant", `row-${number}`);
    paint();
  }

  /** @type {(event: KeyboardEvent) => void} */
  function move(event) {
    const page = Math.floor(scroller.clientHeight / ROW_PIXELS);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[
      event.key
    ];
    if (!step || shown.length === 0) return;
    event.preventDefault();
    const at = shown.findIndex((row) => row.n === chosen);
    choose(
      shown[
        Math.max(
          0,
          Math.min(shown.length - 1, (at < 0 ? Math.floor(scroller.scrollTop / ROW_PIXELS) - 1 : at) + step),
        )
      ].n,
    );
  }

  let lastTop = 0;
  scroller.onscroll = () => {
    const isAtEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - ROW_PIXELS;
    if (scroller.scrollTop < lastTop && !isAtEnd) follows.checked = false;
    lastTop = scroller.scrollTop;
    paint();
  };
  new ResizeObserver(paint).observe(scroller);
  element.addEventListener("shown", filter);
  on("rows", refilter);
  on("state", () => (follows.checked &&= known.state.recording === null));
  // Once the view is shown, and so has a size.
  on("show-row", (number) => requestAnimationFrame(() => (choose(number), scroller.focus())));
  return element;
}
