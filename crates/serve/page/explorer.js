// The list of all that the server offers, beside the item that is chosen.

import { button, count, fill, h } from "./dom.js";
import { findingBadge } from "./findings.js";
import { itemView } from "./item.js";
import { words } from "./json.js";
import { overview } from "./overview.js";
import { allFindings, known, on } from "./state.js";

const MOST_LISTED = 300;
/** @type {[Kind, string, string][]} Each with its title, and the member that tells its items apart. */
const KINDS = [
  ["tools", "Tools", "name"],
  ["resources", "Resources", "uri"],
  ["resourceTemplates", "Templates", "uriTemplate"],
  ["prompts", "Prompts", "name"],
];

/** @type {() => HTMLElement} */
export function explorer() {
  /** @type {Map<string, ReturnType<typeof itemView>>} An item keeps what was typed and what came back. */
  const views = new Map();
  const [list, detail, whole] = [h("div", "list"), h("div", "detail"), overview()];
  const search = h("input", {
    type: "search",
    placeholder: "Search  ( / )",
    ariaLabel: "Search",
    oninput: render,
  });
  /** @type {{kind: Kind, id: string} | null} */
  let chosen = null;
  let server = 0;

  /** @type {(choice: typeof chosen) => void} */
  function choose(choice) {
    chosen = choice;
    render();
    if (matchMedia("(max-width: 50rem)").matches) detail.scrollIntoView();
  }

  /** @type {(choice: typeof chosen, label: string, ...marks: Child[]) => HTMLElement} */
  function entry(choice, label, ...marks) {
    const element = button([h("span", "name", label), marks], () => choose(choice));
    const isChosen = choice?.kind === chosen?.kind && choice?.id === chosen?.id;
    return Object.assign(element, {
      ariaCurrent: isChosen ? "true" : null,
      tabIndex: isChosen ? 0 : -1,
      title: choice?.id ?? "",
    });
  }

  function render() {
    const [findings, wanted, hadFocus] = [
      allFindings(),
      search.value.trim().toLowerCase(),
      list.contains(document.activeElement),
    ];
    const about = (/** @type {string} */ id) => findings.filter((found) => found.subjects.includes(id));
    const sections = KINDS.map(([kind, title, identity]) => {
      const all = known.offer?.[kind] ?? [];
      const matching = wanted
        ? all.filter((item) => JSON.stringify(item).toLowerCase().includes(wanted))
        : all;
      const entries = matching.slice(0, MOST_LISTED).map((item) => {
        const isTool = kind === "tools";
        const cost =
          isTool && h("span", { className: "dim", title: "tokens" }, known.offer?.tokens[item.name]);
        return entry(
          { kind, id: item[identity] },
          words(item.name) || item[identity],
          findingBadge(about(item[identity])),
          cost,
        );
      });
      const rest =
        matching.length > MOST_LISTED &&
        h("p", "dim", `Search to see the other ${count(matching.length - MOST_LISTED, "item")}.`);
      return (
        matching.length > 0 && [
          h("h3", "row apart", `${title} (${matching.length})`, kind === "tools" && h("span", {}, "tokens")),
          entries,
          rest,
        ]
      );
    });
    const nothing = wanted && !sections.some(Boolean) && h("p", "dim", "Nothing matches.");
    fill(list, entry(null, "Overview", findingBadge(findings)), sections, nothing);
    const current = list.querySelector("[aria-current]") ?? list.querySelector("button");
    if (current instanceof HTMLElement) current.tabIndex = 0;
    if (hadFocus && current instanceof HTMLElement) current.focus({ preventScroll: true });
    showChosen(about);
  }

  /** @type {(about: (id: string) => Finding[]) => void} */
  function showChosen(about) {
    const identity = KINDS.find(([kind]) => kind === chosen?.kind)?.[2] ?? "";
    const item = chosen && known.offer?.[chosen.kind].find((item) => item[identity] === chosen?.id);
    let element = whole;
    if (chosen && item) {
      const key = JSON.stringify([server, chosen.kind, item]);
      const view = views.get(key) ?? itemView(chosen.kind, item);
      views.set(key, view);
      view.showFindings(about(chosen.id), chosen.id);
      element = view.element;
    }
    // During a restart the item stays, with what has been typed into it.
    const isWaiting = chosen && !known.offer && detail.firstChild;
    if (detail.firstChild !== element && !isWaiting) fill(detail, element).scrollTop = 0;
  }

  /** @type {(event: KeyboardEvent) => void} */
  function move(event) {
    const entries = [search, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && event.target === search) entries[2]?.click();
    if (!step) return;
    const isToMatch = event.target === search && search.value !== "" && step > 0;
    entries[isToMatch ? 2 : entries.findIndex((one) => one === event.target) + step]?.focus();
    event.preventDefault();
  }

  on("catalogue", () => {
    if (server !== known.state.server) [server, chosen] = [known.state.server, null];
    render();
  });
  render();
  return h("div", "explorer", h("aside", { onkeydown: move }, search, list), detail);
}
