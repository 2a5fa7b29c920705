// Making elements. Text only ever becomes a text node, so nothing that a server says can be markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties A string is the class.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return children.length > 0 ? fill(element, children) : element;
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 * @returns {Parent}
 */
export function fill(parent, ...children) {
  const fragment = document.createDocumentFragment();
  /** @type {(child: Child) => void} */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child instanceof Node) fragment.append(child);
    else if (typeof child === "string" || typeof child === "number") fragment.append(String(child));
  };
  add(children);
  parent.replaceChildren(fragment);
  return parent;
}

/** @type {(label: Child, onclick: () => unknown, className?: string) => HTMLButtonElement} */
export const button = (label, onclick, className = "") =>
  h("button", { type: "button", className, onclick: () => void onclick() }, label);

/** @type {(tone: string, words: string | number) => HTMLElement} */
export const pill = (tone, words) => h("span", `pill ${tone}`, words);

/** @type {(tone: string, ...children: Child[]) => HTMLElement} */
export const banner = (tone, ...children) =>
  h("div", { className: `banner ${tone}`, role: "status" }, children);

/** @type {(error: unknown) => HTMLElement} */
export const complaint = (error) =>
  banner("bad lines", error instanceof Error ? error.message : String(error));

/**
 * Its inside is made when it is first opened.
 * @type {(title: Child, inside: () => Child, isOpen?: boolean) => HTMLDetailsElement}
 */
export function folded(title, inside, isOpen = false) {
  const body = h("div", {}, isOpen && inside());
  const details = h("details", { open: isOpen }, h("summary", {}, title), body);
  if (!isOpen) details.addEventListener("toggle", () => fill(body, inside()), { once: true });
  return details;
}

/**
 * Buttons of which one is pressed.
 * @type {(labels: string[], choose: (at: number) => boolean | void) => HTMLElement} `choose` may refuse with false.
 */
export function switcher(labels, choose) {
  /** @type {(at: number) => void} */
  const press = (at) => buttons.forEach((one, own) => (one.ariaPressed = String(own === at)));
  const buttons = labels.map((label, at) => button(label, () => choose(at) !== false && press(at)));
  press(0);
  return h("span", { className: "switcher", role: "group" }, buttons);
}

/** @type {(label: string, text: () => string | Promise<string>) => HTMLButtonElement} */
export function copyButton(label, text) {
  const copy = button(label, async () => {
    try {
      await navigator.clipboard.writeText(await text());
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Not copied";
    }
    setTimeout(() => (copy.textContent = label), 1500);
  });
  return copy;
}

/** @type {(url: unknown, label: string) => Child} A link only for http and https. */
export const link = (url, label) =>
  typeof url === "string" && /^https?:\/\//i.test(url)
    ? h("a", { href: url, target: "_blank", rel: "noreferrer noopener" }, label)
    : label;

/** @type {(title: string, ...children: Child[]) => HTMLDialogElement} It takes itself away once it is closed. */
export function dialog(title, ...children) {
  const element = h(
    "dialog",
    { ariaLabel: title, onclose: () => element.remove() },
    h("h2", {}, title),
    children,
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** @type {(ms: number) => string} */
export const time = (ms) =>
  ms >= 1000 ? `${(ms / 1000).toFixed(2)} s` : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;

/** @type {(number: number, noun: string) => string} */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
