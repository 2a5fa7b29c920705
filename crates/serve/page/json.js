// Values of unknown shape: reading them safely, and showing them.

import { button, fill, h } from "./dom.js";

const SHOWN_CHARS = 50_000;
const TOKENS = /("(?:[^"\\]|\\.)*")(:)?|-?\d[\d.eE+-]*|true|false|null/g;

/**
 * @param {unknown} value
 * @returns {value is Record<string, Foreign>}
 */
export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);

/** @type {(value: unknown) => Foreign[]} */
export const items = (value) => (Array.isArray(value) ? value : []);

/** @type {(value: unknown) => [string, Foreign][]} */
export const members = (value) => (isObject(value) ? Object.entries(value) : []);

/** @type {(value: unknown) => string} */
export const words = (value) =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);

/** @type {(text: string, most: number) => string} */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** @type {(text: string) => Foreign} An integer that a double cannot hold keeps its digits. */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const exactly = (_key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context
      ? (JSON.rawJSON?.(context.source) ?? value)
      : value;
  return JSON.parse(text, /\d{16}/.test(text) ? exactly : undefined);
}

/** @type {(text: string) => Foreign} `undefined` if it is not JSON. */
export function tryParse(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** @type {(text: string, shown?: (start: string) => Child) => HTMLElement} Of a long text, the rest is shown on request. */
export function textBlock(text, shown = String) {
  const block = h("pre", { tabIndex: 0 }, shown(text.slice(0, SHOWN_CHARS)));
  const rest = `Show all ${text.length.toLocaleString("en")} characters`;
  if (text.length > SHOWN_CHARS)
    block.append(
      "… ",
      button(rest, () => fill(block, text)),
    );
  return block;
}

/** @type {(value: unknown) => HTMLElement} */
export const jsonBlock = (value) => textBlock(JSON.stringify(value, null, 2) ?? "", coloured);

/** @type {(text: string) => HTMLElement} As JSON, if it is a map or a list. */
export function fittingBlock(text) {
  const value = /^\s*[[{]/.test(text) ? tryParse(text) : undefined;
  return value === undefined ? textBlock(text) : jsonBlock(value);
}

/** @type {(json: string) => Child} */
function coloured(json) {
  let end = 0;
  const parts = Array.from(json.matchAll(TOKENS), (token) => {
    const before = json.slice(end, token.index);
    end = token.index + token[0].length;
    return [before, h("span", token[2] ? "key" : token[1] ? "string" : "literal", token[0])];
  });
  return [parts, json.slice(end)];
}
